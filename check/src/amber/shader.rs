//! `SHADER`, and compiling one.

use std::path::{Component, Path};

use lanesim_spirv::Options;

use super::script::Named;
use super::words::Words;
use crate::load::{read_bytes, read_text};
use crate::{Error, limits};

enum Code {
    /// Source, with the extension that says what language it is in.
    Text(String, &'static str),
    Binary(Vec<u8>),
}

pub(super) struct Shader<'s> {
    pub name: &'s str,
    code: Code,
    /// The `N` of SPIR-V 1.`N`.
    version: Option<u8>,
}

/// Each target environment's version of SPIR-V.
const TARGETS: [(&str, u8); 13] = [
    ("spv1.0", 0),
    ("spv1.1", 1),
    ("spv1.2", 2),
    ("spv1.3", 3),
    ("spv1.4", 4),
    ("spv1.5", 5),
    ("spv1.6", 6),
    ("vulkan1.0", 0),
    ("vulkan1.1", 3),
    ("vulkan1.1spv1.4", 4),
    ("vulkan1.2", 5),
    ("vulkan1.3", 6),
    ("vulkan1.4", 6),
];

impl<'s> Shader<'s> {
    /// Reads the rest of a `SHADER` command, after its name.
    pub fn parse(name: &'s str, words: &mut Words<'s>, files: &Named<'s, &'s str>) -> Result<Self, Error> {
        const FORMATS: [&str; 6] = ["GLSL", "HLSL", "SPIRV-ASM", "SPIRV-HEX", "SPIRV-BIN", "OPENCL-C"];
        let format = words.choose("shader format", &FORMATS.map(|format| (format, format)))?;
        let version = words.eat("TARGET_ENV").then(|| words.choose("target", &TARGETS)).transpose()?;
        if format == "SPIRV-BIN" {
            words.expect("FILE")?;
            let file = words.word("a file's name")?;
            return Ok(Self {
                name,
                code: Code::Binary(read_bytes(&words.beside(file), limits::SOURCE_BYTES)?),
                version,
            });
        }
        let text = if words.eat("VIRTUAL_FILE") {
            files.items[files.find(words)?.0].to_owned()
        } else if words.eat("FILE") {
            let file = words.word("a file's name")?;
            read_text(&words.beside(file))?
        } else {
            words.text()?.to_owned()
        };
        let code = match format {
            "GLSL" => Code::Text(text, "comp"),
            "HLSL" => Code::Text(text, "comp.hlsl"),
            "SPIRV-ASM" => Code::Text(text, "spvasm"),
            "SPIRV-HEX" => {
                let byte = |word: &str| u8::from_str_radix(word.trim_start_matches("0x"), 16).ok();
                let bytes: Option<_> = text.split_whitespace().map(byte).collect();
                Code::Binary(bytes.ok_or_else(|| words.error("expected bytes in hexadecimal before this"))?)
            }
            _ => return Err(Error::Unsupported(format.to_owned())),
        };
        Ok(Self { name, code, version })
    }

    /// Its module. It can include the script's virtual files.
    pub fn compile(&self, options: &Options, files: &Named<'_, &str>) -> Result<Vec<u8>, Error> {
        let (text, extension) = match &self.code {
            Code::Binary(bytes) => return Ok(bytes.clone()),
            Code::Text(text, extension) => (text, *extension),
        };
        let scratch = tempfile::tempdir().map_err(|why| Error::in_file(&std::env::temp_dir(), why))?;
        let own = format!("shader.{extension}");
        let stays_inside =
            |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let included = files.iter().filter(|(name, _)| stays_inside(name));
        for (name, text) in included.chain([(own.as_str(), &text.as_str())]) {
            let path = scratch.path().join(name);
            let written = path
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(&path, text));
            written.map_err(|why| Error::in_file(&path, why))?;
        }
        let path = scratch.path().join(own);
        let compile = |version| lanesim_spirv::compile_for(&path, options, version);
        let module = match self.version {
            // Amber's default is 1.0, but whoever runs it may choose a later one.
            None if extension == "spvasm" => compile(Some(0)).or_else(|_| compile(None)),
            version => compile(version),
        };
        module.map_err(|why| Error::Input(why.to_string().replace(&*path.to_string_lossy(), self.name)))
    }
}
