//! Builds the loop around each group of accesses.

use lanesim_ir::{
    Builder, Constant, Def, Device, HandleKind, Inst, Op, Operand, Program, Pure, Region, Role, Target, Type,
    Value, ValueData,
};
use rustc_hash::FxHashMap;

use super::group::{Access, Channel, Group, handle_values};
use super::{NonUniform, NonUniformFlaw as Flaw, WaterfallForm};

/// Puts each group's loop in the place of its last access.
pub(super) fn rebuild(
    pass: &NonUniform,
    device: &Device,
    program: &mut Program,
    region: Region,
    groups: &[Group],
) {
    let accesses =
        groups.iter().flat_map(|group| group.iter().map(move |access| (access.inst, (access, group))));
    let accesses: FxHashMap<Inst, (&Access, &Group)> = accesses.collect();
    let (mut b, insts) = Builder::rebuild(program, region);
    for inst in insts {
        let Some(&(access, group)) = accesses.get(&inst) else {
            b.append(inst);
            continue;
        };
        b.source = b.program[inst].source;
        // A quad whose descriptors differ had no LOD to lose, unless the device says that it had.
        let has_offset = access.operands.iter().any(|operand| operand.kind == HandleKind::TexelOffset);
        if b.program[inst].has_implicit_lod() && (has_offset || device.quad_divergent_implicit_lod) {
            take_gradients(&mut b, inst);
        }
        if group.last().is_some_and(|last| last.inst == inst) {
            waterfall(pass, &mut b, group);
        }
    }
}

/// Gives a sample explicit gradients, taken here, while its quad is still whole.
fn take_gradients(b: &mut Builder<'_>, inst: Inst) {
    let data = &b.program[inst];
    let image = data.handle().and_then(|handle| b.program[handle.global].image_type());
    let (Some(coordinate), Some(image)) = (data.value(Role::Coordinate), image) else { return };
    let position = b.extract(coordinate, 0..image.shape.axes());
    for (role, op) in [(Role::Ddx, Op::Ddx), (Role::Ddy, Op::Ddy)] {
        let gradient = b.op(op, [position]);
        let gradient = b.named(role.name(), gradient);
        b.program[inst].set(role, gradient);
    }
}

/// One channel that the loop makes uniform.
struct Key {
    channel: Channel,
    own: Value,
    is_compared: bool,
}

fn waterfall(pass: &NonUniform, b: &mut Builder<'_>, group: &Group) {
    let mut keys: Vec<Key> = Vec::new();
    for operand in &group[0].operands {
        for &channel @ (value, component) in &operand.channels {
            if !keys.iter().any(|key| key.channel == channel) {
                let is_overlooked =
                    pass.has_flaw(Flaw::SamplerNotCompared) && operand.kind == HandleKind::Sampler;
                keys.push(Key { channel, own: b.extract(value, [component]), is_compared: !is_overlooked });
            }
        }
    }
    let read_firsts = |b: &mut Builder<'_>| -> Vec<Value> {
        let read = |key: &Key| {
            let first = b.op(Op::ReadFirst, [key.own]);
            b.named("first", first)
        };
        keys.iter().map(read).collect()
    };
    let is_hoisted = pass.has_flaw(Flaw::BroadcastHoisted) || pass.has_flaw(Flaw::NoLoop);
    let mut firsts = if is_hoisted { read_firsts(b) } else { Vec::new() };
    let choose_lanes = |b: &mut Builder<'_>, firsts: &mut Vec<Value>| {
        if !is_hoisted {
            *firsts = read_firsts(b);
        }
        let compared = keys.iter().zip(firsts.iter()).filter(|(key, _)| key.is_compared);
        let matches: Vec<Value> = compared.map(|(key, &first)| b.op(Pure::Eq, [key.own, first])).collect();
        let mine = b.all_of(matches);
        b.named("mine", mine)
    };
    let is_outside = pass.has_flaw(Flaw::NoLoop) || pass.has_flaw(Flaw::AccessAfterLoop);
    if pass.form == WaterfallForm::DoneFlag && !is_outside {
        let results = group.iter().flat_map(|access| b.program[access.inst].results.clone()).collect();
        return with_done_flag(b, results, |b| {
            let mine = choose_lanes(b, &mut firsts);
            (mine, b.if_then(mine, |b| access(pass, b, group, &keys, &firsts)))
        });
    }
    if !pass.has_flaw(Flaw::NoLoop) {
        b.repeat(|b, targets| {
            let mine = choose_lanes(b, &mut firsts);
            b.if_then(mine, |b| {
                if !is_outside {
                    access(pass, b, group, &keys, &firsts);
                }
                b.jump(targets.exit, []);
            });
        });
    }
    if is_outside {
        access(pass, b, group, &keys, &firsts);
    }
}

/// Builds a loop that lanes leave in the turn after the one that served them. `serve` gives which lanes it
/// served, and the `if` in which they got `results`. Those do not dominate their uses, so each is handed on here.
fn with_done_flag(
    b: &mut Builder<'_>,
    results: Vec<Value>,
    serve: impl FnOnce(&mut Builder<'_>) -> (Value, Inst),
) {
    let types: Vec<Type> = results.iter().map(|&result| b.program[result].ty).collect();
    let unset: Vec<Value> = types.iter().map(|&ty| b.constant(Constant::poison(ty))).collect();
    let waterfall = b.repeat(|b, targets| {
        let done = b.program.add_receiver(targets.next, Type::BOOL);
        let (done, kept) =
            (b.named("done", done), types.iter().map(|&ty| b.program.add_receiver(targets.next, ty)));
        let kept: Vec<Value> = kept.collect();
        b.if_then(done, |b| _ = b.jump(targets.exit, kept));
        let (mine, served) = serve(b);
        let own: Vec<Value> = results.iter().map(|&result| detach(b.program, result)).collect();
        for (region, values) in b.program[served].regions.clone().into_iter().zip([&own, &unset]) {
            let end = b.program[region].insts[b.program[region].insts.len() - 1];
            b.program[end].operands.extend(values.iter().map(|&value| Operand::Value(value)));
        }
        let got: Vec<Value> =
            types.iter().map(|&ty| b.program.add_receiver(Target::After(served), ty)).collect();
        b.jump(targets.next, [mine].into_iter().chain(got));
    });
    let first_values = [b.constant(false)].into_iter().chain(unset);
    b.program[waterfall].operands.extend(first_values.map(Operand::Value));
    for result in results {
        b.program[result].def = Def::Result(waterfall);
        b.program[waterfall].results.push(result);
    }
}

/// Gives the instruction that defines `result` a new one in its place, so that `result` can come from elsewhere.
fn detach(program: &mut Program, result: Value) -> Value {
    let ValueData { ty, def: Def::Result(inst), name } = program[result].clone() else { return result };
    program[inst].results.clear();
    let own = program.add_receiver(Target::After(inst), ty);
    program[own].name = name;
    own
}

/// Appends a group's accesses, with the first lane's value in each channel that is lowered.
fn access(pass: &NonUniform, b: &mut Builder<'_>, group: &Group, keys: &[Key], firsts: &[Value]) {
    for Access { inst, operands } in group {
        for lowered in operands {
            let mut operand = b.program[*inst].operands[lowered.position].clone();
            let mut values = handle_values(&operand);
            for value in &mut values {
                let first_of = |component| {
                    let channel =
                        Some((*value, component)).filter(|channel| lowered.channels.contains(channel));
                    keys.iter().position(|key| Some(key.channel) == channel).map(|key| firsts[key])
                };
                let width = b.program[*value].ty.width;
                if (0..width).any(|component| first_of(component).is_some()) {
                    let parts: Vec<Value> = (0..width)
                        .map(|at| first_of(at).unwrap_or_else(|| b.extract(*value, [at])))
                        .collect();
                    *value = b.vector(&parts);
                }
            }
            match operand.handle_mut() {
                Some(handle) => handle.indices = values.into(),
                None => operand = Operand::Value(values[0]),
            }
            b.program[*inst].operands[lowered.position] = operand;
        }
        if pass.has_flaw(Flaw::SharedArray) {
            use_array_of(b.program, group[0].inst, *inst);
        }
        b.append(*inst);
    }
}

/// Makes `inst` access the same array as `leader`, if the program stays valid.
fn use_array_of(program: &mut Program, leader: Inst, inst: Inst) {
    let (Some(array), Some(own)) = (program[leader].handle(), program[inst].handle()) else { return };
    let (array, own) = (array.global, own.global);
    let outline = |global| {
        let data: &lanesim_ir::GlobalData = &program[global];
        (std::mem::discriminant(&data.kind), data.image_type(), data.lengths.len())
    };
    if outline(array) == outline(own) {
        let handles = program[inst].operands.iter_mut().filter_map(Operand::handle_mut);
        handles.filter(|handle| handle.global == own).for_each(|handle| handle.global = array);
    }
}
