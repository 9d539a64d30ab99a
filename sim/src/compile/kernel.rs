//! Operations of kernels: work-item queries, reads of the thread payload, and the rules of a device on which
//! arguments arrive in no other way.
//!
//! No payload exists at run time. A read's offset is a constant, so it is looked up in the [`Registers`] of
//! each SIMD width now, and becomes the rows of whatever the runtime put there.

use lanesim_ir::kernel::{ArgKind, Payload};
use lanesim_ir::{Builtin, Global, Handle, IdMap, InstData, Op, Operand, Program, Pure, Role, Scalar, Stage};
use smallvec::SmallVec;

use super::handles::Descriptor;
use super::memory::Address;
use super::{Compiler, Words};
use crate::code::{MemoryId, Preset, Property};
use crate::payload::{Piece, Registers, pointer_words};
use crate::rows::RowId;
use crate::{Resource, Rule};

const MISALIGNED: Rule = Rule::Payload("a read of the payload is not aligned to its type");
const STRADDLES: Rule = Rule::Payload("a read of the payload straddles two registers");
const WRONG_POINTER: Rule =
    Rule::Payload("this is not the pointer or the handle that the argument was given");

/// What the compiler keeps about a kernel.
pub(super) struct Launch {
    positions: IdMap<Global, Option<usize>>,
    /// One for each SIMD width.
    registers: Vec<Registers>,
    /// `attach` stands outside every construct, so one that has been compiled has run.
    attached: IdMap<Global, bool>,
}

impl Launch {
    pub fn new(program: &Program) -> Self {
        let at_each_width = |payload: &Payload| {
            (0..payload.widths.len()).map(|index| Registers::new(program, payload, index)).collect()
        };
        Self {
            positions: program.kernel.positions(),
            registers: program.kernel.payload.as_ref().map(at_each_width).unwrap_or_default(),
            attached: IdMap::default(),
        }
    }
}

/// The bytes of one row of a read; `None` where the runtime wrote nothing.
type Bytes = SmallVec<Option<(Piece, u32)>, 4>;

/// What one row of a read finds at one SIMD width.
#[derive(PartialEq)]
enum Found {
    Shared(Bytes),
    /// Each lane finds its own local id along this axis.
    LocalId(usize),
    PerLane(Vec<Bytes>),
}

impl Found {
    fn in_lanes(mut lanes: Vec<Bytes>) -> Self {
        let is_own_id =
            |axis| (0..).zip(&lanes).all(|(lane, bytes)| whole(bytes) == Some(Piece::LocalId { axis, lane }));
        match (0..3).find(|&axis| is_own_id(axis)) {
            Some(axis) if lanes.len() > 1 => Self::LocalId(axis),
            _ if lanes.iter().all(|bytes| *bytes == lanes[0]) => Self::Shared(lanes.swap_remove(0)),
            _ => Self::PerLane(lanes),
        }
    }
}

/// The piece that these bytes are all of, in order.
fn whole(bytes: &Bytes) -> Option<Piece> {
    let (piece, _) = bytes[0]?;
    (0..piece.bytes()).map(|byte| Some((piece, byte))).eq(bytes.iter().copied()).then_some(piece)
}

impl Compiler<'_> {
    /// Faults if the device has no way to do this but through the payload.
    pub(super) fn forbid_direct_read(&mut self, data: &InstData) {
        if !self.options.device.payload_only || self.program.stage != Stage::Kernel || data.op == Op::Attach {
            return;
        }
        let is_direct = |operand: &Operand| match (operand, operand.handle()) {
            (Operand::Builtin(builtin), _) => builtin.is_work_item_query(),
            (_, Some(handle)) => self.launch.positions[handle.global].is_some_and(|position| {
                let argument = &self.program.kernel.arguments[position];
                argument.form.is_by_value()
                    || matches!(data.op, Op::Size | Op::Levels | Op::Samples)
                    || (argument.is_attached() && !self.launch.attached[handle.global])
            }),
            _ => false,
        };
        if data.operands.iter().any(is_direct) {
            self.forbid(Preset::Bit(true), 0u32, Rule::DirectRead);
        }
    }

    /// A component of a built-in that only kernels have.
    pub(super) fn launch_query(&mut self, builtin: Builtin, axis: usize) -> RowId {
        match builtin {
            Builtin::WorkDim => self.piece(Piece::WorkDim),
            Builtin::GlobalSize => self.piece(Piece::GlobalSize(axis)),
            Builtin::GlobalOffset => self.row(self.program.kernel.global_offset[axis]),
            // Every workgroup is whole, so the local size is the enqueued one.
            _ => self.row(self.program.workgroup_size[axis]),
        }
    }

    pub(super) fn attach(&mut self, data: &InstData) -> Words {
        let found = data.handle().and_then(|h| Some((h.global, self.launch.positions[h.global]?)));
        if let (Some((global, position)), Some(pointer)) = (found, data.value(Role::Value)) {
            let given = pointer_words(&self.program.kernel, position);
            for (row, word) in self.words(pointer).into_iter().zip(given) {
                let differs = self.u32(Pure::Ne, row, word);
                self.forbid(differs, row, WRONG_POINTER);
            }
            self.launch.attached[global] = true;
        }
        Words::new()
    }

    pub(super) fn read_payload(&mut self, data: &InstData) -> Words {
        let Some(payload) = &self.program.kernel.payload else { return Words::new() };
        let (ty, offsets) = (self.program[data.results[0]].ty, data.payload_offsets());
        let (register, bytes) = (payload.platform.register_bytes(), ty.scalar.bytes().min(4));
        for (index, &width) in payload.widths.iter().enumerate() {
            let start = offsets.at(index);
            let rule = if !start.is_multiple_of(ty.scalar.bytes()) {
                MISALIGNED
            } else if start % register + ty.bytes() > register {
                STRADDLES
            } else {
                continue;
            };
            let is_running = self.u32(Pure::Eq, Preset::SubgroupSize, width);
            self.forbid(is_running, 0u32, rule);
        }
        let row_of = |part: u32| {
            let found = payload.widths.iter().enumerate().map(|(index, &width)| {
                let registers = &self.launch.registers[index];
                let lanes = if data.op == Op::ReadPayloadLanes { width } else { 1 };
                let starts = (0..lanes).map(|lane| offsets.at(index) + (part + lane) * bytes);
                let read = |start| (start..start + bytes).map(|at| registers.byte(at)).collect();
                (width, Found::in_lanes(starts.map(read).collect()))
            });
            let found: Vec<_> = found.collect();
            let mut row = self.found(&found[0].1);
            for (width, other) in found.iter().filter(|(_, other)| *other != found[0].1) {
                let (is_running, other) =
                    (self.u32(Pure::Eq, Preset::SubgroupSize, *width), self.found(other));
                row = self.select(is_running, other, row);
            }
            row
        };
        (0..ty.words() as u32).map(row_of).collect()
    }

    fn found(&mut self, found: &Found) -> RowId {
        match found {
            Found::Shared(bytes) => self.assemble(bytes),
            Found::LocalId(axis) => self.local_id(*axis),
            Found::PerLane(lanes) => {
                (0u32..).zip(lanes).fold(self.row(Preset::PoisonWord), |row, (lane, bytes)| {
                    let (is_lane, value) = (self.u32(Pure::Eq, Preset::Lane, lane), self.assemble(bytes));
                    self.select(is_lane, value, row)
                })
            }
        }
    }

    fn assemble(&mut self, bytes: &Bytes) -> RowId {
        if let Some(piece) = whole(bytes) {
            return self.piece(piece);
        }
        let Some(bytes) = bytes.iter().copied().collect::<Option<Vec<_>>>() else {
            return self.row(Preset::PoisonWord);
        };
        (0u32..).zip(bytes).fold(self.row(0u32), |row, (place, (piece, byte))| {
            let piece = self.piece(piece);
            let shifted = self.u32(Pure::Shr, piece, 8 * byte);
            let byte = self.u32(Pure::And, shifted, 0xffu32);
            self.scale_and_add(byte, 1u32 << (8 * place), row)
        })
    }

    fn piece(&mut self, piece: Piece) -> RowId {
        let (size, offset) = (self.program.workgroup_size, self.program.kernel.global_offset);
        match piece {
            Piece::Word(word) => self.row(word),
            Piece::GroupId(axis) => self.row(Preset::WorkgroupId(axis)),
            Piece::NumGroups(axis) => self.row(Preset::NumWorkgroups(axis)),
            Piece::GlobalSize(axis) => self.u32(Pure::Mul, Preset::NumWorkgroups(axis), size[axis]),
            // The fewest dimensions that describe the launch.
            Piece::WorkDim => (1..3).fold(self.row(1u32), |dimensions, axis| {
                let least = u32::from(size[axis] == 1 && offset[axis] == 0);
                let is_spread = self.u32(Pure::Gt, Preset::NumWorkgroups(axis), least);
                self.select(is_spread, axis as u32 + 1, dimensions)
            }),
            Piece::Stored { global, byte, bytes } => {
                let Descriptor { resource, item, .. } = self.argument(global);
                let address = Address {
                    memory: MemoryId::Resource(resource),
                    item,
                    offset: self.row(0u32),
                    scale: 1,
                    constant: byte,
                    is_aligned: byte.is_multiple_of(4),
                    is_written: false,
                    is_private: false,
                };
                self.load(address, Scalar::integer(8 * bytes, false).unwrap_or(Scalar::U32).into())[0]
            }
            Piece::Image(global, kind) => self.image_property(global, kind),
            Piece::LocalId { axis, lane } => {
                let index = self.scale_and_add(Preset::SubgroupId, Preset::SubgroupSize, lane);
                let above = self.u32(Pure::Div, index, size[..axis].iter().product::<u32>());
                let id = self.u32(Pure::Rem, above, size[axis]);
                let is_absent = self.u32(Pure::Ge, index, size.iter().product::<u32>());
                self.poison_if(is_absent, id)
            }
        }
    }

    fn argument(&mut self, global: Global) -> Descriptor {
        let resource = Resource::of(&self.program[global]).expect("the verifier has checked the binding");
        let zero = self.row(0u32);
        Descriptor {
            resource: self.resource(&Handle::new(global, []), resource, 1),
            element: zero,
            item: zero,
        }
    }

    fn image_property(&mut self, global: Global, kind: ArgKind) -> RowId {
        let property = match kind {
            ArgKind::ImageWidth => Property::Size(0),
            ArgKind::ImageHeight => Property::Size(1),
            ArgKind::ImageLevels => Property::Levels,
            ArgKind::ImageSamples => Property::Samples,
            _ => Property::Size(2),
        };
        let image = self.argument(global);
        let row = self.lookup(image, property);
        let is_cube = self.program[global].image_type().is_some_and(|ty| ty.shape.is_cube());
        if is_cube && kind == ArgKind::ImageArraySize { self.u32(Pure::Div, row, 6u32) } else { row }
    }
}
