//! Files as people save them, and writing that fails or is cut short.

mod common;

use common::{DOUBLE, Folder, SHADER, lanesim};

const SCENARIO: &str = "// Doubling.
(
    version: 1, program: \"../my shaders/größe.LANE\", groups: [1],
    inputs: {\"data\": Values([1, 2])},
    values: {\"data\": [2, 4]}, // these
    counters: {\"instructions\": 4},
)
";

/// With a byte-order mark, CRLF, tabs and no final newline.
fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n").replace("  ", "\t"))
}

fn with_scenario(text: &str) -> Folder {
    let program = as_on_windows(str::from_utf8(DOUBLE).unwrap());
    Folder::with(&[("my shaders/größe.LANE", program.as_bytes()), ("my tests/Ä.RON", text.as_bytes())])
}

#[test]
fn text_reads_the_same_however_it_was_saved_and_paths_start_at_the_scenario() {
    let folder = with_scenario(&as_on_windows(SCENARIO));
    let listing = lanesim(folder.0.path(), ["lower", "my shaders/größe.LANE"]).out;
    assert_eq!(listing, Folder::with(&[("double.lane", DOUBLE)]).run("lower double.lane").out);
    assert_eq!(folder.run("replay . --json").json()["passed"], 1);
}

#[test]
#[cfg(feature = "wgsl")]
fn so_does_wgsl() {
    let source = include_str!("../spirv/tests/shaders/sum.wgsl");
    let folder = Folder::with(&[("a.wgsl", source.as_bytes()), ("b.WGSL", as_on_windows(source).as_bytes())]);
    let saved = folder.run("lower b.WGSL");
    assert_eq!((saved.status, saved.out), (0, folder.run("lower a.wgsl").out));
}

#[test]
#[ignore = "needs glslang and spirv-tools"]
fn so_do_the_languages_of_outside_tools() {
    let files = [
        ("a.FRAG", include_str!("../examples/bindless.frag")),
        ("a.FRAG.HLSL", include_str!("../spirv/tests/shaders/tint.frag.hlsl")),
        ("a.SPVASM", include_str!("../spirv/tests/shaders/unusual.spvasm")),
        ("a.AMBER", include_str!("amber/waterfall.amber")),
    ];
    for (name, text) in files {
        let line = match name {
            "a.AMBER" => format!("replay {name}"),
            "a.FRAG.HLSL" => format!("lower {name} --entry shade"),
            _ => format!("lower {name}"),
        };
        let [clean, saved] =
            [text, &as_on_windows(text)].map(|text| Folder::with(&[(name, text.as_bytes())]).run(&line));
        assert_eq!((saved.status, saved.out), (0, clean.out), "{name}: {}", saved.err);
    }
}

#[test]
fn spirv_may_have_either_byte_order() {
    let mut bytes = std::fs::read(SHADER).unwrap();
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let folder = Folder::with(&[("swapped.SPV", &bytes)]);
    assert_eq!(folder.run("lower swapped.SPV").out, folder.run("lower SHADER").out);
}

#[test]
fn bless_rewrites_values_and_keeps_the_rest() {
    let stale = SCENARIO.replace("[2, 4]", "[0, /* a /* b */ */ 0 // c\n]").replace(": 4}", ": 0}");
    let folder = with_scenario(&as_on_windows(&stale));
    assert_eq!(folder.run("replay .").status, 1);
    assert_eq!(folder.run("replay . --bless").status, 0);
    let blessed = SCENARIO.replace("[2, 4]", "[ /* a /* b */ */ // c\n2, 4]");
    assert_eq!(folder.text("my tests/Ä.RON"), as_on_windows(&blessed));
}

#[test]
fn an_empty_folder_is_an_error_and_a_bad_path_does_not_stop_the_rest() {
    let folder = with_scenario(SCENARIO);
    let alone = lanesim(folder.0.path(), ["replay", "my shaders"]);
    assert!(alone.status == 2 && alone.err.contains("no .ron scenarios"), "{}", alone.err);
    let several = lanesim(folder.0.path(), ["replay", "missing.ron", "my shaders", "my tests"]);
    assert!(several.status == 2 && several.out.contains("1 passed, 2 failed"), "{}", several.out);
}

#[test]
fn stored_files_of_version_1_still_open() {
    let replay = lanesim(env!("CARGO_MANIFEST_DIR").as_ref(), ["replay", "tests/version-1", "--json"]);
    assert_eq!((replay.status, replay.json()["passed"].as_u64()), (0, Some(20)), "{}", replay.out);
    let tour = lanesim(env!("CARGO_MANIFEST_DIR").as_ref(), ["lower", "tests/version-1/tour.lane"]);
    assert!(tour.status == 0 && tour.out.contains("image_atomic add"), "{}", tour.err);
}

#[cfg(unix)]
mod unix {
    use super::*;

    fn names(folder: &Folder) -> Vec<String> {
        let entries = std::fs::read_dir(folder.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_full_disk_leaves_the_old_file_and_no_other() {
        let folder = Folder::with(&[("page.html", b"old")]);
        let output = folder.shell("ulimit -f 8; lanesim explain --html page.html");
        assert!(output.status == 2 && output.err.contains("page.html: File too large"), "{}", output.err);
        assert_eq!(
            (names(&folder), folder.text("page.html")),
            (vec!["page.html".to_owned()], "old".to_owned())
        );
    }

    #[test]
    fn a_closed_pipe_changes_neither_the_status_nor_the_files() {
        let (folder, (reader, writer)) = (Folder::with(&[]), std::io::pipe().unwrap());
        drop(reader);
        let mut command = folder.command("check SHADER --pass non-uniform --flaw no-loop --save found.ron");
        let output = command.stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr.len()), (Some(1), 0));
        assert_eq!(folder.run("replay found.ron").status, 0);
    }

    /// Starts a command, and interrupts it as soon as it has made a file.
    fn interrupted(folder: &Folder, line: &str) -> std::process::Output {
        let before = names(folder);
        let mut child = folder.command(line).stdout(std::process::Stdio::piped()).spawn().unwrap();
        while names(folder) == before && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        folder.shell(&format!("kill -INT {}", child.id()));
        child.wait_with_output().unwrap()
    }

    #[test]
    fn ctrl_c_during_a_write_leaves_a_whole_file() {
        let folder = Folder::with(&[("double.lane", DOUBLE)]);
        std::fs::File::create(folder.0.path().join("in.bin")).unwrap().set_len(32 << 20).unwrap();
        interrupted(&folder, "run double.lane --groups 1 --bind 0:1=in.bin --dump 0:1=out.bin");
        assert_eq!(names(&folder), ["double.lane", "in.bin", "out.bin"]);
        assert_eq!(folder.read("out.bin").len(), 32 << 20);
    }

    #[test]
    fn ctrl_c_keeps_what_a_campaign_found() {
        let folder = Folder::with(&[]);
        let line =
            "fuzz --pass non-uniform --flaw no-loop --keep-going --seconds 3600 --save found.ron --json";
        let output = interrupted(&folder, line);
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &report["verdict"]), (Some(1), &"refuted".into()));
        assert_eq!(folder.run("replay .").status, 0);
    }
}
