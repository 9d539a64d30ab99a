//! Memory that a run can write, and the poison in it.
//!
//! Workgroups on different threads share buffers, so words are atomics. Plain accesses are relaxed, which
//! costs nothing: only a program with a data race could tell.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use rustc_hash::FxHashSet;

use crate::Resource;

/// A poison bit for each of a word's bytes.
pub(crate) const ALL_BYTES: u8 = 0b1111;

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

/// One writable buffer.
pub(crate) struct Writable {
    pub words: Vec<AtomicU32>,
    /// Made when the first poison is stored.
    poison: OnceLock<Vec<AtomicU8>>,
}

impl Writable {
    pub fn new(words: &[u32]) -> Self {
        Self { words: words.iter().map(|&word| word.into()).collect(), poison: OnceLock::new() }
    }

    /// Memory that is all poison.
    pub fn undefined(words: usize) -> Self {
        let memory = Self::new(&vec![0; words]);
        memory.forget(0..words);
        memory
    }

    pub fn forget(&self, words: std::ops::Range<usize>) {
        self.shadow()[words].iter().for_each(|bytes| bytes.store(ALL_BYTES, Relaxed));
    }

    /// Starts each copy of `length` words with `initial`, and makes the rest zero.
    pub fn initialise(&mut self, initial: &[u32], length: usize) {
        self.poison.take();
        for copy in self.words.chunks_mut(length) {
            let values = initial.iter().chain(std::iter::repeat(&0));
            copy.iter_mut().zip(values).for_each(|(word, &value)| *word.get_mut() = value);
        }
    }

    /// The poison bits, if any have been needed.
    #[inline(always)]
    pub fn poison(&self) -> Option<&[AtomicU8]> {
        self.poison.get().map(Vec::as_slice)
    }

    pub fn shadow(&self) -> &[AtomicU8] {
        self.poison.get_or_init(|| self.words.iter().map(|_| 0.into()).collect())
    }

    /// Drops the poison bits if none is set, so that accesses need not look at them.
    pub fn settle(&mut self) {
        if let Some(poison) = self.poison.get_mut()
            && poison
                .chunks_mut(256)
                .all(|chunk| chunk.iter_mut().fold(0, |any, bytes| any | *bytes.get_mut()) == 0)
        {
            self.poison.take();
        }
    }

    /// A word and its poison bits.
    #[inline(always)]
    pub fn read(&self, word: usize) -> Option<(u32, u8)> {
        let value = self.words.get(word)?.load(Relaxed);
        Some((value, self.poison().map_or(0, |poison| poison[word].load(Relaxed))))
    }

    /// Writes those bytes of a word that `bytes` has a bit for.
    #[inline(always)]
    pub fn write(&self, word: usize, bytes: u8, value: u32, poisoned: bool) -> Option<()> {
        let cell = self.words.get(word)?;
        let shadow = if poisoned { Some(self.shadow()) } else { self.poison() };
        let poison = if poisoned { bytes } else { 0 };
        if bytes == ALL_BYTES {
            cell.store(value, Relaxed);
            shadow.inspect(|shadow| shadow[word].store(poison, Relaxed));
        } else {
            // Another thread may own the word's other bytes.
            let bits = byte_bits(bytes);
            cell.update(Relaxed, Relaxed, |old| old & !bits | value & bits);
            shadow.map(|shadow| shadow[word].update(Relaxed, Relaxed, |old| old & !bytes | poison));
        }
        Some(())
    }

    pub fn into_contents(mut self) -> Contents {
        self.settle();
        let poison = self.poison.into_inner().unwrap_or_default();
        Contents {
            words: self.words.into_iter().map(AtomicU32::into_inner).collect(),
            poison: poison.into_iter().map(AtomicU8::into_inner).collect(),
        }
    }
}
