//! Reads programs and devices from files, and writes files so that no failure leaves half of one.

use std::io::{Read, Write};
use std::path::Path;

use lanesim_ir::{Device, Program, text};
use serde::de::Deserialize;

use crate::Error;

/// The largest file that is read.
pub const FILE_BYTES: u64 = 1 << 30;

/// A file's bytes.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let failed = |why: std::io::Error| Error::in_file(path, why);
    let file = std::fs::File::open(path).map_err(failed)?;
    let mut bytes = Vec::new();
    if file.metadata().map_err(failed)?.len() <= FILE_BYTES
        && (file.take(FILE_BYTES + 1).read_to_end(&mut bytes).map_err(failed)? as u64) <= FILE_BYTES
    {
        return Ok(bytes);
    }
    Err(Error::in_file(path, format!("a file has at most {FILE_BYTES} bytes")))
}

/// A file's text, without a byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let text = String::from_utf8(read_bytes(path)?);
    let text =
        text.map_err(|why| Error::in_file(path, format!("the text is not UTF-8: {}", why.utf8_error())))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Replaces a file in one step. What is not a plain file, such as a pipe, is written in place.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let existing = std::fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return std::fs::write(path, bytes);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(bytes)?;
        existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions()))?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|why| Error::in_file(path, why))
}

/// Whether a path ends in `extension`, in either case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Parses `.lane` text. `name` is what errors and reports call it.
pub fn parse(name: &str, source: &str) -> Result<Program, Error> {
    text::parse(name, source).map_err(|mistake| Error::Input(mistake.render(name, source)))
}

/// Reads a program in any supported form, by its extension.
pub fn load(path: impl AsRef<Path>) -> Result<Program, Error> {
    Ok(load_all(&[path.as_ref()], &lanesim_spirv::Options::default())?.remove(0))
}

/// Reads programs with one entry point and one set of specialisation constants, each of which some program
/// must have.
pub fn load_all(paths: &[&Path], options: &lanesim_spirv::Options) -> Result<Vec<Program>, Error> {
    let mut unknown: Vec<u32> = options.spec.iter().map(|(id, _)| *id).collect();
    let load = |path: &&Path| {
        if has_extension(path, "lane") {
            let program = parse(&path.display().to_string(), &read_text(path)?)?;
            return match options.entry.as_ref().filter(|entry| **entry != program[program.entry].name) {
                Some(entry) => Err(Error::in_file(path, format!("there is no entry point `{entry}`"))),
                None => Ok(program),
            };
        }
        let bytes = load_spirv(path, options)?;
        let ids = if unknown.is_empty() { Vec::new() } else { lanesim_spirv::spec_ids(&bytes) };
        unknown.retain(|id| !ids.contains(id));
        lanesim_spirv::import(&bytes, options).map_err(|why| Error::in_file(path, why))
    };
    let programs = paths.iter().map(load).collect::<Result<_, _>>()?;
    match unknown.first() {
        Some(id) => Err(Error::Input(format!("no program has a specialisation constant with id {id}"))),
        None => Ok(programs),
    }
}

/// Reads a SPIR-V module, or compiles one from shader source.
pub fn load_spirv(path: &Path, options: &lanesim_spirv::Options) -> Result<Vec<u8>, Error> {
    let bytes = read_bytes(path)?;
    if has_extension(path, "spv") {
        return Ok(bytes);
    }
    if !lanesim_spirv::can_compile(path) {
        let known = ".lane, .spv, .spvasm, .wgsl, .hlsl, or a GLSL stage such as .frag";
        return Err(Error::in_file(path, format!("a program's name must end in {known}")));
    }
    lanesim_spirv::compile(path, options).map_err(|why| Error::in_file(path, why))
}

/// The preset of that name, or else the device in that RON file.
pub fn load_device(name: &str) -> Result<Device, Error> {
    match Device::preset(name) {
        Some(device) => Ok(device),
        None if has_extension(name.as_ref(), "ron") => parse_ron(name.as_ref(), &read_text(name.as_ref())?),
        None => Err(Error::Input(
            lanesim_ir::unknown_word("device", name, Device::PRESETS) + " (or give a .ron file)",
        )),
    }
}

/// Parses RON in which `Some(..)` and a variant's inner parentheses may be left out.
pub(crate) fn parse_ron<'a, T: Deserialize<'a>>(path: &Path, source: &'a str) -> Result<T, Error> {
    use ron::Error::{NoSuchEnumVariant, NoSuchStructField};
    use ron::extensions::Extensions;
    let options = ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES);
    options.from_str(source).map_err(|error| {
        let message = match &error.code {
            NoSuchStructField { expected, found, .. } => {
                lanesim_ir::unknown_word("field", found, expected.iter().copied())
            }
            NoSuchEnumVariant { expected, found, .. } => {
                lanesim_ir::unknown_word("choice", found, expected.iter().copied())
            }
            other => other.to_string(),
        };
        let offset = |at: ron::error::Position| {
            let line: usize = source.split_inclusive('\n').take(at.line - 1).map(str::len).sum();
            line + source[line..].chars().take(at.col - 1).map(char::len_utf8).sum::<usize>()
        };
        let span = offset(error.span.start)..offset(error.span.end);
        Error::Input(text::Diagnostic { message, span }.render(&path.display().to_string(), source))
    })
}
