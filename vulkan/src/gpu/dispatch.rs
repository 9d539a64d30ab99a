//! Builds a job's pipeline and descriptor sets, and runs it.

use std::ffi::CString;

use ash::vk::{self, DescriptorType as Kind};

use super::resources::{Resident, View};
use super::scope::{Scope, create};
use super::{Gpu, failed};
use crate::Error;
use crate::wire::{Job, Reply, Shader};

const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

/// A slot, on the device.
struct Bound {
    set: u32,
    binding: u32,
    kind: Kind,
    count: u32,
    views: Vec<View>,
    samplers: Vec<vk::Sampler>,
}

/// A pipeline with its descriptor sets.
pub(super) struct Pipeline {
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    sets: Vec<vk::DescriptorSet>,
}

impl Gpu {
    pub fn run(&self, job: &Job) -> Result<Reply, Error> {
        self.check(job)?;
        let mut scope = Scope { gpu: self, destructors: Vec::new() };
        let (mut bound, mut fixed, mut written) = (Vec::new(), Vec::new(), Vec::new());
        for slot in &job.slots {
            let kind = Kind::from_raw(slot.kind);
            let items: Vec<Resident> =
                slot.items.iter().map(|item| scope.resident(item, kind)).collect::<Result<_, _>>()?;
            let samplers =
                slot.samplers.iter().map(|sampler| scope.sampler(sampler)).collect::<Result<_, _>>()?;
            let views = items.iter().map(|item| item.view).collect();
            bound.push(Bound {
                set: slot.set,
                binding: slot.binding,
                kind,
                count: slot.count,
                views,
                samplers,
            });
            if slot.is_written { &mut written } else { &mut fixed }.extend(items);
        }
        let pipeline = scope.pipeline(&job.shader, &bound, Some(job))?;
        let [prepare, reset] = [&fixed, &written]
            .map(|items| scope.record(|commands| items.iter().for_each(|item| item.upload(self, commands))));
        let (prepare, reset) = (prepare?, reset?);
        let work = scope.record(|commands| pipeline.dispatch(self, commands, &job.push, job.groups))?;
        let read = scope.record(|commands| written.iter().for_each(|item| item.download(self, commands)))?;
        scope.submit(prepare)?;
        let times = (0..job.repeat)
            .map(|_| scope.submit(reset).and_then(|_| scope.submit(work)))
            .collect::<Result<_, _>>()?;
        scope.submit(read)?;
        Ok(Reply { written: written.iter().map(|item| item.bytes(&scope)).collect(), times })
    }
}

impl Scope<'_> {
    /// A pipeline that has these at bindings 0 and 1.
    pub fn copier(&mut self, shader: &Shader, views: [(Kind, View); 2]) -> Result<Pipeline, Error> {
        let bound = |(binding, (kind, view))| Bound {
            set: 0,
            binding,
            kind,
            count: 1,
            views: vec![view],
            samplers: Vec::new(),
        };
        self.pipeline(shader, &(0..).zip(views).map(bound).collect::<Vec<_>>(), None)
    }

    /// `job` gives the push constants and the subgroup size, if they matter.
    fn pipeline(&mut self, shader: &Shader, bound: &[Bound], job: Option<&Job>) -> Result<Pipeline, Error> {
        let gpu = self.gpu;
        gpu.check_shader(shader)?;
        let set_count = bound.iter().map(|bound| bound.set + 1).max().unwrap_or(0);
        let layouts: Vec<_> =
            (0..set_count).map(|set| self.set_layout(bound, set)).collect::<Result<_, _>>()?;
        // The whole of the least range that devices offer, since dead code may name what the job does not give.
        let size = job.map_or(0, |job| job.push.len() as u32).max(128);
        let push = [vk::PushConstantRange::default().stage_flags(COMPUTE).size(size)];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts).push_constant_ranges(&push);
        let layout = create!(self, create_pipeline_layout, destroy_pipeline_layout, info);
        let module = create!(
            self,
            create_shader_module,
            destroy_shader_module,
            vk::ShaderModuleCreateInfo::default().code(&shader.words)
        );

        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for &(constant_id, ref bytes) in &shader.spec {
            entries.push(vk::SpecializationMapEntry {
                constant_id,
                offset: data.len() as u32,
                size: bytes.len(),
            });
            data.extend(bytes);
        }
        let spec = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let entry = CString::new(shader.entry.as_str()).map_err(|why| Error::Setup(why.to_string()))?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(COMPUTE)
            .module(module)
            .name(&entry)
            .specialization_info(&spec);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(job) = job.filter(|_| gpu.support.has_size_control) {
            required.required_subgroup_size = job.subgroup_size;
            stage = stage.push_next(&mut required);
            if job.workgroup_size[0].is_multiple_of(job.subgroup_size) {
                stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            }
        }
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)];
        // SAFETY: the layout has every binding that the module declares, and the device has what the module asks for.
        let pipelines =
            unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &info, None) };
        let pipeline = pipelines.map_err(|(_, code)| failed("vkCreateComputePipelines")(code))?[0];
        // SAFETY: a scope runs each destructor once, on an idle device.
        self.destructors.push(Box::new(move |device| unsafe { device.destroy_pipeline(pipeline, None) }));
        Ok(Pipeline { pipeline, layout, sets: self.sets(bound, &layouts)? })
    }

    fn set_layout(&mut self, bound: &[Bound], set: u32) -> Result<vk::DescriptorSetLayout, Error> {
        let bound = bound.iter().filter(|bound| bound.set == set);
        let describe = |bound: &Bound| {
            let binding =
                vk::DescriptorSetLayoutBinding::default().binding(bound.binding).stage_flags(COMPUTE);
            let is_partial = !bound.is_set() && self.gpu.support.has_partial_binding;
            let flags = if is_partial {
                vk::DescriptorBindingFlags::PARTIALLY_BOUND
            } else {
                vk::DescriptorBindingFlags::empty()
            };
            (binding.descriptor_type(bound.kind).descriptor_count(bound.count), flags)
        };
        let (bindings, flags): (Vec<_>, Vec<_>) = bound.map(describe).unzip();
        let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut flags);
        Ok(create!(self, create_descriptor_set_layout, destroy_descriptor_set_layout, info))
    }

    fn sets(
        &mut self,
        bound: &[Bound],
        layouts: &[vk::DescriptorSetLayout],
    ) -> Result<Vec<vk::DescriptorSet>, Error> {
        if layouts.is_empty() {
            return Ok(Vec::new());
        }
        let sizes: Vec<_> = bound
            .iter()
            .map(|bound| vk::DescriptorPoolSize { ty: bound.kind, descriptor_count: bound.count })
            .collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
        let (pool, device) =
            (create!(self, create_descriptor_pool, destroy_descriptor_pool, info), &self.gpu.device);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(layouts);
        // SAFETY: the pool is new, and frees the sets.
        let sets =
            unsafe { device.allocate_descriptor_sets(&info) }.map_err(failed("vkAllocateDescriptorSets"))?;
        for bound in bound.iter().filter(|bound| bound.is_set()) {
            let views = repeating(&bound.views, bound.count);
            let buffers: Vec<_> = views
                .clone()
                .map(|view| vk::DescriptorBufferInfo::default().buffer(view.buffer).range(vk::WHOLE_SIZE))
                .collect();
            let texels: Vec<_> = views.clone().map(|view| view.texels).collect();
            let images = views.zip(repeating(&bound.samplers, bound.count));
            let image_layout = vk::ImageLayout::GENERAL;
            let images: Vec<_> = images
                .map(|(view, sampler)| vk::DescriptorImageInfo {
                    sampler,
                    image_view: view.image,
                    image_layout,
                })
                .collect();
            let write = vk::WriteDescriptorSet::default()
                .dst_set(sets[bound.set as usize])
                .dst_binding(bound.binding);
            let write = write
                .descriptor_type(bound.kind)
                .buffer_info(&buffers)
                .texel_buffer_view(&texels)
                .image_info(&images);
            // SAFETY: Vulkan reads only the array that suits the type, and that has a live handle for each element.
            unsafe { device.update_descriptor_sets(&[write], &[]) };
        }
        Ok(sets)
    }
}

/// `count` of the items, over and over; or null handles if there are none.
fn repeating<T: Copy + Default>(items: &[T], count: u32) -> impl Iterator<Item = T> + Clone {
    items.iter().copied().cycle().chain(std::iter::repeat(T::default())).take(count as usize)
}

impl Bound {
    /// Whether it has all that its descriptors refer to.
    fn is_set(&self) -> bool {
        let needs_sampler = matches!(self.kind, Kind::SAMPLER | Kind::COMBINED_IMAGE_SAMPLER);
        (self.kind == Kind::SAMPLER || !self.views.is_empty()) && !(needs_sampler && self.samplers.is_empty())
    }
}

impl Pipeline {
    pub fn dispatch(&self, gpu: &Gpu, commands: vk::CommandBuffer, push: &[u8], [x, y, z]: [u32; 3]) {
        let (device, point) = (&gpu.device, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the buffer is being recorded; the sets and the constants fit the layout; the counts were checked.
        unsafe {
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            if !self.sets.is_empty() {
                device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &self.sets, &[]);
            }
            if !push.is_empty() {
                device.cmd_push_constants(commands, self.layout, COMPUTE, 0, push);
            }
            device.cmd_dispatch(commands, x, y, z);
        }
    }
}
