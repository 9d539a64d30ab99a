//! Converts between a texel's bytes in memory and the words that a shader reads.
//!
//! Channels lie from the lowest bit up, red first. Packing what was unpacked gives the same bytes, except for the
//! spare code of -1 in a signed fraction and the payload of a narrow NaN.

use half::f16;

use crate::{Encoding, Format};

impl Format {
    /// The size of a texel in memory.
    pub fn bytes(self) -> usize {
        self.channel_bits().iter().sum::<u32>() as usize / 8
    }

    /// A word for each channel of each texel of `bytes`.
    pub fn unpack(self, bytes: &[u8]) -> Vec<u32> {
        let mut words = Vec::with_capacity(bytes.len() / self.bytes() * self.channel_bits().len());
        for texel in bytes.chunks_exact(self.bytes()) {
            let mut rest = texel.iter().rev().fold(0, |rest, &byte| rest << 8 | u128::from(byte));
            for &bits in self.channel_bits() {
                words.push(self.encoding().decode(rest as u32 & ones(bits), bits));
                rest >>= bits;
            }
        }
        words
    }

    /// The bytes of texels that have a word for each channel.
    pub fn pack(self, words: &[u32]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(words.len() / self.channel_bits().len() * self.bytes());
        for texel in words.chunks_exact(self.channel_bits().len()) {
            let packed = texel.iter().zip(self.channel_bits()).rev().fold(0u128, |packed, (&word, &bits)| {
                packed << bits | u128::from(self.encoding().encode(word, bits) & ones(bits))
            });
            bytes.extend(&packed.to_le_bytes()[..self.bytes()]);
        }
        bytes
    }
}

fn ones(bits: u32) -> u32 {
    u32::MAX >> (32 - bits)
}

impl Encoding {
    fn decode(self, code: u32, bits: u32) -> u32 {
        let signed = (code << (32 - bits)).cast_signed() >> (32 - bits);
        match self {
            Self::Unorm => (code as f32 / ones(bits) as f32).to_bits(),
            Self::Snorm => (signed as f32 / ones(bits - 1) as f32).max(-1.0).to_bits(),
            // The unsigned floats have the exponent of an f16, and fewer bits after it.
            Self::Float if bits < 32 => {
                f16::from_bits((code << 15u32.saturating_sub(bits)) as u16).to_f32().to_bits()
            }
            Self::Float | Self::Uint => code,
            Self::Sint => signed.cast_unsigned(),
        }
    }

    fn encode(self, word: u32, bits: u32) -> u32 {
        let value = f32::from_bits(word);
        match self {
            Self::Unorm => (value.clamp(0.0, 1.0) * ones(bits) as f32).round_ties_even() as u32,
            Self::Snorm => (value.clamp(-1.0, 1.0) * ones(bits - 1) as f32).round_ties_even() as i32 as u32,
            Self::Float if bits < 16 && value <= 0.0 => 0,
            Self::Float if bits < 32 => {
                u32::from(f16::from_f32(value).to_bits()) >> 15u32.saturating_sub(bits)
            }
            Self::Float | Self::Uint | Self::Sint => word,
        }
    }
}
