//! Chains: runs of the commonest operations, each of which takes the result of the one before it.
//!
//! Storing a row costs more than computing it. A chain keeps the running value of a *tile* of lanes in registers
//! from its first link to its last, and stores it once. A link's meaning comes from the operation table, and has
//! no domain to leave. An operation that is not listed here is no less right: it takes a step of its own.

use std::marker::PhantomData;

use fearless_simd::{prelude::*, u32x16};
use lanesim_ir::meaning::{self, Convert, Meaning, Operands, Undefined, canonical};
use lanesim_ir::{Pure, Scalar};

use smallvec::SmallVec;

use super::Machine;
use crate::code::Step;
use crate::mask::{Bits, Mask};
use crate::rows::{Blocks, Row, RowId, Rows};
use crate::simd::{Block, VECTOR, VECTORS, has_wide_registers, nonzero_bits};

/// `M` with its two operands exchanged.
struct Swapped<M>(PhantomData<M>);

impl<M: Meaning> Meaning for Swapped<M> {
    const OPERANDS: &'static [Scalar] = M::OPERANDS;
    const RESULT: Scalar = M::RESULT;
    const UNDEFINED: Option<Undefined> = None;

    #[inline(always)]
    fn value([a, b, ..]: Operands) -> u64 {
        M::value([b, a, 0, 0])
    }

    fn is_undefined(_: Operands) -> bool {
        false
    }
}

/// Makes every NaN the same one. Floats need that only when their bits can next be seen.
struct Settle;

impl Meaning for Settle {
    const OPERANDS: &'static [Scalar] = &[Scalar::F32];
    const RESULT: Scalar = Scalar::F32;
    const UNDEFINED: Option<Undefined> = None;

    #[inline(always)]
    fn value([bits, ..]: Operands) -> u64 {
        canonical(Scalar::F32, bits)
    }

    fn is_undefined(_: Operands) -> bool {
        false
    }
}

/// The most links that are joined. Settling NaNs may add to them.
pub(crate) const MOST_LINKS: usize = 24;

/// A link with its operand's row, looked up once for all the tiles.
struct Prepared<'a> {
    /// The link and the form of its operand in one number, so that one jump finds the code for both.
    code: u8,
    blocks: &'a [Block],
}

impl<'a> Prepared<'a> {
    #[inline(always)]
    fn new(link: Link, operand: &'a Row) -> Self {
        Self { code: link.code(operand.is_uniform()), blocks: operand.stored() }
    }
}

/// What a link is applied to.
trait Running {
    fn apply<M: Meaning, const IS_UNIFORM: bool>(&mut self, operand: &[Block]);
}

macro_rules! links {
    (
        table { $($name:ident = $op:ident $host:ident $scalar:ident $(| $swapped:ident)?,)+ }
        others { $($other:ident = $meaning:ty $(| $other_swapped:ident)?,)+ }
    ) => {
        /// An operation on the running value and one more operand, which a link with one operand ignores.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Link { $($name,)+ $($other,)+ }

        impl Link {
            /// The link for an operation, if it has one. A shift's count must be known to be in range.
            pub fn of(op: Pure, scalar: Scalar) -> Option<Self> {
                match (op, scalar) {
                    $((Pure::$op, Scalar::$scalar) => Some(Self::$name),)+
                    _ => None,
                }
            }

            /// The link that does the same with the running value as its second operand.
            pub fn swapped(self) -> Option<Self> {
                match self {
                    $($(Self::$name => Some(Self::$swapped),)?)+
                    $($(Self::$other => Some(Self::$other_swapped),)?)+
                    _ => None,
                }
            }

            /// The type of the running value before it, and after it.
            pub fn types(self) -> (Scalar, Scalar) {
                const fn of<M: Meaning>() -> (Scalar, Scalar) {
                    (M::OPERANDS[0], M::RESULT)
                }
                match self {
                    $(Self::$name => of::<meaning::$op<$host>>(),)+
                    $(Self::$other => of::<$meaning>(),)+
                }
            }

            const fn code(self, is_uniform: bool) -> u8 {
                2 * self as u8 + is_uniform as u8
            }
        }

        impl Prepared<'_> {
            #[inline(always)]
            fn apply(&self, running: &mut impl Running) {
                links!(@match self running $($name meaning::$op<$host>,)+ $($other $meaning,)+)
            }
        }
    };
    (@match $link:ident $running:ident $($name:ident $meaning:ty,)+) => {
        match $link.code {
            $(
                code if code == const { Link::$name.code(true) } => $running.apply::<$meaning, true>($link.blocks),
                code if code == const { Link::$name.code(false) } => $running.apply::<$meaning, false>($link.blocks),
            )+
            _ => {}
        }
    };
}

links! {
    table {
        Add = Add u32 U32 | Add, Sub = Sub u32 U32 | SubFrom, Mul = Mul u32 U32 | Mul,
        And = And u32 U32 | And, Or = Or u32 U32 | Or, Xor = Xor u32 U32 | Xor,
        Shl = Shl u32 U32, Shr = Shr u32 U32, ShrSigned = Shr i32 I32,
        Min = Min u32 U32 | Min, Max = Max u32 U32 | Max,
        MinSigned = Min i32 I32 | MinSigned, MaxSigned = Max i32 I32 | MaxSigned,
        AddFloat = Add f32 F32 | AddFloat, SubFloat = Sub f32 F32 | SubFromFloat, MulFloat = Mul f32 F32 | MulFloat,
        Eq = Eq u32 U32 | Eq, Ne = Ne u32 U32 | Ne,
        Lt = Lt u32 U32 | Gt, Le = Le u32 U32 | Ge, Gt = Gt u32 U32 | Lt, Ge = Ge u32 U32 | Le,
        LtSigned = Lt i32 I32 | GtSigned, LeSigned = Le i32 I32 | GeSigned,
        GtSigned = Gt i32 I32 | LtSigned, GeSigned = Ge i32 I32 | LeSigned,
        LtFloat = Lt f32 F32 | GtFloat, GtFloat = Gt f32 F32 | LtFloat,
    }
    others {
        SubFrom = Swapped<meaning::Sub<u32>> | Sub, SubFromFloat = Swapped<meaning::Sub<f32>> | SubFloat,
        UnsignedToFloat = Convert<u32, f32>, SignedToFloat = Convert<i32, f32>,
        Settle = Settle,
    }
}

/// The running value when every operand is uniform.
impl Running for u32 {
    #[inline(always)]
    fn apply<M: Meaning, const IS_UNIFORM: bool>(&mut self, operand: &[Block]) {
        *self = M::value([(*self).into(), operand[0].0[0][0].into(), 0, 0]) as u32;
    }
}

/// The running value of `N` blocks, from `first`. A comparison, which ends a chain, writes to `bits`.
struct Tile<'a, S: Simd, const N: usize> {
    first: usize,
    vectors: [[u32x16<S>; VECTORS]; N],
    bits: &'a mut Mask,
}

/// Repeats `$body` for each vector of a tile. A loop might not be unrolled, and would then keep it in memory.
macro_rules! each_vector {
    ($block:ident, $vector:ident => $body:expr) => { each_vector!(@ $block $vector $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    (@ $block:ident $vector:ident $body:expr, $($index:literal)+) => {$(
        if const { $index < N * VECTORS } {
            let ($block, $vector) = (const { if $index < N * VECTORS { $index / VECTORS } else { 0 } }, $index % VECTORS);
            $body;
        }
    )+};
}

impl<S: Simd, const N: usize> Tile<'_, S, N> {
    #[inline(always)]
    fn apply_to<M: Meaning>(&mut self, block: usize, vector: usize, operand: &[u32; VECTOR]) {
        let running = self.vectors[block][vector];
        let mut words = *running;
        for (word, &operand) in words.iter_mut().zip(operand) {
            *word = M::value([(*word).into(), operand.into(), 0, 0]) as u32;
        }
        if const { matches!(M::RESULT, Scalar::Bool) } {
            self.bits.set_vector(self.first + block, vector, nonzero_bits(running.simd, words) as u16);
        } else {
            self.vectors[block][vector] = u32x16::load_array(running.simd, words);
        }
    }
}

impl<S: Simd, const N: usize> Running for Tile<'_, S, N> {
    #[inline(always)]
    fn apply<M: Meaning, const IS_UNIFORM: bool>(&mut self, operand: &[Block]) {
        if const { M::OPERANDS.len() == 1 } {
            each_vector!(block, vector => self.apply_to::<M>(block, vector, &[0; VECTOR]));
        } else if IS_UNIFORM {
            let words = [operand[0].0[0][0]; VECTOR];
            each_vector!(block, vector => self.apply_to::<M>(block, vector, &words));
        } else {
            let tile = &operand[self.first..self.first + N];
            each_vector!(block, vector => self.apply_to::<M>(block, vector, &tile[block].0[vector]));
        }
    }
}

/// The two ends of a chain, and the blocks that it runs on. `output` is empty if it ends in a comparison.
struct Sweep<'a, S: Simd> {
    simd: S,
    blocks: u64,
    start: Blocks<'a>,
    output: &'a mut [Block],
    bits: &'a mut Mask,
}

/// Runs `$body` on the tile of `N` blocks at each of `$firsts`, between loading it and storing it.
macro_rules! each_tile {
    ($sweep:ident, $firsts:expr, $tile:ident => $body:expr) => {
        for first in Bits($firsts) {
            let vectors = [[u32x16::splat($sweep.simd, 0); VECTORS]; N];
            let mut $tile = Tile { first, vectors, bits: $sweep.bits };
            each_vector!(block, vector => {
                $tile.vectors[block][vector] = $sweep.start.get(first + block).vector($sweep.simd, vector)
            });
            $body;
            if let Some(blocks) = $sweep.output.get_mut(first..first + N) {
                each_vector!(block, vector => blocks[block].0[vector] = *$tile.vectors[block][vector]);
            }
        }
    };
}

/// A chain of one link chooses its code once, and not for each tile.
impl<S: Simd> Running for Sweep<'_, S> {
    #[inline(always)]
    fn apply<M: Meaning, const IS_UNIFORM: bool>(&mut self, operand: &[Block]) {
        const N: usize = 1;
        each_tile!(self, self.blocks, tile => tile.apply::<M, IS_UNIFORM>(operand));
    }
}

impl<S: Simd> Sweep<'_, S> {
    #[inline(always)]
    fn tiles<const N: usize>(&mut self, firsts: u64, links: &[Prepared<'_>]) {
        each_tile!(self, firsts, tile => for link in links {
            link.apply(&mut tile);
        });
    }

    #[inline(always)]
    fn run(mut self, rows: &Rows, links: &[(Link, RowId)]) {
        if let [(link, operand)] = *links {
            return Prepared::new(link, &rows[operand]).apply(&mut self);
        }
        let mut prepared = SmallVec::<_, { 2 * MOST_LINKS }>::new();
        for &(link, operand) in links {
            prepared.push(Prepared::new(link, &rows[operand]));
        }
        let mut narrow = self.blocks;
        if has_wide_registers(self.simd) {
            let wide = narrow & narrow >> 1 & narrow >> 2 & narrow >> 3 & 0x1111;
            narrow &= !(wide * 0b1111);
            self.tiles::<4>(wide, &prepared);
        }
        self.tiles::<1>(narrow, &prepared);
    }
}

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn chain<S: Simd>(&mut self, simd: S, step: &Step, links: &[(Link, RowId)]) {
        let (rows, start, output) = (&mut self.rows, step.inputs[0], step.outputs[0]);
        let (mut is_uniform, mut is_poisoned) = (true, false);
        for &input in &step.inputs {
            is_uniform &= rows[input].is_uniform();
            is_poisoned |= rows[input].is_poisoned();
        }
        if is_uniform {
            let mut running = rows[start].word(0);
            for &(link, operand) in links {
                Prepared::new(link, &rows[operand]).apply(&mut running);
            }
            match &mut rows[output] {
                output if output.holds_bits() => output.bits = Mask::splat(running != 0),
                output => output.fill(running),
            }
        } else {
            let mut blocks = rows.take(output);
            let (start, bits) = (rows[start].blocks(), &mut self.compared);
            Sweep { simd, blocks: self.active.blocks().0, start, output: &mut blocks, bits }.run(rows, links);
            if blocks.is_empty() {
                rows[output].bits = self.compared;
            }
            rows.put(output, blocks);
        }
        if is_poisoned {
            rows.inherit_poison(&step.inputs, &step.outputs, &self.active.mask);
        } else {
            rows[output].clear_poison();
        }
    }
}
