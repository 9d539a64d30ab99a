//! Why a run stopped.

use std::fmt;

use lanesim_ir::{HandleKind, Inst};

use crate::LaneId;

/// A rule that a program broke, or a reason to give up on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A handle differs between lanes where the device needs it to be uniform.
    DivergentHandle {
        /// What the handle is to.
        kind: HandleKind,
        /// Whether a non-uniform mark would have made it legal.
        needs_mark: bool,
    },
    /// The operand of a broadcast, a rotation or an inverse ballot differs between lanes.
    DivergentOperand,
    /// An index is past the end of a descriptor array.
    DescriptorRange,
    /// An index is past an array's declared length, which this is.
    IndexRange(u32),
    /// An access is past the end of its buffer or block.
    MemoryRange,
    /// A device address points at no buffer, or is misaligned.
    Address,
    /// A texel, a level or a sample is outside its image.
    TexelRange,
    /// Poison is used as a condition, an index or an address.
    Poison,
    /// An operation is outside its domain, as the text says.
    Arithmetic(&'static str),
    /// A cluster is larger than the subgroup.
    Cluster,
    /// Only part of a workgroup reaches a barrier.
    Barrier,
    /// `unreachable` is reached.
    Unreachable,
    /// An access races with an earlier one.
    Race {
        /// The earlier access.
        inst: Inst,
        /// Who made it.
        lane: LaneId,
    },
    /// A loop has come back to a state that it was in before, so it never ends.
    Hang,
    /// The step limit ran out. This alone is no proof of anything.
    OutOfSteps,
    /// A kernel reads an argument or makes a work-item query on a device that has only the payload.
    DirectRead,
    /// A kernel misuses its thread payload, as the text says.
    Payload(&'static str),
}

impl Rule {
    /// Every [`Self::name`].
    pub const NAMES: [&'static str; 17] = [
        "divergent-handle",
        "divergent-operand",
        "descriptor-range",
        "index-range",
        "memory-range",
        "address",
        "texel-range",
        "poison-used",
        "arithmetic",
        "cluster",
        "barrier",
        "unreachable",
        "race",
        "hang",
        "out-of-steps",
        "direct-read",
        "payload",
    ];

    /// What scenarios and JSON call it.
    pub fn name(self) -> &'static str {
        Self::NAMES[match self {
            Self::DivergentHandle { .. } => 0,
            Self::DivergentOperand => 1,
            Self::DescriptorRange => 2,
            Self::IndexRange(_) => 3,
            Self::MemoryRange => 4,
            Self::Address => 5,
            Self::TexelRange => 6,
            Self::Poison => 7,
            Self::Arithmetic(_) => 8,
            Self::Cluster => 9,
            Self::Barrier => 10,
            Self::Unreachable => 11,
            Self::Race { .. } => 12,
            Self::Hang => 13,
            Self::OutOfSteps => 14,
            Self::DirectRead => 15,
            Self::Payload(_) => 16,
        }]
    }

    /// What the numbers in [`Fault::lanes`] are, if it has any.
    pub fn shown(self) -> Option<&'static str> {
        match self {
            Self::DivergentHandle { .. } => Some("handle"),
            Self::DivergentOperand => Some("operand"),
            Self::DescriptorRange | Self::IndexRange(_) => Some("index"),
            Self::MemoryRange => Some("byte"),
            Self::TexelRange => Some("coordinate"),
            _ => None,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DivergentHandle { kind, needs_mark: true } => {
                write!(f, "the {kind} handle differs between lanes, and is not marked non-uniform")
            }
            Self::DivergentHandle { kind, .. } => {
                write!(f, "the {kind} handle differs between lanes, which this device does not allow")
            }
            Self::DivergentOperand => f.write_str("an operand that must be uniform differs between lanes"),
            Self::DescriptorRange => f.write_str("an index is past the end of the descriptor array"),
            Self::IndexRange(length) => write!(f, "an index is past the end of an array of {length}"),
            Self::MemoryRange => f.write_str("an access is past the end of its buffer"),
            Self::Address => f.write_str("a device address points at no buffer, or is misaligned"),
            Self::TexelRange => f.write_str("a texel is outside its image"),
            Self::Poison => f.write_str("poison is used as a condition, an index or an address"),
            Self::Arithmetic(why) | Self::Payload(why) => f.write_str(why),
            Self::DirectRead => {
                f.write_str("this device gives arguments and work-item ids only in the payload")
            }
            Self::Cluster => f.write_str("the cluster is larger than the subgroup"),
            Self::Barrier => f.write_str("only part of the workgroup reaches a barrier"),
            Self::Unreachable => f.write_str("`unreachable` is reached"),
            Self::Race { lane, .. } => write!(f, "an access races with one by {lane}"),
            Self::Hang => f.write_str("a loop repeats its state, so it never ends"),
            Self::OutOfSteps => f.write_str("a loop is still running at the step limit"),
        }
    }
}

/// Undefined behaviour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The rule.
    pub rule: Rule,
    /// The instruction that broke it.
    pub inst: Inst,
    /// The lanes at fault in the first subgroup that has any, each with the number that [`Rule::shown`] names.
    /// Where lanes disagree, the one that the others differ from comes first.
    pub lanes: Vec<(LaneId, u32)>,
}
