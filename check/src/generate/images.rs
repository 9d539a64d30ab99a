//! Textures and storage images. Integer coordinates are masked to the least size that an image is drawn with.

use lanesim_ir::{
    Constant, Format, GlobalKind, ImageType, InstData, Op, Pure, Role, Scalar, Shape, Stage, Type, Value,
};

use super::mix::any_image;
use super::values::Facts;
use super::{Dialect, Generator};

impl Generator {
    fn image_type(&mut self) -> ImageType {
        let ty =
            if self.dice.one_in(4) { any_image(self.mix.dialect, &mut self.dice) } else { self.mix.image };
        let lacks_cubes = self.stage() == Stage::Kernel || !self.allows(Dialect::Vulkan);
        if ty.shape.is_cube() && lacks_cubes { ImageType { shape: Shape::D2Array, ..ty } } else { ty }
    }

    /// An operation with its texture and, if it takes one, its sampler.
    pub(super) fn on_texture(&mut self, op: Op, ty: ImageType) -> InstData {
        let can_combine = ty.shape.is_filterable() && self.stage() != Stage::Kernel;
        let is_combined = can_combine && self.dice.one_in(2);
        let kind = if is_combined { GlobalKind::Combined(ty) } else { GlobalKind::Texture(ty) };
        let texture = self.resource("texture", kind);
        let texture = self.handle(texture);
        let mut data = InstData::new(op, [texture.clone().into()]);
        if op.position(Role::Sampler).is_some() {
            let sampler = (!is_combined).then(|| self.resource("sampler", GlobalKind::Sampler));
            data.set(Role::Sampler, sampler.map_or(texture, |sampler| self.handle(sampler)));
        }
        data
    }

    pub(super) fn texture(&mut self) {
        let ty = self.image_type();
        let (shape, is_full) = (ty.shape, self.allows(Dialect::Full));
        let filters = shape.is_filterable() && self.allows(Dialect::Vulkan);
        let is_flat = shape.size_axes() - usize::from(shape.is_array()) == 2;
        let is_fragment = self.stage() == Stage::Fragment;
        let choices = [
            (Op::Sample, 10 * u32::from(filters)),
            (Op::Gather, 2 * u32::from(filters && is_flat)),
            (Op::QueryLod, u32::from(filters && (is_fragment || is_full))),
            (Op::Fetch, 4 * u32::from(!shape.is_cube())),
            (Op::SparseLoad, u32::from(is_full && !shape.is_cube())),
            (Op::FragmentMask, u32::from(is_full && shape.is_multisample())),
            (Op::SamplesIdentical, u32::from(is_full && shape.is_multisample())),
            (Op::Size, 1),
            (Op::Levels, u32::from(shape.is_filterable())),
            (Op::Samples, u32::from(shape.is_multisample())),
            (Op::ChannelOrder, u32::from(self.stage() == Stage::Kernel)),
        ];
        let op = choices[self.dice.weighted(&choices.map(|(_, weight)| weight))].0;
        let mut data = self.on_texture(op, ty);
        let mut is_unsure = op == Op::SparseLoad;
        if data.has(Role::Sampler) {
            let layers = usize::from(shape.is_array() && op != Op::QueryLod);
            data.set(Role::Coordinate, self.variable(Scalar::F32.times(shape.axes() + layers), Facts::SURE));
            self.filter_operands(&mut data, ty);
            is_unsure |= data.has_implicit_lod();
        } else {
            // A level that does not exist gives poison.
            if shape.is_filterable() && op.position(Role::Lod).is_some() && self.dice.one_in(3) {
                data.set(Role::Lod, self.index(2, Facts::SURE));
                is_unsure = true;
            } else if op == Op::Fetch && shape.is_filterable() && self.dice.one_in(3) {
                data.set(Role::Offset, self.texel_offset(op, shape));
            }
            self.name_texel(&mut data, shape);
        }
        let own = Facts { is_unsure, ..if data.has_implicit_lod() { Facts::SURE } else { Facts::UNIFORM } };
        let access = self.emit(data, None, own);
        self.echo(access, own);
    }

    /// The optional operands of a sample, a gather or a query of the level.
    pub(super) fn filter_operands(&mut self, data: &mut InstData, ty: ImageType) {
        let (op, shape, is_full) = (data.op, ty.shape, self.allows(Dialect::Full));
        let is_implicit =
            self.stage() == Stage::Fragment && (self.dice.one_in(2) || (op == Op::QueryLod && !is_full));
        match op {
            Op::Gather => data.set(Role::Component, self.dice.below(4)),
            _ if is_implicit => {}
            Op::Sample if !self.dice.one_in(4) => {
                let lod = if self.dice.one_in(2) { self.program.constant(0f32) } else { self.float() };
                data.set(Role::Lod, lod);
            }
            _ => [Role::Ddx, Role::Ddy]
                .into_iter()
                .for_each(|role| data.set(role, self.value(Scalar::F32.times(shape.axes()), Facts::SURE))),
        }
        if op == Op::Sample && !data.has(Role::Lod) {
            if (is_implicit || is_full) && self.dice.one_in(5) {
                data.set(Role::Bias, self.float());
            }
            if self.dice.one_in(10) {
                data.set(Role::MinLod, self.float());
            }
        }
        if op != Op::QueryLod && !shape.is_cube() && self.dice.one_in(4) {
            data.set(Role::Offset, self.texel_offset(op, shape));
        }
        if op != Op::QueryLod && ty.texel.is_float() && shape != Shape::D3 && self.dice.one_in(10) {
            data.set(Role::Reference, self.float());
        }
    }

    fn float(&mut self) -> Value {
        self.value(Type::F32, Facts::SURE)
    }

    /// 0 or 1 along each axis. In Vulkan only a gather's may vary.
    fn texel_offset(&mut self, op: Op, shape: Shape) -> Value {
        if (op == Op::Gather || self.allows(Dialect::Full)) && !self.dice.one_in(4) {
            let offset = self.variable(Scalar::I32.times(shape.axes()), Facts::SURE);
            return self.op_with(Pure::And, offset, 1);
        }
        let offset = Constant::new(Scalar::I32, (0..shape.axes()).map(|_| self.dice.below(2).into()));
        self.program.constant(offset)
    }

    /// Gives an operation the coordinate and the sample that it takes, leaving room for an offset or a level.
    fn name_texel(&mut self, data: &mut InstData, shape: Shape) {
        if data.op.position(Role::Coordinate).is_some() {
            let scalar = self.dice.pick(&[Scalar::U32, Scalar::I32]);
            let coordinate = self.variable(scalar.times(shape.texel_axes()), Facts::SURE);
            let mask = |axis| if axis < shape.axes() && shape.axes() < 3 { 3 } else { 1 };
            let masks = self.program.constant(Constant::new(scalar, (0..shape.texel_axes()).map(mask)));
            data.set(Role::Coordinate, self.op(Pure::And, [coordinate, masks]));
        }
        self.name_sample(data, shape);
    }

    fn name_sample(&mut self, data: &mut InstData, shape: Shape) {
        if shape.is_multisample() && data.op.position(Role::Sample).is_some() {
            data.set(Role::Sample, self.index(4, Facts::SURE));
        }
    }

    fn format(&mut self, texel: Scalar) -> Format {
        let all: Vec<Format> = Format::ALL.iter().copied().filter(|each| each.scalar() == texel).collect();
        if self.dice.one_in(2) { Format::widest(texel) } else { self.dice.pick(&all) }
    }

    fn on_image(&mut self, op: Op, purpose: &'static str, ty: ImageType, format: Format) -> InstData {
        let image = self.resource(purpose, GlobalKind::Image(ty, Some(format)));
        InstData::new(op, []).with(Role::Resource, self.handle(image))
    }

    pub(super) fn image(&mut self) {
        let ty = self.image_type();
        let format = self.format(ty.texel);
        match self.dice.below(8) {
            0..=2 if self.stage() != Stage::TessellationEvaluation => self.paint(ty, format),
            3 => {
                let (op, purpose) = self.atomic_operation(Scalar::U32);
                let kind = if op.is_some() { Op::ImageAtomic } else { Op::ImageAtomicExchange };
                let mut data =
                    self.on_image(kind, purpose, ImageType { texel: Scalar::U32, ..ty }, Format::R32ui);
                self.name_texel(&mut data, ty.shape);
                self.finish_atomic(data, op, Type::U32);
            }
            choice => {
                let op = match choice {
                    4 if self.allows(Dialect::Full) && self.dice.one_in(2) => Op::SparseLoad,
                    4 => Op::Size,
                    _ => Op::ImageLoad,
                };
                let mut data = self.on_image(op, "picture", ty, format);
                self.name_texel(&mut data, ty.shape);
                let own = Facts { is_unsure: op == Op::SparseLoad, ..Facts::UNIFORM };
                let access = self.emit(data, None, own);
                self.echo(access, own);
            }
        }
    }

    /// Has the first few invocations each write a texel of their own, and perhaps read it back.
    fn paint(&mut self, ty: ImageType, format: Format) {
        let Some(id) = self.id() else { return };
        let has_texel = self.op_with(Pure::Lt, id, if ty.shape.axes() == 3 { 4 } else { 8 });
        self.when(has_texel, |g| {
            let others = ty.shape.texel_axes() - 1;
            let zeros =
                (others > 0).then(|| g.program.constant(Constant::splat(Scalar::U32.times(others), 0.0)));
            let coordinate = zeros.map_or(id, |zeros| g.op(Op::Vector, [id, zeros]));
            for op in [Op::ImageStore, Op::ImageLoad].into_iter().take(1 + usize::from(g.dice.one_in(3))) {
                let mut data = g.on_image(op, "canvas", ty, format).with(Role::Coordinate, coordinate);
                g.name_sample(&mut data, ty.shape);
                if op == Op::ImageStore {
                    data.set(Role::Value, g.value(ty.texel.times(4), Facts::ANY));
                }
                g.emit(data, None, Facts::ANY);
            }
        });
    }
}
