//! The simulated runtime: what a driver and the hardware leave in a thread's registers before a kernel starts.
//!
//! It knows the cross-thread offsets of the kernel's table, and the platform. It shares no code with the pass
//! that makes such tables, and takes no register number from it, so it cannot repeat that pass's mistakes.
//! A byte that nothing is written to is poison.

use lanesim_ir::kernel::{ArgKind, Item, Kernel, Order, Payload};
use lanesim_ir::{Global, IdMap, Program, Type};
use rustc_hash::FxHashMap;

/// A number of at most 32 bits that the runtime writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Word(u32),
    /// Part of an argument that is passed by value.
    Stored {
        global: Global,
        byte: u32,
        bytes: u32,
    },
    GroupId(usize),
    NumGroups(usize),
    GlobalSize(usize),
    WorkDim,
    /// One of an image's sizes.
    Image(Global, ArgKind),
    LocalId {
        axis: usize,
        lane: u32,
    },
}

impl Piece {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Stored { bytes, .. } => bytes,
            Self::LocalId { .. } => 2,
            _ => 4,
        }
    }
}

/// The words of the pointer or the handle that the argument at `position` is given. No word of one is a word
/// of another, nor a likely value of anything else.
pub(crate) fn pointer_words(kernel: &Kernel, position: usize) -> impl Iterator<Item = u32> + use<> {
    let number = position as u32 + 1;
    [0x5a00_0000 ^ (number << 7), 0x7f00_0000 ^ number].into_iter().take(kernel.pointer().words())
}

/// A thread's registers at one SIMD width: for each byte, which byte of which piece it is.
#[derive(Default)]
pub(crate) struct Registers(FxHashMap<u32, (Piece, u32)>);

impl Registers {
    /// The registers at the table's width number `index`.
    pub fn new(program: &Program, payload: &Payload, index: usize) -> Self {
        let (kernel, mut registers) = (&program.kernel, Self::default());
        let (size, lanes) = (payload.platform.register_bytes(), payload.widths[index]);
        for (axis, word) in [1, 6, 7].into_iter().enumerate() {
            registers.write(4 * word, [Piece::GroupId(axis)]);
        }

        let stack = kernel.arguments.iter().find(|argument| argument.form.kind() == ArgKind::RtStackId);
        let stack = stack
            .map(|stack| vec![Piece::Stored { global: stack.global, byte: 0, bytes: 2 }; lanes as usize]);
        let ids = (0..3).filter(|_| payload.local_ids);
        let ids = ids.map(|axis| (0..lanes).map(|lane| Piece::LocalId { axis, lane }).collect());
        let per_thread: Vec<Vec<Piece>> = stack.into_iter().chain(ids).collect();
        let stride = (2 * lanes).next_multiple_of(size);

        // Hardware that pushes an indirect payload cannot send a thread no per-thread data at all.
        let least = if payload.platform.has_prologue() { 0 } else { size };
        let is_indirect = payload.order == Order::Indirect;
        let base = size + if is_indirect { (per_thread.len() as u32 * stride).max(least) } else { 0 };
        let (positions, mut end) = (kernel.positions(), base);
        for (item, offsets) in &payload.items {
            let offset = offsets.at(index);
            let is_loaded = payload.platform.inline_bytes().is_some_and(|inline| offset >= inline);
            let start = base + offset + if is_loaded { payload.gap.at(index) } else { 0 };
            let (kind, bytes, pieces) = contents(program, &positions, *item);
            registers.write(start, pieces);
            // In the CURBE order, the argument buffer and the bindless handles follow the per-thread data.
            if kind < ArgKind::ArgBuffer {
                end = end.max(start + bytes);
            }
        }

        let first = if is_indirect { size } else { end.next_multiple_of(size) };
        for (row, pieces) in (0..).zip(per_thread) {
            registers.write(first + row * stride, pieces);
        }
        registers
    }

    fn write(&mut self, mut at: u32, pieces: impl IntoIterator<Item = Piece>) {
        for piece in pieces {
            self.0.extend((0..piece.bytes()).map(|byte| (at + byte, (piece, byte))));
            at += piece.bytes();
        }
    }

    pub fn byte(&self, at: u32) -> Option<(Piece, u32)> {
        self.0.get(&at).copied()
    }
}

/// An item's kind, the room that it takes, and what is written at the start of that.
fn contents(
    program: &Program,
    positions: &IdMap<Global, Option<usize>>,
    item: Item,
) -> (ArgKind, u32, Vec<Piece>) {
    let kernel = &program.kernel;
    let stored = |global, start: u32, ty: Type| {
        let bytes = ty.scalar.bytes().min(4);
        (0..ty.words() as u32)
            .map(|part| Piece::Stored { global, byte: start + part * bytes, bytes })
            .collect()
    };
    let field = |global: Global, byte| {
        let found = program[global].memory().and_then(|memory| memory.locate(byte));
        found.expect("the verifier has checked the table").0.ty
    };
    match item {
        Item::Leaf(global, byte) => {
            let scalar = field(global, byte).scalar;
            (ArgKind::Value, scalar.bytes(), stored(global, byte, scalar.into()))
        }
        Item::Argument(global) => {
            let position = positions[global].expect("the verifier has checked the table");
            let form = &kernel.arguments[position].form;
            if !form.is_by_value() {
                let words = pointer_words(kernel, position).map(Piece::Word).collect();
                return (form.kind(), kernel.pointer().bytes(), words);
            }
            let ty = field(global, 0);
            let is_padded = form.kind() == ArgKind::Value;
            let bytes = if is_padded { ty.bytes().next_power_of_two() } else { ty.bytes() };
            (form.kind(), bytes, stored(global, 0, ty))
        }
        Item::Implicit(kind, owner) => {
            let local_size = program.workgroup_size.map(Piece::Word);
            let pieces = match (kind, owner) {
                (ArgKind::Header, _) => [kernel.global_offset.map(Piece::Word), local_size].concat(),
                (ArgKind::LocalSize | ArgKind::EnqueuedLocalSize, _) => local_size.to_vec(),
                (ArgKind::NumGroups, _) => (0..3).map(Piece::NumGroups).collect(),
                (ArgKind::GlobalSize, _) => (0..3).map(Piece::GlobalSize).collect(),
                (ArgKind::WorkDim, _) => vec![Piece::WorkDim],
                (_, Some(image)) if kind.is_derived() => vec![Piece::Image(image, kind)],
                // The kernel does not declare it, so it has no value that the original could have read.
                _ => Vec::new(),
            };
            (kind, kind.implicit_type(kernel.pointer()).map_or(0, Type::bytes), pieces)
        }
    }
}
