//! Lays textures and storage images out as Vulkan wants them.

use ash::vk::{self, FormatFeatureFlags as Features};
use lanesim_ir::{Format, ImageType, Shape};
use lanesim_sim::{Buffer, Extent, Texture};

use crate::job::Usage;
use crate::wire::{Image, Item, Shader};
use crate::{Error, Module};

fn vulkan_format(format: Format) -> vk::Format {
    macro_rules! table {
        ($($ours:ident $theirs:ident),+) => { match format { $(Format::$ours => vk::Format::$theirs),+ } };
    }
    table! {
        Rgba32f R32G32B32A32_SFLOAT, Rg32f R32G32_SFLOAT, R32f R32_SFLOAT,
        Rgba16f R16G16B16A16_SFLOAT, Rg16f R16G16_SFLOAT, R16f R16_SFLOAT, R11fG11fB10f B10G11R11_UFLOAT_PACK32,
        Rgba16 R16G16B16A16_UNORM, Rg16 R16G16_UNORM, R16 R16_UNORM,
        Rgba8 R8G8B8A8_UNORM, Rg8 R8G8_UNORM, R8 R8_UNORM, Rgb10A2 A2B10G10R10_UNORM_PACK32,
        Rgba16Snorm R16G16B16A16_SNORM, Rg16Snorm R16G16_SNORM, R16Snorm R16_SNORM,
        Rgba8Snorm R8G8B8A8_SNORM, Rg8Snorm R8G8_SNORM, R8Snorm R8_SNORM,
        Rgba32ui R32G32B32A32_UINT, Rg32ui R32G32_UINT, R32ui R32_UINT,
        Rgba16ui R16G16B16A16_UINT, Rg16ui R16G16_UINT, R16ui R16_UINT,
        Rgba8ui R8G8B8A8_UINT, Rg8ui R8G8_UINT, R8ui R8_UINT, Rgb10A2ui A2B10G10R10_UINT_PACK32,
        Rgba32i R32G32B32A32_SINT, Rg32i R32G32_SINT, R32i R32_SINT,
        Rgba16i R16G16B16A16_SINT, Rg16i R16G16_SINT, R16i R16_SINT,
        Rgba8i R8G8B8A8_SINT, Rg8i R8G8_SINT, R8i R8_SINT
    }
}

fn view_type(shape: Shape) -> Option<vk::ImageViewType> {
    Some(match shape {
        Shape::D1 => vk::ImageViewType::TYPE_1D,
        Shape::D1Array => vk::ImageViewType::TYPE_1D_ARRAY,
        Shape::D2 | Shape::Multisample => vk::ImageViewType::TYPE_2D,
        Shape::D2Array | Shape::MultisampleArray => vk::ImageViewType::TYPE_2D_ARRAY,
        Shape::D3 => vk::ImageViewType::TYPE_3D,
        Shape::Cube => vk::ImageViewType::CUBE,
        Shape::CubeArray => vk::ImageViewType::CUBE_ARRAY,
        Shape::Buffer => return None,
    })
}

/// Shaders that copy from a buffer of channels to a multisample image, and back. They take a workgroup for each
/// sample, in the order of the buffer.
fn copiers(
    shape: Shape,
    format: Format,
    Extent { size: [width, height, _], samples, .. }: Extent,
) -> Result<[Shader; 2], Error> {
    let (scalar, channels) = (format.scalar(), format.channel_bits().len());
    let layer = if shape.is_array() { ", %layer" } else { "" };
    let load = |at: usize| format!("%c{at} = load @words[%n][{}]\n", at.min(channels - 1));
    let store = |at: usize| format!("%c{at} = extract %texel, {at}\nstore @words[%n][{at}], %c{at}\n");
    let bodies = [
        (0..4).map(load).collect::<String>()
            + "%texel = vec %c0, %c1, %c2, %c3\nimage_store @image, %at, %texel, sample: %sample",
        "%texel = image_load @image, %at, sample: %sample\n".to_owned()
            + &(0..channels).map(store).collect::<String>(),
    ];
    let [fill, read] = bodies.map(|body| {
        let text = format!(
            "buffer @words : {scalar}[][{channels}] binding 0:0
             image @image : {shape} {scalar} format {format} binding 0:1
             compute(1) fn main() {{
               %id = builtin workgroup_id
               %x = extract %id, 0
               %y = extract %id, 1
               %slice = extract %id, 2
               %layer = div %slice, {samples}
               %sample = rem %slice, {samples}
               %at = vec %x, %y{layer}
               %rows = mul %slice, {height}
               %row = add %rows, %y
               %texels = mul %row, {width}
               %n = add %texels, %x
               {body}
             }}"
        );
        let program = lanesim_ir::text::parse("copier", &text)
            .map_err(|why| Error::Setup(why.render("copier", &text)))?;
        Ok::<_, Error>(Module::of(&program, false)?.shader())
    });
    Ok([fill?, read?])
}

/// An item of these levels' bytes.
fn item(
    shape: Shape,
    extent: Extent,
    levels: Vec<Vec<u8>>,
    format: vk::Format,
    features: Features,
) -> Result<Item, Error> {
    if shape.is_multisample() && extent.samples == 1 {
        return Err(Error::on_a_driver("a multisample image of one sample"));
    }
    let (mut bytes, mut places) = (Vec::new(), Vec::new());
    for (level, contents) in (0..).zip(levels) {
        let [x, y, z] = Texture::level_extent(shape, extent, level).size;
        // A copy of depth must start at a whole word.
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        places.push((bytes.len() as u64, [x, y, if shape == Shape::D3 { z } else { 1 }]));
        bytes.extend(contents);
    }
    let image = view_type(shape).map(|view_type| Image {
        view_type: view_type.as_raw(),
        layers: if shape == Shape::D3 { 1 } else { extent.size[2] },
        samples: extent.samples,
        levels: places,
        copiers: None,
    });
    Ok(Item { bytes, format: format.as_raw(), features: features.as_raw(), image })
}

fn with_copiers(mut item: Item, shape: Shape, format: Format, extent: Extent) -> Result<Item, Error> {
    if let Some(image) = item.image.as_mut().filter(|_| shape.is_multisample()) {
        image.copiers = Some(copiers(shape, format, extent)?);
        item.features |= Features::STORAGE_IMAGE.as_raw();
    }
    Ok(item)
}

pub(crate) fn texture(texture: &Texture, ty: ImageType, usage: Usage) -> Result<Item, Error> {
    let format = if texture.is_rgba8() { Format::Rgba8 } else { Format::widest(ty.texel) };
    let level = |words: &[u32]| -> Vec<u8> {
        let bytes: &[u8] = bytemuck::cast_slice(words);
        match (usage.is_compared, texture.is_rgba8()) {
            // Only a depth format can be compared. Red is the depth, and 16 bits hold 8 exactly.
            (true, true) => bytes.iter().step_by(4).flat_map(|&red| [red, red]).collect(),
            (true, false) => words.iter().step_by(4).flat_map(|red| red.to_le_bytes()).collect(),
            _ if ty.shape.is_multisample() => bytemuck::cast_slice(&format.unpack(bytes)).to_vec(),
            _ => bytes.to_vec(),
        }
    };
    let native = match (usage.is_compared, texture.is_rgba8()) {
        (true, true) => vk::Format::D16_UNORM,
        (true, false) => vk::Format::D32_SFLOAT,
        _ => vulkan_format(format),
    };
    let features = match ty.shape {
        Shape::Buffer => Features::UNIFORM_TEXEL_BUFFER,
        _ if usage.is_filtered && !usage.is_compared => Features::SAMPLED_IMAGE_FILTER_LINEAR,
        _ => Features::SAMPLED_IMAGE,
    };
    let item = item(ty.shape, texture.extent(), texture.levels().map(level).collect(), native, features)?;
    with_copiers(item, ty.shape, format, texture.extent())
}

/// A storage image, and the format that its bytes are packed in if they are not plain channels.
pub(crate) fn storage(
    buffer: &Buffer,
    ty: ImageType,
    format: Format,
    usage: Usage,
) -> Result<(Item, Option<Format>), Error> {
    let extent = buffer
        .extent
        .filter(|extent| extent.texels() * format.channel_bits().len() as u64 == buffer.words.len() as u64);
    let extent =
        extent.ok_or_else(|| Error::Setup("an image needs a size that its words fill".to_owned()))?;
    let packing = (!ty.shape.is_multisample()).then_some(format);
    let bytes = packing
        .map_or_else(|| bytemuck::cast_slice(&buffer.words).to_vec(), |format| format.pack(&buffer.words));
    let features = match (ty.shape, usage.is_atomic) {
        (Shape::Buffer, true) => Features::STORAGE_TEXEL_BUFFER_ATOMIC,
        (Shape::Buffer, false) => Features::STORAGE_TEXEL_BUFFER,
        (_, true) => Features::STORAGE_IMAGE_ATOMIC,
        (_, false) => Features::STORAGE_IMAGE,
    };
    let item = item(ty.shape, extent, vec![bytes], vulkan_format(format), features)?;
    Ok((with_copiers(item, ty.shape, format, extent)?, packing))
}
