//! Makes buffers, images and samplers, and copies their contents in and out.
//!
//! Each lives in the device's own memory, so that timings are fair, with a staging buffer that the host can reach.

use ash::vk::{
    self, BufferUsageFlags as BufferUsage, DescriptorType as Kind, ImageUsageFlags as ImageUsage,
    MemoryPropertyFlags as Memory,
};
use lanesim_sim::{AddressMode, Filter};

use super::dispatch::Pipeline;
use super::scope::{Scope, create};
use super::{Gpu, failed};
use crate::{Error, wire};

/// What a descriptor refers to. The handles that it has no use for are null.
#[derive(Clone, Copy, Default)]
pub(super) struct View {
    pub buffer: vk::Buffer,
    pub texels: vk::BufferView,
    pub image: vk::ImageView,
}

/// An item, on the device.
pub(super) struct Resident {
    pub view: View,
    staging: vk::Buffer,
    /// The staging buffer's memory, which stays mapped as long as the scope lasts.
    mapped: *mut u8,
    size: usize,
    route: Route,
}

/// How bytes get from the staging buffer to where a shader finds them.
enum Route {
    Buffer,
    Image { image: vk::Image, range: vk::ImageSubresourceRange, copier: Copier },
}

enum Copier {
    Commands(Vec<vk::BufferImageCopy>),
    Shaders([Pipeline; 2], [u32; 3]),
}

impl Scope<'_> {
    fn buffer(
        &mut self,
        size: usize,
        usage: BufferUsage,
        [needed, wanted]: [Memory; 2],
    ) -> Result<(vk::Buffer, vk::DeviceMemory), Error> {
        let usage = usage | BufferUsage::TRANSFER_SRC | BufferUsage::TRANSFER_DST;
        let buffer = create!(
            self,
            create_buffer,
            destroy_buffer,
            vk::BufferCreateInfo::default().size(size as u64).usage(usage)
        );
        let device = &self.gpu.device;
        // SAFETY: the buffer is this scope's.
        let memory =
            self.allocate(unsafe { device.get_buffer_memory_requirements(buffer) }, needed, wanted)?;
        // SAFETY: both are new, and the memory meets the buffer's requirements.
        unsafe { device.bind_buffer_memory(buffer, memory, 0) }.map_err(failed("vkBindBufferMemory"))?;
        Ok((buffer, memory))
    }

    pub fn resident(&mut self, item: &wire::Item, kind: Kind) -> Result<Resident, Error> {
        let (gpu, size, format) = (self.gpu, item.bytes.len(), vk::Format::from_raw(item.format));
        // SAFETY: the device is the instance's.
        let offered = unsafe { gpu.instance.get_physical_device_format_properties(gpu.physical, format) };
        let offered =
            if item.image.is_some() { offered.optimal_tiling_features } else { offered.buffer_features };
        let needed = vk::FormatFeatureFlags::from_raw(item.features);
        gpu.require(offered.contains(needed), || format!("{needed:?} for {format:?}"))?;

        let host = [Memory::HOST_VISIBLE | Memory::HOST_COHERENT, Memory::HOST_CACHED];
        let (staging, memory) = self.buffer(size, BufferUsage::STORAGE_BUFFER, host)?;
        // SAFETY: the memory is new and visible to the host.
        let mapped = unsafe { gpu.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()) };
        let mapped = mapped.map_err(failed("vkMapMemory"))?.cast::<u8>();
        // SAFETY: the mapping has at least `size` bytes, and nothing else uses it yet.
        unsafe { mapped.copy_from_nonoverlapping(item.bytes.as_ptr(), size) };
        let (view, route) = match &item.image {
            Some(image) => self.image(image, format, kind, staging)?,
            None => (self.device_buffer(size, format, kind)?, Route::Buffer),
        };
        Ok(Resident { view, staging, mapped, size, route })
    }

    fn device_buffer(&mut self, size: usize, format: vk::Format, kind: Kind) -> Result<View, Error> {
        let limits = &self.gpu.support.limits;
        let (usage, most) = match kind {
            Kind::UNIFORM_BUFFER => (BufferUsage::UNIFORM_BUFFER, limits.max_uniform_buffer_range),
            Kind::STORAGE_BUFFER => (BufferUsage::STORAGE_BUFFER, limits.max_storage_buffer_range),
            // A texel has at least one byte.
            Kind::UNIFORM_TEXEL_BUFFER => {
                (BufferUsage::UNIFORM_TEXEL_BUFFER, limits.max_texel_buffer_elements)
            }
            _ => (BufferUsage::STORAGE_TEXEL_BUFFER, limits.max_texel_buffer_elements),
        };
        self.gpu.at_most(size as u64, most, &format!("bytes in a {kind:?}"))?;
        let (buffer, _) = self.buffer(size, usage, [Memory::empty(), Memory::DEVICE_LOCAL])?;
        let mut view = View { buffer, ..View::default() };
        if format != vk::Format::UNDEFINED {
            let info =
                vk::BufferViewCreateInfo::default().buffer(buffer).format(format).range(vk::WHOLE_SIZE);
            view.texels = create!(self, create_buffer_view, destroy_buffer_view, info);
        }
        Ok(view)
    }

    fn image(
        &mut self,
        described: &wire::Image,
        format: vk::Format,
        kind: Kind,
        staging: vk::Buffer,
    ) -> Result<(View, Route), Error> {
        use vk::ImageViewType as Shape;
        let (gpu, shape) = (self.gpu, Shape::from_raw(described.view_type));
        let extent = |[width, height, depth]: [u32; 3]| vk::Extent3D { width, height, depth };
        let (size, levels, layers) = (described.levels[0].1, described.levels.len() as u32, described.layers);
        let is_cube = matches!(shape, Shape::CUBE | Shape::CUBE_ARRAY);
        let usage = if kind == Kind::STORAGE_IMAGE { ImageUsage::STORAGE } else { ImageUsage::SAMPLED };
        let copying = if described.copiers.is_some() {
            ImageUsage::STORAGE
        } else {
            ImageUsage::TRANSFER_SRC | ImageUsage::TRANSFER_DST
        };
        let info = vk::ImageCreateInfo::default()
            .flags(if is_cube {
                vk::ImageCreateFlags::CUBE_COMPATIBLE
            } else {
                vk::ImageCreateFlags::empty()
            })
            .image_type(match shape {
                Shape::TYPE_1D | Shape::TYPE_1D_ARRAY => vk::ImageType::TYPE_1D,
                Shape::TYPE_3D => vk::ImageType::TYPE_3D,
                _ => vk::ImageType::TYPE_2D,
            })
            .format(format)
            .extent(extent(size))
            .mip_levels(levels)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::from_raw(described.samples))
            .usage(usage | copying);
        // SAFETY: the device is the instance's.
        let most = unsafe {
            gpu.instance.get_physical_device_image_format_properties(
                gpu.physical,
                format,
                info.image_type,
                info.tiling,
                info.usage,
                info.flags,
            )
        };
        let fits = most.is_ok_and(|most| {
            let vk::Extent3D { width, height, depth } = most.max_extent;
            size.iter().zip([width, height, depth]).all(|(&size, most)| size <= most)
                && layers <= most.max_array_layers
                && described.samples.is_power_of_two()
                && most.sample_counts.contains(info.samples)
        });
        gpu.require(fits && (shape != Shape::CUBE_ARRAY || gpu.support.core.image_cube_array != 0), || {
            format!(
                "a {shape:?} {format:?} image of size {size:?}, {layers} layers and {} samples",
                described.samples
            )
        })?;
        let image = create!(self, create_image, destroy_image, info);
        // SAFETY: the image is this scope's.
        let memory = self.allocate(
            unsafe { gpu.device.get_image_memory_requirements(image) },
            Memory::empty(),
            Memory::DEVICE_LOCAL,
        )?;
        // SAFETY: both are new, and the memory meets the image's requirements.
        unsafe { gpu.device.bind_image_memory(image, memory, 0) }.map_err(failed("vkBindImageMemory"))?;

        let is_depth = matches!(format, vk::Format::D16_UNORM | vk::Format::D32_SFLOAT);
        let aspect = if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
        let range =
            vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(levels).layer_count(layers);
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(shape)
            .format(format)
            .subresource_range(range);
        let view =
            View { image: create!(self, create_image_view, destroy_image_view, info), ..View::default() };
        let copier = match &described.copiers {
            Some([fill, read]) => {
                let views = [
                    (Kind::STORAGE_BUFFER, View { buffer: staging, ..View::default() }),
                    (Kind::STORAGE_IMAGE, view),
                ];
                Copier::Shaders(
                    [self.copier(fill, views)?, self.copier(read, views)?],
                    [size[0], size[1], layers * described.samples],
                )
            }
            None => {
                let copy = |(level, &(offset, size))| {
                    let layers = vk::ImageSubresourceLayers::default()
                        .aspect_mask(aspect)
                        .mip_level(level)
                        .layer_count(layers);
                    vk::BufferImageCopy::default()
                        .buffer_offset(offset)
                        .image_subresource(layers)
                        .image_extent(extent(size))
                };
                Copier::Commands((0..).zip(&described.levels).map(copy).collect())
            }
        };
        Ok((view, Route::Image { image, range, copier }))
    }

    pub fn sampler(
        &mut self,
        &wire::Sampler { state, compares, is_integer }: &wire::Sampler,
    ) -> Result<vk::Sampler, Error> {
        let (gpu, most_bias) = (self.gpu, self.gpu.support.limits.max_sampler_lod_bias);
        let mirrors = state.address.contains(&AddressMode::MirrorClampToEdge);
        gpu.require(gpu.support.has_mirror_clamp || !mirrors, || "samplerMirrorClampToEdge".to_owned())?;
        gpu.require(state.bias.abs() <= most_bias, || format!("a sampler's bias beyond {most_bias}"))?;
        gpu.require(state.min_lod <= state.max_lod, || {
            "a sampler whose min_lod is above its max_lod".to_owned()
        })?;
        // The simulator's enumerations are in Vulkan's order. Each border colour has a float and an integer form.
        let filter = |filter| i32::from(filter == Filter::Linear && !is_integer);
        let [u, v, w] = state.address.map(|mode| vk::SamplerAddressMode::from_raw(mode as i32));
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::from_raw(filter(state.mag)))
            .min_filter(vk::Filter::from_raw(filter(state.min)))
            .mipmap_mode(vk::SamplerMipmapMode::from_raw(filter(state.mip)))
            .address_mode_u(u)
            .address_mode_v(v)
            .address_mode_w(w)
            .border_color(vk::BorderColor::from_raw(2 * state.border as i32 + i32::from(is_integer)))
            .compare_enable(compares)
            .compare_op(vk::CompareOp::from_raw(state.compare as i32))
            .mip_lod_bias(state.bias)
            .min_lod(state.min_lod)
            .max_lod(state.max_lod);
        Ok(create!(self, create_sampler, destroy_sampler, info))
    }
}

impl Resident {
    /// Records a copy from the staging buffer.
    pub fn upload(&self, gpu: &Gpu, commands: vk::CommandBuffer) {
        let Route::Image { image, range, copier } = &self.route else {
            return self.copy(gpu, commands, [self.staging, self.view.buffer]);
        };
        let barrier = vk::ImageMemoryBarrier::default()
            .dst_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .new_layout(vk::ImageLayout::GENERAL)
            .image(*image)
            .subresource_range(*range);
        gpu.barrier(commands, &[barrier]);
        match copier {
            // SAFETY: the regions are the image's levels, which lie in the staging buffer.
            Copier::Commands(regions) => unsafe {
                gpu.device.cmd_copy_buffer_to_image(
                    commands,
                    self.staging,
                    *image,
                    vk::ImageLayout::GENERAL,
                    regions,
                );
            },
            Copier::Shaders([fill, _], groups) => fill.dispatch(gpu, commands, &[], *groups),
        }
    }

    /// Records a copy back to it.
    pub fn download(&self, gpu: &Gpu, commands: vk::CommandBuffer) {
        match &self.route {
            Route::Buffer => self.copy(gpu, commands, [self.view.buffer, self.staging]),
            // SAFETY: as for the upload, which has set the layout.
            Route::Image { image, copier: Copier::Commands(regions), .. } => unsafe {
                gpu.device.cmd_copy_image_to_buffer(
                    commands,
                    *image,
                    vk::ImageLayout::GENERAL,
                    self.staging,
                    regions,
                );
            },
            Route::Image { copier: Copier::Shaders([_, read], groups), .. } => {
                read.dispatch(gpu, commands, &[], *groups)
            }
        }
    }

    fn copy(&self, gpu: &Gpu, commands: vk::CommandBuffer, [from, to]: [vk::Buffer; 2]) {
        // SAFETY: both buffers have this size, and may be copied either way.
        unsafe {
            gpu.device.cmd_copy_buffer(
                commands,
                from,
                to,
                &[vk::BufferCopy::default().size(self.size as u64)],
            )
        };
    }

    /// What is in the staging buffer. `_scope` is the one that made this.
    pub fn bytes(&self, _scope: &Scope<'_>) -> Vec<u8> {
        // SAFETY: the scope keeps the mapping alive, all of it has been written, and the device is idle.
        unsafe { std::slice::from_raw_parts(self.mapped, self.size) }.to_vec()
    }
}
