//! Tests a pass, a tool or a driver on generated programs, and reduces what it fails on.
//!
//! A program depends on the seed and its number alone, and results are read in the order of the numbers. So a
//! campaign of a given number of programs gives one answer at any thread count, and its shards share no program.

mod drivers;
mod found;
mod subject;
mod summary;
mod tool;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::prelude::*;

pub use self::drivers::Drivers;
pub use self::found::{Found, instructions};
pub use self::subject::Subject;
pub(crate) use self::subject::{Bench, Built, Failure, Outcome, Refusal};
pub use self::summary::Summary;
pub use self::tool::Tool;
use crate::generate::{Generated, Theme, generate};
use crate::inputs::{Dice, Drawer, Lessons, Variety};
use crate::judge::Doubt;
use crate::reduce::{Case, smallest};
use crate::{Error, Given, Options};

/// The programs of each theme on which a pass is asked whether it has anything to do.
const PILOTS: u64 = 24;
/// How long a round should take: progress is reported between rounds.
const ROUND: Duration = Duration::from_millis(200);
/// After this many reductions have ended in one group, a program that has its operations is taken to belong to it.
const CONFIRMATIONS: u32 = 3;

/// What a campaign is to do. It ends at the first of its limits.
#[derive(Clone, Debug)]
pub struct Campaign {
    /// The seed, the device and the subgroup sizes. `trials` is for each program.
    pub options: Options,
    /// How many programs there are, in all shards together.
    pub programs: Option<u64>,
    /// How long to search. A reduction that has begun is finished.
    pub time: Option<Duration>,
    /// `(k, n)`: the programs whose numbers leave `k` when divided by `n`.
    pub shard: (u64, u64),
    /// Whether to search on after a finding.
    pub keep_going: bool,
}

/// A thousand programs, up to the first finding.
impl Default for Campaign {
    fn default() -> Self {
        Self {
            options: Options::default(),
            programs: Some(1000),
            time: None,
            shard: (0, 1),
            keep_going: false,
        }
    }
}

/// Runs a campaign to its end.
pub fn fuzz(subject: Subject<'_>, campaign: &Campaign) -> Result<Summary, Error> {
    fuzz_with(subject, campaign, &AtomicBool::new(false), |_| Ok(()))
}

/// As [`fuzz`], showing the summary so far to `progress` several times a second and after each new finding.
/// Setting `stop` ends the campaign, with what it has found.
pub fn fuzz_with(
    subject: Subject<'_>,
    campaign: &Campaign,
    stop: &AtomicBool,
    mut progress: impl FnMut(&Summary) -> Result<(), Error>,
) -> Result<Summary, Error> {
    let (start, (shard, shards)) = (Instant::now(), campaign.shard);
    if shard >= shards || matches!(subject, Subject::Fixed(..)) {
        return Err(Error::input("a campaign needs a shard that exists, and a pass, a tool or a driver"));
    }
    let search = Search { subject, options: &campaign.options, weights: weights(subject, &campaign.options) };
    let is_over = || stop.load(Relaxed) || campaign.time.is_some_and(|time| start.elapsed() >= time);
    let mut numbers = (shard..campaign.programs.unwrap_or(u64::MAX)).step_by(shards as usize);
    let (mut summary, mut groups) = (Summary::new(subject), Vec::<Group>::new());
    let mut size = rayon::current_num_threads();
    'search: while !is_over() {
        let (round, began): (Vec<u64>, _) = (numbers.by_ref().take(size).collect(), Instant::now());
        if round.is_empty() {
            break;
        }
        // Ctrl-C reaches a tool too, and its death is then no finding.
        let examine =
            |&number: &u64| (!is_over()).then(|| search.examine(number)).filter(|_| !stop.load(Relaxed));
        let results: Vec<_> = round.par_iter().map(examine).collect();
        size = if began.elapsed() < ROUND / 2 { size * 2 } else { size };
        for (result, number) in results.into_iter().map_while(|result| result).zip(round) {
            let (tally, case) = result?;
            summary.add(tally);
            if let Some(case) = case {
                search.file(*case, number, &mut groups, &mut summary.findings, stop)?;
                progress(summary.at(start.elapsed()))?;
                if !campaign.keep_going || is_over() {
                    break 'search;
                }
            }
        }
        progress(summary.at(start.elapsed()))?;
    }
    summary.at(start.elapsed());
    Ok(summary)
}

/// How often to draw each of the subject's themes. A pass mostly gets those in which it finds most to change.
fn weights(subject: Subject<'_>, options: &Options) -> Vec<u32> {
    let (themes, dialect) = (subject.dialect().themes(), subject.dialect());
    let Subject::Passes(passes) = subject else {
        return themes.iter().map(|&theme| if theme == Theme::General { 6 } else { 1 }).collect();
    };
    let changes = |&theme: &Theme| {
        let programs =
            (0..PILOTS).map(|pilot| generate(theme, dialect, options.seed, u64::MAX - pilot).program);
        let is_changed =
            |program: &_| subject::lower(passes, program, &options.device).map_or(true, |made| made.2);
        1 + programs.filter(is_changed).count().pow(3) as u32 / 128
    };
    themes.par_iter().map(changes).collect()
}

/// Findings of one kind whose reduced programs have the same operations.
struct Group {
    kind: String,
    operations: BTreeSet<&'static str>,
    reductions: u32,
}

struct Search<'a> {
    subject: Subject<'a>,
    options: &'a Options,
    weights: Vec<u32>,
}

impl Search<'_> {
    /// Generates one program and tests the subject on it.
    fn examine(&self, number: u64) -> Result<(Summary, Option<Box<Case>>), Error> {
        let Self { subject, options, .. } = *self;
        let mut dice = Dice::new(options.seed.rotate_left(32) ^ 1, number);
        let theme = subject.dialect().themes()[dice.weighted(&self.weights)];
        let Generated { program, groups } = generate(theme, subject.dialect(), options.seed, number);
        let lessons = Lessons::default();
        let mut tally =
            Summary { programs: 1, generated: instructions(&program) as u64, ..Summary::default() };
        let bench = match subject.build(&program, options, lessons.step_limit)? {
            Built::Ready(bench) => bench,
            Built::Unsupported(why) => return Ok((tally.skipped(why), None)),
        };
        tally.changed = bench.changed.into();
        let interface = &bench.pair.interface;
        let drawer = Drawer {
            interface,
            lessons: &lessons,
            pins: &Given { groups, ..Given::default() }
                .resolve(interface, crate::limits::TRIAL_BYTES)
                .map_err(Error::Input)?,
            seed: options.seed,
            subgroup_sizes: &bench.sizes(subject, options),
            variety: Variety::Natural,
        };
        // Starting a tool costs as much as many trials. Other subjects are better served by more programs.
        let trials = options.trials.unwrap_or(if matches!(subject, Subject::Tool(_)) { 12 } else { 1 });
        for trial in (dice.bits() >> 1..).take(trials as usize) {
            let trial = drawer.trial(trial);
            let attempt = bench.attempt(subject, &trial)?;
            match attempt.outcome {
                _ if attempt.races => tally.voided += 1,
                Outcome::Void => tally.voided += 1,
                Outcome::Agrees(compared) => {
                    (tally.trials, tally.compared) = (tally.trials + 1, tally.compared + compared)
                }
                Outcome::Undecided(doubt) => {
                    tally.undecided += 1;
                    tally.unfinished += u64::from(doubt == Doubt::OutOfSteps);
                }
                Outcome::Unsupported(why) => return Ok((tally.skipped(why), None)),
                Outcome::Fails(failure) => {
                    tally.trials += 1;
                    return Ok((
                        tally,
                        Some(Box::new(Case { program, trial, kind: failure.kind(), failure })),
                    ));
                }
            }
        }
        Ok((tally, None))
    }

    /// Counts a failure with those like it, keeping the smallest of them.
    fn file(
        &self,
        case: Case,
        number: u64,
        groups: &mut Vec<Group>,
        findings: &mut Vec<Found>,
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        let (kind, operations) = (case.kind.clone(), found::operations(&case.program));
        let is_known = |group: &Group| {
            group.kind == kind && group.reductions >= CONFIRMATIONS && group.operations.is_subset(&operations)
        };
        if let Some(known) = groups.iter().position(is_known) {
            findings[known].count += 1;
            return Ok(());
        }
        let found = Found { number: Some(number), ..smallest(case, self.subject, self.options, stop)? };
        let operations = found::operations(&found.program);
        // A message names its cause. A wrong result does not, so there the operations tell causes apart.
        let has_message = kind != found.reason;
        let is_same =
            |group: &Group| group.kind == kind && (has_message || group.operations.is_subset(&operations));
        let Some(known) = groups.iter().position(is_same) else {
            let operations = if has_message { BTreeSet::new() } else { operations };
            groups.push(Group { kind, operations, reductions: 1 });
            findings.push(found);
            return Ok(());
        };
        groups[known].reductions += 1;
        let count = findings[known].count + 1;
        if found.instructions < findings[known].instructions {
            findings[known] = found;
        }
        findings[known].count = count;
        Ok(())
    }
}
