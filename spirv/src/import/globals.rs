//! Gives variables their homes: SSA values, or globals that are declared when first used.

use std::collections::BTreeMap;

use lanesim_ir::{
    Binding, Dimension, Field, Global, GlobalData, GlobalKind, Handle, InstData, Location, Memory, Program,
    Space, Type,
};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, StorageClass};

use super::Importer;
use super::emit::{INSTRUCTION_COST, Part};
use super::object::{Object, Pointer, Root};
use super::types::{Kind, Layout, Ty, stored};
use crate::binary::{Id, Instruction};
use crate::error::Result;
use crate::module::Subject;

#[derive(Default)]
pub struct Globals<'m> {
    /// Every module-level `OpVariable`.
    variables: BTreeMap<Id, Instruction<'m>>,
    /// The private memory of function variables and parameters, and of constant tables by their constant.
    private: FxHashMap<Id, Pointer>,
    /// The layouts behind device addresses, and those of them that have no fields yet.
    pointees: FxHashMap<Ty, Global>,
    unfinished: Vec<(Ty, Global)>,
    /// The one memory that all blocks in workgroup storage lie over.
    workgroup_blocks: Option<Global>,
    scratch: FxHashMap<Type, Global>,
    /// The leaves of inputs and outputs.
    pub varyings: FxHashMap<(Id, Location), Global>,
    /// The private copies of an input's derivatives in x and y.
    pub gradients: FxHashMap<Id, [Pointer; 2]>,
}

impl<'m> Globals<'m> {
    pub fn announce(&mut self, inst: Instruction<'m>) -> Result<()> {
        self.variables.insert(inst.result()?, inst);
        Ok(())
    }

    pub fn variables(&self, class: StorageClass) -> impl Iterator<Item = Instruction<'m>> {
        self.variables.values().copied().filter(move |inst| inst.words.get(2) == Some(&(class as u32)))
    }
}

/// A buffer is not read-only if the program can write its binding through another declaration.
pub fn reconcile_aliases(program: &mut Program) {
    let is_writable = |data: &GlobalData| {
        matches!(data.kind, GlobalKind::Image(..)) || data.memory().is_some_and(Memory::is_writable)
    };
    let writable: FxHashSet<Binding> = program
        .globals
        .iter()
        .filter(|(_, data)| is_writable(data))
        .filter_map(|(_, data)| data.binding)
        .collect();
    for global in program.globals.ids() {
        if let GlobalData { kind: GlobalKind::Memory(memory), binding: Some(binding), .. } =
            &mut program[global]
        {
            memory.readonly &= !writable.contains(binding);
        }
    }
}

/// Where a walk through a type in memory is.
#[derive(Clone, Default)]
struct FieldPath {
    name: String,
    offset: u32,
    dimensions: Vec<Dimension>,
}

impl Importer<'_> {
    fn variable_type(&self, inst: Instruction) -> Result<Ty> {
        self.types.pointee(self.types.get(inst.id(0)?)?)
    }

    /// The pointer that a module-level variable is.
    pub(super) fn global_variable(&mut self, id: Id) -> Result<Pointer> {
        let inst = *self.globals.variables.get(&id).ok_or_else(|| invalid!("{id} is not defined here"))?;
        let pointer = self.declare_variable(inst).map_err(|error| error.at(|| inst.to_string()))?;
        self.shared.insert(id, pointer.clone().into());
        Ok(pointer)
    }

    fn declare_variable(&mut self, inst: Instruction) -> Result<Pointer> {
        let (id, ty, initial) = (inst.result()?, self.variable_type(inst)?, inst.argument(1).ok());
        // Only constants are there yet, so an initial value cannot lead back to this variable.
        ensure!(
            initial.is_none_or(|initial| self.is_constant(initial)),
            "an initial value is not a constant"
        );
        let (block, _) = self.types.innermost(ty);
        let is_buffer_block = self.module.has(self.types[block].id, Decoration::BufferBlock);
        match inst.enumerant(2, StorageClass::from_u32)? {
            class @ (StorageClass::Input | StorageClass::Output) => {
                let is_output = class == StorageClass::Output;
                let pointer = Pointer {
                    ty,
                    root: Root::Interface { variable: id, whole: ty, is_output, path: Vec::new() },
                };
                initial.map_or(Ok(()), |initial| self.initialise_in_prologue(&pointer, initial))?;
                Ok(pointer)
            }
            StorageClass::Private if self.is_local(id, ty) => {
                Err(unsupported!("this use of a Private variable"))
            }
            StorageClass::Private => self.owned_variable(id, ty, Space::Private, initial),
            StorageClass::Workgroup if self.module.has(self.types[ty].id, Decoration::Block) => {
                Ok(Pointer::memory(Handle::new(self.workgroup_blocks()?, []), ty, Layout::Explicit))
            }
            StorageClass::Workgroup => self.owned_variable(id, ty, Space::Workgroup, initial),
            StorageClass::PushConstant => {
                let memory = Memory::new(Space::Push, self.fields(ty, Layout::Explicit)?);
                let global = self.add_global(self.global_name(id, ty, "push"), memory, Some(Binding::Push));
                Ok(Pointer::memory(Handle::new(global, []), ty, Layout::Explicit))
            }
            StorageClass::Uniform if !is_buffer_block => self.buffer(id, ty, Space::Uniform),
            StorageClass::Uniform | StorageClass::StorageBuffer => self.buffer(id, ty, Space::Storage),
            StorageClass::UniformConstant => {
                let kind = self.resource_kind(block)?;
                self.descriptor(id, ty, kind)
            }
            class => Err(unsupported!("the storage class {class:?}")),
        }
    }

    fn is_constant(&self, id: Id) -> bool {
        matches!(self.shared.get(&id), Some(Object::Data(_)))
    }

    /// The outputs in the interface of `entry` that have initial values, so are written even if never used.
    pub(super) fn initialised_outputs(&self, entry: Id) -> Vec<Id> {
        let entry_points = self.module.entry_points.iter().filter(|inst| inst.words.get(1) == Some(&entry.0));
        let interface: FxHashSet<Id> =
            entry_points.flat_map(|inst| inst.ids(3 + inst.string(2).len() / 4)).collect();
        let initialised =
            self.globals.variables(StorageClass::Output).filter(|inst| inst.argument(1).is_ok());
        initialised.filter_map(|inst| inst.result().ok()).filter(|id| interface.contains(id)).collect()
    }

    /// Emits code that runs once, before the entry point's own.
    pub(super) fn in_prologue<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.code.suspend(self.code.prologue);
        let result = work(self)?;
        self.code.resume(outer);
        Ok(result)
    }

    fn initialise_in_prologue(&mut self, pointer: &Pointer, initial: Id) -> Result<()> {
        let initial = self.object(initial)?;
        self.in_prologue(|this| this.store(pointer, initial))
    }

    /// The variable's name, or else its block's.
    fn global_name(&self, id: Id, ty: Ty, fallback: &str) -> String {
        let block = self.types[self.types.innermost(ty).0].id;
        self.module.name(id).or_else(|| self.module.name(block)).unwrap_or_else(|| fallback.to_owned())
    }

    pub(super) fn add_global(&mut self, name: String, memory: Memory, binding: Option<Binding>) -> Global {
        let lengths = if memory.space == Space::Pointee { vec![None] } else { Vec::new() };
        self.code.program.globals.push(GlobalData {
            name,
            kind: GlobalKind::Memory(memory),
            lengths,
            binding,
        })
    }

    fn buffer(&mut self, id: Id, ty: Ty, space: Space) -> Result<Pointer> {
        let (block, _) = self.types.innermost(ty);
        let Kind::Struct(members) = &self.types[block].kind else {
            return Err(invalid!("a buffer is not a struct"));
        };
        let is_readonly = |subject| self.module.has(subject, Decoration::NonWritable);
        let mut members = (0..members.len()).map(|index| Subject::member(self.types[block].id, index));
        let readonly = space == Space::Storage && (is_readonly(id.into()) || members.all(is_readonly));
        let memory = Memory { readonly, ..Memory::new(space, self.fields(block, Layout::Explicit)?) };
        self.descriptor(id, ty, GlobalKind::Memory(memory))
    }

    fn workgroup_blocks(&mut self) -> Result<Global> {
        if let Some(global) = self.globals.workgroup_blocks {
            return Ok(global);
        }
        let (mut all, mut zeroed) = (Memory::new(Space::Workgroup, Vec::new()), None);
        for inst in self.globals.variables(StorageClass::Workgroup).collect::<Vec<_>>() {
            let (id, ty) = (inst.result()?, self.variable_type(inst)?);
            if self.module.has(self.types[ty].id, Decoration::Block) {
                let name = self.global_name(id, ty, &format!("variable{}", id.0));
                let mut own = Memory::new(Space::Workgroup, Vec::new());
                self.add_fields(
                    ty,
                    Layout::Explicit,
                    FieldPath { name, ..FieldPath::default() },
                    &mut own.fields,
                )?;
                zeroed = zeroed.max(inst.argument(1).ok().map(|_| own.bytes(0)));
                all.fields.extend(own.fields);
            }
        }
        if zeroed.is_some_and(|bytes| bytes < all.bytes(0)) {
            return Err(unsupported!("zeroing a workgroup block that is smaller than another"));
        }
        all.initial = zeroed.map(|_| Vec::new());
        self.finish_pointees()?;
        let global = self.add_global("blocks".to_owned(), all, None);
        Ok(*self.globals.workgroup_blocks.insert(global))
    }

    fn descriptor(&mut self, id: Id, ty: Ty, kind: GlobalKind) -> Result<Pointer> {
        let number = |decoration| {
            self.module.decoration(id, decoration).ok_or_else(|| invalid!("a resource has no {decoration:?}"))
        };
        let (set, binding) = (number(Decoration::DescriptorSet)?, number(Decoration::Binding)?);
        let data = GlobalData {
            name: self.global_name(id, ty, &format!("set{set}_binding{binding}")),
            kind,
            lengths: self.types.innermost(ty).1,
            binding: Some(Binding::Descriptor { set, binding }),
        };
        let global = self.code.program.globals.push(data);
        Ok(self.descriptor_pointer(Handle::new(global, []), ty))
    }

    /// A pointer to what `handle` names so far: into memory, once it names one buffer.
    pub(super) fn descriptor_pointer(&self, handle: Handle, ty: Ty) -> Pointer {
        match self.types[ty].kind {
            Kind::Struct(_) => Pointer::memory(handle, ty, Layout::Explicit),
            _ => Pointer { ty, root: Root::Descriptor(handle) },
        }
    }

    /// New workgroup or private memory.
    pub(super) fn owned_memory(
        &mut self,
        name: String,
        ty: Ty,
        space: Space,
        initial: Option<Vec<u32>>,
    ) -> Result<Pointer> {
        if !self.types[ty].is_data {
            return Err(unsupported!(
                "a variable in memory that holds resources, pointers or a run-time array"
            ));
        }
        let memory = Memory { initial, ..Memory::new(space, self.fields(ty, Layout::Packed)?) };
        Ok(Pointer::memory(Handle::new(self.add_global(name, memory, None), []), ty, Layout::Packed))
    }

    /// New workgroup or private memory that starts with a constant, if there is one.
    fn owned_variable(&mut self, id: Id, ty: Ty, space: Space, initial: Option<Id>) -> Result<Pointer> {
        let words = initial.map_or(Ok(None), |initial| self.packed_words(initial, ty))?;
        let is_partly_undefined = words.is_none();
        let name = self.module.name(id).unwrap_or_else(|| format!("variable{}", id.0));
        let pointer = self.owned_memory(name, ty, space, words)?;
        if let Some(initial) = initial.filter(|_| is_partly_undefined && space == Space::Private) {
            self.initialise_in_prologue(&pointer, initial)?;
        }
        Ok(pointer)
    }

    /// A constant as it lies in private memory, without its trailing zeros; `None` if any of it is undefined.
    fn packed_words(&mut self, constant: Id, ty: Ty) -> Result<Option<Vec<u32>>> {
        let data = self.data(constant)?;
        let parts = self.retype(data, ty)?.parts;
        self.admit(ty)?;
        if !parts.iter().all(|&part| self.code.known_part(part).is_some()) {
            return Ok(None);
        }
        let mut words = Vec::new();
        self.pack(ty, 0, &parts, &mut words)?;
        Ok(Some(words))
    }

    fn pack(&self, ty: Ty, offset: u32, parts: &[Part], words: &mut Vec<u32>) -> Result<()> {
        let Some(count) = self.types.count(ty) else {
            let bits =
                parts.first().and_then(|&part| self.code.known_part(part)).map_or(0, |number| number.bits);
            for (byte, at) in
                bits.to_le_bytes().into_iter().zip(offset as usize..).filter(|(byte, _)| *byte != 0)
            {
                words.resize(words.len().max(at / 4 + 1), 0);
                words[at / 4] |= u32::from(byte) << (at % 4 * 8);
            }
            return Ok(());
        };
        for index in 0..count {
            let (child, first) = self.types.child(ty, index)?;
            let start = match self.types[ty].kind {
                Kind::Struct(_) => self.types.member_layout(ty, Layout::Packed, index)?.0,
                _ => index * self.types.dimension(ty, Layout::Packed)?.stride,
            };
            self.pack(child, offset + start, &parts[first..], words)?;
        }
        Ok(())
    }

    /// Makes a `Private` variable SSA values of the entry point, if no other function needs it.
    pub(super) fn private_variable(&mut self, inst: Instruction) -> Result<()> {
        let id = inst.result()?;
        if self.usage.is_used(id) && self.is_local(id, self.variable_type(inst)?) {
            self.local_variable(inst)?;
        }
        Ok(())
    }

    /// `OpVariable` in a function.
    pub(super) fn local_variable(&mut self, inst: Instruction) -> Result<()> {
        let (id, ty) = (inst.result()?, self.variable_type(inst)?);
        let pointer = self.allocate(id, ty)?;
        if !self.is_table(id, &pointer) {
            match (inst.argument(1), &pointer.root) {
                (Ok(initial), _) => self.object(initial).and_then(|initial| self.store(&pointer, initial))?,
                (_, Root::Memory { place, .. }) if !self.is_in_entry_point() => {
                    self.code.push(InstData::new(lanesim_ir::Op::Forget, [place.handle.clone().into()]))?;
                }
                _ => {}
            }
        }
        self.define(id, pointer.into());
        Ok(())
    }

    /// Whether the variable is a constant table in memory, whose one store has been made already.
    pub(super) fn is_table(&self, id: Id, pointer: &Pointer) -> bool {
        self.usage.table(id).is_some() && matches!(pointer.root, Root::Memory { .. })
    }

    /// The home of a function's variable, or of its copy of a caller's.
    pub(super) fn allocate(&mut self, id: Id, ty: Ty) -> Result<Pointer> {
        if self.is_local(id, ty) {
            let undefined = self.undefined(ty)?;
            self.frame.variables.set(id, undefined);
            return Ok(Pointer::local(id, ty));
        }
        let table = self.usage.table(id);
        if let Some(pointer) = self.globals.private.get(&table.unwrap_or(id)) {
            ensure!(pointer.ty == ty, "a variable is given a value of another type");
            return Ok(pointer.clone());
        }
        let pointer = self.owned_variable(id, ty, Space::Private, table)?;
        self.globals.private.insert(table.unwrap_or(id), pointer.clone());
        Ok(pointer)
    }

    /// Private memory in which a vector can be indexed, so that an index out of range faults as any other.
    pub(super) fn scratch(&mut self, vector: Ty) -> Result<Pointer> {
        let leaf = self.types.leaf(vector)?;
        let global = match self.globals.scratch.get(&leaf) {
            Some(&global) => global,
            None => {
                let memory = Memory::new(Space::Private, self.fields(vector, Layout::Packed)?);
                self.add_global(format!("indexed_{leaf}"), memory, None)
            }
        };
        self.globals.scratch.insert(leaf, global);
        Ok(Pointer::memory(Handle::new(global, []), vector, Layout::Packed))
    }

    /// The layout of what a device address points to.
    pub(super) fn pointee(&mut self, ty: Ty) -> Result<Global> {
        let global = self.announce_pointee(ty);
        self.finish_pointees().map(|()| global)
    }

    fn announce_pointee(&mut self, ty: Ty) -> Global {
        if let Some(&global) = self.globals.pointees.get(&ty) {
            return global;
        }
        let name = self.global_name(self.types[ty].id, ty, "pointee");
        let global = self.add_global(name, Memory::new(Space::Pointee, Vec::new()), Some(Binding::Addresses));
        self.globals.pointees.insert(ty, global);
        self.globals.unfinished.push((ty, global));
        global
    }

    /// Pointees can point to each other without end, so they are finished from a list.
    fn finish_pointees(&mut self) -> Result<()> {
        while let Some((ty, global)) = self.globals.unfinished.pop() {
            let mut fields = Vec::new();
            self.add_fields(ty, Layout::Explicit, FieldPath::default(), &mut fields)?;
            self.code.program[global].kind = GlobalKind::Memory(Memory::new(Space::Pointee, fields));
        }
        Ok(())
    }

    fn fields(&mut self, ty: Ty, layout: Layout) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        self.add_fields(ty, layout, FieldPath::default(), &mut fields)?;
        self.finish_pointees().map(|()| fields)
    }

    fn add_fields(
        &mut self,
        ty: Ty,
        layout: Layout,
        mut path: FieldPath,
        fields: &mut Vec<Field>,
    ) -> Result<()> {
        self.code.spend(INSTRUCTION_COST + path.name.len())?;
        let (leaf, points_to) = match (&self.types[ty].kind, layout) {
            (Kind::Struct(members), _) => {
                for index in 0..members.len() as u32 {
                    let (offset, layout) = self.types.member_layout(ty, layout, index)?;
                    let name = self.member_name(ty, index);
                    let member = FieldPath {
                        name: if path.name.is_empty() { name } else { format!("{}.{name}", path.name) },
                        offset: path.offset.saturating_add(offset),
                        dimensions: path.dimensions.clone(),
                    };
                    self.add_fields(self.types.child(ty, index)?.0, layout, member, fields)?;
                }
                return Ok(());
            }
            (&Kind::Matrix { column, columns }, Layout::RowMajor(_)) => {
                path.dimensions.push(self.types.dimension(column, layout)?);
                (self.types.leaf(column)?.scalar.times(columns as usize), None)
            }
            (Kind::Matrix { .. } | Kind::Array { .. }, _) => {
                path.dimensions.push(self.types.dimension(ty, layout)?);
                return self.add_fields(self.types.element(ty)?.0, layout, path, fields);
            }
            (&Kind::Address { pointee: Some(pointee) }, _) => {
                (self.types.leaf(ty)?, Some(self.announce_pointee(pointee)))
            }
            _ => (self.types.leaf(ty)?, None),
        };
        let FieldPath { name, offset, dimensions } = path;
        fields.push(Field { name, ty: stored(leaf), offset, dimensions, points_to });
        Ok(())
    }

    pub(super) fn member_name(&self, structure: Ty, index: u32) -> String {
        let member = Subject::member(self.types[structure].id, index as usize);
        self.module.name(member).unwrap_or_else(|| format!("m{index}"))
    }
}
