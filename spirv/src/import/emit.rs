//! Emits IR, leaving out what a reader would find needless.
//!
//! Composites are kept as lists of [`Part`]s, so taking them apart and putting them together emits nothing;
//! a vector is built only when an instruction needs it. Integer arithmetic on constants is folded, which is
//! also how specialisation constants get their values.
//!
//! So that formulas read as formulas, the methods that give a value cannot fail. A type error is kept, and
//! comes out of the next [`Emitter::spend`].

use lanesim_ir::meaning::{self, Evaluate, Meaning, Operands, Visitor};
use lanesim_ir::{
    Builder, Constant, IdMap, Inst, InstData, Number, Op, Operand, Owner, Program, Pure, Region, Scalar,
    SourceLine, Target, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Error;
use crate::error::Result;

/// What emitting or translating an instruction costs, where copying a scalar costs 1.
pub const INSTRUCTION_COST: usize = 64;

/// One scalar: a component of a value. A constant part is always a scalar constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    value: Value,
    component: u8,
}

pub type Parts = SmallVec<Part, 4>;

/// Instructions that need not be repeated while the region that holds them is open.
type Shared = FxHashMap<(Op, Vec<Operand>, Option<Type>), (Value, Region)>;

/// Where an emitter was before it turned to another function.
pub struct Suspended(Region, Shared, Option<SourceLine>, bool);

pub struct Emitter {
    pub program: Program,
    pub region: Region,
    pub source: Option<SourceLine>,
    pub precise: bool,
    /// The float types whose denormals are flushed.
    pub flushed: Vec<Scalar>,
    /// Code that runs before the entry point's own. Module-level instructions are evaluated here too.
    pub prologue: Region,
    open: IdMap<Region, bool>,
    shared: Shared,
    /// The work that is still allowed. It bounds time and memory, whatever sizes the module declares.
    budget: usize,
    error: Option<Error>,
}

/// Evaluates an operation on scalars, if they have its types and lie in its domain.
struct Fold<'a>(&'a [Number]);

impl Visitor for Fold<'_> {
    type Output = Option<Number>;

    fn visit<M: Meaning>(self) -> Option<Number> {
        let mut bits = Operands::default();
        bits.iter_mut().zip(self.0).for_each(|(bits, number)| *bits = number.bits);
        let fits = self.0.iter().map(|number| &number.scalar).eq(M::OPERANDS);
        Some(Number { scalar: M::RESULT, bits: Evaluate(bits).visit::<M>().ok().filter(|_| fits)? })
    }
}

impl Emitter {
    pub fn new(mut program: Program, module_words: usize) -> Self {
        let prologue = program.add_region(Owner::Func(program.entry));
        Self {
            program,
            region: prologue,
            source: None,
            precise: false,
            flushed: Vec::new(),
            prologue,
            open: IdMap::default(),
            shared: Shared::default(),
            budget: module_words.saturating_mul(4 * INSTRUCTION_COST).saturating_add(1 << 24),
            error: None,
        }
    }

    /// Accounts for some work, and reports any type error since the last call.
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.budget = self.budget.saturating_sub(work);
        match self.error.take() {
            Some(error) => Err(error),
            None if self.budget == 0 => Err(unsupported!("a module that expands to this much code")),
            None => Ok(()),
        }
    }

    /// Goes into a region of a construct, and gives the region to [`leave`](Self::leave) for.
    pub fn enter(&mut self, region: Region) -> Region {
        self.open[region] = true;
        std::mem::replace(&mut self.region, region)
    }

    pub fn leave(&mut self, outer: Region) {
        self.open[self.region] = false;
        self.region = outer;
    }

    /// Turns to the body of another function, or the prologue, where no current value is visible.
    pub fn suspend(&mut self, body: Region) -> Suspended {
        let (shared, precise) = (std::mem::take(&mut self.shared), std::mem::take(&mut self.precise));
        Suspended(self.enter(body), shared, self.source.take(), precise)
    }

    pub fn resume(&mut self, Suspended(region, shared, source, precise): Suspended) {
        self.leave(region);
        (self.shared, self.source, self.precise) = (shared, source, precise);
    }

    fn builder(&mut self) -> Builder<'_> {
        self.budget = self.budget.saturating_sub(INSTRUCTION_COST);
        Builder {
            program: &mut self.program,
            region: self.region,
            source: self.source,
            precise: self.precise,
        }
    }

    /// Appends an instruction that states no result type.
    pub fn push(&mut self, data: InstData) -> Result<Inst> {
        self.spend(data.operands.len())?;
        self.builder().try_push(data, None).map_err(|error| invalid!("{error}"))
    }

    /// Appends an instruction with a result, whose type is `declared` if it states one.
    pub fn value(&mut self, data: InstData, declared: Option<Type>) -> Value {
        match self.builder().try_push(data, declared) {
            Ok(inst) => self.program[inst].results[0],
            Err(error) => {
                self.error.get_or_insert(invalid!("{error}"));
                self.poison(declared.unwrap_or(Type::U32))
            }
        }
    }

    /// As [`Self::value`], but reuses an equal instruction that is visible here.
    pub fn shared(&mut self, data: InstData, declared: Option<Type>) -> Value {
        let key = (data.op, data.operands.clone(), declared);
        if let Some(&(value, _)) = self.shared.get(&key).filter(|(_, region)| self.open[*region]) {
            return value;
        }
        let value = self.value(data, declared);
        self.shared.insert(key, (value, self.region));
        value
    }

    /// An operation on values alone.
    pub fn op(&mut self, op: Op, operands: impl IntoIterator<Item = Value>) -> Value {
        self.value(InstData::new(op, operands.into_iter().map(Operand::Value)), None)
    }

    pub fn jump(&mut self, target: Target, arguments: Vec<Value>) {
        self.builder().jump(target, arguments);
    }

    /// Makes the behaviour undefined in the lanes where `condition` holds.
    pub fn fault_if(&mut self, condition: Value) {
        self.builder().if_then(condition, |b| {
            b.push(InstData::new(Op::Unreachable, []));
        });
    }

    pub fn ty(&self, value: Value) -> Type {
        self.program[value].ty
    }

    pub fn constant(&mut self, constant: impl Into<Constant>) -> Value {
        self.program.constant(constant)
    }

    /// A scalar constant of the type of `like`'s components.
    pub fn number(&mut self, like: Value, number: f64) -> Value {
        self.constant(Number::from_f64(self.ty(like).scalar, number))
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.constant(Constant::poison(ty))
    }

    /// The number that a value is known to be, or to have as its first component.
    pub fn known(&self, value: Value) -> Option<Number> {
        self.program.as_constant(value)?.component(0)
    }

    pub fn known_part(&self, part: Part) -> Option<Number> {
        self.known(part.value)
    }

    pub fn part_type(&self, part: Part) -> Scalar {
        self.ty(part.value).scalar
    }

    /// Names the values that these parts make up whole, unless they have names.
    pub fn name(&mut self, parts: &[Part], name: &str) {
        for run in parts.chunk_by(|a, b| a.value == b.value) {
            if self.is_whole(run) && self.program[run[0].value].name.is_none() {
                self.program.set_name(run[0].value, name);
            }
        }
    }

    fn is_whole(&self, run: &[Part]) -> bool {
        run.iter().map(|part| usize::from(part.component)).eq(0..self.ty(run[0].value).width)
    }

    pub fn split(&mut self, value: Value) -> Parts {
        let (ty, constant) = (self.ty(value), self.program.as_constant(value).cloned());
        let part = |component| match constant.as_ref().map(|constant| constant.component(component)) {
            Some(Some(number)) => Part { value: self.constant(number), component: 0 },
            Some(None) => Part { value: self.poison(ty.scalar.into()), component: 0 },
            None => Part { value, component: component as u8 },
        };
        (0..ty.width).map(part).collect()
    }

    /// The scalar or vector that has these components.
    pub fn gather(&mut self, parts: &[Part]) -> Value {
        if let Some(constant) = self.gather_constant(parts) {
            return self.constant(constant);
        }
        let runs: SmallVec<&[Part], 4> =
            parts.chunk_by(|a, b| a.value == b.value && self.ty(a.value).width > 1).collect();
        let piece = |run: &[Part]| {
            if self.is_whole(run) {
                return run[0].value;
            }
            let picks = run.iter().map(|part| Operand::Number(part.component.into()));
            self.shared(InstData::new(Op::Extract, [run[0].value.into()].into_iter().chain(picks)), None)
        };
        match runs.into_iter().map(piece).collect::<SmallVec<Value, 4>>()[..] {
            [only] => only,
            ref pieces => {
                self.shared(InstData::new(Op::Vector, pieces.iter().map(|&piece| piece.into())), None)
            }
        }
    }

    fn gather_constant(&self, parts: &[Part]) -> Option<Constant> {
        let first = self.program.as_constant(parts.first()?.value)?;
        let ty = first.ty.scalar.times(parts.len());
        if first.bits.is_none() {
            return parts.iter().all(|part| *part == parts[0]).then(|| Constant::poison(ty));
        }
        let bits = |part: &Part| Some(self.known(part.value).filter(|n| n.scalar == ty.scalar)?.bits);
        Some(Constant { ty, bits: Some(parts.iter().map(bits).collect::<Option<_>>()?) })
    }

    /// Each component as a value of its own.
    pub fn components(&mut self, vector: Value) -> SmallVec<Value, 4> {
        self.split(vector).into_iter().map(|part| self.gather(&[part])).collect()
    }

    /// Applies `evaluate` to each component, if every operand is a constant.
    fn fold(
        &mut self,
        operands: &[Value],
        evaluate: impl Fn(Fold) -> Option<Option<Number>>,
    ) -> Option<Value> {
        let constants: SmallVec<&Constant, 4> =
            operands.iter().map(|&operand| self.program.as_constant(operand)).collect::<Option<_>>()?;
        let component = |index| {
            let number =
                |constant: &&Constant| constant.component(if constant.ty.width == 1 { 0 } else { index });
            evaluate(Fold(&constants.iter().map(number).collect::<Option<SmallVec<_, 4>>>()?))?
        };
        let width = constants.iter().map(|constant| constant.ty.width).max()?;
        let numbers: SmallVec<Number, 4> = (0..width).map(component).collect::<Option<_>>()?;
        drop(constants);
        Some(self.constant(Constant::new(numbers[0].scalar, numbers.iter().map(|number| number.bits))))
    }

    /// Arithmetic, under the module's denormal mode.
    pub fn pure<const N: usize>(&mut self, op: Pure, operands: [Value; N]) -> Value {
        let scalar = self.ty(operands[0]).scalar;
        // Float arithmetic in a function is left for the checker, which knows what error it may have.
        if (!scalar.is_float() || self.region == self.prologue)
            && let Some(folded) = self.fold(&operands, |fold| op.visit(scalar, fold))
        {
            return folded;
        }
        let operands = self.without_splats(operands).map(|operand| self.flush(operand));
        let result = self.op(op.into(), operands);
        self.flush(result)
    }

    /// Lets a scalar stand for a vector of it, as long as some operand keeps the width.
    fn without_splats<const N: usize>(&mut self, mut operands: [Value; N]) -> [Value; N] {
        for index in (0..N).rev() {
            let is_wide = |other: usize| other != index && self.ty(operands[other]).width > 1;
            if !(0..N).any(is_wide) {
                continue;
            }
            let pieces: SmallVec<Value, 4> = match self.program.definition(operands[index]) {
                Some(inst) if inst.op == Op::Vector => inst.arguments().collect(),
                None if self.known(operands[index]).is_some() => self.components(operands[index]),
                _ => [operands[index]].into(),
            };
            if self.ty(pieces[0]).width == 1 && pieces.iter().all(|&piece| piece == pieces[0]) {
                operands[index] = pieces[0];
            }
        }
        operands
    }

    fn flush(&mut self, value: Value) -> Value {
        let (scalar, flush) = (self.ty(value).scalar, Pure::FlushDenormal);
        if !self.flushed.contains(&scalar)
            || self.program.definition(value).is_some_and(|d| d.op == flush.into())
        {
            return value;
        }
        let folded = self.fold(&[value], |fold| flush.visit(scalar, fold));
        folded.unwrap_or_else(|| self.shared(InstData::new(flush, [value.into()]), None))
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let operands = [condition, then, otherwise];
        if self.known(condition).is_none() {
            let operands = self.without_splats(operands);
            return self.op(Op::Select, operands);
        }
        let [conditions, then, otherwise] = operands.map(|operand| self.split(operand));
        let at = |parts: &Parts, index: usize| parts[index % parts.len()];
        let choose = |index| match self.known_part(at(&conditions, index)) {
            Some(Number { bits: 0, .. }) => at(&otherwise, index),
            _ => at(&then, index),
        };
        let chosen: Parts = (0..conditions.len().max(then.len()).max(otherwise.len())).map(choose).collect();
        self.gather(&chosen)
    }

    /// `value`, but poison in the components where `condition` holds.
    pub fn poison_if(&mut self, condition: Value, value: Value) -> Value {
        let poison = self.poison(self.ty(value).scalar.into());
        self.select(condition, poison, value)
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        let earlier = self.program.definition(value).filter(|inst| inst.op == Op::Bitcast);
        let value = earlier.and_then(|inst| inst.uses().next()).unwrap_or(value);
        let from = self.ty(value);
        if from == ty {
            return value;
        }
        if let Some(constant) = self.program.as_constant(value)
            && (from.width, from.scalar.bits()) == (ty.width, ty.scalar.bits())
        {
            return self.constant(Constant { ty, bits: constant.bits.clone() });
        }
        self.shared(InstData::new(Op::Bitcast, [value.into()]), Some(ty))
    }

    /// The same integers, read as signed or unsigned. Other values stay as they are.
    pub fn signedness(&mut self, value: Value, signed: bool) -> Value {
        let Type { scalar, width } = self.ty(value);
        let wanted = Scalar::integer(scalar.bits(), signed).filter(|_| scalar.is_integer());
        wanted.map_or(value, |wanted| self.bitcast(value, wanted.times(width)))
    }

    pub fn convert(&mut self, value: Value, to: Scalar) -> Value {
        let Type { scalar: from, width } = self.ty(value);
        if from == to {
            return value;
        }
        if from.is_integer() && to.is_integer() && from.bits() == to.bits() {
            return self.bitcast(value, to.times(width));
        }
        let value = self.flush(value);
        let folded = self.fold(&[value], |fold| meaning::visit_conversion(from, to, fold));
        let converted = folded
            .unwrap_or_else(|| self.value(InstData::new(Op::Convert, [value.into()]), Some(to.times(width))));
        self.flush(converted)
    }

    /// An unsigned count or lane number of any width as a `u32`. One that is too large stays too large.
    pub fn count(&mut self, value: Value) -> Value {
        let mut value = self.signedness(value, false);
        if self.ty(value).scalar == Scalar::U64 {
            let most = self.number(value, u32::MAX.into());
            value = self.pure(Pure::Min, [value, most]);
        }
        self.convert(value, Scalar::U32)
    }

    /// Combines the components of a vector, first to last.
    pub fn reduce(&mut self, op: Pure, vector: Value) -> Value {
        self.components(vector).into_iter().reduce(|all, next| self.pure(op, [all, next])).unwrap_or(vector)
    }
}
