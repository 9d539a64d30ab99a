//! Atomics and barriers.
//!
//! Scopes and memory semantics are not kept: every atomic is ordered with every other, and a barrier orders
//! all memory. That is an execution which any of them allows.

use lanesim_ir::{self as ir, InstData, Pure, Role, Value};
use spirv::{Op, Scope};

use super::Importer;
use super::object::{Object, Pointer, Root};
use super::types::Ty;
use crate::binary::{Id, Instruction, enumerant};
use crate::error::Result;
use crate::opcodes::{Class, atomic};

/// What an atomic does to memory.
#[derive(Clone, Copy)]
enum Update {
    Nothing,
    Combine(Pure, Value),
    Exchange { value: Value, expected: Option<Value> },
}

impl Importer<'_> {
    pub(super) fn atomic(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        // The value follows the pointer, the scope and the semantics.
        let update = match inst.op {
            Op::AtomicLoad => Update::Nothing,
            Op::AtomicExchange => Update::Exchange { value: self.value(inst.id(5)?)?, expected: None },
            Op::AtomicCompareExchange => {
                let [value, expected] = self.values(inst, 6)?;
                Update::Exchange { value, expected: Some(expected) }
            }
            Op::AtomicIIncrement | Op::AtomicIDecrement => {
                let step = if inst.op == Op::AtomicIIncrement { 1 } else { -1 };
                Update::Combine(
                    Pure::Add,
                    self.code.constant(ir::Number::from_integer(self.types.leaf(ty)?.scalar, step)),
                )
            }
            Op::AtomicISub => Update::Combine(Pure::Add, self.apply(Pure::Neg, Class::Integer, inst, 5)?),
            op if let Some((op, class)) = atomic(op) => {
                self.operands(class, inst, 5).map(|[value]| Update::Combine(op, value))?
            }
            _ => return Ok(None),
        };
        let old = self.update(inst.argument(0)?, update)?;
        self.result(ty, &[old])
    }

    pub(super) fn atomic_store(&mut self, inst: Instruction) -> Result<()> {
        let value = self.value(inst.id(3)?)?;
        self.update(inst.id(0)?, Update::Exchange { value, expected: None }).map(drop)
    }

    fn update(&mut self, pointer: Id, mut update: Update) -> Result<Value> {
        let Pointer { ty, root } = self.accessed_pointer(pointer)?;
        let ty = self.types.leaf(ty)?;
        if ty.width > 1 || ty.scalar.bits() < 32 {
            return Err(unsupported!("an atomic on {ty}"));
        }
        let mut data = match (root, update) {
            (Root::Memory { place, .. }, Update::Nothing) => {
                return Ok(self.code.value(InstData::new(ir::Op::AtomicLoad, [place.into()]), Some(ty)));
            }
            (Root::Memory { place, .. }, Update::Combine(..)) => {
                InstData::new(ir::Op::Atomic, []).with(Role::Place, place)
            }
            (Root::Memory { place, .. }, _) => InstData::new(ir::Op::AtomicExchange, [place.into()]),
            (Root::Texel { image, coordinate, sample }, _) => {
                let op = match update {
                    Update::Combine(_, value) if self.code.ty(value) != ty => {
                        return Err(unsupported!("an atomic on {} in an image of {ty}", self.code.ty(value)));
                    }
                    Update::Combine(..) => ir::Op::ImageAtomic,
                    Update::Exchange { .. } => ir::Op::ImageAtomicExchange,
                    // Replacing zero by zero reads the texel and leaves it alone.
                    Update::Nothing => {
                        let zero = self.code.constant(ir::Constant::splat(ty, 0.0));
                        update = Update::Exchange { value: zero, expected: Some(zero) };
                        ir::Op::ImageAtomicExchange
                    }
                };
                let mut data =
                    InstData::new(op, []).with(Role::Resource, image).with(Role::Coordinate, coordinate);
                sample.inspect(|&sample| data.set(Role::Sample, sample));
                data
            }
            _ => {
                return Err(invalid!("an atomic's pointer is not to a buffer, an image or workgroup memory"));
            }
        };
        match update {
            Update::Combine(op, value) => data = data.with(Role::Combiner, op).with(Role::Value, value),
            Update::Exchange { value, expected } => {
                data.set(Role::Value, value);
                expected.inspect(|&expected| data.set(Role::Expected, expected));
            }
            Update::Nothing => {}
        }
        Ok(self.code.value(data, None))
    }

    pub(super) fn scope(&mut self, id: Id) -> Result<Scope> {
        enumerant(self.literal(id)?, Scope::from_u32)
    }

    pub(super) fn barrier(&mut self, inst: Instruction) -> Result<()> {
        let op = match (inst.op, self.scope(inst.id(0)?)?) {
            (Op::MemoryBarrier, _) => ir::Op::MemoryBarrier,
            (_, Scope::Workgroup) => ir::Op::Barrier,
            (_, Scope::Subgroup) => ir::Op::SubgroupBarrier,
            (_, scope) => return Err(unsupported!("a barrier at {scope:?} scope")),
        };
        self.code.push(InstData::new(op, [])).map(drop)
    }
}
