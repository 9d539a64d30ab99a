//! Checks an instruction's operands against its row of the table, and works out its result type.
//!
//! The results of calls and constructs, and the arguments of jumps, depend on other parts of the program;
//! the verifier checks those.

use super::{Effect, Gives, Op, Param, Pure, Role, Takes};
use crate::{
    GlobalData, GlobalKind, Handle, ImageType, InstData, Operand, Program, Scalar, Shape, Space, Stage, Type,
    limits,
};

/// Why an instruction is ill-formed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TypeError {
    /// The position of the operand at fault, if it is one operand.
    pub operand: Option<usize>,
    /// The rule that is broken.
    pub message: String,
}

/// One instruction, seen together with the program that gives its operands their types.
#[derive(Clone, Copy)]
pub(crate) struct Typing<'a> {
    pub program: &'a Program,
    pub inst: &'a InstData,
}

impl<'a> Typing<'a> {
    /// Checks the operands, and gives the result type. `declared` is the type that the instruction states.
    pub fn check(self, declared: Option<Type>) -> Result<Option<Type>, TypeError> {
        let info = self.inst.op.info();
        let error = |operand, message| TypeError { operand, message };
        let (listed, given) = (info.params.len(), self.inst.operands.len());
        if given < listed || (given > listed && info.rest.is_none()) {
            let required = info.params.iter().filter(|param| !param.optional).count();
            return Err(error(None, format!("`{}` takes {required} operands", info.name)));
        }
        for (position, operand) in self.inst.operands.iter().enumerate() {
            self.check_operand(self.param(position), operand).map_err(|why| error(Some(position), why))?;
        }
        let result = self.result(declared).map_err(|why| error(None, why))?;
        self.check_own_rules(result).map_err(|why| error(None, why))?;
        match (declared, result) {
            (Some(declared), Some(result)) if declared != result => {
                Err(error(None, format!("this `{}` gives {result}, not {declared}", info.name)))
            }
            _ => Ok(result),
        }
    }

    /// The scalar that a bare literal at `position` has, if the instruction's other operands decide it.
    pub fn literal_scalar(self, position: usize) -> Option<Scalar> {
        match self.param(position).takes {
            Takes::Generic | Takes::GenericEach => {
                let mut typed =
                    self.generic_values().filter(|&value| self.program.as_constant(value).is_none());
                typed
                    .next()
                    .map(|value| self.program[value].ty.scalar)
                    .or(self.field_type().map(|ty| ty.scalar))
            }
            Takes::Each(scalar) => Some(scalar),
            Takes::Exactly(ty) => Some(ty.scalar),
            Takes::Coordinate | Takes::Position => Some(Scalar::F32),
            Takes::TexelOffset => Some(Scalar::I32),
            Takes::Texel | Takes::Channel => self.image().map(|image| image.texel),
            Takes::Anything if self.inst.op == Op::StoreOutput => self.field_type().map(|ty| ty.scalar),
            Takes::Anything if self.inst.op == Op::Vector => {
                let mut typed = self.inst.uses().filter(|&value| self.program.as_constant(value).is_none());
                typed.next().map(|value| self.program[value].ty.scalar)
            }
            _ => None,
        }
    }

    /// The declared type of what the instruction accesses, which is its result type unless it states another.
    pub fn field_type(self) -> Option<Type> {
        let global = self.global()?;
        let Some(place) = self.inst.place() else { return Some(global.varying()?.ty) };
        let (field, _, component) = global.memory()?.locate(place.offset)?;
        Some(if component == 0 { field.ty } else { field.ty.scalar.into() })
    }

    pub fn param(self, position: usize) -> Param {
        let info = self.inst.op.info();
        let rest =
            Param { role: Role::Argument, optional: false, takes: info.rest.unwrap_or(Takes::Anything) };
        info.params.get(position).copied().unwrap_or(rest)
    }

    fn global(self) -> Option<&'a GlobalData> {
        Some(&self.program[self.inst.handle()?.global])
    }

    fn image(self) -> Option<ImageType> {
        self.global()?.image_type()
    }

    fn type_of(self, role: Role) -> Option<Type> {
        Some(self.program[self.inst.value(role)?].ty)
    }

    fn generic_values(self) -> impl Iterator<Item = crate::Value> {
        let operands = self.inst.op.info().params.iter().zip(&self.inst.operands);
        operands
            .filter(|(p, _)| matches!(p.takes, Takes::Generic | Takes::GenericEach))
            .filter_map(|(_, o)| o.value())
    }

    /// The width of the widest operand.
    fn width(self) -> usize {
        self.inst
            .operands
            .iter()
            .filter_map(Operand::value)
            .map(|v| self.program[v].ty.width)
            .max()
            .unwrap_or(1)
    }

    /// `T`.
    fn generic(self) -> Option<Type> {
        let first = self.program[self.generic_values().next()?].ty;
        let each = matches!(self.inst.op, Op::Pure(_) | Op::Select);
        Some(if each { first.scalar.times(self.width()) } else { first })
    }

    fn check_operand(self, param: Param, operand: &Operand) -> Result<(), String> {
        let name = self.inst.op.name();
        match (param.takes, operand) {
            (_, Operand::None) => require!(param.optional, "`{name}` lacks its {}", param.role),
            (Takes::Number, Operand::Number(_))
            | (Takes::Func, Operand::Func(_))
            | (Takes::Target, Operand::Target(_)) => {}
            (Takes::Builtin, Operand::Builtin(builtin)) => {
                let stage = self.program.stage;
                require!(builtin.exists_in(stage), "a {stage} program has no `{builtin}`");
            }
            (Takes::Combiner, Operand::Combiner(op)) => {
                require!(Pure::COMBINERS.contains(op), "`{name}` cannot combine with `{op}`");
            }
            (Takes::Place, Operand::Place(place)) => {
                self.check_handle(Takes::Place, &place.handle)?;
                for step in &place.steps {
                    let ty = self.program[step.index].ty;
                    require!(
                        ty.scalar.is_integer() && ty.width == 1,
                        "an index must be an integer, not {ty}"
                    );
                    require!(step.dimension.stride > 0, "a stride must not be zero");
                }
            }
            (takes, Operand::Handle(handle)) if takes != Takes::Place => self.check_handle(takes, handle)?,
            (_, Operand::Value(value)) => self.check_value(param, self.program[*value].ty)?,
            _ => return Err(format!("this cannot be the {} of `{name}`", param.role)),
        }
        Ok(())
    }

    fn check_value(self, param: Param, ty: Type) -> Result<(), String> {
        let name = self.inst.op.name();
        let generic = self.generic().unwrap_or(ty);
        let ImageType { shape, texel } =
            self.image().unwrap_or(ImageType { shape: Shape::D2, texel: Scalar::F32 });
        let each = |scalar: Scalar| scalar.times(if ty.width == 1 { 1 } else { self.width() });
        let expected = match param.takes {
            Takes::Anything => ty,
            Takes::Generic => generic,
            Takes::GenericEach => each(generic.scalar),
            Takes::Each(scalar) => each(scalar),
            Takes::Exactly(expected) => expected,
            Takes::Integer if ty.scalar.is_integer() => ty.scalar.into(),
            Takes::Integer => Type::U32,
            Takes::Coordinate => Scalar::F32.times(shape.axes() + usize::from(shape.is_array())),
            Takes::Position => Scalar::F32.times(shape.axes()),
            Takes::TexelCoordinate if ty.scalar == Scalar::U32 => Scalar::U32.times(shape.texel_axes()),
            Takes::TexelCoordinate => Scalar::I32.times(shape.texel_axes()),
            Takes::TexelOffset => Scalar::I32.times(shape.axes()),
            Takes::Texel => texel.times(4),
            Takes::Channel => texel.into(),
            _ => return Err(format!("a value cannot be the {} of `{name}`", param.role)),
        };
        require!(ty == expected, "`{name}` needs {expected} here, not {ty}");
        Ok(())
    }

    fn check_handle(self, takes: Takes, handle: &Handle) -> Result<(), String> {
        use GlobalKind::*;
        let GlobalData { name, kind, lengths, .. } = &self.program[handle.global];
        let space = self.program[handle.global].memory().map(|memory| memory.space);
        let (fits, wanted) = match takes {
            Takes::Place => (space.is_some(), "memory"),
            Takes::StorageBuffer => (space == Some(Space::Storage), "a storage buffer"),
            Takes::UniformBuffer => (space == Some(Space::Uniform), "a uniform buffer"),
            Takes::Private => (space == Some(Space::Private), "private memory"),
            Takes::Texture => (matches!(kind, Texture(_) | Combined(_)), "a texture"),
            Takes::Sampler => (matches!(kind, Sampler | Combined(_)), "a sampler"),
            Takes::Image => (matches!(kind, Image(..)), "a storage image"),
            Takes::TextureOrImage => {
                (matches!(kind, Texture(_) | Combined(_) | Image(..)), "a texture or an image")
            }
            // The verifier, which knows the signature, checks the rest.
            Takes::KernelArgument => (true, "an argument"),
            Takes::Input => (matches!(kind, Input(_)), "an input"),
            Takes::Output => (matches!(kind, Output(_)), "an output"),
            _ => (false, "a value"),
        };
        require!(fits, "`{}` needs {wanted} here, and `@{name}` is not", self.inst.op.name());
        let mut channels = 0;
        for &index in &handle.indices {
            let ty = self.program[index].ty;
            require!(ty.scalar.is_integer(), "an index must be an integer, not {ty}");
            require!(
                space != Some(Space::Pointee) || ty.scalar == Scalar::U64,
                "an address is a u64, not {ty}"
            );
            channels += ty.width;
        }
        require!(channels == lengths.len(), "`@{name}` takes {} indices, not {channels}", lengths.len());
        Ok(())
    }

    fn result(self, declared: Option<Type>) -> Result<Option<Type>, String> {
        let op = self.inst.op;
        Ok(match op.info().gives {
            Gives::Nothing => None,
            Gives::Exactly(ty) => Some(ty),
            Gives::Generic => self.generic(),
            Gives::Each(scalar) => Some(scalar.times(self.width())),
            Gives::Declared => {
                let ty = declared.or_else(|| self.field_type());
                Some(ty.ok_or_else(|| format!("`{}` needs its result type, as in `: u32`", op.name()))?)
            }
            Gives::Texel if op == Op::Sample && self.inst.has(Role::Reference) => Some(Type::F32),
            Gives::Texel => self.image().map(|image| image.texel.times(4)),
            Gives::Channel => self.image().map(|image| image.texel.into()),
            Gives::Special => match (op, self.inst.operands.first()) {
                (Op::Builtin, Some(Operand::Builtin(builtin))) => Some(builtin.ty()),
                (Op::Size, _) => self.image().map(|image| Scalar::U32.times(image.shape.size_axes())),
                (Op::SparseLoad, _) => self.image().map(|image| image.texel.times(5)),
                (Op::Vector, _) => Some(self.joined_type()?),
                (Op::Extract, _) => Some(self.extracted_type()?),
                _ => None,
            },
        })
    }

    fn joined_type(self) -> Result<Type, String> {
        let mut parts = self.inst.uses().map(|part| self.program[part].ty);
        let mut joined = parts.next().ok_or("`vec` needs components")?;
        for part in parts {
            require!(part.scalar == joined.scalar, "`vec` cannot join {} and {}", joined.scalar, part.scalar);
            joined.width += part.width;
        }
        Ok(joined)
    }

    fn extracted_type(self) -> Result<Type, String> {
        let vector = self.type_of(Role::Value).unwrap_or(Type::U32);
        let picks = &self.inst.operands[1..];
        require!(!picks.is_empty(), "`extract` needs a component number");
        for pick in picks {
            if let Operand::Number(component) = pick {
                require!((*component as usize) < vector.width, "{vector} has no component {component}");
            }
        }
        Ok(vector.scalar.times(picks.len()))
    }

    /// The rules that a row has no column for.
    fn check_own_rules(self, result: Option<Type>) -> Result<(), String> {
        let (op, stage) = (self.inst.op, self.program.stage);
        let name = op.name();
        let operand = self.type_of(Role::Value);
        let moved = operand.or(result).unwrap_or(Type::U32);
        let result = result.unwrap_or(moved);
        require!(
            (1..=limits::VECTOR_WIDTH).contains(&result.width),
            "a vector has at most {} components",
            limits::VECTOR_WIDTH
        );
        if let Some(combiner) = self.inst.combiner() {
            require!(combiner.accepts(moved.scalar), "`{combiner}` does not work on {}", moved.scalar);
        }
        if let Some(cluster) = self.inst.number(Role::Cluster) {
            require!(cluster.is_power_of_two(), "a cluster's size must be a power of two");
        }
        let is_derivative =
            matches!(op, Op::Ddx | Op::Ddy | Op::DdxFine | Op::DdyFine | Op::DdxCoarse | Op::DdyCoarse);
        if is_derivative || matches!(op, Op::Demote | Op::Terminate) || self.inst.has(Role::Conversion) {
            require!(stage == Stage::Fragment, "`{name}` is for fragment programs only");
        }
        match op {
            Op::Pure(pure) => {
                let scalar = self.generic().unwrap_or(result).scalar;
                require!(pure.accepts(scalar), "`{name}` does not work on {scalar}");
            }
            Op::Convert | Op::Bitcast => {
                let numbers = moved.scalar != Scalar::Bool && result.scalar != Scalar::Bool;
                require!(numbers, "`{name}` does not work on bool; use `select` or `ne`");
                let fits = if op == Op::Convert {
                    moved.width == result.width
                } else {
                    moved.bytes() == result.bytes()
                };
                require!(fits, "`{name}` cannot make {result} of {moved}");
            }
            Op::QuadSwap => {
                require!(self.inst.number(Role::Lane) < Some(3), "the direction must be 0, 1 or 2")
            }
            Op::Barrier => require!(stage.has_workgroups(), "a {stage} program has no workgroup to wait for"),
            Op::ChannelOrder => require!(stage == Stage::Kernel, "`{name}` is for kernels only"),
            Op::LoadConvertedInput | Op::LoadConvertedOutput => self.check_interface_access(Type::U32)?,
            Op::Input | Op::LoadOutput | Op::StoreOutput => self.check_interface_access(moved)?,
            _ if is_derivative => require!(moved.scalar == Scalar::F32, "`{name}` needs f32, not {moved}"),
            _ if self.inst.place().is_some() => self.check_memory_access(moved)?,
            _ => {}
        }
        self.image().map_or(Ok(()), |image| self.check_image_access(image))
    }

    fn check_memory_access(self, ty: Type) -> Result<(), String> {
        let (Some(global), effect) = (self.global(), self.inst.op.info().effect) else { return Ok(()) };
        require!(ty.scalar != Scalar::Bool, "memory cannot hold bool");
        let writes = effect.writes() && self.inst.op != Op::AtomicLoad;
        require!(
            !writes || global.memory().is_some_and(|m| m.is_writable()),
            "`@{}` is read-only",
            global.name
        );
        if effect == Effect::Atomic {
            require!(
                ty.width == 1 && ty.scalar.bits() >= 32,
                "an atomic needs a 32- or 64-bit scalar, not {ty}"
            );
        }
        Ok(())
    }

    fn check_interface_access(self, ty: Type) -> Result<(), String> {
        let Some(GlobalData { name, kind: GlobalKind::Input(varying) | GlobalKind::Output(varying), .. }) =
            self.global()
        else {
            return Ok(());
        };
        let declared = varying.ty;
        require!(ty.scalar == declared.scalar, "`@{name}` holds {}, not {}", declared.scalar, ty.scalar);
        let end = self.inst.number(Role::Component).unwrap_or(0) as usize + ty.width;
        require!(end <= declared.width, "`@{name}` is {declared}, and has no component {}", end - 1);
        let mask = self.inst.number(Role::Mask).unwrap_or(0);
        require!(mask >> ty.width == 0, "the mask names a component that {ty} does not have");
        let high = self.inst.number(Role::High).unwrap_or(0);
        require!(high == 0 || (high == 1 && ty.scalar.bits() == 16), "`high: 1` is for 16-bit values only");
        Ok(())
    }

    fn check_image_access(self, ImageType { shape, texel }: ImageType) -> Result<(), String> {
        let (op, stage) = (self.inst.op, self.program.stage);
        let has = |role| self.inst.has(role);
        if has(Role::Sampler) {
            require!(shape.is_filterable(), "a {shape} texture cannot be sampled");
        }
        if op.position(Role::Sample).is_some() {
            require!(
                has(Role::Sample) == shape.is_multisample(),
                "`sample:` is for multisample images, which need it"
            );
        }
        if matches!(op, Op::FragmentMask | Op::SamplesIdentical) {
            require!(shape.is_multisample(), "`{}` is for multisample images only", op.name());
        }
        if op == Op::Gather {
            require!(
                shape.size_axes() - usize::from(shape.is_array()) == 2,
                "a {shape} texture cannot be gathered"
            );
            require!(self.inst.number(Role::Component) < Some(4), "a texel has components 0 to 3");
        }
        require!(!has(Role::Lod) || shape.is_filterable(), "a {shape} image has no levels");
        require!(has(Role::Ddx) == has(Role::Ddy), "`ddx:` and `ddy:` go together");
        require!(
            !(has(Role::Lod) && (has(Role::Ddx) || has(Role::Bias))),
            "`lod:` excludes gradients and a bias"
        );
        require!(!(has(Role::Offset) && shape.is_cube()), "a cube takes no offset");
        require!(!has(Role::Reference) || texel == Scalar::F32, "a depth comparison needs an f32 texture");
        require!(
            !self.inst.has_implicit_lod() || stage == Stage::Fragment,
            "a {stage} program has no implicit LOD; give `lod:` or gradients"
        );
        Ok(())
    }
}
