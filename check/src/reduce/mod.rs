//! Makes a failing program, its lanes, its subgroup size and its data as small as they will go.
//!
//! A step is kept only if the program verifies, runs on the trial with no fault and no new race, and the subject
//! still fails on it in the same way. So the original is never made undefined. The program goes first, while the
//! trial is large: once that has been cut down to the lanes that fail, few edits leave the failure in them.

mod code;
mod data;
mod edits;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lanesim_ir::{Global, Program, verify};

use crate::fuzz::{Bench, Built, Failure, Found, Outcome, Subject, instructions};
use crate::inputs::Trial;
use crate::{Error, Options, Progress, shrink};

/// Reduction stops after about this many instructions have been compiled and this many operations on a lane.
const INSTRUCTIONS: u64 = 20_000_000;
const WORK: u64 = 20_000_000_000;

/// A failure, with all that it takes to see it.
pub(crate) struct Case {
    pub program: Program,
    pub trial: Trial,
    pub failure: Failure,
    /// What a smaller case must share with it.
    pub kind: String,
}

struct Reducer<'a> {
    subject: Subject<'a>,
    options: &'a Options,
    stop: &'a AtomicBool,
    case: Case,
    /// The steps that the original may take. An edit can make a loop endless.
    step_limit: u64,
    /// Whether the original raced before anything was done to it.
    races: bool,
    /// How many edits have been kept.
    kept: u64,
    compiled: u64,
    work: u64,
}

/// Finds inputs on which `subject` fails on `program`, and reduces both; `None` if it does not fail. Setting
/// `stop` ends the reduction early, with the smallest case so far.
pub fn reduce(
    program: &Program,
    subject: Subject<'_>,
    options: &Options,
    stop: &AtomicBool,
) -> Result<Option<Found>, Error> {
    let Some((case, options)) = subject.first_failure(program, options)? else { return Ok(None) };
    smallest(case, subject, &options, stop).map(Some)
}

pub(crate) fn smallest(
    case: Case,
    subject: Subject<'_>,
    options: &Options,
    stop: &AtomicBool,
) -> Result<Found, Error> {
    let original = instructions(&case.program);
    let (run, race) = Bench::alone(&case.program, options)?.run_original(&case.trial)?;
    let (step_limit, races) = (4 * run.steps + 200_000, race.is_some());
    let mut reducer =
        Reducer { subject, options, stop, case, step_limit, races, kept: 0, compiled: 0, work: 0 };
    // Editing one program of a fixed pair would only make the two unrelated.
    if !matches!(subject, Subject::Fixed(..)) {
        reducer.exhaust_code();
        reducer.reduce_data()?;
        reducer.exhaust_code();
    }
    let bench = reducer.reduce_data()?;
    Found::new(reducer.case, bench.as_deref(), subject, options, original)
}

impl Reducer<'_> {
    fn exhaust_code(&mut self) {
        let mut before = None;
        while before.replace(self.kept) != Some(self.kept) {
            self.reduce_code();
        }
    }

    fn is_spent(&self) -> bool {
        self.compiled > INSTRUCTIONS || self.work > WORK || self.stop.load(Relaxed)
    }

    fn build(&self, program: &Program) -> Result<Built, Error> {
        self.subject.build(program, self.options, self.step_limit)
    }

    /// The failure of a trial, if it is of the same kind and the original is as well defined, and the work.
    fn test(&self, bench: &Bench, trial: &Trial) -> (Option<Failure>, u64) {
        let Ok(tried) = bench.attempt(self.subject, trial) else { return (None, 0) };
        let failure = if let Outcome::Fails(failure) = tried.outcome { Some(failure) } else { None };
        let is_same = |failure: &Failure| failure.kind() == self.case.kind && (self.races || !tried.races);
        // What an interrupted tool did is no finding.
        (failure.filter(|failure| is_same(failure) && !self.stop.load(Relaxed)), tried.work)
    }

    /// Keeps an edit to the program if the failure survives it, and says whether it did.
    fn edit(&mut self, edit: impl FnOnce(&mut Program) -> Option<()>) -> bool {
        self.edit_with(edit, None)
    }

    fn edit_with(&mut self, edit: impl FnOnce(&mut Program) -> Option<()>, trial: Option<Trial>) -> bool {
        if self.is_spent() {
            return false;
        }
        let mut program = self.case.program.clone();
        let instructions = instructions(&program);
        self.options.show(Progress::Reducing { instructions });
        self.compiled += instructions as u64;
        if edit(&mut program).is_none() || verify(&program).is_err() {
            return false;
        }
        let Ok(Built::Ready(bench)) = self.build(&program) else { return false };
        let (failure, work) = self.test(&bench, trial.as_ref().unwrap_or(&self.case.trial));
        self.work += work;
        let Some(failure) = failure else { return false };
        (self.case.program, self.case.failure) = (program, failure);
        if let Some(trial) = trial {
            self.case.trial = trial;
        }
        self.kept += 1;
        true
    }

    fn drop_global(&mut self, global: Global) -> bool {
        let trial = self.case.program.kernel.positions()[global].map(|position| {
            let mut trial = self.case.trial.clone();
            data::drop_argument(&mut trial.inputs, position as u32);
            trial
        });
        self.edit_with(|program| edits::drop_global(program, global), trial)
    }

    /// Shrinks the trial, and gives what it ran on; `None` if the subject was interrupted or is erratic.
    fn reduce_data(&mut self) -> Result<Option<Box<Bench>>, Error> {
        let Built::Ready(bench) = self.build(&self.case.program)? else { return Ok(None) };
        let (interface, mut trial) = (&bench.pair.interface, self.case.trial.clone());
        data::keep_declared(&mut trial.inputs, interface);
        let fails = |trial: &Trial| self.test(&bench, trial).0.is_some();
        data::crop(interface, &mut trial, fails);
        let sizes = bench.sizes(self.subject, self.options);
        let shows = self.case.failure.shows_on_hardware(&bench.pair, &trial);
        let test = |trial: &Trial| {
            let (failure, work) = self.test(&bench, trial);
            (failure.filter(|failure| !shows || failure.shows_on_hardware(&bench.pair, trial)), work)
        };
        let (mut trial, failure) =
            shrink::shrink(interface, &sizes, (trial, self.case.failure.clone()), &test);
        data::crop(interface, &mut trial, |trial| test(trial).0.is_some());
        self.case.failure = test(&trial).0.unwrap_or(failure);
        self.case.trial = trial;
        Ok(Some(bench))
    }
}
