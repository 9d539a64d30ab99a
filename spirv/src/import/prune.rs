//! Removes the plumbing that turned out to carry nothing.
//!
//! A loop gets a parameter, and a call a result, for every variable that it might change, before it is known
//! whether anything changes or reads it. Here a loop parameter that never changes is replaced by its first
//! value, and whatever only moves a value that nobody uses is dropped. The shader's own arithmetic and
//! accesses stay even if they are dead: they can fault, and a trace should show them.

use lanesim_ir::{Def, Func, IdMap, Inst, InstData, Op, Operand, Program, Space, Target, Value};

/// The values that each receiver may get.
type Sources = IdMap<Value, Vec<Value>>;

pub fn prune(program: &mut Program) {
    let functions: Vec<(Func, Vec<Inst>)> =
        program.funcs.iter().map(|(func, data)| (func, program.walk(data.body).collect())).collect();
    let insts: Vec<(Func, Inst)> =
        functions.iter().flat_map(|(func, insts)| insts.iter().map(|&inst| (*func, inst))).collect();
    let flows = Flows::new(program, &insts);
    replace_unchanged_parameters(program, &insts, &flows.sources(program, &insts));
    let live = liveness(program, &insts, &flows.sources(program, &insts));

    let is_live = |value: &Value| live[*value];
    for &(func, inst) in &insts {
        if let Some(receivers) = flows.receivers(program, func, inst) {
            let listed = program[inst].op.info().params.len();
            let arguments = program[inst].operands.split_off(listed).into_iter().zip(receivers);
            program[inst]
                .operands
                .extend(arguments.filter(|(_, to)| live[*to]).map(|(argument, _)| argument));
        }
    }
    for &(_, inst) in &insts {
        if program[inst].op.is_construct() || program[inst].op == Op::Call {
            program[inst].results.retain(|result| live[*result]);
        }
    }
    for (func, _) in functions {
        let results = flows.results[func].iter().filter(|result| is_live(result));
        program[func].results = results.map(|&result| program[result].ty).collect();
    }
    for region in program.all_regions() {
        program[region].params.retain(is_live);
        let mut kept = std::mem::take(&mut program[region].insts);
        kept.retain(|&inst| {
            !is_plumbing(program, &program[inst]) || program[inst].results.iter().any(is_live)
        });
        program[region].insts = kept;
    }
}

/// Where the arguments of jumps, constructs, calls and returns go.
struct Flows {
    /// The results of one call of each function, which stand for those of every call.
    results: IdMap<Func, Vec<Value>>,
}

impl Flows {
    fn new(program: &Program, insts: &[(Func, Inst)]) -> Self {
        let mut results: IdMap<Func, Vec<Value>> = IdMap::default();
        for &(_, inst) in insts {
            if let Some(callee) = program[inst].callee() {
                results[callee] = program[inst].results.to_vec();
            }
        }
        Self { results }
    }

    /// The receiver of each argument, if the instruction only passes its arguments on.
    fn receivers(&self, program: &Program, func: Func, inst: Inst) -> Option<Vec<Value>> {
        let data = &program[inst];
        match (data.op, data.operands.first()) {
            (_, Some(&Operand::Target(target))) => Some(program.receivers(target).to_vec()),
            (_, Some(&Operand::Func(callee))) => {
                Some(program.receivers(Target::Start(program[callee].body)).to_vec())
            }
            (Op::Return, _) if func != program.entry => Some(self.results[func].clone()),
            (Op::Loop | Op::Switch, _) => Some(
                program
                    .entered_regions(inst)
                    .iter()
                    .flat_map(|&region| &program[region].params)
                    .copied()
                    .collect(),
            ),
            _ => None,
        }
    }

    fn sources(&self, program: &Program, insts: &[(Func, Inst)]) -> Sources {
        let mut sources = Sources::default();
        for &(func, inst) in insts {
            let receivers = self.receivers(program, func, inst).unwrap_or_default();
            for (receiver, argument) in receivers.into_iter().zip(program[inst].arguments()) {
                sources[receiver].push(argument);
            }
            if let Some(callee) = program[inst].callee() {
                // Every call keeps the same results.
                for (&result, &shared) in program[inst].results.iter().zip(&self.results[callee]) {
                    sources[result].push(shared);
                    sources[shared].push(result);
                }
            }
        }
        sources
    }
}

fn replace_unchanged_parameters(program: &mut Program, insts: &[(Func, Inst)], sources: &Sources) {
    let mut replacements: IdMap<Value, Option<Value>> = IdMap::default();
    let resolve = |replacements: &mut IdMap<Value, Option<Value>>, value: Value| {
        let chain: Vec<Value> = std::iter::successors(Some(value), |&value| replacements[value]).collect();
        let (&last, earlier) = chain.split_last().unwrap_or((&value, &[]));
        earlier.iter().for_each(|&value| replacements[value] = Some(last));
        last
    };
    // Backwards, so that an inner loop is known to leave a value alone when the outer one is looked at.
    for &(_, inst) in insts.iter().rev().filter(|(_, inst)| program[*inst].op == Op::Loop) {
        for (&parameter, first) in
            program[program[inst].regions[0]].params.iter().zip(program[inst].arguments())
        {
            let first = resolve(&mut replacements, first);
            let mut all = sources[parameter].iter().map(|&source| resolve(&mut replacements, source));
            if first != parameter && all.all(|source| source == parameter || source == first) {
                replacements[parameter] = Some(first);
            }
        }
    }
    for &(_, inst) in insts {
        for value in
            program[inst].uses_mut().filter(|value| replacements[**value].is_some()).collect::<Vec<_>>()
        {
            *value = resolve(&mut replacements, *value);
        }
    }
}

fn liveness(program: &Program, insts: &[(Func, Inst)], sources: &Sources) -> IdMap<Value, bool> {
    let mut pending = Vec::new();
    for data in insts.iter().map(|&(_, inst)| &program[inst]).filter(|data| !is_plumbing(program, data)) {
        let own = data.operands.iter().take(data.op.info().params.len());
        pending.extend(own.flat_map(Operand::uses));
    }
    let mut live: IdMap<Value, bool> = IdMap::default();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value], true) {
            pending.extend(&sources[value]);
            if let Def::Result(inst) = program[value].def
                && is_plumbing(program, &program[inst])
            {
                pending.extend(program[inst].uses());
            }
        }
    }
    live
}

/// Whether an instruction only moves values, and cannot fault. A load of a whole struct makes many such.
fn is_plumbing(program: &Program, data: &InstData) -> bool {
    let is_direct = || data.uses().all(|index| program.as_constant(index).is_some());
    match (data.op, data.place()) {
        (Op::Vector | Op::Extract | Op::Bitcast | Op::Builtin, _) => true,
        (Op::Input, _) => is_direct(),
        (Op::Load, Some(place)) => {
            let space = program[place.handle.global].memory().map(|memory| memory.space);
            data.uses().next().is_none()
                && matches!(space, Some(Space::Uniform | Space::Push | Space::Private))
        }
        _ => false,
    }
}
