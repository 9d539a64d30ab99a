//! Builds the gates that were planned.

use std::collections::BTreeSet;

use lanesim_ir::{
    Builder, Constant, Def, Effect, Inst, Op, Program, Pure, Region, Role, Scalar, Target, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::motion::Blur;
use super::plan::Plan;
use super::{GateSamples, GateSamplesFlaw as Flaw};

/// A gate that has been built.
#[derive(Clone, Copy)]
struct Gate {
    moving: Value,
    centre: Value,
}

pub(super) fn rewrite(pass: &GateSamples, program: &mut Program, plans: &[Plan]) {
    let anchors: FxHashMap<Inst, &Plan> = plans.iter().map(|plan| (plan.anchor, plan)).collect();
    let moved: FxHashSet<Inst> =
        plans.iter().flat_map(|plan| plan.gated.iter().chain(&plan.delayed)).copied().collect();
    let first_taps: FxHashSet<Inst> = plans.iter().map(|plan| plan.blur.taps[0]).collect();
    for region in plans.iter().map(|plan| plan.region).collect::<BTreeSet<Region>>() {
        let (mut b, insts) = Builder::rebuild(program, region);
        let last_output = insts.iter().copied().rfind(|&inst| b.program[inst].op == Op::StoreOutput);
        let (mut gate, mut is_past_tap, mut lost_effects) = (None, false, Vec::new());
        for inst in insts {
            is_past_tap |= first_taps.contains(&inst);
            if pass.has_flaw(Flaw::EffectsGated)
                && is_past_tap
                && is_side_effect(b.program, inst, last_output)
            {
                lost_effects.push(inst);
            } else if !moved.contains(&inst) {
                if let Some(gate) = gate.filter(|_| pass.outputs_centre()) {
                    output_centre(&mut b, gate, inst);
                }
                b.append(inst);
            }
            if let Some(plan) = anchors.get(&inst) {
                gate = Some(build_gate(pass, &mut b, plan));
            }
            if let Some(gate) = gate.filter(|_| !lost_effects.is_empty()) {
                b.if_then(gate.moving, |b| lost_effects.drain(..).for_each(|effect| b.append(effect)));
            }
        }
    }
}

fn build_gate(pass: &GateSamples, b: &mut Builder<'_>, plan: &Plan) -> Gate {
    b.source = b.program[plan.blur.taps[0]].source;
    let moving = test_motion(pass, b, &plan.blur);
    let centre = b.program[plan.blur.centre].results[0];
    // The copy gives the still arm an instruction, so that a check in which no lane was still is inconclusive.
    let mut still = centre;
    let gate = b.if_else(
        moving,
        |b| plan.gated.iter().for_each(|&inst| b.append(inst)),
        |b| still = b.op(Op::Vector, [centre]),
    );
    b.named("still", still);
    let yields = [0, 1].map(|arm| b.program[b.program[gate].regions[arm]].insts.last().copied());
    for &tap in &plan.blur.taps {
        let texel = take_result(b.program, tap, gate);
        for (jump, value) in yields.into_iter().flatten().zip([texel, still]) {
            b.program[jump].operands.push(value.into());
        }
    }
    plan.delayed.iter().for_each(|&inst| b.append(inst));
    Gate { moving, centre }
}

/// Makes a tap's result one of the gate's, so that its users need not change, and gives the tap a new one.
fn take_result(program: &mut Program, tap: Inst, gate: Inst) -> Value {
    let old = program[tap].results.remove(0);
    program[old].def = Def::Result(gate);
    program[gate].results.push(old);
    program.add_receiver(Target::After(tap), program[old].ty)
}

/// Whether a lane needs its taps.
fn test_motion(pass: &GateSamples, b: &mut Builder<'_>, blur: &Blur) -> Value {
    let tests = blur.motion.iter().map(|component| {
        let step = b.extract(component.value, [component.index]);
        let zero = b.constant(Constant::splat(b.program[step].ty, 0.0));
        if pass.has_flaw(Flaw::NanIsStill) {
            let size = b.op(Pure::Abs, [step]);
            return b.op(Pure::Gt, [size, zero]);
        }
        b.op(Pure::Ne, [step, zero])
    });
    let tests: Vec<Value> = tests.collect();
    let mut moving = tests[1..].iter().fold(tests[0], |any, &next| b.op(Pure::Or, [any, next]));
    // A still lane's LOD depends on its neighbours' motion, and theirs on its being there.
    if b.program[blur.centre].has_implicit_lod() && !pass.has_flaw(Flaw::PerLaneGate) {
        moving = b.op(Op::QuadAny, [moving]);
    }
    b.named("moving", moving)
}

/// For a flaw: whether it is a store or a discard, or may hold one, other than a store of the blur's result.
fn is_side_effect(program: &Program, inst: Inst, last_output: Option<Inst>) -> bool {
    let data = &program[inst];
    matches!(data.op.info().effect, Effect::Write | Effect::Fence | Effect::Control)
        && data.results.is_empty()
        && last_output.is_none_or(|last| program[last].handle() != data.handle())
}

/// For two flaws: makes an output store write the centre's red, green and blue in still lanes.
fn output_centre(b: &mut Builder<'_>, gate: Gate, store: Inst) {
    let data = &b.program[store];
    let Some(value) = data.value(Role::Value).filter(|_| data.op == Op::StoreOutput) else { return };
    let (ty, first) = (b.program[value].ty, data.number(Role::Component).unwrap_or(0) as usize);
    if b.program[gate.centre].ty != ty.scalar.times(4) || ty.scalar != Scalar::F32 {
        return;
    }
    let part =
        |at| if first + at < 3 { b.extract(gate.centre, [first + at]) } else { b.extract(value, [at]) };
    let parts: Vec<Value> = (0..ty.width).map(part).collect();
    let still = b.vector(&parts);
    let chosen = b.op(Op::Select, [gate.moving, value, still]);
    b.program[store].set(Role::Value, chosen);
}
