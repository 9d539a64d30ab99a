//! Passes run in any order, and a chain that is refuted names the pass at fault.

use lanesim_check::{Options, Report, Verdict, check, parse};
use lanesim_ir::{Device, Program};
use lanesim_lower::{Pass, configure, lower};

const PASSES: [&str; 3] = ["non-uniform", "gate-samples", "output-stores"];
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/// A program with work for each of the passes.
fn program() -> Program {
    let text = "
        combined @heights : 2d f32 binding 0:0
        combined @tints[4] : 2d f32 binding 0:1
        input @uv : f32x2 location 0
        input @motion : f32x2 location 1
        input @material : u32 location 2
        output @position : f32x4 builtin position
        output @color : f32x4 location 0

        vertex fn main() {
          %uv = input @uv
          %motion = input @motion
          %centre = sample @heights, %uv, lod: 0.0
          %at = sub %uv, %motion
          %tap = sample @heights, %at, lod: 0.0
          %sum = add %centre, %tap
          %average = mul %sum, 0.5
          store_output @position, %average
          %material = input @material
          %i = and %material, 3
          %tint = sample @tints[nonuniform %i], %uv, lod: 0.0
          store_output @color, %tint
          store_output @color, 1.0, component: 3
        }";
    parse("chain.lane", text).unwrap()
}

fn with_chain<T>(order: [usize; 3], flaw: Option<&str>, then: impl FnOnce(&[&dyn Pass]) -> T) -> T {
    let passes = configure(&order.map(|pass| PASSES[pass]), flaw).unwrap();
    then(&passes.iter().map(Box::as_ref).collect::<Vec<_>>())
}

fn check_chain(order: [usize; 3], flaw: Option<&str>) -> Report {
    let options = Options { trials: Some(200), ..Options::default() };
    with_chain(order, flaw, |passes| check(&program(), passes, &options).unwrap())
}

#[test]
fn every_pass_fires_and_agrees_in_every_order() {
    for order in ORDERS {
        let stages = with_chain(order, None, |passes| lower(&program(), &Device::VULKAN, passes).unwrap());
        let mut before = program().to_string();
        for (pass, (after, _)) in order.iter().zip(stages) {
            assert_ne!(std::mem::replace(&mut before, after.to_string()), before, "{pass} in {order:?}");
        }
        assert_eq!(check_chain(order, None).verdict, Verdict::Agree, "{order:?}");
    }
}

#[test]
fn a_refuted_chain_names_the_pass_at_fault() {
    for order in ORDERS {
        for (pass, flaw) in PASSES.into_iter().zip(["no-loop", "nan-is-still", "per-component"]) {
            let blamed = check_chain(order, Some(flaw)).counterexample.and_then(|found| found.pass);
            assert_eq!(blamed.as_deref(), Some(pass), "{flaw} in {order:?}");
        }
    }
}
