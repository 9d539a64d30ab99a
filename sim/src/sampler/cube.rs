//! Cube maps: from a direction to a face and a place on it, and from one face over its edge to the next.

use fearless_simd::{f32x16, prelude::*};

use super::{clamp, without_nan};

/// For each face, the axis and the sign of its `s`, its `t`, and the direction that it faces.
const FACES: [[(usize, f32); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

/// The face that a direction points at. Ties go to z, then y.
#[inline(always)]
fn face_of<S: Simd>([x, y, z]: [f32x16<S>; 3]) -> f32x16<S> {
    let zero = f32x16::splat(x.simd, 0.0);
    let (on_z, on_y) = (z.abs().simd_ge(x.abs()) & z.abs().simd_ge(y.abs()), y.abs().simd_ge(x.abs()));
    let pair = on_z.select(zero + 4.0, on_y.select(zero + 2.0, zero));
    on_z.select(z, on_y.select(y, x)).simd_lt(0.0).select(pair + 1.0, pair)
}

/// A vector in the frame of a face or, `back`, out of it.
#[inline(always)]
fn turn<S: Simd>(vector: [f32x16<S>; 3], face: f32x16<S>, back: bool) -> [f32x16<S>; 3] {
    let mut turned = vector;
    for (number, frame) in FACES.iter().enumerate() {
        let here = face.simd_eq(number as f32);
        for (local, &(axis, sign)) in frame.iter().enumerate() {
            let (from, to) = if back { (local, axis) } else { (axis, local) };
            turned[to] = here.select(vector[from] * sign, turned[to]);
        }
    }
    turned
}

/// Turns a direction and its gradients into a place on a face and the gradients of that. Gives the face.
#[inline(always)]
pub(super) fn project<S: Simd>(
    position: &mut [f32x16<S>; 3],
    gradients: &mut [[f32x16<S>; 3]; 2],
) -> f32x16<S> {
    let face = face_of(*position);
    let local = turn(*position, face, false);
    for gradient in gradients {
        let change = turn(*gradient, face, false);
        for axis in 0..2 {
            gradient[axis] =
                (change[axis] * local[2] - local[axis] * change[2]) / (local[2] * local[2]) * 0.5;
        }
    }
    for axis in 0..2 {
        position[axis] = without_nan(local[axis] / local[2]) * 0.5 + 0.5;
    }
    face
}

/// Moves texels that are one step off their face onto the neighbouring face.
#[inline(always)]
pub(super) fn cross_edges<S: Simd>([x, y, slice]: [f32x16<S>; 3], size: f32x16<S>) -> [f32x16<S>; 3] {
    let is_off = x.simd_lt(0.0) | x.simd_ge(size) | y.simd_lt(0.0) | y.simd_ge(size);
    if !is_off.any_true() {
        return [x, y, slice];
    }
    let first_face = (slice / 6.0).floor() * 6.0;
    // The texel's centre, in half texels from the cube's. Off the face it is `size + 1` out, so it wins.
    let centre = turn([x * 2.0 + 1.0 - size, y * 2.0 + 1.0 - size, size], slice - first_face, true);
    let face = face_of(centre);
    let [s, t, _] = turn(centre, face, false);
    let moved = [
        clamp(((s + size) * 0.5).floor(), 0.0, size - 1.0),
        clamp(((t + size) * 0.5).floor(), 0.0, size - 1.0),
    ];
    [is_off.select(moved[0], x), is_off.select(moved[1], y), is_off.select(first_face + face, slice)]
}
