//! Runs every batch of a program, and gathers what they leave.
//!
//! Batches run in parallel unless something could tell: an observer, the race tracker, or atomics whose order
//! shows. The fault reported is that of the lowest batch, so it does not depend on the thread count either.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lanesim_ir::Inst;

use crate::bound::{self, Bound, Items, Storage, Written};
use crate::cells::Writable;
use crate::counters::Tally;
use crate::machine::{Machine, Monitors};
use crate::order::Order;
use crate::races::Races;
use crate::{
    AtomicLog, AtomicOrder, BindError, Cells, Contents, Counters, Destination, Executable, Fault, Geometry,
    Inputs, InstructionSet, Observer, limits,
};

/// How to move inexact results, in a program compiled with [`Options::jitter`](crate::Options::jitter).
#[derive(Clone, Copy, Debug, Default)]
pub struct Jitter {
    /// Which way each result moves depends on this and on the operands. With `None`, results stay put.
    pub seed: Option<u64>,
    /// Whether arithmetic that is not `precise` gives poison at an infinity or a NaN, or close to overflow.
    pub finite: bool,
}

/// The choices for one run.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// Lanes in a subgroup.
    pub subgroup_size: u32,
    /// How much work a batch may do; see [`limits::STEPS`].
    pub step_limit: u64,
    /// The vector instructions to use.
    pub instruction_set: InstructionSet,
    /// Whether batches may run on other threads.
    pub parallel: bool,
    /// In a program compiled with [`Options::races`](crate::Options::races): cells that count as poison
    /// throughout, and whose races are not reported.
    pub racy: Option<&'a Cells>,
    /// What to do about the order of atomics.
    pub atomics: AtomicOrder<'a>,
    /// How to move inexact results.
    pub jitter: Jitter,
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Self {
            subgroup_size: 32,
            step_limit: limits::STEPS,
            instruction_set: InstructionSet::best(),
            parallel: true,
            racy: None,
            atomics: AtomicOrder::Natural,
            jitter: Jitter::default(),
        }
    }
}

/// What a run did. After a fault, only the fault is certain.
#[derive(Clone, Debug)]
pub struct Run {
    /// The first undefined behaviour, other than a race.
    pub fault: Option<Fault>,
    /// The first race.
    pub race: Option<Fault>,
    /// The cells that had races.
    pub racy: Cells,
    /// Each output, and each item of the resources that the program can write.
    pub written: BTreeMap<Destination, Contents>,
    /// The invocations that terminated or were demoted, in order.
    pub discarded: Vec<u64>,
    /// The log, under [`AtomicOrder::Recorded`].
    pub atomics: AtomicLog,
    /// False if the program does not allow the order that was imposed on it.
    pub order_was_legal: bool,
    /// The most that any batch took from the step limit.
    pub steps: u64,
    /// With [`Options::counters`](crate::Options::counters), the counters.
    pub counters: Counters,
    /// With them too, which parts of the program ran. [`Executable::reached`] reads it.
    pub coverage: Vec<bool>,
    /// Where its invocations ran.
    pub geometry: Geometry,
}

/// A program with its inputs bound, ready to run once.
pub struct Dispatch<'a> {
    pub(crate) executable: &'a Executable,
    pub(crate) inputs: &'a Inputs,
    pub(crate) settings: Settings<'a>,
    pub(crate) geometry: Geometry,
    pub(crate) bound: Bound<'a>,
}

/// What some batches did outside memory.
#[derive(Default)]
pub(crate) struct Summary {
    pub fault: Option<(u64, Fault)>,
    pub discarded: Vec<u64>,
    pub steps: u64,
    pub tallies: Vec<Tally>,
}

impl Summary {
    fn merge(mut self, other: Self) -> Self {
        self.fault = self.fault.into_iter().chain(other.fault).min_by_key(|(batch, _)| *batch);
        self.discarded.extend(other.discarded);
        self.steps = self.steps.max(other.steps);
        self.tallies.resize(self.tallies.len().max(other.tallies.len()), Tally::default());
        for (sum, tally) in self.tallies.iter_mut().zip(other.tallies) {
            sum.subgroups += tally.subgroups;
            sum.lanes += tally.lanes;
        }
        self
    }
}

impl Executable {
    /// Checks the inputs, and copies those that the program writes.
    pub fn bind<'a>(&'a self, inputs: &'a Inputs, settings: Settings<'a>) -> Result<Dispatch<'a>, BindError> {
        bound::check(&self.code, inputs)?;
        self.dispatch(inputs, settings, bound::copy_written(&self.code, inputs))
    }

    /// As [`Self::bind`], but it takes the words of the buffers that the program writes, and leaves those empty.
    pub fn bind_in_place<'a>(
        &'a self,
        inputs: &'a mut Inputs,
        settings: Settings<'a>,
    ) -> Result<Dispatch<'a>, BindError> {
        bound::check(&self.code, inputs)?;
        let written = bound::take_written(&self.code, inputs);
        self.dispatch(inputs, settings, written)
    }

    fn dispatch<'a>(
        &'a self,
        inputs: &'a Inputs,
        settings: Settings<'a>,
        written: Written,
    ) -> Result<Dispatch<'a>, BindError> {
        let geometry = Geometry::new(self.program(), inputs, settings.subgroup_size)?;
        let bound = Bound::new(self.program(), &self.code, inputs, written)?;
        Ok(Dispatch { executable: self, inputs, settings, geometry, bound })
    }

    /// Binds and runs.
    pub fn run(&self, inputs: &Inputs, settings: Settings<'_>) -> Result<Run, BindError> {
        Ok(self.bind(inputs, settings)?.run(None))
    }

    /// Every instruction that [`Self::reached`] could give.
    pub fn reachable(&self) -> impl Iterator<Item = Inst> {
        self.code.segments.iter().flat_map(|segment| segment.insts.iter().copied())
    }

    /// The instructions that ran, given the [`Run::coverage`] of one run or the union of several.
    pub fn reached<'a>(&'a self, coverage: &'a [bool]) -> impl Iterator<Item = Inst> + 'a {
        let segments = self.code.segments.iter().zip(coverage).filter(|(_, ran)| **ran);
        segments.flat_map(|(segment, _)| segment.insts.iter().copied())
    }
}

impl Dispatch<'_> {
    /// Runs the program.
    pub fn run(self, observer: Option<&mut dyn Observer>) -> Run {
        let (settings, code) = (self.settings, &self.executable.code);
        let watched = observer.is_some() || self.executable.options().races;
        let in_order = watched || code.ordered || !matches!(settings.atomics, AtomicOrder::Natural);
        let queue = Queue { next: 0.into(), end: self.geometry.batches().into() };
        let mut monitors = self.monitors();
        monitors.observer = observer.map(|observer| observer as _);
        let mut summary = if in_order || !settings.parallel || self.geometry.batches() < 2 {
            self.work(&queue, &mut monitors, false)
        } else {
            self.work_in_parallel(&queue)
        };
        summary.discarded.sort_unstable();
        let order_was_legal = monitors.order.was_legal();
        let Monitors {
            races: Races { found: racy, first: race, .. }, order: Order { log: atomics, .. }, ..
        } = monitors;
        Run {
            fault: summary.fault.map(|(_, fault)| fault),
            race,
            racy,
            discarded: summary.discarded,
            atomics,
            order_was_legal,
            steps: summary.steps,
            counters: Counters::new(code, &summary.tallies, self.geometry.subgroup_size),
            coverage: summary.tallies.iter().map(|tally| tally.lanes > 0).collect(),
            geometry: self.geometry.clone(),
            written: self.into_written(),
        }
    }

    fn monitors(&self) -> Monitors<'_> {
        let races = Races::new(&self.geometry, self.settings.racy);
        Monitors { races, order: Order::new(self.settings.atomics), observer: None }
    }

    /// The calling thread works too. Were it to sleep, the threads that it woke might start out on one core.
    fn work_in_parallel(&self, queue: &Queue) -> Summary {
        let work = || self.work(queue, &mut self.monitors(), true);
        let mut others: Vec<Summary> =
            (1..rayon::current_num_threads()).map(|_| Summary::default()).collect();
        let own = rayon::in_place_scope(|scope| {
            others.iter_mut().for_each(|summary| scope.spawn(move |_| *summary = work()));
            work()
        });
        others.into_iter().fold(own, Summary::merge)
    }

    /// Runs batches from the queue until it is empty. `shared` says that other threads are doing the same.
    fn work(&self, queue: &Queue, monitors: &mut Monitors<'_>, shared: bool) -> Summary {
        let mut machine = Machine::new(self, shared);
        while let Some(batches) = queue.take() {
            for batch in batches {
                if let Err(fault) = machine.run(batch, monitors) {
                    queue.end.fetch_min(batch, Relaxed);
                    return Summary { fault: Some((batch, *fault)), ..machine.summary };
                }
            }
        }
        machine.summary
    }

    fn into_written(self) -> BTreeMap<Destination, Contents> {
        let code = &self.executable.code;
        let mut written = BTreeMap::new();
        for (used, items) in code.resources.iter().zip(self.bound.resources) {
            if let Items::Memory(Storage::Writable(items)) = items {
                let destinations = (0..).map(|item| Destination::Item(used.resource, item));
                written.extend(destinations.zip(items.into_iter().map(Writable::into_contents)));
            }
        }
        if let Storage::Writable(slots) = self.bound.outputs {
            let destinations = code.outputs.iter().map(|&slot| Destination::Output(slot));
            written.extend(destinations.zip(slots.into_iter().map(Writable::into_contents)));
        }
        for cell in self.settings.racy.into_iter().flatten() {
            let destination = cell.resource.map(|resource| Destination::Item(resource, cell.item as u32));
            if let Some(contents) = destination.and_then(|destination| written.get_mut(&destination)) {
                contents.poison.resize(contents.words.len(), 0);
                if let Some(bytes) = contents.poison.get_mut(cell.word as usize) {
                    *bytes = crate::cells::ALL_BYTES;
                }
            }
        }
        written
    }
}

/// The batches that are still to run.
struct Queue {
    next: AtomicU64,
    /// Lowered by a fault, since no later batch's would be reported.
    end: AtomicU64,
}

impl Queue {
    fn take(&self) -> Option<std::ops::Range<u64>> {
        /// Neighbouring batches use neighbouring memory, which is best kept in one core's cache.
        const MOST: u64 = 8;
        let end = self.end.load(Relaxed);
        let count = (end / (MOST * MOST)).clamp(1, MOST);
        let start = self.next.fetch_add(count, Relaxed);
        (start < end).then(|| start..end.min(start + count))
    }
}
