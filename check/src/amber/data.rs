//! A script's buffers and images, and the commands that declare them.

use std::ops::Range;

use lanesim_ir::{Format, Number};
use lanesim_sim::Extent;

use super::layout::{Layout, number};
use super::words::Words;
use crate::load::{read_bytes, read_text};
use crate::{Error, limits};

/// A buffer or an image.
#[derive(Clone)]
pub(super) struct Data {
    pub layout: Layout,
    /// How its elements are arranged when it is bound as an image.
    pub extent: Extent,
    pub bytes: Vec<u8>,
    /// For each byte, whether a shader left poison there.
    pub undefined: Vec<bool>,
}

impl Data {
    /// Reads the rest of a `BUFFER` or an `IMAGE` command.
    pub fn parse(words: &mut Words<'_>) -> Result<Self, Error> {
        words.choose("keyword", &[("DATA_TYPE", ()), ("FORMAT", ())])?;
        let name = words.word("a type")?;
        let layout = match Layout::of_type(name, false).or_else(|| Layout::of_format(name)) {
            Some(layout) => layout,
            None if name.contains('_') => return Err(Error::Unsupported(format!("the format {name}"))),
            None => return Err(words.error("expected a type, such as `uint32` or `vec4<float>`")),
        };
        let mut data =
            Self { layout, extent: Extent::new([1; 3], 1), bytes: Vec::new(), undefined: Vec::new() };
        let mut is_sized = false;
        while let Some(word) = words.next() {
            match word {
                "STD140" => data.layout = Layout::of_type(name, true).unwrap_or(layout),
                "STD430" | "DIM_1D" | "DIM_2D" | "DIM_3D" => {}
                "SIZE" | "WIDTH" | "HEIGHT" | "DEPTH" => {
                    let axis = usize::from(word == "HEIGHT") + 2 * usize::from(word == "DEPTH");
                    (data.extent.size[axis], is_sized) = (words.count()?, true);
                    data.check_size(words)?;
                }
                "SAMPLES" => {
                    data.extent.samples = words.count()?;
                    data.check_size(words)?;
                }
                "MIP_LEVELS" if words.count()? == 1 => {}
                "MIP_LEVELS" => return Err(Error::Unsupported("MIP_LEVELS above 1".to_owned())),
                _ => {
                    data.initialise(word, is_sized, words)?;
                    break;
                }
            }
        }
        if is_sized && data.bytes.is_empty() {
            data.bytes = vec![0; data.extent.texels() as usize * data.layout.bytes()];
        }
        let elements = data.bytes.len() / data.layout.bytes();
        if data.extent.texels() != elements as u64 {
            if data.extent.size[1..] != [1, 1] {
                let needed = data.extent.texels();
                return Err(words.error(format!("the image has {needed} texels, and {elements} are given")));
            }
            data.extent = Extent::new([elements as u32, 1, 1], 1);
        }
        data.undefined = vec![false; data.bytes.len()];
        Ok(data)
    }

    fn check_size(&self, words: &Words<'_>) -> Result<(), Error> {
        let bytes = self.extent.texels().saturating_mul(self.layout.bytes() as u64);
        let is_allowed = (1..=limits::TRIAL_BYTES).contains(&bytes);
        is_allowed
            .then_some(())
            .ok_or_else(|| words.error(format!("a buffer has 1 to {} bytes", limits::TRIAL_BYTES)))
    }

    fn initialise(&mut self, keyword: &str, is_sized: bool, words: &mut Words<'_>) -> Result<(), Error> {
        let (scalar, count) = (self.layout.scalar, self.extent.texels() as usize * self.layout.values());
        let what = format!("a value of type {scalar}");
        let value = |words: &Words<'_>, word| {
            number(scalar, word).ok_or_else(|| words.error(format!("expected {what}")))
        };
        let mut values = Vec::new();
        match keyword {
            "FILL" | "SERIES_FROM" if !is_sized => return Err(words.error("expected `SIZE` before this")),
            "FILL" => self.set(std::iter::repeat_n(words.read(&what, |word| number(scalar, word))?, count)),
            "SERIES_FROM" => {
                // Sums are kept at 64 bits, and only each value is rounded.
                let wide = if scalar.is_float() { lanesim_ir::Scalar::F64 } else { scalar };
                let start = words.read(&what, |word| number(wide, word))?;
                words.expect("INC_BY")?;
                let step = words.read(&what, |word| number(wide, word))?;
                self.set((0..count).map(|index| match scalar.is_float() {
                    true => Number::from_f64(scalar, start.to_f64() + step.to_f64() * index as f64),
                    false => {
                        Number::from_integer(scalar, start.to_integer() + step.to_integer() * index as i128)
                    }
                }));
            }
            "DATA" => {
                while let Some(word) = words.next_in_block()? {
                    values.push(value(words, word)?);
                }
                self.set(values.into_iter());
            }
            "FILE" if words.eat("BINARY") => {
                let name = words.word("a file's name")?;
                self.bytes = read_bytes(&words.beside(name), limits::TRIAL_BYTES)?;
            }
            "FILE" if words.eat("TEXT") => {
                let name = words.word("a file's name")?;
                let path = words.beside(name);
                let text = read_text(&path)?;
                let mut file = Words::new(&path, &text);
                while let Some(word) = file.next_anywhere() {
                    values.push(number(scalar, word).ok_or_else(|| file.error(format!("expected {what}")))?);
                }
                self.set(values.into_iter());
            }
            "FILE" => return Err(Error::Unsupported("FILE PNG".to_owned())),
            _ => {
                return Err(
                    words.unknown("keyword", ["DATA", "FILL", "SERIES_FROM", "FILE", "SIZE", "WIDTH"])
                );
            }
        }
        Ok(())
    }

    fn set(&mut self, values: impl ExactSizeIterator<Item = Number>) {
        self.bytes = vec![0; values.len().div_ceil(self.layout.values()) * self.layout.bytes()];
        for (index, value) in values.enumerate() {
            let bytes = &mut self.bytes[self.layout.place(index)];
            bytes.copy_from_slice(&value.bits.to_le_bytes()[..bytes.len()]);
        }
    }

    /// How many values it holds.
    pub fn values(&self) -> usize {
        self.bytes.len() / self.layout.bytes() * self.layout.values()
    }

    /// One of them; `None` for poison.
    pub fn value(&self, index: usize) -> Option<Number> {
        let place = self.layout.place(index);
        let bits = self.bytes[place.clone()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        (!self.undefined[place].contains(&true)).then_some(Number { scalar: self.layout.scalar, bits })
    }

    /// Puts red first in each texel, or back where it was.
    pub fn swap_red_and_blue<T>(&self, channels: &mut [T]) {
        if self.layout.is_bgra {
            channels.as_chunks_mut::<4>().0.iter_mut().for_each(|texel| texel.swap(0, 2));
        }
    }

    /// The channels of some texels, as a shader reads them.
    pub fn channels(&self, format: Format, bytes: Range<usize>) -> Vec<u32> {
        let mut channels = format.unpack(&self.bytes[bytes]);
        self.swap_red_and_blue(&mut channels);
        channels
    }
}
