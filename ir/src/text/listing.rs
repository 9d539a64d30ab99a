//! Prints a program, line by line, so that reports and traces can quote one instruction of it.
//!
//! It copes with programs that do not verify, since those are the ones that people most need to see.

use std::fmt::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::stops_at;
use super::names::Names;
use super::{declarations, kernel, literal};
use crate::op::{Gives, Typing};
use crate::{
    Field, Func, Handle, IdMap, Inst, InstData, Mark, Number, Op, Operand, Owner, Place, Program, Region,
    Role, Scalar, Target, Value,
};

/// One line of a listing.
#[derive(Clone, Debug)]
pub struct Line {
    /// How many regions it is inside.
    pub depth: usize,
    /// Its text, without indentation.
    pub text: String,
    /// The instruction that starts on it.
    pub inst: Option<Inst>,
}

/// A program's text.
pub struct Listing<'a> {
    program: &'a Program,
    names: Names,
    lines: Vec<Line>,
    line_of: IdMap<Inst, Option<usize>>,
    /// The constructs that a jump has to name, numbered.
    labels: FxHashMap<Inst, usize>,
    /// The targets that some jump goes to.
    supplied: FxHashSet<Target>,
    /// The constructs around the line being written.
    open: Vec<Inst>,
}

fn join(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl<'a> Listing<'a> {
    /// Prints `program`.
    pub fn new(program: &'a Program) -> Self {
        let mut listing = Self {
            program,
            names: Names::new(program),
            lines: Vec::new(),
            line_of: IdMap::default(),
            labels: FxHashMap::default(),
            supplied: FxHashSet::default(),
            open: Vec::new(),
        };
        let arguments = program.kernel.positions();
        for global in program.globals.ids().filter(|&global| arguments[global].is_none()) {
            for text in declarations::write(program, &listing.names, global) {
                listing.line(0, text, None);
            }
        }
        for text in kernel::write_payload(program, &listing.names) {
            listing.line(0, text, None);
        }
        for (func, data) in program.funcs.iter() {
            listing.find_labels(data.body);
            listing.function(func);
        }
        listing
    }

    /// Every line.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// The line that an instruction starts on; `None` for a terminator that goes without saying.
    pub fn line_of(&self, inst: Inst) -> Option<&Line> {
        self.line_of[inst].map(|line| &self.lines[line])
    }

    /// An instruction's text, without its regions.
    pub fn inst(&self, inst: Inst) -> &str {
        self.line_of(inst).map_or(self.program[inst].op.name(), |line| line.text.trim_end_matches(" {"))
    }

    /// A value as an operand: `%name`, or a literal.
    pub fn value(&self, value: Value) -> String {
        self.value_as(value, None)
    }

    fn value_as(&self, value: Value, wanted: Option<Scalar>) -> String {
        match self.program.as_constant(value) {
            Some(constant) => literal::write(constant, wanted),
            None => format!("%{}", self.names.value(value)),
        }
    }

    fn line(&mut self, depth: usize, text: String, inst: Option<Inst>) {
        if let Some(inst) = inst {
            self.line_of[inst] = Some(self.lines.len());
        }
        self.lines.push(Line { depth, text, inst });
    }

    /// The keyword of a jump from inside `self.open`, and the construct that it must name, if any.
    fn keyword(&self, target: Target) -> (&'static str, Option<Inst>) {
        let construct = self.program.construct_of(target);
        let keyword = match (target, construct.map(|construct| self.program[construct].op)) {
            (Target::Start(_), Some(Op::Switch)) => "fallthrough",
            (Target::Start(_), _) => "continue",
            (_, op) if op != Some(Op::Loop) && self.open.last() == construct.as_ref() => "yield",
            _ => "break",
        };
        let meant = self.open.iter().rev().find(|&&open| stops_at(keyword, self.program[open].op));
        (keyword, construct.filter(|construct| Some(construct) != meant))
    }

    fn find_labels(&mut self, region: Region) {
        let program = self.program;
        for &inst in &program[region].insts {
            if let Some(target) = program[inst].target() {
                self.supplied.insert(target);
                if let (_, Some(construct)) = self.keyword(target) {
                    let next = self.labels.len();
                    self.labels.entry(construct).or_insert(next);
                }
            }
            self.open.push(inst);
            program[inst].regions.iter().for_each(|&inner| self.find_labels(inner));
            self.open.pop();
        }
    }

    fn label(&self, construct: Option<Inst>) -> String {
        let label =
            construct.and_then(|construct| Some((self.program[construct].op, self.labels.get(&construct)?)));
        label.map_or(String::new(), |(op, number)| format!(" '{}{number}", op.name()))
    }

    /// The names of a target's receivers, with types where no jump implies them.
    fn receivers(&self, target: Target, typed: bool) -> String {
        join(self.program.receivers(target).iter().map(|&value| {
            match typed && !self.supplied.contains(&target) {
                true => format!("{}: {}", self.value(value), self.program[value].ty),
                false => self.value(value),
            }
        }))
    }

    fn function(&mut self, func: Func) {
        let program = self.program;
        let data = &program[func];
        let mut head = String::new();
        if func == program.entry {
            head += program.stage.name();
            if program.stage.has_workgroups() {
                let axes = program.workgroup_size.iter().rposition(|&size| size != 1).unwrap_or(0);
                let _ =
                    write!(head, "({})", join(program.workgroup_size[..=axes].iter().map(u32::to_string)));
            }
            head += if program.maximal_reconvergence { " maximal_reconvergence " } else { " " };
            head += &kernel::write_attributes(program);
        }
        let _ =
            write!(head, "fn {}({})", self.names.func(func), self.receivers(Target::Start(data.body), true));
        if !data.results.is_empty() {
            let _ = write!(head, " -> {}", join(data.results.iter().map(ToString::to_string)));
        }
        if !self.lines.is_empty() {
            self.line(0, String::new(), None);
        }
        if func == program.entry && !program.kernel.arguments.is_empty() {
            self.line(0, head.trim_end_matches(')').to_owned(), None);
            for text in kernel::write_arguments(program, &self.names) {
                self.line(1, text, None);
            }
            head = ")".to_owned();
        }
        self.line(0, head + " {", None);
        self.region(data.body, 1);
        self.line(0, "}".to_owned(), None);
    }

    /// The instructions of a region, less a terminator that the parser would add by itself.
    fn written(&self, region: Region) -> &'a [Inst] {
        let program = self.program;
        let insts = &program[region].insts[..];
        let Some((&last, rest)) = insts.split_last() else { return insts };
        let is_dead_end = rest
            .last()
            .is_some_and(|&c| program[c].op.is_construct() && !self.supplied.contains(&Target::After(c)));
        let data = &program[last];
        let is_implied = match (program[region].owner, data.op, data.target()) {
            _ if is_dead_end => data.op == Op::Unreachable,
            _ if data.arguments().next().is_some() => false,
            (Owner::Func(_), op, _) => op == Op::Return,
            (Owner::Inst(owner), _, Some(target)) => {
                let is_loop = program[owner].op == Op::Loop;
                program.construct_of(target) == Some(owner) && is_loop == matches!(target, Target::Start(_))
            }
            _ => false,
        };
        if is_implied { rest } else { insts }
    }

    fn region(&mut self, region: Region, depth: usize) {
        for &inst in self.written(region) {
            let data = &self.program[inst];
            let mut text = self.receivers(Target::After(inst), data.op.is_construct());
            if !text.is_empty() {
                text += " = ";
            }
            if data.precise {
                text += "precise ";
            }
            if data.op.is_construct() {
                self.construct(inst, text, depth);
            } else {
                self.line(depth, text + &self.operation(data), Some(inst));
            }
        }
    }

    fn construct(&mut self, inst: Inst, mut head: String, depth: usize) {
        let program = self.program;
        let data = &program[inst];
        let selector = data.value(Role::Condition).or(data.value(Role::Value));
        let _ = write!(head, "{}{}", data.op.name(), self.label(Some(inst)));
        if let Some(selector) = selector {
            let _ = write!(head, " {}", self.value(selector));
        }
        let mut first_values = data.arguments();
        let mut params = |listing: &Self, region: Region| {
            let pairs = program[region].params.iter().zip(first_values.by_ref());
            let list =
                match program.entered_regions(inst).contains(&region) {
                    true => join(pairs.map(|(&param, value)| {
                        format!("{} = {}", listing.value(param), listing.value(value))
                    })),
                    false => listing.receivers(Target::Start(region), true),
                };
            if list.is_empty() { " {".to_owned() } else { format!(" ({list}) {{") }
        };
        self.open.push(inst);
        if let Some(selector) = selector.filter(|_| data.op == Op::Switch) {
            self.line(depth, head + " {", Some(inst));
            for &region in &data.regions {
                let (case, scalar) = (&program[region].case, program[selector].ty.scalar);
                let values = case.values.iter().map(|&bits| Number { scalar, bits }.to_string());
                let labels = join(values.chain(case.default.then(|| "default".to_owned())));
                let keyword =
                    if labels == "default" { labels } else { format!("case {labels}").trim_end().to_owned() };
                self.line(depth + 1, keyword + &params(self, region), None);
                self.region(region, depth + 2);
                self.line(depth + 1, "}".to_owned(), None);
            }
        } else {
            for (position, &region) in data.regions.iter().enumerate() {
                match (position, data.op) {
                    (0, _) => self.line(depth, head.clone() + &params(self, region), Some(inst)),
                    (_, Op::Loop) => {
                        self.line(depth, "} continuing".to_owned() + &params(self, region), None)
                    }
                    _ if self.written(region).is_empty() => {}
                    _ => self.line(depth, "} else {".to_owned(), None),
                }
                self.region(region, depth + 1);
            }
        }
        self.open.pop();
        self.line(depth, "}".to_owned(), None);
    }

    fn operation(&self, data: &InstData) -> String {
        let arguments = || join(data.arguments().map(|value| self.value(value)));
        if let Some(callee) = data.callee() {
            return format!("call {}({})", self.names.func(callee), arguments());
        }
        if let Some(target) = data.target() {
            let (keyword, named) = self.keyword(target);
            return format!("{keyword}{} {}", self.label(named), arguments()).trim_end().to_owned();
        }
        let typing = Typing { program: self.program, inst: data };
        let operands = data.operands.iter().enumerate().filter_map(|(position, operand)| {
            let param = typing.param(position);
            let text = match operand {
                Operand::Handle(_) if param.role == Role::Sampler && *operand == data.operands[0] => {
                    return None;
                }
                Operand::Value(value) => self.value_as(*value, typing.literal_scalar(position)),
                Operand::Handle(handle) => self.handle(handle),
                Operand::Place(place) => self.place(place),
                Operand::Number(number) if param.role == Role::Mask => format!("{number:#b}"),
                Operand::Number(number) => number.to_string(),
                Operand::Combiner(op) => op.to_string(),
                Operand::Builtin(builtin) => builtin.to_string(),
                Operand::None | Operand::Func(_) | Operand::Target(_) => return None,
            };
            Some(if param.optional { format!("{}: {text}", param.role) } else { text })
        });
        let mut text = format!("{} {}", data.op.name(), join(operands)).trim_end().to_owned();
        let result = data.results.first().map(|&result| self.program[result].ty);
        if let Some(ty) =
            result.filter(|_| data.op.info().gives == Gives::Declared && result != typing.field_type())
        {
            let _ = write!(text, " : {ty}");
        }
        text
    }

    fn handle(&self, handle: &Handle) -> String {
        let mark = match handle.mark {
            Mark::None => "",
            Mark::Misplaced => "nonuniform misplaced ",
            Mark::NonUniform => "nonuniform ",
        };
        let indices = handle.indices.iter().map(|&index| format!("[{mark}{}]", self.value(index)));
        format!("@{}{}", self.names.global(handle.global), indices.collect::<String>())
    }

    fn place(&self, place: &Place) -> String {
        let global = place.handle.global;
        let fields = self.program[global].memory().map_or(&[][..], |memory| &memory.fields);
        let mut named = fields.iter().zip(self.names.fields(global));
        let path = named.find_map(|(field, name)| self.field_path(place, field, name));
        self.handle(&place.handle) + &path.unwrap_or_else(|| self.byte_address(place))
    }

    /// `.name[i][j]`, if the place is an element of `field` or a component of one.
    fn field_path(&self, place: &Place, field: &Field, name: &str) -> Option<String> {
        let (constants, component) = field.locate(place.offset)?;
        let mut path = if name.is_empty() { String::new() } else { format!(".{name}") };
        let mut steps = place.steps.iter().peekable();
        for (dimension, constant) in field.dimensions.iter().zip(&constants) {
            let step = steps.next_if(|step| {
                *constant == 0
                    && step.dimension == *dimension
                    && self.program.as_constant(step.index).is_none()
            });
            let _ = write!(
                path,
                "[{}]",
                step.map_or_else(|| constant.to_string(), |step| self.value(step.index))
            );
        }
        let bytes = component as u32 * field.ty.scalar.bytes();
        let indexed =
            field.dimensions.iter().zip(&constants).map(|(dimension, index)| dimension.stride * index);
        if bytes > 0 {
            let _ = write!(path, " + {bytes}");
        }
        (steps.next().is_none() && field.offset + indexed.sum::<u32>() + bytes == place.offset)
            .then_some(path)
    }

    fn byte_address(&self, place: &Place) -> String {
        let mut text = if place.offset == 0 { String::new() } else { format!(" + {}", place.offset) };
        for step in &place.steps {
            let _ = write!(text, " + {} * {}", self.value(step.index), step.dimension.stride);
            if let Some(length) = step.dimension.length {
                let _ = write!(text, " of {length}");
            }
        }
        text
    }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines
            .iter()
            .try_for_each(|line| writeln!(f, "{:indent$}{}", "", line.text, indent = 2 * line.depth))
    }
}
