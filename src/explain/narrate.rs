//! Sentences about a trace. Each is made from what was recorded, so it holds for a wrong loop as for a right one.

use lanesim::Ruling;
use lanesim::ir::{Number, Op, Pure, Role, Value};
use lanesim::sim::Rule;

use super::code::Code;
use super::story::{Case, Story};
use super::trace::{Access, Kind, Lanes, Step, Trace, Turn, members};

/// The most lanes, or runs of lanes, that a phrase names.
const NAMED: usize = 6;

/// `1 turn`, `2,048 turns`.
pub fn counted(count: u64, noun: &str) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { "s" })
}

/// `a, b and c`.
fn listed(mut items: Vec<String>) -> String {
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// `no lane`, `lane 3`, `lanes 0, 2 and 4 to 7`, or `24 lanes (0, 2, 6, 8, ...)`.
pub fn lanes(set: Lanes) -> String {
    let all: Vec<u32> = members(set).collect();
    let runs = all.chunk_by(|lane, next| lane + 1 == *next).flat_map(|run| match run {
        [first, _, _, .., last] => vec![format!("{first} to {last}")],
        _ => run.iter().map(u32::to_string).collect(),
    });
    match (all.len(), runs.collect::<Vec<_>>()) {
        (0, _) => "no lane".to_owned(),
        (1, runs) => format!("lane {}", runs[0]),
        (count, runs) if runs.len() > NAMED => format!("{count} lanes ({}, ...)", runs[..4].join(", ")),
        (_, runs) => format!("lanes {}", listed(runs)),
    }
}

/// The form of a verb that suits a set of lanes.
fn agreeing(set: Lanes, one: &'static str, many: &'static str) -> &'static str {
    if set.count_ones() > 1 { many } else { one }
}

/// The start of a sentence: some lanes, and what they do.
fn who(set: Lanes, one: &'static str, many: &'static str) -> String {
    let mut text = format!("{} {}", lanes(set), agreeing(set, one, many));
    text[..1].make_ascii_uppercase();
    text
}

/// A value in one lane, exactly.
pub fn exact(cell: &[Option<Number>]) -> String {
    let parts: Vec<String> =
        cell.iter().map(|part| part.map_or("poison".to_owned(), |n| n.to_string())).collect();
    if parts.len() == 1 { parts.concat() } else { format!("({})", parts.join(", ")) }
}

/// Tells of one program's trace.
#[derive(Clone, Copy)]
pub struct Narrator<'a> {
    pub code: &'a Code<'a>,
    pub trace: &'a Trace,
}

impl<'a> Narrator<'a> {
    fn op(self, step: &Step) -> Option<Op> {
        (step.kind == Kind::Issue).then(|| self.code.program[step.inst].op)
    }

    fn name(self, value: Value) -> String {
        self.code.listing.value(value)
    }

    fn steps_of(self, turn: &'a Turn) -> impl Iterator<Item = &'a Step> {
        turn.steps.iter().map(|&step| &self.trace.steps[step])
    }

    /// What a `read_first_invocation` reads, as `%index = 3`.
    fn reading(self, step: &Step) -> Option<String> {
        let row = step.gives.first().filter(|_| step.read.is_some())?;
        Some(format!("{} = {}", self.name(*row.from.first()?), exact(row.cells.first()?)))
    }

    /// The lane that a turn of a waterfall reads, and the lanes that then pass its test.
    pub fn waterfall(self, turn: &'a Turn) -> Option<(u32, Lanes)> {
        let mut steps = self.steps_of(turn);
        let read = steps.find_map(|step| step.read)?;
        let test = steps.find(|step| self.op(step) == Some(Op::If))?;
        Some((read, test.true_in(test.shows.first()?)))
    }

    /// Which lane a turn read, who matched and who left.
    pub fn turn(self, turn: &'a Turn) -> String {
        let (left, stay) = (turn.left, turn.lanes & !turn.left);
        let leaving = format!(" {}", who(left, "leaves", "leave"));
        let (opening, leaving) = match self.waterfall(turn) {
            Some((read, matched)) => {
                let readings = self.steps_of(turn).filter(|step| step.read == Some(read));
                let readings = listed(readings.filter_map(|step| self.reading(step)).collect());
                let opening =
                    format!("Lane {read} is read: {readings}. {}", who(matched, "matches", "match"));
                match matched == left && left != 0 {
                    true => (opening, format!(" and {}", agreeing(left, "leaves", "leave"))),
                    false => (opening, format!(".{leaving}")),
                }
            }
            None => (who(turn.lanes, "runs", "run"), format!(".{leaving}")),
        };
        match (turn.is_cut, stay.count_ones()) {
            (true, _) => format!("{opening}."),
            (_, 0) => format!("{opening}{leaving}; none remain."),
            (_, count) if left != 0 => {
                format!("{opening}{leaving}; {count} {}.", agreeing(stay, "remains", "remain"))
            }
            _ => format!("{opening}{leaving}."),
        }
    }

    /// The rule that a step breaks, if it breaks one.
    pub fn fault(self, step: &Step) -> Option<String> {
        let fault = self.trace.fault.as_ref().filter(|_| self.trace.culprit == Some(step.number))?;
        Some(match (step.kind, fault.rule.shown(), fault.lanes.first()) {
            (Kind::Fault, Some(what), Some((id, shown))) => {
                format!(
                    "The run stops: {}. In lane {} the {what} is {}.",
                    fault.rule,
                    id.lane,
                    shown.cast_signed()
                )
            }
            (Kind::Fault, ..) if matches!(fault.rule, Rule::Hang | Rule::OutOfSteps) => {
                format!("The run stops: {}. {} still in it.", fault.rule, who(step.active, "is", "are"))
            }
            (Kind::Fault, ..) => format!("The run stops: {}, in {}.", fault.rule, lanes(step.active)),
            _ => format!(
                "This is a fault: {}. What follows is what hardware does: every lane gets lane {}'s.",
                fault.rule,
                step.active.trailing_zeros()
            ),
        })
    }

    /// What happens in a step, and why that matters.
    pub fn step(self, step: &Step) -> String {
        let told = self.fault(step).unwrap_or_else(|| match step.kind {
            Kind::Turn => {
                let number = step.turn.map_or(1, |turn| self.trace.turns[turn].number);
                format!("Turn {number} starts with {}.", lanes(step.active))
            }
            Kind::Join => {
                let what = self.code.program[step.inst].op.name();
                format!("The {what} is over. {}.", who(step.active, "runs on", "run on together"))
            }
            Kind::Issue | Kind::Fault => self.instruction(step),
        });
        match step.poisoned() {
            0 => told,
            poisoned => format!("{told} The value is poison (undefined) in {}.", lanes(poisoned)),
        }
    }

    fn instruction(self, step: &Step) -> String {
        let (program, active) = (self.code.program, step.active);
        let data = &program[step.inst];
        let is_read =
            |value: Value| program.definition(value).is_some_and(|source| source.op == Op::ReadFirst);
        let dynamic: Vec<&Access> = step.accesses.iter().filter(|access| access.is_dynamic).collect();
        match (data.op, step.gives.first().or(step.shows.first())) {
            _ if !dynamic.is_empty() => self.access(&dynamic, active),
            (Op::Loop, _) => format!("{} the loop.", who(active, "enters", "enter")),
            (Op::ReadFirst, Some(row)) => format!(
                "Lane {} is first, with {}. That value is copied to every active lane, so {} is the same in all.",
                step.read.unwrap_or(0),
                self.reading(step).unwrap_or_default(),
                self.name(row.value)
            ),
            (Op::Pure(Pure::Eq), Some(row)) if data.uses().any(is_read) => format!(
                "Each lane compares its own value with the one that was read. {}.",
                who(step.true_in(row), "matches", "match")
            ),
            (Op::If, Some(_)) => {
                let taken = step.shows.first().map_or(0, |row| step.true_in(row));
                match active & !taken {
                    0 => "Every active lane goes in.".to_owned(),
                    _ if taken == 0 => "No lane goes in.".to_owned(),
                    rest => format!(
                        "{} in. {} switched off meanwhile.",
                        who(taken, "goes", "go"),
                        who(rest, "is", "are")
                    ),
                }
            }
            (Op::Jump, _) if self.code.exits[step.inst] > 0 => {
                format!(
                    "{} the loop, to wait after it until every lane has left.",
                    who(active, "leaves", "leave")
                )
            }
            (Op::Input, Some(row)) => format!("Each lane reads its own {}.", self.name(row.value)),
            (Op::StoreOutput, _) if data.has(Role::Value) => {
                "Each active lane writes its own output.".to_owned()
            }
            (op, _) => format!("{}: {}", op.name(), op.info().doc.trim()),
        }
    }

    fn access(self, accesses: &[&Access], active: Lanes) -> String {
        let name = |access: &Access| format!("@{}", self.code.program[access.global].name);
        let one = |access: &&Access| {
            Some(format!("{}[{}]", name(access), <[u64; 1]>::try_from(access.distinct()).ok()?[0]))
        };
        match accesses.iter().map(one).collect::<Option<Vec<_>>>() {
            Some(all) if active.count_ones() == 1 => {
                format!("{} {}.", who(active, "uses", "use"), listed(all))
            }
            Some(all) => {
                format!("Every active lane uses {}, so one instruction can serve them all.", listed(all))
            }
            None => {
                let each =
                    accesses.iter().map(|access| format!("{} of {}", access.distinct().len(), name(access)));
                format!("The lanes ask for different descriptors at once: {}.", listed(each.collect()))
            }
        }
    }

    /// What the subgroup cost.
    pub fn cost(self) -> String {
        let counters = &self.trace.counters;
        let turns = (counters.loop_turns > 0).then(|| counted(counters.loop_turns, "turn"));
        let parts: Vec<String> =
            turns.into_iter().chain([counted(counters.instructions, "instruction")]).collect();
        format!("{}, {:.0}% lane use", parts.join(", "), 100.0 * counters.lane_use())
    }

    /// How much of the run is missing, if any is.
    pub fn left_out(self) -> Option<String> {
        let (all, kept) = (self.trace.length, self.trace.steps.len() as u64);
        (kept < all).then(|| {
            format!(
                "The run has {}, of which {} in the middle are left out.",
                counted(all, "step"),
                counted(all - kept, "step")
            )
        })
    }
}

/// What came of a case: a word, and the rest of a sentence.
pub fn outcome(story: &Story<'_>, case: &Case) -> Option<(&'static str, String)> {
    let first = story.codes[0].label.to_lowercase().replace("before", "first program");
    Some(match (&case.ruling, &case.trace().fault) {
        (Some(Ruling::Refuted(found)), _) => ("refuted", found.headline.clone()),
        (Some(Ruling::Void), _) => {
            ("void", format!("the {first} faults on these inputs, so it allows anything"))
        }
        (_, Some(fault)) => ("fault", fault.rule.to_string()),
        (Some(Ruling::Agrees), _) => {
            ("agree", format!("on these inputs every lane gets what the {first} gives it"))
        }
        (Some(Ruling::Undecided), _) => ("undecided", "these inputs show nothing either way".to_owned()),
        (None, None) => return None,
    })
}

/// The facts of a counterexample, each with a label.
pub fn evidence(case: &Case) -> Vec<(&'static str, String)> {
    let Some(Ruling::Refuted(found)) = &case.ruling else { return Vec::new() };
    let instruction = found.place.as_ref().map(|place| place.instruction.clone());
    let facts = [
        ("lane", found.lane.clone()),
        ("result", found.result.clone()),
        ("expected", found.expected.clone()),
        ("actual", found.actual.clone()),
        ("instruction", instruction),
    ];
    let details = found.details.iter().filter(|(label, _)| matches!(*label, "never written" | "races with"));
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).chain(details.cloned()).collect()
}
