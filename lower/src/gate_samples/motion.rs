//! Finds the centre among some samples, and the motion that carries the others away from it.
//!
//! The invariant: where every component of the motion is zero, every tap's coordinate equals the centre's.
//! Only finite constant factors are looked through. A run-time factor may be infinite, and zero times that is
//! NaN, so such a product is itself a component of the motion.

use lanesim_ir::{Inst, Pure, Role};

use super::flow::{Component, Flow};
use super::{GateSamples, GateSamplesFlaw as Flaw, MOST_SAMPLES};

/// How many operations are looked through in one offset.
const DEPTH: usize = 8;

/// Samples along a line.
pub(super) struct Blur {
    pub centre: Inst,
    /// In the order of the text.
    pub taps: Vec<Inst>,
    /// Never empty.
    pub motion: Vec<Component>,
}

/// The blur that these samples are, if they are one.
pub(super) fn recognise(pass: &GateSamples, flow: &Flow<'_>, samples: &[Inst]) -> Option<Blur> {
    let matcher = Matcher { pass, flow };
    samples.iter().find_map(|&centre| {
        let taps: Vec<Inst> = samples.iter().copied().filter(|&tap| tap != centre).collect();
        let mut motion = Vec::new();
        for (axis, base) in matcher.coordinate(centre).enumerate() {
            let mut along = Vec::new();
            for &tap in &taps {
                matcher.add_steps(matcher.coordinate(tap).nth(axis)?, base, &mut along)?;
            }
            if pass.has_flaw(Flaw::FirstTapOnly) {
                along.truncate(1);
            }
            matcher.share_a_factor(&along).then_some(())?;
            along.into_iter().for_each(|step| matcher.add_once(&mut motion, step));
        }
        (!motion.is_empty()).then_some(Blur { centre, taps, motion })
    })
}

struct Matcher<'a> {
    pass: &'a GateSamples,
    flow: &'a Flow<'a>,
}

impl Matcher<'_> {
    fn coordinate(&self, sample: Inst) -> impl Iterator<Item = Component> {
        let coordinate = self.flow.program[sample].value(Role::Coordinate);
        coordinate.into_iter().flat_map(|value| self.flow.components(value))
    }

    fn add_once(&self, list: &mut Vec<Component>, component: Component) {
        if !list.iter().any(|&listed| self.flow.same(listed, component)) {
            list.push(component);
        }
    }

    /// Adds what must be zero for `point` to equal `base`. A point may be a step on from the last tap's.
    fn add_steps(&self, mut point: Component, base: Component, steps: &mut Vec<Component>) -> Option<()> {
        for _ in 0..MOST_SAMPLES {
            if self.flow.same(point, base) {
                return Some(());
            }
            let (op, operands) = self.flow.arithmetic(point)?;
            let (from, offset) = match (op, &operands[..]) {
                (Pure::Add, &[offset, from]) if self.flow.same(from, base) => (from, offset),
                (Pure::Add | Pure::Sub, &[from, offset]) => (from, offset),
                (Pure::Fma, &[a, b, from]) => (from, self.scaled(a, b)?),
                _ => return None,
            };
            let step = self.unscaled(offset);
            match self.flow.constant(step) {
                None => self.add_once(steps, step),
                Some(0.0) => {}
                Some(_) => return None,
            }
            point = if self.pass.has_flaw(Flaw::BaseNotCompared) { base } else { from };
        }
        None
    }

    /// One factor of a product, if the other is a finite constant.
    fn scaled(&self, a: Component, b: Component) -> Option<Component> {
        let is_finite = |factor| self.flow.constant(factor).is_some_and(f64::is_finite);
        is_finite(b).then_some(a).or(is_finite(a).then_some(b))
    }

    /// What an offset is a constant multiple of.
    fn unscaled(&self, offset: Component) -> Component {
        let constant = |component| self.flow.constant(component);
        let inner = |&offset: &Component| {
            let (op, operands) = self.flow.arithmetic(offset)?;
            match (op, &operands[..]) {
                (Pure::Neg, &[a]) => Some(a),
                (Pure::Add | Pure::Sub, &[zero, a] | &[a, zero]) if constant(zero) == Some(0.0) => Some(a),
                (Pure::Mul, &[a, b]) => self.scaled(a, b),
                (Pure::Div, &[a, b]) if constant(b).is_some_and(f64::is_normal) => Some(a),
                _ => None,
            }
        };
        std::iter::successors(Some(offset), inner).take(DEPTH).last().unwrap_or(offset)
    }

    /// Whether one value being zero can stop all these steps. Unrelated steps are seldom zero together.
    fn share_a_factor(&self, steps: &[Component]) -> bool {
        let Some((&first, others)) = steps.split_first() else { return true };
        let has = |step, factor| self.factors(step).into_iter().any(|own| self.flow.same(own, factor));
        self.factors(first).into_iter().any(|factor| others.iter().all(|&step| has(step, factor)))
    }

    /// A step, and the run-time values that it is a product of.
    fn factors(&self, step: Component) -> Vec<Component> {
        let mut factors = vec![step];
        for next in 0..DEPTH {
            match factors.get(next).and_then(|&factor| self.flow.arithmetic(factor)) {
                Some((Pure::Mul, parts)) => factors.extend(parts.iter().map(|&part| self.unscaled(part))),
                Some((Pure::Div, parts)) => factors.push(self.unscaled(parts[0])),
                _ => {}
            }
        }
        factors
    }
}
