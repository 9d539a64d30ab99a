//! What came of running a program on a driver.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use lanesim_ir::Number;
use lanesim_sim::{Contents, Destination, Rule};

use crate::Verdict;

/// A value of the driver's that the simulator does not allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// Where it is: `@out.color[3].x`.
    pub place: String,
    /// The simulator's value.
    pub expected: Number,
    /// The driver's.
    pub found: Number,
}

/// A driver's run, beside the simulator's.
#[derive(Clone, Debug, Default)]
pub struct Comparison {
    /// The device's name.
    pub driver: String,
    /// The subgroup size of both.
    pub subgroup_size: u32,
    /// The rule that the program broke in the simulator, and an account of it.
    pub fault: Option<(Rule, String)>,
    /// How the driver crashed, hung or failed.
    pub failure: Option<String>,
    /// Why a difference could be neither explained nor held against the driver.
    pub doubt: Option<&'static str>,
    /// How many words the program changed that were compared.
    pub compared: u64,
    /// How many more differed, where Vulkan leaves them too open to tell.
    pub loose: u64,
    /// How many values are wrong.
    pub wrong: u64,
    /// The first [`Self::LISTED`] of those.
    pub mismatches: Vec<Mismatch>,
    /// What the driver wrote.
    pub written: BTreeMap<Destination, Contents>,
    /// How long each of its dispatches took; empty if it gave no result.
    pub times: Vec<Duration>,
}

impl Comparison {
    /// The most mismatches that are kept.
    pub const LISTED: usize = 4096;

    /// Whether the driver did what the simulator allows. A program that faults allows anything, and proves nothing.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self { fault: Some(_), .. } => Verdict::Inconclusive,
            Self { failure: Some(_), .. } | Self { wrong: 1.., .. } => Verdict::Refuted,
            Self { doubt: None, .. } if self.compared > self.loose => Verdict::Agree,
            _ => Verdict::Inconclusive,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        let Self { driver, subgroup_size, compared, loose, wrong, .. } = self;
        let reference = match &self.fault {
            Some((_, fault)) if self.times.is_empty() && self.failure.is_none() => {
                return write!(f, "fault: {}\n  so it was not run on the driver", fault.trim_end());
            }
            Some((_, fault)) => {
                write!(f, "fault: {}\n  ", fault.trim_end())?;
                "the prediction that every lane uses the first lane's handle"
            }
            None => {
                write!(f, "{}: ", self.verdict())?;
                "the simulator"
            }
        };
        match (&self.failure, self.doubt) {
            (Some(why), _) => f.write_str(why)?,
            (_, Some(why)) => f.write_str(why)?,
            _ if *wrong > 0 => write!(f, "{wrong} of the driver's values differ from {reference}")?,
            _ if compared + loose == 0 => {
                f.write_str("the program changed no defined word, so nothing was compared")?
            }
            _ if *loose > 0 => write!(
                f,
                "the driver matches {reference} in {compared} words; Vulkan leaves {loose} more too open to compare"
            )?,
            _ => write!(f, "the driver matches {reference} in {compared} words")?,
        }
        for Mismatch { place, expected, found } in self.mismatches.iter().take(SHOWN) {
            write!(f, "\n  {place} is {found}, and should be {expected}")?;
        }
        write!(f, "\n  on {driver}, at subgroup size {subgroup_size}")
    }
}
