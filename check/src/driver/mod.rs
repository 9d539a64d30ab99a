//! Runs a program on a real driver, and asks whether the simulator allows what it did.
//!
//! The two are compared bit for bit first. Poison accepts anything, and so does a cell with a race. Only on a
//! mismatch is more left open: the order of atomics, and then the precision of floats and of filtering.

mod formulas;
mod leeway;
mod precision;
mod report;
mod scenario;

use lanesim_ir::{Device, Effect, Program};
use lanesim_sim::{self as sim, AtomicOrder, Cells, Executable, Inputs, Rule, Run, Settings};
use lanesim_vulkan::{Dispatch, Driver, Module};
pub use report::{Comparison, Mismatch};
pub use scenario::replay;

use crate::judge::run_without_races;
use crate::observed::{Difference, Observed, differences};
use crate::{Error, Interface, describe_fault};

/// The subgroup sizes that were asked for, or else the driver's usual one.
pub fn sizes(driver: &Driver, asked: &[u32]) -> Vec<u32> {
    if asked.is_empty() { vec![driver.info().subgroup_size] } else { asked.to_vec() }
}

/// A compute program and its inputs.
#[derive(Clone)]
pub struct Trial<'a> {
    /// What the simulator runs.
    pub program: &'a Program,
    /// What both are given.
    pub inputs: &'a Inputs,
    /// What the driver runs. By default, the program exported.
    pub module: Option<&'a Module>,
    /// The rules that the simulator applies.
    pub device: Device,
    /// By default, the driver's usual size.
    pub subgroup_size: Option<u32>,
    /// How many times the driver runs it.
    pub repeat: u32,
    /// How far beyond the results that Vulkan's precision gave the driver's may lie, as a share of their spread.
    /// With 0, one operation is held to its bound. Errors that add up are only sampled, and need the default of 1/2.
    pub margin: f64,
}

impl<'a> Trial<'a> {
    /// A trial with the defaults.
    pub fn new(program: &'a Program, inputs: &'a Inputs) -> Self {
        Self {
            program,
            inputs,
            module: None,
            device: Device::VULKAN,
            subgroup_size: None,
            repeat: 1,
            margin: 0.5,
        }
    }

    /// Runs it on both. A driver that crashes or hangs is a finding and not an error, and can be used again.
    ///
    /// A program that faults is kept from the driver, unless a divergent handle is all that is wrong with it. The
    /// driver is then compared with what hardware is predicted to do: use the first lane's.
    pub fn compare(&self, driver: &mut Driver) -> Result<Comparison, Error> {
        let info = driver.info().clone();
        let subgroup_size = self.subgroup_size.unwrap_or(info.subgroup_size);
        let mut report = Comparison { driver: info.name.clone(), subgroup_size, ..Comparison::default() };
        let mut options =
            sim::Options { device: self.device.clone(), races: true, ..sim::Options::default() };
        let (plain, mut racy) = (Settings { subgroup_size, ..Settings::default() }, Cells::default());
        let (executable, expected) = loop {
            let executable = Executable::new(self.program, options.clone()).map_err(Error::input)?;
            let (run, _) = run_without_races(&executable, self.inputs, plain, &mut racy)?;
            let Some(fault) = &run.fault else { break (executable, run) };
            report.fault.get_or_insert_with(|| (fault.rule, describe_fault(self.program, fault)));
            if !matches!(fault.rule, Rule::DivergentHandle { .. }) || options.first_handle_wins {
                return Ok(report);
            }
            options.first_handle_wins = true;
        };
        let module = match self.module {
            Some(module) => module,
            None => &Module::of(self.program, info.has_maximal_reconvergence)?,
        };
        let Self { program, inputs, repeat, .. } = *self;
        let output = match driver.run(&Dispatch { program, module, inputs, subgroup_size, repeat }) {
            Err(lanesim_vulkan::Error::Failed(why)) => {
                return Ok(Comparison { failure: Some(why), ..report });
            }
            output => output?,
        };
        let found = Run { written: output.written, ..expected.clone() };
        let judge =
            Judge { trial: self, interface: Interface::new(&[program]), executable, found: &found, info };
        judge.judge(expected, Settings { racy: Some(&racy), ..plain }, &mut report)?;
        if report.wrong > 0 && !module.reconverges_maximally() && !program.exposed_exits().is_empty() {
            report.wrong = 0;
            report.doubt = Some(
                "the results differ, but the program relies on maximal reconvergence without declaring it",
            );
        }
        Ok(Comparison { written: found.written, times: output.times, ..report })
    }
}

/// A trial that the driver has run.
struct Judge<'a> {
    trial: &'a Trial<'a>,
    interface: Interface,
    executable: Executable,
    found: &'a Run,
    info: lanesim_vulkan::Info,
}

impl Judge<'_> {
    fn observed<'a>(&'a self, run: &'a Run) -> Observed<'a> {
        Observed { run, inputs: self.trial.inputs }
    }

    fn differences(&self, expected: &Run) -> Vec<Difference> {
        differences(&self.interface, self.observed(expected), self.observed(self.found))
    }

    fn judge(&self, expected: Run, settings: Settings<'_>, report: &mut Comparison) -> Result<(), Error> {
        let (program, differences) = (self.trial.program, self.differences(&expected));
        let has_atomics = program.all_insts().any(|inst| program[inst].op.info().effect == Effect::Atomic);
        if differences.is_empty() || !has_atomics {
            return self.weigh(&expected, differences, settings, report);
        }
        // The driver's order is not known, so hide whatever an order could change.
        let run =
            |settings: Settings<'_>| self.executable.run(self.trial.inputs, settings).map_err(Error::input);
        let (returned, mut left) =
            run(Settings { atomics: AtomicOrder::Recorded, ..settings })?.atomics.contended();
        left.extend(settings.racy.into_iter().flatten());
        let settings = Settings { racy: Some(&left), atomics: AtomicOrder::Hidden(&returned), ..settings };
        let blind = run(settings)?;
        if blind.fault.is_some() {
            report.doubt = Some("the results differ, and the order of atomics decides what the program does");
            return Ok(());
        }
        self.weigh(&blind, self.differences(&blind), settings, report)
    }
}
