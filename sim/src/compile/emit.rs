//! The compiler's vocabulary: helpers that each emit a step or two, so that an expansion reads as a formula.

use lanesim_ir::meaning::Undefined;
use lanesim_ir::{Pure, Scalar, Value};

use super::{Compiler, Facts, Virtual, Words};
use crate::Rule;
use crate::code::{Cluster, Kind, Preset, Step};
use crate::machine::{Kernel, KernelFor, Link};
use crate::rows::RowId;

/// A row, or a constant that needs one.
pub(super) trait Operand: Copy {
    fn row(self, compiler: &mut Compiler<'_>) -> RowId;
}

impl Operand for RowId {
    fn row(self, _: &mut Compiler<'_>) -> RowId {
        self
    }
}

impl Operand for Preset {
    fn row(self, compiler: &mut Compiler<'_>) -> RowId {
        let Compiler { presets, rows, .. } = compiler;
        *presets.entry(self).or_insert_with(|| {
            let holds_bits = matches!(self, Self::Bit(_) | Self::PoisonBit);
            rows.push(Virtual { holds_bits, preset: Some(self), facts: Facts::of_preset(self) });
            RowId(rows.len() as u32 - 1)
        })
    }
}

impl Operand for u32 {
    fn row(self, compiler: &mut Compiler<'_>) -> RowId {
        Preset::Word(self).row(compiler)
    }
}

impl Operand for f32 {
    fn row(self, compiler: &mut Compiler<'_>) -> RowId {
        self.to_bits().row(compiler)
    }
}

impl Compiler<'_> {
    pub(super) fn row(&mut self, operand: impl Operand) -> RowId {
        operand.row(self)
    }

    pub(super) fn new_row(&mut self, holds_bits: bool) -> RowId {
        self.rows.push(Virtual { holds_bits, preset: None, facts: Facts::NONE });
        RowId(self.rows.len() as u32 - 1)
    }

    pub(super) fn holds_bits(&self, row: RowId) -> bool {
        self.rows[row.index()].holds_bits
    }

    pub(super) fn facts(&self, row: RowId) -> Facts {
        self.rows[row.index()].facts
    }

    pub(super) fn push(&mut self, kind: Kind, inputs: impl IntoIterator<Item = RowId>, outputs: &[RowId]) {
        let inputs = inputs.into_iter().collect();
        self.code.steps.push(Step { kind, inputs, outputs: outputs.into(), inst: self.inst, cost: 0 });
    }

    /// A step that gives nothing.
    pub(super) fn effect(&mut self, kind: Kind, inputs: impl IntoIterator<Item = RowId>) {
        self.push(kind, inputs, &[]);
    }

    /// A step that gives `count` rows of words.
    pub(super) fn give_words(
        &mut self,
        count: usize,
        kind: Kind,
        inputs: impl IntoIterator<Item = RowId>,
    ) -> Words {
        let outputs: Words = (0..count).map(|_| self.new_row(false)).collect();
        self.push(kind, inputs, &outputs);
        outputs
    }

    /// A step that gives a row of bits.
    pub(super) fn give_bits(&mut self, kind: Kind, inputs: impl IntoIterator<Item = RowId>) -> RowId {
        let output = self.new_row(true);
        self.push(kind, inputs, &[output]);
        output
    }

    /// The rows of a scalar constant; `None` for poison.
    pub(super) fn constant(&mut self, scalar: Scalar, bits: Option<u64>) -> Words {
        let preset = |word: usize| match (scalar, bits) {
            (Scalar::Bool, Some(bits)) => Preset::Bit(bits != 0),
            (Scalar::Bool, None) => Preset::PoisonBit,
            (_, Some(bits)) => Preset::Word((bits >> (32 * word)) as u32),
            (_, None) => Preset::PoisonWord,
        };
        (0..scalar.words()).map(|word| self.row(preset(word))).collect()
    }

    /// The rows of a value.
    pub(super) fn words(&mut self, value: Value) -> Words {
        let Some(constant) = self.program.as_constant(value) else { return self.values[value].clone() };
        let bits = |index| constant.component(index).map(|number| number.bits);
        (0..constant.ty.width).flat_map(|index| self.constant(constant.ty.scalar, bits(index))).collect()
    }

    /// The rows of one component of a value. A scalar stands for every component.
    pub(super) fn component(&mut self, value: Value, index: usize) -> Words {
        let ty = self.program[value].ty;
        let start = if ty.width == 1 { 0 } else { index * ty.scalar.words() };
        self.words(value)[start..start + ty.scalar.words()].into()
    }

    /// An operation from the table on scalars, where `T` is `scalar`.
    pub(super) fn apply(&mut self, op: Pure, scalar: Scalar, operands: &[&[RowId]]) -> Words {
        if scalar == Scalar::Bool {
            let entry = |index: u64| op.evaluate(scalar, [index & 1, index >> 1, 0, 0]) == Some(Ok(1));
            let table = (0..4).fold(0, |table, index| table | u8::from(entry(index)) << index);
            return [self.give_bits(Kind::Logic(table), [operands[0][0], operands[operands.len() - 1][0]])]
                .into();
        }
        let scalar = Self::signless(op, scalar);
        let inputs: Words = operands.iter().flat_map(|rows| rows.iter().copied()).collect();
        let (mut facts, mut chain) = (Facts::NONE, None);
        if let (32, &[a, b]) = (scalar.bits(), inputs.as_slice()) {
            if let Some(row) = self.shortcut(op, scalar, a, b) {
                return [row].into();
            }
            if scalar == Scalar::U32 {
                facts = Facts::of_operation(op, self.facts(a), self.facts(b));
            }
            let may_overshift = matches!(op, Pure::Shl | Pure::Shr) && self.facts(b).most >= 32;
            chain = Link::of(op, scalar).filter(|_| !may_overshift).and_then(|link| self.link(link, a, b));
        }
        let kernel = op.visit(scalar, KernelFor).expect("the verifier has checked the type");
        let outputs = chain.unwrap_or_else(|| self.kernel(kernel, inputs));
        self.rows[outputs[0].index()].facts = facts;
        outputs
    }

    /// `u32` for an operation that does not depend on signedness: one form gives chains and the facts more to work on.
    pub(super) fn signless(op: Pure, scalar: Scalar) -> Scalar {
        use Pure::*;
        let is_signless =
            scalar == Scalar::I32 && matches!(op, Add | Sub | Mul | And | Or | Xor | Shl | Eq | Ne);
        if is_signless { Scalar::U32 } else { scalar }
    }

    /// A chain of one link, for fusion to add to.
    fn link(&mut self, link: Link, a: RowId, b: RowId) -> Option<Words> {
        let output = (!self.options.unoptimized).then(|| self.new_row(link.types().1 == Scalar::Bool))?;
        // A constant is cheaper as an operand than as the running value.
        let swapped = link.swapped().filter(|_| self.facts(a).constant().is_some());
        let (link, a, b) = swapped.map_or((link, a, b), |swapped| (swapped, b, a));
        self.push(Kind::Chain(vec![(link, b)]), [a, b], &[output]);
        Some([output].into())
    }

    /// The result of an operation on 32-bit integers that needs no step, or only cheaper ones.
    fn shortcut(&mut self, op: Pure, scalar: Scalar, a: RowId, b: RowId) -> Option<RowId> {
        let known = |row: RowId| match self.rows[row.index()].preset {
            Some(Preset::Word(word)) if !self.options.unoptimized && scalar.is_integer() => Some(word),
            _ => None,
        };
        match (op, known(a), known(b)) {
            (Pure::Add | Pure::Or | Pure::Shl | Pure::Shr, _, Some(0)) | (Pure::Mul, _, Some(1)) => Some(a),
            (Pure::Add | Pure::Or, Some(0), _) => Some(b),
            (_, Some(a), Some(b)) => {
                let (_, result, _) = op.visit(scalar, KernelFor)?;
                let bits = op.evaluate(scalar, [a.into(), b.into(), 0, 0])?.ok()?;
                Some(self.constant(result, Some(bits))[0])
            }
            (Pure::Div | Pure::Rem, _, Some(divisor @ 2..0x8000_0000)) if divisor.is_power_of_two() => {
                Some(self.divide_by_shifting(op, scalar, a, divisor))
            }
            _ => None,
        }
    }

    fn divide_by_shifting(&mut self, op: Pure, scalar: Scalar, dividend: RowId, divisor: u32) -> RowId {
        let mut raised = dividend;
        if scalar.is_signed() {
            // A shift rounds down, so a negative dividend is first raised by one less than the divisor.
            let sign = self.binary(scalar, Pure::Shr, dividend, 31u32);
            let slack = self.u32(Pure::And, sign, divisor - 1);
            raised = self.u32(Pure::Add, slack, dividend);
        }
        match op {
            Pure::Div => self.binary(scalar, Pure::Shr, raised, divisor.ilog2()),
            _ if !scalar.is_signed() => self.u32(Pure::And, dividend, divisor - 1),
            _ => {
                let multiple = self.u32(Pure::And, raised, !(divisor - 1));
                self.u32(Pure::Sub, dividend, multiple)
            }
        }
    }

    fn kernel(
        &mut self,
        (kernel, result, undefined): (Kernel, Scalar, Option<Undefined>),
        inputs: Words,
    ) -> Words {
        let kind = Kind::Arithmetic { kernel, undefined };
        if result == Scalar::Bool {
            [self.give_bits(kind, inputs)].into()
        } else {
            self.give_words(result.words(), kind, inputs)
        }
    }

    pub(super) fn convert(&mut self, from: Scalar, to: Scalar, rows: &[RowId]) -> Words {
        if from == to || (from.is_integer() && to.is_integer() && from.bits() == to.bits()) {
            return rows.into();
        }
        let link = match (from, to) {
            (Scalar::U32, Scalar::F32) => Some(Link::UnsignedToFloat),
            (Scalar::I32, Scalar::F32) => Some(Link::SignedToFloat),
            _ => None,
        };
        let unused = self.row(0u32);
        link.and_then(|link| self.link(link, rows[0], unused)).unwrap_or_else(|| {
            let kernel = lanesim_ir::meaning::visit_conversion(from, to, KernelFor);
            self.kernel(kernel.expect("the verifier has checked the types"), rows.into())
        })
    }

    /// An operation on two scalars of one row each.
    pub(super) fn binary(&mut self, scalar: Scalar, op: Pure, a: impl Operand, b: impl Operand) -> RowId {
        let (a, b) = (self.row(a), self.row(b));
        self.apply(op, scalar, &[&[a], &[b]])[0]
    }

    pub(super) fn u32(&mut self, op: Pure, a: impl Operand, b: impl Operand) -> RowId {
        self.binary(Scalar::U32, op, a, b)
    }

    pub(super) fn logic(&mut self, op: Pure, a: impl Operand, b: impl Operand) -> RowId {
        self.binary(Scalar::Bool, op, a, b)
    }

    pub(super) fn not(&mut self, a: RowId) -> RowId {
        self.logic(Pure::Not, a, a)
    }

    /// `a * b + c`
    pub(super) fn scale_and_add(&mut self, a: impl Operand, b: impl Operand, c: impl Operand) -> RowId {
        let product = self.u32(Pure::Mul, a, b);
        self.u32(Pure::Add, product, c)
    }

    pub(super) fn select(
        &mut self,
        condition: impl Operand,
        chosen: impl Operand,
        other: impl Operand,
    ) -> RowId {
        let inputs = [self.row(condition), self.row(chosen), self.row(other)];
        let output = self.new_row(self.holds_bits(inputs[1]));
        self.push(Kind::Select, inputs, &[output]);
        output
    }

    pub(super) fn poison_if(&mut self, condition: RowId, row: RowId) -> RowId {
        self.select(condition, if self.holds_bits(row) { Preset::PoisonBit } else { Preset::PoisonWord }, row)
    }

    /// Faults where `condition` holds, and where it or `shown` is poison.
    pub(super) fn forbid(&mut self, condition: impl Operand, shown: impl Operand, rule: Rule) {
        let inputs = [self.row(condition), self.row(shown)];
        if inputs != [self.row(Preset::Bit(false)), inputs[1]] || self.facts(inputs[1]).constant().is_none() {
            self.effect(Kind::Forbid(rule), inputs);
        }
    }

    fn is_known_below(&self, index: RowId, limit: RowId) -> bool {
        !self.options.unoptimized
            && self.facts(limit).constant().is_some_and(|limit| self.facts(index).most < limit)
    }

    /// Where `index` is `limit` or more.
    pub(super) fn reaches(&mut self, index: RowId, limit: impl Operand) -> RowId {
        let limit = self.row(limit);
        if self.is_known_below(index, limit) {
            self.row(Preset::Bit(false))
        } else {
            self.u32(Pure::Ge, index, limit)
        }
    }

    pub(super) fn require_below(&mut self, index: RowId, limit: impl Operand, rule: Rule) {
        let limit = self.row(limit);
        if self.is_known_below(index, limit) {
            self.forbid(Preset::Bit(false), index, rule);
        } else {
            self.effect(Kind::Below(rule), [index, limit]);
        }
    }

    /// A row of words as the cluster's first active lane has it.
    pub(super) fn first(&mut self, row: RowId, cluster: Cluster) -> RowId {
        let first = self.give_words(1, Kind::First(cluster), [row])[0];
        self.rows[first.index()].facts =
            Facts { is_uniform: cluster == Cluster::Subgroup, ..self.facts(row) };
        first
    }

    /// Where a row of words differs from the cluster's first active lane; `None` if it cannot.
    pub(super) fn differs(&mut self, row: RowId, cluster: Cluster) -> Option<RowId> {
        if self.facts(row).is_uniform && cluster == Cluster::Subgroup && !self.options.unoptimized
            || self.facts(row).constant().is_some()
        {
            return None;
        }
        let first = self.first(row, cluster);
        Some(self.u32(Pure::Ne, row, first))
    }

    pub(super) fn require_uniform(&mut self, row: RowId, cluster: Cluster, rule: Rule) {
        let differs = self.differs(row, cluster).unwrap_or_else(|| self.row(Preset::Bit(false)));
        self.forbid(differs, row, rule);
    }

    /// Each component of an integer value as a `u32`. One that is negative or too wide becomes huge.
    pub(super) fn indices(&mut self, value: Value) -> Words {
        let scalar = self.program[value].ty.scalar;
        let words = self.words(value);
        let index = |rows: &[RowId]| match *rows {
            [low, high] => {
                let fits = self.u32(Pure::Eq, high, 0u32);
                self.select(fits, low, u32::MAX)
            }
            _ => self.convert(scalar, Scalar::I32, rows)[0],
        };
        words.chunks(scalar.words()).map(index).collect()
    }
}
