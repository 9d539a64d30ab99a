//! Subgroup and quad operations, derivatives and barriers.

use lanesim_ir::{self as ir, InstData, Operand, Pure, Role, Type};
use spirv::{Capability, GroupOperation, MemorySemantics, Op, Scope};

use super::values::{Typed, WIDEST};
use super::{Exporter, TABLES, meaning, opcode, refusal};
use crate::error::Result;

impl Exporter<'_> {
    pub(super) fn lane_operation(&mut self, data: &InstData, ty: Type) -> Result<Typed> {
        self.require_lane_operation(data);
        let Some(value) = self.optional(data, Role::Value).filter(|value| value.ty.width > WIDEST) else {
            let value = self.optional(data, Role::Value);
            return self.across_lanes(data, value, ty);
        };
        let each =
            self.each(&[value], |this, part| this.across_lanes(data, Some(part[0]), ty.scalar.into()))?;
        if data.op != ir::Op::AllEqual {
            return Ok(each);
        }
        let votes = self.components(each);
        votes[1..].iter().try_fold(votes[0], |all, &vote| self.pure(Pure::And, &[all, vote]))
    }

    fn across_lanes(&mut self, data: &InstData, value: Option<Typed>, ty: Type) -> Result<Typed> {
        use ir::Op::*;
        let mut operands: Vec<u32> = value.map(|value| value.id).into_iter().collect();
        for role in [Role::Lane, Role::Cluster] {
            match *data.operand(role) {
                Operand::Value(lane) => operands.push(self.value(lane).id),
                Operand::Number(number) => operands.push(self.word(number).id),
                _ => {}
            }
        }
        let span = match data.op {
            Reduce if data.has(Role::Cluster) => Some(GroupOperation::ClusteredReduce),
            Reduce | BallotCount => Some(GroupOperation::Reduce),
            InclusiveScan | BallotCountInclusive => Some(GroupOperation::InclusiveScan),
            ExclusiveScan | BallotCountExclusive => Some(GroupOperation::ExclusiveScan),
            _ => None,
        };
        let scoped = match (data.combiner(), span) {
            (Some(combiner), _) => opcode(&TABLES.combiners, combiner, ty.scalar),
            (_, Some(_)) => Some(Op::GroupNonUniformBallotBitCount),
            _ => meaning(&TABLES.scoped, data.op),
        };
        if scoped.is_some() {
            let scope = self.word(Scope::Subgroup as u32).id;
            operands.splice(..0, [scope].into_iter().chain(span.map(|span| span as u32)));
        }
        let op = scoped.or(meaning(&TABLES.unscoped, data.op)).or(meaning(&TABLES.derivatives, &[data.op]));
        Ok(self.emit(op.ok_or_else(|| refusal(data, ""))?, ty, &operands))
    }

    fn require_lane_operation(&mut self, data: &InstData) {
        use ir::Op::*;
        let capability = match data.op {
            Ddx | Ddy => return,
            DdxFine | DdyFine | DdxCoarse | DdyCoarse => Capability::DerivativeControl,
            Elect => Capability::GroupNonUniform,
            All | Any | AllEqual => Capability::GroupNonUniformVote,
            Shuffle | ShuffleXor => Capability::GroupNonUniformShuffle,
            ShuffleUp | ShuffleDown => Capability::GroupNonUniformShuffleRelative,
            Reduce if data.has(Role::Cluster) => Capability::GroupNonUniformClustered,
            Reduce | InclusiveScan | ExclusiveScan => Capability::GroupNonUniformArithmetic,
            QuadBroadcast | QuadSwap => Capability::GroupNonUniformQuad,
            Rotate => {
                return self
                    .out
                    .require_from("SPV_KHR_subgroup_rotate", Capability::GroupNonUniformRotateKHR);
            }
            QuadAll | QuadAny => {
                return self.out.require_from("SPV_KHR_quad_control", Capability::QuadControlKHR);
            }
            _ => Capability::GroupNonUniformBallot,
        };
        self.out.require(capability);
    }

    pub(super) fn require_demotion(&mut self) {
        self.out.require_from("SPV_EXT_demote_to_helper_invocation", Capability::DemoteToHelperInvocation);
    }

    /// Memory semantics that apply `order` to all memory, as the IR's barriers and atomics do.
    pub(super) fn semantics(&mut self, order: MemorySemantics) -> u32 {
        let mut semantics = order | MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY;
        semantics.set(MemorySemantics::WORKGROUP_MEMORY, self.program.stage.has_workgroups());
        self.word(semantics.bits()).id
    }

    pub(super) fn barrier(&mut self, op: ir::Op) {
        let semantics = self.semantics(MemorySemantics::ACQUIRE_RELEASE);
        let scope = match op {
            ir::Op::Barrier => Scope::Workgroup,
            ir::Op::SubgroupBarrier => Scope::Subgroup,
            _ => Scope::Device,
        };
        let id = self.word(scope as u32).id;
        if scope == Scope::Subgroup {
            self.out.require(Capability::GroupNonUniform);
        }
        match scope {
            Scope::Device => self.out.code(Op::MemoryBarrier, &[id, semantics]),
            _ => self.out.code(Op::ControlBarrier, &[id, id, semantics]),
        }
    }
}
