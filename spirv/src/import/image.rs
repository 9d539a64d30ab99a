//! Images and samplers: their declarations, and sampling, fetching, storing and queries.

use lanesim_ir::{
    self as ir, Builtin, GlobalKind, ImageType, InstData, Pure, Role, Scalar, Shape, Stage, Value,
};
use spirv::{Dim, ImageOperands, Op};

use super::Importer;
use super::emit::Parts;
use super::object::{Object, Pointer, Resource, Root};
use super::types::{Image, Kind, Ty};
use crate::binary::{Id, Instruction};
use crate::error::Result;
use crate::opcodes::format;

/// The component of a gather that is the texel at the offset itself.
const GATHER_ORIGIN: usize = 3;

fn shape(image: Image) -> Result<Shape> {
    Ok(match (image.dim, image.is_array, image.is_multisample) {
        (Dim::Dim1D, false, false) => Shape::D1,
        (Dim::Dim1D, true, false) => Shape::D1Array,
        (Dim::Dim2D | Dim::DimSubpassData, false, false) => Shape::D2,
        (Dim::Dim2D, true, false) => Shape::D2Array,
        (Dim::Dim2D | Dim::DimSubpassData, false, true) => Shape::Multisample,
        (Dim::Dim2D, true, true) => Shape::MultisampleArray,
        (Dim::Dim3D, false, false) => Shape::D3,
        (Dim::DimCube, false, false) => Shape::Cube,
        (Dim::DimCube, true, false) => Shape::CubeArray,
        (Dim::DimBuffer, false, false) => Shape::Buffer,
        (dim, ..) => return Err(unsupported!("this kind of {dim:?} image")),
    })
}

/// An access that is being put together.
struct Access {
    data: InstData,
    image: ImageType,
    is_subpass: bool,
    /// The four offsets of a gather that has one for each texel.
    offsets: Vec<Value>,
}

impl Importer<'_> {
    fn image_type(&self, image: Image) -> Result<ImageType> {
        match self.types.leaf(image.texel)?.scalar {
            texel @ (Scalar::F32 | Scalar::U32 | Scalar::I32) => {
                Ok(ImageType { shape: shape(image)?, texel })
            }
            texel => Err(unsupported!("an image of {texel} texels")),
        }
    }

    /// What a `UniformConstant` variable of this type is.
    pub(super) fn resource_kind(&self, ty: Ty) -> Result<GlobalKind> {
        Ok(match self.types[ty].kind {
            Kind::Sampler => GlobalKind::Sampler,
            Kind::Image(image) if image.is_storage && image.dim != Dim::DimSubpassData => {
                GlobalKind::Image(self.image_type(image)?, format(image.format)?)
            }
            Kind::SampledImage(image) if image.dim != Dim::DimBuffer => {
                GlobalKind::Combined(self.image_type(image)?)
            }
            Kind::Image(image) | Kind::SampledImage(image) => GlobalKind::Texture(self.image_type(image)?),
            _ => return Err(unsupported!("a uniform that is neither in a block nor an image or sampler")),
        })
    }

    fn as_resource(object: Object) -> Result<Resource> {
        match object {
            Object::Resource(resource) => Ok(*resource),
            other => Err(Self::mismatch(&other, "an image or a sampler")),
        }
    }

    pub(super) fn image_instruction(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let resource = |this: &mut Self, index| Self::as_resource(this.object(inst.argument(index)?)?);
        let value = match inst.op {
            Op::SampledImage => {
                let (image, sampler) = (resource(self, 0)?, resource(self, 1)?);
                return Ok(Some(Resource { ty, handle: image.handle, sampler: Some(sampler.handle) }.into()));
            }
            Op::Image => return Ok(Some(Resource { ty, sampler: None, ..resource(self, 0)? }.into())),
            Op::ImageTexelPointer => return self.texel_pointer(inst, ty).map(Some),
            Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod => self.sample(inst, false, false)?,
            Op::ImageSampleDrefImplicitLod | Op::ImageSampleDrefExplicitLod => {
                self.sample(inst, false, true)?
            }
            Op::ImageSampleProjImplicitLod | Op::ImageSampleProjExplicitLod => {
                self.sample(inst, true, false)?
            }
            Op::ImageSampleProjDrefImplicitLod | Op::ImageSampleProjDrefExplicitLod => {
                self.sample(inst, true, true)?
            }
            Op::ImageGather | Op::ImageDrefGather => self.gather(inst)?,
            Op::ImageFetch | Op::ImageRead => {
                let texel = self.read(inst)?;
                self.prefix(texel, self.types.leaf(ty)?.width)?
            }
            Op::ImageQueryLod => {
                let mut access = self.start(ir::Op::QueryLod, inst.argument(0)?)?;
                let position = self.coordinate(inst.argument(1)?, access.image.shape.axes(), Scalar::F32)?;
                access.data.set(Role::Coordinate, position);
                self.perform(access.data)?
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => self.query(ir::Op::Size, inst, ty)?,
            Op::ImageQueryLevels => self.query(ir::Op::Levels, inst, ty)?,
            Op::ImageQuerySamples => self.query(ir::Op::Samples, inst, ty)?,
            _ => return Ok(None),
        };
        self.result(ty, &[value])
    }

    /// Starts an access to the image, or the image and sampler, that `id` names.
    fn start(&mut self, op: ir::Op, id: Id) -> Result<Access> {
        let Resource { ty, handle, sampler } = Self::as_resource(self.accessed(id)?)?;
        let is_subpass = matches!(self.types[ty].kind, Kind::Image(Image { dim: Dim::DimSubpassData, .. }));
        let image =
            self.code.program[handle.global].image_type().ok_or_else(|| invalid!("{id} is not an image"))?;
        let op = if is_subpass && op == ir::Op::ImageLoad { ir::Op::Fetch } else { op };
        let mut data = InstData::new(op, [handle.into()]);
        if let Some(sampler) = sampler.filter(|_| op.position(Role::Sampler).is_some()) {
            data.set(Role::Sampler, sampler);
        }
        Ok(Access { data, image, is_subpass, offsets: Vec::new() })
    }

    fn perform(&mut self, data: InstData) -> Result<Value> {
        if data.has_implicit_lod() {
            self.require_derivatives()?;
        }
        Ok(self.code.value(data, None))
    }

    pub(super) fn require_derivatives(&self) -> Result<()> {
        match self.code.program.stage {
            Stage::Fragment => Ok(()),
            stage => Err(unsupported!("a derivative or implicit LOD in a {stage} shader")),
        }
    }

    /// The first components of a vector. An operand may have more than an instruction needs.
    fn prefix(&mut self, vector: Value, width: usize) -> Result<Value> {
        let parts = self.code.split(vector);
        Ok(self.code.gather(parts.get(..width).ok_or_else(|| invalid!("a vector has too few components"))?))
    }

    /// The first components of an operand, as `scalar`s.
    fn coordinate(&mut self, id: Id, width: usize, scalar: Scalar) -> Result<Value> {
        let data = self.data(id)?;
        let value =
            self.code.gather(data.parts.get(..width).ok_or_else(|| invalid!("{id} has too few components"))?);
        ensure!(self.code.ty(value).scalar.is_float() == scalar.is_float(), "{id} must be made of {scalar}");
        Ok(self.code.convert(value, scalar))
    }

    fn texel_coordinate(&mut self, id: Id, shape: Shape) -> Result<Value> {
        // The IR takes either signedness, so the operand need not be cast.
        let is_unsigned =
            self.data(id)?.parts.first().is_some_and(|&part| self.code.part_type(part) == Scalar::U32);
        self.coordinate(id, shape.texel_axes(), if is_unsigned { Scalar::U32 } else { Scalar::I32 })
    }

    /// Reads the optional image operands, whose mask is operand `first`.
    fn image_operands(&mut self, access: &mut Access, inst: Instruction, first: usize) -> Result<()> {
        let mut ids = inst.ids(first + 1);
        let mut next = || ids.next().ok_or_else(|| invalid!("an image operand is missing"));
        let (ImageType { shape, texel }, op) = (access.image, access.data.op);
        for flag in ImageOperands::from_bits_retain(inst.word(first).unwrap_or(0)) {
            let (role, value) = match flag {
                ImageOperands::BIAS => (Role::Bias, self.coordinate(next()?, 1, Scalar::F32)?),
                ImageOperands::LOD if op == ir::Op::Sample => {
                    (Role::Lod, self.coordinate(next()?, 1, Scalar::F32)?)
                }
                ImageOperands::LOD => (Role::Lod, self.value(next()?)?),
                ImageOperands::GRAD if op == ir::Op::Sample => {
                    access.data.set(Role::Ddx, self.coordinate(next()?, shape.axes(), Scalar::F32)?);
                    (Role::Ddy, self.coordinate(next()?, shape.axes(), Scalar::F32)?)
                }
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => {
                    (Role::Offset, self.coordinate(next()?, shape.axes(), Scalar::I32)?)
                }
                ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS if op == ir::Op::Gather => {
                    let offsets = self.data(next()?).and_then(|offsets| self.flatten(&offsets))?;
                    access.offsets =
                        offsets.into_iter().map(|offset| self.code.convert(offset, Scalar::I32)).collect();
                    continue;
                }
                ImageOperands::SAMPLE => (Role::Sample, self.value(next()?)?),
                ImageOperands::MIN_LOD => (Role::MinLod, self.coordinate(next()?, 1, Scalar::F32)?),
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    next()?;
                    continue;
                }
                ImageOperands::NON_PRIVATE_TEXEL
                | ImageOperands::VOLATILE_TEXEL
                | ImageOperands::NONTEMPORAL => continue,
                ImageOperands::SIGN_EXTEND if texel == Scalar::I32 => continue,
                ImageOperands::ZERO_EXTEND if texel == Scalar::U32 => continue,
                _ => return Err(unsupported!("{flag:?} with {texel} texels on this instruction")),
            };
            if op.position(role).is_none() {
                return Err(unsupported!("{flag:?} on this instruction"));
            }
            access.data.set(role, value);
        }
        Ok(())
    }

    fn sample(&mut self, inst: Instruction, is_projective: bool, compares: bool) -> Result<Value> {
        let mut access = self.start(ir::Op::Sample, inst.argument(0)?)?;
        let width = access.image.shape.axes() + usize::from(access.image.shape.is_array());
        let mut coordinate = self.coordinate(inst.argument(1)?, width, Scalar::F32)?;
        let mut reference = compares.then(|| self.value(inst.argument(2)?)).transpose()?;
        if is_projective {
            let homogeneous = self.coordinate(inst.argument(1)?, width + 1, Scalar::F32)?;
            let q = self.code.split(homogeneous).last().copied();
            let q = self.code.gather(q.as_slice());
            for value in reference.iter_mut().chain([&mut coordinate]) {
                *value = self.code.pure(Pure::Div, [*value, q]);
            }
        }
        access.data.set(Role::Coordinate, coordinate);
        reference.inspect(|&reference| access.data.set(Role::Reference, reference));
        self.image_operands(&mut access, inst, 4 + usize::from(compares))?;
        self.perform(access.data)
    }

    fn gather(&mut self, inst: Instruction) -> Result<Value> {
        let mut access = self.start(ir::Op::Gather, inst.argument(0)?)?;
        let width = access.image.shape.axes() + usize::from(access.image.shape.is_array());
        access.data.set(Role::Coordinate, self.coordinate(inst.argument(1)?, width, Scalar::F32)?);
        if inst.op == Op::ImageDrefGather {
            access.data.set(Role::Reference, self.value(inst.argument(2)?)?);
        } else {
            access.data.set(Role::Component, self.literal(inst.argument(2)?)?);
        }
        self.image_operands(&mut access, inst, 5)?;
        if access.offsets.is_empty() {
            return self.perform(access.data);
        }
        ensure!(access.offsets.len() == 4, "a gather needs four offsets");
        let mut texels = Parts::new();
        for offset in access.offsets {
            let four = self.perform(access.data.clone().with(Role::Offset, offset))?;
            texels.extend(self.code.split(four).get(GATHER_ORIGIN).copied());
        }
        Ok(self.code.gather(&texels))
    }

    fn read(&mut self, inst: Instruction) -> Result<Value> {
        let op = if inst.op == Op::ImageFetch { ir::Op::Fetch } else { ir::Op::ImageLoad };
        let mut access = self.start(op, inst.argument(0)?)?;
        let coordinate = if access.is_subpass {
            // Vulkan allows only the offset (0, 0) from the fragment's own pixel.
            let fragment = self.builtin(Builtin::FragCoord);
            let pixel = self.prefix(fragment, 2)?;
            self.code.convert(pixel, Scalar::I32)
        } else {
            self.texel_coordinate(inst.argument(1)?, access.image.shape)?
        };
        access.data.set(Role::Coordinate, coordinate);
        self.image_operands(&mut access, inst, 4)?;
        self.perform(access.data)
    }

    pub(super) fn image_write(&mut self, inst: Instruction) -> Result<()> {
        let mut access = self.start(ir::Op::ImageStore, inst.id(0)?)?;
        access.data.set(Role::Coordinate, self.texel_coordinate(inst.id(1)?, access.image.shape)?);
        let given = self.value(inst.id(2)?)?;
        let mut channels = vec![self.code.signedness(given, access.image.texel.is_signed())];
        channels.resize(5 - self.code.ty(given).width, self.code.poison(access.image.texel.into()));
        access.data.set(Role::Value, self.code.vector(&channels));
        self.image_operands(&mut access, inst, 3)?;
        self.code.push(access.data).map(drop)
    }

    fn query(&mut self, op: ir::Op, inst: Instruction, ty: Ty) -> Result<Value> {
        let mut access = self.start(op, inst.argument(0)?)?;
        if inst.op == Op::ImageQuerySizeLod {
            access.data.set(Role::Lod, self.value(inst.argument(1)?)?);
        }
        let answer = self.perform(access.data)?;
        Ok(self.code.convert(answer, self.types.leaf(ty)?.scalar))
    }

    fn texel_pointer(&mut self, inst: Instruction, ty: Ty) -> Result<Object> {
        let pointer = self.pointer(inst.argument(0)?)?;
        let image = Self::as_resource(self.load(&pointer)?)?.handle;
        let kind = self.code.program[image.global].image_type();
        let ImageType { shape, .. } = kind.ok_or_else(|| invalid!("the pointer is not to an image"))?;
        let coordinate = self.texel_coordinate(inst.argument(1)?, shape)?;
        let sample = shape.is_multisample().then(|| self.value(inst.argument(2)?)).transpose()?;
        Ok(Pointer { ty: self.types.pointee(ty)?, root: Root::Texel { image, coordinate, sample } }.into())
    }
}
