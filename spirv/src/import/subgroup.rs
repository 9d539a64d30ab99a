//! Instructions that look at other lanes: subgroup and quad operations, and derivatives.

use lanesim_ir::{self as ir, Builtin, InstData, Pure, Role, Value};
use spirv::{GroupOperation, Op, Scope};

use super::Importer;
use super::object::Object;
use super::types::Ty;
use crate::binary::Instruction;
use crate::error::Result;
use crate::opcodes::{Class, combiner, derivatives, scoped, unscoped};

impl Importer<'_> {
    pub(super) fn subgroup(&mut self, inst: Instruction, ty: Ty) -> Result<Option<Object>> {
        let value = match inst.op {
            op if let Some(op) = scoped(op) => {
                self.check_scope(inst)?;
                self.lane_operation(op, inst, 3)?
            }
            op if let Some(op) = unscoped(op) => self.lane_operation(op, inst, 2)?,
            op if let Some((combiner, class)) = combiner(op) => self.combination(combiner, class, inst)?,
            op if let Some(ops) = derivatives(op) => self.derivative(ops, inst)?,
            Op::GroupNonUniformBallotBitCount => {
                let op = match self.group_operation(inst)? {
                    GroupOperation::Reduce => ir::Op::BallotCount,
                    GroupOperation::InclusiveScan => ir::Op::BallotCountInclusive,
                    GroupOperation::ExclusiveScan => ir::Op::BallotCountExclusive,
                    other => return Err(unsupported!("a count of ballot bits by {other:?}")),
                };
                self.lane_operation(op, inst, 4)?
            }
            Op::IsHelperInvocationEXT => self.builtin(Builtin::Helper),
            _ => return Ok(None),
        };
        // Counts and lane numbers may be declared with any width.
        let declared = self.types.leaf(ty)?.scalar;
        let is_count = declared.is_integer() && self.code.ty(value) == ir::Type::U32;
        let value = if is_count { self.code.convert(value, declared) } else { value };
        self.result(ty, &[value])
    }

    fn check_scope(&mut self, inst: Instruction) -> Result<()> {
        match self.scope(inst.argument(0)?)? {
            Scope::Subgroup => Ok(()),
            scope => Err(unsupported!("a group operation at {scope:?} scope")),
        }
    }

    fn group_operation(&mut self, inst: Instruction) -> Result<GroupOperation> {
        self.check_scope(inst)?;
        inst.enumerant(3, GroupOperation::from_u32)
    }

    /// An operation whose operands are those from `first` on.
    fn lane_operation(&mut self, op: ir::Op, inst: Instruction, first: usize) -> Result<Value> {
        let mut data = InstData::new(op, []);
        for (param, id) in data.op.info().params.iter().zip(inst.ids(first)) {
            match (param.role, data.op) {
                (Role::Cluster, _) | (Role::Lane, ir::Op::QuadSwap) => {
                    data.set(param.role, self.literal(id)?)
                }
                (Role::Lane, _) => data.set(Role::Lane, self.value(id).map(|lane| self.code.count(lane))?),
                (role, _) => data.set(role, self.value(id)?),
            }
        }
        Ok(self.code.value(data, None))
    }

    fn combination(&mut self, combiner: Pure, class: Class, inst: Instruction) -> Result<Value> {
        let data = match self.group_operation(inst)? {
            GroupOperation::Reduce => InstData::new(ir::Op::Reduce, []),
            GroupOperation::InclusiveScan => InstData::new(ir::Op::InclusiveScan, []),
            GroupOperation::ExclusiveScan => InstData::new(ir::Op::ExclusiveScan, []),
            GroupOperation::ClusteredReduce => {
                InstData::new(ir::Op::Reduce, []).with(Role::Cluster, self.literal(inst.id(5)?)?)
            }
            other => return Err(unsupported!("the group operation {other:?}")),
        };
        let [value] = self.operands(class, inst, 4)?;
        Ok(self.code.value(data.with(Role::Combiner, combiner).with(Role::Value, value), None))
    }

    fn derivative(&mut self, ops: &[ir::Op], inst: Instruction) -> Result<Value> {
        self.require_derivatives()?;
        let [value] = self.values(inst, 2)?;
        let &[x, y] = ops else { return Ok(self.code.op(ops[0], [value])) };
        let magnitudes = [x, y].map(|op| {
            let derivative = self.code.op(op, [value]);
            self.code.pure(Pure::Abs, [derivative])
        });
        Ok(self.code.pure(Pure::Add, magnitudes))
    }
}
