//! What is being tested, and one trial of it on one program. The campaign and the reducer share this.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lanesim_ir::{Device, Program};
use lanesim_lower::Pass;
use lanesim_sim::{Cells, Fault, Rule, Run};

use super::{Drivers, Tool};
use crate::generate::Dialect;
use crate::inputs::Trial;
use crate::judge::{self, Doubt, Finding, Pair};
use crate::reduce::Case;
use crate::{Error, Options, campaign, execute, without_newly_misplaced_marks};

/// What is under test.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A chain of passes.
    Passes(&'a [&'a dyn Pass]),
    /// A command that rewrites SPIR-V.
    Tool(&'a Tool),
    /// A Vulkan device, against the engine.
    Driver(&'a Drivers),
    /// A second program that is the same whatever the first, with its device. Only its inputs can be reduced.
    Fixed(&'a Program, &'a Device),
}

/// Why a subject gave no result.
#[derive(Clone, Debug)]
pub(crate) enum Refusal {
    /// It lacks a feature, or lanesim does. That is no finding.
    Unsupported(String),
    /// It broke down. The word says how, such as `crash`.
    Broken(&'static str, String),
}

/// How a subject fails.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    Refuted(Finding),
    /// It gave no program to compare, for a reason and with a message.
    Broken(&'static str, String),
    /// A driver's result is not the engine's, as the text says.
    Departs(String),
}

impl Failure {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Refuted(finding) => finding.reason(),
            Self::Broken(reason, _) => reason,
            Self::Departs(_) => Finding::REASONS[0],
        }
    }

    /// What stays the same when the program is reduced: the reason and, of a message, the words that are not names.
    pub fn kind(&self) -> String {
        let said = match self {
            Self::Refuted(Finding::Fault(Fault {
                rule: Rule::Payload(text) | Rule::Arithmetic(text),
                ..
            })) => text,
            Self::Broken(_, message) => message.lines().next().unwrap_or_default(),
            _ => "",
        };
        let prose = said.split(", in `").next().unwrap_or_default().split_whitespace();
        let words = prose.filter(|word| !word.contains(|c: char| c.is_ascii_digit() || "%@".contains(c)));
        [self.reason()].into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }

    /// Whether it is a divergent handle that gives a wrong value on hardware, which makes the best report.
    pub fn shows_on_hardware(&self, pair: &Pair, trial: &Trial) -> bool {
        matches!(self, Self::Refuted(Finding::Fault(Fault { rule: Rule::DivergentHandle { .. }, .. })))
            && pair.symptom(trial).is_some()
    }
}

pub(crate) enum Outcome {
    /// With this many defined results compared.
    Agrees(u64),
    Void,
    Undecided(Doubt),
    Unsupported(String),
    Fails(Failure),
}

pub(crate) struct Attempt {
    pub outcome: Outcome,
    /// Whether the original has a race.
    pub races: bool,
    pub work: u64,
}

pub(crate) enum Built {
    Ready(Box<Bench>),
    Unsupported(String),
}

/// A program and what the subject made of it, ready for trials.
pub(crate) struct Bench {
    /// The program twice, if the subject made no second one.
    pub pair: Pair,
    pub changed: bool,
    broken: Option<Failure>,
}

/// Whether a pass has changed anything that a listing would show, but for names.
fn differs(before: &Program, after: &Program) -> bool {
    let has_other_code = || {
        let regions = after.all_regions();
        regions != before.all_regions()
            || regions.into_iter().any(|region| before[region] != after[region])
            || after.all_insts().any(|inst| before[inst] != after[inst])
    };
    (before.workgroup_size, &before.kernel, &before.globals)
        != (after.workgroup_size, &after.kernel, &after.globals)
        || has_other_code()
}

/// The output of a chain of passes, which may be a user's and may panic.
pub(super) fn lower(
    passes: &[&dyn Pass],
    program: &Program,
    device: &Device,
) -> Result<(Program, Device, bool), Refusal> {
    let stages = catch_unwind(AssertUnwindSafe(|| lanesim_lower::lower(program, device, passes))).map_err(
        |panic| {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Refusal::Broken("panic", format!("a pass panicked: {}", text.unwrap_or("with no message")))
        },
    )?;
    let mut stages = stages.map_err(|why| Refusal::Broken("invalid-output", why.to_string()))?;
    let (lowered, device) = stages.pop().unwrap_or_else(|| (program.clone(), device.clone()));
    let changed = differs(program, &lowered);
    Ok((lowered, device, changed))
}

impl Subject<'_> {
    /// The programs that it can take.
    pub(super) fn dialect(self) -> Dialect {
        match self {
            Self::Passes(_) | Self::Fixed(..) => Dialect::Full,
            Self::Tool(_) => Dialect::Vulkan,
            Self::Driver(_) => Dialect::Portable,
        }
    }

    pub(crate) fn build(self, program: &Program, options: &Options, step_limit: u64) -> Result<Built, Error> {
        let strict = |after: &Program| without_newly_misplaced_marks(program, after);
        let made = match self {
            Self::Passes(passes) => lower(passes, program, &options.device).map(Some),
            Self::Tool(tool) => tool
                .rewrite(program)?
                .map(|(after, changed)| Some((strict(&after), options.device.clone(), changed))),
            Self::Fixed(after, device) => Ok(Some((strict(after), device.clone(), true))),
            Self::Driver(_) => Ok(None),
        };
        let mut bench = match made {
            Ok(Some((after, mut device, changed))) => {
                let rearranges =
                    !matches!(self, Self::Passes(passes) if !passes.iter().any(|p| p.rearranges_floats()));
                device.robust_image_access |= options.device.robust_image_access;
                let pair =
                    Pair::new([(program, &options.device), (&after, &device)], options.exact || !rearranges)?;
                Bench { pair, changed, broken: None }
            }
            Ok(None) => Bench::alone(program, options)?,
            Err(Refusal::Unsupported(why)) => return Ok(Built::Unsupported(why)),
            Err(Refusal::Broken(reason, message)) => {
                Bench { broken: Some(Failure::Broken(reason, message)), ..Bench::alone(program, options)? }
            }
        };
        bench.pair.step_limit = step_limit;
        Ok(Built::Ready(Box::new(bench)))
    }

    /// Searches as `check` does for inputs on which it fails, and gives the options under which it does.
    pub(crate) fn first_failure(
        self,
        program: &Program,
        options: &Options,
    ) -> Result<Option<(Case, Options)>, Error> {
        /// The draws for a subject that has no second program to run a whole campaign on.
        const DRAWS: u32 = 32;
        let build = |options| match self.build(program, options, lanesim_sim::limits::STEPS)? {
            Built::Ready(bench) => Ok(bench),
            Built::Unsupported(why) => Err(Error::Input(why)),
        };
        let case = |bench: &Bench, trial: Trial, options: &Options| match bench.attempt(self, &trial)?.outcome
        {
            Outcome::Fails(failure) => {
                let case = Case { program: program.clone(), trial, kind: failure.kind(), failure };
                Ok(Some((case, options.clone())))
            }
            Outcome::Unsupported(why) => Err(Error::Input(why)),
            _ => Ok(None),
        };
        let bench = build(options)?;
        let suited = Options { subgroup_sizes: bench.sizes(self, options), ..options.clone() };
        if bench.broken.is_none() && !matches!(self, Self::Driver(_)) {
            let Some(found) = campaign::run(bench.pair, &suited, false)?.counterexample else {
                return Ok(None);
            };
            // The campaign may have found that the original needs robust images.
            let options = Options { device: found.programs[0].1.clone(), ..options.clone() };
            let trial = Trial { subgroup_size: found.subgroup_size, inputs: found.inputs };
            return case(&*build(&options)?, trial, &options);
        }
        for draw in 0..options.trials.unwrap_or(DRAWS) {
            let drawn = Options { seed: options.seed.wrapping_add(draw.into()), ..suited.clone() };
            let run = execute(&bench.pair.executables[0], &drawn)?;
            let trial = Trial { subgroup_size: run.settings.subgroup_size, inputs: run.inputs };
            if let Some(found) = case(&bench, trial, options)? {
                return Ok(Some(found));
            }
        }
        match bench.broken {
            Some(_) => {
                Err(Error::input("the program faults on every input that was drawn, so it cannot be reduced"))
            }
            None => Ok(None),
        }
    }
}

impl Bench {
    pub fn alone(program: &Program, options: &Options) -> Result<Self, Error> {
        Ok(Self { pair: Pair::new([(program, &options.device); 2], true)?, changed: true, broken: None })
    }

    /// The subgroup sizes that it can be tried at.
    pub fn sizes(&self, subject: Subject<'_>, options: &Options) -> Vec<u32> {
        match subject {
            Subject::Driver(drivers) if options.subgroup_sizes.is_empty() => vec![drivers.subgroup_size],
            _ => options.suited_to([self.pair.executables[1].program()]).sizes().to_vec(),
        }
    }

    /// The original's run, and its first race.
    pub fn run_original(&self, trial: &Trial) -> Result<(Run, Option<Fault>), Error> {
        self.pair.run_original(trial, &mut Cells::default())
    }

    pub fn attempt(&self, subject: Subject<'_>, trial: &Trial) -> Result<Attempt, Error> {
        let driver = if let Subject::Driver(driver) = subject { Some(driver) } else { None };
        if driver.is_none() && self.broken.is_none() {
            let judgement = self.pair.judge(trial)?;
            let outcome = match judgement.outcome {
                judge::Outcome::Agrees(compared) => Outcome::Agrees(compared),
                judge::Outcome::Void(_) => Outcome::Void,
                judge::Outcome::Undecided(doubt) => Outcome::Undecided(doubt),
                judge::Outcome::Refuted(finding) => Outcome::Fails(Failure::Refuted(finding)),
            };
            return Ok(Attempt { outcome, races: judgement.race.is_some(), work: judgement.work });
        }
        let (run, race) = self.run_original(trial)?;
        let outcome = match driver {
            Some(driver) if run.fault.is_none() => {
                driver.attempt(self.pair.executables[0].program(), &trial.inputs, trial.subgroup_size)?
            }
            _ => self.broken.clone().filter(|_| run.fault.is_none()).map_or(Outcome::Void, Outcome::Fails),
        };
        Ok(Attempt { outcome, races: race.is_some(), work: judge::cost(&run) + trial.size() })
    }
}
