//! What a compiled kernel tells the runtime: the cross-thread offset of each thing that it wants.
//!
//! The table holds no register numbers. The compiler and the runtime each work those out, and a kernel runs
//! correctly only if they agree.

use smallvec::SmallVec;

use super::ArgKind;
use crate::Global;

keywords! {
    /// A family of Intel GPUs.
    pub enum Platform "platform" { Broadwell "bdw", Skylake "skl", XeHp "xehp", Dg2 "dg2", PonteVecchio "pvc" }
}

impl Platform {
    /// Registers that a thread has.
    pub const REGISTERS: u32 = 128;

    /// The size of a register.
    pub const fn register_bytes(self) -> u32 {
        if matches!(self, Self::PonteVecchio) { 64 } else { 32 }
    }

    /// Whether a kernel's prologue loads its payload. Otherwise the hardware pushes it.
    pub const fn has_prologue(self) -> bool {
        !matches!(self, Self::Broadwell | Self::Skylake)
    }

    /// How much cross-thread data arrives ahead of the prologue, if any does.
    pub const fn inline_bytes(self) -> Option<u32> {
        if matches!(self, Self::XeHp | Self::Dg2) { Some(32) } else { None }
    }

    /// The SIMD widths that it runs.
    pub const fn widths(self) -> &'static [u32] {
        if matches!(self, Self::PonteVecchio) { &[16, 32] } else { &[8, 16, 32] }
    }

    /// Says why it cannot run a payload in that order at those widths, if it cannot.
    pub fn accepts(self, order: Order, widths: &[u32]) -> Result<(), String> {
        require!(order == Order::Indirect || !self.has_prologue(), "{self} has only the indirect order");
        require!(
            !widths.is_empty() && widths.is_sorted_by(|a, b| a < b),
            "SIMD widths are listed once each, narrowest first"
        );
        match widths.iter().find(|width| !self.widths().contains(width)) {
            Some(width) => Err(format!("{self} has SIMD widths {:?}, not {width}", self.widths())),
            None => Ok(()),
        }
    }
}

keywords! {
    /// Which part of a payload comes first.
    pub enum Order "order" {
        /// Cross-thread data, then per-thread data.
        Curbe "curbe",
        /// Per-thread data, then cross-thread data.
        Indirect "indirect",
        /// The same as [`Self::Curbe`].
        Independent "independent",
    }
}

/// Something that the runtime can put in cross-thread data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// An argument's value, pointer or handle.
    Argument(Global),
    /// The scalar at this byte of a struct.
    Leaf(Global, u32),
    /// An implicit argument that the kernel does not declare, with the parameter that it describes.
    Implicit(ArgKind, Option<Global>),
}

/// A number for each SIMD width of a payload, or one for them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByWidth(pub SmallVec<u32, 3>);

impl ByWidth {
    /// The number for the width at `index`.
    pub fn at(&self, index: usize) -> u32 {
        self.0.get(index).or(self.0.first()).copied().unwrap_or(0)
    }
}

impl FromIterator<u32> for ByWidth {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let mut numbers: SmallVec<u32, 3> = numbers.into_iter().collect();
        if numbers.windows(2).all(|pair| pair[0] == pair[1]) {
            numbers.truncate(1);
        }
        Self(numbers)
    }
}

/// A payload table.
#[derive(Clone, Debug, PartialEq)]
pub struct Payload {
    /// What the kernel was compiled for.
    pub platform: Platform,
    /// Which part comes first.
    pub order: Order,
    /// The subgroup sizes that it runs at.
    pub widths: Vec<u32>,
    /// Whether its per-thread data has local ids.
    pub local_ids: bool,
    /// The bytes of registers that the prologue skips between the inline data and the rest.
    pub gap: ByWidth,
    /// The cross-thread offsets.
    pub items: Vec<(Item, ByWidth)>,
}
