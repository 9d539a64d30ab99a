//! The common transcendentals, and 32-bit division, in forms that a compiler can vectorise.
//!
//! For `f32` they are series in `f64`, with no branch and no table, so each is within a hair of correctly rounded.
//! They use only IEEE operations, and so give the same bits on every host.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2, TAU};

/// Adding this to a whole number below 2^51 in magnitude leaves its two's complement in the low bits.
const LOW_BITS: f64 = (3u64 << 51) as f64;

/// A float without its fraction, wrapped to 32 bits. Unlike `as`, it does not saturate, which would need branches.
#[inline(always)]
pub(super) fn truncated(value: f64) -> u32 {
    (value.trunc() + LOW_BITS).to_bits() as u32
}

/// The polynomial with these coefficients, lowest first.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum * x + coefficients[power];
    }
    sum
}

/// `sign^k / (first + k * step)!` for each `k`.
const fn inverse_factorials<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut term, mut n) = ([0.0; N], 1.0, 0);
    while n <= first + (N - 1) * step {
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = term;
            term *= sign;
        }
        n += 1;
        term /= n as f64;
    }
    terms
}

#[inline(always)]
fn exp2(x: f64) -> f64 {
    let x = x.clamp(-200.0, 200.0);
    let shifted = x + LOW_BITS;
    let scale = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    polynomial(const { inverse_factorials::<11>(0, 1, 1.0) }, (x - (shifted - LOW_BITS)) * LN_2) * scale
}

#[inline(always)]
fn log2(x: f32) -> f64 {
    const ODD_INVERSES: [f64; 8] =
        [1.0, 1.0 / 3.0, 0.2, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0, 1.0 / 15.0];
    let x = f64::from(x);
    // Splitting at √2 keeps the significand close to 1.
    let exponent = ((x * SQRT_2).to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let significand = f64::from_bits(x.to_bits().wrapping_sub((exponent as u64) << 52));
    let ratio = (significand - 1.0) / (significand + 1.0);
    let usual = f64::from(exponent) + ratio * polynomial(ODD_INVERSES, ratio * ratio) * (2.0 * LOG2_E);
    let unusual = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x < 0.0 {
        f64::NAN
    } else {
        x
    };
    if x > 0.0 && x < f64::INFINITY { usual } else { unusual }
}

#[inline(always)]
fn centred(turns: f64) -> f64 {
    turns - turns.round_ties_even()
}

/// An angle in turns, give or take whole ones.
#[inline(always)]
fn turns(radians: f32) -> f64 {
    /// The bits of 1 / 2π, 28 at a time, so that each product with an `f32` is exact.
    const PIECES: [u32; 6] = [0x028b_e60d, 0x0b93_9105, 0x04a7_f09d, 0x05f4_7d4d, 0x0377_036d, 0x08a5_664f];
    let (mut sum, mut scale) = (0.0, 1.0);
    for piece in PIECES {
        scale /= f64::from(1 << 28);
        sum += centred(f64::from(radians) * (f64::from(piece) * scale));
    }
    sum
}

#[inline(always)]
fn sine(turns: f64) -> f64 {
    let turns = centred(turns);
    let angle = TAU * if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    angle * polynomial(const { inverse_factorials::<8>(1, 2, -1.0) }, angle * angle)
}

macro_rules! functions {
    ($($name:ident($($operand:ident),+) => $single:expr;)+) => {
        pub(super) trait Elementary: Sized {
            $(fn $name($($operand: Self),+) -> Self;)+
        }

        impl Elementary for f32 {
            $(#[inline(always)]
            fn $name($($operand: Self),+) -> Self {
                ($single) as f32
            })+
        }

        impl Elementary for f64 {
            $(fn $name($($operand: Self),+) -> Self {
                libm::$name($($operand),+)
            })+
        }
    };
}

functions! {
    exp(x) => exp2(f64::from(x) * LOG2_E);
    exp2(x) => exp2(x.into());
    log(x) => log2(x) * LN_2;
    log2(x) => log2(x);
    pow(x, y) => if x == 1.0 || y == 0.0 { 1.0 } else { exp2(log2(x) * f64::from(y)) };
    sin(x) => if x == 0.0 { x.into() } else { sine(turns(x)) };
    cos(x) => sine(turns(x) + 0.25);
}

#[cfg(test)]
mod tests {
    use super::Elementary;

    #[test]
    fn each_is_within_one_place_of_the_double_result() {
        macro_rules! both {
            ($($name:ident $($second:literal)?),+) => {
                [$((stringify!($name), |x| Elementary::$name(x $(, $second)?), |x| Elementary::$name(x $(, $second)?))),+]
            };
        }
        type Function<T> = fn(T) -> T;
        let functions: [(&str, Function<f32>, Function<f64>); 8] =
            both!(exp, exp2, log, log2, sin, cos, pow 2.5, pow 100.5);
        let edges = [0.0, -0.0, 1.0, 2.0, 0.5, f32::MAX, f32::INFINITY, f32::NAN, std::f32::consts::PI];
        for x in (0..=u32::MAX).step_by(40_009).map(f32::from_bits).chain(edges) {
            for (name, single, double) in functions {
                let (found, expected) = (single(x), double(x.into()) as f32);
                let is_close = found.to_bits().abs_diff(expected.to_bits()) <= 1;
                assert!(
                    is_close || (found.is_nan() && expected.is_nan()),
                    "{name}({x:e}) is {found:e}, not {expected:e}"
                );
            }
        }
    }
}
