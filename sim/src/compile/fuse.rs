//! Drops steps whose results nothing reads, joins chains into longer ones, and orders the rest.
//!
//! Each link of a chain still rounds, so no result changes.

use lanesim_ir::Scalar;
use lanesim_ir::meaning::Undefined;

use super::Virtual;
use crate::code::{Kind, Step};
use crate::machine::{Link, MOST_LINKS};
use crate::rows::RowId;

/// The most rows, other than presets, that a chain reads. Each is kept until the chain runs, in the first-level
/// cache if all goes well.
const MOST_ROWS: usize = 4;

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
        let (Kind::Chain(links), false) = (&steps[index].kind, gone[index]) else { continue };
        let (link, [a, b]) = (links[0].0, [0, 1].map(|at| steps[index].inputs[at]));
        let joined =
            [(Some(link), a, b), (link.swapped(), b, a)].into_iter().find_map(|(link, running, operand)| {
                let writer = writers[running.index()]
                    .filter(|&at| readers[running.index()] == 1 && at >= straight_from)?;
                has_room(&steps[writer], operand, rows).then_some((writer, link?, operand))
            });
        if let Some((writer, link, operand)) = joined {
            let Ok([earlier, step]) = steps.get_disjoint_mut([writer, index]) else { continue };
            std::mem::swap(&mut earlier.kind, &mut step.kind);
            std::mem::swap(&mut earlier.inputs, &mut step.inputs);
            extend(step, link, operand);
            gone[writer] = true;
        }
        writers[steps[index].outputs[0].index()] = Some(index);
    }
    let mut gone = gone.into_iter();
    steps.retain(|_| gone.next() == Some(false));
    if steps.iter().any(has_loose_nans) {
        let is_seen = bits_are_seen(steps, rows.len());
        for step in steps.iter_mut().filter(|step| has_loose_nans(step) && is_seen[step.outputs[0].index()]) {
            extend(step, Link::Settle, step.inputs[0]);
        }
    }
    *steps = depth_first(std::mem::take(steps), &readers);
}

fn has_room(chain: &Step, operand: RowId, rows: &[Virtual]) -> bool {
    let is_computed = |row: &&RowId| rows[row.index()].preset.is_none();
    let is_free = !is_computed(&&operand) || chain.inputs.contains(&operand);
    matches!(&chain.kind, Kind::Chain(links) if links.len() < MOST_LINKS)
        && (is_free || chain.inputs.iter().filter(is_computed).count() < MOST_ROWS)
}

/// Whether a step is a chain that ends in float arithmetic, whose NaNs depend on the host.
fn has_loose_nans(step: &Step) -> bool {
    let Kind::Chain(links) = &step.kind else { return false };
    links.last().is_some_and(|&(link, _)| link != Link::Settle && link.types() == (Scalar::F32, Scalar::F32))
}

/// For each row, whether its words can reach a step that tells one NaN from another. Float links do not, and jumps
/// and selects only pass words on.
fn bits_are_seen(steps: &[Step], rows: usize) -> Vec<bool> {
    let (mut open, mut copies) = (Vec::new(), Vec::new());
    for step in steps {
        match &step.kind {
            Kind::Chain(links) => {
                let reads = [(links[0].0, step.inputs[0])].into_iter().chain(links.iter().copied());
                open.extend(reads.filter(|(link, _)| link.types().0 != Scalar::F32).map(|(_, row)| row.0));
            }
            Kind::Jump(_) => {
                copies.extend(step.outputs.iter().zip(&step.inputs).map(|(to, from)| (to.0, from.0)))
            }
            Kind::Select => copies.extend(step.inputs[1..].iter().map(|from| (step.outputs[0].0, from.0))),
            Kind::Repeat(_) => {}
            _ => open.extend(step.inputs.iter().map(|row| row.0)),
        }
    }
    copies.sort_unstable();
    let mut is_seen = vec![false; rows];
    while let Some(row) = open.pop() {
        if !std::mem::replace(&mut is_seen[row as usize], true) {
            let sources = copies[copies.partition_point(|&(to, _)| to < row)..].iter();
            open.extend(sources.take_while(|&&(to, _)| to == row).map(|&(_, from)| from));
        }
    }
    is_seen
}

fn extend(chain: &mut Step, link: Link, operand: RowId) {
    if link.types().0 != Scalar::F32 && has_loose_nans(chain) {
        extend(chain, Link::Settle, operand);
    }
    if let Kind::Chain(links) = &mut chain.kind {
        links.push((link, operand));
    }
    if !chain.inputs.contains(&operand) {
        chain.inputs.push(operand);
    }
}

/// Moves each arithmetic step whose row has one reader down to that reader. A vector's components are then
/// computed one after another, not side by side, and the few rows in use stay in the first-level cache.
fn depth_first(steps: Vec<Step>, readers: &[u32]) -> Vec<Step> {
    let mut ordered = Vec::with_capacity(steps.len());
    let mut held: Vec<Option<Step>> = readers.iter().map(|_| None).collect();
    let (mut held_rows, mut open): (Vec<RowId>, Vec<Step>) = Default::default();
    let mut release = |rows: &mut dyn Iterator<Item = RowId>, held: &mut [Option<Step>], last: Step| {
        for row in rows {
            open.extend(held[row.index()].take());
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
                    && matches!(step.kind, Kind::Arithmetic { .. } | Kind::Chain(_))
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
        Kind::Chain(_) | Kind::Logic(_) | Kind::Select | Kind::Lookup(_) => true,
        Kind::Difference { .. } | Kind::First(_) => true,
        _ => false,
    }
}
