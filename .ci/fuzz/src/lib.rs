//! What the targets share. Bad input may give any error; a panic, or a pass that makes an invalid program, is a bug.

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Once};

use lanesim::ir::Program;
use lanesim::sim::Executable;
use lanesim::{Error, Options};

/// Keeps all the work on the fuzzer's own thread.
fn use_one_thread() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap());
}

/// Prints, exports, runs and lowers a program that a reader accepted. `choice` picks the pass and the subgroup size.
pub fn exercise(program: &Program, choice: usize) {
    use_one_thread();
    let listing = program.to_string();
    lanesim::parse("printed.lane", &listing).unwrap_or_else(|why| panic!("{why}\n{listing}"));
    _ = lanesim::spirv::export(program, &Default::default());
    let Ok(executable) = Executable::new(program, Default::default()) else { return };
    let options = Options { trials: Some(1), subgroup_sizes: vec![1 << (choice % 8)], ..Options::default() };
    let catalog = lanesim::lower::CATALOG;
    let pass = lanesim::lower::configure(&[catalog[choice / 8 % catalog.len()].name], None).unwrap();
    let lowered = lanesim::lower::lower(program, &options.device, &[&*pass[0]]).unwrap_or_else(|why| panic!("{why}\n{listing}"));
    // Comparing a program that never ends would spend a second on each of several trials.
    if lanesim::execute(&executable, &options).is_ok_and(|done| done.run.steps < 100_000) {
        let (after, device) = &lowered[0];
        let report: Result<_, Error> = lanesim::diff(program, after, device, &options);
        _ = report.map(|report| report.to_string());
    }
}

/// A file that holds `bytes`, for the readers that take a path.
pub fn file(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    use_one_thread();
    let path = Path::join(FOLDER.path(), name);
    std::fs::write(&path, bytes).unwrap();
    path
}
