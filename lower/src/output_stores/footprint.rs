//! Which bits of the interface an access to an output may touch.
//!
//! Declarations may alias, so accesses are compared by slot and never by name.

use std::ops::Range;

use lanesim_ir::{Inst, InstData, Op, Program, Role, Varying};

/// Half of a 32-bit slot, the least that an access covers: twice the slot, plus one for the upper half.
pub(super) type Half = u32;

/// The output that an instruction loads or stores, and the elements of it that its index may pick.
fn output<'a>(program: &'a Program, data: &InstData) -> Option<(&'a Varying, Range<u32>)> {
    let handle = data.handle().filter(|_| matches!(data.op, Op::LoadOutput | Op::StoreOutput))?;
    let count = program[handle.global].element_count(1) as u32;
    let index = handle.indices.first().and_then(|&index| program.as_constant(index)?.component(0));
    let elements = match index.filter(|index| index.bits < count.into()) {
        Some(index) => index.bits as u32..index.bits as u32 + 1,
        None => 0..count,
    };
    Some((program[handle.global].varying()?, elements))
}

/// The slot of one component of the value that `data` moves.
fn slot(varying: &Varying, data: &InstData, element: u32, component: u32) -> u32 {
    let component = data.number(Role::Component).unwrap_or(0) + component;
    varying.first_slot() + element * varying.stride() + component * varying.ty.scalar.words() as u32
}

/// The slot where an access starts, whatever its mask, taking a run-time index as zero.
pub(super) fn first_slot(program: &Program, inst: Inst) -> Option<u32> {
    let (varying, elements) = output(program, &program[inst])?;
    Some(slot(varying, &program[inst], elements.start, 0))
}

/// How many components an access moves, whatever its mask.
pub(super) fn width(program: &Program, data: &InstData) -> u32 {
    let moved = data.value(Role::Value).or(data.results.first().copied());
    moved.map_or(0, |value| program[value].ty.width as u32)
}

/// Every half that an instruction may load or store, lowest first.
pub(super) fn footprint(program: &Program, inst: Inst) -> impl Iterator<Item = Half> {
    let data = &program[inst];
    output(program, data).into_iter().flat_map(move |(varying, elements)| {
        let mask = data.number(Role::Mask).unwrap_or(u32::MAX);
        let components = (0..width(program, data)).filter(move |component| mask >> component & 1 != 0);
        let (high, halves) = (data.number(Role::High).unwrap_or(0), varying.ty.scalar.bits().div_ceil(16));
        elements
            .flat_map(move |element| components.clone().map(move |at| slot(varying, data, element, at)))
            .flat_map(move |slot| 2 * slot + high..2 * slot + high + halves)
    })
}
