//! What a device without maximal reconvergence may do: rejoin lanes early, and leave helpers out.
//!
//! Both are compiled in only when the device asks for them, and never into a program that declares
//! `maximal_reconvergence`.

use lanesim_ir::{Inst, Pure, Scalar, Stage, Value};
use rustc_hash::FxHashSet;

use super::control::Landing;
use super::{Compiler, Words};
use crate::code::{Cluster, Kind, Preset, Span};
use crate::machine::combiner_for;
use crate::rows::RowId;

/// Code on the way out of a loop, whose lanes wait until the loop has ended.
pub(super) struct Postponed<'a> {
    insts: &'a [Inst],
    landing: Landing,
    /// The values that it uses, with the rows that hold each lane's from the turn in which it left.
    kept: Vec<(Value, Words)>,
}

impl<'a> Compiler<'a> {
    /// Parks the active lanes, with all that `insts` will need, until the innermost loop has ended.
    pub(super) fn postpone(&mut self, insts: &'a [Inst]) {
        let program = self.program;
        let all = || insts.iter().flat_map(|&inst| program.walk_from(inst)).map(|inst| &program[inst]);
        let params = all().flat_map(|data| &data.regions).flat_map(|&region| &program[region].params);
        let mut seen: FxHashSet<Value> =
            all().flat_map(|data| &data.results).chain(params).copied().collect();
        let used = all().flat_map(|data| data.uses());
        let free: Vec<Value> =
            used.filter(|&value| program.as_constant(value).is_none() && seen.insert(value)).collect();

        let mut kept: Vec<(Value, Words)> =
            free.iter().map(|&value| (value, self.values[value].clone())).collect();
        let landing = self.landing(&free);
        self.exchange(&mut kept);
        self.jump(&landing, free, false);
        self.postponed.push(Postponed { insts, landing, kept });
    }

    /// Runs what has been postponed since there were `before` such stretches.
    pub(super) fn catch_up(&mut self, before: usize) {
        for Postponed { insts, landing, mut kept } in self.postponed.split_off(before) {
            self.exchange(&mut kept);
            self.within_region(|c| {
                c.resume(landing.lot);
                insts.iter().for_each(|&inst| c.instruction(inst));
            });
            self.exchange(&mut kept);
        }
    }

    fn exchange(&mut self, rows: &mut [(Value, Words)]) {
        rows.iter_mut().for_each(|(value, rows)| std::mem::swap(&mut self.values[*value], rows));
    }

    /// The lanes that give nothing to a subgroup operation here, if the device has such lanes. They still get its
    /// result. Helpers that are alone take part, since Vulkan lets them vanish and so says nothing of them.
    pub(super) fn bystanders(&mut self) -> Option<RowId> {
        let is_possible = self.program.stage == Stage::Fragment && !self.program.maximal_reconvergence;
        (is_possible && self.options.device.helpers_sit_out).then(|| {
            self.stateful += 1;
            let is_helper = self.give_bits(Kind::IsHelper, []);
            let is_live = self.not(is_helper);
            let has_company = self.give_bits(Kind::Any(Cluster::Subgroup), [is_live]);
            self.logic(Pure::And, is_helper, has_company)
        })
    }

    /// `rows`, a scalar or a vector, with `neutral` in each component of the bystanders.
    pub(super) fn without_bystanders(&mut self, scalar: Scalar, rows: &[RowId], neutral: u64) -> Words {
        let Some(bystanders) = self.bystanders() else { return rows.into() };
        let neutral = self.constant(scalar, Some(neutral));
        rows.iter()
            .zip(neutral.iter().cycle())
            .map(|(&row, &word)| self.select(bystanders, word, row))
            .collect()
    }

    /// The lowest lane that takes part, if there can be bystanders.
    pub(super) fn first_participant(&mut self) -> Option<RowId> {
        let bystanders = self.bystanders()?;
        let lanes = self.select(bystanders, u32::MAX, Preset::Lane);
        let kernel = combiner_for(Pure::Min, Scalar::U32)?.kernel;
        let kind =
            Kind::Combine { kernel, identity: u32::MAX.into(), cluster: Cluster::Subgroup, span: Span::All };
        Some(self.give_words(1, kind, [lanes])[0])
    }

    /// The lane that a shuffle reads, but none where a lane that takes part would read a bystander.
    pub(super) fn participating(&mut self, source: RowId) -> RowId {
        let Some(bystanders) = self.bystanders() else { return source };
        let flags = self.select(bystanders, 1u32, 0u32);
        let theirs = self.give_words(1, Kind::Shuffle, [source, flags])[0];
        let is_lost = self.u32(Pure::Gt, theirs, flags);
        self.select(is_lost, u32::MAX, source)
    }
}
