//! Moves a script's data into a run's inputs, and the run's results back.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use lanesim_ir::{Format, GlobalKind, Program, Shape};
use lanesim_sim::{Buffer, Class, Contents, Destination, Extent, Inputs, Resource, Texture};

use super::data::Data;
use super::pipeline::{Pipeline, View};
use super::script::Script;
use crate::{Error, Interface};

impl View {
    fn bytes(self, buffers: &[Data]) -> Result<Range<usize>, Error> {
        let size = buffers[self.buffer.0].bytes.len();
        let range = self.offset..self.length.map_or(size, |length| self.offset + length);
        match range.start < range.end && range.end <= size {
            true => Ok(range),
            false => Err(Error::Input(format!("bytes {range:?} are bound of a buffer that has {size}"))),
        }
    }
}

impl Data {
    fn format(&self) -> Result<Format, Error> {
        self.layout.format.ok_or_else(|| Error::Unsupported("an image of this format".to_owned()))
    }

    /// The extent that some of its bytes have as an image of a shape.
    fn extent_as(&self, shape: Shape, bytes: &Range<usize>) -> Result<Extent, Error> {
        match shape {
            Shape::Buffer => Ok(Extent::new([(bytes.len() / self.layout.bytes()) as u32, 1, 1], 1)),
            _ if bytes.len() == self.bytes.len() => Ok(self.extent),
            _ => Err(Error::input("part of an image is bound")),
        }
    }
}

impl Pipeline {
    /// Gives each storage image that declares no format that of what is bound to it.
    pub fn settle_formats(&self, program: &mut Program, buffers: &[Data]) -> Result<(), Error> {
        for global in program.globals.iter().map(|(global, _)| global).collect::<Vec<_>>() {
            let data = &mut program[global];
            let views =
                data.binding.and_then(|binding| self.bindings.get(&binding)).map(|bound| &bound.views);
            let (GlobalKind::Image(ty, declared), Some(views)) = (&mut data.kind, views) else { continue };
            for view in views {
                let format = buffers[view.buffer.0].format()?;
                if *declared.get_or_insert(format) != format || format.scalar() != ty.texel {
                    return Err(Error::Unsupported(
                        "a storage image of another format than its shader's".to_owned(),
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn inputs(
        &self,
        interface: &Interface,
        script: &Script<'_>,
        buffers: &[Data],
    ) -> Result<Inputs, Error> {
        let mut inputs = Inputs::default();
        for (resource, name, _) in interface.resources() {
            let Some(bound) = self.bindings.get(&resource.binding) else {
                if resource.binding == lanesim_ir::Binding::Addresses {
                    return Err(Error::Unsupported("a device address".to_owned()));
                }
                return Err(Error::Input(format!("nothing is bound to `{name}`, at {}", resource.binding)));
            };
            let views = bound.views.iter().map(|view| Ok((&buffers[view.buffer.0], view.bytes(buffers)?)));
            let views = views.collect::<Result<Vec<_>, Error>>()?.into_iter();
            match resource.class {
                Class::Sampler => {
                    let items: Vec<_> =
                        bound.samplers.iter().map(|name| script.samplers.items[name.0]).collect();
                    inputs.samplers.insert(resource, items.into());
                }
                Class::Texture(ty) => {
                    let items = views.map(|(data, bytes)| texture(data, ty.shape, bytes).map(Arc::new));
                    inputs.textures.insert(resource, items.collect::<Result<Vec<_>, _>>()?.into());
                }
                class => {
                    let items = views.map(|(data, bytes)| match class {
                        Class::Image(ty, format) => Ok(Buffer {
                            extent: Some(data.extent_as(ty.shape, &bytes)?),
                            ..data.channels(format, bytes).into()
                        }),
                        _ => Ok(Buffer::from_bytes(&data.bytes[bytes])),
                    });
                    inputs.buffers.insert(resource, items.collect::<Result<Vec<_>, Error>>()?.into());
                }
            }
            if inputs.counts(resource).is_some_and(|(_, items)| items == 0) {
                return Err(Error::Input(format!("the wrong kind of thing is bound to `{name}`")));
            }
        }
        Ok(inputs)
    }

    /// Stores what a run wrote.
    pub fn store(
        &self,
        interface: &Interface,
        written: &BTreeMap<Destination, Contents>,
        buffers: &mut [Data],
    ) -> Result<(), Error> {
        for (destination, contents) in written {
            let &Destination::Item(resource, item) = destination else { continue };
            let view = self.bindings[&resource.binding].views[item as usize];
            let range = view.bytes(buffers)?;
            if self.is_aliased(interface, (resource, item as usize), buffers) {
                return Err(Error::Unsupported("a buffer that is bound twice and written".to_owned()));
            }
            let data = &mut buffers[view.buffer.0];
            let is_poison = |byte: usize| contents.defined_bits(byte / 4) >> (byte % 4 * 8) & 1 == 0;
            let (bytes, undefined): (Vec<u8>, Vec<bool>) = match resource.class {
                Class::Image(_, format) => {
                    let mut words = contents.words.clone();
                    let mut poison: Vec<bool> = (0..words.len()).map(|word| is_poison(4 * word)).collect();
                    data.swap_red_and_blue(&mut words);
                    data.swap_red_and_blue(&mut poison);
                    // A packed texel is one value, which any channel's poison spoils.
                    let values = poison.chunks(format.channel_bits().len() / data.layout.values());
                    let size = data.layout.scalar.bytes() as usize;
                    (
                        format.pack(&words),
                        values.flat_map(|value| vec![value.contains(&true); size]).collect(),
                    )
                }
                _ => (
                    bytemuck::cast_slice(&contents.words).to_vec(),
                    (0..range.len()).map(is_poison).collect(),
                ),
            };
            data.bytes[range.clone()].iter_mut().zip(bytes).for_each(|(old, new)| *old = new);
            data.undefined[range].iter_mut().zip(undefined).for_each(|(old, new)| *old = new);
        }
        Ok(())
    }

    /// Whether the shader also reaches an element's bytes through another descriptor.
    fn is_aliased(&self, interface: &Interface, element: (Resource, usize), buffers: &[Data]) -> bool {
        let view = self.bindings[&element.0.binding].views[element.1];
        let overlaps = |other: &View| match (view.bytes(buffers), other.bytes(buffers)) {
            (Ok(a), Ok(b)) => other.buffer == view.buffer && a.start < b.end && b.start < a.end,
            _ => false,
        };
        interface.resources().any(|(resource, ..)| {
            let mut views = self.bindings[&resource.binding].views.iter().enumerate();
            views.any(|(item, other)| (resource, item) != element && overlaps(other))
        })
    }
}

fn texture(data: &Data, shape: Shape, bytes: Range<usize>) -> Result<Texture, Error> {
    let (format, extent) = (data.format()?, data.extent_as(shape, &bytes)?);
    let channels = data.channels(format, bytes);
    let words = if format == Format::Rgba8 {
        Buffer::from_bytes(&format.pack(&channels)).into_words()
    } else {
        let absent = [0, 0, 0, if format.scalar().is_float() { 1f32.to_bits() } else { 1 }];
        let texels = channels.chunks(format.channel_bits().len());
        texels.flat_map(|texel| texel.iter().chain(&absent[texel.len()..]).copied()).collect()
    };
    Texture::new(shape, extent, vec![words]).map_err(Error::Input)
}
