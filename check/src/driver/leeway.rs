//! Rewrites a program to take the liberties that Vulkan gives a driver and the engine's jitter does not model.
//!
//! They are: `precise` operations that are inexact even so, flushed denormals, narrowing that rounds the other way,
//! fractions decoded to the last place, a tie between layers, and coarse positions, levels of detail and weights in a
//! filter.

use lanesim_ir::{
    Builder, Constant, Encoding, GlobalKind, Inst, InstData, Op, Program, Pure, Role, Scalar, Value,
};
use lanesim_sim::{Filter, Inputs, Resource, Sampler, Texture};

use super::formulas;

/// How many ways a program is tried. A choice at a threshold escapes them all once in 2 to this power.
pub(super) const ROUNDS: u32 = 32;
/// The first rounds keep infinities, NaNs and whole operations, so that what rounding alone explains counts as compared.
pub(super) const PLAIN_ROUNDS: u32 = 2;

/// The program for one round, given the bits of the device's positions between texels and between levels.
pub(super) fn loosen(program: &Program, inputs: &Inputs, filter_bits: [u32; 2], round: u32) -> Program {
    let mut program = program.clone();
    let [texel_step, level_step] = filter_bits.map(|bits| 0.5f64.powi(bits.min(24) as i32));
    for region in program.all_regions() {
        let (b, insts) = Builder::rebuild(&mut program, region);
        let mut loosener = Loosener { b, inputs, texel_step, level_step, round, salt: round << 20 };
        insts.into_iter().for_each(|inst| loosener.rewrite(inst));
    }
    program
}

/// Which way a round moves levels of detail. They go with their bounds, or a tie at a bound would seldom be seen.
fn level_direction(round: u32) -> f64 {
    if round & 2 == 0 { 1.0 } else { -1.0 }
}

/// The inputs for one round. A sampler's bounds on the level of detail are no finer than the level itself.
pub(super) fn with_loose_clamps(inputs: &Inputs, [_, level_bits]: [u32; 2], round: u32) -> Inputs {
    let step = 0.5f32.powi(level_bits.min(24) as i32) * level_direction(round) as f32;
    let mut inputs = inputs.clone();
    for sampler in inputs.samplers.values_mut().flat_map(|array| &mut array.items) {
        for bound in [&mut sampler.min_lod, &mut sampler.max_lod] {
            *bound += if bound.fract() == 0.0 { 0.0 } else { step };
        }
    }
    inputs
}

struct Loosener<'a> {
    b: Builder<'a>,
    inputs: &'a Inputs,
    texel_step: f64,
    level_step: f64,
    round: u32,
    /// Differs for each use of noise.
    salt: u32,
}

impl<'a> Loosener<'a> {
    fn rewrite(&mut self, inst: Inst) {
        let mut data = self.b.program[inst].clone();
        let is_arithmetic = matches!(
            data.op,
            Op::Pure(_) | Op::Convert | Op::AllEqual | Op::Reduce | Op::InclusiveScan | Op::ExclusiveScan
        );
        let reads_texels = matches!(data.op, Op::Sample | Op::Gather | Op::Fetch | Op::ImageLoad);
        if is_arithmetic || reads_texels {
            let ty = self.b.program[data.results[0]].ty;
            data.results.clear();
            data.precise &= matches!(data.op, Op::Pure(Pure::Add | Pure::Sub | Pure::Mul));
            data.uses_mut().for_each(|operand| *operand = self.flushed(*operand));
            let error =
                if matches!(data.op, Op::Sample | Op::Gather) { self.move_footprint(&mut data) } else { 0.0 };
            let formula = match data.op {
                Op::Pure(op) if self.round > PLAIN_ROUNDS => {
                    formulas::expand(&mut self.b, op, &data.uses().collect::<Vec<_>>())
                }
                _ => None,
            };
            let mut result = formula.unwrap_or_else(|| self.b.value_as(ty, data.clone()));
            if ty.scalar.is_float() && reads_texels {
                // The corner of a cube is a mean.
                let is_cube = data
                    .handle()
                    .and_then(|handle| self.b.program[handle.global].image_type())
                    .is_some_and(|ty| ty.shape.is_cube());
                result = if self.has_fractions(&data) || is_cube { self.inexact(result) } else { result };
                result = if error > 0.0 { self.nudged(result, error, None) } else { result };
            } else if let (Op::Convert, Some(wide)) = (data.op, data.uses().next()) {
                result = self.either_neighbour(wide, result);
            }
            // The instruction keeps its result, and passes the new value on.
            let (result, always) = (self.flushed(result), self.b.constant(true));
            let old = &mut self.b.program[inst];
            (old.op, old.operands, old.precise) =
                (Op::Select, vec![always.into(), result.into(), result.into()], false);
        } else if let (Op::ImageStore, Some(texel)) = (data.op, data.value(Role::Value)) {
            let texel = self.rounded_either_way(&data, texel);
            self.b.program[inst].set(Role::Value, texel);
        }
        self.b.append(inst);
    }

    /// A texel that an image's format will round to either of its neighbours.
    fn rounded_either_way(&mut self, data: &InstData, texel: Value) -> Value {
        let kind = data.handle().map(|handle| &self.b.program[handle.global].kind);
        let Some(&GlobalKind::Image(_, Some(format))) = kind else { return texel };
        let bits = format.channel_bits()[0] as i32;
        match format.encoding() {
            Encoding::Unorm => self.nudged(texel, 0.49 / (2f64.powi(bits) - 1.0), None),
            Encoding::Snorm => self.nudged(texel, 0.49 / (2f64.powi(bits - 1) - 1.0), None),
            Encoding::Float if bits < 32 => self.nudged(texel, 0.5f64.powi(bits - 5), Some(texel)),
            _ => texel,
        }
    }

    fn flushed(&mut self, value: Value) -> Value {
        let flushes = self.round % 2 == 1 && self.b.program[value].ty.scalar.is_float();
        if flushes { self.b.op(Pure::FlushDenormal, [value]) } else { value }
    }

    fn float(&mut self, like: Value, value: f64) -> Value {
        self.b.constant(Constant::splat(self.b.program[like].ty, value))
    }

    /// The value, for jitter to move by its last places.
    fn inexact(&mut self, value: Value) -> Value {
        let [one, zero] = [1.0, 0.0].map(|constant| self.float(value, constant));
        self.b.op(Pure::Fma, [value, one, zero])
    }

    fn either_neighbour(&mut self, wide: Value, narrow: Value) -> Value {
        let [from, to] = [wide, narrow].map(|value| self.b.program[value].ty);
        if !(from.scalar.is_float() && to.scalar.is_float() && to.scalar.bits() < from.scalar.bits()) {
            return narrow;
        }
        let back = self.b.value_as(from, InstData::new(Op::Convert, [narrow.into()]));
        let (is_exact, moved) = (self.b.op(Pure::Eq, [back, wide]), self.inexact(narrow));
        self.b.op(Op::Select, [is_exact, narrow, moved])
    }

    /// An `f32` value plus or minus `amount`, times `scale` if there is one. Equal values move alike.
    fn nudged(&mut self, value: Value, amount: f64, scale: Option<Value>) -> Value {
        let width = self.b.program[value].ty.width;
        let mut hash = self.b.value_as(Scalar::U32.times(width), InstData::new(Op::Bitcast, [value.into()]));
        self.salt += 16;
        let salts = (0..width as u32).map(|at| u64::from((self.salt + at).wrapping_mul(0x9e37_79b9)));
        let salts = self.b.constant(Constant::new(Scalar::U32, salts));
        let [odd, shift, half] = [0x85eb_ca6b, 15, 1u32 << 31].map(|constant| self.b.constant(constant));
        hash = self.b.op(Pure::Xor, [hash, salts]);
        for _ in 0..2 {
            let high = self.b.op(Pure::Shr, [hash, shift]);
            hash = self.b.op(Pure::Xor, [hash, high]);
            hash = self.b.op(Pure::Mul, [hash, odd]);
        }
        let [is_up, up, down] =
            [self.b.op(Pure::Lt, [hash, half]), self.float(value, amount), self.float(value, -amount)];
        let step = self.b.op(Op::Select, [is_up, up, down]);
        let step = scale.map_or(step, |scale| self.b.op(Pure::Mul, [step, scale]));
        self.b.op(Pure::Add, [value, step])
    }

    fn textures(&self, data: &InstData) -> impl Iterator<Item = &'a Texture> + use<'a> {
        let resource = data.handle().and_then(|handle| Resource::of(&self.b.program[handle.global]));
        let array = resource.and_then(|resource| self.inputs.textures.get(&resource));
        array.into_iter().flat_map(|array| array.items.iter().map(|texture| &**texture))
    }

    fn samplers(&self, data: &InstData) -> &'a [Sampler] {
        let resource = data
            .operand(Role::Sampler)
            .handle()
            .and_then(|handle| Resource::sampler_of(&self.b.program[handle.global]));
        resource.and_then(|resource| self.inputs.samplers.get(&resource)).map_or(&[], |array| &array.items)
    }

    /// Whether the texels that it reads may be stored as fractions.
    fn has_fractions(&self, data: &InstData) -> bool {
        match data.handle().map(|handle| &self.b.program[handle.global].kind) {
            Some(GlobalKind::Image(_, Some(format))) => {
                matches!(format.encoding(), Encoding::Unorm | Encoding::Snorm)
            }
            _ => self.textures(data).any(Texture::is_rgba8),
        }
    }

    /// Moves where a sample or a gather looks, and gives the error that its weights may then add.
    fn move_footprint(&mut self, data: &mut InstData) -> f64 {
        let shape =
            data.handle().and_then(|handle| self.b.program[handle.global].image_type()).map(|ty| ty.shape);
        let (Some(shape), Some(coordinate)) = (shape, data.value(Role::Coordinate)) else { return 0.0 };
        let (samplers, axes) = (self.samplers(data), shape.axes());
        let position = self.b.extract(coordinate, 0..axes);
        let texel = self.texel_size(data, position, shape);
        let mut parts = vec![self.nudged(position, self.texel_step, Some(texel))];
        if shape.is_array() {
            let layer = self.b.extract(coordinate, [axes]);
            parts.push(if self.round.is_multiple_of(2) { self.rounded_half_up(layer) } else { layer });
        }
        data.set(Role::Coordinate, self.b.vector(&parts));
        if data.op == Op::Gather {
            return 0.0;
        }
        if let Some(lod) = data.value(Role::Lod) {
            let step = self.float(lod, level_direction(self.round) * self.level_step);
            data.set(Role::Lod, self.b.op(Pure::Add, [lod, step]));
        }
        if let (Some(ddx), Some(ddy)) = (data.value(Role::Ddx), data.value(Role::Ddy)) {
            // A gradient's length may be taken as its largest component, or as √2 times the sum of all. Later
            // rounds go further each way, so that a driver that is close has a narrow spread.
            let reach = (f64::from(self.round.div_ceil(2)) / f64::from(ROUNDS / 2)).powi(2);
            let most = if self.round.is_multiple_of(2) { 2.0 * axes as f64 } else { 1.0 / axes as f64 };
            let sign = if self.round.is_multiple_of(2) { 1.0 } else { -1.0 };
            let factor =
                self.float(ddx, most.sqrt().powf(reach) * (sign * self.level_step * reach.sqrt()).exp2());
            data.set(Role::Ddx, self.b.op(Pure::Mul, [ddx, factor]));
            data.set(Role::Ddy, self.b.op(Pure::Mul, [ddy, factor]));
        }
        if !samplers.iter().any(|sampler| [sampler.mag, sampler.min, sampler.mip].contains(&Filter::Linear)) {
            return 0.0;
        }
        // Moving the position covers coarse weights. Fractions may also be blended at their own precision.
        if self.has_fractions(data) { (axes + 1) as f64 / 255.0 } else { self.texel_step / 256.0 }
    }

    /// Vulkan prefers a layer to be rounded to even, and allows this.
    fn rounded_half_up(&mut self, layer: Value) -> Value {
        let half = self.float(layer, 0.5);
        let raised = self.b.op(Pure::Add, [layer, half]);
        self.b.op(Pure::Floor, [raised])
    }

    /// At most how large a texel is along each axis, at the levels that an access uses.
    fn texel_size(&mut self, data: &InstData, position: Value, shape: lanesim_ir::Shape) -> Value {
        let least =
            |axis: usize| self.textures(data).map(|texture| texture.extent().size[axis]).min().unwrap_or(1);
        let sizes = (0..shape.axes()).map(|axis| 1.0 / least(if shape.is_cube() { 0 } else { axis }) as f32);
        let mut size = self.b.constant(Constant::new(
            Scalar::F32,
            sizes.map(|size| size.to_bits().into()).collect::<Vec<_>>(),
        ));
        let levels = self.textures(data).map(|texture| texture.levels().len()).max().unwrap_or(1);
        if data.op == Op::Sample && levels > 1 {
            let (base, zero) = (size, self.b.constant(0f32));
            if let Some(lod) = data.value(Role::Lod) {
                let top = self.b.constant(levels as f32);
                let lod = self.b.op(Pure::Clamp, [lod, zero, top]);
                let scale = self.b.op(Pure::Exp2, [lod]);
                size = self.b.op(Pure::Mul, [base, scale]);
            }
            for gradient in [Role::Ddx, Role::Ddy].into_iter().filter_map(|role| data.value(role)) {
                let length = self.largest(gradient);
                size = self.b.op(Pure::Max, [size, length]);
            }
            let raised = self
                .samplers(data)
                .iter()
                .map(|sampler| sampler.bias.max(sampler.min_lod))
                .fold(0.0, f32::max);
            let [factor, whole] =
                [(raised.min(levels as f32) + 1.0).exp2(), 1.0].map(|constant| self.b.constant(constant));
            size = self.b.op(Pure::Mul, [size, factor]);
            size = self.b.op(Pure::Min, [size, whole]);
        }
        if shape.is_cube() {
            // A face spans twice the direction's largest component.
            let reach = self.largest(position);
            let span = self.b.op(Pure::Add, [reach, reach]);
            size = self.b.op(Pure::Mul, [size, span]);
        }
        size
    }

    /// The magnitude of a vector's largest component.
    fn largest(&mut self, vector: Value) -> Value {
        let magnitudes = self.b.op(Pure::Abs, [vector]);
        (1..self.b.program[vector].ty.width).fold(self.b.extract(magnitudes, [0]), |largest, axis| {
            let next = self.b.extract(magnitudes, [axis]);
            self.b.op(Pure::Max, [largest, next])
        })
    }
}
