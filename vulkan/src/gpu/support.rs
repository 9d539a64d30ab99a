//! Turns on what a device offers to compute shaders, and checks that a job needs no more.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use spirv::Capability;

use super::{Gpu, failed};
use crate::wire::{Job, Shader};
use crate::{Error, Info};

pub(super) struct Support {
    pub limits: vk::PhysicalDeviceLimits,
    pub core: vk::PhysicalDeviceFeatures,
    pub has_mirror_clamp: bool,
    pub has_partial_binding: bool,
    /// Whether a pipeline can name its subgroup size, and ask for full subgroups.
    pub has_size_control: bool,
    subgroup_size: u32,
    subgroup_sizes: [u32; 2],
    most_subgroups: u32,
    /// The capabilities and the SPIR-V extensions that are known to be missing. The rest are left to the driver.
    lacks: Vec<Capability>,
    lacks_extensions: Vec<&'static str>,
}

impl Support {
    pub fn create_device(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        family: u32,
    ) -> Result<(ash::Device, Self), Error> {
        // SAFETY: the device is this instance's.
        let offered = unsafe { instance.enumerate_device_extension_properties(physical) };
        let offered = offered.map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
        let offers =
            |name: &CStr| offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
        let (mut v11, mut v12, mut v13) = <(
            vk::PhysicalDeviceVulkan11Features<'_>,
            vk::PhysicalDeviceVulkan12Features<'_>,
            vk::PhysicalDeviceVulkan13Features<'_>,
        )>::default();
        let mut features = vk::PhysicalDeviceFeatures2::default()
            .push_next(&mut v11)
            .push_next(&mut v12)
            .push_next(&mut v13);
        let (mut extensions, mut lacks_extensions) = (Vec::new(), Vec::new());
        macro_rules! optional {
            ($($variable:ident: $ty:ident, $name:expr, $spirv:literal;)+) => {$(
                let mut $variable = vk::$ty::default();
                if offers($name) {
                    extensions.push($name.as_ptr());
                    features = features.push_next(&mut $variable);
                } else {
                    lacks_extensions.push($spirv);
                }
            )+};
        }
        optional! {
            float: PhysicalDeviceShaderAtomicFloatFeaturesEXT, ext::shader_atomic_float::NAME, "SPV_EXT_shader_atomic_float_add";
            float2: PhysicalDeviceShaderAtomicFloat2FeaturesEXT, ext::shader_atomic_float2::NAME, "SPV_EXT_shader_atomic_float_min_max";
            rotate: PhysicalDeviceShaderSubgroupRotateFeaturesKHR, khr::shader_subgroup_rotate::NAME, "SPV_KHR_subgroup_rotate";
            maximal: PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR, khr::shader_maximal_reconvergence::NAME, "SPV_KHR_maximal_reconvergence";
            uniform: PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR, khr::shader_subgroup_uniform_control_flow::NAME, "SPV_KHR_subgroup_uniform_control_flow";
            quads: PhysicalDeviceShaderQuadControlFeaturesKHR, khr::shader_quad_control::NAME, "SPV_KHR_quad_control";
            controls: PhysicalDeviceShaderFloatControls2FeaturesKHR, khr::shader_float_controls2::NAME, "SPV_KHR_float_controls2";
            assume: PhysicalDeviceShaderExpectAssumeFeaturesKHR, khr::shader_expect_assume::NAME, "SPV_KHR_expect_assume";
            layout: PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR, khr::workgroup_memory_explicit_layout::NAME, "SPV_KHR_workgroup_memory_explicit_layout";
        }
        for (name, spirv) in [
            (ext::shader_subgroup_ballot::NAME, "SPV_KHR_shader_ballot"),
            (ext::shader_subgroup_vote::NAME, "SPV_KHR_subgroup_vote"),
            (ash::amd::shader_fragment_mask::NAME, "SPV_AMD_shader_fragment_mask"),
        ] {
            if offers(name) { extensions.push(name.as_ptr()) } else { lacks_extensions.push(spirv) }
        }
        // SAFETY: the chain has only structures of Vulkan 1.3 and of extensions that the device offers.
        unsafe { instance.get_physical_device_features2(physical, &mut features) };
        // Bounds checks would be timed with the shader, and the simulator has already ruled out what they catch.
        features.features.robust_buffer_access = vk::FALSE;
        let core = features.features;
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let create = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut features);
        // SAFETY: it asks for just the features and extensions that the device reported, whose names are static.
        let device =
            unsafe { instance.create_device(physical, &create, None) }.map_err(failed("vkCreateDevice"))?;

        let (mut p11, mut p12, mut p13) = <(
            vk::PhysicalDeviceVulkan11Properties<'_>,
            vk::PhysicalDeviceVulkan12Properties<'_>,
            vk::PhysicalDeviceVulkan13Properties<'_>,
        )>::default();
        let mut properties = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut p11)
            .push_next(&mut p12)
            .push_next(&mut p13);
        // SAFETY: the device has Vulkan 1.3.
        unsafe { instance.get_physical_device_properties2(physical, &mut properties) };
        let limits = properties.properties.limits;
        let subgroups = |flag| p11.subgroup_supported_operations.contains(flag).into();
        use {Capability::*, vk::SubgroupFeatureFlags as Subgroups};
        let capabilities: &[(Capability, vk::Bool32)] = &[
            (Int8, v12.shader_int8),
            (Int16, core.shader_int16),
            (Int64, core.shader_int64),
            (Float16, v12.shader_float16),
            (Float64, core.shader_float64),
            (StorageBuffer8BitAccess, v12.storage_buffer8_bit_access),
            (UniformAndStorageBuffer8BitAccess, v12.uniform_and_storage_buffer8_bit_access),
            (StoragePushConstant8, v12.storage_push_constant8),
            (StorageBuffer16BitAccess, v11.storage_buffer16_bit_access),
            (UniformAndStorageBuffer16BitAccess, v11.uniform_and_storage_buffer16_bit_access),
            (StoragePushConstant16, v11.storage_push_constant16),
            (VariablePointers, v11.variable_pointers),
            (VariablePointersStorageBuffer, v11.variable_pointers_storage_buffer),
            (Int64Atomics, v12.shader_buffer_int64_atomics),
            (AtomicFloat16AddEXT, float2.shader_buffer_float16_atomic_add),
            (AtomicFloat32AddEXT, float.shader_buffer_float32_atomic_add),
            (AtomicFloat64AddEXT, float.shader_buffer_float64_atomic_add),
            (AtomicFloat16MinMaxEXT, float2.shader_buffer_float16_atomic_min_max),
            (AtomicFloat32MinMaxEXT, float2.shader_buffer_float32_atomic_min_max),
            (AtomicFloat64MinMaxEXT, float2.shader_buffer_float64_atomic_min_max),
            (RuntimeDescriptorArray, v12.runtime_descriptor_array),
            (UniformBufferArrayDynamicIndexing, core.shader_uniform_buffer_array_dynamic_indexing),
            (StorageBufferArrayDynamicIndexing, core.shader_storage_buffer_array_dynamic_indexing),
            (SampledImageArrayDynamicIndexing, core.shader_sampled_image_array_dynamic_indexing),
            (StorageImageArrayDynamicIndexing, core.shader_storage_image_array_dynamic_indexing),
            (UniformTexelBufferArrayDynamicIndexing, v12.shader_uniform_texel_buffer_array_dynamic_indexing),
            (StorageTexelBufferArrayDynamicIndexing, v12.shader_storage_texel_buffer_array_dynamic_indexing),
            (UniformBufferArrayNonUniformIndexing, v12.shader_uniform_buffer_array_non_uniform_indexing),
            (StorageBufferArrayNonUniformIndexing, v12.shader_storage_buffer_array_non_uniform_indexing),
            (SampledImageArrayNonUniformIndexing, v12.shader_sampled_image_array_non_uniform_indexing),
            (StorageImageArrayNonUniformIndexing, v12.shader_storage_image_array_non_uniform_indexing),
            (
                UniformTexelBufferArrayNonUniformIndexing,
                v12.shader_uniform_texel_buffer_array_non_uniform_indexing,
            ),
            (
                StorageTexelBufferArrayNonUniformIndexing,
                v12.shader_storage_texel_buffer_array_non_uniform_indexing,
            ),
            (ImageGatherExtended, core.shader_image_gather_extended),
            (StorageImageMultisample, core.shader_storage_image_multisample),
            (ImageMSArray, core.shader_storage_image_multisample),
            (ImageCubeArray, core.image_cube_array),
            (SampledCubeArray, core.image_cube_array),
            (MinLod, core.shader_resource_min_lod),
            (SparseResidency, core.shader_resource_residency),
            (GroupNonUniformVote, subgroups(Subgroups::VOTE)),
            (GroupNonUniformArithmetic, subgroups(Subgroups::ARITHMETIC)),
            (GroupNonUniformBallot, subgroups(Subgroups::BALLOT)),
            (GroupNonUniformShuffle, subgroups(Subgroups::SHUFFLE)),
            (GroupNonUniformShuffleRelative, subgroups(Subgroups::SHUFFLE_RELATIVE)),
            (GroupNonUniformClustered, subgroups(Subgroups::CLUSTERED)),
            (GroupNonUniformQuad, subgroups(Subgroups::QUAD)),
            (
                DenormPreserve,
                p12.shader_denorm_preserve_float16
                    | p12.shader_denorm_preserve_float32
                    | p12.shader_denorm_preserve_float64,
            ),
            (
                DenormFlushToZero,
                p12.shader_denorm_flush_to_zero_float16
                    | p12.shader_denorm_flush_to_zero_float32
                    | p12.shader_denorm_flush_to_zero_float64,
            ),
        ];
        let has_size_control = v13.subgroup_size_control != 0
            && p13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let support = Self {
            limits,
            core,
            has_mirror_clamp: v12.sampler_mirror_clamp_to_edge != 0,
            has_partial_binding: v12.descriptor_binding_partially_bound != 0,
            has_size_control,
            subgroup_size: p11.subgroup_size,
            subgroup_sizes: if has_size_control {
                [p13.min_subgroup_size, p13.max_subgroup_size]
            } else {
                [p11.subgroup_size; 2]
            },
            most_subgroups: if has_size_control { p13.max_compute_workgroup_subgroups } else { u32::MAX },
            lacks: capabilities
                .iter()
                .filter(|(_, has)| *has == vk::FALSE)
                .map(|(capability, _)| *capability)
                .collect(),
            lacks_extensions,
        };
        Ok((device, support))
    }

    pub fn info(&self, name: String) -> Info {
        Info {
            name,
            subgroup_size: self.subgroup_size,
            subgroup_sizes: self.subgroup_sizes,
            filter_bits: [self.limits.sub_texel_precision_bits, self.limits.mipmap_precision_bits],
            has_maximal_reconvergence: !self.lacks_extensions.contains(&"SPV_KHR_maximal_reconvergence"),
        }
    }
}

impl Gpu {
    pub(super) fn at_most(&self, found: impl Into<u64>, most: u32, what: &str) -> Result<(), Error> {
        self.require(found.into() <= most.into(), || format!("more than {most} {what}"))
    }

    pub(super) fn check_shader(&self, shader: &Shader) -> Result<(), Error> {
        for &capability in &self.support.lacks {
            self.require(!shader.capabilities.contains(&(capability as u32)), || {
                format!("the capability {capability:?}")
            })?;
        }
        let lacks = |name: &String| self.support.lacks_extensions.contains(&name.as_str());
        shader.extensions.iter().try_for_each(|name| self.require(!lacks(name), || name.clone()))
    }

    pub(super) fn check(&self, job: &Job) -> Result<(), Error> {
        use vk::DescriptorType as Kind;
        let (limits, [least, greatest], size) =
            (&self.support.limits, self.support.subgroup_sizes, job.subgroup_size);
        self.require(size.is_power_of_two() && (least..=greatest).contains(&size), || {
            format!("a subgroup size of {size}")
        })?;
        let invocations: u32 = job.workgroup_size.iter().product();
        self.at_most(invocations, limits.max_compute_work_group_invocations, "invocations in a workgroup")?;
        self.at_most(invocations.div_ceil(size), self.support.most_subgroups, "subgroups in a workgroup")?;
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            self.at_most(
                job.workgroup_size[axis],
                limits.max_compute_work_group_size[axis],
                &format!("invocations along {name}"),
            )?;
            self.at_most(
                job.groups[axis],
                limits.max_compute_work_group_count[axis],
                &format!("workgroups along {name}"),
            )?;
        }
        self.at_most(
            job.workgroup_bytes,
            limits.max_compute_shared_memory_size,
            "bytes of workgroup memory",
        )?;
        self.at_most(job.push.len() as u64, limits.max_push_constants_size, "bytes of push constants")?;
        let sets = job.slots.iter().map(|slot| u64::from(slot.set) + 1).max().unwrap_or(0);
        self.at_most(sets, limits.max_bound_descriptor_sets, "descriptor sets")?;
        let textures = [Kind::SAMPLED_IMAGE, Kind::COMBINED_IMAGE_SAMPLER, Kind::UNIFORM_TEXEL_BUFFER];
        let counted: [(&[Kind], u32, &str); 5] = [
            (
                &[Kind::SAMPLER, Kind::COMBINED_IMAGE_SAMPLER],
                limits.max_per_stage_descriptor_samplers,
                "samplers",
            ),
            (&[Kind::UNIFORM_BUFFER], limits.max_per_stage_descriptor_uniform_buffers, "uniform buffers"),
            (&[Kind::STORAGE_BUFFER], limits.max_per_stage_descriptor_storage_buffers, "storage buffers"),
            (&textures, limits.max_per_stage_descriptor_sampled_images, "textures"),
            (
                &[Kind::STORAGE_IMAGE, Kind::STORAGE_TEXEL_BUFFER],
                limits.max_per_stage_descriptor_storage_images,
                "storage images",
            ),
        ];
        counted.into_iter().try_for_each(|(kinds, most, what)| {
            let slots = job.slots.iter().filter(|slot| kinds.contains(&Kind::from_raw(slot.kind)));
            self.at_most(slots.map(|slot| u64::from(slot.count)).sum::<u64>(), most, what)
        })
    }
}
