//! Skips the taps of a motion blur where there is no motion.
//!
//! ```text
//! %centre = sample @scene, %uv
//! %near, %far = if %moving {
//!   %near = sample @scene, %uv - %motion
//!   %far = sample @scene, %uv - %motion * 2
//!   yield %near, %far
//! } else {
//!   %still = vec %centre
//!   yield %still, %still
//! }
//! ```
//!
//! With no motion each tap *is* the centre sample, so that is all that the pass substitutes. The averaging and
//! everything else still runs, and the result is the same bit for bit.
//!
//! `average` finds equal averages of samples, `motion` what separates their coordinates, `plan` whether the taps
//! can be brought together, and `rewrite` builds the gate. `flow` and `poison` are the facts that they share.

mod average;
mod flow;
mod motion;
mod plan;
mod poison;
mod rewrite;

use lanesim_ir::{Device, Program, keywords};

use crate::catalog::{Built, Given};
use crate::{FlawInfo, Pass, PassInfo};

/// The most samples in one blur. It bounds the work for each instruction, which keeps the pass linear.
const MOST_SAMPLES: usize = 64;

keywords! {
    /// A mistake that [`GateSamples`] can be told to make.
    pub enum GateSamplesFlaw "flaw" {
        BaseNotCompared "base-not-compared", OutputNotTraced "output-not-traced",
        WeightsNotChecked "weights-not-checked", NanIsStill "nan-is-still", FirstTapOnly "first-tap-only",
        EffectsGated "effects-gated", PerLaneGate "per-lane-gate",
    }
}

const fn flaw(flaw: GateSamplesFlaw, summary: &'static str) -> FlawInfo {
    FlawInfo { name: flaw.name(), summary }
}

pub(crate) const INFO: PassInfo = PassInfo {
    name: "gate-samples",
    summary: "Skips the taps of a motion blur where there is no motion.",
    options: &[],
    flaws: &[
        flaw(GateSamplesFlaw::BaseNotCompared, "a tap may be offset from another point than the centre"),
        flaw(
            GateSamplesFlaw::OutputNotTraced,
            "still lanes output the centre's colour, whatever the program does to the average",
        ),
        flaw(
            GateSamplesFlaw::WeightsNotChecked,
            "any weighted sum counts as an average, for which still lanes output the centre's colour",
        ),
        flaw(GateSamplesFlaw::NanIsStill, "the gate is an ordered comparison, so NaN motion skips the taps"),
        flaw(GateSamplesFlaw::FirstTapOnly, "the first tap's offset is taken to decide for all the others"),
        flaw(GateSamplesFlaw::EffectsGated, "stores and discards after the first tap are skipped with it"),
        flaw(GateSamplesFlaw::PerLaneGate, "each lane decides alone, although implicit LOD needs its quad"),
    ],
    build,
};

/// The `gate-samples` pass.
#[derive(Clone, Debug, Default)]
pub struct GateSamples {
    /// The mistake to make.
    pub flaw: Option<GateSamplesFlaw>,
}

impl GateSamples {
    fn has_flaw(&self, flaw: GateSamplesFlaw) -> bool {
        self.flaw == Some(flaw)
    }

    /// Whether a flaw makes still lanes output the centre itself, as IGC does.
    fn outputs_centre(&self) -> bool {
        matches!(self.flaw, Some(GateSamplesFlaw::OutputNotTraced | GateSamplesFlaw::WeightsNotChecked))
    }
}

fn build(_: &Given<'_>, flaw: Option<&str>) -> Built {
    Ok(Box::new(GateSamples { flaw: flaw.map(str::parse).transpose()? }))
}

impl Pass for GateSamples {
    fn name(&self) -> &str {
        INFO.name
    }

    fn run(&self, program: &mut Program, _: &Device) {
        let flow = flow::Flow::new(program);
        let mut planner = plan::Planner::new(self, &flow);
        // Last first, so that a whole blur takes its samples before a part of it can.
        for samples in average::averages(self, &flow).iter().rev() {
            planner.consider(samples);
        }
        let plans = planner.plans;
        rewrite::rewrite(self, program, &plans);
    }

    /// A third of three times the centre need not be the centre. That much is legal, and no part of the flaws.
    fn rearranges_floats(&self) -> bool {
        self.outputs_centre()
    }
}
