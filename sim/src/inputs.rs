//! Everything that the host gives a run: how many invocations there are, their inputs, and the resources.
//!
//! Inputs are keyed by binding and slot, never by declaration, so one set serves any two programs.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanesim_ir::{Binding, Builtin, ChannelOrder, Format, GlobalData, GlobalKind, ImageType, Memory, Space};

use crate::{Sampler, Texture};

/// What kind of thing a descriptor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// A storage buffer, or what device addresses point into.
    Buffer,
    /// A uniform buffer, or the push constants.
    Uniform,
    /// A texture.
    Texture(ImageType),
    /// A sampler.
    Sampler,
    /// A storage image.
    Image(ImageType, Format),
}

/// An array of descriptors. Declarations of one class at one binding are the same resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    /// Where it is bound.
    pub binding: Binding,
    /// What it holds.
    pub class: Class,
}

impl Resource {
    /// The resource behind a declaration; for a combined one, its texture.
    pub fn of(global: &GlobalData) -> Option<Self> {
        let class = match global.kind {
            GlobalKind::Memory(Memory { space: Space::Uniform | Space::Push, .. }) => Class::Uniform,
            GlobalKind::Memory(_) => Class::Buffer,
            GlobalKind::Texture(ty) | GlobalKind::Combined(ty) => Class::Texture(ty),
            GlobalKind::Sampler => Class::Sampler,
            GlobalKind::Image(ty, format) => Class::Image(ty, format.unwrap_or(Format::widest(ty.texel))),
            GlobalKind::Input(_) | GlobalKind::Output(_) => return None,
        };
        Some(Self { binding: global.binding?, class })
    }

    /// The samplers behind a declaration.
    pub fn sampler_of(global: &GlobalData) -> Option<Self> {
        let samples = matches!(global.kind, GlobalKind::Sampler | GlobalKind::Combined(_));
        Some(Self { binding: global.binding.filter(|_| samples)?, class: Class::Sampler })
    }
}

/// The contents of an array of descriptors.
#[derive(Clone, Debug, PartialEq)]
pub struct Descriptors<T> {
    /// How many elements it has, where the program does not declare that.
    pub length: u32,
    /// Element `i` is `items[i % items.len()]`, so that a huge heap costs little.
    pub items: Vec<T>,
}

impl<T> From<Vec<T>> for Descriptors<T> {
    fn from(items: Vec<T>) -> Self {
        Self { length: items.len() as u32, items }
    }
}

/// The size of an image's base level, and how it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// Width, height, and depth or layers. A cube takes six layers. An axis that the shape lacks is 1.
    pub size: [u32; 3],
    /// Samples in each texel.
    pub samples: u32,
    /// The order of its channels. Texels are always given as red, green, blue and alpha.
    pub order: ChannelOrder,
    /// The texels that `sparse_load` finds without memory: bit `n` for each whose number is `n` modulo 32.
    pub holes: u32,
}

impl Extent {
    /// An RGBA image with no holes.
    pub const fn new(size: [u32; 3], samples: u32) -> Self {
        Self { size, samples, order: ChannelOrder::Rgba, holes: 0 }
    }

    /// How many texels there are, counting each sample as one.
    pub fn texels(self) -> u64 {
        self.size.iter().fold(self.samples.into(), |count: u64, &size| count.saturating_mul(size.into()))
    }
}

/// A buffer or a storage image.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    /// Its bytes, little-endian, padded to a whole word. An image has a word for each channel of its format,
    /// holding the value that a shader reads; x varies fastest, then y, then the sample, then z. Clones share them.
    pub words: Arc<Vec<u32>>,
    /// Its size without the padding.
    pub bytes: u32,
    /// The size of an image.
    pub extent: Option<Extent>,
}

impl Buffer {
    /// A buffer of these bytes.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        Self { bytes: bytes.len() as u32, ..bytes.chunks(4).map(word).collect::<Vec<_>>().into() }
    }

    /// Its words.
    pub fn into_words(self) -> Vec<u32> {
        Arc::unwrap_or_clone(self.words)
    }

    /// Its words, copied first if a clone shares them.
    pub fn words_mut(&mut self) -> &mut Vec<u32> {
        Arc::make_mut(&mut self.words)
    }
}

impl From<Vec<u32>> for Buffer {
    fn from(words: Vec<u32>) -> Self {
        Self { bytes: words.len() as u32 * 4, words: Arc::new(words), extent: None }
    }
}

/// The device address of an item of the resource at [`Binding::Addresses`]. No item is at address 0.
pub const fn device_address(item: u32) -> u64 {
    (item as u64 + 1) << 32
}

/// One word that each invocation of a graphics stage is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Column {
    /// A slot of the input interface.
    Slot(u32),
    /// A component of a built-in that comes from the pipeline. A `bool` is 0 or 1.
    Builtin(Builtin, u32),
}

impl Column {
    /// Whether the host supplies a built-in. The engine works out the others.
    pub fn supplies(builtin: Builtin) -> bool {
        !builtin.exists_in(lanesim_ir::Stage::Kernel) && builtin != Builtin::Helper
    }
}

/// What occupies a lane of a graphics stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// An invocation.
    Live,
    /// A helper invocation, which runs only for its quad's sake.
    Helper,
    /// Nothing: the subgroup is partial.
    Absent,
}

/// The inputs of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Inputs {
    /// In a stage with workgroups: how many there are along each axis.
    pub groups: [u32; 3],
    /// In a graphics stage: each lane, subgroup after subgroup. Lanes `4k` to `4k + 3` are a quad.
    pub lanes: Vec<Presence>,
    /// In a graphics stage: a word for each of `lanes`.
    pub columns: BTreeMap<Column, Vec<u32>>,
    /// Buffers and storage images.
    pub buffers: BTreeMap<Resource, Descriptors<Buffer>>,
    /// Textures.
    pub textures: BTreeMap<Resource, Descriptors<Arc<Texture>>>,
    /// Samplers.
    pub samplers: BTreeMap<Resource, Descriptors<Sampler>>,
}

/// One workgroup, and nothing bound.
impl Default for Inputs {
    fn default() -> Self {
        Self {
            groups: [1; 3],
            lanes: Vec::new(),
            columns: BTreeMap::new(),
            buffers: BTreeMap::new(),
            textures: BTreeMap::new(),
            samplers: BTreeMap::new(),
        }
    }
}

impl Inputs {
    /// A resource's length and how many items it has.
    pub fn counts(&self, resource: Resource) -> Option<(u32, usize)> {
        match resource.class {
            Class::Buffer | Class::Uniform | Class::Image(..) => {
                self.buffers.get(&resource).map(|d| (d.length, d.items.len()))
            }
            Class::Texture(_) => self.textures.get(&resource).map(|d| (d.length, d.items.len())),
            Class::Sampler => self.samplers.get(&resource).map(|d| (d.length, d.items.len())),
        }
    }
}
