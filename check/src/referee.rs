//! Judges two programs on inputs that the caller chooses, by the same rules as a campaign's trials.

use lanesim_ir::{Device, Program};
use lanesim_sim::{Destination, Inputs, Run};

use crate::inputs::{Spot, Trial};
use crate::judge::{Outcome, Pair};
use crate::observed::{Difference, Observed, differences};
use crate::single::execute_with;
use crate::{Counterexample, Error, Options};

/// An original and a second program, compiled and ready to compare.
pub struct Referee(Pair);

/// What one set of inputs shows.
#[derive(Clone, Debug)]
pub enum Ruling {
    /// Defined results were compared, and the original allows them all.
    Agrees,
    /// The original has undefined behaviour, so it allows anything.
    Void,
    /// Nothing either way.
    Undecided,
    /// The second program is wrong. The inputs are not shrunk.
    Refuted(Box<Counterexample>),
}

impl Referee {
    /// Each program comes with its device. With `exact`, floats compare bit for bit.
    pub fn new(programs: [(&Program, &Device); 2], exact: bool) -> Result<Self, Error> {
        Pair::new(programs, exact).map(Self)
    }

    /// Inputs for both programs, drawn as [`execute`](crate::execute) draws them for the original.
    pub fn draw(&self, options: &Options) -> Result<Inputs, Error> {
        Ok(execute_with(&self.0.executables[0], &self.0.interface, options.clone(), false)?.inputs)
    }

    /// Runs both programs and compares them.
    pub fn judge(&self, inputs: &Inputs, subgroup_size: u32) -> Result<Ruling, Error> {
        let trial = Trial { subgroup_size, inputs: inputs.clone() };
        Ok(match self.0.judge(&trial)?.outcome {
            Outcome::Agrees(0) | Outcome::Undecided(_) => Ruling::Undecided,
            Outcome::Agrees(_) => Ruling::Agrees,
            Outcome::Void(_) => Ruling::Void,
            Outcome::Refuted(finding) => {
                Ruling::Refuted(Counterexample::new(&self.0, trial, &finding)?.into())
            }
        })
    }

    /// The invocations, in order, whose outputs or discards in the second run are not exactly the first's.
    pub fn differing(&self, inputs: &Inputs, runs: [&Run; 2]) -> Vec<u64> {
        let [before, after] = runs.map(|run| Observed { run, inputs });
        let invocation = |difference| match difference {
            Difference::Discard(invocation) => Some(invocation),
            Difference::At(Spot { destination: Destination::Output(_), byte, .. }) => {
                Some(u64::from(byte / 4))
            }
            Difference::At(_) => None,
        };
        let mut found: Vec<u64> =
            differences(&self.0.interface, before, after).into_iter().filter_map(invocation).collect();
        found.dedup();
        found
    }
}
