//! What the host can see of a run, and where two runs differ in it.
//!
//! That is the final buffers and images, which invocations were discarded, and the outputs of the rest.

use lanesim_ir::Number;
use lanesim_sim::{Destination, Inputs, Presence, Run};

use crate::inputs::{Interface, Spot, read_number};

/// A finished run, with the inputs that it left untouched wherever it cannot write.
#[derive(Clone, Copy)]
pub(crate) struct Observed<'a> {
    pub run: &'a Run,
    pub inputs: &'a Inputs,
}

impl<'a> Observed<'a> {
    fn initial(self, destination: Destination) -> &'a [u32] {
        let Destination::Item(resource, item) = destination else { return &[] };
        self.inputs
            .buffers
            .get(&resource)
            .and_then(|array| array.items.get(item as usize))
            .map_or(&[], |buffer| &buffer.words)
    }

    /// A destination's words, and the poison bits of as many of them as have any.
    pub fn contents(self, destination: Destination) -> (&'a [u32], &'a [u8]) {
        self.run
            .written
            .get(&destination)
            .map_or((self.initial(destination), &[]), |found| (&found.words, &found.poison))
    }

    pub fn is_discarded(self, invocation: u64) -> bool {
        self.run.discarded.binary_search(&invocation).is_ok()
    }

    /// Whether an invocation of a graphics stage is neither a helper nor discarded.
    pub fn is_live(self, invocation: u64) -> bool {
        self.inputs.lanes.get(invocation as usize) == Some(&Presence::Live) && !self.is_discarded(invocation)
    }

    pub fn is_visible(self, destination: Destination, word: usize) -> bool {
        matches!(destination, Destination::Item(..)) || self.is_live(word as u64)
    }

    /// The scalar at a spot; `None` for poison, and for the output of an invocation that has none.
    pub fn read(self, spot: Spot) -> Option<Number> {
        let part = |destination, byte: u32, scalar: lanesim_ir::Scalar| {
            let (words, poison) = self.contents(destination);
            let is_poison =
                |byte: u32| poison.get(byte as usize / 4).is_some_and(|bytes| bytes >> (byte % 4) & 1 != 0);
            let is_defined = self.is_visible(destination, byte as usize / 4)
                && !(byte..byte + scalar.bytes()).any(is_poison);
            read_number(words, byte, scalar).filter(|_| is_defined)
        };
        match spot.destination {
            Destination::Output(slot) if spot.scalar.words() == 2 => {
                let [low, high] = [slot, slot + 1]
                    .map(|slot| part(Destination::Output(slot), spot.byte, lanesim_ir::Scalar::U32));
                Some(Number { scalar: spot.scalar, bits: high?.bits << 32 | low?.bits })
            }
            _ => part(spot.destination, spot.byte, spot.scalar),
        }
    }

    /// How many defined words the run produced: outputs, words of memory that it changed, and discards.
    pub fn evidence(self) -> u64 {
        let produced = |(&destination, contents): (&Destination, &lanesim_sim::Contents)| {
            let initial = self.initial(destination);
            let is_new = |&word: &usize| {
                initial.get(word) != Some(&contents.words[word]) && contents.defined_bits(word) != 0
            };
            (0..contents.words.len())
                .filter(is_new)
                .filter(|&word| self.is_visible(destination, word))
                .count()
        };
        (self.run.written.iter().map(produced).sum::<usize>() + self.run.discarded.len()) as u64
    }
}

/// One way in which the second run is not what the first allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Difference {
    /// One of them discards this invocation and the other does not.
    Discard(u64),
    /// The first has a value here, and the second has another or poison.
    At(Spot),
}

/// Whether `found` will do where `expected` is the original's. All NaNs are one.
pub(crate) fn allows(expected: Option<Number>, found: Option<Number>) -> bool {
    let is_nan = |number: Number| number.scalar.is_float() && number.to_f64().is_nan();
    expected.is_none_or(|expected| {
        found.is_some_and(|found| found == expected || (is_nan(expected) && is_nan(found)))
    })
}

/// Every difference, with the outputs of earlier invocations first.
pub(crate) fn differences(
    interface: &Interface,
    before: Observed<'_>,
    after: Observed<'_>,
) -> Vec<Difference> {
    let discards = before.run.discarded.iter().chain(&after.run.discarded);
    let discards =
        discards.filter(|&&invocation| before.is_discarded(invocation) != after.is_discarded(invocation));
    let mut found: Vec<Difference> = discards.map(|&invocation| Difference::Discard(invocation)).collect();
    let others = after.run.written.keys().filter(|destination| !before.run.written.contains_key(destination));
    for &destination in before.run.written.keys().chain(others) {
        let (expected, actual) = (before.contents(destination), after.contents(destination));
        if expected == actual {
            continue;
        }
        for (word, &value) in expected.0.iter().enumerate() {
            let [was_poison, is_poison] =
                [expected.1, actual.1].map(|poison| poison.get(word).copied().unwrap_or(0));
            let changed = actual.0.get(word).map_or(u32::MAX, |&other| other ^ value);
            if (changed == 0 && is_poison == 0)
                || !before.is_visible(destination, word)
                || !after.is_visible(destination, word)
            {
                continue;
            }
            for byte in (0..4).filter(|byte| {
                was_poison >> byte & 1 == 0
                    && (changed >> (8 * byte) & 0xff != 0 || is_poison >> byte & 1 != 0)
            }) {
                let spot = interface.spot(destination, word as u32 * 4 + byte);
                if found.last() != Some(&Difference::At(spot)) && !allows(before.read(spot), after.read(spot))
                {
                    found.push(Difference::At(spot));
                }
            }
        }
    }
    found.sort_by_key(|difference| match difference {
        Difference::Discard(invocation) => *invocation,
        Difference::At(Spot { destination: Destination::Output(_), byte, .. }) => u64::from(byte / 4),
        Difference::At(_) => u64::MAX,
    });
    found
}
