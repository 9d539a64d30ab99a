//! Judges one trial.
//!
//! The two runs are compared directly first. Only on a mismatch does the judge look for something that the
//! original left open and that explains it: the order of atomics, then the rounding of floats.

use std::sync::OnceLock;

use lanesim_ir::{Device, Effect, Op, Program};
use lanesim_sim::{self as sim, AtomicOrder, Cells, Counters, Executable, Fault, Rule, Run, Settings};

use crate::inputs::{Interface, Spot, Trial};
use crate::observed::{Difference, Observed, differences};
use crate::{Error, rounding};

/// The original and the program that should refine it.
pub(crate) struct Pair {
    pub interface: Interface,
    pub executables: [Executable; 2],
    /// Whether floats must agree bit for bit.
    pub exact: bool,
    has_atomics: bool,
    jittered: OnceLock<[Executable; 2]>,
    hardware: OnceLock<Executable>,
    /// The most steps that the original may take.
    pub step_limit: u64,
}

/// What refutes the second program.
#[derive(Clone, Debug)]
pub(crate) enum Finding {
    Fault(Fault),
    Differs {
        difference: Difference,
        /// The two values, if it is at a spot.
        values: [Option<lanesim_ir::Number>; 2],
    },
}

impl Finding {
    /// Every [`Self::reason`] that is not the name of a [`Rule`].
    pub const REASONS: [&'static str; 3] = ["value", "poison", "discard"];

    /// What scenarios and JSON call it.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Fault(fault) => fault.rule.name(),
            Self::Differs { difference: Difference::At(_), values: [_, Some(_)] } => Self::REASONS[0],
            Self::Differs { difference: Difference::At(_), .. } => Self::REASONS[1],
            Self::Differs { .. } => Self::REASONS[2],
        }
    }

    pub fn at(difference: Difference, runs: [Observed<'_>; 2]) -> Self {
        let read =
            |run: Observed<'_>| if let Difference::At(spot) = difference { run.read(spot) } else { None };
        Self::Differs { difference, values: runs.map(read) }
    }
}

/// Why a valid trial shows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    OutOfSteps,
    AtomicOrder,
    Rounding,
}

pub(crate) enum Outcome {
    /// With this many defined words compared.
    Agrees(u64),
    /// The original has undefined behaviour, so anything goes.
    Void(Fault),
    Undecided(Doubt),
    Refuted(Finding),
}

/// An outcome, and what it took.
pub(crate) struct Judgement {
    pub outcome: Outcome,
    pub counters: [Counters; 2],
    pub coverage: [Vec<bool>; 2],
    /// The original's first race, whose cells were left out of the comparison.
    pub race: Option<Fault>,
    /// Roughly how many operations on a lane it took.
    pub work: u64,
}

impl Pair {
    pub fn new(programs: [(&Program, &Device); 2], exact: bool) -> Result<Self, Error> {
        let [(before, _), (after, _)] = programs;
        if before.stage != after.stage {
            return Err(Error::Input(format!(
                "a {} program cannot be compared with a {} one",
                before.stage, after.stage
            )));
        }
        let [first, second] = programs.map(|(program, device)| {
            let options = sim::Options {
                device: device.clone(),
                counters: true,
                races: true,
                ..sim::Options::default()
            };
            Executable::new(program, options).map_err(Error::input)
        });
        let may_round = before.all_insts().map(|inst| &before[inst]).any(|data| {
            let is_float = data.results.iter().any(|&result| before[result].ty.scalar.is_float());
            is_float && !data.precise && (matches!(data.op, Op::Pure(_)) || data.combiner().is_some())
        });
        Ok(Self {
            interface: Interface::new(&[before, after]),
            executables: [first?, second?],
            exact: exact || !may_round,
            has_atomics: before.all_insts().any(|inst| before[inst].op.info().effect == Effect::Atomic),
            jittered: OnceLock::new(),
            hardware: OnceLock::new(),
            step_limit: sim::limits::STEPS,
        })
    }

    /// One of the programs, compiled again with other options.
    pub fn variant(&self, which: usize, change: impl FnOnce(&mut sim::Options)) -> Executable {
        let mut options = self.executables[which].options().clone();
        change(&mut options);
        self.executables[which].with_options(options)
    }

    pub fn jittered(&self) -> &[Executable; 2] {
        self.jittered.get_or_init(|| {
            [0, 1].map(|which| {
                self.variant(which, |options| (options.jitter, options.counters) = (true, false))
            })
        })
    }

    /// The second program as hardware would run it, with every lane using the first lane's handle.
    pub fn on_hardware(&self) -> &Executable {
        self.hardware.get_or_init(|| {
            self.variant(1, |options| (options.first_handle_wins, options.trace) = (true, true))
        })
    }

    /// Where that gives a wrong value, with the right one and the wrong one.
    pub fn symptom(&self, trial: &Trial) -> Option<(Spot, [Option<lanesim_ir::Number>; 2])> {
        let mut racy = Cells::default();
        let (before, _) = self.run_original(trial, &mut racy).ok()?;
        let settings =
            Settings { racy: Some(&racy), step_limit: Self::patience(&before), ..self.settings(trial) };
        let after = self.on_hardware().run(&trial.inputs, settings).ok().filter(|run| run.fault.is_none())?;
        let runs = [&before, &after].map(|run| Observed { run, inputs: &trial.inputs });
        differences(&self.interface, runs[0], runs[1]).into_iter().find_map(|difference| match difference {
            Difference::At(spot) => Some((spot, runs.map(|run| run.read(spot)))),
            Difference::Discard(_) => None,
        })
    }

    /// Puts both programs on devices with robust image access.
    pub fn make_images_robust(&mut self) {
        self.executables =
            [0, 1].map(|which| self.variant(which, |options| options.device.robust_image_access = true));
        (self.jittered, self.hardware) = Default::default();
    }

    pub fn settings<'a>(&self, trial: &Trial) -> Settings<'a> {
        Settings {
            subgroup_size: trial.subgroup_size,
            step_limit: self.step_limit,
            parallel: false,
            ..Settings::default()
        }
    }

    /// Runs the original until every cell that it races on counts as poison from the start.
    pub fn run_original(&self, trial: &Trial, racy: &mut Cells) -> Result<(Run, Option<Fault>), Error> {
        run_without_races(&self.executables[0], &trial.inputs, self.settings(trial), racy)
    }

    /// The step limit of the second program: room for a waterfall of 128 turns around everything, and for a
    /// loop that hangs to be seen to.
    pub fn patience(original: &Run) -> u64 {
        (original.steps * 256 + sim::limits::STEPS / 16).min(sim::limits::STEPS)
    }

    pub fn judge(&self, trial: &Trial) -> Result<Judgement, Error> {
        let mut racy = Cells::default();
        let (before, race) = self.run_original(trial, &mut racy)?;
        let mut work = cost(&before) + trial.size();
        if let Some(fault) = before.fault {
            return Ok(Judgement {
                outcome: Outcome::Void(fault),
                counters: Default::default(),
                coverage: Default::default(),
                race,
                work,
            });
        }
        let settings =
            Settings { racy: Some(&racy), step_limit: Self::patience(&before), ..self.settings(trial) };
        let after = self.executables[1].run(&trial.inputs, settings).map_err(Error::input)?;
        work += cost(&after);
        let case = Case { pair: self, trial, settings };
        let outcome = match case.findings(&before, &after) {
            Findings::Differences(found) if found.is_empty() => {
                Outcome::Agrees(case.observed(&before).evidence())
            }
            Findings::Fault(fault) if fault.rule == Rule::OutOfSteps => Outcome::Undecided(Doubt::OutOfSteps),
            findings => {
                // The slow paths run each program many more times, and a lane at a time.
                work += 16 * (cost(&before) + cost(&after));
                if self.has_atomics {
                    case.in_any_order(&before, &after, findings)
                } else {
                    case.with_any_rounding([&before, &after], findings)
                }?
            }
        };
        Ok(Judgement {
            outcome,
            counters: [before.counters, after.counters],
            coverage: [before.coverage, after.coverage],
            race,
            work,
        })
    }
}

/// Runs a program until every cell that it races on counts as poison from the start. Gives its first race too.
pub(crate) fn run_without_races(
    executable: &Executable,
    inputs: &sim::Inputs,
    settings: Settings<'_>,
    racy: &mut Cells,
) -> Result<(Run, Option<Fault>), Error> {
    let mut first_race = None;
    loop {
        let run = executable.run(inputs, Settings { racy: Some(racy), ..settings }).map_err(Error::input)?;
        if run.race.is_none() || run.fault.is_some() {
            return Ok((run, first_race));
        }
        first_race = first_race.or(run.race);
        racy.extend(run.racy);
    }
}

/// Roughly how many operations on a lane a run took.
pub(crate) fn cost(run: &Run) -> u64 {
    run.counters.issued_lanes + 16 * run.counters.samples + 4 * run.steps
}

/// Everything that is wrong with the second run, on the face of it.
pub(crate) enum Findings {
    Fault(Fault),
    Differences(Vec<Difference>),
}

/// A valid trial.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub pair: &'a Pair,
    pub trial: &'a Trial,
    pub settings: Settings<'a>,
}

impl<'a> Case<'a> {
    pub fn observed(&self, run: &'a Run) -> Observed<'a> {
        Observed { run, inputs: &self.trial.inputs }
    }

    fn run(&self, which: usize, atomics: AtomicOrder<'_>) -> Result<Run, Error> {
        self.pair.executables[which]
            .run(&self.trial.inputs, Settings { atomics, ..self.settings })
            .map_err(Error::input)
    }

    pub fn findings(&self, before: &Run, after: &Run) -> Findings {
        match after.race.as_ref().or(after.fault.as_ref()) {
            Some(fault) => Findings::Fault(fault.clone()),
            None => Findings::Differences(differences(
                &self.pair.interface,
                self.observed(before),
                self.observed(after),
            )),
        }
    }

    fn with_any_rounding(&self, runs: [&Run; 2], findings: Findings) -> Result<Outcome, Error> {
        let observed = runs.map(|run| self.observed(run));
        Ok(match findings {
            Findings::Differences(found) if found.is_empty() => Outcome::Agrees(observed[0].evidence()),
            _ if !self.pair.exact => rounding::judge(self, observed, findings)?,
            Findings::Fault(fault) => Outcome::Refuted(Finding::Fault(fault)),
            Findings::Differences(found) => Outcome::Refuted(Finding::at(found[0], observed)),
        })
    }

    /// Judges a mismatch in a program with atomics.
    fn in_any_order(&self, before: &Run, after: &Run, findings: Findings) -> Result<Outcome, Error> {
        if let Findings::Fault(fault) = &findings
            && matches!(
                fault.rule,
                Rule::DivergentHandle { .. } | Rule::Race { .. } | Rule::Barrier | Rule::Hang
            )
        {
            return self.with_any_rounding([before, after], findings);
        }
        let log = self.run(1, AtomicOrder::Recorded)?.atomics;
        let replayed = self.run(0, AtomicOrder::Imposed(&log))?;
        if replayed.order_was_legal && after.fault.is_none() {
            if let Some(fault) = replayed.fault.clone().or(replayed.race.clone()) {
                return Ok(Outcome::Void(fault));
            }
            let findings = self.findings(&replayed, after);
            if self.pair.exact || matches!(&findings, Findings::Differences(found) if found.is_empty()) {
                return self.with_any_rounding([&replayed, after], findings);
            }
        }

        // The orders do not correspond, so hide whatever an order could change in the original.
        let (returned, mut left) = self.run(0, AtomicOrder::Recorded)?.atomics.contended();
        left.extend(self.settings.racy.into_iter().flatten());
        let hidden = Case {
            settings: Settings {
                racy: Some(&left),
                atomics: AtomicOrder::Hidden(&returned),
                ..self.settings
            },
            ..*self
        };
        let blind = hidden.run(0, hidden.settings.atomics)?;
        if blind.fault.is_some() {
            return Ok(Outcome::Undecided(Doubt::AtomicOrder));
        }
        let findings = self.findings(&blind, after);
        if self.pair.exact || matches!(&findings, Findings::Differences(found) if found.is_empty()) {
            return self.with_any_rounding([&blind, after], findings);
        }
        rounding::judge_sides([&hidden, self], [self.observed(&blind), self.observed(after)], findings)
    }
}
