//! Reads programs and devices from files, and writes files so that no failure leaves half of one.

use std::fs::File;
use std::io::{Read, Take, Write};
use std::path::Path;
use std::sync::RwLock;

use lanesim_ir::{Device, Program, text};
use lanesim_sim::Buffer;
use serde::de::Deserialize;

use crate::{Error, limits};

/// Held for reading while any file is being replaced.
static WRITING: RwLock<()> = RwLock::new(());

/// Opens a file for up to one byte more than `most`, and gives its size if that is known.
fn open(path: &Path, most: u64) -> Result<(Take<File>, u64), Error> {
    let file = File::open(path).map_err(|why| Error::in_file(path, why))?;
    let size = file.metadata().map_err(|why| Error::in_file(path, why))?.len();
    check_size(path, size, most)?;
    Ok((file.take(most + 1), size))
}

fn check_size(path: &Path, size: u64, most: u64) -> Result<(), Error> {
    if size <= most {
        Ok(())
    } else {
        Err(Error::in_file(path, format!("such a file has at most {most} bytes")))
    }
}

/// The bytes of a file that has at most `most`.
pub(crate) fn read_bytes(path: &Path, most: u64) -> Result<Vec<u8>, Error> {
    let (mut file, size) = open(path, most)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.read_to_end(&mut bytes).map_err(|why| Error::in_file(path, why))?;
    check_size(path, bytes.len() as u64, most).map(|()| bytes)
}

/// A file of data as a buffer. It is read in pieces, so that it is never in memory twice.
pub fn read_buffer(path: &Path) -> Result<Buffer, Error> {
    const PIECE: u64 = 1 << 16;
    let (mut file, size) = open(path, limits::DATA_BYTES)?;
    let (mut words, mut bytes, mut piece) = (Vec::with_capacity(size.div_ceil(4) as usize), 0, Vec::new());
    while (&mut file).take(PIECE).read_to_end(&mut piece).map_err(|why| Error::in_file(path, why))? > 0 {
        bytes += piece.len() as u32;
        check_size(path, bytes.into(), limits::DATA_BYTES)?;
        piece.resize(piece.len().next_multiple_of(4), 0);
        words.extend(piece.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        piece.clear();
    }
    Ok(Buffer { bytes, ..words.into() })
}

/// A file's text as it is stored.
pub(crate) fn read_stored_text(path: &Path) -> Result<String, Error> {
    String::from_utf8(read_bytes(path, limits::SOURCE_BYTES)?)
        .map_err(|why| Error::in_file(path, format!("the text is not UTF-8: {}", why.utf8_error())))
}

/// A file's text, without a byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    Ok(read_stored_text(path)?.trim_start_matches('\u{feff}').to_owned())
}

/// Waits for each [`write_file`] that is replacing a file, and holds off later ones while the result lives. A process
/// that calls this before it ends on a signal leaves no temporary file.
pub fn finish_writing() -> impl Sized {
    WRITING.write()
}

/// Replaces a file in one step. What is not a plain file, such as a pipe, is written in place.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || {
        let existing = std::fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return std::fs::write(path, bytes);
        }
        let _writing = WRITING.read();
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        file.as_file_mut().write_all(bytes)?;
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
    let bytes = read_bytes(path, limits::SOURCE_BYTES)?;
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
    use ron::Error::{ExceededRecursionLimit, NoSuchEnumVariant, NoSuchStructField};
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
            ExceededRecursionLimit => "values nest too deeply".to_owned(),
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
