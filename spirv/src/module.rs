//! An index of a module: its names, decorations, functions and blocks, found in one pass.
//!
//! Nothing is interpreted here, so nothing is refused that the chosen entry point might not need.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op};

use crate::binary::{Id, Instruction, literal};
use crate::error::Result;

/// An extended instruction set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Set {
    Glsl,
    /// `NonSemantic.Shader.DebugInfo.100`, which has source lines.
    DebugInfo,
    /// Any other that has no effect.
    NonSemantic,
    Other(String),
}

/// What a header block declares.
#[derive(Clone, Copy, Debug)]
pub enum Merge {
    Selection(Id),
    Loop { merge: Id, continuing: Id },
}

/// Where a block's terminator goes.
#[derive(Clone, Debug)]
pub enum Exit {
    Branch(Id),
    Conditional {
        condition: Id,
        targets: [Id; 2],
    },
    Switch {
        selector: Id,
        default: Id,
        cases: Vec<(u64, Id)>,
    },
    /// Out of the function.
    Leave,
}

#[derive(Debug)]
pub struct Block<'a> {
    pub label: Id,
    /// The instructions up to the last `OpPhi`.
    pub head: &'a [Instruction<'a>],
    /// Every instruction between the label and the terminator.
    pub body: &'a [Instruction<'a>],
    pub terminator: Instruction<'a>,
    pub merge: Option<Merge>,
    pub exit: Exit,
    /// The `OpLine` before the label. glslang does not repeat one when a line goes on in the next block.
    pub line: Option<Instruction<'a>>,
}

impl<'a> Block<'a> {
    pub fn phis(&self) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        self.head.iter().copied().filter(|inst| inst.op == Op::Phi)
    }

    pub fn successors(&self) -> impl Iterator<Item = Id> {
        let (targets, cases): (&[Id], &[(u64, Id)]) = match &self.exit {
            Exit::Branch(target) => (std::slice::from_ref(target), &[]),
            Exit::Conditional { targets, .. } => (targets, &[]),
            Exit::Switch { default, cases, .. } => (std::slice::from_ref(default), cases),
            Exit::Leave => (&[], &[]),
        };
        cases.iter().map(|&(_, target)| target).chain(targets.iter().copied())
    }
}

#[derive(Debug, Default)]
pub struct Function {
    pub parameters: Vec<Id>,
    /// Its blocks, in the module's order: each after those that dominate it.
    pub labels: Vec<Id>,
}

/// An id, or a member of a struct type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject(Id, Option<u32>);

impl Subject {
    pub fn member(structure: Id, index: usize) -> Self {
        Self(structure, Some(index as u32))
    }
}

impl From<Id> for Subject {
    fn from(id: Id) -> Self {
        Self(id, None)
    }
}

#[derive(Debug, Default)]
pub struct Module<'a> {
    pub entry_points: Vec<Instruction<'a>>,
    pub modes: Vec<Instruction<'a>>,
    /// Every other instruction outside the functions, but for names and sets.
    pub declarations: Vec<Instruction<'a>>,
    pub functions: FxHashMap<Id, Function>,
    blocks: FxHashMap<Id, Block<'a>>,
    sets: FxHashMap<Id, Set>,
    names: FxHashMap<Subject, Instruction<'a>>,
    /// Each decoration's first operand, or 0.
    decorations: FxHashMap<(Subject, u32), u32>,
    /// The 64-bit integer types and their values. A switch on one has two words in each literal.
    wide: FxHashSet<Id>,
}

impl<'a> Module<'a> {
    pub fn new(instructions: &'a [Instruction<'a>]) -> Result<Self> {
        let mut module = Self::default();
        let mut rest = instructions;
        while let [inst, after @ ..] = rest {
            rest = after;
            let indexed = if inst.op == Op::Function {
                let end = after.iter().position(|inst| inst.op == Op::FunctionEnd);
                let end = end.ok_or_else(|| invalid!("a function has no end").at(|| inst.to_string()))?;
                rest = &after[end + 1..];
                module.index_function(*inst, &after[..end])
            } else {
                module.index(*inst)
            };
            indexed.map_err(|error| error.at(|| inst.to_string()))?;
        }
        Ok(module)
    }

    fn index(&mut self, inst: Instruction<'a>) -> Result<()> {
        let member = || Ok::<_, crate::Error>(Subject(inst.id(0)?, Some(inst.word(1)?)));
        match inst.op {
            Op::EntryPoint => self.entry_points.push(inst),
            Op::ExecutionMode | Op::ExecutionModeId => self.modes.push(inst),
            Op::Name => drop(self.names.insert(inst.id(0)?.into(), inst)),
            Op::MemberName => drop(self.names.insert(member()?, inst)),
            Op::ExtInstImport => {
                let set = match inst.string(1).as_str() {
                    "GLSL.std.450" => Set::Glsl,
                    "NonSemantic.Shader.DebugInfo.100" => Set::DebugInfo,
                    "DebugInfo" | "OpenCL.DebugInfo.100" => Set::NonSemantic,
                    name if name.starts_with("NonSemantic.") => Set::NonSemantic,
                    name => Set::Other(name.to_owned()),
                };
                self.sets.insert(inst.id(0)?, set);
            }
            _ => {
                match inst.op {
                    Op::Decorate => self.decorate(inst.id(0)?.into(), inst, 1)?,
                    Op::MemberDecorate => self.decorate(member()?, inst, 2)?,
                    Op::TypeInt if inst.word(1)? == 64 => drop(self.wide.insert(inst.id(0)?)),
                    op if op.is_constant() || op == Op::Undef => self.note_width(inst),
                    _ => {}
                }
                self.declarations.push(inst);
            }
        }
        Ok(())
    }

    fn decorate(&mut self, subject: Subject, inst: Instruction, operand: usize) -> Result<()> {
        let value = inst.words.get(operand + 1).copied().unwrap_or(0);
        self.decorations.insert((subject, inst.word(operand)?), value);
        Ok(())
    }

    /// In a function, the first operand can be a type only as the type of the second.
    fn note_width(&mut self, inst: Instruction) {
        if let [ty, result, ..] = *inst.words
            && self.wide.contains(&Id(ty))
        {
            self.wide.insert(Id(result));
        }
    }

    fn index_function(&mut self, start: Instruction, contents: &'a [Instruction<'a>]) -> Result<()> {
        let mut function = Function::default();
        let mut line = None;
        for run in contents.chunk_by(|_, next| next.op != Op::Label) {
            for &inst in run {
                if inst.op == Op::FunctionParameter {
                    function.parameters.push(inst.result()?);
                }
                if inst.op != Op::Switch {
                    self.note_width(inst);
                }
            }
            if let [label, rest @ ..] = run
                && label.op == Op::Label
            {
                let block = self.new_block(label.id(0)?, rest, line);
                let block = block.map_err(|error| error.at(|| label.to_string()))?;
                function.labels.push(block.label);
                ensure!(self.blocks.insert(block.label, block).is_none(), "two blocks have the same label");
            }
            line = run.iter().copied().rfind(is_line).or(line);
        }
        self.functions.insert(start.result()?, function);
        Ok(())
    }

    fn new_block(
        &self,
        label: Id,
        contents: &'a [Instruction<'a>],
        line: Option<Instruction<'a>>,
    ) -> Result<Block<'a>> {
        let last = contents.iter().rposition(|inst| !is_line(inst));
        let last = last.ok_or_else(|| invalid!("a block has no terminator"))?;
        let (body, terminator) = (&contents[..last], contents[last]);
        let head = &body[..body.iter().rposition(|inst| inst.op == Op::Phi).map_or(0, |last| last + 1)];
        let merge = match body.iter().rfind(|inst| matches!(inst.op, Op::SelectionMerge | Op::LoopMerge)) {
            Some(inst) if inst.op == Op::SelectionMerge => Some(Merge::Selection(inst.id(0)?)),
            Some(inst) => Some(Merge::Loop { merge: inst.id(0)?, continuing: inst.id(1)? }),
            None => None,
        };
        Ok(Block { label, head, body, terminator, merge, exit: self.exit(terminator)?, line })
    }

    fn exit(&self, inst: Instruction) -> Result<Exit> {
        Ok(match inst.op {
            Op::Branch => Exit::Branch(inst.id(0)?),
            Op::BranchConditional => {
                Exit::Conditional { condition: inst.id(0)?, targets: [inst.id(1)?, inst.id(2)?] }
            }
            Op::Switch => {
                let selector = inst.id(0)?;
                let width = if self.wide.contains(&selector) { 2 } else { 1 };
                let pairs = inst.rest(2).chunks_exact(width + 1);
                ensure!(pairs.remainder().is_empty(), "a case has no target");
                let cases = pairs.map(|pair| (literal(&pair[..width]), Id(pair[width]))).collect();
                Exit::Switch { selector, default: inst.id(1)?, cases }
            }
            _ => Exit::Leave,
        })
    }

    pub fn block(&self, label: Id) -> Result<&Block<'a>> {
        self.blocks.get(&label).ok_or_else(|| invalid!("{label} is not a block"))
    }

    pub fn set(&self, id: Id) -> Result<&Set> {
        self.sets.get(&id).ok_or_else(|| invalid!("{id} is not an instruction set"))
    }

    /// Its name, unless it has none or an empty one.
    pub fn name(&self, subject: impl Into<Subject>) -> Option<String> {
        // A name is copied to each value that it labels, so an absurd one must not be copied whole.
        const LONGEST: usize = 64;
        let inst = self.names.get(&subject.into())?;
        let words = inst.rest(if inst.op == Op::MemberName { 2 } else { 1 });
        let name = inst.rewritten(inst.op, &words[..words.len().min(LONGEST)]).string(0);
        (!name.is_empty()).then_some(name)
    }

    /// The operand of a decoration.
    pub fn decoration(&self, subject: impl Into<Subject>, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(subject.into(), decoration as u32)).copied()
    }

    pub fn has(&self, subject: impl Into<Subject>, decoration: Decoration) -> bool {
        self.decoration(subject, decoration).is_some()
    }
}

fn is_line(inst: &Instruction) -> bool {
    matches!(inst.op, Op::Line | Op::NoLine)
}
