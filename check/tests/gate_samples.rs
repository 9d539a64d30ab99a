//! `gate-samples` on blurs from glslang, with no inputs given, and on every order of a blur's instructions.

use std::path::Path;

use lanesim_check::{Options, Verdict, check, load, parse};
use lanesim_lower::{GateSamples, GateSamplesFlaw as Flaw};

/// Asserts that the pass fires on a shader, optimised or not, and that of its flaws just these are refuted.
fn assert_refutes(modules: &[&str], harmful: &[Flaw]) {
    for module in modules {
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios/gate-samples/shaders").join(module);
        let program = load(path).unwrap();
        for flaw in Flaw::ALL.iter().copied().map(Some).chain([None]) {
            let is_harmful = flaw.is_some_and(|flaw| harmful.contains(&flaw));
            let options = Options { trials: (!is_harmful).then_some(200), ..Options::default() };
            let report = check(&program, &[&GateSamples { flaw }], &options).unwrap();
            let expected = if is_harmful { Verdict::Refuted } else { Verdict::Agree };
            assert_eq!(
                (report.changed, report.verdict),
                (Some(true), expected),
                "{module}, {flaw:?}: {report}"
            );
            assert!(
                is_harmful || report.counters[1].samples < report.counters[0].samples,
                "{module}, {flaw:?}"
            );
        }
    }
}

#[test]
fn a_vector_blur_with_implicit_lod() {
    assert_refutes(&["vector.frag.spv", "vector.frag.opt.spv"], &[Flaw::NanIsStill, Flaw::PerLaneGate]);
}

#[test]
fn a_scalar_blur_with_explicit_lod() {
    assert_refutes(&["scalar.frag.spv", "scalar.frag.opt.spv"], &[Flaw::NanIsStill]);
}

#[test]
fn a_blur_in_a_function() {
    assert_refutes(&["function.frag.spv", "function.frag.opt.spv"], &[Flaw::NanIsStill, Flaw::PerLaneGate]);
}

#[test]
fn an_unrolled_loop_with_uniform_motion() {
    assert_refutes(&["loop.frag.opt.spv"], &[Flaw::NanIsStill]);
}

/// Every order of `rest` in which each value is defined before it is used, after `done`.
fn orders<'a>(done: &[&'a str], rest: &[&'a str]) -> Vec<Vec<&'a str>> {
    if rest.is_empty() {
        return vec![done.to_vec()];
    }
    let needs = |user: &str, line: &str| line.split_once(" = ").is_some_and(|(name, _)| user.contains(name));
    let ready = rest.iter().filter(|&next| !rest.iter().any(|line| line != next && needs(next, line)));
    let continued = |next: &&'a str| {
        let others: Vec<&str> = rest.iter().copied().filter(|line| line != next).collect();
        orders(&[done, &[next]].concat(), &others)
    };
    ready.flat_map(continued).collect()
}

#[test]
fn the_order_of_instructions_does_not_matter() {
    const START: &str = "
        combined @scene : 2d f32 binding 0:0
        input @uv : f32x2 location 0
        input @motion : f32x2 location 1
        output @color : f32x4 location 0
        fragment fn main() {
          %uv = input @uv
          %motion = input @motion";
    let lines = [
        "%centre = sample @scene, %uv",
        "%back = sub %uv, %motion",
        "%near = sample @scene, %back",
        "%forth = add %uv, %motion",
        "%far = sample @scene, %forth",
        "%pair = add %near, %centre",
        "%sum = add %pair, %far",
        "%average = div %sum, 3.0",
        "store_output @color, %average",
    ];
    let orders = orders(&[START], &lines);
    assert_eq!(orders.len(), 45);
    for order in orders {
        let text = order.join("\n") + "\n}";
        let options = Options { trials: Some(24), ..Options::default() };
        let report =
            check(&parse("blur.lane", &text).unwrap(), &[&GateSamples::default()], &options).unwrap();
        assert_eq!((report.changed, report.verdict), (Some(true), Verdict::Agree), "{text}\n{report}");
    }
}
