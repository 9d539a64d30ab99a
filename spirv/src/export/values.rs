//! Types, constants, and the casts between them.
//!
//! A Vulkan vector has at most four components. A wider one is an array here, on which only extraction and
//! construction work, so whatever else is done to it is done to each component.

use lanesim_ir::{Constant, Number, Scalar, Type, Value};
use spirv::{Capability, Op};

use super::Exporter;
use super::writer::Id;
use crate::error::Result;

/// The most components of a Vulkan vector.
pub const WIDEST: usize = 4;

/// An id, with the IR's type for it.
#[derive(Clone, Copy)]
pub struct Typed {
    pub id: Id,
    pub ty: Type,
}

pub fn ids(values: &[Typed]) -> Vec<Id> {
    values.iter().map(|value| value.id).collect()
}

/// The unsigned type of the same width.
pub fn unsigned(scalar: Scalar) -> Scalar {
    Scalar::integer(scalar.bits(), false).unwrap_or(scalar)
}

/// A number as literal words. A narrow signed one is extended by its sign.
pub fn literal(number: Number) -> Vec<u32> {
    let bits = number.to_integer() as u64;
    [bits as u32, (bits >> 32) as u32][..number.scalar.words()].to_vec()
}

impl Exporter<'_> {
    pub(super) fn ty(&mut self, Type { scalar, width }: Type) -> Id {
        match scalar {
            Scalar::U8 | Scalar::I8 => self.out.require(Capability::Int8),
            Scalar::U16 | Scalar::I16 => self.out.require(Capability::Int16),
            Scalar::U64 | Scalar::I64 => self.out.require(Capability::Int64),
            Scalar::F16 => self.out.require(Capability::Float16),
            Scalar::F64 => self.out.require(Capability::Float64),
            Scalar::Bool | Scalar::U32 | Scalar::I32 | Scalar::F32 => {}
        }
        let component = match scalar {
            Scalar::Bool => self.out.share(Op::TypeBool, None, &[]),
            _ if scalar.is_float() => self.out.share(Op::TypeFloat, None, &[scalar.bits()]),
            _ => self.out.share(Op::TypeInt, None, &[scalar.bits(), scalar.is_signed().into()]),
        };
        match width {
            1 => component,
            ..=WIDEST => self.out.share(Op::TypeVector, None, &[component, width as u32]),
            _ => self.array(component, width as u32),
        }
    }

    /// An array type with no layout.
    pub(super) fn array(&mut self, element: Id, length: u32) -> Id {
        let length = self.word(length).id;
        self.out.share(Op::TypeArray, None, &[element, length])
    }

    /// The struct in which an instruction or a function gives several results.
    pub(super) fn tuple(&mut self, types: &[Type]) -> Id {
        let members: Vec<Id> = types.iter().map(|&ty| self.ty(ty)).collect();
        self.out.share(Op::TypeStruct, None, &members)
    }

    pub(super) fn constant(&mut self, constant: &Constant) -> Typed {
        let Type { scalar, width } = constant.ty;
        let ty = Some(self.ty(constant.ty));
        let id = match constant.bits.as_deref() {
            None => self.out.share(Op::Undef, ty, &[]),
            Some([0]) if scalar == Scalar::Bool => self.out.share(Op::ConstantFalse, ty, &[]),
            Some([_]) if scalar == Scalar::Bool => self.out.share(Op::ConstantTrue, ty, &[]),
            Some(&[bits]) => self.out.share(Op::Constant, ty, &literal(Number { scalar, bits })),
            Some(bits) => {
                let parts: Vec<Id> = bits.iter().map(|&bits| self.bits(scalar.into(), bits).id).collect();
                self.out.share(Op::ConstantComposite, ty, &parts)
            }
        };
        Typed { id, ty: scalar.times(width) }
    }

    /// The constant with these bits in every component.
    pub(super) fn bits(&mut self, ty: Type, bits: u64) -> Typed {
        self.constant(&Constant::new(ty.scalar, std::iter::repeat_n(bits, ty.width)))
    }

    pub(super) fn word(&mut self, word: u32) -> Typed {
        self.constant(&word.into())
    }

    pub(super) fn value(&mut self, value: Value) -> Typed {
        match self.program.as_constant(value) {
            Some(constant) => self.constant(constant),
            None => Typed { id: self.values[value], ty: self.program[value].ty },
        }
    }

    pub(super) fn emit(&mut self, op: Op, ty: Type, operands: &[u32]) -> Typed {
        let id = self.ty(ty);
        Typed { id: self.out.compute(op, id, operands), ty }
    }

    /// One component of a vector. A scalar stands for every one.
    pub(super) fn component(&mut self, vector: Typed, index: usize) -> Typed {
        if vector.ty.width == 1 {
            return vector;
        }
        self.emit(Op::CompositeExtract, vector.ty.scalar.into(), &[vector.id, index as u32])
    }

    pub(super) fn components(&mut self, vector: Typed) -> Vec<Typed> {
        (0..vector.ty.width).map(|index| self.component(vector, index)).collect()
    }

    /// A vector of one or more scalars.
    pub(super) fn vector(&mut self, scalars: &[Typed]) -> Typed {
        match scalars {
            [only] => *only,
            _ => self.emit(Op::CompositeConstruct, scalars[0].ty.scalar.times(scalars.len()), &ids(scalars)),
        }
    }

    /// A vector as it is, or a scalar in each of `width` components.
    pub(super) fn splat(&mut self, value: Typed, width: usize) -> Typed {
        if value.ty.width == 1 { self.vector(&vec![value; width]) } else { value }
    }

    /// Does `work` on each component of the operands, and joins the results.
    pub(super) fn each(
        &mut self,
        operands: &[Typed],
        mut work: impl FnMut(&mut Self, &[Typed]) -> Result<Typed>,
    ) -> Result<Typed> {
        let mut results = Vec::new();
        for index in 0..operands.iter().map(|operand| operand.ty.width).max().unwrap_or(1) {
            let scalars: Vec<Typed> =
                operands.iter().map(|&operand| self.component(operand, index)).collect();
            results.push(work(self, &scalars)?);
        }
        Ok(self.vector(&results))
    }

    /// The same bits as another scalar type, and as many of those as they fill.
    pub(super) fn bitcast(&mut self, value: Typed, to: Scalar) -> Typed {
        let from = value.ty.scalar;
        let ty = to.times((value.ty.bytes() / to.bytes()) as usize);
        if from == to {
            return value;
        }
        if value.ty.width.max(ty.width) <= WIDEST {
            return self.emit(Op::Bitcast, ty, &[value.id]);
        }
        if from.bits().abs_diff(to.bits()) == 64 - 8 {
            let words = self.bitcast(value, Scalar::U32);
            return self.bitcast(words, to);
        }
        let mut scalars = Vec::new();
        for group in self.components(value).chunks(to.bytes().div_ceil(from.bytes()) as usize) {
            let group = self.vector(group);
            let cast = self.bitcast(group, to);
            scalars.extend(self.components(cast));
        }
        self.vector(&scalars)
    }

    /// The IR's `convert`, of at most [`WIDEST`] components.
    pub(super) fn convert(&mut self, value: Typed, to: Scalar) -> Typed {
        let from = value.ty.scalar;
        let (op, result) = match (from.is_float(), to.is_float()) {
            (a, b) if a == b && from.bits() == to.bits() => return self.bitcast(value, to),
            (true, true) => (Op::FConvert, to),
            (true, false) => (if to.is_signed() { Op::ConvertFToS } else { Op::ConvertFToU }, to),
            (false, true) => (if from.is_signed() { Op::ConvertSToF } else { Op::ConvertUToF }, to),
            (false, false) if from.is_signed() => (Op::SConvert, to),
            (false, false) => (Op::UConvert, unsigned(to)),
        };
        let converted = self.emit(op, result.times(value.ty.width), &[value.id]);
        self.bitcast(converted, to)
    }

    /// An integer as 32 bits. SPIR-V takes every index as signed, so a narrow one cannot stay as it is.
    pub(super) fn index(&mut self, index: Typed) -> Typed {
        if index.ty.scalar.bits() == 32 { index } else { self.convert(index, Scalar::U32) }
    }

    /// `sum + index * factor`, in the type of `sum` or else in `u32`.
    pub(super) fn advance(&mut self, sum: Option<Typed>, index: Typed, factor: u32) -> Typed {
        let ty = sum.map_or(Type::U32, |sum| sum.ty);
        let mut term = self.convert(index, ty.scalar);
        if factor != 1 {
            let factor = self.bits(ty, factor.into());
            term = self.emit(Op::IMul, ty, &[term.id, factor.id]);
        }
        sum.map_or(term, |sum| self.emit(Op::IAdd, ty, &[sum.id, term.id]))
    }
}
