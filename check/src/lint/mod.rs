//! Finds one program's own hazards, each with an input that shows it.
//!
//! A hazard is a rule broken, or poison that reaches a result, for a reason that valid inputs would not remove.
//! An index out of range, a division by zero or the root of a negative number says only that the random input
//! was not one that the program is meant for: the trial is void, and the next ones are drawn better.

mod inspect;
mod origin;
mod reliance;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lanesim_ir::{Inst, Program};
use lanesim_sim::{Fault, Rule};
use rayon::prelude::*;
use serde::Serialize;

use self::inspect::{Inspection, Inspector, Sighting};
use crate::campaign::places;
use crate::inputs::{Interface, Trial, Variety};
use crate::report::{list, row};
use crate::schedule::Schedule;
use crate::{Error, Options, Place, Verdict, describe_fault};

const DEFAULT_TRIALS: u32 = 200;

/// One hazard.
#[derive(Clone, Debug, Serialize)]
pub struct Hazard {
    /// Its kind: `missing-mark`, `misplaced-mark`, `split-quad`, `inactive-lane`, `undefined-value`,
    /// `unwritten-output`, `early-reconvergence`, `helper-participation`, or the name of the rule that is broken.
    pub kind: &'static str,
    /// What is wrong, in a line.
    pub headline: String,
    /// The instruction.
    pub place: Place,
    /// The lanes.
    pub lanes: String,
    /// The subgroup size.
    pub subgroup_size: u32,
    /// Further facts, each with a label.
    pub details: Vec<(&'static str, String)>,
    /// The shrunk inputs that matter, a line for each.
    pub summary: Vec<String>,
}

/// The result of [`lint`].
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Lint {
    /// `Agree` for a clean program, and `Refuted` for one with hazards.
    pub verdict: Verdict,
    /// Trials that ran to their end.
    pub trials: u32,
    /// The hazards, in the order of the program.
    pub findings: Vec<Hazard>,
    /// Where each stretch of code that never ran starts.
    pub unreached: Vec<String>,
    /// Why the verdict is inconclusive.
    pub why: Option<String>,
}

/// Looks for hazards in a program.
pub fn lint(program: &Program, options: &Options) -> Result<Lint, Error> {
    let (interface, options) = (Interface::new(&[program]), &options.suited_to([program]));
    let mut schedule = Schedule::new(&interface, options, Variety::Natural, DEFAULT_TRIALS)?;
    let (mut report, mut coverage) = (Lint::default(), Vec::new());
    let mut found: BTreeMap<(Inst, &str), Hazard> = BTreeMap::new();
    // What happens by chance, with how many trials it happened in.
    let mut chances: BTreeMap<(Inst, &str), (u32, Trial, Sighting)> = BTreeMap::new();
    let mut inspector = Inspector::new(program, &interface, options, &found, &schedule.lessons)?;
    while let Some(numbers) = schedule.next_round() {
        let (drawer, known) = (schedule.drawer(), found.len());
        let inspect = |number| inspector.inspect(&drawer.trial(number));
        let round: Vec<_> = numbers.clone().into_par_iter().map(inspect).collect();
        for (number, inspection) in numbers.zip(round) {
            let Inspection { sightings, fault, coverage: reached, work } = inspection?;
            if schedule.is_complete() {
                break;
            }
            schedule.spend(work);
            coverage.resize(reached.len(), false);
            coverage.iter_mut().zip(reached).for_each(|(ever, now)| *ever |= now);
            let trial = || schedule.drawer().trial(number);
            for sighting in sightings {
                let key = (sighting.inst, sighting.kind);
                if sighting.is_by_chance {
                    chances.entry(key).or_insert_with(|| (0, trial(), sighting)).0 +=
                        u32::from(fault.is_none());
                } else {
                    found.entry(key).or_insert_with(|| inspector.hazard(options, trial(), sighting));
                }
            }
            match fault {
                None => schedule.valid += 1,
                Some(Fault { rule: Rule::DivergentHandle { needs_mark: true, .. }, .. }) => {}
                Some(fault) => schedule.void(fault),
            }
        }
        if schedule.end_round(program, found.len() > known) {
            inspector = Inspector::new(program, &interface, options, &found, &schedule.lessons)?;
        }
    }
    report.trials = schedule.valid;
    let is_thin = schedule.is_thin();
    for (key, (count, trial, sighting)) in chances {
        // A fault that no trial escaped has a count of zero, as do the valid trials.
        if count == report.trials && (count == 0 || !is_thin) {
            found.insert(key, inspector.hazard(options, trial, sighting));
        }
    }
    let mut missed: BTreeSet<Inst> = inspector.plain.reachable().collect();
    inspector.plain.reached(&coverage).for_each(|inst| _ = missed.remove(&inst));
    (report.unreached, report.findings) = (places(program, &missed), found.into_values().collect());
    if report.findings.is_empty() && !is_thin {
        report.findings = reliance::hazards(program, options, report.trials)?;
    }
    report.verdict = match schedule.last_void {
        _ if !report.findings.is_empty() => Verdict::Refuted,
        Some(void) if is_thin => {
            report.why =
                Some(format!("too few trials were valid, because {}", describe_fault(program, &void)));
            Verdict::Inconclusive
        }
        _ => Verdict::Agree,
    };
    Ok(report)
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.headline)?;
        self.place.rows(f)?;
        row(f, "lanes", &format!("{}, at subgroup size {}", self.lanes, self.subgroup_size))?;
        self.details.iter().try_for_each(|(label, text)| row(f, label, text))?;
        row(f, "inputs", &self.summary.join("\n"))
    }
}

/// The first line starts with `clean`, `inconclusive` or `found`.
impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.why, self.findings.len()) {
            (Some(why), _) => write!(f, "inconclusive: {why}")?,
            (_, 0) => write!(f, "clean: no hazard in {} trials", self.trials)?,
            (_, count) => write!(f, "found {count} hazard{}", if count == 1 { "" } else { "s" })?,
        }
        if !self.unreached.is_empty() {
            row(f, "missed", &list(self.unreached.iter().cloned()))?;
        }
        self.findings.iter().try_for_each(|hazard| write!(f, "\n\n{hazard}"))
    }
}
