//! Decides which instructions move for each blur.
//!
//! The gate stands at the blur's last sample. The taps sink into it, with the arithmetic that only they need,
//! and arithmetic on their results sinks past it. Nothing else moves, so side effects keep their places and
//! their order. An instruction belongs to one blur at most, and is claimed once even if that blur is then
//! given up, so all the searches together are linear.

use lanesim_ir::{Effect, IdMap, Inst, Region, Value};
use rustc_hash::FxHashMap;

use super::GateSamples;
use super::flow::Flow;
use super::motion::{Blur, recognise};
use super::poison::may_be_poison;

/// How to gate one blur.
pub(super) struct Plan {
    pub blur: Blur,
    pub region: Region,
    /// The last sample, where the gate goes.
    pub anchor: Inst,
    /// What runs only where there is motion, in order.
    pub gated: Vec<Inst>,
    /// What stood before the gate but needs a tap, in order.
    pub delayed: Vec<Inst>,
}

pub(super) struct Planner<'a> {
    pass: &'a GateSamples,
    flow: &'a Flow<'a>,
    poison: IdMap<Value, bool>,
    /// How many constructs and calls come before each instruction.
    branches_before: IdMap<Inst, usize>,
    /// The anchor of the blur that each instruction belongs to.
    owners: IdMap<Inst, Option<Inst>>,
    pub plans: Vec<Plan>,
}

impl<'a> Planner<'a> {
    pub fn new(pass: &'a GateSamples, flow: &'a Flow<'a>) -> Self {
        let (mut branches_before, mut branches) = (IdMap::default(), 0);
        for inst in flow.program.all_insts() {
            branches_before[inst] = branches;
            branches += usize::from(flow.program[inst].op.info().effect == Effect::Control);
        }
        let poison = may_be_poison(flow);
        Self { pass, flow, poison, branches_before, owners: IdMap::default(), plans: Vec::new() }
    }

    /// Plans a gate for these samples, given in the order of the text, if they are a blur that can have one.
    pub fn consider(&mut self, samples: &[Inst]) {
        let plan = self.plan(samples);
        self.plans.extend(plan);
    }

    fn plan(&mut self, samples: &[Inst]) -> Option<Plan> {
        if samples.iter().any(|&sample| self.owners[sample].is_some()) {
            return None;
        }
        let (blur, &anchor) = (recognise(self.pass, self.flow, samples)?, samples.last()?);
        // Lanes may leave in a construct or a call, and a tap that sank past it would lose its quad.
        let may_split_quads = self.flow.program[anchor].has_implicit_lod()
            && self.branches_before[blur.taps[0]] != self.branches_before[anchor];
        if may_split_quads || blur.motion.iter().any(|component| self.poison[component.value]) {
            return None;
        }
        samples.iter().for_each(|&sample| self.owners[sample] = Some(anchor));
        let mut delayed = self.dependents(&blur, anchor)?;
        let mut gated = self.gated(&blur, anchor);
        for insts in [&mut gated, &mut delayed] {
            insts.sort_by_key(|&inst| self.flow.order[inst]);
        }
        Some(Plan { blur, region: self.flow.parents[anchor]?, anchor, gated, delayed })
    }

    /// Whether it is arithmetic in the same region as `anchor`.
    fn can_sink(&self, inst: Inst, anchor: Inst) -> bool {
        let flow = self.flow;
        flow.program[inst].op.info().effect == Effect::None && flow.parents[inst] == flow.parents[anchor]
    }

    /// Everything up to the anchor that needs a tap; `None` unless all of it can wait.
    fn dependents(&mut self, blur: &Blur, anchor: Inst) -> Option<Vec<Inst>> {
        let flow = self.flow;
        let (mut pending, mut found) = (blur.taps.clone(), Vec::new());
        while let Some(inst) = pending.pop() {
            let users = flow.program[inst].results.iter().flat_map(|&result| &flow.users[result]);
            for &user in users.filter(|&&user| flow.order[user] <= flow.order[anchor]) {
                if !self.can_sink(user, anchor) || self.owners[user].is_some_and(|owner| owner != anchor) {
                    return None;
                }
                if self.owners[user].replace(anchor).is_none() {
                    pending.push(user);
                    found.push(user);
                }
            }
        }
        Some(found)
    }

    /// The taps, and the arithmetic that nothing but they need.
    fn gated(&mut self, blur: &Blur, anchor: Inst) -> Vec<Inst> {
        let flow = self.flow;
        let mut gated_uses: FxHashMap<Value, usize> = FxHashMap::default();
        let (mut pending, mut gated) = (blur.taps.clone(), Vec::new());
        while let Some(inst) = pending.pop() {
            gated.push(inst);
            for value in flow.program[inst].uses() {
                let uses = gated_uses.entry(value).or_default();
                *uses += 1;
                if *uses == flow.users[value].len()
                    && !blur.motion.iter().any(|component| component.value == value)
                    && let Some(source) = flow.definition(value)
                    && self.can_sink(source, anchor)
                    && self.owners[source].is_none()
                {
                    self.owners[source] = Some(anchor);
                    pending.push(source);
                }
            }
        }
        gated
    }
}
