//! Learns, from the faults of the original program, which inputs it is meant for.
//!
//! Each fault gets the mildest remedy that has not been tried: first a larger resource, or a narrower range for
//! the inputs that flow into the operand at fault; then for those that decide whether the instruction runs.
//! Lessons only make valid trials likelier. They cannot make a verdict wrong.

use std::collections::BTreeMap;

use lanesim_ir::{InstData, Op, Operand, Program, Pure, Role, Value};
use lanesim_sim::{Fault, Inputs, Resource, Rule};

use super::draw::OPEN_LENGTH;
use super::numbers::Bounds;
use super::slice::{Slicer, Sources};
use super::{Pattern, Source};
use crate::limits::TRIAL_STEPS;

/// Resources grow no further than this, so that trials stay quick.
const MOST_BYTES: u32 = 1 << 18;
const MOST_TEXELS: u32 = 1 << 14;

/// The least that a resource must offer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Need {
    pub length: u32,
    pub bytes: u32,
    pub size: [u32; 3],
}

#[derive(Clone, Debug)]
pub(crate) struct Lessons {
    pub(super) bounds: BTreeMap<Source, Bounds>,
    pub(super) needs: BTreeMap<Resource, Need>,
    pub(super) one_group: bool,
    /// Whether the original reads outside its images whatever it is given, and so must rely on robustness.
    pub needs_robust_images: bool,
    pub step_limit: u64,
    /// Whether the original has run out of the most steps that it may be given, and nothing else helps.
    pub steps_are_exhausted: bool,
}

impl Default for Lessons {
    fn default() -> Self {
        Self {
            bounds: BTreeMap::new(),
            needs: BTreeMap::new(),
            one_group: false,
            needs_robust_images: false,
            step_limit: TRIAL_STEPS >> 6,
            steps_are_exhausted: false,
        }
    }
}

impl Lessons {
    /// Learns from the worst fault at each instruction, in trials like `inputs`. Says whether anything changed.
    pub fn learn(&mut self, program: &Program, voids: &[Fault], inputs: &Inputs) -> bool {
        let mut faults: BTreeMap<_, &Fault> = BTreeMap::new();
        for fault in voids {
            let worst = faults.entry((fault.inst, fault.rule.name())).or_insert(fault);
            *worst = std::cmp::max_by_key(*worst, fault, |fault| largest_shown(fault));
        }
        let invocations =
            inputs.groups.iter().chain(&program.workgroup_size).map(|&count| u64::from(count)).product();
        let slicer = Slicer::new(program);
        let (before, mut changed) = (self.bounds.clone(), false);
        for fault in faults.into_values() {
            changed |=
                Lesson { lessons: self, before: &before, program, slicer: &slicer, fault }.apply(invocations);
        }
        changed
    }
}

struct Lesson<'a> {
    lessons: &'a mut Lessons,
    /// The bounds that the faulting trials were drawn under.
    before: &'a BTreeMap<Source, Bounds>,
    program: &'a Program,
    slicer: &'a Slicer<'a>,
    fault: &'a Fault,
}

impl Lesson<'_> {
    fn apply(&mut self, invocations: u64) -> bool {
        let data = &self.program[self.fault.inst];
        let shown = largest_shown(self.fault);
        let indices = self
            .slicer
            .sources(data.operands.iter().filter_map(Operand::handle).flat_map(|h| h.indices.clone()));
        let steps = self
            .slicer
            .sources(data.place().into_iter().flat_map(|place| &place.steps).map(|step| step.index));
        let controls = self.slicer.sources(self.slicer.conditions(self.fault.inst));
        let operands =
            |roles: &[Role]| self.slicer.sources(roles.iter().filter_map(|&role| data.value(role)));
        match self.fault.rule {
            Rule::DescriptorRange => self.descriptor_range(data, &indices, &controls),
            Rule::IndexRange(length) => {
                let sources = if steps.is_empty() { &indices } else { &steps };
                self.narrow(sources, length, 2)
                    || self.narrow(&controls, length + 1, 2)
                    || self.narrow(sources, length, 1)
                    || self.use_one_group()
            }
            Rule::MemoryRange => {
                (shown < MOST_BYTES
                    && self.grow(data, |need| raise(&mut need.bytes, (shown + 64).next_power_of_two())))
                    || self.narrow(&steps, 64, 2)
                    || self.narrow(&controls, 64, 2)
                    || self.narrow(&steps, 1, 1)
            }
            Rule::TexelRange => {
                let texel = operands(&[Role::Coordinate, Role::Sample, Role::Offset, Role::Lod]);
                self.narrow(&texel, 8, 8)
                    || self.grow_image(data, shown)
                    || self.narrow(&texel, 8, 2)
                    || self.narrow(&controls, 8, 4)
                    || !std::mem::replace(&mut self.lessons.needs_robust_images, true)
            }
            Rule::Address => {
                let wide =
                    indices.into_iter().filter(|(_, (scalar, _))| scalar.bits() == 64).collect::<Sources>();
                let all =
                    self.slicer.sources(data.handle().into_iter().flat_map(|handle| handle.indices.clone()));
                self.set(if wide.is_empty() { &all } else { &wide }, |bounds, _| bounds.is_address = true)
            }
            Rule::DivergentHandle { .. } | Rule::DivergentOperand => {
                let all = self.slicer.sources(data.uses());
                let make_uniform = |bounds: &mut Bounds, _| bounds.pattern = Some(Pattern::Uniform);
                self.set(&indices, make_uniform)
                    || self.set(&operands(&[Role::Lane]), make_uniform)
                    || self.set(&all, make_uniform)
            }
            Rule::Arithmetic(_) if matches!(data.op, Op::Pure(Pure::Div | Pure::Rem)) => {
                let divisor: Vec<Value> = data.uses().skip(1).collect();
                self.set(&self.slicer.sources(divisor), |bounds, _| {
                    let (low, high) = bounds.range.unwrap_or((0.0, 64.0));
                    bounds.range = Some((low.max(1.0), high.max(low + 1.0)));
                })
            }
            Rule::OutOfSteps | Rule::Hang => {
                // A count that a barrier needs stays, or the two lessons would undo each other for ever.
                let is_fixed = |source| {
                    self.before
                        .get(source)
                        .and_then(|bounds| bounds.range)
                        .is_some_and(|(low, high)| low == high && low > 0.0)
                };
                let free: Sources = controls
                    .iter()
                    .filter(|(source, _)| !is_fixed(source))
                    .map(|(&source, &how)| (source, how))
                    .collect();
                self.narrow(&free, 16, 4) || self.keep_off_zero(&free) || self.raise_step_limit()
            }
            // Most often a guard on the number of items sends part of a workgroup home early.
            Rule::Barrier => {
                let count = invocations as f64;
                self.set(&controls, |bounds, is_float| {
                    bounds.range = if is_float { bounds.range } else { Some((count, count)) }
                })
            }
            _ => {
                let all = self.slicer.sources(data.uses());
                self.narrow(&all, 16, 4) || self.keep_off_zero(&all) || self.narrow(&controls, 16, 2)
            }
        }
    }

    fn descriptor_range(&mut self, data: &InstData, indices: &Sources, controls: &Sources) -> bool {
        let handles: Vec<_> = data.operands.iter().filter_map(Operand::handle).collect();
        let mut changed = false;
        for handle in &handles {
            let length =
                self.program[handle.global].lengths.iter().map(|length| length.unwrap_or(OPEN_LENGTH)).min();
            let length = length.unwrap_or(1);
            changed |= self.narrow(&self.slicer.sources(handle.indices.clone()), length, length);
        }
        for global in
            handles.iter().map(|handle| &self.program[handle.global]).filter(|_| !changed).collect::<Vec<_>>()
        {
            for resource in Resource::of(global).into_iter().chain(Resource::sampler_of(global)) {
                let length = &mut self.lessons.needs.entry(resource).or_default().length;
                changed |= global.lengths.first() == Some(&None)
                    && raise(length, lanesim_ir::limits::DESCRIPTORS as u32);
            }
        }
        changed
            || self.narrow(indices, 64, 2)
            || self.narrow(controls, 16, 2)
            || self.narrow(indices, 1, 1)
            || self.use_one_group()
    }

    /// Changes the bounds of each source, given whether it is a float, and says whether that was news.
    fn set(&mut self, sources: &Sources, change: impl Fn(&mut Bounds, bool)) -> bool {
        let mut changed = false;
        for (&source, &(scalar, as_bits)) in sources {
            let known = self.before.get(&source).copied().unwrap_or_default();
            let mut bounds = self.lessons.bounds.get(&source).copied().unwrap_or_default();
            if as_bits && !bounds.is_integer {
                (bounds.is_integer, bounds.range) = (true, None);
            }
            // One step a round, however many faults ask for one.
            if bounds.range == known.range || bounds.range.is_none() {
                let is_float = scalar.is_float() && !bounds.is_integer;
                change(&mut bounds, is_float);
            }
            if bounds != known {
                changed = true;
                self.lessons.bounds.insert(source, bounds);
            }
        }
        changed
    }

    /// Keeps integers below `limit` or, if they are already, halves their range down to `fewest` values.
    fn narrow(&mut self, sources: &Sources, limit: u32, fewest: u32) -> bool {
        self.set(sources, |bounds, is_float| {
            let (low, high) = bounds.range.unwrap_or((0.0, f64::INFINITY));
            let high = match (is_float, high + 1.0) {
                (true, _) if high > 1.0 || fewest > 2 => high.min(1.0),
                (true, _) => high.min(0.5 * f64::from(fewest) / 2.0),
                (false, end) if end > limit.into() => f64::from(limit.max(1)) - 1.0,
                (false, end) => (end / 2.0).floor().max(end.min(fewest.into())) - 1.0,
            };
            bounds.range = Some((low.min(high), high));
        })
    }

    fn keep_off_zero(&mut self, sources: &Sources) -> bool {
        self.set(sources, |bounds, is_float| {
            let least = if is_float { 0.125 } else { 1.0 };
            bounds.range = bounds.range.map(|(low, high)| (low.max(least).min(high), high));
        })
    }

    fn grow(&mut self, data: &InstData, change: impl FnOnce(&mut Need) -> bool) -> bool {
        let global = data.handle().map(|handle| &self.program[handle.global]);
        global
            .and_then(Resource::of)
            .is_some_and(|resource| change(self.lessons.needs.entry(resource).or_default()))
    }

    /// The fault does not say which axis was short, so the first that could have been grows.
    fn grow_image(&mut self, data: &InstData, coordinate: u32) -> bool {
        let shape =
            data.handle().and_then(|handle| self.program[handle.global].image_type()).map(|ty| ty.shape);
        let Some(shape) = shape.filter(|_| coordinate < MOST_TEXELS) else { return false };
        self.grow(data, |need| {
            let axes = (0..3).filter(|&axis| axis < shape.axes() || (axis == 2 && shape.is_array()));
            let wanted = (coordinate + 1).next_power_of_two();
            let Some(axis) = axes.into_iter().find(|&axis| need.size[axis] < wanted) else { return false };
            let mut size = need.size;
            size[axis] = wanted;
            let height = if shape.is_cube() {
                size[0]
            } else if shape.axes() > 1 {
                size[1].max(8)
            } else {
                1
            };
            let fits = u64::from(size[0].max(1)) * u64::from(height) * u64::from(size[2].max(1))
                <= MOST_TEXELS.into();
            need.size = if fits { size } else { need.size };
            fits
        })
    }

    fn use_one_group(&mut self) -> bool {
        self.program.stage.has_workgroups() && !std::mem::replace(&mut self.lessons.one_group, true)
    }

    fn raise_step_limit(&mut self) -> bool {
        let limit = self.lessons.step_limit;
        self.lessons.step_limit = (limit * 8).min(TRIAL_STEPS);
        self.lessons.steps_are_exhausted = self.fault.rule == Rule::OutOfSteps && limit == TRIAL_STEPS;
        self.fault.rule == Rule::OutOfSteps && limit < TRIAL_STEPS
    }
}

fn largest_shown(fault: &Fault) -> u32 {
    fault.lanes.iter().map(|(_, shown)| *shown).max().unwrap_or(0)
}

/// Whether no input has a say in an instruction's operands, or in whether it runs.
pub(crate) fn ignores_inputs(program: &Program, inst: lanesim_ir::Inst) -> bool {
    let (slicer, data) = (Slicer::new(program), &program[inst]);
    let stored = data.value(Role::Value);
    slicer
        .sources(data.uses().filter(|&value| Some(value) != stored).chain(slicer.conditions(inst)))
        .is_empty()
}

fn raise(value: &mut u32, least: u32) -> bool {
    std::mem::replace(value, least.max(*value)) < least
}
