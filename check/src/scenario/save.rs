//! Writes a counterexample as a scenario.
//!
//! The file holds the programs as text and every input in full, keyed by binding, so that it replays the same
//! whatever becomes of the shader's source, the importer or the way that inputs are drawn.

use std::fmt::Write;

use lanesim_ir::{ChannelOrder, Device, Program};
use lanesim_sim::{Descriptors, Extent, Inputs, Presence};

use super::VERSION;
use crate::fuzz::Found;
use crate::inputs::{column_key, resource_key};
use crate::{Counterexample, Interface};

/// Where the second program came from.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    /// These built-in passes, with this flaw. The scenario runs them again, so it shows when they are mended.
    Passes(&'a [String], Option<&'a str>),
    /// Anywhere else. The scenario holds it.
    Program,
}

fn ron_text(value: &impl serde::Serialize) -> String {
    let style = ron::ser::PrettyConfig::new().compact_structs(true).compact_arrays(true);
    ron::ser::to_string_pretty(value, style).unwrap_or_default()
}

fn inline(program: &Program) -> String {
    let text = program.to_string();
    let fence =
        "#".repeat((1..).find(|&count| !text.contains(&format!("\"{}", "#".repeat(count)))).unwrap_or(1));
    format!("r{fence}\"\n{}\n\"{fence}", text.trim_end())
}

fn device(device: &Device) -> String {
    match *device {
        Device::VULKAN => "Vulkan".to_owned(),
        Device::SCALAR => "Scalar".to_owned(),
        _ => format!("Custom{}", ron_text(device)),
    }
}

fn words(words: &[u32]) -> String {
    let word = |word: &u32| if *word < 1 << 16 { word.to_string() } else { format!("{word:#x}") };
    let lines: Vec<String> =
        words.chunks(16).map(|line| line.iter().map(word).collect::<Vec<_>>().join(", ")).collect();
    format!("[{}]", lines.join(",\n                "))
}

fn image<'a>(extent: Extent, levels: impl Iterator<Item = &'a [u32]>) -> String {
    let levels = levels.map(words).collect::<Vec<_>>().join(", ");
    let Extent { size, samples, order, holes } = extent;
    let order = if order == ChannelOrder::Rgba { String::new() } else { format!(" order: {order:?},") };
    let holes = if holes == 0 { String::new() } else { format!(" holes: {holes:#x},") };
    format!("Image(size: {size:?}, samples: {samples},{order}{holes} words: [{levels}])")
}

fn elements<T>(array: &Descriptors<T>, item: impl Fn(&T) -> String) -> String {
    match array.items.as_slice() {
        [only] if array.length == 1 => item(only),
        items => {
            let items: String = items.iter().map(|each| format!("            {},\n", item(each))).collect();
            format!("Elements(length: {}, items: [\n{items}        ])", array.length)
        }
    }
}

/// The text of the scenario.
pub fn save(found: &Counterexample, origin: Origin<'_>) -> String {
    let [(before, before_device), (after, after_device)] = &found.programs;
    let mut fields = head(&found.headline, before, origin);
    if let Origin::Program = origin {
        fields.extend([("after", inline(after)), ("after_device", device(after_device))]);
    }
    fields.extend([
        ("device", device(before_device)),
        ("exact", found.exact.to_string()),
        ("expect", format!("Refuted({:?})", found.reason)),
        ("trials", "1".to_owned()),
    ]);
    fields.extend(launch(&[before, after], found.subgroup_size, &found.inputs));
    text(fields)
}

/// As [`save`], for what the fuzzer or the reducer found. With no second program to hold, the scenario expects
/// what should have happened: that the passes agree, or that the program runs.
pub fn save_found(found: &Found, origin: Origin<'_>) -> String {
    if let Some(counterexample) = &found.counterexample {
        return save(counterexample, origin);
    }
    let mut fields = head(&found.headline, &found.program, origin);
    fields.push(("expect", "Agree".to_owned()));
    let (size, inputs) = &found.launch;
    fields.extend(launch(&[&found.program], *size, inputs));
    text(fields)
}

type Fields = Vec<(&'static str, String)>;

fn head(about: &str, program: &Program, origin: Origin<'_>) -> Fields {
    let mut fields =
        vec![("version", VERSION.to_string()), ("about", ron_text(&about)), ("program", inline(program))];
    if let Origin::Passes(passes, flaw) = origin {
        fields.push(("passes", ron_text(&passes)));
        fields.extend(flaw.map(|flaw| ("flaw", ron_text(&flaw))));
    }
    fields
}

fn launch(programs: &[&Program], subgroup_size: u32, inputs: &Inputs) -> Fields {
    let mut fields = vec![("subgroup_sizes", format!("[{subgroup_size}]"))];
    if programs[0].stage.has_workgroups() {
        fields.push(("groups", format!("{:?}", inputs.groups)));
    } else {
        fields.push(("lanes", inputs.lanes.len().to_string()));
        for (name, presence) in [("helpers", Presence::Helper), ("absent", Presence::Absent)] {
            let lanes: Vec<usize> =
                (0..inputs.lanes.len()).filter(|&lane| inputs.lanes[lane] == presence).collect();
            fields.extend((!lanes.is_empty()).then(|| (name, format!("{lanes:?}"))));
        }
    }

    let interface = Interface::new(programs);
    let columns = inputs.columns.iter().map(|(column, values)| {
        let slot = &interface.columns[column];
        (format!("{}{}", slot.name, slot.part), column_key(*column), format!("Words({})", words(values)))
    });
    let buffer = |buffer: &lanesim_sim::Buffer| match buffer.extent {
        Some(extent) => image(extent, [buffer.words.as_slice()].into_iter()),
        None => format!("Words({})", words(&buffer.words)),
    };
    let resources =
        (inputs.buffers.iter().map(|(at, array)| (at, elements(array, buffer))))
            .chain(inputs.textures.iter().map(|(at, array)| {
                (at, elements(array, |texture| image(texture.extent(), texture.levels())))
            }))
            .chain(
                inputs.samplers.iter().map(|(at, array)| {
                    (at, elements(array, |sampler| format!("Sampler{}", ron_text(sampler))))
                }),
            )
            .map(|(at, text)| (interface.resources[at].names[0].clone(), resource_key(*at), text));
    let entries = columns.chain(resources).fold(String::new(), |mut entries, (name, key, text)| {
        _ = writeln!(entries, "        // {}\n        {key:?}: {text},", name.escape_debug());
        entries
    });
    fields.push(("inputs", format!("{{\n{entries}    }}")));
    fields
}

fn text(fields: Fields) -> String {
    let fields: String = fields.into_iter().map(|(name, value)| format!("    {name}: {value},\n")).collect();
    format!("(\n{fields})\n")
}
