//! Writes a program as a Vulkan shader module.
//!
//! The module refines the program: it may define what the program leaves as poison, and never the reverse. So
//! where an opcode has a smaller domain than its operation, the operation is built from several. A capability is
//! asked for by the code that needs it, and by nothing else.
//!
//! | Files | Job |
//! | --- | --- |
//! | `writer`, `values` | the module's sections; types, constants and casts |
//! | `flow` | functions, and structured blocks from regions |
//! | `globals`, `layout`, `memory`, `interface` | variables, and how they are accessed |
//! | `arithmetic`, `image`, `subgroup` | instructions |

mod arithmetic;
mod flow;
mod globals;
mod image;
mod interface;
mod layout;
mod memory;
mod subgroup;
mod values;
mod writer;

use std::sync::LazyLock;

use lanesim_ir::{
    self as ir, Builtin, BuiltinSlot, Divergence, Effect, Format, Func, Global, IdMap, Inst, InstData,
    Program, Pure, Role, Stage, Type, Value,
};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, ExecutionMode, ExecutionModel, GlslStd450Op as Glsl, ImageFormat, Op};

use self::values::Typed;
use self::writer::{Id, Writer};
use crate::ExportOptions;
use crate::error::Result;
use crate::opcodes::{self, Class, meanings};

/// The import's tables, to be searched by meaning.
struct Tables {
    core: Vec<(Op, (Pure, Class))>,
    extended: Vec<(Glsl, (Pure, Class))>,
    atomics: Vec<(Op, (Pure, Class))>,
    combiners: Vec<(Op, (Pure, Class))>,
    scoped: Vec<(Op, ir::Op)>,
    unscoped: Vec<(Op, ir::Op)>,
    derivatives: Vec<(Op, &'static [ir::Op])>,
    builtins: Vec<(BuiltIn, Builtin)>,
    slots: Vec<(BuiltIn, BuiltinSlot)>,
    formats: Vec<(ImageFormat, Format)>,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables {
    core: meanings(Op::from_u32, opcodes::direct),
    // Of two with one meaning the later is the exact one: `RoundEven` for `Round`, `NMin` for `FMin`.
    extended: meanings(Glsl::from_u32, opcodes::extended).into_iter().rev().collect(),
    atomics: meanings(Op::from_u32, opcodes::atomic),
    combiners: meanings(Op::from_u32, opcodes::combiner),
    scoped: meanings(Op::from_u32, opcodes::scoped),
    unscoped: meanings(Op::from_u32, opcodes::unscoped),
    derivatives: meanings(Op::from_u32, opcodes::derivatives),
    builtins: meanings(BuiltIn::from_u32, opcodes::builtin),
    slots: meanings(BuiltIn::from_u32, |builtin| opcodes::slot(builtin).ok()),
    formats: meanings(ImageFormat::from_u32, |format| opcodes::format(format).ok().flatten()),
});

/// The first enumerant of a table that has this meaning.
fn meaning<E: Copy, M: PartialEq>(table: &[(E, M)], wanted: M) -> Option<E> {
    table.iter().find(|(_, meaning)| *meaning == wanted).map(|(enumerant, _)| *enumerant)
}

/// The first opcode of a table that does `op` on this type.
fn opcode<E: Copy>(table: &[(E, (Pure, Class))], op: Pure, scalar: ir::Scalar) -> Option<E> {
    table.iter().find(|(_, (pure, class))| *pure == op && class.holds(scalar)).map(|(opcode, _)| *opcode)
}

struct Exporter<'p> {
    program: &'p Program,
    out: Writer,
    values: IdMap<Value, Id>,
    globals: FxHashMap<Global, globals::Home>,
    builtins: FxHashMap<Builtin, Id>,
    /// The functions that have been called, and those of them that are not written yet.
    funcs: FxHashMap<Func, Id>,
    unwritten: Vec<Func>,
    flow: flow::Flow,
    /// Whether the instruction at hand is `precise`.
    precise: bool,
    demotes: bool,
    /// Whether invocations can order their accesses, and so see each other's writes.
    synchronises: bool,
}

pub fn module(program: &Program, options: &ExportOptions) -> Result<Vec<u32>> {
    let model = match program.stage {
        Stage::Vertex => ExecutionModel::Vertex,
        Stage::Fragment => ExecutionModel::Fragment,
        Stage::Compute => ExecutionModel::GLCompute,
        stage => return Err(unsupported!("writing a {stage} program as SPIR-V")),
    };
    let ops = || program.all_insts().map(|inst| program[inst].op);
    let mut exporter = Exporter {
        program,
        out: Writer::new(),
        values: IdMap::default(),
        globals: FxHashMap::default(),
        builtins: FxHashMap::default(),
        funcs: FxHashMap::default(),
        unwritten: Vec::new(),
        flow: flow::Flow::default(),
        precise: false,
        demotes: ops().any(|op| op == ir::Op::Demote),
        synchronises: ops()
            .any(|op| op != ir::Op::Demote && matches!(op.info().effect, Effect::Fence | Effect::Atomic)),
    };
    if program.stage == Stage::Fragment {
        exporter.out.mode(ExecutionMode::OriginUpperLeft, &[]);
    } else if program.stage == Stage::Compute {
        exporter.out.mode(ExecutionMode::LocalSize, &program.workgroup_size);
    }
    if (options.maximal_reconvergence || program.maximal_reconvergence) && relies_on_reconvergence(program) {
        exporter.out.extension("SPV_KHR_maximal_reconvergence");
        exporter.out.mode(ExecutionMode::MaximallyReconvergesKHR, &[]);
    }
    exporter.declare_globals()?;
    let entry = exporter.func_id(program.entry);
    while let Some(func) = exporter.unwritten.pop() {
        exporter.function(func)?;
    }
    exporter.out.finish(model, entry, &program[program.entry].name)
}

/// Whether lanes may part or be helpers, and something can tell: a subgroup or quad operation, or an access on
/// the way out of a loop whose handle is uniform only in each turn. Without the extension Vulkan promises neither
/// where lanes meet again, nor that helpers take part.
fn relies_on_reconvergence(program: &Program) -> bool {
    let insts = || program.all_insts().map(|inst| &program[inst]);
    let divergence = Divergence::new(program);
    let parts_lanes = |data: &InstData| {
        matches!(data.op, ir::Op::If | ir::Op::Switch)
            && data.uses().next().is_some_and(|selector| !divergence.is_uniform(selector))
    };
    let crosses_lanes = |data: &InstData| {
        let is_derivative = meaning(&TABLES.derivatives, &[data.op]).is_some();
        matches!(data.op.info().effect, Effect::Lanes | Effect::Subgroup) && !is_derivative
    };
    let has_helpers = program.stage == Stage::Fragment && insts().any(|data| data.op.spans_subgroup());
    has_helpers
        || (insts().any(parts_lanes) && (insts().any(crosses_lanes) || !program.exposed_exits().is_empty()))
}

impl Exporter<'_> {
    /// Writes an instruction that is neither control flow nor a terminator.
    fn instruction(&mut self, inst: Inst) -> Result<()> {
        let program = self.program;
        let data = &program[inst];
        self.precise = data.precise;
        let result = self.operation(data).map_err(|error| {
            error.at(|| {
                let text = ir::text::Listing::new(program).inst(inst).to_string();
                match program.source_of(inst) {
                    Some((file, line, _)) => format!("{file}:{line}, `{text}`"),
                    None => format!("`{text}`"),
                }
            })
        })?;
        self.precise = false;
        if let (Some(&value), Some(result)) = (data.results.first(), result) {
            self.define(value, result.id);
        }
        Ok(())
    }

    /// It has no wildcard, so that a new operation cannot be forgotten.
    fn operation(&mut self, data: &InstData) -> Result<Option<Typed>> {
        use ir::Op::*;
        let ty = data.results.first().map_or(Type::U32, |&result| self.program[result].ty);
        match data.op {
            Pure(_) | Select | Convert | Bitcast | Vector | Extract => self.arithmetic(data, ty).map(Some),
            Builtin | Input | LoadOutput | StoreOutput => self.interface_access(data, ty),
            Load | Store | BufferSize | Atomic | AtomicExchange | AtomicLoad => self.memory_access(data, ty),
            Barrier | SubgroupBarrier | MemoryBarrier => {
                self.barrier(data.op);
                Ok(None)
            }
            // What the memory still holds is one of the things that poison allows.
            Forget => Ok(None),
            Sample | Gather | QueryLod | Fetch | ImageLoad | ImageStore | ImageAtomic
            | ImageAtomicExchange | Size | Levels | Samples => self.image_access(data, ty),
            Elect | All | Any | AllEqual | Ballot | InverseBallot | BallotBit | BallotCount
            | BallotCountInclusive | BallotCountExclusive | BallotLsb | BallotMsb | ReadFirst | Broadcast
            | Shuffle | ShuffleXor | ShuffleUp | ShuffleDown | Rotate | Reduce | InclusiveScan
            | ExclusiveScan | QuadBroadcast | QuadSwap | QuadAll | QuadAny | Ddx | Ddy | DdxFine
            | DdyFine | DdxCoarse | DdyCoarse => self.lane_operation(data, ty).map(Some),
            Demote => {
                self.require_demotion();
                self.out.code(Op::DemoteToHelperInvocation, &[]);
                Ok(None)
            }
            LoadConvertedInput | LoadConvertedOutput | ReadPayload | ReadPayloadLanes | Attach
            | SparseLoad | FragmentMask | SamplesIdentical | ChannelOrder | If | Loop | Switch | Block
            | Call | Jump | Return | Terminate | Unreachable => Err(refusal(data, "")),
        }
    }

    fn define(&mut self, value: Value, id: Id) {
        self.values[value] = id;
        if let Some(name) = &self.program[value].name {
            self.out.name(id, name);
        }
    }

    /// The value in a role that the instruction may lack.
    fn optional(&mut self, data: &InstData, role: Role) -> Option<Typed> {
        data.value(role).map(|value| self.value(value))
    }

    fn required(&mut self, data: &InstData, role: Role) -> Result<Typed> {
        self.optional(data, role).ok_or_else(|| refusal(data, &format!(" without a {role}")))
    }
}

/// Refuses an operation, or with `how` one form of it.
fn refusal(data: &InstData, how: &str) -> crate::Error {
    unsupported!("writing `{}`{how} as SPIR-V", data.op.name())
}
