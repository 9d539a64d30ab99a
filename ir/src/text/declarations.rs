//! Reads and writes the top level of a file: globals, and the headers of functions.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Parsed;
use super::names::Names;
use super::tokens::{Kind, Token, Tokens};
use crate::{
    Binding, BuiltinSlot, Dimension, Field, Format, Func, Global, GlobalData, GlobalKind, Id, IdMap,
    ImageType, Location, Memory, Program, Scalar, Space, Stage, Target, Type, Value, Varying, unknown_word,
};

/// A program whose functions have no bodies yet.
pub(super) struct Module<'s> {
    pub program: Program,
    pub globals: FxHashMap<&'s str, Global>,
    pub funcs: FxHashMap<&'s str, Func>,
    pub bodies: Vec<PendingBody<'s>>,
    pub global_spans: IdMap<Global, Range<usize>>,
    pub entry_span: Range<usize>,
}

pub(super) struct PendingBody<'s> {
    pub func: Func,
    pub params: Vec<(Token<'s>, Value)>,
    /// The position of its `{`.
    pub start: usize,
}

const OPAQUE_KINDS: [&str; 6] = ["input", "output", "texture", "sampler", "combined", "image"];

pub(super) fn parse<'s>(tokens: &mut Tokens<'s>) -> Parsed<Module<'s>> {
    let mut module = Module {
        program: Program::new(Stage::Compute, ""),
        globals: FxHashMap::default(),
        funcs: FxHashMap::default(),
        bodies: Vec::new(),
        global_spans: IdMap::default(),
        entry_span: 0..0,
    };
    module.name_globals(tokens)?;
    while tokens.peek().kind != Kind::End {
        let keyword = tokens.take(Kind::Word, "a declaration or a function")?;
        if let Some(stage) = Stage::named(keyword.text) {
            module.entry_point(tokens, &keyword, stage)?;
        } else if keyword.text == "fn" {
            module.function(tokens, false)?;
        } else if keyword.text == "payload" {
            module.payload(tokens, &keyword)?;
        } else {
            let data = module.global(tokens, &keyword)?;
            let global = module.program.globals.push(data);
            module.global_spans[global] = tokens.span_from(&keyword);
        }
    }
    if module.entry_span.is_empty() {
        return Err(tokens.expected("an entry point, such as `fragment fn main() { ... }`"));
    }
    assign_bindings(&mut module.program);
    Ok(module)
}

/// Gives each descriptor that names no binding the lowest free one in set 0.
fn assign_bindings(program: &mut Program) {
    let taken: FxHashSet<_> = program.globals.iter().filter_map(|(_, data)| data.binding).collect();
    let mut free =
        (0..).map(|binding| Binding::Descriptor { set: 0, binding }).filter(|b| !taken.contains(b));
    for global in program.globals.ids() {
        if program[global].binding.is_none() && program[global].is_descriptor() {
            program[global].binding = free.next();
        }
    }
}

impl<'s> Module<'s> {
    /// Numbers the globals ahead of time, so that a pointer can name a layout that comes later.
    fn name_globals(&mut self, tokens: &mut Tokens<'s>) -> Parsed<()> {
        while tokens.peek().kind != Kind::End {
            if let Ok(after) = tokens.after_braces() {
                tokens.position = after;
                continue;
            }
            let token = tokens.next();
            // An implicit argument names its parameter without declaring it.
            tokens.position += usize::from(token.text == "of" && tokens.peek().kind == Kind::Global);
            let next = Global::new(self.globals.len());
            if token.kind == Kind::Global && self.globals.insert(token.name(), next).is_some() {
                return Err(token.error(format!("`{}` is declared twice", token.text)));
            }
        }
        tokens.position = 0;
        Ok(())
    }

    pub fn global_named(&self, token: &Token) -> Parsed<Global> {
        let found = self.globals.get(token.name()).copied();
        found.ok_or_else(|| token.error(unknown_word("global", token.name(), sorted(&self.globals))))
    }

    fn entry_point(&mut self, tokens: &mut Tokens<'s>, keyword: &Token, stage: Stage) -> Parsed<()> {
        if !self.entry_span.is_empty() {
            return Err(keyword.error("a program has one entry point"));
        }
        self.program.stage = stage;
        if stage.has_workgroups() {
            if !tokens.eat("(") {
                return Err(tokens.expected(&format!("a workgroup size, as in `{stage}(64)`")));
            }
            for (axis, size) in self.program.workgroup_size.iter_mut().enumerate() {
                if axis == 0 || tokens.eat(",") {
                    *size = tokens.number()?;
                }
            }
            tokens.expect(")")?;
        }
        self.program.maximal_reconvergence = tokens.eat("maximal_reconvergence");
        if stage == Stage::Kernel {
            self.kernel_attributes(tokens)?;
        }
        self.entry_span = tokens.span_from(keyword);
        tokens.expect("fn")?;
        self.program.entry = self.function(tokens, stage == Stage::Kernel)?;
        Ok(())
    }

    fn function(&mut self, tokens: &mut Tokens<'s>, is_kernel: bool) -> Parsed<Func> {
        let name = tokens.take(Kind::Word, "a function's name")?;
        let program = &mut self.program;
        // A new program comes with one function.
        let func = if self.funcs.is_empty() { program.entry } else { program.add_func("") };
        program[func].name = name.text.to_owned();
        if self.funcs.insert(name.text, func).is_some() {
            return Err(name.error(format!("`{}` is defined twice", name.text)));
        }
        let mut params = Vec::new();
        tokens.expect("(")?;
        while tokens.more_until(")") {
            if is_kernel {
                self.argument(tokens)?;
                continue;
            }
            let program = &mut self.program;
            let name = tokens.take(Kind::Value, "a parameter")?;
            tokens.expect(":")?;
            params.push((
                name,
                program.add_receiver(Target::Start(program[func].body), tokens.word("a type")?),
            ));
        }
        let mut more = tokens.eat("->");
        while more {
            self.program[func].results.push(tokens.word("a type")?);
            more = tokens.eat(",");
        }
        self.bodies.push(PendingBody { func, params, start: tokens.position });
        tokens.position = tokens.after_braces()?;
        Ok(func)
    }

    fn global(&self, tokens: &mut Tokens<'s>, keyword: &Token) -> Parsed<GlobalData> {
        let space = Space::named(keyword.text);
        if space.is_none() && !OPAQUE_KINDS.contains(&keyword.text) {
            let stages = Stage::ALL.iter().map(|stage| stage.name());
            let known =
                Space::ALL.iter().map(|space| space.name()).chain(OPAQUE_KINDS).chain(stages).chain(["fn"]);
            return Err(keyword.error(unknown_word("declaration", keyword.text, known)));
        }
        let name = tokens.take(Kind::Global, "a name that starts with `@`")?.name().to_owned();
        let mut lengths = Vec::new();
        while tokens.eat("[") {
            lengths.push((!tokens.at("]")).then(|| tokens.number()).transpose()?);
            tokens.expect("]")?;
        }
        let mut kind = match (space, keyword.text) {
            (Some(space), _) => GlobalKind::Memory(Memory::new(space, self.fields(tokens)?)),
            (_, "input") => GlobalKind::Input(varying(tokens)?),
            (_, "output") => GlobalKind::Output(varying(tokens)?),
            (_, "texture") => GlobalKind::Texture(image_type(tokens)?),
            (_, "combined") => GlobalKind::Combined(image_type(tokens)?),
            (_, "image") => GlobalKind::Image(
                image_type(tokens)?,
                tokens.eat("format").then(|| tokens.word::<Format>("a format")).transpose()?,
            ),
            _ => GlobalKind::Sampler,
        };
        let mut binding = match space {
            Some(Space::Push) => Some(Binding::Push),
            Some(Space::Pointee) => {
                lengths.push(None);
                Some(Binding::Addresses)
            }
            _ => None,
        };
        loop {
            if let Some(first) = tokens.number_after("binding")? {
                let (set, number) = tokens.number_after(":")?.map_or((0, first), |second| (first, second));
                binding = Some(Binding::Descriptor { set, binding: number });
            } else if let Some(heap) = tokens.number_after("heap")? {
                binding = Some(Binding::Heap(heap));
            } else if let GlobalKind::Memory(memory) = &mut kind
                && matches!(tokens.peek().text, "readonly" | "=")
            {
                memory_attribute(tokens, memory)?;
            } else {
                return Ok(GlobalData { name, kind, lengths, binding });
            }
        }
    }

    pub fn fields(&self, tokens: &mut Tokens<'s>) -> Parsed<Vec<Field>> {
        if tokens.eat(":") {
            return Ok(vec![self.field(tokens, String::new(), 0)?]);
        }
        let mut fields: Vec<Field> = Vec::new();
        let mut names = FxHashSet::default();
        tokens.expect("{")?;
        while tokens.more_until("}") {
            let first = tokens.take(Kind::Word, "a field's name")?;
            let mut name = first.text.to_owned();
            while tokens.peek().kind == Kind::Member {
                name += tokens.next().text;
            }
            if !names.insert(name.clone()) {
                return Err(first.error(format!("there is a field `{name}` already")));
            }
            tokens.expect(":")?;
            fields.push(self.field(tokens, name, fields.last().map_or(0, |last| last.end(1)))?);
        }
        Ok(fields)
    }

    pub fn field(&self, tokens: &mut Tokens<'s>, name: String, free: u64) -> Parsed<Field> {
        let ty: Type = tokens.word("a type")?;
        let mut written = Vec::new();
        while tokens.eat("[") {
            let length = (!tokens.at("]") && !tokens.at("stride")).then(|| tokens.number()).transpose()?;
            written.push((length, tokens.number_after("stride")?));
            tokens.expect("]")?;
        }
        let mut dimensions = Vec::new();
        for &(length, stride) in written.iter().rev() {
            dimensions
                .push(Dimension { length, stride: stride.unwrap_or(packed_stride(ty, dimensions.last())) });
        }
        dimensions.reverse();
        let offset = tokens.number_after("at")?.unwrap_or(packed_offset(ty, free));
        // Outside braces every `@` starts a declaration, so only a named field can point.
        let pointee = (!name.is_empty() && tokens.eat("->")).then(|| tokens.take(Kind::Global, "a pointee"));
        let points_to = pointee.map(|token| self.global_named(&token?)).transpose()?;
        Ok(Field { name, ty, offset, dimensions, points_to })
    }
}

pub(super) fn sorted<'s, T>(names: &FxHashMap<&'s str, T>) -> Vec<&'s str> {
    let mut names: Vec<_> = names.keys().copied().collect();
    names.sort_unstable();
    names
}

/// A field that gives no stride or offset is packed, aligned to its scalar.
fn packed_stride(ty: Type, inner: Option<&Dimension>) -> u32 {
    inner.map_or(ty.bytes(), |inner| inner.stride.saturating_mul(inner.length.unwrap_or(1)))
}

fn packed_offset(ty: Type, free: u64) -> u32 {
    u32::try_from(free)
        .ok()
        .and_then(|free| free.checked_next_multiple_of(ty.scalar.bytes()))
        .unwrap_or(u32::MAX)
}

fn memory_attribute(tokens: &mut Tokens, memory: &mut Memory) -> Parsed<()> {
    if tokens.next().text == "readonly" {
        memory.readonly = true;
        return Ok(());
    }
    tokens.expect("[")?;
    let words = memory.initial.insert(Vec::new());
    while tokens.more_until("]") {
        words.push(tokens.number()?);
    }
    Ok(())
}

fn image_type(tokens: &mut Tokens) -> Parsed<ImageType> {
    tokens.expect(":")?;
    Ok(ImageType {
        shape: tokens.word("a shape, such as `2d`")?,
        texel: tokens.word::<Scalar>("a texel type")?,
    })
}

fn varying(tokens: &mut Tokens) -> Parsed<Varying> {
    tokens.expect(":")?;
    let ty = tokens.word("a type")?;
    let location = if tokens.eat("builtin") {
        Location::Builtin(tokens.word::<BuiltinSlot>("a built-in")?)
    } else {
        let location =
            tokens.number_after("location")?.ok_or_else(|| tokens.expected("`location` or `builtin`"))?;
        Location::User { location, component: tokens.number_after("component")?.unwrap_or(0) }
    };
    Ok(Varying { ty, location, flat: tokens.eat("flat") })
}

/// The lines that declare one global.
pub(super) fn write(program: &Program, names: &Names, global: Global) -> Vec<String> {
    let data = &program[global];
    let image = |ty: &ImageType| format!(" : {} {}", ty.shape, ty.texel);
    let (keyword, mut rest) = match &data.kind {
        GlobalKind::Memory(memory) => (memory.space.name(), write_memory(names, global, memory)),
        GlobalKind::Texture(ty) => ("texture", image(ty)),
        GlobalKind::Sampler => ("sampler", String::new()),
        GlobalKind::Combined(ty) => ("combined", image(ty)),
        GlobalKind::Image(ty, None) => ("image", image(ty)),
        GlobalKind::Image(ty, Some(format)) => ("image", format!("{} format {format}", image(ty))),
        GlobalKind::Input(varying) => ("input", write_varying(varying)),
        GlobalKind::Output(varying) => ("output", write_varying(varying)),
    };
    let mut head = format!("{keyword} @{}", names.global(global));
    match data.binding {
        Some(binding @ Binding::Descriptor { .. }) => rest += &format!(" binding {binding}"),
        Some(heap @ Binding::Heap(_)) => rest += &format!(" {heap}"),
        _ => {}
    }
    for length in data.lengths.iter().filter(|_| data.binding != Some(Binding::Addresses)) {
        head += &length.map_or("[]".to_owned(), |length| format!("[{length}]"));
    }
    (head + &rest).lines().map(str::to_owned).collect()
}

fn write_varying(varying: &Varying) -> String {
    let location = match varying.location {
        Location::User { location, component: 0 } => format!("location {location}"),
        Location::User { location, component } => format!("location {location} component {component}"),
        Location::Builtin(slot) => format!("builtin {slot}"),
    };
    format!(" : {} {location}{}", varying.ty, if varying.flat { " flat" } else { "" })
}

pub(super) fn write_memory(names: &Names, global: Global, memory: &Memory) -> String {
    const ONE_LINE: usize = 60;
    let mut free = 0;
    let mut fields = Vec::new();
    for (field, name) in memory.fields.iter().zip(names.fields(global)) {
        let mut text = format!("{name}: {}", field.ty);
        for (level, Dimension { stride, length }) in field.dimensions.iter().enumerate() {
            let is_packed = *stride == packed_stride(field.ty, field.dimensions.get(level + 1));
            let parts =
                [length.map(|length| length.to_string()), (!is_packed).then(|| format!("stride {stride}"))];
            let _ = write!(text, "[{}]", parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
        }
        if field.offset != packed_offset(field.ty, free) {
            let _ = write!(text, " at {}", field.offset);
        }
        if let Some(pointee) = field.points_to {
            let _ = write!(text, " -> @{}", names.global(pointee));
        }
        free = field.end(1);
        fields.push(text);
    }
    let mut text = match fields.join(", ") {
        unnamed if unnamed.starts_with(':') => format!(" {unnamed}"),
        short if short.len() <= ONE_LINE => format!(" {{ {short} }}"),
        _ => format!(" {{\n  {},\n}}", fields.join(",\n  ")),
    };
    if memory.readonly {
        text += " readonly";
    }
    if let Some(words) = &memory.initial {
        let line =
            |words: &[u32]| words.iter().map(|word| format!("{word:#x}")).collect::<Vec<_>>().join(", ");
        let _ = write!(text, " = [{}]", words.chunks(8).map(line).collect::<Vec<_>>().join(",\n  "));
    }
    text
}
