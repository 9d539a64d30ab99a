//! The sections of a module, which are filled in any order and joined at the end.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass,
};

use crate::error::Result;

/// A result id, as the word that it is among an instruction's operands.
pub type Id = u32;

const VERSION_1_5: u32 = 0x1_0500;
/// Names are cut to this many characters, well within what an instruction holds.
const LONGEST_NAME: usize = 1024;

/// A run of instructions.
#[derive(Default)]
struct Section {
    words: Vec<u32>,
    /// The first instruction whose length did not fit its 16 bits.
    overlong: Option<Op>,
}

impl Section {
    fn push(&mut self, op: Op, parts: &[&[u32]]) {
        let length = 1 + parts.iter().map(|part| part.len()).sum::<usize>();
        self.overlong = self.overlong.or((length > u16::MAX.into()).then_some(op));
        self.words.push((length as u32) << 16 | op as u32);
        self.words.extend(parts.iter().copied().flatten());
    }

    fn append(&mut self, other: Self) {
        self.words.extend(other.words);
        self.overlong = self.overlong.or(other.overlong);
    }
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.chars().filter(|&c| c != '\0').take(LONGEST_NAME).collect::<String>().into_bytes();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect()
}

#[derive(Default)]
pub struct Writer {
    last_id: Id,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    glsl: Option<Id>,
    modes: BTreeMap<u32, Vec<u32>>,
    interface: Vec<Id>,
    names: Section,
    named: FxHashSet<Id>,
    decorations: Section,
    declarations: Section,
    /// Types and constants by their opcode, result type and operands.
    shared: FxHashMap<(Op, Option<Id>, Vec<u32>), Id>,
    functions: Section,
    /// The variables and the code of the function that is being written.
    locals: Section,
    code: Section,
}

impl Writer {
    pub fn new() -> Self {
        Self { capabilities: [Capability::Shader].into(), ..Self::default() }
    }

    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn extension(&mut self, name: &'static str) {
        self.extensions.insert(name);
    }

    /// Asks for a capability that an extension adds.
    pub fn require_from(&mut self, extension: &'static str, capability: Capability) {
        self.extension(extension);
        self.require(capability);
    }

    /// The `GLSL.std.450` instruction set.
    pub fn glsl(&mut self) -> Id {
        let id = self.glsl.unwrap_or_else(|| self.id());
        *self.glsl.insert(id)
    }

    pub fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        self.modes.insert(mode as u32, operands.to_vec());
    }

    /// Names an id, unless it has a name.
    pub fn name(&mut self, id: Id, name: &str) {
        if !name.is_empty() && self.named.insert(id) {
            self.names.push(Op::Name, &[&[id], &string(name)]);
        }
    }

    pub fn name_member(&mut self, id: Id, member: u32, name: &str) {
        self.names.push(Op::MemberName, &[&[id, member], &string(name)]);
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.push(Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    pub fn decorate_member(&mut self, id: Id, member: u32, decoration: Decoration, operands: &[u32]) {
        self.decorations.push(Op::MemberDecorate, &[&[id, member, decoration as u32], operands]);
    }

    /// A declaration of its own, which can be decorated. A type has no `ty`.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        let id = self.id();
        self.declarations.push(op, &[ty.as_slice(), &[id], operands]);
        id
    }

    /// A type or a constant that everything with the same operands shares.
    pub fn share(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        let key = (op, ty, operands.to_vec());
        let id = self.shared.get(&key).copied().unwrap_or_else(|| self.declare(op, ty, operands));
        self.shared.insert(key, id);
        id
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.share(Op::TypePointer, None, &[class as u32, pointee])
    }

    /// A variable of the module or, in the `Function` class, of the function that is being written.
    pub fn variable(&mut self, class: StorageClass, ty: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.pointer(class, ty), self.id());
        let is_local = class == StorageClass::Function;
        let section = if is_local { &mut self.locals } else { &mut self.declarations };
        section.push(Op::Variable, &[&[pointer, id, class as u32], initial.as_slice()]);
        self.interface.extend((!is_local).then_some(id));
        id
    }

    /// An instruction with no result.
    pub fn code(&mut self, op: Op, operands: &[u32]) {
        self.code.push(op, &[operands]);
    }

    /// An instruction with a result.
    pub fn compute(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.push(op, &[&[ty, id], operands]);
        id
    }

    /// Makes a function of the code so far. `parameters` are each a type and an id.
    pub fn function(&mut self, id: Id, result: Id, parameters: &[[Id; 2]]) {
        let signature: Vec<Id> = [result].into_iter().chain(parameters.iter().map(|[ty, _]| *ty)).collect();
        let (ty, label) = (self.share(Op::TypeFunction, None, &signature), self.id());
        self.functions.push(Op::Function, &[&[result, id, spirv::FunctionControl::NONE.bits(), ty]]);
        parameters.iter().for_each(|parameter| self.functions.push(Op::FunctionParameter, &[parameter]));
        self.functions.push(Op::Label, &[&[label]]);
        self.functions.append(std::mem::take(&mut self.locals));
        self.functions.append(std::mem::take(&mut self.code));
        self.functions.push(Op::FunctionEnd, &[]);
    }

    pub fn finish(self, model: ExecutionModel, entry: Id, name: &str) -> Result<Vec<u32>> {
        let header = vec![spirv::MAGIC_NUMBER, VERSION_1_5, 0, self.last_id + 1, 0];
        let mut all = Section { words: header, overlong: None };
        self.capabilities.iter().for_each(|&capability| all.push(Op::Capability, &[&[capability as u32]]));
        self.extensions.iter().for_each(|name| all.push(Op::Extension, &[&string(name)]));
        self.glsl.inspect(|&id| all.push(Op::ExtInstImport, &[&[id], &string("GLSL.std.450")]));
        let addressing = if self.capabilities.contains(&Capability::PhysicalStorageBufferAddresses) {
            AddressingModel::PhysicalStorageBuffer64
        } else {
            AddressingModel::Logical
        };
        all.push(Op::MemoryModel, &[&[addressing as u32, MemoryModel::GLSL450 as u32]]);
        all.push(Op::EntryPoint, &[&[model as u32, entry], &string(name), &self.interface]);
        self.modes
            .iter()
            .for_each(|(&mode, operands)| all.push(Op::ExecutionMode, &[&[entry, mode], operands]));
        for section in [self.names, self.decorations, self.declarations, self.functions] {
            all.append(section);
        }
        match all.overlong {
            Some(op) => Err(unsupported!("writing an Op{op:?} of more than 65,535 words")),
            None => Ok(all.words),
        }
    }
}
