//! Source files and lines, from `OpLine` or from `NonSemantic.Shader.DebugInfo.100`.

use lanesim_ir::{SourceFile, SourceLine};
use rustc_hash::FxHashMap;
use spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};

use super::Importer;
use crate::binary::{Id, Instruction};
use crate::error::Result;

#[derive(Default)]
pub struct Sources<'m> {
    strings: FxHashMap<Id, Instruction<'m>>,
    /// Indices into the program's files, by the `OpString` of the name or by the `DebugSource`.
    files: FxHashMap<Id, u32>,
    /// The text of each file that has one, and the file that a continuation adds to.
    texts: FxHashMap<u32, String>,
    latest: Option<u32>,
}

impl<'m> Importer<'m> {
    pub(super) fn source_declaration(&mut self, inst: Instruction<'m>) -> Result<()> {
        match inst.op {
            Op::String => drop(self.sources.strings.insert(inst.id(0)?, inst)),
            Op::Source if inst.words.len() > 3 => self.begin_text(inst.id(2)?, inst.string(3)).map(drop)?,
            Op::Source => self.sources.latest = None,
            _ => self.continue_text(&inst.string(0)),
        }
        Ok(())
    }

    pub(super) fn line(&mut self, inst: Instruction) -> Result<()> {
        self.code.source = match inst.op {
            Op::Line => Some(SourceLine { file: self.file(inst.id(0)?)?, line: inst.word(1)? }),
            _ => None,
        }
        .filter(|source| source.line > 0);
        Ok(())
    }

    pub(super) fn debug_info(&mut self, inst: Instruction) -> Result<()> {
        match DebugOp::from_u32(inst.word(3)?) {
            Some(DebugOp::DebugSource) => {
                let text = inst.id(5).map_or(Ok(String::new()), |text| self.string(text))?;
                let file = self.begin_text(inst.id(4)?, text)?;
                self.sources.files.insert(inst.result()?, file);
            }
            Some(DebugOp::DebugSourceContinued) => {
                let text = self.string(inst.id(4)?)?;
                self.continue_text(&text);
            }
            Some(DebugOp::DebugLine) => {
                let source = SourceLine { file: self.file(inst.id(4)?)?, line: self.literal(inst.id(5)?)? };
                self.code.source = (source.line > 0).then_some(source);
            }
            Some(DebugOp::DebugNoLine) => self.code.source = None,
            _ => {}
        }
        Ok(())
    }

    /// Gives each file its text.
    pub(super) fn attach_texts(&mut self) {
        for (file, text) in self.sources.texts.drain() {
            // For SPIR-V 1.0, glslang puts notes of its own before line 1.
            let notes = text.split_once("#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"));
            self.code.program.files[file as usize].text = Some(notes.map_or(&*text, |(_, text)| text).into());
        }
    }

    fn string(&mut self, id: Id) -> Result<String> {
        let inst = *self.sources.strings.get(&id).ok_or_else(|| invalid!("{id} is not a string"))?;
        self.code.spend(inst.words.len())?;
        Ok(inst.string(1))
    }

    fn file(&mut self, name: Id) -> Result<u32> {
        if let Some(&file) = self.sources.files.get(&name) {
            return Ok(file);
        }
        let (file, data) =
            (self.code.program.files.len() as u32, SourceFile { name: self.string(name)?, text: None });
        self.code.program.files.push(data);
        self.sources.files.insert(name, file);
        Ok(file)
    }

    fn begin_text(&mut self, name: Id, text: String) -> Result<u32> {
        let file = self.file(name)?;
        if !text.is_empty() {
            self.sources.texts.insert(file, text);
        }
        self.sources.latest = Some(file);
        Ok(file)
    }

    fn continue_text(&mut self, more: &str) {
        if let Some(file) = self.sources.latest {
            self.sources.texts.entry(file).or_default().push_str(more);
        }
    }
}
