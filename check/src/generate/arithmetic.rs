//! Arithmetic, drawn from the operation table: a new row there is generated with no change here.

use lanesim_ir::meaning::{Meaning, Visitor};
use lanesim_ir::{InstData, Op, Operand, Pure, Scalar, Type, Undefined};

use super::values::Facts;
use super::{Dialect, Generator};

/// Reads an operation's operand types, and what happens outside its domain.
struct Row;

impl Visitor for Row {
    type Output = (&'static [Scalar], Option<Undefined>);

    fn visit<M: Meaning>(self) -> Self::Output {
        (M::OPERANDS, M::UNDEFINED)
    }
}

impl Generator {
    pub(super) fn arithmetic(&mut self) {
        let fallback = self.any_type();
        let first = self.any_value(Facts::ANY, fallback, |ty| ty.width <= 4);
        let ty = self.ty(first);
        let (op, (scalars, undefined)) = loop {
            // The table starts with the operations that optimisers know most about.
            let rows = if self.dice.one_in(3) { &Pure::ALL[..3] } else { Pure::ALL };
            let op = if ty.scalar == Scalar::Bool { self.dice.pick(Pure::ALL) } else { self.dice.pick(rows) };
            let may_fault = |undefined| matches!(undefined, Some(Undefined::Fault(_)));
            match op.visit(ty.scalar, Row) {
                Some((_, undefined)) if may_fault(undefined) && self.facts[first].is_unsure => {}
                Some(row) => break (op, row),
                None => {}
            }
        };
        // Counts below 4 fit every integer, even two of them together.
        let has_counts = matches!(op, Pure::Shl | Pure::Shr | Pure::BitExtract | Pure::BitInsert);
        let first_count = if op == Pure::BitInsert { 2 } else { 1 };
        let mut operands = vec![first];
        for (position, &scalar) in scalars.iter().enumerate().skip(1) {
            let ty = scalar.times(if self.dice.one_in(4) { 1 } else { ty.width });
            operands.push(match undefined {
                _ if has_counts && position >= first_count => self.count(op, ty.scalar, self.ty(first)),
                Some(Undefined::Fault(_)) => self.divisor(ty),
                _ => self.value(ty, Facts::ANY),
            });
        }
        if scalars.len() == 2 && scalars[0] == scalars[1] && undefined.is_none() && self.dice.one_in(3) {
            operands.swap(0, 1);
        }
        let is_unsure = undefined == Some(Undefined::Poison) && !has_counts;
        let precise = ty.scalar.is_float() && self.dice.one_in(8);
        let data = InstData { precise, ..InstData::new(op, operands.into_iter().map(Operand::Value)) };
        self.emit(data, None, Facts { is_unsure, ..Facts::UNIFORM });
    }

    /// A shift's count, or a bit field's offset or length, that is within a value of type `of`.
    fn count(&mut self, op: Pure, scalar: Scalar, of: Type) -> lanesim_ir::Value {
        let end = of.scalar.bits() >> u32::from(!matches!(op, Pure::Shl | Pure::Shr));
        if self.dice.one_in(2) {
            return self.index(end, Facts::SURE);
        }
        let count = self.dice.below(end);
        self.number(scalar, count.into())
    }

    /// An integer above zero.
    fn divisor(&mut self, ty: Type) -> lanesim_ir::Value {
        if self.dice.one_in(2) {
            let divisor = self.dice.pick(&[1.0, 2.0, 3.0, 4.0, 7.0, 10.0, 64.0, 127.0]);
            return self.number(ty.scalar, divisor);
        }
        let value = self.variable(ty, Facts::SURE);
        self.op_with(Pure::Max, value, 1)
    }

    /// An operation that moves components or bits about.
    pub(super) fn reshape(&mut self) {
        let (fallback, to) = (self.any_type(), self.any_type());
        let value = self.any_value(Facts::ANY, fallback, |ty| ty.width <= 4);
        let ty = self.ty(value);
        let has_plain_bits =
            |scalar: Scalar| scalar.is_integer() || (scalar.is_float() && self.mix.dialect == Dialect::Full);
        let (bytes, size) = (ty.bytes(), to.scalar.bytes());
        let can_bitcast = has_plain_bits(ty.scalar)
            && has_plain_bits(to.scalar)
            && ty.scalar != to.scalar
            && bytes.is_multiple_of(size)
            && bytes / size <= 4;
        match self.dice.below(5) {
            0 if can_bitcast => self.cast(Op::Bitcast, value, to.scalar.times((bytes / size) as usize)),
            1 if !self.facts[value].is_unsure && ty != to => self.adapt(value, to),
            2 if ty.width < 4 => {
                let other = self.value(ty.scalar.into(), Facts::ANY);
                let parts = if self.dice.one_in(2) { [value, other] } else { [other, value] };
                self.op(Op::Vector, parts)
            }
            2 | 3 if ty.width > 1 => {
                let picks: Vec<u32> = (0..to.width).map(|_| self.dice.below(ty.width as u32)).collect();
                self.extract(value, picks)
            }
            _ => {
                let operands = [self.variable(Type::BOOL, Facts::ANY), value, self.value(ty, Facts::ANY)];
                self.op(Op::Select, operands)
            }
        };
    }

    pub(super) fn root(&mut self) {
        let scalar = self.dice.pick(&[Scalar::F32, Scalar::F32, Scalar::F16, Scalar::F64]);
        let ty = scalar.times(self.dice.pick(&[1, 1, 1, 2, 4]));
        let (op, value) = (self.dice.pick(&[Pure::Sqrt, Pure::Rsqrt]), self.value(ty, Facts::ANY));
        self.emit(InstData::new(op, [value.into()]), None, Facts { is_unsure: true, ..Facts::UNIFORM });
    }
}
