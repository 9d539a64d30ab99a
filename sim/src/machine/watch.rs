//! Steps that tell the race tracker what the lanes do.

use super::Machine;
use super::memory::spans;
use crate::Cell;
use crate::cells::{ALL_BYTES, byte_bits};
use crate::code::{MemoryId, Scope, Step, Touch, Transfer};
use crate::mask::Mask;
use crate::races::{Event, Races};

impl Machine<'_> {
    /// The cell that holds a word of an item.
    #[inline]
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
        for part in 0..transfer.parts as usize {
            let (addresses, values) =
                (self.addresses(step, transfer, part), step.inputs.get(2 + part).map(|&row| &self.rows[row]));
            racy |= self.active.mask.filter(|lane| {
                let invocation = self.geometry.invocation(self.batch, lane) as u32;
                let written = values.and_then(|values| values.get(lane)).unwrap_or(0);
                let mut is_racy = false;
                let mut touch_word = |word, bytes, value| {
                    let cell = self.cell(transfer.memory, addresses.items.word(lane), word);
                    // Nothing that a helper reads can be seen, unless a derivative carries it to a live lane.
                    if races.is_known(cell) {
                        is_racy = true;
                    } else if !self.helpers.contains(lane) {
                        races.access(
                            transfer.memory,
                            cell,
                            Event { inst: step.inst, invocation, time, bytes, touch, value },
                        );
                    }
                };
                if transfer.whole_words {
                    touch_word(addresses.byte(lane) / 4, ALL_BYTES, written);
                } else {
                    let (spans, shift) = spans(addresses, lane);
                    for (index, (word, bytes)) in spans.enumerate() {
                        touch_word(
                            word,
                            bytes,
                            (u64::from(written) << shift >> (32 * index)) as u32 & byte_bits(bytes),
                        );
                    }
                }
                is_racy
            });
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
