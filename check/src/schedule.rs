//! Decides how many trials to run, and learns from those that were void.
//!
//! Trials run in rounds whose sizes depend only on what earlier rounds showed. Within a round they are independent
//! and may run in parallel; they are then read in order, and lessons apply from the next round. So no report
//! depends on the thread count.

use std::ops::Range;

use lanesim_ir::Program;
use lanesim_sim::Fault;

use crate::inputs::{Drawer, Interface, Lessons, Pins, Variety};
use crate::{Error, Options, Progress, limits};

/// With fewer valid trials than this, unless fewer were asked for, nothing has been shown.
const FEWEST_TRIALS: u32 = 12;
/// By default trials stop early, once they have done about this many operations on a lane.
const WORK: u64 = 300_000_000;
/// The size of a round while there is much to learn, and the largest.
const ROUNDS: (u32, u32) = (12, 256);

pub(crate) struct Schedule<'a> {
    interface: &'a Interface,
    options: &'a Options,
    pins: Pins,
    variety: Variety,
    wanted: u32,
    pub lessons: Lessons,
    /// Trials that showed something.
    pub valid: u32,
    pub last_void: Option<Fault>,
    attempts: u64,
    work: u64,
    round_size: u32,
    /// Rounds in a row that gave neither a valid trial nor a lesson.
    fruitless: u32,
    /// The valid trials before this round, and the faults that voided others in it.
    valid_before: u32,
    voids: Vec<Fault>,
}

impl<'a> Schedule<'a> {
    /// `usual` is how many valid trials to run if the options do not say.
    pub fn new(
        interface: &'a Interface,
        options: &'a Options,
        variety: Variety,
        usual: u32,
    ) -> Result<Self, Error> {
        Ok(Self {
            interface,
            options,
            pins: options.given.resolve(interface, limits::TRIAL_BYTES).map_err(Error::Input)?,
            variety,
            wanted: options.trials.unwrap_or(usual).max(1),
            lessons: Lessons::default(),
            valid: 0,
            last_void: None,
            attempts: 0,
            work: 0,
            round_size: ROUNDS.0,
            fruitless: 0,
            valid_before: 0,
            voids: Vec::new(),
        })
    }

    pub fn drawer(&self) -> Drawer<'_> {
        let Self { interface, options, pins, variety, lessons, .. } = self;
        let (seed, subgroup_sizes) = (options.seed, options.sizes());
        Drawer { interface, lessons, pins, seed, subgroup_sizes, variety: *variety }
    }

    pub fn is_complete(&self) -> bool {
        self.valid == self.wanted
    }

    /// Whether too few trials were valid for a verdict.
    pub fn is_thin(&self) -> bool {
        self.valid < self.wanted.min(FEWEST_TRIALS)
    }

    /// The numbers of the next round's trials, if there is to be one.
    pub fn next_round(&self) -> Option<Range<u64>> {
        let is_spent = |budget: u64| self.options.trials.is_none() && self.work > budget;
        let is_endless = self.valid == 0 && self.lessons.steps_are_exhausted;
        let is_hopeless =
            self.fruitless >= 8 || self.attempts > 600 + 8 * u64::from(self.wanted) || is_spent(32 * WORK);
        let is_enough = self.is_complete() || (self.valid >= 2 * FEWEST_TRIALS && is_spent(WORK));
        if is_endless || is_hopeless || is_enough {
            return None;
        }
        let affordable = match self.valid {
            // Until one trial has ended, each may take all its steps.
            0 => (WORK / 4 / self.lessons.step_limit).max(2),
            _ => (WORK / 4 * self.attempts / self.work.max(1)).max(ROUNDS.0.into()),
        };
        let size = affordable.min(self.round_size.min((self.wanted - self.valid).max(2)).into());
        Some(self.attempts..self.attempts + size)
    }

    /// Notes a trial, whatever came of it.
    pub fn spend(&mut self, work: u64) {
        self.attempts += 1;
        self.work += work;
    }

    pub fn void(&mut self, fault: Fault) {
        self.voids.push(fault);
    }

    /// Learns from the round, and says whether it did. `has_news` is for a caller that has learnt something too.
    pub fn end_round(&mut self, program: &Program, has_news: bool) -> bool {
        let gained = self.valid - std::mem::replace(&mut self.valid_before, self.valid);
        let sample = (self.voids.len() as u32 * 4 > gained).then(|| self.drawer().trial(0).inputs);
        let has_learnt =
            sample.is_some_and(|inputs| self.lessons.learn(program, &self.voids, &inputs)) || has_news;
        self.fruitless = if has_learnt || gained > 0 { 0 } else { self.fruitless + 1 };
        self.round_size = match (has_learnt, gained) {
            (true, _) => ROUNDS.0,
            (_, 0) => 2 * ROUNDS.0,
            _ => ROUNDS.1.min(2 * self.round_size),
        };
        self.last_void = std::mem::take(&mut self.voids).pop().or(self.last_void.take());
        self.options.show(Progress::Trials { valid: self.valid, wanted: self.wanted });
        has_learnt
    }
}
