//! The registers of a batch.
//!
//! A row of words is *uniform* when it is known to hold one value in every lane. It then keeps only its first
//! block, which stands for all the others, so kernels read both forms with the same code. What a row holds in
//! a lane that was inactive when it was written is arbitrary, poison bit included.

use std::ops::{Index, IndexMut};

use crate::mask::{Active, Mask};
use crate::simd::{BLOCK, Block};

/// A row: virtual while a program is compiled, physical afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RowId(pub u32);

impl RowId {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A word or a bit for each lane.
#[derive(Clone)]
pub(crate) struct Row {
    /// The values of a row of bits.
    pub bits: Mask,
    /// Meaningful only if `poisoned`.
    poison: Mask,
    /// The values of a row of words; empty for a row of bits.
    blocks: Box<[Block]>,
    /// All ones, or zero if the row is uniform: what to mask an index with.
    spread: usize,
    poisoned: bool,
}

/// The blocks of a row, uniform or not.
#[derive(Clone, Copy)]
pub(crate) struct Blocks<'a> {
    blocks: &'a [Block],
    spread: usize,
}

impl<'a> Blocks<'a> {
    #[inline(always)]
    pub fn get(self, block: usize) -> &'a Block {
        &self.blocks[block & self.spread]
    }
}

impl Row {
    /// A row of `blocks` blocks of words or, with none, of bits.
    pub fn new(blocks: usize) -> Self {
        let blocks = vec![Block::splat(0); blocks].into();
        Self { bits: Mask::NONE, poison: Mask::NONE, blocks, spread: 0, poisoned: false }
    }

    #[inline(always)]
    pub fn holds_bits(&self) -> bool {
        self.blocks.is_empty()
    }

    #[inline(always)]
    pub fn is_uniform(&self) -> bool {
        self.spread == 0
    }

    #[inline(always)]
    pub fn blocks(&self) -> Blocks<'_> {
        Blocks { blocks: &self.blocks, spread: self.spread }
    }

    /// Its blocks as they are kept: only the first counts if it is uniform.
    #[inline(always)]
    pub fn stored(&self) -> &[Block] {
        &self.blocks
    }

    #[inline(always)]
    pub fn word(&self, lane: usize) -> u32 {
        bytemuck::cast_slice::<Block, u32>(&self.blocks)[lane & self.spread]
    }

    /// A lane's word or bit; `None` if it is poison.
    pub fn get(&self, lane: usize) -> Option<u32> {
        let value = if self.holds_bits() { self.bits.contains(lane).into() } else { self.word(lane) };
        (!self.is_poison(lane)).then_some(value)
    }

    /// Makes it uniform.
    #[inline(always)]
    pub fn fill(&mut self, word: u32) {
        self.blocks[0] = Block::splat(word);
        self.spread = 0;
    }

    /// Its blocks, for writing lanes afresh.
    #[inline(always)]
    pub fn overwrite(&mut self) -> &mut [Block] {
        self.spread = usize::MAX;
        &mut self.blocks
    }

    /// As [`Self::overwrite`], for one lane.
    #[inline(always)]
    pub fn set_word(&mut self, lane: usize, word: u32) {
        self.overwrite()[lane / BLOCK].lanes_mut()[lane % BLOCK] = word;
    }

    /// Gives each block its own copy of a uniform value, so that some lanes can change.
    #[inline(always)]
    pub fn make_varying(&mut self) {
        if self.is_uniform() {
            let first = self.blocks[0];
            for block in self.overwrite() {
                *block = first;
            }
        }
    }

    /// Whether any lane may be poison.
    #[inline(always)]
    pub fn is_poisoned(&self) -> bool {
        self.poisoned
    }

    #[inline(always)]
    pub fn is_poison(&self, lane: usize) -> bool {
        self.poisoned && self.poison.contains(lane)
    }

    #[inline(always)]
    pub fn poison(&self) -> Mask {
        if self.poisoned { self.poison } else { Mask::NONE }
    }

    #[inline(always)]
    pub fn set_poison(&mut self, lanes: Mask) {
        self.poisoned = !lanes.is_empty();
        self.poison = lanes;
    }

    #[inline(always)]
    pub fn clear_poison(&mut self) {
        self.poisoned = false;
    }

    /// Copies the words of `other` in the active lanes, and perhaps in others.
    #[inline(always)]
    pub fn copy_words(&mut self, other: &Self, active: &Active) {
        self.spread = other.spread;
        if other.is_uniform() {
            self.blocks[0] = other.blocks[0];
        } else {
            for block in active.blocks() {
                self.blocks[block] = other.blocks[block];
            }
        }
    }

    /// Takes the lanes of `other` at `origins`, one after another.
    pub fn gather(&mut self, other: &Self, origins: &[u16]) {
        if other.holds_bits() {
            self.bits = other.bits.gather(origins);
        } else if other.is_uniform() {
            self.fill(other.word(0));
        } else {
            let words = bytemuck::cast_slice_mut::<Block, u32>(self.overwrite()).iter_mut();
            words.zip(origins).for_each(|(word, &origin)| *word = other.word(origin.into()));
        }
        self.set_poison(if other.poisoned { other.poison.gather(origins) } else { Mask::NONE });
    }

    /// The reverse of [`Self::gather`]. Other lanes keep what they hold.
    pub fn scatter(&mut self, packed: &Self, origins: &[u16]) {
        if self.holds_bits() {
            self.bits.scatter(&packed.bits, origins);
        } else {
            self.make_varying();
            let words = bytemuck::cast_slice_mut::<Block, u32>(&mut self.blocks);
            origins
                .iter()
                .enumerate()
                .for_each(|(lane, &origin)| words[usize::from(origin)] = packed.word(lane));
        }
        if self.poisoned || packed.poisoned {
            let mut poison = self.poison();
            poison.scatter(&packed.poison(), origins);
            self.set_poison(poison);
        }
    }

    /// Takes the words of `other`, which is left with this row's old ones.
    #[inline(always)]
    pub fn steal_words(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.blocks, &mut other.blocks);
        self.spread = other.spread;
    }
}

/// Every row of a machine.
pub(crate) struct Rows(pub Vec<Row>);

impl Rows {
    /// Takes a row's blocks out to be overwritten while other rows are read. [`Self::put`] returns them.
    #[inline(always)]
    pub fn take(&mut self, row: RowId) -> Box<[Block]> {
        std::mem::take(&mut self[row].blocks)
    }

    #[inline(always)]
    pub fn put(&mut self, row: RowId, blocks: Box<[Block]>) {
        let row = &mut self[row];
        // What `take` left owns no memory, and forgetting it saves every kernel the test for that.
        std::mem::forget(std::mem::replace(&mut row.blocks, blocks));
        row.spread = usize::MAX;
    }

    /// Two different rows.
    #[inline(always)]
    pub fn pair(&mut self, first: RowId, second: RowId) -> [&mut Row; 2] {
        self.0.get_disjoint_mut([first.index(), second.index()]).expect("a step's outputs are not its inputs")
    }

    /// Whether any of `rows` may hold poison.
    #[inline(always)]
    pub fn any_poisoned(&self, rows: &[RowId]) -> bool {
        rows.iter().any(|&row| self[row].poisoned)
    }

    /// The lanes in which any of `rows` is poison.
    #[inline(always)]
    pub fn poison(&self, rows: &[RowId]) -> Mask {
        let mut poison = Mask::NONE;
        for &row in rows {
            poison |= self[row].poison();
        }
        poison
    }

    /// Makes `outputs` poison in just those active lanes where one of `inputs` is.
    #[inline(always)]
    pub fn inherit_poison(&mut self, inputs: &[RowId], outputs: &[RowId], active: &Mask) {
        if self.any_poisoned(inputs) {
            self.set_poison(outputs, self.poison(inputs) & *active);
        } else {
            for &row in outputs {
                self[row].clear_poison();
            }
        }
    }

    #[inline(always)]
    pub fn set_poison(&mut self, rows: &[RowId], lanes: Mask) {
        for &row in rows {
            self[row].set_poison(lanes);
        }
    }

    /// A lane of a scalar that is held in one row or, low word first, two.
    #[inline(always)]
    pub fn scalar(&self, rows: &[RowId], lane: usize) -> u64 {
        rows.iter().rev().fold(0, |bits, &row| bits << 32 | u64::from(self[row].word(lane)))
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, rows: &[RowId], lane: usize, bits: u64) {
        for (index, &row) in rows.iter().enumerate() {
            self[row].set_word(lane, (bits >> (32 * index)) as u32);
        }
    }
}

impl Index<RowId> for Rows {
    type Output = Row;

    #[inline(always)]
    fn index(&self, row: RowId) -> &Row {
        &self.0[row.index()]
    }
}

impl IndexMut<RowId> for Rows {
    #[inline(always)]
    fn index_mut(&mut self, row: RowId) -> &mut Row {
        &mut self.0[row.index()]
    }
}
