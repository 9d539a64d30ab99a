//! Random numbers in the patterns that make subgroup code take its different paths.

use lanesim_ir::{Number, Scalar};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde::Deserialize;

use super::Interface;

/// A generator whose sequence is fixed for good. Ranges are derived here, since `rand` may change its own.
pub(crate) struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64, stream: u64) -> Self {
        let key = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
        Self(Xoshiro256PlusPlus::seed_from_u64(key.wrapping_add(stream.wrapping_mul(0xd134_2543_de82_ef95))))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, end: u32) -> u32 {
        (((self.bits() >> 32) * u64::from(end)) >> 32) as u32
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    /// The position of one of these weights, which are not all zero.
    pub fn weighted(&mut self, weights: &[u32]) -> usize {
        let (mark, mut sum) = (self.below(weights.iter().sum()), 0);
        let passes_mark = |&weight: &u32| {
            sum += weight;
            sum > mark
        };
        weights.iter().position(passes_mark).unwrap_or(0)
    }

    /// From 0 up to 1.
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// How the values of neighbouring lanes, or neighbouring elements of an array, relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Pattern {
    /// All are the same.
    Uniform,
    /// Each four in a row are the same.
    PerQuad,
    /// Each is one of two values.
    TwoValues,
    /// They count up, wrapping within their range.
    Distinct,
    /// Each is small: an integer below 8, or a float that is a multiple of a quarter.
    Small,
    /// Each is anywhere in its range.
    Full,
    /// Each is one of the program's own constants, or next to one.
    Constants,
    /// Each is at an edge of its type: zero, one, the extremes and, for floats, denormals, infinities and NaN.
    Edges,
}

impl Pattern {
    /// The order in which trials try them. Its length shares no factor with the number of subgroup sizes.
    pub(crate) const ROTATION: [Self; 11] = {
        use Pattern::*;
        [Small, PerQuad, Full, Distinct, TwoValues, Constants, Uniform, Small, Full, Edges, Constants]
    };
}

/// What values a source may take.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bounds {
    /// The least and the greatest.
    pub range: Option<(f64, f64)>,
    pub pattern: Option<Pattern>,
    /// Whether it is declared as a float, but its bits are used as an integer.
    pub is_integer: bool,
    /// Whether it holds device addresses.
    pub is_address: bool,
}

/// Draws the values of one source.
pub(crate) struct Numbers<'a> {
    interface: &'a Interface,
    scalar: Scalar,
    pattern: Pattern,
    range: Option<(f64, f64)>,
    /// Where values lie when nothing says otherwise.
    usual: (f64, f64),
    /// The values that the pattern repeats, for up to four components.
    held: [[u64; 2]; 4],
}

impl<'a> Numbers<'a> {
    pub fn new(
        interface: &'a Interface,
        scalar: Scalar,
        bounds: Bounds,
        pattern: Pattern,
        dice: &mut Dice,
    ) -> Self {
        let scalar = Scalar::integer(scalar.bits(), false).filter(|_| bounds.is_integer).unwrap_or(scalar);
        let usual = match scalar.is_float() {
            true => dice.pick(&[
                (0.0, 1.0),
                (0.0, 1.0),
                (0.0, 1.0),
                (-1.0, 1.0),
                (-1.0, 1.0),
                (0.0, 4.0),
                (-16.0, 16.0),
            ]),
            false => (0.0, dice.pick(&[1.0, 3.0, 7.0, 15.0, 63.0, 255.0])),
        };
        let pattern = bounds.pattern.unwrap_or(pattern);
        let mut numbers = Self { interface, scalar, pattern, range: bounds.range, usual, held: [[0; 2]; 4] };
        numbers.held = [(); 4].map(|()| [(); 2].map(|()| numbers.usual(dice)));
        // Drawn one by one, the components of a vector would hardly ever be special together.
        if pattern == Pattern::Edges && scalar.is_float() && bounds.range.is_none() && dice.one_in(3) {
            numbers.held = [[numbers.bits_of(dice.pick(&[0.0, f64::NAN])); 2]; 4];
            numbers.pattern = Pattern::Uniform;
        }
        numbers
    }

    /// The same source for a place where there is one value for each quad already.
    pub fn ungrouped(mut self) -> Self {
        if self.pattern == Pattern::PerQuad {
            self.pattern = Pattern::Small;
        }
        self
    }

    fn between(&self, (low, high): (f64, f64), dice: &mut Dice) -> u64 {
        let value = match self.scalar.is_float() {
            true => low + (high - low) * dice.unit(),
            false => (low + (high - low + 1.0) * dice.unit()).floor(),
        };
        self.bits_of(value)
    }

    fn bits_of(&self, value: f64) -> u64 {
        if self.scalar.is_float() {
            Number::from_f64(self.scalar, value).bits
        } else {
            value as i64 as u64 & self.scalar.all_ones()
        }
    }

    fn usual(&self, dice: &mut Dice) -> u64 {
        self.between(self.range.unwrap_or(self.usual), dice)
    }

    /// The bits of one component of an element. Elements must be asked for in order.
    pub fn next(&mut self, element: u32, component: usize, dice: &mut Dice) -> u64 {
        let (scalar, is_float) = (self.scalar, self.scalar.is_float());
        let bits = match self.pattern {
            Pattern::Uniform => return self.held[component % 4][0],
            Pattern::TwoValues => return dice.pick(&self.held[component % 4]),
            Pattern::PerQuad => {
                if element.is_multiple_of(4) {
                    self.held[component % 4][0] = self.usual(dice);
                }
                return self.held[component % 4][0];
            }
            Pattern::Distinct if !is_float => {
                let (low, high) = self.range.unwrap_or((0.0, u32::MAX.into()));
                return self.bits_of(low + f64::from(element + component as u32) % (high - low + 1.0));
            }
            Pattern::Small if is_float => self.bits_of(f64::from(dice.below(13)) / 4.0 - 1.0),
            Pattern::Small => dice.below(8).into(),
            Pattern::Full if !is_float && self.range.is_none() => dice.bits(),
            Pattern::Constants if is_float && !self.interface.floats.is_empty() && dice.one_in(2) => {
                self.bits_of(dice.pick(&self.interface.floats))
            }
            Pattern::Constants if !is_float && !self.interface.integers.is_empty() => {
                dice.pick(&self.interface.integers).wrapping_add(dice.pick(&[0, 0, 1, u64::MAX]))
            }
            Pattern::Edges if is_float && dice.one_in(4) => {
                let (sign, infinity) = (1 << (scalar.bits() - 1), self.bits_of(f64::INFINITY));
                dice.pick(&[0, 0, 1, self.bits_of(1.0), infinity - 1, infinity, self.bits_of(f64::NAN)])
                    | dice.pick(&[0, sign])
            }
            Pattern::Edges if !is_float => {
                let top = 1 << (scalar.bits() - 1);
                dice.pick(&[0, 0, 1, 2, 31, 32, top - 1, top, u64::MAX, u64::MAX - 1])
            }
            _ => return self.usual(dice),
        } & scalar.all_ones();
        let is_allowed = |(low, high)| (low..=high).contains(&Number { scalar, bits }.to_f64());
        if self.range.is_none_or(is_allowed) { bits } else { self.usual(dice) }
    }

    /// A float's values at the corners of a quad: a plane through `bits`, as interpolation gives.
    pub fn interpolate(&self, bits: u64, dice: &mut Dice) -> [u64; 4] {
        let centre = Number { scalar: self.scalar, bits }.to_f64();
        // Zero is the commonest special case, and a test for it may span the quad.
        if centre == 0.0 && dice.one_in(2) {
            return [bits; 4];
        }
        let scale = 1.0 / f64::from(2u32 << dice.below(7));
        let [dx, dy] = [(); 2].map(|()| (dice.unit() - 0.5) * scale);
        let (low, high) = self.range.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        [0.0, dx, dy, dx + dy]
            .map(|step| if step == 0.0 { bits } else { self.bits_of((centre + step).clamp(low, high)) })
    }
}
