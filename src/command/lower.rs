//! `lanesim lower`

use std::path::PathBuf;

use lanesim::Error;

use crate::arguments::{Chain, Import};
use crate::output::{self, Status};

#[derive(clap::Args)]
pub struct Arguments {
    program: PathBuf,
    #[command(flatten)]
    chain: Chain,
    /// Write a .lane file instead of printing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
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
    pub fn run(self) -> Result<Status, Error> {
        if let Some(path) = self.output.as_ref().filter(|path| lanesim::has_extension(path, "spv")) {
            return Err(Error::in_file(path, "writing SPIR-V is not supported; give a .lane file"));
        }
        let original = self.import.load(&self.program)?;
        let before = self.require_change.then(|| original.to_string());
        let text = self.chain.lower(original, lanesim::load_device(&self.device)?)?.0.to_string();
        if before.as_ref() == Some(&text) {
            output::complain("error", "the passes changed nothing, and --require-change was given");
            return Ok(Status::Failure);
        }
        match &self.output {
            Some(path) => lanesim::write_file(path, text.as_bytes())?,
            None => output::print(&text)?,
        }
        Ok(Status::Success)
    }
}
