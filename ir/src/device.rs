//! The choices that Vulkan leaves to an implementation, as plain data.
//!
//! A device lives beside the IR because passes and the engine both need it, and neither sees the other.

use serde::{Deserialize, Serialize};

use crate::{GlobalKind, InstData, Op, Operand, Program, Role, Space};

keywords! {
    /// A kind of operand that hardware may need to be the same in every lane.
    pub enum HandleKind "kind of handle" {
        UniformBuffer "uniform-buffer",
        StorageBuffer "storage-buffer",
        /// The buffer of a size query.
        BufferSize "buffer-size",
        Texture "texture",
        Sampler "sampler",
        TexelOffset "texel-offset",
        Image "image",
    }
}

impl Program {
    /// The operands of `inst` that a device may need to be uniform: each one's position and kind.
    pub fn handle_operands<'a>(
        &'a self,
        inst: &'a InstData,
    ) -> impl Iterator<Item = (usize, HandleKind)> + 'a {
        let params = inst.op.info().params.iter().zip(&inst.operands).enumerate();
        params.filter_map(move |(position, (param, operand))| {
            let kind = match (param.role, operand) {
                (Role::Offset, Operand::Value(_)) => HandleKind::TexelOffset,
                (Role::Sampler, _) => HandleKind::Sampler,
                (Role::Conversion, _) => HandleKind::Image,
                _ => match &self[operand.handle()?.global].kind {
                    GlobalKind::Memory(_) if inst.op == Op::BufferSize => HandleKind::BufferSize,
                    GlobalKind::Memory(memory) if memory.space == Space::Uniform => HandleKind::UniformBuffer,
                    GlobalKind::Memory(memory) if memory.space == Space::Storage => HandleKind::StorageBuffer,
                    GlobalKind::Texture(_) | GlobalKind::Combined(_) => HandleKind::Texture,
                    GlobalKind::Image(..) => HandleKind::Image,
                    _ => return None,
                },
            };
            Some((position, kind))
        })
    }
}

/// A set of a handle's channels: bit `n` for channel `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Channels(pub u32);

impl Channels {
    /// Every channel.
    pub const ALL: Self = Self(u32::MAX);
    /// No channel.
    pub const NONE: Self = Self(0);

    /// Whether `channel` is in the set.
    pub const fn contains(self, channel: usize) -> bool {
        channel < 32 && self.0 >> channel & 1 != 0
    }
}

/// How far one kind of handle may differ among the active lanes of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    /// It may differ freely.
    Any,
    /// It may differ if the access is marked non-uniform.
    IfMarked,
    /// It may never differ.
    Uniform,
    /// These channels may never differ; the others may.
    UniformChannels(Channels),
}

impl Sharing {
    /// The channels that must be uniform in an access with or without a mark.
    pub const fn uniform_channels(self, marked: bool) -> Channels {
        match self {
            Self::Any => Channels::NONE,
            Self::IfMarked if marked => Channels::NONE,
            Self::IfMarked | Self::Uniform => Channels::ALL,
            Self::UniformChannels(channels) => channels,
        }
    }
}

/// The rules that a program runs under. The default is Vulkan's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    /// The descriptor of a uniform buffer.
    pub uniform_buffer: Sharing,
    /// The descriptor of a storage buffer that is loaded, stored or updated atomically.
    pub storage_buffer: Sharing,
    /// The descriptor of a storage buffer whose size is asked.
    pub buffer_size: Sharing,
    /// The descriptor of a texture.
    pub texture: Sharing,
    /// The descriptor of a sampler.
    pub sampler: Sharing,
    /// The texel offset of a sample, gather or fetch. An offset carries no mark.
    pub texel_offset: Sharing,
    /// The descriptor of a storage image, or the conversion of a framebuffer load.
    pub image: Sharing,
    /// Whether a kernel has its arguments and its work-item queries from the thread payload alone.
    pub payload_only: bool,
    /// Whether implicit LOD is defined when the texture or sampler differs within a quad.
    pub quad_divergent_implicit_lod: bool,
    /// Whether a texel outside its image reads as zero and ignores writes, instead of faulting.
    pub robust_image_access: bool,
    /// Whether lanes that leave a loop in different turns run the code before their exit together, after the loop.
    /// A program that declares maximal reconvergence is spared this, and the next.
    pub early_reconvergence: bool,
    /// Whether helper lanes give nothing to subgroup operations, other than those on quads.
    pub helpers_sit_out: bool,
    /// Whether a kernel's `sqrt` and `rsqrt` have a shader's domains, instead of OpenCL's NaNs and infinities.
    pub native_roots: bool,
    /// Whether a kernel's BGRA buffer images are bound as RGBA, so that reads and writes swap red and blue.
    pub bgra_buffers_as_rgba: bool,
}

impl Device {
    /// The names that [`Self::preset`] knows.
    pub const PRESETS: [&'static str; 2] = ["vulkan", "scalar"];

    /// A handle may differ between lanes where the access is marked non-uniform.
    pub const VULKAN: Self = Self::with_descriptors(Sharing::IfMarked);

    /// Descriptors sit in scalar registers, so no handle may differ between lanes.
    pub const SCALAR: Self = Self::with_descriptors(Sharing::Uniform);

    const fn with_descriptors(sharing: Sharing) -> Self {
        Self {
            uniform_buffer: sharing,
            storage_buffer: sharing,
            buffer_size: sharing,
            texture: sharing,
            sampler: sharing,
            texel_offset: Sharing::Any,
            image: sharing,
            payload_only: false,
            quad_divergent_implicit_lod: false,
            robust_image_access: false,
            early_reconvergence: false,
            helpers_sit_out: false,
            native_roots: false,
            bgra_buffers_as_rgba: false,
        }
    }

    /// The preset of that name.
    pub fn preset(name: &str) -> Option<Self> {
        Self::PRESETS
            .iter()
            .zip([Self::VULKAN, Self::SCALAR])
            .find_map(|(n, device)| (*n == name).then_some(device))
    }

    /// Its rule for one kind of handle.
    pub fn sharing(&self, kind: HandleKind) -> Sharing {
        *self.clone().sharing_mut(kind)
    }

    /// As [`Self::sharing`], to change it.
    pub fn sharing_mut(&mut self, kind: HandleKind) -> &mut Sharing {
        match kind {
            HandleKind::UniformBuffer => &mut self.uniform_buffer,
            HandleKind::StorageBuffer => &mut self.storage_buffer,
            HandleKind::BufferSize => &mut self.buffer_size,
            HandleKind::Texture => &mut self.texture,
            HandleKind::Sampler => &mut self.sampler,
            HandleKind::TexelOffset => &mut self.texel_offset,
            HandleKind::Image => &mut self.image,
        }
    }
}

impl Default for Device {
    fn default() -> Self {
        Self::VULKAN
    }
}
