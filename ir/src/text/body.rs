//! Parses function bodies: regions, constructs and jumps.
//!
//! A target's receivers get their types from the first thing that supplies them, so the text rarely states any.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Parsed;
use super::declarations::{Module, sorted};
use super::tokens::{Kind, Token, Tokens};
use crate::{
    Builder, Func, IdMap, Inst, InstData, Number, Op, Operand, Owner, Program, Region, SourceLine, Target,
    Type, Value, unknown_word,
};

const JUMPS: [&str; 4] = ["yield", "break", "continue", "fallthrough"];

pub(super) fn parse_all<'s>(
    tokens: &mut Tokens<'s>,
    module: &mut Module<'s>,
    spans: &mut IdMap<Inst, Range<usize>>,
) -> Parsed<()> {
    let ops = Op::all().filter(|&op| op != Op::Jump).map(|op| (op.name(), op)).collect();
    for pending in std::mem::take(&mut module.bodies) {
        tokens.position = pending.start;
        let region = module.program[pending.func].body;
        let mut body = Body {
            tokens,
            module,
            spans,
            ops: &ops,
            func: pending.func,
            region,
            values: FxHashMap::default(),
            defined: Vec::new(),
            ended: FxHashSet::default(),
            frames: Vec::new(),
            supplied: FxHashSet::default(),
        };
        body.region(region, &pending.params)?;
    }
    Ok(())
}

/// A construct that is being parsed.
struct Frame<'s> {
    inst: Inst,
    label: Option<&'s str>,
    /// Where `continue` or `fallthrough` goes from the current region.
    next: Option<Region>,
}

/// A name being defined, with the type that it states.
type Binder<'s> = (Token<'s>, Option<Type>);

pub(super) struct Body<'a, 's> {
    pub tokens: &'a mut Tokens<'s>,
    pub module: &'a mut Module<'s>,
    spans: &'a mut IdMap<Inst, Range<usize>>,
    ops: &'a FxHashMap<&'static str, Op>,
    func: Func,
    region: Region,
    values: FxHashMap<&'s str, Value>,
    /// The keys of `values`, oldest first.
    defined: Vec<&'s str>,
    /// Names whose region has ended.
    ended: FxHashSet<&'s str>,
    frames: Vec<Frame<'s>>,
    /// The targets that a jump has gone to.
    supplied: FxHashSet<Target>,
}

impl<'s> Body<'_, 's> {
    pub fn program(&mut self) -> &mut Program {
        &mut self.module.program
    }

    pub fn value_named(&self, token: &Token) -> Parsed<Value> {
        self.values.get(token.name()).copied().ok_or_else(|| {
            token.error(if self.ended.contains(token.name()) {
                format!(
                    "the region of `{}` has ended; pass it out with `yield`, `break` or `continue`",
                    token.text
                )
            } else {
                unknown_word("value", token.name(), sorted(&self.values))
            })
        })
    }

    fn define(&mut self, token: &Token<'s>, value: Value) -> Parsed<()> {
        if self.values.insert(token.name(), value).is_some() {
            return Err(token.error(format!("`{}` is defined already", token.text)));
        }
        self.defined.push(token.name());
        self.program().set_name(value, token.name());
        Ok(())
    }

    /// Appends an instruction that starts at `first`. `operand_spans` place a type error more closely.
    pub fn emit(
        &mut self,
        first: &Token,
        mut data: InstData,
        declared: Option<Type>,
        operand_spans: &[Range<usize>],
    ) -> Parsed<Inst> {
        let span = self.tokens.span_from(first);
        data.source = Some(SourceLine { file: 0, line: first.line });
        let inst = Builder::new(&mut self.module.program, self.region).try_push(data, declared).map_err(
            |error| {
                let operand =
                    error.operand.and_then(|position| operand_spans.get(position)).filter(|s| !s.is_empty());
                super::Diagnostic { message: error.message, span: operand.unwrap_or(&span).clone() }
            },
        )?;
        self.spans[inst] = span;
        Ok(inst)
    }

    fn region(&mut self, region: Region, params: &[(Token<'s>, Value)]) -> Parsed<()> {
        let (outer, scope) = (std::mem::replace(&mut self.region, region), self.defined.len());
        for (name, value) in params {
            self.define(name, *value)?;
        }
        self.tokens.expect("{")?;
        while !self.tokens.at("}") {
            self.statement()?;
        }
        let close = self.tokens.next();
        self.terminate(&close)?;
        for name in self.defined.drain(scope..) {
            self.values.remove(name);
            self.ended.insert(name);
        }
        self.region = outer;
        Ok(())
    }

    /// Adds the terminator that a region leaves out.
    fn terminate(&mut self, close: &Token) -> Parsed<()> {
        let program = &self.module.program;
        let last = program[self.region].insts.last().map(|&last| (last, program[last].op));
        let data = match (last, self.frames.last()) {
            (Some((_, op)), _) if op.is_terminator() => return Ok(()),
            (Some((last, op)), _) if op.is_construct() && !self.supplied.contains(&Target::After(last)) => {
                InstData::new(Op::Unreachable, [])
            }
            (_, None) => InstData::new(Op::Return, []),
            (_, Some(frame)) => {
                let next = frame.next.filter(|_| program[frame.inst].op == Op::Loop);
                let target = next.map_or(Target::After(frame.inst), Target::Start);
                self.supplied.insert(target);
                InstData::new(Op::Jump, [target.into()])
            }
        };
        self.emit(close, data, None, &[]).map(drop)
    }

    fn binder(&mut self) -> Parsed<Binder<'s>> {
        let name = self.tokens.take(Kind::Value, "a name that starts with `%`")?;
        Ok((name, self.tokens.eat(":").then(|| self.tokens.word("a type")).transpose()?))
    }

    fn statement(&mut self) -> Parsed<()> {
        let mut results = Vec::new();
        while self.tokens.peek().kind == Kind::Value {
            results.push(self.binder()?);
            if !self.tokens.eat(",") {
                self.tokens.expect("=")?;
                break;
            }
        }
        let precise = self.tokens.eat("precise");
        let first = self.tokens.take(Kind::Word, "an operation")?;
        let inst = match self.ops.get(first.text) {
            Some(&op) if op.is_construct() => self.construct(&first, op, &results)?,
            Some(Op::Call) => self.call(&first)?,
            Some(Op::Return) => {
                let types = self.module.program[self.func].results.clone();
                let values = self.arguments("}", &types)?;
                self.emit(&first, InstData::new(Op::Return, values), None, &[])?
            }
            Some(&op) => self.operation(&first, op, results.first().and_then(|result| result.1))?,
            None if JUMPS.contains(&first.text) => self.jump(&first)?,
            None => {
                return Err(first.error(unknown_word(
                    "operation",
                    first.text,
                    sorted(self.ops).into_iter().chain(JUMPS),
                )));
            }
        };
        self.program()[inst].precise = precise;
        if !results.is_empty() {
            for (name, value) in self.bind(&first, Target::After(inst), results)? {
                self.define(&name, value)?;
            }
        }
        Ok(())
    }

    /// Pairs names with a target's receivers.
    fn bind(
        &mut self,
        at: &Token,
        target: Target,
        names: Vec<Binder<'s>>,
    ) -> Parsed<Vec<(Token<'s>, Value)>> {
        let program = &self.module.program;
        let values = program.receivers(target);
        if values.len() != names.len() {
            return Err(at.error(format!(
                "there are {} names here for {} values",
                names.len(),
                values.len()
            )));
        }
        let check = |((name, stated), &value): (Binder<'s>, &Value)| match stated {
            Some(ty) if ty != program[value].ty => {
                Err(name.error(format!("this is {}, not {ty}", program[value].ty)))
            }
            _ => Ok((name, value)),
        };
        names.into_iter().zip(values).map(check).collect()
    }

    /// Gives a target receivers of these types, unless it has some.
    fn declare(&mut self, target: Target, types: Option<Vec<Type>>) {
        if self.program().receivers(target).is_empty() {
            for ty in types.unwrap_or_default() {
                self.program().add_receiver(target, ty);
            }
        }
    }

    fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.module.program[value].ty).collect()
    }

    /// Values separated by commas, or none if `close` comes first.
    fn arguments(&mut self, close: &str, wanted: &[Type]) -> Parsed<Vec<Operand>> {
        let mut values = Vec::new();
        let mut more = !self.tokens.at(close);
        while more {
            values.push(self.value(wanted.get(values.len()).copied())?.into());
            more = self.tokens.eat(",");
        }
        Ok(values)
    }

    fn call(&mut self, first: &Token) -> Parsed<Inst> {
        let name = self.tokens.take(Kind::Word, "a function's name")?;
        let Some(&callee) = self.module.funcs.get(name.text) else {
            return Err(name.error(unknown_word("function", name.text, sorted(&self.module.funcs))));
        };
        let program = &self.module.program;
        let types = self.types_of(&program[program[callee].body].params);
        self.tokens.expect("(")?;
        let values = self.arguments(")", &types)?;
        self.tokens.expect(")")?;
        self.emit(first, InstData::new(Op::Call, [callee.into()].into_iter().chain(values)), None, &[])
    }

    fn label(&mut self) -> Option<Token<'s>> {
        (self.tokens.peek().kind == Kind::Label).then(|| self.tokens.next())
    }

    fn jump(&mut self, keyword: &Token) -> Parsed<Inst> {
        let label = self.label();
        let program = &self.module.program;
        let frame = self.frames.iter().rev().find(|frame| match &label {
            Some(label) => frame.label == Some(label.name()),
            None => stops_at(keyword.text, program[frame.inst].op),
        });
        let target = frame.and_then(|frame| match (keyword.text, program[frame.inst].op) {
            ("continue", Op::Loop) | ("fallthrough", Op::Switch) => frame.next.map(Target::Start),
            ("continue" | "fallthrough", _) | ("yield", Op::Loop) => None,
            _ => Some(Target::After(frame.inst)),
        });
        let target =
            target.ok_or_else(|| keyword.error(format!("this `{}` has nowhere to go", keyword.text)))?;
        let wanted = self.types_of(program.receivers(target));
        let values = self.arguments("}", &wanted)?;
        let types = self.types_of(&values.iter().filter_map(Operand::value).collect::<Vec<_>>());
        // A loop's body has the parameters of its header, even if those are none.
        let program = &self.module.program;
        let is_body =
            program.construct_of(target).is_some_and(|c| target == Target::Start(program[c].regions[0]));
        if self.supplied.insert(target) && !is_body {
            self.declare(target, Some(types));
        }
        self.emit(keyword, InstData::new(Op::Jump, [target.into()].into_iter().chain(values)), None, &[])
    }

    fn construct(&mut self, first: &Token, op: Op, results: &[Binder<'s>]) -> Parsed<Inst> {
        let label = self.label().map(|label| label.name());
        let selector = match op {
            Op::If | Op::Switch => Some(self.value(None)?.into()),
            _ => None,
        };
        let inst = self.emit(first, InstData::new(op, selector), None, &[])?;
        self.declare(Target::After(inst), results.iter().map(|result| result.1).collect());
        self.frames.push(Frame { inst, label, next: None });
        let region = self.add_region(inst);
        match op {
            Op::If => {
                self.region(region, &[])?;
                let otherwise = self.add_region(inst);
                if self.tokens.eat("else") {
                    self.region(otherwise, &[])?;
                } else {
                    let outer = std::mem::replace(&mut self.region, otherwise);
                    self.terminate(first)?;
                    self.region = outer;
                }
            }
            Op::Loop => self.loop_regions(first, inst, region)?,
            Op::Switch => self.cases(inst, region)?,
            _ => self.region(region, &[])?,
        }
        self.frames.pop();
        Ok(inst)
    }

    fn add_region(&mut self, construct: Inst) -> Region {
        self.program().add_region(Owner::Inst(construct))
    }

    fn set_next(&mut self, next: Option<Region>) {
        if let Some(frame) = self.frames.last_mut() {
            frame.next = next;
        }
    }

    /// The token after the braces that open next.
    fn follower(&self) -> Parsed<&'s str> {
        Ok(self.tokens.ahead(self.tokens.after_braces()? - self.tokens.position).text)
    }

    /// `(%x = first value, ...)` for a region that the construct enters, `(%x, ...)` for a continuing one.
    fn params(&mut self, at: &Token, inst: Inst, region: Region) -> Parsed<Vec<(Token<'s>, Value)>> {
        let target = Target::Start(region);
        let is_entered = self.program().entered_regions(inst).contains(&region);
        let mut names: Vec<Binder> = Vec::new();
        if self.tokens.eat("(") {
            while self.tokens.more_until(")") {
                let (name, mut ty) = self.binder()?;
                if is_entered {
                    self.tokens.expect("=")?;
                    let known =
                        self.types_of(self.module.program.receivers(target)).get(names.len()).copied();
                    let value = self.value(ty.or(known))?;
                    self.program()[inst].operands.push(value.into());
                    ty = ty.or(Some(self.program()[value].ty));
                }
                names.push((name, ty));
            }
        }
        self.declare(target, names.iter().map(|name| name.1).collect());
        self.bind(at, target, names)
    }

    fn loop_regions(&mut self, first: &Token, inst: Inst, body: Region) -> Parsed<()> {
        let params = self.params(first, inst, body)?;
        let continuing = (self.follower()? == "continuing").then(|| self.add_region(inst));
        self.set_next(continuing.or(Some(body)));
        self.region(body, &params)?;
        let Some(continuing) = continuing else { return Ok(()) };
        let keyword = self.tokens.next();
        let params = self.params(&keyword, inst, continuing)?;
        self.set_next(Some(body));
        self.region(continuing, &params)
    }

    fn cases(&mut self, inst: Inst, first_case: Region) -> Parsed<()> {
        let program = &self.module.program;
        let scalar = program[inst].uses().next().map_or(Type::U32, |selector| program[selector].ty).scalar;
        self.tokens.expect("{")?;
        let mut current = Some(first_case);
        while let Some(region) = current {
            let keyword = self.tokens.peek().clone();
            if !self.tokens.at("default") {
                self.tokens.expect("case")?;
            }
            while self.tokens.peek().kind == Kind::Word {
                let label = self.tokens.next();
                let case = &mut self.program()[region].case;
                match label.text {
                    "default" => case.default = true,
                    text => {
                        case.values.push(Number::parse(scalar, text).map_err(|why| label.error(why))?.bits)
                    }
                }
                self.tokens.eat(",");
            }
            let params = self.params(&keyword, inst, region)?;
            current = (self.follower()? != "}").then(|| self.add_region(inst));
            self.set_next(current);
            self.region(region, &params)?;
        }
        self.tokens.expect("}")
    }
}

/// Whether a jump with that keyword and no label means the nearest construct of kind `op`.
pub(super) fn stops_at(keyword: &str, op: Op) -> bool {
    match keyword {
        "break" => op != Op::If,
        "continue" => op == Op::Loop,
        "fallthrough" => op == Op::Switch,
        _ => true,
    }
}
