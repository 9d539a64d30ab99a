//! What a program declares outside its functions: resources, memory, inputs and outputs.

use std::fmt;

use smallvec::SmallVec;

use crate::{BuiltinSlot, Format, Scalar, Type, limits};

handle! {
    /// A declaration, written `@name`.
    Global
}

/// One resource, block of memory, input or output, or an array of them.
#[derive(Clone, Debug, PartialEq)]
pub struct GlobalData {
    /// Its name, without the `@`.
    pub name: String,
    /// What it is.
    pub kind: GlobalKind,
    /// Its array lengths, outermost first. Only the first may be `None`: sized at run time.
    pub lengths: Vec<Option<u32>>,
    /// Where the host supplies it. Workgroup and private memory, inputs and outputs have none.
    pub binding: Option<Binding>,
}

/// What a [`Global`] is.
#[derive(Clone, Debug, PartialEq)]
pub enum GlobalKind {
    /// Bytes, read and written by `load`, `store` and the atomics.
    Memory(Memory),
    /// An image that is sampled or fetched. Uniform texel buffers and subpass inputs are textures too.
    Texture(ImageType),
    /// Filters and address modes.
    Sampler,
    /// A texture and a sampler in one descriptor. It serves as either operand.
    Combined(ImageType),
    /// A storage image or storage texel buffer, with its format if the program declares one.
    Image(ImageType, Option<Format>),
    /// A per-invocation input.
    Input(Varying),
    /// A per-invocation output.
    Output(Varying),
}

impl GlobalData {
    /// Its layout, if it is memory.
    pub fn memory(&self) -> Option<&Memory> {
        if let GlobalKind::Memory(memory) = &self.kind { Some(memory) } else { None }
    }

    /// Its image type, if it is a texture or a storage image.
    pub fn image_type(&self) -> Option<ImageType> {
        match self.kind {
            GlobalKind::Texture(ty) | GlobalKind::Combined(ty) | GlobalKind::Image(ty, _) => Some(ty),
            _ => None,
        }
    }

    /// Its place in the interface, if it is an input or an output.
    pub fn varying(&self) -> Option<&Varying> {
        if let GlobalKind::Input(varying) | GlobalKind::Output(varying) = &self.kind {
            Some(varying)
        } else {
            None
        }
    }

    /// Whether the host supplies it through a descriptor.
    pub fn is_descriptor(&self) -> bool {
        let space = self.memory().map(|memory| memory.space);
        self.varying().is_none() && matches!(space, None | Some(Space::Uniform | Space::Storage))
    }

    /// How many elements it has, taking `runtime_length` for a length that is not declared.
    pub fn element_count(&self, runtime_length: u32) -> u64 {
        self.lengths
            .iter()
            .fold(1, |count, length| count.saturating_mul(length.unwrap_or(runtime_length).into()))
    }
}

/// How the host names a resource. Two programs' resources correspond when their bindings are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Binding {
    /// A descriptor set and a binding in it.
    Descriptor {
        /// The set.
        set: u32,
        /// The binding.
        binding: u32,
    },
    /// A bindless heap: a handle into it is a plain value, which alone says which descriptor is meant.
    Heap(u32),
    /// The push constants.
    Push,
    /// The buffers that device addresses point into.
    Addresses,
    /// The kernel argument at this position.
    Argument(u32),
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Descriptor { set, binding } => write!(f, "{set}:{binding}"),
            Self::Heap(heap) => write!(f, "heap {heap}"),
            Self::Push => f.write_str("push"),
            Self::Addresses => f.write_str("addresses"),
            Self::Argument(position) => write!(f, "argument {position}"),
        }
    }
}

keywords! {
    /// Who owns a block of memory.
    pub enum Space "memory space" {
        /// A uniform buffer.
        Uniform "uniform",
        /// A storage buffer.
        Storage "buffer",
        /// Push constants.
        Push "push",
        /// One copy for each workgroup.
        Workgroup "workgroup",
        /// One copy for each invocation: local arrays and private globals.
        Private "private",
        /// A layout for memory that is reached by device address. Its handle's one index is the `u64` address.
        Pointee "pointee",
    }
}

/// A block of memory, addressed by byte. Its fields say what the bytes mean, for inputs and reports.
#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    /// Who owns it.
    pub space: Space,
    /// The leaves of its type.
    pub fields: Vec<Field>,
    /// For a storage buffer: nothing writes it while the program runs.
    pub readonly: bool,
    /// For workgroup and private memory: its first words, the rest being zero. With `None` it starts as poison.
    pub initial: Option<Vec<u32>>,
}

impl Memory {
    /// Writable memory with no initial value.
    pub fn new(space: Space, fields: Vec<Field>) -> Self {
        Self { space, fields, readonly: false, initial: None }
    }

    /// Whether a program may store to it.
    pub fn is_writable(&self) -> bool {
        !self.readonly && !matches!(self.space, Space::Uniform | Space::Push)
    }

    /// The bytes up to the end of the last field, when a run-time array has `runtime_length` elements.
    pub fn bytes(&self, runtime_length: u32) -> u64 {
        self.fields.iter().map(|field| field.end(runtime_length)).max().unwrap_or(0)
    }

    /// The field that holds byte `offset`, with its array indices and its component.
    pub fn locate(&self, offset: u32) -> Option<(&Field, SmallVec<u32, 2>, usize)> {
        self.fields.iter().find_map(|field| {
            let (indices, component) = field.locate(offset)?;
            Some((field, indices, component))
        })
    }
}

/// A scalar or vector in memory, or a nest of arrays of one. The member `color` of an array of structs
/// `lights` is the field `lights.color`; a matrix is an array of its columns, or of its rows if row-major.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Member names, joined by dots.
    pub name: String,
    /// The type of each element; never `bool`.
    pub ty: Type,
    /// Where the first element starts.
    pub offset: u32,
    /// The arrays that it lies in, outermost first.
    pub dimensions: Vec<Dimension>,
    /// For a `u64` that holds a device address: the [`Space::Pointee`] layout of what is there.
    pub points_to: Option<Global>,
}

/// One level of array in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    /// Bytes from one element to the next.
    pub stride: u32,
    /// How many elements there are; `None` for as many as the buffer holds.
    pub length: Option<u32>,
}

impl Field {
    /// The byte after its last element.
    pub fn end(&self, runtime_length: u32) -> u64 {
        let first_end = u64::from(self.offset) + u64::from(self.ty.bytes());
        self.dimensions.iter().fold(first_end, |end, dimension| {
            let last = dimension.length.unwrap_or(runtime_length).saturating_sub(1);
            end.saturating_add(u64::from(last) * u64::from(dimension.stride))
        })
    }

    /// The array indices and the component of byte `offset`, if it is in this field.
    pub fn locate(&self, offset: u32) -> Option<(SmallVec<u32, 2>, usize)> {
        let mut rest = offset.checked_sub(self.offset)?;
        let mut indices = SmallVec::new();
        for dimension in &self.dimensions {
            let index = rest.checked_div(dimension.stride)?;
            if dimension.length.is_some_and(|length| index >= length) {
                return None;
            }
            indices.push(index);
            rest %= dimension.stride;
        }
        (rest < self.ty.bytes()).then(|| (indices, (rest / self.ty.scalar.bytes()) as usize))
    }
}

keywords! {
    /// How an image's texels are arranged.
    pub enum Shape "image shape" {
        D1 "1d", D1Array "1d_array", D2 "2d", D2Array "2d_array", D3 "3d",
        Cube "cube", CubeArray "cube_array",
        Multisample "2d_ms", MultisampleArray "2d_ms_array",
        Buffer "buffer",
    }
}

impl Shape {
    /// How many components a position, a gradient or an offset has. A cube's position is a direction.
    pub const fn axes(self) -> usize {
        match self {
            Self::D1 | Self::D1Array | Self::Buffer => 1,
            Self::D2 | Self::D2Array | Self::Multisample | Self::MultisampleArray => 2,
            Self::D3 | Self::Cube | Self::CubeArray => 3,
        }
    }

    /// Whether a layer follows the position in a coordinate.
    pub const fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array | Self::CubeArray | Self::MultisampleArray)
    }

    /// Whether it is a cube or an array of them.
    pub const fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::CubeArray)
    }

    /// Whether a texel has several samples.
    pub const fn is_multisample(self) -> bool {
        matches!(self, Self::Multisample | Self::MultisampleArray)
    }

    /// Whether it can have mip levels and be sampled.
    pub const fn is_filterable(self) -> bool {
        !self.is_multisample() && !matches!(self, Self::Buffer)
    }

    /// The components of an integer texel coordinate. A cube's third is `6 * layer + face`.
    pub const fn texel_axes(self) -> usize {
        if self.is_cube() { 3 } else { self.axes() + self.is_array() as usize }
    }

    /// The components of a size query.
    pub const fn size_axes(self) -> usize {
        self.axes() - self.is_cube() as usize + self.is_array() as usize
    }
}

/// What a shader knows of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ImageType {
    /// How its texels are arranged.
    pub shape: Shape,
    /// The type of a channel: `f32`, `u32` or `i32`.
    pub texel: Scalar,
}

/// Where an input or output starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// A numbered location of four 32-bit components.
    User {
        /// The location.
        location: u32,
        /// The first component in it.
        component: u32,
    },
    /// A place that the pipeline knows by name.
    Builtin(BuiltinSlot),
}

/// An input or an output. The interface is a row of 32-bit slots: a narrower component takes one, a 64-bit
/// component two. Declarations that cover the same slot are the same storage.
#[derive(Clone, Debug, PartialEq)]
pub struct Varying {
    /// The type of each element; never `bool`.
    pub ty: Type,
    /// Where it starts.
    pub location: Location,
    /// For a fragment input: not interpolated, so equal across each quad.
    pub flat: bool,
}

impl Varying {
    /// The slots set aside for each built-in.
    pub const BUILTIN_SLOTS: u32 = 16;

    /// The slot of its first component. Built-ins follow the locations, with the position last.
    pub fn first_slot(&self) -> u32 {
        match self.location {
            Location::User { location, component } => location * 4 + component,
            Location::Builtin(slot) => limits::LOCATIONS * 4 + slot as u32 * Self::BUILTIN_SLOTS,
        }
    }

    /// The slots from one array element to the next.
    pub fn stride(&self) -> u32 {
        let words = self.ty.words() as u32;
        match self.location {
            Location::User { .. } => words.next_multiple_of(4),
            Location::Builtin(_) => words,
        }
    }
}
