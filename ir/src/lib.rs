//! The intermediate representation of lanesim: small, typed SSA with structured control flow.
//!
//! A [`Program`] owns every function, region, instruction and value; the rest are handles into it.
//! [`Op`] is the one table of operations, from which the text form, the verifier, constant folding
//! and the engine's kernels all derive. A [`Device`] says under which rules a program runs.

/// Returns a formatted `String` as the error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

#[macro_use]
mod keyword;
#[macro_use]
mod arena;

mod builder;
mod builtin;
mod close;
mod constant;
mod device;
mod divergence;
mod format;
mod global;
pub mod kernel;
pub mod limits;
mod op;
mod operand;
mod program;
mod reconvergence;
mod texel;
pub mod text;
mod types;
mod verify;

pub use arena::{Arena, Id, IdMap};
pub use builder::{Builder, LoopTargets};
pub use builtin::{Builtin, BuiltinSlot};
pub use close::close_regions;
pub use constant::{Constant, Number};
pub use device::{Channels, Device, HandleKind, Sharing};
pub use divergence::Divergence;
pub use format::{ChannelOrder, Encoding, Format};
pub use global::{
    Binding, Dimension, Field, Global, GlobalData, GlobalKind, ImageType, Location, Memory, Shape, Space,
    Varying,
};
pub use keyword::{did_you_mean, unknown_word};
pub use op::{Effect, Op, OpInfo, Param, Pure, Role, TypeError, Undefined, meaning};
pub use operand::{Handle, Mark, Operand, Place, Step, Target};
pub use program::{
    Case, Def, Func, FuncData, Inst, InstData, Owner, Program, Region, RegionData, SourceFile, SourceLine,
    Stage, Value, ValueData,
};
pub use types::{Scalar, Type};
pub use verify::{VerifyError, verify};
