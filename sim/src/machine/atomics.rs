//! Atomics. Lanes take their turns from the lowest up. A helper has no effect, and gets poison.

use std::sync::atomic::Ordering::Relaxed;

use super::memory::Memory;
use super::{Machine, Stepped};
use crate::AtomicOrder;
use crate::cells::{ALL_BYTES, Writable};
use crate::code::{Atomic, MemoryId, Step, Update};
use crate::mask::Mask;
use crate::order::{Order, Request};

impl Machine<'_> {
    pub(super) fn atomic(&mut self, step: &Step, atomic: &Atomic, order: &mut Order<'_>) -> Stepped {
        let (transfer, words) = (&atomic.transfer, atomic.scalar.words());
        let lanes = self.writers(transfer).mask;
        self.need_defined(step, &step.inputs[..2], &lanes)?;
        let items = Memory::new(transfer.memory, self.dispatch, &self.locals).writable();
        let is_contended = self.shared && !matches!(transfer.memory, MemoryId::Local(_));
        let (value, expected) = step.inputs[2..].split_at(words);
        let spoilt = self.rows.poison(&step.inputs[2..]);
        let (mut poison, mut outside) = (self.active.mask & !lanes, Mask::NONE);
        for lane in lanes.lanes() {
            let item = self.rows[step.inputs[0]].word(lane);
            let word = (self.rows[step.inputs[1]].word(lane) as usize + transfer.offset as usize) / 4;
            let Some((memory, (held, was_poison))) =
                items.get(item as usize).and_then(|m| Some((m, read(m, word, words)?)))
            else {
                outside.set(lane, true);
                continue;
            };
            let operands = [self.rows.scalar(value, lane), self.rows.scalar(expected, lane)];
            let update = |old: u64| match atomic.update {
                Update::Combine(_) => (atomic.combine)(old, operands[0]),
                Update::CompareExchange if old != operands[1] => old,
                Update::Exchange | Update::CompareExchange => operands[0],
                Update::Load => old,
            };
            let is_poison = spoilt.contains(lane) || (was_poison && atomic.update != Update::Exchange);
            if is_contended {
                // Batches run in parallel only if such atomics are one word wide and nothing uses their results.
                memory.words[word].update(Relaxed, Relaxed, |old| update(old.into()) as u32);
                if is_poison {
                    memory.forget(word..word + 1);
                }
                continue;
            }
            let (returned, left) = if let AtomicOrder::Natural = order.policy {
                (Some(held), update(held))
            } else {
                let who =
                    (self.geometry.invocation(self.batch, lane), self.cell(transfer.memory, item, word));
                order.perform(
                    who,
                    Request { update: atomic.update, scalar: atomic.scalar, operands },
                    held,
                    update,
                )
            };
            for part in 0..words {
                memory.write(word + part, ALL_BYTES, (left >> (32 * part)) as u32, is_poison);
            }
            self.rows.set_scalar(&step.outputs, lane, returned.unwrap_or(0));
            if was_poison || returned.is_none() {
                poison.set(lane, true);
            }
        }
        self.rows.set_poison(&step.outputs, poison);
        self.out_of_range(step, transfer, outside)
    }
}

/// A scalar of one or two words, and whether it is poison.
#[inline(always)]
fn read(memory: &Writable, word: usize, words: usize) -> Option<(u64, bool)> {
    let (low, high) = (memory.read(word)?, if words == 2 { memory.read(word + 1)? } else { (0, 0) });
    Some((u64::from(high.0) << 32 | u64::from(low.0), low.1 | high.1 != 0))
}
