//! Turns a program and the simulator's inputs into a job, and the reply into what the simulator would give.

use std::collections::BTreeMap;
use std::time::Duration;

use lanesim_ir::{Binding, Effect, Format, Global, GlobalKind, Op, Program, Role, Shape, Space, Stage};
use lanesim_sim::{Buffer, Class, Contents, Destination, Inputs, Resource};
use lanesim_spirv::{DescriptorKind, ExportOptions, Options, Reflection};

use crate::wire::{Item, Job, Reply, Sampler, Shader, Slot};
use crate::{Error, images};

/// SPIR-V that is ready for a driver.
#[derive(Clone, Debug)]
pub struct Module(Reflection);

impl From<lanesim_spirv::Error> for Error {
    fn from(error: lanesim_spirv::Error) -> Self {
        match error {
            lanesim_spirv::Error::Unsupported { feature, .. } => Self::on_a_driver(feature),
            other => Self::Setup(other.to_string()),
        }
    }
}

impl Module {
    /// A module as it is, with the entry point and the constants that `options` choose.
    pub fn new(bytes: &[u8], options: &Options) -> Result<Self, Error> {
        Ok(Self(lanesim_spirv::reflect(bytes, options)?))
    }

    /// A program, exported for a device that has maximal reconvergence or lacks it.
    pub fn of(program: &Program, has_maximal_reconvergence: bool) -> Result<Self, Error> {
        let options = ExportOptions { maximal_reconvergence: has_maximal_reconvergence };
        Self::new(bytemuck::cast_slice(&lanesim_spirv::export(program, &options)?), &Options::default())
    }

    /// Whether it declares maximal reconvergence.
    pub fn reconverges_maximally(&self) -> bool {
        self.0.extensions.iter().any(|name| name == "SPV_KHR_maximal_reconvergence")
    }

    pub(crate) fn shader(&self) -> Shader {
        let Reflection { words, entry, spec, capabilities, extensions, descriptors: _ } = self.0.clone();
        let capabilities = capabilities.into_iter().map(|capability| capability as u32).collect();
        Shader { words, entry, spec: spec.into_iter().collect(), capabilities, extensions }
    }
}

/// What to run. The program says what is bound where, and the module is what the driver is given.
#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    /// A compute program.
    pub program: &'a Program,
    /// The SPIR-V that it was imported from or exported to.
    pub module: &'a Module,
    /// Its inputs.
    pub inputs: &'a Inputs,
    /// One of the sizes that the device offers.
    pub subgroup_size: u32,
    /// How many times to run it, each from the same inputs.
    pub repeat: u32,
}

/// What a driver did.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Each item of the resources that the program can write. Nothing in them is poison.
    pub written: BTreeMap<Destination, Contents>,
    /// For each run, the time from submitting the dispatch to its end.
    pub times: Vec<Duration>,
}

/// Where some bytes of a reply belong, and the format that they are packed in.
pub(crate) type Reader = (Destination, Option<Format>);

impl Output {
    pub(crate) fn new(reply: Reply, readers: &[Reader]) -> Self {
        let read = |(&(destination, format), bytes): (&Reader, Vec<u8>)| {
            let words = format
                .map_or_else(|| Buffer::from_bytes(&bytes).into_words(), |format| format.unpack(&bytes));
            (destination, Contents { words, poison: Vec::new() })
        };
        Self { written: readers.iter().zip(reply.written).map(read).collect(), times: reply.times }
    }
}

/// How a program uses the descriptors at one binding. Vulkan wants these said when they are made.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub is_compared: bool,
    /// Whether texels are read other than by a comparison.
    pub is_read: bool,
    pub is_filtered: bool,
    pub is_atomic: bool,
    has_floats: bool,
    has_integers: bool,
}

impl Dispatch<'_> {
    pub(crate) fn job(&self) -> Result<(Job, Vec<Reader>), Error> {
        let program = self.program;
        if program.stage != Stage::Compute {
            return Err(Error::on_a_driver(format!("a {} program", program.stage)));
        }
        let (mut push, mut declared) = (Vec::new(), BTreeMap::<[u32; 2], Vec<Global>>::new());
        for (global, data) in program.globals.iter() {
            match data.binding {
                None => {}
                Some(Binding::Descriptor { set, binding }) => {
                    declared.entry([set, binding]).or_default().push(global)
                }
                Some(Binding::Push) => {
                    let resource = Resource { binding: Binding::Push, class: Class::Uniform };
                    let given = self.inputs.buffers.get(&resource).and_then(|array| array.items.first());
                    let needed = data.memory().map_or(0, |memory| memory.bytes(0).div_ceil(4) as usize);
                    let words =
                        given.map_or(&[][..], |buffer| &buffer.words[..needed.min(buffer.words.len())]);
                    push = std::cmp::max_by_key(push, bytemuck::cast_slice(words).to_vec(), Vec::len);
                }
                Some(Binding::Addresses) => return Err(Error::on_a_driver("a device address")),
                Some(Binding::Heap(_) | Binding::Argument(_)) => {
                    return Err(Error::on_a_driver("a bindless heap"));
                }
            }
        }
        let (mut slots, mut readers, written) = (Vec::new(), Vec::new(), program.written_globals());
        for (&[set, binding], globals) in &declared {
            let is_written = globals.iter().any(|&global| written[global]);
            let mut slot = Slot { set, binding, is_written, ..Slot::default() };
            self.fill(&mut slot, globals, &mut readers)?;
            slots.push(slot);
        }
        // The layout must also have what only dead code uses.
        let unused = self.module.0.descriptors.iter().filter(|(place, _)| !declared.contains_key(*place));
        slots.extend(unused.map(|(&[set, binding], &(kind, count))| Slot {
            set,
            binding,
            kind: kind as i32,
            count,
            ..Slot::default()
        }));
        let shared = program
            .globals
            .iter()
            .filter_map(|(_, data)| data.memory().filter(|memory| memory.space == Space::Workgroup));
        let job = Job {
            shader: self.module.shader(),
            workgroup_size: program.workgroup_size,
            workgroup_bytes: shared.map(|memory| memory.bytes(0)).sum(),
            groups: self.inputs.groups,
            subgroup_size: self.subgroup_size,
            repeat: self.repeat.max(1),
            push,
            slots,
        };
        Ok((job, readers))
    }

    fn usage(&self, globals: &[Global]) -> Usage {
        let mut usage = Usage::default();
        for data in self.program.all_insts().map(|inst| &self.program[inst]) {
            let mut handles = data.operands.iter().filter_map(|operand| operand.handle());
            let Some(ty) = data.handle().and_then(|handle| self.program[handle.global].image_type()) else {
                continue;
            };
            if handles.any(|handle| globals.contains(&handle.global))
                && !matches!(data.op, Op::Size | Op::Levels | Op::Samples)
            {
                let compares = matches!(data.op, Op::Sample | Op::Gather) && data.has(Role::Reference);
                usage.is_compared |= compares;
                usage.is_read |= !compares;
                usage.is_filtered |= data.op == Op::Sample && ty.texel.is_float();
                usage.is_atomic |= data.op.info().effect == Effect::Atomic;
                usage.has_floats |= ty.texel.is_float();
                usage.has_integers |= !ty.texel.is_float();
            }
        }
        usage
    }

    /// Gives a slot the type and the contents of the declarations at its binding.
    fn fill(&self, slot: &mut Slot, globals: &[Global], readers: &mut Vec<Reader>) -> Result<(), Error> {
        let (declarations, usage) =
            (globals.iter().map(|&global| &self.program[global]), self.usage(globals));
        let mut contents =
            declarations.clone().filter(|data| data.kind != GlobalKind::Sampler).filter_map(Resource::of);
        let (resource, sampler) = (contents.next(), declarations.clone().find_map(Resource::sampler_of));
        let is_mixed = contents.any(|other| Some(other) != resource);
        let kind = match (resource.map(|resource| resource.class), sampler) {
            (Some(Class::Texture(ty)), _) if ty.shape == Shape::Buffer => Some(DescriptorKind::UniformTexels),
            (Some(Class::Texture(_)), Some(_)) => Some(DescriptorKind::Combined),
            (None | Some(Class::Sampler), _) => Some(DescriptorKind::Sampler),
            (_, Some(_)) => None,
            (Some(Class::Texture(_)), None) => Some(DescriptorKind::Texture),
            (Some(Class::Image(ty, _)), None) if ty.shape == Shape::Buffer => {
                Some(DescriptorKind::StorageTexels)
            }
            (Some(Class::Image(..)), None) => Some(DescriptorKind::Image),
            (Some(Class::Uniform), None) => Some(DescriptorKind::Uniform),
            (Some(Class::Buffer), None) => Some(DescriptorKind::Storage),
        };
        let kind = kind
            .filter(|_| !is_mixed)
            .ok_or_else(|| Error::on_a_driver("a binding with descriptors of several types"))?;
        if (usage.is_compared && usage.is_read) || (usage.has_floats && usage.has_integers) {
            return Err(Error::on_a_driver(
                "a texture or sampler that serves two of depth, float and integer reads",
            ));
        }
        let given = resource.or(sampler).and_then(|resource| self.inputs.counts(resource));
        let count = declarations.map(|data| data.element_count(given.map_or(1, |(length, _)| length))).max();
        (slot.kind, slot.count) = (kind as i32, count.unwrap_or(1).clamp(1, u32::MAX.into()) as u32);
        let samplers = sampler
            .and_then(|sampler| self.inputs.samplers.get(&sampler))
            .filter(|_| kind != DescriptorKind::UniformTexels);
        let describe =
            |&state| Sampler { state, compares: usage.is_compared, is_integer: usage.has_integers };
        slot.samplers = samplers.iter().flat_map(|array| &array.items).map(describe).collect();
        let Some(resource) = resource else { return Ok(()) };
        if let (Class::Texture(ty), Some(array)) = (resource.class, self.inputs.textures.get(&resource)) {
            slot.items = array
                .items
                .iter()
                .map(|texture| images::texture(texture, ty, usage))
                .collect::<Result<_, _>>()?;
        }
        for (item, buffer) in
            (0..).zip(self.inputs.buffers.get(&resource).iter().flat_map(|array| &array.items))
        {
            let (contents, packing) = match resource.class {
                Class::Image(ty, format) => images::storage(buffer, ty, format, usage)?,
                _ => {
                    let bytes = bytemuck::cast_slice(&buffer.words)
                        .iter()
                        .take(buffer.bytes as usize)
                        .copied()
                        .collect();
                    (Item { bytes, ..Item::default() }, None)
                }
            };
            if contents.bytes.is_empty() {
                return Err(Error::on_a_driver("an empty buffer"));
            }
            slot.items.push(contents);
            readers.extend(slot.is_written.then_some((Destination::Item(resource, item), packing)));
        }
        Ok(())
    }
}
