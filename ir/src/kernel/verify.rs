//! Checks a kernel's signature, its payload table, and the instructions that depend on either.
//!
//! It runs after the general checks, so declarations and operands are known to be well formed.

use rustc_hash::FxHashSet;

use super::{ArgKind, Argument, ByWidth, Form, Item, Kernel, Payload, Platform, leaves};
use crate::{
    Global, IdMap, InstData, Memory, Op, Operand, Place, Program, Role, Scalar, Space, Stage, Type,
    VerifyError,
};

/// The most that a kernel can be passed by value: the largest register file.
const VALUE_BYTES: u32 = Platform::REGISTERS * 64;

struct Checker<'a> {
    program: &'a Program,
    kernel: &'a Kernel,
    positions: IdMap<Global, Option<usize>>,
}

pub(crate) fn verify(program: &Program) -> Result<(), VerifyError> {
    let kernel = &program.kernel;
    let whole = |message| VerifyError { message, ..VerifyError::default() };
    if program.stage != Stage::Kernel && *kernel != Kernel::default() {
        return Err(whole(format!("a {} program has no arguments and no payload", program.stage)));
    }
    let by_value = kernel.arguments.iter().filter(|argument| argument.form.is_by_value());
    let bytes: u64 = by_value.filter_map(|argument| Some(program[argument.global].memory()?.bytes(1))).sum();
    if bytes > VALUE_BYTES.into() {
        return Err(whole(format!("its arguments pass {bytes} bytes by value; the limit is {VALUE_BYTES}")));
    }
    let checker = Checker { program, kernel, positions: kernel.positions() };
    let mut implicit = FxHashSet::default();
    for argument in &kernel.arguments {
        checker.argument(argument, &mut implicit).map_err(|why| VerifyError {
            global: Some(argument.global),
            ..whole(format!("`@{}`: {why}", program[argument.global].name))
        })?;
    }
    kernel.payload.iter().try_for_each(|payload| checker.table(payload)).map_err(whole)?;
    let outermost: FxHashSet<_> = program[program[program.entry].body]
        .insts
        .iter()
        .filter(|&&inst| program[inst].op == Op::Attach)
        .collect();
    program.all_insts().try_for_each(|inst| {
        let checked = checker.inst(&program[inst], outermost.contains(&inst));
        checked.map_err(|why| VerifyError { inst: Some(inst), ..whole(why) })
    })
}

impl Checker<'_> {
    fn find(&self, global: Global) -> Option<&Argument> {
        self.positions[global].map(|position| &self.kernel.arguments[position])
    }

    fn argument(
        &self,
        argument: &Argument,
        implicit: &mut FxHashSet<(ArgKind, Option<Global>, u32)>,
    ) -> Result<(), String> {
        let (data, kind) = (&self.program[argument.global], argument.form.kind());
        require!(data.lengths.is_empty(), "an argument is not an array of descriptors");
        let is_handle = matches!(argument.form, Form::Opaque(_)) && !argument.form.is_by_value();
        require!(is_handle || !argument.bindless, "only an image or a sampler can be bindless");
        match argument.form {
            Form::Implicit(kind, owner) => {
                require!(
                    !kind.is_derived(),
                    "`{kind}` is not declared; it comes with the query that needs it"
                );
                require!(kind != ArgKind::RuntimeValue, "a runtime value needs its word's number");
                self.implicit(kind, owner)?;
                require!(implicit.insert((kind, owner, 0)), "`{kind}` is declared twice");
            }
            Form::RuntimeValue(word) => {
                require!(word < VALUE_BYTES / 4, "there are only {} runtime values", VALUE_BYTES / 4);
                require!(implicit.insert((kind, None, word)), "runtime value {word} is declared twice");
            }
            _ => require!(implicit.is_empty(), "parameters come before implicit arguments"),
        }
        if !argument.form.is_by_value() {
            return Ok(());
        }
        let memory = data.memory().filter(|memory| memory.space == Space::Uniform);
        let memory = memory.ok_or("an argument that is passed by value is uniform memory")?;
        if argument.form == Form::Struct {
            return check_struct(memory);
        }
        require!(
            matches!(&memory.fields[..], [only] if only.dimensions.is_empty() && only.offset == 0),
            "an array cannot be passed by value; put it in a struct, or pass a pointer"
        );
        Ok(())
    }

    fn implicit(&self, kind: ArgKind, owner: Option<Global>) -> Result<(), String> {
        require!(kind.implicit_type(Scalar::U64).is_some(), "`{kind}` is not an implicit argument");
        let found = owner.and_then(|owner| self.find(owner)).map(|owner| owner.form.kind());
        match kind.owners() {
            [] => require!(owner.is_none(), "`{kind}` describes no parameter"),
            owners => require!(
                found.is_some_and(|found| owners.contains(&found)),
                "`{kind}` needs `of` and a parameter of a kind such as `{}`",
                owners[0]
            ),
        }
        Ok(())
    }

    fn table(&self, payload: &Payload) -> Result<(), String> {
        payload.platform.accepts(payload.order, &payload.widths)?;
        check_offsets(payload, &payload.gap)?;
        require!(
            payload.platform.inline_bytes().is_some() || payload.gap.0.iter().all(|&gap| gap == 0),
            "{} has no inline data to leave a gap after",
            payload.platform
        );
        for (item, offsets) in &payload.items {
            check_offsets(payload, offsets)?;
            match *item {
                Item::Argument(global) => require!(
                    self.find(global).is_some_and(|found| {
                        let kind = found.form.kind();
                        found.bindless || (kind.takes_space() && !kind.is_per_lane())
                    }),
                    "`@{}` has no place of its own in cross-thread data",
                    self.program[global].name
                ),
                Item::Leaf(global, byte) => {
                    let data = &self.program[global];
                    let is_struct = self.find(global).is_some_and(|found| found.form == Form::Struct);
                    let found = data.memory().and_then(|memory| scalar_at(memory, byte));
                    require!(is_struct && found.is_some(), "`@{}` has no leaf at byte {byte}", data.name);
                }
                Item::Implicit(kind, owner) => {
                    let is_per_thread = kind.is_per_lane() || matches!(kind, ArgKind::R0 | ArgKind::R1);
                    require!(kind.takes_space() && !is_per_thread, "`{kind}` is not cross-thread data");
                    self.implicit(kind, owner)?;
                }
            }
        }
        Ok(())
    }

    fn inst(&self, data: &InstData, is_outermost: bool) -> Result<(), String> {
        let program = self.program;
        let argument = data.handle().and_then(|handle| self.find(handle.global));
        match (data.op, argument, data.place()) {
            (Op::ReadPayload | Op::ReadPayloadLanes, ..) => {
                let payload = self.kernel.payload.as_ref().ok_or("this kernel has no `payload` table")?;
                let ty = program[data.results[0]].ty;
                require!(ty.scalar != Scalar::Bool, "a payload cannot hold bool");
                require!(
                    data.op == Op::ReadPayload || ty.words() == 1,
                    "each lane reads a scalar of at most 32 bits, not {ty}"
                );
                check_offsets(payload, &data.payload_offsets())?;
            }
            (Op::Attach, ..) => {
                require!(
                    argument.is_some_and(Argument::is_attached),
                    "`attach` needs a pointer argument, or a bindless image or sampler"
                );
                require!(is_outermost, "`attach` belongs in the entry point, outside every construct");
                let pointer = Type::from(self.kernel.pointer());
                let given = data.value(Role::Value).map(|value| program[value].ty);
                require!(given == Some(pointer), "a pointer or a handle is a {pointer}");
            }
            (_, Some(argument), Some(place)) if argument.form.is_by_value() => {
                let (global, kind) = (&program[argument.global], argument.form.kind());
                require!(kind.takes_space() || kind == ArgKind::Struct, "`{kind}` has no value to read");
                let ty = data.results.first().filter(|_| data.op == Op::Load).map(|&value| program[value].ty);
                require!(
                    ty.zip(global.memory()).is_some_and(|(ty, memory)| stays_in_field(memory, place, ty)),
                    "`@{}` is passed by value, so `load` reads it one field at a time, as that field's type",
                    global.name
                );
            }
            _ => {}
        }
        Ok(())
    }
}

impl InstData {
    /// Where a read of the payload starts.
    pub fn payload_offsets(&self) -> ByWidth {
        let number = |operand: &Operand| if let Operand::Number(n) = operand { Some(*n) } else { None };
        ByWidth(self.operands.iter().filter_map(number).collect())
    }
}

fn check_struct(memory: &Memory) -> Result<(), String> {
    let mut scalars = 0u64;
    for field in &memory.fields {
        let lengths = field.dimensions.iter().map(|dimension| dimension.length.map_or(u64::MAX, u64::from));
        scalars = scalars.saturating_add(lengths.fold(field.ty.width as u64, u64::saturating_mul));
    }
    require!(
        scalars <= VALUE_BYTES.into(),
        "a struct that is passed by value has a fixed size of at most {VALUE_BYTES} bytes"
    );
    let leaves = leaves(memory);
    require!(leaves.windows(2).all(|pair| pair[0].0 + pair[0].1.bytes() <= pair[1].0), "its fields overlap");
    require!(
        leaves.iter().all(|&(byte, scalar)| scalar_at(memory, byte) == Some(scalar)),
        "an array's outer strides must be its larger ones"
    );
    Ok(())
}

fn check_offsets(payload: &Payload, offsets: &ByWidth) -> Result<(), String> {
    require!(
        offsets.0.len() == 1 || offsets.0.len() == payload.widths.len(),
        "give one offset, or one for each of the {} SIMD widths",
        payload.widths.len()
    );
    let end = Platform::REGISTERS * payload.platform.register_bytes();
    require!(
        offsets.0.iter().all(|&offset| offset < end),
        "the payload does not fit in a thread's {} registers",
        Platform::REGISTERS
    );
    Ok(())
}

/// The type of the scalar that starts at `byte`.
fn scalar_at(memory: &Memory, byte: u32) -> Option<Scalar> {
    let (field, indices, component) = memory.locate(byte)?;
    let indexed: u32 = field.dimensions.iter().zip(indices).map(|(array, index)| array.stride * index).sum();
    let scalar = field.ty.scalar;
    (field.offset + indexed + component as u32 * scalar.bytes() == byte).then_some(scalar)
}

/// Whether a load reads components of one field whatever its indices are, and so never padding.
fn stays_in_field(memory: &Memory, place: &Place, ty: Type) -> bool {
    let Some((field, indices, component)) = memory.locate(place.offset) else { return false };
    let mut free = field.dimensions.iter().zip(indices).filter(|(_, index)| *index == 0);
    scalar_at(memory, place.offset) == Some(ty.scalar)
        && component + ty.width <= field.ty.width
        && place.steps.iter().all(|step| free.any(|(dimension, _)| *dimension == step.dimension))
}
