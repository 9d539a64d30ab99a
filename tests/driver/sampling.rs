//! Every filter, address mode, border and comparison, on every shape, with each explicit way to choose a level.

use lanesim::ir::{ChannelOrder, Scalar, Shape};
use lanesim::sim::{AddressMode, Border, Comparison, Extent, Filter, Sampler, Texture};
use lanesim::vulkan::Driver;
use lanesim::{Given, Input, Verdict};
use rayon::prelude::*;

use crate::{Noise, compare, oracles};

const LANES: usize = 256;

/// The 40 samplers have each three filters with each address mode, and every border and comparison.
fn sampler(number: usize) -> Sampler {
    use {AddressMode::*, Border::*, Comparison::*};
    let filter = |bit: usize| if number >> bit & 1 == 0 { Filter::Nearest } else { Filter::Linear };
    let modes = [Repeat, MirroredRepeat, ClampToEdge, ClampToBorder, MirrorClampToEdge];
    let (bias, min_lod, max_lod) =
        [(0.0, 0.0, 1000.0), (0.75, 0.0, 1000.0), (-0.5, 0.25, 1.75)][number / 7 % 3];
    Sampler {
        mag: filter(0),
        min: filter(1),
        mip: filter(2),
        address: [0, 1, 3].map(|step| modes[(number + step * (number / 20)) % 5]),
        border: [TransparentBlack, OpaqueBlack, OpaqueWhite][number % 3],
        compare: [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always][number / 5 % 8],
        bias,
        min_lod,
        max_lod,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Texels {
    Rgba8,
    Floats,
    Integers,
}

struct Case {
    shape: Shape,
    texels: Texels,
    access: String,
    sampler: usize,
}

fn cases() -> Vec<Case> {
    let mut all = Vec::new();
    for &shape in Shape::ALL.iter().filter(|shape| shape.is_filterable()) {
        let offset = ["i32(-3)", "(2, -3)", "(1, -2, 3)"][shape.axes() - 1];
        let mut accesses = vec![
            "sample @t, @s, %at, lod: %lod".to_owned(),
            "sample @t, @s, %at, ddx: %ddx, ddy: %ddy".to_owned(),
        ];
        accesses
            .extend((!shape.is_cube()).then(|| format!("sample @t, @s, %at, lod: %lod, offset: {offset}")));
        accesses.extend(
            (shape != Shape::D3).then(|| "sample @t, @s, %at, lod: %lod, reference: %depth".to_owned()),
        );
        if shape.axes() - usize::from(shape.is_cube()) == 2 {
            accesses.extend(
                ["component: 2", "reference: %depth"].map(|how| format!("gather @t, @s, %at, {how}")),
            );
        }
        for access in accesses {
            let samplers = if shape == Shape::D2 { 40 } else { 8 };
            for _ in 0..samplers {
                let kinds = [
                    Texels::Rgba8,
                    Texels::Floats,
                    Texels::Rgba8,
                    Texels::Floats,
                    Texels::Floats,
                    Texels::Integers,
                    Texels::Rgba8,
                ];
                let texels = if access.contains("reference") { Texels::Floats } else { kinds[all.len() % 7] };
                all.push(Case { shape, texels, access: access.clone(), sampler: all.len() % 40 });
            }
        }
    }
    all
}

impl Case {
    fn source(&self) -> String {
        let (shape, access) = (self.shape, &self.access);
        let texel = if self.texels == Texels::Integers { Scalar::U32 } else { Scalar::F32 };
        let result =
            texel.times(if access.starts_with("sample") && access.contains("reference") { 1 } else { 4 });
        let components = |count: usize| ["0", "1", "2", "3"][..count].join(", ");
        let (position, coordinate) =
            (components(shape.axes()), components(shape.axes() + usize::from(shape.is_array())));
        format!(
            "buffer @mask : u32[] readonly binding 0
            buffer @operands : f32x4[][4] readonly binding 1
            buffer @out : {result}[] binding 2
            texture @t : {shape} {texel} binding 3
            sampler @s binding 4
            compute(64) fn main() {{
              %ids = builtin global_id
              %id = extract %ids, 0
              %runs = load @mask[%id]
              %is_active = ne %runs, 0
              if %is_active {{
                %0 = load @operands[%id][0]
                %1 = load @operands[%id][1]
                %2 = load @operands[%id][2]
                %3 = load @operands[%id][3]
                %at = extract %0, {coordinate}
                %ddx = extract %1, {position}
                %ddy = extract %2, {position}
                %lod = extract %3, 0
                %depth = extract %3, 1
                %r = {access}
                store @out[%id], %r
              }}
            }}"
        )
    }

    fn texture(&self, noise: &mut Noise) -> Input {
        let size = match self.shape {
            Shape::D1 => [16, 1, 1],
            Shape::D1Array => [16, 1, 3],
            Shape::D2 if self.sampler.is_multiple_of(3) => [16, 8, 1],
            Shape::D2 => [12, 7, 1],
            Shape::Cube => [8, 8, 6],
            Shape::CubeArray => [8, 8, 12],
            _ => [8, 6, 4],
        };
        let extent = Extent::new(size, 1);
        let level = |level| {
            let texels = Texture::level_extent(self.shape, extent, level).texels();
            let word = |_| match self.texels {
                Texels::Floats => ((noise.next() % 9) as f32 / 8.0).to_bits(),
                _ => noise.next() as u32,
            };
            (0..texels * if self.texels == Texels::Rgba8 { 1 } else { 4 }).map(word).collect()
        };
        let words = (0..Texture::full_chain(self.shape, extent)).map(level).collect();
        Input::Image {
            size: size.into(),
            samples: None,
            order: ChannelOrder::Rgba,
            holes: 0,
            levels: Vec::new(),
            words,
        }
    }

    /// Positions run past the edges, and every eighth lane's is on a texel's edge or its centre.
    fn given(&self, noise: &mut Noise) -> Given {
        let mut operands = Vec::new();
        // On an edge of a mirror image, lavapipe may take one side in one level and the other side in the next.
        let Sampler { address, mip, .. } = sampler(self.sampler);
        let edge_turn =
            if mip == Filter::Linear && address.contains(&AddressMode::MirroredRepeat) { 8 } else { 0 };
        for lane in 0..LANES {
            let snap = |value: f64, turn: usize| {
                if lane % 8 == turn { (value * 32.0).round() / 32.0 } else { value }
            };
            let reach = noise.between(-6.0, 0.0).exp2();
            operands.extend((0..4).map(|_| snap(noise.between(-2.2, 2.2), edge_turn)));
            // lavapipe's logarithm is a chord between powers of two, and a line has no other slack to hide that.
            let is_line = self.shape.axes() == 1;
            operands.extend(
                (0..8).map(
                    |_| if is_line { reach.log2().round().exp2() } else { noise.between(-reach, reach) },
                ),
            );
            operands.extend([snap(noise.between(-1.0, 4.5), 1), (noise.next() % 17) as f64 / 16.0, 0.0, 0.0]);
        }
        let inputs = [
            ("mask", Input::Words(noise.mask(LANES))),
            ("operands", Input::Words(operands.into_iter().map(|value| (value as f32).to_bits()).collect())),
            ("out", Input::Words(vec![0x5a5a_5a5a; 4 * LANES])),
            ("t", self.texture(noise)),
            ("s", Input::Sampler(sampler(self.sampler))),
        ];
        let inputs = inputs.into_iter().map(|(name, input)| (name.to_owned(), input)).collect();
        Given { groups: Some([LANES as u32 / 64, 1, 1]), inputs, ..Given::default() }
    }
}

#[test]
#[ignore = "needs lavapipe"]
fn every_sampler_mode_agrees_with_a_driver() {
    let all = cases();
    let run = |mut driver: Driver| {
        let mut noise = Noise(driver.info().subgroup_size.into());
        let failure = |case: &Case| {
            let report = match compare(&case.source(), case.given(&mut noise), &mut driver) {
                Ok(comparison) if comparison.verdict() == Verdict::Agree => return None,
                Ok(comparison) => comparison.to_string(),
                Err(why) => why.to_string(),
            };
            Some(format!(
                "{} {:?} `{}` {:?}: {report}",
                case.shape,
                case.texels,
                case.access,
                sampler(case.sampler)
            ))
        };
        all.iter().filter_map(failure).collect::<Vec<_>>()
    };
    let failures: Vec<String> = oracles().into_par_iter().flat_map(run).collect();
    assert!(failures.is_empty(), "of {} cases:\n{}", all.len(), failures.join("\n"));
}
