//! `EXPECT`, in all its forms. Poison meets no expectation.

use std::cmp::Ordering;

use lanesim_ir::{Encoding, Number, Scalar};

use super::data::Data;
use super::layout::number;
use super::script::{Name, Named};
use super::words::{Words, real};
use crate::Error;

/// How far a value may be from the one that is expected.
#[derive(Clone, Copy)]
pub(super) enum Tolerance {
    Absolute(f64),
    Percent(f64),
}

/// What Amber allows floats that are to be equal, and the channels of a pixel.
const FLOAT_TOLERANCE: Tolerance = Tolerance::Percent(1e-6);
const PIXEL_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

impl Tolerance {
    fn parse(word: &str) -> Option<Self> {
        word.strip_suffix('%')
            .map_or_else(|| real(word).map(Self::Absolute), |part| real(part).map(Self::Percent))
    }

    fn allows(self, expected: f64, found: f64) -> bool {
        let most = match self {
            Self::Absolute(most) => most,
            Self::Percent(percent) => percent / 100.0 * expected.abs(),
        };
        let is_close = expected.is_finite() && approx::abs_diff_eq!(expected, found, epsilon = most);
        expected == found || is_close || (expected.is_nan() && found.is_nan())
    }
}

lanesim_ir::keywords! {
    pub(super) enum Comparator "comparator" { Eq "EQ", Ne "NE", Lt "LT", Le "LE", Gt "GT", Ge "GE" }
}

impl Comparator {
    fn holds(self, found: Number, expected: Number, tolerance: Option<Tolerance>) -> bool {
        let is_float = found.scalar.is_float();
        let is_equal = match tolerance.or(is_float.then_some(FLOAT_TOLERANCE)) {
            Some(tolerance) => tolerance.allows(expected.to_f64(), found.to_f64()),
            None => found == expected,
        };
        let order = match is_float {
            true => found.to_f64().partial_cmp(&expected.to_f64()),
            false => Some(found.to_integer().cmp(&expected.to_integer())),
        };
        match self {
            Self::Eq => is_equal,
            Self::Ne => !is_equal,
            Self::Lt => order.is_some_and(Ordering::is_lt),
            Self::Le => order.is_some_and(Ordering::is_le),
            Self::Gt => order.is_some_and(Ordering::is_gt),
            Self::Ge => order.is_some_and(Ordering::is_ge),
        }
    }
}

/// What one buffer must hold.
pub(super) enum Expectation {
    Values { byte: usize, comparator: Comparator, values: Vec<Number>, tolerances: Vec<Tolerance> },
    Pixels { start: [u32; 2], size: [u32; 2], colour: Vec<f64>, tolerances: Vec<Tolerance> },
    Equal(Name),
    RootMeanSquare(Name, f64),
    EarthMovers(Name, f64),
}

fn tolerances(words: &mut Words<'_>) -> Vec<Tolerance> {
    let is_given = words.eat("TOLERANCE");
    std::iter::from_fn(|| words.take_if(|word| Tolerance::parse(word).filter(|_| is_given))).take(4).collect()
}

fn shown(value: Option<Number>) -> String {
    value.map_or_else(|| "poison".to_owned(), |value| value.to_string())
}

impl Expectation {
    /// Reads what follows the name of a buffer of `scalar`s.
    pub fn parse(words: &mut Words<'_>, scalar: Scalar, buffers: &Named<'_, Data>) -> Result<Self, Error> {
        const FORMS: [&str; 4] = ["IDX", "EQ_BUFFER", "RMSE_BUFFER", "EQ_HISTOGRAM_EMD_BUFFER"];
        let distance = |words: &mut Words<'_>, make: fn(Name, f64) -> Self| {
            let other = buffers.find(words)?;
            words.expect("TOLERANCE")?;
            Ok(make(other, words.read("a number", real)?))
        };
        match words.choose("expectation", &FORMS.map(|form| (form, form)))? {
            "IDX" => {}
            "EQ_BUFFER" => return buffers.find(words).map(Self::Equal),
            "RMSE_BUFFER" => return distance(words, Self::RootMeanSquare),
            _ => return distance(words, Self::EarthMovers),
        }
        let x = words.count()?;
        if let Some(y) = words.take_if(|word| word.parse().ok()) {
            let size = [words.counted("SIZE")?, words.count()?];
            let channels = words.choose("comparator", &[("EQ_RGB", 3), ("EQ_RGBA", 4)])?;
            let channel = |_| words.read("a number from 0 to 255", |word| word.parse::<u8>().ok());
            let colour = (0..channels).map(channel).map(|code| Ok(f64::from(code?) / 255.0));
            let colour = colour.collect::<Result<_, Error>>()?;
            return Ok(Self::Pixels { start: [x, y], size, colour, tolerances: tolerances(words) });
        }
        let tolerances = tolerances(words);
        let comparator = words.word("a comparator")?.parse().map_err(|why: String| words.error(why))?;
        if comparator != Comparator::Eq && !tolerances.is_empty() {
            return Err(words.error("a tolerance goes only with `EQ`"));
        }
        let value = |word| number(scalar, word);
        let mut values = vec![words.read(&format!("a value of type {scalar}"), value)?];
        values.extend(std::iter::from_fn(|| words.take_if(value)));
        Ok(Self::Values { byte: x as usize, comparator, values, tolerances })
    }

    /// Whether it compares a value that is undefined with another that is. Real devices give the two alike.
    pub fn compares_undefined(&self, data: &Data, buffers: &[Data]) -> bool {
        let Self::Equal(other) = *self else { return false };
        pairs(data, &buffers[other.0]).is_ok_and(|mut pairs| pairs.any(|pair| pair == [None, None]))
    }

    /// Says how `data` falls short, if it does.
    pub fn check(&self, data: &Data, buffers: &[Data]) -> Result<(), String> {
        let within = |what: &str, distance: f64, most: f64| match distance <= most {
            true => Ok(()),
            false => Err(format!("the {what} is {distance}, which is above {most}")),
        };
        match *self {
            Self::Values { byte, comparator, ref values, ref tolerances } => {
                let layout = data.layout;
                let first = byte / layout.bytes() * layout.values();
                if byte % layout.bytes() != 0 || first + values.len() > data.values() {
                    let (size, element) = (data.bytes.len(), layout.bytes());
                    return Err(format!("the values do not fit its {size} bytes, in elements of {element}"));
                }
                let wrong = (first..).zip(values).find(|&(index, &expected)| {
                    let tolerance = tolerances.get(index % layout.values()).or(tolerances.first()).copied();
                    !data.value(index).is_some_and(|found| comparator.holds(found, expected, tolerance))
                });
                wrong.map_or(Ok(()), |(index, expected)| {
                    let (byte, found) = (layout.place(index).start, shown(data.value(index)));
                    Err(format!("at byte {byte}, expected {comparator} {expected}, found {found}"))
                })
            }
            Self::Pixels { start, size, ref colour, ref tolerances } => {
                pixels(data, start, size, colour, tolerances)
            }
            Self::Equal(other) => {
                let mut pairs = pairs(data, &buffers[other.0])?.enumerate();
                pairs.find(|(_, [a, b])| a != b).map_or(Ok(()), |(index, [a, b])| {
                    let byte = data.layout.place(index).start;
                    Err(format!("at byte {byte}, it has {} and the other has {}", shown(a), shown(b)))
                })
            }
            Self::RootMeanSquare(other, most) => {
                let squares =
                    defined_pairs(data, &buffers[other.0])?.into_iter().map(|[a, b]| (a - b).powi(2));
                within("root mean square error", (squares.sum::<f64>() / data.values() as f64).sqrt(), most)
            }
            Self::EarthMovers(other, most) => {
                within("earth mover's distance", earth_movers(data, &buffers[other.0])?, most)
            }
        }
    }
}

fn pairs<'a>(a: &'a Data, b: &'a Data) -> Result<impl Iterator<Item = [Option<Number>; 2]> + 'a, String> {
    if a.layout != b.layout || a.bytes.len() != b.bytes.len() {
        return Err("the two buffers differ in type or in size".to_owned());
    }
    Ok((0..a.values()).map(|index| [a.value(index), b.value(index)]))
}

fn defined_pairs(a: &Data, b: &Data) -> Result<Vec<[f64; 2]>, String> {
    let pairs: Option<_> = pairs(a, b)?.map(|[a, b]| Some([a?.to_f64(), b?.to_f64()])).collect();
    pairs.ok_or_else(|| "one of the buffers holds poison".to_owned())
}

/// The greatest distance between the two histograms of a channel, from 0 to 1.
fn earth_movers(a: &Data, b: &Data) -> Result<f64, String> {
    if a.layout.scalar != Scalar::U8 || a.layout.values() != 4 {
        return Err("histograms need four channels of 8 bits".to_owned());
    }
    let mut surplus = [[0i64; 256]; 4];
    for (index, [a, b]) in defined_pairs(a, b)?.into_iter().enumerate() {
        surplus[index % 4][a as usize] += 1;
        surplus[index % 4][b as usize] -= 1;
    }
    let carried = |bins: &[i64; 256]| {
        bins.iter().fold((0, 0), |(load, sum), bin| (load + bin, sum + (load + bin).abs())).1
    };
    Ok(surplus.iter().map(carried).max().unwrap_or(0) as f64 / 256.0 / (a.values() / 4) as f64)
}

fn pixels(
    data: &Data,
    start: [u32; 2],
    size: [u32; 2],
    colour: &[f64],
    tolerances: &[Tolerance],
) -> Result<(), String> {
    let format = data.layout.format.ok_or("its elements are not pixels")?;
    let [width, height, _] = data.extent.size.map(|size| size as usize);
    let [columns, rows] = [0, 1].map(|axis| start[axis] as usize..start[axis] as usize + size[axis] as usize);
    if columns.end > width || rows.end > height || columns.is_empty() || rows.is_empty() {
        return Err(format!("the rectangle is empty, or not inside its {width}x{height} pixels"));
    }
    for (x, y) in rows.flat_map(|y| columns.clone().map(move |x| (x, y))) {
        let bytes = (y * width + x) * format.bytes()..(y * width + x + 1) * format.bytes();
        if data.undefined[bytes.clone()].contains(&true) {
            return Err(format!("the pixel at {x}, {y} is poison"));
        }
        for (channel, (word, expected)) in data.channels(format, bytes).into_iter().zip(colour).enumerate() {
            let scale =
                if matches!(format.encoding(), Encoding::Uint | Encoding::Sint) { 255.0 } else { 1.0 };
            let found = Number { scalar: format.scalar(), bits: word.into() }.to_f64() / scale;
            // A script gives tolerances as it gives colours, out of 255.
            let tolerance = match tolerances.get(channel).or(tolerances.first()) {
                Some(Tolerance::Absolute(most)) => Tolerance::Absolute((most + 1e-3) / 255.0),
                other => other.copied().unwrap_or(PIXEL_TOLERANCE),
            };
            if !tolerance.allows(*expected, found) {
                let (name, expected, found) = (&"RGBA"[channel..=channel], expected * 255.0, found * 255.0);
                return Err(format!("at pixel {x}, {y}, expected {expected:.0} in {name}, found {found:.1}"));
            }
        }
    }
    Ok(())
}
