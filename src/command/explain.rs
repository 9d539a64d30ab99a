//! `lanesim explain`: the trace of one subgroup, with instructions down and lanes across.

use std::path::PathBuf;

use lanesim::ir::text::Listing;
use lanesim::ir::{Device, Inst, Op, Program, Role, Value};
use lanesim::scenario::Scenario;
use lanesim::sim::{self, Executable, Inputs, LaneId, Moment, Phase, Presence, Settings};
use lanesim::{Error, Given, Input, Literal, Options};

use crate::arguments::{Chain, Import, subgroup_size};
use crate::output::{self, Status};

/// Rows past this many are counted, not shown.
const MOST_ROWS: usize = 2000;
const LABEL_WIDTH: usize = 44;

#[derive(clap::Args)]
pub struct Arguments {
    /// A program or a scenario [default: a waterfall loop on eight lanes]
    #[arg(value_name = "PROGRAM | SCENARIO")]
    file: Option<PathBuf>,
    #[command(flatten)]
    chain: Chain,
    /// Lanes in a subgroup [default: 8, or the scenario's]
    #[arg(long, value_name = "N", value_parser = subgroup_size)]
    subgroup_size: Option<u32>,
    /// What the random inputs are drawn from
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// vulkan, scalar, or a RON file
    #[arg(long, default_value = "vulkan")]
    device: String,
    #[command(flatten)]
    import: Import,
}

/// What to trace. `inputs` are those of a counterexample.
struct Subject {
    program: Program,
    device: Device,
    options: Options,
    inputs: Option<Inputs>,
}

impl Arguments {
    pub fn run(mut self) -> Result<Status, Error> {
        let Subject { program, device, mut options, inputs } = self.subject()?;
        let narrowest = program.kernel.payload.as_ref().map_or(8, |payload| payload.widths[0]);
        let size = self.subgroup_size.or(options.subgroup_sizes.first().copied()).unwrap_or(narrowest);
        (options.subgroup_sizes, options.seed) = (vec![size], self.seed.unwrap_or(options.seed));
        if program.stage.has_workgroups() {
            options.given.groups.get_or_insert([1; 3]);
        } else {
            options.given.lanes.get_or_insert_with(|| vec![Presence::Live; size.max(4) as usize]);
        }
        let wrong = |why: &dyn std::fmt::Display| Error::Input(why.to_string());
        let traced =
            Executable::new(&program, sim::Options { device, trace: true, ..sim::Options::default() })
                .map_err(|why| wrong(&why))?;
        let inputs = inputs
            .map_or_else(|| lanesim::execute(&traced, &options).map(|execution| execution.inputs), Ok)?;
        let settings = Settings { subgroup_size: size, ..Settings::default() };
        let fault = traced.run(&inputs, settings).map_err(|why| wrong(&why))?.fault;
        let subgroup =
            fault.iter().flat_map(|fault| &fault.lanes).next().map_or(0, |(lane, _)| lane.subgroup);
        let mut table = Table {
            program: &program,
            listing: Listing::new(&program),
            subgroup,
            size,
            rows: Vec::new(),
            left_out: 0,
            turns: Vec::new(),
        };
        traced
            .bind(&inputs, settings)
            .map_err(|why| wrong(&why))?
            .run(Some(&mut |moment: &Moment<'_>| table.add(moment)));
        output::print(&table.text())?;
        let Some(fault) = fault else { return Ok(Status::Success) };
        output::announce(Status::Failure, &format!("fault: {}", lanesim::describe_fault(&program, &fault)))?;
        Ok(Status::Failure)
    }

    fn subject(&mut self) -> Result<Subject, Error> {
        let (mut options, mut inputs) = (Options::default(), None);
        let (program, device) = match &self.file {
            Some(path) if lanesim::has_extension(path, "ron") => {
                let scenario = Scenario::load(path)?;
                options = scenario.options.clone();
                if let Some(found) = scenario.compare()?.and_then(|report| report.counterexample) {
                    (options.subgroup_sizes, inputs) = (vec![found.subgroup_size], Some(found.inputs));
                }
                scenario.last_program()?
            }
            Some(path) => (self.import.load(path)?, lanesim::load_device(&self.device)?),
            None => {
                if self.chain.passes.is_empty() {
                    self.chain.passes.push("non-uniform".to_owned());
                }
                options.given = lesson_inputs();
                (lanesim::parse("waterfall.lane", include_str!("waterfall.lane"))?, Device::VULKAN)
            }
        };
        let (program, device) = self.chain.lower(program, device)?;
        Ok(Subject { program, device, options, inputs })
    }
}

fn lesson_inputs() -> Given {
    let values =
        |values: &[u32]| Input::Values(values.iter().map(|value| Literal(value.to_string())).collect());
    let tables = (0..4).map(|table| (format!("tables[{table}]"), values(&[100 + table])));
    Given {
        inputs: tables.chain([("indices".to_owned(), values(&[3, 1, 3, 0, 2, 1, 3, 0]))]).collect(),
        ..Given::default()
    }
}

struct Table<'a> {
    program: &'a Program,
    listing: Listing<'a>,
    subgroup: u64,
    size: u32,
    /// Each row's label, and its cell in each lane.
    rows: Vec<(String, Vec<String>)>,
    left_out: u64,
    /// The loops that are running, and the turn of each.
    turns: Vec<(Inst, u64)>,
}

impl Table<'_> {
    fn add(&mut self, moment: &Moment<'_>) {
        if self.rows.len() >= MOST_ROWS {
            return self.left_out += 1;
        }
        let (inst, lanes): (_, Vec<LaneId>) =
            (moment.inst(), moment.lanes().filter(|lane| lane.subgroup == self.subgroup).collect());
        let (data, Some(line)) =
            (&self.program[inst], self.listing.line_of(inst).filter(|_| !lanes.is_empty()))
        else {
            return;
        };
        let (indent, text) = ("  ".repeat(line.depth.saturating_sub(1)), self.listing.inst(inst).to_owned());
        let named = |values: &[Value]| {
            values.iter().map(|&value| (self.listing.value(value), Some(value))).collect::<Vec<_>>()
        };
        let rows = match moment.phase() {
            Phase::Write => Vec::new(),
            Phase::Join => named(&data.results),
            Phase::Turn => {
                let params = named(&self.program[data.regions[0]].params)
                    .into_iter()
                    .map(|(name, value)| (format!("  {name}"), value));
                while self.turns.pop_if(|(running, _)| *running != inst).is_some() {}
                let turn = self.turns.last_mut().map_or(1, |(_, turn)| std::mem::replace(turn, *turn + 1));
                [(format!("  -- turn {turn}"), None)].into_iter().chain(params).collect()
            }
            Phase::Issue if data.op.is_construct() || data.op == Op::Call => {
                self.turns.extend((data.op == Op::Loop).then_some((inst, 1)));
                vec![(text, data.value(Role::Condition).or(data.value(Role::Value)))]
            }
            Phase::Issue => vec![(text, data.results.first().copied().or(data.value(Role::Value)))],
        };
        for (label, value) in rows {
            for component in 0..value.map_or(1, |value| self.program[value].ty.width) {
                let mut cells = vec![".".to_owned(); self.size as usize];
                for lane in &lanes {
                    let shown = value
                        .and_then(|value| moment.value(value, lane.invocation))
                        .map(|components| components[component]);
                    cells[lane.lane as usize] = match shown {
                        None => "*".to_owned(),
                        Some(None) => "P".to_owned(),
                        Some(Some(number)) if number.scalar.bits() == 1 => {
                            if number.bits == 0 { "F" } else { "T" }.to_owned()
                        }
                        Some(Some(number)) if number.scalar.is_float() && number.to_string().len() > 6 => {
                            short(number.to_f64())
                        }
                        Some(Some(number)) => number.to_string(),
                    } + if moment.is_helper(lane.invocation) { "h" } else { "" };
                }
                self.rows
                    .push((if component == 0 { format!("{indent}{label}") } else { String::new() }, cells));
            }
        }
    }

    fn text(&self) -> String {
        let header = (
            format!("subgroup {}, lane", self.subgroup),
            (0..self.size).map(|lane| lane.to_string()).collect(),
        );
        let rows = || [&header].into_iter().chain(&self.rows);
        let label_width = rows().map(|(label, _)| label.chars().count()).max().unwrap_or(0).min(LABEL_WIDTH);
        let width = rows().flat_map(|(_, cells)| cells).map(String::len).max().unwrap_or(0) + 1;
        let mut text = String::new();
        for (label, cells) in rows() {
            // A label that is too long has its line to itself.
            let (above, label) = if label.chars().count() > label_width {
                (format!("{label}\n"), "")
            } else {
                (String::new(), label.as_str())
            };
            text += &format!(
                "{above}{label:label_width$} {}\n",
                cells.iter().map(|cell| format!("{cell:>width$}")).collect::<String>()
            );
        }
        text.extend((self.left_out > 0).then(|| format!("... and {} more steps\n", self.left_out)));
        text + "\n. inactive   * active   T true   F false   P poison   h helper"
    }
}

fn short(value: f64) -> String {
    if (0.001..100.0).contains(&value.abs()) { format!("{value:.3}") } else { format!("{value:.1e}") }
}
