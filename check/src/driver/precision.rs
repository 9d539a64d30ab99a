//! Decides whether the precision that Vulkan asks for explains a driver's value.
//!
//! The simulator runs again and again, with each inexact result moved within its allowed error. A value stands as
//! a mismatch only if it stays clear of all that those runs gave.

use lanesim_ir::{Encoding, Number, Scalar};
use lanesim_sim::{self as sim, Class, Destination, Executable, Jitter, Run, Settings};

use super::leeway::{PLAIN_ROUNDS, ROUNDS, loosen, with_loose_clamps};
use super::{Comparison, Judge, Mismatch};
use crate::Error;
use crate::inputs::Spot;
use crate::observed::{Difference, allows};

/// A spread wider than this fraction of its values says too little to count as compared.
const WIDE: f64 = 1.0 / 8.0;

/// A value of the driver's that nothing has explained yet.
struct Suspect {
    spot: Spot,
    found: Number,
    /// The least and the greatest that the simulator gave; NaN before the first.
    range: [f64; 2],
}

impl Suspect {
    /// Takes one more of the simulator's values. `Some` once it is explained, saying whether narrowly.
    fn add(&mut self, value: Option<Number>, margin: f64) -> Option<bool> {
        let Some(number) = value else { return Some(false) };
        let (value, found) = (number.to_f64(), self.found.to_f64());
        let [low, high] = [self.range[0].min(value), self.range[1].max(value)];
        self.range = [low, high];
        let width = if low == high { 0.0 } else { high - low };
        // Two 64-bit integers can differ and still be the same `f64`.
        let is_inexact = number.scalar.is_float() || width > 0.0;
        let flushed = match number.scalar {
            Scalar::F16 => 0.5f64.powi(14),
            Scalar::F32 => f32::MIN_POSITIVE.into(),
            Scalar::F64 => f64::MIN_POSITIVE,
            _ => 0.0,
        };
        let reach = flushed + self.format_step() + if width.is_finite() { margin * width } else { 0.0 };
        let is_inside = is_inexact && (low - reach..=high + reach).contains(&found);
        (is_inside || allows(Some(number), Some(self.found)))
            .then_some(width <= WIDE * low.abs().max(high.abs()))
    }

    /// How far the next value of an image's format is. A store may round either way.
    fn format_step(&self) -> f64 {
        let Destination::Item(sim::Resource { class: Class::Image(_, format), .. }, _) =
            self.spot.destination
        else {
            return 0.0;
        };
        let bits = format.channel_bits()[self.spot.byte as usize / 4 % format.channel_bits().len()];
        let step = match format.encoding() {
            Encoding::Unorm => 1.0 / f64::from((1 << bits) - 1),
            Encoding::Snorm => 1.0 / f64::from((1 << (bits - 1)) - 1),
            // The narrow floats have five bits of exponent, and their denormals may be flushed.
            Encoding::Float if bits < 32 => {
                let size = self.range[1].abs().min(65536.0).max(self.found.to_f64().abs().min(65536.0));
                if size < 1.0 / 16384.0 { size } else { size / f64::from(1 << (bits.min(15) - 5)) }
            }
            _ => 0.0,
        };
        step * 1.001
    }
}

impl Judge<'_> {
    /// Counts what was compared, and lists the differences that precision does not explain.
    pub(super) fn weigh(
        &self,
        expected: &Run,
        differences: Vec<Difference>,
        settings: Settings<'_>,
        report: &mut Comparison,
    ) -> Result<(), Error> {
        let (expected, margin) = (self.observed(expected), self.trial.margin);
        let suspect = |difference| {
            let Difference::At(spot) = difference else { return None };
            Some(Suspect { spot, found: self.observed(self.found).read(spot)?, range: [f64::NAN; 2] })
        };
        let mut suspects: Vec<Suspect> = differences.into_iter().filter_map(suspect).collect();
        let (mut loose, mut has_faulted) = (0, false);
        let mut sift = |suspects: &mut Vec<Suspect>, run: &Run| {
            suspects.retain_mut(|suspect| {
                let explanation = suspect.add(self.observed(run).read(suspect.spot), margin);
                loose += if explanation == Some(false) { suspect.spot.scalar.words() as u64 } else { 0 };
                explanation.is_none()
            });
        };
        sift(&mut suspects, expected.run);
        for round in 1..=ROUNDS {
            if suspects.is_empty() {
                break;
            }
            let program = loosen(self.trial.program, self.trial.inputs, self.info.filter_bits, round);
            let races = settings.racy.is_some_and(|racy| !racy.is_empty())
                || !matches!(settings.atomics, sim::AtomicOrder::Natural);
            let options = sim::Options { jitter: true, races, ..self.executable.options().clone() };
            let jitter = Jitter { seed: Some(round.into()), finite: round > PLAIN_ROUNDS };
            let executable = Executable::new(&program, options).map_err(Error::input)?;
            let inputs = with_loose_clamps(self.trial.inputs, self.info.filter_bits, round);
            let run = executable.run(&inputs, Settings { jitter, ..settings }).map_err(Error::input)?;
            match run.fault {
                Some(_) => has_faulted = true,
                None => sift(&mut suspects, &run),
            }
        }
        (report.compared, report.loose) = (expected.evidence().saturating_sub(loose), loose);
        if has_faulted && !suspects.is_empty() {
            report.doubt = Some("the results differ, and other legal roundings make the program fault");
            return Ok(());
        }
        report.wrong = suspects.len() as u64;
        let describe = |&Suspect { spot, found, .. }: &Suspect| {
            let Destination::Item(resource, item) = spot.destination else { return None };
            let extent = self.trial.inputs.buffers.get(&resource)?.items.get(item as usize)?.extent;
            let place = self.interface.spot_name(spot, extent.map(|extent| extent.size));
            Some(Mismatch { place, expected: expected.read(spot)?, found })
        };
        report.mismatches = suspects.iter().filter_map(describe).take(Comparison::LISTED).collect();
        Ok(())
    }
}
