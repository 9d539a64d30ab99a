//! Watching a run, instruction by instruction.

use lanesim_ir::{Inst, Number, Value};

use crate::code::{Code, Observation, Step};
use crate::mask::Mask;
use crate::rows::{RowId, Rows};
use crate::{Geometry, LaneId, Resource};

/// Receives each moment of a run of a program that was compiled with [`Options::trace`](crate::Options::trace).
pub trait Observer {
    /// Called in the order of execution, batch after batch.
    fn observe(&mut self, moment: &Moment<'_>);
}

impl<F: FnMut(&Moment<'_>)> Observer for F {
    fn observe(&mut self, moment: &Moment<'_>) {
        self(moment);
    }
}

/// Where in an instruction a moment is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// An operation has run, or a construct, a call or a jump is about to. Its operands are known, and so are
    /// the results of an operation.
    Issue,
    /// A loop starts a turn. Its parameters are known.
    Turn,
    /// Lanes come out of a construct or a call. Its results are known.
    Join,
    /// An instruction has written somewhere. No values are known.
    Write,
}

/// Something that the host sees after a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Destination {
    /// An item of a resource.
    Item(Resource, u32),
    /// An output slot, which has a word for each invocation.
    Output(u32),
}

/// What one lane wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// Where.
    pub destination: Destination,
    /// Which bytes of it.
    pub bytes: std::ops::Range<u32>,
}

/// The state of a batch at one instruction.
pub struct Moment<'a> {
    pub(crate) code: &'a Code,
    pub(crate) step: &'a Step,
    pub(crate) observation: &'a Observation,
    pub(crate) rows: &'a Rows,
    pub(crate) active: &'a Mask,
    pub(crate) helpers: &'a Mask,
    pub(crate) geometry: &'a Geometry,
    pub(crate) batch: u64,
}

impl Moment<'_> {
    /// The instruction.
    pub fn inst(&self) -> Inst {
        self.step.inst
    }

    /// Where in it.
    pub fn phase(&self) -> Phase {
        self.observation.phase
    }

    /// The active lanes.
    pub fn lanes(&self) -> impl Iterator<Item = LaneId> {
        self.active.lanes().map(|lane| self.geometry.lane_of(self.geometry.invocation(self.batch, lane)))
    }

    /// The active lanes of the subgroup that starts at an invocation, and its helpers, with a bit for each lane.
    /// Both are empty if the subgroup is in another batch.
    pub fn subgroup_masks(&self, first_invocation: u64) -> [u128; 2] {
        let Some(start) = self.geometry.lane_in(self.batch, first_invocation) else { return [0; 2] };
        let (size, block) = (self.geometry.subgroup_size, start / 64);
        [self.active, self.helpers].map(|mask| {
            let lanes = u128::from(mask.word(block)) | u128::from(mask.word(block + 1)) << 64;
            lanes >> (start % 64) & u128::MAX >> (128 - size)
        })
    }

    fn active_lane(&self, invocation: u64) -> Option<usize> {
        self.geometry.lane_in(self.batch, invocation).filter(|&lane| self.active.contains(lane))
    }

    /// Whether an invocation is active.
    pub fn is_active(&self, invocation: u64) -> bool {
        self.active_lane(invocation).is_some()
    }

    /// Whether it is an active helper.
    pub fn is_helper(&self, invocation: u64) -> bool {
        self.active_lane(invocation).is_some_and(|lane| self.helpers.contains(lane))
    }

    /// The components of a value in an active invocation, with `None` for poison. The [`Phase`] says which
    /// values are known.
    pub fn value(&self, value: Value, invocation: u64) -> Option<Vec<Option<Number>>> {
        let lane = self.active_lane(invocation)?;
        let position = self.observation.values.iter().position(|&(known, _)| known == value)?;
        let start: usize = self.observation.values[..position].iter().map(|(_, ty)| ty.words()).sum();
        let ty = self.observation.values[position].1;
        let component = |rows: &[RowId]| {
            let bits = rows
                .iter()
                .rev()
                .try_fold(0, |bits, &row| Some(bits << 32 | u64::from(self.rows[row].get(lane)?)));
            bits.map(|bits| Number { scalar: ty.scalar, bits })
        };
        Some(self.step.inputs[start..start + ty.words()].chunks(ty.scalar.words()).map(component).collect())
    }

    /// In [`Phase::Write`], what an invocation has just written, if the host can see it.
    pub fn written(&self, invocation: u64) -> Option<Access> {
        let transfer = self.observation.written?;
        let lane =
            self.active_lane(invocation).filter(|&lane| transfer.helpers || !self.helpers.contains(lane))?;
        let [item, offset] = self.step.inputs.last_chunk()?.map(|row| self.rows[row].word(lane));
        let start = transfer.byte(offset, 0) as u32;
        let destination = self.code.destination(transfer.memory, item)?;
        Some(Access { destination, bytes: start..start + transfer.bytes * transfer.parts })
    }
}
