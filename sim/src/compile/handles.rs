//! From a handle to the item that each lane uses, with the device's rules checked on the way.

use lanesim_ir::{Channels, GlobalData, Handle, HandleKind, InstData, Pure, Role, Sharing};

use super::{Compiler, Words};
use crate::code::{Cluster, Kind, Preset, Property, Use};
use crate::rows::RowId;
use crate::{Resource, Rule, limits};

/// A descriptor for each lane.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    /// An index into the code's resources.
    pub resource: usize,
    /// Its place in the array.
    pub element: RowId,
    /// The item that is bound there.
    pub item: RowId,
}

impl Compiler<'_> {
    /// The channels of the operand in that role, each checked for uniformity if the device asks for that.
    pub(super) fn channels(&mut self, data: &InstData, role: Role) -> Words {
        let operand = data.operand(role);
        let values: Vec<_> =
            operand.handle().map_or_else(|| operand.uses().collect(), |h| h.indices.to_vec());
        let mut channels: Words = values.into_iter().flat_map(|value| self.indices(value)).collect();
        let kind = self
            .program
            .handle_operands(data)
            .find(|(position, _)| Some(*position) == data.op.position(role));
        let Some((_, kind)) = kind else { return channels };
        let sharing = self.options.device.sharing(kind);
        let uniform: Channels = sharing.uniform_channels(operand.handle().is_some_and(Handle::is_marked));
        let needs_mark = sharing == Sharing::IfMarked && kind != HandleKind::TexelOffset;
        for (_, channel) in channels.iter_mut().enumerate().filter(|(index, _)| uniform.contains(*index)) {
            if self.options.first_handle_wins {
                *channel = self.first(*channel, Cluster::Subgroup);
            } else {
                self.require_uniform(*channel, Cluster::Subgroup, Rule::DivergentHandle { kind, needs_mark });
            }
        }
        channels
    }

    /// The place of an element in a global's nest of arrays. `open` is the length that is not declared.
    pub(super) fn element(&mut self, global: &GlobalData, channels: &[RowId], open: Preset) -> RowId {
        let mut element = self.row(0u32);
        for (&index, &length) in channels.iter().zip(&global.lengths) {
            let rule = match length {
                Some(length) if !global.is_descriptor() => Rule::IndexRange(length),
                _ => Rule::DescriptorRange,
            };
            self.require_below(index, length.map_or(open, Preset::Word), rule);
            element = self.scale_and_add(element, length.unwrap_or(0), index);
        }
        element
    }

    /// The index of a resource, which must have at least `items` items.
    pub(super) fn resource(&mut self, handle: &Handle, resource: Resource, items: u32) -> usize {
        let resources = &mut self.code.resources;
        let index = *self.resources.entry(resource).or_insert_with(|| {
            let (name, written) = (self.program[handle.global].name.clone(), self.written[handle.global]);
            resources.push(Use { resource, name, items, written });
            resources.len() - 1
        });
        resources[index].items = resources[index].items.max(items);
        index
    }

    /// The descriptor that the operand in that role names.
    pub(super) fn descriptor(&mut self, data: &InstData, role: Role) -> Descriptor {
        let handle = data.operand(role).handle().expect("the verifier has checked the operand");
        let global = &self.program[handle.global];
        let resource =
            if role == Role::Sampler { Resource::sampler_of(global) } else { Resource::of(global) };
        let count = global.element_count(u32::MAX);
        let is_pooled = count > limits::DISTINCT_DESCRIPTORS.into();
        let resource = resource.expect("the verifier has checked the binding");
        let resource = self.resource(handle, resource, if is_pooled { 1 } else { count as u32 });
        let channels = self.channels(data, role);
        let element = self.element(global, &channels, Preset::Length(resource));
        let item = if is_pooled { self.u32(Pure::Rem, element, Preset::Items(resource)) } else { element };
        Descriptor { resource, element, item }
    }

    pub(super) fn lookup(&mut self, descriptor: Descriptor, property: Property) -> RowId {
        let (tables, key) = (&mut self.code.tables, (descriptor.resource, property));
        let table = tables.iter().position(|&known| known == key).unwrap_or_else(|| {
            tables.push(key);
            tables.len() - 1
        });
        self.give_words(1, Kind::Lookup(table), [descriptor.item])[0]
    }
}
