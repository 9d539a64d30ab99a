//! Makes a trial smaller and plainer, for as long as it still shows the same thing.
//!
//! Each attempt is judged like any trial, so the original never gains undefined behaviour on the way.

use std::ops::Range;
use std::sync::Arc;

use lanesim_ir::{ChannelOrder, Scalar, Stage};
use lanesim_sim::{Class, Destination, Extent, Presence, Resource, Sampler, Texture};

use crate::inputs::{Interface, Trial};

/// Shrinking stops after this many attempts, or this many operations on a lane.
const ATTEMPTS: u32 = 1500;
const WORK: u64 = 400_000_000;

/// Runs a trial, and gives what it shows if that is still of interest, and the work that took.
type Test<'a, T> = &'a dyn Fn(&Trial) -> (Option<T>, u64);

struct Shrinker<'a, T> {
    interface: &'a Interface,
    test: Test<'a, T>,
    trial: Trial,
    finding: T,
    attempts: u32,
    work: u64,
}

pub(crate) fn shrink<T>(
    interface: &Interface,
    sizes: &[u32],
    (trial, finding): (Trial, T),
    test: Test<'_, T>,
) -> (Trial, T) {
    let mut shrinker = Shrinker { interface, test, trial, finding, attempts: 0, work: 0 };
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

impl<T> Shrinker<'_, T> {
    fn is_spent(&self) -> bool {
        self.attempts >= ATTEMPTS || self.work >= WORK
    }

    /// Keeps a change if the trial still passes the test, and says whether it did. No change counts as kept.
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
        let (finding, work) = (self.test)(&trial);
        self.work += work;
        let Some(finding) = finding else { return false };
        (self.trial, self.finding) = (trial, finding);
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
        let unit = if self.interface.stage == Stage::Fragment { 4 } else { 1 };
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
        let changes: [fn(&mut Extent); 2] =
            [|extent| extent.holes = 0, |extent| extent.order = ChannelOrder::Rgba];
        for change in changes {
            self.attempt(|trial| {
                let images = trial.inputs.buffers.values_mut().flat_map(|array| &mut array.items);
                images.filter_map(|image| image.extent.as_mut()).for_each(change);
                for texture in trial.inputs.textures.values_mut().flat_map(|array| &mut array.items) {
                    let mut extent = texture.extent();
                    change(&mut extent);
                    let changed = Texture::new(
                        texture.shape(),
                        extent,
                        texture.levels().map(<[u32]>::to_vec).collect(),
                    );
                    *texture = changed.map_or(texture.clone(), Arc::new);
                }
            });
        }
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
        // Lanes of a quad go together, so that a flat input stays flat.
        let unit = if self.interface.stage == Stage::Fragment { 4 } else { 1 };
        for stage in 0..STAGES {
            for (column, slot) in &self.interface.columns {
                self.by_halves(0..self.trial.inputs.lanes.len().div_ceil(unit), &|trial, units| {
                    let words = trial.inputs.columns.get_mut(column).into_iter().flatten();
                    words
                        .take(units.end * unit)
                        .skip(units.start * unit)
                        .for_each(|word| *word = plainer(*word, slot.scalar, stage));
                });
            }
            let interface = self.interface;
            for resource in self.trial.inputs.buffers.keys().copied().collect::<Vec<_>>() {
                let count =
                    self.trial.inputs.buffers[&resource].items.iter().map(|buffer| buffer.words.len()).sum();
                self.by_halves(0..count, &|trial, range| {
                    let items = trial
                        .inputs
                        .buffers
                        .get_mut(&resource)
                        .into_iter()
                        .flat_map(|array| &mut array.items)
                        .zip(0..);
                    let words = items.flat_map(|(buffer, item)| {
                        buffer.words_mut().iter_mut().zip(0..).map(move |(word, at)| (word, item, at))
                    });
                    for (word, item, at) in
                        words.take(range.end).skip(range.start).filter(|(word, ..)| **word != 0)
                    {
                        *word = plainer(
                            *word,
                            interface.spot(Destination::Item(resource, item), 4 * at).scalar,
                            stage,
                        );
                    }
                });
            }
        }
    }
}

const STAGES: usize = 3;

/// A word made plainer: first zero, then one, then a small number.
fn plainer(word: u32, scalar: Scalar, stage: usize) -> u32 {
    match scalar {
        _ if word == 0 || stage == 0 => 0,
        Scalar::F32 if stage == 1 => 1f32.to_bits(),
        Scalar::F32 => ((f32::from_bits(word) * 4.0).round() / 4.0).to_bits(),
        Scalar::F16 | Scalar::F64 => word,
        _ if stage == 1 => 1,
        _ => word & 7,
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
