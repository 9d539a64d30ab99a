//! Limits on a run. Each is far above what real shaders need.

/// Lanes in a subgroup.
pub const SUBGROUP_SIZE: u32 = 128;
/// Invocations in a dispatch.
pub const INVOCATIONS: u64 = 1 << 32;
/// Invocations of a graphics stage in a run.
pub const GRAPHICS_INVOCATIONS: usize = 1 << 24;
/// Bytes in one buffer or storage image.
pub const BUFFER_BYTES: u32 = 1 << 30;
/// Bytes in all the buffers and storage images that a run may write.
pub const WRITTEN_BYTES: u64 = 1 << 30;
/// Texels along one axis of an image.
pub const IMAGE_SIZE: u32 = 1 << 20;
/// Texels in one level of a texture.
pub const TEXELS: u64 = 1 << 26;
/// The work after which a batch starts no further turn of a loop, unless the settings say otherwise. An addition
/// on 64 lanes counts about 1, a load 12 and a sample 100, so any endless loop is stopped in about a second.
pub const STEPS: u64 = 1 << 28;
/// Words that each invocation holds in values at one time.
pub const LIVE_WORDS: usize = 1 << 16;
/// A descriptor array up to this long needs an item for each element. A longer one may repeat its items.
pub const DISTINCT_DESCRIPTORS: u32 = 64;
