//! Runs a scenario's programs on a driver.

use lanesim_ir::Stage;
use lanesim_sim::{self as sim, Executable};
use lanesim_vulkan::Driver;

use super::{Trial, sizes};
use crate::scenario::{Replay, Scenario};
use crate::{Error, Options, Verdict, execute};

/// Replays a scenario, then runs each of its programs on the driver with its inputs. The driver must agree with
/// the simulator on each that does not fault. If it could be compared on none, that is not a pass.
pub fn replay(scenario: &Scenario, subgroup_sizes: &[u32], driver: &mut Driver) -> Result<Replay, Error> {
    if scenario.program.stage != Stage::Compute {
        return Err(Error::Unsupported(format!("a {} program on a driver", scenario.program.stage)));
    }
    let mut replay = crate::scenario::replay(scenario, false)?;
    let mut programs = vec![("the program", (scenario.program.clone(), scenario.options.device.clone()))];
    if scenario.after.is_some() || !scenario.passes.is_empty() {
        programs[0].0 = "the original";
        programs.push(("the second program", scenario.last_program()?));
    }
    let mut was_compared = false;
    for size in sizes(driver, subgroup_sizes) {
        for (name, (program, device)) in &programs {
            let executable =
                Executable::new(program, sim::Options { device: device.clone(), ..sim::Options::default() });
            let options = Options { subgroup_sizes: vec![size], ..scenario.options.clone() };
            let inputs = execute(&executable.map_err(Error::input)?, &options);
            let inputs = inputs.map_err(|why| why.placed(scenario.path.display()))?.inputs;
            let trial =
                Trial { device: device.clone(), subgroup_size: Some(size), ..Trial::new(program, &inputs) };
            let comparison = trial.compare(driver)?;
            was_compared |= comparison.verdict() != Verdict::Inconclusive || comparison.compared > 0;
            match comparison.verdict() {
                Verdict::Refuted => replay.failures.push(format!("{name}: {comparison}")),
                _ => {
                    replay.account =
                        format!("{}\n{name}: {comparison}", replay.account.trim_end()).trim_start().to_owned()
                }
            }
        }
    }
    match was_compared || !replay.failures.is_empty() {
        true => Ok(replay),
        false => {
            Err(Error::Unsupported("a scenario with no defined result to compare on a driver".to_owned()))
        }
    }
}
