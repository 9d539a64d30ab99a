//! Instructions that move scalars about without computing anything.

use lanesim_ir::{Constant, Value};
use spirv::Op;

use super::Importer;
use super::emit::{Part, Parts};
use super::object::{Data, Object, Pointer};
use super::types::Ty;
use crate::binary::Instruction;
use crate::error::Result;

/// The component of `OpVectorShuffle` that has no source.
const UNDEFINED_COMPONENT: u32 = u32::MAX;

impl Importer<'_> {
    pub(super) fn composite(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let operand = |this: &mut Self, index| this.data(inst.argument(index)?);
        let data = match inst.op {
            Op::Undef => return self.undefined(ty).map(Some),
            Op::Select => return self.select(inst, ty),
            Op::CopyObject => {
                if self.is_marked(inst.argument(0)?) {
                    self.marked_copies.insert(inst.result()?);
                }
                return self.object(inst.argument(0)?).map(Some);
            }
            Op::CopyLogical | Op::ExpectKHR => operand(self, 0)?,
            Op::CompositeConstruct => {
                let mut parts = Vec::new();
                for id in inst.ids(2) {
                    parts.extend(self.data(id)?.parts.iter());
                }
                self.assemble(ty, &parts)?
            }
            Op::CompositeConstructReplicateEXT => {
                let (element, count) = (operand(self, 0)?, self.types.count(ty).unwrap_or(0) as usize);
                self.code.spend(element.parts.len().saturating_mul(count))?;
                self.assemble(ty, &element.parts.repeat(count))?
            }
            Op::CompositeExtract => operand(self, 0).and_then(|whole| self.extract(whole, inst.rest(3)))?,
            Op::CompositeInsert => {
                let (piece, whole) = (operand(self, 0)?, operand(self, 1)?);
                let (inner, first) = self.descend(whole.ty, inst.rest(4))?;
                let (piece, mut parts) = (self.retype(piece, inner)?, whole.parts.to_vec());
                parts[first..][..piece.parts.len()].copy_from_slice(&piece.parts);
                Data { ty: whole.ty, parts: parts.into() }
            }
            Op::VectorShuffle => {
                let both = [operand(self, 0)?.parts, operand(self, 1)?.parts].concat();
                let undefined = self.filled(ty, Constant::poison)?.parts;
                let pick = |&component: &u32| match component {
                    UNDEFINED_COMPONENT => undefined.first().copied(),
                    _ => both.get(component as usize).copied(),
                };
                let parts: Option<Vec<Part>> = inst.rest(4).iter().map(pick).collect();
                self.assemble(ty, &parts.ok_or_else(|| invalid!("a component is out of range"))?)?
            }
            Op::VectorExtractDynamic => {
                let (vector, index) = (operand(self, 0)?, self.value(inst.argument(1)?)?);
                self.extract_dynamic(vector, index)?
            }
            Op::VectorInsertDynamic => {
                let (vector, component) = (operand(self, 0)?, operand(self, 1)?);
                let index = self.value(inst.argument(2)?)?;
                self.insert_dynamic(vector, component, index)?
            }
            Op::Transpose => {
                let matrix = operand(self, 0)?;
                let rows: Vec<Parts> = self.rows(&matrix)?;
                self.assemble(ty, &rows.concat())?
            }
            _ => return Ok(None),
        };
        Ok(Some(self.retype(data, ty)?.into()))
    }

    /// The type that literal indices lead to, and how many scalars come before it.
    fn descend(&self, ty: Ty, indices: &[u32]) -> Result<(Ty, usize)> {
        indices.iter().try_fold((ty, 0), |(ty, first), &index| {
            self.types.child(ty, index).map(|(child, before)| (child, first + before))
        })
    }

    pub(super) fn extract(&mut self, whole: Data, indices: &[u32]) -> Result<Data> {
        let (ty, first) = self.descend(whole.ty, indices)?;
        Ok(Data { ty, parts: whole.parts[first..][..self.types[ty].scalars as usize].into() })
    }

    /// Copies a vector to scratch memory. Gives pointers to the copy and to the component that `index`
    /// selects.
    fn spill(&mut self, vector: Data, index: Value) -> Result<[Pointer; 2]> {
        let copy = self.scratch(vector.ty)?;
        self.store(&copy, vector.into())?;
        Ok([copy.clone(), self.index(copy, index)?])
    }

    pub(super) fn extract_dynamic(&mut self, vector: Data, index: Value) -> Result<Data> {
        let [_, component] = self.spill(vector, index)?;
        self.load_data(&component)
    }

    pub(super) fn insert_dynamic(&mut self, vector: Data, component: Data, index: Value) -> Result<Data> {
        let [copy, target] = self.spill(vector, index)?;
        self.store(&target, component.into())?;
        self.load_data(&copy)
    }

    fn select(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let condition = self.value(inst.argument(0)?)?;
        let (then, otherwise) = (self.object(inst.argument(1)?)?, self.object(inst.argument(2)?)?);
        if !self.types[ty].is_data {
            return Ok(Some(if then == otherwise { then } else { Object::Unknown }));
        }
        let mut leaves = |object| self.as_data(object).and_then(|data| self.flatten(&data));
        let pairs = leaves(then)?.into_iter().zip(leaves(otherwise)?);
        let chosen: Vec<Value> =
            pairs.map(|(then, otherwise)| self.code.select(condition, then, otherwise)).collect();
        self.result(ty, &chosen)
    }
}
