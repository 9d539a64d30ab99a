//! Random textures, storage images and samplers. No two are alike, so that using the wrong one shows.

use lanesim_ir::{Encoding, Format, ImageType, Scalar, Shape};
use lanesim_sim::{AddressMode, Border, Buffer, Comparison, Extent, Filter, Sampler, Texture};

use super::numbers::{Dice, Numbers};

/// What a trial's textures show. Noise alone never takes a shader's special cases.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Noise,
    /// Noise in floats, some of them negative or above one.
    WideNoise,
    /// A colour for each level.
    Solid,
    Black,
    /// As near to a half as a float gets.
    MidGrey,
    /// Runs of one colour, of black and of grey.
    Blocks,
    /// Rows of NaN, of zero and of a half.
    Specials,
    /// Each texture has a look of its own, so that one can take a special case while another shows its effect.
    Mixed,
}

impl Look {
    pub const ROTATION: [Self; 17] = {
        use Look::*;
        [
            Noise, Noise, Solid, Noise, Blocks, WideNoise, Noise, Black, Noise, Blocks, Noise, MidGrey,
            WideNoise, Mixed, Mixed, Mixed, Mixed,
        ]
    };
}

/// A size with at least `least` texels along each axis that the shape has.
pub(super) fn extent(shape: Shape, least: [u32; 3], dice: &mut Dice) -> Extent {
    let base = if shape.axes() == 3 { 4 } else { 8 };
    let [x, y, z] = least.map(|least| least.max(base) + dice.pick(&[0, 0, 1, 3, base]));
    let layers = least[2].max(2) + dice.below(3);
    let size = match shape {
        Shape::D1 | Shape::Buffer => [x, 1, 1],
        Shape::D1Array => [x, 1, layers],
        Shape::D2 | Shape::Multisample => [x, y, 1],
        Shape::D2Array | Shape::MultisampleArray => [x, y, layers],
        Shape::D3 => [x, y, z],
        Shape::Cube => [x.max(y), x.max(y), 6],
        Shape::CubeArray => [x.max(y), x.max(y), 6 * layers.div_ceil(3)],
    };
    Extent::new(size, if shape.is_multisample() { 8 } else { 1 })
}

/// `numbers` gives the texels if they are integers, or if they must stay within bounds.
pub(super) fn texture(
    ty: ImageType,
    extent: Extent,
    look: Look,
    mut numbers: Option<Numbers<'_>>,
    dice: &mut Dice,
) -> Texture {
    let look = match look {
        Look::Mixed => {
            dice.pick(&[Look::Noise, Look::Noise, Look::Black, Look::MidGrey, Look::Blocks, Look::Specials])
        }
        _ => look,
    };
    let chain = Texture::full_chain(ty.shape, extent);
    let count = if dice.one_in(4) { 1 + dice.below(chain) } else { chain };
    let level = |level| {
        let texels = Texture::level_extent(ty.shape, extent, level).texels() as u32;
        let mut colour = dice.bits() as u32;
        match (&mut numbers, look) {
            (Some(numbers), _) => {
                (0..texels * 4).map(|at| numbers.next(at / 4, at as usize % 4, dice) as u32).collect()
            }
            (_, Look::Noise | Look::Mixed) => (0..texels).map(|_| dice.bits() as u32).collect(),
            (_, Look::WideNoise) => {
                (0..texels * 4).map(|_| (dice.unit() as f32 * 3.0 - 1.0).to_bits()).collect()
            }
            (_, Look::Solid) => vec![colour; texels as usize],
            (_, Look::Black) => vec![0; texels as usize],
            (_, Look::MidGrey) => vec![0.5f32.to_bits(); texels as usize * 4],
            (_, Look::Specials) => {
                let rows = [f32::NAN, 0.0, 0.5].map(f32::to_bits);
                (0..texels * 4)
                    .map(|at| rows[(colour % 3 + at / (16 * extent.size[0])) as usize % 3])
                    .collect()
            }
            (_, Look::Blocks) => {
                let block = |at: u32| {
                    if at.is_multiple_of(4 * extent.size[0]) {
                        colour = dice.pick(&[0, 0x8080_8080, u32::MAX, colour.rotate_left(11)]);
                    }
                    colour
                };
                (0..texels).map(block).collect()
            }
        }
    };
    Texture::new(ty.shape, extent, (0..count).map(level).collect()).expect("the extent suits the shape")
}

/// An image whose channels hold only what its format can.
pub(super) fn image(format: Format, extent: Extent, mut numbers: Numbers<'_>, dice: &mut Dice) -> Buffer {
    let mut words = Vec::new();
    for texel in 0..extent.texels() as u32 {
        for (channel, &bits) in format.channel_bits().iter().enumerate() {
            let (unused, most) = (32 - bits, u32::MAX >> (32 - bits));
            words.push(match format.encoding() {
                Encoding::Unorm => (dice.below(most + 1) as f32 / most as f32).to_bits(),
                Encoding::Snorm => {
                    ((dice.below(most) as f32 - (most / 2) as f32) / (most / 2) as f32).to_bits()
                }
                Encoding::Float if bits < 32 => (dice.below(32) as f32 / 16.0).to_bits(),
                _ if format.scalar() == Scalar::I32 => {
                    ((numbers.next(texel, channel, dice) as i32) << unused >> unused) as u32
                }
                _ => numbers.next(texel, channel, dice) as u32 & most,
            });
        }
    }
    Buffer { extent: Some(extent), ..words.into() }
}

pub(super) fn sampler(dice: &mut Dice) -> Sampler {
    use AddressMode::*;
    let [mag, min, mip] = [(); 3].map(|()| dice.pick(&[Filter::Linear, Filter::Linear, Filter::Nearest]));
    let modes = [Repeat, Repeat, MirroredRepeat, ClampToEdge, ClampToEdge, ClampToBorder, MirrorClampToEdge];
    Sampler {
        mag,
        min,
        mip,
        address: [(); 3].map(|()| dice.pick(&modes)),
        border: dice.pick(&[Border::TransparentBlack, Border::OpaqueBlack, Border::OpaqueWhite]),
        compare: dice.pick(&[
            Comparison::Less,
            Comparison::LessOrEqual,
            Comparison::Greater,
            Comparison::GreaterOrEqual,
        ]),
        bias: dice.pick(&[0.0, 0.0, 0.25, -0.5, 1.0]),
        min_lod: dice.pick(&[0.0, 0.0, 0.0, 0.5]),
        max_lod: dice.pick(&[1000.0, 1000.0, 1000.0, 1.5]),
    }
}
