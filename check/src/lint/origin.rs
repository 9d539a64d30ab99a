//! Follows poison back to the instruction that made it.
//!
//! An observer notes, for each value and each block of memory, where the poison last seen in it came from. An
//! instruction whose result is poison inherits the origin of an operand that is poison too; with no such operand
//! it is the origin itself.

use lanesim_ir::{Global, IdMap, Inst, Op, Program, Role, Target, Value};
use lanesim_sim::{Access, LaneId, Moment, Phase};

/// Where some poison was made.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub inst: Inst,
    /// The lanes that got it, in the first subgroup that has any.
    pub lanes: Vec<LaneId>,
    /// Whether anything has been computed from it, as opposed to moving it about.
    pub is_used: bool,
}

pub(super) struct Tracer<'a> {
    program: &'a Program,
    values: IdMap<Value, Option<Origin>>,
    memory: IdMap<Global, Option<Origin>>,
    /// The calls that are running.
    calls: Vec<Inst>,
    /// The writes of the instruction that is running.
    pending: Vec<Access>,
    /// Each write that the host can see and whose value had poison.
    pub spoilt: Vec<(Access, Origin)>,
}

impl<'a> Tracer<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            values: IdMap::default(),
            memory: IdMap::default(),
            calls: Vec::new(),
            pending: Vec::new(),
            spoilt: Vec::new(),
        }
    }

    /// The origin of the poison last seen in an operand of `inst`.
    pub fn operand_origin(&self, inst: Inst) -> Option<&Origin> {
        self.program[inst].uses().find_map(|value| self.values[value].as_ref())
    }

    /// If `value` has poison now, that as made by this instruction.
    fn here(moment: &Moment<'_>, value: Value) -> Option<Origin> {
        let is_poison =
            |lane: &LaneId| moment.value(value, lane.invocation).is_some_and(|parts| parts.contains(&None));
        let mut lanes: Vec<LaneId> = moment.lanes().filter(is_poison).collect();
        let subgroup = lanes.first()?.subgroup;
        lanes.retain(|lane| lane.subgroup == subgroup);
        Some(Origin { inst: moment.inst(), lanes, is_used: false })
    }

    fn origin(&self, moment: &Moment<'_>, value: Value) -> Option<Origin> {
        Self::here(moment, value).map(|here| self.values[value].clone().unwrap_or(here))
    }

    pub fn observe(&mut self, moment: &Moment<'_>) {
        let (program, data) = (self.program, &self.program[moment.inst()]);
        match moment.phase() {
            Phase::Write => {
                return self
                    .pending
                    .extend(moment.lanes().filter_map(|lane| moment.written(lane.invocation)));
            }
            Phase::Join => {
                self.calls.pop_if(|call| *call == moment.inst());
                return;
            }
            Phase::Turn => return,
            Phase::Issue => {}
        }
        let receivers: Vec<Value> = match (data.target(), data.callee()) {
            (Some(target), _) => program.receivers(target).to_vec(),
            (_, Some(callee)) => {
                self.calls.push(moment.inst());
                program.receivers(Target::Start(program[callee].body)).to_vec()
            }
            _ if data.op == Op::Return => {
                self.calls.last().map(|&call| program[call].results.to_vec()).unwrap_or_default()
            }
            _ if data.op.is_construct() => program
                .entered_regions(moment.inst())
                .iter()
                .flat_map(|&region| program[region].params.clone())
                .collect(),
            _ => return self.operation(moment),
        };
        for (receiver, argument) in receivers.into_iter().zip(data.arguments()) {
            if let Some(origin) = self.origin(moment, argument) {
                self.values[receiver] = Some(origin);
            }
        }
    }

    fn operation(&mut self, moment: &Moment<'_>) {
        let data = &self.program[moment.inst()];
        let (global, written) =
            (data.handle().map(|handle| handle.global), std::mem::take(&mut self.pending));
        if let (Some(global), Some(origin)) =
            (global, data.value(Role::Value).and_then(|value| self.origin(moment, value)))
        {
            self.spoilt.extend(written.into_iter().map(|access| (access, origin.clone())));
            self.memory[global] = Some(origin);
        }
        if let Some(&result) = data.results.first() {
            self.values[result] = Self::here(moment, result).map(|here| {
                let mut operands = data.uses().filter(|&value| self.program.as_constant(value).is_none());
                let inherited = operands.find_map(|value| self.origin(moment, value));
                let is_move = matches!(data.op, Op::Extract | Op::Vector);
                let inherited =
                    inherited.map(|origin| Origin { is_used: origin.is_used || !is_move, ..origin });
                inherited.or_else(|| self.memory[global?].clone()).unwrap_or(here)
            });
        }
    }
}
