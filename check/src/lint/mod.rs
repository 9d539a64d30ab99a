//! Finds one program's own hazards, each with an input that shows it.
//!
//! A hazard is a rule broken, or poison that reaches a result, for a reason that valid inputs would not remove.
//! An index out of range, a division by zero or the root of a negative number says only that the random input
//! was not one that the program is meant for: the trial is void, and the next ones are drawn better.

mod inspect;
mod origin;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lanesim_ir::{Inst, Program};
use lanesim_sim::Rule;
use rayon::prelude::*;
use serde::Serialize;

use self::inspect::{Inspection, Inspector, Sighting};
use crate::campaign::places;
use crate::inputs::{Drawer, Interface, Lessons, Trial, Variety};
use crate::report::{list, row};
use crate::{Error, Options, Place, Verdict, describe_fault};

const DEFAULT_TRIALS: u32 = 200;
const FEWEST_TRIALS: u32 = 12;
const ROUND: u64 = 12;
/// By default trials stop early, once they have done about this many operations on a lane.
const WORK: u64 = 300_000_000;

/// One hazard.
#[derive(Clone, Debug, Serialize)]
pub struct Hazard {
    /// Its kind: `missing-mark`, `misplaced-mark`, `split-quad`, `inactive-lane`, `undefined-value`,
    /// `unwritten-output`, or the name of the rule that is broken.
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
    let pins = options.given.resolve(&interface).map_err(Error::Input)?;
    let wanted = options.trials.unwrap_or(DEFAULT_TRIALS).max(1);
    let (mut report, mut lessons, mut coverage) = (Lint::default(), Lessons::default(), Vec::new());
    let mut found: BTreeMap<(Inst, &str), Hazard> = BTreeMap::new();
    // What happens by chance, with how many trials it happened in.
    let mut chances: BTreeMap<(Inst, &str), (u32, Trial, Sighting)> = BTreeMap::new();
    let (mut attempts, mut work, mut fruitless, mut last_void) = (0, 0, 0, None);
    let mut inspector = Inspector::new(program, &interface, options, &found, &lessons)?;
    while report.trials < wanted && fruitless < 8 && attempts < 600 + 8 * u64::from(wanted) {
        if options.trials.is_none()
            && work > if report.trials >= 2 * FEWEST_TRIALS { WORK } else { 16 * WORK }
        {
            break;
        }
        let drawer = Drawer {
            interface: &interface,
            lessons: &lessons,
            pins: &pins,
            seed: options.seed,
            subgroup_sizes: options.sizes(),
            variety: Variety::Natural,
        };
        let inspect = |trial: Trial| inspector.inspect(&trial).map(|inspection| (trial, inspection));
        let round: Vec<_> = (attempts..attempts + ROUND)
            .into_par_iter()
            .map(|number| inspect(drawer.trial(number)))
            .collect();
        let (known, valid, sample, mut voids) =
            (found.len(), report.trials, drawer.trial(0).inputs, Vec::new());
        attempts += ROUND;
        for inspected in round {
            let (trial, Inspection { sightings, fault, coverage: reached, work: spent }) = inspected?;
            if report.trials == wanted {
                break;
            }
            work += spent;
            coverage.resize(reached.len(), false);
            coverage.iter_mut().zip(reached).for_each(|(ever, now)| *ever |= now);
            for sighting in sightings {
                let key = (sighting.inst, sighting.kind);
                if sighting.is_by_chance {
                    chances.entry(key).or_insert((0, trial.clone(), sighting)).0 +=
                        u32::from(fault.is_none());
                } else {
                    found.entry(key).or_insert_with(|| inspector.hazard(options, trial.clone(), sighting));
                }
            }
            report.trials += u32::from(fault.is_none());
            voids.extend(
                fault.filter(|fault| !matches!(fault.rule, Rule::DivergentHandle { needs_mark: true, .. })),
            );
        }
        let has_learnt =
            voids.len() as u32 * 4 > report.trials - valid && lessons.learn(program, &voids, &sample);
        let has_changed = has_learnt || found.len() > known;
        if has_changed {
            inspector = Inspector::new(program, &interface, options, &found, &lessons)?;
        }
        fruitless = if has_changed || report.trials > valid { 0 } else { fruitless + 1 };
        last_void = voids.pop().or(last_void);
    }
    let is_thin = report.trials < wanted.min(FEWEST_TRIALS);
    for (key, (count, trial, sighting)) in chances {
        // A fault that no trial escaped has a count of zero, as do the valid trials.
        if count == report.trials && (count == 0 || !is_thin) {
            found.insert(key, inspector.hazard(options, trial, sighting));
        }
    }
    let mut missed: BTreeSet<Inst> = inspector.plain.reachable().collect();
    inspector.plain.reached(&coverage).for_each(|inst| _ = missed.remove(&inst));
    (report.unreached, report.findings) = (places(program, &missed), found.into_values().collect());
    report.verdict = match last_void {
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
