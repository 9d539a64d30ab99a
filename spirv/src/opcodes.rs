//! The opcodes and enumerants that stand for one thing in the IR.
//!
//! Each is stated once, in the direction of the import. The export reads the same functions backwards through
//! [`meanings`], so a row that is added here serves both.

use lanesim_ir::{self as ir, Builtin, BuiltinSlot, Format, Pure, Scalar};
use spirv::{BuiltIn, GlslStd450Op as Glsl, ImageFormat, Op};

use crate::error::Result;

/// Every enumerant that `meaning` knows, with what it means, in the order of their numbers.
pub fn meanings<E: Copy, M>(from_u32: fn(u32) -> Option<E>, meaning: fn(E) -> Option<M>) -> Vec<(E, M)> {
    let enumerants = (0..=u16::MAX.into()).filter_map(from_u32);
    enumerants.filter_map(|enumerant| Some((enumerant, meaning(enumerant)?))).collect()
}

/// What an opcode takes its operands to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Float,
    Signed,
    Unsigned,
    /// Integers whose signedness makes no difference.
    Integer,
}

impl Class {
    /// Whether a value of this type is such an operand as it stands.
    pub fn holds(self, scalar: Scalar) -> bool {
        match self {
            Self::Bool => scalar == Scalar::Bool,
            Self::Float => scalar.is_float(),
            Self::Signed => scalar.is_signed(),
            Self::Unsigned => scalar.is_integer() && !scalar.is_signed(),
            Self::Integer => scalar.is_integer(),
        }
    }
}

/// The opcodes that are one IR operation on operands of one type.
pub fn direct(op: Op) -> Option<(Pure, Class)> {
    use Class::*;
    Some(match op {
        Op::IAdd => (Pure::Add, Integer),
        Op::ISub => (Pure::Sub, Integer),
        Op::IMul => (Pure::Mul, Integer),
        Op::SNegate => (Pure::Neg, Integer),
        Op::BitwiseAnd => (Pure::And, Integer),
        Op::BitwiseOr => (Pure::Or, Integer),
        Op::BitwiseXor => (Pure::Xor, Integer),
        Op::Not => (Pure::Not, Integer),
        Op::BitReverse => (Pure::BitReverse, Integer),
        Op::IEqual => (Pure::Eq, Integer),
        Op::INotEqual => (Pure::Ne, Integer),
        Op::UDiv => (Pure::Div, Unsigned),
        Op::UMod => (Pure::Rem, Unsigned),
        Op::ULessThan => (Pure::Lt, Unsigned),
        Op::ULessThanEqual => (Pure::Le, Unsigned),
        Op::UGreaterThan => (Pure::Gt, Unsigned),
        Op::UGreaterThanEqual => (Pure::Ge, Unsigned),
        Op::SDiv => (Pure::Div, Signed),
        Op::SLessThan => (Pure::Lt, Signed),
        Op::SLessThanEqual => (Pure::Le, Signed),
        Op::SGreaterThan => (Pure::Gt, Signed),
        Op::SGreaterThanEqual => (Pure::Ge, Signed),
        Op::FAdd => (Pure::Add, Float),
        Op::FSub => (Pure::Sub, Float),
        Op::FMul | Op::VectorTimesScalar => (Pure::Mul, Float),
        Op::FDiv => (Pure::Div, Float),
        Op::FRem => (Pure::Rem, Float),
        Op::FMod => (Pure::Mod, Float),
        Op::FNegate => (Pure::Neg, Float),
        Op::FmaKHR => (Pure::Fma, Float),
        Op::IsNan => (Pure::IsNan, Float),
        Op::IsInf => (Pure::IsInf, Float),
        Op::FOrdEqual => (Pure::Eq, Float),
        Op::FUnordNotEqual => (Pure::Ne, Float),
        Op::FOrdLessThan => (Pure::Lt, Float),
        Op::FOrdLessThanEqual => (Pure::Le, Float),
        Op::FOrdGreaterThan => (Pure::Gt, Float),
        Op::FOrdGreaterThanEqual => (Pure::Ge, Float),
        Op::LogicalAnd => (Pure::And, Bool),
        Op::LogicalOr => (Pure::Or, Bool),
        Op::LogicalNot => (Pure::Not, Bool),
        Op::LogicalEqual => (Pure::Eq, Bool),
        Op::LogicalNotEqual => (Pure::Ne, Bool),
        _ => return None,
    })
}

/// Likewise for `GLSL.std.450`.
pub fn extended(op: Glsl) -> Option<(Pure, Class)> {
    let float = match op {
        Glsl::SAbs => return Some((Pure::Abs, Class::Signed)),
        Glsl::SSign => return Some((Pure::Sign, Class::Signed)),
        Glsl::SMin => return Some((Pure::Min, Class::Signed)),
        Glsl::SMax => return Some((Pure::Max, Class::Signed)),
        Glsl::SClamp => return Some((Pure::Clamp, Class::Signed)),
        Glsl::FindSMsb => return Some((Pure::FindMsb, Class::Signed)),
        Glsl::FindILsb => return Some((Pure::FindLsb, Class::Integer)),
        Glsl::FindUMsb => return Some((Pure::FindMsb, Class::Unsigned)),
        Glsl::UMin => return Some((Pure::Min, Class::Unsigned)),
        Glsl::UMax => return Some((Pure::Max, Class::Unsigned)),
        Glsl::UClamp => return Some((Pure::Clamp, Class::Unsigned)),
        Glsl::FMin | Glsl::NMin => Pure::Min,
        Glsl::FMax | Glsl::NMax => Pure::Max,
        Glsl::FClamp | Glsl::NClamp => Pure::Clamp,
        Glsl::Round | Glsl::RoundEven => Pure::Round,
        Glsl::Trunc => Pure::Trunc,
        Glsl::FAbs => Pure::Abs,
        Glsl::FSign => Pure::Sign,
        Glsl::Floor => Pure::Floor,
        Glsl::Ceil => Pure::Ceil,
        Glsl::Fract => Pure::Fract,
        Glsl::Sin => Pure::Sin,
        Glsl::Cos => Pure::Cos,
        Glsl::Tan => Pure::Tan,
        Glsl::Asin => Pure::Asin,
        Glsl::Acos => Pure::Acos,
        Glsl::Atan => Pure::Atan,
        Glsl::Sinh => Pure::Sinh,
        Glsl::Cosh => Pure::Cosh,
        Glsl::Tanh => Pure::Tanh,
        Glsl::Asinh => Pure::Asinh,
        Glsl::Acosh => Pure::Acosh,
        Glsl::Atanh => Pure::Atanh,
        Glsl::Atan2 => Pure::Atan2,
        Glsl::Pow => Pure::Pow,
        Glsl::Exp => Pure::Exp,
        Glsl::Log => Pure::Log,
        Glsl::Exp2 => Pure::Exp2,
        Glsl::Log2 => Pure::Log2,
        Glsl::Sqrt => Pure::Sqrt,
        Glsl::InverseSqrt => Pure::Rsqrt,
        Glsl::FMix => Pure::Mix,
        Glsl::Step => Pure::Step,
        Glsl::SmoothStep => Pure::Smoothstep,
        Glsl::Fma => Pure::Fma,
        _ => return None,
    };
    Some((float, Class::Float))
}

/// The atomics that combine a value into memory.
pub fn atomic(op: Op) -> Option<(Pure, Class)> {
    Some(match op {
        Op::AtomicIAdd => (Pure::Add, Class::Integer),
        Op::AtomicSMin => (Pure::Min, Class::Signed),
        Op::AtomicSMax => (Pure::Max, Class::Signed),
        Op::AtomicUMin => (Pure::Min, Class::Unsigned),
        Op::AtomicUMax => (Pure::Max, Class::Unsigned),
        Op::AtomicAnd => (Pure::And, Class::Integer),
        Op::AtomicOr => (Pure::Or, Class::Integer),
        Op::AtomicXor => (Pure::Xor, Class::Integer),
        Op::AtomicFAddEXT => (Pure::Add, Class::Float),
        Op::AtomicFMinEXT => (Pure::Min, Class::Float),
        Op::AtomicFMaxEXT => (Pure::Max, Class::Float),
        _ => return None,
    })
}

/// The operations whose operands are the IR's own, in order, after a scope.
pub fn scoped(op: Op) -> Option<ir::Op> {
    Some(match op {
        Op::GroupNonUniformElect => ir::Op::Elect,
        Op::GroupNonUniformAll => ir::Op::All,
        Op::GroupNonUniformAny => ir::Op::Any,
        Op::GroupNonUniformAllEqual => ir::Op::AllEqual,
        Op::GroupNonUniformBallot => ir::Op::Ballot,
        Op::GroupNonUniformInverseBallot => ir::Op::InverseBallot,
        Op::GroupNonUniformBallotBitExtract => ir::Op::BallotBit,
        Op::GroupNonUniformBallotFindLSB => ir::Op::BallotLsb,
        Op::GroupNonUniformBallotFindMSB => ir::Op::BallotMsb,
        Op::GroupNonUniformBroadcastFirst => ir::Op::ReadFirst,
        Op::GroupNonUniformBroadcast => ir::Op::Broadcast,
        Op::GroupNonUniformShuffle => ir::Op::Shuffle,
        Op::GroupNonUniformShuffleXor => ir::Op::ShuffleXor,
        Op::GroupNonUniformShuffleUp => ir::Op::ShuffleUp,
        Op::GroupNonUniformShuffleDown => ir::Op::ShuffleDown,
        Op::GroupNonUniformRotateKHR => ir::Op::Rotate,
        Op::GroupNonUniformQuadBroadcast => ir::Op::QuadBroadcast,
        Op::GroupNonUniformQuadSwap => ir::Op::QuadSwap,
        _ => return None,
    })
}

/// Those that have no scope.
pub fn unscoped(op: Op) -> Option<ir::Op> {
    Some(match op {
        Op::GroupNonUniformQuadAllKHR => ir::Op::QuadAll,
        Op::GroupNonUniformQuadAnyKHR => ir::Op::QuadAny,
        Op::SubgroupBallotKHR => ir::Op::Ballot,
        Op::SubgroupFirstInvocationKHR => ir::Op::ReadFirst,
        Op::SubgroupReadInvocationKHR => ir::Op::Broadcast,
        Op::SubgroupAllKHR => ir::Op::All,
        Op::SubgroupAnyKHR => ir::Op::Any,
        Op::SubgroupAllEqualKHR => ir::Op::AllEqual,
        _ => return None,
    })
}

/// The reductions and scans.
pub fn combiner(op: Op) -> Option<(Pure, Class)> {
    Some(match op {
        Op::GroupNonUniformIAdd => (Pure::Add, Class::Integer),
        Op::GroupNonUniformIMul => (Pure::Mul, Class::Integer),
        Op::GroupNonUniformSMin => (Pure::Min, Class::Signed),
        Op::GroupNonUniformSMax => (Pure::Max, Class::Signed),
        Op::GroupNonUniformUMin => (Pure::Min, Class::Unsigned),
        Op::GroupNonUniformUMax => (Pure::Max, Class::Unsigned),
        Op::GroupNonUniformFAdd => (Pure::Add, Class::Float),
        Op::GroupNonUniformFMul => (Pure::Mul, Class::Float),
        Op::GroupNonUniformFMin => (Pure::Min, Class::Float),
        Op::GroupNonUniformFMax => (Pure::Max, Class::Float),
        Op::GroupNonUniformBitwiseAnd => (Pure::And, Class::Integer),
        Op::GroupNonUniformBitwiseOr => (Pure::Or, Class::Integer),
        Op::GroupNonUniformBitwiseXor => (Pure::Xor, Class::Integer),
        Op::GroupNonUniformLogicalAnd => (Pure::And, Class::Bool),
        Op::GroupNonUniformLogicalOr => (Pure::Or, Class::Bool),
        Op::GroupNonUniformLogicalXor => (Pure::Xor, Class::Bool),
        _ => return None,
    })
}

/// One derivative, or the two whose magnitudes add up to a width.
pub fn derivatives(op: Op) -> Option<&'static [ir::Op]> {
    use ir::Op::{Ddx, DdxCoarse, DdxFine, Ddy, DdyCoarse, DdyFine};
    Some(match op {
        Op::DPdx => &[Ddx],
        Op::DPdy => &[Ddy],
        Op::Fwidth => &[Ddx, Ddy],
        Op::DPdxFine => &[DdxFine],
        Op::DPdyFine => &[DdyFine],
        Op::FwidthFine => &[DdxFine, DdyFine],
        Op::DPdxCoarse => &[DdxCoarse],
        Op::DPdyCoarse => &[DdyCoarse],
        Op::FwidthCoarse => &[DdxCoarse, DdyCoarse],
        _ => return None,
    })
}

pub fn builtin(builtin: BuiltIn) -> Option<Builtin> {
    Some(match builtin {
        BuiltIn::SubgroupLocalInvocationId => Builtin::Lane,
        BuiltIn::SubgroupSize => Builtin::SubgroupSize,
        BuiltIn::SubgroupEqMask => Builtin::EqMask,
        BuiltIn::SubgroupGeMask => Builtin::GeMask,
        BuiltIn::SubgroupGtMask => Builtin::GtMask,
        BuiltIn::SubgroupLeMask => Builtin::LeMask,
        BuiltIn::SubgroupLtMask => Builtin::LtMask,
        BuiltIn::SubgroupId => Builtin::SubgroupId,
        BuiltIn::NumSubgroups => Builtin::NumSubgroups,
        BuiltIn::LocalInvocationId => Builtin::LocalId,
        BuiltIn::LocalInvocationIndex => Builtin::LocalIndex,
        BuiltIn::GlobalInvocationId => Builtin::GlobalId,
        BuiltIn::WorkgroupId => Builtin::WorkgroupId,
        BuiltIn::NumWorkgroups => Builtin::NumWorkgroups,
        BuiltIn::HelperInvocation => Builtin::Helper,
        BuiltIn::FragCoord => Builtin::FragCoord,
        BuiltIn::FrontFacing => Builtin::FrontFacing,
        BuiltIn::PointCoord => Builtin::PointCoord,
        BuiltIn::SampleId => Builtin::SampleId,
        BuiltIn::SamplePosition => Builtin::SamplePosition,
        BuiltIn::SampleMask => Builtin::SampleMask,
        BuiltIn::BaryCoordKHR => Builtin::Barycentric,
        BuiltIn::ShadingRateKHR => Builtin::ShadingRate,
        BuiltIn::Layer => Builtin::Layer,
        BuiltIn::ViewportIndex => Builtin::ViewportIndex,
        BuiltIn::PrimitiveId => Builtin::PrimitiveId,
        BuiltIn::ViewIndex => Builtin::ViewIndex,
        BuiltIn::VertexIndex => Builtin::VertexIndex,
        BuiltIn::InstanceIndex => Builtin::InstanceIndex,
        BuiltIn::BaseVertex => Builtin::BaseVertex,
        BuiltIn::BaseInstance => Builtin::BaseInstance,
        BuiltIn::DrawIndex => Builtin::DrawIndex,
        BuiltIn::TessCoord => Builtin::TessCoord,
        _ => return None,
    })
}

pub fn slot(builtin: BuiltIn) -> Result<BuiltinSlot> {
    Ok(match builtin {
        BuiltIn::Position => BuiltinSlot::Position,
        BuiltIn::PointSize => BuiltinSlot::PointSize,
        BuiltIn::ClipDistance => BuiltinSlot::ClipDistance,
        BuiltIn::CullDistance => BuiltinSlot::CullDistance,
        BuiltIn::Layer => BuiltinSlot::Layer,
        BuiltIn::ViewportIndex => BuiltinSlot::ViewportIndex,
        BuiltIn::PrimitiveShadingRateKHR => BuiltinSlot::ShadingRate,
        BuiltIn::FragDepth => BuiltinSlot::FragDepth,
        BuiltIn::SampleMask => BuiltinSlot::SampleMask,
        BuiltIn::FragStencilRefEXT => BuiltinSlot::StencilRef,
        _ => return Err(unsupported!("the built-in {builtin:?}")),
    })
}

pub fn format(format: ImageFormat) -> Result<Option<Format>> {
    if format == ImageFormat::Unknown {
        return Ok(None);
    }
    // The two enums have the same names, but for case.
    let name = format!("{format:?}");
    let same = Format::ALL.iter().copied().find(|known| format!("{known:?}").eq_ignore_ascii_case(&name));
    same.map(Some).ok_or_else(|| unsupported!("the image format {name}"))
}
