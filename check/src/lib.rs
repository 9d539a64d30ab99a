//! The differential checker of lanesim, and its scenarios.
//!
//! The question is refinement: is what the second program did something that the first allows? [`check`] asks
//! it of a pass's output and [`diff`] of any two programs, on inputs drawn from their own declarations.

mod campaign;
mod counterexample;
mod inputs;
mod judge;
mod lint;
mod load;
mod observed;
mod referee;
mod report;
mod rounding;
pub mod scenario;
mod shrink;
mod single;

use std::fmt::Display;
use std::path::Path;

use lanesim_ir::{Device, Mark, Operand, Program};
use lanesim_lower::Pass;

pub use counterexample::{Counterexample, Place};
pub use inputs::{Given, IndexInput, Input, Interface, Literal, Pattern, pixel_of};
pub use lint::{Hazard, Lint, lint};
pub use load::{FILE_BYTES, has_extension, load, load_all, load_device, parse, read_bytes, write_file};
pub use referee::{Referee, Ruling};
pub use report::{Coverage, Report, Verdict, describe_fault};
pub use single::{Execution, execute};

use crate::judge::Pair;

/// Why there is no verdict.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A file, a program or an option is bad, or needs something that is not supported.
    #[error("{0}")]
    Input(String),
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
}

impl Options {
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
    let pair = |count: usize| {
        let (lowered, device) =
            stages[..count].last().map_or((program, &options.device), |(p, device)| (p, device));
        let exact = options.exact || !passes[..count].iter().any(|pass| pass.rearranges_floats());
        Pair::new([(program, &options.device), (lowered, device)], exact)
    };
    let mut report = campaign::run(pair(passes.len())?, options, true)?;
    if let Some(found) = &mut report.counterexample {
        // The pass at fault is the first whose output already fails on these inputs.
        let is_refuted = |&count: &usize| pair(count).is_ok_and(|pair| found.refutes(pair));
        let culprit = (1..passes.len()).find(is_refuted).unwrap_or(passes.len());
        found.pass = passes[..culprit].last().map(|pass| pass.name().to_owned());
    }
    Ok(report)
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
