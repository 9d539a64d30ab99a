//! `lanesim check`

use std::path::{Path, PathBuf};

use lanesim::scenario::Origin;
use lanesim::{Error, Pass, Report, Verdict};
use serde_json::json;

use crate::arguments::{Chain, Import, Trials, command_line, print_report};
use crate::output::{self, Status};

#[derive(clap::Args)]
#[command(mut_arg("passes", |pass| pass.required(true)))]
#[command(after_help = "\
Examples:
  lanesim check shader.frag.spv --pass non-uniform
  lanesim check shader.frag.spv --pass non-uniform --flaw shared-array --save found.ron
  lanesim check a.spv b.spv --pass drop-uniform-marks --pass non-uniform --require-change")]
pub struct Arguments {
    #[arg(required = true, value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
    #[command(flatten)]
    chain: Chain,
    /// Fail if the passes change none of the programs
    #[arg(long)]
    require_change: bool,
    /// The device that the original runs on: vulkan, scalar, or a RON file
    #[arg(long, default_value = "vulkan")]
    device: String,
    #[command(flatten)]
    trials: Trials,
    #[command(flatten)]
    import: Import,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let passes = self.chain.configure()?;
        let passes: Vec<&dyn Pass> = passes.iter().map(Box::as_ref).collect();
        let options = self.trials.options(lanesim::load_device(&self.device)?);
        let (mut status, mut reports) = (Status::Success, Vec::<(&Path, Report)>::new());
        for path in &self.programs {
            let report = match self
                .import
                .load(path)
                .and_then(|program| lanesim::check(&program, &passes, &options))
            {
                Ok(report) => report,
                Err(error) if self.programs.len() == 1 => return Err(error),
                Err(error) => {
                    output::complain("error", &error.to_string());
                    status = status.worst(Status::of_error(&error));
                    continue;
                }
            };
            // The files that were asked for hold the first counterexample.
            let is_first = reports.iter().all(|(_, report)| report.counterexample.is_none());
            let origin = Origin::Passes(&self.chain.passes, self.chain.flaw.as_deref());
            let replay = if is_first { self.trials.keep(&report, origin)? } else { command_line() };
            if !self.trials.json {
                if self.programs.len() > 1 {
                    output::print(&path.display().to_string())?;
                }
                print_report(&report, &replay)?;
            }
            status = status.worst(report.verdict.into());
            reports.push((path, report));
        }
        let changed = reports.iter().any(|(_, report)| report.changed == Some(true));
        if self.trials.json {
            output::print_json(&summary(&reports, changed, status))?;
        }
        if self.require_change && !changed {
            output::complain("error", "the passes changed nothing, and --require-change was given");
            status = status.worst(Status::Failure);
        }
        Ok(status)
    }
}

/// One program's report; or the totals of several, with each one's under `programs`.
fn summary(reports: &[(&Path, Report)], changed: bool, status: Status) -> serde_json::Value {
    let verdict = reports.iter().map(|(_, report)| report.verdict).max().unwrap_or_default();
    match reports {
        [(_, only)] if status == verdict.into() => json!(only),
        _ => json!({
            "verdict": if status == Status::BadInput { verdict.max(Verdict::Inconclusive) } else { verdict },
            "trials": reports.iter().map(|(_, report)| u64::from(report.trials)).sum::<u64>(),
            "changed": changed,
            "programs": reports.iter().map(|(path, report)| json!({ "path": path.to_string_lossy(), "report": report })).collect::<Vec<_>>(),
        }),
    }
}
