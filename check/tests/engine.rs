//! The engine gives the same answer however it runs a program.

use std::collections::BTreeMap;
use std::path::Path;

use lanesim_check::scenario::{Scenario, find};
use lanesim_check::{Options, execute, parse};
use lanesim_sim::{self as sim, Counters, Destination, Executable, Fault, InstructionSet, Run, Settings};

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

#[test]
fn every_instruction_set_agrees_with_optimisation_on_and_off() {
    let paths = find(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios")).unwrap();
    assert!(paths.len() >= 40);
    for path in paths {
        let scenario = Scenario::load(&path).unwrap();
        let (program, device) = scenario.last_program().unwrap();
        let options = sim::Options { device, counters: true, ..sim::Options::default() };
        let [plain, unoptimized, traced] = [
            options.clone(),
            sim::Options { unoptimized: true, ..options.clone() },
            sim::Options { trace: true, ..options },
        ]
        .map(|options| Executable::new(&program, options).unwrap());
        let first = execute(&plain, &scenario.options).unwrap();
        let settings = Settings { step_limit: 100_000, parallel: false, ..first.settings };
        let expected = meaning(plain.run(&first.inputs, settings).unwrap());
        for instruction_set in InstructionSet::available() {
            for executable in [&plain, &unoptimized, &traced] {
                let run = executable.run(&first.inputs, Settings { instruction_set, ..settings }).unwrap();
                assert_eq!(meaning(run), expected, "{} with {instruction_set:?}", path.display());
            }
        }
    }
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
