//! Clears the non-uniform mark of each handle that divergence analysis shows to be uniform, so that
//! `non-uniform` builds no loop for it.

use lanesim_ir::{Device, Divergence, Inst, Mark, Operand, Program};

use crate::{Pass, PassInfo};

pub(crate) const INFO: PassInfo = PassInfo {
    name: "drop-uniform-marks",
    summary: "Clears the non-uniform mark where divergence analysis shows the handle to be uniform.",
    options: &[],
    flaws: &[],
    build: |_, _| Ok(Box::new(DropUniformMarks)),
};

/// The `drop-uniform-marks` pass.
#[derive(Clone, Copy, Debug)]
pub struct DropUniformMarks;

impl Pass for DropUniformMarks {
    fn name(&self) -> &str {
        INFO.name
    }

    fn run(&self, program: &mut Program, _: &Device) {
        let divergence = Divergence::new(program);
        for inst in program.all_insts().collect::<Vec<Inst>>() {
            for handle in program[inst].operands.iter_mut().filter_map(Operand::handle_mut) {
                if handle.indices.iter().all(|&index| divergence.is_uniform(index)) {
                    handle.mark = Mark::None;
                }
            }
        }
    }
}
