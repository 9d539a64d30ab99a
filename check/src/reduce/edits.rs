//! The edits that make a program smaller.
//!
//! An edit need not keep the meaning, or even leave a valid program: the reducer verifies and tests each result.
//! Every edit takes something away and none adds poison, so reduction ends and cannot make the original vaguer.

use lanesim_ir::kernel::Form;
use lanesim_ir::{
    Arena, Binding, Constant, Func, Global, GlobalKind, Id, IdMap, Inst, Op, Operand, Owner, Program, Region,
    Target, Value,
};

pub(super) fn splat(program: &mut Program, like: Value, number: f64) -> Value {
    program.constant(Constant::splat(program[like].ty, number))
}

/// Replaces every use of each first value with the second.
fn substitute(program: &mut Program, pairs: impl IntoIterator<Item = (Value, Value)>) {
    let mut new: IdMap<Value, Option<Value>> = IdMap::default();
    pairs.into_iter().for_each(|(old, value)| new[old] = Some(value));
    for inst in program.all_insts().collect::<Vec<_>>() {
        program[inst].uses_mut().for_each(|value| *value = new[*value].unwrap_or(*value));
    }
}

fn zeroed(program: &mut Program, values: &[Value]) -> Vec<(Value, Value)> {
    values.iter().map(|&value| (value, splat(program, value, 0.0))).collect()
}

/// Deletes instructions. Their results become `by`, or zeros.
pub(super) fn delete(program: &mut Program, insts: &[Inst], by: Option<Value>) {
    let mut is_doomed: IdMap<Inst, bool> = IdMap::default();
    insts.iter().for_each(|&inst| is_doomed[inst] = true);
    for region in program.all_regions() {
        program[region].insts.retain(|&inst| !is_doomed[inst]);
    }
    let results: Vec<Value> = insts.iter().flat_map(|&inst| program[inst].results.clone()).collect();
    let pairs = zeroed(program, &results);
    substitute(program, pairs.into_iter().map(|(result, zero)| (result, by.unwrap_or(zero))));
}

/// Puts one region of a construct, or the body of a call's callee, in its place.
pub(super) fn unwrap(program: &mut Program, inst: Inst, region: Region) -> Option<()> {
    let (data, parent) = (program[inst].clone(), program.parents()[inst]?);
    let params = program[region].params.clone();
    let given = match data.op {
        Op::Call => data.arguments().collect(),
        _ => first_arguments(program, inst, region)
            .map(|at| data.operands[at].value())
            .collect::<Option<Vec<_>>>()?,
    };
    let zeros = zeroed(program, &params);
    substitute(program, zeros.into_iter().chain(params.into_iter().zip(given)));
    let mut insts = std::mem::take(&mut program[region].insts);
    let last = program[*insts.last()?].clone();
    let is_own = last.target().map_or(data.op == Op::Call && last.op == Op::Return, |target| {
        program.construct_of(target) == Some(inst)
    });
    let place = program[parent].insts.iter().position(|&each| each == inst)?;
    let end = if is_own { place + 1 } else { program[parent].insts.len() };
    insts.truncate(insts.len() - usize::from(is_own));
    program[parent].insts.splice(place..end, insts);
    let yields = is_own && !matches!(last.target(), Some(Target::Start(_)));
    let zeros = zeroed(program, &data.results);
    let yielded = data.results.iter().copied().zip(last.arguments()).filter(|_| yields);
    substitute(program, zeros.into_iter().chain(yielded));
    data.callee().map_or(Some(()), |callee| drop_function(program, callee))
}

/// Which of a construct's operands are the first values of one region's parameters.
fn first_arguments(program: &Program, construct: Inst, region: Region) -> std::ops::Range<usize> {
    let entered = program.entered_regions(construct);
    let earlier = entered.iter().take_while(|&&each| each != region).map(|&each| program[each].params.len());
    let start = program[construct].op.info().params.len() + earlier.sum::<usize>();
    start..start + if entered.contains(&region) { program[region].params.len() } else { 0 }
}

/// Takes one receiver from a construct's target. It becomes its first value if it has one, or else zero.
pub(super) fn drop_receiver(program: &mut Program, target: Target, position: usize) -> Option<()> {
    let (construct, old) = (program.construct_of(target)?, *program.receivers(target).get(position)?);
    let mut new = splat(program, old, 0.0);
    match target {
        Target::After(_) => _ = program[construct].results.remove(position),
        Target::Start(region) => {
            if let Some(at) = first_arguments(program, construct, region).nth(position) {
                new = program[construct].operands.remove(at).value()?;
            }
            program[region].params.remove(position);
        }
    }
    for jump in program.all_insts().collect::<Vec<_>>() {
        if program[jump].target() == Some(target) {
            program[jump].operands.remove(1 + position);
        }
    }
    substitute(program, [(old, new)]);
    Some(())
}

/// Takes a region from a loop or a switch. Jumps to a loop's continuing region start its next turn instead.
pub(super) fn drop_region(program: &mut Program, construct: Inst, region: Region) -> Option<()> {
    let arguments = first_arguments(program, construct, region);
    program[construct].operands.drain(arguments);
    program[construct].regions.retain(|each| *each != region);
    let first = *program[construct].regions.first()?;
    program[first].case.default |= program[region].case.default;
    for jump in program.all_insts().collect::<Vec<_>>() {
        if program[jump].target() == Some(Target::Start(region)) {
            program[jump].operands[0] = Target::Start(first).into();
        }
    }
    Some(())
}

/// An arena without one item, and what becomes of the handles of the others.
fn without<K: Id + PartialEq, V: Clone>(
    arena: &Arena<K, V>,
    gone: K,
) -> (Arena<K, V>, impl Fn(K) -> K + use<K, V>) {
    let mut rest = Arena::default();
    arena.iter().filter(|(key, _)| *key != gone).for_each(|(_, item)| _ = rest.push(item.clone()));
    (rest, move |key: K| K::new(key.index() - usize::from(key.index() > gone.index())))
}

/// Removes a function that nothing calls.
pub(super) fn drop_function(program: &mut Program, func: Func) -> Option<()> {
    let is_called = program.all_insts().any(|inst| program[inst].callee() == Some(func));
    (func != program.entry && !is_called).then_some(())?;
    let (funcs, moved) = without(&program.funcs, func);
    (program.funcs, program.entry) = (funcs, moved(program.entry));
    for func in program.funcs.ids() {
        let body = program[func].body;
        program[body].owner = Owner::Func(func);
    }
    for inst in program.all_insts().collect::<Vec<_>>() {
        if let Some(Operand::Func(callee)) = program[inst].operands.first_mut() {
            *callee = moved(*callee);
        }
    }
    Some(())
}

/// Removes a global that nothing refers to, and binds later arguments by their new positions.
pub(super) fn drop_global(program: &mut Program, global: Global) -> Option<()> {
    program.kernel.payload.is_none().then_some(())?;
    let (globals, moved) = without(&program.globals, global);
    let mut is_needed = false;
    let mut update = |each: &mut Global| {
        is_needed |= *each == global;
        *each = moved(*each);
    };
    program.globals = globals;
    for inst in program.all_insts().collect::<Vec<_>>() {
        let handles = program[inst].operands.iter_mut().filter_map(Operand::handle_mut);
        handles.for_each(|handle| update(&mut handle.global));
    }
    for each in program.globals.ids() {
        if let GlobalKind::Memory(memory) = &mut program[each].kind {
            memory.fields.iter_mut().flat_map(|field| &mut field.points_to).for_each(&mut update);
        }
    }
    program.kernel.arguments.retain(|argument| argument.global != global);
    for (argument, position) in program.kernel.arguments.iter_mut().zip(0..) {
        update(&mut argument.global);
        if let Form::Implicit(_, Some(owner)) = &mut argument.form {
            update(owner);
        }
        let binding = &mut program.globals[argument.global].binding;
        *binding = binding.and(Some(Binding::Argument(position)));
    }
    (!is_needed).then_some(())
}

/// Removes the fields of a block that no access starts in.
pub(super) fn drop_fields(program: &mut Program, global: Global) -> Option<()> {
    let places = program.all_insts().filter_map(|inst| program[inst].place());
    let offsets: Vec<u32> =
        places.filter(|place| place.handle.global == global).map(|place| place.offset).collect();
    let GlobalKind::Memory(memory) = &mut program[global].kind else { return None };
    let count = memory.fields.len();
    memory.fields.retain(|field| offsets.iter().any(|&offset| field.locate(offset).is_some()));
    (1..count).contains(&memory.fields.len()).then_some(())
}
