//! The rows of every operation that is not plain arithmetic.
//!
//! A row is `Variant "name" (required; optional) rest -> result, effect;`.

use super::{Effect, Gives, OpInfo, Param, Pure, Role, Takes};
use crate::{Scalar, Type};

const BOOL: Type = Type::BOOL;
const U32: Type = Type::U32;
const F32: Type = Type::F32;
const BALLOT: Type = Type::BALLOT;

macro_rules! operations {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident $name:literal
        ($($role:ident: $takes:expr),* $(; $($optional_role:ident: $optional_takes:expr),+)?) $(.. $rest:ident)?
        -> $gives:expr, $effect:ident;
    )+) => {
        /// An operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            /// Arithmetic, done to each component in each lane.
            Pure(Pure),
            $($(#[doc = $doc])+ $variant),+
        }

        impl Op {
            pub(super) const OTHERS: &'static [Self] = &[$(Self::$variant),+];

            /// Its row of the table.
            #[inline]
            pub fn info(self) -> &'static OpInfo {
                match self {
                    Self::Pure(op) => op.info(),
                    $(Self::$variant => &const { OpInfo {
                        name: $name,
                        doc: concat!($($doc),+),
                        params: &[
                            $(Param { role: Role::$role, optional: false, takes: { use Takes::*; $takes } },)*
                            $($(Param {
                                role: Role::$optional_role,
                                optional: true,
                                takes: { use Takes::*; $optional_takes },
                            },)+)?
                        ],
                        effect: Effect::$effect,
                        rest: operations!(@rest $($rest)?),
                        gives: { use Gives::*; $gives },
                    } }),+
                }
            }
        }
    };
    (@rest) => { None };
    (@rest $rest:ident) => { Some(Takes::$rest) };
}

operations! {
    /// The second operand where the condition holds, else the third. Poison in the other does not spread.
    Select "select" (Condition: Each(Scalar::Bool), Argument: GenericEach, Argument: GenericEach) -> Generic, None;
    /// Converts between number types: integers wrap, floats round to nearest even, and a float becomes an
    /// integer by truncation, which faults if it does not fit.
    Convert "convert" (Value: Anything) -> Declared, None;
    /// Reads the bits as another type of the same size; lower components hold lower bits.
    Bitcast "bitcast" (Value: Anything) -> Declared, None;
    /// Joins scalars and vectors into a vector.
    Vector "vec" () ..Anything -> Special, None;
    /// Picks components of a vector by number.
    Extract "extract" (Value: Anything) ..Number -> Special, None;

    /// Reads a built-in.
    Builtin "builtin" (Builtin: Builtin) -> Special, Invocation;
    /// Reads an input, from `component` on.
    Input "input" (Resource: Input; Component: Number) -> Declared, Invocation;
    /// Reads back what this invocation has stored to an output.
    LoadOutput "load_output" (Resource: Output; Component: Number, High: Number) -> Declared, Read;
    /// Writes an output from `component` on. `mask` has a bit for each component of the value that is
    /// written. With `high: 1`, 16-bit values go to the upper halves of their slots.
    StoreOutput "store_output" (Resource: Output, Value: Anything; Component: Number, Mask: Number, High: Number)
        -> Nothing, Write;
    /// Reads a packed framebuffer pixel from a `u32` input, and unpacks it as the low two bits of a uniform
    /// buffer's first word say: RGBA8, BGRA8, RGB10A2 or RGBA4.
    LoadConvertedInput "load_converted_input" (Resource: Input, Conversion: UniformBuffer)
        -> Exactly(Scalar::F32.times(4)), Invocation;
    /// Likewise, for the pixel that this invocation has stored to an output.
    LoadConvertedOutput "load_converted_output" (Resource: Output, Conversion: UniformBuffer)
        -> Exactly(Scalar::F32.times(4)), Read;

    /// Reads a kernel's thread payload at a byte of the register file: one byte, or one for each SIMD width.
    /// Faults if it is misaligned or straddles two registers.
    ReadPayload "read_payload" () ..Number -> Declared, None;
    /// As `read_payload`, but each lane reads the scalar after that of the lane before.
    ReadPayloadLanes "read_payload_lanes" () ..Number -> Declared, Invocation;
    /// Has later accesses to a kernel argument go through this pointer or handle. Faults if it is another's.
    Attach "attach" (Resource: KernelArgument, Value: Integer) -> Nothing, Fence;

    /// Reads memory.
    Load "load" (Place: Place) -> Declared, Read;
    /// Writes memory.
    Store "store" (Place: Place, Value: Generic) -> Nothing, Write;
    /// Makes this invocation's copy of private memory poison again, as on entry to a function.
    Forget "forget" (Resource: Private) -> Nothing, Write;
    /// The size of a storage buffer in bytes.
    BufferSize "buffer_size" (Resource: StorageBuffer) -> Exactly(U32), Read;
    /// Combines a value into memory, and gives what was there.
    Atomic "atomic" (Combiner: Combiner, Place: Place, Value: Generic) -> Generic, Atomic;
    /// Replaces what is in memory, and gives it. With `expected`, replaces it only if it equals that.
    AtomicExchange "atomic_exchange" (Place: Place, Value: Generic; Expected: Generic) -> Generic, Atomic;
    /// Reads memory that other invocations update atomically.
    AtomicLoad "atomic_load" (Place: Place) -> Declared, Atomic;
    /// Waits for the whole workgroup, and orders its memory accesses. Faults if only some of it arrives.
    Barrier "barrier" () -> Nothing, Fence;
    /// Orders the memory accesses of the subgroup's active lanes.
    SubgroupBarrier "subgroup_barrier" () -> Nothing, Fence;
    /// Orders this invocation's own memory accesses, without waiting.
    MemoryBarrier "memory_barrier" () -> Nothing, Fence;

    /// Filters a texture. The level of detail is `lod`, or comes from `ddx` and `ddy`, or from the quad;
    /// `bias` goes with either of the last two. With `reference`, filters a depth comparison.
    Sample "sample" (Resource: Texture, Sampler: Sampler, Coordinate: Coordinate;
        Lod: Exactly(F32), Bias: Exactly(F32), Ddx: Position, Ddy: Position, MinLod: Exactly(F32),
        Offset: TexelOffset, Reference: Exactly(F32)) -> Texel, Read;
    /// One `component` of each of the four base-level texels that a linear filter would weigh, or their
    /// comparisons with `reference`.
    Gather "gather" (Resource: Texture, Sampler: Sampler, Coordinate: Coordinate;
        Component: Number, Offset: TexelOffset, Reference: Exactly(F32)) -> Texel, Read;
    /// The mip level that a sample would use, and its level of detail before clamping.
    QueryLod "query_lod" (Resource: Texture, Sampler: Sampler, Coordinate: Position; Ddx: Position, Ddy: Position)
        -> Exactly(Scalar::F32.times(2)), Read;
    /// Reads one texel of a texture.
    Fetch "fetch" (Resource: Texture, Coordinate: TexelCoordinate; Lod: Integer, Sample: Integer, Offset: TexelOffset)
        -> Texel, Read;
    /// Reads one texel of a storage image.
    ImageLoad "image_load" (Resource: Image, Coordinate: TexelCoordinate; Sample: Integer) -> Texel, Read;
    /// Reads one texel, and gives a fifth component: 1 if the texel has memory, else 0 with poison in the rest.
    SparseLoad "sparse_load" (Resource: TextureOrImage, Coordinate: TexelCoordinate; Lod: Integer, Sample: Integer)
        -> Special, Read;
    /// Four bits for each sample of a texel: the lowest sample with the same colour. Poison beyond 8 samples.
    FragmentMask "fragment_mask" (Resource: TextureOrImage, Coordinate: TexelCoordinate) -> Exactly(U32), Read;
    /// Whether a texel's `fragment_mask` is 0, so that all its samples have one colour.
    SamplesIdentical "samples_identical" (Resource: TextureOrImage, Coordinate: TexelCoordinate)
        -> Exactly(BOOL), Read;
    /// Writes one texel of a storage image.
    ImageStore "image_store" (Resource: Image, Coordinate: TexelCoordinate, Value: Texel; Sample: Integer)
        -> Nothing, Write;
    /// As `atomic`, on a texel's first channel.
    ImageAtomic "image_atomic" (Combiner: Combiner, Resource: Image, Coordinate: TexelCoordinate, Value: Channel;
        Sample: Integer) -> Channel, Atomic;
    /// As `atomic_exchange`, on a texel's first channel.
    ImageAtomicExchange "image_atomic_exchange" (Resource: Image, Coordinate: TexelCoordinate, Value: Channel;
        Expected: Channel, Sample: Integer) -> Channel, Atomic;
    /// The size of a texture's level or of an image, then its number of layers.
    Size "size" (Resource: TextureOrImage; Lod: Integer) -> Special, Read;
    /// The number of mip levels.
    Levels "levels" (Resource: TextureOrImage) -> Exactly(U32), Read;
    /// The number of samples in a texel.
    Samples "samples" (Resource: TextureOrImage) -> Exactly(U32), Read;
    /// In a kernel, the order of an image's channels as OpenCL numbers it: `0x10b5` for RGBA, `0x10b6` for BGRA.
    ChannelOrder "channel_order" (Resource: TextureOrImage) -> Exactly(U32), Read;

    /// True in the lowest active lane alone.
    Elect "elect" () -> Exactly(BOOL), Lanes;
    /// Whether the condition holds in every active lane.
    All "all" (Value: Exactly(BOOL)) -> Exactly(BOOL), Subgroup;
    /// Whether it holds in any.
    Any "any" (Value: Exactly(BOOL)) -> Exactly(BOOL), Subgroup;
    /// Whether every active lane's value is `eq` to the first one's.
    AllEqual "all_equal" (Value: Generic) -> Exactly(BOOL), Subgroup;
    /// A bit for each active lane in which the condition holds.
    Ballot "ballot" (Value: Exactly(BOOL)) -> Exactly(BALLOT), Subgroup;
    /// This lane's bit of a ballot, which must be uniform.
    InverseBallot "inverse_ballot" (Value: Exactly(BALLOT)) -> Exactly(BOOL), Lanes;
    /// A lane's bit of a ballot; poison beyond the subgroup.
    BallotBit "ballot_bit" (Value: Exactly(BALLOT), Lane: Exactly(U32)) -> Exactly(BOOL), None;
    /// How many of a ballot's bits are set, below the subgroup size.
    BallotCount "ballot_count" (Value: Exactly(BALLOT)) -> Exactly(U32), None;
    /// How many are set up to and including this lane's.
    BallotCountInclusive "ballot_count_inclusive" (Value: Exactly(BALLOT)) -> Exactly(U32), Invocation;
    /// How many are set below this lane's.
    BallotCountExclusive "ballot_count_exclusive" (Value: Exactly(BALLOT)) -> Exactly(U32), Invocation;
    /// The lowest set bit below the subgroup size; poison if there is none.
    BallotLsb "ballot_lsb" (Value: Exactly(BALLOT)) -> Exactly(U32), None;
    /// The highest; poison if there is none.
    BallotMsb "ballot_msb" (Value: Exactly(BALLOT)) -> Exactly(U32), None;
    /// The lowest active lane's value.
    ReadFirst "read_first_invocation" (Value: Generic) -> Generic, Subgroup;
    /// The value in one lane, whose number must be uniform. As with every shuffle, an inactive lane gives poison.
    Broadcast "broadcast" (Value: Generic, Lane: Exactly(U32)) -> Generic, Subgroup;
    /// The value in the lane that each lane names.
    Shuffle "shuffle" (Value: Generic, Lane: Exactly(U32)) -> Generic, Lanes;
    /// The value in lane `lane ^ n`.
    ShuffleXor "shuffle_xor" (Value: Generic, Lane: Exactly(U32)) -> Generic, Lanes;
    /// The value in lane `lane - n`.
    ShuffleUp "shuffle_up" (Value: Generic, Lane: Exactly(U32)) -> Generic, Lanes;
    /// The value in lane `lane + n`.
    ShuffleDown "shuffle_down" (Value: Generic, Lane: Exactly(U32)) -> Generic, Lanes;
    /// The value in lane `lane + n`, wrapping within the subgroup or the cluster; `n` must be uniform.
    Rotate "rotate" (Value: Generic, Lane: Exactly(U32); Cluster: Number) -> Generic, Lanes;
    /// Combines the values of the active lanes of the subgroup or the cluster.
    Reduce "reduce" (Combiner: Combiner, Value: Generic; Cluster: Number) -> Generic, Subgroup;
    /// Combines those of the active lanes up to and including this one.
    InclusiveScan "inclusive_scan" (Combiner: Combiner, Value: Generic) -> Generic, Lanes;
    /// Combines those of the active lanes below this one.
    ExclusiveScan "exclusive_scan" (Combiner: Combiner, Value: Generic) -> Generic, Lanes;
    /// The value in one lane of the quad, whose number must be uniform in the quad.
    QuadBroadcast "quad_broadcast" (Value: Generic, Lane: Exactly(U32)) -> Generic, Lanes;
    /// The value in the quad's other column (0), other row (1) or opposite corner (2).
    QuadSwap "quad_swap" (Value: Generic, Lane: Number) -> Generic, Lanes;
    /// Whether the condition holds in every active lane of the quad.
    QuadAll "quad_all" (Value: Exactly(BOOL)) -> Exactly(BOOL), Lanes;
    /// Whether it holds in any.
    QuadAny "quad_any" (Value: Exactly(BOOL)) -> Exactly(BOOL), Lanes;
    /// The derivative in x that implicit LOD uses. As with every derivative, a split quad gives poison.
    Ddx "ddx" (Value: Generic) -> Generic, Lanes;
    /// The derivative in y that implicit LOD uses.
    Ddy "ddy" (Value: Generic) -> Generic, Lanes;
    /// Right minus left, in this lane's row.
    DdxFine "ddx_fine" (Value: Generic) -> Generic, Lanes;
    /// Bottom minus top, in this lane's column.
    DdyFine "ddy_fine" (Value: Generic) -> Generic, Lanes;
    /// Right minus left, in the quad's top row.
    DdxCoarse "ddx_coarse" (Value: Generic) -> Generic, Lanes;
    /// Bottom minus top, in the quad's left column.
    DdyCoarse "ddy_coarse" (Value: Generic) -> Generic, Lanes;
    /// Makes this lane a helper: it runs on, but its stores and outputs are dropped.
    Demote "demote" () -> Nothing, Fence;

    /// Runs its first region in the lanes where the condition holds, then its second in the others.
    If "if" (Condition: Exactly(BOOL)) -> Special, Control;
    /// Runs its body, then its continuing region if it has one, until every lane has left.
    Loop "loop" () ..Anything -> Special, Control;
    /// Runs each case, in order, in the lanes that select it or fall into it.
    Switch "switch" (Value: Integer) ..Anything -> Special, Control;
    /// Runs its region once. It exists to be broken out of.
    Block "block" () -> Special, Control;
    /// Runs a function.
    Call "call" (Callee: Func) ..Anything -> Special, Control;
    /// Takes its lanes and its arguments to a target: `yield`, `break`, `continue` or `fallthrough`.
    Jump "jump" (Target: Target) ..Anything -> Nothing, Terminator;
    /// Leaves the function with its results.
    Return "return" () ..Anything -> Nothing, Terminator;
    /// Ends a fragment invocation and drops its outputs. Its earlier stores stand.
    Terminate "terminate" () -> Nothing, Terminator;
    /// Faults.
    Unreachable "unreachable" () -> Nothing, Terminator;
}
