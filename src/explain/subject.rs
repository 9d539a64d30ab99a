//! What to explain: one or two programs, and the inputs to run them on.

use lanesim::ir::{Device, Program};
use lanesim::sim::{self, Executable, Inputs};
use lanesim::{Counterexample, Error, IndexInput, Options, Referee};

pub struct Subject {
    pub title: String,
    /// A few sentences of introduction.
    pub about: String,
    /// The original, then the second program if there is one, each with its device.
    pub programs: Vec<(Program, Device)>,
    /// Whether the second program came from passes.
    pub is_lowering: bool,
    /// What compares the two.
    pub referee: Option<Referee>,
    pub inputs: Inputs,
    pub subgroup_size: u32,
    /// What else the reader should know.
    pub notes: Vec<String>,
}

/// What the user has asked for.
pub struct Request {
    pub title: String,
    pub about: String,
    pub programs: Vec<(Program, Device)>,
    pub is_lowering: bool,
    pub options: Options,
}

fn referee(programs: &[(Program, Device)], exact: bool) -> Result<Option<Referee>, Error> {
    let [before, after] = programs else { return Ok(None) };
    Referee::new([before, after].map(|(program, device)| (program, device)), exact).map(Some)
}

impl Subject {
    /// Draws whatever inputs are not given, and runs at the first of the options' subgroup sizes.
    pub fn new(Request { title, about, programs, is_lowering, mut options }: Request) -> Result<Self, Error> {
        let (original, device) = &programs[0];
        let payload = programs.iter().find_map(|(program, _)| program.kernel.payload.as_ref());
        let narrowest = payload.and_then(|payload| payload.widths.first().copied()).unwrap_or(8);
        let subgroup_size = options.subgroup_sizes.first().copied().unwrap_or(narrowest);
        options.subgroup_sizes = vec![subgroup_size];
        if original.stage.has_workgroups() {
            options.given.groups.get_or_insert([1; 3]);
        }
        let referee = referee(&programs, options.exact)?;
        let inputs = match &referee {
            Some(referee) => referee.draw(&options)?,
            None => {
                let built =
                    Executable::new(original, sim::Options { device: device.clone(), ..Default::default() });
                lanesim::execute(&built.map_err(|why| Error::Input(why.to_string()))?, &options)?.inputs
            }
        };
        Ok(Self { title, about, programs, is_lowering, referee, inputs, subgroup_size, notes: Vec::new() })
    }

    pub fn counterexample(found: &Counterexample, is_lowering: bool) -> Result<Self, Error> {
        Ok(Self {
            title: found
                .pass
                .as_ref()
                .map_or("A counterexample".to_owned(), |pass| format!("A counterexample to {pass}")),
            about: "These are the smallest inputs that the checker found on which the two programs differ."
                .to_owned(),
            programs: found.programs.to_vec(),
            is_lowering,
            referee: referee(&found.programs, found.exact)?,
            inputs: found.inputs.clone(),
            subgroup_size: found.subgroup_size,
            notes: Vec::new(),
        })
    }

    /// The inputs that choose the original's descriptors.
    pub fn index_inputs(&self) -> Vec<IndexInput> {
        IndexInput::find(&self.programs[0].0, &self.inputs)
    }

    /// Gives each of those inputs one of the lists. The last list serves any that are left over.
    pub fn set_indices(&mut self, lists: &[Vec<u32>]) -> Result<(), Error> {
        let Some(last) = lists.last() else { return Ok(()) };
        let (inputs, wrong) = (self.index_inputs(), |why: String| Error::Input(format!("--indices: {why}")));
        if inputs.is_empty() {
            return Err(wrong(
                "no descriptor index here comes from an integer input or a buffer's array".to_owned(),
            ));
        }
        if lists.len() > inputs.len() {
            let names = inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ");
            return Err(wrong(format!(
                "there are {} lists, but indices come only from {names}",
                lists.len()
            )));
        }
        for (input, list) in inputs.iter().zip(lists.iter().chain(std::iter::repeat(last))) {
            let IndexInput { name, range, stride, .. } = input;
            if let Some(index) = list.iter().find(|&index| index >= range) {
                return Err(wrong(format!("{index} is too large: {name} chooses among {range} descriptors")));
            }
            input.set(&mut self.inputs, list);
            self.notes
                .extend((*stride > 1).then(|| format!("{name} is flat, so each index stands for a quad.")));
        }
        Ok(())
    }
}
