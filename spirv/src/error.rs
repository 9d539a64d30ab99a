//! Why a shader could not be compiled, imported or exported.

use std::path::PathBuf;

/// An [`Error::Invalid`] with a formatted cause, and no place yet.
macro_rules! invalid {
    ($($cause:tt)+) => { $crate::Error::Invalid { place: None, cause: format!($($cause)+) } };
}

/// An [`Error::Unsupported`] with a formatted feature, and no place yet.
macro_rules! unsupported {
    ($($feature:tt)+) => { $crate::Error::Unsupported { place: None, feature: format!($($feature)+) } };
}

/// Returns [`invalid!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($cause:tt)+) => {
        if !$condition {
            return Err(invalid!($($cause)+));
        }
    };
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a shader could not be compiled, imported or exported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The module breaks a rule of SPIR-V or Vulkan.
    #[error("invalid SPIR-V: {cause}{}", suffix(place))]
    Invalid {
        /// The instruction at fault, and its source line if known.
        place: Option<String>,
        /// The rule.
        cause: String,
    },
    /// The module uses something that lanesim does not model, or a program something that Vulkan lacks.
    #[error("{feature} is not supported{}", suffix(place))]
    Unsupported {
        /// The instruction that uses it, and its source line if known.
        place: Option<String>,
        /// Its name.
        feature: String,
    },
    /// The [`Options`](crate::Options) do not fit the module, or a file's name does not say what it holds.
    #[error("{0}")]
    Usage(String),
    /// A compiler is not installed.
    #[error("`{tool}` is not on PATH; install {package}, or the Vulkan SDK")]
    MissingTool {
        /// The program.
        tool: &'static str,
        /// What provides it.
        package: &'static str,
    },
    /// A compiler rejected the source.
    #[error("{tool} rejected the shader:\n{log}")]
    Rejected {
        /// The compiler.
        tool: &'static str,
        /// What it said.
        log: String,
    },
    /// A file could not be read, or a compiler could not be started.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
}

fn suffix(place: &Option<String>) -> String {
    place.as_ref().map_or_else(String::new, |place| format!(" ({place})"))
}

impl Error {
    /// Says where it happened, unless a more exact place is known already.
    pub(crate) fn at(mut self, here: impl FnOnce() -> String) -> Self {
        if let Self::Invalid { place, .. } | Self::Unsupported { place, .. } = &mut self {
            place.get_or_insert_with(here);
        }
        self
    }
}
