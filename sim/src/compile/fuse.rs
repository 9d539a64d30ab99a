//! Drops steps whose results nothing reads, and joins pairs of arithmetic steps into one.
//!
//! A step's cost is mostly that of storing its row, so a fused pair takes little longer than either half. Each
//! half still rounds, so no result changes.

use lanesim_ir::Pure;
use lanesim_ir::meaning::Undefined;

use super::Virtual;
use crate::code::{Kind, Step};
use crate::machine::fused_kernel;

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
        if matches!(
            steps[index].kind,
            Kind::Branch { .. } | Kind::Jump(_) | Kind::Resume { .. } | Kind::Label(_)
        ) {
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
