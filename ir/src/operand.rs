//! What instructions take: values, and the handles, addresses and targets that are built from them.

use smallvec::SmallVec;

use crate::{Builtin, Dimension, Func, Global, Inst, Pure, Region, Value};

/// Whether an access says that its handle may differ between lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mark {
    /// It does not.
    #[default]
    None,
    /// It does, but the SPIR-V had `NonUniform` only on an id before the one where Vulkan asks for it.
    Misplaced,
    /// It does.
    NonUniform,
}

/// One element of a global: `@textures[nonuniform %i]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Handle {
    /// The declaration.
    pub global: Global,
    /// Integer scalars or vectors. Their components, in order, are the handle's *channels*: one for each
    /// array length of the global.
    pub indices: SmallVec<Value, 2>,
    /// Whether it may differ between lanes.
    pub mark: Mark,
}

impl Handle {
    /// An unmarked handle.
    pub fn new(global: Global, indices: impl IntoIterator<Item = Value>) -> Self {
        Self { global, indices: indices.into_iter().collect(), mark: Mark::None }
    }

    /// Whether it is marked non-uniform, wherever the mark stood.
    pub fn is_marked(&self) -> bool {
        self.mark != Mark::None
    }
}

/// A run-time index into an array in memory. Beyond the array's declared length the access faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// An integer scalar.
    pub index: Value,
    /// The array.
    pub dimension: Dimension,
}

/// A byte address in memory: `offset`, plus each step's index times its stride. The sum never wraps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The block of memory.
    pub handle: Handle,
    /// The constant part.
    pub offset: u32,
    /// The rest.
    pub steps: SmallVec<Step, 1>,
}

/// Where a jump takes its lanes, and what receives its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// Past the end of an enclosing `if`, `loop`, `switch` or `block`, as its results: `yield` or `break`.
    After(Inst),
    /// To the start of a region of an enclosing construct, as its parameters: `continue` or `fallthrough`.
    Start(Region),
}

/// One operand of an instruction. The operation table says which kind each position takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An optional operand that is left out.
    None,
    /// An SSA value or a constant.
    Value(Value),
    /// A resource, an input or an output.
    Handle(Handle),
    /// An address.
    Place(Box<Place>),
    /// A number that is part of the instruction.
    Number(u32),
    /// The operation with which a reduction, a scan or an atomic combines values.
    Combiner(Pure),
    /// The built-in to read.
    Builtin(Builtin),
    /// The callee.
    Func(Func),
    /// A jump's destination.
    Target(Target),
}

impl Operand {
    /// The value, if it is one.
    pub fn value(&self) -> Option<Value> {
        if let Self::Value(value) = self { Some(*value) } else { None }
    }

    /// The handle, if it is one or is an address.
    pub fn handle(&self) -> Option<&Handle> {
        match self {
            Self::Handle(handle) => Some(handle),
            Self::Place(place) => Some(&place.handle),
            _ => None,
        }
    }

    /// As [`Self::handle`], to change it.
    pub fn handle_mut(&mut self) -> Option<&mut Handle> {
        match self {
            Self::Handle(handle) => Some(handle),
            Self::Place(place) => Some(&mut place.handle),
            _ => None,
        }
    }

    /// Every value that it uses.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let (values, steps): (&[Value], &[Step]) = match self {
            Self::Value(value) => (std::slice::from_ref(value), &[]),
            Self::Handle(handle) => (&handle.indices, &[]),
            Self::Place(place) => (&place.handle.indices, &place.steps),
            _ => (&[], &[]),
        };
        values.iter().copied().chain(steps.iter().map(|step| step.index))
    }

    /// As [`Self::uses`], to replace them.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (values, steps): (&mut [Value], &mut [Step]) = match self {
            Self::Value(value) => (std::slice::from_mut(value), &mut []),
            Self::Handle(handle) => (&mut handle.indices, &mut []),
            Self::Place(place) => (&mut place.handle.indices, &mut place.steps),
            _ => (&mut [], &mut []),
        };
        values.iter_mut().chain(steps.iter_mut().map(|step| &mut step.index))
    }
}

macro_rules! operand_from {
    ($($variant:ident($ty:ty)),*) => {$(
        impl From<$ty> for Operand {
            fn from(payload: $ty) -> Self {
                Self::$variant(payload.into())
            }
        }
    )*};
}

operand_from!(
    Value(Value),
    Handle(Handle),
    Place(Place),
    Number(u32),
    Combiner(Pure),
    Builtin(Builtin),
    Func(Func),
    Target(Target)
);
