//! Which edits to try on a program, and in what order: large cuts first, and users before what they use.

use lanesim_ir::{Constant, IdMap, Inst, Mark, Operand, Program, Target, Value};
use lanesim_sim::{self as sim, Executable, Moment, Settings};

use super::Reducer;
use super::edits::{self, splat};

/// How many earlier values are tried in the place of a result.
const STAND_INS: usize = 6;

impl Reducer<'_> {
    /// Tries every edit once.
    pub(super) fn reduce_code(&mut self) {
        self.delete_runs();
        self.drop_declarations();
        self.each_inst(Self::open_construct);
        let seen = self.values_seen();
        self.each_inst(|reducer, inst| reducer.bypass(inst, &seen));
        self.each_inst(Self::simplify_operands);
        self.shrink_launch();
    }

    fn program(&self) -> &Program {
        &self.case.program
    }

    /// Visits the instructions, last first, while they are still in the program.
    fn each_inst(&mut self, mut visit: impl FnMut(&mut Self, Inst)) {
        for inst in self.program().all_insts().collect::<Vec<_>>().into_iter().rev() {
            if !self.is_spent() && self.program().all_insts().any(|each| each == inst) {
                visit(self, inst);
            }
        }
    }

    fn delete_runs(&mut self) {
        let deletable = |program: &Program| -> Vec<Inst> {
            program.all_insts().filter(|&inst| !program[inst].op.is_terminator()).collect()
        };
        let mut length = deletable(self.program()).len();
        while length > 0 {
            for run in deletable(self.program()).rchunks(length) {
                self.edit(|program| {
                    let is_live = program.all_insts().any(|inst| run.contains(&inst));
                    is_live.then(|| edits::delete(program, run, None))
                });
            }
            length /= 2;
        }
    }

    fn drop_declarations(&mut self) {
        for func in self.program().funcs.ids().rev() {
            self.edit(|program| edits::drop_function(program, func));
        }
        for global in self.program().globals.ids().rev() {
            if self.drop_global(global) {
                continue;
            }
            self.edit(|program| edits::drop_fields(program, global));
            self.edit(|program| {
                let length =
                    program[global].lengths.first_mut().filter(|length| length.is_none_or(|n| n > 2))?;
                *length = Some(2);
                Some(())
            });
        }
    }

    fn open_construct(&mut self, inst: Inst) {
        let data = self.program()[inst].clone();
        let body = data.callee().map(|callee| self.program()[callee].body);
        if data
            .regions
            .iter()
            .copied()
            .chain(body)
            .any(|region| self.edit(|p| edits::unwrap(p, inst, region)))
        {
            return;
        }
        for &region in data.regions.iter().rev() {
            self.edit(|program| edits::drop_region(program, inst, region));
        }
        let starts = self.program()[inst].regions.clone().into_iter().map(Target::Start);
        for target in starts.chain(data.op.is_construct().then_some(Target::After(inst))) {
            for position in (0..self.program().receivers(target).len()).rev() {
                self.edit(|program| edits::drop_receiver(program, target, position));
            }
        }
    }

    /// A defined value that each result had in the failing trial.
    fn values_seen(&self) -> IdMap<Value, Option<Constant>> {
        let (program, mut seen) = (self.program(), IdMap::<Value, Option<Constant>>::default());
        let mut observer = |moment: &Moment<'_>| {
            for &result in &program[moment.inst()].results {
                if seen[result].is_none() {
                    let value = moment.lanes().next().and_then(|lane| moment.value(result, lane.invocation));
                    let bits =
                        value.and_then(|value| value.into_iter().map(|part| Some(part?.bits)).collect());
                    seen[result] = bits.map(|bits| Constant { ty: program[result].ty, bits: Some(bits) });
                }
            }
        };
        let options = sim::Options { device: self.options.device.clone(), trace: true, ..Default::default() };
        let settings = Settings { subgroup_size: self.case.trial.subgroup_size, ..Settings::default() };
        if let Ok(traced) = Executable::new(program, options)
            && let Ok(dispatch) = traced.bind(&self.case.trial.inputs, settings)
        {
            dispatch.run(Some(&mut observer));
        }
        seen
    }

    /// Replaces an instruction with a constant, one of its operands or an earlier value.
    fn bypass(&mut self, inst: Inst, seen: &IdMap<Value, Option<Constant>>) {
        let program = self.program();
        let &[result] = &program[inst].results[..] else { return };
        let ty = program[result].ty;
        let earlier = program.all_insts().take_while(|&each| each != inst).flat_map(|each| {
            let params = program[each].regions.iter().flat_map(|&region| &program[region].params);
            program[each].results.iter().chain(params).copied()
        });
        let mut values: Vec<Value> = program[inst].uses().filter(|&value| program[value].ty == ty).collect();
        let earlier = earlier.filter(|&value| program[value].ty == ty && !values.contains(&value));
        values.extend(earlier.take(STAND_INS).collect::<Vec<_>>());
        let mut constants =
            [Constant::splat(ty, 0.0), Constant::splat(ty, 1.0)].into_iter().chain(seen[result].clone());
        let mut replace = |by: &dyn Fn(&mut Program) -> Value| {
            self.edit(|program| {
                let by = by(program);
                edits::delete(program, &[inst], Some(by));
                Some(())
            })
        };
        _ = constants.any(|constant| replace(&|program| program.constant(constant.clone())))
            || values.into_iter().any(|value| replace(&|_| value));
    }

    fn simplify_operands(&mut self, inst: Inst) {
        let data = self.program()[inst].clone();
        self.edit(|program| std::mem::take(&mut program[inst].precise).then_some(()));
        for (position, param) in data.op.info().params.iter().enumerate() {
            if param.optional && data.operands[position] != Operand::None {
                self.edit(|program| {
                    program[inst].operands[position] = Operand::None;
                    Some(())
                });
            }
        }
        for position in 0..self.program()[inst].uses().count() {
            let is_number = |program: &Program, value: Value, number| {
                program.as_constant(value) == Some(&Constant::splat(program[value].ty, number))
            };
            _ = [0.0, 1.0].into_iter().any(|number| {
                let old = self.program()[inst].uses().nth(position);
                old.filter(|&old| !is_number(self.program(), old, number)).is_none_or(|old| {
                    self.edit(|program| {
                        let new = splat(program, old, number);
                        program[inst].uses_mut().nth(position).map(|value| *value = new)
                    })
                })
            });
        }
        // A mark on an index that varies stays, even if it happens not to in this trial.
        for position in 0..data.operands.len() {
            let handle = self.program()[inst].operands[position].handle().filter(|handle| handle.is_marked());
            if handle
                .is_some_and(|h| h.indices.iter().all(|&index| self.program().as_constant(index).is_some()))
            {
                self.edit(|program| {
                    program[inst].operands[position].handle_mut().map(|h| h.mark = Mark::None)
                });
            }
        }
    }

    fn shrink_launch(&mut self) {
        for axis in (0..3).rev() {
            let sizes = (0..).map(|power| 1 << power);
            let size = self.program().workgroup_size[axis];
            _ = sizes.take_while(|&smaller| smaller < size).any(|smaller| {
                self.edit(|program| {
                    program.workgroup_size[axis] = smaller;
                    Some(())
                })
            });
            self.edit(|program| (std::mem::take(&mut program.kernel.global_offset[axis]) != 0).then_some(()));
        }
        self.edit(|program| std::mem::take(&mut program.kernel.short_pointers).then_some(()));
    }
}
