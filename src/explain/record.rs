//! Records what one subgroup does, within a budget.
//!
//! Every step is counted and its loops are followed, which costs little; values are read only in the steps that
//! are kept. A run that overflows the budget is run again, now that its length is known, to keep its start, its
//! end and the steps around the culprit.

use std::ops::Range;

use lanesim::Error;
use lanesim::ir::{Func, Handle, IdMap, Inst, InstData, Op, Operand, Role, Value};
use lanesim::sim::{Executable, Fault, Geometry, Inputs, Moment, Observer, Phase, Rule, Run, Settings};

use super::code::Code;
use super::trace::{Access, Kind, Lanes, Row, Step, Trace, Turn, has, members, set_of, weight};

/// The most that a trace holds, as [`weight`] counts it.
pub const BUDGET: usize = 100_000;

/// The subgroup to watch.
#[derive(Clone, Copy)]
pub struct Focus {
    pub size: u32,
    pub subgroup: u64,
    /// The invocation in its lane 0.
    pub first: u64,
    /// An instruction that is known to go wrong, and a lane in which it does.
    pub suspect: Option<(Inst, u32)>,
}

impl Focus {
    /// The subgroup that an invocation is in.
    pub fn on(geometry: &Geometry, invocation: u64, size: u32) -> Self {
        let id = geometry.lane_of(invocation);
        Self { size, subgroup: id.subgroup, first: invocation - u64::from(id.lane), suspect: None }
    }
}

/// Runs a program once, and keeps a trace of no more than about `budget`.
pub fn record(code: &Code<'_>, inputs: &Inputs, focus: Focus, budget: usize) -> Result<(Trace, Run), Error> {
    let observe = |executable: &Executable, divergence, stretches: &[Range<u64>]| {
        let mut recorder = Recorder::new(code, focus, divergence, stretches, budget);
        let settings = Settings { subgroup_size: focus.size, ..Settings::default() };
        let dispatch = executable.bind(inputs, settings).map_err(|why| Error::Input(why.to_string()))?;
        let run = dispatch.run(Some(&mut recorder));
        Ok::<_, Error>((recorder.finish(&run), run))
    };
    let (mut trace, mut run) = observe(&code.strict, None, &[])?;
    let divergence = run.fault.clone().filter(|fault| matches!(fault.rule, Rule::DivergentHandle { .. }));
    let executable = if divergence.is_some() { &code.lenient } else { &code.strict };
    // An instruction that faults is never observed, so in the lenient run it is the step that was missing.
    let divergence = divergence.map(|_| trace.fault.clone().zip(trace.culprit));
    if let Some(divergence) = &divergence {
        (trace, run) = observe(executable, divergence.clone(), &[])?;
    }
    let kept = trace.steps.len() as u64;
    if budget > 0 && kept < trace.length {
        let (part, end) = (kept.div_ceil(8), trace.length);
        let around = trace.culprit.map_or(0..0, |step| step.saturating_sub(part)..step + part);
        let stretches = [0..kept / 2, around, end - part..end];
        (trace, run) = observe(executable, divergence.flatten(), &stretches)?;
    }
    Ok((trace, run))
}

/// A loop that some of the subgroup's lanes are in.
struct Frame {
    entry: u64,
    entered: Lanes,
    left: Lanes,
    /// The number of its present turn, the lanes that started that, and its record if it has one.
    turn: (u64, Lanes, Option<usize>),
}

struct Recorder<'a> {
    code: &'a Code<'a>,
    focus: Focus,
    /// The steps to keep; with none, those from the start that fit the budget.
    stretches: &'a [Range<u64>],
    /// What is left for the present stretch.
    room: usize,
    budget: usize,
    frames: Vec<Frame>,
    ended: Lanes,
    helpers: Lanes,
    /// The call that is running each function. There is no recursion.
    calls: IdMap<Func, Option<Inst>>,
    trace: Trace,
}

impl Observer for Recorder<'_> {
    fn observe(&mut self, moment: &Moment<'_>) {
        let [active, helpers] = moment.subgroup_masks(self.focus.first);
        if active == 0 {
            return;
        }
        let (inst, data) = (moment.inst(), &self.code.program[moment.inst()]);
        // Lanes that left a loop, or never entered it, run only once it is over.
        while self.frames.pop_if(|frame| active & !(frame.entered & !frame.left) != 0).is_some() {}
        self.helpers = helpers;
        let kind = match moment.phase() {
            Phase::Write => return,
            Phase::Join if data.results.is_empty() && data.op != Op::Loop => return,
            Phase::Join => Kind::Join,
            Phase::Issue => Kind::Issue,
            Phase::Turn => Kind::Turn,
        };
        self.count(kind, data, active);
        if self.code.lines[inst].is_some() {
            let is_suspect =
                self.focus.suspect.is_some_and(|(suspect, lane)| suspect == inst && has(active, lane));
            if is_suspect && kind == Kind::Issue {
                self.trace.culprit.get_or_insert(self.trace.length);
            }
            if self.keeps_next() {
                let step = self.read(moment, kind, active);
                self.keep(step);
            }
            self.trace.length += 1;
        }
        if kind == Kind::Issue {
            self.follow(inst, data, active);
        }
    }
}

impl<'a> Recorder<'a> {
    /// `divergence` is a divergent handle that this run passes over, with its step.
    fn new(
        code: &'a Code<'a>,
        focus: Focus,
        divergence: Option<(Fault, u64)>,
        stretches: &'a [Range<u64>],
        budget: usize,
    ) -> Self {
        let (fault, culprit) = divergence.unzip();
        let (trace, calls) = (Trace { fault, culprit, ..Trace::default() }, IdMap::default());
        Self {
            code,
            focus,
            stretches,
            room: budget,
            budget,
            frames: Vec::new(),
            ended: 0,
            helpers: 0,
            calls,
            trace,
        }
    }

    fn keeps_next(&mut self) -> bool {
        let number = self.trace.length;
        if self.stretches.iter().any(|stretch| stretch.start == number) {
            self.room = self.budget;
        }
        self.room > 0
            && (self.stretches.is_empty() || self.stretches.iter().any(|kept| kept.contains(&number)))
    }

    fn count(&mut self, kind: Kind, data: &InstData, active: Lanes) {
        let (counters, lanes) = (&mut self.trace.counters, u64::from(active.count_ones()));
        if let (Kind::Turn, Some(frame)) = (kind, self.frames.last_mut()) {
            frame.turn = (frame.turn.0 + 1, active, None);
            counters.loop_turns += 1;
        } else if kind == Kind::Issue && !data.op.is_terminator() {
            counters.instructions += 1;
            counters.active_lanes += lanes;
            counters.issued_lanes += u64::from(self.focus.size);
        }
    }

    /// Notes where an instruction takes its lanes.
    fn follow(&mut self, inst: Inst, data: &InstData, active: Lanes) {
        match data.op {
            Op::Loop => {
                let entry = self.trace.length;
                self.frames.push(Frame { entry, entered: active, left: 0, turn: (0, active, None) });
            }
            Op::Call => data.callee().into_iter().for_each(|callee| self.calls[callee] = Some(inst)),
            Op::Jump | Op::Return | Op::Terminate => {
                let ends = data.op == Op::Terminate || self.code.funcs[inst] == Some(self.code.program.entry);
                self.ended |= if ends { active } else { 0 };
                let exits = if ends { usize::MAX } else { self.code.exits[inst] };
                for frame in self.frames.iter_mut().rev().take(exits) {
                    frame.left |= active;
                    frame.turn.2.into_iter().for_each(|turn| self.trace.turns[turn].left |= active);
                }
            }
            _ => {}
        }
    }

    fn step(&self, kind: Kind, inst: Inst, active: Lanes) -> Step {
        Step {
            number: self.trace.length,
            kind,
            inst,
            active,
            helpers: self.helpers,
            finished: self.frames.iter().fold(self.ended, |lanes, frame| lanes | frame.left),
            gives: Vec::new(),
            shows: Vec::new(),
            accesses: Vec::new(),
            read: None,
            turn: None,
        }
    }

    fn read(&self, moment: &Moment<'_>, kind: Kind, active: Lanes) -> Step {
        let (program, mut step) = (self.code.program, self.step(kind, moment.inst(), active));
        let data = &program[step.inst];
        let invocations = members(active).map(|lane| self.focus.first + u64::from(lane));
        let row = |value: Value, held_by: Value, from: Vec<Value>| {
            let cells = invocations.clone().map(|invocation| moment.value(held_by, invocation));
            Some(Row { value, from, cells: cells.collect::<Option<_>>()? })
        };
        let shown = match kind {
            Kind::Turn => program[data.regions[0]].params.clone(),
            Kind::Join => data.results.to_vec(),
            _ if data.op.is_construct() || data.results.is_empty() => {
                data.value(Role::Value).or(data.value(Role::Condition)).into_iter().collect()
            }
            _ => Vec::new(),
        };
        step.shows = shown.into_iter().filter_map(|value| row(value, value, Vec::new())).collect();
        if kind != Kind::Issue {
            return step;
        }
        step.gives = match self.receivers(step.inst) {
            Some(receivers) => {
                let pairs = receivers.into_iter().zip(data.arguments());
                pairs.filter_map(|(receiver, argument)| row(receiver, argument, vec![argument])).collect()
            }
            None => {
                data.results.iter().filter_map(|&value| row(value, value, data.uses().collect())).collect()
            }
        };
        for handle in data.operands.iter().filter_map(Operand::handle) {
            if step.accesses.iter().all(|access| access.global != handle.global) {
                step.accesses.extend(self.access(moment, handle, active));
            }
        }
        step.read = (data.op == Op::ReadFirst).then(|| active.trailing_zeros());
        step
    }

    /// The values that an instruction's arguments become, if it passes any on.
    fn receivers(&self, inst: Inst) -> Option<Vec<Value>> {
        let program = self.code.program;
        let data = &program[inst];
        Some(match (data.target(), data.callee()) {
            (Some(target), _) => program.receivers(target).to_vec(),
            (_, Some(callee)) => program[program[callee].body].params.clone(),
            _ if data.op == Op::Return => program[self.calls[self.code.funcs[inst]?]?].results.to_vec(),
            _ if data.op.is_construct() => program
                .entered_regions(inst)
                .iter()
                .flat_map(|&region| program[region].params.clone())
                .collect(),
            _ => return None,
        })
    }

    fn access(&self, moment: &Moment<'_>, handle: &Handle, active: Lanes) -> Option<Access> {
        let program = self.code.program;
        let global = &program[handle.global];
        let is_dynamic = handle.indices.iter().any(|&index| program.as_constant(index).is_none());
        if !global.is_descriptor() || !(is_dynamic || global.image_type().is_some()) {
            return None;
        }
        let element = |lane: u32| {
            let invocation = self.focus.first + u64::from(lane);
            let channels = handle.indices.iter().flat_map(|&index| moment.value(index, invocation)).flatten();
            channels.zip(&global.lengths).try_fold(0u64, |element, (index, length)| {
                Some(element.wrapping_mul(length.unwrap_or(0).into()).wrapping_add(index?.bits))
            })
        };
        let elements = members(active).map(element).collect::<Option<_>>()?;
        Some(Access { global: handle.global, elements, is_dynamic })
    }

    fn keep(&mut self, mut step: Step) {
        for frame in &mut self.frames {
            let (number, lanes, record) = &mut frame.turn;
            step.turn = Some(*record.get_or_insert_with(|| {
                let (entry, left) = (frame.entry, frame.left & *lanes);
                let (parent, steps) = (step.turn, Vec::new());
                self.trace.turns.push(Turn {
                    number: *number,
                    entry,
                    parent,
                    lanes: *lanes,
                    left,
                    is_cut: false,
                    steps,
                });
                self.trace.turns.len() - 1
            }));
        }
        step.turn.into_iter().for_each(|turn| self.trace.turns[turn].steps.push(self.trace.steps.len()));
        self.room = self.room.saturating_sub(weight(&step));
        self.trace.steps.push(step);
    }

    /// Ends the trace with the run's fault, if that is this subgroup's.
    fn finish(mut self, run: &Run) -> Trace {
        let is_own = |fault: &&Fault| fault.lanes.iter().any(|(id, _)| id.subgroup == self.focus.subgroup);
        let Some(fault) = run.fault.as_ref().filter(is_own).filter(|_| self.trace.fault.is_none()) else {
            return self.trace;
        };
        let step = self.step(Kind::Fault, fault.inst, set_of(fault.lanes.iter().map(|(id, _)| id.lane)));
        if self.keeps_next() {
            self.keep(step);
        }
        for turn in self.frames.iter().filter_map(|frame| frame.turn.2) {
            self.trace.turns[turn].is_cut = !matches!(fault.rule, Rule::Hang | Rule::OutOfSteps);
        }
        Trace {
            fault: Some(fault.clone()),
            culprit: Some(self.trace.length),
            length: self.trace.length + 1,
            ..self.trace
        }
    }
}
