//! Reads a whole script, so that nothing runs of one that is wrong or not supported.

use lanesim_sim::{AddressMode, Border, Comparison, Filter, Sampler};

use super::data::Data;
use super::expect::Expectation;
use super::pipeline::Pipeline;
use super::shader::Shader;
use super::words::{Words, real};
use crate::Error;
use crate::limits::TRIAL_BYTES;

/// The most commands that a `REPEAT` may run.
const COMMANDS: u64 = 1 << 20;

/// Which of a [`Named`]'s items a name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Name(pub usize);

/// The things of one kind that a script has declared.
pub(super) struct Named<'s, T> {
    what: &'static str,
    pub names: Vec<&'s str>,
    pub items: Vec<T>,
}

impl<'s, T> Named<'s, T> {
    fn new(what: &'static str) -> Self {
        Self { what, names: Vec::new(), items: Vec::new() }
    }

    /// Reads a name that is new.
    fn fresh(&self, words: &mut Words<'s>) -> Result<&'s str, Error> {
        words.read(&format!("a name that no other {} has", self.what), |name| {
            (!self.names.contains(&name)).then_some(name)
        })
    }

    fn add(&mut self, name: &'s str, item: T) {
        self.names.push(name);
        self.items.push(item);
    }

    /// Reads the name of one of them.
    pub fn find(&self, words: &mut Words<'_>) -> Result<Name, Error> {
        let name = words.word(&format!("the name of a {}", self.what))?;
        let found = self.names.iter().position(|known| *known == name);
        found.map(Name).ok_or_else(|| words.unknown(self.what, self.names.iter().copied()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'s str, &T)> {
        self.names.iter().copied().zip(&self.items)
    }
}

pub(super) enum Action {
    Run(Name, [u32; 3]),
    Expect(Name, Expectation),
    Copy { from: Name, to: Name },
    Repeat(u32, Vec<Command>),
}

pub(super) struct Command {
    /// The byte of the script at which it starts.
    pub position: usize,
    pub action: Action,
}

pub(super) struct Script<'s> {
    pub files: Named<'s, &'s str>,
    pub shaders: Named<'s, Shader<'s>>,
    pub buffers: Named<'s, Data>,
    pub samplers: Named<'s, Sampler>,
    pub pipelines: Named<'s, Pipeline>,
    pub commands: Vec<Command>,
}

/// Refuses a shader type or a pipeline type that is not for compute.
fn require_compute(words: &mut Words<'_>) -> Result<(), Error> {
    let feature = match words.word("`compute`")? {
        "compute" | "multi" => return Ok(()),
        "graphics"
        | "vertex"
        | "fragment"
        | "geometry"
        | "tessellation_control"
        | "tessellation_evaluation" => "a graphics pipeline",
        "ray_tracing" | "ray_generation" | "any_hit" | "closest_hit" | "miss" | "intersection"
        | "callable" => "ray tracing",
        _ => return Err(words.error("expected `compute`")),
    };
    Err(Error::Unsupported(feature.to_owned()))
}

impl<'s> Script<'s> {
    pub fn parse(words: &mut Words<'s>) -> Result<Self, Error> {
        let mut script = Self {
            files: Named::new("virtual file"),
            shaders: Named::new("shader"),
            buffers: Named::new("buffer"),
            samplers: Named::new("sampler"),
            pipelines: Named::new("pipeline"),
            commands: Vec::new(),
        };
        while let Some(keyword) = words.next_anywhere() {
            script.read(keyword, words)?;
            words.end_of_command()?;
        }
        Ok(script)
    }

    fn read(&mut self, keyword: &str, words: &mut Words<'s>) -> Result<(), Error> {
        match keyword {
            // What a shader needs is refused when it is imported. Robustness alone does not show there.
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                let name = words.word("a name")?;
                if name.contains("robust") {
                    return Err(Error::Unsupported(name.to_owned()));
                }
            }
            "SET" => _ = (words.expect("ENGINE_DATA")?, words.counted("fence_timeout_ms")?),
            "VIRTUAL_FILE" => self.files.add(self.files.fresh(words)?, words.text()?),
            "SHADER" => {
                require_compute(words)?;
                let name = self.shaders.fresh(words)?;
                self.shaders.add(name, Shader::parse(name, words, &self.files)?);
            }
            "BUFFER" | "IMAGE" => {
                self.buffers.add(self.buffers.fresh(words)?, Data::parse(words)?);
                if self.buffers.items.iter().map(|data| data.bytes.len() as u64).sum::<u64>() > TRIAL_BYTES {
                    return Err(
                        words.error(format!("a script's buffers have at most {TRIAL_BYTES} bytes in all"))
                    );
                }
            }
            "SAMPLER" => self.samplers.add(self.samplers.fresh(words)?, sampler(words)?),
            "PIPELINE" => {
                require_compute(words)?;
                self.pipelines.add(self.pipelines.fresh(words)?, Pipeline::default().parse(words, self)?);
            }
            "DERIVE_PIPELINE" => {
                let name = self.pipelines.fresh(words)?;
                words.expect("FROM")?;
                let parent = self.pipelines.items[self.pipelines.find(words)?.0].clone();
                self.pipelines.add(name, parent.parse(words, self)?);
            }
            "REPEAT" => {
                let (position, count, mut body) = (words.position(), words.count()?, Vec::new());
                while let Some(keyword) = words.next_in_block()? {
                    body.push(self.command(keyword, words)?);
                    words.end_of_command()?;
                }
                if u64::from(count) * body.len().max(1) as u64 > COMMANDS {
                    return Err(words.error(format!("a `REPEAT` runs at most {COMMANDS} commands")));
                }
                self.commands.push(Command { position, action: Action::Repeat(count, body) });
            }
            "STRUCT" | "ACCELERATION_STRUCTURE" | "DEBUG" => {
                return Err(Error::Unsupported(keyword.to_owned()));
            }
            _ => self.commands.push(self.command(keyword, words)?),
        }
        Ok(())
    }

    fn command(&self, keyword: &str, words: &mut Words<'_>) -> Result<Command, Error> {
        let position = words.position();
        let action = match keyword {
            "RUN" => {
                words.eat("TIMED_EXECUTION");
                Action::Run(self.pipelines.find(words)?, [words.count()?, words.count()?, words.count()?])
            }
            "EXPECT" => {
                let buffer = self.buffers.find(words)?;
                let scalar = self.buffers.items[buffer.0].layout.scalar;
                Action::Expect(buffer, Expectation::parse(words, scalar, &self.buffers)?)
            }
            "COPY" => {
                let from = self.buffers.find(words)?;
                words.expect("TO")?;
                let to = self.buffers.find(words)?;
                if self.buffers.items[from.0].layout != self.buffers.items[to.0].layout {
                    return Err(words.error("the two buffers differ in type"));
                }
                Action::Copy { from, to }
            }
            _ => {
                let known =
                    ["SHADER", "BUFFER", "IMAGE", "SAMPLER", "PIPELINE", "RUN", "EXPECT", "COPY", "REPEAT"];
                return Err(words.unknown("command", known));
            }
        };
        Ok(Command { position, action })
    }
}

fn sampler(words: &mut Words<'_>) -> Result<Sampler, Error> {
    use {AddressMode::*, Border::*, Comparison::*, Filter::*};
    const FILTERS: [(&str, Filter); 2] = [("nearest", Nearest), ("linear", Linear)];
    const MODES: [(&str, AddressMode); 6] = [
        ("repeat", Repeat),
        ("mirrored_repeat", MirroredRepeat),
        ("clamp_to_edge", ClampToEdge),
        ("clamp_to_border", ClampToBorder),
        ("mirrored_clamp_to_edge", MirrorClampToEdge),
        ("mirror_clamp_to_edge", MirrorClampToEdge),
    ];
    const BORDERS: [(&str, Border); 6] = [
        ("float_transparent_black", TransparentBlack),
        ("int_transparent_black", TransparentBlack),
        ("float_opaque_black", OpaqueBlack),
        ("int_opaque_black", OpaqueBlack),
        ("float_opaque_white", OpaqueWhite),
        ("int_opaque_white", OpaqueWhite),
    ];
    const COMPARISONS: [(&str, Comparison); 8] = [
        ("never", Never),
        ("less", Less),
        ("equal", Equal),
        ("less_or_equal", LessOrEqual),
        ("greater", Greater),
        ("not_equal", NotEqual),
        ("greater_or_equal", GreaterOrEqual),
        ("always", Always),
    ];
    let mut sampler = Sampler {
        mag: Nearest,
        min: Nearest,
        mip: Nearest,
        compare: Never,
        max_lod: 1.0,
        ..Sampler::default()
    };
    let lod = |word| real(word).filter(|lod| lod.is_finite()).map(|lod| lod as f32);
    while let Some(word) = words.next() {
        match word {
            "MAG_FILTER" => sampler.mag = words.choose("filter", &FILTERS)?,
            "MIN_FILTER" => sampler.min = words.choose("filter", &FILTERS)?,
            "ADDRESS_MODE_U" => sampler.address[0] = words.choose("address mode", &MODES)?,
            "ADDRESS_MODE_V" => sampler.address[1] = words.choose("address mode", &MODES)?,
            "ADDRESS_MODE_W" => sampler.address[2] = words.choose("address mode", &MODES)?,
            "BORDER_COLOR" => sampler.border = words.choose("border colour", &BORDERS)?,
            "MIN_LOD" => sampler.min_lod = words.read("a number", lod)?,
            "MAX_LOD" => sampler.max_lod = words.read("a number", lod)?,
            // An access with a reference compares, and no other does.
            "COMPARE" => _ = words.switch()?,
            "COMPARE_OP" => sampler.compare = words.choose("comparison", &COMPARISONS)?,
            "NORMALIZED_COORDS" => {}
            "UNNORMALIZED_COORDS" => return Err(Error::Unsupported(word.to_owned())),
            _ => {
                return Err(
                    words.unknown("setting", ["MAG_FILTER", "MIN_FILTER", "ADDRESS_MODE_U", "BORDER_COLOR"])
                );
            }
        }
    }
    Ok(sampler)
}
