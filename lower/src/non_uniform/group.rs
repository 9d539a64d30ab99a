//! Finds the accesses of a region that need a loop, and which of them can share one.
//!
//! Accesses share a loop if they are of one family and compare the same values. The loop stands where its last
//! access did, so the others only ever move down. A group therefore ends before the first use of any of its
//! results, and before anything that its accesses must not cross.

use lanesim_ir::{
    Channels, Device, Divergence, Effect, Global, HandleKind, IdMap, Inst, InstData, Mark, Op, Operand,
    Program, Region, Value,
};
use rustc_hash::FxHashMap;

use super::{NonUniform, NonUniformFlaw};

/// One component of a value that a handle is made of.
pub(super) type Channel = (Value, usize);

/// An operand that a loop makes uniform.
pub(super) struct Lowered {
    pub position: usize,
    pub kind: HandleKind,
    pub channels: Vec<Channel>,
}

pub(super) struct Access {
    pub inst: Inst,
    pub operands: Vec<Lowered>,
}

/// Accesses that share a loop, in their order.
pub(super) type Group = Vec<Access>;

pub(super) struct Grouper<'a> {
    pub pass: &'a NonUniform,
    pub device: &'a Device,
    pub divergence: &'a Divergence,
    pub written: &'a IdMap<Global, bool>,
}

/// The values that a handle or a texel offset is made of.
pub(super) fn handle_values(operand: &Operand) -> Vec<Value> {
    operand.handle().map_or_else(|| operand.uses().collect(), |handle| handle.indices.to_vec())
}

fn family(kind: HandleKind) -> HandleKind {
    if matches!(kind, HandleKind::Sampler | HandleKind::TexelOffset) { HandleKind::Texture } else { kind }
}

/// Whether accesses of a family must not move below an instruction.
fn stops(data: &InstData, family: HandleKind) -> bool {
    match family {
        _ if data.op.is_construct() => true,
        HandleKind::StorageBuffer | HandleKind::Image => {
            data.op == Op::Call || data.op.info().effect == Effect::Fence
        }
        // A callee may terminate some of a quad, and so take away the derivatives.
        HandleKind::Texture => data.op == Op::Call,
        _ => false,
    }
}

impl Grouper<'_> {
    /// The groups of one region. It also clears the marks that they, or constant handles, make needless.
    pub fn groups(&self, program: &mut Program, region: Region) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        // For each family, the groups that can still grow, by what they compare.
        let mut open: [FxHashMap<Vec<Channel>, usize>; HandleKind::ALL.len()] = Default::default();
        let mut is_used: Vec<bool> = Vec::new();
        let mut group_of: FxHashMap<Value, usize> = FxHashMap::default();
        for inst in program[region].insts.clone() {
            let operands = self.take_operands(program, inst);
            let data = &program[inst];
            data.uses().filter_map(|value| group_of.get(&value)).for_each(|&group| is_used[group] = true);
            for &family in HandleKind::ALL.iter().filter(|&&family| stops(data, family)) {
                open[family as usize] = FxHashMap::default();
            }
            let Some(family) = operands.first().map(|operand| family(operand.kind)) else { continue };
            let mut key: Vec<Channel> =
                operands.iter().flat_map(|operand| operand.channels.iter().copied()).collect();
            key.sort_unstable();
            key.dedup();
            let mut group = groups.len();
            if self.can_move(data, family) {
                let entry = open[family as usize].entry(key).or_insert(group);
                if is_used.get(*entry) == Some(&true) {
                    *entry = group;
                }
                group = *entry;
            }
            if group == groups.len() {
                groups.push(Group::new());
                is_used.push(false);
            }
            group_of.extend(data.results.iter().map(|&result| (result, group)));
            groups[group].push(Access { inst, operands });
        }
        groups
    }

    /// Whether an access gives the same result wherever it stands.
    fn can_move(&self, data: &InstData, family: HandleKind) -> bool {
        let is_query =
            matches!(data.op, Op::BufferSize | Op::Size | Op::Levels | Op::Samples | Op::ChannelOrder);
        let may_change =
            family != HandleKind::UniformBuffer && data.handle().is_some_and(|h| self.written[h.global]);
        matches!(data.op.info().effect, Effect::Read | Effect::Invocation) && (is_query || !may_change)
    }

    /// The operands of an instruction that need a loop.
    fn take_operands(&self, program: &mut Program, inst: Inst) -> Vec<Lowered> {
        let mut lowered = Vec::new();
        for (position, kind) in program.handle_operands(&program[inst]).collect::<Vec<_>>() {
            let (operand, wanted) = (&program[inst].operands[position], self.pass.channels(kind));
            let is_marked = operand.handle().is_some_and(|handle| handle.is_marked());
            // Where the device asks for no mark, the want of one promises nothing.
            let promised =
                if is_marked { Channels::NONE } else { self.device.sharing(kind).uniform_channels(false) };
            let values = handle_values(operand).into_iter();
            let channels = values
                .flat_map(|value| (0..program[value].ty.width).map(move |component| (value, component)));
            let may_differ = |&(index, (value, _)): &(usize, Channel)| {
                let is_known =
                    program.as_constant(value).is_some() || (!is_marked && self.divergence.is_uniform(value));
                wanted.contains(index) && !promised.contains(index) && !is_known
            };
            let channels: Vec<Channel> =
                channels.enumerate().filter(may_differ).map(|(_, channel)| channel).collect();
            if !channels.is_empty() {
                lowered.push(Lowered { position, kind, channels });
            }
            let drops_anyway =
                self.pass.has_flaw(NonUniformFlaw::DroppedMark) && family(kind) == HandleKind::Texture;
            if let Some(handle) = program[inst].operands[position].handle_mut()
                && (wanted != Channels::NONE || drops_anyway)
            {
                handle.mark = Mark::None;
            }
        }
        lowered
    }
}
