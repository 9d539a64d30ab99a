//! Runs compute programs on a Vulkan driver, with the inputs that the simulator takes.
//!
//! A [`Driver`] is a child process, which loads Vulkan when it starts and then runs one job after another. So the
//! caller links no Vulkan library, and outlives a driver that crashes or hangs. Only `gpu/` calls Vulkan, and only
//! the child enters it.

mod child;
mod driver;
#[allow(unsafe_code, reason = "every Vulkan call is unsafe")]
mod gpu;
mod images;
mod job;
mod wire;

pub use child::{SERVE_ARGUMENT, serve};
pub use driver::{Driver, Launch};
pub use job::{Dispatch, Module, Output};
use serde::{Deserialize, Serialize};

/// Why a driver gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// There is no loader or no such device, or the inputs do not fit the program.
    #[error("{0}")]
    Setup(String),
    /// The device, or this runner, lacks something.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The driver crashed, ran out of time, or failed a call.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Something that a simulated program can have, and one on a driver cannot.
    fn on_a_driver(what: impl std::fmt::Display) -> Self {
        Self::Unsupported(format!("{what} on a driver"))
    }
}

/// What a device says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Info {
    /// The device's name, then the driver's version.
    pub name: String,
    /// Its usual subgroup size.
    pub subgroup_size: u32,
    /// The least and the greatest that a dispatch can ask for.
    pub subgroup_sizes: [u32; 2],
    /// The bits of a position between two texels, and of one between two mip levels.
    pub filter_bits: [u32; 2],
    /// Whether it can promise that lanes reconverge as the simulator's do.
    pub has_maximal_reconvergence: bool,
}
