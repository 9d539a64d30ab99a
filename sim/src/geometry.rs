//! Which invocation sits in which lane.
//!
//! A workgroup fills subgroups in the order of its local index, and its last subgroup may be partial. A batch
//! holds as many whole workgroups as fit. A graphics stage has no workgroups: its lanes are simply cut into
//! batches. The cut depends on nothing but the sizes, so every way of running a program sees the same order.

use std::fmt;

use lanesim_ir::Program;

use crate::mask::Mask;
use crate::simd::BLOCK;
use crate::{BindError, Inputs, Presence, limits};

/// Lanes in a batch, unless one workgroup is larger. Fewer spend their time on dispatching steps; more push
/// the rows out of the first-level cache.
const BATCH_LANES: usize = 1024;

/// Where an invocation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaneId {
    /// Its number in the whole run: workgroup after workgroup, or its place in [`Inputs::lanes`].
    pub invocation: u64,
    /// Its subgroup's number in the whole run.
    pub subgroup: u64,
    /// Its place in the subgroup.
    pub lane: u32,
}

impl fmt::Display for LaneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lane {} of subgroup {}", self.lane, self.subgroup)
    }
}

/// The layout of a run's invocations.
#[derive(Clone, Debug)]
pub struct Geometry {
    pub(crate) subgroup_size: usize,
    pub(crate) group_size: [u32; 3],
    pub(crate) groups: [u32; 3],
    /// Invocations in a workgroup.
    pub(crate) group_invocations: usize,
    /// The same, rounded up to whole subgroups.
    pub(crate) group_lanes: usize,
    pub(crate) batch_groups: usize,
    invocations: u64,
}

impl Geometry {
    /// The layout of `program` on `inputs`.
    pub fn new(program: &Program, inputs: &Inputs, subgroup_size: u32) -> Result<Self, BindError> {
        if !subgroup_size.is_power_of_two() || subgroup_size > limits::SUBGROUP_SIZE {
            return Err(BindError::SubgroupSize(subgroup_size));
        }
        if let Some(payload) = program.kernel.payload.as_ref().filter(|p| !p.widths.contains(&subgroup_size))
        {
            return Err(BindError::PayloadWidth(payload.widths.clone(), subgroup_size));
        }
        let product = |sizes: [u32; 3]| sizes.iter().fold(1u64, |all, &size| all.saturating_mul(size.into()));
        let (group_size, groups, invocations, most) = if program.stage.has_workgroups() {
            let invocations = product(program.workgroup_size).saturating_mul(product(inputs.groups));
            (program.workgroup_size, inputs.groups, invocations, limits::INVOCATIONS)
        } else {
            let lanes = inputs.lanes.len();
            let size = lanes.clamp(1, BATCH_LANES);
            let groups = [lanes.div_ceil(size) as u32, 1, 1];
            ([size as u32, 1, 1], groups, lanes as u64, limits::GRAPHICS_INVOCATIONS as u64)
        };
        if invocations > most {
            return Err(BindError::Invocations { found: invocations, most });
        }
        let group_invocations = product(group_size) as usize;
        let group_lanes = group_invocations.next_multiple_of(subgroup_size as usize);
        let batch_groups = ((BATCH_LANES / group_lanes) as u64).min(product(groups)).max(1) as usize;
        let subgroup_size = subgroup_size as usize;
        Ok(Self {
            subgroup_size,
            group_size,
            groups,
            group_invocations,
            group_lanes,
            batch_groups,
            invocations,
        })
    }

    /// How many invocations there are, counting the absent ones of a graphics stage.
    pub fn invocations(&self) -> u64 {
        self.invocations
    }

    /// Where an invocation runs.
    pub fn lane_of(&self, invocation: u64) -> LaneId {
        let size = self.subgroup_size as u64;
        let (group, local) = (self.group_of(invocation), invocation % self.group_invocations as u64);
        let place = group * self.group_lanes as u64 + local;
        LaneId { invocation, subgroup: place / size, lane: (place % size) as u32 }
    }

    pub(crate) fn group_of(&self, invocation: u64) -> u64 {
        invocation / self.group_invocations as u64
    }

    /// The invocation in a lane of a batch.
    #[inline]
    pub(crate) fn invocation(&self, batch: u64, lane: usize) -> u64 {
        if self.group_lanes == self.group_invocations {
            return batch * (self.batch_groups * self.group_lanes) as u64 + lane as u64;
        }
        let group = batch * self.batch_groups as u64 + (lane / self.group_lanes) as u64;
        group * self.group_invocations as u64 + (lane % self.group_lanes) as u64
    }

    /// The lane of `batch` that an invocation is in, if it is in that batch.
    pub(crate) fn lane_in(&self, batch: u64, invocation: u64) -> Option<usize> {
        let group = self.group_of(invocation).checked_sub(batch * self.batch_groups as u64)?;
        let local = (invocation % self.group_invocations as u64) as usize;
        (group < self.batch_groups as u64).then(|| group as usize * self.group_lanes + local)
    }

    pub(crate) fn batches(&self) -> u64 {
        self.invocations.div_ceil((self.batch_groups * self.group_invocations) as u64)
    }

    /// Blocks in a row.
    pub(crate) fn blocks(&self) -> usize {
        (self.batch_groups * self.group_lanes).div_ceil(BLOCK)
    }

    /// The lanes of a batch that hold an invocation, and those of them that start as helpers.
    pub(crate) fn occupants(&self, batch: u64, inputs: &Inputs, has_workgroups: bool) -> (Mask, Mask) {
        let (mut present, mut helpers) = (Mask::NONE, Mask::NONE);
        let first = self.invocation(batch, 0);
        if has_workgroups {
            let groups = self.group_of(self.invocations - first).min(self.batch_groups as u64) as usize;
            for start in (0..groups).map(|group| group * self.group_lanes) {
                present.insert_range(start..start + self.group_invocations);
            }
        } else {
            let lanes = inputs.lanes[first as usize..].iter().take(self.group_invocations);
            for (lane, &presence) in lanes.enumerate() {
                present.set(lane, presence != Presence::Absent);
                helpers.set(lane, presence == Presence::Helper);
            }
        }
        (present, helpers)
    }
}
