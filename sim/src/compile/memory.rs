//! Accesses to buffers, local memory, inputs and outputs. Each comes down to an item and a byte offset.

use std::collections::BTreeSet;

use lanesim_ir::{Global, GlobalKind, IdMap, InstData, Op, Place, Program, Pure, Role, Scalar, Space, Type};

use super::{Compiler, Facts, Words};
use crate::code::{
    Atomic, Copies, Kind, Local, MemoryId, Observation, Preset, Property, Touch, Transfer, Update,
};
use crate::machine::combiner_for;
use crate::rows::RowId;
use crate::simd::BLOCK;
use crate::{Column, Phase, Resource, Rule, limits};

/// An offset stops growing here, past the end of any buffer, so that sums never wrap.
const BEYOND: u32 = limits::BUFFER_BYTES;

/// Where each lane's access goes.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub memory: MemoryId,
    pub item: RowId,
    pub offset: RowId,
    /// The bytes in a unit of `offset`.
    pub scale: u32,
    /// Added to the bytes of `offset`.
    pub constant: u32,
    /// Whether the sum is a multiple of four.
    pub is_aligned: bool,
    /// Whether the program can change what is there.
    pub is_written: bool,
    /// Whether only one invocation can reach it.
    pub is_private: bool,
}

/// An atomic on a resource.
pub(super) struct SharedAtomic {
    memory: MemoryId,
    operation: (Update, Scalar),
    offset: Facts,
}

/// Every slot that a program's outputs cover, with those between the elements of an array.
pub(super) fn output_slots(program: &Program) -> Vec<u32> {
    let mut slots = BTreeSet::new();
    for (_, global) in program.globals.iter() {
        if let GlobalKind::Output(varying) = &global.kind {
            let last = varying.first_slot() + varying.stride() * (global.element_count(1) as u32 - 1);
            slots.extend(varying.first_slot()..last + varying.ty.words() as u32);
        }
    }
    slots.into_iter().collect()
}

/// The type that an access to memory moves.
fn accessed_type(program: &Program, data: &InstData) -> Type {
    data.value(Role::Value).or(data.results.first().copied()).map_or(Type::U32, |value| program[value].ty)
}

fn is_aligned(place: &Place) -> bool {
    place.offset.is_multiple_of(4) && place.steps.iter().all(|step| step.dimension.stride.is_multiple_of(4))
}

pub(super) fn irregular_globals(program: &Program) -> IdMap<Global, bool> {
    let mut irregular = IdMap::default();
    for data in program.all_insts().map(|inst| &program[inst]) {
        if let Some(place) = data.place() {
            irregular[place.handle.global] |=
                !is_aligned(place) || accessed_type(program, data).scalar.bits() != 32;
        }
    }
    irregular
}

impl Compiler<'_> {
    pub(super) fn memory_access(&mut self, data: &InstData) -> Words {
        let Some(place) = data.place() else { return Words::new() };
        let ty = accessed_type(self.program, data);
        let address = self.address(data, place, ty);
        match (data.op, data.value(Role::Value)) {
            (Op::Load, _) => self.load(address, ty),
            (Op::Store, Some(value)) => {
                let rows = self.words(value);
                self.store(address, ty, &rows)
            }
            _ => self.atomic(data, address, ty.scalar),
        }
    }

    pub(super) fn memory_query(&mut self, data: &InstData) -> Words {
        if let (Op::Forget, Some(handle)) = (data.op, data.handle()) {
            let local = self.local(handle.global);
            self.effect(Kind::Forget(local), []);
            return Words::new();
        }
        let buffer = self.descriptor(data, Role::Resource);
        [self.lookup(buffer, Property::Bytes)].into()
    }

    fn local(&mut self, global: Global) -> usize {
        let (memory, locals) = (self.program[global].memory(), &mut self.code.locals);
        *self.placed[global].get_or_insert_with(|| {
            let copies = match memory.map(|memory| memory.space) {
                _ if !self.written[global] => Copies::One,
                Some(Space::Workgroup) => Copies::Workgroups,
                _ if self.irregular[global] || self.options.unoptimized => Copies::Invocations,
                _ => Copies::Interleaved,
            };
            let words = memory.map_or(0, |memory| memory.bytes(0).div_ceil(4)).max(1) as usize;
            locals.push(Local { copies, words, initial: memory.and_then(|memory| memory.initial.clone()) });
            locals.len() - 1
        })
    }

    /// `a + b`, where `a` is below twice [`BEYOND`] and `b` is not above it. So is the result.
    fn add_offsets(&mut self, a: RowId, b: RowId) -> RowId {
        let sum = self.u32(Pure::Add, a, b);
        self.cap(sum, 2 * BEYOND - 1)
    }

    fn cap(&mut self, row: RowId, most: u32) -> RowId {
        if self.facts(row).most <= most {
            return row;
        }
        let capped = self.u32(Pure::Min, row, most);
        // A capped offset faults, so the low bits still hold wherever an access happens.
        let Facts { known_bits, low_bits, .. } = self.facts(row);
        if self.facts(capped).constant().is_none() {
            let facts = &mut self.rows[capped.index()].facts;
            (facts.known_bits, facts.low_bits) = (known_bits, low_bits);
        }
        capped
    }

    fn address(&mut self, data: &InstData, place: &Place, ty: Type) -> Address {
        let (global, zero) = (place.handle.global, self.row(0u32));
        let space = self.program[global].memory().map_or(Space::Storage, |memory| memory.space);
        let (memory, item, mut offset) = match space {
            Space::Workgroup | Space::Private => (MemoryId::Local(self.local(global)), zero, zero),
            Space::Pointee => self.pointee(place, ty),
            _ => {
                let buffer = self.descriptor(data, Role::Place);
                (MemoryId::Resource(buffer.resource), buffer.item, zero)
            }
        };
        // The usual load or store has one index, which the step itself multiplies out.
        let is_simple = matches!((memory, data.op), (MemoryId::Resource(_), Op::Load | Op::Store))
            && (place.steps.len(), offset) == (1, zero)
            && !self.options.unoptimized;
        let mut scale = 1;
        for step in &place.steps {
            let (index, stride) = (self.indices(step.index)[0], step.dimension.stride.min(BEYOND));
            if let Some(length) = step.dimension.length {
                self.require_below(index, length, Rule::IndexRange(length));
            }
            if is_simple && stride > 1 {
                (offset, scale) = (index, stride);
                break;
            }
            let is_short = step.dimension.length.is_some_and(|length| length <= BEYOND / stride);
            let capped = if is_short { index } else { self.cap(index, BEYOND.div_ceil(stride)) };
            let distance = self.u32(Pure::Mul, capped, stride);
            let is_new = distance != index && self.facts(distance).constant().is_none();
            let most = &mut self.rows[distance.index()].facts.most;
            if let (Some(length), true) = (step.dimension.length, is_new) {
                *most = (*most).min(length.saturating_sub(1).saturating_mul(stride));
            }
            let distance = self.cap(distance, 2 * BEYOND);
            offset = self.add_offsets(offset, distance);
        }
        let mut constant = place.offset.min(BEYOND);
        if let MemoryId::Local(local) = memory {
            offset = self.copy_of(local, offset, constant + ty.bytes());
            constant = constant.saturating_mul(self.spacing(memory)).min(BEYOND);
        }
        let is_aligned = is_aligned(place) && (space != Space::Pointee || ty.scalar.bytes() >= 4);
        let is_written = self.written[global];
        Address {
            memory,
            item,
            offset,
            scale,
            constant,
            is_aligned,
            is_written,
            is_private: space == Space::Private,
        }
    }

    fn pointee(&mut self, place: &Place, ty: Type) -> (MemoryId, RowId, RowId) {
        let resource =
            Resource::of(&self.program[place.handle.global]).expect("the verifier has checked the binding");
        let resource = self.resource(&place.handle, resource, 1);
        let address = self.words(place.handle.indices[0]);
        let item = self.u32(Pure::Sub, address[1], 1u32);
        self.require_below(item, Preset::Items(resource), Rule::Address);
        let misalignment = self.u32(Pure::And, address[0], ty.scalar.bytes().min(4) - 1);
        self.require_below(misalignment, 1u32, Rule::Address);
        (MemoryId::Resource(resource), item, self.cap(address[0], BEYOND))
    }

    /// Moves an offset into the lane's own copy of a local, having checked that `reach` more bytes fit.
    fn copy_of(&mut self, local: usize, offset: RowId, reach: u32) -> RowId {
        let bytes = self.code.locals[local].words as u32 * 4;
        self.require_below(offset, (bytes + 1).saturating_sub(reach), Rule::MemoryRange);
        match self.code.locals[local].copies {
            Copies::One => offset,
            Copies::Workgroups => self.u32(Pure::Add, Preset::GroupInBatch(bytes), offset),
            Copies::Invocations => self.u32(Pure::Add, Preset::LaneInBatch(bytes), offset),
            Copies::Interleaved => self.scale_and_add(offset, BLOCK as u32, Preset::Interleaved(bytes)),
        }
    }

    /// How many words apart the neighbouring words of a copy lie.
    fn spacing(&self, memory: MemoryId) -> u32 {
        match memory {
            MemoryId::Local(local) if self.code.locals[local].copies == Copies::Interleaved => BLOCK as u32,
            _ => 1,
        }
    }

    fn transfer(&self, address: Address, ty: Type) -> Transfer {
        let bytes = ty.scalar.bytes().min(4);
        Transfer {
            memory: address.memory,
            scale: address.scale,
            most: if address.scale == 1 { u32::MAX } else { BEYOND.div_ceil(address.scale) },
            offset: address.constant,
            stride: bytes * self.spacing(address.memory),
            bytes,
            parts: ty.words() as u32,
            whole_words: address.is_aligned && bytes == 4,
            helpers: address.is_private,
        }
    }

    /// Has the race tracker see an access, and gives `results` with poison where they come from a racy cell.
    fn watch(
        &mut self,
        address: Address,
        ty: Type,
        touch: Touch,
        written: &[RowId],
        results: Words,
    ) -> Words {
        let transfer = self.transfer(address, ty);
        let place = [address.item, address.offset];
        self.stateful += u64::from(address.is_written && touch != Touch::Write);
        if self.options.trace && matches!(touch, Touch::Write | Touch::Atomic) {
            let observation =
                Observation { phase: Phase::Write, values: Vec::new(), written: Some(transfer) };
            self.effect(Kind::Observe(Box::new(observation)), place);
        }
        if !self.options.races || !address.is_written || address.is_private {
            return results;
        }
        let racy =
            self.give_bits(Kind::Watch(transfer, touch), place.into_iter().chain(written.iter().copied()));
        results.into_iter().map(|row| self.poison_if(racy, row)).collect()
    }

    pub(super) fn load(&mut self, address: Address, ty: Type) -> Words {
        let loaded = self.give_words(
            ty.words(),
            Kind::Load(self.transfer(address, ty)),
            [address.item, address.offset],
        );
        self.watch(address, ty, Touch::Read, &[], loaded)
    }

    pub(super) fn store(&mut self, address: Address, ty: Type, rows: &[RowId]) -> Words {
        let inputs = [address.item, address.offset].into_iter().chain(rows.iter().copied());
        self.effect(Kind::Store(self.transfer(address, ty)), inputs);
        self.watch(address, ty, Touch::Write, rows, Words::new())
    }

    pub(super) fn atomic(&mut self, data: &InstData, address: Address, scalar: Scalar) -> Words {
        let update = match data.combiner() {
            Some(op) => Update::Combine(op),
            None if data.has(Role::Expected) => Update::CompareExchange,
            None if data.has(Role::Value) => Update::Exchange,
            None => Update::Load,
        };
        let op = data.combiner().unwrap_or(Pure::Add);
        let combine = combiner_for(op, scalar).expect("the verifier has checked the type");
        // The sum of signed integers is that of unsigned ones, and must count as the same request.
        let is_signless = scalar.is_signed() && !matches!(op, Pure::Min | Pure::Max);
        let scalar = Scalar::integer(scalar.bits(), false).filter(|_| is_signless).unwrap_or(scalar);
        if !address.is_aligned {
            let sum = self.u32(Pure::Add, address.offset, address.constant);
            let misalignment = self.u32(Pure::And, sum, 3u32);
            self.require_below(misalignment, 1u32, Rule::Address);
        }
        self.note_order(address, (update, scalar), self.used[data.results[0]]);

        let mut inputs = vec![address.item, address.offset];
        match data.value(Role::Value) {
            Some(value) => inputs.extend(self.words(value)),
            None => inputs.extend(self.constant(scalar, Some(0))),
        }
        inputs.extend(data.value(Role::Expected).map(|expected| self.words(expected)).unwrap_or_default());
        let is_blind = !self.used[data.results[0]] && !self.options.trace && !self.options.unoptimized;
        let atomic =
            Atomic { transfer: self.transfer(address, scalar.into()), update, scalar, combine, is_blind };
        let old = self.give_words(scalar.words(), Kind::Atomic(Box::new(atomic)), inputs);
        let touch = if update == Update::Load { Touch::AtomicRead } else { Touch::Atomic };
        self.watch(address, scalar.into(), touch, &[], old)
    }

    /// Notes whether an atomic lets the order of workgroups show.
    fn note_order(&mut self, address: Address, operation: (Update, Scalar), is_used: bool) {
        if self.code.ordered || matches!(address.memory, MemoryId::Local(_)) {
            return;
        }
        let constant = Facts::of_preset(Preset::Word(address.constant));
        let offset = Facts::of_operation(Pure::Add, self.facts(address.offset), constant);
        let atomic = SharedAtomic { memory: address.memory, operation, offset };
        let meets = |other: &SharedAtomic| {
            other.memory == atomic.memory && other.operation != operation && other.offset.may_equal(offset)
        };
        /// Past this many kinds of atomic, comparing each with all the others would cost more than it saves.
        const MOST: usize = 256;
        let (update, scalar) = operation;
        self.code.ordered = is_used
            || !update.commutes(scalar)
            || scalar.words() > 1
            || self.atomics.len() > MOST
            || self.atomics.iter().any(meets);
        self.atomics.push(atomic);
    }

    /// The address of each lane's word in an item of the inputs or the outputs.
    fn slot(&mut self, memory: MemoryId, item: RowId, constant: u32) -> Address {
        let (offset, is_written) = (self.row(Preset::InvocationOffset), memory == MemoryId::Outputs);
        Address {
            memory,
            item,
            offset,
            scale: 1,
            constant,
            is_aligned: constant == 0,
            is_written,
            is_private: true,
        }
    }

    pub(super) fn column(&mut self, column: Column) -> RowId {
        let columns = &mut self.code.columns;
        let item = columns.iter().position(|&known| known == column).unwrap_or_else(|| {
            columns.push(column);
            columns.len() - 1
        });
        let item = self.row(item as u32);
        let address = self.slot(MemoryId::Inputs, item, 0);
        self.load(address, Type::U32)[0]
    }

    pub(super) fn interface_access(&mut self, data: &InstData) -> Words {
        let Some((handle, varying)) =
            data.handle().and_then(|h| Some((h, self.program[h.global].varying()?)))
        else {
            return Words::new();
        };
        let global = &self.program[handle.global];
        let (words, stride) = (varying.ty.words() as u32, varying.stride());
        let (memory, first, stride) = if matches!(global.kind, GlobalKind::Input(_)) {
            let columns = &mut self.code.columns;
            let first = *self.placed[handle.global].get_or_insert_with(|| {
                let (first, starts) = (
                    columns.len(),
                    (0..global.element_count(1) as u32).map(|e| varying.first_slot() + e * stride),
                );
                columns.extend(starts.flat_map(|start| start..start + words).map(Column::Slot));
                first
            });
            (MemoryId::Inputs, first, words)
        } else {
            (
                MemoryId::Outputs,
                self.code.outputs.partition_point(|&slot| slot < varying.first_slot()),
                stride,
            )
        };
        let channels = self.channels(data, Role::Resource);
        let element = self.element(global, &channels, Preset::Word(0));
        let scalar = varying.ty.scalar;
        let first = first as u32 + data.number(Role::Component).unwrap_or(0) * scalar.words() as u32;
        let part: Type = if scalar.words() == 2 { Type::U32 } else { scalar.into() };
        let stored = data.value(Role::Value).map(|value| self.words(value));
        let count = match &stored {
            Some(rows) => rows.len(),
            None if data.has(Role::Conversion) => 1,
            None => self.program[data.results[0]].ty.words(),
        };
        let mut result = Words::new();
        for word in 0..count {
            let item = self.scale_and_add(element, stride, first + word as u32);
            let address = self.slot(memory, item, data.number(Role::High).unwrap_or(0) * 2);
            let is_masked =
                data.number(Role::Mask).is_some_and(|mask| mask >> (word / scalar.words()) & 1 == 0);
            match &stored {
                Some(_) if is_masked => {}
                Some(rows) => drop(self.store(address, part, &rows[word..=word])),
                None => result.extend(self.load(address, part)),
            }
        }
        result
    }
}
