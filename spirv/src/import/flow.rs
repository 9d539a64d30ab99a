//! Turns blocks into nested regions, following the merge annotations and nothing else.
//!
//! A block belongs to the construct from which it is reached. So the code before a `break` is inside its
//! loop, though it is on no cycle, and runs in the turn in which its lanes leave: maximal reconvergence.
//!
//! Each block is translated once. One that is reached twice, other than through a join, is an error.

use std::collections::BTreeSet;

use lanesim_ir::{self as ir, Case, Inst, InstData, Owner, Region, Target, Value, limits};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::Importer;
use super::join::{Arrival, Edge, Join};
use super::object::{Data, Object};
use super::types::Ty;
use crate::binary::Id;
use crate::error::Result;
use crate::module::{Block, Exit, Merge};

/// What a loop's body takes as parameters.
struct Carried {
    phis: Vec<Ty>,
    /// Every variable that the loop may write.
    variables: BTreeSet<Id>,
    /// Those of them that hold data, with their parameters.
    parameters: Vec<(Id, Data)>,
}

impl<'m> Importer<'m> {
    /// Translates blocks into the current region, until the lanes reach a join or leave the function.
    pub(super) fn run(&mut self, mut arrival: Arrival) -> Result<()> {
        loop {
            if let Some(position) = self.join_at(arrival.label) {
                let edge = self.edge(self.frame.joins[position].since, arrival.phis)?;
                self.frame.joins[position].edges.push(edge);
                return Ok(());
            }
            let block = self.module.block(arrival.label)?;
            let is_new = self.frame.visited.insert(block.label);
            ensure!(
                is_new,
                "control flow is not structured: paths meet at {}, which is no merge",
                block.label
            );
            if let Some(line) = block.line {
                self.line(line)?;
            }
            let next = match block.merge {
                Some(Merge::Loop { merge, continuing }) => {
                    self.repeat(block, arrival.phis, merge, continuing)?
                }
                _ => self.block(block, arrival.phis)?,
            };
            let Some(next) = next else { return Ok(()) };
            arrival = next;
        }
    }

    /// Does `work` some levels deeper.
    pub(super) fn nested<T>(
        &mut self,
        levels: usize,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.depth += levels;
        if self.depth >= limits::NESTING {
            return Err(unsupported!("control flow that nests this deep"));
        }
        let result = work(self)?;
        self.depth -= levels;
        Ok(result)
    }

    /// Runs lanes in a region of a construct, and then takes the variables back.
    fn fill(&mut self, region: Region, arrival: Arrival) -> Result<()> {
        let (outer, source) = (self.code.enter(region), self.code.source);
        let before = self.frame.variables.checkpoint();
        self.nested(1, |this| this.run(arrival))?;
        self.frame.variables.roll_back(before);
        self.code.leave(outer);
        self.code.source = source;
        Ok(())
    }

    fn new_region(&mut self, construct: Inst) -> Region {
        self.code.program.add_region(Owner::Inst(construct))
    }

    /// The lanes that go from one block to another.
    fn arrival(&mut self, from: &Block, label: Id) -> Result<Arrival> {
        let mut phis = Vec::new();
        for phi in self.module.block(label)?.phis() {
            let pair = phi.rest(2).as_chunks::<2>().0.iter().find(|pair| Id(pair[1]) == from.label);
            let pair = pair.ok_or_else(|| invalid!("a phi in {label} has no value from {}", from.label))?;
            self.code.spend(1 + phi.words.len() / 16)?;
            let object = self.object(Id(pair[0]))?;
            phis.push(self.addressed(object));
        }
        Ok(Arrival { label, phis })
    }

    /// Translates a block, and the selection that it heads. Gives the lanes that go on in this region.
    fn block(&mut self, block: &Block, phis: Vec<Object>) -> Result<Option<Arrival>> {
        for (phi, object) in block.phis().zip(phis) {
            self.define(phi.result()?, object);
        }
        for &inst in block.body {
            self.at(inst, |this| this.instruction(inst))?;
        }
        self.at(block.terminator, |this| match (&block.exit, block.merge) {
            (Exit::Leave, _) => this.leave(block).map(|()| None),
            (_, Some(Merge::Selection(merge))) => this.selection(block, merge),
            (&Exit::Branch(target), _) => this.arrival(block, target).map(Some),
            (&Exit::Conditional { condition, targets }, _) => {
                this.conditional_exit(block, condition, targets)
            }
            (Exit::Switch { .. }, _) => Err(invalid!("a switch has no merge")),
        })
    }

    fn leave(&mut self, block: &Block) -> Result<()> {
        let op = match block.terminator.op {
            Op::Return | Op::ReturnValue => return self.leave_function(block.terminator),
            Op::Kill | Op::TerminateInvocation => ir::Op::Terminate,
            Op::Unreachable => ir::Op::Unreachable,
            _ => return Err(unsupported!("a block that ends with Op{:?}", block.terminator.op)),
        };
        self.code.push(InstData::new(op, [])).map(drop)
    }

    /// A branch with no merge of its own: the lanes on one side jump away, and the others go on here.
    fn conditional_exit(
        &mut self,
        block: &Block,
        condition: Id,
        targets: [Id; 2],
    ) -> Result<Option<Arrival>> {
        if targets[0] == targets[1] {
            return self.arrival(block, targets[0]).map(Some);
        }
        let reach = targets.map(|target| self.join_at(target).unwrap_or(usize::MAX));
        ensure!(reach[0] != reach[1], "control flow is not structured: a branch has no merge");
        let staying = usize::from(reach[1] > reach[0]);
        let condition = self.value(condition)?;
        let away = self.arrival(block, targets[1 - staying])?;
        let inst = self.code.push(InstData::new(ir::Op::If, [condition.into()]))?;
        let regions = [self.new_region(inst), self.new_region(inst)];
        self.fill(regions[1 - staying], away)?;
        let outer = self.code.enter(regions[staying]);
        self.code.jump(Target::After(inst), Vec::new());
        self.code.leave(outer);
        self.arrival(block, targets[staying]).map(Some)
    }

    fn selection(&mut self, block: &Block, merge: Id) -> Result<Option<Arrival>> {
        self.open_join(merge, self.frame.variables.checkpoint());
        let mut targets: Vec<Id> = block.successors().collect();
        targets.dedup();
        let data = match &block.exit {
            _ if targets.len() == 1 => InstData::new(ir::Op::Block, []),
            Exit::Conditional { condition, .. } => {
                InstData::new(ir::Op::If, [self.value(*condition)?.into()])
            }
            Exit::Switch { selector, default, cases } => {
                let inst = self.switch(block, *selector, *default, cases)?;
                return self.finish(inst);
            }
            Exit::Branch(_) | Exit::Leave => return Err(invalid!("a selection has nothing to select")),
        };
        let arrivals: Vec<Arrival> =
            targets.iter().map(|&target| self.arrival(block, target)).collect::<Result<_>>()?;
        let inst = self.code.push(data)?;
        for arrival in arrivals {
            let region = self.new_region(inst);
            self.fill(region, arrival)?;
        }
        self.finish(inst)
    }

    /// Brings the lanes that wait at a construct's merge out of it.
    fn finish(&mut self, construct: Inst) -> Result<Option<Arrival>> {
        let join = self.close_join()?;
        let arrival = self.complete(join, Target::After(construct))?;
        if arrival.is_none() {
            self.code.push(InstData::new(ir::Op::Unreachable, []))?;
        }
        Ok(arrival)
    }

    /// The blocks that can be reached from `start` without entering a join, or a block where `stop` holds.
    fn reachable(&mut self, start: Id, mut stop: impl FnMut(Id) -> bool) -> Result<Vec<Id>> {
        let (mut found, mut seen) = (vec![start], FxHashSet::from_iter([start]));
        let mut next = 0;
        while let Some(&label) = found.get(next) {
            for successor in self.module.block(label)?.successors() {
                self.code.spend(1)?;
                if seen.insert(successor) && self.join_at(successor).is_none() && !stop(successor) {
                    found.push(successor);
                }
            }
            next += 1;
        }
        Ok(found)
    }

    /// The cases of a switch, each right after the one that falls into it.
    fn order_cases(&mut self, default: Id, literals: &[(u64, Id)], all_ones: u64) -> Result<Vec<(Id, Case)>> {
        let (mut labels, mut cases) = (Vec::new(), FxHashMap::<Id, Case>::default());
        for (literal, label) in
            literals.iter().map(|&(bits, label)| (Some(bits), label)).chain([(None, default)])
        {
            let case = cases.entry(label).or_insert_with(|| {
                labels.push(label);
                Case::default()
            });
            case.values.extend(literal.map(|bits| bits & all_ones));
            case.default |= literal.is_none();
        }
        let mut falls_into = FxHashMap::default();
        for &label in &labels {
            if self.join_at(label).is_none() {
                self.reachable(label, |next| {
                    let is_case = cases.contains_key(&next);
                    falls_into.extend(is_case.then_some((label, next)));
                    is_case
                })?;
            }
        }
        let followers: FxHashSet<Id> = falls_into.values().copied().collect();
        let mut ordered = Vec::new();
        for &first in labels.iter().filter(|label| !followers.contains(label)) {
            let chain = std::iter::successors(Some(first), |label| falls_into.get(label).copied());
            ordered.extend(chain.map_while(|label| cases.remove_entry(&label)));
        }
        ensure!(cases.is_empty(), "the cases of a switch fall into each other in a circle");
        Ok(ordered)
    }

    fn switch(&mut self, block: &Block, selector: Id, default: Id, literals: &[(u64, Id)]) -> Result<Inst> {
        let selector = self.value(selector)?;
        let cases = self.order_cases(default, literals, self.code.ty(selector).scalar.all_ones())?;
        let inst = self.code.push(InstData::new(ir::Op::Switch, [selector.into()]))?;
        // The first values of the cases' parameters are found case by case, and must be built before it.
        self.code.program[self.code.region].insts.pop();
        let since = self.frame.variables.checkpoint();
        let mut fallen = Vec::new();
        for (position, (label, case)) in cases.iter().enumerate() {
            let region = self.new_region(inst);
            self.code.program[region].case = case.clone();
            let direct = self.arrival(block, *label)?;
            let mut join = Join { label: *label, since, edges: fallen };
            join.edges.insert(0, self.edge(since, direct.phis)?);
            let arrival = self.receive(&mut join, Target::Start(region))?;
            let first_values = self.edge_arguments(&join.edges[0]);
            self.code.program[inst].operands.extend(first_values.into_iter().map(Into::into));
            self.jump_all(&join.edges[1..], Target::Start(region))?;

            let next =
                cases.get(position + 1).map(|(next, _)| *next).filter(|&next| self.join_at(next).is_none());
            next.inspect(|&next| self.open_join(next, since));
            self.fill(region, arrival)?;
            fallen = if next.is_some() { self.close_join()?.edges } else { Vec::new() };
            self.frame.variables.roll_back(since);
        }
        let region = self.code.region;
        self.code.program[region].insts.push(inst);
        Ok(inst)
    }

    fn repeat(
        &mut self,
        header: &Block,
        phis: Vec<Object>,
        merge: Id,
        continuing: Id,
    ) -> Result<Option<Arrival>> {
        self.open_join(merge, self.frame.variables.checkpoint());
        let (inst, body, phis, carried) = self.at(header.terminator, |this| this.start_loop(header, phis))?;
        let outer = self.code.enter(body);
        let since = self.frame.variables.checkpoint();
        self.open_join(header.label, since);
        let has_continuing = continuing != header.label;
        if has_continuing {
            self.open_join(continuing, since);
        }
        self.nested(1, |this| this.block(header, phis)?.map_or(Ok(()), |arrival| this.run(arrival)))?;
        self.code.leave(outer);
        if has_continuing {
            self.continue_construct(inst, body)?;
        }
        for edge in self.close_join()?.edges {
            self.jump(&edge, Target::Start(body), |this| this.next_turn(&edge, &carried))?;
        }
        self.finish(inst)
    }

    /// Emits a loop, and gives its body a parameter for each phi and each variable that it may write.
    fn start_loop(
        &mut self,
        header: &Block,
        phis: Vec<Object>,
    ) -> Result<(Inst, Region, Vec<Object>, Carried)> {
        let mut variables = BTreeSet::new();
        for label in self.reachable(header.label, |_| false)? {
            variables.extend(self.usage.written_in(label));
            self.code.spend(self.usage.written_in(label).len())?;
        }
        let mut first: Vec<(Id, Data)> = Vec::new();
        for (phi, object) in header.phis().zip(phis) {
            first.push((phi.result()?, self.as_data(object)?));
        }
        let phi_count = first.len();
        for &variable in &variables {
            match self.frame.variables.get(variable) {
                Some(Object::Data(data)) => first.push((variable, data.clone())),
                Some(_) => self.frame.variables.set(variable, Object::Unknown),
                None => {}
            }
        }
        let values = first.iter().map(|(_, data)| self.flatten(data)).collect::<Result<Vec<_>>>()?;
        let inst = self
            .code
            .push(InstData::new(ir::Op::Loop, values.iter().flatten().map(|&value| value.into())))?;
        let body = self.new_region(inst);
        for ((id, data), values) in first.iter_mut().zip(values) {
            let program = &mut self.code.program;
            let receive = |value: Value| program.add_receiver(Target::Start(body), program[value].ty);
            let receivers: Vec<Value> = values.into_iter().map(receive).collect();
            *data = self.unflatten(data.ty, &receivers)?;
            self.name_after(*id, &data.clone().into());
        }
        let parameters = first.split_off(phi_count);
        for (variable, data) in &parameters {
            self.frame.variables.set(*variable, data.clone().into());
        }
        let carried =
            Carried { phis: first.iter().map(|(_, data)| data.ty).collect(), variables, parameters };
        Ok((inst, body, first.into_iter().map(|(_, data)| data.into()).collect(), carried))
    }

    /// Translates a loop's continue construct. If lanes reach it only by coming to the end of the body, it
    /// needs no region of its own.
    fn continue_construct(&mut self, inst: Inst, body: Region) -> Result<()> {
        let mut join = self.close_join()?;
        let region = match &join.edges[..] {
            [] => return Ok(()),
            [only] if only.region == body => body,
            _ => self.new_region(inst),
        };
        let arrival = self.receive(&mut join, Target::Start(region))?;
        if region != body {
            self.jump_all(&join.edges, Target::Start(region))?;
        }
        self.fill(region, arrival)
    }

    /// The arguments of a back edge.
    fn next_turn(&mut self, edge: &Edge, carried: &Carried) -> Result<Vec<Value>> {
        if !edge.changes.keys().all(|variable| carried.variables.contains(variable)) {
            return Err(unsupported!("a store through a pointer that is chosen by a phi or a select"));
        }
        let mut values = Vec::new();
        let phis = edge.phis.iter().cloned().zip(carried.phis.iter().copied());
        let variables = carried.parameters.iter().map(|(variable, parameter)| {
            (edge.changes.get(variable).cloned().unwrap_or_else(|| parameter.clone().into()), parameter.ty)
        });
        for (object, ty) in phis.chain(variables) {
            let data = self.as_data(object)?;
            let data = self.retype(data, ty)?;
            values.extend(self.flatten(&data)?);
        }
        Ok(values)
    }
}
