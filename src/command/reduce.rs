//! `lanesim reduce`

use std::path::PathBuf;

use lanesim::fuzz::Subject;
use lanesim::scenario::{self, Scenario};
use lanesim::{Error, Pass, Verdict};
use serde_json::json;

use super::fuzz::{Outside, origin, print_found};
use crate::arguments::Chain;
use crate::output::{self, Status};
use crate::signals;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim reduce found.ron -o small.ron
  lanesim reduce found.ron --tool 'spirv-opt -O {in} -o {out}' -o small.ron")]
pub struct Arguments {
    /// A scenario that is refuted, such as `check --save` writes
    scenario: PathBuf,
    /// Write the result as a scenario
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    outside: Outside,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let in_scenario = |why: &dyn std::fmt::Display| Error::in_file(&self.scenario, why);
        let Scenario { program, passes, pass_names, flaw, after, mut options, .. } =
            Scenario::load(&self.scenario)?;
        options.progress = Some(output::progress);
        let passes: Vec<&dyn Pass> = passes.iter().map(Box::as_ref).collect();
        let own =
            after.as_ref().map_or(Subject::Passes(&passes), |(after, device)| Subject::Fixed(after, device));
        let (stop, chain) = (signals::stop_flag(), Chain { passes: pass_names, flaw });
        let found = self.outside.with(own, |subject| {
            if matches!(subject, Subject::Passes([])) {
                return Err(in_scenario(
                    &"it has no `passes` and no `after`; name the --tool or the --driver that fails on it",
                ));
            }
            let found =
                lanesim::reduce(&program, subject, &options, stop).map_err(|why| in_scenario(&why))?;
            let found =
                found.ok_or_else(|| in_scenario(&"nothing fails in it, so there is nothing to reduce"))?;
            if matches!(subject, Subject::Fixed(..)) {
                output::complain(
                    "note",
                    "only the inputs were reduced; name the --tool that made `after` for the rest",
                );
            }
            if let Some(file) = &self.output {
                lanesim::write_file(file, scenario::save_found(&found, origin(subject, &chain)).as_bytes())?;
            }
            Ok(found)
        })?;
        if self.json {
            let mut object = json!(found);
            (object["verdict"], object["trials"]) = (json!(Verdict::Refuted), json!(1));
            output::print_json(&object)?;
        } else {
            print_found(&found, self.output.as_deref())?;
        }
        // The command did what it was asked to. That the scenario fails was known.
        Ok(Status::Success)
    }
}
