//! How many programs one thread generates, lowers, verifies and compares in a second, for each pass.
//!
//! Run it with `cargo bench -p lanesim-check`. Each figure is that of the fastest of several equal campaigns,
//! which leaves out most of what else the machine is doing.

#![allow(clippy::print_stdout, reason = "the table is the result")]

use lanesim_check::fuzz::{Campaign, Subject, fuzz};
use lanesim_lower::{CATALOG, configure};

const PROGRAMS: u64 = 2000;
const RUNS: usize = 5;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let campaign = Campaign { programs: Some(PROGRAMS), ..Campaign::default() };
    println!("{:<20} {:>12} {:>8} {:>18}", "pass", "instructions", "changed", "programs a second");
    for info in CATALOG {
        let passes = configure(&[info.name], None)?;
        let runs = (0..RUNS).map(|_| fuzz(Subject::Passes(&[passes[0].as_ref()]), &campaign));
        let runs = runs.collect::<Result<Vec<_>, _>>()?;
        runs[0].assert_agrees();
        let rate = runs.iter().map(|run| run.rate()).fold(0.0, f64::max);
        let (size, changed) = (runs[0].generated / PROGRAMS, 100 * runs[0].changed / PROGRAMS);
        println!("{:<20} {size:>12} {changed:>7}% {rate:>18.0}", info.name);
    }
    Ok(())
}
