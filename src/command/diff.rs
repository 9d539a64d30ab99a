//! `lanesim diff`

use std::path::PathBuf;

use lanesim::Error;
use lanesim::ir::Device;
use lanesim::scenario::Origin;

use crate::arguments::{Import, Trials, print_report};
use crate::output::{self, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim diff before.spv after.spv
  lanesim diff before.spv lowered.spv --device scalar --exact --html found.html")]
pub struct Arguments {
    /// The original
    before: PathBuf,
    /// The program that should do nothing the original does not allow
    after: PathBuf,
    /// The device that AFTER runs on: vulkan, scalar, or a RON file
    #[arg(long, default_value = "vulkan")]
    device: String,
    #[command(flatten)]
    trials: Trials,
    #[command(flatten)]
    import: Import,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let device = lanesim::load_device(&self.device)?;
        let programs = self.import.load_all(&[&self.before, &self.after])?;
        // The two differ in which handles they accept, not in what they define.
        let Device { quad_divergent_implicit_lod, robust_image_access, .. } = device;
        let options = self.trials.options(Device {
            quad_divergent_implicit_lod,
            robust_image_access,
            ..Device::VULKAN
        });
        let report = lanesim::diff(&programs[0], &programs[1], &device, &options)?;
        let replay = self.trials.keep(&report, Origin::Program)?;
        if self.trials.json {
            output::print_json(&serde_json::json!(report))
        } else {
            print_report(&report, &replay)
        }?;
        Ok(report.verdict.into())
    }
}
