//! Exported waterfall loops on real drivers.

use std::path::Path;

use lanesim::Verdict;
use lanesim::driver::{Comparison, Trial};
use lanesim::ir::{Device, Program};
use lanesim::sim::Inputs;
use lanesim::vulkan::{Driver, Module};

use crate::{inputs, lavapipe, named_oracle, open};

struct Workload {
    program: Program,
    inputs: Inputs,
    /// What the driver makes of glslang's own module.
    original: Comparison,
}

impl Workload {
    fn on(driver: &mut Driver, name: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/workloads/{name}.comp"));
        let bytes = lanesim::load_spirv(&path, &Default::default()).unwrap();
        let program = lanesim::spirv::import(&bytes, &Default::default()).unwrap();
        let mut given = lanesim::Given::default();
        given.inputs.insert(
            "0:0".to_owned(),
            lanesim::Input::Words((0..256u32).map(|id| id.wrapping_mul(0x9e37_79b9)).collect()),
        );
        if name == "buffer_array" {
            let table = |at: u32| {
                lanesim::Input::Words(
                    (0..1024).map(|word| (word + 1u32).wrapping_mul(2 * at + 0x85eb_ca6b)).collect(),
                )
            };
            given.inputs.extend((0..16).map(|at| (format!("0:2[{at}]"), table(at))));
        }
        let inputs = inputs(&program, given, driver.info().subgroup_size);
        let module = Module::new(&bytes, &Default::default()).unwrap();
        let original =
            Trial { module: Some(&module), ..Trial::new(&program, &inputs) }.compare(driver).unwrap();
        assert_eq!(original.verdict(), Verdict::Agree, "{name}: {original}");
        Self { program, inputs, original }
    }

    fn lowered(&self, driver: &mut Driver, pass: &str, flaw: Option<&str>) -> Comparison {
        let passes = lanesim::lower::configure(&[pass.to_owned()], flaw).unwrap();
        let (program, device) =
            lanesim::lower::lower(&self.program, &Device::VULKAN, &[&*passes[0]]).unwrap().remove(0);
        Trial { device, ..Trial::new(&program, &self.inputs) }.compare(driver).unwrap()
    }
}

#[test]
#[ignore = "needs glslang, lavapipe and SwiftShader"]
fn a_lowering_gives_the_output_of_the_original() {
    let both = ["non-uniform:form=done-flag", "non-uniform"];
    let drivers = match named_oracle() {
        Some(driver) => vec![(driver, &both[..])],
        None => vec![(lavapipe(8), &both[..]), (open("swiftshader", 4), &both[..1])],
    };
    for (mut driver, passes) in drivers {
        for name in ["bindless", "buffer_array"] {
            let workload = Workload::on(&mut driver, name);
            for pass in passes {
                let lowered = workload.lowered(&mut driver, pass, None);
                assert_eq!(lowered.verdict(), Verdict::Agree, "{name}, {pass}: {lowered}");
                assert!(lowered.written == workload.original.written, "{name}, {pass}: {lowered}");
            }
        }
    }
}

#[test]
#[ignore = "needs glslang and lavapipe"]
fn without_a_loop_the_driver_is_wrong_just_as_predicted() {
    let mut driver = lavapipe(8);
    let workload = Workload::on(&mut driver, "bindless");
    let flawed = workload.lowered(&mut driver, "non-uniform", Some("no-loop"));
    assert_eq!(flawed.verdict(), Verdict::Agree, "{flawed}");
    let [right, wrong] = [&workload.original, &flawed].map(|run| &run.written.values().next().unwrap().words);
    let is_right: Vec<bool> = right.chunks(4).zip(wrong.chunks(4)).take(256).map(|(a, b)| a == b).collect();
    assert_eq!(is_right, (0..256).map(|invocation| invocation % 8 == 0).collect::<Vec<_>>());
}
