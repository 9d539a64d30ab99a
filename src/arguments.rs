//! The groups of options that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use lanesim::ir::{Device, Program};
use lanesim::lower::{NonUniform, WaterfallForm};
use lanesim::scenario::{self, Origin};
use lanesim::{Error, Options, Pass, Report};

use crate::output::{self, quoted};

/// How to read SPIR-V.
#[derive(Args)]
pub struct Import {
    /// The entry point, if there are several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Set a specialisation constant
    #[arg(long, value_name = "ID=VALUE", value_parser = specialisation)]
    spec: Vec<(u32, String)>,
}

fn specialisation(text: &str) -> Result<(u32, String), String> {
    let parsed =
        text.split_once('=').and_then(|(id, value)| Some((id.trim().parse().ok()?, value.trim().to_owned())));
    parsed.ok_or_else(|| "expected a number, `=` and a value, as in 0=64".to_owned())
}

impl Import {
    fn options(&self) -> lanesim::spirv::Options {
        lanesim::spirv::Options { entry: self.entry.clone(), spec: self.spec.clone(), ..Default::default() }
    }

    pub fn load_all(&self, paths: &[&Path]) -> Result<Vec<Program>, Error> {
        lanesim::load_all(paths, &self.options())
    }

    /// A shader's own SPIR-V, for a driver.
    pub fn module(&self, path: &Path) -> Result<lanesim::vulkan::Module, Error> {
        Ok(lanesim::vulkan::Module::new(&lanesim::load_spirv(path, &self.options())?, &self.options())?)
    }

    pub fn load(&self, path: &Path) -> Result<Program, Error> {
        Ok(self.load_all(&[path])?.remove(0))
    }
}

/// Which passes to run.
#[derive(Args)]
pub struct Chain {
    /// A pass; repeat it for a chain. `lanesim passes` lists them
    #[arg(long = "pass", value_name = "NAME[:KEY=VALUE,...]")]
    pub passes: Vec<String>,
    /// Have the pass make a deliberate mistake
    #[arg(long, value_name = "NAME")]
    pub flaw: Option<String>,
}

impl Chain {
    pub fn configure(&self) -> Result<Vec<Box<dyn Pass>>, Error> {
        lanesim::lower::configure(&self.passes, self.flaw.as_deref()).map_err(Error::Input)
    }

    /// Has `non-uniform` build loops that need no maximal reconvergence. A form that the user gave comes later,
    /// and so wins.
    pub fn prefer_done_flag(&mut self) {
        for pass in &mut self.passes {
            let (name, options) = pass.split_once(':').unwrap_or((pass, ""));
            if name.trim() == NonUniform::default().name() {
                *pass = format!("{name}:form={},{options}", WaterfallForm::DoneFlag);
            }
        }
    }

    /// The program after the passes, with the device that it is for.
    pub fn lower(&self, program: Program, device: Device) -> Result<(Program, Device), Error> {
        let passes = self.configure()?;
        let stages =
            lanesim::lower::lower(&program, &device, &passes.iter().map(Box::as_ref).collect::<Vec<_>>())?;
        Ok(stages.into_iter().last().unwrap_or((program, device)))
    }
}

pub fn subgroup_size(text: &str) -> Result<u32, String> {
    let most = lanesim::sim::limits::SUBGROUP_SIZE;
    let size = text.trim().parse().ok().filter(|size: &u32| size.is_power_of_two() && *size <= most);
    size.ok_or_else(|| format!("expected a power of two from 1 to {most}"))
}

/// Which trials to run.
#[derive(Args)]
pub struct Draws {
    /// What the random inputs are drawn from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Valid trials to run [default: 1000, or fewer of a slow program]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// The sizes that trials rotate through [default: 4 to 128]
    #[arg(long = "subgroup-size", value_name = "N[,N...]", value_delimiter = ',', value_parser = subgroup_size)]
    subgroup_sizes: Vec<u32>,
}

impl Draws {
    pub fn options(&self, device: Device) -> Options {
        let (seed, trials, subgroup_sizes) = (self.seed, self.trials, self.subgroup_sizes.clone());
        Options {
            seed,
            trials,
            subgroup_sizes,
            device,
            progress: Some(output::progress),
            ..Options::default()
        }
    }
}

/// How to compare, and what to do with the result.
#[derive(Args)]
pub struct Trials {
    #[command(flatten)]
    draws: Draws,
    /// Compare floats bit for bit, even where a compiler may rearrange them
    #[arg(long)]
    exact: bool,
    /// Write a counterexample as a scenario
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Write a counterexample as a web page that steps through it
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Trials {
    pub fn options(&self, device: Device) -> Options {
        Options { exact: self.exact, ..self.draws.options(device) }
    }

    /// Saves a report's counterexample if that was asked for, and gives the command that shows it again.
    pub fn keep(&self, report: &Report, origin: Origin<'_>) -> Result<String, Error> {
        if let (Some(found), Some(path)) = (&report.counterexample, &self.html) {
            crate::explain::write_counterexample(found, matches!(origin, Origin::Passes(..)), path)?;
        }
        if let (Some(found), Some(path)) = (&report.counterexample, &self.save) {
            lanesim::write_file(path, scenario::save(found, origin).as_bytes())?;
            return Ok(format!("lanesim replay {}", quoted(&path.to_string_lossy())));
        }
        Ok(command_line())
    }
}

/// The command that is running, as it would be typed.
pub fn command_line() -> String {
    let arguments = std::env::args_os().skip(1).map(|argument| quoted(&argument.to_string_lossy()));
    ["lanesim".to_owned()].into_iter().chain(arguments).collect::<Vec<_>>().join(" ")
}

/// Prints a report, and after a counterexample the command that shows it again.
pub fn print_report(report: &Report, replay: &str) -> Result<(), Error> {
    output::announce(report.verdict.into(), &report.to_string())?;
    report.counterexample.iter().try_for_each(|_| output::print(&format!("  {:<13} {replay}", "replay")))
}
