//! Arithmetic, and the operations that rearrange values.
//!
//! Most operations are a row of the import's tables. The rest have no opcode, or one that Vulkan restricts to
//! 32 bits or to a smaller domain, and are built from others.

use lanesim_ir::{self as ir, Constant, InstData, Operand, Pure, Scalar, Type};
use spirv::{Decoration, GlslStd450Op as Glsl, Op};

use super::values::{Typed, WIDEST, ids, unsigned};
use super::{Exporter, TABLES, opcode};
use crate::error::Result;

impl Exporter<'_> {
    pub(super) fn arithmetic(&mut self, data: &InstData, ty: Type) -> Result<Typed> {
        let operands: Vec<Typed> = data.uses().map(|value| self.value(value)).collect();
        let componentwise = |this: &mut Self, operands: &[Typed]| match data.op {
            ir::Op::Pure(op) => this.pure(op, operands),
            ir::Op::Select => Ok(this.select(operands[0], operands[1], operands[2])),
            _ => Ok(this.convert(operands[0], ty.scalar)),
        };
        match data.op {
            ir::Op::Bitcast => Ok(self.bitcast(operands[0], ty.scalar)),
            ir::Op::Vector => {
                let scalars: Vec<Typed> = operands.iter().flat_map(|&part| self.components(part)).collect();
                Ok(self.vector(&scalars))
            }
            ir::Op::Extract => {
                let pick = |operand: &Operand| match *operand {
                    Operand::Number(index) => Some(self.component(operands[0], index as usize)),
                    _ => None,
                };
                let scalars: Vec<Typed> = data.operands.iter().filter_map(pick).collect();
                Ok(self.vector(&scalars))
            }
            _ if ty.width > WIDEST => self.each(&operands, componentwise),
            _ => componentwise(self, &operands),
        }
    }

    fn broadened(&mut self, operands: &[Typed]) -> Vec<Typed> {
        let width = operands.iter().map(|operand| operand.ty.width).max().unwrap_or(1);
        operands.iter().map(|&operand| self.splat(operand, width)).collect()
    }

    fn select(&mut self, condition: Typed, then: Typed, otherwise: Typed) -> Typed {
        let operands = self.broadened(&[condition, then, otherwise]);
        self.emit(Op::Select, operands[1].ty, &ids(&operands))
    }

    fn extended(&mut self, op: Glsl, ty: u32, operands: &[Typed]) -> u32 {
        let set = self.out.glsl();
        self.out.compute(Op::ExtInst, ty, &[&[set, op as u32], &ids(operands)[..]].concat())
    }

    /// An operation whose second operand is a constant of the first one's type.
    pub(super) fn with_bits(&mut self, op: Pure, a: Typed, bits: u64) -> Result<Typed> {
        let b = self.bits(a.ty, bits);
        self.pure(op, &[a, b])
    }

    pub(super) fn pure(&mut self, op: Pure, operands: &[Typed]) -> Result<Typed> {
        let scalar = operands[0].ty.scalar;
        if matches!(op, Pure::BitExtract | Pure::BitInsert) {
            return self.each(operands, |this, scalars| this.bit_field(scalars));
        }
        let operands = &self.broadened(operands)[..];
        let (a, ty) = (operands[0], operands[0].ty);
        Ok(match op {
            Pure::Xor if scalar == Scalar::Bool => self.pure(Pure::Ne, operands)?,
            Pure::Shl => self.emit(Op::ShiftLeftLogical, ty, &ids(operands)),
            Pure::Shr if scalar.is_signed() => self.emit(Op::ShiftRightArithmetic, ty, &ids(operands)),
            Pure::Shr => self.emit(Op::ShiftRightLogical, ty, &ids(operands)),
            // Vulkan leaves `OpSRem` undefined for a negative operand.
            Pure::Rem if scalar.is_signed() => {
                let quotient = self.pure(Pure::Div, operands)?;
                let whole = self.pure(Pure::Mul, &[quotient, operands[1]])?;
                self.pure(Pure::Sub, &[a, whole])?
            }
            Pure::MulHigh => {
                let op = if scalar.is_signed() { Op::SMulExtended } else { Op::UMulExtended };
                let pair = self.tuple(&[ty, ty]);
                let halves = self.out.compute(op, pair, &ids(operands));
                self.emit(Op::CompositeExtract, ty, &[halves, 1])
            }
            Pure::BitCount | Pure::BitReverse | Pure::FindLsb | Pure::FindMsb if scalar.bits() != 32 => {
                let work = if scalar.bits() == 64 { Self::on_halves } else { Self::on_word };
                self.each(operands, |this, scalars| work(this, op, scalars[0]))?
            }
            Pure::BitCount => self.emit(Op::BitCount, Scalar::U32.times(ty.width), &[a.id]),
            Pure::FlushDenormal => self.flush_denormal(a)?,
            Pure::Ldexp => self.ldexp(a, operands[1])?,
            Pure::Significand | Pure::Exponent => {
                let (types, member) = ([ty, Scalar::I32.times(ty.width)], usize::from(op == Pure::Exponent));
                let pair = self.tuple(&types);
                let both = self.extended(Glsl::FrexpStruct, pair, operands);
                self.emit(Op::CompositeExtract, types[member], &[both, member as u32])
            }
            _ => self.tabled(op, operands)?,
        })
    }

    fn tabled(&mut self, op: Pure, operands: &[Typed]) -> Result<Typed> {
        use Pure::*;
        let Type { scalar, width } = operands[0].ty;
        let refusal = || unsupported!("writing `{op}` on {scalar} as SPIR-V");
        let ty = op.visit(scalar, ResultOf).ok_or_else(refusal)?.times(width);
        let result = match (opcode(&TABLES.extended, op, scalar), opcode(&TABLES.core, op, scalar)) {
            // The trigonometric and exponential functions, which are numbered together, stop at 32 bits.
            (Some(glsl), _) if scalar == Scalar::F64 && (Glsl::Sin..=Glsl::Log2).contains(&glsl) => {
                return Err(refusal());
            }
            (Some(glsl), _) => {
                let id = self.ty(ty);
                Typed { id: self.extended(glsl, id, operands), ty }
            }
            (_, Some(core)) => self.emit(core, ty, &ids(operands)),
            _ => return Err(refusal()),
        };
        if self.precise && ty.scalar.is_float() && !matches!(op, Min | Max | Clamp) {
            self.out.decorate(result.id, Decoration::NoContraction, &[]);
        }
        Ok(result)
    }

    /// A bit operation on 8 or 16 bits, by way of 32.
    fn on_word(&mut self, op: Pure, a: Typed) -> Result<Typed> {
        let scalar = a.ty.scalar;
        let keeps_sign = op == Pure::FindMsb && scalar.is_signed();
        let bits = if keeps_sign { a } else { self.bitcast(a, unsigned(scalar)) };
        let word = self.convert(bits, if keeps_sign { Scalar::I32 } else { Scalar::U32 });
        let result = self.pure(op, &[word])?;
        if op != Pure::BitReverse {
            return Ok(result);
        }
        let reversed = self.with_bits(Pure::Shr, result, (32 - scalar.bits()).into())?;
        Ok(self.convert(reversed, scalar))
    }

    /// A bit operation on 64 bits, by way of two words.
    fn on_halves(&mut self, op: Pure, mut a: Typed) -> Result<Typed> {
        if op == Pure::FindMsb && a.ty.scalar.is_signed() {
            let top = self.word(63);
            let sign = self.pure(Pure::Shr, &[a, top])?;
            a = self.pure(Pure::Xor, &[a, sign])?;
        }
        let words = self.bitcast(a, Scalar::U32);
        let results = self.pure(op, &[words])?;
        let [low, high] = [0, 1].map(|half| self.component(results, half));
        match op {
            Pure::BitCount => self.pure(Pure::Add, &[low, high]),
            Pure::BitReverse => {
                let swapped = self.vector(&[high, low]);
                Ok(self.bitcast(swapped, a.ty.scalar))
            }
            _ => {
                // This adds 32 to a bit's number, and leaves -1 as it is.
                let high = self.with_bits(Pure::Or, high, 32)?;
                let (first, second) = if op == Pure::FindLsb { (low, high) } else { (high, low) };
                let has_none = self.with_bits(Pure::Lt, first, 0)?;
                Ok(self.select(has_none, second, first))
            }
        }
    }

    /// `bit_extract` or, with four operands, `bit_insert`, on scalars.
    fn bit_field(&mut self, operands: &[Typed]) -> Result<Typed> {
        let (a, inserted) = (operands[0], (operands.len() == 4).then(|| operands[1]));
        let (offset, count) = (operands[operands.len() - 2], operands[operands.len() - 1]);
        let scalar = a.ty.scalar;
        if scalar.bits() == 32 {
            let extract = if scalar.is_signed() { Op::BitFieldSExtract } else { Op::BitFieldUExtract };
            return Ok(self.emit(inserted.map_or(extract, |_| Op::BitFieldInsert), a.ty, &ids(operands)));
        }
        let (all, is_empty) = (self.word(scalar.bits()), self.with_bits(Pure::Eq, count, 0)?);
        let unused = self.pure(Pure::Sub, &[all, count])?;
        let Some(inserted) = inserted else {
            let above = self.pure(Pure::Sub, &[unused, offset])?;
            let topmost = self.pure(Pure::Shl, &[a, above])?;
            let (field, zero) = (self.pure(Pure::Shr, &[topmost, unused])?, self.bits(a.ty, 0));
            return Ok(self.select(is_empty, zero, field));
        };
        let ones = self.bits(unsigned(scalar).into(), u64::MAX);
        let mask = self.pure(Pure::Shr, &[ones, unused])?;
        let mask = self.pure(Pure::Shl, &[mask, offset])?;
        let (mask, placed) = (self.bitcast(mask, scalar), self.pure(Pure::Shl, &[inserted, offset])?);
        let differences = self.pure(Pure::Xor, &[a, placed])?;
        let changes = self.pure(Pure::And, &[differences, mask])?;
        let changed = self.pure(Pure::Xor, &[a, changes])?;
        Ok(self.select(is_empty, a, changed))
    }

    fn flush_denormal(&mut self, a: Typed) -> Result<Typed> {
        let scalar = a.ty.scalar;
        let bits = self.bitcast(a, unsigned(scalar));
        let exponent = self.with_bits(Pure::And, bits, ir::Number::from_f64(scalar, f64::INFINITY).bits)?;
        let is_denormal = self.with_bits(Pure::Eq, exponent, 0)?;
        let sign = self.with_bits(Pure::And, bits, 1 << (scalar.bits() - 1))?;
        let zero = self.bitcast(sign, scalar);
        Ok(self.select(is_denormal, zero, a))
    }

    /// `Ldexp` is undefined above the type's largest exponent, even where the product is finite. Three steps of
    /// that size span the type's whole range, and a step up is exact.
    fn ldexp(&mut self, mut a: Typed, mut exponent: Typed) -> Result<Typed> {
        let largest = match a.ty.scalar {
            Scalar::F16 => 15.0,
            Scalar::F64 => 1023.0,
            _ => 127.0,
        };
        let (largest, ty) = (self.constant(&Constant::splat(exponent.ty, largest)), self.ty(a.ty));
        for _ in 0..3 {
            let step = self.pure(Pure::Min, &[exponent, largest])?;
            a.id = self.extended(Glsl::Ldexp, ty, &[a, step]);
            exponent = self.pure(Pure::Sub, &[exponent, step])?;
        }
        Ok(a)
    }
}

/// Finds the scalar that an operation gives.
struct ResultOf;

impl ir::meaning::Visitor for ResultOf {
    type Output = Scalar;

    fn visit<M: ir::meaning::Meaning>(self) -> Scalar {
        M::RESULT
    }
}
