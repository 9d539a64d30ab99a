//! Gives storage to the virtual rows, and turns labels into the indices of steps.
//!
//! Under masks every step between a row's first and last mention may run while the row is needed, so its
//! lifetime is simply that interval, stretched over each loop that it enters or leaves. A row that has just
//! been freed is reused first, since it is still in the cache.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::Virtual;
use crate::code::{Code, Kind, Packable, Step};
use crate::rows::RowId;

pub(super) fn finish(code: &mut Code, rows: &[Virtual], may_pack: bool) {
    link(&mut code.steps);
    let loops = Loops::new(&code.steps);
    let mentions = mentions(&code.steps, rows.len());
    mark_dead_arguments(&mut code.steps, rows, &loops, &mentions);

    let mut physical = vec![RowId(0); rows.len()];
    let mut starting: Vec<SmallVec<usize, 4>> = vec![SmallVec::new(); code.steps.len()];
    let mut ending = starting.clone();
    for (row, (first, last)) in mentions.iter().enumerate().filter_map(|(row, span)| Some((row, (*span)?))) {
        if let Some(preset) = rows[row].preset {
            physical[row] = RowId(code.rows.len() as u32);
            code.rows.push(rows[row].holds_bits);
            code.presets.push(preset);
        } else {
            starting[loops.outermost(first, last).map_or(first, |around| *around.start())].push(row);
            ending[loops.outermost(last, first).map_or(last, |around| *around.end())].push(row);
        }
    }
    let mut free: [Vec<RowId>; 2] = Default::default();
    for (starting, ending) in starting.into_iter().zip(ending) {
        for row in starting {
            physical[row] = free[usize::from(rows[row].holds_bits)].pop().unwrap_or_else(|| {
                code.rows.push(rows[row].holds_bits);
                RowId(code.rows.len() as u32 - 1)
            });
        }
        ending.into_iter().for_each(|row| free[usize::from(rows[row].holds_bits)].push(physical[row]));
    }
    for (steps, _) in loops.loops.iter().filter(|_| may_pack) {
        let is_shared = |row: RowId| {
            let is_inner = |(first, last)| steps.contains(&first) && steps.contains(&last);
            rows[row.index()].preset.is_some() || !mentions[row.index()].is_some_and(is_inner)
        };
        let found = packable(&code.steps[steps.clone()], |row| is_shared(row).then(|| physical[row.index()]));
        if let Kind::Repeat(repeat) = &mut code.steps[*steps.end()].kind {
            repeat.packable = found;
        }
    }
    for step in &mut code.steps {
        step.cost = step.kind.cost();
        if let Kind::Chain(links) = &mut step.kind {
            links.iter_mut().for_each(|(_, row)| *row = physical[row.index()]);
        }
        step.inputs.iter_mut().chain(&mut step.outputs).for_each(|row| *row = physical[row.index()]);
    }
}

/// What packing the loop of these steps takes. `shared` gives the storage of a row that outlives a turn.
fn packable(steps: &[Step], shared: impl Fn(RowId) -> Option<RowId>) -> Option<Packable> {
    /// Longer loops are not looked at, which keeps a deep nest of them from taking quadratic time.
    const MOST_STEPS: usize = 512;
    let mut found = Packable { rows: Vec::new(), exits: Vec::new(), steps: 0, stores: false };
    let (mut rows, mut inner) = (std::collections::BTreeMap::new(), Vec::new());
    for step in (steps.len() <= MOST_STEPS).then_some(steps)? {
        match &step.kind {
            Kind::Arithmetic { .. } | Kind::Chain(_) | Kind::Select | Kind::Below(_) | Kind::Load(_) => {
                found.steps += 1
            }
            Kind::Store(_) => (found.steps, found.stores) = (found.steps + 1, true),
            Kind::Jump(jump) if !found.exits.contains(&jump.lot) => found.exits.push(jump.lot),
            Kind::Resume { lot, .. } => inner.push(*lot),
            Kind::Repeat(repeat) => inner.push(repeat.lot),
            Kind::Jump(_) | Kind::Branch { .. } | Kind::Logic(_) | Kind::Forbid(_) => {}
            Kind::Lookup(_) | Kind::Fetch(_) | Kind::Sample(_) => {}
            _ => return None,
        }
        for (mentioned, is_written) in [(&step.inputs, false), (&step.outputs, true)] {
            mentioned
                .iter()
                .filter_map(|&row| shared(row))
                .for_each(|row| *rows.entry(row.0).or_default() |= is_written);
        }
    }
    found.exits.retain(|lot| !inner.contains(lot));
    found.rows = rows.into_iter().map(|(row, is_written)| (RowId(row), is_written)).collect();
    Some(found)
}

fn link(steps: &mut Vec<Step>) {
    let (mut places, mut kept) = (Vec::new(), 0);
    steps.retain(|step| {
        let Kind::Label(label) = step.kind else {
            kept += 1;
            return true;
        };
        places.resize(places.len().max(label.0 + 1), 0);
        places[label.0] = kept;
        false
    });
    let resumed = |step: &Step| if let Kind::Resume { lot, .. } = step.kind { Some(lot) } else { None };
    let resumed: Vec<_> = steps.iter().map(resumed).collect();
    for step in steps {
        match &mut step.kind {
            Kind::Branch { others, skip, rejoins, .. } => {
                skip.0 = places[skip.0];
                *rejoins = resumed.get(skip.0) == Some(&Some(*others));
            }
            Kind::Resume { skip, .. } => skip.0 = places[skip.0],
            Kind::Repeat(repeat) => repeat.head.0 = places[repeat.head.0],
            _ => {}
        }
    }
}

/// The first and the last step that mention each row.
fn mentions(steps: &[Step], rows: usize) -> Vec<Option<(usize, usize)>> {
    let mut mentions = vec![None; rows];
    for (index, step) in steps.iter().enumerate() {
        for row in step.inputs.iter().chain(&step.outputs) {
            mentions[row.index()].get_or_insert((index, index)).1 = index;
        }
    }
    mentions
}

/// Tells each jump which of its arguments nothing reads again.
fn mark_dead_arguments(
    steps: &mut [Step],
    rows: &[Virtual],
    loops: &Loops,
    mentions: &[Option<(usize, usize)>],
) {
    // Where each row's value is made, its last read, and its last write before that.
    let mut made: Vec<usize> = mentions.iter().map(|span| span.map_or(0, |(first, _)| first)).collect();
    let mut last_read = vec![(0, 0); rows.len()];
    let (mut last_write, mut rewritten) = (vec![0; rows.len()], vec![0; rows.len()]);
    let mut is_param = vec![false; rows.len()];
    for (index, step) in steps.iter().enumerate() {
        for (position, row) in step.inputs.iter().map(|row| row.index()).enumerate() {
            if let Kind::Repeat(repeat) = &step.kind {
                (made[row], is_param[row]) = (repeat.head.0, true);
            } else {
                (last_read[row], rewritten[row]) = ((index, position), last_write[row]);
            }
        }
        step.outputs.iter().for_each(|row| last_write[row.index()] = index);
    }
    for (index, step) in steps.iter_mut().enumerate() {
        let Kind::Jump(jump) = &mut step.kind else { continue };
        let is_dead = |(position, row): (usize, &RowId)| {
            let row = row.index();
            // Lanes that have already gone on to a loop's next turn keep their values in its parameters.
            let holds_next_turn =
                is_param[row] && (rewritten[row] >= made[row] || step.outputs.contains(&RowId(row as u32)));
            rows[row].preset.is_none()
                && last_read[row] == (index, position)
                && loops.outermost(index, made[row]).is_none()
                && !holds_next_turn
        };
        jump.dead = step.inputs.iter().enumerate().map(is_dead).collect();
    }
}

/// The nest of loops.
struct Loops {
    /// Each loop's steps, and the loop around it.
    loops: Vec<(RangeInclusive<usize>, Option<usize>)>,
    /// The innermost loop around each step.
    innermost: Vec<Option<usize>>,
}

impl Loops {
    fn new(steps: &[Step]) -> Self {
        let (mut loops, mut innermost): (Vec<(RangeInclusive<usize>, _)>, _) =
            (Vec::new(), vec![None; steps.len()]);
        let mut current: Option<usize> = None;
        for (index, step) in steps.iter().enumerate().rev() {
            while let Some((_, outer)) =
                current.map(|at| &loops[at]).filter(|(steps, _)| !steps.contains(&index))
            {
                current = *outer;
            }
            if let Kind::Repeat(repeat) = &step.kind {
                loops.push((repeat.head.0..=index, current));
                current = Some(loops.len() - 1);
            }
            innermost[index] = current;
        }
        Self { loops, innermost }
    }

    /// The steps of the outermost loop that holds step `inside` but not step `outside`.
    fn outermost(&self, inside: usize, outside: usize) -> Option<&RangeInclusive<usize>> {
        let around = std::iter::successors(self.innermost[inside], |&at| self.loops[at].1);
        around.map(|at| &self.loops[at].0).take_while(|steps| !steps.contains(&outside)).last()
    }
}
