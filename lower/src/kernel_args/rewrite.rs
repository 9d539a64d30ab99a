//! Replaces each direct read with reads of the payload, where it stands.
//!
//! A replaced instruction becomes the last step of its own replacement, so it keeps its result and no use
//! changes. The entry point gains a prologue that attaches pointers, and copies each struct that is indexed at
//! run time to private memory: its leaves are padded, so the payload is no copy of it.

use lanesim_ir::kernel::{ArgKind, Argument, ByWidth, Form, Item, leaves};
use lanesim_ir::{
    Builder, Builtin, Global, GlobalData, GlobalKind, Handle, IdMap, Inst, InstData, Memory, Op, Operand,
    Place, Program, Pure, Role, Scalar, Space, Type, Value,
};
use rustc_hash::FxHashMap;

use super::collect::size_properties;
use super::{KernelArgs, KernelArgsFlaw, Layout};

/// The words of R0 that hold the workgroup's id.
const GROUP_ID_WORDS: [u32; 3] = [1, 6, 7];
const TRIPLE: Type = Scalar::U32.times(3);

struct Rewriter<'a> {
    pass: &'a KernelArgs,
    layouts: &'a [Layout],
    /// The first entry of each item.
    entries: FxHashMap<Item, usize>,
    /// The arguments that some instruction names.
    used: IdMap<Global, bool>,
    copies: IdMap<Global, Option<Global>>,
}

/// Rewrites a kernel, and says whether it now reads the payload.
pub(super) fn rewrite(pass: &KernelArgs, program: &mut Program, layouts: &[Layout]) -> bool {
    let entries = layouts[0].entries.iter().enumerate().rev();
    let entries = entries.map(|(index, placed)| (placed.entry.item, index)).collect();
    let mut rewriter = Rewriter { pass, layouts, entries, used: IdMap::default(), copies: IdMap::default() };
    for region in program.all_regions() {
        let (mut b, insts) = Builder::rebuild(program, region);
        for inst in insts {
            rewriter.replace(&mut b, inst);
            b.append(inst);
        }
    }
    let (arguments, body) = (program.kernel.arguments.clone(), program[program.entry].body);
    let (mut b, insts) = Builder::rebuild(program, body);
    arguments.iter().for_each(|argument| rewriter.prologue(&mut b, argument));
    insts.into_iter().for_each(|inst| b.append(inst));
    program.all_insts().any(|inst| matches!(program[inst].op, Op::ReadPayload | Op::ReadPayloadLanes))
}

impl Rewriter<'_> {
    fn argument(&self, global: Global) -> Option<&Argument> {
        self.layouts[0].entries[*self.entries.get(&Item::Argument(global))?].entry.declared.as_ref()
    }

    /// Emits all but the last step of an instruction's replacement, and makes the instruction that step.
    fn replace(&mut self, b: &mut Builder, inst: Inst) {
        let data = b.program[inst].clone();
        for handle in data.operands.iter().filter_map(Operand::handle) {
            self.used[handle.global] = true;
        }
        b.source = data.source;
        let argument = data.handle().and_then(|handle| self.argument(handle.global));
        match (data.operands.first(), argument) {
            (Some(&Operand::Builtin(builtin)), _) if builtin.is_work_item_query() => self.query(b, builtin),
            (_, Some(argument)) if matches!(data.op, Op::Size | Op::Levels | Op::Samples) => {
                self.image_query(b, &data, argument.global)
            }
            (Some(Operand::Place(place)), Some(argument)) if argument.form.is_by_value() => {
                if !place.steps.is_empty() {
                    let copy = self.copy_of(b.program, place.handle.global);
                    let place = Place { handle: Handle::new(copy, []), ..(**place).clone() };
                    return b.program[inst].set(Role::Place, place);
                }
                self.value(b, argument, place.offset, b.program[data.results[0]].ty)
            }
            _ => return,
        };
        if let Some(last) = b.program[b.region].insts.pop() {
            let InstData { op, operands, .. } = b.program[last].clone();
            (b.program[inst].op, b.program[inst].operands) = (op, operands);
        }
    }

    fn copy_of(&mut self, program: &mut Program, global: Global) -> Global {
        *self.copies[global].get_or_insert_with(|| {
            let fields = program[global].memory().map(|memory| memory.fields.clone()).unwrap_or_default();
            let (name, memory) =
                (format!("{}_copy", program[global].name), Memory::new(Space::Private, fields));
            let kind = GlobalKind::Memory(memory);
            program.globals.push(GlobalData { name, kind, lengths: Vec::new(), binding: None })
        })
    }

    fn prologue(&self, b: &mut Builder, argument: &Argument) {
        let global = argument.global;
        if argument.is_attached() && self.used[global] {
            let pointer = self.read(b, Item::Argument(global), 0, b.program.kernel.pointer().into());
            b.named(&b.program[global].name.clone(), pointer);
            b.push(InstData::new(Op::Attach, [Handle::new(global, []).into(), pointer.into()]));
        }
        let Some(copy) = self.copies[global] else { return };
        for (offset, scalar) in b.program[global].memory().map(leaves).unwrap_or_default() {
            let leaf = self.read(b, Item::Leaf(global, offset), 0, scalar.into());
            let place = Place { handle: Handle::new(copy, []), offset, steps: Default::default() };
            b.push(InstData::new(Op::Store, [place.into(), leaf.into()]));
        }
    }

    /// Reads from `start`, which gives a byte of the register file for each layout.
    fn read_at(&self, b: &mut Builder, op: Op, ty: Type, start: impl Fn(&Layout) -> u32) -> Value {
        let starts: ByWidth = self.layouts.iter().map(start).collect();
        b.value_as(ty, InstData::new(op, starts.0.into_iter().map(Operand::Number)))
    }

    /// Reads from a byte of an item.
    fn read(&self, b: &mut Builder, item: Item, byte: u32, ty: Type) -> Value {
        let index = self.entries[&item];
        let is_per_lane = self.layouts[0].entries[index].entry.kind.is_per_lane();
        let op = if is_per_lane { Op::ReadPayloadLanes } else { Op::ReadPayload };
        self.read_at(b, op, ty, |layout| layout.entries[index].bytes.start + byte)
    }

    fn implicit(&self, b: &mut Builder, kind: ArgKind, ty: Type) -> Value {
        self.read(b, Item::Implicit(kind, None), 0, ty)
    }

    /// Components of an argument that is passed by value, from `byte` on.
    fn value(&self, b: &mut Builder, argument: &Argument, byte: u32, ty: Type) -> Value {
        let (global, size) = (argument.global, ty.scalar.bytes());
        let bytes: Vec<u32> = (0..ty.width as u32).map(|component| byte + component * size).collect();
        let parts: Vec<Value> = if argument.form == Form::Struct {
            bytes.iter().map(|&byte| self.read(b, Item::Leaf(global, byte), 0, ty.scalar.into())).collect()
        } else {
            // A vector that is larger than a register starts at one, and is read a register at a time.
            let register = self.pass.platform.register_bytes();
            let runs = bytes.chunk_by(|a, b| a / register == b / register);
            runs.map(|run| self.read(b, Item::Argument(global), run[0], ty.scalar.times(run.len()))).collect()
        };
        b.vector(&parts)
    }

    fn local_ids(&self, b: &mut Builder) -> [Value; 3] {
        let first = self.entries[&Item::Implicit(ArgKind::LocalIds, None)];
        [0, 1, 2].map(|axis| {
            let id =
                self.read_at(b, Op::ReadPayloadLanes, Scalar::U16.into(), |layout| match self.pass.flaw {
                    Some(KernelArgsFlaw::LocalIdStride) => {
                        layout.entries[first].bytes.start + axis as u32 * 2 * layout.width
                    }
                    _ => layout.entries[first + axis].bytes.start,
                });
            b.value_as(Type::U32, InstData::new(Op::Convert, [id.into()]))
        })
    }

    fn local_size(&self, b: &mut Builder, axis: u32) -> Value {
        self.read(b, Item::Implicit(ArgKind::LocalSize, None), 4 * axis, Type::U32)
    }

    fn query(&self, b: &mut Builder, builtin: Builtin) -> Value {
        match builtin {
            Builtin::WorkDim => self.implicit(b, ArgKind::WorkDim, Type::U32),
            Builtin::NumWorkgroups => self.implicit(b, ArgKind::NumGroups, TRIPLE),
            Builtin::GlobalSize => self.implicit(b, ArgKind::GlobalSize, TRIPLE),
            Builtin::LocalSize => self.implicit(b, ArgKind::LocalSize, TRIPLE),
            Builtin::EnqueuedLocalSize => self.implicit(b, ArgKind::EnqueuedLocalSize, TRIPLE),
            Builtin::GlobalOffset => self.implicit(b, ArgKind::Header, TRIPLE),
            Builtin::WorkgroupId => {
                let r0 = Item::Implicit(ArgKind::R0, None);
                let ids = GROUP_ID_WORDS.map(|word| self.read(b, r0, 4 * word, Type::U32));
                b.vector(&ids)
            }
            Builtin::GlobalId => {
                let [group, size, local] =
                    [Builtin::WorkgroupId, Builtin::EnqueuedLocalSize, Builtin::LocalId]
                        .map(|part| self.query(b, part));
                let first = b.op(Pure::Mul, [group, size]);
                let id = b.op(Pure::Add, [first, local]);
                if self.pass.has_flaw(KernelArgsFlaw::NoGlobalOffset) {
                    return id;
                }
                let offset = self.query(b, Builtin::GlobalOffset);
                b.op(Pure::Add, [id, offset])
            }
            Builtin::LocalIndex => {
                let [x, y, z] = self.local_ids(b);
                [(1, y), (0, x)].into_iter().fold(z, |outer, (axis, id)| {
                    let size = self.local_size(b, axis);
                    let start = b.op(Pure::Mul, [outer, size]);
                    b.op(Pure::Add, [start, id])
                })
            }
            Builtin::SubgroupId => {
                let (index, lanes) = (self.query(b, Builtin::LocalIndex), subgroup_size(b));
                b.op(Pure::Div, [index, lanes])
            }
            Builtin::NumSubgroups => {
                let [x, y, z] = [0, 1, 2].map(|axis| self.local_size(b, axis));
                let (slice, one, lanes) = (b.op(Pure::Mul, [x, y]), b.constant(1u32), subgroup_size(b));
                let count = b.op(Pure::Mul, [slice, z]);
                let last_index = b.op(Pure::Sub, [count, one]);
                let last_subgroup = b.op(Pure::Div, [last_index, lanes]);
                b.op(Pure::Add, [last_subgroup, one])
            }
            // The one query that is left.
            _ => {
                let ids = self.local_ids(b);
                b.vector(&ids)
            }
        }
    }

    fn image_query(&self, b: &mut Builder, data: &InstData, image: Global) -> Value {
        let property = |b: &mut Builder, kind| self.read(b, Item::Implicit(kind, Some(image)), 0, Type::U32);
        let Some(ty) = b.program[image].image_type().filter(|_| data.op == Op::Size) else {
            return property(
                b,
                if data.op == Op::Levels { ArgKind::ImageLevels } else { ArgKind::ImageSamples },
            );
        };
        let level = data.value(Role::Lod).map(|level| match b.program[level].ty {
            Type::U32 => level,
            _ => b.value_as(Type::U32, InstData::new(Op::Convert, [level.into()])),
        });
        let size = |kind| {
            let size = property(b, kind);
            let Some(level) = level.filter(|_| kind != ArgKind::ImageArraySize) else { return size };
            let (halved, one) = (b.op(Pure::Shr, [size, level]), b.constant(1u32));
            b.op(Pure::Max, [halved, one])
        };
        let sizes: Vec<Value> = size_properties(ty.shape).map(size).collect();
        b.vector(&sizes)
    }
}

fn subgroup_size(b: &mut Builder) -> Value {
    b.value(InstData::new(Op::Builtin, [Builtin::SubgroupSize.into()]))
}
