//! Reductions and scans. An inactive lane contributes the identity.
//!
//! A vector is scanned by doubling, and then takes in the total of the vectors before it. So floats combine
//! in one fixed order on every instruction set, and a reduction is the last value of the inclusive scan.

use fearless_simd::{Level, mask32x16, prelude::*, u32x16};
use lanesim_ir::meaning::{Meaning, Visitor, canonical};
use lanesim_ir::{Pure, Scalar};

use super::Machine;
use crate::code::{Cluster, Span, Step};
use crate::mask::{Active, Mask};
use crate::rows::Rows;
use crate::simd::{VECTOR, VECTORS, baseline, has_wide_registers, lane_numbers, permute};

/// Computes a step's outputs, but not their poison.
pub(crate) type Combiner = fn(Level, &mut Rows, &Active, &Step, &Scan);

pub(crate) struct Scan {
    identity: u64,
    size: usize,
    span: Span,
}

/// The ways of applying one combiner to one type.
#[derive(Clone, Copy)]
pub(crate) struct Combining {
    pub kernel: Combiner,
    pub pair: fn(u64, u64) -> u64,
    /// Combines the words of a vector, in any order.
    pub fold: fn(&[u32; VECTOR]) -> u32,
}

pub(crate) fn combiner_for(op: Pure, scalar: Scalar) -> Option<Combining> {
    struct Kernels;

    impl Visitor for Kernels {
        type Output = Combining;

        fn visit<M: Meaning>(self) -> Self::Output {
            fn pair<M: Meaning>(a: u64, b: u64) -> u64 {
                canonical(M::RESULT, M::value([a, b, 0, 0]))
            }
            Combining {
                kernel: kernel::<M>,
                pair: pair::<M>,
                fold: |[first, rest @ ..]| {
                    rest.iter().fold(*first, |all, &word| pair::<M>(all.into(), word.into()) as u32)
                },
            }
        }
    }

    op.visit_combiner(scalar, Kernels)
}

fn kernel<M: Meaning>(level: Level, rows: &mut Rows, active: &Active, step: &Step, scan: &Scan) {
    if const { M::RESULT.bits() == 32 } {
        vectorized!(level, simd => compute::<M, _>(simd, rows, active, step, scan));
    } else {
        compute::<M, _>(baseline(), rows, active, step, scan);
    }
}

/// The low and the high words of 16 scalars.
type Words<S> = [u32x16<S>; 2];

#[inline(always)]
fn apply<M: Meaning, S: Simd>(simd: S, a: Words<S>, b: Words<S>) -> Words<S> {
    let [a, b] = [[*a[0], *a[1]], [*b[0], *b[1]]];
    let [mut low, mut high] = [[0; VECTOR]; 2];
    for lane in 0..VECTOR {
        let [a, b] = [
            u64::from(a[0][lane]) | u64::from(a[1][lane]) << 32,
            u64::from(b[0][lane]) | u64::from(b[1][lane]) << 32,
        ];
        let value = canonical(M::RESULT, M::value([a, b, 0, 0]));
        (low[lane], high[lane]) = (value as u32, (value >> 32) as u32);
    }
    [u32x16::load_array(simd, low), u32x16::load_array(simd, high)]
}

#[inline(always)]
fn choose<S: Simd>(mask: mask32x16<S>, chosen: Words<S>, other: Words<S>) -> Words<S> {
    [mask.select(chosen[0], other[0]), mask.select(chosen[1], other[1])]
}

/// Each lane takes the value `16 - BACK` lanes before it, or `fill` where its cluster has none.
#[inline(always)]
fn earlier<const BACK: usize, S: Simd>(values: Words<S>, place: u32x16<S>, fill: Words<S>) -> Words<S> {
    let moved = [fill[0].slide::<BACK>(values[0]), fill[1].slide::<BACK>(values[1])];
    choose(place.simd_ge((VECTOR - BACK) as u32), moved, fill)
}

/// The inclusive scan of each cluster of a vector.
#[inline(always)]
fn scan_vector<M: Meaning, S: Simd>(
    simd: S,
    mut values: Words<S>,
    place: u32x16<S>,
    identity: Words<S>,
) -> Words<S> {
    values = apply::<M, S>(simd, earlier::<15, S>(values, place, identity), values);
    values = apply::<M, S>(simd, earlier::<14, S>(values, place, identity), values);
    values = apply::<M, S>(simd, earlier::<12, S>(values, place, identity), values);
    apply::<M, S>(simd, earlier::<8, S>(values, place, identity), values)
}

/// Gives each lane the value of the last in its cluster of `size`. Only as many words as `M` has are moved.
#[inline(always)]
fn last<M: Meaning, S: Simd>(simd: S, mut values: Words<S>, size: usize) -> Words<S> {
    let places = (lane_numbers(simd) | (size as u32 - 1)) & 15;
    for word in &mut values[..M::RESULT.words()] {
        if has_wide_registers(simd) {
            *word = permute([*word; 2], places);
        } else if size >= VECTOR {
            *word = u32x16::splat(simd, word[VECTOR - 1]);
        } else {
            let (given, mut picked) = (**word, *places);
            for place in &mut picked {
                *place = given[*place as usize % VECTOR];
            }
            *word = u32x16::load_array(places.simd, picked);
        }
    }
    values
}

#[inline(always)]
fn compute<M: Meaning, S: Simd>(simd: S, rows: &mut Rows, active: &Active, step: &Step, scan: &Scan) {
    let (size, words) = (scan.size, M::RESULT.words());
    let identity =
        [u32x16::splat(simd, scan.identity as u32), u32x16::splat(simd, (scan.identity >> 32) as u32)];
    let place = lane_numbers(simd) & (size as u32 - 1);
    let mut outputs =
        [rows.take(step.outputs[0]), if words == 2 { rows.take(step.outputs[1]) } else { Box::default() }];
    let inputs = [rows[step.inputs[0]].blocks(), rows[step.inputs[words - 1]].blocks()];
    // Integers may combine in any order, so a reduction scans only once, after combining its vectors.
    let (stacks, vectors) = (scan.span == Span::All && !M::RESULT.is_float(), size.div_ceil(VECTOR));
    let mut carried = identity;
    for block in Active::new(active.mask.spread(size)).blocks() {
        let given = [inputs[0].get(block), inputs[1].get(block)];
        for vector in 0..VECTORS {
            let number = block * VECTORS + vector;
            let (is_first, is_last) = (number & (vectors - 1) == 0, (number + 1) & (vectors - 1) == 0);
            let lanes = mask32x16::from_bitmask(simd, active.mask.word(block) >> (vector * VECTOR));
            let mut values =
                choose(lanes, [given[0].vector(simd, vector), given[1].vector(simd, vector)], identity);
            let before = if is_first { identity } else { carried };
            if stacks {
                carried = apply::<M, S>(simd, before, values);
                if is_last {
                    carried = last::<M, S>(simd, scan_vector::<M, S>(simd, carried, place, identity), size);
                }
            } else {
                values = apply::<M, S>(simd, before, scan_vector::<M, S>(simd, values, place, identity));
                carried = last::<M, S>(simd, values, size);
            }
            for word in 0..words {
                let output: &mut [[u32; VECTOR]] = bytemuck::cast_slice_mut(&mut outputs[word]);
                match scan.span {
                    Span::Inclusive => output[number] = *values[word],
                    Span::Exclusive => output[number] = *earlier::<15, S>(values, place, before)[word],
                    Span::All if is_last => {
                        for vector in &mut output[number + 1 - vectors..=number] {
                            *vector = *carried[word];
                        }
                    }
                    Span::All => {}
                }
            }
        }
    }
    for (&row, blocks) in step.outputs.iter().zip(outputs) {
        rows.put(row, blocks);
    }
}

impl Machine<'_> {
    pub(super) fn combine(
        &mut self,
        step: &Step,
        kernel: Combiner,
        identity: u64,
        cluster: Cluster,
        span: Span,
    ) {
        let size = self.cluster_size(cluster);
        kernel(self.level, &mut self.rows, &self.active, step, &Scan { identity, size, span });
        if !self.rows.any_poisoned(&step.inputs) {
            return step.outputs.iter().for_each(|&row| self.rows[row].clear_poison());
        }
        let sources = self.rows.poison(&step.inputs) & self.active.mask;
        let mut poison = sources.spread(size);
        if span != Span::All {
            poison = Mask::NONE;
            for first in sources.firsts(size).lanes() {
                poison.insert_range(first + usize::from(span == Span::Exclusive)..(first / size + 1) * size);
            }
        }
        self.rows.set_poison(&step.outputs, poison & self.active.mask);
    }
}
