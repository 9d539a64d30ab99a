//! What a campaign has done, as data and as text.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::{Found, Subject};
use crate::Verdict;
use crate::report::row;

/// The most reasons for skipping a program that are told apart.
const REASONS: usize = 8;

/// The result of a campaign.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Summary {
    /// `refuted` with a finding; `inconclusive` if the campaign shows too little.
    pub verdict: Verdict,
    /// Why it is inconclusive.
    pub why: Option<&'static str>,
    /// Programs that were generated.
    pub programs: u64,
    /// Their instructions, all together.
    pub generated: u64,
    /// The programs that the subject changed or, if it is a driver, was given.
    pub changed: u64,
    /// The programs that were skipped, by the feature that lanesim or the subject lacks.
    pub unsupported: BTreeMap<String, u64>,
    /// Trials that were valid and decided.
    pub trials: u64,
    /// Trials in which the generated program had undefined behaviour.
    pub voided: u64,
    /// Valid trials that showed nothing either way.
    pub undecided: u64,
    /// Those of them in which the second program ran out of steps.
    pub unfinished: u64,
    /// Defined results that were compared.
    pub compared: u64,
    /// How long it has taken, with reductions.
    pub seconds: f64,
    /// The smallest of each group of failures, in the order of discovery.
    pub findings: Vec<Found>,
    #[serde(skip)]
    pub(super) is_of_driver: bool,
}

impl Summary {
    pub(super) fn new(subject: Subject<'_>) -> Self {
        Self { is_of_driver: matches!(subject, Subject::Driver(_)), ..Self::default() }
    }

    pub(super) fn skipped(self, why: String) -> Self {
        // What follows in brackets is the place, which would make every reason another.
        let feature = why.split(" (").next().unwrap_or_default().to_owned();
        Self { changed: 0, unsupported: [(feature, 1)].into(), ..self }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.programs += other.programs;
        self.generated += other.generated;
        self.changed += other.changed;
        self.trials += other.trials;
        self.voided += other.voided;
        self.undecided += other.undecided;
        self.unfinished += other.unfinished;
        self.compared += other.compared;
        for (why, count) in other.unsupported {
            let has_room = self.unsupported.len() < REASONS || self.unsupported.contains_key(&why);
            *self.unsupported.entry(if has_room { why } else { "other reasons".to_owned() }).or_default() +=
                count;
        }
    }

    /// Brings the time and the verdict up to date.
    pub(super) fn at(&mut self, elapsed: Duration) -> &Self {
        self.seconds = elapsed.as_secs_f64();
        self.why = match self {
            _ if !self.findings.is_empty() => None,
            Self { compared: 0, .. } => Some("no defined result was compared"),
            Self { changed: 0, .. } => Some("no program was changed"),
            Self { unfinished: 1.., .. } => Some("a changed program ran out of steps, and may never end"),
            _ if self.voided + self.undecided > self.trials => Some("most trials showed nothing"),
            _ => None,
        };
        self.verdict = match self.why {
            _ if !self.findings.is_empty() => Verdict::Refuted,
            Some(_) => Verdict::Inconclusive,
            None => Verdict::Agree,
        };
        self
    }

    /// Programs a second, on all threads together.
    pub fn rate(&self) -> f64 {
        self.programs as f64 / self.seconds.max(f64::EPSILON)
    }

    /// For tests.
    ///
    /// # Panics
    ///
    /// With each finding, unless the verdict is `agree`.
    #[track_caller]
    pub fn assert_agrees(&self) {
        let findings = || self.findings.iter().map(|found| format!("\n\n{found}")).collect::<String>();
        assert!(self.verdict == Verdict::Agree, "{self}{}", findings());
    }
}

/// The totals, without the findings. The first line starts with the verdict.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verdict, programs, trials, voided, undecided, .. } = *self;
        let each = |count: u64| count as f64 / programs.max(1) as f64;
        match (self.why, self.findings.len()) {
            (Some(why), _) => write!(f, "{verdict}: {why}")?,
            (_, 0) => write!(f, "{verdict}: no finding in {programs} programs")?,
            (_, 1) => write!(f, "{verdict}: 1 finding in {programs} programs")?,
            (_, count) => write!(f, "{verdict}: {count} findings in {programs} programs")?,
        }
        let (size, seconds, rate) = (each(self.generated), self.seconds, self.rate());
        let text =
            format!("{programs} of {size:.0} instructions on average, in {seconds:.1} s: {rate:.0} a second");
        row(f, "programs", &text)?;
        if !self.is_of_driver {
            row(f, "changed", &format!("{} ({:.0}%)", self.changed, 100.0 * each(self.changed)))?;
        }
        row(f, "trials", &format!("{trials} valid, {voided} voided, {undecided} undecided"))?;
        row(f, "compared", &format!("{} defined results", self.compared))?;
        self.unsupported.iter().try_for_each(|(why, count)| row(f, "skipped", &format!("{count}: {why}")))
    }
}
