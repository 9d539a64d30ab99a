//! The operations whose precision Vulkan "inherits from" a formula, written out so that each part can err.

use lanesim_ir::{Builder, Constant, Op, Pure, Value};

/// `op` as its formula, or as poison where Vulkan asks for no precision at all. `None` if it is neither.
pub(super) fn expand(b: &mut Builder<'_>, op: Pure, operands: &[Value]) -> Option<Value> {
    use Pure::*;
    let (&x, &last) = operands.first().zip(operands.last())?;
    let ty = b.program[x].ty;
    if !ty.scalar.is_float() {
        return None;
    }
    let [zero, half, one, two, three, pi] = [0.0, 0.5, 1.0, 2.0, 3.0, std::f64::consts::PI]
        .map(|value| b.constant(Constant::splat(ty.scalar.into(), value)));
    // Each `(Op operands...)` adds an instruction.
    macro_rules! emit {
        (($op:ident $($operand:tt)+)) => {{
            let operands = [$(emit!($operand)),+];
            b.op($op, operands)
        }};
        ($value:ident) => { $value };
    }
    Some(match op {
        Rem => emit!((Sub x (Mul last (Trunc (Div x last))))),
        Mod => emit!((Sub x (Mul last (Floor (Div x last))))),
        Fma | Mix => {
            let y = operands[1];
            if op == Fma {
                emit!((Add (Mul x y) last))
            } else {
                emit!((Add (Mul x (Sub one last)) (Mul y last)))
            }
        }
        Smoothstep => {
            let high = operands[1];
            let t = emit!((Clamp (Div (Sub last x) (Sub high x)) zero one));
            emit!((Mul (Mul t t) (Sub three (Mul two t))))
        }
        Sinh => emit!((Mul (Sub (Exp x) (Exp (Neg x))) half)),
        Cosh => emit!((Mul (Add (Exp x) (Exp (Neg x))) half)),
        Tanh => emit!((Div (Sub (Exp x) (Exp (Neg x))) (Add (Exp x) (Exp (Neg x))))),
        Asinh => emit!((Log (Add x (Sqrt (Add (Mul x x) one))))),
        Acosh => emit!((Log (Add x (Sqrt (Sub (Mul x x) one))))),
        Atanh => emit!((Mul (Log (Div (Add one x) (Sub one x))) half)),
        Sin | Cos | Tan => {
            let (is_bounded, value, anything) =
                (emit!((Le (Abs x) pi)), b.op(op, [x]), b.constant(Constant::poison(ty)));
            b.op(Op::Select, [is_bounded, value, anything])
        }
        _ => return None,
    })
}
