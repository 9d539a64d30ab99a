//! Draws the inputs of one trial.

use std::sync::Arc;

use lanesim_ir::{Binding, Builtin, ChannelOrder, Field, Number, Scalar, Shape, Stage};
use lanesim_sim::{
    Buffer, Class, Column, Descriptors, Extent, Inputs, Presence, Resource, device_address, limits,
};

use super::given::Pins;
use super::interface::{each_scalar, write_number};
use super::numbers::{Bounds, Dice, Numbers};
use super::textures::{self, Look};
use super::{Declared, Interface, Lessons, Pattern, Source};

/// Invocations in a trial, at least: two subgroups of the largest size.
const LANES: u32 = 256;
/// The width in pixels of the tile that a fragment trial covers.
pub(crate) const TILE: u32 = 16;
/// Elements in a descriptor array whose length is not declared, until a program shows that it needs more.
pub(super) const OPEN_LENGTH: u32 = 16;
/// How far along each axis a storage image follows the invocations.
const WIDEST: u32 = 1 << 12;
/// Buffers of each layout behind device addresses.
const POINTEES: u32 = 4;

/// The column and row of the pixel that a fragment invocation shades: quads fill a tile, row after row.
pub fn pixel_of(invocation: u32) -> [u32; 2] {
    [invocation / 4 % (TILE / 2) * 2 + invocation % 2, invocation / (2 * TILE) * 2 + invocation / 2 % 2]
}

/// One run's worth of choices.
#[derive(Clone, Debug)]
pub(crate) struct Trial {
    pub subgroup_size: u32,
    pub inputs: Inputs,
}

impl Trial {
    /// The work of drawing and comparing it, in operations on a lane.
    pub fn size(&self) -> u64 {
        let words = self
            .inputs
            .buffers
            .values()
            .flat_map(|array| &array.items)
            .map(|buffer| buffer.words.len() as u64);
        let texels = self
            .inputs
            .textures
            .values()
            .flat_map(|array| &array.items)
            .map(|texture| texture.extent().texels());
        16 * words.chain(texels).sum::<u64>()
    }
}

/// What trials are drawn from.
#[derive(Clone, Copy)]
pub(crate) struct Drawer<'a> {
    pub interface: &'a Interface,
    pub lessons: &'a Lessons,
    pub pins: &'a Pins,
    pub seed: u64,
    pub subgroup_sizes: &'a [u32],
    pub variety: Variety,
}

/// How far trials stray from the usual way of launching a program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Variety {
    /// No helpers, absent lanes or base indices unless they are asked for.
    Plain,
    /// Whatever any pipeline may do.
    Natural,
    /// Also workgroups along axes that the program may not be meant for.
    Wide,
}

struct Drawing<'a> {
    from: Drawer<'a>,
    dice: Dice,
    /// The pattern of every source; `None` if each has its own.
    pattern: Option<Pattern>,
    look: Look,
    /// How many invocations there are along each axis.
    grid: [u32; 3],
}

impl Drawer<'_> {
    pub fn trial(self, number: u64) -> Trial {
        let turn = |length: usize| (number % length as u64) as usize;
        let subgroup_size = self.subgroup_sizes[turn(self.subgroup_sizes.len())];
        let mut dice = Dice::new(self.seed, number);
        let is_mixed = number >= Pattern::ROTATION.len() as u64 && !dice.one_in(3);
        let pattern = (!is_mixed).then_some(Pattern::ROTATION[turn(Pattern::ROTATION.len())]);
        let look = Look::ROTATION[turn(Look::ROTATION.len())];
        let mut drawing = Drawing { from: self, dice, pattern, look, grid: [1; 3] };
        let mut inputs = Inputs::default();
        if self.interface.stage.has_workgroups() {
            inputs.groups = drawing.groups();
        } else {
            inputs.lanes = drawing.lanes(subgroup_size);
            drawing.columns(&mut inputs);
        }
        for (&resource, declared) in &self.interface.resources {
            drawing.resource(&mut inputs, resource, declared);
        }
        self.pins.overwrite(&mut inputs);
        Trial { subgroup_size, inputs }
    }
}

impl<'a> Drawing<'a> {
    fn groups(&mut self) -> [u32; 3] {
        let size = self.from.interface.workgroup_size;
        let mut groups = [1; 3];
        // Axes that the workgroup does not spread along usually mean nothing to the program.
        let axes: Vec<usize> = (0..3).filter(|&axis| axis == 0 || size[axis] > 1).collect();
        for &axis in axes.iter().cycle().skip(self.dice.below(3) as usize) {
            let count: u32 = groups.iter().product();
            if count > 1 && count * size.iter().product::<u32>() >= LANES {
                break;
            }
            groups[axis] += 1;
        }
        if self.from.variety == Variety::Wide && self.dice.one_in(8) {
            groups[1 + self.dice.below(2) as usize] += 1;
        }
        // A program that is meant for one workgroup races in several, and leaves nothing to compare.
        let is_alone = self.from.lessons.one_group
            || !self.from.interface.tells_groups_apart
            || (self.from.variety == Variety::Wide && self.dice.one_in(16));
        let groups = self.from.pins.groups.unwrap_or(if is_alone { [1; 3] } else { groups });
        self.grid = [0, 1, 2].map(|axis| groups[axis].saturating_mul(size[axis]));
        groups
    }

    fn lanes(&mut self, subgroup_size: u32) -> Vec<Presence> {
        let is_fragment = self.from.interface.stage == Stage::Fragment;
        let mut lanes = self.from.pins.lanes.clone().unwrap_or_else(|| vec![Presence::Live; LANES as usize]);
        if self.from.pins.lanes.is_none() && self.from.variety != Variety::Plain {
            if is_fragment && self.dice.one_in(2) {
                for quad in lanes.chunks_mut(4) {
                    let live = self.dice.below(4) as usize;
                    for (_, lane) in quad.iter_mut().enumerate().filter(|(at, _)| *at != live) {
                        *lane = if self.dice.one_in(3) { Presence::Helper } else { Presence::Live };
                    }
                }
            }
            if self.dice.one_in(3) {
                // Partial subgroups come on top, so that the trial is no smaller for them.
                let (size, unit) = (subgroup_size.max(4), if is_fragment { 4 } else { 1 });
                for _ in 0..2 {
                    let present = (1 + self.dice.below(size / unit)) * unit;
                    lanes.extend(
                        (0..size).map(|lane| if lane < present { Presence::Live } else { Presence::Absent }),
                    );
                }
            }
        }
        let count = lanes.len() as u32;
        self.grid = if is_fragment { [TILE, count.div_ceil(2 * TILE) * 2, 1] } else { [count, 1, 1] };
        lanes
    }

    fn bounds(&self, source: Source) -> Bounds {
        let learnt = self.from.lessons.bounds.get(&source).copied().unwrap_or_default();
        let Some(pinned) = self.from.pins.bounds.get(&source) else { return learnt };
        Bounds { range: pinned.range.or(learnt.range), pattern: pinned.pattern.or(learnt.pattern), ..learnt }
    }

    fn numbers(&mut self, source: Source, scalar: Scalar) -> Numbers<'a> {
        let pattern = self.pattern.unwrap_or_else(|| self.dice.pick(&Pattern::ROTATION));
        Numbers::new(self.from.interface, scalar, self.bounds(source), pattern, &mut self.dice)
    }

    fn columns(&mut self, inputs: &mut Inputs) {
        let count = inputs.lanes.len() as u32;
        let is_fragment = self.from.interface.stage == Stage::Fragment;
        let [base_vertex, base_instance] = [Builtin::BaseVertex, Builtin::BaseInstance].map(|builtin| {
            let is_held = self.from.variety == Variety::Plain
                || self.from.lessons.bounds.keys().any(|source| is_counted_from(*source, builtin));
            if is_held { 0 } else { self.dice.pick(&[0, 0, 1, 5]) }
        });
        let mut low: Vec<u64> = Vec::new();
        for (&column, slot) in &self.from.interface.columns {
            if slot.is_high {
                inputs.columns.insert(column, low.iter().map(|bits| (bits >> 32) as u32).collect());
                continue;
            }
            let source = Source::Column(column);
            let mut bounds = self.bounds(source);
            let is_free = bounds == Bounds::default();
            let fixed = |value: &dyn Fn(u32) -> u32| (0..count).map(|lane| value(lane).into()).collect();
            low = match column {
                Column::Builtin(Builtin::FragCoord, axis @ 0..2)
                    if !self.from.pins.bounds.contains_key(&source) =>
                {
                    fixed(&|lane| (pixel_of(lane)[axis as usize] as f32 + 0.5).to_bits())
                }
                Column::Builtin(Builtin::VertexIndex, _) if is_free => fixed(&|lane| base_vertex + lane),
                Column::Builtin(Builtin::InstanceIndex, _) if is_free => {
                    fixed(&|lane| base_instance + lane / 24)
                }
                Column::Builtin(Builtin::BaseVertex, _) if is_free => fixed(&|_| base_vertex),
                Column::Builtin(Builtin::BaseInstance, _) if is_free => fixed(&|_| base_instance),
                _ => {
                    if let Column::Builtin(builtin, _) = column {
                        let is_fraction = slot.scalar.is_float() || slot.scalar == Scalar::Bool;
                        let most = if is_fraction {
                            1.0
                        } else if builtin == Builtin::PrimitiveId {
                            255.0
                        } else {
                            3.0
                        };
                        bounds.range = bounds.range.or(Some((0.0, most)));
                        // These are dynamically uniform, so a program may use them as a handle with no mark.
                        if matches!(builtin, Builtin::DrawIndex | Builtin::ViewIndex) {
                            bounds.pattern = bounds.pattern.or(Some(Pattern::Uniform));
                        }
                    }
                    let pattern = self.pattern.unwrap_or_else(|| self.dice.pick(&Pattern::ROTATION));
                    let numbers =
                        Numbers::new(self.from.interface, slot.scalar, bounds, pattern, &mut self.dice);
                    self.column(numbers, count, is_fragment, slot.scalar.is_float() && !slot.flat)
                }
            };
            inputs.columns.insert(column, low.iter().map(|&bits| bits as u32).collect());
        }
    }

    /// A value for each lane. A quad lies in one primitive, so there it is constant or else a plane.
    fn column(&mut self, mut numbers: Numbers<'_>, count: u32, in_quads: bool, is_smooth: bool) -> Vec<u64> {
        if !in_quads {
            return (0..count).map(|lane| numbers.next(lane, 0, &mut self.dice)).collect();
        }
        numbers = numbers.ungrouped();
        let mut values = Vec::with_capacity(count as usize + 3);
        for quad in 0..count.div_ceil(4) {
            let bits = numbers.next(quad, 0, &mut self.dice);
            let is_sloped = is_smooth && !self.dice.one_in(8);
            values.extend(if is_sloped { numbers.interpolate(bits, &mut self.dice) } else { [bits; 4] });
        }
        values.truncate(count as usize);
        values
    }

    fn resource(&mut self, inputs: &mut Inputs, resource: Resource, declared: &Declared) {
        let need = self.from.lessons.needs.get(&resource).copied().unwrap_or_default();
        let length =
            if declared.is_open { need.length.max(OPEN_LENGTH).max(declared.count) } else { declared.count };
        let count = match length {
            _ if resource.binding == Binding::Addresses => POINTEES * declared.layouts.len() as u32,
            ..=limits::DISTINCT_DESCRIPTORS => length,
            // Primes, so that no error in an index is hidden in every trial.
            _ => self.dice.pick(&[11, 13, 17]).max(declared.fewest_items),
        };
        let source = Source::Texels(resource);
        let mut least = need.size;
        match resource.class {
            Class::Sampler => {
                let items = (0..count).map(|_| textures::sampler(&mut self.dice)).collect();
                inputs.samplers.insert(resource, Descriptors { length, items });
            }
            Class::Texture(ty) => {
                let texture = |_| {
                    let extent = self.extent(ty.shape, least);
                    let is_bounded = !ty.texel.is_float() || self.bounds(source) != Bounds::default();
                    let numbers = is_bounded.then(|| self.numbers(source, ty.texel));
                    Arc::new(textures::texture(ty, extent, self.look, numbers, &mut self.dice))
                };
                inputs
                    .textures
                    .insert(resource, Descriptors { length, items: (0..count).map(texture).collect() });
            }
            Class::Image(ty, format) => {
                if ty.shape.axes() > 1 && self.grid[1] > 1 {
                    least = [0, 1, 2].map(|axis| least[axis].max(self.grid[axis].min(WIDEST)));
                }
                let image = |item| {
                    let least = if self.from.pins.replaces(resource, item) { [0; 3] } else { least };
                    let extent = self.extent(ty.shape, least);
                    textures::image(format, extent, self.numbers(source, ty.texel), &mut self.dice)
                };
                inputs
                    .buffers
                    .insert(resource, Descriptors { length, items: (0..count).map(image).collect() });
            }
            Class::Buffer | Class::Uniform => {
                let items = (0..count).map(|item| self.buffer(resource, item, need.bytes)).collect();
                inputs.buffers.insert(resource, Descriptors { length, items });
            }
        }
    }

    /// An image's size and, where a program can tell, its channel order and its holes.
    fn extent(&mut self, shape: Shape, least: [u32; 3]) -> Extent {
        let mut extent = textures::extent(shape, least, &mut self.dice);
        if self.from.interface.stage == Stage::Kernel && self.dice.one_in(2) {
            extent.order = ChannelOrder::Bgra;
        }
        if self.from.interface.has_sparse_loads {
            extent.holes = (self.dice.bits() & self.dice.bits()) as u32;
        }
        extent
    }

    fn buffer(&mut self, resource: Resource, item: u32, least_bytes: u32) -> Buffer {
        if self.from.pins.replaces(resource, item) {
            return Vec::new().into();
        }
        let layouts = self.from.interface.layouts(resource, item);
        let fields = || layouts.iter().rev().flat_map(|(_, memory)| &memory.fields);
        let invocations = self.grid.iter().fold(1u32, |all, &count| all.saturating_mul(count));
        let spare = self.dice.below(8);
        let elements = |stride| invocations.max(least_bytes.div_ceil(stride)).saturating_add(spare);
        let bytes = fields().map(|field| end_of(field, elements)).max().unwrap_or(0);
        let bytes = bytes.max(least_bytes.into()).min(limits::BUFFER_BYTES.into()) as u32;
        let mut words = vec![0; bytes.div_ceil(4) as usize];
        for field in fields() {
            let (source, scalar) = (Source::Field(resource, field.offset), field.ty.scalar);
            let is_address = field.points_to.is_some() || self.bounds(source).is_address;
            let mut numbers = self.numbers(source, scalar);
            each_scalar(field, bytes, |element, component, byte| {
                let bits = match is_address {
                    true => self.address(field, (resource, item)) >> (byte % 8 * 8) & scalar.all_ones(),
                    false => numbers.next(element, component, &mut self.dice),
                };
                write_number(&mut words, byte, Number { scalar, bits });
            });
        }
        words.into()
    }

    /// An address of what a field points to. Those in pointees lead only to later items, so lists end.
    fn address(&mut self, field: &Field, (holder, item): (Resource, u32)) -> u64 {
        let pointees = Resource { binding: Binding::Addresses, class: Class::Buffer };
        let Some(Declared { layouts, .. }) = self.from.interface.resources.get(&pointees) else { return 0 };
        let count = layouts.len() as u32;
        let layout =
            layouts.iter().position(|(global, _)| Some(*global) == field.points_to).unwrap_or(0) as u32;
        let chosen = if holder == pointees && item % count == layout {
            item / count + 1
        } else {
            self.dice.below(POINTEES)
        };
        if chosen < POINTEES { device_address(chosen * count + layout) } else { 0 }
    }
}

/// Where a field ends if its run-time array, given its stride, has so many elements.
fn end_of(field: &Field, elements: impl Fn(u32) -> u32) -> u64 {
    let Some(open) = field.dimensions.iter().find(|dimension| dimension.length.is_none()) else {
        return field.end(0);
    };
    // A run-time array has whole elements, padding included, or its length would come out short.
    let elements = elements(open.stride);
    field.end(elements).max(u64::from(field.offset) + u64::from(open.stride) * u64::from(elements))
}

/// Refuses inputs that would take more than about `most` bytes, before any is drawn.
pub(super) fn check_size(interface: &Interface, pins: &Pins, most: u64) -> Result<(), String> {
    let size = interface.workgroup_size.map(u64::from);
    let grid = pins.groups.map(|groups| [0, 1, 2].map(|axis| u64::from(groups[axis]) * size[axis]));
    let invocations = match (grid, &pins.lanes) {
        (Some(grid), _) => grid.iter().product(),
        (_, Some(lanes)) => lanes.len() as u64,
        _ => u64::from(LANES).max(2 * size.iter().product::<u64>()),
    };
    let mut total = 4 * invocations * (interface.columns.len() + interface.outputs.len()) as u64;
    for (&resource, declared) in &interface.resources {
        let fields = declared.layouts.iter().flat_map(|(_, memory)| &memory.fields);
        let bytes = match (resource.class, grid) {
            (Class::Image(_, format), Some(grid)) if grid[1] > 1 => {
                4 * format.channel_bits().len() as u64
                    * grid.map(|size| size.min(WIDEST.into())).iter().product::<u64>()
            }
            _ => fields
                .map(|field| end_of(field, |_| invocations.min(u32::MAX.into()) as u32))
                .max()
                .unwrap_or(0),
        };
        let least = if declared.is_open { OPEN_LENGTH } else { 1 };
        let items = declared.count.clamp(least, limits::DISTINCT_DESCRIPTORS);
        let drawn = (0..items).filter(|&item| !pins.replaces(resource, item)).count();
        total = total.saturating_add(bytes.saturating_mul(drawn as u64));
        if total > most {
            let name = &declared.names[0];
            return Err(format!(
                "random inputs may take {most} bytes, and with `@{name}` those for {invocations} invocations take {total}; give its contents"
            ));
        }
    }
    if total <= most {
        Ok(())
    } else {
        Err(format!(
            "inputs and outputs may take {most} bytes, and those of {invocations} lanes take {total}"
        ))
    }
}

/// Whether a source is the index that starts at `base`.
fn is_counted_from(source: Source, base: Builtin) -> bool {
    let index = if base == Builtin::BaseVertex { Builtin::VertexIndex } else { Builtin::InstanceIndex };
    source == Source::Column(Column::Builtin(index, 0))
}
