//! Checks everything that the engine, the printer and the analyses take for granted:
//!
//! - declarations are consistent and within the [`limits`];
//! - each instruction is listed once, fits its row of the operation table, and has the results that the row gives;
//! - each region ends with its only terminator;
//! - each value is visible where it is used;
//! - each jump goes to an enclosing construct, forwards unless it starts a loop's next turn, with the right types;
//! - calls match their callees and do not recurse.
//!
//! It assumes that every handle comes from this program.

use rustc_hash::FxHashSet;

use crate::op::Typing;
use crate::{
    Binding, Def, Func, Global, GlobalData, GlobalKind, IdMap, Inst, Location, Memory, Op, Owner, Program,
    Region, Role, Scalar, Space, Target, Type, Value, Varying, limits,
};

/// The first rule that a program breaks.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct VerifyError {
    /// The instruction at fault, if it is one.
    pub inst: Option<Inst>,
    /// The declaration at fault, if it is one.
    pub global: Option<Global>,
    /// The rule.
    pub message: String,
}

/// Checks that `program` is well formed.
pub fn verify(program: &Program) -> Result<(), VerifyError> {
    let whole = |message| VerifyError { message, ..VerifyError::default() };
    check_entry(program).map_err(whole)?;
    for (global, data) in program.globals.iter() {
        check_global(program, data).map_err(|why| VerifyError {
            global: Some(global),
            ..whole(format!("`@{}`: {why}", data.name))
        })?;
    }
    let mut verifier = Verifier {
        program,
        visible: IdMap::default(),
        listed: IdMap::default(),
        open: Vec::new(),
        func: program.entry,
    };
    for (func, data) in program.funcs.iter() {
        verifier.func = func;
        verifier.region(data.body, Owner::Func(func))?;
    }
    crate::kernel::verify(program)?;
    let mut sizes = Sizes { program, known: IdMap::default(), running: IdMap::default() };
    program.funcs.ids().try_for_each(|func| sizes.func(func, 0).map(drop))
}

fn check_entry(program: &Program) -> Result<(), String> {
    let entry = &program[program.entry];
    require!(
        program[entry.body].params.is_empty() && entry.results.is_empty(),
        "the entry point takes and gives nothing"
    );
    let invocations = program.workgroup_size.iter().fold(1u64, |all, &size| all.saturating_mul(size.into()));
    let most = if program.stage.has_workgroups() { limits::WORKGROUP_SIZE } else { 1 };
    require!((1..=most).contains(&invocations), "a workgroup has 1 to {most} invocations, not {invocations}");
    for (space, most) in
        [(Space::Workgroup, limits::WORKGROUP_BYTES), (Space::Private, limits::PRIVATE_BYTES)]
    {
        let blocks =
            program.globals.iter().filter_map(|(_, data)| data.memory()).filter(|m| m.space == space);
        let bytes = blocks.fold(0u64, |all, memory| all.saturating_add(memory.bytes(1)));
        require!(bytes <= most, "{space} memory takes {bytes} bytes; the limit is {most}");
    }
    Ok(())
}

fn check_global(program: &Program, data: &GlobalData) -> Result<(), String> {
    let space = data.memory().map(|memory| memory.space);
    let is_descriptor = data.is_descriptor();
    let binding_fits = match data.binding {
        Some(Binding::Push) => space == Some(Space::Push),
        Some(Binding::Addresses) => space == Some(Space::Pointee) && data.lengths == [None],
        Some(_) => is_descriptor,
        None => !is_descriptor && !matches!(space, Some(Space::Push | Space::Pointee)),
    };
    require!(binding_fits, "its binding does not suit its kind");
    require!(
        data.lengths.iter().skip(1).all(Option::is_some),
        "only the first length may be left to run time"
    );
    require!(data.lengths.len() <= limits::VECTOR_WIDTH, "arrays nest at most {} deep", limits::VECTOR_WIDTH);
    let count = data.element_count(1);
    require!(
        (1..=limits::DESCRIPTORS).contains(&count),
        "an array has 1 to {} elements",
        limits::DESCRIPTORS
    );
    if let Some(image) = data.image_type() {
        require!(
            matches!(image.texel, Scalar::F32 | Scalar::U32 | Scalar::I32),
            "texels are f32, u32 or i32"
        );
    }
    match &data.kind {
        GlobalKind::Memory(memory) => {
            let is_indexed = is_descriptor || memory.space == Space::Pointee;
            require!(
                is_indexed || data.lengths.is_empty(),
                "{} memory has arrays only as fields",
                memory.space
            );
            check_memory(program, memory)
        }
        GlobalKind::Input(varying) | GlobalKind::Output(varying) => {
            require!(!program.stage.has_workgroups(), "a {} program has no inputs or outputs", program.stage);
            require!(
                matches!(data.lengths[..], [] | [Some(_)]),
                "inputs and outputs have at most one, fixed, length"
            );
            check_varying(varying, count)
        }
        GlobalKind::Image(image, Some(format)) => {
            require!(format.scalar() == image.texel, "format {format} does not hold {}", image.texel);
            Ok(())
        }
        _ => Ok(()),
    }
}

fn check_memory(program: &Program, memory: &Memory) -> Result<(), String> {
    let owned = matches!(memory.space, Space::Workgroup | Space::Private);
    let stage = program.stage;
    require!(
        memory.space != Space::Workgroup || stage.has_workgroups(),
        "a {stage} program has no workgroup memory"
    );
    require!(memory.bytes(1) <= limits::BUFFER_BYTES, "its layout is over {} bytes", limits::BUFFER_BYTES);
    if let Some(initial) = &memory.initial {
        require!(owned, "only workgroup and private memory have an initial value");
        require!(
            initial.len() as u64 <= memory.bytes(1).div_ceil(4),
            "its initial value is larger than it is"
        );
    }
    for field in &memory.fields {
        let name = &field.name;
        require!(field.ty.scalar != Scalar::Bool, "`{name}`: memory cannot hold bool");
        if let Some(pointee) = field.points_to {
            let is_pointer =
                field.ty == Scalar::U64.into() && program[pointee].binding == Some(Binding::Addresses);
            require!(is_pointer, "`{name}`: a pointer is a u64, and points to a `pointee`");
        }
        for (level, dimension) in field.dimensions.iter().enumerate() {
            require!(
                dimension.stride > 0 && dimension.length != Some(0),
                "`{name}`: a stride or length is zero"
            );
            let may_be_open = level == 0 && !owned;
            require!(
                dimension.length.is_some() || may_be_open,
                "`{name}`: this length cannot be left to run time"
            );
        }
    }
    Ok(())
}

fn check_varying(varying: &Varying, count: u64) -> Result<(), String> {
    require!(
        varying.ty.scalar != Scalar::Bool && varying.ty.width <= 4,
        "inputs and outputs hold 1 to 4 numbers"
    );
    let (words, slots) = (varying.ty.words() as u64, count * u64::from(varying.stride()));
    match varying.location {
        Location::User { location, component } => {
            require!(
                component == 0 || u64::from(component) + words <= 4,
                "it runs past the end of its location"
            );
            let end = u64::from(location) + slots / 4;
            require!(end <= limits::LOCATIONS.into(), "there are only {} locations", limits::LOCATIONS);
        }
        Location::Builtin(slot) => {
            require!(slots <= Varying::BUILTIN_SLOTS.into(), "it is too large for {slot}")
        }
    }
    Ok(())
}

struct Verifier<'a> {
    program: &'a Program,
    visible: IdMap<Value, bool>,
    listed: IdMap<Inst, bool>,
    /// The regions around the current instruction, outermost first.
    open: Vec<Region>,
    func: Func,
}

fn at(inst: Inst) -> impl Fn(String) -> VerifyError {
    move |message| VerifyError { inst: Some(inst), global: None, message }
}

impl Verifier<'_> {
    fn region(&mut self, region: Region, owner: Owner) -> Result<(), VerifyError> {
        let program = self.program;
        let data = &program[region];
        let fail = |message: &str| {
            let inst = if let Owner::Inst(inst) = owner { Some(inst) } else { data.insts.last().copied() };
            Err(VerifyError { inst, global: None, message: message.to_owned() })
        };
        if data.owner != owner || data.params.iter().any(|&param| program[param].def != Def::Param(region)) {
            return fail("a region or a parameter is listed by something that does not own it");
        }
        if self.open.len() >= limits::NESTING {
            return fail(&too_deep());
        }
        if !data.insts.last().is_some_and(|&last| program[last].op.is_terminator()) {
            return fail("a region does not end with a terminator");
        }
        self.open.push(region);
        self.set_visible(&data.params, true);
        for (position, &inst) in data.insts.iter().enumerate() {
            self.inst(inst, position + 1 == data.insts.len()).map_err(at(inst))?;
            for &inner in &program[inst].regions {
                self.region(inner, Owner::Inst(inst))?;
            }
            self.set_visible(&program[inst].results, true);
        }
        self.set_visible(&data.params, false);
        for &inst in &data.insts {
            self.set_visible(&program[inst].results, false);
        }
        self.open.pop();
        Ok(())
    }

    fn set_visible(&mut self, values: &[Value], visible: bool) {
        for &value in values {
            self.visible[value] = visible;
        }
    }

    fn types(&self, values: impl IntoIterator<Item = Value>) -> Vec<Type> {
        values.into_iter().map(|value| self.program[value].ty).collect()
    }

    fn inst(&mut self, inst: Inst, is_last: bool) -> Result<(), String> {
        let program = self.program;
        let data = &program[inst];
        require!(!std::mem::replace(&mut self.listed[inst], true), "this instruction is listed twice");
        require!(is_last || !data.op.is_terminator(), "nothing may follow this in its region");
        require!(
            data.results.iter().all(|&r| program[r].def == Def::Result(inst)),
            "a result is not its own"
        );
        if let Some(value) =
            data.uses().find(|&value| !self.visible[value] && program.as_constant(value).is_none())
        {
            let name =
                program[value].name.as_ref().map_or("an operand".to_owned(), |name| format!("`%{name}`"));
            return Err(format!("{name} is not visible here"));
        }
        let is_control = data.op.is_construct() || data.op == Op::Call;
        let declared = data.results.first().filter(|_| !is_control).map(|&result| program[result].ty);
        let result = Typing { program, inst: data }.check(declared).map_err(|error| error.message)?;
        require!(
            is_control || data.results.len() == usize::from(result.is_some()),
            "it has the wrong number of results"
        );
        let regions = match data.op {
            Op::If => 2..=2,
            Op::Loop => 1..=2,
            Op::Block => 1..=1,
            Op::Switch => 1..=usize::MAX,
            _ => 0..=0,
        };
        require!(
            regions.contains(&data.regions.len()),
            "`{}` has the wrong number of regions",
            data.op.name()
        );
        if data.op == Op::Switch {
            self.check_cases(inst)?;
        }
        let expected = if let Some(target) = data.target() {
            self.check_target(target)?;
            self.types(program.receivers(target).iter().copied())
        } else if let Some(callee) = data.callee() {
            same_types("results", &self.types(data.results.iter().copied()), &program[callee].results)?;
            self.types(program[program[callee].body].params.iter().copied())
        } else if data.op == Op::Return {
            program[self.func].results.clone()
        } else if data.op.is_construct() {
            self.types(program.entered_regions(inst).iter().flat_map(|&r| program[r].params.iter().copied()))
        } else {
            return Ok(());
        };
        same_types("values", &self.types(data.arguments()), &expected)
    }

    fn check_cases(&self, switch: Inst) -> Result<(), String> {
        let data = &self.program[switch];
        let cases = || data.regions.iter().map(|&region| &self.program[region].case);
        require!(cases().filter(|case| case.default).count() == 1, "a switch has exactly one default");
        let all_ones =
            data.value(Role::Value).map_or(0, |selector| self.program[selector].ty.scalar.all_ones());
        let mut seen = FxHashSet::default();
        for &value in cases().flat_map(|case| &case.values) {
            require!(value <= all_ones, "case {value} does not fit the selector");
            require!(seen.insert(value), "case {value} is listed twice");
        }
        Ok(())
    }

    fn check_target(&self, target: Target) -> Result<(), String> {
        let construct = self.program.construct_of(target).ok_or("a jump cannot start a function")?;
        let from = self.open.iter().find(|&&region| self.program[region].owner == Owner::Inst(construct));
        let from = *from.ok_or("a jump's target must enclose it")?;
        let Target::Start(to) = target else { return Ok(()) };
        let data = &self.program[construct];
        let next = data.regions.iter().skip_while(|&&region| region != from).nth(1);
        let next = match data.op {
            Op::Loop => next.or(data.regions.first()),
            Op::Switch => next,
            _ => None,
        };
        require!(next == Some(&to), "a jump can start only the next region of a loop or a switch");
        Ok(())
    }
}

fn same_types(what: &str, found: &[Type], expected: &[Type]) -> Result<(), String> {
    let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
    require!(found == expected, "expected {what} ({}), found ({})", list(expected), list(found));
    Ok(())
}

fn too_deep() -> String {
    format!("regions and calls nest more than {} deep", limits::NESTING)
}

/// How large code is once its calls are replaced by their callees.
#[derive(Clone, Copy, Default)]
struct Size {
    insts: u64,
    depth: usize,
}

struct Sizes<'a> {
    program: &'a Program,
    known: IdMap<Func, Option<Size>>,
    running: IdMap<Func, bool>,
}

impl Sizes<'_> {
    fn func(&mut self, func: Func, depth: usize) -> Result<Size, VerifyError> {
        if let Some(size) = self.known[func] {
            return Ok(size);
        }
        self.running[func] = true;
        let size = self.region(self.program[func].body, depth)?;
        self.running[func] = false;
        self.known[func] = Some(size);
        Ok(size)
    }

    fn region(&mut self, region: Region, depth: usize) -> Result<Size, VerifyError> {
        let program = self.program;
        let mut size = Size { insts: 0, depth: 1 };
        for &inst in &program[region].insts {
            let mut include = |inner: Size| {
                size = Size { insts: size.insts + inner.insts, depth: size.depth.max(inner.depth + 1) };
            };
            include(Size { insts: 1, depth: 0 });
            if depth >= limits::NESTING {
                return Err(at(inst)(too_deep()));
            }
            if let Some(callee) = program[inst].callee() {
                if self.running[callee] {
                    return Err(at(inst)(format!("`{}` is called recursively", program[callee].name)));
                }
                include(self.func(callee, depth + 1)?);
            }
            for &inner in &program[inst].regions {
                include(self.region(inner, depth + 1)?);
            }
            if depth + size.depth > limits::NESTING {
                return Err(at(inst)(too_deep()));
            }
            if size.insts > limits::INSTRUCTIONS {
                let message =
                    format!("with calls expanded there are over {} instructions", limits::INSTRUCTIONS);
                return Err(at(inst)(message));
            }
        }
        Ok(size)
    }
}
