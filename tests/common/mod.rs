//! Runs the command line in a folder of its own.

#![allow(dead_code, reason = "each test file uses a part")]

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_lanesim");
pub const SHADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bindless.frag.spv");

pub const DOUBLE: &[u8] = b"buffer @data : u32[] binding 0:1
compute(2) fn main() {
  %id = builtin local_index
  %x = load @data[%id]
  %y = mul %x, 2
  store @data[%id], %y
}";

pub struct Output {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|why| panic!("{why}: {}{}", self.out, self.err))
    }
}

/// A folder of files, in which commands run.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, bytes) in files {
            let path = folder.0.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        folder
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// A line of arguments, in which `SHADER` stands for the example.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(line.split(' ').map(|word| if word == "SHADER" { SHADER } else { word }));
        command.current_dir(self.0.path());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        output(&mut self.command(line))
    }

    /// Runs a shell script, in which `lanesim` is the one under test.
    pub fn shell(&self, script: &str) -> Output {
        let script = format!("lanesim() {{ \"$0\" \"$@\"; }}\nset -f\n{script}");
        output(Command::new("sh").args(["-c", &script, PROGRAM]).current_dir(self.0.path()))
    }
}

pub fn lanesim<'a>(folder: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Output {
    output(Command::new(PROGRAM).args(arguments).current_dir(folder))
}

fn output(command: &mut Command) -> Output {
    let done = command.output().unwrap();
    let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { status: done.status.code().unwrap(), out, err }
}
