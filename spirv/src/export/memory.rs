//! Loads, stores and atomics.
//!
//! An access is cut into *cells*: the fields, the components or the elements of a raw array that it covers. They
//! all have one type, so their values side by side are the bits of the value that is accessed.

use lanesim_ir::{self as ir, Effect, InstData, Memory, Place, Pure, Role, Scalar, Space, Type};
use spirv::{Capability, MemoryAccess, MemorySemantics, Op, Scope};

use super::globals::storage_class;
use super::layout::{Index, Node};
use super::values::{Typed, WIDEST, unsigned};
use super::writer::Id;
use super::{Exporter, TABLES, opcode, refusal};
use crate::error::Result;

/// Pointers, and the type that each of them points to.
type Cells = (Vec<Id>, Type);

/// The paths to the fields or components that an access covers, and their type.
fn paths(node: &Node, place: &Place, ty: Type) -> Option<(Vec<Vec<Index>>, Type)> {
    if let Some((path, found)) = node.path(place.offset, &place.steps, ty) {
        return Some((vec![path], found));
    }
    let component = |index| {
        node.path(place.offset.checked_add(index * ty.scalar.bytes())?, &place.steps, ty.scalar.into())
    };
    let (paths, types): (Vec<_>, Vec<_>) = (0..ty.width as u32).map(component).collect::<Option<_>>()?;
    types.iter().all(|&found| found == types[0]).then(|| (paths, types[0]))
}

impl Exporter<'_> {
    pub(super) fn accessed_type(&self, data: &InstData) -> Type {
        data.value(Role::Value)
            .or(data.results.first().copied())
            .map_or(Type::U32, |value| self.program[value].ty)
    }

    /// Whether an access can be made through a block's fields.
    pub(super) fn fits(&self, node: &Node, data: &InstData) -> bool {
        let (ty, is_atomic) = (self.accessed_type(data), data.op.info().effect == Effect::Atomic);
        let found = data.place().and_then(|place| paths(node, place, ty));
        found.is_some_and(|(_, found)| !is_atomic || found.scalar.is_float() == ty.scalar.is_float())
    }

    pub(super) fn memory_access(&mut self, data: &InstData, ty: Type) -> Result<Option<Typed>> {
        let handle = data.handle().ok_or_else(|| refusal(data, ""))?;
        let memory = self.program[handle.global].memory().ok_or_else(|| refusal(data, ""))?;
        let Some(place) = data.place() else { return self.buffer_size(handle, memory).map(Some) };
        let (pointers, cell) = self.cells(data, place, memory)?;
        let aligned = [MemoryAccess::ALIGNED.bits(), cell.scalar.bytes()];
        let aligned = if memory.space == Space::Pointee { &aligned[..] } else { &[] };
        match data.op {
            ir::Op::Load => {
                let load = |&pointer: &Id| self.emit(Op::Load, cell, &[&[pointer], aligned].concat());
                let mut parts: Vec<Typed> = pointers.iter().map(load).collect();
                if cell.scalar.bits() > ty.scalar.bits() {
                    for (index, part) in (0..).zip(&mut parts) {
                        *part = self.narrowed(*part, place, index, ty.scalar)?;
                    }
                }
                Ok(Some(self.joined(&parts, ty.scalar)))
            }
            ir::Op::Store => {
                let value = self.required(data, Role::Value)?;
                let value = self.bitcast(value, cell.scalar);
                let parts = if pointers.len() == 1 { vec![value] } else { self.components(value) };
                for (pointer, part) in pointers.into_iter().zip(parts) {
                    self.out.code(Op::Store, &[&[pointer, part.id], aligned].concat());
                }
                Ok(None)
            }
            _ if cell.scalar.bits() != ty.scalar.bits() || cell.scalar.is_float() != ty.scalar.is_float() => {
                Err(refusal(data, &format!(" on {ty} in {} memory that holds other types", memory.space)))
            }
            _ if memory.space == Space::Private => {
                self.unshared_atomic(data, pointers[0], cell, ty).map(Some)
            }
            _ if !matches!(memory.space, Space::Storage | Space::Workgroup | Space::Pointee) => {
                Err(refusal(data, &format!(" on {} memory", memory.space)))
            }
            _ => {
                let scope = if memory.space == Space::Workgroup { Scope::Workgroup } else { Scope::Device };
                self.atomic(data, pointers[0], cell, scope, ty).map(Some)
            }
        }
    }

    fn joined(&mut self, parts: &[Typed], scalar: Scalar) -> Typed {
        let all = self.vector(parts);
        self.bitcast(all, scalar)
    }

    /// The byte of a component of a place, divided by `unit`.
    fn position(&mut self, place: &Place, further: u32, unit: u32) -> Typed {
        let start = place.offset.saturating_add(further) / unit;
        let mut sum = (start > 0).then(|| self.word(start));
        for step in &place.steps {
            let index = self.value(step.index);
            sum = Some(self.advance(sum, index, step.dimension.stride / unit));
        }
        sum.unwrap_or_else(|| self.word(0))
    }

    /// A component of 8 or 16 bits, out of the word that holds it.
    fn narrowed(&mut self, word: Typed, place: &Place, component: u32, scalar: Scalar) -> Result<Typed> {
        let byte = self.position(place, component * scalar.bytes(), 1);
        let within = self.with_bits(Pure::And, byte, 3)?;
        let shift = self.with_bits(Pure::Mul, within, 8)?;
        let shifted = self.pure(Pure::Shr, &[word, shift])?;
        Ok(self.convert(shifted, unsigned(scalar)))
    }

    fn cells(&mut self, data: &InstData, place: &Place, memory: &Memory) -> Result<Cells> {
        let (ty, global) = (self.accessed_type(data), place.handle.global);
        if memory.space == Space::Pointee {
            return Ok(self.addressed(place, ty));
        }
        let fields = self.home(global).fields.clone().filter(|node| self.fits(node, data));
        let found = fields.and_then(|node| paths(&node, place, ty)).zip(self.home(global).variable);
        let (variable, chains, cell) = match found {
            Some(((paths, cell), (variable, _))) => {
                let mut chain =
                    |path: &Vec<Index>| path.iter().map(|&index| self.chain_index(index)).collect();
                (variable, paths.iter().map(&mut chain).collect(), cell)
            }
            None => {
                let unit = self.home(global).unit.unwrap_or(ty.scalar);
                let chains = self.raw_chains(data, place, unit, memory.space)?;
                (self.raw(global, memory, unit).0, chains, unit.into())
            }
        };
        let (descriptor, pointee) = (self.descriptor_index(&place.handle), self.ty(cell));
        let point = |chain: Vec<Id>| {
            let indices: Vec<Id> = descriptor.map(|index| index.id).into_iter().chain(chain).collect();
            let pointer = self.chain(storage_class(memory.space), pointee, variable, &indices);
            self.mark(pointer, &[&place.handle])
        };
        Ok((chains.into_iter().map(point).collect(), cell))
    }

    fn chain_index(&mut self, index: Index) -> Id {
        let index = match index {
            Index::Constant(index) => self.word(index),
            Index::Dynamic(value) => self.value(value),
        };
        self.index(index).id
    }

    /// The indices of the elements of a raw array that an access covers.
    fn raw_chains(
        &mut self,
        data: &InstData,
        place: &Place,
        unit: Scalar,
        space: Space,
    ) -> Result<Vec<Vec<Id>>> {
        let ty = self.accessed_type(data);
        let size = unit.bytes().min(ty.scalar.bytes());
        let strides = place.steps.iter().map(|step| step.dimension.stride);
        if strides.chain([place.offset]).any(|bytes| bytes % size != 0) {
            return Err(refusal(data, " at a misaligned place"));
        }
        let mut chains = Vec::new();
        for further in (0..ty.bytes()).step_by(size as usize) {
            let mut index = self.position(place, further, size);
            if size < unit.bytes() {
                index = self.with_bits(Pure::Div, index, (unit.bytes() / size).into())?;
            }
            let mut chain = vec![self.word(0).id];
            if space == Space::Uniform {
                chain.push(self.with_bits(Pure::Shr, index, 2)?.id);
                index = self.with_bits(Pure::And, index, 3)?;
            }
            chain.push(index.id);
            chains.push(chain);
        }
        Ok(chains)
    }

    /// The cells at a device address.
    fn addressed(&mut self, place: &Place, ty: Type) -> Cells {
        self.out.require(Capability::PhysicalStorageBufferAddresses);
        self.require_storage(Space::Pointee, ty.scalar);
        let cell = if ty.width > WIDEST { ty.scalar.into() } else { ty };
        let pointee = self.ty(cell);
        let pointer = self.out.pointer(storage_class(Space::Pointee), pointee);
        let mut base = self.value(place.handle.indices[0]);
        for step in &place.steps {
            let index = self.value(step.index);
            base = self.advance(Some(base), index, step.dimension.stride);
        }
        let point = |further: u32| {
            let offset = self.bits(base.ty, u64::from(place.offset) + u64::from(further));
            let address = self.advance(Some(base), offset, 1);
            self.out.compute(Op::ConvertUToPtr, pointer, &[address.id])
        };
        ((0..ty.bytes()).step_by(cell.bytes() as usize).map(point).collect(), cell)
    }

    /// SPIR-V gives only the length of an array, so this measures one of the buffer's narrowest scalar.
    fn buffer_size(&mut self, handle: &ir::Handle, memory: &Memory) -> Result<Typed> {
        let scalars = memory.fields.iter().map(|field| unsigned(field.ty.scalar));
        let unit = scalars.min().map_or(Scalar::U32, |narrowest| narrowest.min(Scalar::U32));
        let (variable, block) = self.raw(handle.global, memory, unit);
        let index = self.descriptor_index(handle).map(|index| index.id);
        let pointer = self.chain(storage_class(memory.space), block, variable, index.as_slice());
        self.mark(pointer, &[handle]);
        let length = self.emit(Op::ArrayLength, Type::U32, &[pointer, 0]);
        self.with_bits(Pure::Mul, length, unit.bytes().into())
    }

    /// An atomic on `ty`, through a pointer to a `cell` that differs from it at most in signedness.
    pub(super) fn atomic(
        &mut self,
        data: &InstData,
        pointer: Id,
        cell: Type,
        scope: Scope,
        ty: Type,
    ) -> Result<Typed> {
        let scalar = ty.scalar;
        let op = match data.combiner() {
            Some(combiner) => opcode(&TABLES.atomics, combiner, scalar)
                .ok_or_else(|| refusal(data, &format!(" with `{combiner}` on {ty}")))?,
            None if data.has(Role::Expected) && scalar.is_float() => {
                return Err(refusal(data, &format!(" with `expected:` on {ty}")));
            }
            None if data.has(Role::Expected) => Op::AtomicCompareExchange,
            None if data.has(Role::Value) => Op::AtomicExchange,
            None => Op::AtomicLoad,
        };
        const ADD: &str = "SPV_EXT_shader_atomic_float_add";
        const MIN_MAX: &str = "SPV_EXT_shader_atomic_float_min_max";
        match (scalar, op) {
            (Scalar::U64 | Scalar::I64, _) => self.out.require(Capability::Int64Atomics),
            (Scalar::F32, Op::AtomicFAddEXT) => self.out.require_from(ADD, Capability::AtomicFloat32AddEXT),
            (Scalar::F64, Op::AtomicFAddEXT) => self.out.require_from(ADD, Capability::AtomicFloat64AddEXT),
            (_, Op::AtomicExchange | Op::AtomicLoad) => {}
            (Scalar::F32, _) => self.out.require_from(MIN_MAX, Capability::AtomicFloat32MinMaxEXT),
            (Scalar::F64, _) => self.out.require_from(MIN_MAX, Capability::AtomicFloat64MinMaxEXT),
            _ => {}
        }
        let mut operands = vec![pointer, self.word(scope as u32).id];
        if op != Op::AtomicLoad {
            operands.push(self.semantics(MemorySemantics::ACQUIRE_RELEASE));
        }
        if matches!(op, Op::AtomicLoad | Op::AtomicCompareExchange) {
            operands.push(self.semantics(MemorySemantics::ACQUIRE));
        }
        for role in [Role::Value, Role::Expected] {
            operands.extend(self.optional(data, role).map(|value| self.bitcast(value, cell.scalar).id));
        }
        let old = self.emit(op, cell, &operands);
        Ok(self.bitcast(old, scalar))
    }

    /// Vulkan has no atomics on private memory, where a load and a store do the same.
    fn unshared_atomic(&mut self, data: &InstData, pointer: Id, cell: Type, ty: Type) -> Result<Typed> {
        let old = self.emit(Op::Load, cell, &[pointer]);
        let old = self.bitcast(old, ty.scalar);
        let Some(mut new) = self.optional(data, Role::Value) else { return Ok(old) };
        if let Some(combiner) = data.combiner() {
            new = self.pure(combiner, &[old, new])?;
        } else if let Some(expected) = self.optional(data, Role::Expected) {
            let matches = self.pure(Pure::Eq, &[old, expected])?;
            new = self.emit(Op::Select, ty, &[matches.id, new.id, old.id]);
        }
        let new = self.bitcast(new, cell.scalar);
        self.out.code(Op::Store, &[pointer, new.id]);
        Ok(old)
    }
}
