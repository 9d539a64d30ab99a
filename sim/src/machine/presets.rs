//! Fills the rows that no step writes: constants, and where each lane is.

use super::Machine;
use crate::code::Preset;
use crate::mask::Mask;
use crate::rows::{Row, RowId};
use crate::simd::{BLOCK, Block};

impl Preset {
    /// Whether it is the same in every lane.
    pub fn is_uniform(self) -> bool {
        use Preset::*;
        matches!(
            self,
            Word(_)
                | Bit(_)
                | PoisonWord
                | PoisonBit
                | SubgroupSize
                | NumSubgroups
                | NumWorkgroups(_)
                | Length(_)
                | Items(_)
                | AllLanes(_)
        )
    }

    fn changes_between_batches(self) -> bool {
        matches!(self, Self::WorkgroupId(_) | Self::InvocationOffset)
    }
}

/// One word of the set of the first `count` lanes.
fn first_lanes(count: usize, word: usize) -> u32 {
    !u32::MAX.unbounded_shl(count.saturating_sub(32 * word) as u32)
}

/// Component `axis` of the `index`th point of a grid.
fn coordinate(index: u64, size: [u32; 3], axis: usize) -> u32 {
    let below: u64 = size[..axis].iter().map(|&size| u64::from(size)).product();
    (index / below % u64::from(size[axis])) as u32
}

impl Machine<'_> {
    /// Fills either the presets that change between batches, or the others.
    pub(super) fn fill_presets(&mut self, changing: bool) {
        let geometry = self.geometry;
        let (size, counts) = (geometry.subgroup_size, &self.dispatch.bound.counts);
        let first_group = self.batch * geometry.batch_groups as u64;
        let first_invocation = geometry.invocation(self.batch, 0) as u32;
        for (row, &preset) in (0..).map(RowId).zip(&self.code.presets) {
            if preset.changes_between_batches() != changing {
                continue;
            }
            let row = &mut self.rows[row];
            let lanes = geometry.group_lanes;
            match preset {
                Preset::Word(word) => row.fill(word),
                Preset::Bit(bit) => row.bits = Mask::splat(bit),
                Preset::PoisonWord | Preset::PoisonBit => row.set_poison(Mask::ALL),
                Preset::SubgroupSize => row.fill(size as u32),
                Preset::NumSubgroups => row.fill((lanes / size) as u32),
                Preset::NumWorkgroups(axis) => row.fill(geometry.groups[axis]),
                Preset::Length(resource) => row.fill(counts[resource].0),
                Preset::Items(resource) => row.fill(counts[resource].1 as u32),
                Preset::AllLanes(word) => row.fill(first_lanes(size, word)),
                Preset::Lane => by_local_index(row, lanes, |local| (local % size) as u32),
                Preset::SubgroupId => by_local_index(row, lanes, |local| (local / size) as u32),
                Preset::LocalIndex => by_local_index(row, lanes, |local| local as u32),
                Preset::LocalId(axis) => {
                    by_local_index(row, lanes, |local| coordinate(local as u64, geometry.group_size, axis));
                }
                Preset::LanesBelow(word) => {
                    by_local_index(row, lanes, |local| first_lanes(local % size, word))
                }
                Preset::LanesUpTo(word) => {
                    by_local_index(row, lanes, |local| first_lanes(local % size + 1, word))
                }
                Preset::LaneInBatch(stride) => count_from(row, 0, stride),
                Preset::Interleaved(bytes) => {
                    let place =
                        |lane: u32| lane / BLOCK as u32 * BLOCK as u32 * bytes + lane % BLOCK as u32 * 4;
                    words(row).iter_mut().zip(0..).for_each(|(word, lane)| *word = place(lane));
                }
                // Only graphics stages ask, and their batches have no padding.
                Preset::InvocationOffset => count_from(row, first_invocation, 4),
                Preset::GroupInBatch(stride) => by_group(row, lanes, |group| group as u32 * stride),
                Preset::WorkgroupId(axis) if geometry.groups[axis] == 1 => row.fill(0),
                Preset::WorkgroupId(axis) => {
                    by_group(row, lanes, |group| coordinate(first_group + group, geometry.groups, axis));
                }
            }
        }
    }
}

fn words(row: &mut Row) -> &mut [u32] {
    bytemuck::cast_slice_mut::<Block, u32>(row.overwrite())
}

fn by_local_index(row: &mut Row, group_lanes: usize, value: impl Fn(usize) -> u32) {
    let (first, others) = words(row).split_at_mut(group_lanes);
    first.iter_mut().enumerate().for_each(|(local, word)| *word = value(local));
    others.chunks_mut(group_lanes).for_each(|group| group.copy_from_slice(&first[..group.len()]));
}

fn by_group(row: &mut Row, group_lanes: usize, value: impl Fn(u64) -> u32) {
    words(row).chunks_mut(group_lanes).zip(0..).for_each(|(words, group)| words.fill(value(group)));
}

fn count_from(row: &mut Row, first: u32, stride: u32) {
    words(row).iter_mut().zip(first..).for_each(|(word, count)| *word = count * stride);
}
