//! The rows of the arithmetic operations, with their meanings.
//!
//! A row is `Variant "name" (operands) -> result { class => value; ... }`. `T` is the scalar type that the
//! operation is generic over, and a class lists the types it may be. After a value may come `poison if` or
//! `fault "why" if`, with the condition. In an expression `V` is the host type that arithmetic is done in,
//! and `M` its `libm`: the host's own transcendentals differ between machines.
//!
//! The domains are those of SPIR-V and GLSL.std.450 under Vulkan.

use half::f16;

use super::elementary::{Elementary, truncated};
use super::meaning::{Evaluate, Host, Meaning, Operands, Undefined, Visitor};
use super::{Effect, Gives, OpInfo, Param, Role, Takes};
use crate::Scalar;

/// Calls `$callback!` with the host types and scalars of a class.
macro_rules! with_class {
    (bool $callback:ident $args:tt) => { $callback!($args bool Bool); };
    (unsigned $callback:ident $args:tt) => { $callback!($args u8 U8 u16 U16 u32 U32 u64 U64); };
    (signed $callback:ident $args:tt) => { $callback!($args i8 I8 i16 I16 i32 I32 i64 I64); };
    (float $callback:ident $args:tt) => { $callback!($args f16 F16 f32 F32 f64 F64); };
    (integer $callback:ident $args:tt) => {
        with_class!(unsigned $callback $args);
        with_class!(signed $callback $args);
    };
    (number $callback:ident $args:tt) => {
        with_class!(integer $callback $args);
        with_class!(float $callback $args);
    };
    (bits $callback:ident $args:tt) => {
        with_class!(bool $callback $args);
        with_class!(integer $callback $args);
    };
    (any $callback:ident $args:tt) => {
        with_class!(bool $callback $args);
        with_class!(number $callback $args);
    };
}

macro_rules! implement {
    (@one $host:ident [$variant:ident [($($name:ident: $ty:ident),+) $result:ident] $value:expr
        $(, $undefined:ident $($why:literal)? if $condition:expr)?]) => {
        #[allow(dead_code, unused_variables, clippy::unnecessary_cast, reason = "one text serves several types")]
        const _: () = {
            type T = $host;
            type V = <T as Host>::Value;
            type M = libm::Libm<V>;

            impl Meaning for types::$variant<T> {
                const OPERANDS: &'static [Scalar] = &[$($ty::SCALAR),+];
                const RESULT: Scalar = $result::SCALAR;
                const UNDEFINED: Option<Undefined> = implement!(@undefined $($undefined $($why)?)?);

                #[inline(always)]
                fn value([$($name,)+ ..]: Operands) -> u64 {
                    $(let $name = $ty::read($name);)+
                    $result::write($value)
                }

                #[inline(always)]
                fn is_undefined([$($name,)+ ..]: Operands) -> bool {
                    $(let $name = $ty::read($name);)+
                    implement!(@condition $($condition)?)
                }
            }
        };
    };
    (@undefined) => { None };
    (@undefined poison) => { Some(Undefined::Poison) };
    (@undefined fault $why:literal) => { Some(Undefined::Fault($why)) };
    (@condition) => { false };
    (@condition $condition:expr) => { $condition };
    ($row:tt $($host:ident $scalar:ident)+) => { $(implement!(@one $host $row);)+ };
}

macro_rules! visit_if_scalar {
    ([$variant:ident $chosen:ident $visitor:ident] $($host:ident $scalar:ident)+) => {
        $(if $chosen == Scalar::$scalar {
            return Some($visitor.visit::<types::$variant<$host>>());
        })+
    };
}

macro_rules! arithmetic {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident $name:literal $operands:tt -> $result:ident {
            $($class:ident => $value:expr $(, $undefined:ident $($why:literal)? if $condition:expr)?;)+
        }
    )+) => {
        keywords! {
            /// An operation done to each component in each lane. A scalar operand stands for every component.
            pub enum Pure "operation" { $($(#[doc = $doc])+ $variant $name),+ }
        }

        pub(super) mod types {
            $($(#[doc = $doc])+ pub struct $variant<T>(std::marker::PhantomData<T>);)+
        }

        $($(with_class!($class implement
            [$variant [$operands $result] $value $(, $undefined $($why)? if $condition)?]);)+)+

        impl Pure {
            #[inline]
            pub(super) fn info(self) -> &'static OpInfo {
                match self {
                    $(Self::$variant => &const { OpInfo {
                        name: $name,
                        doc: concat!($($doc),+),
                        params: arithmetic!(@params $operands),
                        effect: Effect::None,
                        rest: None,
                        gives: arithmetic!(@gives $result),
                    } }),+
                }
            }

            /// Visits its meaning when `T` is `scalar`; `None` if it has none for that type.
            pub fn visit<V: Visitor>(self, scalar: Scalar, visitor: V) -> Option<V::Output> {
                match self {
                    $(Self::$variant => { $(with_class!($class visit_if_scalar [$variant scalar visitor]);)+ })+
                }
                None
            }
        }
    };
    (@params ($($name:ident: $ty:ident),+)) => {
        &[$(Param { role: Role::Argument, optional: false, takes: arithmetic!(@takes $ty) }),+]
    };
    (@takes T) => { Takes::GenericEach };
    (@takes $ty:ident) => { Takes::Each($ty::SCALAR) };
    (@gives T) => { Gives::Generic };
    (@gives $ty:ident) => { Gives::Each($ty::SCALAR) };
}

/// The lesser of two floats, with -0 below +0. A NaN loses to a number.
macro_rules! least {
    ($a:expr, $b:expr) => {{
        let (a, b): (V, V) = ($a, $b);
        if b < a || a.is_nan() || (a == b && b.is_sign_negative()) { b } else { a }
    }};
}

macro_rules! greatest {
    ($a:expr, $b:expr) => {
        -least!(-$a, -$b)
    };
}

/// Processors divide vectors of doubles and not of integers. For 32 bits a double's quotient is exact enough.
macro_rules! quotient {
    ($a:ident, $b:ident) => {
        if V::BITS == 32 { truncated($a as f64 / $b as f64) as V } else { $a.checked_div($b).unwrap_or(0) }
    };
}

/// Whether a bit field runs past the end of its integer.
macro_rules! overruns {
    ($offset:ident, $count:ident) => {
        $offset.saturating_add($count) > V::BITS
    };
}

arithmetic! {
    /// The sum. Integers wrap.
    Add "add" (a: T, b: T) -> T { integer => a.wrapping_add(b); float => a + b; }
    /// The difference.
    Sub "sub" (a: T, b: T) -> T { integer => a.wrapping_sub(b); float => a - b; }
    /// The product.
    Mul "mul" (a: T, b: T) -> T { integer => a.wrapping_mul(b); float => a * b; }
    /// The upper half of the double-width product.
    MulHigh "mul_high" (a: T, b: T) -> T {
        unsigned => ((a as u128 * b as u128) >> V::BITS) as V;
        signed => ((a as i128 * b as i128) >> V::BITS) as V;
    }
    /// The quotient. Integers round towards zero, and fault on division by zero or overflow.
    Div "div" (a: T, b: T) -> T {
        integer => quotient!(a, b),
            fault "an integer is divided by zero, or the quotient overflows" if a.checked_div(b).is_none();
        float => a / b;
    }
    /// The remainder with the sign of the dividend. Integers fault as in `div`; a float divisor of 0 gives poison.
    Rem "rem" (a: T, b: T) -> T {
        integer => a.wrapping_sub(quotient!(a, b).wrapping_mul(b)),
            fault "an integer is divided by zero, or the quotient overflows" if a.checked_rem(b).is_none();
        float => a - b * (a / b).trunc(), poison if b == 0.0;
    }
    /// The remainder with the sign of the divisor; poison if that is 0.
    Mod "mod" (a: T, b: T) -> T { float => a - b * (a / b).floor(), poison if b == 0.0; }
    /// The negation.
    Neg "neg" (a: T) -> T { integer => a.wrapping_neg(); float => -a; }
    /// The absolute value.
    Abs "abs" (a: T) -> T { signed => a.wrapping_abs(); float => a.abs(); }
    /// -1, 0 or 1.
    Sign "sign" (a: T) -> T {
        signed => a.signum();
        float => if a > 0.0 { 1.0 } else if a < 0.0 { -1.0 } else { 0.0 };
    }
    /// The lesser. A NaN loses to a number.
    Min "min" (a: T, b: T) -> T { integer => a.min(b); float => least!(a, b); }
    /// The greater. A NaN loses to a number.
    Max "max" (a: T, b: T) -> T { integer => a.max(b); float => greatest!(a, b); }
    /// `min(max(a, low), high)`; poison if the bounds cross.
    Clamp "clamp" (a: T, low: T, high: T) -> T {
        integer => a.max(low).min(high), poison if low > high;
        float => least!(greatest!(a, low), high), poison if low > high;
    }

    /// Bitwise or logical and.
    And "and" (a: T, b: T) -> T { bits => a & b; }
    /// Bitwise or logical or.
    Or "or" (a: T, b: T) -> T { bits => a | b; }
    /// Bitwise or logical exclusive or.
    Xor "xor" (a: T, b: T) -> T { bits => a ^ b; }
    /// Bitwise or logical not.
    Not "not" (a: T) -> T { bits => !a; }
    /// Shifts left; poison if the count is the type's width or more.
    Shl "shl" (a: T, count: u32) -> T { integer => a.wrapping_shl(count), poison if count >= V::BITS; }
    /// Shifts right, copying the sign of a signed type; poison as `shl`.
    Shr "shr" (a: T, count: u32) -> T { integer => a.wrapping_shr(count), poison if count >= V::BITS; }
    /// How many bits are set.
    BitCount "bit_count" (a: T) -> u32 { integer => a.count_ones(); }
    /// The bits in reverse order.
    BitReverse "bit_reverse" (a: T) -> T { integer => a.reverse_bits(); }
    /// The lowest set bit, or -1.
    FindLsb "find_lsb" (a: T) -> i32 { integer => if a == 0 { -1 } else { a.trailing_zeros() as i32 }; }
    /// The highest bit that is set or, in a negative number, clear; or -1.
    FindMsb "find_msb" (a: T) -> i32 {
        unsigned => V::BITS as i32 - 1 - a.leading_zeros() as i32;
        signed => V::BITS as i32 - 1 - (if a < 0 { !a } else { a }).leading_zeros() as i32;
    }
    /// `count` bits from `offset`, extended by the type's signedness; poison if they overrun.
    BitExtract "bit_extract" (a: T, offset: u32, count: u32) -> T {
        integer => {
            let unused = V::BITS.wrapping_sub(count);
            if count == 0 { 0 } else { a.wrapping_shl(unused.wrapping_sub(offset)).wrapping_shr(unused) }
        }, poison if overruns!(offset, count);
    }
    /// `a` with `count` bits from `offset` replaced by the low bits of `b`; poison if they overrun.
    BitInsert "bit_insert" (a: T, b: T, offset: u32, count: u32) -> T {
        integer => {
            let field = (!(!(0 as V)).unbounded_shl(count)).unbounded_shl(offset);
            (a & !field) | (b.unbounded_shl(offset) & field)
        }, poison if overruns!(offset, count);
    }

    /// Equal. False for a NaN; true for the two zeros.
    Eq "eq" (a: T, b: T) -> bool { any => a == b; }
    /// Not `eq`, so true for a NaN.
    Ne "ne" (a: T, b: T) -> bool { any => a != b; }
    /// Less. Like the other orderings, false for a NaN.
    Lt "lt" (a: T, b: T) -> bool { number => a < b; }
    /// Less or equal.
    Le "le" (a: T, b: T) -> bool { number => a <= b; }
    /// Greater.
    Gt "gt" (a: T, b: T) -> bool { number => a > b; }
    /// Greater or equal.
    Ge "ge" (a: T, b: T) -> bool { number => a >= b; }
    /// Whether it is a NaN.
    IsNan "is_nan" (a: T) -> bool { float => a.is_nan(); }
    /// Whether it is an infinity.
    IsInf "is_inf" (a: T) -> bool { float => a.is_infinite(); }

    /// Rounds down.
    Floor "floor" (a: T) -> T { float => a.floor(); }
    /// Rounds up.
    Ceil "ceil" (a: T) -> T { float => a.ceil(); }
    /// Rounds towards zero.
    Trunc "trunc" (a: T) -> T { float => a.trunc(); }
    /// Rounds to nearest, ties to even.
    Round "round" (a: T) -> T { float => a.round_ties_even(); }
    /// `a - floor(a)`.
    Fract "fract" (a: T) -> T { float => a - a.floor(); }
    /// A denormal becomes zero of the same sign.
    FlushDenormal "flush_denormal" (a: T) -> T {
        float => if T::write(a) & T::write(V::INFINITY) == 0 { a * 0.0 } else { a };
    }
    /// `a * b + c`, rounded once.
    Fma "fma" (a: T, b: T, c: T) -> T { float => a.mul_add(b, c); }
    /// `a * (1 - t) + b * t`.
    Mix "mix" (a: T, b: T, t: T) -> T { float => a * (1.0 - t) + b * t; }
    /// 0 below the edge, else 1.
    Step "step" (edge: T, a: T) -> T { float => if a < edge { 0.0 } else { 1.0 }; }
    /// A Hermite curve from 0 to 1 between two edges; poison unless the first is below the second.
    Smoothstep "smoothstep" (low: T, high: T, a: T) -> T {
        float => {
            let t = least!(greatest!((a - low) / (high - low), 0.0), 1.0);
            t * t * (3.0 - 2.0 * t)
        }, poison if low >= high;
    }
    /// `a` times 2 to the power `exponent`; poison on overflow.
    Ldexp "ldexp" (a: T, exponent: i32) -> T {
        float => M::ldexp(a, exponent), poison if a.is_finite() && T::read(T::write(M::ldexp(a, exponent))).is_infinite();
    }
    /// The significand, from 0.5 up to 1 in magnitude; poison unless finite.
    Significand "significand" (a: T) -> T { float => M::frexp(a).0, poison if !a.is_finite(); }
    /// The exponent that goes with `significand`; poison unless finite.
    Exponent "exponent" (a: T) -> i32 { float => M::frexp(a).1, poison if !a.is_finite(); }

    /// The square root; poison below zero, where a kernel has NaN.
    Sqrt "sqrt" (a: T) -> T { float => a.sqrt(), poison if a < 0.0; }
    /// Its reciprocal; poison at or below zero, where a kernel has an infinity or NaN.
    Rsqrt "rsqrt" (a: T) -> T { float => (1.0 / (a as f64).sqrt()) as V, poison if a <= 0.0; }
    /// e to the power.
    Exp "exp" (a: T) -> T { float => Elementary::exp(a); }
    /// 2 to the power.
    Exp2 "exp2" (a: T) -> T { float => Elementary::exp2(a); }
    /// The natural logarithm; poison at or below zero.
    Log "log" (a: T) -> T { float => Elementary::log(a), poison if a <= 0.0; }
    /// The binary logarithm; poison at or below zero.
    Log2 "log2" (a: T) -> T { float => Elementary::log2(a), poison if a <= 0.0; }
    /// `a` to the power `b`; poison if `a` is negative, or is 0 and `b` is not positive.
    Pow "pow" (a: T, b: T) -> T { float => Elementary::pow(a, b), poison if a < 0.0 || (a == 0.0 && b <= 0.0); }
    /// The sine.
    Sin "sin" (a: T) -> T { float => Elementary::sin(a); }
    /// The cosine.
    Cos "cos" (a: T) -> T { float => Elementary::cos(a); }
    /// The tangent.
    Tan "tan" (a: T) -> T { float => M::tan(a); }
    /// The arc sine; poison beyond 1 in magnitude.
    Asin "asin" (a: T) -> T { float => M::asin(a), poison if a.abs() > 1.0; }
    /// The arc cosine; poison beyond 1 in magnitude.
    Acos "acos" (a: T) -> T { float => M::acos(a), poison if a.abs() > 1.0; }
    /// The arc tangent.
    Atan "atan" (a: T) -> T { float => M::atan(a); }
    /// The angle of the point `(x, y)`, given as `y, x`; poison at the origin.
    Atan2 "atan2" (y: T, x: T) -> T { float => M::atan2(y, x), poison if y == 0.0 && x == 0.0; }
    /// The hyperbolic sine.
    Sinh "sinh" (a: T) -> T { float => M::sinh(a); }
    /// The hyperbolic cosine.
    Cosh "cosh" (a: T) -> T { float => M::cosh(a); }
    /// The hyperbolic tangent.
    Tanh "tanh" (a: T) -> T { float => M::tanh(a); }
    /// The inverse hyperbolic sine.
    Asinh "asinh" (a: T) -> T { float => M::asinh(a); }
    /// The inverse hyperbolic cosine; poison below 1.
    Acosh "acosh" (a: T) -> T { float => M::acosh(a), poison if a < 1.0; }
    /// The inverse hyperbolic tangent; poison at or beyond 1 in magnitude.
    Atanh "atanh" (a: T) -> T { float => M::atanh(a), poison if a.abs() >= 1.0; }
}

impl Pure {
    /// The operations that reductions, scans and atomics can combine with.
    pub const COMBINERS: [Self; 7] =
        [Self::Add, Self::Mul, Self::Min, Self::Max, Self::And, Self::Or, Self::Xor];

    /// As [`Self::visit`], for a combiner of numbers alone, so that the visitor is compiled for nothing else.
    pub fn visit_combiner<V: Visitor>(self, scalar: Scalar, visitor: V) -> Option<V::Output> {
        macro_rules! among {
            ($($variant:ident $class:ident),+) => {
                match self {
                    $(Self::$variant => { with_class!($class visit_if_scalar [$variant scalar visitor]); })+
                    _ => {}
                }
            };
        }
        among!(Add number, Mul number, Min number, Max number, And integer, Or integer, Xor integer);
        None
    }

    /// Its result on one set of operands when `T` is `scalar`; `None` if it has no meaning for that type.
    pub fn evaluate(self, scalar: Scalar, operands: Operands) -> Option<Result<u64, Undefined>> {
        self.visit(scalar, Evaluate(operands))
    }

    /// Whether `T` may be `scalar`.
    pub fn accepts(self, scalar: Scalar) -> bool {
        self.evaluate(scalar, [0; 4]).is_some()
    }

    /// The bits of the value that a combiner leaves others unchanged by: the first lane's exclusive scan.
    pub fn identity(self, scalar: Scalar) -> u64 {
        let number = |value| crate::Number::from_f64(scalar, value).bits;
        let largest = scalar.all_ones() >> u32::from(scalar.is_signed());
        match self {
            Self::Mul => number(1.0),
            Self::And => scalar.all_ones(),
            Self::Min if scalar.is_float() => number(f64::INFINITY),
            Self::Max if scalar.is_float() => number(f64::NEG_INFINITY),
            Self::Min => largest,
            Self::Max => scalar.all_ones() - largest,
            _ => 0,
        }
    }
}
