//! The operation table: each operation's name, operands, result and effect, stated once.
//!
//! `pure.rs` holds the rows of the arithmetic operations with their scalar meanings, `table.rs` the others.
//! `typing.rs` reads the rows for the builder, the parser and the verifier alike.

mod elementary;
pub mod meaning;
mod pure;
mod table;
mod typing;

pub use meaning::Undefined;
pub use pure::Pure;
pub use table::Op;
pub use typing::TypeError;
pub(crate) use typing::Typing;

use crate::{Scalar, Type};

keywords! {
    /// What an operand is for. An optional operand is written with this word: `lod: %level`.
    pub enum Role "operand" {
        /// One of several operands that differ only by position.
        Argument "argument",
        Value "value", Condition "condition", Expected "expected",
        Place "place", Resource "resource", Sampler "sampler", Conversion "conversion",
        Coordinate "coordinate", Lod "lod", Bias "bias", Ddx "ddx", Ddy "ddy", MinLod "min_lod",
        Offset "offset", Reference "reference", Sample "sample",
        Component "component", Mask "mask", High "high",
        Lane "lane", Cluster "cluster", Combiner "combiner",
        Builtin "builtin", Callee "callee", Target "target",
    }
}

/// What an operation does besides computing its results from its own lane's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing.
    None,
    /// It reads what the pipeline gave this invocation.
    Invocation,
    /// It depends on which lanes run it together, and gives each its own result.
    Lanes,
    /// It depends on which lanes run it together, and gives them all one result.
    Subgroup,
    /// It reads a resource, memory or an output.
    Read,
    /// It writes one.
    Write,
    /// It reads and writes one in a single step.
    Atomic,
    /// It orders memory accesses, or stops later ones from happening.
    Fence,
    /// It runs regions or a function.
    Control,
    /// It ends its region.
    Terminator,
}

impl Effect {
    /// Whether it can change memory, an image or an output.
    pub const fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Atomic)
    }
}

/// What an operand must be. `T` is the type that the operation is generic over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Takes {
    /// `T`.
    Generic,
    /// `T` or, standing for every component, its scalar.
    GenericEach,
    /// This scalar, or a vector of it as wide as the result.
    Each(Scalar),
    Exactly(Type),
    /// An integer scalar of any type.
    Integer,
    /// A value of any type.
    Anything,
    /// The floats that say where to sample: a position, then a layer.
    Coordinate,
    /// A position alone, or its gradient.
    Position,
    /// The integers that name a texel.
    TexelCoordinate,
    TexelOffset,
    /// Four channels of the image's type.
    Texel,
    /// One channel of the image's type.
    Channel,
    Place,
    Texture,
    Sampler,
    Image,
    TextureOrImage,
    StorageBuffer,
    UniformBuffer,
    Private,
    KernelArgument,
    Input,
    Output,
    Number,
    Combiner,
    Builtin,
    Func,
    Target,
}

/// What an operation defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gives {
    Nothing,
    Exactly(Type),
    /// `T`.
    Generic,
    /// A vector of this scalar, as wide as the operands.
    Each(Scalar),
    /// The type that the instruction states.
    Declared,
    /// Four channels of the image's type, or one float for a depth comparison by `sample`.
    Texel,
    Channel,
    /// It follows from the operands by a rule of the operation's own.
    Special,
}

/// One operand of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// What it is for.
    pub role: Role,
    /// Whether it may be left out.
    pub optional: bool,
    pub(crate) takes: Takes,
}

/// A row of the table.
#[derive(Debug)]
pub struct OpInfo {
    /// Its name in the text form.
    pub name: &'static str,
    /// What it does, in a sentence.
    pub doc: &'static str,
    /// Its operands: the required ones, then the optional ones.
    pub params: &'static [Param],
    /// What else it does.
    pub effect: Effect,
    /// What any number of further operands must be.
    pub(crate) rest: Option<Takes>,
    pub(crate) gives: Gives,
}

impl Op {
    /// Every operation.
    pub fn all() -> impl Iterator<Item = Self> {
        Pure::ALL.iter().map(|&op| Self::Pure(op)).chain(Self::OTHERS.iter().copied())
    }

    /// Its name in the text form.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// Where its operand in that role stands.
    pub fn position(self, role: Role) -> Option<usize> {
        self.info().params.iter().position(|param| param.role == role)
    }

    /// Whether it ends a region.
    pub fn is_terminator(self) -> bool {
        self.info().effect == Effect::Terminator
    }

    /// Whether it takes values from other lanes beyond its quad.
    pub fn spans_subgroup(self) -> bool {
        use Op::*;
        self.info().effect == Effect::Subgroup
            || matches!(
                self,
                Elect
                    | InclusiveScan
                    | ExclusiveScan
                    | Shuffle
                    | ShuffleXor
                    | ShuffleUp
                    | ShuffleDown
                    | Rotate
            )
    }

    /// Whether it owns regions.
    pub fn is_construct(self) -> bool {
        matches!(self, Self::If | Self::Loop | Self::Switch | Self::Block)
    }
}

impl From<Pure> for Op {
    fn from(op: Pure) -> Self {
        Self::Pure(op)
    }
}
