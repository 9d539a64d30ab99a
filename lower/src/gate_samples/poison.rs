//! Which values may be poison.
//!
//! A blur along poison motion only gives a poison colour, but a branch on it is undefined behaviour. The IR
//! has no way to freeze a value, so the gate may test only motion that is sure to be defined.

use lanesim_ir::{Effect, Func, IdMap, Inst, InstData, Op, Operand, Program, Pure, Role, Space, Value};
use rustc_hash::FxHashMap;

use super::flow::{Component, Flow};

/// How many additions are looked through for a sum of squares.
const DEPTH: usize = 4;

pub(super) fn may_be_poison(flow: &Flow<'_>) -> IdMap<Value, bool> {
    let program = flow.program;
    let mut sources = Sources { flow, found: Vec::new(), visited: FxHashMap::default() };
    sources.visit(program.entry, true);
    let (mut returns_from, mut returned) = (FxHashMap::default(), IdMap::<Func, Vec<Value>>::default());
    for (func, data) in program.funcs.iter() {
        for inst in program.walk(data.body) {
            if let Some(callee) = program[inst].callee() {
                returned[callee].extend(&program[inst].results);
            } else if program[inst].op == Op::Return {
                returns_from.insert(inst, func);
            }
        }
    }
    let (mut poison, mut reached) = (IdMap::<Value, bool>::default(), IdMap::<Inst, bool>::default());
    let mut pending = sources.found;
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut poison[value], true) {
            continue;
        }
        for &user in &flow.users[value] {
            if let Some(&func) = returns_from.get(&user) {
                pending.append(&mut returned[func]);
            } else if !std::mem::replace(&mut reached[user], true) {
                pending.extend(receivers(program, &program[user]));
            }
        }
    }
    poison
}

/// The search for the values where poison starts.
struct Sources<'a> {
    flow: &'a Flow<'a>,
    found: Vec<Value>,
    /// Whether a function may end an invocation, for each way in which it has been entered.
    visited: FxHashMap<(Func, bool), bool>,
}

impl Sources<'_> {
    /// Searches a function that is entered with whole quads, or not. Says whether it may end an invocation.
    fn visit(&mut self, func: Func, is_entered_whole: bool) -> bool {
        if let Some(&may_terminate) = self.visited.get(&(func, is_entered_whole)) {
            return may_terminate;
        }
        let (flow, program) = (self.flow, self.flow.program);
        let (mut may_terminate, mut may_return) = (false, false);
        for inst in program.walk(program[func].body) {
            let data = &program[inst];
            let is_nested = flow.parents[inst] != Some(program[func].body);
            let has_whole_quads = is_entered_whole && !(is_nested || may_terminate || may_return);
            if let Some(callee) = data.callee() {
                may_terminate |= self.visit(callee, has_whole_quads);
            } else if makes_poison(flow, data, has_whole_quads) {
                self.found.extend(&data.results);
            }
            let is_poison = |&value: &Value| program.as_constant(value).is_some_and(|c| c.bits.is_none());
            self.found.extend(data.uses().filter(is_poison));
            may_terminate |= data.op == Op::Terminate;
            may_return |= data.op == Op::Return;
        }
        self.visited.insert((func, is_entered_whole), may_terminate);
        may_terminate
    }
}

/// The values that an instruction's operands flow into.
fn receivers<'a>(program: &'a Program, data: &'a InstData) -> impl Iterator<Item = Value> {
    let entered = data.callee().map(|callee| program[callee].body).into_iter().chain(data.regions.clone());
    let jumped_to = data.target().into_iter().flat_map(|target| program.receivers(target));
    entered.flat_map(|region| &program[region].params).chain(jumped_to).chain(&data.results).copied()
}

/// Whether it can give poison although its operands are defined.
fn makes_poison(flow: &Flow<'_>, data: &InstData, has_whole_quads: bool) -> bool {
    let program = flow.program;
    match data.op {
        Op::Pure(op) => is_partial(flow, op, data),
        Op::Sample if data.has_implicit_lod() => {
            let mut indices = data.operands.iter().filter_map(Operand::handle).flat_map(|h| &h.indices);
            !has_whole_quads || indices.any(|&index| program.as_constant(index).is_none())
        }
        Op::Sample | Op::Gather | Op::Size | Op::Input | Op::Builtin => false,
        Op::Fetch => data.value(Role::Lod).is_some_and(|level| program.as_constant(level).is_none()),
        Op::Load | Op::ImageLoad => data.handle().is_none_or(|handle| {
            let space = program[handle.global].memory().map(|memory| memory.space);
            flow.written[handle.global]
                || !matches!(space, None | Some(Space::Uniform | Space::Push | Space::Storage))
        }),
        op => !op.is_construct() && op.info().effect != Effect::None,
    }
}

/// Whether arithmetic is undefined for some operands that it may be given.
fn is_partial(flow: &Flow<'_>, op: Pure, data: &InstData) -> bool {
    use Pure::*;
    let always = |holds: &dyn Fn(&[Component]) -> bool| {
        let mut components = data.results.iter().flat_map(|&result| flow.components(result));
        components.all(|component| flow.arithmetic(component).is_some_and(|(_, operands)| holds(&operands)))
    };
    let are_ordered = |low, high| flow.constant(low).zip(flow.constant(high)).is_some_and(|(a, b)| a <= b);
    match op {
        Clamp => !always(&|operands| are_ordered(operands[1], operands[2])),
        Sqrt => !always(&|operands| is_sum_of_squares(flow, operands[0], DEPTH)),
        Add | Sub | Mul | Div | Fma | Mix | Neg | Abs | Sign | Min | Max | Step => false,
        Floor | Ceil | Trunc | Round | Fract | Exp | Exp2 | Sin | Cos => false,
        Eq | Ne | Lt | Le | Gt | Ge | IsNan | IsInf | And | Or | Xor | Not => false,
        _ => true,
    }
}

/// Whether it is the square of a length, and so not negative.
fn is_sum_of_squares(flow: &Flow<'_>, component: Component, depth: usize) -> bool {
    let is_sum = |part| depth > 0 && is_sum_of_squares(flow, part, depth - 1);
    flow.arithmetic(component).is_some_and(|(op, operands)| match (op, &operands[..]) {
        (Pure::Mul, &[a, b]) => flow.same(a, b),
        (Pure::Add, &[a, b]) => is_sum(a) && is_sum(b),
        (Pure::Fma, &[a, b, c]) => flow.same(a, b) && is_sum(c),
        _ => false,
    })
}
