//! The lane-accurate engine of lanesim.
//!
//! [`Executable::new`] compiles a program to a flat list of steps over *rows*. A row holds one 32-bit word, or
//! one bit, for every lane of a *batch*: a few hundred lanes, made of whole subgroups and workgroups. The batch
//! runs in lockstep under a mask of active lanes, which gives maximal reconvergence by construction.
//!
//! An undefined result is poison, tracked for each lane and through memory. Undefined behaviour is a [`Fault`].
//! Results are the same on every instruction set and, for a program with no data race, at every thread count.

#![allow(clippy::needless_range_loop, reason = "a kernel walks several rows by one index")]

#[macro_use]
mod simd;

mod bound;
mod cells;
mod code;
mod compile;
mod counters;
mod dispatch;
mod fault;
mod geometry;
mod inputs;
pub mod limits;
mod machine;
mod mask;
mod order;
mod payload;
mod races;
mod rows;
mod sampler;
mod texture;
mod trace;

pub use bound::BindError;
pub use cells::{Cell, Cells, Contents};
pub use compile::{Executable, Options};
pub use counters::Counters;
pub use dispatch::{Dispatch, Jitter, Run, Settings};
pub use fault::{Fault, Rule};
pub use geometry::{Geometry, LaneId};
pub use inputs::{Buffer, Class, Column, Descriptors, Extent, Inputs, Presence, Resource, device_address};
pub use order::{AtomicLog, AtomicOrder};
pub use simd::InstructionSet;
pub use texture::{AddressMode, Border, Comparison, Filter, Sampler, Texture};
pub use trace::{Access, Destination, Moment, Observer, Phase};
