//! Drops steps whose results nothing reads, joins pairs of arithmetic steps into one, and orders the rest.
//!
//! A step's cost is mostly that of storing its row, so a fused pair takes little longer than either half. Each
//! half still rounds, so no result changes.

use lanesim_ir::Pure;
use lanesim_ir::meaning::Undefined;

use super::Virtual;
use crate::code::{Kind, Step};
use crate::machine::fused_kernel;
use crate::rows::RowId;

pub(super) fn simplify(steps: &mut Vec<Step>, rows: &[Virtual]) {
    let mut readers = vec![0u32; rows.len()];
    let mut gone = vec![false; steps.len()];
    // Only a jump writes a row that an earlier step reads, and jumps stay, so one pass backwards finds them all.
    for (step, gone) in steps.iter().zip(&mut gone).rev() {
        *gone = has_no_effect(&step.kind) && step.outputs.iter().all(|row| readers[row.index()] == 0);
        step.inputs.iter().for_each(|row| readers[row.index()] += u32::from(!*gone));
    }

    let mut writers: Vec<Option<usize>> = vec![None; rows.len()];
    let mut straight_from = 0;
    for index in 0..steps.len() {
        if changes_lanes(&steps[index].kind) {
            straight_from = index;
        }
        let Some((outer, scalar)) = fusable(&steps[index], rows).filter(|_| !gone[index]) else { continue };
        let fusion = [0, 1].into_iter().find_map(|position| {
            let row = steps[index].inputs[position].index();
            let writer = writers[row].filter(|&writer| readers[row] == 1 && writer >= straight_from)?;
            let (inner, _) = fusable(&steps[writer], rows).filter(|(_, inner)| *inner == scalar)?;
            Some((writer, position, fused_kernel(inner, outer, scalar, position == 1)?))
        });
        if let Some((writer, position, kernel)) = fusion {
            let inputs = [steps[writer].inputs.as_slice(), &[steps[index].inputs[1 - position]]].concat();
            let step = &mut steps[index];
            (step.kind, step.inputs) = (Kind::Arithmetic { kernel, undefined: None, pair: None }, inputs);
            gone[writer] = true;
        } else {
            writers[steps[index].outputs[0].index()] = Some(index);
        }
    }
    let mut gone = gone.into_iter();
    steps.retain(|_| gone.next() == Some(false));
    *steps = depth_first(std::mem::take(steps), &readers);
}

/// Moves each arithmetic step whose row has one reader down to that reader. A vector's components are then
/// computed one after another, not side by side, and the few rows in use stay in the first-level cache.
fn depth_first(steps: Vec<Step>, readers: &[u32]) -> Vec<Step> {
    let mut ordered = Vec::with_capacity(steps.len());
    let mut held: Vec<Option<Step>> = readers.iter().map(|_| None).collect();
    let mut held_rows: Vec<RowId> = Vec::new();
    let mut release = |rows: &mut dyn Iterator<Item = RowId>, held: &mut [Option<Step>], last: Step| {
        for row in rows {
            let mut open: Vec<Step> = held[row.index()].take().into_iter().collect();
            while let Some(step) = open.last() {
                match step.inputs.iter().find_map(|row| held[row.index()].take()) {
                    Some(operand) => open.push(operand),
                    None => ordered.extend(open.pop()),
                }
            }
        }
        ordered.push(last);
    };
    for step in steps {
        match step.outputs[..] {
            [row]
                if readers[row.index()] == 1
                    && matches!(step.kind, Kind::Arithmetic { .. })
                    && has_no_effect(&step.kind) =>
            {
                held_rows.push(row);
                held[row.index()] = Some(step);
            }
            // The last to be held go first, and take their operands with them.
            _ if changes_lanes(&step.kind) => release(&mut held_rows.drain(..).rev(), &mut held, step),
            _ => release(&mut step.inputs.clone().into_iter(), &mut held, step),
        }
    }
    ordered
}

fn changes_lanes(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::Branch { .. } | Kind::Jump(_) | Kind::Resume { .. } | Kind::Repeat(_) | Kind::Label(_)
    )
}

fn has_no_effect(kind: &Kind) -> bool {
    match kind {
        Kind::Arithmetic { undefined, .. } => !matches!(undefined, Some(Undefined::Fault(_))),
        Kind::Logic(_) | Kind::Select | Kind::Lookup(_) | Kind::Difference { .. } | Kind::First(_) => true,
        _ => false,
    }
}

/// The operation of a step with two operands that are certainly in its domain.
fn fusable(step: &Step, rows: &[Virtual]) -> Option<(Pure, lanesim_ir::Scalar)> {
    let (Kind::Arithmetic { pair: Some((op, scalar)), undefined, .. }, [_, count]) =
        (&step.kind, step.inputs.as_slice())
    else {
        return None;
    };
    let is_safe_shift = matches!(op, Pure::Shl | Pure::Shr) && rows[count.index()].facts.most < 32;
    (undefined.is_none() || is_safe_shift).then_some((*op, *scalar))
}
