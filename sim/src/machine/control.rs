//! Steps that change which lanes are active, and those that stop a run.

use fearless_simd::prelude::*;

use super::{Machine, Stepped};
use crate::Rule;
use crate::code::{Jump, Lot, Repeat, Step};
use crate::mask::{Active, Mask};
use crate::rows::Row;
use crate::simd::{Block, VECTOR, VECTORS};

/// Looks for a loop's state to come round again, by Brent's method: it keeps the state at each turn whose
/// number is a power of two, and compares every later turn with that.
#[derive(Clone, Default)]
pub(super) struct LoopWatch {
    turns: u64,
    /// What packing its lanes would have saved.
    pub lost: usize,
    lanes: Mask,
    params: Vec<Row>,
}

/// Nearly every loop ends before this, and so is never looked at.
const FIRST_WATCHED_TURN: u64 = 2048;

impl Machine<'_> {
    /// Whether any lane stays. If none does and the others rejoin at once, they are left active.
    #[inline(always)]
    pub(super) fn branch(
        &mut self,
        step: &Step,
        stay_if: bool,
        others: Lot,
        rejoins: bool,
    ) -> Result<bool, Box<crate::Fault>> {
        let condition = &self.rows[step.inputs[0]];
        if condition.is_poisoned() {
            self.need_defined(step, &step.inputs, &self.active.mask)?;
        }
        let staying = self.active.mask & (condition.bits ^ Mask::splat(!stay_if));
        let (leaving, any_stay) = (self.active.mask ^ staying, !staying.is_empty());
        if (any_stay || !rejoins) && !leaving.is_empty() {
            self.lots[others.0].add(&Active::new(leaving));
            self.active = Active::new(staying);
        }
        Ok(any_stay)
    }

    #[inline(always)]
    pub(super) fn resume(&mut self, lot: Lot) {
        self.active.take_from(&mut self.lots[lot.0]);
    }

    #[inline(always)]
    pub(super) fn jump<S: Simd>(&mut self, simd: S, step: &Step, jump: &Jump) {
        let (active, lot) = (&self.active, &mut self.lots[jump.lot.0]);
        let is_first = jump.fresh && lot.is_empty();
        lot.add(active);
        for ((&from, &to), &dead) in step.inputs.iter().zip(&step.outputs).zip(&jump.dead) {
            if from == to {
                continue;
            }
            let [from, to] = self.rows.pair(from, to);
            if to.holds_bits() {
                to.bits = active.mask & from.bits | !active.mask & to.bits;
            } else if is_first && dead {
                to.steal_words(from);
            } else if is_first {
                to.copy_words(from, active);
            } else if !(from.is_uniform() && to.is_uniform() && from.word(0) == to.word(0)) {
                to.make_varying();
                let (from, to) = (from.blocks(), to.overwrite());
                for block in active.blocks() {
                    to[block] = Block::select(simd, active.mask.word(block), from.get(block), &to[block]);
                }
            }
            if from.is_poisoned() || to.is_poisoned() {
                let kept = if is_first { Mask::NONE } else { to.poison() & !active.mask };
                to.set_poison(kept | from.poison() & active.mask);
            }
        }
    }

    /// Whether the loop has another turn.
    #[inline(always)]
    pub(super) fn repeat(&mut self, step: &Step, repeat: &Repeat) -> Result<bool, Box<crate::Fault>> {
        self.resume(repeat.lot);
        let LoopWatch { turns, lost, .. } = &mut self.loops[repeat.index];
        if self.active.is_empty() {
            (*turns, *lost) = (0, 0);
            if let (Some(packable), false) = (&repeat.packable, self.packings.is_empty()) {
                self.unpack(repeat.index, packable);
            }
            return Ok(false);
        }
        *turns += 1;
        if *turns < FIRST_WATCHED_TURN {
            if let Some(packable) = &repeat.packable {
                self.consider_packing(repeat.index, packable);
            }
        } else if repeat.closed && self.has_come_round(step, repeat) {
            return Err(self.fault(step, Rule::Hang, self.active.mask, |_| 0));
        }
        let out_of_steps = self.steps > self.dispatch.settings.step_limit;
        if out_of_steps { Err(self.fault(step, Rule::OutOfSteps, self.active.mask, |_| 0)) } else { Ok(true) }
    }

    fn has_come_round(&mut self, step: &Step, repeat: &Repeat) -> bool {
        let (watch, lanes) = (&mut self.loops[repeat.index], self.active.mask);
        let params = step.inputs.iter().map(|&row| &self.rows[row]);
        if watch.turns.is_power_of_two() {
            (watch.lanes, watch.params) = (lanes, params.cloned().collect());
            return false;
        }
        let same = |(now, then): (&Row, &Row)| lanes.lanes().all(|lane| now.get(lane) == then.get(lane));
        watch.lanes == lanes && params.zip(&watch.params).all(same)
    }

    #[inline(always)]
    pub(super) fn forbid(&self, step: &Step, rule: Rule) -> Stepped {
        self.need_defined(step, &step.inputs, &self.active.mask)?;
        let broken = self.rows[step.inputs[0]].bits & self.active.mask;
        if broken.is_empty() {
            return Ok(());
        }
        Err(self.fault(step, rule, broken, |lane| self.rows[step.inputs[1]].word(lane)))
    }

    #[inline(always)]
    pub(super) fn below<S: Simd>(&self, simd: S, step: &Step, rule: Rule) -> Stepped {
        self.need_defined(step, &step.inputs, &self.active.mask)?;
        let (indices, limits) = (&self.rows[step.inputs[0]], &self.rows[step.inputs[1]]);
        let mut beyond = 0;
        if indices.is_uniform() && limits.is_uniform() {
            beyond = (indices.word(0) >= limits.word(0)).into();
        } else {
            for block in self.active.blocks() {
                let (indices, limits) = (indices.blocks().get(block), limits.blocks().get(block));
                for vector in 0..VECTORS {
                    let reaches = indices.vector(simd, vector).simd_ge(limits.vector(simd, vector));
                    beyond |= reaches.to_bitmask() & self.active.mask.word(block) >> (vector * VECTOR);
                }
            }
        }
        if beyond == 0 { Ok(()) } else { Err(self.beyond(step, rule, indices, limits)) }
    }

    #[cold]
    fn beyond(&self, step: &Step, rule: Rule, indices: &Row, limits: &Row) -> Box<crate::Fault> {
        let broken = self.active.mask.filter(|lane| indices.word(lane) >= limits.word(lane));
        self.fault(step, rule, broken, |lane| indices.word(lane))
    }

    #[inline(always)]
    pub(super) fn barrier(&self, step: &Step) -> Stepped {
        if (self.active.mask ^ self.present).is_empty() { Ok(()) } else { self.partial_barrier(step) }
    }

    fn partial_barrier(&self, step: &Step) -> Stepped {
        let lanes = self.geometry.group_lanes;
        for start in (0..self.geometry.batch_groups).map(|group| group * lanes) {
            let mut group = Mask::NONE;
            group.insert_range(start..start + lanes);
            let missing = group & self.present & !self.active.mask;
            if !missing.is_empty() && !(group & self.active.mask).is_empty() {
                return Err(self.fault(step, Rule::Barrier, missing, |_| 0));
            }
        }
        Ok(())
    }
}
