//! Buffers, local memory and atomics.
//!
//! Nothing races, because a global has one purpose: it is only read, or each invocation touches its own element
//! alone, or it is only updated atomically, or barriers fence each use. Memory that is read back holds nothing
//! unsure.

use lanesim_ir::{
    Builtin, Dimension, Global, GlobalKind, Handle, InstData, Memory, Op, Operand, Place, Pure, Role, Scalar,
    Space, Stage, Step, Type, Value,
};

use super::declare::{array_of, block, field};
use super::values::Facts;
use super::{Dialect, Generator};

/// The elements of a fixed array.
const LENGTH: u32 = 4;
/// The push constants that every device has.
const PUSH_BYTES: u32 = 128;
/// Beyond this many buffers of results, a new result overwrites an old one of its type if there is one.
const RESULTS: usize = 6;

fn readonly(memory: Memory) -> GlobalKind {
    GlobalKind::Memory(Memory { readonly: true, ..memory })
}

impl Generator {
    /// An element of a global that is one array.
    fn element(&self, handle: Handle, index: Value) -> Operand {
        let fields = self.program[handle.global].memory().into_iter().flat_map(|memory| &memory.fields);
        let steps = fields.flat_map(|field| &field.dimensions).map(|&dimension| Step { index, dimension });
        Place { steps: steps.collect(), handle, offset: 0 }.into()
    }

    pub(super) fn load_at(&mut self, global: Global, offset: u32, ty: Type, own: Facts) -> Value {
        let place = Place { handle: Handle::new(global, []), offset, steps: Default::default() };
        self.result(InstData::new(Op::Load, [place.into()]), Some(ty), own)
    }

    fn store(&mut self, place: Operand, value: Value) {
        self.emit(InstData::new(Op::Store, [place, value.into()]), None, Facts::UNIFORM);
    }

    /// A value that the whole dispatch shares: a push constant, or a kernel's argument.
    pub(super) fn parameter(&mut self, ty: Type) -> Value {
        if self.stage() == Stage::Kernel {
            return self.value_argument(ty);
        }
        let known = self.declared("params").next();
        let params = known.unwrap_or_else(|| {
            self.declare("params", GlobalKind::Memory(Memory::new(Space::Push, vec![])), &[])
        });
        let GlobalKind::Memory(memory) = &mut self.program[params].kind else { return self.constant(ty) };
        let offset = (memory.bytes(1) as u32).next_multiple_of(ty.bytes().next_power_of_two());
        if offset + ty.bytes() > PUSH_BYTES {
            return self.constant(ty);
        }
        memory.fields.push(field(format!("p{}", memory.fields.len()), ty, offset, None));
        self.load_at(params, offset, ty, Facts::UNIFORM)
    }

    /// A value of the invocation's own, in a stage with workgroups.
    pub(super) fn own_datum(&mut self, ty: Type) -> Value {
        let kind = readonly(block(Space::Storage, ty, Some(array_of(ty, None))));
        let alike: Vec<Global> =
            self.declared("data").filter(|&each| self.program[each].kind == kind).collect();
        let data = self.reuse(&alike).unwrap_or_else(|| self.declare("data", kind, &[]));
        let Some(id) = self.id() else { return self.parameter(ty) };
        let place = self.element(Handle::new(data, []), id);
        self.result(InstData::new(Op::Load, [place]), Some(ty), Facts::SURE)
    }

    pub(super) fn store_result(&mut self, value: Value) {
        let ty = self.ty(value);
        let kind = GlobalKind::Memory(block(Space::Storage, ty, Some(array_of(ty, None))));
        let old = self.declared("result").find(|&each| self.program[each].kind == kind);
        let old = old.filter(|_| self.declared("result").count() >= RESULTS);
        let results = old.unwrap_or_else(|| self.declare("result", kind, &[]));
        if let Some(id) = self.id() {
            self.store(self.element(Handle::new(results, []), id), value);
        }
    }

    pub(super) fn buffer(&mut self) {
        let ty = if self.dice.one_in(2) { Type::U32 } else { self.any_type() };
        let choice = self.dice.below(8);
        let id = if choice < 3 { self.id() } else { None };
        if let Some(id) = id {
            let kind = GlobalKind::Memory(block(Space::Storage, ty, Some(array_of(ty, None))));
            let scratch = self.resource("scratch", kind);
            let handle = self.handle(scratch);
            let place = self.element(handle.clone(), id);
            let data = match choice {
                0 if self.dice.one_in(2) => InstData::new(Op::BufferSize, [handle.into()]),
                0 => InstData::new(Op::Load, [place]),
                _ => InstData::new(Op::Store, [place, self.value(ty, Facts::SURE).into()]),
            };
            let is_store = data.op == Op::Store;
            let access = self.emit(data, None, Facts::SURE);
            self.echo(access, Facts::SURE);
            if is_store && self.dice.one_in(2) {
                let handle = self.handle(scratch);
                self.emit(InstData::new(Op::Load, [self.element(handle, id)]), None, Facts::SURE);
            }
        } else if choice == 3 && self.mix.arrays < 4 && self.allows(Dialect::Vulkan) {
            self.through_address(ty);
        } else {
            let array = array_of(ty, Some(LENGTH));
            let table = if choice < 6 {
                let array = Dimension { stride: array.stride.max(16), ..array };
                self.resource("uniforms", GlobalKind::Memory(block(Space::Uniform, ty, Some(array))))
            } else {
                self.resource("table", readonly(block(Space::Storage, ty, Some(array))))
            };
            let (handle, index) = (self.handle(table), self.index(LENGTH, Facts::SURE));
            let access =
                self.emit(InstData::new(Op::Load, [self.element(handle, index)]), None, Facts::UNIFORM);
            self.echo(access, Facts::UNIFORM);
        }
    }

    /// Loads through a device address.
    fn through_address(&mut self, ty: Type) {
        let layout = block(Space::Pointee, ty, Some(array_of(ty, Some(LENGTH))));
        let node = self.declare("Node", GlobalKind::Memory(layout), &[None]);
        let pointer = Scalar::U64.into();
        let mut pointers = block(Space::Storage, pointer, Some(array_of(pointer, Some(LENGTH))));
        (pointers.fields[0].name, pointers.fields[0].points_to) = ("to".to_owned(), Some(node));
        let links = self.declare("links", readonly(pointers), &[]);
        let [first, second] = [(); 2].map(|()| self.index(LENGTH, Facts::SURE));
        let link = self.element(Handle::new(links, []), first);
        let address = self.result(InstData::new(Op::Load, [link]), None, Facts::UNIFORM);
        // An address is no number: it is not the same on every device.
        self.scope.values.pop();
        let place = self.element(Handle::new(node, [address]), second);
        self.emit(InstData::new(Op::Load, [place]), None, Facts::UNIFORM);
    }

    /// What an atomic does, and the purpose of the globals that it does it to. Where the order of lanes must
    /// not show, each global sees one commutative operation.
    pub(super) fn atomic_operation(&mut self, scalar: Scalar) -> (Option<Pure>, &'static str) {
        let op = self.combiner(scalar, &[Pure::Add, Pure::Min, Pure::Max, Pure::And, Pure::Or, Pure::Xor]);
        match self.allows(Dialect::Vulkan) {
            true => ((!self.dice.one_in(4)).then_some(op), "shared"),
            false => (Some(op), op.name()),
        }
    }

    /// Emits an atomic on `data`'s destination. What it returns is kept only where the checker can order it.
    pub(super) fn finish_atomic(&mut self, mut data: InstData, op: Option<Pure>, ty: Type) {
        data.set(Role::Value, self.value(ty, Facts::SURE));
        match op {
            Some(op) => data.set(Role::Combiner, op),
            None if self.dice.one_in(2) => data.set(Role::Expected, self.value(ty, Facts::SURE)),
            None => {}
        }
        self.emit(data, None, Facts::ANY);
        if !self.allows(Dialect::Vulkan) || self.dice.one_in(2) {
            self.scope.values.pop();
        }
    }

    pub(super) fn atomic(&mut self) {
        let ty = self.dice.pick(&[Type::U32, Type::U32, Type::I32]);
        let (op, purpose) = self.atomic_operation(ty.scalar);
        let kind = GlobalKind::Memory(block(Space::Storage, ty, Some(array_of(ty, Some(LENGTH)))));
        let counters = self.resource(purpose, kind);
        let (handle, index) = (self.handle(counters), self.index(LENGTH, Facts::SURE));
        let place = self.element(handle, index);
        if op.is_none() && self.dice.one_in(3) {
            self.emit(InstData::new(Op::AtomicLoad, [place]), None, Facts::ANY);
            return;
        }
        let data = InstData::new(if op.is_some() { Op::Atomic } else { Op::AtomicExchange }, []);
        self.finish_atomic(data.with(Role::Place, place), op, ty);
    }

    /// Stores to a local array, and loads from it.
    pub(super) fn private(&mut self) {
        let (purpose, own) = if self.dice.one_in(4) { ("unset", Facts::ANY) } else { ("local", Facts::SURE) };
        let alike: Vec<Global> = self.declared(purpose).collect();
        let local = self.reuse(&alike).unwrap_or_else(|| {
            let ty = self.any_type();
            let array = Dimension { stride: ty.bytes(), length: Some(LENGTH) };
            let initial = (!own.is_unsure).then(Vec::new);
            self.declare(
                purpose,
                GlobalKind::Memory(Memory { initial, ..block(Space::Private, ty, Some(array)) }),
                &[],
            )
        });
        let ty = self.program[local].memory().map_or(Type::U32, |memory| memory.fields[0].ty);
        if own.is_unsure && self.allows(Dialect::Full) && self.dice.one_in(3) {
            self.emit(InstData::new(Op::Forget, [Handle::new(local, []).into()]), None, own);
        }
        for _ in 0..self.dice.pick(&[0, 1, 1, 2]) {
            let (index, value) = (self.index(LENGTH, Facts::SURE), self.value(ty, own));
            self.store(self.element(Handle::new(local, []), index), value);
        }
        let index = self.index(LENGTH, Facts::SURE);
        self.emit(InstData::new(Op::Load, [self.element(Handle::new(local, []), index)]), None, own);
    }

    /// Passes values round the workgroup, between barriers.
    pub(super) fn exchange(&mut self) {
        if !self.scope.is_converged || self.group_size() == 1 {
            let fence = self.dice.pick(&[Op::MemoryBarrier, Op::SubgroupBarrier]);
            self.emit(InstData::new(fence, []), None, Facts::UNIFORM);
            return;
        }
        let (ty, size) = (self.dice.pick(&self.mix.scalars).into(), self.group_size());
        let kind = GlobalKind::Memory(block(Space::Workgroup, ty, Some(array_of(ty, Some(size)))));
        let known = self.declared("tile").find(|&each| self.program[each].kind == kind);
        let tile = Handle::new(known.unwrap_or_else(|| self.declare("tile", kind, &[])), []);
        let (value, own) = (self.variable(ty, Facts::SURE), self.builtin(Builtin::LocalIndex));
        self.store(self.element(tile.clone(), own), value);
        self.emit(InstData::new(Op::Barrier, []), None, Facts::UNIFORM);
        let other = self.index(size, Facts::SURE);
        self.emit(InstData::new(Op::Load, [self.element(tile, other)]), None, Facts::SURE);
        self.emit(InstData::new(Op::Barrier, []), None, Facts::UNIFORM);
    }
}
