//! Constructs, calls and jumps.
//!
//! Regions are laid out in the order of the text, each ending in a step that parks or ends its lanes. What
//! follows a region is always a step that resumes some lot, so a region with no lanes is skipped to its end.

use lanesim_ir::{Inst, InstData, Op, Pure, Region, Role, Target, Value};

use super::{Compiler, Words};
use crate::code::{Jump, Kind, Label, Lot, Preset, Repeat};
use crate::rows::RowId;
use crate::{Phase, Rule};

/// Where jumps to one target leave their lanes and their arguments.
#[derive(Clone)]
pub(super) struct Landing {
    pub lot: Lot,
    rows: Words,
    /// Whether it starts a loop's turn, and so is jumped to while its rows are in use.
    is_loop_head: bool,
}

impl Compiler<'_> {
    pub(super) fn entry_point(&mut self) {
        let body = self.program[self.program.entry].body;
        self.region(body, |_| {});
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// A landing whose rows `receivers` stand for from now on.
    pub(super) fn landing(&mut self, receivers: &[Value]) -> Landing {
        let mut rows = Words::new();
        for &value in receivers {
            let ty = self.program[value].ty;
            self.values[value] = (0..ty.words()).map(|_| self.new_row(ty.scalar.bits() == 1)).collect();
            rows.extend(&self.values[value]);
        }
        self.code.lots += 1;
        Landing { lot: Lot(self.code.lots - 1), rows, is_loop_head: false }
    }

    fn open(&mut self, target: Target) -> Landing {
        let landing = self.landing(self.program.receivers(target));
        self.landings.insert(target, landing.clone());
        landing
    }

    /// Compiles a region, whose lanes `enter` activates.
    fn region(&mut self, region: Region, enter: impl FnOnce(&mut Self)) {
        self.within_region(|c| {
            enter(c);
            let insts = &c.program[region].insts;
            let (now, later) = insts.split_at(c.exits[region].unwrap_or(insts.len()));
            now.iter().for_each(|&inst| c.instruction(inst));
            if !later.is_empty() {
                c.postpone(later);
            }
        });
    }

    pub(super) fn within_region(&mut self, fill: impl FnOnce(&mut Self)) {
        let (end, inst) = (self.label(), self.inst);
        let outer = std::mem::replace(&mut self.region_end, end);
        self.segment = None;
        fill(self);
        self.effect(Kind::Label(end), []);
        (self.region_end, self.segment, self.inst) = (outer, None, inst);
    }

    fn branch(&mut self, condition: RowId, stay_if: bool, others: Lot) {
        self.effect(Kind::Branch { stay_if, others, skip: self.region_end, rejoins: false }, [condition]);
    }

    pub(super) fn resume(&mut self, lot: Lot) {
        self.effect(Kind::Resume { lot, skip: self.region_end }, []);
    }

    /// Parks the active lanes. `is_last` says that no other lane of the target's construct is still to run.
    pub(super) fn jump(
        &mut self,
        landing: &Landing,
        arguments: impl IntoIterator<Item = Value>,
        is_last: bool,
    ) {
        let mut rows: Vec<RowId> = arguments.into_iter().flat_map(|value| self.words(value)).collect();
        // The rows are written one after another, so one that is both read and written needs a copy.
        let written: rustc_hash::FxHashSet<RowId> = landing.rows.iter().copied().collect();
        for (row, own) in rows.iter_mut().zip(&landing.rows) {
            if row != own && written.contains(row) {
                *row = self.select(Preset::Bit(true), *row, *row);
            }
        }
        let jump = Jump { lot: landing.lot, fresh: is_last || !landing.is_loop_head, dead: Vec::new() };
        self.push(Kind::Jump(Box::new(jump)), rows, &landing.rows);
    }

    /// Runs what `body` emits only in the lanes where `condition` holds.
    pub(super) fn guarded(&mut self, condition: RowId, body: impl FnOnce(&mut Self) -> Words) -> Words {
        let (after, mut result) = (self.landing(&[]), Words::new());
        self.within_region(|c| {
            c.branch(condition, true, after.lot);
            result = body(c);
            c.jump(&after, [], true);
        });
        self.resume(after.lot);
        result
    }

    pub(super) fn control(&mut self, inst: Inst) {
        let data = &self.program[inst];
        match (data.op, data.target(), self.returns.last().cloned()) {
            (_, Some(target), _) => {
                let regions =
                    self.program.construct_of(target).map(|construct| &self.program[construct].regions);
                let last = regions.and_then(|regions| self.program[*regions.last()?].insts.last());
                self.jump(&self.landings[&target].clone(), data.arguments(), last == Some(&inst));
            }
            (Op::Return, _, Some(caller)) => self.jump(&caller, data.arguments(), false),
            (Op::Return, ..) => {}
            (Op::Terminate, ..) => self.effect(Kind::Demote, []),
            (Op::Unreachable, ..) => self.forbid(Preset::Bit(true), 0u32, Rule::Unreachable),
            _ if self.can_flatten(inst, data) => self.flatten(inst, data),
            _ => self.construct(inst, data),
        }
    }

    fn construct(&mut self, inst: Inst, data: &InstData) {
        let after = self.open(Target::After(inst));
        match (data.op, data.callee()) {
            (_, Some(callee)) => {
                let body = self.program[callee].body;
                for (&param, argument) in self.program[body].params.iter().zip(data.arguments()) {
                    self.values[param] = self.words(argument);
                }
                self.returns.push(after.clone());
                self.region(body, |_| {});
                self.returns.pop();
            }
            (Op::If, _) => self.conditional(inst, data, after.lot),
            (Op::Loop, _) => self.repetition(data),
            (Op::Switch, _) => self.switch(data),
            _ => self.region(data.regions[0], |_| {}),
        }
        self.resume(after.lot);
        self.observe(Phase::Join, data.results.iter().copied());
    }

    fn conditional(&mut self, inst: Inst, data: &InstData, after: Lot) {
        let condition = data.uses().flat_map(|value| self.words(value)).collect::<Words>()[0];
        let [then, otherwise] = [data.regions[0], data.regions[1]];
        let is_empty = |region: Region| {
            self.program[self.program[region].insts[0]].target() == Some(Target::After(inst))
                && data.results.is_empty()
        };
        if is_empty(otherwise) {
            self.region(then, |c| c.branch(condition, true, after));
        } else if is_empty(then) {
            self.region(otherwise, |c| c.branch(condition, false, after));
        } else {
            let others = self.landing(&[]).lot;
            self.region(then, |c| c.branch(condition, true, others));
            self.region(otherwise, |c| c.resume(others));
        }
    }

    fn repetition(&mut self, data: &InstData) {
        let body = data.regions[0];
        let head = Landing { is_loop_head: true, ..self.open(Target::Start(body)) };
        self.landings.insert(Target::Start(body), head.clone());
        let continuing = data.regions.get(1).map(|&region| (region, self.open(Target::Start(region)).lot));
        self.jump(&head, data.arguments(), true);
        self.resume(head.lot);

        let (start, stateful) = (self.label(), self.stateful);
        let postponed = self.postponed.len();
        self.effect(Kind::Label(start), []);
        self.region(body, |c| {
            if let Some(segment) = c.segment() {
                segment.starts_turn = true;
            }
            c.observe(Phase::Turn, c.program[body].params.iter().copied());
        });
        if let Some((region, lot)) = continuing {
            self.region(region, |c| c.resume(lot));
        }
        let closed = self.stateful == stateful;
        let repeat = Repeat { lot: head.lot, head: start, index: self.code.loops, closed, packable: None };
        self.code.loops += 1;
        self.effect(Kind::Repeat(Box::new(repeat)), head.rows);
        self.catch_up(postponed);
    }

    fn switch(&mut self, data: &InstData) {
        let Some(selector) = data.value(Role::Value) else { return };
        let (scalar, selector) = (self.program[selector].ty.scalar, self.words(selector));
        let mut arguments = data.arguments();
        let mut cases: Vec<(Region, Landing, Vec<Value>)> = Vec::new();
        for &region in &data.regions {
            let given = arguments.by_ref().take(self.program[region].params.len()).collect();
            cases.push((region, self.open(Target::Start(region)), given));
        }
        let (defaults, others): (Vec<_>, Vec<_>) =
            cases.iter().partition(|case| self.program[case.0].case.default);
        // Lanes are dealt out case by case, and those left over go to the default.
        self.within_region(|c| {
            for (region, landing, given) in others {
                let mut selects = c.row(Preset::Bit(false));
                for &value in &c.program[*region].case.values {
                    let value = c.constant(scalar, Some(value));
                    let equal = c.apply(Pure::Eq, scalar, &[&selector, &value])[0];
                    selects = c.logic(Pure::Or, selects, equal);
                }
                let rest = c.landing(&[]).lot;
                c.within_region(|c| {
                    c.branch(selects, true, rest);
                    c.jump(landing, given.iter().copied(), false);
                });
                c.resume(rest);
            }
            for (_, landing, given) in defaults {
                c.jump(landing, given.iter().copied(), false);
            }
        });
        for (region, landing, _) in cases {
            self.region(region, |c| c.resume(landing.lot));
        }
    }
}
