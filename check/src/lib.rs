//! The differential checker of lanesim, and its scenarios.
//!
//! The question is refinement: is what the second program did something that the first allows? [`check`] asks
//! it of a pass's output and [`diff`] of any two programs, on inputs drawn from their own declarations.

pub mod amber;
mod campaign;
mod counterexample;
pub mod driver;
pub mod fuzz;
pub mod generate;
mod inputs;
mod judge;
pub mod limits;
mod lint;
mod load;
mod observed;
mod reduce;
mod referee;
mod report;
mod rounding;
pub mod scenario;
mod schedule;
mod shrink;
mod single;

use std::fmt::Display;
use std::path::Path;

use lanesim_ir::{Device, Mark, Operand, Program};
use lanesim_lower::Pass;

pub use counterexample::{Counterexample, Place};
pub use inputs::{Given, IndexInput, Input, Interface, Literal, Pattern, pixel_of};
pub use lint::{Hazard, Lint, lint};
pub use load::{
    finish_writing, has_extension, load, load_all, load_device, load_spirv, parse, read_buffer, write_file,
};
pub use reduce::reduce;
pub use referee::{Referee, Ruling};
pub use report::{Coverage, Progress, Report, Verdict, describe_fault};
pub use single::{Execution, execute, execute_in_place};

use crate::judge::Pair;

/// Why there is no verdict.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A file, a program or an option is bad, or needs something that is not supported.
    #[error("{0}")]
    Input(String),
    /// Something valid needs this, which lanesim or the driver lacks.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A pass made an invalid program.
    #[error(transparent)]
    Pass(#[from] lanesim_lower::InvalidOutput),
}

impl Error {
    /// Something is wrong with a file.
    pub fn in_file(path: &Path, why: impl Display) -> Self {
        Self::Input(format!("{}: {why}", path.display()))
    }

    fn input(why: impl Display) -> Self {
        Self::Input(why.to_string())
    }

    /// Says where bad input is. What is not supported keeps its bare name, to be counted by.
    fn placed(self, place: impl Display) -> Self {
        if let Self::Input(why) = self { Self::Input(format!("{place}: {why}")) } else { self }
    }
}

impl From<lanesim_spirv::Error> for Error {
    fn from(error: lanesim_spirv::Error) -> Self {
        match error {
            lanesim_spirv::Error::Unsupported { feature, .. } => Self::Unsupported(feature),
            other => Self::input(other),
        }
    }
}

impl From<lanesim_vulkan::Error> for Error {
    fn from(error: lanesim_vulkan::Error) -> Self {
        match error {
            lanesim_vulkan::Error::Unsupported(feature) => Self::Unsupported(feature),
            other => Self::input(other),
        }
    }
}

/// How to compare. The defaults need nothing from the user.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What the inputs are drawn from.
    pub seed: u64,
    /// How many valid trials to run. By default 1,000, or fewer of a program that is slow.
    pub trials: Option<u32>,
    /// The sizes that trials rotate through. By default every one from 4 to 128.
    pub subgroup_sizes: Vec<u32>,
    /// The device that the original runs on.
    pub device: Device,
    /// Inputs that are not to be random, or not wholly.
    pub given: Given,
    /// Compare floats bit for bit, even where a compiler may rearrange them.
    pub exact: bool,
    /// Called now and then during long work.
    pub progress: Option<fn(Progress)>,
}

impl Options {
    fn show(&self, progress: Progress) {
        self.progress.inspect(|show| show(progress));
    }

    fn sizes(&self) -> &[u32] {
        if self.subgroup_sizes.is_empty() { &[32, 4, 8, 16, 64, 128] } else { &self.subgroup_sizes }
    }

    /// These options, with the subgroup sizes that lowered kernels are compiled for if none were given.
    fn suited_to<'a>(&self, programs: impl IntoIterator<Item = &'a Program>) -> Self {
        let mut options = self.clone();
        if self.subgroup_sizes.is_empty() {
            for payload in programs.into_iter().filter_map(|program| program.kernel.payload.as_ref()) {
                let shared = options.sizes().iter().copied().filter(|size| payload.widths.contains(size));
                options.subgroup_sizes = shared.collect();
            }
        }
        options
    }
}

/// Runs a chain of passes on `program`, and compares the result with it.
pub fn check(program: &Program, passes: &[&dyn Pass], options: &Options) -> Result<Report, Error> {
    let stages = lanesim_lower::lower(program, &options.device, passes)?;
    let options = &options.suited_to(stages.last().map(|(lowered, _)| lowered).or(Some(program)));
    let mut report = campaign::run(lowered_pair(program, &stages, passes, options)?, options, true)?;
    if let Some(found) = &mut report.counterexample {
        found.blame(program, passes, options)?;
    }
    Ok(report)
}

/// A program, and the last of the outputs that a chain of passes has so far.
fn lowered_pair(
    program: &Program,
    stages: &[(Program, Device)],
    passes: &[&dyn Pass],
    options: &Options,
) -> Result<Pair, Error> {
    let (lowered, device) = stages.last().map_or((program, &options.device), |(p, device)| (p, device));
    let exact = options.exact || !passes[..stages.len()].iter().any(|pass| pass.rearranges_floats());
    Pair::new([(program, &options.device), (lowered, device)], exact)
}

impl Counterexample {
    /// Names the pass at fault: the first whose output already fails on these inputs.
    fn blame(&mut self, program: &Program, passes: &[&dyn Pass], options: &Options) -> Result<(), Error> {
        let stages =
            lanesim_lower::lower(program, &options.device, &passes[..passes.len().saturating_sub(1)])?;
        let is_refuted = |&count: &usize| {
            lowered_pair(program, &stages[..count], passes, options).is_ok_and(|pair| self.refutes(pair))
        };
        let culprit = (1..passes.len()).find(is_refuted).unwrap_or(passes.len());
        self.pass = passes[..culprit].last().map(|pass| pass.name().to_owned());
        Ok(())
    }
}

/// Compares two programs. `device` is the second one's.
pub fn diff(before: &Program, after: &Program, device: &Device, options: &Options) -> Result<Report, Error> {
    let after = without_newly_misplaced_marks(before, after);
    let options = &options.suited_to([before, &after]);
    campaign::run(Pair::new([(before, &options.device), (&after, device)], options.exact)?, options, false)
}

/// A mark in the wrong place is let pass, since compilers disagree on the right one, unless the original had
/// all of that binding's marks right.
fn without_newly_misplaced_marks(before: &Program, after: &Program) -> Program {
    let mut least = std::collections::BTreeMap::new();
    let handles =
        before.all_insts().flat_map(|inst| before[inst].operands.iter().filter_map(Operand::handle));
    for handle in handles.filter(|handle| handle.is_marked()) {
        let mark = least.entry(before[handle.global].binding).or_insert(handle.mark);
        *mark = handle.mark.min(*mark);
    }
    let mut strict = after.clone();
    for inst in after.all_insts() {
        for handle in strict[inst].operands.iter_mut().filter_map(Operand::handle_mut) {
            if handle.mark == Mark::Misplaced
                && least.get(&after[handle.global].binding) == Some(&Mark::NonUniform)
            {
                handle.mark = Mark::None;
            }
        }
    }
    strict
}
