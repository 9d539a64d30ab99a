//! Reads and writes what only kernels have: attributes, arguments and the payload table.

use std::fmt::Write;

use super::Parsed;
use super::declarations::{Module, write_memory};
use super::names::Names;
use super::tokens::{Kind, Token, Tokens};
use crate::kernel::{Access, AddressSpace, ArgKind, Argument, ByWidth, Form, ImageKind, Item, Payload};
use crate::{
    Binding, Field, Format, Global, GlobalData, GlobalKind, ImageType, Memory, Program, Space, Type,
    unknown_word,
};

/// `(1, 2, 3)`, or one number alone.
fn numbers(tokens: &mut Tokens) -> Parsed<Vec<u32>> {
    if !tokens.eat("(") {
        return Ok(vec![tokens.number()?]);
    }
    let mut numbers = vec![tokens.number()?];
    while tokens.more_until(")") {
        numbers.push(tokens.number()?);
    }
    Ok(numbers)
}

fn plain_value(ty: Type) -> GlobalKind {
    let field = Field { name: String::new(), ty, offset: 0, dimensions: Vec::new(), points_to: None };
    GlobalKind::Memory(Memory::new(Space::Uniform, vec![field]))
}

impl<'s> Module<'s> {
    /// What stands between a kernel's workgroup size and `fn`.
    pub fn kernel_attributes(&mut self, tokens: &mut Tokens<'s>) -> Parsed<()> {
        loop {
            let (word, kernel) = (tokens.peek().clone(), &mut self.program.kernel);
            if tokens.eat("offset") {
                let offset = numbers(tokens)?;
                let axes = kernel.global_offset.get_mut(..offset.len());
                axes.ok_or_else(|| word.error("an offset has at most three numbers"))?
                    .copy_from_slice(&offset);
            } else if tokens.eat("pointers") {
                kernel.short_pointers = match numbers(tokens)?[..] {
                    [bits @ (32 | 64)] => bits == 32,
                    _ => return Err(word.error("pointers have 32 or 64 bits")),
                };
            } else {
                return Ok(());
            }
        }
    }

    /// `@name: [access] type [attributes]`
    pub fn argument(&mut self, tokens: &mut Tokens<'s>) -> Parsed<()> {
        let name = tokens.take(Kind::Global, "an argument, such as `@n: u32`")?;
        tokens.expect(":")?;
        let access = Access::named(tokens.peek().text);
        tokens.position += usize::from(access.is_some());
        let (form, kind) = self.argument_type(tokens, access)?;
        let mut data = GlobalData { name: name.name().to_owned(), kind, lengths: Vec::new(), binding: None };
        let position = self.program.kernel.arguments.len() as u32;
        data.binding = data.is_descriptor().then_some(Binding::Argument(position));
        let global = self.program.globals.push(data);
        let mut argument =
            Argument { global, form, access, bindless: false, emulated: false, location: None };
        loop {
            if tokens.eat("bindless") {
                argument.bindless = true;
            } else if tokens.eat("emulated") {
                argument.emulated = true;
            } else if let Some(index) = tokens.number_after("location")? {
                argument.location = Some((index, tokens.number_after("count")?.unwrap_or(1)));
            } else {
                break;
            }
        }
        self.global_spans[global] = tokens.span_from(&name);
        self.program.kernel.arguments.push(argument);
        Ok(())
    }

    fn argument_type(&self, tokens: &mut Tokens<'s>, access: Option<Access>) -> Parsed<(Form, GlobalKind)> {
        let (word, pointer) = (tokens.peek().clone(), self.program.kernel.pointer());
        if let Some(space) = AddressSpace::named(word.text) {
            tokens.next();
            let owner = match space {
                AddressSpace::Local => Space::Workgroup,
                AddressSpace::Private => Space::Private,
                _ => Space::Storage,
            };
            let mut memory = Memory::new(owner, self.block(tokens)?);
            memory.readonly = space == AddressSpace::Constant;
            Ok((Form::Pointer(space), GlobalKind::Memory(memory)))
        } else if tokens.eat("implicit") {
            let kind: ArgKind = tokens.word("a kind of implicit argument")?;
            let ty = kind.implicit_type(pointer).unwrap_or(Type::U32);
            let form = match kind {
                ArgKind::RuntimeValue => Form::RuntimeValue(tokens.number()?),
                _ => Form::Implicit(kind, self.owner(tokens)?),
            };
            Ok((form, plain_value(ty)))
        } else if word.text.ends_with("_t") {
            tokens.next();
            let form = Form::Opaque(word.text.to_owned());
            let kind = match form.kind() {
                ArgKind::DeviceQueue => plain_value(pointer.into()),
                ArgKind::Sampler | ArgKind::BindlessSampler => GlobalKind::Sampler,
                _ => image(tokens, &word, access)?,
            };
            Ok((form, kind))
        } else {
            let form = if tokens.at("{") { Form::Struct } else { Form::Value };
            Ok((form, GlobalKind::Memory(Memory::new(Space::Uniform, self.block(tokens)?))))
        }
    }

    /// Fields in braces, or one with no name.
    fn block(&self, tokens: &mut Tokens<'s>) -> Parsed<Vec<Field>> {
        if tokens.at("{") { self.fields(tokens) } else { Ok(vec![self.field(tokens, String::new(), 0)?]) }
    }

    fn owner(&self, tokens: &mut Tokens<'s>) -> Parsed<Option<Global>> {
        tokens.eat("of").then(|| self.global_named(&tokens.take(Kind::Global, "a parameter")?)).transpose()
    }

    /// `payload PLATFORM ORDER simd WIDTHS [gap BYTES] { ITEM at OFFSETS, ... }`
    pub fn payload(&mut self, tokens: &mut Tokens<'s>, keyword: &Token) -> Parsed<()> {
        let by_width = |tokens: &mut Tokens| numbers(tokens).map(|numbers| ByWidth(numbers.into()));
        let (platform, order) = (tokens.word("a platform, such as `skl`")?, tokens.word("an order")?);
        tokens.expect("simd")?;
        let widths = numbers(tokens)?;
        let gap = if tokens.eat("gap") { by_width(tokens)? } else { ByWidth::from_iter([0]) };
        let mut payload = Payload { platform, order, widths, local_ids: false, gap, items: Vec::new() };
        tokens.expect("{")?;
        while tokens.more_until("}") {
            let item = if tokens.eat(ArgKind::LocalIds.name()) {
                payload.local_ids = true;
                continue;
            } else if tokens.peek().kind == Kind::Global {
                let global = self.global_named(&tokens.next())?;
                tokens.number_after("+")?.map_or(Item::Argument(global), |byte| Item::Leaf(global, byte))
            } else {
                Item::Implicit(tokens.word("an argument")?, self.owner(tokens)?)
            };
            tokens.expect("at")?;
            payload.items.push((item, by_width(tokens)?));
        }
        match self.program.kernel.payload.replace(payload) {
            Some(_) => Err(keyword.error("a kernel has one payload table")),
            None => Ok(()),
        }
    }
}

/// An image that may be written is a storage image; any other is a texture.
fn image(tokens: &mut Tokens, name: &Token, access: Option<Access>) -> Parsed<GlobalKind> {
    let Some((kind, _)) = ImageKind::of_type(name.text) else {
        let stems = ImageKind::ALL.iter().map(|kind| kind.name()).chain(["sampler", "queue"]);
        let names = stems.flat_map(|stem| [format!("{stem}_t"), format!("bindless_{stem}_t")]);
        let names: Vec<_> =
            names.filter(|name| Form::Opaque(name.clone()).kind() != ArgKind::GlobalPointer).collect();
        return Err(name.error(unknown_word("type", name.text, names.iter().map(String::as_str))));
    };
    let ty = ImageType { shape: kind.shape(), texel: tokens.word("a texel type, such as `f32`")? };
    if matches!(access, None | Some(Access::ReadOnly)) {
        return Ok(GlobalKind::Texture(ty));
    }
    Ok(GlobalKind::Image(ty, tokens.eat("format").then(|| tokens.word::<Format>("a format")).transpose()?))
}

fn write_numbers(numbers: &[u32]) -> String {
    let list = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    if numbers.len() == 1 { list } else { format!("({list})") }
}

fn write_implicit(names: &Names, kind: ArgKind, owner: Option<Global>) -> String {
    owner.map_or(kind.to_string(), |owner| format!("{kind} of @{}", names.global(owner)))
}

/// The attributes of a kernel, each with a space after it.
pub(super) fn write_attributes(program: &Program) -> String {
    let (kernel, mut text) = (&program.kernel, String::new());
    if let Some(last) = kernel.global_offset.iter().rposition(|&offset| offset != 0) {
        let list = write_numbers(&kernel.global_offset[..=last]);
        let _ = write!(text, "offset({}) ", list.trim_matches(['(', ')']));
    }
    text + if kernel.short_pointers { "pointers(32) " } else { "" }
}

/// The lines that declare the arguments.
pub(super) fn write_arguments(program: &Program, names: &Names) -> Vec<String> {
    let mut text = String::new();
    for argument in &program.kernel.arguments {
        let data = &program[argument.global];
        let block = data.memory().map(|memory| write_memory(names, argument.global, memory));
        let block = block.as_deref().unwrap_or_default().trim_start_matches([' ', ':']);
        let _ = write!(text, "@{}: ", names.global(argument.global));
        let _ = argument.access.map(|access| write!(text, "{access} "));
        text += &match (&argument.form, &data.kind) {
            (Form::Value | Form::Struct, _) => block.to_owned(),
            (Form::Pointer(space), _) => format!("{space} {}", block.trim_end_matches(" readonly")),
            (Form::Opaque(name), GlobalKind::Image(ty, Some(format))) => {
                format!("{name} {} format {format}", ty.texel)
            }
            (Form::Opaque(name), _) => {
                data.image_type().map_or(name.clone(), |ty| format!("{name} {}", ty.texel))
            }
            (Form::Implicit(kind, owner), _) => format!("implicit {}", write_implicit(names, *kind, *owner)),
            (Form::RuntimeValue(word), _) => format!("implicit {} {word}", ArgKind::RuntimeValue),
        };
        text += if argument.bindless { " bindless" } else { "" };
        text += if argument.emulated { " emulated" } else { "" };
        let _ = argument.location.map(|(index, count)| write!(text, " location {index} count {count}"));
        text += ",\n";
    }
    text.lines().map(str::to_owned).collect()
}

/// The lines of the payload table.
pub(super) fn write_payload(program: &Program, names: &Names) -> Vec<String> {
    let Some(Payload { platform, order, widths, local_ids, gap, items }) = &program.kernel.payload else {
        return Vec::new();
    };
    let gap = if gap.0[..] == [0] { String::new() } else { format!(" gap {}", write_numbers(&gap.0)) };
    let mut lines = vec![format!("payload {platform} {order} simd {}{gap} {{", write_numbers(widths))];
    lines.extend(local_ids.then(|| format!("  {},", ArgKind::LocalIds)));
    for (item, offsets) in items {
        let item = match *item {
            Item::Argument(global) => format!("@{}", names.global(global)),
            Item::Leaf(global, byte) => format!("@{} + {byte}", names.global(global)),
            Item::Implicit(kind, owner) => write_implicit(names, kind, owner),
        };
        lines.push(format!("  {item} at {},", write_numbers(&offsets.0)));
    }
    lines.push("}".to_owned());
    lines
}
