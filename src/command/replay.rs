//! `lanesim replay`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lanesim::Error;
use lanesim::scenario::{self, Replay, Scenario};
use lanesim::vulkan::Driver;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use rayon::prelude::*;
use serde_json::json;

use crate::arguments::subgroup_size;
use crate::driver::OnDriver;
use crate::output::{self, Status, printable};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim replay scenarios --junit results.xml
  lanesim replay scenarios --filter subgroup --bless
  lanesim replay bug.amber --driver")]
pub struct Arguments {
    /// RON scenarios and Amber scripts, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only those whose path contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Rewrite expected values and counters that differ; never a verdict
    #[arg(long, conflicts_with_all = ["driver", "subgroup_sizes"])]
    bless: bool,
    /// The sizes to run at, where a file names none [default for a script: 4 to 128]
    #[arg(long = "subgroup-size", value_name = "N[,N...]", value_delimiter = ',', value_parser = subgroup_size)]
    subgroup_sizes: Vec<u32>,
    #[command(flatten)]
    driver: OnDriver,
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
            Err(Error::Unsupported(_)) => Status::Inconclusive,
            Err(error) => Status::of_error(error),
        }
    }

    /// What it needs and cannot have.
    fn lacks(&self) -> Option<&str> {
        if let Err(Error::Unsupported(feature)) = &self.outcome { Some(feature) } else { None }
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
            (Status::Inconclusive, _) => TestCaseStatus::skipped(),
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
        let (mut paths, mut cases) = (Vec::new(), Vec::new());
        for path in &self.paths {
            let none = || Error::in_file(path, "there are no .ron scenarios or .amber scripts here");
            match scenario::find(path)
                .and_then(|found| if found.is_empty() { Err(none()) } else { Ok(found) })
            {
                Ok(found) => paths.extend(found),
                Err(error) if self.paths.len() == 1 => return Err(error),
                Err(error) => cases.push(Case { path, outcome: Err(error), time: Duration::ZERO }),
            }
        }
        if let Some(filter) = &self.filter {
            paths.retain(|path| path.to_string_lossy().contains(filter));
            if paths.is_empty() {
                return Err(Error::Input(format!("no scenario's path contains `{filter}`")));
            }
        }
        let done = AtomicUsize::new(1);
        let count = |_: &Case<'_>| {
            output::progress(format!("{} of {} files", done.fetch_add(1, Relaxed), paths.len()))
        };
        match self.driver.open()? {
            Some(mut driver) => {
                cases.extend(paths.iter().map(|path| self.replay(path, Some(&mut driver))).inspect(count))
            }
            None => cases.par_extend(paths.par_iter().map(|path| self.replay(path, None)).inspect(count)),
        }
        let status = cases.iter().map(Case::status).fold(Status::Success, Status::worst);
        let count = |status| cases.iter().filter(|case| case.status() == status).count();
        let (passed, unsupported) = (count(Status::Success), count(Status::Inconclusive));
        let failed = cases.len() - passed - unsupported;
        let mut lacking = BTreeMap::<&str, usize>::new();
        cases.iter().filter_map(Case::lacks).for_each(|feature| *lacking.entry(feature).or_default() += 1);
        if self.json {
            let entry = |case: &Case<'_>| json!({ "path": case.path.to_string_lossy(), "passed": case.status() == Status::Success, "unsupported": case.lacks(), "report": case.account() });
            let verdict = match status {
                Status::Success => "agree",
                Status::Inconclusive => "inconclusive",
                Status::Failure | Status::BadInput => "refuted",
            };
            let scenarios: Vec<_> = cases.iter().map(entry).collect();
            output::print_json(
                &json!({ "verdict": verdict, "passed": passed, "failed": failed, "unsupported": unsupported, "lacking": lacking, "scenarios": scenarios }),
            )?;
        } else {
            cases.iter().try_for_each(|case| print(case, cases.len() == 1))?;
            let rest = if unsupported > 0 { format!(", {unsupported} unsupported:") } else { String::new() };
            output::print(&format!("{passed} passed, {failed} failed{rest}"))?;
            lacking
                .iter()
                .try_for_each(|(feature, count)| output::print(&format!("{count:>7} {feature}")))?;
        }
        if let Some(path) = &self.junit {
            let (mut report, mut suite) = (quick_junit::Report::new("lanesim"), TestSuite::new("scenarios"));
            suite.add_test_cases(cases.iter().map(Case::junit));
            let xml = report.add_test_suite(suite).to_string().map_err(|why| Error::in_file(path, why))?;
            lanesim::write_file(path, xml.as_bytes())?;
        }
        Ok(status)
    }

    fn replay<'a>(&self, path: &'a Path, driver: Option<&mut Driver>) -> Case<'a> {
        let (start, sizes) = (Instant::now(), &self.subgroup_sizes);
        let outcome = if lanesim::has_extension(path, "amber") {
            lanesim::amber::replay(path, sizes, driver)
        } else {
            Scenario::load(path).and_then(|mut scenario| match driver {
                Some(driver) => lanesim::driver::replay(&scenario, sizes, driver),
                None => {
                    if scenario.options.subgroup_sizes.is_empty() {
                        scenario.options.subgroup_sizes.clone_from(sizes);
                    }
                    scenario::replay(&scenario, self.bless)
                }
            })
        };
        Case { path, outcome, time: start.elapsed() }
    }
}

/// A scenario that passes shows its report only if it is the one that was asked for.
fn print(case: &Case<'_>, is_alone: bool) -> Result<(), Error> {
    let word = match (case.status(), &case.outcome) {
        (Status::Success, Ok(Replay { blessed: true, .. })) => "blessed",
        (Status::Success, _) => "ok",
        (Status::Inconclusive, _) => "skipped",
        _ => "FAILED",
    };
    output::announce(case.status(), &format!("{word:<7} {}", case.path.display()))?;
    let account = if is_alone || case.status() != Status::Success { case.account() } else { String::new() };
    account.trim_end().lines().try_for_each(|line| output::print(&format!("    {line}")))
}
