//! A compiled program: a flat list of steps, and the tables that they refer to.
//!
//! There are few kinds of step. The compiler builds every other operation, and every check, out of them.
//!
//! Control flow is *parking*: a branch or a jump takes lanes out of the active mask and adds them to a *lot*,
//! and a later step resumes that lot. An invocation ends by not being parked.
//! Lanes reconverge exactly where the program's structure says.

use lanesim_ir::meaning::Undefined;
use lanesim_ir::{Inst, Pure, Scalar, Shape, Type, Value};
use smallvec::SmallVec;

use crate::machine::{Combiner, Combining, Kernel, Link};
use crate::rows::RowId;
use crate::{Column, Destination, Phase, Resource, Rule};

/// Where lanes wait for a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lot(pub usize);

/// A place in the code: a label's number until the code is linked, then a step's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(pub usize);

/// The lanes that work together in a cross-lane step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cluster {
    Subgroup,
    /// That many aligned lanes.
    Of(usize),
}

pub(crate) const QUAD: Cluster = Cluster::Of(4);

/// Which of a cluster's active lanes go into a lane's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Span {
    All,
    Inclusive,
    Exclusive,
}

/// One step. It reads `inputs` and writes `outputs`, which are different rows except in a jump.
pub(crate) struct Step {
    pub kind: Kind,
    pub inputs: SmallVec<RowId, 4>,
    pub outputs: SmallVec<RowId, 4>,
    /// What it was compiled from.
    pub inst: Inst,
    /// [`Kind::cost`], once the code is linked.
    pub cost: u32,
}

/// What a step does. Where the inputs are not obvious they are listed in brackets.
pub(crate) enum Kind {
    /// An operation from the table.
    Arithmetic {
        kernel: Kernel,
        undefined: Option<Undefined>,
    },
    /// \[first value, every other row that it reads] Applies each link, with its operand, to the running value.
    Chain(Vec<(Link, RowId)>),
    /// A function of two bits: bit `a + 2b` of this table.
    Logic(u8),
    /// \[condition, if true, if false]
    Select,
    /// \[operands, result] Moves a float result within the error that is allowed it.
    Jitter(Box<Inexact>),

    /// \[condition] Parks the lanes where it is not `stay_if`, and goes to `skip` if that leaves none.
    Branch {
        stay_if: bool,
        others: Lot,
        skip: Label,
        /// Whether the step at `skip` resumes `others`, and so may be passed over if no lane stays.
        rejoins: bool,
    },
    /// Gives the inputs to the outputs, and parks every active lane.
    Jump(Box<Jump>),
    /// Activates a lot's lanes, or goes to `skip` if it has none.
    Resume {
        lot: Lot,
        skip: Label,
    },
    /// \[the loop's parameters] Starts a loop's next turn if any lane waits for one.
    Repeat(Box<Repeat>),
    /// Gone once the code is linked.
    Label(Label),
    /// Makes the active invocations helpers, whose outputs are dropped.
    Demote,
    IsHelper,
    /// \[condition, number to report] Faults where the condition holds, or either is poison.
    Forbid(Rule),
    /// \[index, limit] Faults where the index is not below the limit, or either is poison.
    Below(Rule),
    /// Faults unless each workgroup is wholly active or wholly inactive.
    Barrier,

    /// True in each subgroup's lowest active lane.
    Elect,
    /// Whether the input holds in any active lane of the cluster.
    Any(Cluster),
    Ballot,
    /// The value in the cluster's lowest active lane.
    First(Cluster),
    /// \[lane in the subgroup, words...]
    Shuffle,
    /// The float in one lane of the quad minus that in another. Each is `lane & keep | set`, and `set` is 0 for
    /// the second.
    Difference {
        keep: usize,
        set: usize,
    },
    Combine {
        kernel: Combiner,
        identity: u64,
        cluster: Cluster,
        span: Span,
    },

    /// \[item] The item's entry in one of [`Code::tables`].
    Lookup(usize),
    /// \[item, byte offset] Gives consecutive words or, if `bytes` is less than 4, one narrower scalar.
    Load(Transfer),
    /// \[item, byte offset, values...]
    Store(Transfer),
    /// \[item, byte offset, value's words, expected value's words if any]
    Atomic(Box<Atomic>),
    /// Makes the active lanes' copies of one of [`Code::locals`] poison.
    Forget(usize),
    /// \[item, byte offset, values written...] Looks for races, and gives the lanes whose access has one.
    Watch(Transfer, Touch),
    /// Tells the race tracker that the active lanes' accesses so far are ordered before later ones.
    Order(Scope),
    /// \[item, level, x, y, z] from one of [`Code::resources`].
    Fetch(usize),
    /// The inputs are those of [`SampleInput`].
    Sample(Box<Sampling>),

    /// \[condition, if any] Counts the active lanes in which it holds towards one of [`Code::segments`].
    Tally(usize),
    /// \[the values' rows or, after a write, item and byte offset]
    Observe(Box<Observation>),
}

impl Kind {
    /// What it takes from the step limit for each block of lanes. That is roughly its time, so that the limit stops
    /// a loop of samples as soon as one of additions.
    pub fn cost(&self) -> u32 {
        match self {
            Self::Chain(links) => links.len() as u32,
            Self::Jump(jump) => jump.dead.len() as u32,
            Self::Select | Self::Below(_) | Self::Tally(_) => 2,
            Self::Arithmetic { .. } | Self::Ballot | Self::First(_) | Self::Difference { .. } => 6,
            Self::Load(transfer) | Self::Store(transfer) => 12 * transfer.parts,
            Self::Shuffle | Self::Combine { .. } | Self::Lookup(_) | Self::Observe(_) => 12,
            Self::Watch(transfer, _) => 100 * transfer.parts,
            Self::Sample(_) | Self::Fetch(_) | Self::Order(_) => 100,
            Self::Atomic(_) => 200,
            _ => 0,
        }
    }
}

pub(crate) struct Jump {
    pub lot: Lot,
    /// Whether the outputs hold nothing of value while the lot is empty, so that whole rows may be written.
    pub fresh: bool,
    /// For each input, whether it is dead afterwards, so that its storage may be taken.
    pub dead: Vec<bool>,
}

pub(crate) struct Repeat {
    pub lot: Lot,
    pub head: Label,
    /// Which of the program's loops it is.
    pub index: usize,
    /// Whether a turn depends on nothing but the loop's parameters and its lanes.
    pub closed: bool,
    pub packable: Option<Packable>,
}

/// What must move with the lanes of a loop whose steps cannot tell where a lane sits.
pub(crate) struct Packable {
    /// The rows that it shares with the code around it, and whether it writes each.
    pub rows: Vec<(RowId, bool)>,
    /// The lots outside it that it parks lanes in.
    pub exits: Vec<Lot>,
    /// How many of its steps work on every lane of a block.
    pub steps: usize,
    pub stores: bool,
}

/// A floating-point operation whose result may be rearranged or rounded otherwise.
pub(crate) struct Inexact {
    /// `None` for a reduction or a scan, whose one operand bounds the size of its partial results.
    pub op: Option<Pure>,
    pub scalar: Scalar,
}

/// Which memory a step accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MemoryId {
    /// One of [`Code::resources`].
    Resource(usize),
    /// One of [`Code::locals`]. It has one item, in which the copies of a batch follow each other.
    Local(usize),
    /// It has an item for each of [`Code::columns`], with a word for each invocation.
    Inputs,
    /// Likewise for [`Code::outputs`].
    Outputs,
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub memory: MemoryId,
    /// The bytes in a unit of the offset row, which counts no further than `most`.
    pub scale: u32,
    pub most: u32,
    /// Added to the byte offset.
    pub offset: u32,
    /// The bytes from one part to the next.
    pub stride: u32,
    /// The size of each row's part.
    pub bytes: u32,
    /// How many parts there are.
    pub parts: u32,
    /// Whether each part is an aligned word.
    pub whole_words: bool,
    /// Whether it happens in helper lanes too.
    pub helpers: bool,
}

impl Transfer {
    /// Where a part starts in a lane whose offset row holds `offset`.
    #[inline(always)]
    pub fn byte(&self, offset: u32, part: usize) -> usize {
        offset.min(self.most) as usize * self.scale as usize
            + self.offset as usize
            + part * self.stride as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    Read,
    Write,
    Atomic,
    AtomicRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Invocation,
    Subgroup,
    Workgroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Update {
    Combine(Pure),
    Exchange,
    CompareExchange,
    Load,
}

impl Update {
    /// Whether any number of these leave the same value in whatever order they happen.
    pub fn commutes(self, scalar: Scalar) -> bool {
        matches!(self, Self::Combine(op) if !scalar.is_float() || matches!(op, Pure::Min | Pure::Max))
    }
}

pub(crate) struct Atomic {
    pub transfer: Transfer,
    pub update: Update,
    pub scalar: Scalar,
    pub combine: Combining,
    /// Whether nothing uses its result.
    pub is_blind: bool,
}

/// The position of each input of [`Kind::Sample`]. Those that an access lacks are constants.
#[derive(Clone, Copy)]
pub(crate) enum SampleInput {
    Texture,
    Sampler,
    Layer,
    Lod,
    Bias,
    MinLod,
    Reference,
    /// This and the following take three rows each.
    Position,
    Offset = 10,
    Ddx = 13,
    Ddy = 16,
}

impl SampleInput {
    pub const COUNT: usize = Self::Ddy as usize + 3;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SampleResult {
    Filtered,
    /// This channel of four texels.
    Gathered(usize),
    Lod,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sampling {
    /// Indices into [`Code::resources`].
    pub texture: usize,
    pub sampler: usize,
    pub shape: Shape,
    pub result: SampleResult,
    pub gradients: bool,
    pub compares: bool,
    pub integer: bool,
}

pub(crate) struct Observation {
    pub phase: Phase,
    pub values: Vec<(Value, Type)>,
    pub written: Option<Transfer>,
}

/// What a row that no step writes holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Word(u32),
    Bit(bool),
    PoisonWord,
    PoisonBit,
    SubgroupSize,
    NumSubgroups,
    NumWorkgroups(usize),
    /// The length of one of [`Code::resources`].
    Length(usize),
    /// How many items it has.
    Items(usize),
    Lane,
    SubgroupId,
    LocalIndex,
    LocalId(usize),
    /// A word of the set of lanes whose number is below this one's, up to it, or below the subgroup size.
    LanesBelow(usize),
    LanesUpTo(usize),
    AllLanes(usize),
    /// The place of the lane, or of its workgroup, in the batch, times this.
    LaneInBatch(u32),
    GroupInBatch(u32),
    /// Where the lane's first word is in interleaved copies of this many bytes.
    Interleaved(u32),
    WorkgroupId(usize),
    /// Where the invocation's word is in an input or an output.
    InvocationOffset,
}

/// What a table says of each item of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Property {
    Bytes,
    Size(usize),
    Samples,
    Levels,
    ChannelOrder,
    Holes,
}

/// A resource that the code uses.
pub(crate) struct Use {
    pub resource: Resource,
    /// A declaration of it.
    pub name: String,
    /// The fewest items that it may have.
    pub items: u32,
    pub written: bool,
}

/// Who has a copy of some local memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Copies {
    Workgroups,
    Invocations,
    /// As `Invocations`, but the copies of a block lie word by word, so that lanes at one index are neighbours.
    Interleaved,
    /// Nothing writes it.
    One,
}

/// A variable in workgroup or private memory.
pub(crate) struct Local {
    pub copies: Copies,
    /// The size of a copy.
    pub words: usize,
    pub initial: Option<Vec<u32>>,
}

/// Instructions that always run together.
#[derive(Default)]
pub(crate) struct Segment {
    pub insts: Vec<Inst>,
    pub samples: u64,
    pub starts_turn: bool,
}

/// A compiled program.
#[derive(Default)]
pub(crate) struct Code {
    pub steps: Vec<Step>,
    /// For each physical row, whether it holds bits.
    pub rows: Vec<bool>,
    /// What the first rows hold.
    pub presets: Vec<Preset>,
    pub lots: usize,
    pub loops: usize,
    pub resources: Vec<Use>,
    pub tables: Vec<(usize, Property)>,
    pub locals: Vec<Local>,
    pub columns: Vec<Column>,
    /// The output slots.
    pub outputs: Vec<u32>,
    pub segments: Vec<Segment>,
    /// Whether the result depends on the order in which workgroups reach atomics.
    pub ordered: bool,
}

impl Code {
    /// What an item of some memory is to the host.
    pub fn destination(&self, memory: MemoryId, item: u32) -> Option<Destination> {
        match memory {
            MemoryId::Resource(index) => Some(Destination::Item(self.resources[index].resource, item)),
            MemoryId::Outputs => self.outputs.get(item as usize).copied().map(Destination::Output),
            MemoryId::Local(_) | MemoryId::Inputs => None,
        }
    }
}
