//! The flaws: Mesa's rule for choosing the stores to move, which is wrong.
//!
//! It counts the writers of each slot, and files a store under its first slot alone. It does not look at
//! masks, run-time indices, widths, loads or returns.

use lanesim_ir::{Inst, Op, Program};
use rustc_hash::FxHashMap;

use super::OutputStoresFlaw as Flaw;
use super::footprint::{first_slot, width};

#[derive(Default)]
struct Slot {
    store: Option<Inst>,
    is_single: bool,
    is_multiple: bool,
}

/// The stores that the rule takes for the only writers of their components.
pub(super) fn only_writers(program: &Program, flaw: Flaw) -> Vec<Inst> {
    let mut slots: FxHashMap<u32, Slot> = FxHashMap::default();
    for inst in program.all_insts().filter(|&inst| program[inst].op == Op::StoreOutput) {
        let Some(first) = first_slot(program, inst) else { continue };
        let written = first..first + width(program, &program[inst]);
        let tested = if flaw == Flaw::PerComponent { written.clone() } else { first..first + 1 };
        let mut is_only_writer = true;
        for slot in tested {
            let slot = slots.entry(slot).or_default();
            slot.is_multiple = slot.is_multiple || std::mem::take(&mut slot.is_single);
            is_only_writer &= !slot.is_multiple;
        }
        if is_only_writer {
            slots.entry(first).or_default().store = Some(inst);
            written.for_each(|slot| slots.entry(slot).or_default().is_single = true);
        }
    }
    // Mesa asserts that no store is under control flow. Here such a store stays, so that the program is valid.
    let (parents, body) = (program.parents(), program[program.entry].body);
    let stores = slots.into_values().filter(|slot| slot.is_single).filter_map(|slot| slot.store);
    stores.filter(|&store| parents[store] == Some(body)).collect()
}
