//! SPIR-V export, over every program of every scenario, and generated ones.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use lanesim::generate::{Dialect, Generated, generate};
use lanesim::ir::{Op, Program};
use lanesim::scenario::{self, Expect, Scenario};
use lanesim::spirv::{self, ExportOptions};
use lanesim::{Given, Options, Verdict};
use rayon::prelude::*;

/// The operations that Vulkan has no instruction for.
const REFUSED: [Op; 9] = [
    Op::LoadConvertedInput,
    Op::LoadConvertedOutput,
    Op::ReadPayload,
    Op::ReadPayloadLanes,
    Op::Attach,
    Op::SparseLoad,
    Op::FragmentMask,
    Op::SamplesIdentical,
    Op::ChannelOrder,
];

struct Exported {
    name: String,
    program: Program,
    options: Options,
    module: Vec<u8>,
}

/// `None` if the export refuses the program.
fn export(name: String, program: Program, options: Options) -> Option<Exported> {
    let options = Options { trials: Some(6), exact: true, ..options };
    match spirv::export(&program, &ExportOptions::default()) {
        Ok(words) => Some(Exported { name, program, options, module: bytemuck::cast_slice(&words).to_vec() }),
        Err(spirv::Error::Unsupported { feature, .. }) if feature.starts_with("writing ") => None,
        Err(why) => panic!("{name}: {why}"),
    }
}

/// Each scenario's original, the last program of each that agrees, and enough generated ones for all arithmetic.
fn exported() -> Vec<Exported> {
    let paths = scenario::find(&Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios")).unwrap();
    let mut all = Vec::new();
    for path in paths.iter().filter(|path| lanesim::has_extension(path, "ron")) {
        let Scenario { program, passes, after, options, expect, .. } = Scenario::load(path).unwrap();
        let passes: Vec<_> = passes.iter().map(Box::as_ref).collect();
        let last = lanesim::lower::lower(&program, &options.device, &passes).unwrap().pop().or(after);
        let programs =
            [(program, options.device.clone())].into_iter().chain(last.filter(|_| expect == Expect::Agree));
        for (which, (program, device)) in programs.enumerate() {
            let name = format!("program {which} of {}", path.display());
            all.extend(export(name, program, Options { device, ..options.clone() }));
        }
    }
    for (number, &theme) in (0..800).zip(Dialect::Vulkan.themes().iter().cycle()) {
        let Generated { program, groups } = generate(theme, Dialect::Vulkan, 3, number);
        let options = Options { given: Given { groups, ..Given::default() }, ..Options::default() };
        all.extend(export(format!("generated program {number}"), program, options));
    }
    all
}

#[test]
fn every_operation_survives_a_round_trip() {
    let compare = |Exported { name, program, options, module }: &Exported| {
        let again = spirv::import(module, &Default::default()).map_err(|why| format!("{name}: {why}"))?;
        let diff = |options: &Options| lanesim::diff(program, &again, &options.device, options);
        // Values that are given by a buffer's name do not say which layout they are for, if the export has another.
        let report = diff(options)
            .or_else(|_| {
                diff(&Options {
                    given: Given { inputs: Default::default(), ..options.given.clone() },
                    ..options.clone()
                })
            })
            .map_err(|why| format!("{name}: {why}"))?;
        match report.verdict {
            Verdict::Refuted => Err(format!("{name}: {report}")),
            Verdict::Inconclusive => Ok(Vec::new()),
            Verdict::Agree => Ok(program.all_insts().map(|inst| program[inst].op.name()).collect()),
        }
    };
    let outcomes: Vec<Result<Vec<&str>, String>> = exported().par_iter().map(compare).collect();
    let failures: Vec<&str> =
        outcomes.iter().filter_map(|outcome| outcome.as_ref().err().map(String::as_str)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    let compared: BTreeSet<&str> = outcomes.iter().flatten().flatten().copied().collect();
    let missing: Vec<Op> = Op::all().filter(|op| !compared.contains(op.name())).collect();
    assert_eq!(missing, REFUSED, "each other operation needs a scenario that can be exported");
}

#[test]
#[ignore = "needs spirv-val, from 2024 or later"]
fn every_module_is_valid() {
    let folder = tempfile::tempdir().unwrap();
    let validate = |(index, Exported { name, module, .. }): (usize, &Exported)| {
        let path = folder.path().join(format!("{index}.spv"));
        std::fs::write(&path, module).unwrap();
        let output =
            Command::new("spirv-val").args(["--target-env", "vulkan1.2"]).arg(&path).output().unwrap();
        (!output.status.success()).then(|| format!("{name}: {}", String::from_utf8_lossy(&output.stderr)))
    };
    let failures: Vec<String> = exported().par_iter().enumerate().filter_map(validate).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
