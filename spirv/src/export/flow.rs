//! Functions, and structured blocks from regions.
//!
//! Each construct becomes SPIR-V's own, so the same lanes run each instruction together. The arguments of jumps
//! travel in `Function` variables, which a region loads as it starts.
//!
//! A jump may go to any enclosing construct, but a branch only to the merge of the innermost selection, switch
//! or loop, or to the innermost loop's continue target. So a target that is jumped to from further in is given
//! a *scope*: a switch with one case. A jump that is still out of reach raises its target's flag and leaves the
//! innermost switch or loop, after which the flag is tested and the jump made again. Nothing that crosses lanes
//! runs on that way, so meeting other lanes there changes nothing.

use lanesim_ir::{self as ir, Func, Inst, InstData, Number, Region, Target, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{LoopControl, Op, SelectionControl, StorageClass};

use super::Exporter;
use super::values::literal;
use super::writer::Id;
use crate::error::Result;

/// The state of the function that is being written.
#[derive(Default)]
pub struct Flow {
    frames: Vec<Frame>,
    /// The targets that are jumped to from within a further construct.
    distant: FxHashSet<Target>,
    variables: FxHashMap<Value, Id>,
    flags: FxHashMap<Target, Id>,
    /// The labels that something branches to.
    reached: FxHashSet<Id>,
    results: Vec<Type>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Selection,
    Switch,
    Loop,
}

/// A SPIR-V construct that is open.
struct Frame {
    kind: Kind,
    merge: Id,
    /// What its merge block stands for.
    exit: Target,
    /// A loop's continue target, or the next case.
    next: Option<(Target, Id)>,
    /// The targets of the jumps that leave it with their flags raised.
    passing: Vec<Target>,
}

/// Whether the block that is being written still needs its terminator.
type IsOpen = bool;

impl Exporter<'_> {
    pub(super) fn func_id(&mut self, func: Func) -> Id {
        *self.funcs.entry(func).or_insert_with(|| {
            self.unwritten.push(func);
            self.out.id()
        })
    }

    fn result_type(&mut self, results: &[Type]) -> Id {
        match results {
            [] => self.out.share(Op::TypeVoid, None, &[]),
            [only] => self.ty(*only),
            _ => self.tuple(results),
        }
    }

    pub(super) fn function(&mut self, func: Func) -> Result<()> {
        let program = self.program;
        let data = &program[func];
        self.flow = Flow { results: data.results.clone(), ..Flow::default() };
        for inst in program.walk(data.body) {
            for &region in &program[inst].regions {
                let target = program[region].insts.last().and_then(|&last| program[last].target());
                self.flow.distant.extend(target.filter(|&target| program.construct_of(target) != Some(inst)));
            }
        }
        let mut parameters = Vec::new();
        for &param in &program[data.body].params {
            let id = self.out.id();
            self.define(param, id);
            parameters.push([self.ty(program[param].ty), id]);
        }
        if func == program.entry {
            self.initialise_workgroup_memory()?;
        }
        self.instructions(data.body)?;
        let (id, result) = (self.func_id(func), self.result_type(&data.results));
        self.out.name(id, &data.name);
        self.out.function(id, result, &parameters);
        Ok(())
    }

    /// Writes a region to its end, or as far as any lane can get.
    fn instructions(&mut self, region: Region) -> Result<()> {
        let program = self.program;
        for &inst in &program[region].insts {
            let data = &program[inst];
            match (data.op, data.target(), data.callee()) {
                (_, Some(target), _) => {
                    self.send(program.receivers(target), data.arguments());
                    self.jump(target, false);
                }
                (_, _, Some(callee)) => self.call(data, callee),
                (ir::Op::Return, ..) => self.leave_function(data),
                (ir::Op::Terminate, ..) => self.out.code(Op::Kill, &[]),
                (ir::Op::Unreachable, ..) => self.out.code(Op::Unreachable, &[]),
                (op, ..) if op.is_construct() => {
                    if !self.construct(inst)? {
                        break;
                    }
                    self.receive(&data.results);
                }
                _ => self.instruction(inst)?,
            }
        }
        Ok(())
    }

    fn region(&mut self, region: Region) -> Result<()> {
        self.receive(&self.program[region].params);
        self.instructions(region)
    }

    fn variable(&mut self, receiver: Value) -> Id {
        let ty = self.ty(self.program[receiver].ty);
        *self
            .flow
            .variables
            .entry(receiver)
            .or_insert_with(|| self.out.variable(StorageClass::Function, ty, None))
    }

    fn send(&mut self, receivers: &[Value], arguments: impl Iterator<Item = Value>) {
        for (&receiver, argument) in receivers.iter().zip(arguments) {
            let operands = [self.variable(receiver), self.value(argument).id];
            self.out.code(Op::Store, &operands);
        }
    }

    fn receive(&mut self, receivers: &[Value]) {
        for &receiver in receivers {
            let variable = self.variable(receiver);
            let loaded = self.emit(Op::Load, self.program[receiver].ty, &[variable]);
            self.define(receiver, loaded.id);
        }
    }

    fn call(&mut self, data: &InstData, callee: Func) {
        let mut operands = vec![self.func_id(callee)];
        operands.extend(data.arguments().map(|argument| self.value(argument).id));
        let ty = self.result_type(&self.program[callee].results);
        let all = self.out.compute(Op::FunctionCall, ty, &operands);
        for (member, &result) in (0..).zip(&data.results) {
            let id = match data.results.len() {
                1 => all,
                _ => self.emit(Op::CompositeExtract, self.program[result].ty, &[all, member]).id,
            };
            self.define(result, id);
        }
    }

    fn leave_function(&mut self, data: &InstData) {
        let results: Vec<Id> = data.arguments().map(|argument| self.value(argument).id).collect();
        let result = match results[..] {
            [] => return self.out.code(Op::Return, &[]),
            [only] => only,
            _ => {
                let ty = self.result_type(&self.flow.results.clone());
                self.out.compute(Op::CompositeConstruct, ty, &results)
            }
        };
        self.out.code(Op::ReturnValue, &[result]);
    }

    fn label(&mut self, label: Id) {
        self.out.code(Op::Label, &[label]);
    }

    fn branch(&mut self, label: Id) {
        self.flow.reached.insert(label);
        self.out.code(Op::Branch, &[label]);
    }

    /// The label for `target` that one branch can reach from here.
    fn within_reach(&self, target: Target) -> Option<Id> {
        let mut may_break = true;
        for (depth, frame) in self.flow.frames.iter().rev().enumerate() {
            if frame.exit == target && (depth == 0 || (may_break && frame.kind != Kind::Selection)) {
                return Some(frame.merge);
            }
            let next =
                frame.next.filter(|&(next, _)| next == target && (depth == 0 || frame.kind == Kind::Loop));
            if next.is_some() || frame.kind == Kind::Loop {
                return next.map(|(_, label)| label);
            }
            may_break &= frame.kind == Kind::Selection;
        }
        None
    }

    fn flag(&mut self, target: Target) -> Id {
        let (ty, lowered) = (self.ty(Type::BOOL), self.constant(&false.into()).id);
        *self
            .flow
            .flags
            .entry(target)
            .or_insert_with(|| self.out.variable(StorageClass::Function, ty, Some(lowered)))
    }

    fn jump(&mut self, target: Target, is_raised: bool) {
        let direct = self.within_reach(target);
        if direct.is_some() == is_raised {
            let operands = [self.flag(target), self.constant(&(!is_raised).into()).id];
            self.out.code(Op::Store, &operands);
        }
        let label = direct.unwrap_or_else(|| {
            let frame = self.flow.frames.iter_mut().rfind(|frame| frame.kind != Kind::Selection);
            let frame = frame.expect("a distant target has a scope, a switch or a loop");
            if !frame.passing.contains(&target) {
                frame.passing.push(target);
            }
            frame.merge
        });
        self.branch(label);
    }

    /// Opens a construct, and gives its merge block.
    fn open(&mut self, kind: Kind, exit: Target, next: Option<(Target, Id)>) -> Id {
        let merge = self.out.id();
        self.flow.frames.push(Frame { kind, merge, exit, next, passing: Vec::new() });
        match next {
            Some((_, next)) => self.out.code(Op::LoopMerge, &[merge, next, LoopControl::NONE.bits()]),
            None => self.out.code(Op::SelectionMerge, &[merge, SelectionControl::NONE.bits()]),
        }
        merge
    }

    /// Starts the innermost construct's merge block, and sends on the lanes that are only passing through.
    fn close(&mut self) -> IsOpen {
        let Some(Frame { merge, exit, passing, .. }) = self.flow.frames.pop() else { return false };
        self.label(merge);
        if !self.flow.reached.contains(&merge) {
            self.out.code(Op::Unreachable, &[]);
            return false;
        }
        for target in passing {
            let flag = self.flag(target);
            let is_raised = self.emit(Op::Load, Type::BOOL, &[flag]).id;
            self.when(is_raised, exit, |this| this.jump(target, true));
        }
        true
    }

    /// A selection with one arm, which `fill` ends. A jump to `exit` goes to its merge.
    fn when(&mut self, condition: Id, exit: Target, fill: impl FnOnce(&mut Self)) {
        let (merge, then) = (self.open(Kind::Selection, exit, None), self.out.id());
        self.out.code(Op::BranchConditional, &[condition, then, merge]);
        self.label(then);
        fill(self);
        self.flow.frames.pop();
        self.label(merge);
    }

    /// Runs straight code only where `condition` holds.
    pub(super) fn guarded(&mut self, condition: Id, fill: impl FnOnce(&mut Self)) {
        let exit = Target::Start(self.program[self.program.entry].body);
        self.when(condition, exit, |this| {
            fill(this);
            this.jump(exit, false);
        });
    }

    /// Makes `exit` the end of what `fill` writes, and one that can be reached from any depth.
    fn scope(&mut self, exit: Target, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<IsOpen> {
        let (zero, only) = (self.word(0).id, self.out.id());
        self.open(Kind::Switch, exit, None);
        self.out.code(Op::Switch, &[zero, only]);
        self.label(only);
        fill(self)?;
        Ok(self.close())
    }

    fn construct(&mut self, inst: Inst) -> Result<IsOpen> {
        let program = self.program;
        let (data, exit) = (&program[inst], Target::After(inst));
        let entered = program.entered_regions(inst).iter();
        let params: Vec<Value> = entered.flat_map(|&region| &program[region].params).copied().collect();
        self.send(&params, data.arguments());
        match data.op {
            ir::Op::If if self.flow.distant.contains(&exit) => self.scope(exit, |this| {
                if this.conditional(data, exit)? {
                    this.jump(exit, false);
                }
                Ok(())
            }),
            ir::Op::If => self.conditional(data, exit),
            ir::Op::Loop => self.repetition(data, exit),
            ir::Op::Switch => self.switch(data, exit),
            _ => self.scope(exit, |this| this.region(data.regions[0])),
        }
    }

    fn conditional(&mut self, data: &InstData, exit: Target) -> Result<IsOpen> {
        let condition = self.required(data, ir::Role::Condition)?.id;
        let arms = [self.out.id(), self.out.id()];
        self.open(Kind::Selection, exit, None);
        self.out.code(Op::BranchConditional, &[condition, arms[0], arms[1]]);
        for (label, &region) in arms.into_iter().zip(&data.regions) {
            self.label(label);
            self.region(region)?;
        }
        Ok(self.close())
    }

    fn repetition(&mut self, data: &InstData, exit: Target) -> Result<IsOpen> {
        let (body, continuing) = (data.regions[0], data.regions.get(1).copied());
        let [header, first, latch] = [(); 3].map(|()| self.out.id());
        // Lanes can leave a continue construct only at its end, so any other `continuing` follows the body.
        let is_straight = |region: &Region| {
            self.program.walk(*region).map(|inst| &self.program[inst]).all(|data| {
                !data.op.is_construct()
                    && (!data.op.is_terminator() || data.target() == Some(Target::Start(body)))
            })
        };
        let straight = continuing.filter(is_straight);
        self.branch(header);
        self.label(header);
        self.open(Kind::Loop, exit, Some((Target::Start(straight.unwrap_or(body)), latch)));
        self.branch(first);
        self.label(first);
        match continuing.filter(|_| straight.is_none()) {
            Some(region) => {
                if self.scope(Target::Start(region), |this| this.region(body))? {
                    self.region(region)?;
                }
            }
            None => self.region(body)?,
        }
        self.label(latch);
        match straight.filter(|_| self.flow.reached.contains(&latch)) {
            Some(region) => {
                self.set_next(Target::Start(body), header);
                self.region(region)?;
            }
            None => self.branch(header),
        }
        Ok(self.close())
    }

    fn set_next(&mut self, target: Target, label: Id) {
        if let Some(frame) = self.flow.frames.last_mut() {
            frame.next = Some((target, label));
        }
    }

    fn switch(&mut self, data: &InstData, exit: Target) -> Result<IsOpen> {
        let selector = self.required(data, ir::Role::Value)?;
        let labels: Vec<Id> = data.regions.iter().map(|_| self.out.id()).collect();
        let mut operands = vec![selector.id];
        for (&region, &label) in data.regions.iter().zip(&labels) {
            let case = &self.program[region].case;
            if case.default {
                operands.insert(1, label);
            }
            for &bits in &case.values {
                operands
                    .extend(literal(Number { scalar: selector.ty.scalar, bits }).into_iter().chain([label]));
            }
            self.flow.reached.extend((case.default || !case.values.is_empty()).then_some(label));
        }
        self.open(Kind::Switch, exit, None);
        self.out.code(Op::Switch, &operands);
        for (position, &region) in data.regions.iter().enumerate() {
            if !self.flow.reached.contains(&labels[position]) {
                continue;
            }
            self.label(labels[position]);
            let next = data.regions.get(position + 1).map(|&next| Target::Start(next));
            next.inspect(|&next| self.set_next(next, labels[position + 1]));
            match next.filter(|next| self.flow.distant.contains(next)) {
                Some(next) => {
                    if self.scope(next, |this| this.region(region))? {
                        self.jump(next, false);
                    }
                }
                None => self.region(region)?,
            }
        }
        Ok(self.close())
    }
}
