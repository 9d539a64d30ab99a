//! Runs a subject, and gathers all that the views show of it.
//!
//! The first case is the one that was asked for. [`Story::vary`] adds the same programs on other patterns of
//! indices and at other subgroup sizes, since a page has no engine and can only switch between recorded runs.

use lanesim::ir::Stage;
use lanesim::sim::{Counters, Geometry, Inputs, Presence, Settings, limits};
use lanesim::{Error, IndexInput, Ruling};

use super::code::Code;
use super::pictures::Tile;
use super::record::{BUDGET, Focus, record};
use super::subject::Subject;
use super::trace::{Lanes, Trace, set_of};

/// The weight of all the cases' traces together, past which no more are added.
const VARIED_BUDGET: usize = 4 * BUDGET;
/// The most invocations of a run that is worth repeating for each point of a plot.
const VARIED_INVOCATIONS: u64 = 4096;
/// The most points on one line of the plot.
const POINTS: u32 = 16;

/// Each pattern's name, and the index that it gives a lane.
type Pattern = (&'static str, fn(u32) -> u32);
const PATTERNS: [Pattern; 4] = [
    ("All the same", |_| 0),
    ("Two values", |lane| lane.count_ones() % 2),
    ("One per quad", |lane| lane / 4),
    ("Counting up", |lane| lane),
];

/// One run of each program, on the same inputs.
pub struct Case {
    pub pattern: &'static str,
    pub focus: Focus,
    /// The lanes of the subgroup that hold an invocation.
    pub present: Lanes,
    /// One for each program.
    pub traces: Vec<Trace>,
    /// With two programs, what the checker makes of these inputs.
    pub ruling: Option<Ruling>,
    /// The lanes that are known to go wrong.
    pub wrong: Lanes,
    pub tile: Option<Tile>,
}

impl Case {
    /// The trace of the last program, which is the one that the views open with.
    pub fn trace(&self) -> &Trace {
        &self.traces[self.traces.len() - 1]
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.ruling, Some(Ruling::Refuted(_))) || self.trace().fault.is_some()
    }

    /// The lane that the checker or the fault names.
    pub fn first_wrong_lane(&self) -> Option<u32> {
        let named = match &self.ruling {
            Some(Ruling::Refuted(found)) => found.lane_id.map(|id| id.lane),
            _ => None,
        };
        named.or((self.wrong != 0).then(|| self.wrong.trailing_zeros()))
    }

    fn weight(&self) -> usize {
        self.traces.iter().map(Trace::weight).sum()
    }
}

/// What the last program costs a subgroup whose lanes have so many distinct indices.
pub struct Cost {
    pub size: u32,
    pub distinct: u32,
    pub counters: Counters,
}

pub struct Story<'a> {
    pub subject: &'a Subject,
    pub codes: Vec<Code<'a>>,
    pub cases: Vec<Case>,
    pub costs: Vec<Cost>,
    /// What was left out, and what else the reader should know.
    pub notes: Vec<String>,
}

impl<'a> Story<'a> {
    pub fn new(subject: &'a Subject) -> Result<Self, Error> {
        let labels = match (subject.programs.len(), subject.is_lowering) {
            (1, _) => &["Program"][..],
            (_, true) => &["Original", "Lowered"],
            (_, false) => &["Before", "After"],
        };
        let codes = labels.iter().zip(&subject.programs).map(|(label, program)| Code::new(label, program));
        let (codes, notes) = (codes.collect::<Result<_, _>>()?, subject.notes.clone());
        let mut story = Self { subject, codes, cases: Vec::new(), costs: Vec::new(), notes };
        story.cases.push(story.case("As given", &subject.inputs, subject.subgroup_size)?);
        Ok(story)
    }

    /// The last program.
    pub fn code(&self) -> &Code<'a> {
        &self.codes[self.codes.len() - 1]
    }

    pub fn has_quads(&self) -> bool {
        self.code().program.stage == Stage::Fragment
    }

    fn geometry(&self, inputs: &Inputs, size: u32) -> Result<Geometry, Error> {
        Geometry::new(self.code().program, inputs, size).map_err(|why| Error::Input(why.to_string()))
    }

    /// The subgroup in which something goes wrong, or else the first that has an invocation.
    fn focus(&self, inputs: &Inputs, size: u32, ruling: Option<&Ruling>) -> Result<Focus, Error> {
        let geometry = self.geometry(inputs, size)?;
        if let Some(Ruling::Refuted(found)) = ruling
            && let Some(id) = found.lane_id
        {
            let inst = found.place.as_ref().filter(|place| {
                self.code().lines[place.inst].is_some()
                    && self.code().listing.inst(place.inst) == place.instruction
            });
            let suspect = inst.map(|place| (place.inst, id.lane));
            return Ok(Focus { suspect, ..Focus::on(&geometry, id.invocation, size) });
        }
        let settings = Settings { subgroup_size: size, ..Settings::default() };
        let run = self.code().strict.run(inputs, settings).map_err(|why| Error::Input(why.to_string()))?;
        let at_fault = run.fault.and_then(|fault| Some(fault.lanes.first()?.0.invocation));
        let first = inputs.lanes.iter().position(|&lane| lane != Presence::Absent).unwrap_or(0);
        Ok(Focus::on(&geometry, at_fault.unwrap_or(first as u64), size))
    }

    fn case(&self, pattern: &'static str, inputs: &Inputs, size: u32) -> Result<Case, Error> {
        let referee = self.subject.referee.as_ref();
        let ruling = referee.map(|referee| referee.judge(inputs, size)).transpose()?;
        let focus = self.focus(inputs, size, ruling.as_ref())?;
        let recorded = self.codes.iter().enumerate().map(|(which, code)| {
            let suspect = focus.suspect.filter(|_| which > 0);
            record(code, inputs, Focus { suspect, ..focus }, BUDGET)
        });
        let (traces, runs): (Vec<_>, Vec<_>) = recorded.collect::<Result<_, _>>()?;
        let (mut differing, mut named) = (Vec::new(), Vec::new());
        if let (Some(referee), Some(Ruling::Refuted(found))) = (referee, &ruling) {
            named.extend(found.lane_id);
            if runs[1].fault.is_none() {
                differing = referee.differing(inputs, [&runs[0], &runs[1]]);
            }
        }
        let (geometry, last) = (&runs[0].geometry, runs.len() - 1);
        // After a divergent handle the lanes that are wrong are those whose results are, if that is known.
        let at_fault =
            traces[last].fault.iter().filter(|_| differing.is_empty()).flat_map(|fault| &fault.lanes);
        let ids = differing.iter().map(|&invocation| geometry.lane_of(invocation)).chain(named);
        let wrong = ids.chain(at_fault.map(|&(id, _)| id)).filter(|id| id.subgroup == focus.subgroup);
        let is_present = |&lane: &u32| {
            let invocation = focus.first + u64::from(lane);
            invocation < geometry.invocations()
                && geometry.lane_of(invocation).subgroup == focus.subgroup
                && inputs.lanes.get(invocation as usize) != Some(&Presence::Absent)
        };
        Ok(Case {
            pattern,
            focus,
            present: set_of((0..size).filter(is_present)),
            wrong: set_of(wrong.map(|id| id.lane)),
            tile: Tile::new(self.codes[0].program, inputs, &runs, &differing, focus, ruling.as_ref()),
            traces,
            ruling,
        })
    }

    /// Adds the other patterns and sizes, and the costs, as far as the budget goes.
    pub fn vary(&mut self) -> Result<(), Error> {
        let (given, asked) = (&self.subject.inputs, self.subject.subgroup_size);
        let invocations = self.geometry(given, asked)?.invocations();
        let is_long = |trace: &Trace| trace.length > trace.steps.len() as u64;
        if self.cases[0].traces.iter().any(is_long) || invocations > VARIED_INVOCATIONS {
            self.notes.push("The run is long, so other indices and subgroup sizes are left out.".to_owned());
            return Ok(());
        }
        let program = self.code().program;
        let widest = match program.stage.has_workgroups() {
            true => program.workgroup_size.iter().product(),
            false => invocations as u32,
        };
        let sizes = (0..=limits::SUBGROUP_SIZE.ilog2()).map(|power| 1 << power);
        let is_useful = |&size: &u32| {
            size == asked || ((4..=widest).contains(&size) && self.geometry(given, size).is_ok())
        };
        let (sizes, sources): (Vec<u32>, _) =
            (sizes.filter(is_useful).collect(), self.subject.index_inputs());
        let mut spent = self.cases[0].weight();
        for &size in &sizes {
            let patterns = PATTERNS.iter().filter(|_| !sources.is_empty());
            let others = patterns.map(|&(name, index)| (name, with_indices(given, &sources, size, index)));
            let own = (size != asked).then(|| (self.cases[0].pattern, given.clone()));
            for (name, inputs) in own.into_iter().chain(others) {
                let case = self.case(name, &inputs, size)?;
                spent += case.weight();
                if spent > VARIED_BUDGET || case.traces.iter().any(is_long) {
                    self.notes.push(
                        "Some indices and subgroup sizes are left out, to keep the page small.".to_owned(),
                    );
                    return Ok(());
                }
                self.cases.push(case);
            }
            self.measure(&sources, size)?;
        }
        Ok(())
    }

    fn measure(&mut self, sources: &[IndexInput], size: u32) -> Result<(), Error> {
        let most = sources.iter().map(|source| source.range.min(size / source.stride)).max().unwrap_or(0);
        let mut counts: Vec<u32> =
            (0..POINTS).map(|point| 1 + point * most.saturating_sub(1) / (POINTS - 1)).collect();
        counts.dedup();
        for distinct in counts.into_iter().filter(|_| most > 1) {
            let mut inputs = self.subject.inputs.clone();
            for source in sources {
                let values = (0..size.div_ceil(source.stride)).map(|at| at % distinct % source.range.max(1));
                source.set(&mut inputs, &values.collect::<Vec<_>>());
            }
            let focus = Focus::on(&self.geometry(&inputs, size)?, 0, size);
            let (Trace { counters, fault, .. }, run) = record(self.code(), &inputs, focus, 0)?;
            self.costs.extend((fault.is_none() && run.fault.is_none()).then_some(Cost {
                size,
                distinct,
                counters,
            }));
        }
        Ok(())
    }
}

/// `given`, with a pattern of indices in each subgroup.
fn with_indices(given: &Inputs, sources: &[IndexInput], size: u32, index: fn(u32) -> u32) -> Inputs {
    let mut inputs = given.clone();
    for source in sources {
        // Where a quad shares its value, patterns that differ within a quad go by quads instead.
        let step = if index(1) == index(0) { source.stride } else { 1 };
        let values = (0..size.div_ceil(source.stride)).map(|at| index(at * step) % source.range.max(1));
        source.set(&mut inputs, &values.collect::<Vec<_>>());
    }
    inputs
}
