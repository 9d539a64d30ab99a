//! Access chains, loads and stores.
//!
//! A pointer is followed at import time. Accessing a composite through it is accessing each of its leaves,
//! and only a leaf's access depends on where the pointer is rooted.

use lanesim_ir::{self as ir, Dimension, Handle, InstData, Mark, Place, Pure, Scalar, Step, Type, Value};
use spirv::{Decoration, Op};

use super::Importer;
use super::emit::Part;
use super::object::{Data, Index, Object, Pointer, Resource, Root};
use super::types::{Kind, Layout, Ty, stored};
use crate::binary::{Id, Instruction};
use crate::error::Result;

impl Importer<'_> {
    pub(super) fn pointer_instruction(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        Ok(Some(match inst.op {
            Op::Load => {
                let pointer = self.accessed_pointer(inst.argument(0)?)?;
                match self.load(&pointer)? {
                    Object::Data(data) => self.retype(data, ty)?.into(),
                    object => object,
                }
            }
            Op::AccessChain | Op::InBoundsAccessChain => {
                let base = self.pointer(inst.argument(0)?)?;
                self.access_chain(base, inst.ids(3), ty)?
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                let base = self.offset_address(inst.argument(0)?, inst.argument(1)?)?;
                self.access_chain(base, inst.ids(4), ty)?
            }
            Op::ArrayLength => {
                let length = self.array_length(inst)?;
                let length = self.code.convert(length, self.types.leaf(ty)?.scalar);
                return self.result(ty, &[length]);
            }
            _ => return Ok(None),
        }))
    }

    /// `OpStore` and `OpCopyMemory`.
    pub(super) fn store_instruction(&mut self, inst: Instruction) -> Result<()> {
        let id = inst.id(0)?;
        let pointer = self.accessed_pointer(id)?;
        if self.is_table(id, &pointer) {
            return Ok(());
        }
        let object = if inst.op == Op::Store {
            self.object(inst.id(1)?)?
        } else {
            let source = self.accessed_pointer(inst.id(1)?)?;
            self.load(&source)?
        };
        if matches!(pointer.root, Root::Local { .. }) {
            self.name_after(id, &object);
        }
        self.store(&pointer, object)
    }

    pub(super) fn pointer(&mut self, id: Id) -> Result<Pointer> {
        let object = self.object(id)?;
        self.as_pointer(object)
    }

    /// The pointer operand of an access.
    pub(super) fn accessed_pointer(&mut self, id: Id) -> Result<Pointer> {
        // Loading an image or a sampler is not yet the access.
        match self.accessed(id)? {
            Object::Pointer(pointer) if matches!(pointer.root, Root::Descriptor(_)) => self.pointer(id),
            object => self.as_pointer(object),
        }
    }

    fn as_pointer(&mut self, object: Object) -> Result<Pointer> {
        match object {
            Object::Pointer(pointer) => Ok(*pointer),
            Object::Data(data) => {
                let address = self.as_value(&data)?;
                self.behind(address, self.types.pointee(data.ty)?)
            }
            other => Err(Self::mismatch(&other, "a pointer")),
        }
    }

    /// A pointer to a `pointee` at a device address.
    fn behind(&mut self, address: Value, pointee: Ty) -> Result<Pointer> {
        Ok(Pointer::memory(Handle::new(self.pointee(pointee)?, [address]), pointee, Layout::Explicit))
    }

    /// The object, but as a number if it is a pointer into memory that is reached by device address.
    pub(super) fn addressed(&mut self, object: Object) -> Object {
        let Object::Pointer(pointer) = &object else { return object };
        let Root::Memory { place, address: Some(ty), .. } = &pointer.root else { return object };
        let Some(&(mut address)) = place.handle.indices.first() else { return object };
        for step in &place.steps {
            address = self.advance(address, step.index, step.dimension.stride);
        }
        if place.offset > 0 {
            let offset = self.code.number(address, place.offset.into());
            address = self.code.pure(Pure::Add, [address, offset]);
        }
        Data { ty: *ty, parts: self.code.split(address)[..].into() }.into()
    }

    /// `address + index * stride`, where the index is signed.
    fn advance(&mut self, address: Value, index: Value, stride: u32) -> Value {
        let index = self.code.signedness(index, true);
        let (index, stride) =
            (self.code.convert(index, Scalar::U64), self.code.number(address, stride.into()));
        let bytes = self.code.pure(Pure::Mul, [index, stride]);
        self.code.pure(Pure::Add, [address, bytes])
    }

    /// The first step of `OpPtrAccessChain`.
    fn offset_address(&mut self, base: Id, element: Id) -> Result<Pointer> {
        let base = self.object(base)?;
        let Object::Data(base) = self.addressed(base) else {
            return Err(unsupported!("OpPtrAccessChain on a pointer that is not a device address"));
        };
        let stride = self.module.decoration(self.types[base.ty].id, Decoration::ArrayStride);
        let stride = stride.ok_or_else(|| invalid!("the pointer's type has no ArrayStride"))?;
        let (address, element) = (self.as_value(&base)?, self.value(element)?);
        let address = self.advance(address, element, stride);
        self.behind(address, self.types.pointee(base.ty)?)
    }

    fn access_chain(
        &mut self,
        mut pointer: Pointer,
        indices: impl Iterator<Item = Id>,
        ty: Ty,
    ) -> Result<Object> {
        for id in indices {
            if let Root::Descriptor(handle) = &mut pointer.root
                && self.is_marked(id)
            {
                handle.mark = Mark::Misplaced;
            }
            let value = self.value(id)?;
            pointer = self.index(pointer, value)?;
        }
        if let (Root::Memory { address, .. }, Kind::Address { .. }) =
            (&mut pointer.root, &self.types[ty].kind)
        {
            *address = Some(ty);
        }
        Ok(pointer.into())
    }

    /// Whether an id is decorated `NonUniform`, or is a copy of one that is.
    pub(super) fn is_marked(&self, id: Id) -> bool {
        self.module.has(id, Decoration::NonUniform) || self.marked_copies.contains(&id)
    }

    /// A pointer to the member or element that `value` selects.
    pub(super) fn index(&mut self, pointer: Pointer, value: Value) -> Result<Pointer> {
        let ty = self.code.ty(value);
        ensure!(ty.scalar.is_integer() && ty.width == 1, "an index is {ty}, not an integer");
        // Indices are signed. From 32 bits up, one with its top bit set is out of range either way.
        let value = if ty.scalar.bits() < 32 { self.code.signedness(value, true) } else { value };
        let known = self.code.known(value).and_then(|number| u32::try_from(number.to_integer()).ok());
        let index = known.filter(|&index| self.types.count(pointer.ty).is_none_or(|count| index < count));
        self.child(pointer, index.map_or(Index::Dynamic(value), Index::Constant))
    }

    pub(super) fn index_value(&mut self, index: Index) -> Value {
        match index {
            Index::Constant(index) => self.code.constant(index),
            Index::Dynamic(value) => value,
        }
    }

    pub(super) fn child(
        &mut self,
        Pointer { ty: parent, mut root }: Pointer,
        index: Index,
    ) -> Result<Pointer> {
        let member = match (&self.types[parent].kind, index) {
            (Kind::Struct(_), Index::Constant(index)) => Some(index),
            (Kind::Struct(_), _) => return Err(invalid!("a struct's index is not the number of a member")),
            _ => None,
        };
        let ty = match member {
            Some(index) => self.types.child(parent, index)?.0,
            None => self.types.element(parent)?.0,
        };
        match (&mut root, index) {
            (Root::Local { first, .. }, Index::Constant(index)) => {
                *first += self.types.child(parent, index)?.1
            }
            (Root::Local { .. }, Index::Dynamic(index)) => {
                if self.code.program.as_constant(index).is_none() {
                    return Err(unsupported!("indexing a pointer that is chosen by a phi or a select"));
                }
                // A constant is dynamic only when it is out of range.
                let always = self.code.constant(true);
                self.code.fault_if(always);
            }
            (Root::Memory { place, layout, .. }, _) => match member {
                Some(index) => {
                    let (offset, inner) = self.types.member_layout(parent, *layout, index)?;
                    (place.offset, *layout) = (place.offset.saturating_add(offset), inner);
                }
                None => self.step(place, self.types.dimension(parent, *layout)?, index),
            },
            (Root::Descriptor(handle), _) => {
                handle.indices.push(self.index_value(index));
                return Ok(self.descriptor_pointer(handle.clone(), ty));
            }
            (Root::Interface { path, .. }, _) => path.push(index),
            (Root::Texel { .. }, _) => return Err(invalid!("a texel pointer is indexed")),
        }
        Ok(Pointer { ty, root })
    }

    /// Moves a place to an element of an array.
    pub(super) fn step(&mut self, place: &mut Place, dimension: Dimension, index: Index) {
        let bytes =
            if let Index::Constant(index) = index { index.checked_mul(dimension.stride) } else { None };
        match bytes.and_then(|bytes| place.offset.checked_add(bytes)) {
            Some(offset) => place.offset = offset,
            None => place.steps.push(Step { index: self.index_value(index), dimension }),
        }
    }

    fn array_length(&mut self, inst: Instruction) -> Result<Value> {
        let block = self.accessed_pointer(inst.argument(0)?)?;
        let array = self.child(block, Index::Constant(inst.word(3)?))?;
        let Root::Memory { place, layout, .. } = array.root else {
            return Err(invalid!("the array is not in a buffer"));
        };
        let Dimension { stride, .. } = self.types.dimension(array.ty, layout)?;
        let mut bytes = self.code.value(InstData::new(ir::Op::BufferSize, [place.handle.into()]), None);
        if place.offset > 0 {
            let start = self.code.constant(place.offset);
            let end = self.code.pure(Pure::Max, [bytes, start]);
            bytes = self.code.pure(Pure::Sub, [end, start]);
        }
        let stride = self.code.constant(stride);
        Ok(self.code.pure(Pure::Div, [bytes, stride]))
    }

    /// What a variable that is held in SSA values holds, and the scalars of it that `pointer` covers.
    fn local(&self, variable: Id, first: usize, ty: Ty) -> Result<(Data, std::ops::Range<usize>)> {
        let range = first..first + self.types[ty].scalars as usize;
        match self.frame.variables.get(variable) {
            Some(Object::Data(whole)) if range.end <= whole.parts.len() => Ok((whole.clone(), range)),
            _ => Err(unsupported!("a composite variable that holds resources or pointers")),
        }
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Object> {
        let ty = pointer.ty;
        match (&pointer.root, &self.types[ty].kind) {
            (Root::Descriptor(handle), Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_)) => {
                let sampler = matches!(self.types[ty].kind, Kind::SampledImage(_)).then(|| handle.clone());
                Ok(Resource { ty, handle: handle.clone(), sampler }.into())
            }
            (&Root::Local { variable, .. }, _) if !self.types[ty].is_data => Ok(self
                .frame
                .variables
                .get(self.whole_variable(variable, ty)?)
                .cloned()
                .unwrap_or(Object::Unknown)),
            (&Root::Local { variable, first }, _) => {
                let (whole, range) = self.local(variable, first, ty)?;
                Ok(Data { ty, parts: whole.parts[range].into() }.into())
            }
            _ => {
                self.admit(ty)?;
                let mut parts = Vec::new();
                self.load_parts(pointer, &mut parts)?;
                self.code.spend(0)?;
                Ok(Data { ty, parts: parts.into() }.into())
            }
        }
    }

    pub(super) fn load_data(&mut self, pointer: &Pointer) -> Result<Data> {
        let object = self.load(pointer)?;
        self.as_data(object)
    }

    /// The variable, if a pointer to a resource or a pointer in it is to all of it.
    fn whole_variable(&self, variable: Id, ty: Ty) -> Result<Id> {
        match self.frame.objects.get(&variable) {
            Some(Object::Pointer(whole)) if whole.ty != ty => {
                Err(unsupported!("a composite variable that holds resources or pointers"))
            }
            _ => Ok(variable),
        }
    }

    /// The IR type with which one instruction can access what `pointer` points to.
    fn accessible(&self, pointer: &Pointer) -> Option<Type> {
        let is_scattered = matches!(pointer.root, Root::Memory { layout: Layout::RowMajor(_), .. });
        self.types[pointer.ty].leaf.filter(|leaf| leaf.width == 1 || !is_scattered)
    }

    fn load_parts(&mut self, pointer: &Pointer, parts: &mut Vec<Part>) -> Result<()> {
        self.code.spend(1)?;
        let value = match (&pointer.root, self.accessible(pointer), &self.types[pointer.ty].kind) {
            (
                Root::Memory { place, layout: Layout::RowMajor(stride), .. },
                _,
                &Kind::Matrix { column, columns },
            ) => {
                let Type { scalar, width: height } = self.types.leaf(column)?;
                let load_row = |row| {
                    let offset = place.offset.saturating_add(stride.saturating_mul(row as u32));
                    let row =
                        self.load_memory(Place { offset, ..place.clone() }, scalar.times(columns as usize));
                    self.code.split(row)
                };
                let rows: Vec<_> = (0..height).map(load_row).collect();
                parts
                    .extend((0..columns as usize).flat_map(|column| rows.iter().map(move |row| row[column])));
                return Ok(());
            }
            (_, None, _) => {
                for index in 0..self.types.count(pointer.ty).unwrap_or(0) {
                    let child = self.child(pointer.clone(), Index::Constant(index))?;
                    self.load_parts(&child, parts)?;
                }
                return Ok(());
            }
            (Root::Memory { place, .. }, Some(leaf), _) => self.load_memory(place.clone(), leaf),
            (Root::Interface { .. }, Some(_), _) => {
                parts.extend(self.load_interface(pointer)?.parts.iter());
                return Ok(());
            }
            _ => return Err(invalid!("this pointer cannot be loaded from")),
        };
        parts.extend(self.code.split(value));
        Ok(())
    }

    pub(super) fn load_memory(&mut self, place: Place, ty: Type) -> Value {
        let value = self.code.value(InstData::new(ir::Op::Load, [place.into()]), Some(stored(ty)));
        if ty.scalar != Scalar::Bool {
            return value;
        }
        let zero = self.code.constant(0u32);
        self.code.pure(Pure::Ne, [value, zero])
    }

    pub(super) fn store(&mut self, pointer: &Pointer, object: Object) -> Result<()> {
        let ty = pointer.ty;
        if let (&Root::Local { variable, .. }, false) = (&pointer.root, self.types[ty].is_data) {
            self.frame.variables.set(self.whole_variable(variable, ty)?, object);
            return Ok(());
        }
        let data = self.as_data(object)?;
        let data = self.retype(data, ty)?;
        let Root::Local { variable, first } = pointer.root else {
            self.admit(ty)?;
            return self.store_parts(pointer, &data.parts);
        };
        let (whole, range) = self.local(variable, first, ty)?;
        self.code.spend(whole.parts.len())?;
        let parts = [&whole.parts[..range.start], &data.parts, &whole.parts[range.end..]].concat();
        self.frame.variables.set(variable, Data { ty: whole.ty, parts: parts.into() }.into());
        Ok(())
    }

    fn store_parts(&mut self, pointer: &Pointer, parts: &[Part]) -> Result<()> {
        let Some(leaf) = self.accessible(pointer) else {
            for index in 0..self.types.count(pointer.ty).unwrap_or(0) {
                let (_, first) = self.types.child(pointer.ty, index)?;
                let child = self.child(pointer.clone(), Index::Constant(index))?;
                self.store_parts(&child, &parts[first..])?;
            }
            return Ok(());
        };
        let mut value = self.code.gather(&parts[..leaf.width]);
        match &pointer.root {
            Root::Memory { place, .. } => {
                if leaf.scalar == Scalar::Bool {
                    let [one, zero] = [1u32, 0].map(|bits| self.code.constant(bits));
                    value = self.code.select(value, one, zero);
                }
                self.code.push(InstData::new(ir::Op::Store, [place.clone().into(), value.into()])).map(drop)
            }
            Root::Interface { .. } => self.store_interface(pointer, value),
            _ => Err(invalid!("this pointer cannot be stored to")),
        }
    }
}
