//! Runs one program once, on whatever inputs are given and random ones for the rest.

use std::time::{Duration, Instant};

use lanesim_sim::{Executable, Inputs, Rule, Run, Settings};

use crate::inputs::{Drawer, Interface, Lessons, Pins, Variety};
use crate::{Error, Options, limits};

/// How often the random inputs are drawn again before a fault is taken to be the program's own.
const REDRAWS: u32 = 24;

/// A run, with what it ran on.
pub struct Execution {
    /// The inputs.
    pub inputs: Inputs,
    /// The settings.
    pub settings: Settings<'static>,
    /// What happened.
    pub run: Run,
    /// How long that took, without drawing or copying the inputs.
    pub time: Duration,
}

/// Runs a program at the first of the options' subgroup sizes. Random inputs that send it out of range are
/// drawn again, more narrowly; no other fault is steered around.
pub fn execute(executable: &Executable, options: &Options) -> Result<Execution, Error> {
    execute_with(executable, &Interface::new(&[executable.program()]), options.clone(), false)
}

/// As [`execute`], with no second copy of the buffers that the program writes. They are empty in the inputs that
/// it gives back, which therefore cannot be run again.
pub fn execute_in_place(executable: &Executable, options: Options) -> Result<Execution, Error> {
    execute_with(executable, &Interface::new(&[executable.program()]), options, true)
}

/// Draws inputs for all of an interface that other programs may share.
pub(crate) fn execute_with(
    executable: &Executable,
    interface: &Interface,
    mut options: Options,
    in_place: bool,
) -> Result<Execution, Error> {
    let program = executable.program();
    let mut pins =
        std::mem::take(&mut options.given).resolve(interface, limits::RUN_BYTES).map_err(Error::Input)?;
    let options = options.suited_to([program]);
    let settings = Settings { subgroup_size: options.sizes()[0], ..Settings::default() };
    let (mut lessons, mut redraws) = (Lessons::default(), 0);
    loop {
        let drawer = Drawer {
            interface,
            lessons: &lessons,
            pins: &pins,
            seed: options.seed,
            subgroup_sizes: options.sizes(),
            variety: Variety::Plain,
        };
        let mut inputs = drawer.trial(0).inputs;
        if pins.cover(&inputs) {
            // Drawing again would change nothing, so the pins need not share the buffers any longer.
            (pins, redraws) = (Pins::default(), REDRAWS);
        }
        let dispatch = match in_place {
            true => executable.bind_in_place(&mut inputs, settings),
            false => executable.bind(&inputs, settings),
        };
        let dispatch = dispatch.map_err(Error::input)?;
        let start = Instant::now();
        let run = dispatch.run(None);
        let time = start.elapsed();
        let is_chance = |rule| {
            use Rule::*;
            matches!(
                rule,
                DescriptorRange | IndexRange(_) | MemoryRange | Address | TexelRange | Arithmetic(_)
            )
        };
        let fault = run.fault.as_ref().filter(|fault| is_chance(fault.rule) && redraws < REDRAWS);
        if !fault.is_some_and(|fault| lessons.learn(program, std::slice::from_ref(fault), &inputs)) {
            return Ok(Execution { inputs, settings, run, time });
        }
        redraws += 1;
    }
}
