//! The choice of instruction set, and the blocks of 64 lanes that kernels work on.
//!
//! Code inside [`vectorized!`] is compiled once for each instruction set. Whatever it calls must be
//! `#[inline(always)]` to be compiled with it, so kernels use loops where other code would use closures.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, mask32x16, prelude::*, u32x16};

/// The vector instructions that kernels use. Results do not depend on it.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(pub(crate) Level);

impl InstructionSet {
    /// The best that this processor has.
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// Every one that this processor has, best first.
    pub fn available() -> Vec<Self> {
        let mut levels = vec![Level::new()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        levels.push(Level::baseline());
        levels.dedup_by_key(|level| std::mem::discriminant(level));
        levels.into_iter().map(Self).collect()
    }
}

/// Evaluates `$body` with `$simd` bound to the token of an instruction set, and compiled for it.
macro_rules! vectorized {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx512($simd) => vectorized!(@with $simd, $body),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx2($simd) => vectorized!(@with $simd, $body),
            _ => {
                let $simd = $crate::simd::baseline();
                vectorized!(@with $simd, $body)
            }
        }
    };
    (@with $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}

/// The instruction set that every processor of this architecture has.
#[inline(always)]
pub(crate) fn baseline() -> impl Simd {
    let level = Level::baseline();
    cfg_select! {
        any(target_arch = "x86", target_arch = "x86_64") => level.as_sse2().expect("Rust's x86 targets have SSE2"),
        target_arch = "aarch64" => level.as_neon().expect("Rust's aarch64 targets have NEON"),
        _ => fearless_simd::Fallback::new(),
    }
}

/// Whether a vector takes just one of 32 registers.
#[inline(always)]
pub(crate) fn has_wide_registers(simd: impl Simd) -> bool {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => true,
        _ => false,
    }
}

/// Each lane's place in its vector.
#[inline(always)]
pub(crate) fn lane_numbers<S: Simd>(simd: S) -> u32x16<S> {
    u32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
}

/// The words of two vectors at `places`, which are below 32.
#[inline(always)]
pub(crate) fn permute<S: Simd>([low, high]: [u32x16<S>; 2], places: u32x16<S>) -> u32x16<S> {
    low.concat_swizzle_dyn(high, (places * 0x0404_0404 + 0x0302_0100).to_bytes())
}

/// Lanes in a vector.
pub(crate) const VECTOR: usize = 16;
/// Lanes in a block: one word of a mask.
pub(crate) const BLOCK: usize = 64;
/// Vectors in a block.
pub(crate) const VECTORS: usize = BLOCK / VECTOR;

/// A word for each of 64 lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Block(pub [[u32; VECTOR]; VECTORS]);

impl Block {
    #[inline(always)]
    pub fn splat(word: u32) -> Self {
        Self([[word; VECTOR]; VECTORS])
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[u32; BLOCK] {
        bytemuck::cast_ref(self)
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [u32; BLOCK] {
        bytemuck::cast_mut(self)
    }

    #[inline(always)]
    pub fn vector<S: Simd>(&self, simd: S, index: usize) -> u32x16<S> {
        u32x16::load_array_ref(simd, &self.0[index])
    }

    /// `chosen` in the lanes of `bits`, and `other` in the rest.
    #[inline(always)]
    pub fn select<S: Simd>(simd: S, bits: u64, chosen: &Self, other: &Self) -> Self {
        let mut block = *other;
        for index in 0..VECTORS {
            let mask = mask32x16::from_bitmask(simd, bits >> (index * VECTOR));
            block.0[index] = *mask.select(chosen.vector(simd, index), other.vector(simd, index));
        }
        block
    }

    /// The lanes that hold `word`.
    #[inline(always)]
    pub fn lanes_holding<S: Simd>(&self, simd: S, word: u32) -> u64 {
        let mut lanes = 0;
        for index in 0..VECTORS {
            lanes |= self.vector(simd, index).simd_eq(word).to_bitmask() << (index * VECTOR);
        }
        lanes
    }
}

/// A bit for each word that is not zero.
#[inline(always)]
pub(crate) fn nonzero_bits<S: Simd>(simd: S, words: [u32; VECTOR]) -> u64 {
    u32x16::load_array(simd, words).simd_ne(0).to_bitmask()
}
