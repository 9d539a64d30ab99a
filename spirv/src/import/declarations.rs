//! What a module says before its functions: entry points, modes, capabilities, decorations and constants.
//!
//! A mode or a decoration can change what any instruction means, so one that is not listed here is refused.
//! A capability only permits things, and each of those is judged where it is used.

use lanesim_ir::{Constant, Number, Scalar, Stage};
use spirv::{AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op};

use super::object::Object;
use super::{Importer, is_strict};
use crate::binary::{Id, Instruction, literal};
use crate::error::Result;
use crate::module::Module;
use crate::{Error, Options};

pub struct EntryPoint {
    pub name: String,
    pub stage: Stage,
    pub function: Id,
}

/// The entry point that the options name, or else the only one, or else `main`.
pub fn entry_point(module: &Module, options: &Options) -> Result<EntryPoint> {
    let all = &module.entry_points;
    ensure!(!all.is_empty(), "the module has no entry point");
    let wanted = options.entry.as_deref().or((all.len() > 1).then_some("main"));
    let matching: Vec<_> =
        all.iter().filter(|inst| wanted.is_none_or(|name| inst.string(2) == name)).collect();
    let [inst] = matching[..] else {
        let names = all.iter().map(|inst| inst.string(2)).collect::<Vec<_>>().join("`, `");
        return Err(Error::Usage(match &options.entry {
            Some(name) if matching.is_empty() => format!("there is no entry point `{name}`, only `{names}`"),
            Some(name) => format!("several entry points are named `{name}`"),
            None => format!("choose one of the entry points `{names}`"),
        }));
    };
    let stage = match inst.enumerant(0, ExecutionModel::from_u32)? {
        ExecutionModel::Vertex => Stage::Vertex,
        ExecutionModel::TessellationEvaluation => Stage::TessellationEvaluation,
        ExecutionModel::Fragment => Stage::Fragment,
        ExecutionModel::GLCompute => Stage::Compute,
        model => return Err(unsupported!("the {model:?} stage")),
    };
    Ok(EntryPoint { name: inst.string(2), stage, function: inst.id(1)? })
}

fn check_capability(capability: Capability) -> Result<()> {
    use Capability::*;
    match capability {
        // These change the rules for instructions that are otherwise supported.
        Kernel | Addresses | DescriptorHeapEXT | BindlessTextureNV => {
            Err(unsupported!("the capability {capability:?}"))
        }
        _ => Ok(()),
    }
}

fn check_decoration(decoration: Decoration) -> Result<()> {
    use Decoration::*;
    match decoration {
        // These are read where they apply.
        SpecId | Block | BufferBlock | RowMajor | ColMajor | ArrayStride | MatrixStride | Offset
        | BuiltIn | Flat | PerPrimitiveEXT | Patch | Location | Component | Index | Binding
        | DescriptorSet | NonWritable | NonUniform | NoContraction | FPFastMathMode | FPRoundingMode
        | NoSignedWrap | NoUnsignedWrap => Ok(()),
        // These are promises, hints, or words to the rest of the pipeline.
        RelaxedPrecision | GLSLShared | GLSLPacked | NoPerspective | Centroid | Sample | Invariant
        | Restrict | Aliased | RestrictPointer | AliasedPointer | Volatile | Coherent | NonReadable
        | Uniform | UniformId | Stream | XfbBuffer | XfbStride | InputAttachmentIndex | Alignment
        | AlignmentId | CounterBuffer | UserSemantic | UserTypeGOOGLE => Ok(()),
        _ => Err(unsupported!("the decoration {decoration:?}")),
    }
}

impl<'m> Importer<'m> {
    pub(super) fn read_declarations(&mut self, entry: Id, options: &Options) -> Result<()> {
        let module = self.module;
        let mut size_constant = None;
        for &inst in &module.declarations {
            self.at(inst, |this| this.declaration(inst, options))?;
            if inst.op.is_constant()
                && module.decoration(inst.result()?, Decoration::BuiltIn)
                    == Some(BuiltIn::WorkgroupSize as u32)
            {
                size_constant = Some(inst.result()?);
            }
        }
        self.shared = std::mem::take(&mut self.frame.objects);
        if self.code.program.stage.has_workgroups() {
            self.code.program.workgroup_size = [0; 3];
        }
        for &inst in module.modes.iter().filter(|inst| inst.words.first() == Some(&entry.0)) {
            self.at(inst, |this| this.mode(inst))?;
        }
        if let Some(id) = size_constant.filter(|_| self.code.program.stage.has_workgroups()) {
            let parts = self.data(id)?.parts;
            let sizes: Vec<u32> =
                parts.iter().filter_map(|&part| Some(self.code.known_part(part)?.bits as u32)).collect();
            self.code.program.workgroup_size =
                sizes.try_into().map_err(|_| invalid!("WorkgroupSize is not three integers"))?;
        }
        ensure!(!self.code.program.workgroup_size.contains(&0), "the workgroup's size is missing or zero");
        Ok(())
    }

    fn declaration(&mut self, inst: Instruction<'m>, options: &Options) -> Result<()> {
        match inst.op {
            Op::Capability => check_capability(inst.enumerant(0, Capability::from_u32)?),
            Op::MemoryModel => match inst.enumerant(0, AddressingModel::from_u32)? {
                AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64 => Ok(()),
                model => Err(unsupported!("the addressing model {model:?}")),
            },
            Op::Decorate | Op::DecorateId | Op::DecorateString => {
                check_decoration(inst.enumerant(1, Decoration::from_u32)?)
            }
            Op::MemberDecorate | Op::MemberDecorateString => {
                check_decoration(inst.enumerant(2, Decoration::from_u32)?)
            }
            Op::Nop | Op::Extension | Op::SourceExtension | Op::ModuleProcessed | Op::Line | Op::NoLine => {
                Ok(())
            }
            Op::String | Op::Source | Op::SourceContinued => self.source_declaration(inst),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR | Op::Undef => self.instruction(inst),
            Op::Variable => self.globals.announce(inst),
            Op::TypeArray => {
                let length = self.literal(inst.id(2)?)?;
                self.types.declare(inst, Some(length))
            }
            op if op.is_type() || op == Op::TypeForwardPointer => self.types.declare(inst, None),
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.compute(inst.rewritten(Op::CompositeConstruct, inst.words))
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                self.compute(inst.rewritten(Op::CompositeConstructReplicateEXT, inst.words))
            }
            Op::SpecConstantOp => {
                let words = [&[inst.word(0)?, inst.word(1)?], inst.rest(3)].concat();
                self.compute(inst.rewritten(inst.enumerant(2, Op::from_u32)?, &words))?;
                let program = &self.code.program;
                if program[self.code.prologue].insts.is_empty() {
                    return Ok(());
                }
                Err(unsupported!("a specialisation constant whose value is undefined"))
            }
            _ => {
                let constant = self.constant(inst, options)?;
                self.define(inst.result()?, constant);
                Ok(())
            }
        }
    }

    fn constant(&mut self, inst: Instruction, options: &Options) -> Result<Object> {
        let default = match inst.op {
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => 0,
            Op::Constant | Op::SpecConstant => literal(inst.rest(2)),
            _ => return Err(inst.refusal()),
        };
        let ty = self.types.get(inst.id(0)?)?;
        if inst.op == Op::ConstantNull {
            if !self.types[ty].is_data {
                return Ok(Object::Unknown);
            }
            return self.filled(ty, |leaf| Constant::splat(leaf, 0.0)).map(Object::from);
        }
        let scalar = self.types.leaf(ty)?.scalar;
        let spec_id = self.module.decoration(inst.result()?, Decoration::SpecId);
        let bits = match options.spec.iter().rfind(|(id, _)| Some(*id) == spec_id) {
            Some((id, text)) => specialise(scalar, text)
                .map_err(|why| Error::Usage(format!("specialisation constant {id}: {why}")))?,
            None => default,
        };
        let value = self.code.constant(Constant::new(scalar, [bits]));
        self.unflatten(ty, &[value]).map(Object::from)
    }

    fn mode(&mut self, inst: Instruction) -> Result<()> {
        use ExecutionMode::*;
        match inst.enumerant(1, ExecutionMode::from_u32)? {
            LocalSize => self.code.program.workgroup_size = [inst.word(2)?, inst.word(3)?, inst.word(4)?],
            LocalSizeId => {
                for axis in 0..3 {
                    self.code.program.workgroup_size[axis] = self.literal(inst.id(2 + axis)?)?;
                }
            }
            MaximallyReconvergesKHR => self.code.program.maximal_reconvergence = true,
            DenormFlushToZero => self.code.flushed.extend(Scalar::float(inst.word(2)?)),
            FPFastMathDefault => {
                if is_strict(self.literal(inst.id(3)?)?) {
                    self.precise_types.push(self.types.leaf(self.types.get(inst.id(2)?)?)?.scalar);
                }
            }
            // The engine always behaves so.
            OriginUpperLeft
            | DenormPreserve
            | SignedZeroInfNanPreserve
            | RoundingModeRTE
            | SubgroupUniformControlFlowKHR
            | QuadDerivativesKHR
            | RequireFullQuadsKHR
            | DerivativeGroupLinearKHR => {}
            // These speak to the fixed parts of the pipeline.
            EarlyFragmentTests
            | EarlyAndLateFragmentTestsAMD
            | PostDepthCoverage
            | DepthReplacing
            | DepthGreater
            | DepthLess
            | DepthUnchanged
            | StencilRefReplacingEXT
            | Xfb
            | SpacingEqual
            | SpacingFractionalEven
            | SpacingFractionalOdd
            | VertexOrderCw
            | VertexOrderCcw
            | PointMode
            | Triangles
            | Quads
            | Isolines
            | OutputVertices => {}
            mode => return Err(unsupported!("the execution mode {mode:?}")),
        }
        Ok(())
    }
}

/// The bits of a specialisation constant. Vulkan gives a boolean as 0 or 1, so those are taken too.
pub(crate) fn specialise(scalar: Scalar, text: &str) -> Result<u64, String> {
    match (scalar, text) {
        (Scalar::Bool, "0" | "1" | "0x1") => Ok(u64::from(text != "0")),
        _ => Number::parse(scalar, text).map(|number| number.bits),
    }
}
