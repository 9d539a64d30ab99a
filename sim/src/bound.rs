//! Inputs, checked against what a program uses and laid out for its steps.
//!
//! What the program only reads is borrowed. What it writes is copied, so that inputs serve any number of runs, or
//! else taken.

use std::sync::Arc;

use lanesim_ir::Program;

use crate::cells::Writable;
use crate::code::{Code, Property, Use};
use crate::{Buffer, Class, Column, Extent, Inputs, Sampler, Texture, limits};

/// Why a program cannot be run on some inputs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BindError {
    /// The subgroup size is not one that Vulkan allows.
    #[error("a subgroup size is a power of two from 1 to {most}, not {0}", most = limits::SUBGROUP_SIZE)]
    SubgroupSize(u32),
    /// A kernel's payload is laid out for other subgroup sizes.
    #[error("this kernel's payload is laid out for subgroup sizes {0:?}, not {1}")]
    PayloadWidth(Vec<u32>, u32),
    /// The run is too large.
    #[error("a run has at most {most} invocations, not {found}")]
    Invocations {
        /// How many were asked for.
        found: u64,
        /// The limit.
        most: u64,
    },
    /// A resource is missing or malformed.
    #[error("`@{name}`: {why}")]
    Resource {
        /// Its declaration.
        name: String,
        /// What is wrong.
        why: String,
    },
    /// The resources that the program writes are too large.
    #[error("a run may write resources of at most {most} bytes in all, not {0}", most = limits::WRITTEN_BYTES)]
    Written(u64),
    /// An input of a graphics stage is missing or has the wrong length.
    #[error("{0:?} needs one word for each lane")]
    Column(Column),
}

/// The items of some memory.
pub(crate) enum Storage<'a> {
    Fixed(Vec<&'a [u32]>),
    Writable(Vec<Writable>),
}

/// An array of textures.
pub(crate) struct Textures<'a> {
    pub items: &'a [Arc<Texture>],
    /// Each item's size and number of levels, or just one entry if they are all alike.
    pub layouts: Vec<[u32; 4]>,
    /// The words of level `l` of item `i`, at `i << LEVEL_BITS | l`, and whether they are RGBA8.
    pub levels: Vec<(&'a [u32], bool)>,
    pub all_rgba8: bool,
}

pub(crate) enum Items<'a> {
    Memory(Storage<'a>),
    Textures(Textures<'a>),
    /// Just one if they are all alike.
    Samplers(&'a [Sampler]),
}

/// What a run's steps read and write outside their batch.
pub(crate) struct Bound<'a> {
    /// One for each of the code's resources.
    pub resources: Vec<Items<'a>>,
    /// Their lengths and numbers of items.
    pub counts: Vec<(u32, usize)>,
    /// One for each of the code's tables; with a single entry if all would be alike.
    pub tables: Vec<Vec<u32>>,
    pub inputs: Storage<'a>,
    pub outputs: Storage<'a>,
}

/// The first entry alone, if all are alike.
fn collapse<T: PartialEq>(entries: &[T]) -> &[T] {
    if entries.iter().all(|entry| *entry == entries[0]) { &entries[..1] } else { entries }
}

impl<'a> Textures<'a> {
    pub const LEVEL_BITS: u32 = (limits::IMAGE_SIZE.ilog2() + 1).next_power_of_two().ilog2();

    fn new(items: &'a [Arc<Texture>]) -> Self {
        let layout = |texture: &Arc<Texture>| {
            let [x, y, z] = texture.extent().size;
            [x, y, z, texture.levels().len() as u32]
        };
        let mut levels = vec![(&[][..], false); items.len() << Self::LEVEL_BITS];
        for (texture, slots) in items.iter().zip(levels.chunks_mut(1 << Self::LEVEL_BITS)) {
            slots
                .iter_mut()
                .zip(texture.levels())
                .for_each(|(slot, words)| *slot = (words, texture.is_rgba8()));
        }
        let layouts = collapse(&items.iter().map(layout).collect::<Vec<_>>()).to_vec();
        Self { items, layouts, levels, all_rgba8: items.iter().all(|texture| texture.is_rgba8()) }
    }
}

/// For each of the code's resources, the items that a run will write.
pub(crate) type Written = Vec<Option<Vec<Writable>>>;

impl<'a> Bound<'a> {
    /// `inputs` have passed [`check`].
    pub fn new(
        program: &Program,
        code: &Code,
        inputs: &'a Inputs,
        written: Written,
    ) -> Result<Self, BindError> {
        let lanes = if program.stage.has_workgroups() { 0 } else { inputs.lanes.len() };
        let column = |column: &Column| match inputs.columns.get(column) {
            Some(words) if words.len() == lanes => Ok(words.as_slice()),
            _ => Err(BindError::Column(*column)),
        };
        let items = |(&Use { resource, .. }, written): (&Use, Option<_>)| match (resource.class, written) {
            (Class::Sampler, _) => Items::Samplers(collapse(&inputs.samplers[&resource].items)),
            (Class::Texture(_), _) => Items::Textures(Textures::new(&inputs.textures[&resource].items)),
            (_, Some(items)) => Items::Memory(Storage::Writable(items)),
            (_, None) => {
                let items = inputs.buffers[&resource].items.iter();
                Items::Memory(Storage::Fixed(items.map(|buffer| buffer.words.as_slice()).collect()))
            }
        };
        Ok(Self {
            resources: code.resources.iter().zip(written).map(items).collect(),
            counts: code.resources.iter().filter_map(|used| inputs.counts(used.resource)).collect(),
            tables: code.tables.iter().map(|&(at, what)| table(&code.resources[at], what, inputs)).collect(),
            inputs: Storage::Fixed(code.columns.iter().map(column).collect::<Result<_, _>>()?),
            outputs: Storage::Writable(code.outputs.iter().map(|_| Writable::undefined(lanes)).collect()),
        })
    }
}

pub(crate) fn copy_written(code: &Code, inputs: &Inputs) -> Written {
    let copy = |buffer: &Buffer| Writable::new(buffer.words.to_vec());
    let items = |used: &Use| {
        Some(inputs.buffers.get(&used.resource).filter(|_| used.written)?.items.iter().map(copy).collect())
    };
    code.resources.iter().map(items).collect()
}

pub(crate) fn take_written(code: &Code, inputs: &mut Inputs) -> Written {
    let take = |buffer: &mut Buffer| Writable::new(Arc::unwrap_or_clone(std::mem::take(&mut buffer.words)));
    let items = |used: &Use| {
        Some(
            inputs
                .buffers
                .get_mut(&used.resource)
                .filter(|_| used.written)?
                .items
                .iter_mut()
                .map(take)
                .collect(),
        )
    };
    code.resources.iter().map(items).collect()
}

/// Checks that the inputs have each resource that the code uses, in the form that it needs.
pub(crate) fn check(code: &Code, inputs: &Inputs) -> Result<(), BindError> {
    for used in &code.resources {
        check_resource(used, inputs).map_err(|why| BindError::Resource { name: used.name.clone(), why })?;
    }
    let written = code.resources.iter().filter(|used| used.written);
    let items = written.filter_map(|used| inputs.buffers.get(&used.resource)).flat_map(|array| &array.items);
    let bytes = items.map(|buffer| 4 * buffer.words.len() as u64).sum();
    if bytes <= limits::WRITTEN_BYTES { Ok(()) } else { Err(BindError::Written(bytes)) }
}

fn check_resource(used: &Use, inputs: &Inputs) -> Result<(), String> {
    let resource = used.resource;
    let (_, items) =
        inputs.counts(resource).ok_or_else(|| format!("nothing is bound at {}", resource.binding))?;
    if items < used.items as usize {
        return Err(format!("it needs {} elements, and {items} are bound", used.items));
    }
    match resource.class {
        Class::Sampler => Ok(()),
        Class::Texture(ty) => inputs.textures[&resource].items.iter().try_for_each(|texture| {
            if !ty.texel.is_float() && texture.is_rgba8() {
                Err(format!("RGBA8 texels cannot be read as {}", ty.texel))
            } else if texture.shape() != ty.shape {
                Err(format!("it needs {} textures, not {}", ty.shape, texture.shape()))
            } else {
                Ok(())
            }
        }),
        Class::Buffer | Class::Uniform | Class::Image(..) => {
            inputs.buffers[&resource].items.iter().try_for_each(|buffer| check_buffer(resource.class, buffer))
        }
    }
}

fn check_buffer(class: Class, buffer: &Buffer) -> Result<(), String> {
    let words = buffer.words.len() as u64;
    if words * 4 > limits::BUFFER_BYTES.into() {
        return Err(format!("a buffer has at most {} bytes", limits::BUFFER_BYTES));
    }
    let expected = match (class, buffer.extent) {
        (Class::Image(..), None) => return Err("an image needs a size".to_owned()),
        (Class::Image(_, format), Some(extent)) => {
            extent.texels().saturating_mul(format.channel_bits().len() as u64)
        }
        _ => buffer.bytes.div_ceil(4).into(),
    };
    if words == expected {
        Ok(())
    } else {
        Err(format!("its size takes {expected} words, and it has {words}"))
    }
}

fn table(used: &Use, property: Property, inputs: &Inputs) -> Vec<u32> {
    let entry = |bytes, extent: Option<Extent>, levels| match property {
        Property::Bytes => bytes,
        Property::Size(axis) => extent.map_or(0, |extent| extent.size[axis]),
        Property::Samples => extent.map_or(0, |extent| extent.samples),
        Property::Levels => levels,
        Property::ChannelOrder => extent.map_or(0, |extent| extent.order.code()),
        Property::Holes => extent.map_or(0, |extent| extent.holes),
    };
    let entries: Vec<u32> = match inputs.textures.get(&used.resource) {
        Some(textures) => {
            textures.items.iter().map(|t| entry(0, Some(t.extent()), t.levels().len() as u32)).collect()
        }
        None => inputs.buffers[&used.resource].items.iter().map(|b| entry(b.bytes, b.extent, 1)).collect(),
    };
    collapse(&entries).to_vec()
}
