//! Data flow, one component at a time, so that a vector blur and a scalar one look alike.

use lanesim_ir::{Def, Effect, Global, IdMap, Inst, InstData, Op, Operand, Program, Pure, Region, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// One component of a value that is not made by `vec` or `extract`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Component {
    pub value: Value,
    pub index: usize,
}

/// What is known of a program before it changes.
pub(super) struct Flow<'a> {
    pub program: &'a Program,
    pub parents: IdMap<Inst, Option<Region>>,
    /// Each instruction's place in the text.
    pub order: IdMap<Inst, usize>,
    /// The instruction behind each use of a value.
    pub users: IdMap<Value, Vec<Inst>>,
    pub written: IdMap<Global, bool>,
    /// Where the components of a `vec` or an `extract` come from.
    origins: IdMap<Value, SmallVec<Component, 4>>,
    /// The first value that is computed in the same way from equal operands.
    numbers: IdMap<Value, Option<Value>>,
}

impl<'a> Flow<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut flow = Self {
            program,
            parents: program.parents(),
            order: IdMap::default(),
            users: IdMap::default(),
            written: program.written_globals(),
            origins: IdMap::default(),
            numbers: IdMap::default(),
        };
        let mut firsts = FxHashMap::default();
        for (place, inst) in program.all_insts().enumerate() {
            let data = &program[inst];
            flow.order[inst] = place;
            data.uses().for_each(|value| flow.users[value].push(inst));
            let &[result] = &data.results[..] else { continue };
            if matches!(data.op, Op::Vector | Op::Extract) {
                flow.origins[result] = flow.rearranged(data);
            }
            if flow.is_repeatable(data) {
                let operands: Vec<Operand> = data.operands.iter().map(|each| flow.numbered(each)).collect();
                let key = (data.op, program[result].ty, operands);
                flow.numbers[result] = Some(*firsts.entry(key).or_insert(result));
            }
        }
        flow
    }

    fn rearranged(&self, data: &InstData) -> SmallVec<Component, 4> {
        let parts: SmallVec<Component, 4> = data.uses().flat_map(|part| self.components(part)).collect();
        let picks = data.operands.iter().filter_map(|operand| match operand {
            Operand::Number(pick) => Some(parts[*pick as usize]),
            _ => None,
        });
        if data.op == Op::Extract { picks.collect() } else { parts }
    }

    /// Whether equal operands always give it equal results.
    fn is_repeatable(&self, data: &InstData) -> bool {
        let is_constant_memory = data.place().is_some_and(|place| !self.written[place.handle.global]);
        data.op.info().effect == Effect::None
            || data.op == Op::Input
            || (data.op == Op::Load && is_constant_memory)
    }

    /// The operand in a form that is equal for operands that are sure to be.
    pub fn numbered(&self, operand: &Operand) -> Operand {
        let mut operand = operand.clone();
        operand.uses_mut().for_each(|value| *value = self.numbers[*value].unwrap_or(*value));
        operand
    }

    /// Whether two components are sure to be equal.
    pub fn same(&self, a: Component, b: Component) -> bool {
        let number = |value: Value| self.numbers[value].unwrap_or(value);
        (a.index == b.index && number(a.value) == number(b.value))
            || self.constant(a).is_some_and(|constant| self.constant(b) == Some(constant))
    }

    /// One component of a value. A scalar stands for every component.
    fn component(&self, value: Value, index: usize) -> Component {
        let index = index.min(self.program[value].ty.width - 1);
        self.origins[value].get(index).copied().unwrap_or(Component { value, index })
    }

    pub fn components(&self, value: Value) -> impl Iterator<Item = Component> {
        (0..self.program[value].ty.width).map(move |index| self.component(value, index))
    }

    pub fn constant(&self, component: Component) -> Option<f64> {
        Some(self.program.as_constant(component.value)?.component(component.index)?.to_f64())
    }

    pub fn definition(&self, value: Value) -> Option<Inst> {
        if let Def::Result(inst) = self.program[value].def { Some(inst) } else { None }
    }

    /// The arithmetic that gives a component, and the components that it takes.
    pub fn arithmetic(&self, component: Component) -> Option<(Pure, SmallVec<Component, 3>)> {
        let data = self.program.definition(component.value)?;
        let Op::Pure(op) = data.op else { return None };
        Some((op, data.uses().map(|operand| self.component(operand, component.index)).collect()))
    }
}
