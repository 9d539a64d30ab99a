//! Closes regions: makes every value that is used outside its region get there as the argument of a jump.
//!
//! Import and passes may use any value whose definition dominates the use. For each such use this finds the
//! target through which lanes come from the definition, gives it one more receiver, and has each jump there
//! pass the value, closing those uses in turn. A use that no path from the definition leads to is left for
//! the verifier.

use rustc_hash::FxHashMap;

use crate::{Constant, Def, IdMap, Inst, Op, Operand, Owner, Program, Region, Target, Value};

/// Rewrites `program` so that a value leaves a region only as a jump's argument.
pub fn close_regions(program: &mut Program) {
    let insts: Vec<Inst> = program.all_insts().collect();
    let mut closer = Closer::new(program, &insts);
    for &inst in &insts {
        closer.close_uses(inst);
    }
    while let Some(jump) = closer.extended_jumps.pop() {
        closer.close_uses(jump);
    }
}

struct Closer<'a> {
    program: &'a mut Program,
    parents: IdMap<Inst, Option<Region>>,
    depths: IdMap<Region, usize>,
    /// Each instruction's place in the text.
    order: IdMap<Inst, usize>,
    jumps: FxHashMap<Target, Vec<Inst>>,
    receivers: FxHashMap<(Target, Value), Value>,
    /// Jumps with a new argument that may itself need closing.
    extended_jumps: Vec<Inst>,
}

impl<'a> Closer<'a> {
    fn new(program: &'a mut Program, insts: &[Inst]) -> Self {
        let parents = program.parents();
        let (mut depths, mut order) = (IdMap::default(), IdMap::default());
        let mut jumps: FxHashMap<Target, Vec<Inst>> = FxHashMap::default();
        for (place, &inst) in insts.iter().enumerate() {
            order[inst] = place;
            for &region in &program[inst].regions {
                depths[region] = parents[inst].map_or(0, |parent| depths[parent]) + 1;
            }
            if let Some(target) = program[inst].target() {
                jumps.entry(target).or_default().push(inst);
            }
        }
        Self {
            program,
            parents,
            depths,
            order,
            jumps,
            receivers: FxHashMap::default(),
            extended_jumps: Vec::new(),
        }
    }

    fn close_uses(&mut self, user: Inst) {
        let mut position = 0;
        // By position, since closing one use can add arguments to this very instruction.
        while let Some(operand) = self.program[user].operands.get(position) {
            if operand.uses().any(|value| self.way_in(value, user).is_some()) {
                let mut operand = operand.clone();
                for value in operand.uses_mut() {
                    while let Some(target) = self.way_in(*value, user) {
                        *value = self.receiver(target, *value);
                    }
                }
                self.program[user].operands[position] = operand;
            }
            position += 1;
        }
    }

    /// The construct that owns `region`, and the region around that.
    fn outside(&self, region: Region) -> Option<(Inst, Region)> {
        let Owner::Inst(construct) = self.program[region].owner else { return None };
        Some((construct, self.parents[construct]?))
    }

    /// The last target through which lanes come from the definition of `value` to `user`; `None` if the value
    /// is visible there already, or cannot get there.
    fn way_in(&self, value: Value, user: Inst) -> Option<Target> {
        let mut from = match self.program[value].def {
            Def::Constant(_) => return None,
            Def::Param(region) => region,
            Def::Result(inst) => self.parents[inst]?,
        };
        let (mut to, mut left, mut entered) = (self.parents[user]?, None, None);
        while from != to {
            if self.depths[from] >= self.depths[to] {
                let (construct, outer) = self.outside(from)?;
                (left, from) = (Some((construct, from)), outer);
            } else {
                let (construct, outer) = self.outside(to)?;
                (entered, to) = (Some((construct, to)), outer);
            }
        }
        let (construct, source) = left?;
        match entered {
            Some((same, region)) if same == construct => {
                let position = |region| self.program[construct].regions.iter().position(|&r| r == region);
                let flows = self.program[construct].op != Op::If && position(source) < position(region);
                flows.then_some(Target::Start(region))
            }
            _ => (self.order[construct] < self.order[user]).then_some(Target::After(construct)),
        }
    }

    fn receiver(&mut self, target: Target, value: Value) -> Value {
        if let Some(&receiver) = self.receivers.get(&(target, value)) {
            return receiver;
        }
        let ty = self.program[value].ty;
        let receiver = self.program.add_receiver(target, ty);
        self.program[receiver].name = self.program[value].name.clone();
        self.receivers.insert((target, value), receiver);
        for &jump in self.jumps.get(&target).into_iter().flatten() {
            self.program[jump].operands.push(value.into());
            self.extended_jumps.push(jump);
        }
        if let (Target::Start(case), Some(switch)) = (target, self.program.construct_of(target))
            && self.program[switch].op == Op::Switch
        {
            // Lanes that select this case directly have not been through the definition.
            let earlier = self.program[switch].regions.iter().take_while(|&&region| region != case);
            let before: usize = earlier.chain([&case]).map(|&region| self.program[region].params.len()).sum();
            let poison = self.program.constant(Constant::poison(ty));
            let operands = &mut self.program[switch].operands;
            operands.insert(before.min(operands.len()), Operand::Value(poison));
        }
        receiver
    }
}
