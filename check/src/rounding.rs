//! Decides whether legal rearrangement of floats explains a mismatch.
//!
//! No fixed tolerance can: cancellation makes the legal gap unbounded. So both programs run again and again
//! with each inexact result moved within its allowed error, and a difference stands only if the two spreads of
//! results stay clearly apart. In the original, an infinity or a NaN in such arithmetic gives poison.

use lanesim_ir::{Number, Scalar, Stage};
use lanesim_sim::{Jitter, Run, Settings};

use crate::Error;
use crate::judge::{Case, Doubt, Finding, Findings, Outcome};
use crate::observed::{Difference, Observed};

/// Runs of each program. One rounding at a threshold escapes them all once in 2 to this power.
const RUNS: u64 = 24;
/// How many times their own widths two spreads must be apart.
const CLEARANCE: f64 = 2.0;
/// A spread wider than this fraction of its values says too little to count as compared.
const WIDE: f64 = 1.0 / 64.0;

/// The least and the greatest value that one program gave.
#[derive(Clone, Copy, Default)]
struct Spread {
    range: Option<(f64, f64)>,
    /// Whether it was ever poison or NaN.
    was_poison: bool,
    was_nan: bool,
}

impl Spread {
    fn add(&mut self, value: Option<f64>) {
        match value {
            None => self.was_poison = true,
            Some(value) if value.is_nan() => self.was_nan = true,
            Some(value) => {
                self.range =
                    Some(self.range.map_or((value, value), |(low, high)| (low.min(value), high.max(value))))
            }
        }
    }

    fn width(self) -> f64 {
        self.range.filter(|(low, high)| low != high).map_or(0.0, |(low, high)| high - low)
    }
}

/// A difference that nothing has explained yet.
struct Suspect {
    difference: Difference,
    spreads: [Spread; 2],
}

impl Suspect {
    fn add(&mut self, runs: [Observed<'_>; 2]) {
        for (spread, run) in self.spreads.iter_mut().zip(runs) {
            spread.add(match self.difference {
                Difference::Discard(invocation) => Some(run.is_discarded(invocation).into()),
                Difference::At(spot) => run.read(spot).map(Number::to_f64),
            });
        }
    }

    /// `Some` once it is explained, saying whether the explanation is narrow enough to count as a comparison.
    fn explanation(&self) -> Option<bool> {
        let [before, after] = self.spreads;
        let (Some(expected), Some(found)) = (before.range, after.range) else {
            return (before.was_poison || (before.was_nan && after.was_nan)).then_some(false);
        };
        let size = expected.0.abs().max(expected.1.abs());
        // A constant that the compiler folded is not jittered, but was rounded in its own way.
        let last_places = match self.difference {
            Difference::At(spot) if before.width() + after.width() > 0.0 => 4.0 * size * epsilon(spot.scalar),
            _ => 0.0,
        };
        let gap = (found.0 - expected.1).max(expected.0 - found.1);
        let is_integer_clash = before.width() + after.width() == 0.0 && self.needs_more_than_f64();
        let is_close = expected == found || gap <= CLEARANCE * (before.width() + after.width()) + last_places;
        let is_fragile = before.was_poison || after.was_poison || after.was_nan;
        ((is_close && !is_integer_clash) || is_fragile)
            .then_some(!is_fragile && before.width() <= WIDE * size)
    }

    /// Two 64-bit integers can differ and still be the same `f64`.
    fn needs_more_than_f64(&self) -> bool {
        matches!(self.difference, Difference::At(spot) if spot.scalar.is_integer() && spot.scalar.bits() == 64)
    }
}

fn epsilon(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F16 => 1.0 / 1024.0,
        Scalar::F32 => f32::EPSILON.into(),
        Scalar::F64 => f64::EPSILON,
        _ => 0.0,
    }
}

pub(crate) fn judge(case: &Case<'_>, plain: [Observed<'_>; 2], findings: Findings) -> Result<Outcome, Error> {
    judge_sides([case, case], plain, findings)
}

/// As [`judge`], with settings of its own for each program.
pub(crate) fn judge_sides(
    cases: [&Case<'_>; 2],
    plain: [Observed<'_>; 2],
    findings: Findings,
) -> Result<Outcome, Error> {
    let run = |which: usize, seed: Option<u64>| -> Result<Run, Error> {
        let Case { pair, trial, settings } = *cases[which];
        // OpenCL, unlike Vulkan, promises infinities and NaNs.
        let finite = which == 0 && pair.interface.stage != Stage::Kernel;
        let settings = Settings { jitter: Jitter { seed, finite }, ..settings };
        pair.jittered()[which].run(&trial.inputs, settings).map_err(Error::input)
    };
    let is_clean = |run: &Run| run.fault.is_none() && run.race.is_none();
    // A seed of its own for each, so that their errors do not move together.
    let both = |round: u64| {
        Ok::<_, Error>([run(0, (round > 0).then_some(round))?, run(1, (round > 0).then_some(!round))?])
    };
    let differences = match findings {
        Findings::Differences(differences) => differences,
        Findings::Fault(fault) => {
            for round in 0..=RUNS {
                let [before, after] = both(round)?;
                if !is_clean(&before) || is_clean(&after) {
                    return Ok(Outcome::Undecided(Doubt::Rounding));
                }
            }
            return Ok(Outcome::Refuted(Finding::Fault(fault)));
        }
    };
    let mut suspects: Vec<Suspect> = differences
        .into_iter()
        .map(|difference| Suspect { difference, spreads: Default::default() })
        .collect();
    let mut compared = plain[0].evidence();
    for round in 0..=RUNS {
        let runs = both(round)?;
        if !runs.iter().all(is_clean) {
            return Ok(Outcome::Undecided(Doubt::Rounding));
        }
        let observed = [0, 1].map(|which| Observed { run: &runs[which], ..plain[which] });
        suspects.retain_mut(|suspect| {
            suspect.add(observed);
            let explanation = suspect.explanation();
            compared = compared.saturating_sub((explanation == Some(false)).into());
            explanation.is_none()
        });
        if suspects.is_empty() {
            return Ok(Outcome::Agrees(compared));
        }
    }
    Ok(Outcome::Refuted(Finding::at(suspects[0].difference, plain)))
}
