//! Runs each case of each operation on edge and random values, under a divergent mask.

use std::fmt::Write;

use lanesim::ir::{ChannelOrder, Number, Op, Scalar, Type};
use lanesim::sim::Buffer;
use lanesim::vulkan::Driver;
use lanesim::{Given, Input, Verdict};
use rayon::prelude::*;

use crate::cases::{Case, LANES, cases};
use crate::{Noise, compare, oracles};

/// The cases in which lavapipe 26.2 departs from the specification, from that many lanes up. `docs/drivers.md`
/// settles each.
const LAVAPIPE_IS_WRONG: &[(&str, u32)] = &[
    ("bit_reverse i64", 16),
    ("bit_reverse u64", 16),
    ("flush_denormal f64", 16),
    ("ldexp f64", 16),
    ("round f32", 16),
    ("round f64", 8),
    ("significand f64", 16),
];

fn edges(scalar: Scalar) -> Vec<u64> {
    let (all, sign) = (scalar.all_ones(), 1 << (scalar.bits() - 1));
    if !scalar.is_float() {
        let small = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64].map(|bits| bits & all);
        return small.into_iter().chain([all, all - 1, sign, sign - 1]).collect();
    }
    let infinity = Number::from_f64(scalar, f64::INFINITY).bits;
    let plain = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -3.0, 255.0, f64::NAN];
    let least_normal = 1 << infinity.trailing_zeros();
    let extremes = [1, least_normal, infinity - 1, infinity, infinity | sign];
    plain.map(|value| Number::from_f64(scalar, value).bits).into_iter().chain(extremes).collect()
}

/// The first half of the lanes has every pair of edges twice. The rest are random, at several scales.
fn operand(scalar: Scalar, position: usize, lane: usize, noise: &mut Noise) -> u64 {
    let edges = edges(scalar);
    let scale = [1.0, 3.0, 40.0, 3000.0][lane / 64 % 4];
    match (lane < LANES / 2, position) {
        (true, 0) => edges[(lane + lane / 256 * 21) % edges.len()],
        (true, 1) => edges[(lane / 16 + lane / 256) % edges.len()],
        (true, _) => edges[noise.next() as usize % edges.len()],
        _ if scalar.is_float() => Number::from_f64(scalar, noise.between(-scale, scale)).bits,
        _ if lane.is_multiple_of(2) => noise.next() & scalar.all_ones(),
        _ => (noise.next() % 20) & scalar.all_ones(),
    }
}

/// How a value lies in a buffer: a `bool` is a word, and vectors have four components.
fn stored(ty: Type) -> (Scalar, usize, String) {
    let scalar = if ty.scalar == Scalar::Bool { Scalar::U32 } else { ty.scalar };
    let width = ty.width.next_power_of_two();
    (scalar, width, format!("{}[stride {}]", scalar.times(ty.width), scalar.times(width).bytes()))
}

fn source(case: &Case) -> String {
    let mut text = format!("{}\nbuffer @mask : u32[] readonly binding 0:0\n", case.declarations);
    let mut loads = String::new();
    for (position, (&ty, name)) in case.operands.iter().zip("abcd".chars()).enumerate() {
        _ = writeln!(text, "buffer @in{position} : {} readonly binding 2:{position}", stored(ty).2);
        _ = match ty {
            Type::BOOL => {
                writeln!(loads, "%{name}_word = load @in{position}[%id]\n%{name} = ne %{name}_word, 0")
            }
            _ => writeln!(loads, "%{name} = load @in{position}[%id]"),
        };
    }
    let store = match case.result {
        Type::BOOL => "%word = select %r, 1, 0\nstore @out[%id], %word",
        _ => "store @out[%id], %r",
    };
    format!(
        "{text}buffer @out : {} binding 0:1
        workgroup @runs : u32[64]
        compute(64) fn main() {{
          %ids = builtin global_id
          %id = extract %ids, 0
          %lane = builtin lane
          %local = builtin local_index
          %mirror = xor %local, 63
          %mirror_id = xor %id, 63
          %theirs = load @mask[%mirror_id]
          store @runs[%mirror], %theirs
          barrier
          %mine = load @runs[%local]
          %is_active = ne %mine, 0
          {loads}
          if %is_active {{
            {}
            {store}
          }}
        }}",
        stored(case.result).2,
        case.body
    )
}

fn given(case: &Case, seed: u64) -> Given {
    let mut noise = Noise(seed);
    let (mut mask, mut buffers) = (noise.mask(LANES), vec![Vec::new(); case.operands.len()]);
    mask[..LANES / 4].fill(1);
    for (lane, runs) in mask.iter_mut().enumerate() {
        let mut first_components = [0; 4];
        for (position, (&ty, bytes)) in case.operands.iter().zip(&mut buffers).enumerate() {
            let (scalar, width, _) = stored(ty);
            for component in 0..width {
                let bits = operand(ty.scalar, position, (lane + 37 * component) % LANES, &mut noise);
                first_components[position] = if component == 0 { bits } else { first_components[position] };
                bytes.extend(&bits.to_le_bytes()[..scalar.bytes() as usize]);
            }
        }
        *runs &= u32::from(!(case.faults)(first_components));
    }
    let (scalar, width, _) = stored(case.result);
    let mut given = Given { groups: Some([LANES as u32 / 64, 1, 1]), ..Given::default() };
    given.inputs.extend(
        buffers
            .into_iter()
            .enumerate()
            .map(|(at, bytes)| (format!("in{at}"), Input::Buffer(Buffer::from_bytes(&bytes)))),
    );
    given.inputs.insert("mask".to_owned(), Input::Words(mask));
    given.inputs.insert(
        "out".to_owned(),
        Input::Buffer(Buffer::from_bytes(&vec![0x5a; LANES * scalar.times(width).bytes() as usize])),
    );
    if let Some(format) = case.image {
        let fraction = |noise: &mut Noise| f32::from(noise.next() as u8 % 2).to_bits();
        let word =
            |_| if format.scalar().is_float() { fraction(&mut noise) } else { noise.next() as u32 % 4 };
        let words = vec![(0..LANES * format.channel_bits().len()).map(word).collect()];
        let image = Input::Image {
            size: vec![32, 32],
            samples: None,
            order: ChannelOrder::Rgba,
            holes: 0,
            levels: Vec::new(),
            words,
        };
        given.inputs.insert("t".to_owned(), image);
    }
    given
}

#[test]
#[ignore = "needs lavapipe"]
fn every_operation_agrees_with_a_driver() {
    let all: Vec<Case> = Op::all().flat_map(cases).collect();
    let run = |mut driver: Driver| {
        let size = driver.info().subgroup_size;
        let is_lavapipe = driver.info().name.contains("lavapipe");
        let is_excused = |case: &&Case| {
            is_lavapipe && LAVAPIPE_IS_WRONG.iter().any(|&(name, from)| name == case.name && size >= from)
        };
        let failure = |case: &Case| match compare(&source(case), given(case, size.into()), &mut driver) {
            Ok(comparison) if comparison.verdict() == Verdict::Agree => None,
            Ok(comparison) => Some(format!("{}: {comparison}", case.name)),
            Err(why) => Some(format!("{}: {why}", case.name)),
        };
        all.iter().filter(|case| !is_excused(case)).filter_map(failure).collect::<Vec<_>>()
    };
    let failures: Vec<String> = oracles().into_par_iter().flat_map(run).collect();
    assert!(failures.is_empty(), "of {} cases:\n{}", all.len(), failures.join("\n"));
}
