//! Times each shader in `benches/workloads`: the engine on every instruction set, then import, export and `check`.
//!
//! Run it with `cargo bench --bench engine`; it needs glslang. Each figure is the fastest of several runs.

#![allow(clippy::print_stdout, reason = "the table is the result")]

use std::path::Path;
use std::time::{Duration, Instant};

use lanesim::sim::{Executable, InstructionSet, Settings};
use lanesim::{Input, Options, Pattern, spirv};

const RUNS: usize = 7;
const GROUPS: u32 = 4096;

fn fastest<T>(mut work: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        std::hint::black_box(work());
        start.elapsed()
    };
    (0..RUNS).map(time).min().unwrap_or(Duration::ZERO).as_secs_f64() * 1e3
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/workloads"))?;
    let mut paths = folder.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    println!("Milliseconds. A dispatch has {GROUPS} workgroups, and a check 100 trials.");
    println!(
        "{:<14} {:>8} {:>8} {:>8}   dispatch, from the widest vectors down",
        "", "import", "export", "check"
    );
    for path in paths {
        let bytes = lanesim::load_spirv(&path, &Default::default())?;
        let program = spirv::import(&bytes, &Default::default())?;
        let import = fastest(|| spirv::import(&bytes, &Default::default()));
        let export = fastest(|| spirv::export(&program, &Default::default()));
        let (pass, mut options) =
            (lanesim::lower::NonUniform::default(), Options { trials: Some(100), ..Options::default() });
        let check = fastest(|| lanesim::check(&program, &[&pass], &options));
        print!(
            "{:<14} {import:>8.2} {export:>8.2} {check:>8.1}",
            path.file_stem().unwrap_or_default().display()
        );

        options.given.groups = Some([GROUPS, 1, 1]);
        options
            .given
            .inputs
            .insert("0:0".to_owned(), Input::Random { range: None, pattern: Some(Pattern::Full) });
        let executable = Executable::new(&program, Default::default())?;
        let first = lanesim::execute(&executable, &options)?;
        assert!(first.run.fault.is_none(), "{} faults", path.display());
        for instruction_set in InstructionSet::available() {
            print!(
                " {:>8.1}",
                fastest(|| executable.run(&first.inputs, Settings { instruction_set, ..first.settings }))
            );
        }
        println!();
    }
    Ok(())
}
