//! The order of atomics: recording it in one run, and imposing it on another.
//!
//! Lanes may reach an atomic in any order, so two right programs can leave different results. To impose one
//! run's order on another, each atomic is handed the value that its counterpart returned. That is legal if
//! both asked for the same operations, and if at each cell the handed values form a chain: each is what the
//! memory held at first or what another atomic left. A sum of hashes checks the chain without sorting it.

use std::hash::BuildHasher;

use lanesim_ir::Scalar;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::code::Update;
use crate::{Cell, Cells};

/// What one invocation asks of one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub update: Update,
    pub scalar: Scalar,
    pub operands: [u64; 2],
}

/// Every atomic of a run, with the value that it returned.
#[derive(Clone, Debug, Default)]
pub struct AtomicLog(FxHashMap<(u64, Cell), Vec<(Request, u64)>>);

impl AtomicLog {
    /// Whether the run had no atomics.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The cells whose atomics return values that depend on the order, and those of them whose final value
    /// does too.
    pub fn contended(&self) -> (Cells, Cells) {
        let mut cells: FxHashMap<Cell, (usize, Request, bool)> = FxHashMap::default();
        for (&(_, cell), requests) in &self.0 {
            let (invocations, first, commutes) = cells.entry(cell).or_insert((0, requests[0].0, true));
            *invocations += 1;
            *commutes &= requests.iter().all(|(request, _)| {
                request.update == first.update
                    && request.scalar == first.scalar
                    && first.update.commutes(first.scalar)
            });
        }
        let (mut returned, mut left) = (Cells::default(), Cells::default());
        for (cell, (_, first, commutes)) in
            cells.into_iter().filter(|(_, (invocations, ..))| *invocations > 1)
        {
            returned.insert(cell);
            if !commutes {
                left.extend(
                    (0..first.scalar.words() as u32).map(|word| Cell { word: cell.word + word, ..cell }),
                );
            }
        }
        (returned, left)
    }
}

/// What to do about the order of atomics.
#[derive(Clone, Copy, Debug, Default)]
pub enum AtomicOrder<'a> {
    /// Lanes go in their own order.
    #[default]
    Natural,
    /// The same, and the run keeps a log.
    Recorded,
    /// Atomics return what those in the log did. The run says whether that was legal.
    Imposed(&'a AtomicLog),
    /// Atomics on these cells return poison, since no order is assumed.
    Hidden(&'a Cells),
}

pub(crate) struct Order<'a> {
    pub policy: AtomicOrder<'a>,
    pub log: AtomicLog,
    /// How many entries of the imposed log each invocation has used at each cell.
    used: FxHashMap<(u64, Cell), usize>,
    strayed: bool,
    balance: u64,
}

impl<'a> Order<'a> {
    pub fn new(policy: AtomicOrder<'a>) -> Self {
        Self { policy, log: AtomicLog::default(), used: FxHashMap::default(), strayed: false, balance: 0 }
    }

    /// What an atomic returns, or `None` for poison, and what it leaves in a cell that holds `held`.
    pub fn perform(
        &mut self,
        who: (u64, Cell),
        request: Request,
        held: u64,
        update: impl Fn(u64) -> u64,
    ) -> (Option<u64>, u64) {
        match self.policy {
            AtomicOrder::Natural => {}
            AtomicOrder::Recorded => self.log.0.entry(who).or_default().push((request, held)),
            AtomicOrder::Hidden(cells) => return ((!cells.contains(&who.1)).then_some(held), update(held)),
            AtomicOrder::Imposed(log) => {
                let used = self.used.entry(who).or_default();
                *used += 1;
                match log.0.get(&who).and_then(|requests| requests.get(*used - 1)) {
                    Some(&(asked, old)) if asked == request => {
                        // Along a chain every value but the ends cancels, in whatever order its links come.
                        let (new, left) = (update(old), held ^ old ^ update(old));
                        let [held, old_hash, new, left_hash] =
                            [held, old, new, left].map(|value| scramble(who.1, value));
                        self.balance = self.balance.wrapping_add(held).wrapping_add(new);
                        self.balance = self.balance.wrapping_sub(old_hash).wrapping_sub(left_hash);
                        return (Some(old), left);
                    }
                    _ => self.strayed = true,
                }
            }
        }
        (Some(held), update(held))
    }

    /// Whether an imposed order was one that the program allows.
    pub fn was_legal(&self) -> bool {
        let AtomicOrder::Imposed(log) = self.policy else { return true };
        let complete = log.0.iter().all(|(who, requests)| self.used.get(who) == Some(&requests.len()));
        complete && !self.strayed && self.balance == 0
    }
}

fn scramble(cell: Cell, value: u64) -> u64 {
    crate::machine::mix(FxBuildHasher.hash_one(cell) ^ crate::machine::mix(value))
}
