//! `lanesim replay`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lanesim::Error;
use lanesim::scenario::{self, Replay, Scenario};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use rayon::prelude::*;
use serde_json::json;

use crate::output::{self, Status, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// Scenarios, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only those whose path contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Rewrite expected values and counters that differ; never a verdict
    #[arg(long)]
    bless: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

struct Case<'a> {
    path: &'a Path,
    outcome: Result<Replay, Error>,
    time: Duration,
}

impl Case<'_> {
    fn status(&self) -> Status {
        match &self.outcome {
            Ok(replay) if replay.failures.is_empty() => Status::Success,
            Ok(_) => Status::Failure,
            Err(error) => Status::of_error(error),
        }
    }

    /// What went wrong, then the report.
    fn account(&self) -> String {
        match &self.outcome {
            Ok(replay) => replay
                .failures
                .iter()
                .chain([&replay.account])
                .map(|text| format!("{}\n", text.trim_end()))
                .collect(),
            Err(error) => error.to_string(),
        }
    }

    fn junit(&self) -> TestCase {
        let mut status = match (self.status(), &self.outcome) {
            (Status::Success, _) => TestCaseStatus::success(),
            (_, Ok(_)) => TestCaseStatus::non_success(NonSuccessKind::Failure),
            (_, Err(_)) => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        let account = printable(&self.account());
        status.set_message(account.lines().next().unwrap_or_default()).set_description(account.as_str());
        let mut case = TestCase::new(printable(&self.path.to_string_lossy()), status);
        case.set_classname("lanesim").set_time(self.time);
        case
    }
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let mut paths = Vec::new();
        for path in &self.paths {
            let found = scenario::find(path)?;
            if found.is_empty() {
                return Err(Error::in_file(path, "there are no .ron scenarios here"));
            }
            paths.extend(found);
        }
        if let Some(filter) = &self.filter {
            paths.retain(|path| path.to_string_lossy().contains(filter));
            if paths.is_empty() {
                return Err(Error::Input(format!("no scenario's path contains `{filter}`")));
            }
        }
        let replay = |path| {
            let start = Instant::now();
            let outcome = Scenario::load(path).and_then(|scenario| scenario::replay(&scenario, self.bless));
            Case { path, outcome, time: start.elapsed() }
        };
        let cases: Vec<Case<'_>> = paths.par_iter().map(PathBuf::as_path).map(replay).collect();
        let status = cases.iter().map(Case::status).fold(Status::Success, Status::worst);
        let passed = cases.iter().filter(|case| case.status() == Status::Success).count();
        let failed = cases.len() - passed;
        if self.json {
            let entry = |case: &Case<'_>| json!({ "path": case.path.to_string_lossy(), "passed": case.status() == Status::Success, "report": case.account() });
            let (verdict, scenarios) =
                (if failed == 0 { "agree" } else { "refuted" }, cases.iter().map(entry).collect::<Vec<_>>());
            output::print_json(
                &json!({ "verdict": verdict, "passed": passed, "failed": failed, "unsupported": 0, "scenarios": scenarios }),
            )?;
        } else {
            cases.iter().try_for_each(|case| print(case, cases.len() == 1))?;
            output::print(&format!("{passed} passed, {failed} failed"))?;
        }
        if let Some(path) = &self.junit {
            let (mut report, mut suite) = (quick_junit::Report::new("lanesim"), TestSuite::new("scenarios"));
            suite.add_test_cases(cases.iter().map(Case::junit));
            let xml = report.add_test_suite(suite).to_string().map_err(|why| Error::in_file(path, why))?;
            lanesim::write_file(path, xml.as_bytes())?;
        }
        Ok(status)
    }
}

/// A scenario that passes shows its report only if it is the one that was asked for.
fn print(case: &Case<'_>, is_alone: bool) -> Result<(), Error> {
    let word = match (case.status(), &case.outcome) {
        (Status::Success, Ok(Replay { blessed: true, .. })) => "blessed",
        (Status::Success, _) => "ok",
        _ => "FAILED",
    };
    output::announce(case.status(), &format!("{word:<7} {}", case.path.display()))?;
    let account = if is_alone || case.status() != Status::Success { case.account() } else { String::new() };
    account.trim_end().lines().try_for_each(|line| output::print(&format!("    {line}")))
}
