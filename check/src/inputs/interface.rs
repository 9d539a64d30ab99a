//! What some programs declare, merged by binding and slot. The first program to declare a thing names it.

use std::collections::{BTreeMap, BTreeSet};

use lanesim_ir::{
    Binding, Builtin, BuiltinSlot, Effect, Field, Global, GlobalData, GlobalKind, InstData, Memory, Number,
    Op, Operand, Program, Scalar, Stage, Varying, limits,
};
use lanesim_sim::{Class, Column, Destination, Resource};

/// A set of input values that are drawn alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// Every element of the field that starts at this byte.
    Field(Resource, u32),
    Texels(Resource),
    Column(Column),
}

/// One scalar that the host can see after a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spot {
    pub destination: Destination,
    pub byte: u32,
    pub scalar: Scalar,
}

/// A resource.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    /// Every name that it has.
    pub names: Vec<String>,
    /// The most elements that a declaration gives it, and whether one leaves that open.
    pub count: u32,
    pub is_open: bool,
    pub is_array: bool,
    /// The most elements of a declaration that is short enough to need an item for each.
    pub fewest_items: u32,
    /// Its layouts. Behind device addresses each has items of its own; elsewhere they overlay each other.
    pub layouts: Vec<(Global, Memory)>,
}

/// A slot of the inputs or the outputs, or a component of a built-in.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// The declaration that it is part of.
    pub name: String,
    /// Which part: `[2].x`.
    pub part: String,
    pub scalar: Scalar,
    /// Whether it holds the upper word of a 64-bit scalar.
    pub is_high: bool,
    pub flat: bool,
}

/// The inputs and outputs of one or more programs of one stage.
#[derive(Clone, Debug)]
pub struct Interface {
    pub(crate) stage: Stage,
    pub(crate) workgroup_size: [u32; 3],
    pub(crate) resources: BTreeMap<Resource, Declared>,
    pub(crate) columns: BTreeMap<Column, Slot>,
    pub(crate) outputs: BTreeMap<u32, Slot>,
    /// The constants that the programs name, since their behaviour changes around those.
    pub(crate) integers: Vec<u64>,
    pub(crate) floats: Vec<f64>,
    pub(crate) has_sparse_loads: bool,
    /// Whether two workgroups could do different work. If not, a second one would only race with the first.
    pub(crate) tells_groups_apart: bool,
}

fn component_name(width: usize, component: usize) -> String {
    match width {
        1 => String::new(),
        2..=4 => format!(".{}", &"xyzw"[component..=component]),
        _ => format!(".{component}"),
    }
}

fn tells_groups_apart(data: &InstData) -> bool {
    use Builtin::{GlobalId, NumWorkgroups, WorkgroupId};
    matches!(data.operands.first(), Some(Operand::Builtin(GlobalId | WorkgroupId | NumWorkgroups)))
        || matches!(data.op, Op::ReadPayload)
        || data.op.info().effect == Effect::Atomic
}

/// The slots that an input or an output fills.
pub(crate) fn slots<'a>(
    global: &'a GlobalData,
    varying: &'a Varying,
) -> impl Iterator<Item = (u32, Slot)> + 'a {
    let Varying { ty, flat, .. } = *varying;
    (0..global.element_count(1) as u32).flat_map(move |element| {
        (0..ty.words()).map(move |word| {
            let index = if global.lengths.is_empty() { String::new() } else { format!("[{element}]") };
            let part = index + &component_name(ty.width, word / ty.scalar.words());
            let slot = Slot {
                name: global.name.clone(),
                part,
                scalar: ty.scalar,
                is_high: word % ty.scalar.words() == 1,
                flat,
            };
            (varying.first_slot() + element * varying.stride() + word as u32, slot)
        })
    })
}

impl Interface {
    /// The interface of at least one program.
    pub fn new(programs: &[&Program]) -> Self {
        let mut interface = Self {
            stage: programs[0].stage,
            workgroup_size: programs[0].workgroup_size,
            resources: BTreeMap::new(),
            columns: BTreeMap::new(),
            outputs: BTreeMap::new(),
            integers: Vec::new(),
            floats: Vec::new(),
            has_sparse_loads: false,
            tells_groups_apart: false,
        };
        let (mut integers, mut floats) = (BTreeSet::new(), BTreeSet::new());
        for (index, program) in programs.iter().enumerate() {
            program.globals.iter().for_each(|(global, data)| interface.declare(global, data, index == 0));
            for data in program.all_insts().map(|inst| &program[inst]) {
                if let Some(&Operand::Builtin(builtin)) =
                    data.operands.first().filter(|_| !program.stage.has_workgroups())
                {
                    let ty = builtin.ty();
                    for component in (0..ty.width).filter(|_| Column::supplies(builtin)) {
                        let (name, part) = (builtin.name().to_owned(), component_name(ty.width, component));
                        let slot = Slot {
                            name,
                            part,
                            scalar: ty.scalar,
                            is_high: false,
                            flat: !ty.scalar.is_float(),
                        };
                        interface.columns.insert(Column::Builtin(builtin, component as u32), slot);
                    }
                }
                interface.has_sparse_loads |= data.op == Op::SparseLoad;
                interface.tells_groups_apart |= tells_groups_apart(data);
                integers.extend(data.regions.iter().flat_map(|&region| &program[region].case.values));
                for constant in data.uses().filter_map(|value| program.as_constant(value)) {
                    for number in (0..constant.ty.width).filter_map(|component| constant.component(component))
                    {
                        match number.scalar.is_float() {
                            true => floats.insert(number.to_f64().to_bits()),
                            false => integers.insert(number.to_integer() as u64),
                        };
                    }
                }
            }
        }
        interface.integers = integers.into_iter().collect();
        interface.floats = floats.into_iter().map(f64::from_bits).filter(|float| float.is_finite()).collect();
        interface
    }

    fn declare(&mut self, global: Global, data: &GlobalData, is_first: bool) {
        match &data.kind {
            GlobalKind::Input(varying) => slots(data, varying).for_each(|(at, slot)| {
                self.columns.entry(Column::Slot(at)).or_insert(slot);
            }),
            GlobalKind::Output(varying) => slots(data, varying).for_each(|(at, slot)| {
                self.outputs.entry(at).or_insert(slot);
            }),
            _ => {}
        }
        let main = Resource::of(data).map(|resource| (resource, data.name.clone()));
        let sampler = Resource::sampler_of(data).filter(|_| data.image_type().is_some());
        for (resource, name) in
            main.into_iter().chain(sampler.map(|resource| (resource, format!("{}.sampler", data.name))))
        {
            let declared = self.resources.entry(resource).or_default();
            declared.names.push(name);
            declared.count = declared.count.max(data.element_count(1) as u32);
            if data.element_count(u32::MAX) <= lanesim_sim::limits::DISTINCT_DESCRIPTORS.into() {
                declared.fewest_items = declared.fewest_items.max(data.element_count(1) as u32);
            }
            declared.is_open |= data.lengths.first() == Some(&None);
            declared.is_array |= !data.lengths.is_empty();
            if let Some(memory) = data.memory() {
                let is_new = !declared.layouts.iter().any(|(_, known)| known.fields == memory.fields);
                // Pointers name their layouts by declaration, and only the first program's are followed.
                if if resource.binding == Binding::Addresses {
                    is_first || declared.layouts.is_empty()
                } else {
                    is_new
                } {
                    declared.layouts.push((global, memory.clone()));
                }
            }
        }
    }

    /// Every resource, with a name that it has and its number of elements if that is declared.
    pub fn resources(&self) -> impl Iterator<Item = (Resource, &str, Option<u32>)> {
        self.resources
            .iter()
            .map(|(&resource, d)| (resource, d.names[0].as_str(), (!d.is_open).then_some(d.count)))
    }

    /// The layouts that describe one item of a resource.
    pub(crate) fn layouts(&self, resource: Resource, item: u32) -> &[(Global, Memory)] {
        let layouts = self.resources.get(&resource).map_or(&[][..], |declared| &declared.layouts);
        match resource.binding {
            Binding::Addresses if !layouts.is_empty() => {
                std::slice::from_ref(&layouts[item as usize % layouts.len()])
            }
            _ => layouts,
        }
    }

    fn field_at(&self, resource: Resource, item: u32, byte: u32) -> Option<(&Field, Vec<u32>, usize)> {
        let found = self.layouts(resource, item).iter().find_map(|(_, memory)| memory.locate(byte));
        found.map(|(field, indices, component)| (field, indices.to_vec(), component))
    }

    /// The scalar that a byte is part of.
    pub(crate) fn spot(&self, destination: Destination, byte: u32) -> Spot {
        let (destination, scalar) = match destination {
            Destination::Output(at) => match self.outputs.get(&at) {
                Some(slot) => (Destination::Output(at - u32::from(slot.is_high)), slot.scalar),
                None => (destination, Scalar::U32),
            },
            Destination::Item(Resource { class: Class::Image(ty, _), .. }, _) => (destination, ty.texel),
            Destination::Item(resource, item) => (
                destination,
                self.field_at(resource, item, byte).map_or(Scalar::U32, |(field, ..)| field.ty.scalar),
            ),
        };
        let size =
            if let Destination::Output(_) = destination { scalar.bytes().min(4) } else { scalar.bytes() };
        Spot { destination, byte: byte / size * size, scalar }
    }

    /// The name of an item: `@tables[3]`.
    pub(crate) fn item_name(&self, resource: Resource, item: u32) -> String {
        match self.resources.get(&resource) {
            Some(declared) if declared.is_array => format!("@{}[{item}]", declared.names[0]),
            Some(declared) => format!("@{}", declared.names[0]),
            None => resource.binding.to_string(),
        }
    }

    /// The name of a spot: `@lights.color[2].x`. An image needs its width and height.
    pub(crate) fn spot_name(&self, spot: Spot, extent: Option<[u32; 3]>) -> String {
        let (resource, item) = match spot.destination {
            Destination::Item(resource, item) => (resource, item),
            Destination::Output(at) => {
                let high = if spot.byte % 4 == 2 { " (upper half)" } else { "" };
                return self
                    .outputs
                    .get(&at)
                    .map_or(slot_key(at), |slot| format!("@{}{}{high}", slot.name, slot.part));
            }
        };
        let name = self.item_name(resource, item);
        if let (Class::Image(_, format), Some([width, height, _])) = (resource.class, extent) {
            let (word, channels) = (spot.byte / 4, format.channel_bits().len() as u32);
            let (texel, channel) = (word / channels, component_name(4, (word % channels) as usize));
            return format!(
                "{name}({}, {}, {}){channel}",
                texel % width,
                texel / width % height,
                texel / width / height
            );
        }
        let Some((field, indices, component)) = self.field_at(resource, item, spot.byte) else {
            return format!("{name} + {}", spot.byte);
        };
        let dot = if field.name.is_empty() { "" } else { "." };
        let indices: String = indices.iter().map(|index| format!("[{index}]")).collect();
        format!("{name}{dot}{}{indices}{}", field.name, component_name(field.ty.width, component))
    }
}

/// What a saved scenario calls a resource. Unlike its name, this does not depend on who compiled the program.
pub(crate) fn resource_key(Resource { binding, class }: Resource) -> String {
    match class {
        Class::Buffer => format!("{binding} buffer"),
        Class::Uniform => format!("{binding} uniform"),
        Class::Sampler => format!("{binding} sampler"),
        Class::Texture(ty) => format!("{binding} texture {} {}", ty.shape, ty.texel),
        Class::Image(ty, format) => format!("{binding} image {} {format}", ty.shape),
    }
}

fn slot_key(slot: u32) -> String {
    match slot.checked_sub(limits::LOCATIONS * 4) {
        None => format!("location {} component {}", slot / 4, slot % 4),
        Some(at) => format!(
            "{} slot {}",
            BuiltinSlot::ALL[(at / Varying::BUILTIN_SLOTS) as usize],
            at % Varying::BUILTIN_SLOTS
        ),
    }
}

/// As [`resource_key`], for a column.
pub(crate) fn column_key(column: Column) -> String {
    match column {
        Column::Slot(slot) => slot_key(slot),
        Column::Builtin(builtin, component) => format!("{builtin} component {component}"),
    }
}

/// Reads a scalar of a buffer.
pub(crate) fn read_number(words: &[u32], byte: u32, scalar: Scalar) -> Option<Number> {
    let bytes =
        bytemuck::cast_slice::<u32, u8>(words).get(byte as usize..)?.get(..scalar.bytes() as usize)?;
    Some(Number { scalar, bits: bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) })
}

/// Writes one, if it fits.
pub(crate) fn write_number(words: &mut [u32], byte: u32, number: Number) {
    let (start, size) = (byte as usize, number.scalar.bytes() as usize);
    if size == 4 && start.is_multiple_of(4) && start / 4 < words.len() {
        words[start / 4] = number.bits as u32;
    } else if let Some(bytes) = bytemuck::cast_slice_mut::<u32, u8>(words).get_mut(start..start + size) {
        bytes.copy_from_slice(&number.bits.to_le_bytes()[..size]);
    }
}

/// Calls `visit` with the element number, the component and the byte of each scalar of a field, up to `end`.
pub(crate) fn each_scalar(field: &Field, end: u32, mut visit: impl FnMut(u32, usize, u32)) {
    let mut indices = vec![0u32; field.dimensions.len()];
    let mut start = u64::from(field.offset);
    for element in 0.. {
        if start + u64::from(field.ty.bytes()) > end.into() {
            return;
        }
        (0..field.ty.width)
            .for_each(|at| visit(element, at, start as u32 + at as u32 * field.ty.scalar.bytes()));
        let advanced = indices.iter_mut().zip(&field.dimensions).rev().any(|(index, dimension)| {
            let is_last = dimension.length.is_some_and(|length| *index + 1 >= length);
            let stride = u64::from(dimension.stride);
            (start, *index) =
                if is_last { (start - u64::from(*index) * stride, 0) } else { (start + stride, *index + 1) };
            !is_last
        });
        if !advanced {
            return;
        }
    }
}
