//! A kernel's signature: its resources as arguments, values and structs, and what the runtime adds.

use lanesim_ir::kernel::{Access, AddressSpace, ArgKind, Argument, Form, ImageKind};
use lanesim_ir::{
    Binding, Dimension, Field, Global, GlobalKind, Handle, InstData, Memory, Op, Place, Scalar, Space, Step,
    Type, Value,
};

use super::Generator;
use super::declare::{block, field};
use super::values::Facts;

impl Generator {
    fn add_argument(&mut self, global: Global, form: Form, access: Option<Access>) {
        let bindless = matches!(form, Form::Opaque(_)) && self.dice.one_in(3);
        let argument = Argument { global, form, access, bindless, emulated: false, location: None };
        self.program.kernel.arguments.push(argument);
    }

    /// Makes a new resource an argument, if a kernel can be passed one of its kind.
    pub(super) fn pass_as_argument(&mut self, global: Global) {
        let image = |shape| {
            let kind = ImageKind::ALL.iter().find(|kind| kind.shape() == shape);
            kind.map(|kind| Form::Opaque(format!("{kind}_t")))
        };
        let (form, access) = match &self.program[global].kind {
            GlobalKind::Memory(memory) => match memory.space {
                Space::Storage if memory.readonly => (Some(Form::Pointer(AddressSpace::Constant)), None),
                Space::Storage => (Some(Form::Pointer(AddressSpace::Global)), None),
                Space::Workgroup => (Some(Form::Pointer(AddressSpace::Local)), None),
                _ => return,
            },
            GlobalKind::Texture(ty) => (image(ty.shape), Some(Access::ReadOnly)),
            GlobalKind::Image(ty, _) => (image(ty.shape), Some(Access::ReadWrite)),
            GlobalKind::Sampler => (Some(Form::Opaque("sampler_t".to_owned())), None),
            _ => return,
        };
        form.into_iter().for_each(|form| self.add_argument(global, form, access));
    }

    fn by_value(&mut self, name: &'static str, form: Form, memory: Memory) -> Global {
        let global = self.declare(name, GlobalKind::Memory(memory), &[]);
        self.add_argument(global, form, None);
        global
    }

    pub(super) fn value_argument(&mut self, ty: Type) -> Value {
        let global = self.by_value("arg", Form::Value, block(Space::Uniform, ty, None));
        self.load_at(global, 0, ty, Facts::UNIFORM)
    }

    /// Declares an argument that is passed by value, and usually reads it.
    pub(super) fn argument(&mut self) {
        let global = match self.dice.below(8) {
            0 | 1 => self.struct_argument(),
            2..=4 => match self.implicit_argument() {
                Some(global) => global,
                None => return self.any_builtin(),
            },
            _ => {
                let ty =
                    self.dice.pick(&Scalar::ALL[1..]).times(self.dice.pick(&[1, 1, 1, 1, 2, 3, 4, 8, 16]));
                self.by_value("arg", Form::Value, block(Space::Uniform, ty, None))
            }
        };
        let fields = self.program[global].memory().map(|memory| memory.fields.clone()).unwrap_or_default();
        for Field { ty, offset, dimensions, .. } in fields {
            if self.dice.one_in(3) {
                continue;
            }
            let step = |dimension: Dimension| Step { index: self.index(2, Facts::SURE), dimension };
            let steps = dimensions.into_iter().map(step).collect();
            let place = Place { handle: Handle::new(global, []), offset, steps };
            // One implicit argument differs between lanes.
            self.emit(InstData::new(Op::Load, [place.into()]), Some(ty), Facts::SURE);
        }
    }

    fn struct_argument(&mut self) -> Global {
        let mut memory = Memory::new(Space::Uniform, Vec::new());
        for name in ["a", "b", "c"].into_iter().take(1 + self.dice.below(3) as usize) {
            let ty = self.dice.pick(&Scalar::ALL[1..]).times(self.dice.pick(&[1, 1, 1, 2]));
            let array = self.dice.one_in(4).then_some(Dimension { stride: ty.bytes(), length: Some(2) });
            let offset = (memory.bytes(1) as u32).next_multiple_of(ty.bytes());
            memory.fields.push(field(name.to_owned(), ty, offset, array));
        }
        self.by_value("record", Form::Struct, memory)
    }

    /// Declares one of the runtime's arguments, unless it is there already or has nothing to describe.
    fn implicit_argument(&mut self) -> Option<Global> {
        let kernel = &self.program.kernel;
        let owners = |kind: ArgKind| {
            let described =
                kernel.arguments.iter().filter(move |each| kind.owners().contains(&each.form.kind()));
            described.map(|each| Some(each.global)).chain(kind.owners().is_empty().then_some(None))
        };
        let kinds = ArgKind::ALL.iter().copied().filter(|kind| kind.takes_space() && !kind.is_derived());
        let all: Vec<(ArgKind, Type, Option<Global>)> = kinds
            .filter_map(|kind| Some((kind, kind.implicit_type(kernel.pointer())?, owners(kind).last()?)))
            .collect();
        let (kind, ty, owner) = self.dice.pick(&all);
        let form = match kind {
            ArgKind::RuntimeValue => Form::RuntimeValue(self.dice.below(12)),
            _ => Form::Implicit(kind, owner),
        };
        let is_new = kernel.arguments.iter().all(|each| each.form != form);
        is_new.then(|| self.by_value(kind.name(), form, block(Space::Uniform, ty, None)))
    }

    /// Puts the runtime's arguments last, and binds each argument by its position.
    pub(super) fn finish_signature(&mut self) {
        let program = &mut self.program;
        program.kernel.arguments.sort_by_key(|argument| argument.form.is_implicit());
        for (argument, position) in program.kernel.arguments.iter().zip(0..) {
            let binding = &mut program.globals[argument.global].binding;
            *binding = binding.and(Some(Binding::Argument(position)));
        }
    }
}
