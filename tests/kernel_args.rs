//! Kernels on the command line: `layout`, and what `check` and `lower` do with arguments.

use std::process::Command;

const SAXPY: &str = "scenarios/kernel-args/saxpy.lane";

/// The exit status, and everything that was printed.
fn lanesim(arguments: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_lanesim")).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn assert_prints(arguments: &[&str], status: i32, text: &str) {
    let (found, printed) = lanesim(arguments);
    assert!(found == status && printed.contains(text), "{arguments:?} gave {found}:\n{printed}");
}

#[test]
fn the_manual_shows_what_is_printed() {
    let manual = include_str!("../docs/kernel-args.md");
    for arguments in [&["layout", SAXPY][..], &["lower", SAXPY, "--pass", "kernel-args:simd=16+32"]] {
        let (status, printed) = lanesim(arguments);
        assert!(status == 0 && manual.contains(&printed), "the manual lacks:\n{printed}");
    }
}

#[test]
fn json_carries_the_front_ends_marks_along() {
    let (_, printed) =
        lanesim(&["layout", "scenarios/kernel-args/pointers.lane", "--platform", "dg2", "--json"]);
    let layout: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let out = layout["entries"].as_array().unwrap().iter().find(|entry| entry["name"] == "@out").unwrap();
    assert_eq!(layout["gap"], 96);
    assert_eq!([&out["byte"], &out["offset"], &out["location_index"]], [272, 48, 4]);
    assert_eq!(out["emulated"], true);
}

#[test]
fn what_has_no_layout_is_bad_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel.lane");
    for (text, why) in [
        ("compute(8) fn main() {}", "only a kernel has a payload"),
        ("kernel(8) fn main(@s: { a: u8[2000] }) {}", "and a thread has 128"),
        ("payload skl indirect simd 8 {} kernel(8) fn main() {}", "lowered already"),
    ] {
        std::fs::write(&path, text).unwrap();
        assert_prints(&["layout", path.to_str().unwrap()], 2, why);
    }
    assert_prints(&["layout", SAXPY, "--platform", "pvc", "--subgroup-size", "8"], 2, "not 8");
}

#[test]
fn check_runs_at_the_widths_that_the_kernel_is_compiled_for() {
    assert_prints(&["check", SAXPY, "--pass", "kernel-args"], 0, "8, 16, 32\n");
    assert_prints(&["check", SAXPY, "--pass", "kernel-args", "--subgroup-size", "8"], 0, "agree");
    assert_prints(&["check", SAXPY, "--pass", "kernel-args", "--subgroup-size", "64"], 2, "not 64");
}

#[test]
fn a_saved_counterexample_keeps_its_arguments() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("found.ron");
    let path = path.to_str().unwrap();
    let (status, found) =
        lanesim(&["check", SAXPY, "--pass", "kernel-args", "--flaw", "no-global-offset", "--save", path]);
    assert_eq!(status, 1, "{found}");
    assert_prints(&["replay", path], 0, found.lines().next().unwrap());
}
