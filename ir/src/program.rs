//! A program, and the functions, regions, instructions and values that it owns.
//!
//! A function's body is a region: a list of instructions, of which the last leaves it. `if`, `loop`, `switch`
//! and `block` are instructions that own further regions. A value is visible in the rest of the region that
//! defines it and in the regions nested there; it gets out only as the argument of a jump.
//!
//! The arenas never shrink. An instruction that no region lists is simply not part of the program.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    Arena, Constant, Global, GlobalData, Handle, IdMap, Op, Operand, Place, Pure, Role, Target, Type,
};

handle! {
    /// A function.
    Func
}
handle! {
    /// A list of instructions with parameters.
    Region
}
handle! {
    /// An instruction.
    Inst
}
handle! {
    /// An instruction's result, a region's parameter, or a constant.
    Value
}

keywords! {
    /// The pipeline stage that a program runs in.
    pub enum Stage "stage" {
        Vertex "vertex", TessellationEvaluation "tess_eval", Fragment "fragment", Compute "compute",
        /// An OpenCL-style kernel.
        Kernel "kernel",
    }
}

impl Stage {
    /// Whether invocations come in workgroups.
    pub const fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Kernel)
    }
}

/// A file that instructions came from.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    /// Its path, as the compiler or the user gave it.
    pub name: String,
    /// Its text, if known.
    pub text: Option<std::sync::Arc<str>>,
}

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// An index into [`Program::files`].
    pub file: u32,
    /// Counted from 1.
    pub line: u32,
}

/// A function. Its parameters are those of its body. Calls may not recurse.
#[derive(Clone, Debug, PartialEq)]
pub struct FuncData {
    /// Its name.
    pub name: String,
    /// Its body.
    pub body: Region,
    /// The types of the values that `return` takes.
    pub results: Vec<Type>,
}

/// What a region belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// It is this function's body.
    Func(Func),
    /// It is one of this construct's regions.
    Inst(Inst),
}

/// Which selector values enter a region of a `switch`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case {
    /// The values' bits.
    pub values: Vec<u64>,
    /// Whether values that no case lists enter here too. Exactly one case is the default.
    pub default: bool,
}

/// A region.
#[derive(Clone, Debug, PartialEq)]
pub struct RegionData {
    /// What it belongs to.
    pub owner: Owner,
    /// The values that whoever enters it supplies.
    pub params: Vec<Value>,
    /// Its instructions, ending with a terminator.
    pub insts: Vec<Inst>,
    /// Empty unless the owner is a `switch`.
    pub case: Case,
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Def {
    /// It is a result of this instruction.
    Result(Inst),
    /// It is a parameter of this region.
    Param(Region),
    /// It is this constant, and visible everywhere.
    Constant(Constant),
}

/// A value.
#[derive(Clone, Debug, PartialEq)]
pub struct ValueData {
    /// Its type.
    pub ty: Type,
    /// Where it comes from.
    pub def: Def,
    /// The user's name for it. Names need not be unique: the printer makes them so.
    pub name: Option<Box<str>>,
}

/// An instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct InstData {
    /// What it does.
    pub op: Op,
    /// One for each parameter in the operation table, then any further ones that the operation takes.
    pub operands: Vec<Operand>,
    /// The values that it defines.
    pub results: SmallVec<Value, 2>,
    /// A construct's regions: then and else; body and, if any, continuing; the cases; the one block.
    pub regions: SmallVec<Region, 2>,
    /// Whether a compiler must not rearrange this floating-point operation.
    pub precise: bool,
    /// Where it came from.
    pub source: Option<SourceLine>,
}

impl InstData {
    /// An instruction with these leading operands and no optional ones, for a [`Builder`](crate::Builder).
    pub fn new(op: impl Into<Op>, operands: impl IntoIterator<Item = Operand>) -> Self {
        let op = op.into();
        let mut operands: Vec<Operand> = operands.into_iter().collect();
        operands.resize(operands.len().max(op.info().params.len()), Operand::None);
        Self {
            op,
            operands,
            results: SmallVec::new(),
            regions: SmallVec::new(),
            precise: false,
            source: None,
        }
    }

    /// The same instruction with the operand in that role set.
    pub fn with(mut self, role: Role, operand: impl Into<Operand>) -> Self {
        self.set(role, operand);
        self
    }

    /// Sets the operand in that role. If the operation has no such role, the verifier will say so.
    pub fn set(&mut self, role: Role, operand: impl Into<Operand>) {
        match self.op.position(role) {
            Some(position) => self.operands[position] = operand.into(),
            None => self.operands.push(operand.into()),
        }
    }

    /// The operand in that role; [`Operand::None`] if the operation has none.
    pub fn operand(&self, role: Role) -> &Operand {
        self.op.position(role).and_then(|position| self.operands.get(position)).unwrap_or(&Operand::None)
    }

    /// Whether there is an operand in that role.
    pub fn has(&self, role: Role) -> bool {
        *self.operand(role) != Operand::None
    }

    /// The value in that role.
    pub fn value(&self, role: Role) -> Option<Value> {
        self.operand(role).value()
    }

    /// The number in that role.
    pub fn number(&self, role: Role) -> Option<u32> {
        if let Operand::Number(number) = self.operand(role) { Some(*number) } else { None }
    }

    /// The resource, memory, input or output that it accesses.
    pub fn handle(&self) -> Option<&Handle> {
        self.operands.iter().find_map(Operand::handle)
    }

    /// The address that it accesses.
    pub fn place(&self) -> Option<&Place> {
        if let Operand::Place(place) = self.operand(Role::Place) { Some(place) } else { None }
    }

    /// How a reduction, a scan or an atomic combines values.
    pub fn combiner(&self) -> Option<Pure> {
        if let Operand::Combiner(op) = self.operand(Role::Combiner) { Some(*op) } else { None }
    }

    /// A jump's destination.
    pub fn target(&self) -> Option<Target> {
        if let Some(Operand::Target(target)) = self.operands.first() { Some(*target) } else { None }
    }

    /// A call's callee.
    pub fn callee(&self) -> Option<Func> {
        if let Some(Operand::Func(func)) = self.operands.first() { Some(*func) } else { None }
    }

    /// The values after the operands that the table lists: the arguments of a jump, a call or a return,
    /// a vector's parts, or the first values of a construct's region parameters.
    pub fn arguments(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().skip(self.op.info().params.len()).filter_map(Operand::value)
    }

    /// Every value that it uses, not counting those in its regions.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().flat_map(Operand::uses)
    }

    /// As [`Self::uses`], to replace them.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.operands.iter_mut().flat_map(Operand::uses_mut)
    }

    /// Whether it takes its level of detail from the other lanes of the quad.
    pub fn has_implicit_lod(&self) -> bool {
        matches!(self.op, Op::Sample | Op::QueryLod) && !self.has(Role::Lod) && !self.has(Role::Ddx)
    }
}

/// One shader: its declarations, its entry point and the functions that it calls.
#[derive(Clone, Debug)]
pub struct Program {
    /// Its stage.
    pub stage: Stage,
    /// The size of a workgroup; all ones in a stage that has none.
    pub workgroup_size: [u32; 3],
    /// Whether it asks the device for maximal reconvergence, which also keeps helpers in subgroup operations.
    pub maximal_reconvergence: bool,
    /// The function that each invocation runs. It has no parameters and no results.
    pub entry: Func,
    /// A kernel's arguments and payload table.
    pub kernel: crate::kernel::Kernel,
    /// The declarations.
    pub globals: Arena<Global, GlobalData>,
    /// The functions.
    pub funcs: Arena<Func, FuncData>,
    /// The files that [`SourceLine`]s refer to.
    pub files: Vec<SourceFile>,
    pub(crate) regions: Arena<Region, RegionData>,
    pub(crate) insts: Arena<Inst, InstData>,
    pub(crate) values: Arena<Value, ValueData>,
    constants: FxHashMap<Constant, Value>,
}

impl Program {
    /// A program whose entry point, `name`, is still empty.
    pub fn new(stage: Stage, name: &str) -> Self {
        let mut program = Self {
            stage,
            workgroup_size: [1; 3],
            maximal_reconvergence: false,
            entry: Func(0),
            kernel: Default::default(),
            globals: Arena::default(),
            funcs: Arena::default(),
            files: Vec::new(),
            regions: Arena::default(),
            insts: Arena::default(),
            values: Arena::default(),
            constants: FxHashMap::default(),
        };
        program.add_func(name);
        program
    }

    /// Adds an empty function with no parameters and no results.
    pub fn add_func(&mut self, name: &str) -> Func {
        let body = self.add_region(Owner::Func(Func(self.funcs.len() as u32)));
        self.funcs.push(FuncData { name: name.to_owned(), body, results: Vec::new() })
    }

    /// Adds an empty region, after its owner's others if that is a construct.
    pub fn add_region(&mut self, owner: Owner) -> Region {
        let region = self.regions.push(RegionData {
            owner,
            params: Vec::new(),
            insts: Vec::new(),
            case: Case::default(),
        });
        if let Owner::Inst(inst) = owner {
            self[inst].regions.push(region);
        }
        region
    }

    /// Gives a target one more value to receive: a result of its construct, or a parameter of its region.
    /// Everything that goes there must then supply it.
    pub fn add_receiver(&mut self, target: Target, ty: Type) -> Value {
        let def = match target {
            Target::After(inst) => Def::Result(inst),
            Target::Start(region) => Def::Param(region),
        };
        let value = self.values.push(ValueData { ty, def, name: None });
        match target {
            Target::After(inst) => self[inst].results.push(value),
            Target::Start(region) => self[region].params.push(value),
        }
        value
    }

    /// The values that receive the arguments of a jump to `target`.
    pub fn receivers(&self, target: Target) -> &[Value] {
        match target {
            Target::After(inst) => &self[inst].results,
            Target::Start(region) => &self[region].params,
        }
    }

    /// The construct that `target` belongs to; `None` for a function's body.
    pub fn construct_of(&self, target: Target) -> Option<Inst> {
        match target {
            Target::After(inst) => Some(inst),
            Target::Start(region) => match self[region].owner {
                Owner::Inst(inst) => Some(inst),
                Owner::Func(_) => None,
            },
        }
    }

    /// The regions of a construct that take their first parameter values from its arguments, in order.
    pub fn entered_regions(&self, construct: Inst) -> &[Region] {
        let InstData { op, regions, .. } = &self[construct];
        if *op == Op::Loop { &regions[..regions.len().min(1)] } else { regions }
    }

    /// The value that stands for a constant. Equal constants are the same value.
    pub fn constant(&mut self, constant: impl Into<Constant>) -> Value {
        *self.constants.entry(constant.into()).or_insert_with_key(|constant| {
            self.values.push(ValueData { ty: constant.ty, def: Def::Constant(constant.clone()), name: None })
        })
    }

    /// The constant that a value stands for.
    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        if let Def::Constant(constant) = &self[value].def { Some(constant) } else { None }
    }

    /// The instruction that a value is a result of.
    pub fn definition(&self, value: Value) -> Option<&InstData> {
        if let Def::Result(inst) = self[value].def { Some(&self[inst]) } else { None }
    }

    /// Names a value, unless it is a constant.
    pub fn set_name(&mut self, value: Value, name: &str) {
        if self.as_constant(value).is_none() {
            self[value].name = Some(name.into());
        }
    }

    /// The instruction, if the handle is from this program.
    pub fn get(&self, inst: Inst) -> Option<&InstData> {
        self.insts.get(inst)
    }

    /// Every instruction in `region` and the regions nested in it, in the order of the text.
    pub fn walk(&self, region: Region) -> impl Iterator<Item = Inst> {
        let mut open = vec![self[region].insts.iter()];
        std::iter::from_fn(move || {
            loop {
                if let Some(&inst) = open.last_mut()?.next() {
                    open.extend(self[inst].regions.iter().rev().map(|&region| self[region].insts.iter()));
                    return Some(inst);
                }
                open.pop();
            }
        })
    }

    /// An instruction, and then every one that is nested in it.
    pub fn walk_from(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        [inst].into_iter().chain(self[inst].regions.iter().flat_map(|&region| self.walk(region)))
    }

    /// Every instruction of every function, in the order of the text.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> {
        self.funcs.iter().flat_map(|(_, func)| self.walk(func.body))
    }

    /// Every region of every function, each before those nested in it.
    pub fn all_regions(&self) -> Vec<Region> {
        let bodies = self.funcs.iter().map(|(_, func)| func.body);
        bodies.chain(self.all_insts().flat_map(|inst| self[inst].regions.iter().copied())).collect()
    }

    /// The region that lists each instruction.
    pub fn parents(&self) -> IdMap<Inst, Option<Region>> {
        let mut parents = IdMap::default();
        for region in self.all_regions() {
            for &inst in &self[region].insts {
                parents[inst] = Some(region);
            }
        }
        parents
    }

    /// Whether any instruction writes each global, itself or through another declaration of its binding.
    pub fn written_globals(&self) -> IdMap<Global, bool> {
        let mut written: IdMap<Global, bool> = IdMap::default();
        let writers = self.all_insts().map(|inst| &self[inst]).filter(|inst| inst.op.info().effect.writes());
        for handle in writers.filter_map(InstData::handle) {
            written[handle.global] = true;
        }
        let bindings: rustc_hash::FxHashSet<_> = self
            .globals
            .iter()
            .filter(|(global, _)| written[*global])
            .filter_map(|(_, data)| data.binding)
            .collect();
        for (global, data) in self.globals.iter() {
            let is_uniform = data.memory().is_some_and(|memory| memory.space == crate::Space::Uniform);
            written[global] |= !is_uniform && data.binding.is_some_and(|binding| bindings.contains(&binding));
        }
        written
    }

    /// The file name, the line number and, if known, the text of the line that an instruction came from.
    pub fn source_of(&self, inst: Inst) -> Option<(&str, u32, Option<&str>)> {
        let SourceLine { file, line } = self[inst].source?;
        let file = self.files.get(file as usize)?;
        let text = file.text.as_deref().and_then(|text| text.lines().nth(line.checked_sub(1)? as usize));
        Some((&file.name, line, text.map(str::trim)))
    }
}

macro_rules! index_by {
    ($($key:ty => $arena:ident: $data:ty),*) => {$(
        impl Index<$key> for Program {
            type Output = $data;

            fn index(&self, key: $key) -> &$data {
                &self.$arena[key]
            }
        }

        impl IndexMut<$key> for Program {
            fn index_mut(&mut self, key: $key) -> &mut $data {
                &mut self.$arena[key]
            }
        }
    )*};
}

index_by!(
    Global => globals: GlobalData,
    Func => funcs: FuncData,
    Region => regions: RegionData,
    Inst => insts: InstData,
    Value => values: ValueData
);
