//! Parses an operation's operands by its row of the table.

use smallvec::SmallVec;

use super::Parsed;
use super::body::Body;
use super::literal::Literal;
use super::tokens::{Kind, Token};
use crate::op::{Takes, Typing};
use crate::{
    Builtin, Constant, Dimension, Handle, Inst, InstData, Mark, Op, Operand, Place, Pure, Role, Scalar,
    Space, Step, Type, Value, unknown_word,
};

impl<'s> Body<'_, 's> {
    /// A named value, or a literal in a place that calls for `wanted`.
    pub fn value(&mut self, wanted: Option<Type>) -> Parsed<Value> {
        if self.tokens.peek().kind == Kind::Value {
            let token = self.tokens.next();
            return self.value_named(&token);
        }
        let constant = Literal::parse(self.tokens)?.resolve(wanted)?;
        Ok(self.program().constant(constant))
    }

    /// The operands of `op` and the instruction that they make. `stated` is a type given with the result's name.
    pub fn operation(&mut self, first: &Token, op: Op, stated: Option<Type>) -> Parsed<Inst> {
        let info = op.info();
        let mut data = InstData::new(op, []);
        let mut spans = vec![0..0; data.operands.len()];
        let mut literals = Vec::new();
        let required = info.params.iter().filter(|param| !param.optional).count();
        let mut next = 0;
        let mut more = required > 0 || info.rest.is_some();
        while more {
            if info.params.get(next).is_some_and(|p| p.role == Role::Sampler)
                && self.tokens.peek().kind != Kind::Global
            {
                // A combined texture is its own sampler.
                (data.operands[next], spans[next]) = (data.operands[0].clone(), spans[0].clone());
                next += 1;
            }
            let start = self.tokens.peek().clone();
            let position = if next < required {
                next += 1;
                next - 1
            } else if info.rest.is_some() {
                data.operands.push(Operand::None);
                spans.push(0..0);
                spans.len() - 1
            } else {
                self.optional_position(&data)?
            };
            let takes = Typing { program: &self.module.program, inst: &data }.param(position).takes;
            data.operands[position] = match self.operand(takes)? {
                Ok(operand) => operand,
                Err(literal) => {
                    literals.push((position, literal));
                    // Holds the place until the other operands have told the literal's type.
                    self.program().constant(Constant::poison(Type::U32)).into()
                }
            };
            spans[position] = self.tokens.span_from(&start);
            more = self.tokens.eat(",");
        }
        let declared = self.tokens.eat(":").then(|| self.tokens.word("a type")).transpose()?.or(stated);
        // With no other operand to go by, literals follow the result's type.
        let is_own_type = matches!(op, Op::Vector) || info.gives == crate::op::Gives::Generic;
        let fallback = declared.filter(|_| is_own_type).map(|ty| ty.scalar);
        for (position, literal) in literals {
            let typing = Typing { program: &self.module.program, inst: &data };
            let scalar = typing.literal_scalar(position).or(fallback);
            let constant = literal.resolve(scalar.map(Scalar::into))?;
            data.operands[position] = self.program().constant(constant).into();
        }
        self.emit(first, data, declared, &spans)
    }

    /// Reads `role:`, and gives that operand's position.
    fn optional_position(&mut self, data: &InstData) -> Parsed<usize> {
        let (token, params) = (self.tokens.next(), data.op.info().params);
        let mut optional = params.iter().enumerate().filter(|(_, param)| param.optional);
        if token.kind != Kind::Word || !self.tokens.eat(":") {
            let required = params.len() - optional.count();
            return Err(token.error(format!("`{}` takes {required} operands without a name", data.op.name())));
        }
        let names = optional.clone().map(|(_, param)| param.role.name());
        match optional.find(|(_, param)| param.role.name() == token.text) {
            Some((position, _)) if data.operands[position] == Operand::None => Ok(position),
            Some(_) => Err(token.error(format!("`{}` is given twice", token.text))),
            None => Err(token.error(unknown_word("operand", token.text, names))),
        }
    }

    fn operand(&mut self, takes: Takes) -> Parsed<Result<Operand, Literal<'s>>> {
        Ok(Ok(match (takes, self.tokens.peek().kind) {
            (Takes::Number, _) => self.tokens.number()?.into(),
            (Takes::Combiner, _) => self.tokens.word::<Pure>("an operation, such as `add`")?.into(),
            (Takes::Builtin, _) => self.tokens.word::<Builtin>("a built-in")?.into(),
            (Takes::Place, _) => self.place()?.into(),
            (_, Kind::Global) => self.handle()?.into(),
            (_, Kind::Value) => self.value(None)?.into(),
            _ => return Literal::parse(self.tokens).map(Err),
        }))
    }

    fn handle(&mut self) -> Parsed<Handle> {
        let name = self.tokens.take(Kind::Global, "a name that starts with `@`")?;
        let mut handle = Handle::new(self.module.global_named(&name)?, []);
        let data = &self.module.program[handle.global];
        let (memory, mut channels) = (data.memory().map(|memory| memory.space), data.lengths.len());
        let wanted = (memory == Some(Space::Pointee)).then_some(Scalar::U64.into());
        // Once a block of memory has its indices, further brackets index its field.
        while (memory.is_none() || channels > 0) && self.tokens.eat("[") {
            if self.tokens.eat("nonuniform") {
                handle.mark = if self.tokens.eat("misplaced") { Mark::Misplaced } else { Mark::NonUniform };
            }
            let index = self.value(wanted)?;
            channels = channels.saturating_sub(self.program()[index].ty.width);
            handle.indices.push(index);
            self.tokens.expect("]")?;
        }
        Ok(handle)
    }

    /// `@block.field[index]`, then any number of `+ bytes` and `+ %index * stride [of length]`.
    fn place(&mut self) -> Parsed<Place> {
        let first = self.tokens.peek().clone();
        let mut place = Place { handle: self.handle()?, offset: 0, steps: SmallVec::new() };
        let mut offset = self.field_path(&mut place)?;
        while self.tokens.eat("+") {
            if self.tokens.peek().kind == Kind::Word && !matches!(self.tokens.ahead(1).text, "*" | "(") {
                offset += u64::from(self.tokens.number()?);
                continue;
            }
            let index = self.value(None)?;
            let stride = self.tokens.number_after("*")?.unwrap_or(1);
            place.steps.push(Step {
                index,
                dimension: Dimension { stride, length: self.tokens.number_after("of")? },
            });
        }
        place.offset = offset.try_into().map_err(|_| first.error("this address does not fit in 32 bits"))?;
        Ok(place)
    }

    /// Adds the path's run-time indices to `place`, and gives the constant part of its address.
    fn field_path(&mut self, place: &mut Place) -> Parsed<u64> {
        let first = self.tokens.peek().clone();
        let (mut path, mut indices) = (String::new(), Vec::new());
        loop {
            if self.tokens.peek().kind == Kind::Member {
                path += self.tokens.next().text;
            } else if self.tokens.eat("[") {
                indices.push((self.tokens.peek().clone(), self.value(None)?));
                self.tokens.expect("]")?;
            } else {
                break;
            }
        }
        let program = &self.module.program;
        let Some(memory) =
            program[place.handle.global].memory().filter(|_| !path.is_empty() || !indices.is_empty())
        else {
            return Ok(0);
        };
        let name = path.strip_prefix('.').unwrap_or_default();
        let known = memory.fields.iter().map(|field| field.name.as_str());
        let field = match memory.fields.iter().find(|field| field.name == name) {
            Some(field) => field,
            None if name.is_empty() => return Err(first.error("expected a field's name before this index")),
            None => return Err(first.error(unknown_word("field", name, known))),
        };
        if indices.len() != field.dimensions.len() {
            let counts = (field.dimensions.len(), indices.len());
            return Err(first.error(format!("this field takes {} indices, not {}", counts.0, counts.1)));
        }
        let mut offset = u64::from(field.offset);
        for ((token, index), &dimension) in indices.into_iter().zip(&field.dimensions) {
            let constant = program.as_constant(index).filter(|constant| constant.ty == Type::U32);
            match constant.and_then(|constant| constant.component(0)) {
                Some(number) if dimension.length.is_some_and(|length| number.bits >= length.into()) => {
                    return Err(token.error("this index is past the end of the array"));
                }
                Some(number) => {
                    offset = offset.saturating_add(number.bits * u64::from(dimension.stride)).min(1 << 32)
                }
                None => place.steps.push(Step { index, dimension }),
            }
        }
        Ok(offset)
    }
}
