//! Runs trials until there is a counterexample or enough evidence.

use std::collections::{BTreeMap, BTreeSet};

use lanesim_ir::text::Listing;
use lanesim_ir::{Inst, Program, Region};
use lanesim_sim::{Executable, Fault, Rule};
use rayon::prelude::*;

use crate::inputs::{Drawer, Trial, Variety};
use crate::judge::{Doubt, Finding, Judgement, Outcome, Pair};
use crate::report::locate;
use crate::schedule::Schedule;
use crate::{Counterexample, Coverage, Error, Options, Report, Verdict, describe_fault, shrink};

const DEFAULT_TRIALS: u32 = 1000;

#[derive(Default)]
struct Tally {
    report: Report,
    sizes: BTreeSet<u32>,
    coverage: [Vec<bool>; 2],
    doubts: BTreeMap<Doubt, u32>,
    race: Option<Fault>,
}

/// `is_lowering` says that the second program was made from the first, so that their handles correspond.
pub(crate) fn run(mut pair: Pair, options: &Options, is_lowering: bool) -> Result<Report, Error> {
    let (interface, mut tally) = (pair.interface.clone(), Tally::default());
    let mut schedule = Schedule::new(&interface, options, Variety::Wide, DEFAULT_TRIALS)?;
    tally.report.changed = is_lowering.then(|| !rewritten(&pair).is_empty() || texts_differ(&pair));
    while let Some(numbers) = schedule.next_round() {
        pair.step_limit = schedule.lessons.step_limit;
        let judgements = judge_until_refuted(&pair, schedule.drawer(), numbers.clone());
        for (number, judgement) in numbers.zip(judgements) {
            if schedule.is_complete() {
                break;
            }
            let judgement = judgement?;
            schedule.spend(judgement.work);
            match tally.add(judgement, options.sizes()[number as usize % options.sizes().len()]) {
                Outcome::Agrees(_) => schedule.valid += 1,
                Outcome::Undecided(_) => {}
                Outcome::Void(fault) => schedule.void(fault),
                Outcome::Refuted(finding) => {
                    let (trial, finding) = smallest(&pair, options, schedule.drawer().trial(number), finding);
                    tally.report.counterexample = Some(Counterexample::new(&pair, trial, &finding)?);
                    return Ok(tally.finish(&pair, &schedule));
                }
            }
        }
        schedule.end_round(pair.executables[0].program(), false);
        if schedule.lessons.needs_robust_images && !pair.executables[0].options().device.robust_image_access {
            pair.make_images_robust();
        }
    }
    Ok(tally.finish(&pair, &schedule))
}

/// The judgements of a round, at least up to its first refutation.
fn judge_until_refuted(
    pair: &Pair,
    drawer: Drawer<'_>,
    numbers: std::ops::Range<u64>,
) -> Vec<Result<Judgement, Error>> {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    let first = AtomicU64::new(u64::MAX);
    let judge = |number: u64| {
        let judgement = (number < first.load(Relaxed)).then(|| pair.judge(&drawer.trial(number)))?;
        if matches!(judgement, Err(_) | Ok(Judgement { outcome: Outcome::Refuted(_), .. })) {
            first.fetch_min(number, Relaxed);
        }
        Some(judgement)
    };
    numbers
        .into_par_iter()
        .map(judge)
        .collect::<Vec<_>>()
        .into_iter()
        .map_while(|judgement| judgement)
        .collect()
}

/// Shrinks a refuting trial, keeping the reason and, if it showed, what hardware makes of a divergent handle.
fn smallest(pair: &Pair, options: &Options, trial: Trial, finding: Finding) -> (Trial, Finding) {
    let is_divergent = matches!(&finding, Finding::Fault(Fault { rule: Rule::DivergentHandle { .. }, .. }));
    let (reason, has_symptom) = (finding.reason(), is_divergent && pair.symptom(&trial).is_some());
    shrink::shrink(&pair.interface, options.sizes(), (trial, finding), &|trial| match pair.judge(trial) {
        Ok(Judgement { outcome: Outcome::Refuted(finding), work, .. }) => {
            let is_same = finding.reason() == reason && (!has_symptom || pair.symptom(trial).is_some());
            (is_same.then_some(finding), work)
        }
        other => (None, other.map_or(0, |judgement| judgement.work)),
    })
}

fn texts_differ(pair: &Pair) -> bool {
    let [before, after] = pair.executables.each_ref().map(|executable| executable.program().to_string());
    before != after
}

/// The instructions of a pass's output that are new, changed, or no longer where they were.
fn rewritten(pair: &Pair) -> Vec<Inst> {
    let [before, after] = pair.executables.each_ref().map(Executable::program);
    let neighbours = |program: &Program| -> BTreeSet<(Region, Option<Inst>, Inst)> {
        let regions = program.all_regions().into_iter().map(|region| (region, &program[region].insts));
        let pairs = regions.flat_map(|(region, insts)| {
            let previous = [None].into_iter().chain(insts.iter().copied().map(Some));
            previous.zip(insts).map(move |(previous, &inst)| (region, previous, inst))
        });
        pairs.collect()
    };
    let known = neighbours(before);
    let is_rewritten =
        |place: &(_, _, Inst)| !known.contains(place) || before.get(place.2) != Some(&after[place.2]);
    neighbours(after).into_iter().filter(is_rewritten).map(|(.., inst)| inst).collect()
}

impl Tally {
    fn add(&mut self, judgement: Judgement, subgroup_size: u32) -> Outcome {
        let Judgement { outcome, counters, coverage, race, .. } = judgement;
        match outcome {
            Outcome::Void(_) => self.report.voided += 1,
            Outcome::Undecided(doubt) => {
                self.report.undecided += 1;
                *self.doubts.entry(doubt).or_default() += 1;
            }
            Outcome::Agrees(_) | Outcome::Refuted(_) => {
                self.report.trials += 1;
                self.report.compared += if let Outcome::Agrees(compared) = outcome { compared } else { 0 };
                self.sizes.insert(subgroup_size);
                self.race = self.race.take().or(race);
                for which in 0..2 {
                    self.report.counters[which] += counters[which];
                    self.coverage[which].resize(coverage[which].len(), false);
                    self.coverage[which]
                        .iter_mut()
                        .zip(&coverage[which])
                        .for_each(|(ever, now)| *ever |= now);
                }
            }
        }
        outcome
    }

    fn finish(self, pair: &Pair, schedule: &Schedule<'_>) -> Report {
        let mut report = self.report;
        report.subgroup_sizes = self.sizes.into_iter().collect();
        let [original, _] = pair.executables.each_ref().map(Executable::program);
        let mut missed: [BTreeSet<Inst>; 2] = Default::default();
        for (which, executable) in pair.executables.iter().enumerate() {
            missed[which] = executable.reachable().collect();
            let total = missed[which].len();
            executable.reached(&self.coverage[which]).for_each(|inst| _ = missed[which].remove(&inst));
            report.coverage[which] = Coverage {
                total,
                reached: total - missed[which].len(),
                unreached: places(executable.program(), &missed[which]),
            };
        }
        if let Some(race) = &self.race {
            report.notes.push(format!(
                "The original has a data race, so the memory that it touches was not compared:\n{}",
                describe_fault(original, race)
            ));
        }
        if schedule.lessons.needs_robust_images {
            report.notes.push(
                "The original goes outside its images, so both programs ran with robust image access."
                    .to_owned(),
            );
        }
        let untested: BTreeSet<Inst> = match report.changed {
            Some(_) => rewritten(pair).into_iter().filter(|inst| missed[1].contains(inst)).collect(),
            None => BTreeSet::new(),
        };
        let doubt = self.doubts.iter().max_by_key(|(_, count)| **count).map(|(doubt, _)| *doubt);
        let is_doubtful = report.undecided > report.trials || self.doubts.contains_key(&Doubt::OutOfSteps);
        report.why = match (doubt, &schedule.last_void) {
            _ if report.counterexample.is_some() => None,
            (Some(doubt), _) if is_doubtful && (schedule.is_thin() || doubt == Doubt::OutOfSteps) => Some(explain(doubt).to_owned()),
            _ if self.doubts.contains_key(&Doubt::OutOfSteps) => Some(explain(Doubt::OutOfSteps).to_owned()),
            (_, Some(void)) if schedule.is_thin() => Some(format!(
                "too few trials were valid, because the original faults:\n{}\nGive it inputs that it is meant for, in a scenario's `inputs`.",
                describe_fault(original, void)
            )),
            _ if schedule.is_thin() => Some("too few trials were valid".to_owned()),
            _ if report.compared == 0 && report.changed != Some(false) => Some(
                "the original gave no defined result to compare. Store one, or give inputs that reach a store, in a scenario's `inputs`.".to_owned(),
            ),
            _ if !untested.is_empty() => Some(format!(
                "rewritten code never ran: {}. Give inputs that reach it, in a scenario's `inputs`.",
                places(pair.executables[1].program(), &untested).join(", ")
            )),
            _ => None,
        };
        report.verdict = match (&report.counterexample, &report.why) {
            (Some(_), _) => Verdict::Refuted,
            (_, Some(_)) => Verdict::Inconclusive,
            _ => Verdict::Agree,
        };
        report
    }
}

fn explain(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::OutOfSteps => {
            "the second program ran out of steps where the original did not. It may never end."
        }
        Doubt::AtomicOrder => {
            "the programs' atomics do not correspond, and the original's path depends on their order."
        }
        Doubt::Rounding => {
            "the programs differ, but rounding alone could change the path that they take. Give narrower inputs."
        }
    }
}

/// Where some instructions are: their source lines or, with none, the first of each run of them.
pub(crate) fn places(program: &Program, insts: &BTreeSet<Inst>) -> Vec<String> {
    if insts.is_empty() {
        return Vec::new();
    }
    let (listing, mut places, mut follows) = (Listing::new(program), Vec::new(), false);
    for inst in program.all_insts().filter(|&inst| !program[inst].op.is_terminator()) {
        if insts.contains(&inst) && !follows {
            places.push(locate(program, inst).unwrap_or_else(|| format!("`{}`", listing.inst(inst))));
        }
        follows = insts.contains(&inst);
    }
    places.dedup();
    places
}
