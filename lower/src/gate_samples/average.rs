//! Finds the equal averages of similar samples.
//!
//! Each component that is a weighted sum of one channel of some samples gets its list of weights, from those of
//! its operands. So it does not matter whether a program scales and then adds, or adds and then scales.

use lanesim_ir::{Inst, Op, Pure, Role};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::flow::{Component, Flow};
use super::{GateSamples, GateSamplesFlaw as Flaw, MOST_SAMPLES};

/// How far a weight may be from its share, relatively: 0.333333 is a third.
const SLACK: f64 = 1e-5;

/// A weighted sum of one channel of samples, each of which is listed once.
#[derive(Clone)]
struct Sum {
    channel: usize,
    terms: SmallVec<(Inst, f64), 4>,
}

impl Sum {
    fn times(mut self, factor: f64) -> Self {
        self.terms.iter_mut().for_each(|(_, weight)| *weight *= factor);
        self
    }

    fn is_average(&self) -> bool {
        self.terms.iter().all(|(_, weight)| (weight * self.terms.len() as f64 - 1.0).abs() <= SLACK)
    }
}

/// The samples of each average, in the order of the text.
pub(super) fn averages(pass: &GateSamples, flow: &Flow<'_>) -> Vec<Vec<Inst>> {
    let mut sums = Sums { flow, known: FxHashMap::default() };
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let results = flow.program.all_insts().flat_map(|inst| &flow.program[inst].results);
    for component in results.flat_map(|&value| flow.components(value).filter(move |c| c.value == value)) {
        let Some(sum) = sums.derive(component) else { continue };
        if sum.terms.len() > 1 && (sum.is_average() || pass.has_flaw(Flaw::WeightsNotChecked)) {
            let mut samples: Vec<Inst> = sum.terms.iter().map(|(sample, _)| *sample).collect();
            samples.sort_by_key(|&sample| flow.order[sample]);
            if seen.insert(samples.clone()) {
                found.push(samples);
            }
        }
        sums.known.insert(component, sum);
    }
    found
}

struct Sums<'a> {
    flow: &'a Flow<'a>,
    known: FxHashMap<Component, Sum>,
}

impl Sums<'_> {
    fn derive(&self, component: Component) -> Option<Sum> {
        let inst = self.flow.definition(component.value)?;
        if self.flow.program[inst].op == Op::Sample {
            return Some(Sum { channel: component.index, terms: [(inst, 1.0)].into() });
        }
        let (op, operands) = self.flow.arithmetic(component)?;
        let sum = |component| self.known.get(&component).cloned();
        let constant = |component| self.flow.constant(component);
        let scaled = |a, b| Some(sum(a)?.times(constant(b)?));
        let product = |a, b| scaled(a, b).or_else(|| scaled(b, a));
        match (op, &operands[..]) {
            // An accumulator starts at zero.
            (Pure::Add, &[a, zero] | &[zero, a]) if constant(zero) == Some(0.0) => sum(a),
            (Pure::Fma, &[a, b, zero]) if constant(zero) == Some(0.0) => product(a, b),
            (Pure::Add, &[a, b]) => self.plus(sum(a)?, sum(b)?),
            (Pure::Mul, &[a, b]) => product(a, b),
            (Pure::Div, &[a, b]) => Some(sum(a)?.times(constant(b)?.recip())),
            (Pure::Fma, &[a, b, c]) => self.plus(product(a, b)?, sum(c)?),
            (Pure::Mix, &[a, b, t]) => self.plus(sum(a)?.times(1.0 - constant(t)?), scaled(b, t)?),
            _ => None,
        }
    }

    fn plus(&self, mut sum: Sum, other: Sum) -> Option<Sum> {
        if sum.channel != other.channel || !self.are_similar(sum.terms[0].0, other.terms[0].0) {
            return None;
        }
        for (sample, weight) in other.terms {
            match sum.terms.iter_mut().find(|(listed, _)| *listed == sample) {
                Some((_, total)) => *total += weight,
                None => sum.terms.push((sample, weight)),
            }
        }
        (sum.terms.len() <= MOST_SAMPLES).then_some(sum)
    }

    /// Whether two samples stand in one region, and differ in their coordinates alone.
    fn are_similar(&self, a: Inst, b: Inst) -> bool {
        let (flow, coordinate) = (self.flow, Op::Sample.position(Role::Coordinate));
        let mut pairs = flow.program[a].operands.iter().zip(&flow.program[b].operands).enumerate();
        flow.parents[a] == flow.parents[b]
            && pairs.all(|(position, (a, b))| {
                Some(position) == coordinate || flow.numbered(a) == flow.numbered(b)
            })
    }
}
