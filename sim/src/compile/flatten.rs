//! Compiles an `if` whose arms are a little arithmetic to selects: both arms cost less than parking their lanes.

use lanesim_ir::meaning::Undefined;
use lanesim_ir::{Inst, InstData, Op, Region, Target};

use super::{Compiler, Words};
use crate::Rule;
use crate::code::Preset;
use crate::machine::{KernelFor, Link};

/// The most words that the two arms may compute and yield.
const MOST_WORDS: usize = 12;

impl Compiler<'_> {
    /// How many words an instruction computes, if it is cheap and harmless in lanes that should not run it.
    fn speculation_cost(&self, data: &InstData) -> Option<usize> {
        let words = self.program[*data.results.first()?].ty.words();
        match data.op {
            Op::Vector | Op::Extract => Some(0),
            Op::Select | Op::Bitcast => Some(words),
            Op::Pure(op) => {
                let scalar = self.program[data.uses().next()?].ty.scalar;
                let (.., undefined) = op.visit(scalar, KernelFor)?;
                let is_cheap = scalar.bits() == 1 || Link::of(op, Self::signless(op, scalar)).is_some();
                (is_cheap && !matches!(undefined, Some(Undefined::Fault(_)))).then_some(words)
            }
            _ => None,
        }
    }

    pub(super) fn can_flatten(&self, inst: Inst, data: &InstData) -> bool {
        let cost = |&arm: &Region| -> Option<usize> {
            let (&last, others) = self.program[arm].insts.split_last()?;
            let costs = others.iter().map(|&inst| self.speculation_cost(&self.program[inst]));
            (self.program[last].target() == Some(Target::After(inst))).then(|| costs.sum())?
        };
        let yielded: usize = data.results.iter().map(|&value| self.program[value].ty.words()).sum();
        let is_watched = self.options.trace || self.options.jitter || self.options.unoptimized;
        data.op == Op::If
            && !is_watched
            && !data.results.is_empty()
            && data
                .regions
                .iter()
                .map(cost)
                .sum::<Option<usize>>()
                .is_some_and(|cost| cost + yielded <= MOST_WORDS)
    }

    pub(super) fn flatten(&mut self, inst: Inst, data: &InstData) {
        let condition = data.uses().flat_map(|value| self.words(value)).collect::<Words>()[0];
        self.forbid(Preset::Bit(false), condition, Rule::Poison);
        let arms = [(data.regions[0], condition), (data.regions[1], self.not(condition))];
        let [chosen, other] = arms.map(|(arm, taken)| {
            let (&last, others) = self.program[arm].insts.split_last().expect("a region has a terminator");
            (self.segment, self.counted_where) = (None, Some(taken));
            others.iter().for_each(|&inst| self.instruction(inst));
            self.program[last].arguments().map(|value| self.words(value)).collect::<Vec<_>>()
        });
        (self.segment, self.counted_where, self.inst) = (None, None, inst);
        for ((&result, chosen), other) in data.results.iter().zip(chosen).zip(other) {
            self.values[result] =
                chosen.into_iter().zip(other).map(|(a, b)| self.select(condition, a, b)).collect();
        }
    }
}
