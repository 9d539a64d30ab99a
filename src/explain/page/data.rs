//! A story as JSON. Cases repeat each other a great deal, so whatever repeats goes in a pool and is named by number.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lanesim::ir::{Effect, GlobalData, Id, Inst, Op};
use lanesim::sim::Resource;
use serde_json::{Value, json};

use crate::explain::code::Code;
use crate::explain::narrate::{self, Narrator};
use crate::explain::pictures::{Picture, Pixel, Tile, hex};
use crate::explain::story::{Case, Story};
use crate::explain::trace::{Kind, Lanes, Row, Step, Turn, has, members};

/// A listing with more lines than this shows only those that a recorded step is on.
const MOST_LINES: usize = 3000;
/// The most characters of a line, a name or a sentence.
const MOST_CHARACTERS: usize = 600;
/// The most descriptor arrays that are pictured, and the most elements of each.
const MOST_SHELVES: usize = 8;
const MOST_ELEMENTS: usize = 32;
/// An array no longer than this is pictured whole, used or not.
const WHOLE_SHELF: u64 = 8;

fn cut(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

struct Writer<'a> {
    story: &'a Story<'a>,
    pool: Vec<Value>,
    known: HashMap<String, usize>,
    /// The descriptor arrays that are used, each with its elements that are.
    shelves: Vec<(&'a GlobalData, BTreeSet<u64>)>,
    /// For each program, the instructions that a step is at.
    visited: Vec<BTreeSet<Inst>>,
}

pub fn story<'a>(story: &'a Story<'a>) -> Value {
    let visited = vec![BTreeSet::new(); story.codes.len()];
    let mut writer = Writer { story, pool: Vec::new(), known: HashMap::new(), shelves: Vec::new(), visited };
    let cases: Vec<Value> = story.cases.iter().map(|case| writer.case(case)).collect();
    let costs = story.costs.iter().map(|cost| {
        let (turns, used) = (cost.counters.loop_turns, (100.0 * cost.counters.lane_use()).round());
        json!({ "size": cost.size, "distinct": cost.distinct, "turns": turns, "used": used })
    });
    json!({
        "title": cut(&story.subject.title),
        "about": cut(&story.subject.about),
        "notes": story.notes,
        "quads": story.has_quads(),
        "programs": (0..story.codes.len()).map(|which| writer.program(which)).collect::<Vec<_>>(),
        "shelves": writer.shelves.iter().take(MOST_SHELVES).map(|shelf| writer.shelf(shelf)).collect::<Vec<_>>(),
        "costs": costs.collect::<Vec<_>>(),
        "cases": cases,
        "pool": writer.pool,
    })
}

impl<'a> Writer<'a> {
    fn pooled(&mut self, value: Value) -> usize {
        *self.known.entry(value.to_string()).or_insert_with(|| {
            self.pool.push(value);
            self.pool.len() - 1
        })
    }

    fn text(&mut self, text: &str) -> usize {
        self.pooled(cut(text).into())
    }

    fn lanes(&mut self, lanes: Lanes) -> usize {
        self.pooled(members(lanes).collect())
    }

    fn shelf_of(&mut self, global: &'a GlobalData) -> usize {
        let known = self.shelves.iter().position(|(other, _)| Resource::of(other) == Resource::of(global));
        known.unwrap_or_else(|| {
            self.shelves.push((global, BTreeSet::new()));
            self.shelves.len() - 1
        })
    }

    fn shelf(&self, (global, used): &(&GlobalData, BTreeSet<u64>)) -> Value {
        let count = global.element_count(u32::MAX);
        let elements = if count <= WHOLE_SHELF { (0..count).collect() } else { used.clone() };
        let items = elements.iter().take(MOST_ELEMENTS).map(|&element| {
            let picture = Picture::new(global, element, &self.story.subject.inputs);
            let picture = picture.map(|picture| {
                json!({ "width": picture.width, "texels": picture.texels.into_iter().map(hex).collect::<String>() })
            });
            json!({ "element": element, "picture": picture })
        });
        json!({
            "name": cut(&format!("@{}", global.name)),
            "items": items.collect::<Vec<_>>(),
            "more": elements.len().saturating_sub(MOST_ELEMENTS),
        })
    }

    fn program(&self, which: usize) -> Value {
        let (code, visited) = (&self.story.codes[which], &self.visited[which]);
        let all = code.listing.lines();
        let kept: BTreeSet<usize> = match all.len() {
            0..=MOST_LINES => (0..all.len()).collect(),
            _ => visited.iter().filter_map(|&inst| code.lines[inst]).flatten().collect(),
        };
        let other = self.story.codes.get(1 - which);
        let twins: BTreeMap<usize, usize> = visited
            .iter()
            .filter_map(|&inst| Some((code.lines[inst]?[0], code.twin(inst, other?)?)))
            .collect();
        let source = |inst: Inst| {
            let (file, line, text) = code.program.source_of(inst)?;
            (!file.ends_with(".lane") && !file.ends_with(".ron"))
                .then(|| cut(&format!("{file}:{line}  {}", text.unwrap_or_default())))
        };
        let lines = kept.into_iter().map(|number| {
            let line = &all[number];
            let source = line.inst.filter(|inst| visited.contains(inst)).and_then(source);
            json!([number, line.depth, cut(&line.text), twins.get(&number), source])
        });
        json!({ "label": code.label, "lines": lines.collect::<Vec<_>>() })
    }

    fn case(&mut self, case: &'a Case) -> Value {
        let story = self.story;
        let wanted = case.traces[0].wanted(case.focus.size).map(|(global, elements)| {
            json!({ "shelf": self.shelf_of(&story.codes[0].program[global]), "elements": self.pooled(json!(elements)) })
        });
        let outcome = narrate::outcome(story, case).map(|(word, text)| {
            let evidence: Vec<_> =
                narrate::evidence(case).iter().map(|(label, text)| json!([label, cut(text)])).collect();
            json!({ "word": word, "text": cut(&text), "failed": case.has_failed(), "evidence": evidence })
        });
        json!({
            "pattern": case.pattern,
            "size": case.focus.size,
            "subgroup": case.focus.subgroup,
            "wrong": self.lanes(case.wrong),
            "lane": case.first_wrong_lane(),
            "wanted": wanted,
            "outcome": outcome,
            "tile": case.tile.as_ref().map(|tile| self.tile(tile)),
            "traces": (0..case.traces.len()).map(|which| self.trace(case, which)).collect::<Vec<_>>(),
        })
    }

    fn tile(&mut self, tile: &Tile) -> Value {
        let text = |pixel: &Pixel| match *pixel {
            Pixel::Colour(colour) => hex(colour),
            Pixel::Poison => "poison".to_owned(),
            Pixel::Blank => "absent".to_owned(),
        };
        let count = tile.images.iter().flatten().map(Vec::len).max().unwrap_or(0) as u32;
        let images =
            tile.images.iter().map(|image| Some(image.as_ref()?.iter().map(text).collect::<String>()));
        json!({
            "output": cut(&tile.output),
            "start": tile.start,
            "images": images.map(|image| self.pooled(image.into())).collect::<Vec<_>>(),
            "places": self.pooled((0..count).map(|at| json!(lanesim::pixel_of(at))).collect()),
            "differing": self.pooled(json!(tile.differing)),
        })
    }

    fn trace(&mut self, case: &'a Case, which: usize) -> Value {
        let narrator = Narrator { code: &self.story.codes[which], trace: &case.traces[which] };
        let trace = narrator.trace;
        self.visited[which].extend(trace.steps.iter().map(|step| step.inst));
        json!({
            "steps": trace.steps.iter().map(|step| self.step(narrator, case, step)).collect::<Vec<_>>(),
            "turns": trace.turns.iter().map(|turn| self.turn(narrator, turn)).collect::<Vec<_>>(),
            "length": trace.length,
            "culprit": trace.culprit,
            "cost": trace.fault.is_none().then(|| narrator.cost()),
            "leftOut": narrator.left_out(),
        })
    }

    fn turn(&mut self, narrator: Narrator<'a>, turn: &'a Turn) -> Value {
        let (read, matched) = narrator.waterfall(turn).unzip();
        let [lanes, served] = [turn.lanes, matched.unwrap_or(turn.left)].map(|lanes| self.lanes(lanes));
        json!([
            turn.number,
            turn.entry,
            turn.steps.first(),
            self.text(&narrator.turn(turn)),
            lanes,
            served,
            read
        ])
    }

    fn step(&mut self, narrator: Narrator<'a>, case: &Case, step: &Step) -> Value {
        let code = narrator.code;
        let state = |lane: u32| {
            let states = [(step.active, 'a'), (step.finished, 'f'), (case.present, 'w')];
            let state =
                states.into_iter().find(|&(lanes, _)| has(lanes, lane)).map_or('x', |(_, state)| state);
            if has(step.helpers, lane) { state.to_ascii_uppercase() } else { state }
        };
        let states: String = (0..case.focus.size).map(state).collect();
        let line = code.lines[step.inst].map(|lines| lines[usize::from(step.kind == Kind::Join)]);
        let [gives, shows] = [&step.gives, &step.shows].map(|rows| {
            let rows = rows.iter().map(|row| self.row(code, step, row)).collect();
            self.pooled(rows)
        });
        let accesses = step.accesses.iter().map(|access| {
            let shelf = self.shelf_of(&code.program[access.global]);
            self.shelves[shelf].1.extend(&access.elements);
            json!([shelf, access.distinct()])
        });
        let accesses = accesses.collect();
        let (note, accesses) = (self.text(&narrator.step(step)), self.pooled(accesses));
        json!([step.number, line, self.text(&states), note, step.turn, gives, shows, accesses, step.read])
    }

    fn row(&mut self, code: &Code<'_>, step: &Step, row: &Row) -> Value {
        let (program, op) = (code.program, code.program[step.inst].op);
        let from = row.from.iter().filter(|&&value| program.as_constant(value).is_none());
        let about = json!({
            "id": row.value.index(),
            "name": cut(&code.listing.value(row.value)),
            "type": program[row.value].ty.to_string(),
            "from": from.map(|value| value.index()).collect::<BTreeSet<_>>(),
            "constant": program.as_constant(row.value).is_some(),
            "crosses": matches!(op.info().effect, Effect::Lanes | Effect::Subgroup) && op != Op::ReadFirst,
        });
        let cells = row.cells.iter().map(|cell| self.text(&narrate::exact(cell))).collect();
        json!([self.pooled(about), self.pooled(cells)])
    }
}
