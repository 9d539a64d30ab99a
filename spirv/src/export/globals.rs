//! Declares the variables of resources and memory, and reaches one descriptor of an array.
//!
//! A block keeps its fields where Vulkan's layout rules allow them and each access stays within one. Otherwise it
//! is *raw*: a plain array over the same bytes. A storage buffer can be both, through declarations that alias.

use std::rc::Rc;

use lanesim_ir::{
    Binding, Constant, Dimension, Global, GlobalData, GlobalKind, Handle, IdMap, InstData, Memory, Scalar,
    Space, Type,
};
use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, Op, StorageClass};

use super::Exporter;
use super::layout::{self, Member, Node};
use super::values::{Typed, unsigned};
use super::writer::Id;
use crate::error::Result;

/// How much of a uniform buffer is declared when its last array is sized at run time, which SPIR-V's cannot be.
const UNIFORM_BYTES: u64 = 1 << 16;

/// The variables that stand for one global.
#[derive(Default)]
pub struct Home {
    /// The variable and the type of one element of it; for a raw block, nothing.
    pub variable: Option<(Id, Id)>,
    pub fields: Option<Rc<Node>>,
    /// The raw variables, by the scalar that they are arrays of.
    raw: FxHashMap<Scalar, (Id, Id)>,
    /// That scalar, for memory that can have only one variable.
    pub unit: Option<Scalar>,
    is_aliased: bool,
    /// What workgroup memory starts as.
    initial: Option<(Id, Id)>,
}

pub fn storage_class(space: Space) -> StorageClass {
    match space {
        Space::Uniform => StorageClass::Uniform,
        Space::Storage => StorageClass::StorageBuffer,
        Space::Push => StorageClass::PushConstant,
        Space::Workgroup => StorageClass::Workgroup,
        Space::Private => StorageClass::Private,
        Space::Pointee => StorageClass::PhysicalStorageBuffer,
    }
}

impl Exporter<'_> {
    pub(super) fn declare_globals(&mut self) -> Result<()> {
        let program = self.program;
        let mut accesses: IdMap<Global, Vec<&InstData>> = IdMap::default();
        for data in program.all_insts().map(|inst| &program[inst]) {
            data.place().inspect(|place| accesses[place.handle.global].push(data));
        }
        self.check_interface()?;
        for (global, data) in program.globals.iter() {
            let shares =
                |(other, with): (Global, &GlobalData)| other != global && with.binding == data.binding;
            let is_aliased = data.binding.is_some() && program.globals.iter().any(shares);
            self.globals.insert(global, Home { is_aliased, ..Home::default() });
            let declared = match (&data.kind, data.binding) {
                (_, Some(binding @ (Binding::Heap(_) | Binding::Argument(_)))) => {
                    Err(unsupported!("writing a resource in {binding} as SPIR-V"))
                }
                (_, Some(Binding::Push)) if is_aliased => {
                    Err(unsupported!("writing two blocks of push constants as SPIR-V"))
                }
                (_, Some(Binding::Addresses)) => Ok(()),
                (GlobalKind::Memory(memory), _) => {
                    self.declare_memory(global, memory, &accesses[global]);
                    Ok(())
                }
                (GlobalKind::Input(varying) | GlobalKind::Output(varying), _) => {
                    self.declare_varying(global, varying)
                }
                _ => {
                    let ty = self.resource_type(data);
                    self.home(global).variable =
                        Some((self.declare(global, StorageClass::UniformConstant, ty, None), ty));
                    Ok(())
                }
            };
            declared.map_err(|error| error.at(|| format!("`@{}`", data.name)))?;
        }
        Ok(())
    }

    pub(super) fn home(&mut self, global: Global) -> &mut Home {
        self.globals.entry(global).or_default()
    }

    fn declare_memory(&mut self, global: Global, memory: &Memory, accesses: &[&InstData]) {
        let fields = layout::block(memory);
        let fits = fields.as_ref().is_some_and(|node| accesses.iter().all(|data| self.fits(node, data)));
        self.home(global).is_aliased |= !fits;
        if memory.space != Space::Storage && !fits {
            let is_owned = memory.is_writable();
            let narrowest =
                accesses.iter().map(|data| self.accessed_type(data).scalar).min_by_key(|s| s.bits());
            let unit = narrowest.filter(|_| is_owned).map_or(Scalar::U32, unsigned);
            self.home(global).unit = Some(unit);
            self.raw(global, memory, unit);
        } else if let Some(node) = fields {
            self.home(global).variable = Some(self.declare_block(global, memory, &node));
            self.home(global).fields = Some(Rc::new(node));
        } else if accesses.is_empty() {
            self.raw(global, memory, Scalar::U32);
        }
    }

    /// The variable that shows a block as an array of `unit`, or in a uniform buffer as rows of four.
    pub(super) fn raw(&mut self, global: Global, memory: &Memory, unit: Scalar) -> (Id, Id) {
        if let Some(&variable) = self.home(global).raw.get(&unit) {
            return variable;
        }
        let element = unit.times(if memory.space == Space::Uniform { 4 } else { 1 });
        let bytes = if memory.bytes(1) == memory.bytes(2) { memory.bytes(1) } else { UNIFORM_BYTES };
        let length = bytes.div_ceil(element.bytes().into()).max(1) as u32;
        let dimension =
            Dimension { stride: element.bytes(), length: (memory.space != Space::Storage).then_some(length) };
        let node = Node::Array(dimension, Box::new(Node::Leaf(element)));
        let block = Node::Struct(vec![Member { name: String::new(), offset: 0, node }]);
        let variable = self.declare_block(global, memory, &block);
        self.home(global).raw.insert(unit, variable);
        variable
    }

    fn declare_block(&mut self, global: Global, memory: &Memory, node: &Node) -> (Id, Id) {
        let bytes: Option<Vec<u8>> =
            memory.initial.as_ref().map(|words| words.iter().flat_map(|word| word.to_le_bytes()).collect());
        let ty = self.node_type(node, memory.space);
        let initial = bytes.map(|bytes| self.initial_value(node, &bytes));
        if !matches!(memory.space, Space::Workgroup | Space::Private) {
            self.out.decorate(ty, Decoration::Block, &[]);
            self.out.name(ty, &self.program[global].name);
        }
        let own = initial.filter(|_| memory.space == Space::Private);
        let variable = self.declare(global, storage_class(memory.space), ty, own);
        self.home(global).initial = initial.filter(|_| own.is_none()).map(|initial| (variable, initial));
        (variable, ty)
    }

    fn node_type(&mut self, node: &Node, space: Space) -> Id {
        let is_explicit = !matches!(space, Space::Workgroup | Space::Private);
        match node {
            Node::Leaf(ty) => {
                self.require_storage(space, ty.scalar);
                self.ty(*ty)
            }
            Node::Array(Dimension { stride, length }, element) => {
                let element = self.node_type(element, space);
                let id = match length.map(|length| self.word(length).id) {
                    Some(length) if !is_explicit => {
                        return self.out.share(Op::TypeArray, None, &[element, length]);
                    }
                    Some(length) => self.out.declare(Op::TypeArray, None, &[element, length]),
                    None => self.out.declare(Op::TypeRuntimeArray, None, &[element]),
                };
                self.out.decorate(id, Decoration::ArrayStride, &[*stride]);
                id
            }
            Node::Struct(members) => {
                let types: Vec<Id> =
                    members.iter().map(|member| self.node_type(&member.node, space)).collect();
                if !is_explicit {
                    return self.out.share(Op::TypeStruct, None, &types);
                }
                let id = self.out.declare(Op::TypeStruct, None, &types);
                for (index, member) in (0..).zip(members) {
                    self.out.name_member(id, index, &member.name);
                    self.out.decorate_member(id, index, Decoration::Offset, &[member.offset]);
                }
                id
            }
        }
    }

    pub(super) fn require_storage(&mut self, space: Space, scalar: Scalar) {
        self.out.require(match (space, scalar.bits()) {
            (Space::Storage | Space::Pointee, 8) => Capability::StorageBuffer8BitAccess,
            (Space::Storage | Space::Pointee, 16) => Capability::StorageBuffer16BitAccess,
            (Space::Uniform, 8) => Capability::UniformAndStorageBuffer8BitAccess,
            (Space::Uniform, 16) => Capability::UniformAndStorageBuffer16BitAccess,
            (Space::Push, 8) => Capability::StoragePushConstant8,
            (Space::Push, 16) => Capability::StoragePushConstant16,
            _ => return,
        });
    }

    /// The constant that starts with `bytes`, and goes on with zeros.
    fn initial_value(&mut self, node: &Node, bytes: &[u8]) -> Id {
        let (ty, from) =
            (self.node_type(node, Space::Private), |at: u32| bytes.get(at as usize..).unwrap_or_default());
        let parts: Vec<Id> = match node {
            _ if bytes.is_empty() => return self.out.share(Op::ConstantNull, Some(ty), &[]),
            &Node::Leaf(Type { scalar, width }) => {
                let component = |index| {
                    let own = from(index * scalar.bytes()).iter().take(scalar.bytes() as usize);
                    own.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
                };
                return self.constant(&Constant::new(scalar, (0..width as u32).map(component))).id;
            }
            Node::Array(Dimension { stride, length }, element) => (0..length.unwrap_or(0))
                .map(|index| self.initial_value(element, from(index * stride)))
                .collect(),
            Node::Struct(members) => {
                members.iter().map(|m| self.initial_value(&m.node, from(m.offset))).collect()
            }
        };
        self.out.share(Op::ConstantComposite, Some(ty), &parts)
    }

    /// Has one invocation store the initial values. An initialiser would need a feature, and could only be zero.
    pub(super) fn initialise_workgroup_memory(&mut self) -> Result<()> {
        let stores: Vec<(Id, Id)> = self.program.globals.ids().filter_map(|g| self.home(g).initial).collect();
        if !stores.is_empty() {
            let index = self.builtin(lanesim_ir::Builtin::LocalIndex)?;
            let is_first = self.with_bits(lanesim_ir::Pure::Eq, index, 0)?;
            self.guarded(is_first.id, |this| {
                stores.iter().for_each(|&(variable, initial)| this.out.code(Op::Store, &[variable, initial]));
            });
            self.barrier(lanesim_ir::Op::Barrier);
        }
        Ok(())
    }

    /// A variable for a global whose elements have the type `element`. Vulkan has no nested descriptor arrays, so
    /// those become one.
    fn declare(&mut self, global: Global, class: StorageClass, element: Id, initial: Option<Id>) -> Id {
        let data = &self.program[global];
        let ty = match data.lengths.first() {
            None => element,
            Some(Some(_)) => self.array(element, data.element_count(1) as u32),
            Some(None) => {
                self.out.require(Capability::RuntimeDescriptorArray);
                self.out.share(Op::TypeRuntimeArray, None, &[element])
            }
        };
        let variable = self.out.variable(class, ty, initial);
        self.out.name(variable, &data.name);
        if let Some(Binding::Descriptor { set, binding }) = data.binding {
            self.out.decorate(variable, Decoration::DescriptorSet, &[set]);
            self.out.decorate(variable, Decoration::Binding, &[binding]);
        }
        if class == StorageClass::StorageBuffer || matches!(data.kind, GlobalKind::Image(..)) {
            let is_readonly = data.memory().is_some_and(|memory| memory.readonly);
            let decorations = [
                (Decoration::NonWritable, is_readonly),
                (Decoration::Aliased, !is_readonly && self.home(global).is_aliased),
                (Decoration::Coherent, !is_readonly && self.synchronises),
            ];
            for (decoration, _) in decorations.into_iter().filter(|(_, applies)| *applies) {
                self.out.decorate(variable, decoration, &[]);
            }
        }
        variable
    }

    /// The index that picks a handle's descriptor, if its global is an array.
    pub(super) fn descriptor_index(&mut self, handle: &Handle) -> Option<Typed> {
        let data = &self.program[handle.global];
        if self.is_dynamic(handle) {
            let [dynamic, non_uniform] = indexing_capabilities(data);
            self.out.require(dynamic);
            if handle.is_marked() {
                self.out.require(Capability::ShaderNonUniform);
                self.out.require(non_uniform);
            }
        }
        let mut channels = Vec::new();
        for &index in &handle.indices {
            let index = self.value(index);
            channels.extend(self.components(index));
        }
        let mut flat = self.index(*channels.first()?);
        for (&channel, length) in channels.iter().zip(&data.lengths).skip(1) {
            let channel = self.convert(channel, Scalar::U32);
            flat = self.advance(Some(channel), flat, length.unwrap_or(1));
        }
        Some(flat)
    }

    fn is_dynamic(&self, handle: &Handle) -> bool {
        handle.indices.iter().any(|&index| self.program.as_constant(index).is_none())
    }

    /// Decorates a pointer or a resource `NonUniform` if one of the handles that it comes from may differ.
    pub(super) fn mark(&mut self, id: Id, handles: &[&Handle]) -> Id {
        let may_differ =
            |h: &&Handle| h.is_marked() && self.is_dynamic(h) && self.program[h.global].is_descriptor();
        if handles.iter().any(may_differ) {
            self.out.decorate(id, Decoration::NonUniform, &[]);
        }
        id
    }

    /// A pointer to a `pointee` within `base`.
    pub(super) fn chain(&mut self, class: StorageClass, pointee: Id, base: Id, indices: &[Id]) -> Id {
        if indices.is_empty() {
            return base;
        }
        let pointer = self.out.pointer(class, pointee);
        self.out.compute(Op::AccessChain, pointer, &[&[base], indices].concat())
    }
}

/// What indexing an array of such descriptors needs: with any variable, and with a non-uniform one.
fn indexing_capabilities(data: &GlobalData) -> [Capability; 2] {
    use Capability::*;
    let is_texel_buffer = data.image_type().is_some_and(|image| image.shape == lanesim_ir::Shape::Buffer);
    match &data.kind {
        GlobalKind::Memory(memory) if memory.space == Space::Uniform => {
            [UniformBufferArrayDynamicIndexing, UniformBufferArrayNonUniformIndexing]
        }
        GlobalKind::Memory(_) => [StorageBufferArrayDynamicIndexing, StorageBufferArrayNonUniformIndexing],
        GlobalKind::Image(..) if is_texel_buffer => {
            [StorageTexelBufferArrayDynamicIndexing, StorageTexelBufferArrayNonUniformIndexing]
        }
        GlobalKind::Image(..) => [StorageImageArrayDynamicIndexing, StorageImageArrayNonUniformIndexing],
        _ if is_texel_buffer => {
            [UniformTexelBufferArrayDynamicIndexing, UniformTexelBufferArrayNonUniformIndexing]
        }
        _ => [SampledImageArrayDynamicIndexing, SampledImageArrayNonUniformIndexing],
    }
}
