//! Inputs, outputs and built-ins.

use lanesim_ir::{
    self as ir, Builtin, BuiltinSlot, Global, GlobalData, GlobalKind, InstData, Location, Operand, Role,
    Scalar, Stage, Type, Varying,
};
use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, ExecutionMode, Op, StorageClass};

use super::values::Typed;
use super::writer::Id;
use super::{Exporter, TABLES, meaning, refusal};
use crate::error::Result;

const SHADING_RATE: &str = "SPV_KHR_fragment_shading_rate";

fn storage_class(data: &GlobalData) -> StorageClass {
    if let GlobalKind::Output(_) = data.kind { StorageClass::Output } else { StorageClass::Input }
}

/// Whether Vulkan wants an array where the program declares one value.
fn is_wrapped(data: &GlobalData) -> bool {
    use BuiltinSlot::{ClipDistance, CullDistance, SampleMask};
    let location = data.varying().map(|varying| varying.location);
    data.lengths.is_empty()
        && matches!(location, Some(Location::Builtin(ClipDistance | CullDistance | SampleMask)))
}

impl Exporter<'_> {
    /// Refuses declarations that share a slot, or a location without sharing its type and interpolation.
    pub(super) fn check_interface(&self) -> Result<()> {
        let (mut slots, mut locations) = (FxHashMap::default(), FxHashMap::default());
        for (_, data) in self.program.globals.iter() {
            let Some(varying) = data.varying() else { continue };
            let (class, kind) = (storage_class(data), (varying.ty.scalar, varying.flat));
            let starts = (0..data.element_count(1) as u32)
                .map(|index| varying.first_slot() + index * varying.stride());
            for slot in starts.flat_map(|start| start..start + varying.ty.words() as u32) {
                let (neighbour, its_kind) = *locations.entry((class, slot / 4)).or_insert((&data.name, kind));
                let clash =
                    slots.insert((class, slot), &data.name).or((its_kind != kind).then_some(neighbour));
                if let Some(other) = clash {
                    return Err(unsupported!(
                        "writing `@{other}` and `@{}`, which overlap, as SPIR-V",
                        data.name
                    ));
                }
            }
        }
        Ok(())
    }

    pub(super) fn declare_varying(&mut self, global: Global, varying: &Varying) -> Result<()> {
        let (data, stage, scalar) = (&self.program[global], self.program.stage, varying.ty.scalar);
        let class = storage_class(data);
        let is_colour = stage == Stage::Fragment && class == StorageClass::Output;
        match scalar.bits() {
            16 => self.out.require(Capability::StorageInputOutput16),
            32 => {}
            64 if !is_colour && !matches!(varying.location, Location::User { component: 1, .. }) => {}
            _ => return Err(unsupported!("writing an input or output of {} here as SPIR-V", varying.ty)),
        }
        let element = self.ty(varying.ty);
        let is_array = is_wrapped(data) || !data.lengths.is_empty();
        let ty = if is_array { self.array(element, data.element_count(1) as u32) } else { element };
        let variable = self.out.variable(class, ty, None);
        self.out.name(variable, &data.name);
        self.home(global).variable = Some((variable, element));
        if stage == Stage::Fragment
            && !is_colour
            && (varying.flat || !scalar.is_float() || scalar == Scalar::F64)
        {
            self.out.decorate(variable, Decoration::Flat, &[]);
        }
        match varying.location {
            Location::User { location, component } => {
                self.out.decorate(variable, Decoration::Location, &[location]);
                if component > 0 {
                    self.out.decorate(variable, Decoration::Component, &[component]);
                }
            }
            Location::Builtin(BuiltinSlot::SecondColor) if is_colour => {
                self.out.decorate(variable, Decoration::Location, &[0]);
                self.out.decorate(variable, Decoration::Index, &[1]);
            }
            Location::Builtin(slot) => {
                let builtin = meaning(&TABLES.slots, slot)
                    .filter(|_| self.admit_slot(slot, class, varying.ty, is_array));
                let builtin = builtin
                    .ok_or_else(|| unsupported!("writing {slot} of this type in this stage as SPIR-V"))?;
                self.out.decorate(variable, Decoration::BuiltIn, &[builtin as u32]);
            }
        }
        Ok(())
    }

    /// Asks for what a built-in slot needs, and says whether Vulkan has it in that form.
    fn admit_slot(&mut self, slot: BuiltinSlot, class: StorageClass, ty: Type, is_array: bool) -> bool {
        use BuiltinSlot::*;
        match slot {
            ClipDistance => self.out.require(Capability::ClipDistance),
            CullDistance => self.out.require(Capability::CullDistance),
            Layer => self.out.require(Capability::ShaderLayer),
            ViewportIndex => self.out.require(Capability::ShaderViewportIndex),
            ShadingRate => self.out.require_from(SHADING_RATE, Capability::FragmentShadingRateKHR),
            FragDepth => self.out.mode(ExecutionMode::DepthReplacing, &[]),
            StencilRef => {
                self.out.require_from("SPV_EXT_shader_stencil_export", Capability::StencilExportEXT);
                self.out.mode(ExecutionMode::StencilRefReplacingEXT, &[]);
            }
            Position | PointSize | SampleMask | SecondColor => {}
        }
        let (is_fragment, is_output) = (self.program.stage == Stage::Fragment, class == StorageClass::Output);
        let is_integer = ty == Type::U32 || ty == Type::I32;
        match slot {
            ClipDistance | CullDistance => ty == Type::F32 && is_fragment != is_output,
            SampleMask => is_integer && is_fragment && is_output,
            _ if is_array || !is_output => false,
            Position => ty == Scalar::F32.times(4) && !is_fragment,
            PointSize => ty == Type::F32 && !is_fragment,
            Layer | ViewportIndex | ShadingRate => is_integer && !is_fragment,
            FragDepth => ty == Type::F32 && is_fragment,
            StencilRef => is_integer && is_fragment,
            SecondColor => false,
        }
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Result<Typed> {
        if builtin == Builtin::Helper && self.demotes {
            self.require_demotion();
            return Ok(self.emit(Op::IsHelperInvocationEXT, Type::BOOL, &[]));
        }
        let ty = self.ty(builtin.ty());
        let mut pointer =
            self.builtins.get(&builtin).copied().map_or_else(|| self.declare_builtin(builtin, ty), Ok)?;
        if builtin == Builtin::SampleMask {
            let first = self.word(0).id;
            pointer = self.chain(StorageClass::Input, ty, pointer, &[first]);
        }
        Ok(self.emit(Op::Load, builtin.ty(), &[pointer]))
    }

    fn declare_builtin(&mut self, builtin: Builtin, ty: Id) -> Result<Id> {
        use Builtin::*;
        let number = meaning(&TABLES.builtins, builtin)
            .ok_or_else(|| unsupported!("writing `{builtin}` as SPIR-V"))?;
        match builtin {
            Lane | SubgroupSize | SubgroupId | NumSubgroups => self.out.require(Capability::GroupNonUniform),
            EqMask | GeMask | GtMask | LeMask | LtMask => self.out.require(Capability::GroupNonUniformBallot),
            SampleId | SamplePosition => self.out.require(Capability::SampleRateShading),
            Barycentric => self
                .out
                .require_from("SPV_KHR_fragment_shader_barycentric", Capability::FragmentBarycentricKHR),
            ShadingRate => self.out.require_from(SHADING_RATE, Capability::FragmentShadingRateKHR),
            Layer | PrimitiveId => self.out.require(Capability::Geometry),
            ViewportIndex => self.out.require(Capability::MultiViewport),
            ViewIndex => self.out.require(Capability::MultiView),
            BaseVertex | BaseInstance | DrawIndex => self.out.require(Capability::DrawParameters),
            _ => {}
        }
        let ty = if builtin == SampleMask { self.array(ty, 1) } else { ty };
        let variable = self.out.variable(StorageClass::Input, ty, None);
        self.out.name(variable, builtin.name());
        self.out.decorate(variable, Decoration::BuiltIn, &[number as u32]);
        if self.program.stage == Stage::Fragment && builtin.ty().scalar.is_integer() {
            self.out.decorate(variable, Decoration::Flat, &[]);
        }
        self.builtins.insert(builtin, variable);
        Ok(variable)
    }

    pub(super) fn interface_access(&mut self, data: &InstData, ty: Type) -> Result<Option<Typed>> {
        if let Operand::Builtin(builtin) = *data.operand(Role::Builtin) {
            return self.builtin(builtin).map(Some);
        }
        if data.number(Role::High) == Some(1) {
            return Err(refusal(data, " with `high: 1`"));
        }
        let handle = data.handle().ok_or_else(|| refusal(data, ""))?;
        let global = &self.program[handle.global];
        let (Some(varying), Some((variable, element))) =
            (global.varying(), self.home(handle.global).variable)
        else {
            return Err(refusal(data, ""));
        };
        let index = handle.indices.first().map(|&index| self.value(index)).map(|index| self.index(index));
        let index = index.or_else(|| is_wrapped(global).then(|| self.word(0))).map(|index| index.id);
        let (class, first) = (storage_class(global), data.number(Role::Component).unwrap_or(0) as usize);
        let pointer = self.chain(class, element, variable, index.as_slice());
        if data.op != ir::Op::StoreOutput {
            let whole = self.emit(Op::Load, varying.ty, &[pointer]);
            if ty == varying.ty {
                return Ok(Some(whole));
            }
            let parts: Vec<Typed> =
                (first..first + ty.width).map(|index| self.component(whole, index)).collect();
            return Ok(Some(self.vector(&parts)));
        }
        let value = self.required(data, Role::Value)?;
        let mask = data.number(Role::Mask).unwrap_or(u32::MAX);
        let written: Vec<usize> = (0..value.ty.width).filter(|index| mask >> index & 1 != 0).collect();
        if written.len() == varying.ty.width {
            self.out.code(Op::Store, &[pointer, value.id]);
            return Ok(None);
        }
        for index in written {
            let (part, component) = (self.component(value, index), self.word((first + index) as u32));
            let scalar = self.ty(part.ty);
            let pointer = self.chain(class, scalar, pointer, &[component.id]);
            self.out.code(Op::Store, &[pointer, part.id]);
        }
        Ok(None)
    }
}
