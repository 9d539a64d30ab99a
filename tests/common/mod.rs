//! Runs the command line in a folder of its own.

#![allow(dead_code, reason = "each test file uses a part")]

use std::path::Path;
use std::process::Command;

use serde_json::Value;

pub const SHADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bindless.frag.spv");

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
        files.iter().for_each(|(name, bytes)| std::fs::write(folder.0.path().join(name), bytes).unwrap());
        folder
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Runs a line of arguments, in which `SHADER` stands for the example.
    pub fn run(&self, line: &str) -> Output {
        lanesim(self.0.path(), line.split(' ').map(|word| if word == "SHADER" { SHADER } else { word }))
    }
}

pub fn lanesim<'a>(folder: &Path, arguments: impl IntoIterator<Item = &'a str>) -> Output {
    let done =
        Command::new(env!("CARGO_BIN_EXE_lanesim")).args(arguments).current_dir(folder).output().unwrap();
    let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output { status: done.status.code().unwrap(), out, err }
}
