//! Runs the steps of a compiled program on one batch after another.
//!
//! Each thread has a machine. Its rows and its local memory are made once and reused by every batch. A step
//! runs only while some lane is active, and looks at a row only in the active lanes.

mod arithmetic;
mod atomics;
mod chain;
mod combine;
mod control;
mod jitter;
mod lanes;
mod memory;
mod packing;
mod presets;
mod sample;
mod transfer;
mod watch;

pub(crate) use arithmetic::{Kernel, KernelFor};
pub(crate) use chain::{Link, MOST_LINKS};
pub(crate) use combine::{Combiner, Combining, combiner_for};
use fearless_simd::{Level, Simd};
pub(crate) use jitter::mix;

use crate::cells::Writable;
use crate::code::{Cluster, Code, Kind, Step};
use crate::counters::Tally;
use crate::dispatch::Summary;
use crate::mask::{Active, Mask};
use crate::order::Order;
use crate::races::Races;
use crate::rows::{Row, RowId, Rows};
use crate::{Dispatch, Fault, Geometry, Moment, Observer, Rule};

/// What watches a run. Any but the defaults make its batches run in order.
pub(crate) struct Monitors<'a> {
    pub races: Races<'a>,
    pub order: Order<'a>,
    pub observer: Option<&'a mut dyn Observer>,
}

/// What any step takes from the step limit, however few lanes run it.
const STEP_COST: u64 = 4;

type Stepped = Result<(), Box<Fault>>;

pub(crate) struct Machine<'a> {
    dispatch: &'a Dispatch<'a>,
    code: &'a Code,
    geometry: &'a Geometry,
    level: Level,
    /// Whether other threads are writing the same resources.
    shared: bool,
    batch: u64,
    rows: Rows,
    locals: Vec<Writable>,
    active: Active,
    lots: Vec<Active>,
    /// The lanes that hold an invocation.
    present: Mask,
    helpers: Mask,
    discarded: Mask,
    /// Where a kernel leaves the lanes that are outside its domain. Empty between steps.
    outside: Mask,
    /// Where a chain collects the result of its comparison.
    compared: Mask,
    /// The packings in force, outermost first, and rows for later ones.
    packings: Vec<packing::Packing>,
    spare_rows: Vec<Row>,
    /// Room for the sampler's list of lanes.
    packed_lanes: Vec<u16>,
    loops: Vec<control::LoopWatch>,
    steps: u64,
    pub summary: Summary,
}

impl<'a> Machine<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, shared: bool) -> Self {
        let (code, geometry) = (&dispatch.executable.code, &dispatch.geometry);
        let blocks = |(row, &holds_bits): (usize, &bool)| match code.presets.get(row) {
            _ if holds_bits => 0,
            Some(preset) if preset.is_uniform() => 1,
            _ => geometry.blocks(),
        };
        let mut machine = Self {
            dispatch,
            code,
            geometry,
            level: dispatch.settings.instruction_set.0,
            shared,
            batch: 0,
            rows: Rows(code.rows.iter().enumerate().map(blocks).map(Row::new).collect()),
            locals: Vec::new(),
            active: Active::default(),
            lots: vec![Active::default(); code.lots],
            present: Mask::NONE,
            helpers: Mask::NONE,
            discarded: Mask::NONE,
            outside: Mask::NONE,
            compared: Mask::NONE,
            packings: Vec::new(),
            spare_rows: Vec::new(),
            packed_lanes: Vec::new(),
            loops: vec![control::LoopWatch::default(); code.loops],
            steps: 0,
            summary: Summary { tallies: vec![Tally::default(); code.segments.len()], ..Summary::default() },
        };
        machine.fill_presets(false);
        machine
    }

    /// Runs one batch to its end. After a fault the machine is of no further use.
    pub fn run(&mut self, batch: u64, monitors: &mut Monitors<'_>) -> Stepped {
        let has_workgroups = self.dispatch.executable.program().stage.has_workgroups();
        (self.batch, self.steps, self.discarded) = (batch, 0, Mask::NONE);
        (self.present, self.helpers) = self.geometry.occupants(batch, self.dispatch.inputs, has_workgroups);
        self.active = Active::new(self.present);
        self.fill_presets(true);
        self.reset_locals();
        let ended = if self.active.is_empty() {
            Ok(())
        } else {
            vectorized!(self.level, simd => self.run_steps(simd, monitors))
        };
        self.summary.steps = self.summary.steps.max(self.steps);
        self.summary
            .discarded
            .extend(self.discarded.lanes().map(|lane| self.geometry.invocation(batch, lane)));
        ended
    }

    #[inline(always)]
    fn run_steps<S: Simd>(&mut self, simd: S, monitors: &mut Monitors<'_>) -> Stepped {
        let steps = self.code.steps.as_slice();
        let mut next = 0;
        while let Some(step) = steps.get(next) {
            next += 1;
            self.steps += STEP_COST + u64::from(step.cost * self.active.blocks().0.count_ones());
            match &step.kind {
                Kind::Arithmetic { kernel, undefined } => self.arithmetic(step, *kernel, *undefined)?,
                Kind::Chain(links) => self.chain(simd, step, links),
                Kind::Logic(table) => self.logic(step, *table),
                Kind::Select => self.select(simd, step),
                Kind::Jitter(inexact) => self.jitter(step, inexact),

                Kind::Branch { stay_if, others, skip, rejoins } => {
                    if !self.branch(step, *stay_if, *others, *rejoins)? {
                        next = skip.0 + usize::from(*rejoins);
                    }
                }
                Kind::Jump(jump) => self.jump(simd, step, jump),
                Kind::Resume { lot, skip } => {
                    self.resume(*lot);
                    next = if self.active.is_empty() { skip.0 } else { next };
                }
                Kind::Repeat(repeat) => next = if self.repeat(step, repeat)? { repeat.head.0 } else { next },
                Kind::Label(_) => {}
                Kind::Demote => {
                    self.discarded |= self.active.mask & !self.helpers;
                    self.helpers |= self.active.mask;
                }
                Kind::IsHelper => self.give_bits(step, self.helpers),
                Kind::Forbid(rule) => self.forbid(step, *rule)?,
                Kind::Below(rule) => self.below(simd, step, *rule)?,
                Kind::Barrier => self.barrier(step)?,

                Kind::Elect => self.give_bits(step, self.active.mask.firsts(self.geometry.subgroup_size)),
                Kind::Any(cluster) => self.any(step, *cluster),
                Kind::Ballot => self.ballot(step),
                Kind::First(cluster) => self.first(step, *cluster),
                Kind::Shuffle => self.shuffle(step),
                Kind::Difference { keep, set } => self.difference(step, *keep, *set),
                Kind::Combine { kernel, identity, cluster, span } => {
                    self.combine(step, *kernel, *identity, *cluster, *span);
                }

                Kind::Lookup(table) => self.lookup(step, *table),
                Kind::Load(transfer) => self.load(step, transfer)?,
                Kind::Store(transfer) => self.store(step, transfer)?,
                Kind::Atomic(atomic) => self.atomic(step, atomic, &mut monitors.order)?,
                Kind::Forget(local) => self.forget(*local),
                Kind::Watch(transfer, touch) => self.watch(step, transfer, *touch, &mut monitors.races),
                Kind::Order(scope) => self.order(*scope, &mut monitors.races),
                Kind::Fetch(texture) => self.fetch(step, *texture),
                Kind::Sample(sampling) => self.sample(step, sampling),

                Kind::Tally(segment) => {
                    let (tally, mut lanes) = (&mut self.summary.tallies[*segment], self.active.mask);
                    if let Some(&condition) = step.inputs.first() {
                        lanes &= self.rows[condition].bits;
                    }
                    tally.subgroups += lanes.firsts(self.geometry.subgroup_size).count();
                    tally.lanes += lanes.count();
                }
                Kind::Observe(observation) => {
                    let Self { code, rows, active, helpers, geometry, batch, .. } = &*self;
                    let active = &active.mask;
                    let moment =
                        Moment { code, step, observation, rows, active, helpers, geometry, batch: *batch };
                    if let Some(observer) = &mut monitors.observer {
                        observer.observe(&moment);
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes `bits` the step's one output.
    #[inline(always)]
    fn give_bits(&mut self, step: &Step, bits: Mask) {
        let row = &mut self.rows[step.outputs[0]];
        row.bits = bits;
        row.clear_poison();
    }

    #[inline(always)]
    fn cluster_size(&self, cluster: Cluster) -> usize {
        match cluster {
            Cluster::Subgroup => self.geometry.subgroup_size,
            Cluster::Of(size) => size,
        }
    }

    /// Faults if any of `rows` is poison in one of `lanes`.
    #[inline(always)]
    fn need_defined(&self, step: &Step, rows: &[RowId], lanes: &Mask) -> Stepped {
        if self.rows.any_poisoned(rows) {
            let poison = self.rows.poison(rows) & *lanes;
            if !poison.is_empty() {
                return Err(self.fault(step, Rule::Poison, poison, |_| 0));
            }
        }
        Ok(())
    }

    /// A fault in `lanes`, which has at least one.
    #[cold]
    fn fault(&self, step: &Step, rule: Rule, mut lanes: Mask, shown: impl Fn(usize) -> u32) -> Box<Fault> {
        let size = self.geometry.subgroup_size;
        let subgroup = self.origin(lanes.lanes().next().unwrap_or(0)) / size;
        if matches!(rule, Rule::DivergentHandle { .. } | Rule::DivergentOperand) {
            lanes |= self.active.mask.firsts(size);
        }
        let id = |lane| self.geometry.lane_of(self.geometry.invocation(self.batch, self.origin(lane)));
        let lanes = lanes
            .lanes()
            .filter(|&lane| self.origin(lane) / size == subgroup)
            .map(|lane| (id(lane), shown(lane)));
        Box::new(Fault { rule, inst: step.inst, lanes: lanes.collect() })
    }
}
