//! Runs scenarios, and says whether each met its expectation.

use std::path::{Path, PathBuf};

use lanesim_ir::text::Listing;
use lanesim_ir::{Device, Program};
use lanesim_lower::Pass;
use lanesim_sim::{self as sim, Executable};

use super::{Expect, Scenario};
use crate::observed::Observed;
use crate::{
    Error, Execution, Interface, Options, Report, Verdict, check, describe_fault, diff, execute,
    has_extension,
};

/// What came of a scenario.
#[derive(Clone, Debug)]
pub struct Replay {
    /// Each expectation that was not met.
    pub failures: Vec<String>,
    /// The comparison's report, or the one program's fault.
    pub account: String,
    /// Whether its file was rewritten.
    pub blessed: bool,
}

/// The scenarios and Amber scripts in a folder and those below it, sorted; or a file itself.
pub fn find(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let failed = |why: std::io::Error| Error::in_file(path, why);
    if !std::fs::metadata(path).map_err(failed)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in std::fs::read_dir(path).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        // Hidden files are editors' and file managers'. Links to folders are not followed, so there are no cycles.
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type().map_err(failed)?.is_dir() {
            found.extend(find(&entry.path())?);
        } else if ["ron", "amber"].iter().any(|extension| has_extension(&entry.path(), extension)) {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

/// Runs a scenario. With `bless`, values and counters that differ are written into its file instead of failing.
pub fn replay(scenario: &Scenario, bless: bool) -> Result<Replay, Error> {
    let mut replay = Replay { failures: Vec::new(), account: String::new(), blessed: false };
    let in_scenario = |why: Error| Error::in_file(&scenario.path, why);
    let report = scenario.compare().map_err(in_scenario)?;
    if let Some(report) = &report {
        replay.account = report.to_string();
        replay.failures = scenario.unmet_by(report);
    }
    if report.is_none() || !scenario.values.is_empty() || !scenario.counters.is_empty() {
        scenario.run_last(&mut replay, bless)?;
    }
    if !scenario.shows.is_empty() {
        replay.failures.extend(scenario.not_shown().map_err(in_scenario)?);
    }
    let missing = scenario.mentions.iter().filter(|text| !replay.account.contains(*text));
    replay
        .failures
        .extend(missing.map(|text| format!("the report does not mention `{text}`")).collect::<Vec<_>>());
    Ok(replay)
}

impl Scenario {
    fn pass_list(&self) -> Vec<&dyn Pass> {
        self.passes.iter().map(Box::as_ref).collect()
    }

    /// Compares its two programs, if it has two.
    pub fn compare(&self) -> Result<Option<Report>, Error> {
        match &self.after {
            Some((after, device)) => diff(&self.program, after, device, &self.options).map(Some),
            None if self.passes.is_empty() => Ok(None),
            None => check(&self.program, &self.pass_list(), &self.options).map(Some),
        }
    }

    /// Its second program or, if it has none, its only one.
    pub fn last_program(&self) -> Result<(Program, Device), Error> {
        let lowered = lanesim_lower::lower(&self.program, &self.options.device, &self.pass_list())?.pop();
        Ok(lowered
            .or_else(|| self.after.clone())
            .unwrap_or_else(|| (self.program.clone(), self.options.device.clone())))
    }

    /// The first of `shows` that the last program's listing does not have after those before it.
    fn not_shown(&self) -> Result<Option<String>, Error> {
        let listing = Listing::new(&self.last_program()?.0).to_string();
        let (mut rest, mut place) = (listing.as_str(), String::new());
        for text in &self.shows {
            match rest.split_once(text.as_str()) {
                Some((_, after)) => (rest, place) = (after, format!(" after `{text}`")),
                None => return Ok(Some(format!("the program does not show `{text}`{place}:\n{listing}"))),
            }
        }
        Ok(None)
    }

    fn unmet_by(&self, report: &Report) -> Vec<String> {
        let found = match (&report.counterexample, report.verdict) {
            (Some(found), _) => Expect::Refuted(found.reason.to_owned()),
            (_, Verdict::Agree) => Expect::Agree,
            _ => Expect::Inconclusive,
        };
        let mut failures = Vec::new();
        failures
            .extend((found != self.expect).then(|| format!("expected {:?}, found {found:?}", self.expect)));
        // Agreement with a pass that did nothing shows nothing, so it has to be asked for.
        match (report.changed, self.changed.unwrap_or(true)) {
            (Some(false), true) if self.changed.is_some() || self.expect == Expect::Agree => {
                failures.push(
                    "the passes changed nothing; if that is the point, say `changed: false`".to_owned(),
                );
            }
            (Some(true), false) => failures.push("the passes changed the program".to_owned()),
            _ => {}
        }
        failures
    }

    /// Runs the last program once at each subgroup size.
    fn run_last(&self, replay: &mut Replay, bless: bool) -> Result<(), Error> {
        let wrong = |why: String| Error::in_file(&self.path, why);
        let (program, device) = self.last_program()?;
        let interface = Interface::new(&[&program]);
        let options = sim::Options { device, counters: true, races: true, ..sim::Options::default() };
        let executable = Executable::new(&program, options).map_err(|why| wrong(why.to_string()))?;
        let suited = self.options.suited_to([&program]);
        let sizes =
            if self.options.subgroup_sizes.is_empty() { &suited.sizes()[..1] } else { self.options.sizes() };
        for &size in sizes {
            let options = Options { subgroup_sizes: vec![size], ..self.options.clone() };
            let Execution { inputs, run, .. } =
                execute(&executable, &options).map_err(|why| wrong(why.to_string()))?;
            let (fault, observed) =
                (run.race.as_ref().or(run.fault.as_ref()), Observed { run: &run, inputs: &inputs });
            replay.account.extend(fault.map(|fault| describe_fault(&program, fault) + "\n"));
            let failures = match (&self.expect, fault.map(|fault| fault.rule.name())) {
                (Expect::Fault(expected), Some(found)) if expected == found => Vec::new(),
                (Expect::Fault(expected), found) => {
                    vec![format!("expected the fault `{expected}`, found {}", found.unwrap_or("none"))]
                }
                (_, Some(found)) => vec![format!("the program breaks the rule `{found}`")],
                (_, None) => {
                    let departures = self.departures(&interface, observed).map_err(wrong)?;
                    if bless && !departures.is_empty() && size == sizes[0] && replay.failures.is_empty() {
                        self.bless(&interface, observed)?;
                        replay.blessed = true;
                        return Self::load(&self.path)?.run_last(replay, false);
                    }
                    departures
                }
            };
            replay
                .failures
                .extend(failures.into_iter().map(|failure| format!("at subgroup size {size}: {failure}")));
        }
        Ok(())
    }
}
