//! The values of the instructions that are expanded into formulas.
//!
//! `formulas.comp` has no inputs and no branches, so constant folding gives what it stores.

use lanesim_ir::meaning::{Evaluate, visit_conversion};
use lanesim_ir::{IdMap, InstData, Number, Op, Operand, Program, Type, Value};

use crate::program;

/// Each component of a value; `None` for poison.
type Components = Vec<Option<Number>>;

fn fold(inst: &InstData, operands: &[Components], ty: Type) -> Components {
    let number = |bits| Number { scalar: ty.scalar, bits };
    let at = |operand: usize, index: usize| operands[operand][index % operands[operand].len()];
    let component = |index: usize| match inst.op {
        Op::Pure(op) => {
            let mut bits = [0; 4];
            for (operand, bits) in bits.iter_mut().enumerate().take(operands.len()) {
                *bits = at(operand, index)?.bits;
            }
            op.evaluate(at(0, index)?.scalar, bits)?.ok().map(number)
        }
        Op::Select => at(if at(0, index)?.bits == 1 { 1 } else { 2 }, index),
        Op::Convert => {
            let Number { scalar, bits } = at(0, index)?;
            visit_conversion(scalar, ty.scalar, Evaluate([bits, 0, 0, 0]))?.ok().map(number)
        }
        Op::Bitcast => {
            let join =
                |all: u128, part: &Option<Number>| part.map(|n| all << n.scalar.bits() | u128::from(n.bits));
            let all = operands[0].iter().rev().try_fold(0, join)?;
            Some(number((all >> (index as u32 * ty.scalar.bits())) as u64 & ty.scalar.all_ones()))
        }
        Op::Vector => operands.concat()[index],
        Op::Extract if let Operand::Number(pick) = inst.operands[1 + index] => at(0, pick as usize),
        op => panic!("`{}` is not a formula", op.name()),
    };
    (0..ty.width).map(component).collect()
}

/// What the program stores, in order, with the source line of each store.
fn stores(program: &Program) -> Vec<(Components, String)> {
    let (mut known, mut stored) = (IdMap::<Value, Components>::default(), Vec::new());
    for inst in program.all_insts() {
        let components = |value: Value| match program.as_constant(value) {
            Some(constant) => (0..constant.ty.width).map(|index| constant.component(index)).collect(),
            None => known[value].clone(),
        };
        let operands: Vec<Components> = program[inst].uses().map(components).collect();
        match program[inst].results[..] {
            [result] => known[result] = fold(&program[inst], &operands, program[result].ty),
            _ => stored
                .extend(operands.into_iter().map(|value| (value, format!("{:?}", program.source_of(inst))))),
        }
    }
    stored
}

#[test]
fn formulas_give_the_expected_values() {
    let stores = stores(&program("formulas.comp"));
    assert_eq!(stores.len(), 2 * 29);
    for [(actual, line), (expected, _)] in stores.as_chunks().0 {
        for (actual, expected) in actual.iter().zip(expected) {
            let [actual, expected] = [actual, expected].map(|number| number.expect(line).to_f64());
            assert!(
                (actual - expected).abs() <= 1e-5 * expected.abs().max(1.0),
                "{line}: {actual}, not {expected}"
            );
        }
    }
}
