//! Operations that need nothing but their own lane: arithmetic, rearrangement and built-ins.

use lanesim_ir::{Builtin, InstData, Op, Operand, Pure, Scalar, Value};

use super::{Compiler, Words};
use crate::Column;
use crate::code::{Inexact, Kind, Preset};
use crate::rows::RowId;

impl Compiler<'_> {
    pub(super) fn arithmetic(&mut self, data: &InstData, op: Pure) -> Words {
        let (operands, ty): (Vec<Value>, _) = (data.uses().collect(), self.program[data.results[0]].ty);
        let scalar = self.program[operands[0]].ty.scalar;
        let mut result = Words::new();
        for index in 0..ty.width {
            let rows: Vec<Words> = operands.iter().map(|&value| self.component(value, index)).collect();
            let rows: Vec<&[RowId]> = rows.iter().map(Words::as_slice).collect();
            let mut component = self.apply(op, scalar, &rows);
            if self.has_opencl_domain(op) {
                component = self.complete_root(op, scalar, rows[0], &component);
            }
            if ty.scalar.is_float() && !data.precise {
                let floats =
                    operands.iter().zip(&rows).filter(|(value, _)| self.program[**value].ty.scalar == scalar);
                let floats: Words = floats.flat_map(|(_, rows)| rows.iter().copied()).collect();
                component = self.inexact(Some(op), scalar, &floats, component);
            }
            result.extend(component);
        }
        result
    }

    /// A float result that a compiler may rearrange.
    pub(super) fn inexact(
        &mut self,
        op: Option<Pure>,
        scalar: Scalar,
        operands: &[RowId],
        result: Words,
    ) -> Words {
        if !self.options.jitter {
            return result;
        }
        let kind = Kind::Jitter(Box::new(Inexact { op, scalar }));
        self.give_words(result.len(), kind, operands.iter().chain(&result).copied())
    }

    pub(super) fn rearrangement(&mut self, data: &InstData) -> Words {
        let (operands, ty): (Vec<Value>, _) = (data.uses().collect(), self.program[data.results[0]].ty);
        let from = self.program[operands[0]].ty.scalar;
        let mut result = Words::new();
        match data.op {
            Op::Select => {
                for index in 0..ty.width {
                    let [condition, chosen, other] = [0, 1, 2].map(|at| self.component(operands[at], index));
                    result
                        .extend(chosen.into_iter().zip(other).map(|(a, b)| self.select(condition[0], a, b)));
                }
            }
            Op::Convert => {
                for rows in self.words(operands[0]).chunks(from.words()) {
                    result.extend(self.convert(from, ty.scalar, rows));
                }
            }
            Op::Bitcast => {
                let words = self.words(operands[0]);
                result = self.regroup(&words, from.bits().min(32), ty.scalar.bits().min(32));
            }
            Op::Vector => result.extend(operands.iter().flat_map(|&part| self.words(part))),
            _ => {
                for operand in &data.operands {
                    if let Operand::Number(index) = operand {
                        result.extend(self.component(operands[0], *index as usize));
                    }
                }
            }
        }
        result
    }

    /// The bits of rows that hold `from` bits each, in rows that hold `to`.
    fn regroup(&mut self, rows: &[RowId], from: u32, to: u32) -> Words {
        let mut result = Words::new();
        if from <= to {
            for parts in rows.chunks((to / from) as usize) {
                result.push((1..).zip(&parts[1..]).fold(parts[0], |joined, (place, &part)| {
                    let shifted = self.u32(Pure::Shl, part, place * from);
                    self.u32(Pure::Or, joined, shifted)
                }));
            }
        } else {
            for &row in rows {
                result.extend((0..from / to).map(|place| {
                    let shifted = self.u32(Pure::Shr, row, place * to);
                    self.u32(Pure::And, shifted, (1u32 << to) - 1)
                }));
            }
        }
        result
    }

    pub(super) fn builtin(&mut self, data: &InstData) -> Words {
        let Some(&Operand::Builtin(builtin)) = data.operands.first() else { return Words::new() };
        if builtin == Builtin::Helper {
            self.stateful += 1;
            return [self.give_bits(Kind::IsHelper, [])].into();
        }
        (0..builtin.ty().width).map(|index| self.builtin_component(builtin, index)).collect()
    }

    fn builtin_component(&mut self, builtin: Builtin, index: usize) -> RowId {
        let (below, up_to, all) =
            (Preset::LanesBelow(index), Preset::LanesUpTo(index), Preset::AllLanes(index));
        match builtin {
            Builtin::Lane => self.row(Preset::Lane),
            Builtin::SubgroupSize => self.row(Preset::SubgroupSize),
            Builtin::LtMask => self.row(below),
            Builtin::LeMask => self.row(up_to),
            Builtin::EqMask => self.u32(Pure::Xor, up_to, below),
            Builtin::GeMask => self.u32(Pure::Xor, all, below),
            Builtin::GtMask => self.u32(Pure::Xor, all, up_to),
            Builtin::SubgroupId => self.row(Preset::SubgroupId),
            Builtin::NumSubgroups => self.row(Preset::NumSubgroups),
            Builtin::LocalId => self.local_id(index),
            Builtin::LocalIndex => self.row(Preset::LocalIndex),
            Builtin::WorkgroupId => self.row(Preset::WorkgroupId(index)),
            Builtin::NumWorkgroups => self.row(Preset::NumWorkgroups(index)),
            Builtin::GlobalId => {
                let local = self.local_id(index);
                let local = self.u32(Pure::Add, local, self.program.kernel.global_offset[index]);
                self.scale_and_add(Preset::WorkgroupId(index), self.program.workgroup_size[index], local)
            }
            _ if builtin.is_work_item_query() => self.launch_query(builtin, index),
            _ => {
                let word = self.column(Column::Builtin(builtin, index as u32));
                if builtin.ty().scalar == Scalar::Bool { self.u32(Pure::Ne, word, 0u32) } else { word }
            }
        }
    }

    pub(super) fn local_id(&mut self, axis: usize) -> RowId {
        let most = self.program.workgroup_size[axis] - 1;
        let row = self.row(if most == 0 { Preset::Word(0) } else { Preset::LocalId(axis) });
        self.rows[row.index()].facts.most = most;
        row
    }
}
