//! Appends instructions to a region, so that a pass reads like the code that it emits.
//!
//! Only [`Builder::try_push`] reports a type error. The other methods append the instruction anyway and leave
//! the complaint to the verifier, so a faulty pass gets a message with its code in it, not a panic.

use crate::op::Typing;
use crate::{
    Constant, Inst, InstData, Op, Operand, Owner, Program, Pure, Region, SourceLine, Target, Type, TypeError,
    Value,
};

/// Where a loop's body can jump.
#[derive(Clone, Copy, Debug)]
pub struct LoopTargets {
    /// Out of the loop.
    pub exit: Target,
    /// To its next turn.
    pub next: Target,
}

/// A cursor at the end of a region.
pub struct Builder<'a> {
    /// The program being built.
    pub program: &'a mut Program,
    /// The region that instructions go to.
    pub region: Region,
    /// The source line of new instructions that have none of their own.
    pub source: Option<SourceLine>,
    /// Whether new instructions are `precise`.
    pub precise: bool,
}

impl<'a> Builder<'a> {
    /// A cursor at the end of `region`.
    pub fn new(program: &'a mut Program, region: Region) -> Self {
        Self { program, region, source: None, precise: false }
    }

    /// Empties `region` and gives its instructions, for a pass to [`append`](Self::append) again among its own.
    pub fn rebuild(program: &'a mut Program, region: Region) -> (Self, Vec<Inst>) {
        let insts = std::mem::take(&mut program[region].insts);
        (Self::new(program, region), insts)
    }

    /// Appends an instruction that exists already. It must not stay in another region.
    pub fn append(&mut self, inst: Inst) {
        self.program[self.region].insts.push(inst);
    }

    /// Appends a new instruction if it is well typed. `declared` is its result type, for operations that
    /// state one. A construct starts with no regions and no results.
    pub fn try_push(&mut self, data: InstData, declared: Option<Type>) -> Result<Inst, TypeError> {
        let result = Typing { program: self.program, inst: &data }.check(declared)?;
        Ok(self.insert(data, result))
    }

    /// Appends a new instruction.
    pub fn push(&mut self, data: InstData) -> Inst {
        let result = Typing { program: self.program, inst: &data }.check(None).ok().flatten();
        self.insert(data, result)
    }

    /// Appends a new instruction, and gives its result.
    pub fn value(&mut self, data: InstData) -> Value {
        let inst = self.push(data);
        let result = self.program[inst].results.first().copied();
        result.unwrap_or_else(|| self.program.add_receiver(Target::After(inst), Type::U32))
    }

    /// As [`Self::value`], for an operation that states its result type.
    pub fn value_as(&mut self, ty: Type, data: InstData) -> Value {
        let inst = self.insert(data, Some(ty));
        self.program[inst].results[0]
    }

    fn insert(&mut self, mut data: InstData, result: Option<Type>) -> Inst {
        data.source = data.source.or(self.source);
        data.precise |= self.precise && matches!(data.op, Op::Pure(_));
        let results = data.callee().map_or_else(Vec::new, |callee| self.program[callee].results.clone());
        let inst = self.program.insts.push(data);
        for ty in results.into_iter().chain(result) {
            self.program.add_receiver(Target::After(inst), ty);
        }
        self.append(inst);
        inst
    }

    /// An operation on values alone.
    pub fn op(&mut self, op: impl Into<Op>, operands: impl IntoIterator<Item = Value>) -> Value {
        self.value(InstData::new(op, operands.into_iter().map(Operand::Value)))
    }

    /// A constant.
    pub fn constant(&mut self, constant: impl Into<Constant>) -> Value {
        self.program.constant(constant)
    }

    /// Names a value, and gives it back.
    pub fn named(&mut self, name: &str, value: Value) -> Value {
        self.program.set_name(value, name);
        value
    }

    /// These components of `vector`; the value itself if that is all of it.
    pub fn extract(&mut self, vector: Value, components: impl IntoIterator<Item = usize>) -> Value {
        let components: Vec<usize> = components.into_iter().collect();
        if components.iter().copied().eq(0..self.program[vector].ty.width) {
            return vector;
        }
        let picks = components.into_iter().map(|component| Operand::Number(component as u32));
        self.value(InstData::new(Op::Extract, [vector.into()].into_iter().chain(picks)))
    }

    /// A vector of these parts; the part itself if there is one.
    pub fn vector(&mut self, parts: &[Value]) -> Value {
        if let [only] = parts { *only } else { self.op(Op::Vector, parts.iter().copied()) }
    }

    /// Whether every one of `conditions` holds.
    pub fn all_of(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let all = conditions.into_iter().reduce(|all, next| self.op(Pure::And, [all, next]));
        all.unwrap_or_else(|| self.constant(true))
    }

    /// Ends the region with a jump.
    pub fn jump(&mut self, target: Target, arguments: impl IntoIterator<Item = Value>) -> Inst {
        let arguments = arguments.into_iter().map(Operand::Value);
        self.push(InstData::new(Op::Jump, [target.into()].into_iter().chain(arguments)))
    }

    /// Whether the region has its terminator.
    pub fn is_terminated(&self) -> bool {
        self.program[self.region].insts.last().is_some_and(|&last| self.program[last].op.is_terminator())
    }

    /// Builds an `if` that has no results yet. An arm that `then` or `otherwise` leaves open yields.
    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) -> Inst {
        let inst = self.push(InstData::new(Op::If, [condition.into()]));
        self.fill_new_region(inst, |_| Target::After(inst), then);
        self.fill_new_region(inst, |_| Target::After(inst), otherwise);
        inst
    }

    /// Builds an `if` with nothing in its second arm.
    pub fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self)) -> Inst {
        self.if_else(condition, then, |_| {})
    }

    /// Builds a `loop` that has no parameters or results yet. If `body` leaves its region open, it continues.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self, LoopTargets)) -> Inst {
        let inst = self.push(InstData::new(Op::Loop, []));
        self.fill_new_region(inst, Target::Start, |b| {
            body(b, LoopTargets { exit: Target::After(inst), next: Target::Start(b.region) });
        });
        inst
    }

    fn fill_new_region(
        &mut self,
        construct: Inst,
        exit: impl FnOnce(Region) -> Target,
        fill: impl FnOnce(&mut Self),
    ) {
        let region = self.program.add_region(Owner::Inst(construct));
        let outer = std::mem::replace(&mut self.region, region);
        fill(self);
        if !self.is_terminated() {
            self.jump(exit(region), []);
        }
        self.region = outer;
    }
}
