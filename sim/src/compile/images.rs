//! Operations on textures and storage images.
//!
//! A storage image is memory, with a word for each channel. A store rounds its value to what the format can
//! hold, so a load needs no conversion.

use lanesim_ir::{Encoding, Format, GlobalKind, ImageType, InstData, Op, Pure, Role, Scalar, Shape, Type};

use super::handles::Descriptor;
use super::memory::Address;
use super::{Compiler, Words};
use crate::Rule;
use crate::code::{Kind, MemoryId, Preset, Property, QUAD, SampleInput, SampleResult, Sampling};
use crate::rows::RowId;

/// Each lane's texture or storage image.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub descriptor: Descriptor,
    pub ty: ImageType,
    /// `None` for a texture.
    pub format: Option<Format>,
    is_written: bool,
}

impl Image {
    /// The channels that a texel has in memory.
    pub fn stored_type(self) -> Type {
        self.ty.texel.times(self.format.map_or(4, |format| format.channel_bits().len()))
    }
}

/// A texel of one level, and how large that is.
pub(super) struct Texel {
    /// x, y, z and the sample.
    pub place: [RowId; 4],
    pub size: [RowId; 4],
    /// Where it is outside the image, on a device that allows that.
    outside: Option<RowId>,
}

/// Which of x, y and z each component of a coordinate or a size is.
fn axes(shape: Shape) -> [usize; 3] {
    if shape == Shape::D1Array { [0, 2, 1] } else { [0, 1, 2] }
}

impl Compiler<'_> {
    pub(super) fn image_operation(&mut self, data: &InstData) -> Words {
        let Some(global) = data.handle().map(|handle| handle.global) else { return Words::new() };
        let Some(ty) = self.program[global].image_type() else { return Words::new() };
        let descriptor = self.descriptor(data, Role::Resource);
        let format = match self.program[global].kind {
            GlobalKind::Image(_, format) => Some(format.unwrap_or(Format::widest(ty.texel))),
            _ => None,
        };
        let image = Image { descriptor, ty, format, is_written: self.written[global] };
        match (data.op, format) {
            (Op::Levels, _) => [self.lookup(descriptor, Property::Levels)].into(),
            (Op::Samples, _) => [self.lookup(descriptor, Property::Samples)].into(),
            (Op::ChannelOrder, _) => [self.channel_order(image)].into(),
            (Op::Size, _) => self.size(data, descriptor, ty.shape),
            (Op::Fetch | Op::ImageLoad, _) => {
                let (texel, level) = self.named_texel(data, image);
                self.read_texel(image, &texel, level)
            }
            (Op::SparseLoad, _) => self.sparse_load(data, image),
            (Op::FragmentMask, _) => [self.fragment_mask(data, image)].into(),
            (Op::SamplesIdentical, _) => {
                let mask = self.fragment_mask(data, image);
                [self.u32(Pure::Eq, mask, 0u32)].into()
            }
            (_, Some(format)) => self.write_texel(data, image, format),
            (_, None) => self.sample(data, descriptor, ty),
        }
    }

    /// The level that an operation names, and where the image has no such level.
    fn level(&mut self, data: &InstData, image: Descriptor) -> (RowId, RowId) {
        let Some(level) = data.value(Role::Lod) else {
            return (self.row(0u32), self.row(Preset::Bit(false)));
        };
        let (level, levels) = (self.indices(level)[0], self.lookup(image, Property::Levels));
        (level, self.reaches(level, levels))
    }

    fn level_size(&mut self, image: Descriptor, shape: Shape, level: RowId, axis: usize) -> RowId {
        let size = self.lookup(image, Property::Size(axis));
        if (axis == 2 && shape != Shape::D3) || self.facts(level).constant() == Some(0) {
            return size;
        }
        let halved = self.u32(Pure::Shr, size, level);
        self.u32(Pure::Max, halved, 1u32)
    }

    fn size(&mut self, data: &InstData, image: Descriptor, shape: Shape) -> Words {
        let (level, is_missing) = self.level(data, image);
        let size = |&axis: &usize| {
            let size = self.level_size(image, shape, level, axis);
            let size = if axis == 2 && shape.is_cube() { self.u32(Pure::Div, size, 6u32) } else { size };
            self.poison_if(is_missing, size)
        };
        axes(shape)[..shape.size_axes()].iter().map(size).collect()
    }

    /// The texel that an operation names. `unchecked` lanes are let through whatever their coordinates.
    fn texel(
        &mut self,
        data: &InstData,
        image: Descriptor,
        shape: Shape,
        (level, unchecked): (RowId, RowId),
    ) -> Texel {
        let mut texel = Texel { place: [self.row(0u32); 4], size: [self.row(1u32); 4], outside: None };
        let mut coordinate = self.channels(data, Role::Coordinate);
        for (component, offset) in coordinate.iter_mut().zip(self.channels(data, Role::Offset)) {
            *component = self.u32(Pure::Add, *component, offset);
        }
        let sample = self.channels(data, Role::Sample);
        for (axis, component) in
            axes(shape).into_iter().zip(coordinate).chain(sample.into_iter().map(|row| (3, row)))
        {
            let size = if axis == 3 {
                self.lookup(image, Property::Samples)
            } else {
                self.level_size(image, shape, level, axis)
            };
            (texel.place[axis], texel.size[axis]) = (component, size);
            let reaches = self.reaches(component, size);
            let outside = self.select(unchecked, Preset::Bit(false), reaches);
            if self.options.device.robust_image_access {
                self.forbid(Preset::Bit(false), component, Rule::Poison);
                texel.outside =
                    Some(texel.outside.map_or(outside, |other| self.logic(Pure::Or, other, outside)));
            } else {
                self.forbid(outside, component, Rule::TexelRange);
            }
        }
        texel
    }

    /// Does an access in the lanes that are inside the image. The others get `fallback`.
    fn inside(&mut self, texel: &Texel, fallback: Preset, access: impl FnOnce(&mut Self) -> Words) -> Words {
        let Some(outside) = texel.outside else { return access(self) };
        let is_inside = self.not(outside);
        self.guarded(is_inside, access).into_iter().map(|row| self.select(outside, fallback, row)).collect()
    }

    /// The texel that an operation names, and the level that it is in.
    pub(super) fn named_texel(&mut self, data: &InstData, image: Image) -> (Texel, RowId) {
        let (level, is_missing) = self.level(data, image.descriptor);
        let texel = self.texel(data, image.descriptor, image.ty.shape, (level, is_missing));
        (texel, if data.has(Role::Lod) { self.poison_if(is_missing, level) } else { level })
    }

    /// The four channels of a texel.
    pub(super) fn read_texel(&mut self, image: Image, texel: &Texel, level: RowId) -> Words {
        let rows = match image.format {
            None => {
                let ([x, y, z, sample], Descriptor { resource, item, .. }) = (texel.place, image.descriptor);
                let slice = self.scale_and_add(z, texel.size[3], sample);
                self.inside(texel, Preset::Word(0), |c| {
                    c.give_words(4, Kind::Fetch(resource), [item, level, x, y, slice])
                })
            }
            Some(_) => {
                let (address, ty) = (self.texel_address(image, texel), image.stored_type());
                let mut rows = self.inside(texel, Preset::Word(0), |c| c.load(address, ty));
                let one = if ty.scalar.is_float() { 1f32.to_bits() } else { 1 };
                rows.extend([0, 0, 0, one][ty.width..].iter().map(|&word| self.row(word)));
                rows
            }
        };
        self.as_bound(image, rows)
    }

    fn texel_address(&mut self, image: Image, texel: &Texel) -> Address {
        let mut index = texel.place[2];
        for axis in [3, 1, 0] {
            index = self.scale_and_add(index, texel.size[axis], texel.place[axis]);
        }
        Address {
            memory: MemoryId::Resource(image.descriptor.resource),
            item: image.descriptor.item,
            offset: self.u32(Pure::Mul, index, image.stored_type().bytes()),
            scale: 1,
            constant: 0,
            is_aligned: true,
            is_written: image.is_written,
            is_private: false,
        }
    }

    /// A store or an atomic.
    fn write_texel(&mut self, data: &InstData, image: Image, format: Format) -> Words {
        let (texel, _) = self.named_texel(data, image);
        let address = self.texel_address(image, &texel);
        match (data.op, data.value(Role::Value)) {
            (Op::ImageStore, Some(value)) => {
                let given = self.words(value);
                let given = self.as_bound(image, given).into_iter().zip(format.channel_bits());
                let rows: Words =
                    given.map(|(row, &bits)| self.quantize(row, format.encoding(), bits)).collect();
                self.inside(&texel, Preset::Word(0), |c| c.store(address, image.stored_type(), &rows))
            }
            _ => self.inside(&texel, Preset::PoisonWord, |c| c.atomic(data, address, image.ty.texel)),
        }
    }

    /// What a channel of that many bits gives back when it is set to `row`.
    fn quantize(&mut self, row: RowId, encoding: Encoding, bits: u32) -> RowId {
        let float = |c: &mut Self, op, a: RowId, b: f32| c.binary(Scalar::F32, op, a, b);
        match encoding {
            _ if bits == 32 => row,
            Encoding::Unorm | Encoding::Snorm => {
                let is_signed = encoding == Encoding::Snorm;
                let steps = ((1u32 << (bits - u32::from(is_signed))) - 1) as f32;
                let raised = float(self, Pure::Max, row, if is_signed { -1.0 } else { 0.0 });
                let clamped = float(self, Pure::Min, raised, 1.0);
                let scaled = float(self, Pure::Mul, clamped, steps);
                let rounded = self.apply(Pure::Round, Scalar::F32, &[&[scaled]])[0];
                // Adding zero makes -0 positive.
                let rounded = float(self, Pure::Add, rounded, 0.0);
                let (value, is_nan) = (
                    float(self, Pure::Div, rounded, steps),
                    self.apply(Pure::IsNan, Scalar::F32, &[&[row]])[0],
                );
                self.poison_if(is_nan, value)
            }
            Encoding::Float => {
                let is_negative = float(self, Pure::Le, row, 0.0);
                let row = if bits == 16 { row } else { self.select(is_negative, 0u32, row) };
                let half = self.convert(Scalar::F32, Scalar::F16, &[row])[0];
                // The unsigned floats have the exponent of an f16, and fewer bits after it.
                let half = if bits == 16 { half } else { self.u32(Pure::And, half, u32::MAX << (15 - bits)) };
                self.convert(Scalar::F16, Scalar::F32, &[half])[0]
            }
            Encoding::Uint | Encoding::Sint => {
                let shifted = self.u32(Pure::Add, row, u32::from(encoding == Encoding::Sint) << (bits - 1));
                let overflows = self.reaches(shifted, 1u32 << bits);
                self.poison_if(overflows, row)
            }
        }
    }

    fn sample(&mut self, data: &InstData, texture: Descriptor, ty: ImageType) -> Words {
        let sampler = self.descriptor(data, Role::Sampler);
        let rows = |c: &mut Self, role| data.value(role).map(|value| c.words(value)).unwrap_or_default();
        let mut inputs = [self.row(0u32); SampleInput::COUNT];
        inputs[SampleInput::MinLod as usize] = self.row(f32::NEG_INFINITY);
        let mut set =
            |input: SampleInput, rows: &[RowId]| inputs[input as usize..][..rows.len()].copy_from_slice(rows);
        set(SampleInput::Texture, &[texture.item, sampler.item]);
        let coordinate = rows(self, Role::Coordinate);
        let (position, layer) = coordinate.split_at(ty.shape.axes());
        set(SampleInput::Position, position);
        set(SampleInput::Layer, layer);
        set(SampleInput::Offset, &self.channels(data, Role::Offset));
        for (input, role) in [
            (SampleInput::Lod, Role::Lod),
            (SampleInput::Bias, Role::Bias),
            (SampleInput::MinLod, Role::MinLod),
            (SampleInput::Reference, Role::Reference),
            (SampleInput::Ddx, Role::Ddx),
            (SampleInput::Ddy, Role::Ddy),
        ] {
            set(input, &rows(self, role));
        }
        if data.has_implicit_lod() {
            for (input, op) in [(SampleInput::Ddx, Op::Ddx), (SampleInput::Ddy, Op::Ddy)] {
                set(input, &position.iter().map(|&row| self.derivative(op, row)).collect::<Words>());
            }
            if !self.options.device.quad_divergent_implicit_lod {
                // The sampler ignores this input when it has gradients, but its poison still reaches the result.
                set(SampleInput::Lod, &[self.poison_in_mixed_quads([texture.element, sampler.element])]);
            }
        }
        let sampling = Sampling {
            texture: texture.resource,
            sampler: sampler.resource,
            shape: ty.shape,
            result: match data.op {
                Op::Gather if data.has(Role::Reference) => SampleResult::Gathered(0),
                Op::Gather => SampleResult::Gathered(data.number(Role::Component).unwrap_or(0) as usize),
                Op::QueryLod => SampleResult::Lod,
                _ => SampleResult::Filtered,
            },
            gradients: data.has_implicit_lod() || data.has(Role::Ddx),
            compares: data.has(Role::Reference),
            integer: !ty.texel.is_float(),
        };
        self.give_words(self.program[data.results[0]].ty.width, Kind::Sample(Box::new(sampling)), inputs)
    }

    /// A row that is poison in each quad whose lanes disagree on one of `rows`.
    fn poison_in_mixed_quads(&mut self, rows: [RowId; 2]) -> RowId {
        let mut result = self.row(0u32);
        for &row in &rows[..if rows[0] == rows[1] { 1 } else { 2 }] {
            if let Some(differs) = self.differs(row, QUAD) {
                let is_mixed = self.give_bits(Kind::Any(QUAD), [differs]);
                result = self.poison_if(is_mixed, result);
            }
        }
        result
    }
}
