//! What is known of a row's words before the program runs.
//!
//! The compiler uses it to drop checks that cannot fail, and to tell atomics that cannot meet. It holds in
//! every active lane, even a poison one, but says nothing of whether a lane is poison.

use lanesim_ir::Pure;

use crate::code::Preset;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Facts {
    /// No word is above this.
    pub most: u32,
    /// How many of the low bits are known, and what they are.
    pub known_bits: u32,
    pub low_bits: u32,
    /// Whether the active lanes of a subgroup agree.
    pub is_uniform: bool,
}

impl Facts {
    pub const NONE: Self = Self { most: u32::MAX, known_bits: 0, low_bits: 0, is_uniform: false };

    pub fn of_preset(preset: Preset) -> Self {
        let is_uniform = preset.is_uniform() || matches!(preset, Preset::WorkgroupId(_) | Preset::SubgroupId);
        match preset {
            Preset::Word(word) => Self { most: word, known_bits: 32, low_bits: word, is_uniform },
            Preset::Lane => Self { most: crate::limits::SUBGROUP_SIZE - 1, ..Self::NONE },
            _ => Self { is_uniform, ..Self::NONE },
        }
    }

    /// The facts of an operation on two `u32`s.
    pub fn of_operation(op: Pure, a: Self, b: Self) -> Self {
        let (op, a, b) = match (op, a.constant(), b.constant()) {
            (Pure::Shl, _, Some(count @ ..32)) => (Pure::Mul, a, Self::of_preset(Preset::Word(1 << count))),
            (Pure::Mul, Some(_), _) => (op, b, a),
            _ => (op, a, b),
        };
        let most = match (op, b.constant()) {
            (Pure::Add, _) => a.most.saturating_add(b.most),
            (Pure::Mul, _) => a.most.saturating_mul(b.most),
            (Pure::And | Pure::Min, _) => a.most.min(b.most),
            (Pure::Shr, Some(count @ ..32)) => a.most >> count,
            (Pure::Rem, Some(divisor @ 1..)) => divisor - 1,
            _ => u32::MAX,
        };
        let (known_bits, low_bits) = match (op, b.constant()) {
            (Pure::Add, _) => (a.known_bits.min(b.known_bits), a.low_bits.wrapping_add(b.low_bits)),
            (Pure::Mul, Some(factor)) => {
                (a.known_bits + factor.trailing_zeros(), a.low_bits.wrapping_mul(factor))
            }
            _ => (0, 0),
        };
        // Short of 32, so that only a constant's row, which is never poison, counts as constant.
        Self { most, known_bits: known_bits.min(31), low_bits, is_uniform: a.is_uniform && b.is_uniform }
    }

    pub fn constant(self) -> Option<u32> {
        (self.known_bits == 32).then_some(self.low_bits)
    }

    /// Whether two rows can hold the same word.
    pub fn may_equal(self, other: Self) -> bool {
        (self.low_bits ^ other.low_bits).trailing_zeros() >= self.known_bits.min(other.known_bits)
    }
}
