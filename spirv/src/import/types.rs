//! The module's types, with their sizes as values, in memory and in the interface.
//!
//! A type can only refer to earlier ones, or through a device address, so every size is known when it is
//! declared. Sizes saturate, and nesting is bounded, so walking a type is safe.

use lanesim_ir::{Arena, Dimension, Scalar, Type};
use rustc_hash::FxHashMap;
use spirv::{Decoration, Dim, ImageFormat, Op, StorageClass};

use crate::binary::{Id, Instruction};
use crate::error::Result;
use crate::module::{Module, Subject};

const DEEPEST: u32 = 64;

/// A handle into [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl lanesim_ir::Id for Ty {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// `void`, or a function's type.
    Nothing,
    Scalar,
    Vector {
        component: Ty,
        width: u32,
    },
    Matrix {
        column: Ty,
        columns: u32,
    },
    Array {
        element: Ty,
        length: Option<u32>,
    },
    Struct(Vec<Member>),
    /// A buffer device address. Its pointee may be declared later.
    Address {
        pointee: Option<Ty>,
    },
    Pointer {
        pointee: Ty,
    },
    Image(Image),
    Sampler,
    SampledImage(Image),
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub ty: Ty,
    /// How many scalars come before it.
    first: u32,
    /// Where it starts in [`Layout::Packed`].
    offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub texel: Ty,
    pub dim: Dim,
    pub is_array: bool,
    pub is_multisample: bool,
    pub is_storage: bool,
    pub format: ImageFormat,
}

#[derive(Clone, Debug)]
pub struct TypeData {
    pub id: Id,
    pub kind: Kind,
    /// The IR type, if one value holds it.
    pub leaf: Option<Type>,
    /// Whether it is made of a fixed number of scalars and nothing else.
    pub is_data: bool,
    pub scalars: u32,
    /// How many types a walk through every element meets.
    pub nodes: u32,
    /// How many interface locations it takes.
    pub locations: u32,
    /// Its size in [`Layout::Packed`].
    bytes: u32,
    alignment: u32,
    depth: u32,
}

/// How a value lies in memory. Part of that is decided by the struct around it, not by its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// As tightly as alignment allows: workgroup and private memory.
    Packed,
    /// As the decorations say.
    Explicit,
    /// Explicit, with matrices whose columns are so many bytes apart.
    ColumnMajor(u32),
    /// Explicit, with matrices whose rows are so many bytes apart. That holds for their columns too.
    RowMajor(u32),
}

/// The type that memory holds a leaf as.
pub fn stored(ty: Type) -> Type {
    if ty.scalar == Scalar::Bool { Scalar::U32.times(ty.width) } else { ty }
}

pub struct Types<'m> {
    module: &'m Module<'m>,
    arena: Arena<Ty, TypeData>,
    by_id: FxHashMap<Id, Ty>,
}

impl std::ops::Index<Ty> for Types<'_> {
    type Output = TypeData;

    fn index(&self, ty: Ty) -> &TypeData {
        &self.arena[ty]
    }
}

impl TypeData {
    fn opaque(id: Id, kind: Kind) -> Self {
        let (leaf, is_data) = (None, false);
        Self { id, kind, leaf, is_data, scalars: 0, nodes: 1, locations: 0, bytes: 0, alignment: 1, depth: 0 }
    }

    fn leaf(id: Id, kind: Kind, ty: Type) -> Self {
        Self {
            leaf: Some(ty),
            is_data: true,
            scalars: ty.width as u32,
            nodes: ty.width as u32,
            locations: ty.words().div_ceil(4) as u32,
            bytes: stored(ty).bytes(),
            alignment: stored(ty).scalar.bytes(),
            ..Self::opaque(id, kind)
        }
    }

    /// Adds `count` of `part` at the end, and gives the packed offset of the first.
    fn append(&mut self, part: &Self, count: u32) -> u32 {
        self.align(part.alignment);
        let offset = self.bytes;
        let grow = |total: &mut u32, each: u32| *total = total.saturating_add(each.saturating_mul(count));
        grow(&mut self.scalars, part.scalars);
        grow(&mut self.nodes, part.nodes);
        grow(&mut self.locations, part.locations);
        grow(&mut self.bytes, part.bytes);
        self.is_data &= part.is_data;
        self.depth = self.depth.max(part.depth + 1);
        offset
    }

    fn align(&mut self, alignment: u32) {
        self.bytes = self.bytes.checked_next_multiple_of(alignment).unwrap_or(u32::MAX);
        self.alignment = self.alignment.max(alignment);
    }
}

impl<'m> Types<'m> {
    pub fn new(module: &'m Module<'m>) -> Self {
        Self { module, arena: Arena::default(), by_id: FxHashMap::default() }
    }

    pub fn get(&self, id: Id) -> Result<Ty> {
        self.by_id.get(&id).copied().ok_or_else(|| invalid!("{id} is not a type"))
    }

    /// Takes in a type declaration. `length` is the value of an `OpTypeArray`'s length.
    pub fn declare(&mut self, inst: Instruction, length: Option<u32>) -> Result<()> {
        let data = self.describe(inst, length)?;
        if data.depth > DEEPEST {
            return Err(unsupported!("a type nested over {DEEPEST} deep"));
        }
        match self.by_id.get(&data.id) {
            None => drop(self.by_id.insert(data.id, self.arena.push(data))),
            Some(&announced) => {
                let kinds = (&self[announced].kind, &data.kind);
                let completes = matches!(kinds, (Kind::Address { pointee: None }, Kind::Address { .. }));
                ensure!(completes, "{} is declared twice", data.id);
                self.arena[announced] = data;
            }
        }
        Ok(())
    }

    fn describe(&self, inst: Instruction, length: Option<u32>) -> Result<TypeData> {
        let id = inst.id(0)?;
        let operand = |index| self.get(inst.id(index)?);
        let scalar = |scalar: Option<Scalar>| match scalar {
            Some(scalar) => Ok(TypeData::leaf(id, Kind::Scalar, scalar.into())),
            None => Err(unsupported!("a {}-bit number type", inst.word(1)?)),
        };
        let address = |pointee| TypeData::leaf(id, Kind::Address { pointee }, Scalar::U64.into());
        let repeated = |kind, part: Ty, count: Option<u32>| {
            let mut data = TypeData { is_data: count.is_some(), ..TypeData::opaque(id, kind) };
            data.append(&self[part], count.unwrap_or(1));
            data
        };
        Ok(match inst.op {
            Op::TypeVoid | Op::TypeFunction => TypeData::opaque(id, Kind::Nothing),
            Op::TypeBool => scalar(Some(Scalar::Bool))?,
            Op::TypeInt => scalar(Scalar::integer(inst.word(1)?, inst.word(2)? != 0))?,
            Op::TypeFloat if inst.words.len() > 2 => {
                return Err(unsupported!(
                    "the encoding {:?}",
                    inst.enumerant(2, spirv::FPEncoding::from_u32)?
                ));
            }
            Op::TypeFloat => scalar(Scalar::float(inst.word(1)?))?,
            Op::TypeVector => {
                let (component, width) = (operand(1)?, inst.word(2)?);
                ensure!(matches!(self[component].kind, Kind::Scalar), "a vector is made of scalars");
                if !(2..=4).contains(&width) {
                    return Err(unsupported!("a vector of {width} components"));
                }
                let ty = self.leaf(component)?.scalar.times(width as usize);
                TypeData::leaf(id, Kind::Vector { component, width }, ty)
            }
            Op::TypeMatrix => {
                let (column, columns) = (operand(1)?, inst.word(2)?);
                let fits = matches!(self[column].kind, Kind::Vector { .. }) && (2..=4).contains(&columns);
                ensure!(fits, "a matrix is made of 2 to 4 vectors");
                repeated(Kind::Matrix { column, columns }, column, Some(columns))
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                ensure!(length != Some(0), "an array has no elements");
                repeated(Kind::Array { element: operand(1)?, length }, operand(1)?, length)
            }
            Op::TypeStruct => {
                let mut data = TypeData { is_data: true, ..TypeData::opaque(id, Kind::Nothing) };
                let members = inst.ids(1).map(|member| {
                    let (ty, first) = (self.get(member)?, data.scalars);
                    Ok(Member { ty, first, offset: data.append(&self[ty], 1) })
                });
                let kind = Kind::Struct(members.collect::<Result<_>>()?);
                data.align(data.alignment);
                TypeData { kind, ..data }
            }
            Op::TypeForwardPointer => address(None),
            Op::TypePointer => match inst.enumerant(1, StorageClass::from_u32)? {
                StorageClass::PhysicalStorageBuffer => address(Some(operand(2)?)),
                _ => TypeData::opaque(id, Kind::Pointer { pointee: operand(2)? }),
            },
            Op::TypeImage => TypeData::opaque(
                id,
                Kind::Image(Image {
                    texel: operand(1)?,
                    dim: inst.enumerant(2, Dim::from_u32)?,
                    is_array: inst.word(4)? == 1,
                    is_multisample: inst.word(5)? == 1,
                    is_storage: inst.word(6)? == 2,
                    format: inst.enumerant(7, ImageFormat::from_u32)?,
                }),
            ),
            Op::TypeSampler => TypeData::opaque(id, Kind::Sampler),
            Op::TypeSampledImage => match self[operand(1)?].kind {
                Kind::Image(image) => TypeData::opaque(id, Kind::SampledImage(image)),
                _ => return Err(invalid!("a sampled image is made of an image")),
            },
            _ => return Err(inst.refusal()),
        })
    }

    pub fn leaf(&self, ty: Ty) -> Result<Type> {
        self[ty].leaf.ok_or_else(|| invalid!("{} is not a scalar or vector type", self[ty].id))
    }

    pub fn pointee(&self, pointer: Ty) -> Result<Ty> {
        match self[pointer].kind {
            Kind::Pointer { pointee } | Kind::Address { pointee: Some(pointee) } => Ok(pointee),
            _ => Err(invalid!("{} is not a pointer type", self[pointer].id)),
        }
    }

    /// The type of an element of a vector, a matrix or an array, and how many there are.
    pub fn element(&self, ty: Ty) -> Result<(Ty, Option<u32>)> {
        match self[ty].kind {
            Kind::Vector { component, width } => Ok((component, Some(width))),
            Kind::Matrix { column, columns } => Ok((column, Some(columns))),
            Kind::Array { element, length } => Ok((element, length)),
            _ => Err(invalid!("{} has no elements to index", self[ty].id)),
        }
    }

    /// The type inside any arrays, and their lengths, outermost first.
    pub fn innermost(&self, mut ty: Ty) -> (Ty, Vec<Option<u32>>) {
        let mut lengths = Vec::new();
        while let Kind::Array { element, length } = self[ty].kind {
            lengths.push(length);
            ty = element;
        }
        (ty, lengths)
    }

    /// How many members or elements it has, if that is fixed.
    pub fn count(&self, ty: Ty) -> Option<u32> {
        match &self[ty].kind {
            Kind::Struct(members) => Some(members.len() as u32),
            _ => self.element(ty).ok()?.1,
        }
    }

    /// The type of a member or an element, and how many scalars come before it.
    pub fn child(&self, ty: Ty, index: u32) -> Result<(Ty, usize)> {
        ensure!(Some(index) < self.count(ty), "{} has no member {index}", self[ty].id);
        if let Kind::Struct(members) = &self[ty].kind {
            let member = members[index as usize];
            return Ok((member.ty, member.first as usize));
        }
        let (element, _) = self.element(ty)?;
        Ok((element, index.saturating_mul(self[element].scalars) as usize))
    }

    /// The scalars and vectors that a value is made of. The caller has bounded [`TypeData::nodes`].
    pub fn leaves(&self, ty: Ty, leaves: &mut Vec<Type>) {
        leaves.extend(self[ty].leaf);
        let count = if self[ty].leaf.is_some() { 0 } else { self.count(ty).unwrap_or(0) };
        for (child, _) in (0..count).flat_map(|index| self.child(ty, index)) {
            self.leaves(child, leaves);
        }
    }

    /// Where a struct's member starts, and how it lies there.
    pub fn member_layout(&self, ty: Ty, layout: Layout, index: u32) -> Result<(u32, Layout)> {
        if let (Kind::Struct(members), Layout::Packed) = (&self[ty].kind, layout) {
            return Ok((members.get(index as usize).map_or(0, |member| member.offset), layout));
        }
        let member = Subject::member(self[ty].id, index as usize);
        let offset = self.module.decoration(member, Decoration::Offset);
        let offset = offset.ok_or_else(|| invalid!("member {index} of {} has no Offset", self[ty].id))?;
        let layout = match self.module.decoration(member, Decoration::MatrixStride) {
            Some(stride) if self.module.has(member, Decoration::RowMajor) => Layout::RowMajor(stride),
            Some(stride) => Layout::ColumnMajor(stride),
            None => Layout::Explicit,
        };
        Ok((offset, layout))
    }

    /// How the elements of a vector, a matrix or an array are spaced. They have its layout.
    pub fn dimension(&self, ty: Ty, layout: Layout) -> Result<Dimension> {
        let (element, length) = self.element(ty)?;
        let stride = match (&self[ty].kind, layout) {
            (Kind::Vector { .. }, Layout::RowMajor(stride)) => Some(stride),
            (Kind::Vector { .. }, _) | (_, Layout::Packed) => Some(self[element].bytes),
            (Kind::Matrix { .. }, Layout::ColumnMajor(stride)) => Some(stride),
            (Kind::Matrix { .. }, Layout::RowMajor(_)) => Some(self[element].alignment),
            _ => self.module.decoration(self[ty].id, Decoration::ArrayStride),
        };
        let stride = stride.ok_or_else(|| invalid!("{} is in a buffer, but has no stride", self[ty].id))?;
        Ok(Dimension { stride, length })
    }
}
