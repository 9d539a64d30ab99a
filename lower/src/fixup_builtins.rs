//! Makes a kernel mean what OpenCL says on a device whose built-ins fall short of it.
//!
//! ```text
//! %root = sqrt %x
//! %in_domain = ge %x, 0.0
//! %fixed = select %in_domain, %root, nan
//! ```
//!
//! The device's own operation stays, and a `select` mends its result: poison in the operand that is not chosen
//! does not spread. Only what the source device gets right is mended, so a second run changes nothing.

use lanesim_ir::{
    Builder, ChannelOrder, Constant, Device, Inst, InstData, Number, Op, Program, Pure, Role, Shape, Stage,
    Value, keywords,
};
use rustc_hash::FxHashMap;

use crate::catalog::{Built, Given};
use crate::{FlawInfo, Pass, PassInfo};

keywords! {
    /// A mistake that [`FixupBuiltins`] can be told to make.
    pub enum FixupBuiltinsFlaw "flaw" {
        RsqrtOfZero "rsqrt-of-zero", ReadsOnly "reads-only", AlwaysSwizzle "always-swizzle",
    }
}
use FixupBuiltinsFlaw as Flaw;

pub(crate) const INFO: PassInfo = PassInfo {
    name: "fixup-builtins",
    summary: "Gives a kernel OpenCL's sqrt, rsqrt and channel order on a device that has Vulkan's.",
    options: &[("bgra", "`on` if the device binds BGRA buffer images as RGBA; `off` is the default")],
    flaws: &[
        FlawInfo {
            name: Flaw::RsqrtOfZero.name(),
            summary: "the guard lets zero through to the native rsqrt, as in clspv",
        },
        FlawInfo {
            name: Flaw::ReadsOnly.name(),
            summary: "writes to a BGRA buffer image are not swizzled, as in clspv; with no options, `bgra=on`",
        },
        FlawInfo {
            name: Flaw::AlwaysSwizzle.name(),
            summary: "red and blue are swapped whatever the channel order; with no options, `bgra=on`",
        },
    ],
    build,
};

/// The `fixup-builtins` pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixupBuiltins {
    /// Whether to lower for a device that binds BGRA buffer images as RGBA.
    pub bgra: bool,
    /// The mistake to make.
    pub flaw: Option<FixupBuiltinsFlaw>,
}

fn build(given: &Given<'_>, flaw: Option<&str>) -> Built {
    let flaw = flaw.map(str::parse).transpose()?;
    let mut pass = FixupBuiltins { bgra: matches!(flaw, Some(Flaw::ReadsOnly | Flaw::AlwaysSwizzle)), flaw };
    for &(key, value) in given {
        pass.bgra = match value {
            "on" => true,
            "off" => false,
            _ => return Err(format!("`{key}` is `on` or `off`, not `{value}`")),
        };
    }
    Ok(Box::new(pass))
}

impl Pass for FixupBuiltins {
    fn name(&self) -> &str {
        INFO.name
    }

    fn run(&self, program: &mut Program, device: &Device) {
        if program.stage != Stage::Kernel {
            return;
        }
        let swizzles = self.bgra && !device.bgra_buffers_as_rgba;
        // Regions come outermost first, so a value is replaced before any of its uses is reached.
        let mut replaced: FxHashMap<Value, Value> = FxHashMap::default();
        for region in program.all_regions() {
            let (mut b, insts) = Builder::rebuild(program, region);
            for inst in insts {
                b.source = b.program[inst].source;
                for value in b.program[inst].uses_mut() {
                    *value = replaced.get(value).copied().unwrap_or(*value);
                }
                let replacement = match b.program[inst].op {
                    Op::Pure(op @ (Pure::Sqrt | Pure::Rsqrt)) if !device.native_roots => {
                        self.root(&mut b, inst, op)
                    }
                    Op::Fetch | Op::ImageLoad | Op::SparseLoad | Op::ImageStore
                        if swizzles && is_on_buffer_image(b.program, inst) =>
                    {
                        self.texel_access(&mut b, inst)
                    }
                    _ => {
                        b.append(inst);
                        None
                    }
                };
                replaced.extend(replacement.map(|new| (b.program[inst].results[0], new)));
            }
        }
    }

    fn target(&self, device: &Device) -> Device {
        let bgra_buffers_as_rgba = self.bgra || device.bgra_buffers_as_rgba;
        Device { native_roots: true, bgra_buffers_as_rgba, ..device.clone() }
    }
}

impl FixupBuiltins {
    /// Folds or guards a `sqrt` or an `rsqrt`, and gives what replaces its result.
    fn root(&self, b: &mut Builder<'_>, inst: Inst, op: Pure) -> Option<Value> {
        let (x, root) = (b.program[inst].value(Role::Argument)?, b.program[inst].results[0]);
        if let Some(constant) = b.program.as_constant(x) {
            let folded = fold(op, constant);
            return Some(b.constant(folded));
        }
        b.append(inst);
        let scalar = b.program[x].ty.scalar;
        let [zero, one, nan] = [0.0, 1.0, f64::NAN].map(|value| b.constant(Number::from_f64(scalar, value)));
        // -0 passes, and NaN fails.
        let in_domain = b.op(Pure::Ge, [x, zero]);
        let in_domain = b.named("in_domain", in_domain);
        let mut fixed = b.op(Op::Select, [in_domain, root, nan]);
        if op == Pure::Rsqrt && self.flaw != Some(Flaw::RsqrtOfZero) {
            let is_zero = b.op(Pure::Eq, [x, zero]);
            // The quotient has the sign of the zero, which no later pass may take to be free.
            let infinity =
                b.value(InstData { precise: true, ..InstData::new(Pure::Div, [one.into(), x.into()]) });
            let operands = [b.named("is_zero", is_zero), b.named("infinity", infinity), fixed];
            fixed = b.op(Op::Select, operands);
        }
        Some(b.named("fixed", fixed))
    }

    /// Swizzles what an access writes or reads, and gives what replaces its result if it has one.
    fn texel_access(&self, b: &mut Builder<'_>, inst: Inst) -> Option<Value> {
        let Some(written) = b.program[inst].value(Role::Value) else {
            b.append(inst);
            return Some(self.swizzle(b, inst, b.program[inst].results[0]));
        };
        if self.flaw != Some(Flaw::ReadsOnly) {
            let swizzled = self.swizzle(b, inst, written);
            b.program[inst].set(Role::Value, swizzled);
        }
        b.append(inst);
        None
    }

    /// `texel` with red and blue swapped, if the image of `access` is BGRA.
    fn swizzle(&self, b: &mut Builder<'_>, access: Inst, texel: Value) -> Value {
        let swapped = b.extract(texel, [2, 1, 0].into_iter().chain(3..b.program[texel].ty.width));
        let swapped = b.named("swapped", swapped);
        if self.flaw == Some(Flaw::AlwaysSwizzle) {
            return swapped;
        }
        let image = b.program[access].operand(Role::Resource).clone();
        let (order, bgra) =
            (b.value(InstData::new(Op::ChannelOrder, [image])), b.constant(ChannelOrder::Bgra.code()));
        let order = b.named("order", order);
        let is_bgra = b.op(Pure::Eq, [order, bgra]);
        let is_bgra = b.named("is_bgra", is_bgra);
        let fixed = b.op(Op::Select, [is_bgra, swapped, texel]);
        b.named("fixed", fixed)
    }
}

fn is_on_buffer_image(program: &Program, inst: Inst) -> bool {
    let image = program[inst].handle().and_then(|handle| program[handle.global].image_type());
    image.is_some_and(|image| image.shape == Shape::Buffer)
}

/// A root of each component, worked out in double precision and rounded once.
fn fold(op: Pure, x: &Constant) -> Constant {
    let scalar = x.ty.scalar;
    let root = |&bits: &u64| {
        let root = Number { scalar, bits }.to_f64().sqrt();
        let root = if op == Pure::Rsqrt { root.recip() } else { root };
        // Hosts differ in the sign of the NaN that they make.
        Number::from_f64(scalar, if root.is_nan() { f64::NAN } else { root }).bits
    };
    Constant { ty: x.ty, bits: x.bits.as_ref().map(|bits| bits.iter().map(root).collect()) }
}

#[cfg(test)]
mod tests {
    use lanesim_ir::Scalar;

    use super::*;

    /// The table rounds an f16 root by way of f32. Were that ever to differ, folding would be refuted.
    #[test]
    fn folding_matches_the_table_on_every_positive_f16() {
        const INFINITY: u64 = 0x7c00;
        for op in [Pure::Sqrt, Pure::Rsqrt] {
            for bits in 1..=INFINITY {
                let folded =
                    fold(op, &Constant::new(Scalar::F16, [bits])).component(0).map(|root| Ok(root.bits));
                assert_eq!(folded, op.evaluate(Scalar::F16, [bits, 0, 0, 0]), "{op} of {bits:#x}");
            }
        }
    }
}
