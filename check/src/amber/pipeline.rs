//! What lies between `PIPELINE` and `END`: the shader, its subgroup size, and what is bound.

use std::collections::BTreeMap;

use lanesim_ir::Binding;
use lanesim_spirv::Options;

use super::layout::{SCALARS, number};
use super::script::{Name, Script};
use super::words::{Words, integer};
use crate::Error;

/// The subgroup size that a pipeline asks for.
#[derive(Clone, Copy)]
pub(super) enum RequiredSize {
    Least,
    Greatest,
    Exactly(u32),
}

/// Some bytes of a buffer.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub buffer: Name,
    pub offset: usize,
    /// `None` for all the rest.
    pub length: Option<usize>,
}

/// The elements of a binding. A combined image has one sampler for all its views.
#[derive(Clone, Default)]
pub(super) struct Bound {
    pub views: Vec<View>,
    pub samplers: Vec<Name>,
}

#[derive(Clone, Default)]
pub(super) struct Pipeline {
    pub shader: Option<Name>,
    pub options: Options,
    pub required_size: Option<RequiredSize>,
    pub bindings: BTreeMap<Binding, Bound>,
}

impl Pipeline {
    /// Adds the commands up to `END`.
    pub fn parse(mut self, words: &mut Words<'_>, script: &Script<'_>) -> Result<Self, Error> {
        words.end_of_command()?;
        while let Some(command) = words.next_in_block()? {
            match command {
                "ATTACH" => self.attach(words, script)?,
                "BIND" => self.bind(words, script)?,
                "SUBGROUP" => self.subgroup(words, script)?,
                "SHADER_OPTIMIZATION" | "COMPILE_OPTIONS" | "SET" => {
                    return Err(Error::Unsupported(command.to_owned()));
                }
                "FRAMEBUFFER_SIZE" => _ = [words.count()?, words.count()?],
                _ => return Err(words.unknown("command", ["ATTACH", "BIND", "SUBGROUP", "END"])),
            }
            words.end_of_command()?;
        }
        match self.shader {
            Some(_) => Ok(self),
            None => Err(words.error("the pipeline needs a shader: `ATTACH` one")),
        }
    }

    fn attach(&mut self, words: &mut Words<'_>, script: &Script<'_>) -> Result<(), Error> {
        let shader = Some(script.shaders.find(words)?);
        if std::mem::replace(&mut self.shader, shader) != shader {
            // Conformance scripts take negative remainders without asking for the feature.
            self.options = Options { entry: Some("main".to_owned()), spec: Vec::new(), maintenance8: true };
        }
        while let Some(word) = words.next() {
            match word {
                "TYPE" => words.expect("compute")?,
                "ENTRY_POINT" => self.options.entry = Some(words.word("a name")?.to_owned()),
                "SPECIALIZE" => {
                    let id = words.count()?;
                    words.expect("AS")?;
                    let scalar = words.choose("type", &SCALARS)?;
                    let value =
                        words.read(&format!("a value of type {scalar}"), |word| number(scalar, word))?;
                    // Vulkan hands over bits, whatever type the shader gives them.
                    let text = if value.bits == 0 { "0".to_owned() } else { format!("{:#x}", value.bits) };
                    self.options.spec.push((id, text));
                }
                _ => return Err(words.unknown("keyword", ["TYPE", "ENTRY_POINT", "SPECIALIZE"])),
            }
        }
        Ok(())
    }

    fn subgroup(&mut self, words: &mut Words<'_>, script: &Script<'_>) -> Result<(), Error> {
        const SETTINGS: [&str; 3] = ["FULLY_POPULATED", "VARYING_SIZE", "REQUIRED_SIZE"];
        script.shaders.find(words)?;
        while let Some(word) = words.next_in_block()? {
            match word {
                // Subgroups are always as full as the workgroup allows, and all of one size.
                "FULLY_POPULATED" | "VARYING_SIZE" => _ = words.switch()?,
                "REQUIRED_SIZE" => {
                    let size = words.read("`MIN`, `MAX` or a power of two up to 128", |word| match word {
                        "MIN" => Some(RequiredSize::Least),
                        "MAX" => Some(RequiredSize::Greatest),
                        _ => {
                            let is_size = |size: &u32| {
                                size.is_power_of_two() && *size <= lanesim_sim::limits::SUBGROUP_SIZE
                            };
                            word.parse().ok().filter(is_size).map(RequiredSize::Exactly)
                        }
                    });
                    self.required_size = Some(size?);
                }
                _ => return Err(words.unknown("setting", SETTINGS)),
            }
        }
        Ok(())
    }

    fn bind(&mut self, words: &mut Words<'_>, script: &Script<'_>) -> Result<(), Error> {
        const KINDS: [(&str, bool); 4] =
            [("BUFFER", true), ("BUFFER_ARRAY", true), ("SAMPLER", false), ("SAMPLER_ARRAY", false)];
        /// The shader says which of these a binding is, so only the first needs telling apart.
        const USES: [&str; 10] = [
            "push_constant",
            "uniform",
            "storage",
            "uniform_dynamic",
            "storage_dynamic",
            "uniform_texel_buffer",
            "storage_texel_buffer",
            "storage_image",
            "sampled_image",
            "combined_image_sampler",
        ];
        let mut bound = Bound::default();
        if words.choose("kind of binding", &KINDS)? {
            while bound.views.is_empty() || !words.eat("AS") {
                bound.views.push(View { buffer: script.buffers.find(words)?, offset: 0, length: None });
            }
            if words.choose("use", &USES.map(|name| (name, name == USES[0])))? {
                self.bindings.insert(Binding::Push, bound);
                return Ok(());
            }
            if words.eat("SAMPLER") {
                bound.samplers = vec![script.samplers.find(words)?; bound.views.len()];
            }
            words.expect("DESCRIPTOR_SET")?;
        } else {
            while bound.samplers.is_empty() || !words.eat("DESCRIPTOR_SET") {
                bound.samplers.push(script.samplers.find(words)?);
            }
        }
        let binding = Binding::Descriptor { set: words.count()?, binding: words.counted("BINDING")? };
        while let Some(word) = words.next() {
            match word {
                "BASE_MIP_LEVEL" => words.expect("0")?,
                "OFFSET" | "DESCRIPTOR_OFFSET" => {
                    for view in &mut bound.views {
                        view.offset += words.count()? as usize;
                    }
                }
                "DESCRIPTOR_RANGE" => {
                    for view in &mut bound.views {
                        view.length =
                            u32::try_from(words.read("a size, or -1", integer)?).ok().map(|n| n as usize);
                    }
                }
                _ => {
                    return Err(words.unknown("keyword", ["OFFSET", "DESCRIPTOR_OFFSET", "DESCRIPTOR_RANGE"]));
                }
            }
        }
        self.bindings.insert(binding, bound);
        Ok(())
    }
}
