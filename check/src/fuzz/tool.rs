//! Runs an outside command that rewrites SPIR-V: with no shell, in a folder of its own, under a time limit.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use lanesim_ir::{Op, Program};
use lanesim_spirv::ExportOptions;

use super::Refusal;
use crate::load::read_bytes;
use crate::{Error, limits};

/// How much of what a tool prints is kept.
const LOG_BYTES: u64 = 2000;

/// A command that reads one SPIR-V module and writes another.
#[derive(Clone, Debug)]
pub struct Tool {
    words: Vec<String>,
    /// How long one run may take.
    pub time_limit: Duration,
    /// Whether it knows maximal reconvergence and quad control. If not, it gets no program that needs them.
    pub maximal_reconvergence: bool,
}

impl Tool {
    /// Splits a command into words as a POSIX shell would, expanding nothing. `{in}` and `{out}` stand for the files.
    pub fn new(command: &str) -> Result<Self, Error> {
        let words =
            shlex::split(command).ok_or_else(|| Error::input("the tool's command has an unclosed quote"))?;
        match ["{in}", "{out}"].into_iter().find(|file| !words.iter().skip(1).any(|word| word.contains(file)))
        {
            Some(file) => Err(Error::Input(format!(
                "the tool's command has no `{file}`; write it as in 'spirv-opt -O {{in}} -o {{out}}'"
            ))),
            None => Ok(Self { words, time_limit: Duration::from_secs(10), maximal_reconvergence: false }),
        }
    }

    /// What the tool makes of a program, and whether that is another module. An error is this machine's fault.
    pub(super) fn rewrite(&self, program: &Program) -> Result<Result<(Program, bool), Refusal>, Error> {
        let Self { maximal_reconvergence, .. } = *self;
        let has_quad_votes =
            || program.all_insts().any(|inst| matches!(program[inst].op, Op::QuadAll | Op::QuadAny));
        if !maximal_reconvergence && (has_quad_votes() || !program.exposed_exits().is_empty()) {
            return Ok(Err(Refusal::Unsupported("it needs --maximal-reconvergence".to_owned())));
        }
        let words = match lanesim_spirv::export(program, &ExportOptions { maximal_reconvergence }) {
            Ok(words) => words,
            Err(why) => return Ok(Err(Refusal::Unsupported(why.to_string()))),
        };
        let before: &[u8] = bytemuck::cast_slice(&words);
        let folder = tempfile::tempdir().map_err(|why| Error::in_file(&std::env::temp_dir(), why))?;
        let [input, output, log] = ["in.spv", "out.spv", "log"].map(|name| folder.path().join(name));
        std::fs::write(&input, before).map_err(|why| Error::in_file(&input, why))?;
        let status = self.run([&input, &output], &log);
        let status = status.map_err(|why| Error::Input(format!("cannot run `{}`: {why}", self.words[0])))?;
        let broken = |reason, what: String| {
            let mut said = Vec::new();
            _ = File::open(&log).and_then(|log| log.take(LOG_BYTES).read_to_end(&mut said));
            let said = String::from_utf8_lossy(&said).replace(&*folder.path().to_string_lossy(), "");
            Refusal::Broken(
                reason,
                if said.trim().is_empty() { what } else { format!("{what}: {}", said.trim()) },
            )
        };
        Ok(match status {
            None => {
                Err(broken("timeout", format!("the tool ran for over {} s", self.time_limit.as_secs_f64())))
            }
            Some(status) if !status.success() => Err(broken("crash", format!("the tool failed ({status})"))),
            Some(_) if !output.exists() => {
                Err(broken("invalid-output", "the tool wrote no module".to_owned()))
            }
            Some(_) => read_back(program, before, &read_bytes(&output, limits::SOURCE_BYTES)?),
        })
    }

    /// How it ended; `None` if it had to be stopped.
    fn run(&self, [input, output]: [&Path; 2], log: &Path) -> std::io::Result<Option<ExitStatus>> {
        let filled = |word: &String| {
            let part = |part: &str| {
                part.split("{out}").map(OsString::from).collect::<Vec<_>>().join(output.as_os_str())
            };
            word.split("{in}").map(part).collect::<Vec<_>>().join(input.as_os_str())
        };
        let log = File::create(log)?;
        let mut command = Command::new(&self.words[0]);
        command
            .args(self.words[1..].iter().map(filled))
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        wait(command.spawn()?, self.time_limit)
    }
}

fn wait(mut child: Child, limit: Duration) -> std::io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        // Looking this often adds at most an eighth to a run's time.
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(20)),
        );
    }
    child.kill()?;
    child.wait().map(|_| None)
}

fn read_back(program: &Program, before: &[u8], after: &[u8]) -> Result<(Program, bool), Refusal> {
    /// A module's header names the tool that wrote it.
    const HEADER_BYTES: usize = 20;
    let invalid = |why: String| Refusal::Broken("invalid-output", format!("the tool's output is {why}"));
    match lanesim_spirv::import(after, &Default::default()) {
        Ok(rewritten) if rewritten.stage != program.stage => {
            Err(invalid(format!("a {} program", rewritten.stage)))
        }
        Ok(rewritten) => Ok((rewritten, before.get(HEADER_BYTES..) != after.get(HEADER_BYTES..))),
        Err(why @ lanesim_spirv::Error::Unsupported { .. }) => Err(Refusal::Unsupported(why.to_string())),
        Err(why) => Err(invalid(why.to_string())),
    }
}
