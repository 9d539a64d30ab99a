//! What one subgroup did in one run, as plain data.
//!
//! A long run is recorded only in stretches. Steps keep their numbers in the whole run, so a gap shows as a jump
//! in the numbering; the counters always cover the whole run.

use lanesim::ir::{Global, Inst, Number, Value};
use lanesim::sim::{Counters, Fault};

/// A set of a subgroup's lanes: bit `n` for lane `n`.
pub type Lanes = u128;

/// The lanes of a set, from the lowest up.
pub fn members(mut lanes: Lanes) -> impl Iterator<Item = u32> + Clone {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros())?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

pub fn set_of(lanes: impl IntoIterator<Item = u32>) -> Lanes {
    lanes.into_iter().fold(0, |set, lane| set | 1 << lane)
}

pub fn has(lanes: Lanes, lane: u32) -> bool {
    lanes >> lane & 1 != 0
}

/// A value's components in one lane, with `None` for poison.
pub type Cell = Vec<Option<Number>>;

/// A value across the active lanes of a step.
pub struct Row {
    pub value: Value,
    /// The values that it was made from.
    pub from: Vec<Value>,
    /// One for each active lane.
    pub cells: Vec<Cell>,
}

/// The element of a descriptor array that each active lane asks for.
pub struct Access {
    pub global: Global,
    pub elements: Vec<u64>,
    /// Whether the program works the element out, and does not just state it.
    pub is_dynamic: bool,
}

impl Access {
    /// The elements, each once, in order.
    pub fn distinct(&self) -> Vec<u64> {
        let mut distinct = self.elements.clone();
        distinct.sort_unstable();
        distinct.dedup();
        distinct
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An instruction runs.
    Issue,
    /// A loop starts a turn.
    Turn,
    /// Lanes come out of a construct or a call.
    Join,
    /// The run stops. The active lanes are those at fault.
    Fault,
}

pub struct Step {
    /// Its place in the whole run, from 0.
    pub number: u64,
    pub kind: Kind,
    pub inst: Inst,
    pub active: Lanes,
    pub helpers: Lanes,
    /// The lanes that have ended, or have left a loop that others are still in.
    pub finished: Lanes,
    /// The values that it defines. A jump defines those that receive its arguments.
    pub gives: Vec<Row>,
    /// Other values that tell what it does: a condition, what is stored, or what arrives at a turn or a join.
    pub shows: Vec<Row>,
    pub accesses: Vec<Access>,
    /// The lane that a `read_first_invocation` reads.
    pub read: Option<u32>,
    /// An index into [`Trace::turns`]: the innermost turn that it is in.
    pub turn: Option<usize>,
}

impl Step {
    /// Each active lane, with its item of a row or an access.
    pub fn by_lane<'a, T>(&self, items: &'a [T]) -> impl Iterator<Item = (u32, &'a T)> + use<'a, T> {
        members(self.active).zip(items)
    }

    fn lanes_where(&self, row: &Row, holds: impl Fn(&Option<Number>) -> bool) -> Lanes {
        set_of(self.by_lane(&row.cells).filter(|(_, cell)| cell.iter().any(&holds)).map(|(lane, _)| lane))
    }

    /// The lanes in which a `bool` is true.
    pub fn true_in(&self, row: &Row) -> Lanes {
        self.lanes_where(row, |number| number.is_some_and(|number| number.bits != 0))
    }

    /// The lanes in which it gives or shows poison.
    pub fn poisoned(&self) -> Lanes {
        self.gives
            .iter()
            .chain(&self.shows)
            .fold(0, |lanes, row| lanes | self.lanes_where(row, Option::is_none))
    }
}

/// One turn of a loop, of which at least one step was recorded.
pub struct Turn {
    /// Counted from 1.
    pub number: u64,
    /// The number of the step that entered the loop, which the turns of one pass through it share.
    pub entry: u64,
    /// The turn of the enclosing loop.
    pub parent: Option<usize>,
    /// The lanes that start it.
    pub lanes: Lanes,
    /// Those that leave the loop in it.
    pub left: Lanes,
    /// Whether a fault stopped it halfway.
    pub is_cut: bool,
    /// Its own steps, without those of inner loops, as indices into [`Trace::steps`].
    pub steps: Vec<usize>,
}

#[derive(Default)]
pub struct Trace {
    pub steps: Vec<Step>,
    pub turns: Vec<Turn>,
    /// How many steps there were, recorded or not.
    pub length: u64,
    /// What the subgroup cost.
    pub counters: Counters,
    /// The subgroup's fault. The trace goes on past a divergent handle, as hardware would.
    pub fault: Option<Fault>,
    /// The number of the step at which things go wrong.
    pub culprit: Option<u64>,
}

impl Trace {
    /// How many steps were not recorded just before the one at `index`.
    pub fn gap_before(&self, index: usize) -> u64 {
        self.steps[index].number - index.checked_sub(1).map_or(0, |last| self.steps[last].number + 1)
    }

    /// How many numbers it holds.
    pub fn weight(&self) -> usize {
        self.steps.iter().map(weight).sum()
    }

    /// The turns that a step is in, from the innermost out.
    pub fn turns_around(&self, step: &Step) -> impl Iterator<Item = usize> {
        std::iter::successors(step.turn, |&turn| self.turns[turn].parent)
    }

    /// The first descriptor array that is indexed at run time, and the element that each lane first asks for.
    pub fn wanted(&self, size: u32) -> Option<(Global, Vec<Option<u64>>)> {
        let accesses =
            self.steps.iter().flat_map(|step| step.accesses.iter().map(move |access| (step, access)));
        let mut dynamic = accesses.filter(|(_, access)| access.is_dynamic).peekable();
        let (global, mut wanted) = (dynamic.peek()?.1.global, vec![None; size as usize]);
        for (step, access) in dynamic.filter(|(_, access)| access.global == global) {
            for (lane, &element) in step.by_lane(&access.elements) {
                wanted[lane as usize].get_or_insert(element);
            }
        }
        Some((global, wanted))
    }
}

/// Roughly how many numbers it takes to hold a step.
pub fn weight(step: &Step) -> usize {
    const FIXED: usize = 32;
    FIXED + step.gives.iter().chain(&step.shows).flat_map(|row| &row.cells).map(Vec::len).sum::<usize>()
}
