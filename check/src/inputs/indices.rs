//! The inputs that a program's descriptor indices come from, so that a caller can choose those indices.

use std::collections::BTreeMap;

use lanesim_ir::{Field, Number, Operand, Program, Scalar, Stage};
use lanesim_sim::{Column, Inputs, Resource};

use super::interface::{each_scalar, write_number};
use super::slice::Slicer;
use super::{Interface, Source};

/// An integer input with a value for each lane, which flows into a descriptor index.
#[derive(Clone, Debug)]
pub struct IndexInput {
    /// What the program calls it, with the `@`.
    pub name: String,
    /// The length of the shortest descriptor array that it indexes.
    pub range: u32,
    /// How many neighbouring lanes share a value: 4 for a flat input of a fragment shader, or else 1.
    pub stride: u32,
    storage: Storage,
}

#[derive(Clone, Debug)]
enum Storage {
    Column(Column, Scalar),
    Array(Resource, Field),
}

impl IndexInput {
    /// Those of a program: its buffers' arrays, then its inputs. `inputs` give the lengths that are not declared.
    pub fn find(program: &Program, inputs: &Inputs) -> Vec<Self> {
        let (slicer, interface) = (Slicer::new(program), Interface::new(&[program]));
        let mut ranges: BTreeMap<Source, u32> = BTreeMap::new();
        let operands = program.all_insts().flat_map(|inst| &program[inst].operands);
        for handle in operands.filter_map(Operand::handle) {
            let global = &program[handle.global];
            let bound =
                Resource::of(global).filter(|_| global.is_descriptor()).and_then(|at| inputs.counts(at));
            let Some(length) =
                bound.and_then(|(open, _)| global.lengths.iter().map(|n| n.unwrap_or(open)).min())
            else {
                continue;
            };
            for source in slicer.sources(handle.indices.iter().copied()).into_keys() {
                ranges.entry(source).and_modify(|range| *range = length.min(*range)).or_insert(length);
            }
        }
        ranges.into_iter().filter_map(|(source, range)| Self::new(&interface, source, range)).collect()
    }

    fn new(interface: &Interface, source: Source, range: u32) -> Option<Self> {
        match source {
            Source::Column(column) => {
                let slot = interface
                    .columns
                    .get(&column)
                    .filter(|slot| slot.scalar.is_integer() && !slot.is_high)?;
                let stride = if slot.flat && interface.stage == Stage::Fragment { 4 } else { 1 };
                let name = format!("@{}{}", slot.name, slot.part);
                Some(Self { name, range, stride, storage: Storage::Column(column, slot.scalar) })
            }
            Source::Field(resource, offset) => {
                let declared = interface.resources.get(&resource)?;
                let field = declared.layouts.iter().flat_map(|(_, memory)| &memory.fields).find(|field| {
                    field.offset == offset && field.ty.scalar.is_integer() && !field.dimensions.is_empty()
                })?;
                let name = format!("@{}.{}", declared.names[0], field.name).trim_end_matches('.').to_owned();
                Some(Self { name, range, stride: 1, storage: Storage::Array(resource, field.clone()) })
            }
            Source::Texels(_) => None,
        }
    }

    /// Gives each `stride` lanes, or each element of an array, the next of `values`, over and over.
    pub fn set(&self, inputs: &mut Inputs, values: &[u32]) {
        let number = |scalar, at: usize| {
            let value = (at / self.stride as usize).checked_rem(values.len()).map_or(0, |at| values[at]);
            Number::from_integer(scalar, value.into())
        };
        match &self.storage {
            Storage::Column(column, scalar) => {
                let words = (0..inputs.lanes.len()).map(|lane| number(*scalar, lane).bits as u32);
                inputs.columns.insert(*column, words.collect());
            }
            Storage::Array(resource, field) => {
                for buffer in inputs.buffers.get_mut(resource).into_iter().flat_map(|array| &mut array.items)
                {
                    each_scalar(field, buffer.bytes, |element, _, byte| {
                        write_number(buffer.words_mut(), byte, number(field.ty.scalar, element as usize));
                    });
                }
            }
        }
    }
}
