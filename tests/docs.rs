//! Runs every `console` block of the README and the manual, and checks the output that it shows.
//!
//! A line that is just `...` stands for any lines. A command that shows no output must not be refused. A block marked
//! `console tools` needs the programs that `.ci/run` installs. Each page's commands share a folder, in which the
//! repository's examples are at their usual paths.

mod common;

use std::path::Path;

use common::{Folder, lanesim};
use rayon::prelude::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        ["...", rest @ ..] => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        [line, rest @ ..] => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { _ = std::fs::copy(from, to).unwrap() }
    }
}

/// Gives how many commands it ran.
fn run_page(page: &Path, fence: &str) -> usize {
    let (text, folder) = (std::fs::read_to_string(page).unwrap(), Folder::with(&[]));
    let blocks = text
        .split(fence)
        .skip(1)
        .filter(|rest| rest.starts_with('\n'))
        .map(|rest| rest.split("\n```").next().unwrap());
    let commands: Vec<&str> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    for name in
        ["examples", "scenarios", "tests/amber", "benches/workloads"].iter().filter(|_| !commands.is_empty())
    {
        copy(&Path::new(ROOT).join(name), &folder.0.path().join(name));
    }
    for command in &commands {
        let (line, shown) = command.split_once('\n').unwrap_or((command, ""));
        let words = shlex::split(line).unwrap();
        if words[0] != "lanesim" {
            let status =
                std::process::Command::new(&words[0]).args(&words[1..]).current_dir(folder.0.path()).status();
            assert!(status.unwrap().success(), "{}: {line}", page.display());
            continue;
        }
        let output = lanesim(folder.0.path(), words[1..].iter().map(String::as_str));
        let [shown, printed] =
            [shown, &output.out].map(|text| text.lines().map(str::trim_end).collect::<Vec<_>>());
        let is_right = output.status != 2 && (shown.is_empty() || matches(&shown, &printed));
        assert!(is_right, "{}: {line}\n{}{}", page.display(), output.out, output.err);
    }
    commands.len()
}

fn run_pages(fence: &str) -> usize {
    let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> = pages
        .filter(|page| lanesim::has_extension(page, "md"))
        .chain([Path::new(ROOT).join("README.md")])
        .collect();
    pages.par_iter().map(|page| run_page(page, fence)).sum()
}

#[test]
fn commands_print_what_is_shown() {
    assert!(run_pages("```console") > 15);
}

#[test]
#[ignore = "needs glslang, spirv-tools and lavapipe"]
fn those_that_need_tools_do_too() {
    assert!(run_pages("```console tools") > 3);
}

/// The commands of the CI jobs need a user's own files, so only their options can be checked.
#[test]
fn the_jobs_use_options_that_exist() {
    let pages = [include_str!("../docs/fuzzing.md"), include_str!("../docs/your-own-pass.md")].concat();
    let pages =
        pages.replace("\\\n", "").replace("${{ matrix.shard }}", "1").replace("$SLURM_ARRAY_TASK_ID", "1");
    let lines = pages.lines().filter_map(|line| {
        line.trim_start_matches([' ', '-']).trim_start_matches("run: ").strip_prefix("lanesim ")
    });
    let lines: Vec<Vec<String>> =
        lines.filter_map(shlex::split).filter(|words| ["fuzz", "replay"].contains(&&*words[0])).collect();
    assert_eq!(lines.len(), 3);
    for words in lines {
        let output = lanesim(ROOT.as_ref(), words.iter().map(String::as_str).chain(["--help"]));
        assert_eq!(output.status, 0, "{words:?}: {}", output.err);
    }
}

#[test]
fn the_picture_is_what_explain_draws() {
    let folder = Folder::with(&[]);
    folder.run("explain --svg a.svg");
    assert!(
        folder.text("a.svg") == include_str!("../docs/waterfall.svg"),
        "run `lanesim explain --svg docs/waterfall.svg`"
    );
}
