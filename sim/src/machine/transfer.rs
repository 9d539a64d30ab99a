//! Moves aligned words between rows and memory: the fast path of loads and stores.
//!
//! Sixteen lanes whose words lie close together take one or two vector accesses, and the rest go lane by lane.
//! Every access is checked. A kernel gives `None` at the first that is out of range, having done only some of
//! the others; doing them again is harmless.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use fearless_simd::{mask32x16, prelude::*, u32x16};

use crate::cells::Writable;
use crate::code::Transfer;
use crate::mask::{Active, Bits};
use crate::rows::Row;
use crate::simd::{BLOCK, Block, VECTOR, VECTORS, has_wide_registers, lane_numbers, permute};

/// A word of memory.
pub(super) trait Word: Sized {
    fn get(&self) -> u32;

    #[inline(always)]
    fn get_vector<S: Simd>(simd: S, run: &[Self; VECTOR]) -> u32x16<S> {
        let mut words = [0; VECTOR];
        for (word, held) in words.iter_mut().zip(run) {
            *word = held.get();
        }
        u32x16::load_array(simd, words)
    }
}

/// One that can be written.
pub(super) trait WordMut: Word {
    fn set(&self, word: u32);
    fn set_vector<S: Simd>(run: &[Self; VECTOR], lanes: u16, words: u32x16<S>);
}

impl Word for u32 {
    #[inline(always)]
    fn get(&self) -> u32 {
        *self
    }
}

impl Word for Cell<u32> {
    #[inline(always)]
    fn get(&self) -> u32 {
        Cell::get(self)
    }
}

impl WordMut for Cell<u32> {
    #[inline(always)]
    fn set(&self, word: u32) {
        Cell::set(self, word);
    }

    #[inline(always)]
    fn set_vector<S: Simd>(run: &[Self; VECTOR], lanes: u16, words: u32x16<S>) {
        let merged = mask32x16::from_bitmask(words.simd, lanes.into())
            .select(words, Self::get_vector(words.simd, run));
        for (held, word) in run.iter().zip(*merged) {
            held.set(word);
        }
    }
}

impl Word for AtomicU32 {
    #[inline(always)]
    fn get(&self) -> u32 {
        self.load(Relaxed)
    }
}

impl WordMut for AtomicU32 {
    #[inline(always)]
    fn set(&self, word: u32) {
        self.store(word, Relaxed);
    }

    /// The words of the other lanes may be another thread's, and are left alone.
    #[inline(always)]
    fn set_vector<S: Simd>(run: &[Self; VECTOR], lanes: u16, words: u32x16<S>) {
        let words = *words;
        for lane in 0..VECTOR {
            if lanes == u16::MAX || lanes >> lane & 1 != 0 {
                run[lane].set(words[lane]);
            }
        }
    }
}

/// An item of some memory.
pub(super) trait Item {
    type Word: Word;
    fn words(&self) -> &[Self::Word];
}

impl<W: Word> Item for &[W] {
    type Word = W;

    #[inline(always)]
    fn words(&self) -> &[W] {
        self
    }
}

impl Item for Writable {
    type Word = AtomicU32;

    #[inline(always)]
    fn words(&self) -> &[AtomicU32] {
        &self.words
    }
}

/// Runs `$body` for each lane that `$lanes` has. Counting is cheaper than searching, and most blocks are full.
macro_rules! each_lane {
    ($lane:ident in $lanes:expr => $body:expr) => {
        if $lanes == u64::MAX {
            for $lane in 0..BLOCK {
                $body;
            }
        } else {
            for $lane in Bits($lanes).map(|lane| lane % BLOCK) {
                $body;
            }
        }
    };
}

/// Whether a test holds in all of `lanes`.
#[inline(always)]
fn holds_in<S: Simd>(test: mask32x16<S>, lanes: u16) -> bool {
    !test.to_bitmask() as u16 & lanes == 0
}

/// The sixteen words of which each of `lanes` has its own, if they have.
#[inline(always)]
fn run_of<'a, S: Simd, W>(
    simd: S,
    words: &'a [W],
    places: &[u32; VECTOR],
    lanes: u16,
) -> Option<&'a [W; VECTOR]> {
    let leader = lanes.trailing_zeros();
    let start = places[leader as usize % VECTOR].wrapping_sub(leader);
    let is_run = holds_in(u32x16::load_array_ref(simd, places).simd_eq(lane_numbers(simd) + start), lanes);
    if is_run { words.get(start as usize..)?.first_chunk() } else { None }
}

/// The words at `places`, if they follow each other, are all one, or lie within two vectors.
#[inline(always)]
fn read_nearby<S: Simd, W: Word>(
    simd: S,
    words: &[W],
    places: &[u32; VECTOR],
    lanes: u16,
) -> Option<u32x16<S>> {
    if let Some(run) = run_of(simd, words, places, lanes) {
        return Some(W::get_vector(simd, run));
    }
    let (leader, places) =
        (places[lanes.trailing_zeros() as usize % VECTOR], u32x16::load_array_ref(simd, places));
    if holds_in(places.simd_eq(leader), lanes) {
        return Some(u32x16::splat(simd, words.get(leader as usize)?.get()));
    }
    // Narrower registers have no permutation across two vectors that is quicker than separate loads.
    if !has_wide_registers(simd) {
        return None;
    }
    let places = mask32x16::from_bitmask(simd, lanes.into()).select(places, u32x16::splat(simd, leader));
    let start = (places.reduce_min() as usize).min(words.len().checked_sub(2 * VECTOR)?);
    let within = places - start as u32;
    let [low, high] = words[start..start + 2 * VECTOR].as_chunks().0 else { return None };
    if !within.simd_lt(2 * VECTOR as u32).all_true() {
        return None;
    }
    Some(permute([W::get_vector(simd, low), W::get_vector(simd, high)], within))
}

/// Gives each of a block's `lanes` the word at its place.
#[inline(always)]
pub(super) fn gather_block<S: Simd, W: Word>(
    simd: S,
    words: &[W],
    places: &Block,
    lanes: u64,
    read: &mut Block,
) -> Option<()> {
    let mut scattered = lanes;
    for vector in 0..VECTORS {
        let own = (lanes >> (vector * VECTOR)) as u16;
        if own != 0 {
            // One scattered vector suggests that the next is too.
            let Some(nearby) = read_nearby(simd, words, &places.0[vector], own) else { break };
            read.0[vector] = *nearby;
            scattered ^= u64::from(own) << (vector * VECTOR);
        }
    }
    let (places, read) = (places.lanes(), read.lanes_mut());
    each_lane!(lane in scattered => read[lane] = words.get(places[lane] as usize)?.get());
    Some(())
}

/// As [`gather_block`], but each lane has chosen an item. None of them is shorter than `shortest`.
#[inline(always)]
#[allow(unsafe_code, reason = "two tests for each lane would take as long as its load")]
fn gather_across<I: Item>(
    items: &[I],
    shortest: usize,
    [chosen, places]: [&[u32; BLOCK]; 2],
    lanes: u64,
    read: &mut [u32; BLOCK],
) -> Option<()> {
    let (mut last_item, mut last_place) = (0, 0);
    for lane in 0..BLOCK {
        (last_item, last_place) = (chosen[lane].max(last_item), places[lane].max(last_place));
    }
    if (last_item as usize) < items.len() && (last_place as usize) < shortest {
        each_lane!(lane in lanes => {
            // SAFETY: every lane's item is one of `items`, and its place is within the shortest of them.
            read[lane] = unsafe { items.get_unchecked(chosen[lane] as usize).words().get_unchecked(places[lane] as usize) }.get();
            // Without this the compiler makes a gather instruction of the loop, which is slower.
            std::sync::atomic::compiler_fence(SeqCst);
        });
    } else {
        each_lane!(lane in lanes => read[lane] = items.get(chosen[lane] as usize)?.words().get(places[lane] as usize)?.get());
    }
    Some(())
}

#[inline(always)]
fn scatter_block<S: Simd, W: WordMut>(
    simd: S,
    words: &[W],
    places: &Block,
    lanes: u64,
    values: &Block,
) -> Option<()> {
    let mut scattered = lanes;
    for vector in 0..VECTORS {
        let own = (lanes >> (vector * VECTOR)) as u16;
        if own != 0 {
            let Some(run) = run_of(simd, words, &places.0[vector], own) else { break };
            W::set_vector(run, own, values.vector(simd, vector));
            scattered ^= u64::from(own) << (vector * VECTOR);
        }
    }
    let (places, values) = (places.lanes(), values.lanes());
    each_lane!(lane in scattered => words.get(places[lane] as usize)?.set(values[lane]));
    Some(())
}

/// Where each lane's access to one part of a value starts.
#[derive(Clone, Copy)]
pub(super) struct Addresses<'a> {
    pub items: &'a Row,
    pub offsets: &'a Row,
    pub transfer: &'a Transfer,
    pub part: usize,
}

impl Addresses<'_> {
    #[inline(always)]
    pub fn byte(self, lane: usize) -> usize {
        self.transfer.byte(self.offsets.word(lane), self.part)
    }

    /// [`Self::byte`] for a block, counted in words.
    #[inline(always)]
    fn places<S: Simd>(self, simd: S, block: usize) -> Block {
        let Transfer { scale, most, .. } = *self.transfer;
        let (mut places, first) = (Block::splat(0), (self.transfer.byte(0, self.part) / 4) as u32);
        for vector in 0..VECTORS {
            let offsets = self.offsets.blocks().get(block).vector(simd, vector).min(most);
            places.0[vector] = *(if scale == 4 { offsets } else { (offsets * scale) >> 2 } + first);
        }
        places
    }

    #[inline(always)]
    pub fn gather<S: Simd, I: Item>(
        self,
        simd: S,
        items: &[I],
        lanes: &Active,
        blocks: &mut [Block],
    ) -> Option<()> {
        let lengths = items.iter().map(|item| item.words().len());
        let shortest =
            if self.items.is_uniform() || items.len() > BLOCK { 0 } else { lengths.min().unwrap_or(0) };
        for block in lanes.blocks() {
            let (places, lanes, read) =
                (self.places(simd, block), lanes.mask.word(block), &mut blocks[block]);
            let chosen = self.items.blocks().get(block).lanes();
            if self.items.is_uniform() {
                gather_block(simd, items.get(chosen[0] as usize)?.words(), &places, lanes, read)?;
            } else {
                gather_across(items, shortest, [chosen, places.lanes()], lanes, read.lanes_mut())?;
            }
        }
        Some(())
    }

    #[inline(always)]
    pub fn scatter<S: Simd, I>(
        self,
        simd: S,
        items: &[I],
        block: usize,
        lanes: u64,
        values: &Block,
    ) -> Option<()>
    where
        I: Item<Word: WordMut>,
    {
        let (places, chosen) = (self.places(simd, block), self.items.blocks().get(block).lanes());
        if self.items.is_uniform() {
            return scatter_block(simd, items.get(chosen[0] as usize)?.words(), &places, lanes, values);
        }
        let (places, values) = (places.lanes(), values.lanes());
        each_lane!(lane in lanes => {
            items.get(chosen[lane] as usize)?.words().get(places[lane] as usize)?.set(values[lane])
        });
        Some(())
    }
}
