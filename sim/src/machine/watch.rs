//! Steps that tell the race tracker what the lanes do.

use super::Machine;
use super::memory::spans;
use crate::Cell;
use crate::cells::byte_bits;
use crate::code::{MemoryId, Scope, Step, Touch, Transfer};
use crate::mask::Mask;
use crate::races::{Event, Races};

impl Machine<'_> {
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
                let addresses = self.addresses(step, transfer, part);
                let written =
                    step.inputs.get(2 + part).and_then(|&row| self.rows[row].get(lane)).unwrap_or(0);
                let (spans, shift) = spans(addresses, lane);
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
