//! Control flow: branches, loops, switches, blocks, calls, early exits and discards.
//!
//! Every loop ends: it counts to a bound below 4, or serves at least one lane in each turn. A barrier needs the
//! whole workgroup, so it goes only where each construct around it is *calm*: steered by uniform values, with
//! no jump out of it.

use lanesim_ir::{
    Builtin, Case, Func, Inst, InstData, Op, Operand, Owner, Pure, Region, Stage, Target, Type, Value,
};

use super::values::{Facts, Tag};
use super::{Generator, Scope};

/// What a jump's argument must be.
type Slot = (Type, Facts);

/// A way out of a region.
#[derive(Clone)]
pub(super) struct Exit {
    /// `None` for a return.
    target: Option<Target>,
    /// The arguments that are not left to chance, then the others.
    fixed: Vec<Value>,
    slots: Vec<Slot>,
}

impl Exit {
    /// The return from the entry point.
    pub fn end() -> Self {
        Self { target: None, fixed: Vec::new(), slots: Vec::new() }
    }

    fn to(target: Target, slots: &[Slot]) -> Self {
        Self { target: Some(target), fixed: Vec::new(), slots: slots.to_vec() }
    }
}

/// A function that is complete, so that calling it cannot recurse.
#[derive(Clone)]
pub(super) struct Function {
    func: Func,
    params: Vec<Slot>,
    results: Vec<Slot>,
}

impl Generator {
    fn slots(&mut self) -> Vec<Slot> {
        let slot = |g: &mut Self| (g.any_type(), if g.dice.one_in(4) { Facts::ANY } else { Facts::SURE });
        (0..self.dice.pick(&[1, 1, 1, 2])).map(|_| slot(self)).collect()
    }

    fn arguments(&mut self, slots: &[Slot]) -> Vec<Value> {
        let values: Vec<Value> = slots.iter().map(|&(ty, need)| self.value(ty, need)).collect();
        values.iter().for_each(|&value| self.used[value] = true);
        values
    }

    /// Ends the region, having stored what is left over of the values from `start` on.
    fn leave_from(&mut self, start: usize, exit: &Exit) {
        let arguments = exit.fixed.iter().copied().chain(self.arguments(&exit.slots));
        let operands: Vec<Operand> =
            exit.target.map(Operand::from).into_iter().chain(arguments.map(Operand::from)).collect();
        exit.fixed.iter().for_each(|&value| self.used[value] = true);
        self.observe_unused(start);
        self.emit(
            InstData::new(if exit.target.is_some() { Op::Jump } else { Op::Return }, operands),
            None,
            Facts::UNIFORM,
        );
    }

    pub(super) fn leave(&mut self, exit: &Exit) {
        self.leave_from(self.scope.values.len(), exit);
    }

    fn construct(
        &mut self,
        op: Op,
        operands: impl IntoIterator<Item = Value>,
        regions: usize,
    ) -> (Inst, Vec<Region>) {
        let inst =
            self.emit(InstData::new(op, operands.into_iter().map(Operand::Value)), None, Facts::UNIFORM);
        (inst, (0..regions).map(|_| self.program.add_region(Owner::Inst(inst))).collect())
    }

    fn give_results(&mut self, construct: Inst, slots: &[Slot]) {
        for &slot in slots {
            let result = self.receiver(Target::After(construct), slot);
            self.scope.values.push(result);
        }
    }

    /// Fills a region. `fill` gives the exit that ends it, or `None` for a discard.
    fn fill(&mut self, region: Region, is_calm: bool, fill: impl FnOnce(&mut Self) -> Option<Exit>) {
        let Scope { values, tagged, exits, is_converged, .. } = &self.scope;
        let (start, tagged, exits, was_converged) =
            (values.len(), tagged.len(), exits.clone(), *is_converged);
        let outer = std::mem::replace(&mut self.region, region);
        self.scope.values.extend(&self.program[region].params);
        self.scope.depth += 1;
        self.scope.is_converged &= is_calm;
        if is_calm {
            self.scope.exits.clear();
        }
        match fill(self) {
            Some(exit) => self.leave_from(start, &exit),
            None => {
                self.observe_unused(start);
                self.emit(InstData::new(Op::Terminate, []), None, Facts::UNIFORM);
            }
        }
        let returns =
            was_converged && self.program.walk(region).any(|inst| self.program[inst].op == Op::Return);
        self.scope.values.truncate(start);
        self.scope.tagged.truncate(tagged);
        (self.scope.exits, self.scope.is_converged) = (exits, was_converged && !returns);
        self.scope.depth -= 1;
        self.region = outer;
    }

    fn body(&mut self) {
        let size = self.dice.below(self.mix.size / 3 + 1);
        self.statements(size);
    }

    /// An `if` with no results and an empty second arm.
    fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self, Exit) -> Option<Exit>) {
        let (inst, arms) = self.construct(Op::If, [condition], 2);
        let after = Exit::to(Target::After(inst), &[]);
        self.fill(arms[0], false, |g| then(g, after.clone()));
        self.fill(arms[1], false, |_| Some(after));
    }

    pub(super) fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.if_then(condition, |g, after| {
            then(g);
            Some(after)
        });
    }

    /// Has some lanes leave by one of the open exits.
    fn early_exit(&mut self) {
        let condition = self.variable(Type::BOOL, Facts::SURE);
        self.if_then(condition, |g, after| {
            if g.dice.one_in(3) {
                g.body();
            }
            // The nearest exits are the likeliest.
            let count = g.scope.exits.len() as u32;
            let chosen = g.dice.below(count).max(g.dice.below(count));
            Some(g.scope.exits.get(chosen as usize).cloned().unwrap_or(after))
        });
    }

    pub(super) fn discard(&mut self) {
        let (condition, demotes) = (self.comparison(Facts::SURE), self.dice.one_in(2));
        self.if_then(condition, |g, after| {
            demotes.then(|| {
                g.emit(InstData::new(Op::Demote, []), None, Facts::UNIFORM);
                after
            })
        });
    }

    /// What a construct is steered by: a uniform value if it is to be calm.
    fn steering(&mut self) -> (bool, Facts) {
        let is_calm = self.dice.one_in(if self.stage() == Stage::Compute { 4 } else { 8 });
        (is_calm, if is_calm { Facts::UNIFORM } else { Facts::SURE })
    }

    /// What a compiler leaves of an assumption that holds.
    fn assumption(&mut self) {
        let lane = self.builtin(Builtin::Lane);
        let never = self.op_with(Pure::Ge, lane, lanesim_sim::limits::SUBGROUP_SIZE);
        let (inst, arms) = self.construct(Op::If, [never], 2);
        let outer = std::mem::replace(&mut self.region, arms[0]);
        self.emit(InstData::new(Op::Unreachable, []), None, Facts::UNIFORM);
        self.region = outer;
        self.fill(arms[1], true, |_| Some(Exit::to(Target::After(inst), &[])));
        self.give_results(inst, &[]);
    }

    pub(super) fn branch(&mut self) {
        if self.dice.one_in(32) {
            return self.assumption();
        }
        if self.dice.one_in(if self.scope.exits.len() > 1 { 2 } else { 8 }) {
            return self.early_exit();
        }
        let (is_calm, need) = self.steering();
        let condition = self.variable(Type::BOOL, need);
        let (inst, arms) = self.construct(Op::If, [condition], 2);
        let (start, mut slots) = (self.scope.values.len(), Vec::new());
        // The first arm yields what it has not used, and the second matches that.
        self.fill(arms[0], is_calm, |g| {
            g.statements(1);
            g.body();
            let fixed: Vec<Value> =
                g.unused(start).into_iter().filter(|&v| g.ty(v).width <= 4).take(2).collect();
            slots = fixed.iter().map(|&value| (g.ty(value), g.facts[value].join(Facts::SURE))).collect();
            Some(Exit { fixed, ..Exit::to(Target::After(inst), &[]) })
        });
        self.fill(arms[1], is_calm, |g| {
            if g.dice.one_in(2) {
                g.body();
            }
            Some(Exit::to(Target::After(inst), &slots))
        });
        self.give_results(inst, &slots);
    }

    pub(super) fn block(&mut self) {
        let (slots, (inst, regions)) = (self.slots(), self.construct(Op::Block, [], 1));
        self.fill(regions[0], false, |g| {
            g.scope.exits.push(Exit::to(Target::After(inst), &slots));
            g.body();
            g.early_exit();
            g.body();
            Some(Exit::to(Target::After(inst), &slots))
        });
        self.give_results(inst, &slots);
    }

    pub(super) fn switch(&mut self) {
        let (selector, slots) = (self.index(4, Facts::SURE), self.slots());
        let count = 2 + self.dice.below(2) as usize;
        // What a case that others fall into is given by the lanes that select it themselves.
        let carried: Vec<Option<Value>> = (0..count)
            .map(|case| (case > 0 && self.dice.one_in(3)).then(|| self.value(slots[0].0, slots[0].1)))
            .collect();
        let (inst, cases) = self.construct(
            Op::Switch,
            [selector].into_iter().chain(carried.iter().flatten().copied()),
            count,
        );
        let (default, first) = (self.dice.below(count as u32) as usize, self.dice.below(4) as usize);
        for (place, &case) in cases.iter().enumerate() {
            let values = if place == default { Vec::new() } else { vec![((first + place) % 4) as u64] };
            self.program[case].case = Case { values, default: place == default };
            if carried[place].is_some() {
                self.receiver(Target::Start(case), slots[0]);
            }
            self.fill(case, false, |g| {
                g.scope.exits.push(Exit::to(Target::After(inst), &slots));
                g.body();
                Some(match carried.get(place + 1) {
                    Some(Some(_)) => Exit::to(Target::Start(cases[place + 1]), &slots[..1]),
                    _ => Exit::to(Target::After(inst), &slots),
                })
            });
        }
        self.give_results(inst, &slots);
    }

    pub(super) fn repeat(&mut self) {
        if self.dice.one_in(6) {
            return self.waterfall();
        }
        let (is_calm, need) = self.steering();
        let (bound, slots) = (self.index(4, need), self.slots());
        let start = [self.program.constant(0u32)].into_iter().chain(self.arguments(&slots));
        let count = 1 + usize::from(self.dice.one_in(3));
        let (inst, regions) = self.construct(Op::Loop, start, count);
        for (place, &region) in regions.iter().enumerate() {
            let counter = self.receiver(Target::Start(region), (Type::U32, Facts::SUBGROUP));
            let carried = slots.iter().map(|&slot| self.receiver(Target::Start(region), slot)).collect();
            let next = Target::Start(regions[(place + 1) % count]);
            self.fill(region, is_calm, |g| {
                if place > 0 {
                    // In SPIR-V nothing leaves a continuing region early, not even a discard.
                    let counted = g.op_with(Pure::Add, counter, 1);
                    g.arithmetic();
                    return Some(Exit { fixed: vec![counted], ..Exit::to(next, &slots) });
                }
                let is_done = g.op(Pure::Gt, [counter, bound]);
                g.if_then(is_done, |_, _| {
                    Some(Exit { fixed: carried, ..Exit::to(Target::After(inst), &[]) })
                });
                g.scope.tagged.push((Tag::Below(4), counter));
                let counted = if count == 1 { g.op_with(Pure::Add, counter, 1) } else { counter };
                g.used[counted] = true;
                let again = Exit { fixed: vec![counted], ..Exit::to(next, &slots) };
                if !is_calm {
                    g.scope.exits.extend([again.clone(), Exit::to(Target::After(inst), &slots)]);
                }
                // The carried values were used by the exit alone.
                g.program[region].params[1..].iter().for_each(|&param| g.used[param] = false);
                g.statements(1);
                g.body();
                Some(again)
            });
        }
        self.give_results(inst, &slots);
    }

    /// A loop that serves the lanes with the first one's key in each turn.
    fn waterfall(&mut self) {
        let (key, slots) = (self.index(4, Facts::SURE), self.slots());
        let (inst, regions) = self.construct(Op::Loop, [], 1);
        self.fill(regions[0], false, |g| {
            let first = g.op(Op::ReadFirst, [key]);
            g.facts[first] = Facts::SUBGROUP;
            g.scope.tagged.push((Tag::Below(4), first));
            let is_mine = g.op(Pure::Eq, [key, first]);
            g.if_then(is_mine, |g, _| {
                g.statements(1);
                g.body();
                Some(Exit::to(Target::After(inst), &slots))
            });
            Some(Exit::to(Target::Start(regions[0]), &[]))
        });
        self.give_results(inst, &slots);
    }

    pub(super) fn call(&mut self) {
        let known = self.dice.below(2 * self.functions.len() as u32) as usize;
        let function = self.functions.get(known).cloned().unwrap_or_else(|| self.function());
        let arguments = self.arguments(&function.params).into_iter().map(Operand::Value);
        let call = self.emit(
            InstData::new(Op::Call, [function.func.into()].into_iter().chain(arguments)),
            None,
            Facts::ANY,
        );
        for (&result, &(_, facts)) in self.program[call].results.iter().zip(&function.results) {
            self.facts[result] = facts;
        }
    }

    fn function(&mut self) -> Function {
        let func = self.program.add_func(&format!("f{}", self.program.funcs.len()));
        let (body, params, results) = (self.program[func].body, self.slots(), self.slots());
        self.program[func].results = results.iter().map(|&(ty, _)| ty).collect();
        params.iter().for_each(|&slot| _ = self.receiver(Target::Start(body), slot));
        let exit = Exit { slots: results.clone(), ..Exit::end() };
        let inner = Scope { exits: vec![exit.clone()], depth: self.scope.depth, ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, inner);
        self.fill(body, false, |g| {
            g.statements(1);
            g.body();
            if g.dice.one_in(3) {
                g.early_exit();
            }
            Some(exit)
        });
        self.scope = outer;
        self.functions.push(Function { func, params, results });
        self.functions[self.functions.len() - 1].clone()
    }
}
