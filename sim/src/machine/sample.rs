//! Steps that read textures: the plumbing between rows and the sampler.
//!
//! A sample is costly and, inside a waterfall, few lanes take it at once. So the active lanes of the whole
//! batch are packed into vectors first.

use fearless_simd::{prelude::*, u32x16};

use super::Machine;
use crate::bound::Items;
use crate::code::{SampleInput, Sampling, Step};
use crate::rows::{RowId, Rows};
use crate::sampler::{Operands, Unit};
use crate::simd::{BLOCK, Block, VECTOR, VECTORS};

/// Sixteen lanes of a batch, of which some may be the same.
#[derive(Clone, Copy)]
struct Packed<'a> {
    rows: &'a Rows,
    inputs: &'a [RowId],
    lanes: &'a [u16; VECTOR],
    /// Whether they are an aligned run.
    is_vector: bool,
}

impl Operands for Packed<'_> {
    #[inline(always)]
    fn words<S: Simd>(&self, simd: S, input: SampleInput, component: usize) -> u32x16<S> {
        let (row, first) = (&self.rows[self.inputs[input as usize + component]], usize::from(self.lanes[0]));
        if self.is_vector || row.is_uniform() {
            return row.blocks().get(first / BLOCK).vector(simd, first / VECTOR % VECTORS);
        }
        let mut words = [0; VECTOR];
        for (word, &lane) in words.iter_mut().zip(self.lanes) {
            *word = row.word(lane.into());
        }
        u32x16::load_array(simd, words)
    }
}

#[inline(always)]
fn sample_lanes<S: Simd, const USUAL: bool>(
    simd: S,
    unit: &Unit<'_, USUAL>,
    all: Packed<'_>,
    lanes: &[u16],
    outputs: &mut [Option<Box<[Block]>>; 4],
) {
    for lanes in lanes.as_chunks::<VECTOR>().0 {
        let first = usize::from(lanes[0]);
        let is_vector = first % VECTOR == 0
            && usize::from(lanes[VECTOR - 1]) == first + VECTOR - 1
            && lanes[VECTOR - 2] != lanes[VECTOR - 1];
        let results = unit.run(simd, &Packed { lanes, is_vector, ..all });
        for (blocks, result) in outputs.iter_mut().zip(results) {
            let Some(blocks) = blocks else { break };
            if is_vector {
                blocks[first / BLOCK].0[first / VECTOR % VECTORS] = *result;
            } else {
                let words: &mut [u32] = bytemuck::cast_slice_mut(blocks);
                for (&lane, word) in lanes.iter().zip(*result) {
                    words[usize::from(lane)] = word;
                }
            }
        }
    }
}

impl Machine<'_> {
    pub(super) fn fetch(&mut self, step: &Step, texture: usize) {
        let Items::Textures(textures) = &self.dispatch.bound.resources[texture] else { return };
        for lane in self.active.mask.lanes() {
            let [item, level, x, y, z] =
                std::array::from_fn(|input| self.rows[step.inputs[input]].word(lane));
            // Earlier steps have checked the range.
            let texel = textures.items[item as usize].texel(level, [x, y, z]).unwrap_or_default();
            step.outputs.iter().zip(texel).for_each(|(&row, word)| self.rows[row].set_word(lane, word));
        }
        self.rows.inherit_poison(&step.inputs, &step.outputs, &self.active.mask);
    }

    pub(super) fn sample(&mut self, step: &Step, sampling: &Sampling) {
        let resources = &self.dispatch.bound.resources;
        let (Items::Textures(textures), Items::Samplers(samplers)) =
            (&resources[sampling.texture], &resources[sampling.sampler])
        else {
            return;
        };
        let unit = Unit { sampling, textures, samplers };
        let lanes = &mut self.packed_lanes;
        vectorized!(self.level, _simd => self.active.list(lanes));
        lanes.resize(lanes.len().next_multiple_of(VECTOR), lanes.last().copied().unwrap_or(0));

        let mut outputs: [_; 4] =
            std::array::from_fn(|at| step.outputs.get(at).map(|&row| self.rows.take(row)));
        let all = Packed { rows: &self.rows, inputs: &step.inputs, lanes: &[0; VECTOR], is_vector: false };
        if unit.is_usual() {
            let unit = unit.assuming_usual();
            vectorized!(self.level, simd => sample_lanes(simd, &unit, all, lanes, &mut outputs));
        } else {
            vectorized!(self.level, simd => sample_lanes(simd, &unit, all, lanes, &mut outputs));
        }
        step.outputs
            .iter()
            .zip(outputs.into_iter().flatten())
            .for_each(|(&row, blocks)| self.rows.put(row, blocks));
        self.rows.inherit_poison(&step.inputs, &step.outputs, &self.active.mask);
    }
}
