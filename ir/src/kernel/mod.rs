//! What an OpenCL-style kernel has beyond a compute shader: arguments and, once compiled, a payload table.
//!
//! Each argument is a [`Global`], so it is accessed, drawn, compared and saved like any other resource. One
//! that is passed by value is a small uniform buffer. This module only adds how it is passed.

mod kind;
mod payload;
mod verify;

pub use kind::{Access, AddressSpace, ArgKind, ImageKind, Passed};
pub use payload::{ByWidth, Item, Order, Payload, Platform};
pub(crate) use verify::verify;

use crate::{Builtin, Global, IdMap, Memory, Scalar};

/// A kernel's signature. Programs of other stages have the default one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    /// The parameters, then the implicit arguments that it declares.
    pub arguments: Vec<Argument>,
    /// The global id of the first invocation.
    pub global_offset: [u32; 3],
    /// Whether pointers have 32 bits, not 64.
    pub short_pointers: bool,
    /// Where the runtime is to put the arguments.
    pub payload: Option<Payload>,
}

impl Kernel {
    /// The type of a pointer or a bindless handle.
    pub const fn pointer(&self) -> Scalar {
        if self.short_pointers { Scalar::U32 } else { Scalar::U64 }
    }

    /// The place of each global in [`Self::arguments`].
    pub fn positions(&self) -> IdMap<Global, Option<usize>> {
        let mut positions = IdMap::default();
        for (position, argument) in self.arguments.iter().enumerate() {
            positions[argument.global] = Some(position);
        }
        positions
    }
}

/// One argument.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// Its value, or what it points to.
    pub global: Global,
    /// How it is declared.
    pub form: Form,
    /// Its access qualifier.
    pub access: Option<Access>,
    /// For an image or a sampler: whether it is reached by a handle in the payload, not by a binding table.
    pub bindless: bool,
    /// Whether the front end marked it as an emulation argument. Layouts carry this along.
    pub emulated: bool,
    /// The location index and count that the front end gave it. Layouts carry these along.
    pub location: Option<(u32, u32)>,
}

/// How an argument is declared.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A scalar or a vector.
    Value,
    /// A struct, by value.
    Struct,
    /// A pointer to memory.
    Pointer(AddressSpace),
    /// An image, a sampler or a queue, by the name of its OpenCL type.
    Opaque(String),
    /// A plain value that the runtime adds, with the parameter that it describes.
    Implicit(ArgKind, Option<Global>),
    /// This word of the push constants.
    RuntimeValue(u32),
}

impl Form {
    /// What it is to the runtime.
    pub fn kind(&self) -> ArgKind {
        match self {
            Self::Value => Passed::Other.classify(""),
            Self::Struct => Passed::StructCopy.classify(""),
            Self::Pointer(space) => Passed::Pointer(*space).classify(""),
            Self::Opaque(name) => {
                let space = match name.as_str() {
                    "queue_t" => AddressSpace::Private,
                    "sampler_t" | "bindless_sampler_t" => AddressSpace::Constant,
                    _ => AddressSpace::Global,
                };
                Passed::Pointer(space).classify(name)
            }
            Self::Implicit(kind, _) => *kind,
            Self::RuntimeValue(_) => ArgKind::RuntimeValue,
        }
    }

    /// Whether the runtime adds it, unasked by the host.
    pub fn is_implicit(&self) -> bool {
        matches!(self, Self::Implicit(..) | Self::RuntimeValue(_))
    }

    /// Whether its global holds the argument itself, not what that points to.
    pub fn is_by_value(&self) -> bool {
        match self {
            Self::Pointer(_) => false,
            Self::Opaque(_) => self.kind() == ArgKind::DeviceQueue,
            _ => true,
        }
    }
}

impl Argument {
    /// Whether compiled code reaches it by a pointer or a handle from the payload.
    pub fn is_attached(&self) -> bool {
        self.bindless || (!self.form.is_by_value() && self.form.kind().takes_space())
    }
}

/// Each scalar of a block of fixed size, with its byte offset, in the order of memory.
pub fn leaves(memory: &Memory) -> Vec<(u32, Scalar)> {
    let mut leaves = Vec::new();
    for field in &memory.fields {
        let scalar = field.ty.scalar;
        let mut offsets: Vec<u32> =
            (0..field.ty.width as u32).map(|component| field.offset + component * scalar.bytes()).collect();
        for dimension in &field.dimensions {
            let starts = (0..dimension.length.unwrap_or(1)).map(|index| index * dimension.stride);
            offsets = starts.flat_map(|start| offsets.iter().map(move |offset| start + offset)).collect();
        }
        leaves.extend(offsets.into_iter().map(|offset| (offset, scalar)));
    }
    leaves.sort_unstable();
    leaves
}

impl Builtin {
    /// Whether it asks about the launch, which compiled kernels learn of from their payload alone.
    pub const fn is_work_item_query(self) -> bool {
        self.exists_in(crate::Stage::Kernel) && !self.exists_in(crate::Stage::Vertex)
    }
}
