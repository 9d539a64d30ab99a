//! Inputs, outputs and built-ins.
//!
//! Each scalar, vector or array of them in an interface variable becomes a global of its own, at its
//! location.
//!
//! A tessellation-evaluation shader also reads the control points of its patch, which take no locations of
//! their own. Each such leaf becomes a uniform buffer in [`PATCH_SET`], indexed by patch and by vertex.

use lanesim_ir::{
    self as ir, Binding, Builtin, BuiltinSlot, Dimension, Field, Global, GlobalData, GlobalKind, Handle,
    InstData, Location, Memory, Place, Pure, Role, Scalar, Space, Stage, Type, Value, Varying, limits,
};
use smallvec::SmallVec;
use spirv::{BuiltIn, Decoration};

use super::Importer;
use super::object::{Data, Index, Object, Pointer, Root};
use super::types::{Kind, Ty};
use crate::binary::{Id, enumerant};
use crate::error::Result;
use crate::module::Subject;
use crate::opcodes::{builtin, slot};

/// The descriptor set that stands for the control points. No device has this many.
const PATCH_SET: u32 = 255;
/// How many different patches a draw repeats, and the most control points in one.
const PATCHES: u32 = 4;
const PATCH_VERTICES: u32 = 32;
/// The tessellation levels are read as if the first control point had them here, beyond every real slot.
const TESS_LEVELS: u32 = 2 * limits::LOCATIONS;

/// A scalar, a vector or an array of them in the interface, and an access to it.
struct Leaf {
    variable: Id,
    is_output: bool,
    name: String,
    ty: Ty,
    builtin: Option<BuiltIn>,
    location: Option<u32>,
    first_component: u32,
    is_flat: bool,
    is_second_color: bool,
    /// The length of its arrays and matrices, flattened, and the element that is accessed.
    element: Option<(u32, Index)>,
    /// The control point that is accessed, and how many there are.
    vertex: Option<(Index, Option<u32>)>,
    /// The component that is accessed, unless it is all of them.
    component: Option<Index>,
}

impl Leaf {
    fn place(&self) -> Result<Location> {
        match (self.builtin, self.location) {
            (Some(BuiltIn::TessLevelOuter), _) => Ok(Location::User { location: TESS_LEVELS, component: 0 }),
            (Some(BuiltIn::TessLevelInner), _) => {
                Ok(Location::User { location: TESS_LEVELS + 1, component: 0 })
            }
            (Some(builtin), _) => slot(builtin).map(Location::Builtin),
            (None, None) => Err(invalid!("`{}` has no Location", self.name)),
            (None, Some(0)) if self.is_second_color && self.first_component == 0 => {
                Ok(Location::Builtin(BuiltinSlot::SecondColor))
            }
            _ if self.is_second_color => Err(unsupported!("a second colour beyond location 0")),
            (None, Some(location @ ..limits::LOCATIONS)) => {
                ensure!(self.first_component < 4, "a location has four components");
                Ok(Location::User { location, component: self.first_component })
            }
            (None, Some(location)) => Err(unsupported!("location {location}")),
        }
    }
}

impl Importer<'_> {
    /// Takes in the decorations of the variable, or of a member on the way to the leaf.
    fn decorate(&self, leaf: &mut Leaf, subject: Subject) -> Result<()> {
        let get = |decoration| self.module.decoration(subject, decoration);
        if let Some(builtin) = get(Decoration::BuiltIn) {
            leaf.builtin = Some(enumerant(builtin, BuiltIn::from_u32)?);
        }
        leaf.location = get(Decoration::Location).or(leaf.location);
        leaf.first_component = get(Decoration::Component).unwrap_or(leaf.first_component);
        leaf.is_flat |= get(Decoration::Flat).or(get(Decoration::PerPrimitiveEXT)).is_some();
        leaf.is_second_color |= get(Decoration::Index) == Some(1);
        Ok(())
    }

    /// Whether an input's outermost array is that of the control points.
    fn is_per_vertex(&self, leaf: &Leaf) -> bool {
        let first_member = Subject::member(self.types[self.types.innermost(leaf.ty).0].id, 0);
        let is_per_patch =
            [leaf.variable.into(), first_member].iter().any(|&s| self.module.has(s, Decoration::Patch));
        let is_array = matches!(self.types[leaf.ty].kind, Kind::Array { .. });
        self.code.program.stage == Stage::TessellationEvaluation
            && !leaf.is_output
            && is_array
            && !is_per_patch
    }

    /// Follows a pointer to a scalar or a vector in the interface.
    fn leaf(&mut self, pointer: &Pointer) -> Result<Leaf> {
        let Root::Interface { variable, whole, is_output, path } = &pointer.root else {
            return Err(invalid!("the pointer is not to an input"));
        };
        let mut leaf = Leaf {
            variable: *variable,
            is_output: *is_output,
            name: self.module.name(*variable).unwrap_or_default(),
            ty: *whole,
            builtin: None,
            location: None,
            first_component: 0,
            is_flat: false,
            is_second_color: false,
            element: None,
            vertex: None,
            component: None,
        };
        self.decorate(&mut leaf, (*variable).into())?;
        if let Some(BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner) = leaf.builtin {
            ensure!(!leaf.is_output, "a tessellation level is an output");
            leaf.vertex = Some((Index::Constant(0), None));
        }
        let is_per_vertex = self.is_per_vertex(&leaf);
        for &index in path {
            match (&self.types[leaf.ty].kind, index) {
                (Kind::Vector { .. }, _) => leaf.component = Some(index),
                (Kind::Struct(_), Index::Constant(member)) => self.enter_member(&mut leaf, member)?,
                _ => {
                    let (element, length) = self.types.element(leaf.ty)?;
                    leaf.ty = element;
                    if is_per_vertex && leaf.vertex.is_none() {
                        leaf.vertex = Some((index, length));
                    } else {
                        self.enter_element(&mut leaf, index, length)?;
                    }
                }
            }
        }
        Ok(leaf)
    }

    fn enter_member(&mut self, leaf: &mut Leaf, member: u32) -> Result<()> {
        let (structure, id) = (leaf.ty, self.types[leaf.ty].id);
        self.code.spend(member as usize)?;
        for earlier in 0..member {
            let own = self.module.decoration(Subject::member(id, earlier as usize), Decoration::Location);
            let size = self.types[self.types.child(structure, earlier)?.0].locations;
            leaf.location = own.or(leaf.location).map(|location| location.saturating_add(size));
        }
        let separator = if leaf.name.is_empty() { "" } else { "_" };
        leaf.name = format!("{}{separator}{}", leaf.name, self.member_name(structure, member));
        leaf.ty = self.types.child(structure, member)?.0;
        self.decorate(leaf, Subject::member(id, member as usize))
    }

    /// Goes into an array or a matrix. `leaf.ty` is the element's type already.
    fn enter_element(&mut self, leaf: &mut Leaf, index: Index, length: Option<u32>) -> Result<()> {
        let length = length.ok_or_else(|| invalid!("an input or output is a run-time array"))?;
        if let Kind::Struct(_) = self.types[self.types.innermost(leaf.ty).0].kind {
            let Index::Constant(index) = index else {
                return Err(unsupported!("a dynamic index into an array of structs in the interface"));
            };
            let skipped = index.saturating_mul(self.types[leaf.ty].locations);
            leaf.location = leaf.location.map(|location| location.saturating_add(skipped));
            leaf.name = format!("{}_{index}", leaf.name);
            return Ok(());
        }
        leaf.element = Some(match leaf.element {
            None => (length, index),
            Some((outer_length, outer)) => {
                let [outer, index, stride] = [outer, index, Index::Constant(length)].map(|index| {
                    let value = self.index_value(index);
                    self.code.count(value)
                });
                let start = self.code.pure(Pure::Mul, [outer, stride]);
                (
                    outer_length.saturating_mul(length),
                    Index::Dynamic(self.code.pure(Pure::Add, [start, index])),
                )
            }
        });
        Ok(())
    }

    fn varying(&mut self, leaf: &Leaf) -> Result<Global> {
        let location = leaf.place()?;
        if let Some(&global) = self.globals.varyings.get(&(leaf.variable, location)) {
            return Ok(global);
        }
        let flat = leaf.is_flat && !leaf.is_output && self.code.program.stage == Stage::Fragment;
        let varying = Varying { ty: self.types.leaf(leaf.ty)?, location, flat };
        let name = match location {
            Location::Builtin(slot) if leaf.name.is_empty() || leaf.builtin.is_some() => slot.to_string(),
            Location::User { location, .. } if leaf.name.is_empty() => {
                format!("{}{location}", if leaf.is_output { "out" } else { "in" })
            }
            _ => leaf.name.clone(),
        };
        let length = leaf.element.map(|(length, _)| Some(length));
        let global = if leaf.vertex.is_some() {
            self.control_points(name, &varying, length)
        } else {
            let kind = if leaf.is_output { GlobalKind::Output(varying) } else { GlobalKind::Input(varying) };
            self.code.program.globals.push(GlobalData {
                name,
                kind,
                lengths: Vec::from_iter(length),
                binding: None,
            })
        };
        self.globals.varyings.insert((leaf.variable, location), global);
        Ok(global)
    }

    fn control_points(&mut self, name: String, varying: &Varying, length: Option<Option<u32>>) -> Global {
        let element = Dimension { stride: varying.ty.bytes(), length: length.flatten() };
        let vertex = element.stride.saturating_mul(element.length.unwrap_or(1));
        let mut dimensions = vec![
            Dimension { stride: vertex.saturating_mul(PATCH_VERTICES), length: Some(PATCHES) },
            Dimension { stride: vertex, length: Some(PATCH_VERTICES) },
        ];
        dimensions.extend(length.map(|_| element));
        let field = Field { name: String::new(), ty: varying.ty, offset: 0, dimensions, points_to: None };
        let binding = Binding::Descriptor { set: PATCH_SET, binding: varying.first_slot() };
        self.add_global(name, Memory::new(Space::Uniform, vec![field]), Some(binding))
    }

    /// An access to the leaf's element, from component `first` on.
    fn access(&mut self, op: ir::Op, leaf: &Leaf, first: u32) -> Result<InstData> {
        let element = leaf.element.map(|(_, index)| self.index_value(index));
        let data = InstData::new(op, [Handle::new(self.varying(leaf)?, element).into()]);
        Ok(if first == 0 { data } else { data.with(Role::Component, first) })
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Value {
        let data = InstData::new(ir::Op::Builtin, [builtin.into()]);
        // Whether a lane is a helper can change.
        if builtin == Builtin::Helper { self.code.value(data, None) } else { self.code.shared(data, None) }
    }

    /// All of the leaf's scalar or vector.
    fn load_whole(&mut self, leaf: &Leaf) -> Result<Data> {
        let ty = self.types.leaf(leaf.ty)?;
        let value = match (leaf.builtin.and_then(builtin), leaf.vertex) {
            _ if leaf.is_output => {
                let data = self.access(ir::Op::LoadOutput, leaf, 0)?;
                self.code.value(data, Some(ty))
            }
            (Some(_), _) if leaf.element.is_some_and(|(length, _)| length > 1) => {
                return Err(unsupported!("a sample mask of more than 32 samples"));
            }
            (Some(builtin), _) => self.builtin(builtin),
            (None, Some(vertex)) => self.load_control_point(leaf, vertex, ty)?,
            (None, None) => {
                let data = self.access(ir::Op::Input, leaf, 0)?;
                self.code.shared(data, Some(ty))
            }
        };
        self.unflatten(leaf.ty, &[value])
    }

    fn load_control_point(
        &mut self,
        leaf: &Leaf,
        (vertex, count): (Index, Option<u32>),
        ty: Type,
    ) -> Result<Value> {
        if count > Some(PATCH_VERTICES) {
            return Err(unsupported!("a patch of more than {PATCH_VERTICES} control points"));
        }
        let global = self.varying(leaf)?;
        let (primitive, last) = (self.builtin(Builtin::PrimitiveId), self.code.constant(PATCHES - 1));
        let patch = self.code.shared(InstData::new(Pure::And, [primitive.into(), last.into()]), None);
        let indices = [Index::Dynamic(patch), vertex].into_iter().chain(leaf.element.map(|(_, index)| index));
        let fields = self.code.program[global].memory().map_or(&[][..], |memory| &memory.fields);
        let dimensions: Vec<Dimension> = fields.iter().flat_map(|field| &field.dimensions).copied().collect();
        let mut place = Place { handle: Handle::new(global, []), offset: 0, steps: SmallVec::new() };
        for (dimension, index) in dimensions.into_iter().zip(indices) {
            self.step(&mut place, dimension, index);
        }
        Ok(self.load_memory(place, ty))
    }

    pub(super) fn load_interface(&mut self, pointer: &Pointer) -> Result<Data> {
        let leaf = self.leaf(pointer)?;
        let whole = self.load_whole(&leaf)?;
        match leaf.component {
            None => Ok(whole),
            Some(Index::Constant(component)) => self.extract(whole, &[component]),
            Some(Index::Dynamic(index)) => self.extract_dynamic(whole, index),
        }
    }

    pub(super) fn store_interface(&mut self, pointer: &Pointer, mut value: Value) -> Result<()> {
        let leaf = self.leaf(pointer)?;
        let mut first = 0;
        match leaf.component {
            None => {}
            Some(Index::Constant(component)) => first = component,
            Some(Index::Dynamic(index)) => {
                let (whole, component) = (self.load_whole(&leaf)?, self.unflatten(pointer.ty, &[value])?);
                let whole = self.insert_dynamic(whole, component, index)?;
                value = self.as_value(&whole)?;
            }
        }
        let data = self.access(ir::Op::StoreOutput, &leaf, first)?;
        self.code.push(data.with(Role::Value, value)).map(drop)
    }

    /// An input at `offset` pixels from the centre, which is where its own value is. Inputs are planar.
    pub(super) fn interpolate(&mut self, pointer: &Pointer, offset: Value) -> Result<Value> {
        let mut value = self.load_data(pointer).and_then(|centre| self.as_value(&centre))?;
        let leaf = self.leaf(pointer)?;
        let (Root::Interface { whole, path, .. }, false) = (&pointer.root, leaf.is_flat) else {
            return Ok(value);
        };
        for (gradient, distance) in
            self.gradients(leaf.variable, *whole)?.into_iter().zip(self.code.components(offset))
        {
            let gradient = path.iter().try_fold(gradient, |pointer, &index| self.child(pointer, index))?;
            let gradient = self.load_data(&gradient).and_then(|gradient| self.as_value(&gradient))?;
            let change = self.code.pure(Pure::Mul, [gradient, distance]);
            value = self.code.pure(Pure::Add, [value, change]);
        }
        Ok(value)
    }

    /// Private copies of an input's derivatives. They are taken at the start, when no quad is split.
    fn gradients(&mut self, variable: Id, ty: Ty) -> Result<[Pointer; 2]> {
        if let Some(gradients) = self.globals.gradients.get(&variable) {
            return Ok(gradients.clone());
        }
        let input = self.pointer(variable)?;
        let take = |this: &mut Self, op: ir::Op| {
            let name = format!("{}_{}", this.module.name(variable).unwrap_or_default(), op.name());
            let copy = this.owned_memory(name, ty, Space::Private, None)?;
            let mut values = this.load_data(&input).and_then(|values| this.flatten(&values))?;
            for value in &mut values {
                if this.code.ty(*value).scalar == Scalar::F32 {
                    *value = this.code.op(op, [*value]);
                }
            }
            let values = Object::from(this.unflatten(ty, &values)?);
            this.store(&copy, values).map(|()| copy)
        };
        let gradients =
            self.in_prologue(|this| Ok([take(this, ir::Op::DdxFine)?, take(this, ir::Op::DdyFine)?]))?;
        self.globals.gradients.insert(variable, gradients.clone());
        Ok(gradients)
    }
}
