//! Steps that move values between lanes. A value taken from an inactive lane is poison.

use fearless_simd::{mask32x16, prelude::*, u32x16};
use lanesim_ir::Scalar;
use lanesim_ir::meaning::canonical;

use super::Machine;
use crate::code::{Cluster, Step};
use crate::mask::{Bits, Mask};
use crate::simd::{BLOCK, Block, VECTOR, VECTORS, has_wide_registers, lane_numbers, permute};

/// Gives `value` to every lane of the cluster of `size` that `lane` is in.
#[inline(always)]
fn fill_cluster<S: Simd>(simd: S, blocks: &mut [Block], lane: usize, size: usize, value: u32) {
    let vectors: &mut [[u32; VECTOR]] = bytemuck::cast_slice_mut(blocks);
    let start = lane & !(size - 1);
    let vector = &mut vectors[start / VECTOR];
    if size < VECTOR {
        let lanes = mask32x16::from_bitmask(simd, ((1 << size) - 1) << (start % VECTOR));
        *vector = *lanes.select(u32x16::splat(simd, value), u32x16::load_array_ref(simd, vector));
    } else {
        for vector in &mut vectors[start / VECTOR..(start + size) / VECTOR] {
            *vector = [value; VECTOR];
        }
    }
}

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn any(&mut self, step: &Step, cluster: Cluster) {
        let (input, size) = (&self.rows[step.inputs[0]], self.cluster_size(cluster));
        let poison = (input.poison() & self.active.mask).spread(size);
        self.give_bits(step, (input.bits & self.active.mask).spread(size));
        self.rows[step.outputs[0]].set_poison(poison);
    }

    pub(super) fn ballot(&mut self, step: &Step) {
        let (size, input) = (self.geometry.subgroup_size, &self.rows[step.inputs[0]]);
        let (votes, spoilt) = (input.bits & self.active.mask, input.poison() & self.active.mask);
        let firsts = self.active.mask.firsts(size);
        for (word, &output) in step.outputs.iter().enumerate() {
            let output = &mut self.rows[output];
            output.clear_poison();
            if word * 32 >= size {
                output.fill(0);
                continue;
            }
            let part = |mask: &Mask, lane: usize| {
                let start = (lane & !(size - 1)) + word * 32;
                (mask.word(start / BLOCK) >> (start % BLOCK)) as u32 & u32::MAX >> (32 - size.min(32))
            };
            let blocks = output.overwrite();
            vectorized!(self.level, simd => {
                for block in self.active.blocks() {
                    for lane in Bits(firsts.word(block)).map(|bit| block * BLOCK + bit) {
                        fill_cluster(simd, blocks, lane, size, part(&votes, lane));
                    }
                }
            });
            if !spoilt.is_empty() {
                output.set_poison(self.active.mask.filter(|lane| part(&spoilt, lane) != 0));
            }
        }
    }

    pub(super) fn first(&mut self, step: &Step, cluster: Cluster) {
        let size = self.cluster_size(cluster);
        let [input, output] = self.rows.pair(step.inputs[0], step.outputs[0]);
        vectorized!(self.level, simd => {
            let firsts = self.active.mask.firsts(size);
            if input.is_uniform() {
                output.fill(input.word(0));
            } else {
                let blocks = output.overwrite();
                for block in self.active.blocks() {
                    let words = input.blocks().get(block).lanes();
                    for bit in Bits(firsts.word(block)) {
                        fill_cluster(simd, blocks, block * BLOCK + bit, size, words[bit % BLOCK]);
                    }
                }
            }
            if input.is_poisoned() {
                output.set_poison((input.poison() & firsts).spread(size));
            } else {
                output.clear_poison();
            }
        });
    }

    pub(super) fn shuffle(&mut self, step: &Step) {
        let (size, active) = (self.geometry.subgroup_size, &self.active);
        let (wanted, values) = (step.inputs[0], &step.inputs[1..]);
        let source = |lane: usize, wanted: u32| lane & !(size - 1) | wanted as usize & (size - 1);
        for (&input, &output) in values.iter().zip(&step.outputs) {
            let mut blocks = self.rows.take(output);
            let (input, wanted) = (&self.rows[input], &self.rows[wanted]);
            let mut poison = wanted.poison();
            vectorized!(self.level, simd => {
                for block in active.blocks() {
                    let wanted = wanted.blocks().get(block);
                    if has_wide_registers(simd) && size <= 2 * VECTOR {
                        let given = input.blocks().get(block);
                        for vector in 0..VECTORS {
                            let own = lane_numbers(simd) + (vector % 2 * VECTOR) as u32;
                            let places = own & !(size as u32 - 1) | wanted.vector(simd, vector) & (size as u32 - 1);
                            let pair = [given.vector(simd, vector & !1), given.vector(simd, vector | 1)];
                            blocks[block].0[vector] = *permute(pair, places);
                        }
                    } else if size <= BLOCK {
                        let (given, mut places) = (input.blocks().get(block).lanes(), *wanted);
                        for (bit, place) in places.lanes_mut().iter_mut().enumerate() {
                            *place = source(bit, *place) as u32;
                        }
                        // The places stay in memory: taking each out of a register is slower than loading it.
                        for (word, &place) in blocks[block].lanes_mut().iter_mut().zip(std::hint::black_box(places.lanes())) {
                            *word = given[place as usize % BLOCK];
                        }
                    } else {
                        for (bit, word) in blocks[block].lanes_mut().iter_mut().enumerate() {
                            *word = input.word(source(block * BLOCK + bit, wanted.lanes()[bit]));
                        }
                    }
                    for vector in 0..VECTORS {
                        let beyond = wanted.vector(simd, vector).simd_ge(size as u32).to_bitmask();
                        *poison.word_mut(block) |= beyond << (vector * VECTOR);
                    }
                }
            });
            let unfit = !active.mask | input.poison();
            let at_risk = unfit.spread(size) & active.mask;
            poison |= at_risk.filter(|lane| unfit.contains(source(lane, wanted.word(lane))));
            self.rows.put(output, blocks);
            self.rows[output].set_poison(poison & active.mask);
        }
    }

    pub(super) fn difference(&mut self, step: &Step, keep: usize, set: usize) {
        let [input, output] = self.rows.pair(step.inputs[0], step.outputs[0]);
        let (lower, upper) =
            ([0, 1, 2, 3].map(|lane| lane & keep), [0, 1, 2, 3].map(|lane| lane & keep | set));
        let blocks = output.overwrite();
        for block in self.active.blocks() {
            let quads = input.blocks().get(block).lanes().as_chunks::<4>().0;
            for (quad, results) in quads.iter().zip(blocks[block].lanes_mut().as_chunks_mut::<4>().0) {
                *results = std::array::from_fn(|lane| {
                    let difference =
                        f32::from_bits(quad[upper[lane] % 4]) - f32::from_bits(quad[lower[lane] % 4]);
                    canonical(Scalar::F32, difference.to_bits().into()) as u32
                });
            }
        }
        // Any lane of the quad may go into a derivative: which do is the implementation's choice.
        output.set_poison((!self.active.mask | input.poison()).spread(4) & self.active.mask);
    }
}
