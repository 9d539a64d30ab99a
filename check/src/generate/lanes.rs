//! Built-ins, and the operations that look across lanes.

use lanesim_ir::{Builtin, Effect, InstData, Op, Operand, Pure, Role, Scalar, Stage, Type, Value};

use super::values::{Facts, Spread, Tag};
use super::{Dialect, Generator};

/// The smallest subgroup that a program is defined on.
const SMALLEST_SUBGROUP: u32 = 4;
/// Invocations in a launch, at least, unless a workgroup is one invocation.
const INVOCATIONS: u32 = 256;
const DERIVATIVES: [Op; 6] = [Op::Ddx, Op::Ddy, Op::DdxFine, Op::DdyFine, Op::DdxCoarse, Op::DdyCoarse];
const BALLOT_READERS: [Op; 7] = [
    Op::InverseBallot,
    Op::BallotBit,
    Op::BallotCount,
    Op::BallotCountInclusive,
    Op::BallotCountExclusive,
    Op::BallotLsb,
    Op::BallotMsb,
];

impl Generator {
    pub(super) fn choose_launch(&mut self) {
        let is_kernel = self.stage() == Stage::Kernel;
        let size = match self.dice.below(8) {
            // Which invocations share a subgroup is up to a driver, unless rows of the workgroup fill subgroups.
            _ if !self.allows(Dialect::Vulkan) => [self.dice.pick(&[64, 128]), 1, 1],
            0 | 1 if is_kernel => [1; 3],
            2 | 3 => self.dice.pick(&[[8, 8, 1], [4, 4, 4], [16, 4, 2], [7, 6, 3]]),
            _ => [self.dice.pick(&[64, 64, 128, 128, 256, 32, 100]), 1, 1],
        };
        self.program.workgroup_size = size;
        let count = INVOCATIONS.div_ceil(self.group_size()).min(8);
        self.groups = if self.dice.one_in(8) { [count.div_ceil(4), 2, 2] } else { [count, 1, 1] };
        if is_kernel {
            self.program.kernel.short_pointers = self.dice.one_in(4);
            if self.dice.one_in(2) {
                self.program.kernel.global_offset = [(); 3].map(|()| self.dice.below(4));
            }
        }
    }

    pub(super) fn group_size(&self) -> u32 {
        self.program.workgroup_size.iter().product()
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Value {
        let own = if builtin.is_uniform() { Facts::SUBGROUP } else { Facts::SURE };
        self.result(InstData::new(Op::Builtin, [builtin.into()]), None, own)
    }

    pub(super) fn any_builtin(&mut self) {
        let stage = self.stage();
        let all: Vec<Builtin> = Builtin::ALL.iter().copied().filter(|each| each.exists_in(stage)).collect();
        let builtin = self.dice.pick(&all);
        self.builtin(builtin);
    }

    /// The invocation's own element of a run-time array; `None` in a stage that does not number them.
    pub(super) fn id(&mut self) -> Option<Value> {
        if let Some(id) = self.recall(Facts::SURE, |tag| tag == Tag::Id) {
            return Some(id);
        }
        let size = self.group_size();
        let id = match self.stage() {
            Stage::TessellationEvaluation => return None,
            Stage::Vertex => {
                let operands = [Builtin::VertexIndex, Builtin::BaseVertex].map(|each| self.builtin(each));
                self.op(Pure::Sub, operands)
            }
            Stage::Fragment => {
                let place = self.builtin(Builtin::FragCoord);
                let place = self.extract(place, [0, 1]);
                let pixel = self.cast(Op::Convert, place, Scalar::U32.times(2));
                self.linear(pixel, &[crate::inputs::TILE, 2])
            }
            _ if size > 1
                && (self.program.workgroup_size[0], self.groups[1], self.program.kernel.global_offset[0])
                    == (size, 1, 0) =>
            {
                let ids = self.builtin(Builtin::GlobalId);
                self.extract(ids, [0])
            }
            _ => {
                let (ids, groups) = (self.builtin(Builtin::WorkgroupId), self.groups);
                let group = self.linear(ids, &groups[..if groups[1] == 1 { 1 } else { 3 }]);
                if size == 1 {
                    group
                } else {
                    let operands = [self.op_with(Pure::Mul, group, size), self.builtin(Builtin::LocalIndex)];
                    self.op(Pure::Add, operands)
                }
            }
        };
        self.program.set_name(id, "id");
        self.scope.tagged.push((Tag::Id, id));
        Some(id)
    }

    /// The number of a point in a grid of these sizes, the first axis varying fastest.
    fn linear(&mut self, point: Value, sizes: &[u32]) -> Value {
        let last = sizes.len() as u32 - 1;
        let outermost = self.extract(point, [last]);
        (0..last).rev().fold(outermost, |outer, axis| {
            let operands =
                [self.op_with(Pure::Mul, outer, sizes[axis as usize]), self.extract(point, [axis])];
            self.op(Pure::Add, operands)
        })
    }

    pub(super) fn derivative(&mut self) {
        let ty = Scalar::F32.times(self.dice.pick(&[1, 2]));
        let (op, value) = (self.dice.pick(&DERIVATIVES), self.variable(ty, Facts::ANY));
        self.emit(InstData::new(op, [value.into()]), None, Facts::ANY);
    }

    /// Any operation that the table says depends on which lanes run it, or that reads a ballot.
    pub(super) fn subgroup(&mut self) {
        let crosses_lanes = |op: &Op| matches!(op.info().effect, Effect::Lanes | Effect::Subgroup);
        let all = Op::all().filter(|op| crosses_lanes(op) && !DERIVATIVES.contains(op));
        let all: Vec<Op> = all.chain(BALLOT_READERS).chain([Op::ReadFirst, Op::Reduce]).collect();
        let op = self.dice.pick(&all);
        self.across_lanes(op);
    }

    pub(super) fn across_lanes(&mut self, op: Op) -> Value {
        let mut data = InstData::new(op, []);
        let is_shuffle = op.position(Role::Lane).is_some() && op != Op::BallotBit;
        let mut is_unsure = is_shuffle || matches!(op, Op::BallotLsb | Op::BallotMsb);
        if op.position(Role::Value).is_some() {
            let fallback = self.any_type();
            let value = match op {
                _ if BALLOT_READERS.contains(&op) => self.across_lanes(Op::Ballot),
                Op::All | Op::Any | Op::Ballot | Op::QuadAll | Op::QuadAny => {
                    self.variable(Type::BOOL, Facts::SURE)
                }
                _ => self.any_value(Facts::SURE, fallback, |ty| ty.width <= 4),
            };
            data.set(Role::Value, value);
            if op.position(Role::Combiner).is_some() {
                let scalar = self.ty(value).scalar;
                data.set(Role::Combiner, self.combiner(scalar, &Pure::COMBINERS));
                // The least of nothing but NaNs is poison.
                is_unsure |= scalar.is_float();
            }
        }
        let lane: Operand = match op {
            _ if op.position(Role::Lane).is_none() => Operand::None,
            Op::QuadSwap => self.dice.below(3).into(),
            Op::Broadcast
            | Op::Rotate
            | Op::QuadBroadcast
            | Op::ShuffleUp
            | Op::ShuffleDown
            | Op::ShuffleXor => self.index(SMALLEST_SUBGROUP, Facts::UNIFORM).into(),
            _ => self.index(SMALLEST_SUBGROUP, Facts::SURE).into(),
        };
        if lane != Operand::None {
            data.set(Role::Lane, lane);
        }
        let is_clustered = op.position(Role::Cluster).is_some() && self.dice.one_in(3);
        if is_clustered {
            data.set(Role::Cluster, self.dice.pick(&[1, 2, SMALLEST_SUBGROUP]));
        }
        let result = self.result(data, None, Facts { is_unsure, spread: Spread::Lane });
        if op.info().effect == Effect::Subgroup && !is_clustered {
            self.facts[result].spread = Spread::Subgroup;
        }
        result
    }

    pub(super) fn combiner(&mut self, scalar: Scalar, among: &[Pure]) -> Pure {
        let all: Vec<Pure> = among.iter().copied().filter(|op| op.accepts(scalar)).collect();
        self.dice.pick(&all)
    }
}
