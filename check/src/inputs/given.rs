//! Inputs that the user gives, by name or by binding, and their resolution against an interface.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lanesim_ir::{ChannelOrder, Field, Number, Scalar, unknown_word};
use lanesim_sim::{Buffer, Class, Column, Descriptors, Extent, Inputs, Presence, Resource, Sampler, Texture};
use serde::de::{self, Deserialize, Deserializer};

use super::draw::check_size;
use super::interface::{column_key, each_scalar, resource_key, write_number};
use super::numbers::Bounds;
use super::{Interface, Pattern, Source};

/// A number as written, whose type comes from where it goes. As text it may be `"poison"` or a float's bits.
#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub String);

impl Literal {
    pub(crate) fn number(&self, scalar: Scalar) -> Result<Number, String> {
        Number::parse(scalar, &self.0)
    }
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyScalar;

        macro_rules! as_text {
            ($($method:ident $ty:ty),+) => {$(
                fn $method<E>(self, value: $ty) -> Result<Literal, E> {
                    Ok(Literal(value.to_string()))
                }
            )+};
        }

        impl de::Visitor<'_> for AnyScalar {
            type Value = Literal;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number, or \"poison\" in quotes")
            }

            as_text!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);
        }

        deserializer.deserialize_any(AnyScalar)
    }
}

/// What a resource, a field or an input holds.
#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Input {
    /// Its scalars in order, repeated if there are too few. They set the length of a run-time array.
    Values(Vec<Literal>),
    /// Random values.
    Random {
        /// The least and the greatest.
        range: Option<(f64, f64)>,
        /// How neighbours relate; by default each way in turn.
        pattern: Option<Pattern>,
    },
    /// The raw words of a buffer, or of an input for each lane.
    Words(Vec<u32>),
    /// A whole buffer.
    #[serde(skip)]
    Buffer(Buffer),
    /// A texture or a storage image.
    Image {
        /// Width, then height and depth or layers if they are not 1.
        size: Vec<u32>,
        /// Samples in a texel.
        samples: Option<u32>,
        /// The order of its channels in memory. Texels are written here as RGBA whatever it is.
        #[serde(default)]
        order: ChannelOrder,
        /// The texels that have no memory, as in [`Extent::holes`].
        #[serde(default)]
        holes: u32,
        /// Each level's texels, channel after channel.
        #[serde(default)]
        levels: Vec<Vec<Literal>>,
        /// Or each level's raw words. With one for each texel, a texture is RGBA8.
        #[serde(default)]
        words: Vec<Vec<u32>>,
    },
    /// A sampler.
    Sampler(Sampler),
    /// A whole array of descriptors.
    Elements {
        /// The elements, repeated if the array is longer.
        items: Vec<Input>,
        /// Its length, if that is not declared; by default that of `items`.
        length: Option<u32>,
    },
}

/// Inputs that are not left to chance.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Given {
    /// The number of workgroups.
    pub groups: Option<[u32; 3]>,
    /// The lanes of a graphics stage.
    pub lanes: Option<Vec<Presence>>,
    /// By a name (`ids`, `tables[3]`, `params.count`, `vertex_index`) or a binding (`0:2`, `0:2[5]`, `push`).
    pub inputs: BTreeMap<String, Input>,
}

#[derive(Clone)]
enum Item {
    Buffer(Buffer),
    Texture(Arc<Texture>),
    Sampler(Sampler),
}

/// Given inputs, resolved.
#[derive(Default)]
pub(crate) struct Pins {
    pub(super) groups: Option<[u32; 3]>,
    pub(super) lanes: Option<Vec<Presence>>,
    pub(super) bounds: BTreeMap<Source, Bounds>,
    columns: BTreeMap<Column, Vec<u32>>,
    /// Each array's length and number of items.
    arrays: BTreeMap<Resource, (u32, usize)>,
    /// By resource and item; `None` for every item, which so comes first.
    items: BTreeMap<(Resource, Option<u32>), Item>,
    fields: Vec<(Resource, Option<u32>, Field, Vec<Number>)>,
}

/// The parts of `name[3].field`.
pub(crate) fn split_key(key: &str) -> (String, Option<u32>) {
    let key = key.trim().trim_start_matches('@');
    let indexed = key.split_once('[').and_then(|(name, rest)| {
        let (index, field) = rest.split_once(']')?;
        Some((format!("{name}{field}"), Some(index.parse().ok()?)))
    });
    indexed.unwrap_or((key.to_owned(), None))
}

impl Interface {
    /// The resources that a key without its index names, each with the fields that it names of it.
    pub(crate) fn find(&self, key: &str) -> Vec<(Resource, Vec<&Field>)> {
        let mut found = Vec::new();
        for (&resource, declared) in &self.resources {
            let fields = || declared.layouts.iter().flat_map(|(_, memory)| &memory.fields);
            let is_field =
                |field: &&Field| declared.names.iter().any(|name| key == format!("{name}.{}", field.name));
            if declared.names.iter().any(|name| name == key)
                || key == resource.binding.to_string()
                || key == resource_key(resource)
            {
                // Two programs may give one field two names.
                let mut seen = std::collections::HashSet::new();
                let distinct =
                    fields().filter(|field| seen.insert((field.offset, field.ty, &field.dimensions)));
                found.push((resource, distinct.collect()));
            } else if let Some(field) = fields().find(is_field) {
                found.push((resource, vec![field]));
            }
        }
        found
    }

    pub(crate) fn unknown(&self, what: &str, key: &str) -> String {
        let mut names: Vec<String> =
            self.columns.values().chain(self.outputs.values()).map(|slot| slot.name.clone()).collect();
        for declared in self.resources.values() {
            let fields = declared
                .layouts
                .iter()
                .flat_map(|(_, memory)| &memory.fields)
                .filter(|field| !field.name.is_empty());
            names.extend(
                fields
                    .map(|field| format!("{}.{}", declared.names[0], field.name))
                    .chain([declared.names[0].clone()]),
            );
        }
        names.sort();
        names.dedup();
        unknown_word(what, key, names.iter().map(String::as_str))
    }
}

impl Given {
    /// Refuses an interface whose random inputs would take more than `most_bytes`.
    pub(crate) fn resolve(&self, interface: &Interface, most_bytes: u64) -> Result<Pins, String> {
        match (interface.stage.has_workgroups(), self.groups, &self.lanes) {
            (true, _, Some(_)) => {
                return Err("a compute program has workgroups, not a list of lanes".to_owned());
            }
            (false, Some(_), _) => return Err(format!("a {} program has no workgroups", interface.stage)),
            _ => {}
        }
        let size = interface.workgroup_size.into_iter().chain(self.groups.unwrap_or([1; 3]));
        let invocations = size.fold(1u64, |all, count| all.saturating_mul(count.into()));
        if !(1..=lanesim_sim::limits::INVOCATIONS).contains(&invocations)
            || self.lanes.as_ref().is_some_and(Vec::is_empty)
        {
            return Err(format!("a run has from 1 to {} invocations", lanesim_sim::limits::INVOCATIONS));
        }
        let mut pins = Pins { groups: self.groups, lanes: self.lanes.clone(), ..Pins::default() };
        for (key, input) in &self.inputs {
            let (name, item) = split_key(key);
            let slots = interface
                .columns
                .iter()
                .filter(|(column, slot)| slot.name == name || column_key(**column) == name);
            let slots: Vec<_> = slots
                .filter(|(_, slot)| item.is_none_or(|item| slot.part.starts_with(&format!("[{item}]"))))
                .collect();
            let suits = |(resource, _): &(Resource, _)| input.suits(resource.class);
            let resources = interface.find(&name);
            let pinned = match (slots.is_empty(), resources.iter().any(suits)) {
                (false, _) => pins.pin_columns(&slots, input),
                (_, true) => resources.into_iter().filter(suits).try_for_each(|(resource, fields)| {
                    let declared = &interface.resources[&resource];
                    let length = if declared.is_open {
                        lanesim_ir::limits::DESCRIPTORS as u32
                    } else {
                        declared.count
                    };
                    if item.is_some_and(|item| item >= length) {
                        return Err(format!("there are only {length} elements"));
                    }
                    pins.pin_resource(resource, item, &fields, input, declared.fewest_items)
                }),
                _ if resources.is_empty() => return Err(interface.unknown("input", &name)),
                _ => Err("this kind of input does not suit what is declared".to_owned()),
            };
            pinned.map_err(|why| format!("input `{key}`: {why}"))?;
        }
        check_size(interface, &pins, most_bytes)?;
        Ok(pins)
    }
}

impl Input {
    fn suits(&self, class: Class) -> bool {
        match self {
            Self::Values(_) | Self::Words(_) | Self::Buffer(_) => {
                matches!(class, Class::Buffer | Class::Uniform)
            }
            Self::Random { .. } => class != Class::Sampler,
            Self::Image { .. } => matches!(class, Class::Texture(_) | Class::Image(..)),
            Self::Sampler(_) => class == Class::Sampler,
            Self::Elements { items, .. } => !items.is_empty() && items.iter().all(|item| item.suits(class)),
        }
    }

    fn bounds(&self) -> Result<Option<Bounds>, String> {
        match *self {
            Self::Random { range: Some((low, high)), .. } if !(low <= high && (high - low).is_finite()) => {
                Err(format!("({low}, {high}) is not a range"))
            }
            Self::Random { range, pattern } => Ok(Some(Bounds { range, pattern, ..Bounds::default() })),
            _ => Ok(None),
        }
    }
}

fn numbers(literals: &[Literal], scalar: Scalar) -> Result<Vec<Number>, String> {
    let numbers: Result<Vec<_>, _> = literals.iter().map(|literal| literal.number(scalar)).collect();
    numbers
        .and_then(|numbers| if numbers.is_empty() { Err("it has no values".to_owned()) } else { Ok(numbers) })
}

impl Pins {
    fn pin_columns(
        &mut self,
        slots: &[(&Column, &super::interface::Slot)],
        input: &Input,
    ) -> Result<(), String> {
        let width = slots.iter().filter(|(_, slot)| !slot.is_high).count();
        let mut component = 0;
        for (index, &(&column, slot)) in slots.iter().enumerate() {
            component += usize::from(index > 0 && !slot.is_high);
            let words = match input {
                Input::Words(words) if slots.len() == 1 && !words.is_empty() => words.clone(),
                Input::Values(values) if values.len().is_multiple_of(width) => {
                    let own = numbers(values, slot.scalar)?.into_iter().skip(component).step_by(width);
                    own.map(|number| (number.bits >> (32 * u32::from(slot.is_high))) as u32).collect()
                }
                _ => {
                    let bounds = input.bounds()?.ok_or_else(|| {
                        format!("it needs `Random`, or `Values` with {width} for each lane")
                    })?;
                    self.bounds.insert(Source::Column(column), bounds);
                    continue;
                }
            };
            self.columns.insert(column, words);
        }
        Ok(())
    }

    fn pin_resource(
        &mut self,
        resource: Resource,
        item: Option<u32>,
        fields: &[&Field],
        input: &Input,
        fewest: u32,
    ) -> Result<(), String> {
        let whole = match (input, fields) {
            (Input::Elements { items, length }, _) if item.is_none() => {
                let count = items.len().max(fewest as usize);
                self.arrays.insert(resource, (length.unwrap_or(count as u32), count));
                let mut items = (0..count as u32).zip(items.iter().cycle());
                return items.try_for_each(|(at, input)| {
                    self.pin_resource(resource, Some(at), fields, input, fewest)
                });
            }
            (Input::Elements { .. }, _) => return Err("an element cannot have elements".to_owned()),
            (Input::Random { .. }, _) => {
                let sources = fields
                    .iter()
                    .map(|field| Source::Field(resource, field.offset))
                    .chain([Source::Texels(resource)]);
                let bounds = input.bounds()?.unwrap_or_default();
                self.bounds.extend(sources.map(|source| (source, bounds)));
                return Ok(());
            }
            (Input::Values(values), &[field]) => {
                self.fields.push((resource, item, field.clone(), numbers(values, field.ty.scalar)?));
                return Ok(());
            }
            (Input::Values(_), _) => {
                return Err("it has several fields; name one, as in `buffer.field`".to_owned());
            }
            (Input::Words(words), _) => Item::Buffer(words.clone().into()),
            (Input::Buffer(buffer), _) => Item::Buffer(buffer.clone()),
            (Input::Sampler(sampler), _)
                if sampler.bias.is_finite() && sampler.min_lod <= sampler.max_lod =>
            {
                Item::Sampler(*sampler)
            }
            (Input::Sampler(_), _) => {
                return Err("its bias must be finite, and `min_lod` at most `max_lod`".to_owned());
            }
            (Input::Image { size, samples, order, holes, levels, words }, _) => {
                let (Class::Texture(ty) | Class::Image(ty, _)) = resource.class else { return Ok(()) };
                if !(1..=3).contains(&size.len()) || levels.is_empty() == words.is_empty() {
                    return Err(
                        "an image needs one to three sizes, and either `levels` or `words`".to_owned()
                    );
                }
                let extent = Extent {
                    size: [0, 1, 2].map(|axis| size.get(axis).copied().unwrap_or(1)),
                    samples: samples.unwrap_or(1),
                    order: *order,
                    holes: *holes,
                };
                let mut all = words.clone();
                for level in levels {
                    all.push(numbers(level, ty.texel)?.iter().map(|number| number.bits as u32).collect());
                }
                match resource.class {
                    Class::Texture(_) if !levels.is_empty() && all[0].len() as u64 == extent.texels() => {
                        return Err("each texel in `levels` has four channels".to_owned());
                    }
                    Class::Texture(_) => Item::Texture(Arc::new(Texture::new(ty.shape, extent, all)?)),
                    _ => Item::Buffer(Buffer { extent: Some(extent), ..all.swap_remove(0).into() }),
                }
            }
        };
        self.items.insert((resource, item), whole);
        Ok(())
    }

    /// Whether an item is given whole, so that drawing it would be wasted.
    pub(super) fn replaces(&self, resource: Resource, item: u32) -> bool {
        [None, Some(item)].iter().any(|&item| self.items.contains_key(&(resource, item)))
    }

    /// Whether nothing in `inputs` that a fault could be blamed on was left to chance.
    pub fn cover(&self, inputs: &Inputs) -> bool {
        let buffers = inputs.buffers.iter().map(|(&resource, array)| (resource, array.items.len()));
        let textures = inputs.textures.iter().map(|(&resource, array)| (resource, array.items.len()));
        let is_whole = |(resource, items)| (0..items as u32).all(|item| self.replaces(resource, item));
        self.groups.is_some() && buffers.chain(textures).all(is_whole)
    }

    pub(super) fn overwrite(&self, inputs: &mut Inputs) {
        for (column, words) in &self.columns {
            inputs.columns.insert(*column, words.iter().copied().cycle().take(inputs.lanes.len()).collect());
        }
        for (resource, &(length, count)) in &self.arrays {
            inputs.buffers.get_mut(resource).into_iter().for_each(|array| resize(array, length, count));
            inputs.textures.get_mut(resource).into_iter().for_each(|array| resize(array, length, count));
            inputs.samplers.get_mut(resource).into_iter().for_each(|array| resize(array, length, count));
        }
        for ((resource, at), item) in &self.items {
            match item {
                Item::Buffer(buffer) => chosen(inputs.buffers.get_mut(resource), *at).fill(buffer.clone()),
                Item::Texture(texture) => {
                    chosen(inputs.textures.get_mut(resource), *at).fill(texture.clone())
                }
                Item::Sampler(sampler) => chosen(inputs.samplers.get_mut(resource), *at).fill(*sampler),
            }
        }
        for (resource, at, field, numbers) in &self.fields {
            for buffer in chosen(inputs.buffers.get_mut(resource), *at) {
                if let Some(open) = field.dimensions.iter().find(|dimension| dimension.length.is_none()) {
                    let inner: u32 =
                        field.dimensions.iter().filter_map(|dimension| dimension.length).product();
                    let elements = numbers.len().div_ceil(inner as usize * field.ty.width) as u32;
                    let end = field
                        .end(elements)
                        .max(u64::from(field.offset / open.stride + elements) * u64::from(open.stride));
                    buffer.bytes = end.min(lanesim_sim::limits::BUFFER_BYTES.into()) as u32;
                    let words = buffer.bytes.div_ceil(4) as usize;
                    buffer.words_mut().resize(words, 0);
                }
                let (bytes, words) = (buffer.bytes, buffer.words_mut());
                each_scalar(field, bytes, |element, component, byte| {
                    let number = numbers[(element as usize * field.ty.width + component) % numbers.len()];
                    write_number(words, byte, number);
                });
            }
        }
    }
}

fn resize<T: Clone>(array: &mut Descriptors<T>, length: u32, count: usize) {
    *array = Descriptors { length, items: array.items.iter().cycle().take(count).cloned().collect() };
}

/// One item of an array, which grows to have it, or else all of them.
fn chosen<T: Clone>(array: Option<&mut Descriptors<T>>, at: Option<u32>) -> &mut [T] {
    let Some(array) = array else { return &mut [] };
    let Some(at) = at else { return &mut array.items };
    if array.items.len() <= at as usize {
        resize(array, array.length.max(at + 1), at as usize + 1);
    }
    &mut array.items[at as usize..=at as usize]
}
