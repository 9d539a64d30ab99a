//! Blurs: a centre sample, taps along some motion, and their average.
//!
//! Each part has several spellings, and now and then is wrong in some way, so that a matcher meets both what it
//! should take and what it should leave.

use lanesim_ir::{Constant, ImageType, InstData, Op, Pure, Role, Scalar, Shape, Type, Value};

use super::Generator;
use super::values::Facts;

const POINT: Type = Scalar::F32.times(2);
const SCENE: ImageType = ImageType { shape: Shape::D2, texel: Scalar::F32 };

impl Generator {
    pub(super) fn blur(&mut self) {
        let mut sample = self.on_texture(Op::Sample, SCENE);
        self.filter_operands(&mut sample, SCENE);
        let (centre, motion) = (self.variable(POINT, Facts::SURE), self.motion());
        let mut samples = Vec::new();
        let count = self.dice.pick(&[2, 2, 3, 3, 4]);
        let place_of_centre = if self.dice.one_in(4) { self.dice.below(count) } else { 0 };
        let mut last = centre;
        for tap in 0..count {
            let mut data = sample.clone();
            let at = if tap == place_of_centre { centre } else { self.tap(centre, last, motion) };
            if self.dice.one_in(40) {
                data = self.on_texture(Op::Sample, SCENE);
                self.filter_operands(&mut data, SCENE);
            }
            let own = if data.has_implicit_lod() { Facts::ANY } else { Facts::UNIFORM };
            samples.push(self.result(data.with(Role::Coordinate, at), None, own));
            // Other statements may see a sample, but are not drawn to it.
            self.used[samples[tap as usize]] = true;
            last = at;
            if self.dice.one_in(8) {
                self.scope.depth += 1;
                self.statements(1);
                self.scope.depth -= 1;
            }
        }
        let average = self.average(&samples);
        if self.dice.one_in(5) {
            let (op, operand) =
                (self.dice.pick(&[Pure::Mul, Pure::Add, Pure::Max]), self.constant(Type::F32));
            self.op(op, [average, operand]);
        }
    }

    /// A vector that is zero in some lanes.
    fn motion(&mut self) -> Value {
        let ty = if self.dice.one_in(4) { Type::F32 } else { POINT };
        // A value of its own, since a blur along its own coordinate is not much of one.
        let motion = match self.dice.below(6) {
            0 => self.parameter(ty),
            1 => self.variable(ty, Facts::SURE),
            2 => {
                let data = self.on_texture(Op::Sample, SCENE).with(Role::Lod, self.program.constant(0f32));
                let data = data.with(Role::Coordinate, self.variable(POINT, Facts::SURE));
                let texel = self.result(data, None, Facts::UNIFORM);
                self.adapt(texel, ty)
            }
            _ if self.stage().has_workgroups() => self.own_datum(ty),
            _ => self.input(ty),
        };
        match self.dice.below(4) {
            0 => self.op(Pure::Trunc, [motion]),
            1 | 2 => {
                let (moves, still) =
                    (self.comparison(Facts::SURE), self.program.constant(Constant::splat(ty, 0.0)));
                self.op(Op::Select, [moves, motion, still])
            }
            _ => motion,
        }
    }

    /// Where a tap samples.
    fn tap(&mut self, centre: Value, last: Value, motion: Value) -> Value {
        let base = match self.dice.below(20) {
            0 => self.value(POINT, Facts::SURE),
            1..=4 => last,
            _ => centre,
        };
        let factor = self.dice.pick(&[0.5, 2.0, -1.0, 0.25]);
        let offset = match self.dice.below(24) {
            0 => self.op_with(Pure::Add, motion, factor),
            1 => self.value(POINT, Facts::SURE),
            2 | 3 => {
                let factor = self.variable(Type::F32, Facts::SURE);
                self.op(Pure::Mul, [motion, factor])
            }
            4 | 5 => self.op(Pure::Neg, [motion]),
            6 | 7 => self.op_with(Pure::Div, motion, factor),
            8..=11 => self.op_with(Pure::Mul, motion, factor),
            12..=14 => {
                let factor = self.number(Scalar::F32, factor);
                return self.op(Pure::Fma, [motion, factor, base]);
            }
            _ => motion,
        };
        match self.dice.below(16) {
            0 => self.op(Pure::Sub, [offset, base]),
            1..=3 => self.op(Pure::Add, [offset, base]),
            4..=9 => self.op(Pure::Add, [base, offset]),
            _ => self.op(Pure::Sub, [base, offset]),
        }
    }

    fn average(&mut self, samples: &[Value]) -> Value {
        let count = samples.len() as f64;
        let weight =
            |g: &mut Self| if g.dice.one_in(16) { g.dice.pick(&[0.5, 0.25, 1.0]) } else { 1.0 / count };
        if self.dice.one_in(2) {
            let sum = samples[1..].iter().fold(samples[0], |sum, &next| self.op(Pure::Add, [sum, next]));
            let weight = weight(self);
            let divides = self.dice.one_in(2);
            return if divides {
                self.op_with(Pure::Div, sum, 1.0 / weight)
            } else {
                self.op_with(Pure::Mul, sum, weight)
            };
        }
        let (first, is_fused) = (weight(self), self.dice.one_in(2));
        let start = self.op_with(Pure::Mul, samples[0], first);
        samples[1..].iter().fold(start, |sum, &next| {
            let weight = weight(self);
            let weight = self.number(Scalar::F32, weight);
            if is_fused {
                return self.op(Pure::Fma, [next, weight, sum]);
            }
            let scaled =
                self.result(InstData::new(Pure::Mul, [next.into(), weight.into()]), None, Facts::UNIFORM);
            self.op(Pure::Add, [sum, scaled])
        })
    }
}
