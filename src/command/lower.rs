//! `lanesim lower`

use std::path::PathBuf;

use lanesim::Error;
use lanesim::spirv::{ExportOptions, export};

use crate::arguments::{Chain, Import};
use crate::output::{self, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim lower shader.frag.spv
  lanesim lower shader.frag.spv --pass non-uniform -o lowered.spv")]
pub struct Arguments {
    program: PathBuf,
    #[command(flatten)]
    chain: Chain,
    /// Write a .lane or .spv file instead of printing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write SPIR-V for a device that has VK_KHR_shader_maximal_reconvergence
    #[arg(long, requires = "output")]
    maximal_reconvergence: bool,
    /// Fail if the passes change nothing
    #[arg(long)]
    require_change: bool,
    /// The device that the original is for: vulkan, scalar, or a RON file
    #[arg(long, default_value = "vulkan")]
    device: String,
    #[command(flatten)]
    import: Import,
}

impl Arguments {
    pub fn run(mut self) -> Result<Status, Error> {
        let is_spirv = self.output.as_ref().is_some_and(|path| lanesim::has_extension(path, "spv"));
        if is_spirv && !self.maximal_reconvergence {
            self.chain.prefer_done_flag();
        }
        let original = self.import.load(&self.program)?;
        let before = self.require_change.then(|| original.to_string());
        let (lowered, _) = self.chain.lower(original, lanesim::load_device(&self.device)?)?;
        if before.is_some_and(|before| before == lowered.to_string()) {
            output::complain("error", "the passes changed nothing, and --require-change was given");
            return Ok(Status::Failure);
        }
        match &self.output {
            Some(path) if is_spirv => {
                let options = ExportOptions { maximal_reconvergence: self.maximal_reconvergence };
                let words = export(&lowered, &options).map_err(|why| Error::in_file(&self.program, why))?;
                lanesim::write_file(path, bytemuck::cast_slice(&words))?;
            }
            Some(path) => lanesim::write_file(path, lowered.to_string().as_bytes())?,
            None => output::print(&lowered.to_string())?,
        }
        Ok(Status::Success)
    }
}
