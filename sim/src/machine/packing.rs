//! Keeps a long divergent loop from dragging its finished lanes along.
//!
//! Once enough time has gone on blocks that are mostly idle, the lanes that still run move to the front of the
//! batch, in their order, with every row that the loop shares with the code around it. They move back when the
//! loop ends. Only loops whose steps cannot tell where a lane sits are packed.

use super::Machine;
use crate::code::Packable;
use crate::mask::{Active, Mask};
use crate::rows::Row;
use crate::simd::BLOCK;

/// What it takes to undo one packing.
pub(super) struct Packing {
    /// Which of the program's loops it is for.
    index: usize,
    /// Where each lane came from.
    origins: Vec<u16>,
    /// The rows as they were, in the order of [`Packable::rows`]; `None` for one that could stay.
    rows: Vec<Option<Row>>,
    lots: Vec<Active>,
}

impl Machine<'_> {
    /// Packs a loop if the time lost since it was last packed, counted in steps on one block, would pay for that.
    #[inline(always)]
    pub(super) fn consider_packing(&mut self, index: usize, packable: &Packable) {
        let (lanes, blocks) =
            (self.active.mask.count() as usize, self.active.blocks().0.count_ones() as usize);
        let lost = &mut self.loops[index].lost;
        *lost += (blocks - lanes.div_ceil(BLOCK)) * packable.steps;
        if *lost > 2 * BLOCK + lanes * packable.rows.len() / 2
            && (!packable.stores || self.helpers.is_empty())
        {
            *lost = 0;
            self.pack(index, packable);
        }
    }

    fn pack(&mut self, index: usize, packable: &Packable) {
        let mut origins = Vec::new();
        self.active.list(&mut origins);
        let rows = packable.rows.iter().map(|&(row, is_written)| {
            let row = &mut self.rows[row];
            if !is_written && !row.holds_bits() && row.is_uniform() && !row.is_poisoned() {
                return None;
            }
            let mut packed = match row.holds_bits() {
                true => Row::new(0),
                false => self.spare_rows.pop().unwrap_or_else(|| Row::new(self.geometry.blocks())),
            };
            packed.gather(row, &origins);
            Some(std::mem::replace(row, packed))
        });
        let rows = rows.collect();
        let lots = packable.exits.iter().map(|lot| std::mem::take(&mut self.lots[lot.0])).collect();
        let mut front = Mask::NONE;
        front.insert_range(0..origins.len());
        self.active = Active::new(front);
        self.packings.push(Packing { index, origins, rows, lots });
    }

    /// Puts the lanes of a loop that has ended back where they were.
    pub(super) fn unpack(&mut self, index: usize, packable: &Packable) {
        while let Some(Packing { origins, rows, lots, .. }) = self.packings.pop_if(|last| last.index == index)
        {
            for (&(row, is_written), saved) in packable.rows.iter().zip(rows) {
                let Some(saved) = saved else { continue };
                let packed = std::mem::replace(&mut self.rows[row], saved);
                if is_written {
                    self.rows[row].scatter(&packed, &origins);
                }
                if !packed.holds_bits() {
                    self.spare_rows.push(packed);
                }
            }
            for (lot, saved) in packable.exits.iter().zip(lots) {
                let packed = std::mem::replace(&mut self.lots[lot.0], saved);
                if !packed.is_empty() {
                    let mut left = Mask::NONE;
                    left.scatter(&packed.mask, &origins);
                    self.lots[lot.0].add(&Active::new(left));
                }
            }
        }
    }

    /// Where a lane sits when nothing is packed.
    pub(super) fn origin(&self, lane: usize) -> usize {
        self.packings.iter().rev().fold(lane, |lane, packing| packing.origins[lane].into())
    }
}
