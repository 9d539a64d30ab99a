//! The texels around a position in one level: which they are, their values, and their weighted sum.

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use super::{Operands, Request, Unit, clamp, cube, pick, to_floats, to_words, without_nan};
use crate::bound::Textures;
use crate::code::SampleInput;
use crate::simd::VECTOR;
use crate::texture::unpack_rgba8;
use crate::{AddressMode, Border};

/// Texel coordinates are kept within this, where floats count and divide exactly.
const FARTHEST: f32 = (1 << 22) as f32;

/// The two texels on each axis between which the position lies.
struct Footprint<S: Simd> {
    /// An index into [`Textures::levels`].
    level: u32x16<S>,
    size: [f32x16<S>; 3],
    /// By axis, then the lower and the upper texel.
    coordinates: [[f32x16<S>; 2]; 3],
    /// Where each is on the border.
    outside: [[mask32x16<S>; 2]; 3],
    /// The weight of the upper texel.
    weights: [f32x16<S>; 3],
}

/// Brings whole coordinates into `0..size`, and says which lie on the border.
#[inline(always)]
fn wrap<S: Simd>(index: f32x16<S>, size: f32x16<S>, modes: u32x16<S>) -> (f32x16<S>, mask32x16<S>) {
    let repeats = modes.simd_eq(AddressMode::Repeat as u32);
    let mirrors = modes.simd_eq(AddressMode::MirroredRepeat as u32);
    let period = mirrors.select(size + size, size);
    let repeated = index - period * (index / period).floor();
    if repeats.all_true() {
        return (repeated, !repeats);
    }
    let mirrored = repeated.simd_ge(size).select(period - repeated - 1.0, repeated);
    let mirrors_once = modes.simd_eq(AddressMode::MirrorClampToEdge as u32) & index.simd_lt(0.0);
    let clamped = clamp(mirrors_once.select(-index - 1.0, index), 0.0, size - 1.0);
    let outside = modes.simd_eq(AddressMode::ClampToBorder as u32) & clamped.simd_ne(index);
    ((repeats | mirrors).select(mirrored, clamped), outside)
}

impl<S: Simd> Request<S> {
    #[inline(always)]
    fn blend(&self, lower: f32x16<S>, upper: f32x16<S>, weight: f32x16<S>) -> f32x16<S> {
        self.linear.select(lower + (upper - lower) * weight, lower)
    }
}

impl<const USUAL: bool> Unit<'_, USUAL> {
    #[inline(always)]
    fn footprint<S: Simd>(
        &self,
        request: &Request<S>,
        operands: &impl Operands,
        level: u32x16<S>,
    ) -> Footprint<S> {
        let simd = level.simd;
        let (zero, inside) = (f32x16::splat(simd, 0.0), mask32x16::splat(simd, false));
        let mut footprint = Footprint {
            level: request.texture << Textures::LEVEL_BITS | level,
            size: [zero + 1.0; 3],
            coordinates: [[zero; 2], [zero; 2], [request.slice; 2]],
            outside: [[inside; 2]; 3],
            weights: [zero; 3],
        };
        for axis in 0..self.axes() {
            let size = to_floats((request.size[axis] >> level).max(1));
            let offset = to_floats(operands.words(simd, SampleInput::Offset, axis));
            let scaled = without_nan(request.position[axis] * size) + offset;
            let scaled = clamp(request.linear.select(scaled - 0.5, scaled), -FARTHEST, FARTHEST);
            let lower = scaled.floor();
            (footprint.size[axis], footprint.weights[axis]) = (size, scaled - lower);
            if self.sampling().shape.is_cube() {
                let lower =
                    request.linear.select(clamp(lower, -1.0, size - 1.0), clamp(lower, 0.0, size - 1.0));
                footprint.coordinates[axis] = [lower, lower + 1.0];
                continue;
            }
            let modes = pick(self.samplers, request.sampler, |sampler| sampler.address[axis] as u32);
            for side in 0..2 {
                (footprint.coordinates[axis][side], footprint.outside[axis][side]) =
                    wrap(lower + side as f32, size, modes);
            }
        }
        footprint
    }

    /// One texel of the footprint, or its comparison with the reference. Bit `n` of `corner` picks the upper
    /// texel on axis `n`.
    #[inline(always)]
    fn tap<S: Simd>(
        &self,
        request: &Request<S>,
        operands: &impl Operands,
        footprint: &Footprint<S>,
        corner: usize,
    ) -> [f32x16<S>; 4] {
        let sides = [corner & 1, corner >> 1 & 1, corner >> 2 & 1];
        let [x, y, z] = &footprint.coordinates;
        let place = [x[sides[0]], y[sides[1]], z[sides[2]]];
        if self.sampling().shape.is_cube() {
            return self.cube_texel(request, operands, footprint, place);
        }
        let outside =
            footprint.outside[0][sides[0]] | footprint.outside[1][sides[1]] | footprint.outside[2][sides[2]];
        self.texel(request, operands, footprint, place, outside)
    }

    /// A texel of a cube that may be one step off its face. Off a corner it is the mean of the three there or, if
    /// it is an integer, one of them.
    #[inline(always)]
    fn cube_texel<S: Simd>(
        &self,
        request: &Request<S>,
        operands: &impl Operands,
        footprint: &Footprint<S>,
        [x, y, slice]: [f32x16<S>; 3],
    ) -> [f32x16<S>; 4] {
        let size = footprint.size[0];
        let (near_x, near_y) = (clamp(x, 0.0, size - 1.0), clamp(y, 0.0, size - 1.0));
        let is_corner = near_x.simd_ne(x) & near_y.simd_ne(y);
        let places = [[x, is_corner.select(near_y, y)], [near_x, y], [near_x, near_y]];
        let (mut first, mut mean) = ([x; 4], [x; 4]);
        for (index, [x, y]) in places.into_iter().enumerate() {
            let place = cube::cross_edges([x, y, slice], size);
            let texel = self.texel(request, operands, footprint, place, footprint.outside[0][0]);
            if index == 0 {
                (first, mean) = (texel, texel);
            }
            if self.sampling().integer || !is_corner.any_true() {
                break;
            }
            for channel in 0..4 {
                let moved = mean[channel] + (texel[channel] - first[channel]) / 3.0;
                mean[channel] = is_corner.select(moved, mean[channel]);
            }
        }
        mean
    }

    /// The texel at a place in the level or, where it is `outside`, the border.
    #[inline(always)]
    fn texel<S: Simd>(
        &self,
        request: &Request<S>,
        operands: &impl Operands,
        footprint: &Footprint<S>,
        place: [f32x16<S>; 3],
        outside: mask32x16<S>,
    ) -> [f32x16<S>; 4] {
        let row = to_words(place[2]) * to_words(footprint.size[1]) + to_words(place[1]);
        let mut texel = self.read(footprint.level, row * to_words(footprint.size[0]) + to_words(place[0]));

        let simd = row.simd;
        if outside.any_true() {
            let border = pick(self.samplers, request.sampler, |sampler| sampler.border as u32);
            let one =
                f32x16::splat(simd, if self.sampling().integer { f32::from_bits(1) } else { self.one() });
            for (index, channel) in texel.iter_mut().enumerate() {
                let is_one =
                    border.simd_ge(if index == 3 { Border::OpaqueBlack } else { Border::OpaqueWhite } as u32);
                *channel = outside.select(is_one.select(one, f32x16::splat(simd, 0.0)), *channel);
            }
        }
        if self.sampling().compares {
            let (depth, mut reference) =
                (texel[0] / self.one(), operands.floats(simd, SampleInput::Reference, 0));
            if self.all_rgba8() {
                reference = clamp(reference, 0.0, 1.0);
            }
            let one = u32x16::splat(simd, 1);
            let relation =
                reference.simd_lt(depth).select(one, reference.simd_eq(depth).select(one << 1, one << 2));
            let passes = (pick(self.samplers, request.sampler, |sampler| sampler.compare as u32) & relation)
                .simd_ne(0);
            texel = [passes.select(f32x16::splat(simd, 1.0), f32x16::splat(simd, 0.0)); 4];
        }
        texel
    }

    /// The texel at each lane's index in its level.
    #[inline(always)]
    fn read<S: Simd>(&self, levels: u32x16<S>, indices: u32x16<S>) -> [f32x16<S>; 4] {
        let (simd, levels, indices) = (levels.simd, *levels, *indices);
        let mut channels = [[0; VECTOR]; 4];
        if self.all_rgba8() {
            for lane in 0..VECTOR {
                channels[0][lane] = self.textures.levels[levels[lane] as usize].0[indices[lane] as usize];
            }
            let words = u32x16::load_array(simd, channels[0]);
            return [
                to_floats(words & 0xff),
                to_floats(words >> 8 & 0xff),
                to_floats(words >> 16 & 0xff),
                to_floats(words >> 24),
            ];
        }
        for lane in 0..VECTOR {
            let ((words, is_rgba8), index) =
                (self.textures.levels[levels[lane] as usize], indices[lane] as usize);
            let texel = if is_rgba8 { unpack_rgba8(words[index]) } else { words.as_chunks().0[index] };
            for (channel, word) in channels.iter_mut().zip(texel) {
                channel[lane] = word;
            }
        }
        let mut texel = [f32x16::splat(simd, 0.0); 4];
        for (floats, words) in texel.iter_mut().zip(channels) {
            *floats = u32x16::load_array(simd, words).bitcast();
        }
        texel
    }

    #[inline(always)]
    pub(super) fn filter<S: Simd>(
        &self,
        request: &Request<S>,
        operands: &impl Operands,
        level: u32x16<S>,
    ) -> [f32x16<S>; 4] {
        let footprint = self.footprint(request, operands, level);
        let axes = if request.linear.any_true() { self.axes() } else { 0 };
        let [x, y, _] = &footprint.outside;
        if USUAL && axes > 0 && !(x[0] | x[1] | y[0] | y[1]).any_true() {
            return self.bilinear(request, &footprint);
        }
        // Corners are blended as a binary counter carries: `lower[axis]` waits for its upper neighbour.
        let mut texel = [footprint.weights[0]; 4];
        let mut lower = [texel; 4];
        for corner in 0..1usize << axes {
            texel = self.tap(request, operands, &footprint, corner);
            let carries = corner.trailing_ones() as usize;
            for axis in 0..carries {
                for (upper, lower) in texel.iter_mut().zip(lower[axis]) {
                    *upper = request.blend(lower, *upper, footprint.weights[axis]);
                }
            }
            lower[carries] = texel;
        }
        texel
    }

    /// What [`Self::filter`] gives for four texels of RGBA8, reading each lane's together.
    #[inline(always)]
    fn bilinear<S: Simd>(&self, request: &Request<S>, footprint: &Footprint<S>) -> [f32x16<S>; 4] {
        let ([x, y, _], simd) = (&footprint.coordinates, footprint.level.simd);
        let (width, levels) = (to_words(footprint.size[0]), *footprint.level);
        let mut taps = [[0; VECTOR]; 4];
        for (corner, tap) in taps.iter_mut().enumerate() {
            *tap = *(to_words(y[corner / 2]) * width + to_words(x[corner % 2]));
        }
        for lane in 0..VECTOR {
            let words = self.textures.levels[levels[lane] as usize].0;
            for tap in &mut taps {
                tap[lane] = words[tap[lane] as usize];
            }
            // The words stay in memory: moving each into a register's lane is slower than loading them all.
            std::hint::black_box(&mut taps);
        }
        let mut texel = [footprint.weights[0]; 4];
        for (channel, value) in texel.iter_mut().enumerate() {
            let mut corners = [*value; 4];
            for (corner, tap) in corners.iter_mut().zip(&taps) {
                *corner = to_floats(u32x16::load_array_ref(simd, tap) >> (8 * channel as u32) & 0xff);
            }
            let [top, bottom] = [
                request.blend(corners[0], corners[1], footprint.weights[0]),
                request.blend(corners[2], corners[3], footprint.weights[0]),
            ];
            *value = request.blend(top, bottom, footprint.weights[1]);
        }
        texel
    }

    #[inline(always)]
    pub(super) fn gather<S: Simd>(
        &self,
        request: &Request<S>,
        operands: &impl Operands,
        channel: usize,
    ) -> [f32x16<S>; 4] {
        let footprint = self.footprint(request, operands, u32x16::splat(request.texture.simd, 0));
        let mut texels = [footprint.weights[0]; 4];
        for (texel, corner) in texels.iter_mut().zip([0b10, 0b11, 0b01, 0b00]) {
            *texel = self.tap(request, operands, &footprint, corner)[channel];
        }
        texels
    }
}
