//! The table: instructions down, lanes across, in 80 columns.
//!
//! Every lane has a column of the same width. The more lanes, the narrower it is, down to one character, and a
//! row whose values do not fit shows its mask with the values listed below. Styles only repeat what the text says.

use anstyle::{AnsiColor, Style};
use lanesim::ir::{Number, Op};

use super::narrate::{self, Narrator, counted};
use super::pictures::colour;
use super::story::{Case, Story};
use super::trace::{Cell, Kind, Lanes, Row, Step, has, members, set_of};

const COLUMNS: usize = 80;
/// The most columns that the lanes take, unless each has only one.
const LANE_COLUMNS: usize = 56;
/// The most lanes on one line.
const BAND: u32 = 64;
/// A loop with more turns than this shows only its first few and its last.
const UNFOLDED_TURNS: u64 = 8;
const FIRST_TURNS: u64 = 3;
/// The most lines that list one row's values.
const LIST_LINES: usize = 2;

const PLAIN: Style = Style::new();
const FAINT: Style = Style::new().dimmed();
const STRONG: Style = Style::new().bold();
const ALARM: Style = AnsiColor::Red.on_default().bold();

pub type Line = Vec<(Style, String)>;

/// A row of the table, or a paragraph.
enum Entry<'a> {
    /// A label, and a text for each of a step's active lanes.
    Cells {
        indent: usize,
        label: String,
        step: &'a Step,
        texts: Vec<String>,
    },
    /// A label, and a mark under some lanes.
    Marks(&'static str, Lanes, char, Style),
    Words(usize, String, Style),
    Gap,
}

/// The first case of a story. With `unfolded`, no turn that was recorded is left out.
pub fn render(story: &Story<'_>, unfolded: bool) -> Vec<Line> {
    let case = &story.cases[0];
    let narrator = Narrator { code: story.code(), trace: case.trace() };
    let entries = entries(narrator, case, unfolded);
    let mut table = Table::new(case, &entries);
    table.words(0, &story.subject.title, STRONG);
    for paragraph in [&story.subject.about].into_iter().chain(&story.notes).filter(|text| !text.is_empty()) {
        table.words(0, paragraph, PLAIN);
    }
    table.lines.push(Line::new());
    table.header();
    entries.iter().for_each(|entry| table.entry(entry));
    table.lines.push(Line::new());
    table.legend(&entries);
    narrator.left_out().iter().for_each(|text| table.words(0, text, PLAIN));
    if narrator.trace.fault.is_none() {
        let before =
            (story.codes.len() > 1).then(|| Narrator { code: &story.codes[0], trace: &case.traces[0] });
        let before =
            before.map(|narrator| format!(" ({}: {})", narrator.code.label.to_lowercase(), narrator.cost()));
        table.hanging("cost: ", &(narrator.cost() + &before.unwrap_or_default()), PLAIN);
    }
    if let Some((word, text)) = narrate::outcome(story, case) {
        table.hanging(&format!("{word}: "), &text, if case.has_failed() { ALARM } else { STRONG });
    }
    for (label, text) in narrate::evidence(case) {
        table.hanging(&format!("  {label:<13} "), &text, PLAIN);
    }
    table.lines
}

/// Whether each turn is folded away.
fn folded(narrator: Narrator<'_>) -> Vec<bool> {
    let trace = narrator.trace;
    let mut last = std::collections::BTreeMap::new();
    last.extend(trace.turns.iter().map(|turn| (turn.entry, turn.number)));
    let is_dull = |number, last| last > UNFOLDED_TURNS && number > FIRST_TURNS && number < last;
    let mut folded: Vec<bool> =
        trace.turns.iter().map(|turn| is_dull(turn.number, last[&turn.entry])).collect();
    let culprit = trace.steps.iter().find(|step| Some(step.number) == trace.culprit);
    culprit.into_iter().flat_map(|step| trace.turns_around(step)).for_each(|turn| folded[turn] = false);
    folded
}

fn entries<'a>(narrator: Narrator<'a>, case: &Case, unfolded: bool) -> Vec<Entry<'a>> {
    let (trace, folded) = (narrator.trace, folded(narrator));
    let (mut entries, mut fold) = (Vec::new(), None::<(u64, u64)>);
    let helpers = trace.steps.first().map_or(0, |step| step.helpers);
    entries.extend((helpers != 0).then_some(Entry::Marks("helper lanes", helpers, 'h', PLAIN)));
    for (index, step) in trace.steps.iter().enumerate() {
        if let Some(turn) = trace.turns_around(step).filter(|&turn| folded[turn] && !unfolded).last() {
            let number = trace.turns[turn].number;
            fold = Some((fold.map_or(number, |(first, _)| first), number));
            continue;
        }
        let indent =
            narrator.code.listing.line_of(step.inst).map_or(0, |line| 2 * line.depth.saturating_sub(1));
        let indent = indent.min(COLUMNS / 4);
        let hidden = match (fold.take(), trace.gap_before(index)) {
            (Some((first, last)), _) if first == last => Some(format!("... turn {first} is folded")),
            (Some((first, last)), _) => Some(format!("... turns {first} to {last} are folded")),
            (None, 0) => None,
            (None, gap) => Some(format!("... {} left out", counted(gap, "step"))),
        };
        entries
            .extend(hidden.into_iter().flat_map(|text| [Entry::Gap, Entry::Words(indent + 2, text, STRONG)]));
        add_step(&mut entries, narrator, step, indent);
        if Some(step.number) == trace.culprit {
            let marked = if step.kind == Kind::Fault { 0 } else { case.wrong & step.active };
            entries.extend((marked != 0).then_some(Entry::Marks("goes wrong in", marked, '^', ALARM)));
            entries.extend(narrator.fault(step).map(|text| Entry::Words(indent, text, ALARM)));
        }
    }
    entries
}

fn add_step<'a>(entries: &mut Vec<Entry<'a>>, narrator: Narrator<'a>, step: &'a Step, indent: usize) {
    let (program, listing) = (narrator.code.program, &narrator.code.listing);
    let (op, text) = (program[step.inst].op, listing.inst(step.inst).to_owned());
    let row = |indent, label, texts| Entry::Cells { indent, label, step, texts };
    let mask = |mark: &str| members(step.active).map(|_| mark.to_owned()).collect();
    let named = |indent, shown: &Row| {
        let name = listing.value(shown.value);
        parts(&shown.cells).into_iter().map(move |(part, texts)| row(indent, format!("{name}{part}"), texts))
    };
    match step.kind {
        Kind::Fault => entries.extend([Entry::Gap, row(indent, text, mask("!"))]),
        Kind::Turn => {
            let told = step.turn.map(|turn| &narrator.trace.turns[turn]);
            let told = told.map(|turn| format!("Turn {}. {}", turn.number, narrator.turn(turn)));
            entries.extend([Entry::Gap, Entry::Words(indent + 2, told.unwrap_or_default(), STRONG)]);
            entries.extend(step.shows.iter().flat_map(|shown| named(indent + 2, shown)));
        }
        Kind::Join => {
            entries.extend((op == Op::Loop).then_some(Entry::Gap));
            entries.push(row(indent, format!("after the {}", op.name()), mask("*")));
            entries.extend(step.shows.iter().flat_map(|shown| named(indent + 2, shown)));
        }
        Kind::Issue => {
            let passes_on = op.is_construct() || op.is_terminator() || op == Op::Call;
            let shown = step.gives.first().filter(|_| !passes_on).or(step.shows.first());
            let dynamic: Vec<_> = step.accesses.iter().filter(|access| access.is_dynamic).collect();
            match shown
                .map(|shown| parts(&shown.cells))
                .filter(|parts| parts.len() == 1 && dynamic.is_empty())
            {
                Some(mut only) => return entries.push(row(indent, text, only.remove(0).1)),
                None if shown.is_some() => entries.push(Entry::Words(indent, text, PLAIN)),
                None => entries.push(row(indent, text, mask(if op == Op::Demote { "h" } else { "*" }))),
            }
            for access in dynamic {
                let label = format!("index into @{}", program[access.global].name);
                entries.push(row(indent + 2, label, access.elements.iter().map(u64::to_string).collect()));
            }
            entries.extend(shown.into_iter().flat_map(|shown| named(indent + 2, shown)));
        }
    }
}

/// A value's rows: one, or one for each component with its suffix.
fn parts(cells: &[Cell]) -> Vec<(String, Vec<String>)> {
    let width = cells.first().map_or(1, Vec::len);
    if let Some(colours) = cells.iter().map(|cell| short_colour(cell)).collect() {
        return vec![(String::new(), colours)];
    }
    let suffix = |part: usize| match width {
        1 => String::new(),
        2..=4 => format!(".{}", &"xyzw"[part..=part]),
        _ => format!(".{part}"),
    };
    (0..width).map(|part| (suffix(part), cells.iter().map(|cell| brief(cell[part])).collect())).collect()
}

/// `#rgb`, if that says all there is to say about four floats; or `P` if all are poison.
fn short_colour(cell: &[Option<Number>]) -> Option<String> {
    if cell.iter().all(Option::is_none) {
        return Some("P".to_owned());
    }
    let channels: Vec<Number> =
        cell.iter().map(|part| part.filter(|n| n.scalar.is_float())).collect::<Option<_>>()?;
    let bytes = colour(&channels).into_iter().chain([255]);
    let is_exact = |(byte, number): (u8, &Number)| {
        byte % 17 == 0 && f64::from(f32::from(byte) / 255.0) == number.to_f64()
    };
    let digits = colour(&channels).map(|byte| format!("{:x}", byte / 17));
    (channels.len() == 4 && bytes.zip(&channels).all(is_exact)).then(|| format!("#{}", digits.concat()))
}

fn brief(number: Option<Number>) -> String {
    let Some(number) = number else { return "P".to_owned() };
    let (text, value) = (number.to_string(), number.to_f64());
    match value.abs() {
        _ if number.scalar.bits() == 1 => if number.bits == 0 { "F" } else { "T" }.to_owned(),
        _ if !number.scalar.is_float() || !value.is_finite() || text.len() <= 4 => text,
        0.01..1.0 => format!("{value:.3}").replacen("0.", ".", 1),
        1.0..10.0 => format!("{value:.2}"),
        10.0..100.0 => format!("{value:.1}"),
        100.0..10_000.0 => format!("{value:.0}"),
        _ => format!("{value:.0e}"),
    }
}

/// `text` in lines of at most `width` characters, broken at spaces where it has them.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        for piece in word.chars().collect::<Vec<_>>().chunks(width).map(String::from_iter) {
            match lines.last_mut().filter(|line| line.chars().count() + 1 + piece.chars().count() <= width) {
                Some(line) => *line += &format!(" {piece}"),
                None => lines.push(piece),
            }
        }
    }
    lines
}

struct Table<'a> {
    case: &'a Case,
    /// How many lanes have a column, the width of each, and that of the labels.
    lanes: u32,
    cell: usize,
    margin: usize,
    lines: Vec<Line>,
}

impl<'a> Table<'a> {
    fn new(case: &'a Case, entries: &[Entry<'_>]) -> Self {
        let lanes = (Lanes::BITS - case.present.leading_zeros()).max(1);
        let most = (LANE_COLUMNS / lanes as usize).max(1);
        let needs = entries.iter().filter_map(|entry| match entry {
            Entry::Cells { texts, .. } => texts.iter().map(|text| text.len() + 1).max(),
            _ => None,
        });
        let cell = needs.filter(|&need| need <= most).max().unwrap_or(1).max(most.min(3));
        Self { case, lanes, cell, margin: COLUMNS - cell * lanes.min(BAND) as usize, lines: Vec::new() }
    }

    fn words(&mut self, indent: usize, text: &str, style: Style) {
        let lines =
            wrap(text, COLUMNS - indent).into_iter().map(|line| vec![(style, " ".repeat(indent) + &line)]);
        self.lines.extend(lines);
    }

    fn hanging(&mut self, label: &str, text: &str, style: Style) {
        for (number, line) in wrap(text, COLUMNS - label.len()).into_iter().enumerate() {
            let label = if number == 0 { label.to_owned() } else { " ".repeat(label.len()) };
            self.lines.push(vec![(style, label), (PLAIN, line)]);
        }
    }

    fn row(&mut self, indent: usize, label: &str, cell: impl Fn(u32) -> (Style, String)) {
        let mut label = " ".repeat(indent) + label;
        if label.chars().count() >= self.margin {
            self.words(indent, &std::mem::take(&mut label), PLAIN);
        }
        for start in (0..self.lanes).step_by(BAND as usize) {
            let band = if start > 0 { format!("from {start}: ") } else { String::new() };
            let mut line = match std::mem::take(&mut label) {
                label if start == 0 => vec![(PLAIN, format!("{label:0$}", self.margin))],
                _ => vec![(FAINT, format!("{band:>0$}", self.margin))],
            };
            let cells = (start..self.lanes.min(start + BAND)).map(&cell);
            line.extend(cells.map(|(style, text)| (style, format!("{text:>0$}", self.cell))));
            while line.pop_if(|(_, text)| text.trim().is_empty()).is_some() {}
            self.lines.extend((!line.is_empty()).then_some(line));
        }
    }

    fn header(&mut self) {
        let label = match self.case.focus.subgroup {
            0 => "lane".to_owned(),
            subgroup => format!("subgroup {subgroup}, lane"),
        };
        if self.cell > (self.lanes - 1).to_string().len() {
            return self.row(0, &label, |lane| (STRONG, lane.to_string()));
        }
        // Too narrow for every number, so a ruler. A second band reuses the first's.
        let marks = (0..self.lanes.min(BAND))
            .step_by(8)
            .map(|lane| format!("{:1$}", format!("|{lane}"), 8 * self.cell));
        let ruler = " ".repeat(self.cell - 1) + &marks.collect::<String>();
        self.lines.push(vec![
            (PLAIN, format!("{label:0$.0$}", self.margin)),
            (STRONG, ruler.trim_end().to_owned()),
        ]);
    }

    fn entry(&mut self, entry: &Entry<'_>) {
        match *entry {
            Entry::Gap => self.lines.push(Line::new()),
            Entry::Words(indent, ref text, style) => self.words(indent, text, style),
            Entry::Marks(label, lanes, mark, style) => {
                self.row(0, label, |lane| (style, if has(lanes, lane) { mark } else { ' ' }.to_string()));
            }
            Entry::Cells { indent, ref label, step, ref texts } => {
                let (fits, present) =
                    (texts.iter().all(|text| text.len() < self.cell.max(2)), self.case.present);
                self.row(indent, label, |lane| match step.by_lane(texts).find(|(at, _)| *at == lane) {
                    Some((_, text)) if text == "P" || text == "!" => (ALARM, text.clone()),
                    Some((_, text)) => (PLAIN, if fits { text } else { "*" }.to_owned()),
                    None if !has(present, lane) => (PLAIN, String::new()),
                    None => (FAINT, if has(step.finished, lane) { "-" } else { "." }.to_owned()),
                });
                if !fits {
                    self.list(indent + 4, step, texts);
                }
            }
        }
    }

    /// Each value with the lanes that hold it, starting with a wrong lane's.
    fn list(&mut self, indent: usize, step: &Step, texts: &[String]) {
        let mut groups: Vec<(&String, Lanes)> = Vec::new();
        for (lane, text) in step.by_lane(texts) {
            match groups.iter_mut().find(|(known, _)| *known == text) {
                Some((_, lanes)) => *lanes |= set_of([lane]),
                None => groups.push((text, set_of([lane]))),
            }
        }
        groups.sort_by_key(|(_, lanes)| self.case.first_wrong_lane().is_none_or(|wrong| !has(*lanes, wrong)));
        let told = |shown: usize| {
            let each = groups[..shown].iter().map(|(text, lanes)| match groups.len() {
                1 if lanes.count_ones() > 1 => format!("{text} in every active lane"),
                _ => format!("{text} in {}", narrate::lanes(*lanes)),
            });
            let rest = (shown < groups.len()).then(|| counted((groups.len() - shown) as u64, "more value"));
            each.chain(rest).collect::<Vec<_>>().join("; ")
        };
        let fitting =
            (1..=groups.len()).take_while(|&shown| wrap(&told(shown), COLUMNS - indent).len() <= LIST_LINES);
        let text = told(fitting.last().unwrap_or(1));
        self.words(indent, &text, FAINT);
    }

    /// Explains the signs that the table has used.
    fn legend(&mut self, entries: &[Entry<'_>]) {
        let uses = |start: &str| {
            entries.iter().any(|entry| match entry {
                Entry::Cells { texts, .. } => texts.iter().any(|text| text.starts_with(start)),
                _ => false,
            })
        };
        let signs =
            [("T", "T true"), ("F", "F false"), ("P", "P poison"), ("!", "! at fault"), ("#", "#rgb colour")];
        let used = signs.into_iter().filter(|(sign, _)| uses(sign)).map(|(_, meaning)| meaning);
        let all: Vec<&str> = ["* active", ". waiting", "- finished"].into_iter().chain(used).collect();
        self.words(0, &all.join(", "), FAINT);
    }
}
