//! Declares globals as statements come to need them, and makes handles to them.

use lanesim_ir::{
    Binding, Dimension, Field, Global, GlobalData, GlobalKind, Handle, Id, Inst, Mark, Memory, Operand, Pure,
    Scalar, Space, Stage, Type,
};

use super::values::Facts;
use super::{Dialect, Generator, Theme};

/// A program has at most this many resources of one purpose and type.
const ALIKE: usize = 3;

/// An array of `ty`, laid out as Vulkan's base rules ask.
pub(super) fn array_of(ty: Type, length: Option<u32>) -> Dimension {
    Dimension { stride: ty.bytes().next_power_of_two(), length }
}

pub(super) fn field(name: String, ty: Type, offset: u32, array: Option<Dimension>) -> Field {
    Field { name, ty, offset, dimensions: array.into_iter().collect(), points_to: None }
}

/// Memory that is one value or one array.
pub(super) fn block(space: Space, ty: Type, array: Option<Dimension>) -> Memory {
    Memory::new(space, vec![field(String::new(), ty, 0, array)])
}

impl Generator {
    /// The globals of one purpose.
    pub(super) fn declared(&self, purpose: &'static str) -> impl Iterator<Item = Global> + Clone {
        (0..self.program.globals.len()).map(Global::new).filter(move |&each| self.purposes[each] == purpose)
    }

    /// Adds a global, named for its purpose. In a kernel it is an argument if it can be.
    pub(super) fn declare(
        &mut self,
        purpose: &'static str,
        kind: GlobalKind,
        lengths: &[Option<u32>],
    ) -> Global {
        let name = match self.declared(purpose).count() {
            0 => purpose.to_owned(),
            others => format!("{purpose}{}", others + 1),
        };
        let mut data = GlobalData { name, kind, lengths: lengths.to_vec(), binding: None };
        let binding = self.program.globals.len() as u32;
        data.binding = match data.memory().map(|memory| memory.space) {
            Some(Space::Push) => Some(Binding::Push),
            Some(Space::Pointee) => Some(Binding::Addresses),
            _ if lengths == [None] && self.allows(Dialect::Full) && self.dice.one_in(2) => {
                Some(Binding::Heap(binding))
            }
            _ => data.is_descriptor().then_some(Binding::Descriptor { set: 0, binding }),
        };
        let global = self.program.globals.push(data);
        self.purposes[global] = purpose;
        if self.stage() == Stage::Kernel && lengths.is_empty() {
            self.pass_as_argument(global);
        }
        global
    }

    /// One of these, or now and then none while there is room for another.
    pub(super) fn reuse(&mut self, alike: &[Global]) -> Option<Global> {
        let reuses = alike.len() >= ALIKE || (!alike.is_empty() && !self.dice.one_in(3));
        reuses.then(|| self.dice.pick(alike))
    }

    /// A resource of this purpose and kind, which may be an array of descriptors.
    pub(super) fn resource(&mut self, purpose: &'static str, kind: GlobalKind) -> Global {
        let alike: Vec<Global> =
            self.declared(purpose).filter(|&each| self.program[each].kind == kind).collect();
        self.reuse(&alike).unwrap_or_else(|| {
            let lengths: &[Option<u32>] = match self.dice.below(16) {
                _ if self.dice.below(4) >= self.mix.arrays => &[],
                0 if self.allows(Dialect::Vulkan) => &[None],
                1 | 2 if self.allows(Dialect::Full) => &[Some(2), Some(2)],
                3..=6 => &[Some(4)],
                7 => &[Some(3)],
                _ => &[Some(2)],
            };
            self.declare(purpose, kind, lengths)
        })
    }

    /// A handle to one element, marked if it needs to be and sometimes if it does not.
    pub(super) fn handle(&mut self, global: Global) -> Handle {
        let is_about_uniformity = self.mix.theme == Theme::Uniformity;
        let need = if self.dice.one_in(if is_about_uniformity { 2 } else { 8 }) {
            Facts::SUBGROUP
        } else {
            Facts::SURE
        };
        let lengths = self.program[global].lengths.clone();
        let mut handle = Handle::new(global, []);
        if lengths.len() == 2 && self.dice.one_in(2) {
            let both = self.variable(Scalar::U32.times(2), need);
            handle.indices.push(self.op_with(Pure::And, both, 1));
        } else {
            handle.indices.extend(lengths.iter().map(|length| self.index(length.unwrap_or(8), need)));
        }
        // Vulkan asks for a mark unless the whole dispatch agrees; the engine, unless the subgroup does.
        let unmarked = if self.allows(Dialect::Full) { Facts::SUBGROUP } else { Facts::UNIFORM };
        let may_differ = handle.indices.iter().any(|&index| !self.facts[index].meets(unmarked));
        if may_differ || (!lengths.is_empty() && (is_about_uniformity || self.dice.one_in(2))) {
            handle.mark = Mark::NonUniform;
        }
        handle
    }

    /// Sometimes repeats an access at once, with another array or other indices for one of its handles.
    pub(super) fn echo(&mut self, access: Inst, own: Facts) {
        while self.dice.one_in(4) {
            let mut data = self.program[access].clone();
            let declared = std::mem::take(&mut data.results).first().map(|&result| self.ty(result));
            let Some(old) = data.handle().cloned() else { return };
            let new = if self.dice.one_in(3) {
                self.handle(old.global)
            } else {
                let (purpose, like) = (self.purposes[old.global], self.program[old.global].clone());
                let is_alike = |&other: &Global| {
                    let data = &self.program[other];
                    other != old.global && data.kind == like.kind && data.lengths == like.lengths
                };
                let alike: Vec<Global> = self.declared(purpose).filter(is_alike).collect();
                let other =
                    self.reuse(&alike).unwrap_or_else(|| self.declare(purpose, like.kind, &like.lengths));
                Handle { global: other, ..old.clone() }
            };
            let handles = data.operands.iter_mut().filter_map(Operand::handle_mut);
            handles.filter(|handle| **handle == old).for_each(|handle| *handle = new.clone());
            self.emit(data, declared, own);
        }
    }
}
