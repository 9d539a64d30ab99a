//! Steps that read and write memory. Every access is checked against the end of its item.
//!
//! Aligned words take a fast path that does nothing but move them. It gives up at the first access that is out
//! of range, and the general path, which works byte by byte, then finds the lanes at fault.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::Level;

use super::{Machine, Stepped};
use crate::bound::{Items, Storage};
use crate::cells::{ALL_BYTES, Writable, byte_bits};
use crate::code::{Copies, MemoryId, Scope, Step, Touch, Transfer};
use crate::mask::{Active, Bits, Mask};
use crate::races::{Event, Races};
use crate::rows::{Row, Rows};
use crate::simd::{BLOCK, Block};
use crate::{Cell, Dispatch, Rule};

/// The items of some memory.
#[derive(Clone, Copy)]
pub(super) enum Memory<'a> {
    Fixed(&'a [&'a [u32]]),
    Writable(&'a [Writable]),
}

impl<'a> Memory<'a> {
    pub fn new(id: MemoryId, dispatch: &'a Dispatch<'a>, locals: &'a [Writable]) -> Self {
        let storage = match id {
            MemoryId::Local(local) => return Self::Writable(&locals[local..=local]),
            MemoryId::Inputs => &dispatch.bound.inputs,
            MemoryId::Outputs => &dispatch.bound.outputs,
            MemoryId::Resource(resource) => match &dispatch.bound.resources[resource] {
                Items::Memory(storage) => storage,
                Items::Textures(_) | Items::Samplers(_) => return Self::Fixed(&[]),
            },
        };
        match storage {
            Storage::Fixed(items) => Self::Fixed(items),
            Storage::Writable(items) => Self::Writable(items),
        }
    }

    pub fn writable(self) -> &'a [Writable] {
        if let Self::Writable(items) = self { items } else { &[] }
    }

    fn read(self, item: u32, word: usize) -> Option<(u32, u8)> {
        match self {
            Self::Fixed(items) => Some((*items.get(item as usize)?.get(word)?, 0)),
            Self::Writable(items) => items.get(item as usize)?.read(word),
        }
    }
}

/// An item whose words can be read.
trait Item {
    type Word;
    fn words(&self) -> &[Self::Word];
    fn get(word: &Self::Word) -> u32;
}

impl Item for &[u32] {
    type Word = u32;

    fn words(&self) -> &[u32] {
        self
    }

    fn get(word: &u32) -> u32 {
        *word
    }
}

impl Item for Writable {
    type Word = AtomicU32;

    fn words(&self) -> &[AtomicU32] {
        &self.words
    }

    fn get(word: &AtomicU32) -> u32 {
        word.load(Relaxed)
    }
}

/// Where each lane's access starts.
#[derive(Clone, Copy)]
struct Addresses<'a> {
    items: &'a Row,
    offsets: &'a Row,
    /// Added to every offset.
    offset: u32,
}

impl<'a> Addresses<'a> {
    fn new(rows: &'a Rows, step: &Step, transfer: &Transfer, part: usize) -> Self {
        let offset = transfer.offset + part as u32 * transfer.bytes;
        Self { items: &rows[step.inputs[0]], offsets: &rows[step.inputs[1]], offset }
    }

    fn byte(self, lane: usize) -> usize {
        self.offsets.word(lane) as usize + self.offset as usize
    }

    /// The words that `bytes` bytes lie in, each with a bit for those of its bytes, and how far up the first
    /// word they start.
    fn spans(self, lane: usize, bytes: u32) -> (impl Iterator<Item = (usize, u8)>, usize) {
        let start = self.byte(lane);
        let covered = ((1u8 << bytes) - 1) << (start % 4);
        let spans = [(start / 4, covered & ALL_BYTES), (start / 4 + 1, covered >> 4)];
        (spans.into_iter().filter(|(_, bytes)| *bytes != 0), start % 4 * 8)
    }

    /// Calls `access` with the place of each lane of a block that `bits` has, and the word that it addresses.
    /// Gives up if any is out of range.
    #[inline(always)]
    fn each_word<I: Item>(
        self,
        items: &[I],
        block: usize,
        bits: u64,
        mut access: impl FnMut(usize, &I::Word),
    ) -> Option<()> {
        let (offsets, skipped) = (self.offsets.blocks().get(block).lanes(), self.offset as usize / 4);
        // Counting is cheaper than searching, and most blocks are full.
        macro_rules! each_lane {
            ($bit:ident => $word:expr) => {
                if bits == u64::MAX {
                    for $bit in 0..BLOCK {
                        access($bit, $word);
                    }
                } else {
                    for $bit in Bits(bits).map(|bit| bit % BLOCK) {
                        access($bit, $word);
                    }
                }
            };
        }
        if !self.items.is_uniform() {
            let chosen = self.items.blocks().get(block).lanes();
            each_lane!(bit => items.get(chosen[bit] as usize)?.words().get(offsets[bit] as usize / 4 + skipped)?);
            return Some(());
        }
        let words = items.get(self.items.word(0) as usize)?.words().get(skipped..)?;
        let mut strays = 0;
        for (bit, offset) in offsets.iter().enumerate() {
            strays |= offset ^ offsets[0].wrapping_add(4 * bit as u32);
        }
        match words.get(offsets[0] as usize / 4..).and_then(<[_]>::first_chunk::<BLOCK>) {
            Some(run) if strays == 0 => each_lane!(bit => &run[bit]),
            _ => each_lane!(bit => words.get(offsets[bit] as usize / 4)?),
        }
        Some(())
    }

    fn gather<I: Item>(self, level: Level, items: &[I], lanes: &Active, blocks: &mut [Block]) -> Option<()> {
        vectorized!(level, _simd => {
            for block in lanes.blocks() {
                let loaded = blocks[block].lanes_mut();
                self.each_word(items, block, lanes.mask.word(block), |bit, word| loaded[bit] = I::get(word))?;
            }
            Some(())
        })
    }

    fn scatter(self, level: Level, items: &[Writable], lanes: &Active, values: &Row) -> Option<()> {
        vectorized!(level, _simd => {
            for block in lanes.blocks() {
                let stored = values.blocks().get(block).lanes();
                self.each_word(items, block, lanes.mask.word(block), |bit, word| word.store(stored[bit], Relaxed))?;
            }
            Some(())
        })
    }
}

impl Machine<'_> {
    pub(super) fn reset_locals(&mut self) {
        let is_first = self.locals.is_empty();
        for (index, local) in self.code.locals.iter().enumerate() {
            let copies = match local.copies {
                Copies::One if !is_first => continue,
                Copies::One => 1,
                Copies::Workgroups => self.geometry.batch_groups,
                Copies::Invocations => self.geometry.batch_groups * self.geometry.group_lanes,
            };
            if is_first {
                self.locals.push(Writable::new(&vec![0; copies * local.words]));
            }
            match &local.initial {
                None => self.locals[index].forget(0..copies * local.words),
                Some(initial) => self.locals[index].initialise(initial, local.words),
            }
        }
    }

    pub(super) fn forget(&mut self, local: usize) {
        let words = self.code.locals[local].words;
        self.active.mask.lanes().for_each(|lane| self.locals[local].forget(lane * words..(lane + 1) * words));
    }

    pub(super) fn lookup(&mut self, step: &Step, table: usize) {
        let table = &self.dispatch.bound.tables[table];
        let [items, output] = self.rows.pair(step.inputs[0], step.outputs[0]);
        output.clear_poison();
        match table.as_slice() {
            [only] => output.fill(*only),
            _ if items.is_uniform() => output.fill(table[items.word(0) as usize]),
            _ => self
                .active
                .mask
                .lanes()
                .for_each(|lane| output.set_word(lane, table[items.word(lane) as usize])),
        }
    }

    /// The lanes in which a write happens.
    pub(super) fn writers(&self, transfer: &Transfer) -> Active {
        if transfer.helpers || self.helpers.is_empty() {
            self.active
        } else {
            Active::new(self.active.mask & !self.helpers)
        }
    }

    pub(super) fn out_of_range(&self, step: &Step, transfer: &Transfer, lanes: Mask) -> Stepped {
        let addresses = Addresses::new(&self.rows, step, transfer, 0);
        if lanes.is_empty() {
            return Ok(());
        }
        Err(self.fault(step, Rule::MemoryRange, lanes, |lane| addresses.byte(lane) as u32))
    }

    pub(super) fn load(&mut self, step: &Step, transfer: &Transfer) -> Stepped {
        self.need_defined(step, &step.inputs, &self.active.mask)?;
        let memory = Memory::new(transfer.memory, self.dispatch, &self.locals);
        let is_uniform = step.inputs.iter().all(|&row| self.rows[row].is_uniform());
        let lanes = if is_uniform { self.active.first() } else { self.active };
        let is_plain = transfer.whole_words && memory.writable().iter().all(|item| item.poison().is_none());
        for (part, &output) in step.outputs.iter().enumerate() {
            let mut blocks = self.rows.take(output);
            let addresses = Addresses::new(&self.rows, step, transfer, part);
            let gathered = match memory {
                Memory::Fixed(items) if is_plain => addresses.gather(self.level, items, &lanes, &mut blocks),
                Memory::Writable(items) if is_plain => {
                    addresses.gather(self.level, items, &lanes, &mut blocks)
                }
                _ => None,
            };
            let (mut poison, mut outside) = (Mask::NONE, Mask::NONE);
            for lane in lanes.mask.lanes().take_while(|_| gathered.is_none()) {
                match read_bytes(memory, addresses, lane, transfer.bytes) {
                    Some((value, is_poison)) => {
                        blocks[lane / BLOCK].lanes_mut()[lane % BLOCK] = value;
                        *poison.word_mut(lane / BLOCK) |= u64::from(is_poison) << (lane % BLOCK);
                    }
                    None => outside.set(lane, true),
                }
            }
            self.rows.put(output, blocks);
            self.out_of_range(step, transfer, outside)?;
            let output = &mut self.rows[output];
            if is_uniform {
                output.fill(output.word(lanes.mask.lanes().next().unwrap_or(0)));
                poison = Mask::splat(!poison.is_empty());
            }
            output.set_poison(poison);
        }
        Ok(())
    }

    pub(super) fn store(&mut self, step: &Step, transfer: &Transfer) -> Stepped {
        let lanes = self.writers(transfer);
        self.need_defined(step, &step.inputs[..2], &lanes.mask)?;
        let items = Memory::new(transfer.memory, self.dispatch, &self.locals).writable();
        let is_plain = transfer.whole_words && items.iter().all(|item| item.poison().is_none());
        let mut outside = Mask::NONE;
        for (part, &values) in step.inputs[2..].iter().enumerate() {
            let (addresses, values) = (Addresses::new(&self.rows, step, transfer, part), &self.rows[values]);
            if is_plain
                && !self.rows.any_poisoned(&step.inputs)
                && addresses.scatter(self.level, items, &lanes, values).is_some()
            {
                continue;
            }
            outside |= lanes
                .mask
                .filter(|lane| write_bytes(items, addresses, lane, transfer.bytes, values).is_none());
        }
        if let (MemoryId::Local(local), false) = (transfer.memory, is_plain) {
            self.locals[local].settle();
        }
        self.out_of_range(step, transfer, outside)
    }

    /// The cell that holds a word of an item.
    pub(super) fn cell(&self, memory: MemoryId, item: u32, word: usize) -> Cell {
        match memory {
            MemoryId::Local(local) => {
                let words = self.code.locals[local].words;
                let group = self.batch * self.geometry.batch_groups as u64 + (word / words) as u64;
                Cell { resource: None, item: group, word: (word % words) as u32 }
            }
            _ => {
                let resource = if let MemoryId::Resource(at) = memory {
                    Some(self.code.resources[at].resource)
                } else {
                    None
                };
                Cell { resource, item: item.into(), word: word as u32 }
            }
        }
    }

    pub(super) fn watch(&mut self, step: &Step, transfer: &Transfer, touch: Touch, races: &mut Races<'_>) {
        let time = races.tick();
        let mut racy = Mask::NONE;
        for lane in self.active.mask.lanes() {
            // Nothing that a helper reads can be seen, unless a derivative carries it to a live lane.
            let is_helper = self.helpers.contains(lane);
            let invocation = self.geometry.invocation(self.batch, lane) as u32;
            for part in 0..transfer.parts as usize {
                let addresses = Addresses::new(&self.rows, step, transfer, part);
                let written =
                    step.inputs.get(2 + part).and_then(|&row| self.rows[row].get(lane)).unwrap_or(0);
                let (spans, shift) = addresses.spans(lane, transfer.bytes);
                for (index, (word, bytes)) in spans.enumerate() {
                    let cell = self.cell(transfer.memory, addresses.items.word(lane), word);
                    let value = (u64::from(written) << shift >> (32 * index)) as u32 & byte_bits(bytes);
                    let event = Event { inst: step.inst, invocation, time, bytes, touch, value };
                    if races.is_known(cell) {
                        racy.set(lane, true);
                    } else if !is_helper {
                        races.access(transfer.memory, cell, event);
                    }
                }
            }
        }
        self.give_bits(step, racy);
    }

    pub(super) fn order(&self, scope: Scope, races: &mut Races<'_>) {
        races.tick();
        self.active
            .mask
            .lanes()
            .for_each(|lane| races.pass_barrier(self.geometry.invocation(self.batch, lane), scope));
    }
}

/// A lane's scalar of up to four bytes, and whether any of them is poison.
#[inline(always)]
fn read_bytes(memory: Memory<'_>, addresses: Addresses<'_>, lane: usize, bytes: u32) -> Option<(u32, bool)> {
    let (spans, shift) = addresses.spans(lane, bytes);
    let (mut bits, mut poison) = (0, 0);
    for (index, (word, bytes)) in spans.enumerate() {
        let (value, undefined) = memory.read(addresses.items.word(lane), word)?;
        bits |= u64::from(value & byte_bits(bytes)) << (32 * index);
        poison |= undefined & bytes;
    }
    Some(((bits >> shift) as u32, poison != 0))
}

#[inline(always)]
fn write_bytes(
    items: &[Writable],
    addresses: Addresses<'_>,
    lane: usize,
    bytes: u32,
    values: &Row,
) -> Option<()> {
    let item = items.get(addresses.items.word(lane) as usize)?;
    let (spans, shift) = addresses.spans(lane, bytes);
    let bits = u64::from(values.word(lane)) << shift;
    spans.enumerate().try_for_each(|(index, (word, bytes))| {
        item.write(word, bytes, (bits >> (32 * index)) as u32, values.is_poison(lane))
    })
}
