//! Compiles a program to steps.
//!
//! Each value becomes virtual rows, one for each 32-bit word or `bool` in it, so building and taking apart
//! vectors costs nothing. Calls are inlined. The device's rules become explicit checks. Chains of steps are
//! then joined, and the rows are given storage by their lifetimes.

mod allocate;
mod control;
mod emit;
mod facts;
mod flatten;
mod fuse;
mod handles;
mod images;
mod kernel;
mod loose;
mod memory;
mod opencl;
mod subgroup;
mod texels;
mod values;

use lanesim_ir::{
    Device, Effect, Global, IdMap, Inst, Op, Program, Region, Target, Value, VerifyError, verify,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::facts::Facts;
use crate::code::{Code, Kind, Label, Observation, Preset, Scope};
use crate::rows::RowId;
use crate::{Column, Phase, Resource, limits};

/// What to compile into a program. Anything left out costs nothing when it runs.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The rules that it runs under.
    pub device: Device,
    /// Count instructions, and note which ran.
    pub counters: bool,
    /// Look for data races.
    pub races: bool,
    /// Show each instruction to an [`Observer`](crate::Observer).
    pub trace: bool,
    /// Let [`Settings::jitter`](crate::Settings::jitter) move inexact results.
    pub jitter: bool,
    /// Where a handle must be uniform and is not, do as hardware does and use the first lane's, with no fault.
    pub first_handle_wins: bool,
    /// Fold, fuse and drop nothing. This changes no result, and exists to test that.
    pub unoptimized: bool,
}

/// A program that is ready to run on any inputs, at any subgroup size.
pub struct Executable {
    program: Program,
    options: Options,
    pub(crate) code: Code,
}

impl Executable {
    /// Verifies and compiles a program.
    pub fn new(program: &Program, options: Options) -> Result<Self, VerifyError> {
        verify(program)?;
        let executable = Self::compile(program, options);
        if executable.code.rows.len() - executable.code.presets.len() > limits::LIVE_WORDS {
            let message =
                format!("the program holds more than {} words in values at once", limits::LIVE_WORDS);
            return Err(VerifyError { message, inst: None, global: None });
        }
        Ok(executable)
    }

    /// The same program with other options. It has been accepted, so what an observer adds cannot get it refused.
    pub fn with_options(&self, options: Options) -> Self {
        Self::compile(&self.program, options)
    }

    fn compile(program: &Program, options: Options) -> Self {
        let mut compiler = Compiler::new(program, &options);
        compiler.entry_point();
        let Compiler { mut code, rows, .. } = compiler;
        if !options.unoptimized {
            fuse::simplify(&mut code.steps, &rows);
        }
        allocate::finish(&mut code, &rows, !options.unoptimized);
        Self { program: program.clone(), options, code }
    }

    /// The program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// What it was compiled with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The resources that it uses.
    pub fn resources(&self) -> impl Iterator<Item = Resource> {
        self.code.resources.iter().map(|used| used.resource)
    }

    /// The per-invocation inputs that it uses.
    pub fn columns(&self) -> &[Column] {
        &self.code.columns
    }
}

/// The rows of a value, component after component, low word first.
type Words = SmallVec<RowId, 4>;

/// What the compiler knows of a row.
struct Virtual {
    holds_bits: bool,
    preset: Option<Preset>,
    facts: Facts,
}

struct Compiler<'a> {
    program: &'a Program,
    options: &'a Options,
    code: Code,
    rows: Vec<Virtual>,
    presets: FxHashMap<Preset, RowId>,
    values: IdMap<Value, Words>,
    used: IdMap<Value, bool>,
    written: IdMap<Global, bool>,
    /// Whether any access to a global is not of aligned 32-bit scalars.
    irregular: IdMap<Global, bool>,
    /// Each local's index, or the first column of an input.
    placed: IdMap<Global, Option<usize>>,
    resources: FxHashMap<Resource, usize>,
    /// The atomics on resources so far.
    atomics: Vec<memory::SharedAtomic>,
    launch: kernel::Launch,

    /// The instruction being compiled.
    inst: Inst,
    landings: FxHashMap<Target, control::Landing>,
    /// Where each function being inlined returns to.
    returns: Vec<control::Landing>,
    /// Where the code starts that a device which rejoins early runs after its loop, and what waits for that now.
    exits: IdMap<Region, Option<usize>>,
    postponed: Vec<loose::Postponed<'a>>,
    /// The end of the region being compiled.
    region_end: Label,
    labels: usize,
    /// The segment that instructions are being added to.
    segment: Option<usize>,
    /// In an arm of a flattened `if`, the lanes that take it.
    counted_where: Option<RowId>,
    /// How many instructions so far read state that a run changes.
    stateful: u64,
}

impl<'a> Compiler<'a> {
    fn new(program: &'a Program, options: &'a Options) -> Self {
        let mut used = IdMap::default();
        let insts: Vec<Inst> = program.all_insts().collect();
        insts.iter().flat_map(|&inst| program[inst].uses()).for_each(|value| used[value] = true);
        // Most programs are small, and growing these would be much of the time that they take to compile.
        let room = (8 * insts.len()).min(1024);
        let rejoins_early = options.device.early_reconvergence && !program.maximal_reconvergence;
        Self {
            program,
            options,
            code: Code {
                steps: Vec::with_capacity(room),
                outputs: memory::output_slots(program),
                ..Code::default()
            },
            rows: Vec::with_capacity(room),
            presets: FxHashMap::with_capacity_and_hasher(56, Default::default()),
            values: IdMap::default(),
            used,
            written: program.written_globals(),
            irregular: memory::irregular_globals(program),
            placed: IdMap::default(),
            resources: FxHashMap::default(),
            atomics: Vec::new(),
            launch: kernel::Launch::new(program),
            inst: program[program[program.entry].body].insts[0],
            landings: FxHashMap::default(),
            returns: Vec::new(),
            exits: if rejoins_early { program.loop_exits() } else { IdMap::default() },
            postponed: Vec::new(),
            region_end: Label(0),
            labels: 0,
            segment: None,
            counted_where: None,
            stateful: 0,
        }
    }

    fn instruction(&mut self, inst: Inst) {
        let data = &self.program[inst];
        self.inst = inst;
        if !data.op.is_terminator() {
            self.count(inst);
        }
        if matches!(data.op.info().effect, Effect::Control | Effect::Terminator) {
            self.observe(Phase::Issue, data.uses());
            return self.control(inst);
        }
        self.forbid_direct_read(data);
        let result = match data.op {
            Op::Pure(op) => self.arithmetic(data, op),
            Op::Select | Op::Convert | Op::Bitcast | Op::Vector | Op::Extract => self.rearrangement(data),
            Op::Builtin => self.builtin(data),
            Op::ReadPayload | Op::ReadPayloadLanes => self.read_payload(data),
            Op::Attach => self.attach(data),
            Op::Input | Op::LoadOutput | Op::StoreOutput => self.interface_access(data),
            Op::LoadConvertedInput | Op::LoadConvertedOutput => self.load_converted(data),
            Op::Forget | Op::BufferSize => self.memory_query(data),
            Op::Barrier | Op::SubgroupBarrier | Op::MemoryBarrier | Op::Demote => self.fence(data.op),
            _ if data.place().is_some() => self.memory_access(data),
            _ if data.handle().is_some() => self.image_operation(data),
            _ => self.subgroup_operation(data),
        };
        if let Some(&value) = data.results.first() {
            self.values[value] = result;
        }
        self.observe(Phase::Issue, data.uses().chain(data.results.iter().copied()));
    }

    fn fence(&mut self, op: Op) -> Words {
        let scope = match op {
            Op::Barrier => Scope::Workgroup,
            Op::SubgroupBarrier => Scope::Subgroup,
            _ => Scope::Invocation,
        };
        match op {
            Op::Barrier => self.effect(Kind::Barrier, []),
            Op::Demote => self.effect(Kind::Demote, []),
            _ => {}
        }
        if self.options.races && op != Op::Demote {
            self.effect(Kind::Order(scope), []);
        }
        Words::new()
    }

    /// The segment that the active lanes are in, if instructions are being counted.
    fn segment(&mut self) -> Option<&mut crate::code::Segment> {
        if self.options.counters && self.segment.is_none() {
            self.segment = Some(self.code.segments.len());
            self.effect(Kind::Tally(self.code.segments.len()), self.counted_where);
            self.code.segments.push(Default::default());
        }
        self.code.segments.get_mut(self.segment?)
    }

    fn count(&mut self, inst: Inst) {
        let is_sample = matches!(self.program[inst].op, Op::Sample | Op::Gather);
        if let Some(segment) = self.segment() {
            segment.insts.push(inst);
            segment.samples += u64::from(is_sample);
        }
    }

    fn observe(&mut self, phase: Phase, values: impl IntoIterator<Item = Value>) {
        if self.options.trace {
            let values: Vec<_> = values.into_iter().map(|value| (value, self.program[value].ty)).collect();
            let rows: Vec<RowId> = values.iter().flat_map(|&(value, _)| self.words(value)).collect();
            self.effect(Kind::Observe(Box::new(Observation { phase, values, written: None })), rows);
        }
    }
}
