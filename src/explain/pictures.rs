//! Textures and rendered tiles as small grids of colours, and colours as text.

use lanesim::Ruling;
use lanesim::ir::{GlobalData, GlobalKind, Location, Number, Program, Scalar, Stage};
use lanesim::sim::{Class, Destination, Inputs, Presence, Resource, Run};

use super::record::Focus;

/// The most texels along a side of a texture's picture.
const SIDE: u32 = 16;
/// The most pixels of a tile. It is a multiple of every subgroup size, and fills whole rows.
const TILE_PIXELS: u64 = 256;

/// Red, green and blue.
pub type Colour = [u8; 3];

/// Channels outside 0 to 1 are clamped, one channel alone is grey, and integers are taken as bytes.
pub fn colour(channels: &[Number]) -> Colour {
    [0, 1, 2].map(|at| match channels.get(if channels.len() == 1 { 0 } else { at }) {
        Some(number) if number.scalar.is_float() => (number.to_f64() * 255.0).round() as u8,
        number => number.map_or(0, |number| number.bits as u8),
    })
}

pub fn hex([red, green, blue]: Colour) -> String {
    format!("{red:02x}{green:02x}{blue:02x}")
}

pub struct Picture {
    pub width: u32,
    /// Row after row.
    pub texels: Vec<Colour>,
}

impl Picture {
    /// The first slice of the base level of one element of a texture array.
    pub fn new(global: &GlobalData, element: u64, inputs: &Inputs) -> Option<Self> {
        let resource = Resource::of(global)?;
        let (Class::Texture(ty), items) = (resource.class, &inputs.textures.get(&resource)?.items) else {
            return None;
        };
        let texture = &items[element.checked_rem(items.len() as u64)? as usize];
        let [across, down, _] = texture.extent().size;
        let (width, height) = (across.min(SIDE), down.min(SIDE));
        let texel = |at: u32| {
            let words = texture.texel(0, [at % width * across / width, at / width * down / height, 0])?;
            Some(colour(&words.map(|word| Number { scalar: ty.texel, bits: word.into() })))
        };
        Some(Self { width, texels: (0..width * height).map(texel).collect::<Option<_>>()? })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pixel {
    Colour(Colour),
    Poison,
    /// Its lane is absent, a helper or discarded.
    Blank,
}

/// One colour output of a fragment shader, over the invocations around the subgroup in focus.
pub struct Tile {
    pub output: String,
    /// The place in the tile of the subgroup's lane 0.
    pub start: u64,
    /// For each program, a pixel for each invocation; `None` if a fault stopped it.
    pub images: Vec<Option<Vec<Pixel>>>,
    /// The places of the invocations whose results differ.
    pub differing: Vec<u64>,
}

impl Tile {
    /// Shows the output that a counterexample is about, or else the first.
    pub fn new(
        program: &Program,
        inputs: &Inputs,
        runs: &[Run],
        differing: &[u64],
        focus: Focus,
        ruling: Option<&Ruling>,
    ) -> Option<Self> {
        let result = if let Some(Ruling::Refuted(found)) = ruling { found.result.as_deref() } else { None };
        let is_blamed = |name: &str| {
            result.is_some_and(|result| result.split(['@', '.', '[', ' ']).any(|word| word == name))
        };
        let outputs = program.globals.iter().filter_map(|(_, global)| match &global.kind {
            GlobalKind::Output(
                varying @ lanesim::ir::Varying { location: Location::User { .. }, ty, .. },
            ) if program.stage == Stage::Fragment && ty.scalar == Scalar::F32 => {
                Some((&global.name, varying))
            }
            _ => None,
        });
        let (name, varying) =
            outputs.min_by_key(|(name, varying)| (!is_blamed(name), varying.first_slot()))?;
        let first = focus.first - focus.first % TILE_PIXELS;
        let invocations = first..(first + TILE_PIXELS).min(inputs.lanes.len() as u64);
        let pixel = |run: &Run, invocation: u64| {
            let at = invocation as usize;
            if inputs.lanes[at] != Presence::Live || run.discarded.binary_search(&invocation).is_ok() {
                return Pixel::Blank;
            }
            let channels = (0..varying.ty.width.min(3) as u32).map(|channel| {
                let slot = run.written.get(&Destination::Output(varying.first_slot() + channel))?;
                let word = slot.words.get(at).filter(|_| slot.defined_bits(at) == u32::MAX)?;
                Some(Number { scalar: Scalar::F32, bits: (*word).into() })
            });
            channels
                .collect::<Option<Vec<_>>>()
                .map_or(Pixel::Poison, |channels| Pixel::Colour(colour(&channels)))
        };
        let image =
            |run: &Run| run.fault.is_none().then(|| invocations.clone().map(|at| pixel(run, at)).collect());
        Some(Self {
            output: format!("@{name}"),
            start: focus.first - first,
            images: runs.iter().map(image).collect(),
            differing: differing.iter().filter(|at| invocations.contains(at)).map(|at| at - first).collect(),
        })
    }
}
