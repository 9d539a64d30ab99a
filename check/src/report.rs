//! A verdict with its evidence, as data and as text.

use std::fmt::{self, Write};

use lanesim_ir::{ChannelOrder, Inst, Number, Program};
use lanesim_sim::{Class, Counters, Destination, Extent, Fault, Inputs, Presence, Sampler};
use serde::Serialize;

use crate::inputs::{Interface, read_number};
use crate::{Counterexample, Place};

/// How many lanes or values a line lists.
const LISTED: usize = 8;

/// What the trials show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// On every valid trial the second program did something that the original allows. This is not proof.
    Agree,
    /// The evidence is too thin to say that.
    #[default]
    Inconclusive,
    /// On some input it did not.
    Refuted,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Agree => "agree",
            Self::Inconclusive => "inconclusive",
            Self::Refuted => "refuted",
        })
    }
}

/// How much of one program the valid trials ran.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// Instructions that ran.
    pub reached: usize,
    /// Instructions in the entry point and what it calls.
    pub total: usize,
    /// Where each stretch that never ran starts.
    pub unreached: Vec<String>,
}

/// The result of a comparison. In each pair the original comes first.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Report {
    /// The verdict.
    pub verdict: Verdict,
    /// Trials that were valid and decided.
    pub trials: u32,
    /// Trials in which the original had undefined behaviour.
    pub voided: u32,
    /// Valid trials that showed nothing either way.
    pub undecided: u32,
    /// In a check, whether the passes changed the program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<bool>,
    /// The subgroup sizes of the valid trials.
    pub subgroup_sizes: Vec<u32>,
    /// Defined results that were compared.
    pub compared: u64,
    /// What ran.
    pub coverage: [Coverage; 2],
    /// What it cost, over all valid trials.
    pub counters: [Counters; 2],
    /// What else the user should know.
    pub notes: Vec<String>,
    /// Why the verdict is inconclusive, and what to supply.
    pub why: Option<String>,
    /// Why it is refuted.
    pub counterexample: Option<Counterexample>,
}

impl Report {
    /// For tests.
    ///
    /// # Panics
    ///
    /// With the whole report, unless the programs agree and, in a check, the passes changed something.
    #[track_caller]
    pub fn assert_agrees(&self) {
        assert!(self.verdict == Verdict::Agree && self.changed != Some(false), "{self}");
    }
}

/// The first `LISTED` items, and how many more there are.
pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let text = items.by_ref().take(LISTED).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}

pub(crate) fn row(f: &mut impl Write, label: &str, text: &str) -> fmt::Result {
    write!(f, "\n  {label:<13} {}", text.replace('\n', "\n                "))
}

/// The first line starts with the verdict.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(found) = &self.counterexample {
            return write!(f, "{}: {found}", self.verdict);
        }
        match (&self.why, self.changed) {
            (Some(why), _) => write!(f, "{}: {why}", self.verdict)?,
            (_, Some(false)) => write!(f, "{}: the pass had nothing to do", self.verdict)?,
            _ => write!(f, "{}: no difference in {} trials", self.verdict, self.trials)?,
        }
        row(
            f,
            "trials",
            &format!("{} valid, {} voided, {} undecided", self.trials, self.voided, self.undecided),
        )?;
        if self.trials > 0 {
            let ([before, after], [old, new]) = (&self.coverage, self.counters);
            row(f, "subgroups", &list(self.subgroup_sizes.iter().map(u32::to_string)))?;
            row(f, "compared", &format!("{} defined results", self.compared))?;
            row(
                f,
                "reached",
                &format!(
                    "{} of {} instructions before, {} of {} after",
                    before.reached, before.total, after.reached, after.total
                ),
            )?;
            for (label, coverage) in [("missed before", before), ("missed after", after)] {
                if !coverage.unreached.is_empty() {
                    row(f, label, &list(coverage.unreached.iter().cloned()))?;
                }
            }
            let ratio = new.instructions as f64 / old.instructions.max(1) as f64;
            let [old_use, new_use] = [old, new].map(|counters| 100.0 * counters.lane_use());
            row(
                f,
                "cost",
                &format!("{ratio:.2}x the instructions; lane use {old_use:.0}% before, {new_use:.0}% after"),
            )?;
        }
        self.notes.iter().try_for_each(|note| row(f, "note", note))
    }
}

impl Place {
    pub(crate) fn rows(&self, f: &mut impl Write) -> fmt::Result {
        row(f, "instruction", &self.instruction)?;
        match (
            &self.source,
            self.line.as_ref().filter(|line| line.trim_end_matches(" {") != self.instruction),
        ) {
            (Some(source), Some(line)) => row(f, "source", &format!("{source}: {line}")),
            (Some(source), None) => row(f, "source", source),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline)?;
        let lane = self.lane.as_ref().map(|lane| format!("{lane}, at subgroup size {}", self.subgroup_size));
        let rows = [
            ("pass", &self.pass),
            ("lane", &lane),
            ("result", &self.result),
            ("expected", &self.expected),
            ("actual", &self.actual),
        ];
        rows.into_iter()
            .try_for_each(|(label, text)| text.iter().try_for_each(|text| row(f, label, text)))?;
        self.place.iter().try_for_each(|place| place.rows(f))?;
        self.details.iter().try_for_each(|(label, text)| row(f, label, text))?;
        row(f, "inputs", &self.summary.join("\n"))
    }
}

/// `file:line`, if an instruction has one.
pub(crate) fn locate(program: &Program, inst: Inst) -> Option<String> {
    program.source_of(inst).map(|(file, line, _)| format!("{file}:{line}"))
}

pub(crate) fn describe_lanes(fault: &Fault) -> String {
    let lanes = fault.lanes.iter().map(|(id, shown)| match fault.rule.shown() {
        Some(what) => format!("{} ({what} {})", id.lane, shown.cast_signed()),
        None => id.lane.to_string(),
    });
    format!("{} of subgroup {}", list(lanes), fault.lanes.first().map_or(0, |(id, _)| id.subgroup))
}

/// A fault's rule, then its instruction and its lanes on lines of their own.
pub fn describe_fault(program: &Program, fault: &Fault) -> String {
    let mut text = fault.rule.to_string();
    let written = Place::new(program, fault.inst)
        .rows(&mut text)
        .and_then(|()| row(&mut text, "lanes", &describe_lanes(fault)));
    written.map_or_else(|_| fault.rule.to_string(), |()| text)
}

/// A line for each input that is not plain.
pub(crate) fn summarise(interface: &Interface, inputs: &Inputs) -> Vec<String> {
    let [x, y, z] = inputs.groups;
    let mut lines = vec![match interface.stage.has_workgroups() {
        true => format!("{x}x{y}x{z} workgroups of {}", interface.workgroup_size.iter().product::<u32>()),
        false => format!("{} lanes", inputs.lanes.len()),
    }];
    for (presence, word) in [(Presence::Helper, "helpers"), (Presence::Absent, "absent")] {
        let lanes: Vec<String> = (0..inputs.lanes.len())
            .filter(|&lane| inputs.lanes[lane] == presence)
            .map(|lane| lane.to_string())
            .collect();
        lines.extend((!lanes.is_empty()).then(|| format!("{word}: {}", list(lanes))));
    }
    for (column, words) in inputs.columns.iter().filter(|(_, words)| words.iter().any(|&word| word != 0)) {
        let slot = &interface.columns[column];
        let scalar = if slot.scalar.words() == 1 { slot.scalar } else { lanesim_ir::Scalar::U32 };
        let values = words
            .iter()
            .map(|&word| Number { scalar, bits: u64::from(word) & scalar.all_ones() }.to_string());
        lines.push(format!("@{}{} = {}", slot.name, slot.part, list(values)));
    }
    for (&resource, array) in &inputs.buffers {
        let values = array.items.iter().zip(0..).flat_map(|(buffer, item)| {
            let bytes = (0..buffer.bytes)
                .filter(|&byte| buffer.words[byte as usize / 4] >> (byte % 4 * 8) & 0xff != 0);
            let mut spots: Vec<_> =
                bytes.map(|byte| interface.spot(Destination::Item(resource, item), byte)).collect();
            spots.dedup();
            spots.into_iter().filter_map(move |spot| {
                let number = read_number(&buffer.words, spot.byte, spot.scalar)?;
                Some(format!(
                    "{} = {number}",
                    interface.spot_name(spot, buffer.extent.map(|extent| extent.size))
                ))
            })
        });
        lines.extend(Some(list(values)).filter(|line| !line.is_empty()));
    }
    for (&resource, array) in &inputs.textures {
        let Class::Texture(ty) = resource.class else { continue };
        let textures = array.items.iter().zip(0..).map(|(texture, item)| {
            let name = interface.item_name(resource, item);
            match (texture.extent().size, texture.texel(0, [0; 3])) {
                ([1, 1, _], Some(texel)) => {
                    format!(
                        "{name} = ({})",
                        list(texel.map(|word| Number { scalar: ty.texel, bits: word.into() }.to_string()))
                    )
                }
                ([width, height, _], _) => format!("{name} = {width}x{height} texels"),
            }
        });
        let shown: Vec<String> = textures.take(2).collect();
        lines.push(shown.join(", ") + if array.items.len() > shown.len() { ", ..." } else { "" });
    }
    let images = inputs
        .buffers
        .iter()
        .map(|(at, array)| (at, array.items.iter().filter_map(|image| image.extent).collect()));
    let textures = inputs
        .textures
        .iter()
        .map(|(at, array)| (at, array.items.iter().map(|texture| texture.extent()).collect()));
    for (&resource, extents) in images.chain(textures).collect::<Vec<(_, Vec<Extent>)>>() {
        let named = |is_odd: fn(&Extent) -> bool| {
            list(
                extents
                    .iter()
                    .zip(0..)
                    .filter(|(extent, _)| is_odd(extent))
                    .map(|(_, item)| interface.item_name(resource, item)),
            )
        };
        let odd = [
            ("BGRA", named(|extent| extent.order != ChannelOrder::Rgba)),
            ("with holes", named(|extent| extent.holes != 0)),
        ];
        lines.extend(
            odd.into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(what, names)| format!("{what}: {names}")),
        );
    }
    for (&resource, array) in &inputs.samplers {
        for (sampler, item) in
            array.items.iter().zip(0..).filter(|(sampler, _)| **sampler != Sampler::default()).take(2)
        {
            let Sampler { mag, min, address, bias, .. } = sampler;
            lines.push(format!(
                "{} = {mag:?}/{min:?}, {address:?}, bias {bias}",
                interface.item_name(resource, item)
            ));
        }
    }
    if !inputs.buffers.is_empty() || !inputs.columns.is_empty() {
        lines.push("every other value is zero".to_owned());
    }
    lines
}

/// How far long work has come.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// Trials are running.
    Trials {
        /// How many were valid so far.
        valid: u32,
        /// How many there are to be, at most.
        wanted: u32,
    },
    /// A program is being reduced.
    Reducing {
        /// How many it has left.
        instructions: usize,
    },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trials { valid, wanted } => write!(f, "{valid} of {wanted} trials"),
            Self::Reducing { instructions } => write!(f, "reducing: {instructions} instructions"),
        }
    }
}
