//! The engine gives the same answer however it runs a program.

use std::collections::BTreeMap;
use std::path::Path;

use lanesim_check::generate::{Dialect, Generated, Theme, generate};
use lanesim_check::scenario::{Scenario, find};
use lanesim_check::{Options, execute, parse};
use lanesim_ir::{Device, Program};
use lanesim_sim::{self as sim, Counters, Destination, Executable, Fault, InstructionSet, Run, Settings};
use rayon::prelude::*;

type Defined = BTreeMap<Destination, Vec<(u32, u32)>>;

/// All of a run that has a meaning: what a poison word holds has none, and nothing has after a fault.
fn meaning(run: Run) -> Result<(Defined, Vec<u64>, Counters), Fault> {
    let defined = |contents: &sim::Contents| {
        (0..contents.words.len())
            .map(|word| (contents.words[word] & contents.defined_bits(word), contents.defined_bits(word)))
            .collect()
    };
    let written =
        run.written.iter().map(|(&destination, contents)| (destination, defined(contents))).collect();
    run.fault.map_or(Ok((written, run.discarded, run.counters)), Err)
}

/// Runs a program on each instruction set: plainly, with no optimisation, and traced.
fn assert_runs_alike(name: &str, program: &Program, device: Device, given: &Options, counters: bool) {
    let options = sim::Options { device, counters, ..sim::Options::default() };
    let [plain, unoptimized, traced] = [
        options.clone(),
        sim::Options { unoptimized: true, ..options.clone() },
        sim::Options { trace: true, ..options },
    ]
    .map(|options| Executable::new(program, options).unwrap());
    let first = execute(&plain, given).unwrap();
    let settings = Settings { step_limit: 2_000_000, parallel: false, ..first.settings };
    let expected = meaning(plain.run(&first.inputs, settings).unwrap());
    for instruction_set in InstructionSet::available() {
        for executable in [&plain, &unoptimized, &traced] {
            let run = executable.run(&first.inputs, Settings { instruction_set, ..settings }).unwrap();
            assert!(
                meaning(run) == expected,
                "{name} with {instruction_set:?}, {:?}:\n{program}",
                executable.options()
            );
        }
    }
}

#[test]
fn scenarios_run_alike_on_every_instruction_set_with_optimisation_on_and_off() {
    let paths = find(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios")).unwrap();
    assert!(paths.len() >= 40);
    for path in paths {
        let scenario = Scenario::load(&path).unwrap();
        let (program, device) = scenario.last_program().unwrap();
        assert_runs_alike(&path.to_string_lossy(), &program, device, &scenario.options, true);
    }
}

#[test]
fn generated_programs_do_too() {
    (0..1500u64).into_par_iter().for_each(|number| {
        let Generated { program, groups } =
            generate(Theme::ALL[number as usize % 5], Dialect::Full, 7, number);
        let mut options =
            Options { seed: number, subgroup_sizes: vec![4 << (number % 6)], ..Options::default() };
        options.given.groups = groups;
        assert_runs_alike(&format!("program {number}"), &program, Device::VULKAN, &options, number % 4 == 0);
    });
}

#[test]
fn threads_change_nothing_even_where_atomics_show_their_order() {
    for stored in ["%id", "%ticket"] {
        let source = format!(
            "buffer @count : u32 binding 0
            buffer @out : u32[] binding 1
            compute(48) fn main() {{
              %ids = builtin global_id
              %id = extract %ids, 0
              %ticket = atomic add, @count, %id
              store @out[%id], {stored}
            }}"
        );
        let executable =
            Executable::new(&parse("tickets", &source).unwrap(), sim::Options::default()).unwrap();
        let mut options = Options::default();
        options.given.groups = Some([2000, 1, 1]);
        let parallel = execute(&executable, &options).unwrap();
        let serial =
            executable.run(&parallel.inputs, Settings { parallel: false, ..parallel.settings }).unwrap();
        let (&count, before) = parallel.inputs.buffers.first_key_value().unwrap();
        let sum = (0..48 * 2000).fold(before.items[0].words[0], u32::wrapping_add);
        assert_eq!(serial.written[&Destination::Item(count, 0)].words, [sum]);
        assert_eq!(meaning(parallel.run), meaning(serial));
    }
}
