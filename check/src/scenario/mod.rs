//! Scenarios: RON files that hold a program, what to do with it, and what should come of that.
//!
//! Stored files must open in every later release. So a field may be added here, with a default, but none may
//! change its meaning without a new [`VERSION`] and a migration.

mod expected;
mod replay;
mod save;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lanesim_ir::{Device, Program};
use lanesim_sim::Presence;
use serde::Deserialize;

pub use replay::{Replay, find, replay};
pub use save::{Origin, save, save_found};

use crate::load::{parse_ron, read_text};
use crate::{Error, Given, Input, Literal, Options, load_all, parse};

/// The newest version of the format.
pub const VERSION: u32 = 1;

/// What a scenario expects.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub enum Expect {
    /// The two programs agree or, with one program, it runs with no fault.
    Agree,
    /// The comparison is inconclusive.
    Inconclusive,
    /// The second program is refuted, for this reason.
    Refuted(String),
    /// The one program breaks this rule.
    Fault(String),
}

/// A device, by name or in full.
#[derive(Clone, Debug, Deserialize)]
enum DeviceChoice {
    Vulkan,
    Scalar,
    Custom(Device),
}

impl From<DeviceChoice> for Device {
    fn from(choice: DeviceChoice) -> Self {
        match choice {
            DeviceChoice::Vulkan => Self::VULKAN,
            DeviceChoice::Scalar => Self::SCALAR,
            DeviceChoice::Custom(device) => device,
        }
    }
}

/// The file. docs/scenarios.md describes each field.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename = "Scenario")]
struct Fields {
    version: Option<u32>,
    about: String,
    program: Option<String>,
    entry: Option<String>,
    spec: BTreeMap<u32, Literal>,
    passes: Vec<String>,
    flaw: Option<String>,
    after: Option<String>,
    device: Option<DeviceChoice>,
    after_device: Option<DeviceChoice>,
    exact: bool,
    seed: u64,
    trials: Option<u32>,
    subgroup_sizes: Vec<u32>,
    groups: Vec<u32>,
    lanes: Option<usize>,
    helpers: Vec<usize>,
    absent: Vec<usize>,
    inputs: BTreeMap<String, Input>,
    expect: Option<Expect>,
    changed: Option<bool>,
    mentions: Vec<String>,
    shows: Vec<String>,
    values: BTreeMap<String, Vec<Literal>>,
    tolerance: f64,
    counters: BTreeMap<String, u64>,
}

/// A scenario, with its programs loaded.
pub struct Scenario {
    /// Its file.
    pub path: PathBuf,
    /// What it shows, in the author's words.
    pub about: String,
    /// The original.
    pub program: Program,
    /// The passes to run on it.
    pub passes: Vec<Box<dyn lanesim_lower::Pass>>,
    /// What the file calls them.
    pub pass_names: Vec<String>,
    /// The flaw that they were given.
    pub flaw: Option<String>,
    /// Or the second program, with its device.
    pub after: Option<(Program, Device)>,
    /// How to run them.
    pub options: Options,
    /// What should come of it.
    pub expect: Expect,
    changed: Option<bool>,
    mentions: Vec<String>,
    shows: Vec<String>,
    values: BTreeMap<String, Vec<Literal>>,
    tolerance: f64,
    counters: BTreeMap<String, u64>,
}

impl Scenario {
    /// Reads a scenario and its programs.
    pub fn load(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        #[serde(rename = "Scenario")]
        struct Header {
            version: Option<u32>,
        }

        let source = read_text(path)?;
        let wrong = |why: String| Error::in_file(path, why);
        // The version is read alone first: a newer file's other fields may mean nothing here.
        let header = parse_ron::<Header>(path, &source).ok().and_then(|header| header.version);
        if let Some(version) = header.filter(|version| !(1..=VERSION).contains(version)) {
            return Err(wrong(format!(
                "it has format version {version}, and this lanesim reads 1 to {VERSION}"
            )));
        }
        let fields: Fields = parse_ron(path, &source)?;
        fields.version.ok_or_else(|| wrong(format!("it needs a format version: `version: {VERSION}`")))?;
        let program = fields.program.as_ref().ok_or_else(|| wrong("it needs a `program`".to_owned()))?;
        let is_pair = fields.after.is_some() || !fields.passes.is_empty();
        let expect = fields.expect.clone().unwrap_or(Expect::Agree);
        fields.check(is_pair, &expect).map_err(wrong)?;

        let mut programs = fields.programs(path, &source, [program].into_iter().chain(&fields.after))?;
        let device = |choice: &Option<DeviceChoice>| choice.clone().map(Device::from);
        let after = (programs.len() > 1).then(|| {
            (programs.remove(1), device(&fields.after_device).or(device(&fields.device)).unwrap_or_default())
        });
        let given = fields.given().map_err(wrong)?;
        Ok(Self {
            path: path.to_owned(),
            program: programs.remove(0),
            passes: lanesim_lower::configure(&fields.passes, fields.flaw.as_deref()).map_err(wrong)?,
            pass_names: fields.passes,
            flaw: fields.flaw,
            after,
            options: Options {
                seed: fields.seed,
                trials: fields.trials,
                device: device(&fields.device).unwrap_or_default(),
                subgroup_sizes: fields.subgroup_sizes,
                given,
                exact: fields.exact,
                progress: None,
            },
            expect,
            about: fields.about,
            changed: fields.changed,
            mentions: fields.mentions,
            shows: fields.shows,
            values: fields.values,
            tolerance: fields.tolerance,
            counters: fields.counters,
        })
    }
}

impl Fields {
    /// Refuses what could never be met, and what would be met whatever happened.
    fn check(&self, is_pair: bool, expect: &Expect) -> Result<(), String> {
        let rules = lanesim_sim::Rule::NAMES;
        let reasons = || rules.into_iter().chain(crate::judge::Finding::REASONS);
        let has_results = !self.values.is_empty() || !self.counters.is_empty();
        Err(match expect {
            _ if self.after.is_some() && !self.passes.is_empty() => {
                "give `passes` or `after`, not both".to_owned()
            }
            _ if self.after_device.is_some() && self.after.is_none() => {
                "`after_device` needs `after`".to_owned()
            }
            _ if self.changed.is_some() && self.passes.is_empty() => "`changed` needs `passes`".to_owned(),
            _ if self.shows.iter().any(|text| text.trim().is_empty()) => {
                "`shows` has a blank entry, which any program would meet".to_owned()
            }
            Expect::Refuted(_) | Expect::Inconclusive if !is_pair => {
                "a verdict needs `passes` or `after`".to_owned()
            }
            Expect::Fault(_) if is_pair || has_results => {
                "`Fault` is for one program, with no `values` or `counters`".to_owned()
            }
            Expect::Refuted(reason) if !reasons().any(|known| known == reason) => {
                lanesim_ir::unknown_word("reason", reason, reasons())
            }
            Expect::Fault(rule) if !rules.contains(&rule.as_str()) => {
                lanesim_ir::unknown_word("rule", rule, rules)
            }
            _ if !is_pair && !has_results && self.shows.is_empty() && self.expect.is_none() => {
                "it expects nothing: give `passes`, `after`, `values`, `counters` or `expect`".to_owned()
            }
            _ => return Ok(()),
        })
    }

    /// Loads programs that are given as text, or by a path from the scenario's folder.
    fn programs<'a>(
        &self,
        path: &Path,
        source: &str,
        given: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<Program>, Error> {
        let given: Vec<&String> = given.collect();
        let is_inline = |text: &str| text.contains(['{', '\n']);
        let folder = path.parent().unwrap_or(Path::new(""));
        let paths: Vec<PathBuf> =
            given.iter().filter(|text| !is_inline(text)).map(|name| folder.join(name)).collect();
        let spec = self.spec.iter().map(|(&id, value)| (id, value.0.clone())).collect();
        let import = lanesim_spirv::Options { entry: self.entry.clone(), spec, ..Default::default() };
        let loaded = load_all(&paths.iter().map(PathBuf::as_path).collect::<Vec<_>>(), &import);
        let mut loaded = loaded.map_err(|why| Error::in_file(path, why))?.into_iter();
        let program = |text: &&String| match is_inline(text) {
            true => {
                // Blank lines put inline text on the lines that it has in the scenario.
                let lines_before =
                    source.find(text.as_str()).map_or(0, |start| source[..start].matches('\n').count());
                Some(parse(&path.display().to_string(), &("\n".repeat(lines_before) + text)))
            }
            false => loaded.next().map(Ok),
        };
        given.iter().filter_map(program).collect()
    }

    fn given(&self) -> Result<Given, String> {
        if self.groups.len() > 3 {
            return Err("`groups` has at most three numbers".to_owned());
        }
        let count = self.lanes.unwrap_or(0);
        if count > lanesim_sim::limits::GRAPHICS_INVOCATIONS {
            return Err(format!("`lanes` is at most {}", lanesim_sim::limits::GRAPHICS_INVOCATIONS));
        }
        let mut lanes = vec![Presence::Live; count];
        for (listed, presence) in [(&self.helpers, Presence::Helper), (&self.absent, Presence::Absent)] {
            for &lane in listed {
                *lanes
                    .get_mut(lane)
                    .ok_or_else(|| format!("lane {lane} is listed, but `lanes` is {count}"))? = presence;
            }
        }
        Ok(Given {
            groups: (!self.groups.is_empty())
                .then(|| [0, 1, 2].map(|axis| self.groups.get(axis).copied().unwrap_or(1))),
            lanes: self.lanes.map(|_| lanes),
            inputs: self.inputs.clone(),
        })
    }
}
