//! Textures and samplers, as data.

use lanesim_ir::Shape;
use ndarray::Array4;
use serde::{Deserialize, Serialize};

use crate::{Extent, limits};

/// An image with its mip levels.
#[derive(Clone, Debug, PartialEq)]
pub struct Texture {
    shape: Shape,
    extent: Extent,
    /// Each is indexed by slice, row, column and word. A multisample texture has a slice for each sample.
    levels: Vec<Array4<u32>>,
}

impl Texture {
    /// A texture of these levels' words, in the order of [`Buffer`](crate::Buffer). A texel is either four
    /// words, one for each channel, or one word of RGBA8 with red in the low byte; the sizes tell which.
    pub fn new(shape: Shape, extent: Extent, levels: Vec<Vec<u32>>) -> Result<Self, String> {
        let [width, height, depth] = extent.size;
        if extent.texels() == 0 || levels.is_empty() {
            return Err("a texture needs at least one texel".to_owned());
        }
        if extent.texels() > limits::TEXELS || width.max(height).max(depth) > limits::IMAGE_SIZE {
            return Err(format!(
                "a texture has at most {} texels, {} a side",
                limits::TEXELS,
                limits::IMAGE_SIZE
            ));
        }
        let (has_rows, has_slices) = (shape.axes() > 1, shape.axes() > 2 || shape.is_array());
        if (height > 1 && !has_rows)
            || (depth > 1 && !has_slices)
            || (extent.samples > 1 && !shape.is_multisample())
        {
            return Err(format!(
                "a {shape} texture cannot be {width}x{height}x{depth} with {} samples",
                extent.samples
            ));
        }
        if shape.is_cube() && (width != height || depth % 6 != 0) {
            return Err("a cube has six square faces".to_owned());
        }
        let most = Self::full_chain(shape, extent);
        if levels.len() > most as usize {
            return Err(format!("a {width}x{height} {shape} texture has at most {most} levels"));
        }
        let words = if levels[0].len() as u64 == extent.texels() { 1 } else { 4 };
        let levels = (0..).zip(levels).map(|(level, data)| {
            let Extent { size: [x, y, z], samples, .. } = Self::level_extent(shape, extent, level);
            let found = data.len();
            Array4::from_shape_vec([z * samples, y, x, words].map(|size| size as usize), data).map_err(|_| {
                format!("level {level} has {} texels, which {found} words do not fill", x * y * z * samples)
            })
        });
        Ok(Self { shape, extent, levels: levels.collect::<Result<_, _>>()? })
    }

    /// How many levels it takes to get down to one texel.
    pub fn full_chain(shape: Shape, Extent { size: [x, y, z], .. }: Extent) -> u32 {
        let largest = x.max(y).max(if shape == Shape::D3 { z } else { 1 });
        if shape.is_filterable() { largest.ilog2() + 1 } else { 1 }
    }

    /// The size of one level.
    pub fn level_extent(shape: Shape, base: Extent, level: u32) -> Extent {
        let [x, y, z] = base.size;
        let halved = |size: u32| size.unbounded_shr(level).max(1);
        Extent { size: [halved(x), halved(y), if shape == Shape::D3 { halved(z) } else { z }], ..base }
    }

    /// How its texels are arranged.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The size of its base level.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The words of each level.
    pub fn levels(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.levels.iter().map(|level| level.as_slice().expect("levels are built in the standard layout"))
    }

    /// Whether a texel is one word of RGBA8.
    pub fn is_rgba8(&self) -> bool {
        self.levels[0].dim().3 == 1
    }

    /// A texel's four channels, as a shader reads them. `z` counts samples too.
    pub fn texel(&self, level: u32, [x, y, z]: [u32; 3]) -> Option<[u32; 4]> {
        let level = self.levels.get(level as usize)?;
        let word = |index| level.get([z as usize, y as usize, x as usize, index]).copied();
        if self.is_rgba8() {
            word(0).map(unpack_rgba8)
        } else {
            Some([word(0)?, word(1)?, word(2)?, word(3)?])
        }
    }
}

/// The bits of the four floats that a word of RGBA8 stands for.
#[inline(always)]
pub(crate) fn unpack_rgba8(word: u32) -> [u32; 4] {
    word.to_le_bytes().map(|byte| (f32::from(byte) / 255.0).to_bits())
}

/// How texels, or mip levels, are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    /// The nearest is taken.
    Nearest,
    /// Neighbours are weighted by distance.
    Linear,
}

/// What lies beyond a texture's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressMode {
    /// The texture again.
    Repeat,
    /// The texture again, mirrored every other time.
    MirroredRepeat,
    /// The texel at the edge.
    ClampToEdge,
    /// The border colour.
    ClampToBorder,
    /// One mirror image below zero, then the texel at the edge.
    MirrorClampToEdge,
}

/// The colour of [`AddressMode::ClampToBorder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Border {
    /// 0, 0, 0, 0.
    TransparentBlack,
    /// 0, 0, 0, 1.
    OpaqueBlack,
    /// 1, 1, 1, 1.
    OpaqueWhite,
}

/// How a depth reference is compared with a texel. As in Vulkan, the value has a bit for each of less, equal
/// and greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

/// A sampler. The default is trilinear and repeats. Integer textures ignore its filters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampler {
    /// The filter at a level of detail of 0 or less.
    pub mag: Filter,
    /// The filter above that.
    pub min: Filter,
    /// The filter between levels.
    pub mip: Filter,
    /// The address mode along each axis.
    pub address: [AddressMode; 3],
    /// The border colour.
    pub border: Border,
    /// The comparison, for accesses that have a reference.
    pub compare: Comparison,
    /// Added to every level of detail.
    pub bias: f32,
    /// The least level of detail.
    pub min_lod: f32,
    /// The greatest.
    pub max_lod: f32,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            mag: Filter::Linear,
            min: Filter::Linear,
            mip: Filter::Linear,
            address: [AddressMode::Repeat; 3],
            border: Border::TransparentBlack,
            compare: Comparison::LessOrEqual,
            bias: 0.0,
            min_lod: 0.0,
            max_lod: 1000.0,
        }
    }
}
