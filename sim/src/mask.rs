//! Sets of the lanes of a batch.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, Not};

use crate::simd::{BLOCK, VECTORS};

/// The most lanes that a batch can have: one workgroup of the largest size.
pub(crate) const MAX_LANES: usize = lanesim_ir::limits::WORKGROUP_SIZE as usize;
const WORDS: usize = MAX_LANES / BLOCK;

/// One bit for each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(64))]
pub(crate) struct Mask(pub [u64; WORDS]);

impl Mask {
    pub const NONE: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    #[inline(always)]
    pub fn splat(bit: bool) -> Self {
        if bit { Self::ALL } else { Self::NONE }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        let mut any = 0;
        for word in self.0 {
            any |= word;
        }
        any == 0
    }

    /// The lanes of one block.
    #[inline(always)]
    pub fn word(&self, block: usize) -> u64 {
        self.0[block % WORDS]
    }

    #[inline(always)]
    pub fn word_mut(&mut self, block: usize) -> &mut u64 {
        &mut self.0[block % WORDS]
    }

    /// Sets the lanes of one vector of a block.
    #[inline(always)]
    pub fn set_vector(&mut self, block: usize, vector: usize, lanes: u16) {
        bytemuck::cast_mut::<u64, [u16; VECTORS]>(self.word_mut(block))[vector] = lanes;
    }

    /// Its bits at `origins`, one after another.
    pub fn gather(&self, origins: &[u16]) -> Self {
        let mut gathered = Self::NONE;
        for (word, origins) in gathered.0.iter_mut().zip(origins.chunks(BLOCK)) {
            *word = origins
                .iter()
                .rev()
                .fold(0, |word, &origin| word << 1 | u64::from(self.contains(origin.into())));
        }
        gathered
    }

    /// The reverse of [`Self::gather`].
    pub fn scatter(&mut self, packed: &Self, origins: &[u16]) {
        origins.iter().enumerate().for_each(|(lane, &origin)| self.set(origin.into(), packed.contains(lane)));
    }

    /// Those of its lanes that pass a test.
    #[inline(always)]
    pub fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = Self::NONE;
        for (block, word) in kept.0.iter_mut().enumerate() {
            for bit in Bits(self.0[block]) {
                *word |= u64::from(keep(block * BLOCK + bit)) << bit;
            }
        }
        kept
    }

    #[inline(always)]
    pub fn contains(&self, lane: usize) -> bool {
        self.0[lane / BLOCK % WORDS] >> (lane % BLOCK) & 1 != 0
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, bit: bool) {
        let word = &mut self.0[lane / BLOCK % WORDS];
        *word = *word & !(1 << (lane % BLOCK)) | u64::from(bit) << (lane % BLOCK);
    }

    pub fn insert_range(&mut self, mut lanes: std::ops::Range<usize>) {
        while !lanes.is_empty() {
            let count = lanes.len().min(BLOCK - lanes.start % BLOCK);
            self.0[lanes.start / BLOCK] |= u64::MAX >> (BLOCK - count) << (lanes.start % BLOCK);
            lanes.start += count;
        }
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// Its lanes, lowest first.
    #[inline(always)]
    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(block, &word)| Bits(word).map(move |bit| block * BLOCK + bit))
    }

    /// The lowest lane that it has in each aligned cluster of `size` lanes.
    #[inline(always)]
    pub fn firsts(&self, size: usize) -> Self {
        let mut firsts = *self;
        let (lowest, highest) = cluster_ends(size);
        for word in &mut firsts.0 {
            // With the top bit set, subtracting one never borrows from the next cluster.
            let stopped = *word | highest;
            *word &= stopped & !stopped.wrapping_sub(lowest);
        }
        if size > BLOCK {
            for [low, high] in firsts.0.as_chunks_mut().0 {
                *high = if *low == 0 { *high } else { 0 };
            }
        }
        firsts
    }

    /// Every lane of each aligned cluster of `size` lanes in which it has any.
    #[inline(always)]
    pub fn spread(&self, size: usize) -> Self {
        let mut spread = *self;
        let (_, highest) = cluster_ends(size);
        for word in &mut spread.0 {
            let tops = ((*word & !highest).wrapping_add(!highest) | *word) & highest;
            *word = tops | (tops - (tops >> (size.min(BLOCK) - 1)));
        }
        if size > BLOCK {
            for [low, high] in spread.0.as_chunks_mut().0 {
                *low |= *high;
                *high = *low;
            }
        }
        spread
    }
}

/// The lowest and the highest bit of each cluster in a word.
#[inline(always)]
fn cluster_ends(size: usize) -> (u64, u64) {
    const LOWEST: [u64; 7] = {
        let (mut table, mut log) = ([0; 7], 0);
        while log < 7 {
            table[log] = u64::MAX / (u64::MAX >> (64 - (1 << log)));
            log += 1;
        }
        table
    };
    let size = size.min(BLOCK);
    let lowest = LOWEST[size.trailing_zeros() as usize];
    (lowest, lowest << (size - 1))
}

macro_rules! bitwise {
    ($($trait:ident $method:ident $op:tt $(, $assign_trait:ident $assign:ident)?;)+) => {$(
        impl $trait for Mask {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for index in 0..WORDS {
                    self.0[index] $op other.0[index];
                }
                self
            }
        }

        $(impl $assign_trait for Mask {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = self.$method(other);
            }
        })?
    )+};
}

bitwise! {
    BitAnd bitand &=, BitAndAssign bitand_assign;
    BitOr bitor |=, BitOrAssign bitor_assign;
    BitXor bitxor ^=;
}

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::ALL
    }
}

/// The positions of a word's set bits, lowest first.
#[derive(Clone, Copy)]
pub(crate) struct Bits(pub u64);

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let bit = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(bit)
    }
}

/// The lanes that are running, with the blocks that hold any, so that kernels can skip the rest.
/// While there are no such blocks the mask means nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Active {
    pub mask: Mask,
    blocks: u16,
}

impl Active {
    #[inline(always)]
    pub fn new(mask: Mask) -> Self {
        let mut blocks = 0;
        for block in 0..WORDS {
            blocks |= u16::from(mask.0[block] != 0) << block;
        }
        Self { mask, blocks }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.blocks == 0
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        self.mask = if self.is_empty() { other.mask } else { self.mask | other.mask };
        self.blocks |= other.blocks;
    }

    /// Becomes `other`, which is left empty.
    #[inline(always)]
    pub fn take_from(&mut self, other: &mut Self) {
        (self.mask, self.blocks) = (other.mask, std::mem::take(&mut other.blocks));
    }

    /// Its lowest lane.
    #[inline(always)]
    pub fn first(&self) -> usize {
        let block = self.blocks.trailing_zeros() as usize;
        block * BLOCK + self.mask.word(block).trailing_zeros() as usize
    }

    /// Replaces the contents of `lanes` with its own, lowest first.
    #[inline(always)]
    pub fn list(&self, lanes: &mut Vec<u16>) {
        /// A few lanes are written whether or not they are there: a loop of random length would be mispredicted.
        const GROUP: usize = 8;
        lanes.resize(MAX_LANES + GROUP, 0);
        let mut count = 0;
        for block in self.blocks() {
            let (start, mut word) = ((block * BLOCK) as u16, self.mask.word(block));
            let end = count + word.count_ones() as usize;
            if word == u64::MAX {
                lanes[count..end].iter_mut().zip(start..).for_each(|(slot, lane)| *slot = lane);
                count = end;
            }
            while count < end {
                for slot in &mut lanes[count..count + GROUP] {
                    (*slot, word) = (start + word.trailing_zeros() as u16, word & word.wrapping_sub(1));
                }
                count += GROUP;
            }
            count = end;
        }
        lanes.truncate(count);
    }

    #[inline(always)]
    pub fn blocks(&self) -> Bits {
        Bits(self.blocks.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_tricks_match_their_definitions() {
        let mut state = 1u64;
        for round in 0..200 {
            let mask = Mask(std::array::from_fn(|_| {
                (0..=round % 7).fold(u64::MAX, |word, _| {
                    state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
                    word & (state ^ state >> 32)
                })
            }));
            for size in (0..8).map(|log| 1 << log) {
                let (firsts, spread) = (mask.firsts(size), mask.spread(size));
                for lane in 0..MAX_LANES {
                    let start = lane / size * size;
                    let first = (start..start + size).find(|&other| mask.contains(other));
                    assert_eq!(firsts.contains(lane), first == Some(lane), "size {size}");
                    assert_eq!(spread.contains(lane), first.is_some(), "size {size}");
                }
            }
        }
    }
}
