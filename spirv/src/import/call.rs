//! Functions and calls.
//!
//! IR functions take and give only scalars and vectors. So an argument is split into its run-time values and
//! its *shape*: the same object with those values blanked out. A function is translated once for each list of
//! shapes, which specialises it to the resources and the memory that it is given. A pointer to a variable
//! held in SSA values is passed by copying the variable in, and out again with the result.

use lanesim_ir::{self as ir, Constant, Func, InstData, Operand, Target, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};

use super::join::Arrival;
use super::object::{Object, Pointer, Root};
use super::types::Ty;
use super::{Frame, Importer};
use crate::binary::{Id, Instruction};
use crate::error::Result;

/// A call takes the importer's own stack about as deep as this many constructs do.
const CALL_DEPTH: usize = 3;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Parameter {
    shape: Object,
    /// The type of the variable, if one is copied in and out.
    copied: Option<Ty>,
}

#[derive(Clone)]
struct Callee {
    func: Func,
    /// The shapes of the result, then of the variables that are copied out; `None` if it never returns.
    results: Option<Vec<Object>>,
    size: u64,
}

#[derive(Default)]
pub struct Callees {
    translated: FxHashMap<(Id, Vec<Parameter>), Callee>,
    running: FxHashSet<Id>,
}

/// What the function that is being translated gives back.
#[derive(Default)]
pub struct Returns {
    func: Option<Func>,
    copied: Vec<Pointer>,
    shapes: Option<Vec<Object>>,
}

impl Importer<'_> {
    pub(super) fn translate_entry(&mut self, function: Id) -> Result<()> {
        let entry = self.code.program.entry;
        let body = self.code.program[entry].body;
        let outer = self.code.suspend(body);
        let private: Vec<Instruction> = self.globals.variables(StorageClass::Private).collect();
        for inst in private {
            self.at(inst, |this| this.private_variable(inst))?;
        }
        let outputs = self.initialised_outputs(function);
        outputs.into_iter().try_for_each(|output| self.object(output).map(drop))?;
        self.function_body(function, entry, &[])?;
        self.code.resume(outer);
        let prologue = std::mem::take(&mut self.code.program[self.code.prologue].insts);
        self.code.program[body].insts.splice(..0, prologue);
        Ok(())
    }

    /// Whether the function that is being translated runs only once.
    pub(super) fn is_in_entry_point(&self) -> bool {
        self.frame.returns.func.is_none_or(|func| func == self.code.program.entry)
    }

    fn function_body(&mut self, id: Id, func: Func, parameters: &[Parameter]) -> Result<()> {
        let function = self.module.functions.get(&id).ok_or_else(|| invalid!("{id} is not a function"))?;
        let Some(&label) = function.labels.first() else {
            return Err(unsupported!("a function that is imported by linking"));
        };
        ensure!(function.parameters.len() == parameters.len(), "{id} is given the wrong number of arguments");
        ensure!(self.module.block(label)?.head.is_empty(), "the first block of {id} has a phi");
        ensure!(self.callees.running.insert(id), "{id} is called recursively");
        self.frame.returns.func = Some(func);
        let start = Target::Start(self.code.program[func].body);
        for (&id, parameter) in function.parameters.iter().zip(parameters) {
            let mut object = self.rebuild(&parameter.shape, |code, ty| code.add_receiver(start, ty))?;
            if let Some(ty) = parameter.copied {
                let pointer = self.allocate(id, ty)?;
                self.name_after(id, &object);
                self.store(&pointer, object)?;
                self.frame.returns.copied.push(pointer.clone());
                object = pointer.into();
            }
            self.define(id, object);
        }
        self.run(Arrival { label, phis: Vec::new() })?;
        self.callees.running.remove(&id);
        Ok(())
    }

    /// Adds an object's run-time values to `values`, and gives its shape.
    fn take_apart(&mut self, object: Object, values: &mut Vec<Value>) -> Result<Object> {
        match self.addressed(object) {
            Object::Data(data) => {
                values.extend(self.flatten(&data)?);
                self.filled(data.ty, Constant::poison).map(Object::from)
            }
            Object::Pointer(pointer) if matches!(pointer.root, Root::Local { .. }) => Ok(Object::Unknown),
            mut object => {
                object.visit_values(|value| {
                    values.push(*value);
                    *value = self.code.poison(self.code.ty(*value));
                });
                Ok(object)
            }
        }
    }

    /// The object of that shape whose values `next` gives.
    fn rebuild(
        &mut self,
        shape: &Object,
        mut next: impl FnMut(&mut ir::Program, ir::Type) -> Value,
    ) -> Result<Object> {
        if let Object::Data(data) = shape {
            let leaves = self.leaves(data.ty)?.into_iter();
            let values: Vec<Value> = leaves.map(|leaf| next(&mut self.code.program, leaf)).collect();
            return self.unflatten(data.ty, &values).map(Object::from);
        }
        let mut object = shape.clone();
        object.visit_values(|value| {
            let ty = self.code.ty(*value);
            *value = next(&mut self.code.program, ty);
        });
        Ok(object)
    }

    fn callee(&mut self, id: Id, parameters: Vec<Parameter>) -> Result<Callee> {
        let key = (id, parameters);
        if let Some(callee) = self.callees.translated.get(&key) {
            return Ok(callee.clone());
        }
        // glslang appends the parameter types to a name: `shade(vf3;`.
        let name = self.module.name(id).unwrap_or_else(|| format!("function{}", id.0));
        let func =
            self.code.program.add_func(name.trim_start_matches('@').split('(').next().unwrap_or(&name));
        let outer = self.code.suspend(self.code.program[func].body);
        let caller = std::mem::take(&mut self.frame);
        self.nested(CALL_DEPTH, |this| this.function_body(id, func, &key.1))?;
        let Frame { returns, size, .. } = std::mem::replace(&mut self.frame, caller);
        self.code.resume(outer);
        let callee = Callee { func, results: returns.shapes, size };
        self.callees.translated.insert(key, callee.clone());
        Ok(callee)
    }

    pub(super) fn call(&mut self, inst: Instruction) -> Result<()> {
        let (mut parameters, mut values, mut copied) = (Vec::new(), Vec::new(), Vec::new());
        for argument in inst.ids(3) {
            let (object, variable) = match self.object(argument)? {
                Object::Pointer(pointer) if matches!(pointer.root, Root::Local { .. }) => {
                    (self.load(&pointer)?, Some(*pointer))
                }
                object => (object, None),
            };
            let shape = self.take_apart(object, &mut values)?;
            parameters.push(Parameter { shape, copied: variable.as_ref().map(|variable| variable.ty) });
            copied.extend(variable);
        }
        let Callee { func, results, size } = self.callee(inst.argument(0)?, parameters)?;
        self.frame.size += size;
        if self.frame.size > ir::limits::INSTRUCTIONS {
            return Err(unsupported!(
                "a call that expands to over {} instructions",
                ir::limits::INSTRUCTIONS
            ));
        }
        let operands = [func.into()].into_iter().chain(values.into_iter().map(Operand::Value));
        let call = self.code.push(InstData::new(ir::Op::Call, operands))?;

        let mut values = self.code.program[call].results.clone().into_iter();
        let mut next = |program: &mut ir::Program, ty| {
            values.next().unwrap_or_else(|| program.constant(Constant::poison(ty)))
        };
        let results = results.iter().flatten().map(|shape| self.rebuild(shape, &mut next));
        let mut results = results.collect::<Result<Vec<_>>>()?.into_iter();
        let result = results.next().map_or_else(|| self.undefined(self.types.get(inst.id(0)?)?), Ok)?;
        self.define(inst.result()?, result);
        copied.iter().zip(results).try_for_each(|(variable, object)| self.store(variable, object))
    }

    /// `OpReturn` and `OpReturnValue`.
    pub(super) fn leave_function(&mut self, inst: Instruction) -> Result<()> {
        let result = if inst.op == Op::ReturnValue { self.object(inst.id(0)?)? } else { Object::Unknown };
        let mut values = Vec::new();
        let mut shapes = vec![self.take_apart(result, &mut values)?];
        for variable in self.frame.returns.copied.clone() {
            let object = self.load(&variable)?;
            shapes.push(self.take_apart(object, &mut values)?);
        }
        if *self.frame.returns.shapes.get_or_insert_with(|| shapes.clone()) != shapes {
            return Err(unsupported!("a function that returns different resources or pointers"));
        }
        if let Some(func) = self.frame.returns.func {
            self.code.program[func].results = values.iter().map(|&value| self.code.ty(value)).collect();
        }
        self.code.push(InstData::new(ir::Op::Return, values.into_iter().map(Operand::Value))).map(drop)
    }
}
