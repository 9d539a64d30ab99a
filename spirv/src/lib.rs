//! SPIR-V import and export for lanesim.
//!
//! [`import`] turns one entry point of a Vulkan shader module into a verified [`Program`]. It never guesses:
//! what the IR cannot say is refused by name. [`compile`] gets such a module from shader source, and
//! [`export`] writes a program as one.

#[macro_use]
mod error;

mod binary;
mod compile;
mod export;
mod import;
mod module;
mod opcodes;
mod reflect;
#[cfg(feature = "wgsl")]
mod wgsl;

pub use compile::{can_compile, compile, compile_for};
pub use error::Error;
use lanesim_ir::Program;
pub use reflect::{DescriptorKind, Reflection, reflect};
use spirv::{Decoration, Op};

/// How a module that was compiled from WGSL names an override, whose value is in its code already.
const OVERRIDE_NOTE: &str = "WGSL override ";

/// What a pipeline chooses about a module.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The name of the entry point. It may be left out if the module has one, or has one named `main`.
    pub entry: Option<String>,
    /// Specialisation constants by id, each value as text. An id that the module lacks is ignored.
    pub spec: Vec<(u32, String)>,
    /// Whether `OpSRem` and `OpSMod` are defined for negative operands, as under `VK_KHR_maintenance8`.
    pub maintenance8: bool,
}

/// Imports a module of either byte order. The program has closed regions and has been verified.
pub fn import(bytes: &[u8], options: &Options) -> Result<Program, Error> {
    let words = binary::words(bytes)?;
    let instructions = binary::instructions(&words)?;
    import::program(&module::Module::new(&instructions)?, options, words.len())
}

/// What is known of the device that a module is written for.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// It has `VK_KHR_shader_maximal_reconvergence`, so a module that relies on that may ask for it.
    pub maximal_reconvergence: bool,
}

/// Writes a verified program as a SPIR-V 1.5 module for Vulkan 1.2. What Vulkan cannot say is refused by name,
/// with [`Error::Unsupported`].
pub fn export(program: &Program, options: &ExportOptions) -> Result<Vec<u32>, Error> {
    export::module(program, options)
}

/// The ids of a module's specialisation constants, in order; none if it is not a module.
pub fn spec_ids(bytes: &[u8]) -> Vec<u32> {
    let words = binary::words(bytes).unwrap_or_default();
    let instructions = binary::instructions(&words).unwrap_or_default();
    let id = |inst: &binary::Instruction| match (inst.op, inst.words) {
        (Op::Decorate, &[_, decoration, id]) if decoration == Decoration::SpecId as u32 => Some(id),
        (Op::SourceExtension, _) => inst.string(0).strip_prefix(OVERRIDE_NOTE)?.parse().ok(),
        _ => None,
    };
    let mut ids: Vec<u32> = instructions.iter().filter_map(id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
