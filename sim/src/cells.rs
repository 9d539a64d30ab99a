//! Memory that a run can write, and the poison in it.
//!
//! Workgroups on different threads share buffers, so words are atomics. Plain accesses are relaxed, which
//! costs nothing: only a program with a data race could tell.
//!
//! A word that is wholly poison holds [`POISON`], so whole words move with no bookkeeping. What that cannot say,
//! a word that is partly poison or a defined one that happens to be `POISON`, is an *exception*, kept in a table
//! that is made when the first is needed.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use rustc_hash::FxHashSet;

use crate::Resource;

/// A poison bit for each of a word's bytes.
pub(crate) const ALL_BYTES: u8 = 0b1111;

/// What a poison word holds. Any word would do that programs seldom make.
pub(crate) const POISON: u32 = 0x7fb5_9d2e;
/// Marks an entry of the table of exceptions, whose low bits are then the word's poison bytes.
const EXCEPTION: u8 = 0x10;

/// A word of memory that invocations share, named so that it means the same in two programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    /// The resource; `None` for workgroup memory.
    pub resource: Option<Resource>,
    /// The resource's item, or the workgroup.
    pub item: u64,
    /// The word in the item, or in the workgroup's variable.
    pub word: u32,
}

/// A set of cells.
pub type Cells = FxHashSet<Cell>;

/// What a run left in a buffer, an image or an output slot.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The words.
    pub words: Vec<u32>,
    /// For each word, a bit for each byte that is poison; empty if none is.
    pub poison: Vec<u8>,
}

impl Contents {
    /// The bits of a word that are defined.
    pub fn defined_bits(&self, word: usize) -> u32 {
        !byte_bits(self.poison.get(word).copied().unwrap_or(0))
    }
}

/// All eight bits of each byte that `bytes` has a bit for.
pub(crate) fn byte_bits(bytes: u8) -> u32 {
    (u32::from(bytes).wrapping_mul(0x0020_4081) & 0x0101_0101) * 0xff
}

/// The poison bytes of a word, given its entry in the table of exceptions.
#[inline(always)]
fn poison_bytes(word: u32, entry: u8) -> u8 {
    if entry == 0 && word == POISON { ALL_BYTES } else { entry & ALL_BYTES }
}

fn any_looks_poison(words: &[u32]) -> bool {
    words.chunks(1024).any(|chunk| chunk.iter().fold(false, |any, &word| any | (word == POISON)))
}

/// One writable buffer.
pub(crate) struct Writable {
    pub words: Vec<AtomicU32>,
    exceptions: OnceLock<Vec<AtomicU8>>,
    may_hold_poison: AtomicBool,
}

impl Writable {
    pub fn new(words: Vec<u32>) -> Self {
        let has_exceptions = any_looks_poison(&words);
        let memory = Self::holding(words, false);
        if has_exceptions {
            let entries = memory.exceptions().iter().zip(&memory.words);
            entries
                .filter(|(_, word)| word.load(Relaxed) == POISON)
                .for_each(|(entry, _)| entry.store(EXCEPTION, Relaxed));
        }
        memory
    }

    /// Memory that is all poison.
    pub fn undefined(words: usize) -> Self {
        Self::holding(vec![POISON; words], true)
    }

    fn holding(words: Vec<u32>, may_hold_poison: bool) -> Self {
        let words = words.into_iter().map(AtomicU32::new).collect();
        Self { words, exceptions: OnceLock::new(), may_hold_poison: may_hold_poison.into() }
    }

    /// Its words, for the one thread that owns it. Unlike atomics, these can be moved as vectors.
    pub fn cells(&mut self) -> &[std::cell::Cell<u32>] {
        std::cell::Cell::from_mut(AtomicU32::get_mut_slice(&mut self.words)).as_slice_of_cells()
    }

    pub fn forget(&mut self, words: impl Iterator<Item = usize> + Clone) {
        self.expect_poison();
        words.clone().for_each(|word| *self.words[word].get_mut() = POISON);
        if let Some(entries) = self.exceptions.get_mut() {
            words.for_each(|word| *entries[word].get_mut() = 0);
        }
    }

    /// Makes it all poison; or starts each copy of `length` words with `initial`, and makes the rest zero.
    /// The words of `together` copies are interleaved.
    pub fn reset(&mut self, initial: Option<&[u32]>, length: usize, together: usize) {
        (self.exceptions, self.may_hold_poison) = (OnceLock::new(), initial.is_none().into());
        let blank = if initial.is_none() { POISON } else { 0 };
        self.words.iter_mut().for_each(|word| *word.get_mut() = blank);
        for (index, &value) in
            initial.into_iter().flatten().take(length).enumerate().filter(|(_, value)| **value != 0)
        {
            for start in (index * together..self.words.len()).step_by(length * together) {
                (start..start + together).for_each(|word| _ = self.write(word, ALL_BYTES, value, false));
            }
        }
    }

    /// Whether it has no exceptions, so that its words say everything.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.exceptions.get().is_none()
    }

    #[inline(always)]
    pub fn may_hold_poison(&self) -> bool {
        self.may_hold_poison.load(Relaxed)
    }

    /// Notes that poison is being stored.
    pub fn expect_poison(&self) {
        if !self.may_hold_poison() {
            self.may_hold_poison.store(true, Relaxed);
        }
    }

    fn exceptions(&self) -> &[AtomicU8] {
        self.exceptions.get_or_init(|| self.words.iter().map(|_| 0.into()).collect())
    }

    #[inline(always)]
    fn entry(&self, word: usize) -> u8 {
        self.exceptions.get().map_or(0, |entries| entries[word].load(SeqCst))
    }

    /// A word and its poison bytes.
    #[inline(always)]
    pub fn read(&self, word: usize) -> Option<(u32, u8)> {
        let value = self.words.get(word)?.load(SeqCst);
        Some((value, poison_bytes(value, self.entry(word))))
    }

    /// Writes those bytes of a word that `bytes` has a bit for.
    #[inline(always)]
    pub fn write(&self, word: usize, bytes: u8, value: u32, poisoned: bool) -> Option<()> {
        let cell = self.words.get(word)?;
        if poisoned {
            self.expect_poison();
        }
        if bytes == ALL_BYTES {
            cell.store(if poisoned { POISON } else { value }, Relaxed);
            let is_exception = !poisoned && value == POISON;
            if is_exception || !self.is_plain() {
                self.exceptions()[word].store(if is_exception { EXCEPTION } else { 0 }, Relaxed);
            }
            return Some(());
        }
        // Another thread may own the word's other bytes, so whatever it could misread is marked first.
        let (bits, poison) = (byte_bits(bytes), if poisoned { bytes } else { 0 });
        cell.update(SeqCst, SeqCst, |old| {
            let new = old & !bits | value & bits;
            if poisoned || old == POISON || new == POISON || self.entry(word) != 0 {
                let change = |entry| EXCEPTION | poison_bytes(old, entry) & !bytes | poison;
                self.exceptions()[word].update(SeqCst, SeqCst, change);
            }
            new
        });
        Some(())
    }

    /// Changes a word that other threads may be changing too. Once poison, it stays so.
    pub fn update(&self, word: usize, poisoned: bool, change: impl Fn(u32) -> u32) {
        let mark = |entry: u8| _ = self.exceptions()[word].fetch_or(entry, SeqCst);
        self.words[word].update(SeqCst, SeqCst, |old| {
            let new = change(old);
            if poisoned || poison_bytes(old, self.entry(word)) != 0 {
                self.expect_poison();
                mark(EXCEPTION | ALL_BYTES);
            } else if new == POISON {
                mark(EXCEPTION);
            }
            new
        });
    }

    pub fn into_contents(self) -> Contents {
        let words: Vec<u32> = self.words.into_iter().map(AtomicU32::into_inner).collect();
        let entries = self.exceptions.into_inner().unwrap_or_default();
        let mut poison = Vec::new();
        if self.may_hold_poison.into_inner() && (!entries.is_empty() || any_looks_poison(&words)) {
            let entries = entries.into_iter().map(AtomicU8::into_inner).chain(std::iter::repeat(0));
            poison = words.iter().zip(entries).map(|(&word, entry)| poison_bytes(word, entry)).collect();
        }
        if poison.iter().all(|&bytes| bytes == 0) {
            poison.clear();
        }
        Contents { words, poison }
    }
}
