//! Owns the objects of one job, and destroys them newest first.

use std::time::{Duration, Instant};

use ash::vk;

use super::{Gpu, failed};
use crate::Error;

type Destructor = Box<dyn FnOnce(&ash::Device)>;

pub(super) struct Scope<'a> {
    pub gpu: &'a Gpu,
    pub destructors: Vec<Destructor>,
}

/// Makes an object that lasts as long as the scope.
macro_rules! create {
    ($scope:expr, $create:ident, $destroy:ident, $info:expr) => {{
        let info = $info;
        // SAFETY: the structure borrows what it points to, and its handles are this scope's.
        let object = unsafe { $scope.gpu.device.$create(&info, None) };
        let object = object.map_err($crate::gpu::failed(stringify!($create)))?;
        // SAFETY: a scope runs each destructor once, on an idle device, after those of later objects.
        $scope.destructors.push(Box::new(move |device| unsafe { device.$destroy(object, None) }));
        object
    }};
}
pub(super) use create;

impl Scope<'_> {
    /// Memory with `needed` properties, and `wanted` ones if there is such.
    pub fn allocate(
        &mut self,
        requirements: vk::MemoryRequirements,
        needed: vk::MemoryPropertyFlags,
        wanted: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory, Error> {
        let having = |flags| {
            let mut types = (0..).zip(self.gpu.memory.memory_types_as_slice());
            types.find(|(index, ty)| {
                requirements.memory_type_bits >> index & 1 != 0 && ty.property_flags.contains(flags)
            })
        };
        let (index, _) = having(needed | wanted)
            .or_else(|| having(needed))
            .ok_or_else(|| Error::on_a_driver("this kind of memory"))?;
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(requirements.size).memory_type_index(index);
        Ok(create!(self, allocate_memory, free_memory, info))
    }

    /// Records commands, which are then ordered before all later ones and before the host's reads.
    pub fn record(&mut self, fill: impl FnOnce(vk::CommandBuffer)) -> Result<vk::CommandBuffer, Error> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.gpu.family);
        let (pool, device) =
            (create!(self, create_command_pool, destroy_command_pool, info), &self.gpu.device);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        // SAFETY: the pool is new, and frees the buffer.
        let commands =
            unsafe { device.allocate_command_buffers(&info) }.map_err(failed("vkAllocateCommandBuffers"))?[0];
        // SAFETY: the buffer is new.
        unsafe { device.begin_command_buffer(commands, &Default::default()) }
            .map_err(failed("vkBeginCommandBuffer"))?;
        fill(commands);
        self.gpu.barrier(commands, &[]);
        // SAFETY: the buffer is being recorded.
        unsafe { device.end_command_buffer(commands) }.map_err(failed("vkEndCommandBuffer"))?;
        Ok(commands)
    }

    /// Runs commands to their end, and says how long they took.
    pub fn submit(&self, commands: vk::CommandBuffer) -> Result<Duration, Error> {
        let (Gpu { device, queue, .. }, commands, start) = (self.gpu, [commands], Instant::now());
        let submits = [vk::SubmitInfo::default().command_buffers(&commands)];
        // SAFETY: the buffer is recorded and, since every submission is waited for, not pending.
        unsafe {
            device
                .queue_submit(*queue, &submits, vk::Fence::null())
                .and_then(|()| device.queue_wait_idle(*queue))
        }
        .map_err(failed("vkQueueSubmit"))?;
        Ok(start.elapsed())
    }
}

impl Gpu {
    /// Orders every access before it with every access after it, and changes some images' layouts.
    pub(super) fn barrier(&self, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier<'_>]) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        let later = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
        let memory =
            [vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE).dst_access_mask(later)];
        let (before, after) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
        // SAFETY: the buffer is being recorded, and the images are its scope's.
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                before,
                after,
                Default::default(),
                &memory,
                &[],
                images,
            )
        };
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.destructors.drain(..).rev().for_each(|destroy| destroy(&self.gpu.device));
    }
}
