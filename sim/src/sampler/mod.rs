//! The sampler: Vulkan's "Image Operations" chapter, for sixteen lanes at once.
//!
//! Each lane may have its own texture, level and sampler. One routine serves every shape, and skips what no
//! lane needs. Where Vulkan leaves a choice it is: the Euclidean scale factor, no anisotropy, full-precision
//! weights, and ties between mip levels going down.
//!
//! Only IEEE operations are used, and NaNs are kept away from `min` and `max`, so the bits are the same on
//! every instruction set. Any operands are safe, since poison lanes hold anything.

mod cube;
mod taps;

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use lanesim_ir::Shape;

use crate::bound::Textures;
use crate::code::{SampleInput, SampleResult, Sampling};
use crate::simd::VECTOR;
use crate::{Filter, Sampler};

/// The most that the biases together can move a level of detail.
const MAX_BIAS: f32 = 16.0;

/// Where the sampler gets its operands.
pub(crate) trait Operands {
    fn words<S: Simd>(&self, simd: S, input: SampleInput, component: usize) -> u32x16<S>;

    /// An operand that is a float, with 0 for a NaN.
    #[inline(always)]
    fn floats<S: Simd>(&self, simd: S, input: SampleInput, component: usize) -> f32x16<S> {
        without_nan(self.words(simd, input, component).bitcast())
    }
}

#[inline(always)]
fn without_nan<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    values.is_nan().select(f32x16::splat(values.simd, 0.0), values)
}

/// `values` within bounds. Unlike `min` and `max`, this treats the two zeros alike on every instruction set.
#[inline(always)]
fn clamp<S: Simd>(
    values: f32x16<S>,
    low: impl SimdInto<f32x16<S>, S>,
    high: impl SimdInto<f32x16<S>, S>,
) -> f32x16<S> {
    let (low, high) = (low.simd_into(values.simd), high.simd_into(values.simd));
    let raised = values.simd_gt(low).select(values, low);
    raised.simd_lt(high).select(raised, high)
}

/// Small whole numbers, as floats.
#[inline(always)]
fn to_floats<S: Simd>(words: u32x16<S>) -> f32x16<S> {
    words.cast_signed().to_float()
}

#[inline(always)]
fn to_words<S: Simd>(floats: f32x16<S>) -> u32x16<S> {
    floats.to_int::<fearless_simd::i32x16<S>>().cast_unsigned()
}

/// A field of each lane's entry in a table that has just one entry if all are alike.
#[inline(always)]
fn pick<T, S: Simd>(table: &[T], items: u32x16<S>, field: impl Fn(&T) -> u32) -> u32x16<S> {
    if let [only] = table {
        return u32x16::splat(items.simd, field(only));
    }
    let mut words = [0; VECTOR];
    for (word, item) in words.iter_mut().zip(*items) {
        *word = field(&table[item as usize]);
    }
    u32x16::load_array(items.simd, words)
}

/// The binary logarithm of positive floats, to about a millionth, and exact at powers of two.
#[inline(always)]
fn log2<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    let exponent = to_floats(values.to_bits() >> 23 & 0xff) - 127.0;
    let significand = f32x16::from_bits(values.to_bits() & 0x007f_ffff | 1f32.to_bits());
    let t = (significand - 1.0) / (significand + 1.0);
    let square = t * t;
    let series = ((((square * (1.0 / 11.0) + 1.0 / 9.0) * square + 1.0 / 7.0) * square + 0.2) * square
        + 1.0 / 3.0)
        * square
        + 1.0;
    exponent + t * series * (2.0 * std::f32::consts::LOG2_E)
}

/// One sampling step, with what is bound for it. With `USUAL` it is known to filter 2D textures of RGBA8, and the
/// same code is compiled without all that they do not need.
pub(crate) struct Unit<'a, const USUAL: bool = false> {
    pub sampling: &'a Sampling,
    pub textures: &'a Textures<'a>,
    pub samplers: &'a [Sampler],
}

/// What is the same for every level that the lanes read.
struct Request<S: Simd> {
    texture: u32x16<S>,
    sampler: u32x16<S>,
    /// The size of the base level.
    size: [u32x16<S>; 3],
    position: [f32x16<S>; 3],
    slice: f32x16<S>,
    linear: mask32x16<S>,
}

impl<'a> Unit<'a> {
    pub fn is_usual(&self) -> bool {
        self.textures.all_rgba8 && self.assuming_usual().sampling() == *self.sampling
    }

    pub fn assuming_usual(&self) -> Unit<'a, true> {
        Unit { sampling: self.sampling, textures: self.textures, samplers: self.samplers }
    }
}

impl<const USUAL: bool> Unit<'_, USUAL> {
    #[inline(always)]
    fn sampling(&self) -> Sampling {
        let (shape, result) = (Shape::D2, SampleResult::Filtered);
        if USUAL {
            Sampling { shape, result, compares: false, integer: false, ..*self.sampling }
        } else {
            *self.sampling
        }
    }

    /// How many components of a position count: two on a cube, whose face is in the slice.
    #[inline(always)]
    fn axes(&self) -> usize {
        self.sampling().shape.axes() - usize::from(self.sampling().shape.is_cube())
    }

    #[inline(always)]
    fn all_rgba8(&self) -> bool {
        USUAL || self.textures.all_rgba8
    }

    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, operands: &impl Operands) -> [u32x16<S>; 4] {
        let Sampling { shape, result, integer, .. } = self.sampling();
        let zero = f32x16::splat(simd, 0.0);
        let texture = operands.words(simd, SampleInput::Texture, 0);
        let sampler = operands.words(simd, SampleInput::Sampler, 0);
        let layouts = &self.textures.layouts;
        let size = [
            pick(layouts, texture, |l| l[0]),
            pick(layouts, texture, |l| l[1]),
            pick(layouts, texture, |l| l[2]),
        ];
        let mut request = Request {
            texture,
            sampler,
            size,
            position: [zero; 3],
            slice: zero,
            linear: mask32x16::splat(simd, true),
        };
        let mut gradients = [[zero; 3]; 2];
        for (axis, position) in request.position.iter_mut().enumerate().take(shape.axes()) {
            *position = operands.floats(simd, SampleInput::Position, axis);
            if self.sampling().gradients {
                gradients[0][axis] = operands.floats(simd, SampleInput::Ddx, axis);
                gradients[1][axis] = operands.floats(simd, SampleInput::Ddy, axis);
            }
        }
        let faces = if shape.is_cube() { 6.0 } else { 1.0 };
        if shape.is_array() {
            let layer = operands.floats(simd, SampleInput::Layer, 0).round_ties_even();
            request.slice = clamp(layer, 0.0, to_floats(size[2]) / faces - 1.0) * faces;
        }
        if shape.is_cube() {
            request.slice += cube::project(&mut request.position, &mut gradients);
        }
        if let SampleResult::Gathered(channel) = result {
            return self.finish(self.gather(&request, operands, channel));
        }

        let (unclamped, lod) = self.level_of_detail(&request, operands, &gradients);
        let filters = pick(self.samplers, sampler, |s| {
            let is_linear = |filter| u32::from(filter == Filter::Linear && !integer);
            is_linear(s.mag) | is_linear(s.min) << 1 | is_linear(s.mip) << 2
        });
        request.linear = lod.simd_le(0.0).select((filters & 1).simd_ne(0), (filters & 2).simd_ne(0));
        let level = clamp(lod, 0.0, to_floats(pick(layouts, texture, |l| l[3])) - 1.0);
        let level = (filters & 4).simd_ne(0).select(level, (level + 0.5).ceil() - 1.0);
        if result == SampleResult::Lod {
            return [level.to_bits(), unclamped.to_bits(), zero.to_bits(), zero.to_bits()];
        }
        let weight = level - level.floor();
        let blends = weight.simd_gt(0.0);
        let mut texel = [zero; 4];
        for upper in [false, true] {
            let chosen = if upper { level.ceil() } else { level.floor() };
            let filtered = self.filter(&request, operands, to_words(chosen));
            for (texel, filtered) in texel.iter_mut().zip(filtered) {
                *texel = if upper {
                    blends.select(*texel + (filtered - *texel) * weight, *texel)
                } else {
                    filtered
                };
            }
            if !blends.any_true() {
                break;
            }
        }
        self.finish(texel)
    }

    /// The level of detail before and after the sampler's clamp.
    #[inline(always)]
    fn level_of_detail<S: Simd>(
        &self,
        request: &Request<S>,
        operands: &impl Operands,
        gradients: &[[f32x16<S>; 3]; 2],
    ) -> (f32x16<S>, f32x16<S>) {
        let simd = request.texture.simd;
        let base = if self.sampling().gradients {
            let mut squares = [f32x16::splat(simd, 0.0); 2];
            for (square, gradient) in squares.iter_mut().zip(gradients) {
                for (&change, size) in gradient.iter().zip(request.size).take(self.axes()) {
                    let texels = without_nan(change) * to_floats(size);
                    *square += texels * texels;
                }
            }
            log2(squares[0].max(squares[1])) * 0.5
        } else {
            operands.floats(simd, SampleInput::Lod, 0)
        };
        let bias = f32x16::from_bits(pick(self.samplers, request.sampler, |s| s.bias.to_bits()));
        let least = f32x16::from_bits(pick(self.samplers, request.sampler, |s| s.min_lod.to_bits()));
        let most = f32x16::from_bits(pick(self.samplers, request.sampler, |s| s.max_lod.to_bits()));
        let unclamped = base + clamp(bias + operands.floats(simd, SampleInput::Bias, 0), -MAX_BIAS, MAX_BIAS);
        let least = clamp(operands.floats(simd, SampleInput::MinLod, 0), least, f32::INFINITY);
        (unclamped, clamp(unclamped, least, most))
    }

    /// What a channel holds when it is 1. RGBA8 is filtered as bytes, which saves converting every tap.
    #[inline(always)]
    fn one(&self) -> f32 {
        if self.all_rgba8() { 255.0 } else { 1.0 }
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, texel: [f32x16<S>; 4]) -> [u32x16<S>; 4] {
        let mut words = [texel[0].to_bits(); 4];
        for (word, mut channel) in words.iter_mut().zip(texel) {
            if self.all_rgba8() && !self.sampling().compares {
                channel /= self.one();
            } else if !self.sampling().integer {
                channel = channel.is_nan().select(f32x16::splat(channel.simd, f32::NAN), channel);
            }
            *word = channel.to_bits();
        }
        words
    }
}
