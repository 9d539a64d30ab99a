//! A reduced failure, as data and as text.

use std::collections::BTreeSet;
use std::fmt;

use lanesim_ir::{Effect, Op, Program};
use lanesim_sim::Inputs;
use serde::Serialize;

use super::{Bench, Failure, Subject};
use crate::judge::Finding;
use crate::reduce::Case;
use crate::report::{row, summarise};
use crate::{Counterexample, Error, Options};

/// How many instructions a program has, counting the one that ends each region.
pub fn instructions(program: &Program) -> usize {
    program.all_insts().count()
}

/// The operations of a program that are more than the plumbing between them.
pub(super) fn operations(program: &Program) -> BTreeSet<&'static str> {
    let is_plumbing = |op: Op| {
        matches!(
            op,
            Op::Vector | Op::Extract | Op::Load | Op::Store | Op::StoreOutput | Op::Jump | Op::Return
        ) || op.info().effect == Effect::Invocation
    };
    program.all_insts().map(|inst| program[inst].op).filter(|&op| !is_plumbing(op)).map(Op::name).collect()
}

/// A program on which the subject fails, reduced.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// A [`Counterexample::reason`], or `invalid-output`, `panic`, `crash` or `timeout`.
    pub reason: &'static str,
    /// The failure, in words.
    pub headline: String,
    /// The program's size.
    pub instructions: usize,
    /// Its size before it was reduced.
    pub instructions_before: usize,
    /// In a campaign, the number of the program that it was reduced from.
    pub number: Option<u64>,
    /// How many programs failed in this way.
    pub count: u64,
    /// The program.
    #[serde(serialize_with = "listing")]
    pub program: Program,
    /// What the subject made of it and where that differs, if it made a program.
    pub counterexample: Option<Counterexample>,
    /// The subgroup size and the inputs of the failing trial.
    #[serde(skip)]
    pub launch: (u32, Inputs),
}

fn listing<S: serde::Serializer>(program: &Program, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(program)
}

impl Found {
    pub(crate) fn new(
        Case { program, trial, failure, .. }: Case,
        bench: Option<&Bench>,
        subject: Subject<'_>,
        options: &Options,
        instructions_before: usize,
    ) -> Result<Self, Error> {
        let launch = (trial.subgroup_size, trial.inputs.clone());
        let mut counterexample = match (&failure, bench) {
            (Failure::Refuted(finding), Some(bench)) => {
                Some(Counterexample::new(&bench.pair, trial, finding)?)
            }
            _ => None,
        };
        if let (Some(found), Subject::Passes(passes)) = (&mut counterexample, subject) {
            found.blame(&program, passes, options)?;
        }
        let headline = match &failure {
            Failure::Broken(_, message) | Failure::Departs(message) => message.clone(),
            Failure::Refuted(_) => {
                counterexample.as_ref().map(|found| found.headline.clone()).unwrap_or_default()
            }
        };
        let (reason, instructions) = (failure.reason(), instructions(&program));
        Ok(Self {
            reason,
            headline,
            instructions,
            instructions_before,
            number: None,
            count: 1,
            program,
            counterexample,
            launch,
        })
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.counterexample {
            Some(found) => write!(f, "{found}")?,
            None => f.write_str(&self.headline)?,
        }
        if self.counterexample.is_none() && Finding::REASONS.contains(&self.reason) {
            let (size, inputs) = &self.launch;
            row(f, "subgroup size", &size.to_string())?;
            row(f, "inputs", &summarise(&crate::Interface::new(&[&self.program]), inputs).join("\n"))?;
        }
        row(
            f,
            "reduced",
            &format!("from {} instructions to {}", self.instructions_before, self.instructions),
        )?;
        let listing = self.program.to_string();
        row(f, "program", &listing.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
    }
}
