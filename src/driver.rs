//! `--driver`, which several commands share.

use std::time::Duration;

use lanesim::Error;
use lanesim::driver::Comparison;
use lanesim::vulkan::{Driver, Launch};
use serde_json::json;

/// Which driver to compare with, if any.
#[derive(clap::Args)]
pub struct OnDriver {
    /// Compare a Vulkan device with the simulator. NAME is part of its name
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "")]
    driver: Option<String>,
    /// Seconds that the driver has for each dispatch
    #[arg(long, value_name = "S", default_value_t = 60, requires = "driver", value_parser = clap::value_parser!(u32).range(1..))]
    driver_timeout: u32,
}

impl OnDriver {
    /// How to start the driver, if one was asked for.
    pub fn launch(&self) -> Result<Option<Launch>, Error> {
        let Some(name) = self.driver.clone() else { return Ok(None) };
        let executable =
            std::env::current_exe().map_err(|why| Error::Input(format!("lanesim's own file: {why}")))?;
        let time_limit = Duration::from_secs(self.driver_timeout.into());
        Ok(Some(Launch { name, time_limit, ..Launch::new(executable) }))
    }

    pub fn open(&self) -> Result<Option<Driver>, Error> {
        Ok(self.launch()?.map(Driver::open).transpose()?)
    }
}

/// The median, in seconds.
pub fn median(times: &[Duration]) -> Option<f64> {
    let mut times = times.to_vec();
    times.sort_unstable();
    Some((*times.get(times.len() / 2)? + times[(times.len() - 1) / 2]).as_secs_f64() / 2.0)
}

pub fn to_json(comparison: &Comparison) -> serde_json::Value {
    let first = comparison.mismatches.first().map(|first| {
        json!({ "place": first.place, "expected": first.expected.to_string(), "found": first.found.to_string() })
    });
    json!({
        "name": comparison.driver,
        "subgroup_size": comparison.subgroup_size,
        "dispatch_s": median(&comparison.times),
        "compared": comparison.compared,
        "loose": comparison.loose,
        "wrong": comparison.wrong,
        "first_wrong": first,
        "failure": comparison.failure,
    })
}
