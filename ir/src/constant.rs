//! Constants. A component is held as its bits, zero-extended to 64.

use std::fmt;

use half::f16;
use smallvec::SmallVec;

use crate::{Scalar, Type};

/// A scalar's bits together with its type, for arithmetic on the host and for display.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// How to read the bits.
    pub scalar: Scalar,
    /// Zero above the type's width.
    pub bits: u64,
}

impl Number {
    /// `value` rounded to a float type, or truncated and wrapped to an integer one.
    #[inline(always)]
    pub fn from_f64(scalar: Scalar, value: f64) -> Self {
        let bits = match scalar {
            Scalar::F16 => f16::from_f64(value).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            Scalar::F64 => value.to_bits(),
            _ => value as i128 as u64 & scalar.all_ones(),
        };
        Self { scalar, bits }
    }

    /// `value` wrapped to an integer type, or rounded to a float one.
    pub fn from_integer(scalar: Scalar, value: i128) -> Self {
        if scalar.is_float() {
            return Self::from_f64(scalar, value as f64);
        }
        Self { scalar, bits: value as u64 & scalar.all_ones() }
    }

    /// Reads a literal as the text form and scenarios write it. For a float type, `0x` gives the bits.
    pub fn parse(scalar: Scalar, text: &str) -> Result<Self, String> {
        let digits = text.replace('_', "");
        let (sign, magnitude) = digits.strip_prefix('-').map_or((1, &*digits), |rest| (-1, rest));
        let radix =
            [("0x", 16), ("0b", 2)].iter().find_map(|(p, radix)| Some((magnitude.strip_prefix(p)?, *radix)));
        let bits = match (scalar, radix) {
            (Scalar::Bool, _) => text.parse::<bool>().ok().map(u64::from),
            (_, Some((digits, radix))) => u64::from_str_radix(digits, radix)
                .ok()
                .filter(|&bits| bits <= scalar.all_ones() && (sign == 1 || scalar.is_signed()))
                .map(|bits| (sign * i128::from(bits)) as u64 & scalar.all_ones()),
            (Scalar::F32, _) => digits.parse::<f32>().ok().map(|value| value.to_bits().into()),
            (Scalar::F16 | Scalar::F64, _) => {
                digits.parse().ok().map(|value| Self::from_f64(scalar, value).bits)
            }
            _ => digits.parse().ok().and_then(|value| {
                let number = Self::from_integer(scalar, value);
                (number.to_integer() == value).then_some(number.bits)
            }),
        };
        bits.map(|bits| Self { scalar, bits })
            .ok_or_else(|| format!("`{text}` is not a value of type {scalar}"))
    }

    /// An integer's value; a float's bits.
    pub fn to_integer(self) -> i128 {
        let unused = 64 - self.scalar.bits();
        if self.scalar.is_signed() {
            ((self.bits << unused) as i64 >> unused).into()
        } else {
            self.bits.into()
        }
    }

    /// The nearest `f64`.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        match self.scalar {
            Scalar::F16 => f16::from_bits(self.bits as u16).into(),
            Scalar::F32 => f32::from_bits(self.bits as u32).into(),
            Scalar::F64 => f64::from_bits(self.bits),
            _ => self.to_integer() as f64,
        }
    }
}

/// The shortest text that [`Number::parse`] reads back to the same bits.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const READABLE: u64 = 1 << 24;
        let value = self.to_f64();
        f.pad(&match self.scalar {
            Scalar::Bool => (self.bits != 0).to_string(),
            _ if value.is_nan() && *self == Self::from_f64(self.scalar, f64::NAN) => "nan".to_owned(),
            _ if value.is_nan() => format!("{:#x}", self.bits),
            Scalar::F64 => format!("{value:?}"),
            Scalar::F16 | Scalar::F32 => format!("{:?}", value as f32),
            Scalar::U32 | Scalar::U64 if self.bits > READABLE => format!("{:#x}", self.bits),
            _ => self.to_integer().to_string(),
        })
    }
}

/// A value that is known without running the program: all of it defined, or all of it poison.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// Its type.
    pub ty: Type,
    /// Each component's bits; `None` for poison.
    pub bits: Option<SmallVec<u64, 4>>,
}

impl Constant {
    /// The constant with these components.
    pub fn new(scalar: Scalar, components: impl IntoIterator<Item = u64>) -> Self {
        let bits: SmallVec<_, _> = components.into_iter().map(|bits| bits & scalar.all_ones()).collect();
        Self { ty: scalar.times(bits.len()), bits: Some(bits) }
    }

    /// `value` in every component.
    pub fn splat(ty: Type, value: f64) -> Self {
        Self {
            ty,
            bits: Some(std::iter::repeat_n(Number::from_f64(ty.scalar, value).bits, ty.width).collect()),
        }
    }

    /// No value at all.
    pub fn poison(ty: Type) -> Self {
        Self { ty, bits: None }
    }

    /// One component, unless this is poison.
    pub fn component(&self, index: usize) -> Option<Number> {
        Some(Number { scalar: self.ty.scalar, bits: *self.bits.as_ref()?.get(index)? })
    }
}

impl From<Number> for Constant {
    fn from(number: Number) -> Self {
        Self::new(number.scalar, [number.bits])
    }
}

macro_rules! constant_from {
    ($($host:ty => $scalar:ident, $bits:expr;)*) => {$(
        impl From<$host> for Constant {
            fn from(value: $host) -> Self {
                Self::new(Scalar::$scalar, [u64::from($bits(value))])
            }
        }
    )*};
}

constant_from! {
    bool => Bool, u32::from;
    u32 => U32, u32::from;
    i32 => I32, i32::cast_unsigned;
    f32 => F32, f32::to_bits;
}
