//! Makes a refuting trial smaller and plainer, for as long as it is refuted for the same reason.
//!
//! Each attempt is judged like any trial, so the original never gains undefined behaviour on the way.

use std::ops::Range;
use std::sync::Arc;

use lanesim_ir::Stage;
use lanesim_sim::{Class, Extent, Presence, Resource, Sampler, Texture};

use crate::inputs::Trial;
use crate::judge::{Finding, Outcome, Pair};

/// Shrinking stops after this many attempts, or this many operations on a lane.
const ATTEMPTS: u32 = 1500;
const WORK: u64 = 400_000_000;

struct Shrinker<'a> {
    pair: &'a Pair,
    trial: Trial,
    finding: Finding,
    attempts: u32,
    work: u64,
}

pub(crate) fn shrink(pair: &Pair, trial: Trial, finding: Finding, sizes: &[u32]) -> (Trial, Finding) {
    let mut shrinker = Shrinker { pair, trial, finding, attempts: 0, work: 0 };
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable();
    for _ in 0..2 {
        sizes.iter().any(|&size| {
            size >= shrinker.trial.subgroup_size || shrinker.attempt(|trial| trial.subgroup_size = size)
        });
        shrinker.invocations();
    }
    shrinker.textures();
    shrinker.values();
    (shrinker.trial, shrinker.finding)
}

impl Shrinker<'_> {
    fn is_spent(&self) -> bool {
        self.attempts >= ATTEMPTS || self.work >= WORK
    }

    /// Keeps a change if the trial is still refuted, and says whether it was. No change counts as kept.
    fn attempt(&mut self, change: impl FnOnce(&mut Trial)) -> bool {
        if self.is_spent() {
            return false;
        }
        let mut trial = self.trial.clone();
        change(&mut trial);
        if (trial.subgroup_size, &trial.inputs) == (self.trial.subgroup_size, &self.trial.inputs) {
            return true;
        }
        self.attempts += 1;
        let Ok(judgement) = self.pair.judge(&trial) else { return false };
        self.work += judgement.work;
        match judgement.outcome {
            Outcome::Refuted(finding) if finding.reason() == self.finding.reason() => {
                (self.trial, self.finding) = (trial, finding)
            }
            _ => return false,
        }
        true
    }

    /// Applies a change to as much of a range as it can, by halves, the later half first.
    fn by_halves(&mut self, range: Range<usize>, change: &impl Fn(&mut Trial, Range<usize>)) {
        if !range.is_empty()
            && !self.is_spent()
            && !self.attempt(|trial| change(trial, range.clone()))
            && range.len() > 1
        {
            let middle = range.start + range.len().next_power_of_two() / 2;
            self.by_halves(middle..range.end, change);
            self.by_halves(range.start..middle, change);
        }
    }

    fn invocations(&mut self) {
        for axis in 0..3 {
            (1..self.trial.inputs.groups[axis])
                .take(16)
                .any(|count| self.attempt(|trial| trial.inputs.groups[axis] = count));
        }
        let unit = if self.pair.interface.stage == Stage::Fragment { 4 } else { 1 };
        self.by_halves(0..self.trial.inputs.lanes.len().div_ceil(unit), &|trial, units| {
            let lanes = units.start * unit..trial.inputs.lanes.len().min(units.end * unit);
            trial.inputs.columns.values_mut().for_each(|column| drop(column.drain(lanes.clone())));
            trial.inputs.lanes.drain(lanes);
        });
        self.by_halves(0..self.trial.inputs.lanes.len(), &|trial, lanes| {
            trial.inputs.lanes[lanes].fill(Presence::Live)
        });
    }

    fn textures(&mut self) {
        for (resource, count) in
            self.trial.inputs.samplers.iter().map(|(&at, array)| (at, array.items.len())).collect::<Vec<_>>()
        {
            self.by_halves(0..count, &|trial, items| {
                trial
                    .inputs
                    .samplers
                    .entry(resource)
                    .and_modify(|array| array.items[items].fill(Sampler::default()));
            });
        }
        let textures: Vec<(Resource, usize)> =
            self.trial.inputs.textures.iter().map(|(&at, array)| (at, array.items.len())).collect();
        for (ordinal, (resource, count)) in textures.into_iter().enumerate() {
            self.by_halves(0..count, &|trial, items| {
                trial.inputs.textures.entry(resource).and_modify(|array| {
                    items.for_each(|item| {
                        array.items[item] = one_texel(resource, &array.items[item], ordinal, item)
                    });
                });
            });
        }
    }

    fn values(&mut self) {
        for column in self.trial.inputs.columns.keys().copied().collect::<Vec<_>>() {
            // Lanes of a quad go together, so that a flat input stays flat.
            let unit = if self.pair.interface.stage == Stage::Fragment { 4 } else { 1 };
            let is_integer =
                self.pair.interface.columns.get(&column).is_some_and(|slot| slot.scalar.is_integer());
            for keep in [0, 1, 7].into_iter().take(if is_integer { 3 } else { 1 }) {
                self.by_halves(0..self.trial.inputs.lanes.len().div_ceil(unit), &|trial, units| {
                    let words = trial.inputs.columns.get_mut(&column).into_iter().flatten();
                    words.take(units.end * unit).skip(units.start * unit).for_each(|word| *word &= keep);
                });
            }
        }
        let buffers: Vec<(Resource, usize)> = self
            .trial
            .inputs
            .buffers
            .iter()
            .map(|(&at, array)| (at, array.items.iter().map(|b| b.words.len()).sum()))
            .collect();
        for keep in [0, 1, 7] {
            for &(resource, words) in &buffers {
                self.by_halves(0..words, &|trial, range| {
                    let items = trial
                        .inputs
                        .buffers
                        .get_mut(&resource)
                        .into_iter()
                        .flat_map(|array| &mut array.items);
                    items
                        .flat_map(|buffer| &mut buffer.words)
                        .take(range.end)
                        .skip(range.start)
                        .for_each(|word| *word &= keep);
                });
            }
        }
    }
}

/// A texture of one texel, which tells it from every other: red counts the items, and green the resources.
fn one_texel(resource: Resource, texture: &Arc<Texture>, ordinal: usize, item: usize) -> Arc<Texture> {
    let Class::Texture(ty) = resource.class else { return texture.clone() };
    let extent = Extent { size: [1, 1, if ty.shape.is_cube() { 6 } else { 1 }], ..texture.extent() };
    let texel = [item + 1, ordinal, 0, 1]
        .map(|channel| lanesim_ir::Number::from_f64(ty.texel, channel as f64).bits as u32);
    Texture::new(ty.shape, extent, vec![texel.repeat(extent.texels() as usize)])
        .map_or(texture.clone(), Arc::new)
}
