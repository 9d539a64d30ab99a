//! The `GLSL.std.450` instructions. Those that are not one IR operation follow the formulas of their
//! specification.

use std::f64::consts::PI;

use lanesim_ir::{Constant, Pure, Scalar, Type, Value};
use spirv::{GlslStd450Op as Glsl, Op};

use super::Importer;
use super::emit::Emitter;
use super::object::Object;
use super::types::Ty;
use crate::binary::Instruction;
use crate::error::Result;
use crate::opcodes::{Class, extended};

/// Where the operands start, after the result, the set and the instruction's number.
const FIRST: usize = 4;

/// Vulkan's standard positions of four samples, in sixteenths of a pixel from its centre.
const SAMPLE_OFFSETS: [[f32; 2]; 4] = [[-2.0, -6.0], [6.0, -2.0], [-6.0, 2.0], [2.0, 6.0]];

impl Emitter {
    fn scale(&mut self, value: Value, factor: f64) -> Value {
        let factor = self.number(value, factor);
        self.pure(Pure::Mul, [value, factor])
    }

    /// `1 - a * b`.
    fn one_minus(&mut self, a: Value, b: Value) -> Value {
        let (one, product) = (self.number(a, 1.0), self.pure(Pure::Mul, [a, b]));
        self.pure(Pure::Sub, [one, product])
    }

    fn length(&mut self, vector: Value) -> Value {
        if self.ty(vector).width == 1 {
            return self.pure(Pure::Abs, [vector]);
        }
        let square = self.dot(vector, vector);
        self.pure(Pure::Sqrt, [square])
    }

    /// By division, since `rsqrt` would make poison of a zero vector, where the specification has NaN.
    fn normalize(&mut self, vector: Value) -> Value {
        let length = self.length(vector);
        self.pure(Pure::Div, [vector, length])
    }

    fn cross(&mut self, vectors: [Value; 2]) -> Value {
        let [[a1, a2], [b1, b2]] = vectors.map(|vector| {
            let parts = self.split(vector);
            [1, 2].map(|turn| self.gather(&[0, 1, 2].map(|index| parts[(index + turn) % parts.len()])))
        });
        self.difference_of_products([a1, b2], [b1, a2])
    }

    fn face_forward(&mut self, [normal, incident, reference]: [Value; 3]) -> Value {
        let cosine = self.dot(reference, incident);
        let (faces, flipped) = (self.against_zero(Pure::Lt, cosine), self.pure(Pure::Neg, [normal]));
        self.select(faces, normal, flipped)
    }

    fn reflect(&mut self, [incident, normal]: [Value; 2]) -> Value {
        let cosine = self.dot(normal, incident);
        let twice = self.scale(cosine, 2.0);
        let change = self.pure(Pure::Mul, [twice, normal]);
        self.pure(Pure::Sub, [incident, change])
    }

    fn refract(&mut self, [incident, normal, eta]: [Value; 3]) -> Value {
        // Old compilers give a 32-bit ratio with vectors of any width.
        let eta = self.convert(eta, self.ty(incident).scalar);
        let cosine = self.dot(normal, incident);
        let (eta_squared, sine_squared) = (self.pure(Pure::Mul, [eta, eta]), self.one_minus(cosine, cosine));
        let k = self.one_minus(eta_squared, sine_squared);
        let terms = [self.pure(Pure::Mul, [eta, cosine]), self.pure(Pure::Sqrt, [k])];
        let bend = self.pure(Pure::Add, terms);
        let refracted = self.difference_of_products([eta, incident], [bend, normal]);
        let (is_reflected, zero) = (self.against_zero(Pure::Lt, k), self.number(k, 0.0));
        self.select(is_reflected, zero, refracted)
    }

    /// The fraction and the whole number, both with the sign of `x`.
    fn modf(&mut self, x: Value) -> [Value; 2] {
        let ty = self.ty(x);
        let whole = self.pure(Pure::Trunc, [x]);
        let (is_whole, difference) = (self.pure(Pure::Eq, [x, whole]), self.pure(Pure::Sub, [x, whole]));
        let integer = Scalar::integer(ty.scalar.bits(), false).unwrap_or(ty.scalar);
        let bits = self.bitcast(x, integer.times(ty.width));
        let top = self.constant(Constant::new(integer, [1 << (integer.bits() - 1)]));
        let sign = self.pure(Pure::And, [bits, top]);
        let signed_zero = self.bitcast(sign, ty);
        [self.select(is_whole, signed_zero, difference), whole]
    }

    fn ldexp(&mut self, [x, exponent]: [Value; 2]) -> Value {
        let largest = match self.ty(x).scalar {
            Scalar::F16 => 16.0,
            Scalar::F64 => 1024.0,
            _ => 128.0,
        };
        let mut exponent = self.signedness(exponent, true);
        if self.ty(exponent).scalar == Scalar::I64 {
            let [low, high] = [i32::MIN, i32::MAX].map(|bound| self.number(exponent, bound.into()));
            exponent = self.pure(Pure::Clamp, [exponent, low, high]);
        }
        let exponent = self.convert(exponent, Scalar::I32);
        let (scaled, largest) = (self.pure(Pure::Ldexp, [x, exponent]), self.number(exponent, largest));
        let is_too_large = self.pure(Pure::Gt, [exponent, largest]);
        self.poison_if(is_too_large, scaled)
    }

    /// The ends of the range that normalised integers of this type stand for, and the integer that is 1.
    fn normalised_range(&mut self, integer: Scalar) -> [Value; 3] {
        let low = if integer.is_signed() { -1.0 } else { 0.0 };
        [low, 1.0, Pure::Min.identity(integer) as f32].map(|number| self.constant(number))
    }

    fn pack(&mut self, vector: Value, integer: Scalar) -> Value {
        let [low, high, unit] = self.normalised_range(integer);
        let clamped = self.pure(Pure::Clamp, [vector, low, high]);
        let scaled = self.pure(Pure::Mul, [clamped, unit]);
        let rounded = self.pure(Pure::Round, [scaled]);
        let integers = self.convert(rounded, integer);
        self.bitcast(integers, Type::U32)
    }

    fn unpack(&mut self, word: Value, integer: Scalar) -> Value {
        let [low, _, unit] = self.normalised_range(integer);
        let integers = self.bitcast(word, integer.times(4 / integer.bytes() as usize));
        let floats = self.convert(integers, Scalar::F32);
        let scaled = self.pure(Pure::Div, [floats, unit]);
        if integer.is_signed() { self.pure(Pure::Max, [scaled, low]) } else { scaled }
    }

    /// The offset of a sample from the pixel's centre; poison if there is no such sample.
    fn sample_offset(&mut self, sample: Value) -> Value {
        let sample = self.count(sample);
        let unknown = self.poison(Scalar::F32.times(2));
        (0u32..).zip(SAMPLE_OFFSETS).fold(unknown, |others, (index, offset)| {
            let offset =
                Constant::new(Scalar::F32, offset.map(|sixteenths| (sixteenths / 16.0).to_bits().into()));
            let (index, offset) = (self.constant(index), self.constant(offset));
            let is_this = self.pure(Pure::Eq, [sample, index]);
            self.select(is_this, offset, others)
        })
    }
}

impl Importer<'_> {
    pub(super) fn glsl(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        if inst.op != Op::ExtInst {
            return Ok(None);
        }
        let op = inst.enumerant(3, Glsl::from_u32)?;
        let value = match op {
            _ if let Some((op, class)) = extended(op) => {
                let value = self.apply(op, class, inst, FIRST)?;
                if op == Pure::Abs { self.without_wrap(inst, value)? } else { value }
            }
            Glsl::Determinant => self.data(inst.id(FIRST)?).and_then(|matrix| self.determinant(&matrix))?,
            Glsl::MatrixInverse => {
                let columns = self.data(inst.id(FIRST)?).and_then(|matrix| self.inverse(&matrix))?;
                return self.result(ty, &columns);
            }
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                return self.two_parts(op, inst, ty);
            }
            Glsl::Distance => {
                let difference = self.apply(Pure::Sub, Class::Float, inst, FIRST)?;
                self.code.length(difference)
            }
            Glsl::Cross => self.values(inst, FIRST).map(|operands| self.code.cross(operands))?,
            Glsl::FaceForward => self.values(inst, FIRST).map(|operands| self.code.face_forward(operands))?,
            Glsl::Reflect => self.values(inst, FIRST).map(|operands| self.code.reflect(operands))?,
            Glsl::Refract => self.values(inst, FIRST).map(|operands| self.code.refract(operands))?,
            Glsl::Ldexp => self.values(inst, FIRST).map(|operands| self.code.ldexp(operands))?,
            // Every pixel is fully covered, so its centroid is its centre.
            Glsl::InterpolateAtCentroid => {
                let input = self.pointer(inst.id(FIRST)?)?;
                self.load_data(&input).and_then(|centre| self.as_value(&centre))?
            }
            Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => {
                let (input, place) = (self.pointer(inst.id(FIRST)?)?, self.value(inst.id(FIRST + 1)?)?);
                let offset =
                    if op == Glsl::InterpolateAtSample { self.code.sample_offset(place) } else { place };
                self.interpolate(&input, offset)?
            }
            _ => self.unary_formula(op, inst)?,
        };
        self.result(ty, &[value])
    }

    fn unary_formula(&mut self, op: Glsl, inst: Instruction) -> Result<Value> {
        let ([x], code) = (self.values(inst, FIRST)?, &mut self.code);
        Ok(match op {
            Glsl::Radians => code.scale(x, PI / 180.0),
            Glsl::Degrees => code.scale(x, 180.0 / PI),
            Glsl::Length => code.length(x),
            Glsl::Normalize => code.normalize(x),
            Glsl::PackSnorm4x8 => code.pack(x, Scalar::I8),
            Glsl::PackUnorm4x8 => code.pack(x, Scalar::U8),
            Glsl::PackSnorm2x16 => code.pack(x, Scalar::I16),
            Glsl::PackUnorm2x16 => code.pack(x, Scalar::U16),
            Glsl::UnpackSnorm4x8 => code.unpack(x, Scalar::I8),
            Glsl::UnpackUnorm4x8 => code.unpack(x, Scalar::U8),
            Glsl::UnpackSnorm2x16 => code.unpack(x, Scalar::I16),
            Glsl::UnpackUnorm2x16 => code.unpack(x, Scalar::U16),
            Glsl::PackDouble2x32 => code.bitcast(x, Scalar::F64.into()),
            Glsl::UnpackDouble2x32 => code.bitcast(x, Scalar::U32.times(2)),
            Glsl::PackHalf2x16 => {
                let halves = code.convert(x, Scalar::F16);
                code.bitcast(halves, Type::U32)
            }
            Glsl::UnpackHalf2x16 => {
                let halves = code.bitcast(x, Scalar::F16.times(2));
                code.convert(halves, Scalar::F32)
            }
            _ => return Err(unsupported!("GLSL.std.450 {op:?}")),
        })
    }

    /// `modf` and `frexp`, whose second part is a member of the result or is stored through a pointer.
    fn two_parts(&mut self, op: Glsl, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let [x] = self.values(inst, FIRST)?;
        let [first, second] = match op {
            Glsl::Modf | Glsl::ModfStruct => self.code.modf(x),
            _ => [Pure::Significand, Pure::Exponent].map(|op| self.code.pure(op, [x])),
        };
        if let Glsl::ModfStruct | Glsl::FrexpStruct = op {
            let second = self.code.convert(second, self.types.leaf(self.types.child(ty, 1)?.0)?.scalar);
            return self.result(ty, &[first, second]);
        }
        let pointer = self.accessed_pointer(inst.id(FIRST + 1)?)?;
        let second = self.code.convert(second, self.types.leaf(pointer.ty)?.scalar);
        let second = self.unflatten(pointer.ty, &[second])?;
        self.store(&pointer, second.into())?;
        self.result(ty, &[first])
    }
}
