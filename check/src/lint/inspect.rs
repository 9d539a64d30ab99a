//! Runs one trial, and names the hazards that it shows.

use std::collections::BTreeMap;

use lanesim_ir::{Effect, Inst, Mark, Op, Operand, Program, Pure, Stage};
use lanesim_sim::{self as sim, Destination, Executable, Fault, LaneId, Moment, Rule, Run, Settings};

use super::Hazard;
use super::origin::{Origin, Tracer};
use crate::inputs::{Interface, Lessons, Trial, ignores_inputs};
use crate::judge::cost;
use crate::observed::Observed;
use crate::report::{describe_lanes, list, summarise};
use crate::{Error, Options, Place, shrink};

/// Tracing takes about this many times as long as running.
const TRACING: u64 = 200;

/// A hazard as one trial shows it.
#[derive(Clone)]
pub(super) struct Sighting {
    pub kind: &'static str,
    pub inst: Inst,
    headline: String,
    lanes: String,
    details: Vec<(&'static str, String)>,
    /// Whether other input values would avoid it, so that it counts only if no trial does.
    pub is_by_chance: bool,
}

pub(super) struct Inspection {
    pub sightings: Vec<Sighting>,
    pub fault: Option<Fault>,
    pub coverage: Vec<bool>,
    pub work: u64,
}

pub(super) struct Inspector<'a> {
    /// The program as it was given.
    original: &'a Program,
    interface: &'a Interface,
    pub plain: Executable,
    traced: Executable,
    step_limit: u64,
}

impl<'a> Inspector<'a> {
    /// A misplaced mark counts as none, and each one that has been reported is put right, so that trials go on.
    pub fn new(
        original: &'a Program,
        interface: &'a Interface,
        options: &Options,
        found: &BTreeMap<(Inst, &str), Hazard>,
        lessons: &Lessons,
    ) -> Result<Self, Error> {
        let mut program = original.clone();
        for inst in original.all_insts() {
            let is_reported =
                ["missing-mark", "misplaced-mark"].iter().any(|kind| found.contains_key(&(inst, kind)));
            for handle in program[inst].operands.iter_mut().filter_map(Operand::handle_mut) {
                handle.mark = if is_reported || handle.mark == Mark::NonUniform {
                    Mark::NonUniform
                } else {
                    Mark::None
                };
            }
        }
        let mut device = options.device.clone();
        device.robust_image_access |= lessons.needs_robust_images;
        let plain = sim::Options { device, counters: true, races: true, ..sim::Options::default() };
        let plain = Executable::new(&program, plain).map_err(Error::input)?;
        let traced = plain.with_options(sim::Options { trace: true, ..plain.options().clone() });
        Ok(Self { original, interface, plain, traced, step_limit: lessons.step_limit })
    }

    pub fn hazard(&self, options: &Options, trial: Trial, sighting: Sighting) -> Hazard {
        let key = (sighting.inst, sighting.kind);
        let (trial, sighting) =
            shrink::shrink(self.interface, options.sizes(), (trial, sighting), &|trial| {
                let Ok(Inspection { sightings, work, .. }) = self.inspect(trial) else { return (None, 0) };
                (sightings.into_iter().find(|sighting| (sighting.inst, sighting.kind) == key), work)
            });
        let Sighting { kind, inst, headline, lanes, details, .. } = sighting;
        let (place, summary) = (Place::new(self.original, inst), summarise(self.interface, &trial.inputs));
        Hazard { kind, headline, place, lanes, subgroup_size: trial.subgroup_size, details, summary }
    }

    pub fn inspect(&self, trial: &Trial) -> Result<Inspection, Error> {
        let settings = Settings {
            subgroup_size: trial.subgroup_size,
            step_limit: self.step_limit,
            parallel: false,
            ..Settings::default()
        };
        let run = self.plain.run(&trial.inputs, settings).map_err(Error::input)?;
        let mut sightings: Vec<Sighting> =
            run.race.iter().chain(&run.fault).filter_map(|fault| self.of_fault(fault)).collect();
        let poisoned = if run.fault.is_none() {
            poisoned_words(Observed { run: &run, inputs: &trial.inputs })
        } else {
            Vec::new()
        };
        let misused = run.fault.as_ref().filter(|fault| fault.rule == Rule::Poison);
        let mut work = cost(&run) + trial.size();
        if !poisoned.is_empty() || misused.is_some() {
            let mut tracer = Tracer::new(self.original);
            // Tracing takes steps of its own, and the run is known to end.
            let settings = Settings { step_limit: u64::MAX, ..settings };
            let dispatch = self.traced.bind(&trial.inputs, settings).map_err(Error::input)?;
            dispatch.run(Some(&mut |moment: &Moment<'_>| tracer.observe(moment)));
            work += TRACING * run.counters.active_lanes;
            if let Some(fault) = misused {
                let lanes: Vec<LaneId> = fault.lanes.iter().map(|(lane, _)| *lane).collect();
                let observed = Observed { run: &run, inputs: &trial.inputs };
                let only_helpers = self.original.stage == Stage::Fragment
                    && !lanes.iter().any(|lane| observed.is_live(lane.invocation));
                let own = Origin { inst: fault.inst, lanes, is_used: true };
                let origin = tracer.operand_origin(fault.inst).unwrap_or(&own);
                // No shader can give a helper's atomic a result, and what the helper then does is not seen.
                if !only_helpers || self.original[origin.inst].op.info().effect != Effect::Atomic {
                    let used = Place::new(self.original, fault.inst).instruction;
                    sightings.push(self.of_poison(origin, format!("`{used}`, which needs a value")));
                }
            }
            self.trace_results(&run, trial, &tracer, &poisoned, &mut sightings);
        }
        Ok(Inspection { sightings, fault: run.fault, coverage: run.coverage, work })
    }

    fn of_fault(&self, fault: &Fault) -> Option<Sighting> {
        let data = &self.original[fault.inst];
        let (mut kind, mut headline, mut details) = (fault.rule.name(), fault.rule.to_string(), Vec::new());
        let mut is_by_chance = false;
        match fault.rule {
            Rule::DivergentHandle { kind: handle, needs_mark: true } => {
                let mut operands = self.original.handle_operands(data).filter(|(_, kind)| *kind == handle);
                kind = "missing-mark";
                if operands.any(|(at, _)| {
                    data.operands[at].handle().is_some_and(|handle| handle.mark == Mark::Misplaced)
                }) {
                    kind = "misplaced-mark";
                    headline = format!(
                        "the {handle} handle differs between lanes, and NonUniform is not on the operand of the access, where Vulkan asks for it"
                    );
                }
            }
            Rule::Race { inst, .. } => {
                let other = Place::new(self.original, inst);
                details.push((
                    "races with",
                    other
                        .source
                        .map_or(other.instruction.clone(), |at| format!("{} ({at})", other.instruction)),
                ));
            }
            Rule::DivergentHandle { .. } | Rule::DivergentOperand | Rule::Barrier => {}
            Rule::IndexRange(_)
            | Rule::DescriptorRange
            | Rule::Arithmetic(_)
            | Rule::Hang
            | Rule::Unreachable
                if ignores_inputs(self.original, fault.inst) =>
            {
                is_by_chance = true
            }
            _ => return None,
        }
        Some(Sighting {
            kind,
            inst: fault.inst,
            headline,
            lanes: describe_lanes(fault),
            details,
            is_by_chance,
        })
    }

    fn of_poison(&self, origin: &Origin, reaches: String) -> Sighting {
        let data = &self.original[origin.inst];
        let is_derivative =
            matches!(data.op, Op::Ddx | Op::Ddy | Op::DdxFine | Op::DdyFine | Op::DdxCoarse | Op::DdyCoarse);
        let is_unset =
            data.uses().any(|value| self.original.as_constant(value).is_some_and(|c| c.bits.is_none()));
        let (kind, headline) = match (data.op, data.op.info().effect) {
            _ if is_derivative => ("split-quad", "a derivative is taken where part of the quad is inactive"),
            _ if data.has_implicit_lod() => {
                ("split-quad", "implicit LOD is taken in a quad that is split, or whose descriptors differ")
            }
            (Op::Reduce | Op::InclusiveScan | Op::ExclusiveScan, _) => {
                ("undefined-value", "every value that is combined is NaN")
            }
            (_, Effect::Lanes | Effect::Subgroup) => {
                ("inactive-lane", "a value is read from a lane that is inactive or does not exist")
            }
            (Op::Load | Op::LoadOutput, _) | (_, Effect::Atomic) => {
                ("undefined-value", "memory is read that holds no value")
            }
            (Op::Pure(_), _) if !is_unset => {
                ("undefined-value", "an operation is outside its domain, so its result is undefined")
            }
            _ => ("undefined-value", "a value is used that was never set, or is undefined"),
        };
        let has_domain = match data.op {
            Op::Pure(Pure::Shl | Pure::Shr) => false,
            Op::Pure(_) => !is_unset,
            Op::Select
            | Op::Reduce
            | Op::InclusiveScan
            | Op::ExclusiveScan
            | Op::Size
            | Op::Fetch
            | Op::ImageStore => true,
            _ => false,
        };
        let subgroup = origin.lanes.first().map_or(0, |lane| lane.subgroup);
        let lanes =
            format!("{} of subgroup {subgroup}", list(origin.lanes.iter().map(|lane| lane.lane.to_string())));
        Sighting {
            kind,
            inst: origin.inst,
            headline: headline.to_owned(),
            lanes,
            details: vec![("reaches", reaches)],
            is_by_chance: has_domain,
        }
    }

    /// Adds a sighting for each origin of the poison in a run's results.
    fn trace_results(
        &self,
        run: &Run,
        trial: &Trial,
        tracer: &Tracer<'_>,
        poisoned: &[(Destination, u32)],
        sightings: &mut Vec<Sighting>,
    ) {
        let mut origins: BTreeMap<(Destination, u32), &Origin> = BTreeMap::new();
        // Compilers write part of an output by reading all of it and storing the rest back. That leaves it unwritten.
        let is_stored_back = |(access, origin): &&(sim::Access, Origin)| {
            let (data, Destination::Output(slot)) = (&self.original[origin.inst], access.destination) else {
                return false;
            };
            let name = data.handle().map(|handle| &self.original[handle.global].name);
            data.op == Op::LoadOutput
                && !origin.is_used
                && name == self.interface.outputs.get(&slot).map(|slot| &slot.name)
        };
        for (access, origin) in tracer.spoilt.iter().filter(|write| !is_stored_back(write)) {
            origins.extend(
                (access.bytes.start / 4..access.bytes.end.div_ceil(4))
                    .map(|word| ((access.destination, word), origin)),
            );
        }
        for &(destination, word) in poisoned {
            let name = || {
                let extent = if let Destination::Item(resource, item) = destination {
                    trial.inputs.buffers[&resource].items[item as usize].extent
                } else {
                    None
                };
                self.interface
                    .spot_name(self.interface.spot(destination, 4 * word), extent.map(|extent| extent.size))
            };
            let inst = origins
                .get(&(destination, word))
                .map(|origin| origin.inst)
                .or_else(|| self.store_to(destination));
            let Some(inst) = inst
                .filter(|&inst| sightings.iter().all(|known| known.inst != inst || known.details.is_empty()))
            else {
                continue;
            };
            sightings.push(match origins.get(&(destination, word)) {
                Some(origin) => self.of_poison(origin, name()),
                // An output that no lane writes is most often one that nothing reads.
                None if run.written[&destination].poison.iter().all(|&bytes| bytes != 0) => continue,
                None => {
                    let LaneId { lane, subgroup, .. } = run.geometry.lane_of(word.into());
                    let (headline, lanes) = (
                        format!("{} is written in some lanes, and left undefined in others", name()),
                        format!("{lane} of subgroup {subgroup}"),
                    );
                    Sighting {
                        kind: "unwritten-output",
                        inst,
                        headline,
                        lanes,
                        details: vec![("reaches", name())],
                        is_by_chance: false,
                    }
                }
            });
        }
    }

    /// The first store to the output that has a slot.
    fn store_to(&self, destination: Destination) -> Option<Inst> {
        let Destination::Output(slot) = destination else { return None };
        let (program, name) = (self.original, &self.interface.outputs.get(&slot)?.name);
        program.all_insts().find(|&inst| {
            program[inst].op == Op::StoreOutput
                && program[inst].handle().is_some_and(|h| program[h.global].name == *name)
        })
    }
}

/// The words that the host can see and that are poison. The spare bytes of a narrow output do not count.
fn poisoned_words(observed: Observed<'_>) -> Vec<(Destination, u32)> {
    let mut words = Vec::new();
    for (&destination, contents) in &observed.run.written {
        let counted = if let Destination::Output(_) = destination { 1 } else { u8::MAX };
        let is_poison =
            |&word: &usize| contents.poison[word] & counted != 0 && observed.is_visible(destination, word);
        words.extend((0..contents.poison.len()).filter(is_poison).map(|word| (destination, word as u32)));
    }
    words
}
