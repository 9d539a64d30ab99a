//! Steps that work on each lane alone.
//!
//! There is one kernel, generic over a [`Meaning`] from the operation table. It computes whole blocks, inactive
//! lanes included, and leaves it to the compiler to vectorise them.

use fearless_simd::{Level, Simd};
use lanesim_ir::Scalar;
use lanesim_ir::meaning::{Meaning, Operands, Undefined, Visitor, canonical};

use super::{Machine, Stepped};
use crate::Rule;
use crate::code::Step;
use crate::mask::{Active, Mask};
use crate::rows::Rows;
use crate::simd::{Block, VECTOR, VECTORS, baseline, nonzero_bits};

/// Computes a step's outputs, but not their poison. Says whether any active lane is outside the operation's
/// domain, and then puts those lanes in the mask.
pub(crate) type Kernel = fn(Level, &mut Rows, &Active, &Step, &mut Mask) -> bool;

/// The most rows that an operation's operands take.
const MOST_ROWS: usize = 6;

/// Gives a meaning's kernel, its result type, and what happens outside its domain.
pub(crate) struct KernelFor;

impl Visitor for KernelFor {
    type Output = (Kernel, Scalar, Option<Undefined>);

    fn visit<M: Meaning>(self) -> Self::Output {
        (kernel::<M>, M::RESULT, M::UNDEFINED)
    }
}

fn kernel<M: Meaning>(
    level: Level,
    rows: &mut Rows,
    active: &Active,
    step: &Step,
    outside: &mut Mask,
) -> bool {
    // Other widths are rare, and a copy of each for every instruction set would triple the build time.
    if const { M::OPERANDS[0].bits() == 32 } {
        vectorized!(level, simd => compute::<M>(simd, rows, active, step, outside))
    } else {
        compute::<M>(baseline(), rows, active, step, outside)
    }
}

const fn row_count(operands: &[Scalar]) -> usize {
    match operands {
        [] => 0,
        [first, rest @ ..] => first.words() + row_count(rest),
    }
}

#[inline(always)]
fn operands<M: Meaning>(blocks: &[&Block; MOST_ROWS], vector: usize, lane: usize) -> Operands {
    let (mut operands, mut row) = ([0; 4], 0);
    for (operand, scalar) in operands.iter_mut().zip(M::OPERANDS) {
        *operand = blocks[row].0[vector][lane].into();
        if scalar.words() == 2 {
            *operand |= u64::from(blocks[row + 1].0[vector][lane]) << 32;
        }
        row += scalar.words();
    }
    operands
}

#[inline(always)]
fn compute<M: Meaning>(
    simd: impl Simd,
    rows: &mut Rows,
    active: &Active,
    step: &Step,
    outside: &mut Mask,
) -> bool {
    let count = const { row_count(M::OPERANDS) };
    let (inputs, outputs) = (&step.inputs[..count], &step.outputs[..M::RESULT.words()]);
    let (gives_bits, is_wide) = (M::RESULT == Scalar::Bool, M::RESULT.words() == 2);
    if inputs.iter().all(|&row| rows[row].is_uniform()) {
        let mut blocks = [rows[inputs[0]].blocks().get(0); MOST_ROWS];
        for row in 1..count {
            blocks[row] = rows[inputs[row]].blocks().get(0);
        }
        let operands = operands::<M>(&blocks, 0, 0);
        let value = canonical(M::RESULT, M::value(operands));
        for (word, &row) in outputs.iter().enumerate() {
            if gives_bits {
                rows[row].bits = Mask::splat(value != 0);
            } else {
                rows[row].fill((value >> (32 * word)) as u32);
            }
        }
        let is_outside = M::is_undefined(operands);
        if is_outside {
            *outside = active.mask;
        }
        return is_outside;
    }

    let mut lows = if gives_bits { Box::default() } else { rows.take(outputs[0]) };
    let mut highs = if is_wide { rows.take(outputs[1]) } else { Box::default() };
    let (mut bits, mut any_outside) = (Mask::NONE, false);
    let mut sources = [rows[inputs[0]].blocks(); MOST_ROWS];
    for row in 1..count {
        sources[row] = rows[inputs[row]].blocks();
    }
    for block in active.blocks() {
        let mut blocks = [sources[0].get(block); MOST_ROWS];
        for row in 1..count {
            blocks[row] = sources[row].get(block);
        }
        let (mut true_lanes, mut outside_lanes) = (0, 0);
        for vector in 0..VECTORS {
            let [mut low, mut high, mut undefined] = [[0; VECTOR]; 3];
            for lane in 0..VECTOR {
                let operands = operands::<M>(&blocks, vector, lane);
                let value = canonical(M::RESULT, M::value(operands));
                (low[lane], high[lane]) = (value as u32, (value >> 32) as u32);
                undefined[lane] = M::is_undefined(operands).into();
            }
            if gives_bits {
                true_lanes |= nonzero_bits(simd, low) << (vector * VECTOR);
            } else {
                lows[block].0[vector] = low;
            }
            if is_wide {
                highs[block].0[vector] = high;
            }
            if M::UNDEFINED.is_some() {
                outside_lanes |= nonzero_bits(simd, undefined) << (vector * VECTOR);
            }
        }
        *bits.word_mut(block) = true_lanes;
        if outside_lanes & active.mask.word(block) != 0 {
            *outside.word_mut(block) = outside_lanes & active.mask.word(block);
            any_outside = true;
        }
    }
    if gives_bits {
        rows[outputs[0]].bits = bits;
    } else {
        rows.put(outputs[0], lows);
    }
    if is_wide {
        rows.put(outputs[1], highs);
    }
    any_outside
}

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn arithmetic(
        &mut self,
        step: &Step,
        kernel: Kernel,
        undefined: Option<Undefined>,
    ) -> Stepped {
        let any_outside = kernel(self.level, &mut self.rows, &self.active, step, &mut self.outside);
        self.rows.inherit_poison(&step.inputs, &step.outputs, &self.active.mask);
        if any_outside { self.leave_domain(step, undefined) } else { Ok(()) }
    }

    fn leave_domain(&mut self, step: &Step, undefined: Option<Undefined>) -> Stepped {
        // What a poison lane holds is arbitrary, so it must not decide whether there is a fault.
        let poison = self.rows.poison(&step.outputs);
        let outside = std::mem::take(&mut self.outside) & !poison;
        match undefined {
            Some(Undefined::Fault(why)) if !outside.is_empty() => {
                return Err(self.fault(step, Rule::Arithmetic(why), outside, |_| 0));
            }
            _ => self.rows.set_poison(&step.outputs, poison | outside),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn logic(&mut self, step: &Step, table: u8) {
        let (a, b) = (&self.rows[step.inputs[0]].bits, &self.rows[step.inputs[1]].bits);
        let entry = |index: u8| u64::from(table >> index & 1).wrapping_neg();
        let mut bits = Mask::NONE;
        for (word, (a, b)) in bits.0.iter_mut().zip(a.0.into_iter().zip(b.0)) {
            *word = !b & (!a & entry(0) | a & entry(1)) | b & (!a & entry(2) | a & entry(3));
        }
        self.rows[step.outputs[0]].bits = bits;
        self.rows.inherit_poison(&step.inputs, &step.outputs, &self.active.mask);
    }

    #[inline(always)]
    pub(super) fn select<S: Simd>(&mut self, simd: S, step: &Step) {
        let (output, rows) = (step.outputs[0], &mut self.rows);
        let (condition, chosen, other) = (step.inputs[0], step.inputs[1], step.inputs[2]);
        let holds = rows[condition].bits;
        if rows[output].holds_bits() {
            rows[output].bits = holds & rows[chosen].bits | !holds & rows[other].bits;
        } else if (holds & self.active.mask).is_empty() {
            let [output, other] = rows.pair(output, other);
            output.copy_words(other, &self.active);
        } else if (!holds & self.active.mask).is_empty() {
            let [output, chosen] = rows.pair(output, chosen);
            output.copy_words(chosen, &self.active);
        } else {
            let mut blocks = rows.take(output);
            let (chosen, other) = (rows[chosen].blocks(), rows[other].blocks());
            for block in self.active.blocks() {
                blocks[block] = Block::select(simd, holds.word(block), chosen.get(block), other.get(block));
            }
            rows.put(output, blocks);
        }
        if rows.any_poisoned(&step.inputs) {
            let poison =
                rows[condition].poison() | holds & rows[chosen].poison() | !holds & rows[other].poison();
            rows[output].set_poison(poison & self.active.mask);
        } else {
            rows[output].clear_poison();
        }
    }
}
