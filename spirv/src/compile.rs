//! Compiles shader source to SPIR-V. A file's name says which language and stage it holds.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::Result;
use crate::{Error, Options};

/// The extensions that glslang knows stages by. Those that lanesim lacks are here to be refused by name.
const STAGES: [&str; 14] = [
    "vert", "frag", "comp", "tese", "tesc", "geom", "mesh", "task", "rgen", "rint", "rahit", "rchit",
    "rmiss", "rcall",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Glsl,
    Hlsl,
    Wgsl,
    Assembly,
}

/// An installed compiler.
struct Tool {
    /// The names that it goes by.
    programs: &'static [&'static str],
    package: &'static str,
}

const GLSLANG: Tool = Tool {
    programs: &["glslang", "glslangValidator"],
    package: "glslang (glslang-tools on Debian and Ubuntu)",
};
const ASSEMBLER: Tool = Tool { programs: &["spirv-as"], package: "spirv-tools" };

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

fn language(path: &Path) -> Option<Language> {
    match extension(path)?.as_str() {
        "glsl" => Some(Language::Glsl),
        "hlsl" => Some(Language::Hlsl),
        "wgsl" => Some(Language::Wgsl),
        "spvasm" => Some(Language::Assembly),
        other => STAGES.contains(&other).then_some(Language::Glsl),
    }
}

/// The stage in `name.frag` or `name.frag.glsl`.
fn stage(path: &Path) -> Result<String> {
    let candidates = [extension(path), path.file_stem().and_then(|stem| extension(stem.as_ref()))];
    candidates.into_iter().flatten().find(|stage| STAGES.contains(&stage.as_str())).ok_or_else(|| {
        let example = path.with_extension(format!("frag.{}", extension(path).unwrap_or_default()));
        Error::Usage(format!(
            "the file's name must give its stage (vert, tese, frag or comp), as in {}",
            example.display()
        ))
    })
}

/// Whether the file's name says that it holds source for [`compile`].
pub fn can_compile(path: &Path) -> bool {
    language(path).is_some()
}

/// Compiles GLSL, HLSL, WGSL or SPIR-V assembly to a module that has names and source lines.
pub fn compile(path: &Path, options: &Options) -> Result<Vec<u8>, Error> {
    compile_for(path, options, None)
}

/// As [`compile`], to SPIR-V 1.`version` if that is given. WGSL ignores it.
pub fn compile_for(path: &Path, options: &Options, version: Option<u8>) -> Result<Vec<u8>, Error> {
    let Some(language) = language(path) else {
        return Err(Error::Usage(format!("{} is not named as shader source is", path.display())));
    };
    match language {
        Language::Assembly => match version {
            Some(minor) => ASSEMBLER.run(&["--target-env", &format!("spv1.{minor}")], path),
            None => ASSEMBLER.run(&[], path),
        },
        Language::Glsl | Language::Hlsl => glslang(path, language, options, version.unwrap_or(5)),
        #[cfg(feature = "wgsl")]
        Language::Wgsl => {
            let source = std::fs::read_to_string(path).map_err(io_error(path))?;
            crate::wgsl::compile(source.trim_start_matches('\u{feff}'), &path.to_string_lossy(), options)
        }
        #[cfg(not(feature = "wgsl"))]
        Language::Wgsl => Err(unsupported!("WGSL, in a build without the `wgsl` feature,")),
    }
}

fn glslang(path: &Path, language: Language, options: &Options, version: u8) -> Result<Vec<u8>> {
    let stage = stage(path)?;
    let vulkan = format!("vulkan1.{}", [1, 5, 6].iter().filter(|&&first| version >= first).count());
    let spirv = format!("spirv1.{version}");
    // Named in full, since it may be given a copy of the source that lies elsewhere.
    let whole_path = std::path::absolute(path).map_err(io_error(path))?;
    let includes = format!("-I{}", whole_path.parent().unwrap_or(&whole_path).display());
    let mut arguments =
        vec!["-V", &includes, "--target-env", &vulkan, "--target-env", &spirv, "-g", "-S", &stage];
    if language == Language::Hlsl {
        let entry = options.entry.as_deref().unwrap_or("main");
        arguments.extend(["-D", "--auto-map-bindings", "-e", entry]);
    }
    GLSLANG.run(&arguments, path)
}

fn io_error(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
    |cause| Error::Io { path: path.into(), cause }
}

impl Tool {
    fn run(&self, arguments: &[&str], source: &Path) -> Result<Vec<u8>> {
        let scratch = tempfile::tempdir().map_err(io_error(std::env::temp_dir()))?;
        let module = scratch.path().join("module.spv");
        // The tools take a byte-order mark for code, so they get a copy with none.
        let (mut source, mut folder) = (source, Path::new("."));
        let bytes = std::fs::read(source).map_err(io_error(source))?;
        if let Some((text, name)) = bytes.strip_prefix("\u{feff}".as_bytes()).zip(source.file_name()) {
            (source, folder) = (name.as_ref(), scratch.path());
            std::fs::write(folder.join(name), text).map_err(io_error(folder))?;
        }
        let looks_like_option = source.as_os_str().as_encoded_bytes().starts_with(b"-");
        let source = if looks_like_option { Path::new(".").join(source) } else { source.to_owned() };
        for &tool in self.programs {
            let mut command = Command::new(tool);
            command
                .args(arguments)
                .arg("-o")
                .arg(&module)
                .arg(&source)
                .current_dir(folder)
                .stdin(Stdio::null());
            let output = match command.output() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                result => result.map_err(io_error(tool))?,
            };
            let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            // For an HLSL entry point that does not exist, glslang only warns, and writes an empty shader.
            if output.status.success() && !log.contains("Entry point not found") {
                return std::fs::read(&module).map_err(io_error(module));
            }
            let is_news = |line: &&str| !line.trim().is_empty() && Path::new(line) != source;
            return Err(Error::Rejected {
                tool,
                log: log.lines().filter(is_news).collect::<Vec<_>>().join("\n"),
            });
        }
        Err(Error::MissingTool { tool: self.programs[0], package: self.package })
    }
}
