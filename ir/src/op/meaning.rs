//! The scalar meaning of each arithmetic operation, as types.
//!
//! An operation on one scalar type is a type that implements [`Meaning`], such as `Add<u32>`. Whoever wants
//! code specialised to it, as the engine does for its kernels, passes a [`Visitor`] to [`Pure::visit`](super::Pure::visit).

use std::marker::PhantomData;

use half::f16;

use super::elementary::truncated;
pub use super::pure::types::*;
use crate::Scalar;

/// What happens outside an operation's domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    /// The result is poison.
    Poison,
    /// The behaviour is undefined; the text says what was done.
    Fault(&'static str),
}

/// The operands' bits, each zero-extended. Those that the operation does not have are ignored.
pub type Operands = [u64; 4];

/// One operation on one scalar type.
pub trait Meaning: 'static {
    /// The type of each operand.
    const OPERANDS: &'static [Scalar];
    /// The type of the result.
    const RESULT: Scalar;
    /// What happens where [`Self::is_undefined`] holds; `None` if it never does.
    const UNDEFINED: Option<Undefined>;

    /// The result's bits. It never panics, even outside the domain: the engine computes inactive lanes too.
    /// A NaN's sign and payload depend on the host until [`canonical`] is applied.
    fn value(operands: Operands) -> u64;

    /// Whether the operands are outside the domain.
    fn is_undefined(operands: Operands) -> bool;
}

/// Receives a [`Meaning`] that is chosen at run time.
pub trait Visitor {
    /// What it makes of it.
    type Output;
    /// Called with the chosen meaning.
    fn visit<M: Meaning>(self) -> Self::Output;
}

/// `bits`, with every NaN made the same one, so that results do not depend on the host.
#[inline(always)]
pub fn canonical(scalar: Scalar, bits: u64) -> u64 {
    match scalar {
        Scalar::F16 if f16::from_bits(bits as u16).is_nan() => 0x7e00,
        Scalar::F32 => {
            u64::from(if f32::from_bits(bits as u32).is_nan() { 0x7fc0_0000 } else { bits as u32 })
        }
        Scalar::F64 if f64::from_bits(bits).is_nan() => 0x7ff8 << 48,
        _ => bits,
    }
}

/// Evaluates a meaning on one set of operands.
pub struct Evaluate(pub Operands);

impl Visitor for Evaluate {
    type Output = Result<u64, Undefined>;

    fn visit<M: Meaning>(self) -> Self::Output {
        match M::UNDEFINED {
            Some(undefined) if M::is_undefined(self.0) => Err(undefined),
            _ => Ok(canonical(M::RESULT, M::value(self.0))),
        }
    }
}

/// A host type that stands for a [`Scalar`].
pub trait Host: 'static {
    /// The scalar.
    const SCALAR: Scalar;
    /// The type that arithmetic is done in: the type itself, but `f32` for `f16`.
    type Value: Copy;
    /// Reads zero-extended bits.
    fn read(bits: u64) -> Self::Value;
    /// Gives zero-extended bits.
    fn write(value: Self::Value) -> u64;
}

macro_rules! hosts {
    ($($host:ident as $value:ty: $scalar:ident, |$bits:ident| $read:expr, |$v:ident| $write:expr;)+) => {$(
        impl Host for $host {
            const SCALAR: Scalar = Scalar::$scalar;
            type Value = $value;

            #[inline(always)]
            fn read($bits: u64) -> $value {
                $read
            }

            #[inline(always)]
            fn write($v: $value) -> u64 {
                u64::from($write)
            }
        }
    )+};
}

hosts! {
    bool as bool: Bool, |bits| bits != 0, |value| value;
    u8 as u8: U8, |bits| bits as u8, |value| value;
    u16 as u16: U16, |bits| bits as u16, |value| value;
    u32 as u32: U32, |bits| bits as u32, |value| value;
    u64 as u64: U64, |bits| bits, |value| value;
    i8 as i8: I8, |bits| bits as i8, |value| value as u8;
    i16 as i16: I16, |bits| bits as i16, |value| value as u16;
    i32 as i32: I32, |bits| bits as i32, |value| value as u32;
    i64 as i64: I64, |bits| bits as i64, |value| value as u64;
    f16 as f32: F16, |bits| f16::from_bits(bits as u16).to_f32(), |value| f16::from_f32(value).to_bits();
    f32 as f32: F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits();
    f64 as f64: F64, |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// The meaning of `convert` from one number type to another.
pub struct Convert<From, To>(PhantomData<(From, To)>);

macro_rules! conversions {
    ($($host:ident $scalar:ident),+) => {
        conversions!(@from [$($host $scalar),+] $($host)+);

        /// Visits the conversion between two types; `None` if either is `bool`.
        pub fn visit_conversion<V: Visitor>(from: Scalar, to: Scalar, visitor: V) -> Option<V::Output> {
            match from {
                $(Scalar::$scalar => <$host as Source>::visit(to, visitor),)+
                Scalar::Bool => None,
            }
        }
    };
    (@from $all:tt $($from:ident)+) => { $(conversions!(@to $from $all);)+ };
    (@to $from:ident [$($to:ident $scalar:ident),+]) => {
        impl Source for $from {
            fn visit<V: Visitor>(to: Scalar, visitor: V) -> Option<V::Output> {
                match to {
                    $(Scalar::$scalar => Some(visitor.visit::<Convert<$from, $to>>()),)+
                    Scalar::Bool => None,
                }
            }
        }

        $(impl Meaning for Convert<$from, $to> {
            const OPERANDS: &'static [Scalar] = &[$from::SCALAR];
            const RESULT: Scalar = $to::SCALAR;
            const UNDEFINED: Option<Undefined> = if $from::SCALAR.is_float() && $to::SCALAR.is_integer() {
                Some(Undefined::Fault("a float is converted to an integer type that cannot hold it"))
            } else {
                None
            };

            #[inline(always)]
            fn value([bits, ..]: Operands) -> u64 {
                match ($from::SCALAR, $to::SCALAR) {
                    // Going through f32 would round twice.
                    (Scalar::F64, Scalar::F16) => f16::from_f64(f64::from_bits(bits)).to_bits().into(),
                    (Scalar::F32, Scalar::U32 | Scalar::I32) => truncated(f32::read(bits).into()).into(),
                    _ => $to::write($from::read(bits) as _),
                }
            }

            #[inline(always)]
            fn is_undefined([bits, ..]: Operands) -> bool {
                Self::UNDEFINED.is_some() && !fits($from::read(bits) as f64, $to::SCALAR)
            }
        })+
    };
}

trait Source {
    fn visit<V: Visitor>(to: Scalar, visitor: V) -> Option<V::Output>;
}

#[inline(always)]
fn fits(value: f64, integer: Scalar) -> bool {
    let end = (1u128 << (integer.bits() - u32::from(integer.is_signed()))) as f64;
    let start = if integer.is_signed() { -end } else { 0.0 };
    // At 64 bits `start - 1` rounds to `start`, hence the second test.
    (value > start - 1.0 || value == start) && value < end
}

conversions!(u8 U8, u16 U16, u32 U32, u64 U64, i8 I8, i16 I16, i32 I32, i64 I64, f16 F16, f32 F32, f64 F64);
