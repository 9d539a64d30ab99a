//! `--driver` and AmberScript on the command line.

use std::process::Command;

use crate::common::{Folder, lanesim};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRIPT: &str = include_str!("../amber/waterfall.amber");

#[test]
fn a_missing_device_is_bad_usage() {
    let done = Command::new(env!("CARGO_BIN_EXE_lanesim"))
        .args(["fuzz", "--driver", "no such device"])
        .output()
        .unwrap();
    assert_eq!(done.status.code(), Some(2));
    assert!(String::from_utf8(done.stderr).unwrap().contains("Vulkan"));
}

#[test]
#[ignore = "needs glslang and lavapipe"]
fn scripts_pass_in_the_simulator_and_on_a_driver() {
    for driver in [&[][..], &["--driver", "llvmpipe"]] {
        let replay = lanesim(
            ROOT.as_ref(),
            ["replay", "tests/amber", "--json"].into_iter().chain(driver.iter().copied()),
        );
        assert_eq!((replay.status, replay.json()["passed"].as_u64()), (0, Some(3)), "{}", replay.out);
    }
}

#[test]
#[ignore = "needs glslang"]
fn a_script_that_is_wrong_or_cannot_run_never_passes() {
    let edits = [
        ("EQ 3 1 3 3", "EQ 3 1 3 2", 1, "at byte 12, expected"),
        ("TOLERANCE 1%", "TOLERANCE 0.01%", 1, "at byte 4, expected"),
        ("LT 0.7", "GE 0.7", 1, "at byte 16, expected"),
        ("RUN first 2", "RUN first 3", 1, "past the end of its buffer"),
        ("PIPELINE compute first", "PIPELINE graphics first", 3, "a graphics pipeline is not supported"),
        ("#!amber", "[compute shader]", 3, "VkScript is not supported"),
        ("EXPECT counts", "EXPECT count", 2, "did you mean `counts`"),
    ];
    for (old, new, status, said) in edits {
        let replay = Folder::with(&[("a.amber", SCRIPT.replace(old, new).as_bytes())]).run("replay a.amber");
        assert!(
            replay.status == status && replay.out.contains(said),
            "{new}: {} {}",
            replay.status,
            replay.out
        );
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn compute_scenarios_replay_on_a_driver() {
    let replay =
        lanesim(ROOT.as_ref(), ["replay", "scenarios/memory", "--driver", "llvmpipe", "--json"]).json();
    assert!(replay["failed"] == 0 && replay["passed"].as_u64() >= Some(5), "{replay:#}");
}

#[test]
#[ignore = "needs lavapipe"]
fn a_driver_that_hangs_is_stopped() {
    let slow = b"buffer @out : u32[] binding 0
        compute(1) fn main() {
          %last = loop (%i = 0, %x = 1) {
            %done = ge %i, 60000
            if %done { break %x }
            %y = mul %x, 3
            %j = add %i, 1
            continue %j, %y
          }
          store @out[0], %last
        }";
    let launch = lanesim::vulkan::Launch {
        name: "llvmpipe".to_owned(),
        time_limit: std::time::Duration::from_micros(1),
        ..lanesim::vulkan::Launch::new(env!("CARGO_BIN_EXE_lanesim"))
    };
    let mut driver = lanesim::vulkan::Driver::open(launch).unwrap();
    for _ in 0..2 {
        let comparison =
            crate::compare(str::from_utf8(slow).unwrap(), Default::default(), &mut driver).unwrap();
        assert!(comparison.failure.is_some_and(|why| why.contains("was stopped")));
    }
}
