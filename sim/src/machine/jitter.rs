//! Moves inexact results within the error that Vulkan allows them, to show how far rounding alone can carry a
//! program's outputs.
//!
//! The direction depends on the operands and not on the lane, so a uniform value stays uniform. A sum or a
//! product that needed no rounding stays put, so that whole numbers held in floats stay whole.

use lanesim_ir::{Number, Pure, Scalar};

use super::Machine;
use crate::code::{Inexact, Step};

/// A bijection that spreads each bit over all the others.
pub(crate) fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits ^ bits >> 32
}

/// Whether an operation that gives a float may round it.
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
fn is_extreme(op: Option<Pure>, scalar: Scalar, values: [f64; 3]) -> bool {
    let large = match scalar {
        Scalar::F16 => return false,
        Scalar::F32 => 1e30,
        _ => 1e250,
    };
    let is_far = |value: &f64| *value != 0.0 && !(1.0 / large..large).contains(&value.abs());
    matches!(op, Some(Pure::Mul | Pure::Div | Pure::Fma)) && values.iter().any(is_far)
}

impl Machine<'_> {
    pub(super) fn jitter(&mut self, step: &Step, inexact: &Inexact) {
        let (jitter, scalar) = (self.dispatch.settings.jitter, inexact.scalar);
        let mut poison = self.rows.poison(&step.inputs);
        for lane in self.active.mask.lanes() {
            let (mut operands, mut key) = ([0.0; 3], jitter.seed.unwrap_or(0));
            let (given, result) = step.inputs.split_at(step.inputs.len() - scalar.words());
            for (operand, rows) in operands.iter_mut().zip(given.chunks(scalar.words())) {
                let bits = self.rows.scalar(rows, lane);
                *operand = Number { scalar, bits }.to_f64();
                key = mix(key ^ bits);
            }
            let mut result = Number { scalar, bits: self.rows.scalar(result, lane) };
            let value = result.to_f64();
            if !(value.is_finite() && operands.iter().all(|operand| operand.is_finite())) {
                poison.set(lane, poison.contains(lane) || jitter.finite);
            } else if jitter.finite && is_extreme(inexact.op, scalar, [operands[0], operands[1], value]) {
                poison.set(lane, true);
            } else if jitter.seed.is_some() && inexact.op.is_none_or(is_inexact) {
                let error = allowed_error(inexact.op, scalar, operands, value);
                result = Number::from_f64(scalar, if key >> 63 == 0 { value + error } else { value - error });
            }
            self.rows.set_scalar(&step.outputs, lane, result.bits);
        }
        self.rows.set_poison(&step.outputs, poison & self.active.mask);
    }
}
