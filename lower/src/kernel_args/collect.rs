//! Lists what a kernel's payload holds, in order: its parameters, the leaves of its structs, and the implicit
//! arguments that it declares or that its queries need. Nothing here depends on the SIMD width.

use std::collections::BTreeSet;

use lanesim_ir::kernel::{AddressSpace, ArgKind, Argument, Form, ImageKind, Item, Order, leaves};
use lanesim_ir::{Builtin, Global, IdMap, InstData, Op, Operand, Program, Role, Scalar, Shape, Space, Type};

use super::{KernelArgs, KernelArgsFlaw};

/// What IGC calls register alignment, even where registers are larger.
const REGISTER_ALIGNMENT: u32 = 32;

/// One row of a layout, before it has a place.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// What it holds.
    pub item: Item,
    /// What it is to the runtime.
    pub kind: ArgKind,
    /// For an image, its kind.
    pub image: Option<ImageKind>,
    /// How it is declared, if it is.
    pub declared: Option<Argument>,
    /// The number of the parameter that it is or describes; otherwise a number after the parameters'.
    pub number: u32,
    /// Its size, rounded up to 4; zero if it takes no space.
    pub bytes: u32,
    /// The size of one component.
    pub element_bytes: u32,
    /// How many components it has.
    pub components: u32,
    /// What its place in the register file is a multiple of.
    pub alignment: u32,
    /// Whether it counts towards the length of the cross-thread data.
    pub is_constant_buffer: bool,
    /// For a 3D image: whether it is read with float coordinates, and whether with integer ones.
    pub coordinates: (bool, bool),
}

impl Entry {
    fn new(item: Item, kind: ArgKind, ty: Type, bytes: u32, alignment: u32) -> Self {
        Self {
            item,
            kind,
            image: None,
            declared: None,
            number: 0,
            bytes: bytes.next_multiple_of(4),
            element_bytes: ty.scalar.bytes(),
            components: ty.width as u32,
            alignment,
            is_constant_buffer: true,
            coordinates: (false, false),
        }
    }

    fn implicit(item: Item, kind: ArgKind, pointer: Scalar) -> Self {
        use ArgKind::*;
        let ty = kind.implicit_type(pointer).unwrap_or(Type::U32);
        let ty = if kind.is_per_lane() { ty.scalar.times(16) } else { ty };
        let alignment = match kind {
            R0 | R1 | Header | LocalIds | RtStackId | StageInGridOrigin | StageInGridSize
            | RtGlobalBuffer => REGISTER_ALIGNMENT,
            _ => ty.scalar.bytes(),
        };
        let is_constant_buffer =
            !matches!(kind, R0 | R1 | LocalIds | RtStackId | SyncBuffer | RtGlobalBuffer);
        Self { is_constant_buffer, ..Self::new(item, kind, ty, ty.bytes(), alignment) }
    }

    fn without_space(self) -> Self {
        Self { bytes: 0, element_bytes: 0, alignment: 0, is_constant_buffer: false, ..self }
    }

    /// Whether the hardware or the runtime gives each thread its own.
    pub fn is_per_thread(&self) -> bool {
        self.kind.is_per_lane() || matches!(self.kind, ArgKind::R0 | ArgKind::R1)
    }

    /// The parameter that it is part of or describes.
    pub fn owner(&self) -> Option<Global> {
        match (self.item, self.declared.as_ref().map(|argument| &argument.form)) {
            (Item::Leaf(owner, _), _) => Some(owner),
            (Item::Implicit(_, owner), _) | (_, Some(&Form::Implicit(_, owner))) => owner,
            _ => None,
        }
    }
}

/// The size and the alignment of a type in OpenCL, where three components take the room of four.
fn allocated_bytes(ty: Type) -> u32 {
    ty.bytes().next_power_of_two()
}

/// The image properties that are the components of a size query.
pub(super) fn size_properties(shape: Shape) -> impl Iterator<Item = ArgKind> {
    let axes = shape.size_axes() - usize::from(shape.is_array());
    let sizes = [ArgKind::ImageWidth, ArgKind::ImageHeight, ArgKind::ImageDepth].into_iter().take(axes);
    sizes.chain(shape.is_array().then_some(ArgKind::ImageArraySize))
}

/// The implicit arguments that a query needs, besides R0 and the header.
fn needs_of(builtin: Builtin) -> &'static [ArgKind] {
    match builtin {
        Builtin::LocalId => &[ArgKind::LocalIds],
        Builtin::GlobalId => &[ArgKind::LocalIds, ArgKind::EnqueuedLocalSize],
        Builtin::LocalIndex | Builtin::SubgroupId => &[ArgKind::LocalIds, ArgKind::LocalSize],
        Builtin::LocalSize | Builtin::NumSubgroups => &[ArgKind::LocalSize],
        Builtin::EnqueuedLocalSize => &[ArgKind::EnqueuedLocalSize],
        Builtin::NumWorkgroups => &[ArgKind::NumGroups],
        Builtin::GlobalSize => &[ArgKind::GlobalSize],
        Builtin::WorkDim => &[ArgKind::WorkDim],
        _ => &[],
    }
}

/// What a kernel's instructions do with its arguments and its launch.
struct Usage {
    positions: IdMap<Global, Option<usize>>,
    used: IdMap<Global, bool>,
    coordinates: IdMap<Global, (bool, bool)>,
    /// Each implicit argument, with the position of its parameter.
    implicit: BTreeSet<(ArgKind, Option<usize>)>,
}

impl Usage {
    fn new(program: &Program) -> Self {
        let mut usage = Self {
            positions: program.kernel.positions(),
            used: IdMap::default(),
            coordinates: IdMap::default(),
            implicit: [(ArgKind::R0, None), (ArgKind::Header, None)].into(),
        };
        program.all_insts().for_each(|inst| usage.note(program, &program[inst]));
        // A struct that is passed by value lives in private memory.
        let has_private = program.globals.iter().any(|(global, data)| match usage.positions[global] {
            Some(position) => program.kernel.arguments[position].form == Form::Struct,
            None => usage.used[global] && data.memory().is_some_and(|memory| memory.space == Space::Private),
        });
        usage.implicit.extend(has_private.then_some((ArgKind::PrivateBase, None)));
        for argument in &program.kernel.arguments {
            if let Form::Implicit(kind, owner) = argument.form {
                usage.implicit.remove(&(kind, owner.and_then(|owner| usage.positions[owner])));
            }
        }
        usage
    }

    fn note(&mut self, program: &Program, data: &InstData) {
        if let Some(&Operand::Builtin(builtin)) = data.operands.first() {
            self.implicit.extend(needs_of(builtin).iter().map(|&kind| (kind, None)));
        }
        for handle in data.operands.iter().filter_map(Operand::handle) {
            self.used[handle.global] = true;
        }
        if let Some(sampler) = data.operand(Role::Sampler).handle().and_then(|h| self.positions[h.global]) {
            self.implicit.insert((ArgKind::SamplerSnap, Some(sampler)));
        }
        let Some(global) = data.handle().map(|handle| handle.global) else { return };
        let (owner @ Some(_), Some(image)) = (self.positions[global], program[global].image_type()) else {
            return;
        };
        match data.op {
            Op::Size => self.implicit.extend(size_properties(image.shape).map(|kind| (kind, owner))),
            Op::Levels => self.implicit.extend([(ArgKind::ImageLevels, owner)]),
            Op::Samples => self.implicit.extend([(ArgKind::ImageSamples, owner)]),
            Op::Sample if image.shape == Shape::D3 => self.coordinates[global].0 = true,
            Op::Fetch | Op::ImageLoad if image.shape == Shape::D3 => self.coordinates[global].1 = true,
            _ => {}
        }
    }
}

fn declared_entry(program: &Program, usage: &Usage, argument: &Argument) -> Entry {
    let (global, kind, pointer) = (argument.global, argument.form.kind(), program.kernel.pointer());
    let types =
        || program[global].memory().into_iter().flat_map(|memory| &memory.fields).map(|field| field.ty);
    let item = Item::Argument(global);
    let as_pointer = |alignment| Entry::new(item, kind, pointer.into(), pointer.bytes(), alignment);
    let mut entry = match (&argument.form, types().next()) {
        (form, _) if form.is_implicit() => Entry::implicit(item, kind, pointer),
        (Form::Value, Some(ty)) => Entry::new(item, kind, ty, allocated_bytes(ty), allocated_bytes(ty)),
        // The pointer's own slot takes the alignment of what it points to.
        (Form::Pointer(AddressSpace::Local), _) => {
            as_pointer(types().map(allocated_bytes).max().unwrap_or(1))
        }
        _ => as_pointer(pointer.bytes()),
    };
    if let Form::Opaque(name) = &argument.form {
        entry.image = ImageKind::of_type(name).map(|(image, _)| image);
    }
    (entry.declared, entry.coordinates) = (Some(argument.clone()), usage.coordinates[global]);
    if kind.takes_space() || (argument.bindless && usage.used[global]) {
        entry
    } else {
        entry.without_space()
    }
}

/// Where an entry sorts. Entries of one rank stay in the order that they were added.
fn rank(entry: &Entry, order: Order) -> impl Ord + use<> {
    use ArgKind::*;
    let kind = match entry.kind {
        Unallocated | RtLocalPointer | RtInlinedData => Sampler,
        kind => kind,
    };
    let block = match kind {
        _ if order != Order::Indirect => 0,
        R0 => 0,
        R1 | RtStackId | LocalIds => 1,
        _ if kind < ImageHeight => 2,
        ArgBuffer => 3,
        _ => 4,
    };
    (block, kind, entry.image, entry.owner().map(|_| entry.number))
}

/// Hardware that pushes an indirect payload needs some per-thread data besides R0.
fn needs_dummy(pass: &KernelArgs, entries: &[Entry]) -> bool {
    let is_per_thread = |entry: &Entry| match pass.flaw {
        Some(KernelArgsFlaw::SyncBufferCounted) => entry.bytes > 0 && !entry.is_constant_buffer,
        _ => entry.is_per_thread(),
    };
    pass.order == Order::Indirect
        && !pass.platform.has_prologue()
        && !entries.iter().any(|entry| entry.kind != ArgKind::R0 && is_per_thread(entry))
        && !pass.has_flaw(KernelArgsFlaw::NoDummyRegister)
}

pub(super) fn entries(pass: &KernelArgs, program: &Program) -> Vec<Entry> {
    let (usage, arguments) = (Usage::new(program), &program.kernel.arguments);
    let implicit = |kind, owner| Entry::implicit(Item::Implicit(kind, owner), kind, program.kernel.pointer());
    let mut entries: Vec<Entry> =
        arguments.iter().map(|argument| declared_entry(program, &usage, argument)).collect();
    for argument in arguments.iter().filter(|argument| argument.form == Form::Struct) {
        for (byte, scalar) in program[argument.global].memory().map(leaves).unwrap_or_default() {
            let (item, bytes) = (Item::Leaf(argument.global, byte), scalar.bytes());
            entries.push(Entry::new(item, ArgKind::Value, scalar.into(), bytes, bytes.max(4)));
        }
    }
    for &(kind, owner) in &usage.implicit {
        let entry = implicit(kind, owner.map(|position| arguments[position].global));
        entries.extend(std::iter::repeat_n(entry, if kind == ArgKind::LocalIds { 3 } else { 1 }));
    }

    let is_runtime_value = |entry: &Entry| entry.kind == ArgKind::RuntimeValue;
    let (count, mut next) = (entries.iter().filter(|entry| !is_runtime_value(entry)).count(), 0..);
    for entry in &mut entries {
        let own = if is_runtime_value(entry) { None } else { next.next() };
        let owner = entry.owner().and_then(|owner| usage.positions[owner]);
        entry.number = owner.or(own).unwrap_or(count + 1) as u32;
    }
    entries.retain(|entry| match entry.item {
        Item::Argument(global) if entry.kind == ArgKind::BufferOffset => usage.used[global],
        _ => true,
    });
    if needs_dummy(pass, &entries) {
        entries.push(Entry { number: count as u32, ..implicit(ArgKind::R1, None) });
    }
    entries.sort_by_key(|entry| rank(entry, pass.order));
    entries
}
