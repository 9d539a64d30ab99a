//! Atomics. Lanes take their turns from the lowest up. A helper has no effect, and gets poison.

use super::memory::Memory;
use super::{Combining, Machine, Stepped};
use crate::AtomicOrder;
use crate::cells::{ALL_BYTES, Writable};
use crate::code::{Atomic, MemoryId, Step, Update};
use crate::mask::Mask;
use crate::order::{Order, Request};
use crate::simd::{VECTOR, VECTORS};

impl Machine<'_> {
    pub(super) fn atomic(&mut self, step: &Step, atomic: &Atomic, order: &mut Order<'_>) -> Stepped {
        let (transfer, words) = (&atomic.transfer, atomic.scalar.words());
        let mut lanes = self.writers(transfer).mask;
        self.need_defined(step, &step.inputs[..2], &lanes)?;
        let items = Memory::new(transfer.memory, self.dispatch, &self.locals).writable();
        let is_contended = self.shared && !matches!(transfer.memory, MemoryId::Local(_));
        let (value, expected) = step.inputs[2..].split_at(words);
        let spoilt = self.rows.poison(&step.inputs[2..]);
        let (mut poison, mut outside) = (self.active.mask & !lanes, Mask::NONE);
        let is_free = atomic.is_blind && atomic.update.commutes(atomic.scalar) && words == 1;
        if is_free && spoilt.is_empty() && matches!(order.policy, AtomicOrder::Natural) {
            self.combine_neighbours(step, atomic, items, &mut lanes);
        }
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
                Update::Combine(_) => (atomic.combine.pair)(old, operands[0]),
                Update::CompareExchange if old != operands[1] => old,
                Update::Exchange | Update::CompareExchange => operands[0],
                Update::Load => old,
            };
            let is_poison = spoilt.contains(lane) || (was_poison && atomic.update != Update::Exchange);
            if is_contended {
                // Batches run in parallel only if such atomics are one word wide and nothing uses their results.
                memory.update(word, is_poison, |old| update(old.into()) as u32);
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

    /// Does one update for each run of whole vectors that share an address, and takes their lanes out of `lanes`.
    fn combine_neighbours(&self, step: &Step, atomic: &Atomic, items: &[Writable], lanes: &mut Mask) {
        let Combining { pair, fold, .. } = atomic.combine;
        let apply = |(memory, word, operand): (&Writable, usize, u32)| {
            memory.update(word, false, |old| pair(old.into(), operand.into()) as u32);
        };
        let mut pending: Option<(&Writable, usize, u32)> = None;
        for block in self.active.blocks() {
            for vector in 0..VECTORS {
                let [chosen, offsets, operands] =
                    [0, 1, 2].map(|input| &self.rows[step.inputs[input]].blocks().get(block).0[vector]);
                let whole = u64::from(u16::MAX) << (vector * VECTOR);
                let is_shared = lanes.word(block) & whole == whole
                    && *chosen == [chosen[0]; VECTOR]
                    && *offsets == [offsets[0]; VECTOR];
                let at = (offsets[0] as usize + atomic.transfer.offset as usize) / 4;
                let Some(memory) =
                    items.get(chosen[0] as usize).filter(|item| is_shared && at < item.words.len())
                else {
                    continue;
                };
                *lanes.word_mut(block) &= !whole;
                match &mut pending {
                    Some((same, word, sum)) if std::ptr::eq(*same, memory) && *word == at => {
                        *sum = pair((*sum).into(), fold(operands).into()) as u32
                    }
                    _ => pending.replace((memory, at, fold(operands))).into_iter().for_each(apply),
                }
            }
        }
        pending.into_iter().for_each(apply);
    }
}

/// A scalar of one or two words, and whether it is poison.
#[inline(always)]
fn read(memory: &Writable, word: usize, words: usize) -> Option<(u64, bool)> {
    let (low, high) = (memory.read(word)?, if words == 2 { memory.read(word + 1)? } else { (0, 0) });
    Some((u64::from(high.0) << 32 | u64::from(low.0), low.1 | high.1 != 0))
}
