//! A survey, before translation, of how `Function` and `Private` variables and pointer parameters are used.
//!
//! It decides which of them can be SSA values, finds the constant tables among the rest, and notes which
//! blocks write which, so that a loop knows what it carries before its body is translated.

use rustc_hash::FxHashMap;
use spirv::{GlslStd450Op, Op, StorageClass};

use super::Importer;
use super::types::{Kind, Ty};
use crate::binary::{Id, Instruction};
use crate::error::Result;
use crate::module::Set;

/// The most scalars that a variable held in SSA values may have.
const LARGEST_LOCAL: u32 = 256;

#[derive(Default)]
pub struct Usage {
    variables: FxHashMap<Id, Facts>,
    /// The variable that each pointer points into.
    roots: FxHashMap<Id, Id>,
    /// The variables that each block may write.
    written: FxHashMap<Id, Vec<Id>>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    is_private: bool,
    is_used: bool,
    /// It is indexed dynamically, aliased, or shared between functions.
    needs_memory: bool,
    table: Option<Table>,
}

/// The one constant that a variable holds whenever it is read.
#[derive(Clone, Copy)]
struct Table {
    constant: Id,
    /// The block that stores the constant, unless that is known to dominate every use.
    block: Option<Id>,
}

/// Where an instruction is.
#[derive(Clone, Copy)]
struct Site {
    block: Id,
    is_first_block: bool,
    is_in_entry_point: bool,
}

impl Usage {
    /// Whether the survey allows the variable to be SSA values.
    fn may_be_local(&self, variable: Id) -> bool {
        self.variables.get(&variable).is_some_and(|facts| !facts.needs_memory)
    }

    pub fn is_used(&self, variable: Id) -> bool {
        self.variables.get(&variable).is_some_and(|facts| facts.is_used)
    }

    /// The constant that the variable always holds, if there is one.
    pub fn table(&self, variable: Id) -> Option<Id> {
        Some(self.variables.get(&variable)?.table?.constant)
    }

    pub fn written_in(&self, block: Id) -> &[Id] {
        self.written.get(&block).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, variable: Id, is_private: bool, initial: Option<Id>) {
        let table = initial.map(|constant| Table { constant, block: None });
        self.variables.insert(variable, Facts { is_private, table, ..Facts::default() });
        self.roots.insert(variable, variable);
    }

    /// Notes a use of a pointer.
    fn touch(&mut self, pointer: Id, site: Site) -> Option<(Id, &mut Facts)> {
        let variable = *self.roots.get(&pointer)?;
        let facts = self.variables.get_mut(&variable)?;
        facts.is_used = true;
        facts.needs_memory |= facts.is_private && !site.is_in_entry_point;
        facts.table.take_if(|table| table.block.is_some_and(|block| block != site.block));
        Some((variable, facts))
    }

    /// Notes a write, of `constant` if it is one, and gives the variable.
    fn write(&mut self, pointer: Id, constant: Option<Id>, site: Site) -> Option<Id> {
        let is_first = self.variables.get(&pointer).is_some_and(|facts| !facts.is_used && !facts.is_private);
        let (variable, facts) = self.touch(pointer, site)?;
        let block = (!site.is_first_block).then_some(site.block);
        facts.table = constant.filter(|_| is_first).map(|constant| Table { constant, block });
        self.written.entry(site.block).or_default().push(variable);
        Some(variable)
    }
}

impl Importer<'_> {
    pub(super) fn survey(&self, entry: Id) -> Result<Usage> {
        let mut usage = Usage::default();
        for inst in self.globals.variables(StorageClass::Private) {
            usage.add(inst.result()?, true, inst.argument(1).ok());
        }
        for (&id, function) in &self.module.functions {
            for &parameter in &function.parameters {
                usage.add(parameter, false, None);
                // What it holds comes from the caller, so it is no table.
                usage.variables.entry(parameter).or_default().is_used = true;
            }
            for (position, &block) in function.labels.iter().enumerate() {
                let site = Site { block, is_first_block: position == 0, is_in_entry_point: id == entry };
                for &inst in self.module.block(block)?.body {
                    self.survey_instruction(&mut usage, inst, site)
                        .map_err(|error| error.at(|| inst.to_string()))?;
                }
            }
        }
        Ok(usage)
    }

    fn survey_instruction(&self, usage: &mut Usage, inst: Instruction, site: Site) -> Result<()> {
        let constant = |id: Id| Some(id).filter(|id| self.shared.contains_key(id));
        match inst.op {
            Op::Variable => usage.add(inst.result()?, false, inst.argument(1).ok().and_then(constant)),
            Op::Load => drop(usage.touch(inst.argument(0)?, site)),
            Op::Store => drop(usage.write(inst.id(0)?, constant(inst.id(1)?), site)),
            Op::CopyMemory => {
                usage.touch(inst.id(1)?, site);
                usage.write(inst.id(0)?, None, site);
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {
                if let Some((variable, facts)) = usage.touch(inst.argument(0)?, site) {
                    facts.needs_memory |= inst.ids(3).any(|index| constant(index).is_none());
                    usage.roots.insert(inst.result()?, variable);
                }
            }
            Op::FunctionCall => {
                let mut passed: Vec<Id> =
                    inst.ids(3).filter_map(|argument| usage.write(argument, None, site)).collect();
                // Copies in and out would hide that two parameters are one variable.
                passed.sort_unstable();
                for twice in passed.windows(2).filter(|pair| pair[0] == pair[1]) {
                    usage.variables.entry(twice[0]).or_default().needs_memory = true;
                }
            }
            Op::ExtInst if *self.module.set(inst.argument(0)?)? == Set::Glsl => {
                if let Some(GlslStd450Op::Modf | GlslStd450Op::Frexp) = GlslStd450Op::from_u32(inst.word(3)?)
                {
                    usage.write(inst.id(5)?, None, site);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a variable of this type is held in SSA values. Memory cannot hold a resource at all.
    pub(super) fn is_local(&self, variable: Id, ty: Ty) -> bool {
        let data = &self.types[ty];
        let is_small =
            data.scalars <= LARGEST_LOCAL && (data.is_data || !matches!(data.kind, Kind::Array { .. }));
        is_small && self.usage.may_be_local(variable)
    }
}
