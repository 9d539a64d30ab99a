//! The command line's contract: exit statuses, JSON, and the files that it writes.

mod common;

use std::path::Path;
use std::process::Command;

use common::{DOUBLE, Folder, Output, SHADER, lanesim};
use serde_json::Value;

#[test]
fn every_scenario_meets_its_expectation() {
    let replay = lanesim(env!("CARGO_MANIFEST_DIR").as_ref(), ["replay", "scenarios", "--json"]);
    let json = replay.json();
    let failed: Vec<&Value> =
        json["scenarios"].as_array().unwrap().iter().filter(|one| one["passed"] == false).collect();
    assert!(failed.is_empty() && replay.status == 0, "{failed:#?}");
    assert!(json["passed"].as_u64() >= Some(40));
}

#[test]
fn the_example_agrees_with_the_same_report_on_any_number_of_threads() {
    let folder = Folder::with(&[]);
    let [one, three] = [1, 3].map(|jobs| {
        folder.run(&format!("check SHADER --pass non-uniform --json --trials 300 --jobs {jobs}"))
    });
    assert_eq!(one.out, three.out);
    let json = one.json();
    assert_eq!(
        (one.status, &json["verdict"], &json["trials"], &json["changed"]),
        (0, &"agree".into(), &300.into(), &true.into())
    );
}

#[test]
fn each_flaw_is_refuted_on_the_example_and_its_saved_scenario_replays() {
    let folder = Folder::with(&[]);
    let passes = folder.run("passes --json").json();
    let pass =
        passes["passes"].as_array().unwrap().iter().find(|pass| pass["name"] == "non-uniform").unwrap();
    assert_eq!(pass["flaws"].as_array().unwrap().len(), 6);
    for flaw in pass["flaws"].as_array().unwrap().iter().map(|flaw| flaw["name"].as_str().unwrap()) {
        let check =
            folder.run(&format!("check SHADER --pass non-uniform --flaw {flaw} --json --save found.ron"));
        let found = &check.json()["counterexample"];
        assert_eq!(check.status, 1, "{flaw}");
        assert!(
            ["lane", "expected", "actual", "place"].iter().all(|field| !found[field].is_null()),
            "{flaw}: {found}"
        );
        assert_eq!(folder.run("replay found.ron").status, 0, "{flaw}");
        // Without the flaw the same inputs no longer refute it.
        let mended = folder.text("found.ron").replace(&format!("flaw: \"{flaw}\","), "");
        assert_eq!(
            Folder::with(&[("mended.ron", mended.as_bytes())]).run("replay mended.ron").status,
            1,
            "{flaw}"
        );
    }
}

#[test]
fn a_shader_that_was_not_lowered_is_refuted_on_the_scalar_device() {
    let folder = Folder::with(&[]);
    let diff = folder.run("diff SHADER SHADER --device scalar --save found.ron");
    assert_eq!(diff.status, 1);
    insta::assert_snapshot!(diff.out);
    assert_eq!(folder.run("replay found.ron").status, 0);
    assert_eq!(folder.run("lower SHADER --pass non-uniform -o lowered.lane").status, 0);
    assert_eq!(folder.run("diff SHADER lowered.lane --device scalar --trials 50").status, 0);
}

#[test]
fn a_pass_with_nothing_to_do_says_so_and_fails_only_if_asked() {
    let folder = Folder::with(&[("double.lane", DOUBLE)]);
    let check = folder.run("check double.lane --pass non-uniform --trials 20");
    assert!(check.status == 0 && check.out.contains("nothing to do"), "{}", check.out);
    assert_eq!(folder.run("check double.lane --pass non-uniform --trials 20 --require-change").status, 1);
}

#[test]
fn a_program_with_no_result_is_inconclusive() {
    let folder = Folder::with(&[("empty.lane", b"compute(4) fn main() {}")]);
    assert_eq!(folder.run("diff empty.lane empty.lane --trials 20").status, 3);
}

#[test]
fn run_binds_and_dumps_buffers_and_repeats_from_the_same_inputs() {
    let folder = Folder::with(&[("double.lane", DOUBLE), ("in.bin", &[3, 0, 0, 0, 0, 1, 0, 0, 9])]);
    let run = folder.run("run double.lane --groups 1 --bind 0:1=in.bin --dump 0:1=out.bin --repeat 3 --json");
    assert!(run.status == 0 && run.json()["dispatch_s"].is_f64());
    assert_eq!(folder.read("out.bin"), [6, 0, 0, 0, 0, 2, 0, 0, 9]);

    let folder = Folder::with(&[("double.lane", DOUBLE), ("short.bin", &[3, 0, 0, 0])]);
    let run = folder.run("run double.lane --groups 1 --bind 0:1=short.bin");
    assert!(run.status == 1 && run.out.contains("past the end"), "{}", run.out);
}

#[test]
fn replay_goes_on_past_a_bad_file_and_writes_junit() {
    let good = b"(version: 1, program: \"double.lane\", expect: Agree, groups: [1])";
    let folder =
        Folder::with(&[("double.lane", DOUBLE), ("a<&.ron", b"(version: 1, pases: [])"), ("b.ron", good)]);
    let replay = folder.run("replay . --junit out.xml");
    assert_eq!(replay.status, 2);
    assert!(
        replay.out.contains("did you mean `passes`?") && replay.out.contains("1 passed, 1 failed"),
        "{}",
        replay.out
    );
    let xml = folder.text("out.xml");
    assert!(
        xml.contains("a&lt;&amp;.ron") && xml.contains("tests=\"2\"") && xml.contains("errors=\"1\""),
        "{xml}"
    );
}

#[test]
fn colour_needs_asking_for_off_a_terminal_and_no_color_wins() {
    let is_coloured = |variables: &[&str]| {
        let mut command = Folder::with(&[]).command("explain");
        command.current_dir(".").env_clear().envs(variables.iter().map(|name| (name, "1")));
        command.output().unwrap().stdout.contains(&0x1b)
    };
    assert_eq!(
        [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured),
        [false, true, false]
    );
}

#[test]
#[ignore = "needs util-linux's script"]
fn progress_shows_only_on_a_terminal() {
    let (folder, line) = (Folder::with(&[]), "fuzz --pass non-uniform --seconds 2");
    assert!(folder.shell(&format!("script -qc \"'$0' {line}\" /dev/null")).out.contains("% changed"));
    assert_eq!(folder.run(line).err, "");
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            Folder::with(&[]).run(&format!("completions {shell}")).out.contains("require-change"),
            "{shell}"
        );
    }
}

#[test]
#[cfg(unix)]
fn a_tool_is_judged_by_its_output_its_crashes_and_its_time() {
    let cases = [
        ("cp {in} {out}", 3, "inconclusive"),
        ("false {in} {out}", 1, "refuted"),
        ("sh -c 'echo nonsense > $1' {in} {out}", 1, "refuted"),
        ("sh -c 'exec sleep 60' {in} {out}", 1, "refuted"),
    ];
    for (tool, status, verdict) in cases {
        let limit = if tool.contains("sleep") { "0.02" } else { "60" };
        let line = ["fuzz", "--tool", tool, "--programs", "3", "--tool-seconds", limit, "--json"];
        let output = lanesim(".".as_ref(), line);
        assert_eq!(
            (output.status, output.json()["verdict"].as_str()),
            (status, Some(verdict)),
            "{tool}: {}",
            output.out
        );
    }
}

#[test]
fn bad_input_names_its_cause() {
    let folder = Folder::with(&[
        ("double.lane", DOUBLE),
        ("typo.lane", b"compute(1) fn main() {\n  %x = ad 1, 2\n}"),
        ("cut.spv", &std::fs::read(SHADER).unwrap()[..402]),
        ("newer.ron", b"(version: 2, something_new: 1)"),
        ("idle.ron", b"(version: 1, program: \"double.lane\")"),
        (
            "input.ron",
            b"(version: 1, program: \"double.lane\", expect: Agree, inputs: {\"dta\": Values([1])})",
        ),
    ]);
    let lines = [
        "lower missing.lane",
        "lower typo.lane",
        "lower cut.spv",
        "lower idle.ron",
        "lower double.lane --spec 3=1",
        "check double.lane --pass nonuniform",
        "check double.lane --pass non-uniform:textures=off",
        "check double.lane --pass non-uniform --flaw noloop",
        "diff double.lane double.lane --device scaler",
        "run double.lane --dump 0:7=out.bin",
        "replay newer.ron",
        "replay idle.ron",
        "replay input.ron",
        "replay . --filter nothing",
    ];
    let transcript = lines.map(|line| {
        let Output { status, out, err } = folder.run(line);
        assert_eq!(status, 2, "{line}");
        format!("$ lanesim {line}\n{out}{err}")
    });
    insta::assert_snapshot!(transcript.join("\n"));
}

#[test]
fn explain_teaches_the_waterfall() {
    insta::assert_snapshot!(Folder::with(&[]).run("explain").out);
}

#[test]
#[ignore = "needs glslang"]
fn the_committed_example_is_its_source_compiled() {
    let source = SHADER.trim_end_matches(".spv");
    assert_eq!(lanesim(".".as_ref(), ["diff", source, SHADER, "--exact", "--trials", "100"]).status, 0);
}

/// Each file in `pairs/` is compiled twice, the second time with `AFTER` defined.
#[test]
#[ignore = "needs glslang"]
fn pairs_with_known_verdicts() {
    let (pairs, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pairs"), Folder::with(&[]));
    for (kind, status) in [("same", 0), ("differ", 1)] {
        for source in std::fs::read_dir(pairs.join(kind)).unwrap().map(|entry| entry.unwrap().path()) {
            for (name, define) in [("before.spv", "-DBEFORE"), ("after.spv", "-DAFTER")] {
                let mut glslang = Command::new("glslangValidator");
                glslang
                    .args(["-V", "--target-env", "vulkan1.2", define, "-o", name])
                    .arg(format!("-I{}", pairs.display()));
                assert!(glslang.arg(&source).current_dir(folder.0.path()).output().unwrap().status.success());
            }
            let diff = folder.run("diff before.spv after.spv --trials 60");
            assert_eq!(diff.status, status, "{}\n{}", source.display(), diff.out);
            if folder.run("lower before.spv").out.contains("nonuniform") {
                assert_eq!(
                    folder.run("check before.spv --pass non-uniform --require-change --trials 60").status,
                    0,
                    "{}",
                    source.display()
                );
                assert_eq!(
                    folder.run("diff before.spv before.spv --device scalar").status,
                    1,
                    "{}",
                    source.display()
                );
            }
        }
    }
}
