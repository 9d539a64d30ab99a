//! Turns a refuting trial into an account of it, by running it again under an observer.

use lanesim_ir::text::Listing;
use lanesim_ir::{Def, Device, Inst, Number, Op, Program, Value};
use lanesim_sim::{
    Cells, Destination, Executable, Fault, Inputs, LaneId, Moment, Phase, Rule, Run, Settings,
};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Error;
use crate::inputs::{Interface, Spot, Trial};
use crate::judge::{Finding, Outcome, Pair};
use crate::observed::{Difference, Observed};
use crate::report::{describe_lanes, locate, summarise};

/// An instruction, as a report shows it.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    /// Its text.
    pub instruction: String,
    /// The file and line that it came from.
    pub source: Option<String>,
    /// The text of that line.
    pub line: Option<String>,
    /// Its handle.
    #[serde(skip)]
    pub inst: Inst,
}

impl Place {
    pub(crate) fn new(program: &Program, inst: Inst) -> Self {
        let line = program.source_of(inst).and_then(|(_, _, text)| text).map(str::to_owned);
        Self {
            instruction: Listing::new(program).inst(inst).to_owned(),
            source: locate(program, inst),
            line,
            inst,
        }
    }
}

/// An input on which the second program does what the original does not allow.
#[derive(Clone, Debug, Serialize)]
pub struct Counterexample {
    /// The kind of failure: `value`, `poison`, `discard`, or the name of the rule that is broken.
    pub reason: &'static str,
    /// The failure, in a line.
    pub headline: String,
    /// In a check, the first pass whose output fails.
    pub pass: Option<String>,
    /// The subgroup size.
    pub subgroup_size: u32,
    /// The lane that goes wrong, as `lane 1 of subgroup 0`.
    pub lane: Option<String>,
    /// The same lane, as numbers.
    #[serde(skip)]
    pub lane_id: Option<LaneId>,
    /// The output or the word of memory in which that shows.
    pub result: Option<String>,
    /// What the original leaves there.
    pub expected: Option<String>,
    /// What the second program does.
    pub actual: Option<String>,
    /// The instruction of the second program that is behind it.
    pub place: Option<Place>,
    /// Further facts, each with a label.
    pub details: Vec<(&'static str, String)>,
    /// The inputs that matter, a line for each.
    pub summary: Vec<String>,
    /// All of the shrunk inputs.
    #[serde(skip)]
    pub inputs: Inputs,
    /// The original and the second program, each with its device.
    #[serde(skip)]
    pub programs: [(Program, Device); 2],
    /// Whether floats were compared bit for bit.
    #[serde(skip)]
    pub exact: bool,
}

pub(crate) fn show(number: Option<Number>) -> String {
    number.map_or("poison".to_owned(), |number| number.to_string())
}

pub(crate) fn result_name(interface: &Interface, inputs: &Inputs, spot: Spot) -> String {
    let extent = match spot.destination {
        Destination::Item(resource, item) => inputs.buffers[&resource].items[item as usize].extent,
        Destination::Output(_) => None,
    };
    interface.spot_name(spot, extent.map(|extent| extent.size))
}

/// The trial, ready to run again.
struct Rerun<'a> {
    pair: &'a Pair,
    trial: &'a Trial,
    settings: Settings<'a>,
}

impl Counterexample {
    pub(crate) fn new(pair: &Pair, trial: Trial, finding: &Finding) -> Result<Self, Error> {
        let mut racy = Cells::default();
        let (before, _) = pair.run_original(&trial, &mut racy)?;
        let settings =
            Settings { racy: Some(&racy), step_limit: Pair::patience(&before), ..pair.settings(&trial) };
        let rerun = Rerun { pair, trial: &trial, settings };
        let mut found = Self {
            reason: finding.reason(),
            headline: String::new(),
            pass: None,
            subgroup_size: trial.subgroup_size,
            lane: None,
            lane_id: None,
            result: None,
            expected: None,
            actual: None,
            place: None,
            details: Vec::new(),
            summary: summarise(&pair.interface, &trial.inputs),
            inputs: trial.inputs.clone(),
            programs: pair
                .executables
                .each_ref()
                .map(|built| (built.program().clone(), built.options().device.clone())),
            exact: pair.exact,
        };
        let before = Observed { run: &before, inputs: &trial.inputs };
        match *finding {
            Finding::Fault(ref fault) => found.explain_fault(&rerun, before, fault)?,
            Finding::Differs { difference: Difference::At(spot), values } => {
                found.explain_value(&rerun, spot, values)?
            }
            Finding::Differs { difference: Difference::Discard(invocation), .. } => {
                found.explain_discard(&rerun, before, invocation)?
            }
        }
        found.lane = found.lane_id.map(|lane| lane.to_string());
        Ok(found)
    }

    /// Whether these inputs refute another pair too.
    pub(crate) fn refutes(&self, mut pair: Pair) -> bool {
        if self.programs[0].1.robust_image_access {
            pair.make_images_robust();
        }
        let trial = Trial { subgroup_size: self.subgroup_size, inputs: self.inputs.clone() };
        pair.judge(&trial).is_ok_and(|judgement| matches!(judgement.outcome, Outcome::Refuted(_)))
    }

    fn show_values(&mut self, interface: &Interface, spot: Spot, expected: Option<Number>, actual: String) {
        self.result = Some(result_name(interface, &self.inputs, spot));
        (self.expected, self.actual) = (Some(show(expected)), Some(actual));
    }

    fn explain_value(
        &mut self,
        rerun: &Rerun<'_>,
        spot: Spot,
        [expected, actual]: [Option<Number>; 2],
    ) -> Result<(), Error> {
        self.show_values(&rerun.pair.interface, spot, expected, show(actual));
        let result = self.result.clone().unwrap_or_default();
        self.headline = format!("{result} is {}, where the original gives {}", show(actual), show(expected));
        let traced = [0, 1].map(|which| rerun.pair.variant(which, |options| options.trace = true));
        let writers = [rerun.last_writer(&traced[0], spot)?, rerun.last_writer(&traced[1], spot)?];
        let programs = traced.each_ref().map(Executable::program);
        let Some((lane, _)) = writers[1].or(writers[0]) else { return Ok(()) };
        self.lane_id = Some(lane);
        let Some((_, store)) = writers[1] else {
            let original = writers[0].map(|(_, store)| Place::new(programs[0], store).instruction);
            self.details.push((
                "never written",
                format!("the original writes it with `{}`", original.unwrap_or_default()),
            ));
            return Ok(());
        };
        self.place = Some(Place::new(programs[1], store));
        if let Some((inst, values)) = rerun.first_departure(&traced, lane.invocation)? {
            let stored = self.place.replace(Place::new(programs[1], inst));
            self.details
                .push(("it gives", format!("{}, where the original's gives {}", values[1], values[0])));
            self.details.extend(stored.map(|stored| ("stored by", stored.instruction)));
        }
        Ok(())
    }

    fn explain_discard(
        &mut self,
        rerun: &Rerun<'_>,
        before: Observed<'_>,
        invocation: u64,
    ) -> Result<(), Error> {
        let was_discarded = before.is_discarded(invocation);
        let fate = |is_discarded| if is_discarded { "discarded" } else { "kept" }.to_owned();
        (self.expected, self.actual) = (Some(fate(was_discarded)), Some(fate(!was_discarded)));
        self.headline = format!(
            "a lane is {} that the original {}",
            fate(!was_discarded),
            if was_discarded { "discards" } else { "keeps" }
        );
        self.lane_id = Some(before.run.geometry.lane_of(invocation));
        let (traced, mut discard) =
            (rerun.pair.variant(usize::from(!was_discarded), |options| options.trace = true), None);
        rerun.observe(&traced, |moment| {
            let is_discard = matches!(traced.program()[moment.inst()].op, Op::Demote | Op::Terminate);
            discard = discard.or((is_discard && moment.is_active(invocation)).then_some(moment.inst()));
        })?;
        self.place = discard.map(|inst| Place::new(traced.program(), inst));
        Ok(())
    }

    fn explain_fault(&mut self, rerun: &Rerun<'_>, before: Observed<'_>, fault: &Fault) -> Result<(), Error> {
        let (interface, program) = (&rerun.pair.interface, rerun.pair.executables[1].program());
        (self.headline, self.place) = (fault.rule.to_string(), Some(Place::new(program, fault.inst)));
        self.details.push(("lanes", describe_lanes(fault)));
        let Some(&(mut lane, _)) = fault
            .lanes
            .get(usize::from(matches!(fault.rule, Rule::DivergentHandle { .. })))
            .or(fault.lanes.first())
        else {
            return Ok(());
        };
        if let Rule::Race { inst, .. } = fault.rule {
            self.details.push(("races with", Place::new(program, inst).instruction));
        } else if let Rule::DivergentHandle { .. } = fault.rule
            && let Some((spot, [expected, actual])) = rerun.pair.symptom(rerun.trial)
        {
            let actual =
                format!("{} on hardware, where every lane uses the first lane's handle", show(actual));
            self.show_values(interface, spot, expected, actual);
            lane = rerun.last_writer(rerun.pair.on_hardware(), spot)?.map_or(lane, |(writer, _)| writer);
        }
        self.lane_id = Some(lane);
        if self.result.is_none() && !matches!(fault.rule, Rule::Race { .. }) {
            let (traced, mut written) = (rerun.pair.variant(0, |options| options.trace = true), Vec::new());
            rerun.observe(&traced, |moment| written.extend(moment.written(lane.invocation)))?;
            let mut spots =
                written.iter().map(|access| interface.spot(access.destination, access.bytes.start));
            if let Some(spot) = spots.find(|&spot| before.read(spot).is_some()) {
                let actual = if fault.rule == Rule::Hang {
                    "nothing: the lane never finishes"
                } else {
                    "anything: the behaviour is undefined"
                };
                self.show_values(interface, spot, before.read(spot), actual.to_owned());
            }
        }
        Ok(())
    }
}

impl Rerun<'_> {
    fn observe(&self, traced: &Executable, mut observer: impl FnMut(&Moment<'_>)) -> Result<Run, Error> {
        Ok(traced.bind(&self.trial.inputs, self.settings).map_err(Error::input)?.run(Some(&mut observer)))
    }

    fn last_writer(&self, traced: &Executable, spot: Spot) -> Result<Option<(LaneId, Inst)>, Error> {
        let mut writer = None;
        self.observe(traced, |moment| {
            for lane in moment.lanes().take_while(|_| moment.phase() == Phase::Write) {
                let access = moment.written(lane.invocation);
                if access.is_some_and(|access| {
                    access.destination == spot.destination && access.bytes.contains(&spot.byte)
                }) {
                    writer = Some((lane, moment.inst()));
                }
            }
        })?;
        Ok(writer)
    }

    /// The first instruction that both programs have and that gives one invocation different results, with those.
    fn first_departure(
        &self,
        traced: &[Executable; 2],
        invocation: u64,
    ) -> Result<Option<(Inst, [String; 2])>, Error> {
        /// More results than this are not kept, so that a long loop cannot fill the memory.
        const MOST: usize = 1 << 18;
        type Results = Vec<(Value, Vec<Option<Number>>)>;
        let programs = traced.each_ref().map(Executable::program);
        let results = |which: usize| {
            let mut results = Results::new();
            self.observe(&traced[which], |moment| {
                let data = &programs[which][moment.inst()];
                // A pass keeps the handles of what it does not replace; unrelated programs share one by chance alone.
                let is_shared = programs[1 - which].get(moment.inst()).is_some_and(|other| {
                    (other.op, &other.results, other.source) == (data.op, &data.results, data.source)
                        && data.results.iter().all(|&result| programs[0][result] == programs[1][result])
                });
                if let (Some(&result), true) = (data.results.first(), is_shared && results.len() < MOST) {
                    results.extend(moment.value(result, invocation).map(|value| (result, value)));
                }
            })?;
            Ok::<_, Error>(results)
        };
        let mut expected: FxHashMap<Value, std::collections::VecDeque<_>> = FxHashMap::default();
        results(0)?
            .into_iter()
            .for_each(|(result, value)| expected.entry(result).or_default().push_back(value));
        let departure = results(1)?.into_iter().find_map(|(result, found)| {
            let expected = expected.get_mut(&result)?.pop_front()?;
            let Def::Result(inst) = programs[1][result].def else { return None };
            let differs = expected
                .iter()
                .zip(&found)
                .any(|(&expected, &found)| !crate::observed::allows(expected, found));
            differs.then(|| (inst, [expected, found].map(|value| show_vector(&value))))
        });
        Ok(departure)
    }
}

fn show_vector(components: &[Option<Number>]) -> String {
    let text = components.iter().copied().map(show).collect::<Vec<_>>().join(", ");
    if components.len() == 1 { text } else { format!("({text})") }
}
