//! What a run cost.

use std::ops::AddAssign;

use serde::Serialize;

use crate::code::Code;

/// Totals over a run. Jumps and returns are not counted as instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counters {
    /// Instructions issued: one for each subgroup that has an active lane.
    pub instructions: u64,
    /// The active lanes of those instructions.
    pub active_lanes: u64,
    /// Their lanes, active or not.
    pub issued_lanes: u64,
    /// Samples and gathers, one for each active lane.
    pub samples: u64,
    /// Turns of loops: one for each subgroup that has a lane in the turn.
    pub loop_turns: u64,
}

/// How often one segment ran.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub subgroups: u64,
    pub lanes: u64,
}

impl Counters {
    pub(crate) fn new(code: &Code, tallies: &[Tally], subgroup_size: usize) -> Self {
        let mut counters = Self::default();
        for (segment, tally) in code.segments.iter().zip(tallies) {
            counters.instructions += tally.subgroups * segment.insts.len() as u64;
            counters.active_lanes += tally.lanes * segment.insts.len() as u64;
            counters.samples += tally.lanes * segment.samples;
            counters.loop_turns += tally.subgroups * u64::from(segment.starts_turn);
        }
        counters.issued_lanes = counters.instructions * subgroup_size as u64;
        counters
    }

    /// The fraction of issued lanes that were active.
    pub fn lane_use(&self) -> f64 {
        self.active_lanes as f64 / self.issued_lanes.max(1) as f64
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        let Self { instructions, active_lanes, issued_lanes, samples, loop_turns } = other;
        self.instructions += instructions;
        self.active_lanes += active_lanes;
        self.issued_lanes += issued_lanes;
        self.samples += samples;
        self.loop_turns += loop_turns;
    }
}
