//! The kinds of kernel argument, and how a parameter is given one.
//!
//! The kinds and the rules are those of the Intel Graphics Compiler, release 1.0.12504.6.

use crate::{Scalar, Shape, Type};

keywords! {
    /// What an argument is to the runtime. The variants are in the order of a CURBE payload.
    pub enum ArgKind "kind of argument" {
        /// The thread's header, with the workgroup's id in words 1, 6 and 7.
        R0 "r0",
        RuntimeValue "runtime_value",
        /// The global offset, then the local size.
        Header "header",
        LocalPointer "local_pointer", GlobalPointer "global_pointer", ConstantPointer "constant_pointer",
        DeviceQueue "device_queue",
        /// A scalar, a vector, or a leaf of a struct.
        Value "value",
        ConstantBase "constant_base", GlobalBase "global_base", PrivateBase "private_base",
        PrintfBuffer "printf_buffer", SyncBuffer "sync_buffer", RtGlobalBuffer "rt_global_buffer",
        BufferOffset "buffer_offset",
        WorkDim "work_dim", NumGroups "num_groups", GlobalSize "global_size", LocalSize "local_size",
        StageInGridOrigin "stage_in_grid_origin", StageInGridSize "stage_in_grid_size",
        EnqueuedLocalSize "enqueued_local_size", BindlessOffset "bindless_offset",

        ImageHeight "image_height", ImageWidth "image_width", ImageDepth "image_depth",
        ImageLevels "image_num_mip_levels", ImageChannelType "image_channel_data_type",
        ImageChannelOrder "image_channel_order", ImageSrgbChannelOrder "image_srgb_channel_order",
        ImageArraySize "image_array_size", ImageSamples "image_num_samples",
        SamplerAddress "sampler_address", SamplerNormalized "sampler_normalized",
        SamplerSnap "sampler_snap_wa",
        FlatImageBase "flat_image_base_offset", FlatImageHeight "flat_image_height",
        FlatImageWidth "flat_image_width", FlatImagePitch "flat_image_pitch",
        VmeBlockType "vme_mb_block_type", VmeSubpixelMode "vme_subpixel_mode",
        VmeSadAdjustMode "vme_sad_adjust_mode", VmeSearchPathType "vme_search_path_type",
        DefaultQueue "default_device_queue", EventPool "event_pool", MaxWorkgroupSize "max_workgroup_size",
        ParentEvent "parent_event", PreferredMultiple "preferred_workgroup_multiple",
        ObjectId "object_id", DispatcherSimdSize "dispatcher_simd_size",
        LocalWindowStart "local_window_start", LocalWindowSize "local_window_size",
        PrivateSize "private_memory_size",

        /// The dummy register of a kernel that has no other per-thread data.
        R1 "r1",
        RtStackId "rt_stack_id", LocalIds "local_ids",
        ArgBuffer "arg_buffer",

        /// This and the following take no space, unless they are bindless handles.
        Struct "struct",
        Sampler "sampler", Unallocated "unallocated",
        RtLocalPointer "rt_local_pointer", RtInlinedData "rt_inlined_data",
        Image "image", BindlessSampler "bindless_sampler", BindlessImage "bindless_image",
    }
}

impl ArgKind {
    /// Whether every argument of this kind has room in the payload.
    pub fn takes_space(self) -> bool {
        self < Self::Struct
    }

    /// Whether each lane has a value of its own.
    pub fn is_per_lane(self) -> bool {
        matches!(self, Self::RtStackId | Self::LocalIds)
    }

    /// Whether the runtime works it out from the launch or from an image, so that no kernel declares it.
    pub fn is_derived(self) -> bool {
        use ArgKind::*;
        matches!(self, R0 | R1 | Header | LocalIds | WorkDim | NumGroups | GlobalSize | LocalSize)
            || matches!(self, EnqueuedLocalSize | ImageHeight | ImageWidth | ImageDepth)
            || matches!(self, ImageLevels | ImageArraySize | ImageSamples)
    }

    /// The type of an implicit argument, for one lane; `None` for a kind that only parameters have.
    pub fn implicit_type(self, pointer: Scalar) -> Option<Type> {
        use ArgKind::*;
        Some(match self {
            LocalPointer | GlobalPointer | ConstantPointer | DeviceQueue | Value | Struct | Sampler
            | Unallocated | Image | BindlessSampler | BindlessImage => return None,
            R0 | R1 | Header => Scalar::U32.times(8),
            NumGroups | GlobalSize | LocalSize | EnqueuedLocalSize | StageInGridOrigin | StageInGridSize => {
                Scalar::U32.times(3)
            }
            LocalIds | RtStackId => Scalar::U16.into(),
            ConstantBase | GlobalBase | PrivateBase | PrintfBuffer | SyncBuffer | RtGlobalBuffer
            | ArgBuffer | DefaultQueue | EventPool | LocalWindowStart | RtLocalPointer => pointer.into(),
            RtInlinedData => pointer.times(2),
            FlatImageBase => Scalar::U64.into(),
            _ => Type::U32,
        })
    }

    /// The kinds of parameter that an implicit argument can describe; none if it belongs to the kernel.
    pub fn owners(self) -> &'static [Self] {
        use ArgKind::*;
        match self {
            BufferOffset | BindlessOffset => &[GlobalPointer, ConstantPointer],
            SamplerAddress | SamplerNormalized | SamplerSnap => &[Sampler, BindlessSampler],
            ObjectId | DispatcherSimdSize => {
                &[GlobalPointer, ConstantPointer, DeviceQueue, Value, Struct, Sampler, Image]
            }
            _ if (ImageHeight..=FlatImagePitch).contains(&self) => &[Image, BindlessImage],
            _ => &[],
        }
    }
}

keywords! {
    /// A kind of image, by the stem of its type's name. The variants are in payload order.
    pub enum ImageKind "kind of image" {
        D1 "image1d", Buffer "image1d_buffer", D2 "image2d", D2Depth "image2d_depth",
        Msaa "image2d_msaa", MsaaDepth "image2d_msaa_depth", D3 "image3d",
        Cube "image_cube", CubeDepth "image_cube_depth",
        D1Array "image1d_array", D2Array "image2d_array", D2ArrayDepth "image2d_array_depth",
        MsaaArray "image2d_array_msaa", MsaaArrayDepth "image2d_array_msaa_depth",
        CubeArray "image_cube_array", CubeArrayDepth "image_cube_array_depth",
    }
}

impl ImageKind {
    /// The kind that a type's name stands for, and whether the name is a bindless one. Only those have cubes.
    pub fn of_type(name: &str) -> Option<(Self, bool)> {
        let stem = name.strip_suffix("_t")?;
        if let Some(stem) = stem.strip_prefix("bindless_") {
            return Some((Self::named(stem)?, true));
        }
        let stem = ["_ro", "_wo", "_rw"].iter().find_map(|access| stem.strip_suffix(access)).unwrap_or(stem);
        Self::named(stem).filter(|kind| !kind.shape().is_cube()).map(|kind| (kind, false))
    }

    /// How its texels are arranged.
    pub const fn shape(self) -> Shape {
        match self {
            Self::D1 => Shape::D1,
            Self::Buffer => Shape::Buffer,
            Self::D2 | Self::D2Depth => Shape::D2,
            Self::Msaa | Self::MsaaDepth => Shape::Multisample,
            Self::D3 => Shape::D3,
            Self::Cube | Self::CubeDepth => Shape::Cube,
            Self::D1Array => Shape::D1Array,
            Self::D2Array | Self::D2ArrayDepth => Shape::D2Array,
            Self::MsaaArray | Self::MsaaArrayDepth => Shape::MultisampleArray,
            Self::CubeArray | Self::CubeArrayDepth => Shape::CubeArray,
        }
    }
}

keywords! {
    /// Where a pointer parameter points. The variants are in the order of LLVM's numbers for them.
    pub enum AddressSpace "address space" {
        Private "private", Global "global", Constant "constant", Local "local", Generic "generic",
    }
}

keywords! {
    /// An access qualifier.
    pub enum Access "access qualifier" { ReadOnly "read_only", WriteOnly "write_only", ReadWrite "read_write" }
}

impl Access {
    /// What a front end's qualifier means. Only its start counts, unless it is exactly `read_write`.
    pub fn of_qualifier(text: &str) -> Option<Self> {
        match text {
            "read_write" => Some(Self::ReadWrite),
            _ if text.starts_with("read") => Some(Self::ReadOnly),
            _ => text.starts_with("write").then_some(Self::WriteOnly),
        }
    }
}

/// How a front end passes a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// As a pointer.
    Pointer(AddressSpace),
    /// As a private pointer to a copy of a struct.
    StructCopy,
    /// As a pointer whose address space encodes a buffer or an image.
    ResourcePointer,
    /// As a pointer whose address space encodes a sampler.
    SamplerPointer,
    /// As an integer.
    Integer,
    /// As a float or a vector.
    Other,
}

impl Passed {
    /// The kind of a parameter that is passed this way, and whose OpenCL type has that name.
    pub fn classify(self, type_name: &str) -> ArgKind {
        use AddressSpace::*;
        let image = ImageKind::of_type(type_name)
            .map(|(_, is_bindless)| if is_bindless { ArgKind::BindlessImage } else { ArgKind::Image });
        match (self, type_name) {
            (Self::Pointer(Private) | Self::StructCopy, "queue_t" | "spirv.Queue") => ArgKind::DeviceQueue,
            (Self::StructCopy, _) => ArgKind::Struct,
            (Self::Pointer(Private), _) => ArgKind::PrivateBase,
            (Self::Pointer(Global), _) => image.unwrap_or(ArgKind::GlobalPointer),
            (Self::Pointer(Constant) | Self::Integer, "sampler_t") | (Self::SamplerPointer, _) => {
                ArgKind::Sampler
            }
            (Self::Pointer(Constant), "bindless_sampler_t") => ArgKind::BindlessSampler,
            (Self::Pointer(Constant), _) => ArgKind::ConstantPointer,
            (Self::Pointer(Local), _) => ArgKind::LocalPointer,
            (Self::Pointer(Generic), _) => ArgKind::Unallocated,
            (Self::ResourcePointer, _) => image.unwrap_or(ArgKind::Unallocated),
            (Self::Integer | Self::Other, _) => ArgKind::Value,
        }
    }
}
