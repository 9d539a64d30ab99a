//! The types of values: scalars, and vectors of them. Aggregates exist only in memory.

use std::fmt;
use std::str::FromStr;

use crate::limits;

keywords! {
    /// The type of one component. Integers carry their signedness, so one `div` or `lt` serves all.
    pub enum Scalar "type" {
        Bool "bool",
        U8 "u8", U16 "u16", U32 "u32", U64 "u64",
        I8 "i8", I16 "i16", I32 "i32", I64 "i64",
        F16 "f16", F32 "f32", F64 "f64",
    }
}

impl Scalar {
    /// Its width; 1 for `bool`.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::U8 | Self::I8 => 8,
            Self::U16 | Self::I16 | Self::F16 => 16,
            Self::U32 | Self::I32 | Self::F32 => 32,
            Self::U64 | Self::I64 | Self::F64 => 64,
        }
    }

    /// Its size in memory.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// How many 32-bit words hold it.
    pub const fn words(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    /// Its bits, all set.
    pub const fn all_ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether it is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it is an integer of either signedness.
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    /// The integer type of that width and signedness.
    pub fn integer(bits: u32, signed: bool) -> Option<Self> {
        Self::ALL.iter().copied().find(|s| s.is_integer() && s.bits() == bits && s.is_signed() == signed)
    }

    /// The floating-point type of that width.
    pub fn float(bits: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|s| s.is_float() && s.bits() == bits)
    }

    /// A vector of `width` of these; a width of 1 is the scalar itself.
    pub const fn times(self, width: usize) -> Type {
        Type { scalar: self, width }
    }
}

/// A scalar or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type {
    /// The type of each component.
    pub scalar: Scalar,
    /// How many components there are; 1 for a scalar.
    pub width: usize,
}

impl Type {
    /// `bool`
    pub const BOOL: Self = Scalar::Bool.times(1);
    /// `u32`
    pub const U32: Self = Scalar::U32.times(1);
    /// `i32`
    pub const I32: Self = Scalar::I32.times(1);
    /// `f32`
    pub const F32: Self = Scalar::F32.times(1);
    /// `u32x4`: one bit for each of up to 128 lanes.
    pub const BALLOT: Self = Scalar::U32.times(4);

    /// Whether a word starts with the name of a scalar, as a type's does.
    pub(crate) fn starts(word: &str) -> bool {
        word.split('x').next().and_then(Scalar::named).is_some()
    }

    /// Its size in memory, where components are packed.
    pub const fn bytes(self) -> u32 {
        self.scalar.bytes() * self.width as u32
    }

    /// How many 32-bit words hold it when no two components share one.
    pub const fn words(self) -> usize {
        self.scalar.words() * self.width
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        scalar.times(1)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            1 => write!(f, "{}", self.scalar),
            width => write!(f, "{}x{width}", self.scalar),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((scalar, width)) = text.split_once('x') else { return Ok(text.parse::<Scalar>()?.into()) };
        let scalar: Scalar = scalar.parse()?;
        match width.parse() {
            Ok(width @ 2..=limits::VECTOR_WIDTH) => Ok(scalar.times(width)),
            _ => Err(format!("a vector has 2 to {} components, as in `{scalar}x4`", limits::VECTOR_WIDTH)),
        }
    }
}
