//! Textures, samplers and storage images.
//!
//! Vulkan asks for `NonUniform` on the resource operand of the access. The pointer and the load that it comes
//! from are decorated as well, since drivers look there.

use lanesim_ir::{
    self as ir, GlobalData, GlobalKind, Handle, ImageType, InstData, Role, Scalar, Shape, Type,
};
use spirv::{Capability, Dim, ImageFormat, ImageOperands, Op, Scope, StorageClass};

use super::values::Typed;
use super::writer::Id;
use super::{Exporter, TABLES, meaning, refusal};
use crate::error::Result;

/// The form of an access that Vulkan lacks, if this is one.
fn missing_form(
    data: &InstData,
    global: &GlobalData,
    shape: Shape,
    has_constant_offset: bool,
) -> Option<&'static str> {
    use ir::Op::*;
    let has = |role| data.has(role);
    let (is_storage, is_word) = match global.kind {
        GlobalKind::Image(_, format) => (true, format.is_some_and(|format| format.channel_bits() == [32])),
        _ => (false, false),
    };
    Some(match data.op {
        Sample if has(Role::Bias) && has(Role::Ddx) => " with both gradients and a bias",
        Sample if has(Role::Lod) && has(Role::MinLod) => " with both `lod:` and `min_lod:`",
        Sample if has(Role::Offset) && !has_constant_offset => " with an offset that is not a constant",
        Sample if has(Role::Reference) && shape == Shape::D3 => " with `reference:` on a 3d texture",
        QueryLod if has(Role::Ddx) => " with gradients",
        Fetch if shape.is_cube() => " on a cube",
        ImageAtomic | ImageAtomicExchange if !is_word => {
            " on an image whose format is not one 32-bit channel"
        }
        Size if has(Role::Lod) && is_storage => " of a storage image's level",
        Levels if is_storage || !shape.is_filterable() => " of an image that has none",
        Samples if !shape.is_multisample() => " of an image that is not multisample",
        _ => return None,
    })
}

impl Exporter<'_> {
    /// The type of one descriptor of a global.
    pub(super) fn resource_type(&mut self, data: &GlobalData) -> Id {
        let Some(image) = self.image_type(data) else { return self.out.share(Op::TypeSampler, None, &[]) };
        if is_combined(data) { self.out.share(Op::TypeSampledImage, None, &[image]) } else { image }
    }

    fn image_type(&mut self, data: &GlobalData) -> Option<Id> {
        use Capability::*;
        let ImageType { shape, texel } = data.image_type()?;
        let (is_storage, format) = match data.kind {
            GlobalKind::Image(_, format) => (true, format),
            _ => (false, None),
        };
        let (dim, [sampled, storage]) = match shape {
            Shape::D1 | Shape::D1Array => (Dim::Dim1D, [Sampled1D, Image1D]),
            Shape::D2 | Shape::D2Array => (Dim::Dim2D, [Shader, Shader]),
            Shape::Multisample => (Dim::Dim2D, [Shader, StorageImageMultisample]),
            Shape::MultisampleArray => (Dim::Dim2D, [Shader, ImageMSArray]),
            Shape::D3 => (Dim::Dim3D, [Shader, Shader]),
            Shape::Cube => (Dim::DimCube, [Shader, Shader]),
            Shape::CubeArray => (Dim::DimCube, [SampledCubeArray, ImageCubeArray]),
            Shape::Buffer => (Dim::DimBuffer, [SampledBuffer, ImageBuffer]),
        };
        self.out.require(if is_storage { storage } else { sampled });
        if is_storage && shape.is_multisample() {
            self.out.require(StorageImageMultisample);
        }
        if let Some(format) = format {
            let is_fraction = matches!(format.encoding(), ir::Encoding::Unorm | ir::Encoding::Snorm);
            let is_basic = match format.channel_bits() {
                [16, 16, 16, 16] => !is_fraction,
                bits => matches!(bits, [32] | [32, 32, 32, 32] | [8, 8, 8, 8]),
            };
            self.out.require(if is_basic { Shader } else { StorageImageExtendedFormats });
        }
        let format =
            format.and_then(|format| meaning(&TABLES.formats, format)).unwrap_or(ImageFormat::Unknown);
        let [is_array, is_multisample] = [shape.is_array(), shape.is_multisample()].map(u32::from);
        let (texel, usage) = (self.ty(texel.into()), 1 + u32::from(is_storage));
        Some(self.out.share(
            Op::TypeImage,
            None,
            &[texel, dim as u32, 0, is_array, is_multisample, usage, format as u32],
        ))
    }

    /// A pointer to a handle's descriptor, and the type of that.
    fn descriptor(&mut self, handle: &Handle) -> (Id, Id) {
        let (variable, ty) = self.home(handle.global).variable.unwrap_or_default();
        let index = self.descriptor_index(handle).map(|index| index.id);
        let pointer = self.chain(StorageClass::UniformConstant, ty, variable, index.as_slice());
        (self.mark(pointer, &[handle]), ty)
    }

    fn load_descriptor(&mut self, handle: &Handle) -> Id {
        let (pointer, ty) = self.descriptor(handle);
        let loaded = self.out.compute(Op::Load, ty, &[pointer]);
        self.mark(loaded, &[handle])
    }

    /// The image that an instruction accesses, with its sampler if it takes one.
    fn resource(&mut self, data: &InstData, handle: &Handle) -> Result<Id> {
        let (global, sampler) = (&self.program[handle.global], data.operand(Role::Sampler).handle());
        if let Some(sampler) = sampler.filter(|sampler| self.program[sampler.global].image_type().is_some()) {
            if (sampler.global, &sampler.indices) != (handle.global, &handle.indices) {
                return Err(refusal(data, " with the sampler of another combined descriptor"));
            }
            return Ok(self.load_descriptor(if sampler.is_marked() { sampler } else { handle }));
        }
        let (mut image, ty) = (self.load_descriptor(handle), self.image_type(global).unwrap_or_default());
        if is_combined(global) {
            image = self.out.compute(Op::Image, ty, &[image]);
            self.mark(image, &[handle]);
        }
        let Some(sampler) = sampler else { return Ok(image) };
        let (operands, ty) =
            ([image, self.load_descriptor(sampler)], self.out.share(Op::TypeSampledImage, None, &[ty]));
        let both = self.out.compute(Op::SampledImage, ty, &operands);
        Ok(self.mark(both, &[handle, sampler]))
    }

    pub(super) fn image_access(&mut self, data: &InstData, ty: Type) -> Result<Option<Typed>> {
        use ir::Op::*;
        let handle = data.handle().ok_or_else(|| refusal(data, ""))?;
        let global = &self.program[handle.global];
        let shape = global.image_type().ok_or_else(|| refusal(data, ""))?.shape;
        let offset = data.value(Role::Offset).and_then(|offset| self.program.as_constant(offset));
        let has_constant_offset = offset.is_some_and(|offset| offset.bits.is_some());
        if let Some(form) = missing_form(data, global, shape, has_constant_offset) {
            return Err(refusal(data, form));
        }
        if matches!(data.op, ImageAtomic | ImageAtomicExchange) {
            return self.image_atomic(data, handle, ty).map(Some);
        }
        let is_storage = matches!(global.kind, GlobalKind::Image(..));
        let (mut coordinate, mut offset) =
            (self.optional(data, Role::Coordinate), self.optional(data, Role::Offset));
        if let (Fetch, Some(start), Some(moved)) = (data.op, coordinate, offset) {
            // Only a gather takes a variable offset, and a fetch needs none.
            let mut parts = self.components(moved);
            parts.resize(start.ty.width, self.bits(Type::I32, 0));
            let moved = self.vector(&parts);
            let moved = self.bitcast(moved, start.ty.scalar);
            (coordinate, offset) = (Some(self.pure(ir::Pure::Add, &[start, moved])?), None);
        }
        let has_level = matches!(data.op, Fetch | Size) && shape.is_filterable() && !is_storage;
        let lod = self.integer_or_float(data, Role::Lod).or_else(|| has_level.then(|| self.word(0).id));
        let compares = data.has(Role::Reference);
        let op = match data.op {
            Sample if data.has_implicit_lod() && compares => Op::ImageSampleDrefImplicitLod,
            Sample if data.has_implicit_lod() => Op::ImageSampleImplicitLod,
            Sample if compares => Op::ImageSampleDrefExplicitLod,
            Sample => Op::ImageSampleExplicitLod,
            Gather if compares => Op::ImageDrefGather,
            Gather => Op::ImageGather,
            QueryLod => Op::ImageQueryLod,
            Fetch => Op::ImageFetch,
            ImageLoad => Op::ImageRead,
            ImageStore => Op::ImageWrite,
            Size if has_level => Op::ImageQuerySizeLod,
            Size => Op::ImageQuerySize,
            Levels => Op::ImageQueryLevels,
            _ => Op::ImageQuerySamples,
        };
        let needs = [
            (Capability::ImageQuery, matches!(data.op, QueryLod | Size | Levels | Samples)),
            (Capability::MinLod, data.has(Role::MinLod)),
            (Capability::ImageGatherExtended, offset.is_some() && !has_constant_offset),
            (Capability::StorageImageReadWithoutFormat, data.op == ImageLoad && lacks_format(global)),
            (Capability::StorageImageWriteWithoutFormat, data.op == ImageStore && lacks_format(global)),
        ];
        needs
            .into_iter()
            .filter(|(_, needed)| *needed)
            .for_each(|(capability, _)| self.out.require(capability));

        let mut operands: Vec<Id> = coordinate.map(|coordinate| coordinate.id).into_iter().collect();
        match op {
            Op::ImageGather => operands.push(self.word(data.number(Role::Component).unwrap_or(0)).id),
            _ => operands.extend(
                [Role::Reference, Role::Value].map(|role| self.integer_or_float(data, role)).iter().flatten(),
            ),
        }
        if op == Op::ImageQuerySizeLod {
            operands.extend(lod);
        } else {
            let offset_flag =
                if has_constant_offset { ImageOperands::CONST_OFFSET } else { ImageOperands::OFFSET };
            operands.extend(self.image_operands(data, lod, (offset_flag, offset.map(|offset| offset.id))));
        }
        operands.insert(0, self.resource(data, handle)?);
        if op == Op::ImageWrite {
            self.out.code(op, &operands);
            return Ok(None);
        }
        Ok(Some(self.emit(op, ty, &operands)))
    }

    /// An optional operand; an integer as 32 bits.
    fn integer_or_float(&mut self, data: &InstData, role: Role) -> Option<Id> {
        let value = self.optional(data, role)?;
        Some(if value.ty.scalar == Scalar::F32 { value } else { self.index(value) }.id)
    }

    /// The mask of the optional operands, and then those in the order of their bits.
    fn image_operands(
        &mut self,
        data: &InstData,
        lod: Option<Id>,
        offset: (ImageOperands, Option<Id>),
    ) -> Vec<u32> {
        let mut given = |role| self.integer_or_float(data, role);
        let all = [
            (ImageOperands::BIAS, given(Role::Bias)),
            (ImageOperands::LOD, lod),
            (ImageOperands::GRAD, given(Role::Ddx)),
            (ImageOperands::GRAD, given(Role::Ddy)),
            offset,
            (ImageOperands::SAMPLE, given(Role::Sample)),
            (ImageOperands::MIN_LOD, given(Role::MinLod)),
        ];
        let mask = all.iter().filter(|(_, id)| id.is_some()).fold(0, |mask, (flag, _)| mask | flag.bits());
        (mask != 0).then_some(mask).into_iter().chain(all.into_iter().filter_map(|(_, id)| id)).collect()
    }

    fn image_atomic(&mut self, data: &InstData, handle: &Handle, ty: Type) -> Result<Typed> {
        let sample = self.integer_or_float(data, Role::Sample).unwrap_or_else(|| self.word(0).id);
        let operands = [self.descriptor(handle).0, self.required(data, Role::Coordinate)?.id, sample];
        let channel = self.ty(ty);
        let pointer = self.out.pointer(StorageClass::Image, channel);
        let texel = self.out.compute(Op::ImageTexelPointer, pointer, &operands);
        self.mark(texel, &[handle]);
        self.atomic(data, texel, ty, Scope::Device, ty)
    }
}

/// A uniform texel buffer has no sampler, however it is declared.
fn is_combined(data: &GlobalData) -> bool {
    matches!(data.kind, GlobalKind::Combined(image) if image.shape != Shape::Buffer)
}

fn lacks_format(data: &GlobalData) -> bool {
    matches!(data.kind, GlobalKind::Image(_, None))
}
