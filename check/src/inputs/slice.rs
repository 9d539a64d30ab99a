//! Which inputs a value depends on, found by walking the program backwards.

use std::collections::BTreeMap;

use lanesim_ir::{
    Def, Global, IdMap, Inst, Op, Operand, Owner, Program, Region, Role, Scalar, Target, Value,
};
use lanesim_sim::{Column, Resource};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Source;
use super::interface::slots;

/// The sources found, each with its type, and whether its bits are read as an integer though it is a float.
pub(super) type Sources = BTreeMap<Source, (Scalar, bool)>;

pub(super) struct Slicer<'a> {
    program: &'a Program,
    parents: IdMap<Inst, Option<Region>>,
    /// What jumps, calls and returns give to each value that receives it.
    suppliers: FxHashMap<Value, Vec<Value>>,
    stored: FxHashMap<Global, Vec<Value>>,
    callers: FxHashMap<Region, Vec<Inst>>,
}

impl<'a> Slicer<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut slicer = Self {
            program,
            parents: program.parents(),
            suppliers: FxHashMap::default(),
            stored: FxHashMap::default(),
            callers: FxHashMap::default(),
        };
        let mut returns: FxHashMap<Region, Vec<Inst>> = FxHashMap::default();
        for (_, func) in program.funcs.iter() {
            returns.insert(
                func.body,
                program.walk(func.body).filter(|&inst| program[inst].op == Op::Return).collect(),
            );
        }
        for inst in program.all_insts() {
            let data = &program[inst];
            if let Some(target) = data.target() {
                slicer.supply(program.receivers(target).iter().copied(), inst);
            } else if let Some(body) = data.callee().map(|callee| program[callee].body) {
                slicer.supply(program.receivers(Target::Start(body)).iter().copied(), inst);
                returns[&body].iter().for_each(|&exit| slicer.supply(data.results.iter().copied(), exit));
                slicer.callers.entry(body).or_default().push(inst);
            } else if data.op.is_construct() {
                let entered = program.entered_regions(inst).iter();
                slicer.supply(entered.flat_map(|&region| program[region].params.iter().copied()), inst);
            } else if let (Some(handle), Some(value)) = (data.handle(), data.value(Role::Value)) {
                slicer.stored.entry(handle.global).or_default().push(value);
            }
        }
        slicer
    }

    fn supply(&mut self, receivers: impl Iterator<Item = Value>, supplier: Inst) {
        for (receiver, value) in receivers.zip(self.program[supplier].arguments()) {
            self.suppliers.entry(receiver).or_default().push(value);
        }
    }

    /// The conditions that decide whether, and how often, an instruction runs.
    pub fn conditions(&self, inst: Inst) -> Vec<Value> {
        let program = self.program;
        let selector = |inst: Inst| {
            let data = &program[inst];
            data.value(Role::Condition).or(data.value(Role::Value)).filter(|_| data.op.is_construct())
        };
        // A branch that jumps past its own end takes lanes away from what follows.
        let escapes = |&branch: &Inst| {
            let mut ends = program[branch].regions.iter().filter_map(|&region| program[region].insts.last());
            ends.any(|&end| program[end].target() != Some(Target::After(branch)))
        };
        let (mut conditions, mut open, mut seen) = (Vec::new(), vec![inst], FxHashSet::default());
        while let Some(inst) = open.pop().filter(|&inst| seen.insert(inst)) {
            conditions.extend(selector(inst));
            if program[inst].op == Op::Loop {
                let inside = program[inst].regions.iter().flat_map(|&region| program.walk(region));
                conditions.extend(inside.filter(escapes).filter_map(selector));
            }
            let Some(region) = self.parents[inst] else { continue };
            let earlier = program[region].insts.iter().copied().take_while(|&other| other != inst);
            conditions.extend(earlier.filter(escapes).filter_map(selector));
            match program[region].owner {
                Owner::Inst(construct) => open.push(construct),
                Owner::Func(_) => open.extend(self.callers.get(&region).into_iter().flatten()),
            }
        }
        conditions
    }

    /// The sources that flow into some values.
    pub fn sources(&self, values: impl IntoIterator<Item = Value>) -> Sources {
        let program = self.program;
        let mut open: Vec<(Value, bool)> = values.into_iter().map(|value| (value, false)).collect();
        let (mut sources, mut seen) = (Sources::new(), FxHashSet::default());
        while let Some((value, as_bits)) = open.pop() {
            if !seen.insert(value) {
                continue;
            }
            open.extend(self.suppliers.get(&value).into_iter().flatten().map(|&value| (value, as_bits)));
            let Def::Result(inst) = program[value].def else { continue };
            let (data, ty) = (&program[inst], program[value].ty);
            let mut found = |source, scalar: Scalar| {
                sources.insert(source, (scalar, scalar.is_float() && (as_bits || !ty.scalar.is_float())));
            };
            if let Some(handle) = data.handle() {
                let global = &program[handle.global];
                open.extend(
                    self.stored.get(&handle.global).into_iter().flatten().map(|&value| (value, as_bits)),
                );
                match (Resource::of(global), data.place(), global.varying()) {
                    (_, _, Some(varying)) if matches!(data.op, Op::Input | Op::LoadConvertedInput) => {
                        slots(global, varying)
                            .for_each(|(at, slot)| found(Source::Column(Column::Slot(at)), slot.scalar));
                    }
                    (Some(resource), Some(place), _) => {
                        let field = global.memory().and_then(|memory| memory.locate(place.offset));
                        field.inspect(|(field, ..)| {
                            found(Source::Field(resource, field.offset), field.ty.scalar)
                        });
                    }
                    (Some(resource), ..)
                        if !matches!(
                            data.op,
                            Op::Size | Op::Levels | Op::Samples | Op::ChannelOrder | Op::BufferSize
                        ) =>
                    {
                        found(Source::Texels(resource), ty.scalar);
                    }
                    _ => {}
                }
            } else if let Some(&Operand::Builtin(builtin)) = data.operands.first() {
                let components = (0..ty.width as u32).filter(|_| Column::supplies(builtin));
                components.for_each(|component| {
                    found(Source::Column(Column::Builtin(builtin, component)), ty.scalar)
                });
            } else if !data.op.is_construct() && data.op != Op::Call {
                let as_bits = match data.op {
                    Op::Bitcast => !ty.scalar.is_float() || as_bits,
                    Op::Pure(_) | Op::Convert => false,
                    _ => as_bits,
                };
                let chosen_by = data.value(Role::Condition);
                open.extend(
                    data.uses().filter(|&value| Some(value) != chosen_by).map(|value| (value, as_bits)),
                );
            }
        }
        sources
    }
}
