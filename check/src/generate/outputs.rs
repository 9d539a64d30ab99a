//! The interface of a graphics stage: inputs, and outputs that are stored in overlapping pieces.

use lanesim_ir::{
    BuiltinSlot, Global, GlobalKind, Handle, InstData, Location, Op, Role, Scalar, Space, Stage, Type, Value,
    Varying,
};

use super::declare::block;
use super::values::Facts;
use super::{Dialect, Generator};

/// The locations that stores fight over. Results go after them.
const CONTESTED: u32 = 6;
/// Each declaration has two locations to itself, which is enough for any type.
const SPACING: u32 = 2;
/// The most inputs, and the most outputs that hold results.
const MOST: usize = 48;

impl Generator {
    /// The type that a value of `ty` crosses the interface as.
    fn interface_type(&self, ty: Type) -> Type {
        match ty.scalar {
            _ if ty.scalar.bits() == 32 || self.allows(Dialect::Full) => ty,
            scalar => (if scalar.is_float() { Scalar::F32 } else { Scalar::U32 }).times(ty.width),
        }
    }

    pub(super) fn input(&mut self, wanted: Type) -> Value {
        let (ty, count) = (self.interface_type(wanted), self.declared("in").count());
        if count >= MOST {
            return self.parameter(wanted);
        }
        let location = Location::User { location: count as u32 * SPACING, component: 0 };
        let flat = self.stage() == Stage::Fragment && (ty.scalar != Scalar::F32 || self.dice.one_in(6));
        let input = self.declare("in", GlobalKind::Input(Varying { ty, location, flat }), &[]);
        let value = self.result(InstData::new(Op::Input, [Handle::new(input, []).into()]), None, Facts::SURE);
        self.adapt(value, wanted)
    }

    pub(super) fn output_result(&mut self, value: Value) {
        let (ty, count) = (self.interface_type(self.ty(value)), self.declared("result").count());
        if count < MOST {
            let location = Location::User { location: CONTESTED + count as u32 * SPACING, component: 0 };
            let output =
                self.declare("result", GlobalKind::Output(Varying { ty, location, flat: false }), &[]);
            let operands = [Handle::new(output, []).into(), self.adapt(value, ty).into()];
            self.emit(InstData::new(Op::StoreOutput, operands), None, Facts::UNIFORM);
        }
    }

    fn contested_output(&mut self) -> Global {
        let known: Vec<Global> = self.declared("out").collect();
        self.reuse(&known).unwrap_or_else(|| {
            let is_full = self.allows(Dialect::Full);
            let scalar = self.dice.pick(&[Scalar::F32, Scalar::F32, Scalar::U32, Scalar::F16, Scalar::F64]);
            let width = self.dice.pick(&[4, 4, 3, 2, 1]);
            let mut ty = self.interface_type(scalar.times(width));
            ty.width = ty.width.min(4 / ty.scalar.words());
            // Only the IR itself lets declarations alias.
            let location = SPACING * if is_full { self.dice.below(2) } else { known.len() as u32 };
            let component = self.dice.below((4 - ty.words() as u32) / ty.scalar.words() as u32 + 1);
            let location = Location::User { location, component: component * ty.scalar.words() as u32 };
            let mut varying = Varying { ty, location, flat: false };
            let lengths: &[Option<u32>] = if self.dice.one_in(5) { &[Some(2)] } else { &[] };
            if known.len() == 1
                && lengths.is_empty()
                && self.stage() != Stage::Fragment
                && self.dice.one_in(2)
            {
                (varying.ty, varying.location) =
                    (Scalar::F32.times(4), Location::Builtin(BuiltinSlot::Position));
            }
            self.declare("out", GlobalKind::Output(varying), lengths)
        })
    }

    /// Stores some components of an output, or reads them back.
    pub(super) fn output(&mut self) {
        if self.stage() == Stage::Fragment && self.allows(Dialect::Full) && self.dice.one_in(6) {
            return self.converted_load();
        }
        let output = self.contested_output();
        let Some(declared) = self.program[output].varying().map(|varying| varying.ty) else { return };
        let is_array = !self.program[output].lengths.is_empty();
        let handle = Handle::new(output, is_array.then(|| self.index(2, Facts::SURE)));
        let first = if self.dice.one_in(2) { 0 } else { self.dice.below(declared.width as u32) };
        let width = 1 + self.dice.below(declared.width as u32 - first);
        let ty = declared.scalar.times(width as usize);
        let is_load = self.dice.one_in(8);
        let mut data = InstData::new(if is_load { Op::LoadOutput } else { Op::StoreOutput }, [handle.into()]);
        if first > 0 {
            data.set(Role::Component, first);
        }
        if ty.scalar.bits() == 16 && self.dice.one_in(2) {
            data.set(Role::High, 1u32);
        }
        if !is_load {
            data.set(Role::Value, self.value(ty, Facts::ANY));
            if width > 1 && self.dice.one_in(4) {
                data.set(Role::Mask, 1 + self.dice.below((1 << width) - 1));
            }
        }
        self.emit(data, is_load.then_some(ty), Facts::ANY);
    }

    /// Unpacks a framebuffer pixel, from an input or from an output that has just been stored.
    fn converted_load(&mut self) {
        let (packed, is_input) = (self.input(Type::U32), self.dice.one_in(2));
        if !is_input {
            self.output_result(packed);
        }
        let (op, purpose) =
            if is_input { (Op::LoadConvertedInput, "in") } else { (Op::LoadConvertedOutput, "result") };
        let holds_pixel =
            |&each: &Global| self.program[each].varying().is_some_and(|found| found.ty == Type::U32);
        let Some(pixel) = self.declared(purpose).filter(holds_pixel).last() else { return };
        let conversion =
            self.resource("conversion", GlobalKind::Memory(block(Space::Uniform, Type::U32, None)));
        let operands = [Handle::new(pixel, []).into(), self.handle(conversion).into()];
        self.emit(InstData::new(op, operands), None, Facts::ANY);
    }
}
