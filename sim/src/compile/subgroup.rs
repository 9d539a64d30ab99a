//! Subgroup, quad and derivative operations, built from the few steps that cross lanes.

use lanesim_ir::{InstData, Op, Pure, Role, Scalar};

use super::{Compiler, Words};
use crate::code::{Cluster, Kind, Preset, QUAD, Span};
use crate::machine::combiner_for;
use crate::rows::RowId;
use crate::{Rule, limits};

impl Compiler<'_> {
    pub(super) fn subgroup_operation(&mut self, data: &InstData) -> Words {
        let Some(value) = data.value(Role::Value) else { return [self.elect()].into() };
        let (scalar, rows) = (self.program[value].ty.scalar, self.words(value));
        let cluster = self.cluster(data);
        let rows = match data.op {
            Op::Any | Op::Ballot => self.without_bystanders(scalar, &rows, 0),
            Op::All => self.without_bystanders(scalar, &rows, 1),
            _ => rows,
        };
        match data.op {
            Op::Any => [self.give_bits(Kind::Any(Cluster::Subgroup), rows)].into(),
            Op::QuadAny => [self.give_bits(Kind::Any(QUAD), rows)].into(),
            Op::All => [self.all(rows[0], Cluster::Subgroup)].into(),
            Op::QuadAll => [self.all(rows[0], QUAD)].into(),
            Op::AllEqual => [self.all_equal(scalar, &rows)].into(),
            Op::Ballot => self.give_words(4, Kind::Ballot, rows),
            Op::ReadFirst => self.read_first(&rows),
            Op::Reduce => self.combine(data, scalar, &rows, cluster, Span::All),
            Op::InclusiveScan => self.combine(data, scalar, &rows, cluster, Span::Inclusive),
            Op::ExclusiveScan => self.combine(data, scalar, &rows, cluster, Span::Exclusive),
            Op::Ddx | Op::Ddy | Op::DdxFine | Op::DdyFine | Op::DdxCoarse | Op::DdyCoarse => {
                rows.iter().map(|&row| self.derivative(data.op, row)).collect()
            }
            Op::InverseBallot
            | Op::BallotBit
            | Op::BallotCount
            | Op::BallotCountInclusive
            | Op::BallotCountExclusive
            | Op::BallotLsb
            | Op::BallotMsb => [self.read_ballot(data, &rows)].into(),
            _ => {
                let source = self.source_lane(data, cluster);
                let source = if data.op.spans_subgroup() { self.participating(source) } else { source };
                self.shuffle(source, &rows)
            }
        }
    }

    fn elect(&mut self) -> RowId {
        match self.first_participant() {
            Some(first) => self.u32(Pure::Eq, first, Preset::Lane),
            None => self.give_bits(Kind::Elect, []),
        }
    }

    fn shuffle(&mut self, source: RowId, rows: &[RowId]) -> Words {
        self.through_words(rows, |c, words| {
            c.give_words(words.len(), Kind::Shuffle, [source].into_iter().chain(words.iter().copied()))
        })
    }

    fn cluster(&mut self, data: &InstData) -> Cluster {
        let Some(size) = data.number(Role::Cluster) else { return Cluster::Subgroup };
        let too_large = self.u32(Pure::Gt, size, Preset::SubgroupSize);
        self.forbid(too_large, 0u32, Rule::Cluster);
        Cluster::Of(size.min(limits::SUBGROUP_SIZE) as usize)
    }

    /// Applies an operation on words to rows that may hold bits.
    fn through_words(
        &mut self,
        rows: &[RowId],
        operation: impl FnOnce(&mut Self, &[RowId]) -> Words,
    ) -> Words {
        if !self.holds_bits(rows[0]) {
            return operation(self, rows);
        }
        let words: Words = rows.iter().map(|&row| self.select(row, 1u32, 0u32)).collect();
        operation(self, &words).into_iter().map(|row| self.u32(Pure::Ne, row, 0u32)).collect()
    }

    fn read_first(&mut self, rows: &[RowId]) -> Words {
        if let Some(first) = self.first_participant() {
            return self.shuffle(first, rows);
        }
        self.through_words(rows, |c, words| {
            words.iter().map(|&row| c.first(row, Cluster::Subgroup)).collect()
        })
    }

    fn all(&mut self, holds: RowId, cluster: Cluster) -> RowId {
        let fails = self.not(holds);
        let any_fails = self.give_bits(Kind::Any(cluster), [fails]);
        self.not(any_fails)
    }

    fn all_equal(&mut self, scalar: Scalar, rows: &[RowId]) -> RowId {
        let firsts = self.read_first(rows);
        let mut all = self.row(Preset::Bit(true));
        for (own, first) in rows.chunks(scalar.words()).zip(firsts.chunks(scalar.words())) {
            let equal = self.apply(Pure::Eq, scalar, &[own, first])[0];
            all = self.logic(Pure::And, all, equal);
        }
        let all = self.without_bystanders(Scalar::Bool, &[all], 1)[0];
        self.all(all, Cluster::Subgroup)
    }

    /// The plain derivatives are the coarse ones.
    pub(super) fn derivative(&mut self, op: Op, row: RowId) -> RowId {
        let (keep, set) = match op {
            Op::DdxFine => (0b10, 0b01),
            Op::DdyFine => (0b01, 0b10),
            Op::Ddx | Op::DdxCoarse => (0, 0b01),
            _ => (0, 0b10),
        };
        self.give_words(1, Kind::Difference { keep, set }, [row])[0]
    }

    /// The lane that a shuffle reads; beyond the subgroup where there is none.
    fn source_lane(&mut self, data: &InstData, cluster: Cluster) -> RowId {
        let Some(given) = data.value(Role::Lane) else {
            return self.u32(Pure::Xor, Preset::Lane, data.number(Role::Lane).unwrap_or(0) + 1);
        };
        let given = self.words(given)[0];
        match data.op {
            Op::Broadcast | Op::Rotate => {
                self.require_uniform(given, Cluster::Subgroup, Rule::DivergentOperand)
            }
            Op::QuadBroadcast => self.require_uniform(given, QUAD, Rule::DivergentOperand),
            _ => {}
        }
        match data.op {
            Op::ShuffleXor => self.u32(Pure::Xor, Preset::Lane, given),
            Op::ShuffleUp | Op::ShuffleDown => {
                let distance = self.u32(Pure::Min, given, limits::SUBGROUP_SIZE);
                self.u32(if data.op == Op::ShuffleUp { Pure::Sub } else { Pure::Add }, Preset::Lane, distance)
            }
            Op::Rotate => {
                let size = if let Cluster::Of(size) = cluster {
                    Preset::Word(size as u32)
                } else {
                    Preset::SubgroupSize
                };
                let (within, moved) =
                    (self.u32(Pure::Sub, size, 1u32), self.u32(Pure::Add, Preset::Lane, given));
                let changed = self.u32(Pure::Xor, moved, Preset::Lane);
                let changed = self.u32(Pure::And, changed, within);
                self.u32(Pure::Xor, changed, Preset::Lane)
            }
            Op::QuadBroadcast => {
                let (quad, beyond) = (self.u32(Pure::And, Preset::Lane, !3u32), self.reaches(given, 4u32));
                let lane = self.u32(Pure::Or, quad, given);
                self.select(beyond, u32::MAX, lane)
            }
            _ => given,
        }
    }

    fn combine(
        &mut self,
        data: &InstData,
        scalar: Scalar,
        rows: &[RowId],
        cluster: Cluster,
        span: Span,
    ) -> Words {
        let op = data.combiner().unwrap_or(Pure::Add);
        let scan = |c: &mut Self, op: Pure, scalar: Scalar, rows: &[RowId]| {
            let kernel = combiner_for(op, scalar).expect("the verifier has checked the type").kernel;
            let kind = Kind::Combine { kernel, identity: op.identity(scalar), cluster, span };
            c.give_words(rows.len(), kind, rows.iter().copied())
        };
        // Adding -0 leaves even -0 as it is.
        let sign = u64::from(scalar.is_float() && op == Pure::Add) << (scalar.bits() - 1);
        let rows = &self.without_bystanders(scalar, rows, op.identity(scalar) | sign);
        let scalar = if scalar == Scalar::Bool { Scalar::U32 } else { scalar };
        self.through_words(rows, |c, words| {
            let mut result = Words::new();
            for rows in words.chunks(scalar.words()) {
                let mut combined = scan(c, op, scalar, rows);
                if scalar.is_float() && matches!(op, Pure::Min | Pure::Max) {
                    // NaNs are skipped, but if there is nothing else the result is poison.
                    let is_nan = c.apply(Pure::IsNan, scalar, &[rows])[0];
                    let rank = c.select(is_nan, 1u32, 2u32);
                    let best = scan(c, Pure::Max, Scalar::U32, &[rank])[0];
                    let only_nans = c.u32(Pure::Eq, best, 1u32);
                    combined = combined.into_iter().map(|row| c.poison_if(only_nans, row)).collect();
                } else if scalar.is_float() && c.options.jitter {
                    let magnitudes = c.apply(Pure::Abs, scalar, &[rows]);
                    let bound = scan(c, op, scalar, &magnitudes);
                    combined = c.inexact(None, scalar, &bound, combined);
                }
                result.extend(combined);
            }
            result
        })
    }

    fn read_ballot(&mut self, data: &InstData, ballot: &[RowId]) -> RowId {
        let considered = match data.op {
            Op::BallotCountInclusive => Preset::LanesUpTo,
            Op::BallotCountExclusive => Preset::LanesBelow,
            _ => Preset::AllLanes,
        };
        if matches!(data.op, Op::InverseBallot | Op::BallotBit) {
            let lane = data.value(Role::Lane).map(|lane| self.words(lane)[0]);
            if lane.is_none() {
                ballot
                    .iter()
                    .for_each(|&row| self.require_uniform(row, Cluster::Subgroup, Rule::DivergentOperand));
            }
            let lane = lane.unwrap_or_else(|| self.row(Preset::Lane));
            return self.ballot_bit(ballot, lane);
        }
        let words: Words = (0..4).map(|word| self.u32(Pure::And, ballot[word], considered(word))).collect();
        if matches!(data.op, Op::BallotLsb | Op::BallotMsb) {
            let is_lowest = data.op == Op::BallotLsb;
            let mut found = self.row(Preset::PoisonWord);
            // The word that decides comes last.
            for word in if is_lowest { [3, 2, 1, 0] } else { [0, 1, 2, 3] } {
                let find = if is_lowest { Pure::FindLsb } else { Pure::FindMsb };
                let bit = self.apply(find, Scalar::U32, &[&[words[word]]])[0];
                let (lane, has_any) =
                    (self.u32(Pure::Add, bit, 32 * word as u32), self.u32(Pure::Ne, words[word], 0u32));
                found = self.select(has_any, lane, found);
            }
            return found;
        }
        // From the top, whose words are uniform zeros in most subgroups and so cost nothing.
        let mut total = self.row(0u32);
        for &word in words.iter().rev() {
            let count = self.apply(Pure::BitCount, Scalar::U32, &[&[word]])[0];
            total = self.u32(Pure::Add, total, count);
        }
        total
    }

    fn ballot_bit(&mut self, ballot: &[RowId], lane: RowId) -> RowId {
        let mut word = ballot[0];
        for (index, &next) in (1u32..).zip(&ballot[1..]) {
            let is_later = self.reaches(lane, 32 * index);
            word = self.select(is_later, next, word);
        }
        let place = self.u32(Pure::And, lane, 31u32);
        let shifted = self.u32(Pure::Shr, word, place);
        let bit = self.u32(Pure::And, shifted, 1u32);
        let (is_set, beyond) = (self.u32(Pure::Ne, bit, 0u32), self.reaches(lane, Preset::SubgroupSize));
        self.poison_if(beyond, is_set)
    }
}
