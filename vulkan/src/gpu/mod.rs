//! Opens a device. Everything here runs in the child process, on one thread.
//!
//! The `unsafe` blocks rest on three things. Each handle is made from the one device, which is never destroyed, and
//! lives until its [`Scope`](scope::Scope) is dropped, when the queue is idle. Each structure borrows what it points
//! to, which ash's lifetimes enforce. And `support.rs` checks a job against the device's features and limits first.
//! What cannot be checked is the shader and the driver, and that is why this is a process of its own.

mod dispatch;
mod resources;
mod scope;
mod support;

use std::ffi::CStr;

use ash::vk;

use self::support::Support;
use crate::{Error, Info};

pub(crate) struct Gpu {
    pub info: Info,
    /// Keeps the loader loaded.
    _entry: ash::Entry,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    family: u32,
    queue: vk::Queue,
    memory: vk::PhysicalDeviceMemoryProperties,
    support: Support,
}

/// Names the call that gave an error.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| Error::Failed(format!("the driver's {call} gave {code:?}"))
}

fn text(name: Result<&CStr, std::ffi::FromBytesUntilNulError>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

struct Candidate {
    physical: vk::PhysicalDevice,
    properties: vk::PhysicalDeviceProperties,
    name: String,
}

impl Candidate {
    fn new(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Self {
        // SAFETY: the device is this instance's.
        let properties = unsafe { instance.get_physical_device_properties(physical) };
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        if properties.api_version >= vk::API_VERSION_1_2 {
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
            // SAFETY: likewise, and Vulkan 1.2 has the chained structure.
            unsafe { instance.get_physical_device_properties2(physical, &mut chain) };
        }
        // Its own name for itself is that of the rasteriser behind it.
        let is_lavapipe = driver.driver_id == vk::DriverId::MESA_LLVMPIPE;
        let family = if is_lavapipe { "lavapipe".to_owned() } else { text(driver.driver_name_as_c_str()) };
        let name = format!(
            "{}, {family} {}",
            text(properties.device_name_as_c_str()),
            text(driver.driver_info_as_c_str())
        );
        Self { physical, properties, name: name.trim_end_matches([',', ' ']).to_owned() }
    }

    fn rank(&self) -> u8 {
        match self.properties.device_type {
            _ if self.properties.api_version < vk::API_VERSION_1_3 => 3,
            vk::PhysicalDeviceType::DISCRETE_GPU => 0,
            vk::PhysicalDeviceType::CPU => 2,
            _ => 1,
        }
    }
}

fn choose(instance: &ash::Instance, name: &str) -> Result<Candidate, Error> {
    // SAFETY: the instance is live.
    let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    let candidates: Vec<_> = devices.into_iter().map(|physical| Candidate::new(instance, physical)).collect();
    let names: String = candidates.iter().map(|candidate| format!("\n  {}", candidate.name)).collect();
    let matching = candidates
        .into_iter()
        .filter(|candidate| candidate.name.to_lowercase().contains(&name.to_lowercase()));
    match matching.min_by_key(Candidate::rank) {
        Some(found) if found.properties.api_version >= vk::API_VERSION_1_3 => Ok(found),
        Some(found) => Err(Error::Setup(format!("{} lacks Vulkan 1.3", found.name))),
        None if names.is_empty() => Err(no_device()),
        None => Err(Error::Setup(format!("no Vulkan device's name contains `{name}`; there are:{names}"))),
    }
}

fn no_device() -> Error {
    Error::Setup("there is no Vulkan device; install a driver, such as lavapipe (mesa-vulkan-drivers on Debian and Ubuntu)".to_owned())
}

impl Gpu {
    /// Opens the best device whose name contains `name`.
    pub fn open(name: &str) -> Result<Self, Error> {
        // SAFETY: this runs the loader's initialisers, which are trusted as the driver is. `Self` keeps it loaded.
        let entry = unsafe { ash::Entry::load() }.map_err(|why| {
            Error::Setup(format!(
                "there is no Vulkan loader ({why}); install one (libvulkan1 on Debian and Ubuntu)"
            ))
        })?;
        let application =
            vk::ApplicationInfo::default().application_name(c"lanesim").api_version(vk::API_VERSION_1_3);
        let create = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: it asks for no layer and no extension.
        let instance = unsafe { entry.create_instance(&create, None) }.map_err(|code| match code {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device(),
            _ => failed("vkCreateInstance")(code),
        })?;
        let Candidate { physical, name, .. } = choose(&instance, name)?;
        // SAFETY: the device is this instance's.
        let (families, memory) = unsafe {
            (
                instance.get_physical_device_queue_family_properties(physical),
                instance.get_physical_device_memory_properties(physical),
            )
        };
        // Only a queue that can draw may copy into a depth image.
        let having = |flags| families.iter().position(|family| family.queue_flags.contains(flags));
        let family = having(vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS)
            .or_else(|| having(vk::QueueFlags::COMPUTE));
        let family = family.ok_or_else(|| Error::Setup(format!("{name} has no compute queue")))? as u32;
        let (device, support) = Support::create_device(&instance, physical, family)?;
        // SAFETY: the device was made with one queue of that family.
        let queue = unsafe { device.get_device_queue(family, 0) };
        Ok(Self {
            info: support.info(name),
            _entry: entry,
            instance,
            physical,
            device,
            family,
            queue,
            memory,
            support,
        })
    }

    /// Refuses something unless the device has it.
    fn require(&self, has: bool, what: impl FnOnce() -> String) -> Result<(), Error> {
        has.then_some(()).ok_or_else(|| Error::Unsupported(format!("{} on {}", what(), self.info.name)))
    }
}
