//! Steps that read and write memory. Every access is checked against the end of its item.
//!
//! Aligned words take the fast path of [`super::transfer`]. Where that gives up, the general path, which works
//! byte by byte, does the step again and finds the lanes at fault.

use fearless_simd::Simd;

use super::transfer::{Addresses, Item, WordMut};
use super::{Machine, Stepped};
use crate::bound::{Items, Storage};
use crate::cells::{ALL_BYTES, POISON, Writable, byte_bits};
use crate::code::{Copies, MemoryId, Step, Transfer};
use crate::mask::{Active, Bits, Mask};
use crate::rows::{Row, Rows};
use crate::simd::{BLOCK, Block, VECTOR};
use crate::{Dispatch, Rule};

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

fn addresses<'a>(rows: &'a Rows, step: &Step, transfer: &'a Transfer, part: usize) -> Addresses<'a> {
    Addresses { items: &rows[step.inputs[0]], offsets: &rows[step.inputs[1]], transfer, part }
}

/// The words that a lane's access lies in, each with a bit for those of its bytes, and how far up the first
/// word it starts.
#[inline(always)]
pub(super) fn spans(addresses: Addresses<'_>, lane: usize) -> (impl Iterator<Item = (usize, u8)>, usize) {
    let start = addresses.byte(lane);
    let covered = ((1u8 << addresses.transfer.bytes) - 1) << (start % 4);
    let spans = [(start / 4, covered & ALL_BYTES), (start / 4 + 1, covered >> 4)];
    (spans.into_iter().filter(|(_, bytes)| *bytes != 0), start % 4 * 8)
}

/// Stores whole words, with [`POISON`] for poison. Gives up at a defined word that looks like it.
#[inline(always)]
fn store_words<S: Simd, I: Item<Word: WordMut>>(
    simd: S,
    items: &[I],
    addresses: Addresses<'_>,
    lanes: &Active,
    values: &Row,
) -> Option<()> {
    let poison = values.poison();
    for block in lanes.blocks() {
        let (words, lanes, poison) = (values.blocks().get(block), lanes.mask.word(block), poison.word(block));
        if words.lanes_holding(simd, POISON) & lanes & !poison != 0 {
            return None;
        }
        addresses.scatter(
            simd,
            items,
            block,
            lanes,
            &Block::select(simd, poison, &Block::splat(POISON), words),
        )?;
    }
    Some(())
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
                Copies::Interleaved => self.geometry.blocks() * BLOCK,
            };
            if is_first {
                self.locals.push(Writable::new(vec![0; copies * local.words]));
            }
            self.steps += (copies * local.words / VECTOR) as u64;
            let together = if local.copies == Copies::Interleaved { BLOCK } else { 1 };
            self.locals[index].reset(local.initial.as_deref(), local.words, together);
        }
    }

    pub(super) fn forget(&mut self, local: usize) {
        let (memory, local) = (&mut self.locals[local], &self.code.locals[local]);
        for block in self.active.blocks() {
            let (start, lanes) = (block * BLOCK * local.words, self.active.mask.word(block));
            self.steps += (BLOCK / VECTOR * local.words) as u64;
            if lanes == u64::MAX {
                memory.forget(start..start + BLOCK * local.words);
                continue;
            }
            let (lane_stride, stride) =
                if local.copies == Copies::Interleaved { (1, BLOCK) } else { (local.words, 1) };
            for lane in Bits(lanes) {
                memory.forget((0..local.words).map(|word| start + lane * lane_stride + word * stride));
            }
        }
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

    pub(super) fn addresses<'a>(&'a self, step: &Step, transfer: &'a Transfer, part: usize) -> Addresses<'a> {
        addresses(&self.rows, step, transfer, part)
    }

    pub(super) fn out_of_range(&self, step: &Step, transfer: &Transfer, lanes: Mask) -> Stepped {
        let addresses = self.addresses(step, transfer, 0);
        if lanes.is_empty() {
            return Ok(());
        }
        Err(self.fault(step, Rule::MemoryRange, lanes, |lane| addresses.byte(lane) as u32))
    }

    /// Whether a transfer can take the fast path, and whether its memory may hold poison.
    fn survey(&self, transfer: &Transfer) -> (bool, bool) {
        let items = Memory::new(transfer.memory, self.dispatch, &self.locals).writable();
        let is_plain = transfer.whole_words && items.iter().all(Writable::is_plain);
        (is_plain, items.iter().any(Writable::may_hold_poison))
    }

    pub(super) fn load(&mut self, step: &Step, transfer: &Transfer) -> Stepped {
        self.need_defined(step, &step.inputs, &self.active.mask)?;
        let is_uniform = step.inputs.iter().all(|&row| self.rows[row].is_uniform());
        for part in 0..step.outputs.len() {
            let is_done = match is_uniform {
                true => self.load_uniform(step, transfer, part),
                false => self.load_words(step, transfer, part),
            };
            if is_done.is_none() {
                self.load_bytes(step, transfer, part)?;
            }
        }
        Ok(())
    }

    fn load_uniform(&mut self, step: &Step, transfer: &Transfer, part: usize) -> Option<()> {
        let memory = Memory::new(transfer.memory, self.dispatch, &self.locals);
        let (value, is_poison) =
            read_bytes(memory, self.addresses(step, transfer, part), self.active.first())?;
        let output = &mut self.rows[step.outputs[part]];
        output.fill(value);
        if is_poison {
            output.set_poison(Mask::ALL)
        } else {
            output.clear_poison()
        }
        Some(())
    }

    fn load_words(&mut self, step: &Step, transfer: &Transfer, part: usize) -> Option<()> {
        let (true, may_hold_poison) = self.survey(transfer) else { return None };
        let (output, lanes) = (step.outputs[part], &self.active);
        let mut blocks = self.rows.take(output);
        let addresses = addresses(&self.rows, step, transfer, part);
        let mut poison = Mask::NONE;
        let gathered = vectorized!(self.level, simd => {
            let gathered = match (transfer.memory, Memory::new(transfer.memory, self.dispatch, &self.locals)) {
                (MemoryId::Local(local), _) => addresses.gather(simd, &[self.locals[local].cells()], lanes, &mut blocks),
                (_, Memory::Fixed(items)) => addresses.gather(simd, items, lanes, &mut blocks),
                (_, Memory::Writable(items)) => addresses.gather(simd, items, lanes, &mut blocks),
            };
            if may_hold_poison {
                for block in lanes.blocks() {
                    *poison.word_mut(block) = blocks[block].lanes_holding(simd, POISON) & lanes.mask.word(block);
                }
            }
            gathered
        });
        self.rows.put(output, blocks);
        self.rows[output].set_poison(poison);
        gathered
    }

    fn load_bytes(&mut self, step: &Step, transfer: &Transfer, part: usize) -> Stepped {
        let (memory, output) =
            (Memory::new(transfer.memory, self.dispatch, &self.locals), step.outputs[part]);
        let mut blocks = self.rows.take(output);
        let (addresses, mut outside) = (self.addresses(step, transfer, part), Mask::NONE);
        let poison = self.active.mask.filter(|lane| {
            let read = read_bytes(memory, addresses, lane);
            match read {
                Some((value, _)) => blocks[lane / BLOCK].lanes_mut()[lane % BLOCK] = value,
                None => outside.set(lane, true),
            }
            read.is_some_and(|(_, is_poison)| is_poison)
        });
        self.rows.put(output, blocks);
        self.rows[output].set_poison(poison);
        self.out_of_range(step, transfer, outside)
    }

    pub(super) fn store(&mut self, step: &Step, transfer: &Transfer) -> Stepped {
        let lanes = self.writers(transfer);
        self.need_defined(step, &step.inputs[..2], &lanes.mask)?;
        let mut outside = Mask::NONE;
        for (part, &values) in step.inputs[2..].iter().enumerate() {
            let (addresses, values) = (addresses(&self.rows, step, transfer, part), &self.rows[values]);
            let is_stored = self.survey(transfer).0
                && vectorized!(self.level, simd => match transfer.memory {
                    MemoryId::Local(local) => store_words(simd, &[self.locals[local].cells()], addresses, &lanes, values),
                    shared => store_words(simd, Memory::new(shared, self.dispatch, &[]).writable(), addresses, &lanes, values),
                })
                .is_some();
            let items = Memory::new(transfer.memory, self.dispatch, &self.locals).writable();
            if values.is_poisoned() {
                items.iter().for_each(Writable::expect_poison);
            }
            if !is_stored {
                outside |= lanes.mask.filter(|lane| write_bytes(items, addresses, lane, values).is_none());
            }
        }
        self.out_of_range(step, transfer, outside)
    }
}

/// A lane's scalar of up to four bytes, and whether any of them is poison.
#[inline(always)]
fn read_bytes(memory: Memory<'_>, addresses: Addresses<'_>, lane: usize) -> Option<(u32, bool)> {
    let (spans, shift) = spans(addresses, lane);
    let (mut bits, mut poison) = (0, 0);
    for (index, (word, bytes)) in spans.enumerate() {
        let (value, undefined) = memory.read(addresses.items.word(lane), word)?;
        bits |= u64::from(value & byte_bits(bytes)) << (32 * index);
        poison |= undefined & bytes;
    }
    Some(((bits >> shift) as u32, poison != 0))
}

#[inline(always)]
fn write_bytes(items: &[Writable], addresses: Addresses<'_>, lane: usize, values: &Row) -> Option<()> {
    let item = items.get(addresses.items.word(lane) as usize)?;
    let (spans, shift) = spans(addresses, lane);
    let bits = u64::from(values.word(lane)) << shift;
    spans.enumerate().try_for_each(|(index, (word, bytes))| {
        item.write(word, bytes, (bits >> (32 * index)) as u32, values.is_poison(lane))
    })
}
