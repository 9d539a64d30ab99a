//! Moves inexact results within the error that Vulkan allows them, to show how far rounding alone can carry a
//! program's outputs.
//!
//! The direction depends on the operands and not on the lane, so a uniform value stays uniform. A sum or a
//! product that needed no rounding stays put, so that whole numbers held in floats stay whole.

use lanesim_ir::{Number, Pure, Scalar};

use super::Machine;
use crate::Jitter;
use crate::code::{Inexact, Step};
use crate::simd::BLOCK;

/// A bijection that spreads each bit over all the others.
#[inline(always)]
pub(crate) fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits ^ bits >> 32
}

/// Whether an operation that gives a float may round it.
#[inline(always)]
fn is_inexact(op: Pure) -> bool {
    use Pure::*;
    !matches!(
        op,
        Neg | Abs
            | Sign
            | Min
            | Max
            | Clamp
            | Floor
            | Ceil
            | Trunc
            | Round
            | Step
            | Significand
            | FlushDenormal
    )
}

/// How far a result may be from `result`.
#[inline(always)]
fn allowed_error(op: Option<Pure>, scalar: Scalar, [a, b, c]: [f64; 3], result: f64) -> f64 {
    use Pure::*;
    let (epsilon, tiny) = match scalar {
        Scalar::F16 => (half::f16::EPSILON.into(), half::f16::MIN_POSITIVE.into()),
        Scalar::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    let ulps = |count: f64, of: f64| count * epsilon * of.abs();
    let wave = if scalar == Scalar::F16 { 1.0 / 128.0 } else { 1.0 / 2048.0 };
    let is_exact =
        |real: f64| real == result && (scalar != Scalar::F64 || f64::from(result as f32) == result);
    let error = match op {
        Some(Add) if is_exact(a + b) && (a + b) - a == b && (a + b) - b == a => return 0.0,
        Some(Sub) if is_exact(a - b) && a - (a - b) == b && (a - b) + b == a => return 0.0,
        Some(Mul) if is_exact(a * b) => return 0.0,
        Some(Fract) if a >= 0.0 => return 0.0,
        None => ulps(4.0, a),
        Some(Add | Sub | Mul | Fract | Ldexp) => ulps(1.0, result),
        Some(Fma) => ulps(1.0, (a * b).abs() + result.abs()),
        Some(Mix) => ulps(2.0, (a.abs() + b.abs()) * (1.0 + c.abs())),
        Some(Rem | Mod) => ulps(3.0, a),
        Some(Smoothstep) if result == 0.0 || result == 1.0 => return 0.0,
        Some(Smoothstep) => ulps(8.0, (a.abs() + c.abs()) / (b - a).abs() + result),
        Some(Exp | Exp2 | Sinh | Cosh) => ulps(3.0 + 2.0 * a.abs(), result),
        Some(Log | Log2) => ulps(3.0, result) + ulps(4.0, 1.0),
        Some(Pow) if a > 0.0 => ulps(3.0 + 4.0 * b.abs() * (1.0 + libm::log2(a).abs()), result),
        Some(Sin | Cos) => wave,
        Some(Tan) => (1.0 + result * result) * wave,
        Some(Atan | Atan2 | Asin | Acos) if scalar == Scalar::F16 => ulps(8.0, result),
        Some(Atan | Atan2 | Asin | Acos) => ulps(4096.0, result),
        Some(_) => ulps(3.0, result),
    };
    // A denormal may be flushed to zero.
    if result.abs() < tiny { error + result.abs() } else { error }
}

/// Whether a product or a quotient is so near the end of the range that another order could overflow or underflow.
#[inline(always)]
fn is_extreme(op: Option<Pure>, scalar: Scalar, values: [f64; 3]) -> bool {
    let large = match scalar {
        Scalar::F16 => return false,
        Scalar::F32 => 1e30,
        _ => 1e250,
    };
    let is_far = |value: f64| (value != 0.0) & ((value.abs() < 1.0 / large) | (value.abs() >= large));
    matches!(op, Some(Pure::Mul | Pure::Div | Pure::Fma))
        & (is_far(values[0]) | is_far(values[1]) | is_far(values[2]))
}

/// One lane's result, and whether it counts as poison. `bits` has the operands, then the result.
#[inline(always)]
fn moved(op: Option<Pure>, scalar: Scalar, jitter: Jitter, bits: [u64; 4]) -> (u64, bool) {
    let number = |bits| Number { scalar, bits }.to_f64();
    let (operands, value) = ([number(bits[0]), number(bits[1]), number(bits[2])], number(bits[3]));
    let key = mix(mix(jitter.seed.unwrap_or(0) ^ bits[0]) ^ bits[1] ^ bits[2].rotate_left(32));
    let is_finite =
        value.is_finite() & operands[0].is_finite() & operands[1].is_finite() & operands[2].is_finite();
    let is_poison = jitter.finite & (!is_finite | is_extreme(op, scalar, [operands[0], operands[1], value]));
    let error = allowed_error(op, scalar, operands, value);
    let result = Number::from_f64(scalar, if key >> 63 == 0 { value + error } else { value - error }).bits;
    (if is_finite & jitter.seed.is_some() & op.is_none_or(is_inexact) { result } else { bits[3] }, is_poison)
}

impl Machine<'_> {
    pub(super) fn jitter(&mut self, step: &Step, &Inexact { op, scalar }: &Inexact) {
        // The commonest are compiled apart, so that they can be vectorised.
        macro_rules! apart {
            ($($op:ident)+) => {
                match (op, scalar) {
                    $((Some(Pure::$op), Scalar::F32) => {
                        vectorized!(self.level, _simd => self.move_results(step, Some(Pure::$op), Scalar::F32))
                    })+
                    _ => self.move_results(step, op, scalar),
                }
            };
        }
        apart!(Add Sub Mul Div);
    }

    #[inline(always)]
    fn move_results(&mut self, step: &Step, op: Option<Pure>, scalar: Scalar) {
        let (jitter, words, mut poison) =
            (self.dispatch.settings.jitter, scalar.words(), self.rows.poison(&step.inputs));
        let (given, result) = step.inputs.split_at(step.inputs.len() - words);
        for block in self.active.blocks() {
            let mut bits = [[0; BLOCK]; 4];
            for (position, rows) in given.chunks(words).take(3).enumerate().chain([(3, result)]) {
                for (word, &row) in rows.iter().enumerate() {
                    for (bits, &part) in
                        bits[position].iter_mut().zip(self.rows[row].blocks().get(block).lanes())
                    {
                        *bits |= u64::from(part) << (32 * word);
                    }
                }
            }
            let mut spoilt = 0;
            for lane in 0..BLOCK {
                let (result, is_poison) =
                    moved(op, scalar, jitter, [bits[0][lane], bits[1][lane], bits[2][lane], bits[3][lane]]);
                (bits[3][lane], spoilt) = (result, spoilt | u64::from(is_poison) << lane);
            }
            *poison.word_mut(block) |= spoilt;
            for (word, &row) in step.outputs.iter().enumerate() {
                for (part, bits) in self.rows[row].overwrite()[block].lanes_mut().iter_mut().zip(bits[3]) {
                    *part = (bits >> (32 * word)) as u32;
                }
            }
        }
        self.rows.set_poison(&step.outputs, poison & self.active.mask);
    }
}
