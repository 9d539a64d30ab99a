//! The rarer ways to read a texel or a pixel: with its residency, across its samples, or through a conversion.
//!
//! Each is built from ordinary reads, and so has their range checks and takes part in the search for races.

use lanesim_ir::{InstData, Pure, Role, Scalar, Type};

use super::images::Image;
use super::memory::Address;
use super::{Compiler, Words};
use crate::code::{MemoryId, Property};
use crate::rows::RowId;

/// The samples that a fragment mask has room for, at four bits each.
const MASK_SAMPLES: u32 = 8;

/// For each conversion, the first bit and the width of red, green, blue and alpha.
const CONVERSIONS: [[(u8, u8); 4]; 4] = [
    [(0, 8), (8, 8), (16, 8), (24, 8)],
    [(16, 8), (8, 8), (0, 8), (24, 8)],
    [(0, 10), (10, 10), (20, 10), (30, 2)],
    [(0, 4), (4, 4), (8, 4), (12, 4)],
];

impl Compiler<'_> {
    /// `word >> first & mask`
    fn bits(&mut self, word: RowId, first: RowId, mask: RowId) -> RowId {
        let shifted = self.u32(Pure::Shr, word, first);
        self.u32(Pure::And, shifted, mask)
    }

    pub(super) fn sparse_load(&mut self, data: &InstData, image: Image) -> Words {
        let (texel, level) = self.named_texel(data, image);
        let row = self.scale_and_add(texel.place[2], texel.size[1], texel.place[1]);
        let number = self.scale_and_add(row, texel.size[0], texel.place[0]);
        let (holes, one) = (self.lookup(image.descriptor, Property::Holes), self.row(1u32));
        let bit = self.u32(Pure::And, number, u32::BITS - 1);
        let hole = self.bits(holes, bit, one);
        let is_hole = self.u32(Pure::Eq, hole, one);
        let channels = self.read_texel(image, &texel, level);
        let mut result: Words = channels.into_iter().map(|row| self.poison_if(is_hole, row)).collect();
        let resident = self.u32(Pure::Xor, hole, one);
        result.extend(self.convert(Scalar::U32, image.ty.texel, &[resident]));
        result
    }

    pub(super) fn fragment_mask(&mut self, data: &InstData, image: Image) -> RowId {
        let (mut texel, level) = self.named_texel(data, image);
        let count = self.lookup(image.descriptor, Property::Samples);
        texel.size[3] = count;
        let (mut mask, mut colours) = (self.row(0u32), Vec::<Words>::new());
        for sample in 0..MASK_SAMPLES {
            // A sample that the image lacks is read as sample 0, so its bits come out as 0.
            let exists = self.u32(Pure::Lt, sample, count);
            texel.place[3] = self.select(exists, sample, 0u32);
            let colour = self.read_texel(image, &texel, level);
            let mut lowest = self.row(sample);
            for (earlier, other) in colours.iter().enumerate().rev() {
                let is_same = self.same_bits(&colour, other);
                lowest = self.select(is_same, earlier as u32, lowest);
            }
            mask = self.scale_and_add(lowest, 1u32 << (4 * sample), mask);
            colours.push(colour);
        }
        let overflows = self.u32(Pure::Gt, count, MASK_SAMPLES);
        self.poison_if(overflows, mask)
    }

    fn same_bits(&mut self, a: &[RowId], b: &[RowId]) -> RowId {
        let mut differences = self.row(0u32);
        for (&a, &b) in a.iter().zip(b) {
            let difference = self.u32(Pure::Xor, a, b);
            differences = self.u32(Pure::Or, differences, difference);
        }
        self.u32(Pure::Eq, differences, 0u32)
    }

    pub(super) fn load_converted(&mut self, data: &InstData) -> Words {
        let (pixel, descriptor) = (self.interface_access(data)[0], self.descriptor(data, Role::Conversion));
        let address = Address {
            memory: MemoryId::Resource(descriptor.resource),
            item: descriptor.item,
            offset: self.row(0u32),
            scale: 1,
            constant: 0,
            is_aligned: true,
            is_written: false,
            is_private: false,
        };
        let word = self.load(address, Type::U32)[0];
        let conversion = self.u32(Pure::And, word, CONVERSIONS.len() as u32 - 1);
        let (entry, byte) = (self.u32(Pure::Mul, conversion, 8u32), self.row(0xffu32));
        let channel = |channel: usize| {
            // A column of the table fits a word, so looking it up is a shift.
            let column = CONVERSIONS.map(|channels| channels[channel]);
            let [first, width] = [column.map(|field| field.0), column.map(|field| field.1)].map(|bytes| {
                let table = self.row(u32::from_le_bytes(bytes));
                self.bits(table, entry, byte)
            });
            let steps = self.u32(Pure::Shl, 1u32, width);
            let most = self.u32(Pure::Sub, steps, 1u32);
            let value = self.bits(pixel, first, most);
            let [value, most] = [value, most].map(|row| self.convert(Scalar::U32, Scalar::F32, &[row])[0]);
            self.binary(Scalar::F32, Pure::Div, value, most)
        };
        (0..4).map(channel).collect()
    }
}
