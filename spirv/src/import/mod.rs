//! Translates one entry point into a program.
//!
//! Each reachable instruction is visited once, in the order of the constructs, and its result id is bound to
//! an [`Object`]. Only scalars and vectors become IR values: composites, pointers and resources exist at
//! import time alone. Globals and functions are translated when they are first used, so a program declares
//! only what its entry point can reach.
//!
//! | Files | Job |
//! | --- | --- |
//! | `declarations`, `types`, `source` | what comes before the functions |
//! | `flow`, `join`, `call` | constructs from blocks, SSA values from variables, functions |
//! | `usage`, `globals`, `pointer`, `interface` | where variables live, and how they are accessed |
//! | `arithmetic`, `composite`, `linear`, `glsl`, `image`, `atomic`, `subgroup` | instructions |
//! | `object`, `emit`, `prune` | the values in between, and tidy output |

mod arithmetic;
mod atomic;
mod call;
mod composite;
pub(crate) mod declarations;
mod emit;
mod flow;
mod globals;
mod glsl;
mod image;
mod interface;
mod join;
mod linear;
mod object;
mod pointer;
mod prune;
mod source;
mod subgroup;
mod types;
mod usage;

use lanesim_ir::{InstData, Program, Pure, Scalar};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, FPFastMathMode, FPRoundingMode, Op};

use self::emit::{Emitter, INSTRUCTION_COST};
use self::object::Object;
use crate::Options;
use crate::binary::{Id, Instruction, enumerant};
use crate::error::Result;
use crate::module::{Module, Set};

struct Importer<'m> {
    module: &'m Module<'m>,
    types: types::Types<'m>,
    code: Emitter,
    /// What module-level ids stand for: constants, and the variables that have been used.
    shared: FxHashMap<Id, Object>,
    globals: globals::Globals<'m>,
    usage: usage::Usage,
    sources: source::Sources<'m>,
    callees: call::Callees,
    /// The float types whose arithmetic is `precise` unless an instruction says otherwise.
    precise_types: Vec<Scalar>,
    /// Copies of ids that are decorated `NonUniform`.
    marked_copies: FxHashSet<Id>,
    maintenance8: bool,
    frame: Frame,
    /// How deeply constructs and calls are nested here.
    depth: usize,
}

/// The state of the function that is being translated.
#[derive(Default)]
struct Frame {
    objects: FxHashMap<Id, Object>,
    variables: join::Variables,
    /// The labels at which the enclosing constructs wait for lanes, outermost first.
    joins: Vec<join::Join>,
    visited: FxHashSet<Id>,
    returns: call::Returns,
    /// Its instructions so far, with each call counted as its callee's.
    size: u64,
}

pub fn program<'m>(module: &'m Module<'m>, options: &Options, module_words: usize) -> Result<Program> {
    let entry = declarations::entry_point(module, options)?;
    let mut importer = Importer {
        module,
        types: types::Types::new(module),
        code: Emitter::new(Program::new(entry.stage, &entry.name), module_words),
        shared: FxHashMap::default(),
        globals: globals::Globals::default(),
        usage: usage::Usage::default(),
        sources: source::Sources::default(),
        callees: call::Callees::default(),
        precise_types: Vec::new(),
        marked_copies: FxHashSet::default(),
        maintenance8: options.maintenance8,
        frame: Frame::default(),
        depth: 0,
    };
    importer.read_declarations(entry.function, options)?;
    importer.usage = importer.survey(entry.function)?;
    importer.translate_entry(entry.function)?;

    importer.attach_texts();
    let mut program = importer.code.program;
    globals::reconcile_aliases(&mut program);
    prune::prune(&mut program);
    lanesim_ir::close_regions(&mut program);
    lanesim_ir::verify(&program).map_err(|error| match error.inst {
        Some(inst) => match program.source_of(inst) {
            Some((file, line, _)) => invalid!("{error}").at(|| format!("{file}:{line}")),
            None => invalid!("{error}"),
        },
        None => unsupported!("a declaration").at(|| error.message),
    })?;
    Ok(program)
}

/// Whether fast-math flags forbid every rearrangement.
fn is_strict(flags: u32) -> bool {
    let special_values = FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF | FPFastMathMode::NSZ;
    flags & !special_values.bits() == 0
}

impl Importer<'_> {
    /// Does the work of one instruction, and gives its place to any error.
    fn at<T>(&mut self, inst: Instruction, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.frame.size += 1;
        let result = work(self);
        // A type error that the emitter has kept came first, and may have caused the other.
        self.code.spend(INSTRUCTION_COST + inst.words.len()).and(result).map_err(|error| {
            error.at(|| match self.code.source {
                Some(source) => {
                    format!("{}:{}, {inst}", self.code.program.files[source.file as usize].name, source.line)
                }
                None => inst.to_string(),
            })
        })
    }

    /// Translates an instruction that is not a terminator.
    fn instruction(&mut self, inst: Instruction) -> Result<()> {
        match inst.op {
            // These are read with their blocks.
            Op::Nop | Op::Phi | Op::SelectionMerge | Op::LoopMerge => Ok(()),
            Op::Line | Op::NoLine => self.line(inst),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => match self.module.set(inst.argument(0)?)? {
                Set::Glsl => self.compute(inst),
                Set::DebugInfo => self.debug_info(inst),
                Set::NonSemantic => Ok(()),
                Set::Other(name) => Err(unsupported!("the instruction set {name}")),
            },
            Op::Variable => self.local_variable(inst),
            Op::FunctionCall => self.call(inst),
            Op::Store | Op::CopyMemory => self.store_instruction(inst),
            Op::AtomicStore => self.atomic_store(inst),
            Op::ImageWrite => self.image_write(inst),
            Op::ControlBarrier | Op::MemoryBarrier => self.barrier(inst),
            Op::DemoteToHelperInvocation => {
                self.code.push(InstData::new(lanesim_ir::Op::Demote, [])).map(drop)
            }
            Op::AssumeTrueKHR => {
                let condition = self.value(inst.id(0)?)?;
                let is_false = self.code.pure(Pure::Not, [condition]);
                self.code.fault_if(is_false);
                Ok(())
            }
            _ => self.compute(inst),
        }
    }

    /// Translates an instruction with a result. Each family gives `None` for an opcode that is not its own.
    fn compute(&mut self, inst: Instruction) -> Result<()> {
        let (Ok(ty), Ok(id)) = (inst.id(0).and_then(|ty| self.types.get(ty)), inst.result()) else {
            return Err(inst.refusal());
        };
        let mode =
            self.module.decoration(id, Decoration::FPRoundingMode).unwrap_or(FPRoundingMode::RTE as u32);
        if let mode @ (FPRoundingMode::RTZ | FPRoundingMode::RTP | FPRoundingMode::RTN) =
            enumerant(mode, FPRoundingMode::from_u32)?
        {
            return Err(unsupported!("the rounding mode {mode:?}"));
        }
        self.code.precise = self.is_precise(id, ty);
        let families = [
            Self::pointer_instruction,
            Self::composite,
            Self::arithmetic,
            Self::linear_algebra,
            Self::glsl,
            Self::image_instruction,
            Self::subgroup,
            Self::atomic,
        ];
        let object = families.iter().find_map(|family| family(self, inst, ty).transpose());
        self.code.precise = false;
        self.define(id, object.ok_or_else(|| inst.refusal())??);
        Ok(())
    }

    fn is_precise(&self, id: Id, ty: types::Ty) -> bool {
        let by_default = || {
            let leaf = self.types.element(ty).map_or(ty, |(element, _)| element);
            self.types[leaf].leaf.is_some_and(|leaf| self.precise_types.contains(&leaf.scalar))
        };
        self.module.has(id, Decoration::NoContraction)
            || self.module.decoration(id, Decoration::FPFastMathMode).map_or_else(by_default, is_strict)
    }
}
