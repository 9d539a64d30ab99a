//! Tests of the import. The modules in `shaders/` are committed, and `shaders/build.sh` makes them again.

mod bad_input;
mod compile;
mod formulas;
mod listings;

use std::path::{Path, PathBuf};

use lanesim_ir::Program;
use lanesim_spirv::{Options, import};

/// The modules whose listings are kept.
const MODULES: [&str; 6] =
    ["flow.comp", "memory.comp", "images.frag", "interface.vert", "patch.tese", "unusual"];

fn shader(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shaders").join(file)
}

fn module(name: &str) -> Vec<u8> {
    std::fs::read(shader(&format!("{name}.spv"))).unwrap()
}

fn program(name: &str) -> Program {
    import(&module(name), &Options::default()).unwrap()
}

fn entry(name: &str) -> Options {
    Options { entry: Some(name.to_owned()), ..Options::default() }
}

fn spec(values: &[(u32, &str)]) -> Options {
    Options { spec: values.iter().map(|&(id, text)| (id, text.to_owned())).collect(), ..Options::default() }
}
