//! The core arithmetic, comparisons and conversions.
//!
//! In SPIR-V the opcode says whether integers are signed; in the IR their type does. So operands are cast to
//! what the opcode wants, and results back to what the instruction declares.

use lanesim_ir::{self as ir, Pure, Scalar, Type, Value};
use spirv::{Decoration, Op};

use super::Importer;
use super::emit::Emitter;
use super::object::Object;
use super::types::Ty;
use crate::binary::Instruction;
use crate::error::Result;
use crate::opcodes::{Class, direct};

impl Emitter {
    /// Whether the values compare so with zero.
    pub fn against_zero(&mut self, comparison: Pure, value: Value) -> Value {
        let zero = self.number(value, 0.0);
        self.pure(comparison, [value, zero])
    }

    /// Where `result`, which is `a op b` modulo the type's range, has wrapped. Its type gives the signedness.
    fn has_wrapped(&mut self, op: Pure, [a, b]: [Value; 2], result: Value) -> Value {
        match (op, self.ty(result).scalar.is_signed()) {
            (Pure::Add, false) => self.pure(Pure::Lt, [result, a]),
            (Pure::Sub, false) => self.pure(Pure::Lt, [a, b]),
            (Pure::Add | Pure::Sub, true) => {
                let should_fall = self.against_zero(if op == Pure::Add { Pure::Lt } else { Pure::Gt }, b);
                let fell = self.pure(Pure::Lt, [result, a]);
                self.pure(Pure::Ne, [fell, should_fall])
            }
            (Pure::Shl, _) => {
                let restored = self.pure(Pure::Shr, [result, b]);
                self.pure(Pure::Ne, [restored, a])
            }
            (_, is_signed) => {
                let (high, mut extension) = (self.pure(Pure::MulHigh, [a, b]), self.number(a, 0.0));
                if is_signed {
                    let top = self.constant(self.ty(a).scalar.bits() - 1);
                    extension = self.pure(Pure::Shr, [result, top]);
                }
                self.pure(Pure::Ne, [high, extension])
            }
        }
    }

    /// `a + b`, held to the range of their type.
    fn saturating_add(&mut self, a: Value, b: Value) -> Value {
        let scalar = self.ty(a).scalar;
        let sum = self.pure(Pure::Add, [a, b]);
        let [most, least] =
            [Pure::Min, Pure::Max].map(|op| self.constant(ir::Constant::new(scalar, [op.identity(scalar)])));
        let (wrapped, is_negative) =
            (self.has_wrapped(Pure::Add, [a, b], sum), self.against_zero(Pure::Lt, b));
        let limit = self.select(is_negative, least, most);
        self.select(wrapped, limit, sum)
    }
}

impl Importer<'_> {
    pub(super) fn arithmetic(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let value = match inst.op {
            op if let Some((op, class)) = direct(op) => self.apply(op, class, inst, 2)?,
            Op::SRem if self.maintenance8 => self.apply(Pure::Rem, Class::Signed, inst, 2)?,
            Op::SMod if self.maintenance8 => {
                let [dividend, divisor] = self.operands(Class::Signed, inst, 2)?;
                let remainder = self.code.pure(Pure::Rem, [dividend, divisor]);
                let signs = self.code.pure(Pure::Xor, [remainder, divisor]);
                let wrong_sign =
                    [self.code.against_zero(Pure::Lt, signs), self.code.against_zero(Pure::Ne, remainder)];
                let (is_moved, moved) =
                    (self.code.pure(Pure::And, wrong_sign), self.code.pure(Pure::Add, [remainder, divisor]));
                self.code.select(is_moved, moved, remainder)
            }
            Op::SRem | Op::SMod => {
                // Otherwise Vulkan leaves both undefined for a negative operand, and for others they are the same.
                let operands = self.operands::<2>(Class::Signed, inst, 2)?;
                let (remainder, signs) =
                    (self.code.pure(Pure::Rem, operands), self.code.pure(Pure::Or, operands));
                let is_negative = self.code.against_zero(Pure::Lt, signs);
                self.code.poison_if(is_negative, remainder)
            }
            Op::FOrdNotEqual | Op::FUnordEqual => {
                let operands = self.operands::<2>(Class::Float, inst, 2)?;
                let sides = [Pure::Lt, Pure::Gt].map(|op| self.code.pure(op, operands));
                let differ = self.code.pure(Pure::Or, sides);
                if inst.op == Op::FOrdNotEqual { differ } else { self.code.pure(Pure::Not, [differ]) }
            }
            Op::FUnordLessThan => self.negated(Pure::Ge, inst)?,
            Op::FUnordLessThanEqual => self.negated(Pure::Gt, inst)?,
            Op::FUnordGreaterThan => self.negated(Pure::Le, inst)?,
            Op::FUnordGreaterThanEqual => self.negated(Pure::Lt, inst)?,
            Op::Any | Op::All => {
                let [vector] = self.values(inst, 2)?;
                self.code.reduce(if inst.op == Op::Any { Pure::Or } else { Pure::And }, vector)
            }
            Op::ShiftLeftLogical => self.bitwise::<1>(Pure::Shl, Class::Integer, inst)?,
            Op::ShiftRightLogical => self.bitwise::<1>(Pure::Shr, Class::Unsigned, inst)?,
            Op::ShiftRightArithmetic => self.bitwise::<1>(Pure::Shr, Class::Signed, inst)?,
            Op::BitFieldUExtract => self.bitwise::<1>(Pure::BitExtract, Class::Unsigned, inst)?,
            Op::BitFieldSExtract => self.bitwise::<1>(Pure::BitExtract, Class::Signed, inst)?,
            Op::BitFieldInsert => self.bitwise::<2>(Pure::BitInsert, Class::Integer, inst)?,
            Op::BitCount => {
                let count = self.apply(Pure::BitCount, Class::Integer, inst, 2)?;
                self.code.convert(count, self.types.leaf(ty)?.scalar)
            }
            Op::ConvertSToF | Op::SConvert => self.conversion(inst, Class::Signed, ty)?,
            Op::ConvertUToF | Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => {
                self.conversion(inst, Class::Unsigned, ty)?
            }
            Op::FConvert => self.conversion(inst, Class::Float, ty)?,
            Op::ConvertFToS | Op::ConvertFToU => {
                let ([value], declared) =
                    (self.operands(Class::Float, inst, 2)?, self.types.leaf(ty)?.scalar);
                let integer = Scalar::integer(declared.bits(), inst.op == Op::ConvertFToS);
                self.code.convert(value, integer.unwrap_or(declared))
            }
            Op::Bitcast => {
                let [value] = self.values(inst, 2)?;
                self.code.bitcast(value, self.types.leaf(ty)?)
            }
            Op::QuantizeToF16 => {
                let [value] = self.values(inst, 2)?;
                let half = self.code.convert(value, Scalar::F16);
                let half = self.code.pure(Pure::FlushDenormal, [half]);
                self.code.convert(half, Scalar::F32)
            }
            Op::IAddCarry => return self.with_carry(Pure::Add, inst, ty),
            Op::ISubBorrow => return self.with_carry(Pure::Sub, inst, ty),
            Op::UMulExtended | Op::SMulExtended => {
                let class = if inst.op == Op::SMulExtended { Class::Signed } else { Class::Unsigned };
                let operands = self.operands::<2>(class, inst, 2)?;
                let halves = [Pure::Mul, Pure::MulHigh].map(|op| self.code.pure(op, operands));
                return self.result(ty, &halves);
            }
            Op::SDot | Op::SDotAccSat => self.integer_dot(inst, [true, true], ty)?,
            Op::SUDot | Op::SUDotAccSat => self.integer_dot(inst, [true, false], ty)?,
            Op::UDot | Op::UDotAccSat => self.integer_dot(inst, [false, false], ty)?,
            _ => return Ok(None),
        };
        let value = self.without_wrap(inst, value)?;
        self.result(ty, &[value])
    }

    /// `N` operands of one class from `first` on, integers with the signedness that the class asks for.
    pub(super) fn operands<const N: usize>(
        &mut self,
        class: Class,
        inst: Instruction,
        first: usize,
    ) -> Result<[Value; N]> {
        let (operands, code) = (self.values(inst, first)?, &mut self.code);
        // A constant is cast for nothing, so it follows the others.
        let leader = operands.into_iter().find(|&operand| code.known(operand).is_none());
        let scalar = code.ty(leader.unwrap_or(operands[0])).scalar;
        let (fits, signed) = match class {
            Class::Bool => (scalar == Scalar::Bool, false),
            Class::Float => (scalar.is_float(), false),
            Class::Signed | Class::Unsigned => (scalar.is_integer(), class == Class::Signed),
            Class::Integer => (scalar.is_integer(), scalar.is_signed()),
        };
        ensure!(fits, "this instruction does not work on {scalar}");
        Ok(operands.map(|operand| code.signedness(operand, signed)))
    }

    /// An operation on as many operands from `first` on as it takes.
    pub(super) fn apply(&mut self, op: Pure, class: Class, inst: Instruction, first: usize) -> Result<Value> {
        Ok(match ir::Op::from(op).info().params.len() {
            1 => self.operands::<1>(class, inst, first).map(|operands| self.code.pure(op, operands))?,
            2 => self.operands::<2>(class, inst, first).map(|operands| self.code.pure(op, operands))?,
            _ => self.operands::<3>(class, inst, first).map(|operands| self.code.pure(op, operands))?,
        })
    }

    fn negated(&mut self, comparison: Pure, inst: Instruction) -> Result<Value> {
        let holds = self.apply(comparison, Class::Float, inst, 2)?;
        Ok(self.code.pure(Pure::Not, [holds]))
    }

    /// An operation on `N` integers, followed by one or two counts of bits.
    fn bitwise<const N: usize>(&mut self, op: Pure, class: Class, inst: Instruction) -> Result<Value> {
        let integers = self.operands::<N>(class, inst, 2)?;
        let mut count = |index| self.value(inst.argument(N + index)?).map(|count| self.code.count(count));
        Ok(match (op, count(0)?) {
            (Pure::BitExtract, offset) => {
                count(1).map(|count| self.code.pure(op, [integers[0], offset, count]))?
            }
            (Pure::BitInsert, offset) => {
                count(1).map(|count| self.code.pure(op, [integers[0], integers[N - 1], offset, count]))?
            }
            (_, count) => self.code.pure(op, [integers[0], count]),
        })
    }

    fn conversion(&mut self, inst: Instruction, class: Class, ty: Ty) -> Result<Value> {
        let [value] = self.operands(class, inst, 2)?;
        Ok(self.code.convert(value, self.types.leaf(ty)?.scalar))
    }

    fn with_carry(&mut self, op: Pure, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let operands = self.operands(Class::Unsigned, inst, 2)?;
        let result = self.code.pure(op, operands);
        let wrapped = self.code.has_wrapped(op, operands, result);
        let [one, zero] = [1.0, 0.0].map(|number| self.code.number(result, number));
        let carry = self.code.select(wrapped, one, zero);
        self.result(ty, &[result, carry])
    }

    fn integer_dot(&mut self, inst: Instruction, signed: [bool; 2], ty: Ty) -> Result<Value> {
        let declared = self.types.leaf(ty)?.scalar;
        let scalar = Scalar::integer(declared.bits(), signed[0]).unwrap_or(declared);
        let mut vectors: [Value; 2] = self.values(inst, 2)?;
        for (vector, signed) in vectors.iter_mut().zip(signed) {
            if let Type { width: 1, .. } = self.code.ty(*vector) {
                *vector = self.code.bitcast(*vector, Scalar::U8.times(4));
            }
            *vector = self.code.signedness(*vector, signed);
            *vector = self.code.convert(*vector, scalar);
        }
        let sum = self.code.dot(vectors[0], vectors[1]);
        if matches!(inst.op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(sum);
        }
        let accumulator = self.value(inst.argument(2)?)?;
        let accumulator = self.code.signedness(accumulator, signed[0]);
        Ok(self.code.saturating_add(accumulator, sum))
    }

    /// `result`, but poison where it wraps though the instruction promises that it does not.
    pub(super) fn without_wrap(&mut self, inst: Instruction, mut result: Value) -> Result<Value> {
        for (promise, signed) in [(Decoration::NoSignedWrap, true), (Decoration::NoUnsignedWrap, false)] {
            if !self.module.has(inst.result()?, promise) {
                continue;
            }
            let class = if signed { Class::Signed } else { Class::Unsigned };
            result = self.code.signedness(result, signed);
            let wrapped = match (inst.op, direct(inst.op)) {
                (Op::IAdd | Op::ISub | Op::IMul, Some((op, _))) => self
                    .operands(class, inst, 2)
                    .map(|operands| self.code.has_wrapped(op, operands, result))?,
                (Op::ShiftLeftLogical, _) => {
                    let [value, count] = self.operands(class, inst, 2)?;
                    let count = self.code.count(count);
                    self.code.has_wrapped(Pure::Shl, [value, count], result)
                }
                // Of negations and absolute values, only those of the least integer give it.
                (Op::SNegate | Op::ExtInst, _) if signed => {
                    let scalar = self.code.ty(result).scalar;
                    let least = self.code.constant(ir::Constant::new(scalar, [Pure::Max.identity(scalar)]));
                    self.code.pure(Pure::Eq, [result, least])
                }
                _ => return Err(invalid!("this instruction cannot be {promise:?}")),
            };
            result = self.code.poison_if(wrapped, result);
        }
        Ok(result)
    }
}
