//! `lanesim lint`

use std::path::PathBuf;

use lanesim::{Error, Verdict};
use serde_json::json;

use crate::arguments::{Draws, Import};
use crate::output::{self, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim lint shader.frag.spv
  lanesim lint a.comp b.comp --subgroup-size 32,64 --json")]
pub struct Arguments {
    #[arg(required = true, value_name = "PROGRAM")]
    programs: Vec<PathBuf>,
    /// vulkan, scalar, or a RON file
    #[arg(long, default_value = "vulkan")]
    device: String,
    #[command(flatten)]
    draws: Draws,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    import: Import,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let options = self.draws.options(lanesim::load_device(&self.device)?);
        let (mut status, mut verdict, mut trials, mut reports) =
            (Status::Success, Verdict::Agree, 0, Vec::new());
        for path in &self.programs {
            let lint = match self.import.load(path).and_then(|program| lanesim::lint(&program, &options)) {
                Ok(lint) => lint,
                Err(error) if self.programs.len() == 1 => return Err(error),
                Err(error) => {
                    output::complain("error", &error.to_string());
                    (status, verdict) =
                        (status.worst(Status::of_error(&error)), verdict.max(Verdict::Inconclusive));
                    continue;
                }
            };
            (status, verdict) = (status.worst(lint.verdict.into()), verdict.max(lint.verdict));
            trials += u64::from(lint.trials);
            if !self.json {
                if self.programs.len() > 1 {
                    output::print(&path.display().to_string())?;
                }
                output::announce(lint.verdict.into(), &lint.to_string())?;
            }
            reports.push(json!({ "path": path.to_string_lossy(), "report": lint }));
        }
        if self.json {
            let all = json!({ "verdict": verdict, "trials": trials, "programs": reports });
            output::print_json(if self.programs.len() == 1 { &reports[0]["report"] } else { &all })?;
        }
        Ok(status)
    }
}
