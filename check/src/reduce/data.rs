//! Cuts resources down to the items, words and texels that a failure needs, so that its scenario is short.
//!
//! The shrinker of `check` makes values plain and leaves sizes alone, since it does not change the program.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanesim_ir::Binding;
use lanesim_sim::{Buffer, Class, Descriptors, Extent, Inputs, Resource, Texture};

use crate::inputs::{Interface, Trial};

/// Forgets the inputs that nothing declares.
pub(super) fn keep_declared(inputs: &mut Inputs, interface: &Interface) {
    let is_declared = |resource: &Resource| interface.resources.contains_key(resource);
    inputs.columns.retain(|column, _| interface.columns.contains_key(column));
    inputs.buffers.retain(|resource, _| is_declared(resource));
    inputs.textures.retain(|resource, _| is_declared(resource));
    inputs.samplers.retain(|resource, _| is_declared(resource));
}

/// Rebinds the inputs of a kernel that has lost the argument at `gone`.
pub(super) fn drop_argument(inputs: &mut Inputs, gone: u32) {
    fn shift<T>(map: &mut BTreeMap<Resource, T>, gone: u32) {
        let moved = |(resource, item): (Resource, T)| match resource.binding {
            Binding::Argument(at) if at == gone => None,
            Binding::Argument(at) if at > gone => {
                Some((Resource { binding: Binding::Argument(at - 1), ..resource }, item))
            }
            _ => Some((resource, item)),
        };
        *map = std::mem::take(map).into_iter().filter_map(moved).collect();
    }
    shift(&mut inputs.buffers, gone);
    shift(&mut inputs.textures, gone);
    shift(&mut inputs.samplers, gone);
}

fn keep_items<T>(array: Option<&mut Descriptors<T>>, count: usize, declared: Option<u32>) {
    if let Some(array) = array {
        array.items.truncate(count);
        array.length = declared.unwrap_or(array.length);
    }
}

/// An extent of at most `side` texels along each axis, keeping a cube's six faces.
fn cropped(class: Class, extent: Extent, side: u32) -> Extent {
    let is_cube = matches!(class, Class::Texture(ty) | Class::Image(ty, _) if ty.shape.is_cube());
    let [x, y, z] = extent.size;
    Extent { size: [x.min(side), y.min(side), z.min(if is_cube { 6 } else { side })], ..extent }
}

/// The words of the texels of a level that lie inside a smaller extent.
fn corner(words: &[u32], from: Extent, to: Extent) -> Vec<u32> {
    let [width, height, _] = from.size.map(|size| size as usize);
    let channels = words.len() / from.texels() as usize;
    let slices = words.chunks(width * height * channels).take((to.size[2] * to.samples) as usize);
    let rows = slices.flat_map(|slice| slice.chunks(width * channels).take(to.size[1] as usize));
    rows.flat_map(|row| &row[..to.size[0] as usize * channels]).copied().collect()
}

fn crop_texture(class: Class, texture: &Texture, side: u32) -> Option<Arc<Texture>> {
    let (shape, from) = (texture.shape(), texture.extent());
    let to = cropped(class, from, side);
    let levels = texture.levels().zip(0..Texture::full_chain(shape, to)).map(|(words, level)| {
        corner(words, Texture::level_extent(shape, from, level), Texture::level_extent(shape, to, level))
    });
    Texture::new(shape, to, levels.collect()).ok().map(Arc::new)
}

/// Gives an image at most `size` texels a side, or a buffer that many elements in its run-time array.
fn crop_buffer(interface: &Interface, (resource, item): (Resource, u32), buffer: &mut Buffer, size: u32) {
    if let Some(from) = buffer.extent {
        let to = cropped(resource.class, from, size);
        *buffer = Buffer { extent: Some(to), ..corner(&buffer.words, from, to).into() };
    } else if let Some(bytes) = interface.layouts(resource, item).iter().map(|(_, m)| m.bytes(size)).max()
        && bytes.next_multiple_of(4) < buffer.bytes.into()
    {
        *buffer = buffer.words[..bytes.div_ceil(4) as usize].to_vec().into();
    }
}

/// Crops each resource as far as `fails` still holds.
pub(super) fn crop(interface: &Interface, trial: &mut Trial, fails: impl Fn(&Trial) -> bool) {
    let mut attempt = |change: &dyn Fn(&mut Inputs)| {
        let mut smaller = trial.clone();
        change(&mut smaller.inputs);
        let is_kept = smaller.inputs == trial.inputs || fails(&smaller);
        if is_kept {
            *trial = smaller;
        }
        is_kept
    };
    let sizes = || (0..12).map(|power| 1u32 << power);
    for (&resource, declared) in &interface.resources {
        let length = (!declared.is_open).then_some(declared.count);
        // Behind device addresses an item's number is its address, and items do not repeat.
        _ = sizes().filter(|_| resource.binding != Binding::Addresses).any(|count| {
            attempt(&|inputs| {
                let count = count.max(declared.fewest_items) as usize;
                keep_items(inputs.buffers.get_mut(&resource), count, length);
                keep_items(inputs.textures.get_mut(&resource), count, length);
                keep_items(inputs.samplers.get_mut(&resource), count, length);
            })
        });
        _ = sizes().any(|size| {
            attempt(&|inputs| {
                let buffers =
                    inputs.buffers.get_mut(&resource).into_iter().flat_map(|array| &mut array.items);
                buffers
                    .zip(0..)
                    .for_each(|(buffer, item)| crop_buffer(interface, (resource, item), buffer, size));
                for texture in
                    inputs.textures.get_mut(&resource).into_iter().flat_map(|array| &mut array.items)
                {
                    *texture = crop_texture(resource.class, texture, size).unwrap_or_else(|| texture.clone());
                }
            })
        });
    }
}
