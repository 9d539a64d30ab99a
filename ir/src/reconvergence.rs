//! The code that only maximal reconvergence keeps inside its loop.
//!
//! Code from which every path leaves the loop, such as that before a `break`, is on no cycle of the control-flow
//! graph. A device that rejoins lanes early runs it once, after the loop, with the lanes of every turn together.

use crate::{Effect, IdMap, Inst, InstData, Op, Program, Region, Target};

impl Program {
    /// For each region that ends with such code, the position where it starts. Code that lies within another
    /// stretch of the same loop, and a terminator alone, are left out.
    pub fn loop_exits(&self) -> IdMap<Region, Option<usize>> {
        let mut exits = IdMap::default();
        for (_, func) in self.funcs.iter() {
            self.find_exits(func.body, &[], &mut exits);
        }
        exits
    }

    /// The instructions of that code that can tell which lanes run them together.
    pub fn exposed_exits(&self) -> Vec<Inst> {
        let can_tell = |data: &InstData| {
            let is_variable = |value| self.as_constant(value).is_none();
            let needs_uniformity =
                self.handle_operands(data).any(|(position, _)| match data.operands[position].handle() {
                    Some(handle) => !handle.is_marked() && handle.indices.iter().copied().any(is_variable),
                    None => data.operands[position].uses().any(is_variable),
                });
            needs_uniformity
                || data.op == Op::Call
                || matches!(data.op.info().effect, Effect::Lanes | Effect::Subgroup)
        };
        let exits = self.loop_exits();
        let tails =
            self.all_regions().into_iter().filter_map(|region| Some(&self[region].insts[exits[region]?..]));
        tails.flatten().flat_map(|&inst| self.walk_from(inst)).filter(|&inst| can_tell(&self[inst])).collect()
    }

    /// `staying` are the targets around `region` that keep a lane in the innermost loop.
    fn find_exits(&self, region: Region, staying: &[Target], exits: &mut IdMap<Region, Option<usize>>) {
        let insts = &self[region].insts;
        let stays = |&inst: &Inst| {
            self.walk_from(inst)
                .any(|inst| self[inst].target().is_some_and(|target| staying.contains(&target)))
        };
        let start = match staying {
            [] => insts.len(),
            _ => insts.iter().rposition(stays).map_or(0, |last| last + 1),
        };
        exits[region] = (start + 1 < insts.len()).then_some(start);
        for (position, &inst) in insts.iter().enumerate().filter(|(_, inst)| self[**inst].op.is_construct()) {
            let regions = &self[inst].regions;
            let starts = regions.iter().map(|&region| Target::Start(region));
            let inner: Vec<Target> = match self[inst].op {
                Op::Loop => starts.collect(),
                _ if staying.is_empty() || position >= start => Vec::new(),
                _ => staying.iter().copied().chain(starts).chain([Target::After(inst)]).collect(),
            };
            regions.iter().for_each(|&region| self.find_exits(region, &inner, exits));
        }
    }
}
