//! Finds a program whose result depends on what only maximal reconvergence promises.
//!
//! The program is compared with itself on a device that breaks one such promise. So a hazard is a result that
//! really differs, and the order of atomics or a subgroup operation that comes to the same is none.

use lanesim_ir::{Device, Inst, Program, Stage};

use super::Hazard;
use crate::judge::Pair;
use crate::report::list;
use crate::{Error, Options, Place, campaign};

/// The hazards of a program that does not declare maximal reconvergence.
pub(super) fn hazards(program: &Program, options: &Options, trials: u32) -> Result<Vec<Hazard>, Error> {
    let mut found = Vec::new();
    if program.maximal_reconvergence {
        return Ok(found);
    }
    let strict = Device { early_reconvergence: false, helpers_sit_out: false, ..options.device.clone() };
    let promises = [
        (
            "early-reconvergence",
            "the result changes if lanes that leave a loop in different turns run the code before the exit together",
            Device { early_reconvergence: true, ..strict.clone() },
            program.exposed_exits(),
        ),
        (
            "helper-participation",
            "the result changes if helper lanes sit out subgroup operations",
            Device { helpers_sit_out: true, ..strict.clone() },
            with_helpers(program),
        ),
    ];
    let options = Options { trials: Some(trials), ..options.clone() };
    for (kind, headline, loose, suspects) in promises {
        let Some(&first) = suspects.first() else { continue };
        let pair = Pair::new([(program, &strict), (program, &loose)], true)?;
        let Some(shown) = campaign::run(pair, &options, false)?.counterexample else { continue };
        let mut details = vec![("effect", shown.headline)];
        if suspects.len() > 1 {
            let others = suspects[1..].iter().map(|&inst| Place::new(program, inst));
            details.push(("or at", list(others.map(|place| place.source.unwrap_or(place.instruction)))));
        }
        details.push(("remedy", "declare maximal reconvergence, or do not rely on it".to_owned()));
        let lane = shown.lane.as_deref().map_or("some", |lane| lane.trim_start_matches("lane "));
        found.push(Hazard {
            kind,
            headline: headline.to_owned(),
            place: Place::new(program, first),
            lanes: lane.to_owned(),
            subgroup_size: shown.subgroup_size,
            details,
            summary: shown.summary,
        });
    }
    Ok(found)
}

/// The subgroup operations that helpers may sit out.
fn with_helpers(program: &Program) -> Vec<Inst> {
    let insts = program.all_insts().filter(|_| program.stage == Stage::Fragment);
    insts.filter(|&inst| program[inst].op.spans_subgroup()).collect()
}
