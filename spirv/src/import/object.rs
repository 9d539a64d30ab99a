//! What an id stands for, and the ways to read one as an operand or make one from a result.
//!
//! Invariant: [`Data`] has exactly the scalars of its type, each of the declared IR type.

use std::rc::Rc;

use lanesim_ir::{Constant, Handle, Mark, Place, Type, Value};
use smallvec::SmallVec;
use spirv::Decoration;

use super::Importer;
use super::emit::Part;
use super::types::{Layout, Ty};
use crate::binary::{Id, Instruction};
use crate::error::Result;

/// The most types that a walk through one value may meet: enough to fill workgroup memory.
const LARGEST_VALUE: u32 = 1 << 18;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Data(Data),
    Pointer(Box<Pointer>),
    Resource(Box<Resource>),
    /// A pointer or a resource that depends on the path taken, or was never set. Using it is refused.
    Unknown,
}

/// A scalar, a vector or a composite of them, as its scalars in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Data {
    pub ty: Ty,
    pub parts: Rc<[Part]>,
}

/// An image, a sampler or both. Until an access is made, [`Mark::Misplaced`] on a handle means that some id
/// on the way had `NonUniform`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub ty: Ty,
    pub handle: Handle,
    /// The sampler of a sampled image.
    pub sampler: Option<Handle>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// What it points to.
    pub ty: Ty,
    pub root: Root,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// Into a variable that is held in SSA values, from its scalar `first` on.
    Local {
        variable: Id,
        first: usize,
    },
    /// `address` is the pointer's own type, if it is a device address and so can be used as a number.
    Memory {
        place: Place,
        layout: Layout,
        address: Option<Ty>,
    },
    /// To an image or a sampler, or to an array of descriptors of any kind.
    Descriptor(Handle),
    /// Into an input or an output, whose type is `whole`.
    Interface {
        variable: Id,
        whole: Ty,
        is_output: bool,
        path: Vec<Index>,
    },
    Texel {
        image: Handle,
        coordinate: Value,
        sample: Option<Value>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// It is within the bounds, if there are any.
    Constant(u32),
    Dynamic(Value),
}

impl From<Data> for Object {
    fn from(data: Data) -> Self {
        Self::Data(data)
    }
}

impl From<Pointer> for Object {
    fn from(pointer: Pointer) -> Self {
        Self::Pointer(Box::new(pointer))
    }
}

impl From<Resource> for Object {
    fn from(resource: Resource) -> Self {
        Self::Resource(Box::new(resource))
    }
}

impl Pointer {
    pub fn local(variable: Id, ty: Ty) -> Self {
        Self { ty, root: Root::Local { variable, first: 0 } }
    }

    pub fn memory(handle: Handle, ty: Ty, layout: Layout) -> Self {
        let place = Place { handle, offset: 0, steps: SmallVec::new() };
        Self { ty, root: Root::Memory { place, layout, address: None } }
    }
}

impl Object {
    /// Visits the run-time values in a pointer or a resource.
    pub fn visit_values(&mut self, mut visit: impl FnMut(&mut Value)) {
        match self {
            Self::Pointer(pointer) => match &mut pointer.root {
                Root::Memory { place, .. } => place.steps.iter_mut().for_each(|step| visit(&mut step.index)),
                Root::Texel { coordinate, sample, .. } => {
                    sample.iter_mut().chain([coordinate]).for_each(&mut visit)
                }
                Root::Interface { path, .. } => {
                    for index in path {
                        if let Index::Dynamic(value) = index {
                            visit(value);
                        }
                    }
                }
                Root::Local { .. } | Root::Descriptor(_) => {}
            },
            Self::Data(_) | Self::Resource(_) | Self::Unknown => {}
        }
        self.handles().flat_map(|handle| &mut handle.indices).for_each(visit);
    }

    fn handles(&mut self) -> impl Iterator<Item = &mut Handle> {
        let handles = match self {
            Self::Resource(resource) => [Some(&mut resource.handle), resource.sampler.as_mut()],
            Self::Pointer(pointer) => match &mut pointer.root {
                Root::Memory { place: Place { handle, .. }, .. }
                | Root::Descriptor(handle)
                | Root::Texel { image: handle, .. } => [Some(handle), None],
                Root::Local { .. } | Root::Interface { .. } => [None, None],
            },
            Self::Data(_) | Self::Unknown => [None, None],
        };
        handles.into_iter().flatten()
    }
}

impl Importer<'_> {
    /// Binds a result id.
    pub(super) fn define(&mut self, id: Id, mut object: Object) {
        self.name_after(id, &object);
        self.mark(id, &mut object, Mark::Misplaced);
        self.frame.objects.insert(id, object);
    }

    pub(super) fn name_after(&mut self, id: Id, object: &Object) {
        if let Object::Data(data) = object
            && let Some(name) = self.module.name(id)
        {
            self.code.name(&data.parts, &name);
        }
    }

    /// Marks the descriptor indices in `object`, if `id` is decorated `NonUniform`.
    fn mark(&self, id: Id, object: &mut Object, mark: Mark) {
        for handle in object.handles() {
            let is_indexed = !handle.indices.is_empty() && self.code.program[handle.global].is_descriptor();
            if is_indexed && self.module.has(id, Decoration::NonUniform) {
                handle.mark = mark;
            }
        }
    }

    pub(super) fn object(&mut self, id: Id) -> Result<Object> {
        match self.frame.objects.get(&id).or_else(|| self.shared.get(&id)) {
            Some(object) => Ok(object.clone()),
            None => self.global_variable(id).map(Object::from),
        }
    }

    /// The resource operand of an access: the one id on which Vulkan asks for `NonUniform`.
    pub(super) fn accessed(&mut self, id: Id) -> Result<Object> {
        let mut object = self.object(id)?;
        self.mark(id, &mut object, Mark::NonUniform);
        Ok(object)
    }

    /// The refusal of an object that is not of the `wanted` sort.
    pub(super) fn mismatch(object: &Object, wanted: &str) -> crate::Error {
        match object {
            Object::Unknown => {
                unsupported!("a pointer or resource that is chosen by a phi, a select or a variable")
            }
            _ => invalid!("an operand is not {wanted}"),
        }
    }

    /// An operand that is a number, a composite of numbers or a device address.
    pub(super) fn data(&mut self, id: Id) -> Result<Data> {
        let object = self.object(id)?;
        self.as_data(object)
    }

    pub(super) fn as_data(&mut self, object: Object) -> Result<Data> {
        match self.addressed(object) {
            Object::Data(data) => self.code.spend(data.parts.len()).map(|()| data),
            Object::Pointer(_) | Object::Resource(_) => {
                Err(unsupported!("a pointer or resource that is used as a value"))
            }
            other => Err(Self::mismatch(&other, "a value")),
        }
    }

    /// An operand that is a scalar or a vector.
    pub(super) fn value(&mut self, id: Id) -> Result<Value> {
        let data = self.data(id)?;
        self.as_value(&data)
    }

    pub(super) fn as_value(&mut self, data: &Data) -> Result<Value> {
        self.types.leaf(data.ty)?;
        Ok(self.code.gather(&data.parts))
    }

    /// `N` scalar or vector operands from `first` on.
    pub(super) fn values<const N: usize>(&mut self, inst: Instruction, first: usize) -> Result<[Value; N]> {
        let mut values = [self.value(inst.id(first)?)?; N];
        for (index, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.value(inst.id(first + index)?)?;
        }
        Ok(values)
    }

    /// An operand that must be an integer constant.
    pub(super) fn literal(&mut self, id: Id) -> Result<u32> {
        let value = self.value(id)?;
        let number = self.code.known(value).filter(|number| number.scalar.is_integer());
        let number = number.and_then(|number| u32::try_from(number.to_integer()).ok());
        number.ok_or_else(|| invalid!("{id} is not a constant that is a 32-bit count"))
    }

    /// Checks that values can have this type, and accounts for walking one.
    pub(super) fn admit(&mut self, ty: Ty) -> Result<()> {
        let data = &self.types[ty];
        if !data.is_data {
            return Err(unsupported!("a value of type {}, which holds more than numbers,", data.id));
        }
        if data.nodes > LARGEST_VALUE {
            return Err(unsupported!("a value of {} scalars", data.scalars));
        }
        self.code.spend(data.nodes as usize)
    }

    /// The scalars and vectors that a type is made of.
    pub(super) fn leaves(&mut self, ty: Ty) -> Result<Vec<Type>> {
        self.admit(ty)?;
        let mut leaves = Vec::new();
        self.types.leaves(ty, &mut leaves);
        Ok(leaves)
    }

    /// The scalars and vectors that `data` is made of.
    pub(super) fn flatten(&mut self, data: &Data) -> Result<Vec<Value>> {
        let mut rest = &data.parts[..];
        let leaves = self.leaves(data.ty)?.into_iter();
        Ok(leaves.filter_map(|leaf| Some(self.code.gather(rest.split_off(..leaf.width)?))).collect())
    }

    /// Data of type `ty`, if these are its scalars.
    pub(super) fn assemble(&mut self, ty: Ty, parts: &[Part]) -> Result<Data> {
        let found = parts.iter().map(|&part| self.code.part_type(part)).collect::<Vec<_>>();
        let wanted =
            self.leaves(ty)?.into_iter().flat_map(|leaf| std::iter::repeat_n(leaf.scalar, leaf.width));
        ensure!(wanted.eq(found), "the operands do not make a value of type {}", self.types[ty].id);
        Ok(Data { ty, parts: parts.into() })
    }

    /// Data of type `ty` from its scalars and vectors. Integers take the signedness that the type declares.
    pub(super) fn unflatten(&mut self, ty: Ty, values: &[Value]) -> Result<Data> {
        let (leaves, mut parts) = (self.leaves(ty)?, Vec::new());
        ensure!(leaves.len() == values.len(), "the result cannot have type {}", self.types[ty].id);
        for (leaf, &value) in leaves.into_iter().zip(values) {
            let value = self.code.signedness(value, leaf.scalar.is_signed());
            ensure!(self.code.ty(value) == leaf, "the result is {}, not {leaf}", self.code.ty(value));
            parts.extend(self.code.split(value));
        }
        Ok(Data { ty, parts: parts.into() })
    }

    /// What a family of instructions gives for a result that is made of these scalars and vectors.
    pub(super) fn result(&mut self, ty: Ty, values: &[Value]) -> Result<Option<Object>> {
        Ok(Some(self.unflatten(ty, values)?.into()))
    }

    /// Data that has the same constant, such as zero or poison, in every leaf.
    pub(super) fn filled(&mut self, ty: Ty, fill: fn(Type) -> Constant) -> Result<Data> {
        let values: Vec<Value> =
            self.leaves(ty)?.into_iter().map(|leaf| self.code.constant(fill(leaf))).collect();
        self.unflatten(ty, &values)
    }

    /// What `OpUndef` gives, and what a variable holds at first.
    pub(super) fn undefined(&mut self, ty: Ty) -> Result<Object> {
        if self.types[ty].is_data {
            self.filled(ty, Constant::poison).map(Object::from)
        } else {
            Ok(Object::Unknown)
        }
    }

    /// `data` as a value of another type with the same scalars.
    pub(super) fn retype(&mut self, data: Data, ty: Ty) -> Result<Data> {
        if data.ty == ty { Ok(data) } else { self.assemble(ty, &data.parts) }
    }
}
