//! Emits instructions, keeps the facts of their results, and finds or makes operands.

use lanesim_ir::{
    Builder, Constant, Inst, InstData, Number, Op, Operand, Pure, Scalar, Stage, Target, Type, Value,
};

use super::{Dialect, Generator, Theme};

/// The widest set of invocations that is sure to agree on a value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spread {
    #[default]
    Dispatch,
    Subgroup,
    Lane,
}

/// The worst that can be said of a value, or the worst that an operand can take. The default is a constant's.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    /// It may be poison or depend on the order of atomics, so nothing may be decided by it.
    pub is_unsure: bool,
    pub spread: Spread,
}

impl Facts {
    pub const UNIFORM: Self = Self { is_unsure: false, spread: Spread::Dispatch };
    pub const SUBGROUP: Self = Self { is_unsure: false, spread: Spread::Subgroup };
    pub const SURE: Self = Self { is_unsure: false, spread: Spread::Lane };
    pub const ANY: Self = Self { is_unsure: true, spread: Spread::Lane };

    pub fn meets(self, need: Self) -> bool {
        self.is_unsure <= need.is_unsure && self.spread <= need.spread
    }

    pub fn join(self, other: Self) -> Self {
        Self { is_unsure: self.is_unsure | other.is_unsure, spread: self.spread.max(other.spread) }
    }
}

/// What a value was made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag {
    /// The invocation's number.
    Id,
    /// A `u32` below this.
    Below(u32),
}

impl Generator {
    /// Appends an instruction. Its results have the worst of `own` and its operands' facts.
    pub(super) fn emit(&mut self, data: InstData, declared: Option<Type>, own: Facts) -> Inst {
        let facts = data.uses().fold(own, |facts, value| facts.join(self.facts[value]));
        data.uses().for_each(|value| self.used[value] = true);
        self.emitted += 1;
        let pushed = Builder::new(&mut self.program, self.region).try_push(data, declared);
        let inst = pushed.expect("the generator's instructions are well typed");
        for &result in &self.program[inst].results {
            self.facts[result] = facts;
            self.scope.values.push(result);
        }
        inst
    }

    pub(super) fn result(&mut self, data: InstData, declared: Option<Type>, own: Facts) -> Value {
        let inst = self.emit(data, declared, own);
        self.program[inst].results[0]
    }

    /// An operation that is defined on these values.
    pub(super) fn op(&mut self, op: impl Into<Op>, operands: impl IntoIterator<Item = Value>) -> Value {
        self.result(InstData::new(op, operands.into_iter().map(Operand::Value)), None, Facts::UNIFORM)
    }

    /// The same, with a number as its second operand.
    pub(super) fn op_with(&mut self, op: Pure, value: Value, number: impl Into<f64>) -> Value {
        let number = self.number(self.ty(value).scalar, number.into());
        self.op(op, [value, number])
    }

    pub(super) fn cast(&mut self, op: Op, value: Value, ty: Type) -> Value {
        self.result(InstData::new(op, [value.into()]), Some(ty), Facts::UNIFORM)
    }

    pub(super) fn extract(&mut self, vector: Value, picks: impl IntoIterator<Item = u32>) -> Value {
        let operands = [vector.into()].into_iter().chain(picks.into_iter().map(Operand::Number));
        self.result(InstData::new(Op::Extract, operands), None, Facts::UNIFORM)
    }

    /// Gives a construct a result, or a region a parameter.
    pub(super) fn receiver(&mut self, target: Target, (ty, facts): (Type, Facts)) -> Value {
        let value = self.program.add_receiver(target, ty);
        self.facts[value] = facts;
        value
    }

    pub(super) fn ty(&self, value: Value) -> Type {
        self.program[value].ty
    }

    pub(super) fn number(&mut self, scalar: Scalar, number: f64) -> Value {
        self.program.constant(Number::from_f64(scalar, number))
    }

    pub(super) fn constant(&mut self, ty: Type) -> Value {
        let (scalar, dice) = (ty.scalar, &mut self.dice);
        let top = 1 << (scalar.bits() - 1);
        let bits = |_| match dice.below(8) {
            _ if scalar.is_float() => {
                Number::from_f64(scalar, dice.pick(&[0.0, 1.0, -1.0, 0.5, 2.0, 0.25, 3.0, -0.75, 0.1])).bits
            }
            0 => dice.pick(&[top, top - 1, u64::MAX, 31, 32, 255]),
            1 => dice.bits(),
            _ => dice.below(6).into(),
        };
        let constant = Constant::new(scalar, (0..ty.width).map(bits));
        self.program.constant(constant)
    }

    pub(super) fn any_type(&mut self) -> Type {
        self.dice.pick(&self.mix.scalars).times(self.dice.pick(&[1, 1, 1, 1, 1, 2, 3, 4]))
    }

    /// A visible value that `suits`; usually the newest that nothing has used, so that data flows on.
    pub(super) fn visible(&mut self, need: Facts, suits: impl Fn(Type) -> bool) -> Option<Value> {
        let Self { scope, facts, program, used, dice, .. } = self;
        let mut all = scope.values.iter().copied().filter(|&v| suits(program[v].ty) && facts[v].meets(need));
        let fresh = all.clone().rfind(|&value| !used[value]).filter(|_| !dice.one_in(4));
        fresh.or_else(|| all.nth(dice.below(all.clone().count() as u32) as usize))
    }

    /// A value of any type that `suits`, or else a new one of `fallback`.
    pub(super) fn any_value(&mut self, need: Facts, fallback: Type, suits: impl Fn(Type) -> bool) -> Value {
        let found = self.visible(need, suits).filter(|_| !self.dice.one_in(8));
        found.unwrap_or_else(|| self.variable(fallback, need))
    }

    /// An operand, which may be a constant.
    pub(super) fn value(&mut self, ty: Type, need: Facts) -> Value {
        if self.dice.one_in(5) { self.constant(ty) } else { self.variable(ty, need) }
    }

    /// An operand that is not a constant.
    pub(super) fn variable(&mut self, ty: Type, need: Facts) -> Value {
        if let Some(value) = self.visible(need, |found| found == ty).filter(|_| !self.dice.one_in(6)) {
            return value;
        }
        if ty.scalar == Scalar::Bool {
            let condition = self.comparison(need);
            return self.resize(condition, ty.width);
        }
        match self.visible(Facts { is_unsure: false, ..need }, |_| true).filter(|_| self.dice.one_in(2)) {
            Some(other) => self.adapt(other, ty),
            None => self.source(ty, need),
        }
    }

    /// A new `bool`.
    pub(super) fn comparison(&mut self, need: Facts) -> Value {
        let fallback = self.dice.pick(&self.mix.scalars).into();
        let left = self.any_value(need, fallback, |ty| ty.width == 1 && ty.scalar != Scalar::Bool);
        let right = self.visible(need, |ty| ty == fallback);
        let right = right.filter(|&right| right != left && self.ty(right) == self.ty(left));
        let right = right.unwrap_or_else(|| self.constant(self.ty(left)));
        let op = self.dice.pick(&[Pure::Lt, Pure::Lt, Pure::Gt, Pure::Le, Pure::Ge, Pure::Eq, Pure::Ne]);
        self.op(op, [left, right])
    }

    /// A new value from outside the program.
    fn source(&mut self, ty: Type, need: Facts) -> Value {
        let uniform = if self.mix.theme == Theme::Uniformity { 2 } else { 8 };
        match self.stage() {
            _ if need.spread < Spread::Lane || self.dice.one_in(uniform) => self.parameter(ty),
            Stage::Compute | Stage::Kernel => self.own_datum(ty),
            _ => self.input(ty),
        }
    }

    fn resize(&mut self, value: Value, width: usize) -> Value {
        match self.ty(value).width {
            same if same == width => value,
            1 => self.op(Op::Vector, vec![value; width]),
            old => {
                let first = self.dice.below(old as u32);
                self.extract(value, (first..).take(width).map(|pick| pick % old as u32))
            }
        }
    }

    /// A number of type `ty` that depends on `value`, which must be sure if it is a float and `ty` is not.
    pub(super) fn adapt(&mut self, value: Value, ty: Type) -> Value {
        let value = self.resize(value, ty.width);
        let from = self.ty(value).scalar;
        if from == ty.scalar {
            value
        } else if from == Scalar::Bool {
            let [yes, no] = [1.0, 0.0].map(|number| self.program.constant(Constant::splat(ty, number)));
            self.op(Op::Select, [value, yes, no])
        } else if !from.is_float() || ty.scalar.is_float() {
            self.cast(Op::Convert, value, ty)
        } else if from.bits() == ty.scalar.bits() && self.allows(Dialect::Full) {
            // Elsewhere the sign of a zero and the bits of a NaN are the compiler's to choose.
            self.cast(Op::Bitcast, value, ty)
        } else {
            let [low, high] = [0.0, 100.0].map(|bound| self.number(from, bound));
            let clamped = self.op(Pure::Clamp, [value, low, high]);
            self.cast(Op::Convert, clamped, ty)
        }
    }

    pub(super) fn recall(&mut self, need: Facts, suits: impl Fn(Tag) -> bool) -> Option<Value> {
        let Self { scope, facts, dice, .. } = self;
        let mut all = scope.tagged.iter().filter(|&&(tag, value)| suits(tag) && facts[value].meets(need));
        all.nth(dice.below(all.clone().count() as u32) as usize).map(|&(_, value)| value)
    }

    /// A `u32` below `end`; often one that has served before.
    pub(super) fn index(&mut self, end: u32, need: Facts) -> Value {
        let known = self.recall(need, |tag| matches!(tag, Tag::Below(bound) if bound <= end));
        if let Some(index) = known.filter(|_| !self.dice.one_in(3)) {
            return index;
        }
        if self.dice.one_in(12) {
            let index = self.dice.below(end);
            return self.program.constant(index);
        }
        let value = self.variable(Type::U32, need);
        let index = match end.is_power_of_two() {
            true => self.op_with(Pure::And, value, end - 1),
            false => self.op_with(Pure::Rem, value, end),
        };
        self.scope.tagged.push((Tag::Below(end), index));
        index
    }

    /// The values from `start` on in the scope that nothing has used.
    pub(super) fn unused(&self, start: usize) -> Vec<Value> {
        self.scope.values[start..].iter().copied().filter(|&value| !self.used[value]).collect()
    }

    /// Stores each of those where the host can see it.
    pub(super) fn observe_unused(&mut self, start: usize) {
        for value in self.unused(start) {
            let ty = self.ty(value);
            let scalar = if ty.scalar == Scalar::Bool { Scalar::U32 } else { ty.scalar };
            let value = self.adapt(value, scalar.times(ty.width.min(4)));
            if self.stage().has_workgroups() { self.store_result(value) } else { self.output_result(value) }
        }
    }
}
