//! The lowering passes of lanesim.
//!
//! A [`Pass`] rewrites a program, and says which device the result is for. It never sees the engine, so the
//! checker judges these passes just as it judges yours.

mod catalog;
mod drop_uniform_marks;
mod fixup_builtins;
mod gate_samples;
mod kernel_args;
mod non_uniform;
mod output_stores;

use lanesim_ir::{Device, Program, close_regions, verify};

pub use catalog::{FlawInfo, PassInfo, configure};

/// Each module has a pass, and its entry in the catalog as `INFO`.
macro_rules! passes {
    ($($module:ident: $($export:ident),+;)+) => {
        $(pub use $module::{$($export),+};)+

        /// Every built-in pass.
        pub const CATALOG: &[PassInfo] = &[$($module::INFO),+];
    };
}

passes! {
    non_uniform: NonUniform, NonUniformFlaw, WaterfallForm;
    drop_uniform_marks: DropUniformMarks;
    gate_samples: GateSamples, GateSamplesFlaw;
    fixup_builtins: FixupBuiltins, FixupBuiltinsFlaw;
    output_stores: OutputStores, OutputStoresFlaw;
    kernel_args: Entry, KernelArgs, KernelArgsFlaw, Layout, Placed;
}

/// A transformation of programs. A closure on `&mut Program` is one that keeps the device.
pub trait Pass: Send + Sync {
    /// What reports call it.
    fn name(&self) -> &str {
        "the pass"
    }

    /// Rewrites a verified program that runs on `device`. It may use any value whose definition dominates the
    /// use: regions are closed afterwards.
    fn run(&self, program: &mut Program, device: &Device);

    /// The device that its output must run on. A pass that exists to remove something should forbid that here,
    /// or doing nothing would pass.
    fn target(&self, device: &Device) -> Device {
        device.clone()
    }

    /// Whether it may rearrange floating-point arithmetic that is not `precise`.
    fn rearranges_floats(&self) -> bool {
        false
    }
}

impl<F: Fn(&mut Program) + Send + Sync> Pass for F {
    fn run(&self, program: &mut Program, _: &Device) {
        self(program);
    }
}

/// A pass made a program that does not verify.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{pass} made an invalid program: {why}")]
pub struct InvalidOutput {
    /// The pass.
    pub pass: String,
    /// The rule that is broken, and where.
    pub why: String,
}

/// Runs each pass on the last one's output, and gives every output with its device.
pub fn lower(
    program: &Program,
    device: &Device,
    passes: &[&dyn Pass],
) -> Result<Vec<(Program, Device)>, InvalidOutput> {
    let mut stages: Vec<(Program, Device)> = Vec::new();
    for pass in passes {
        let (program, device) =
            stages.last().map_or((program, device), |(program, device)| (program, device));
        let mut program = program.clone();
        pass.run(&mut program, device);
        close_regions(&mut program);
        verify(&program).map_err(|error| {
            let listing = lanesim_ir::text::Listing::new(&program);
            let place = error.inst.map(|inst| format!(", in `{}`", listing.inst(inst))).unwrap_or_default();
            InvalidOutput { pass: pass.name().to_owned(), why: format!("{error}{place}") }
        })?;
        stages.push((program, pass.target(device)));
    }
    Ok(stages)
}
