//! A Vulkan device that a campaign's threads share, each through a process of its own.

use std::sync::Mutex;

use lanesim_ir::Program;
use lanesim_sim::Inputs;
use lanesim_vulkan::{Driver, Launch, Module};

use super::{Failure, Outcome};
use crate::driver::{Comparison, Mismatch, Trial};
use crate::judge::Doubt;
use crate::{Error, Verdict};

/// A Vulkan device under test.
pub struct Drivers {
    launch: Launch,
    pub(super) subgroup_size: u32,
    idle: Mutex<Vec<Driver>>,
}

impl Drivers {
    /// Opens the device once, to see that it is there.
    pub fn open(launch: Launch) -> Result<Self, Error> {
        let first = Driver::open(launch.clone())?;
        Ok(Self { launch, subgroup_size: first.info().subgroup_size, idle: Mutex::new(vec![first]) })
    }

    fn compare(&self, program: &Program, inputs: &Inputs, subgroup_size: u32) -> Result<Comparison, Error> {
        // Generated programs count on maximal reconvergence, so a device without it must refuse those that can tell.
        let module = Module::of(program, true)?;
        let idle = || self.idle.lock().expect("no thread panics with the lock");
        let spare = idle().pop();
        let mut driver = spare.map_or_else(|| Driver::open(self.launch.clone()), Ok)?;
        let trial = Trial {
            module: Some(&module),
            subgroup_size: Some(subgroup_size),
            ..Trial::new(program, inputs)
        };
        let comparison = trial.compare(&mut driver);
        idle().push(driver);
        comparison
    }

    pub(super) fn attempt(
        &self,
        program: &Program,
        inputs: &Inputs,
        subgroup_size: u32,
    ) -> Result<Outcome, Error> {
        let comparison = match self.compare(program, inputs, subgroup_size) {
            Err(Error::Unsupported(why)) => return Ok(Outcome::Unsupported(why)),
            other => other?,
        };
        Ok(match (comparison.verdict(), comparison.failure, comparison.mismatches.first()) {
            (Verdict::Refuted, Some(why), _) => Outcome::Fails(Failure::Broken("crash", why)),
            (Verdict::Refuted, _, Some(Mismatch { place, expected, found })) => Outcome::Fails(
                Failure::Departs(format!("{place} is {found} on the driver, and should be {expected}")),
            ),
            _ if comparison.fault.is_some() => Outcome::Void,
            _ if comparison.doubt.is_some() => Outcome::Undecided(Doubt::AtomicOrder),
            _ => Outcome::Agrees(comparison.compared),
        })
    }
}
