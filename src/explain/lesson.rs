//! The shader that `lanesim explain` teaches with, and its inputs.

use lanesim::ir::{ChannelOrder, Program};
use lanesim::sim::{Filter, Presence, Sampler, limits};
use lanesim::{Error, Given, Input, Literal};

/// Texels along each side of a texture.
const SIDE: u32 = 8;

/// Each texture's two colours as `0xrgb`, and where it has the lighter one. The patterns tell them apart for a
/// reader who cannot go by colour.
type Design = (u32, u32, fn(u32, u32) -> bool);
const TEXTURES: [Design; 8] = [
    (0xd43, 0xfba, |x, _| x / 2 % 2 == 1),
    (0x27c, 0xacf, |_, y| y / 2 % 2 == 1),
    (0xea1, 0xfe9, |x, y| (x / 2 + y / 2) % 2 == 1),
    (0x297, 0xaec, |x, y| (x + y) % 8 >= 4),
    (0x85c, 0xdcf, |x, y| x.min(y).min(7 - x).min(7 - y) % 2 == 1),
    (0xd59, 0xfce, |x, y| matches!(x % 4, 1 | 2) && matches!(y % 4, 1 | 2)),
    (0x1ab, 0xbef, |x, y| matches!(x, 3 | 4) || matches!(y, 3 | 4)),
    (0x765, 0xdcb, |x, y| x == y || x + y == 7),
];

/// The shader, and a tile of pixels that is big enough for any subgroup.
pub fn lesson() -> Result<(Program, Given), Error> {
    let uv = (0..limits::SUBGROUP_SIZE)
        .flat_map(lanesim::pixel_of)
        .map(|at| (f64::from(at) + 0.5) / f64::from(SIDE));
    let sampler = Sampler { mag: Filter::Nearest, min: Filter::Nearest, ..Sampler::default() };
    let inputs = [
        ("index", Input::Words(vec![3, 1, 3, 0, 2, 1, 3, 0])),
        ("uv", Input::Values(uv.map(|place| Literal(place.to_string())).collect())),
        ("textures", Input::Elements { items: TEXTURES.map(texture).into(), length: None }),
        ("textures.sampler", Input::Sampler(sampler)),
    ];
    let given = Given {
        lanes: Some(vec![Presence::Live; limits::SUBGROUP_SIZE as usize]),
        inputs: inputs.map(|(name, input)| (name.to_owned(), input)).into(),
        ..Given::default()
    };
    Ok((lanesim::parse("lesson.lane", include_str!("lesson.lane"))?, given))
}

fn texture((dark, light, is_light): Design) -> Input {
    let texel = |at: u32| {
        let colour = if is_light(at % SIDE, at / SIDE) { light } else { dark };
        u32::from_le_bytes([colour >> 8, colour >> 4, colour, 15].map(|digit| (digit & 15) as u8 * 17))
    };
    Input::Image {
        size: vec![SIDE, SIDE],
        samples: None,
        order: ChannelOrder::Rgba,
        holes: 0,
        levels: Vec::new(),
        words: vec![(0..SIDE * SIDE).map(texel).collect()],
    }
}
