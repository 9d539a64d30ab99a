//! Runs compute scripts in AmberScript, the language of the Vulkan conformance tests.
//!
//! A script passes if every `RUN` is free of faults and every `EXPECT` holds, at each subgroup size. What cannot be
//! run is an [`Error::Unsupported`] that names it, and never a pass.

mod bind;
mod data;
mod expect;
mod layout;
mod pipeline;
mod script;
mod shader;
mod words;

use std::collections::BTreeMap;
use std::path::Path;

use lanesim_sim::{self as sim, Cells, Contents, Destination, Executable, Inputs, Rule, Settings};
use lanesim_vulkan::{Driver, Module};

use self::data::Data;
use self::pipeline::{Pipeline, RequiredSize};
use self::script::{Action, Command, Name, Script};
use self::words::Words;
use crate::driver::{self, Trial};
use crate::judge::run_without_races;
use crate::load::read_text;
use crate::scenario::Replay;
use crate::{Error, Interface, Options, Verdict, describe_fault};

/// Runs a script at each of `subgroup_sizes`, or at every size from 4 to 128 if there are none.
///
/// With a driver, the default is the driver's size. Each `RUN` must then agree with the simulator, and the
/// expectations are checked on what the driver wrote.
pub fn replay(path: &Path, subgroup_sizes: &[u32], mut driver: Option<&mut Driver>) -> Result<Replay, Error> {
    let source = read_text(path)?;
    if !source.starts_with("#!amber") {
        return Err(Error::Unsupported("VkScript".to_owned()));
    }
    let script = Script::parse(&mut Words::new(path, &source))?;
    let compile = |pipeline| Compiled::new(pipeline, &script).map_err(|why| why.placed(path.display()));
    let compiled: Vec<Compiled> = script.pipelines.items.iter().map(compile).collect::<Result<_, _>>()?;
    let options = Options { subgroup_sizes: subgroup_sizes.to_vec(), ..Options::default() };
    let sizes =
        driver.as_ref().map_or(options.sizes().to_vec(), |driver| driver::sizes(driver, subgroup_sizes));
    let (mut failures, mut counts) = (Vec::new(), [0; 2]);
    for &size in &sizes {
        let (buffers, driver) = (script.buffers.items.clone(), driver.as_deref_mut());
        let mut state = State { script: &script, compiled: &compiled, buffers, size, driver, counts: [0; 2] };
        let line = |position| source[..position].matches('\n').count() + 1;
        match state.run_all(&script.commands) {
            Ok(()) => counts = state.counts,
            Err((at, Stop::Failed(why))) => {
                failures.push(format!("line {}, at subgroup size {size}: {why}", line(at)));
                break;
            }
            Err((at, Stop::Error(why))) => {
                return Err(why.placed(format!("{}:{}", path.display(), line(at))));
            }
        }
    }
    let account = match counts {
        _ if !failures.is_empty() => String::new(),
        [0, 0] => return Err(Error::in_file(path, "the script has no `RUN` and no `EXPECT`")),
        [runs, expectations] => {
            format!("{runs} runs and {expectations} expectations at subgroup sizes {sizes:?}")
        }
    };
    Ok(Replay { failures, account, blessed: false })
}

/// A pipeline that is ready to run.
struct Compiled {
    module: Module,
    executable: Executable,
    interface: Interface,
}

impl Compiled {
    fn new(pipeline: &Pipeline, script: &Script<'_>) -> Result<Self, Error> {
        let shader = &script.shaders.items[pipeline.shader.map_or(0, |name| name.0)];
        let bytes = shader.compile(&pipeline.options, &script.files)?;
        let mut program = lanesim_spirv::import(&bytes, &pipeline.options)
            .map_err(|why| Error::from(why).placed(format!("shader `{}`", shader.name)))?;
        if program.stage != lanesim_ir::Stage::Compute {
            return Err(Error::Input(format!("shader `{}` is not a compute shader", shader.name)));
        }
        program.files.iter_mut().take(1).for_each(|file| file.name = shader.name.to_owned());
        pipeline.settle_formats(&mut program, &script.buffers.items)?;
        let executable = Executable::new(&program, sim::Options { races: true, ..sim::Options::default() });
        Ok(Self {
            module: Module::new(&bytes, &pipeline.options)?,
            executable: executable.map_err(Error::input)?,
            interface: Interface::new(&[&program]),
        })
    }
}

/// Why a script ends early.
enum Stop {
    Failed(String),
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// One pass through a script.
struct State<'a> {
    script: &'a Script<'a>,
    compiled: &'a [Compiled],
    buffers: Vec<Data>,
    size: u32,
    driver: Option<&'a mut Driver>,
    /// How many runs and expectations there have been.
    counts: [u64; 2],
}

impl State<'_> {
    /// Stops at the first command that fails, and gives its position.
    fn run_all(&mut self, commands: &[Command]) -> Result<(), (usize, Stop)> {
        for Command { position, action } in commands {
            match *action {
                Action::Repeat(count, ref body) => (0..count).try_for_each(|_| self.run_all(body))?,
                Action::Copy { from, to } => self.buffers[to.0] = self.buffers[from.0].clone(),
                Action::Run(pipeline, groups) => {
                    self.counts[0] += 1;
                    self.run(pipeline, groups).map_err(|stop| (*position, stop))?;
                }
                Action::Expect(buffer, ref expectation) => {
                    self.counts[1] += 1;
                    let failed =
                        |why| Stop::Failed(format!("`{}`: {why}", self.script.buffers.names[buffer.0]));
                    let met = expectation.check(&self.buffers[buffer.0], &self.buffers);
                    met.map_err(|why| (*position, failed(why)))?;
                    if expectation.compares_undefined(&self.buffers[buffer.0], &self.buffers) {
                        let feature = "expecting two undefined values to be equal".to_owned();
                        return Err((*position, Error::Unsupported(feature).into()));
                    }
                }
            }
        }
        Ok(())
    }

    fn run(&mut self, name: Name, groups: [u32; 3]) -> Result<(), Stop> {
        if groups.contains(&0) {
            return Ok(());
        }
        // Inputs cannot hold poison. So what an earlier run left undefined is tried with two values, and whatever
        // comes out different is undefined in its turn.
        let mut other =
            self.buffers.iter().any(|data| data.undefined.contains(&true)).then(|| self.buffers.clone());
        for data in other.iter_mut().flatten() {
            let undefined = data.bytes.iter_mut().zip(&data.undefined).filter(|(_, undefined)| **undefined);
            undefined.for_each(|(byte, _)| *byte = !*byte);
        }
        let mut buffers = std::mem::take(&mut self.buffers);
        self.dispatch(name, groups, &mut buffers)?;
        if let Some(mut other) = other {
            self.dispatch(name, groups, &mut other)?;
            for (data, other) in buffers.iter_mut().zip(other) {
                for (at, undefined) in data.undefined.iter_mut().enumerate() {
                    *undefined |= other.undefined[at] || other.bytes[at] != data.bytes[at];
                }
            }
        }
        self.buffers = buffers;
        Ok(())
    }

    fn dispatch(&mut self, name: Name, groups: [u32; 3], buffers: &mut [Data]) -> Result<(), Stop> {
        let (pipeline, compiled) = (&self.script.pipelines.items[name.0], &self.compiled[name.0]);
        let inputs = Inputs { groups, ..pipeline.inputs(&compiled.interface, self.script, buffers)? };
        let [least, greatest] = self.driver.as_ref().map_or([4, 128], |driver| driver.info().subgroup_sizes);
        let size = match pipeline.required_size {
            None => self.size,
            Some(RequiredSize::Least) => least,
            Some(RequiredSize::Greatest) => greatest,
            Some(RequiredSize::Exactly(size)) => size,
        };
        let written = self.execute(compiled, &inputs, size)?;
        Ok(pipeline.store(&compiled.interface, &written, buffers)?)
    }

    fn execute(
        &mut self,
        compiled: &Compiled,
        inputs: &Inputs,
        subgroup_size: u32,
    ) -> Result<BTreeMap<Destination, Contents>, Stop> {
        let program = compiled.executable.program();
        // Drivers check only against the end of a buffer, and some scripts count on that.
        let stop = |rule: Option<Rule>, why: String| match rule {
            Some(Rule::IndexRange(_)) => {
                Error::Unsupported("an index past the end of a declared array or vector".to_owned()).into()
            }
            _ => Stop::Failed(why),
        };
        if let Some(driver) = &mut self.driver {
            let trial = Trial {
                module: Some(&compiled.module),
                subgroup_size: Some(subgroup_size),
                ..Trial::new(program, inputs)
            };
            let report = trial.compare(driver)?;
            return match report.verdict() {
                Verdict::Refuted => Err(Stop::Failed(report.to_string())),
                _ if report.fault.is_some() => {
                    Err(stop(report.fault.as_ref().map(|fault| fault.0), report.to_string()))
                }
                _ => Ok(report.written),
            };
        }
        let settings = Settings { subgroup_size, ..Settings::default() };
        let (run, _) = run_without_races(&compiled.executable, inputs, settings, &mut Cells::default())?;
        run.fault
            .map_or(Ok(run.written), |fault| Err(stop(Some(fault.rule), describe_fault(program, &fault))))
    }
}
