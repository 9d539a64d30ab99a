//! Splits bytes into instructions.
//!
//! Operands stay raw words, and are checked as they are read. So no grammar is needed, and nothing is
//! allocated by a size that the module merely claims.

use std::fmt;

use spirv::Op;

use crate::error::Result;

const HEADER_WORDS: usize = 5;

/// A result id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// One instruction. Operands are numbered from 0, a result type and a result id included.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub op: Op,
    pub words: &'a [u32],
    /// Its position in the module, in words.
    pub position: usize,
}

impl<'a> Instruction<'a> {
    /// The same place in the module, read as another instruction.
    pub fn rewritten<'b>(self, op: Op, words: &'b [u32]) -> Instruction<'b> {
        Instruction { op, words, position: self.position }
    }

    pub fn word(self, operand: usize) -> Result<u32> {
        self.words.get(operand).copied().ok_or_else(|| invalid!("an operand is missing"))
    }

    pub fn id(self, operand: usize) -> Result<Id> {
        self.word(operand).map(Id)
    }

    /// The id that it defines, if it is an instruction with a result type.
    pub fn result(self) -> Result<Id> {
        self.id(1)
    }

    /// An id, counted from the one after the result.
    pub fn argument(self, index: usize) -> Result<Id> {
        self.id(2 + index)
    }

    /// The operands from `first` on.
    pub fn rest(self, first: usize) -> &'a [u32] {
        self.words.get(first..).unwrap_or_default()
    }

    /// The operands from `first` on, as ids.
    pub fn ids(self, first: usize) -> impl ExactSizeIterator<Item = Id> + use<'a> {
        self.rest(first).iter().copied().map(Id)
    }

    /// The string that starts at `first`.
    pub fn string(self, first: usize) -> String {
        let bytes = self.rest(first).iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
    }

    /// An enumerant. One that is newer than this crate is refused by its number.
    pub fn enumerant<T>(self, operand: usize, from_u32: fn(u32) -> Option<T>) -> Result<T> {
        enumerant(self.word(operand)?, from_u32)
    }

    /// The refusal of its opcode.
    pub fn refusal(self) -> crate::Error {
        unsupported!("Op{:?}", self.op)
    }
}

/// As `spirv-dis --offsets` would show its place.
impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Op{:?} at byte {:#x}", self.op, self.position * 4)
    }
}

/// As [`Instruction::enumerant`], for a word from elsewhere.
pub fn enumerant<T>(word: u32, from_u32: fn(u32) -> Option<T>) -> Result<T> {
    let kind = || std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    from_u32(word).ok_or_else(|| unsupported!("{} {word}", kind()))
}

/// The bits of a literal of one or two words.
pub fn literal(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |bits, &word| bits << 32 | u64::from(word))
}

/// The module's words in the host's byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks::<4>();
    let mut words: Vec<u32> = chunks.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect();
    if words.first() == Some(&spirv::MAGIC_NUMBER.swap_bytes()) {
        words.iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    ensure!(words.first() == Some(&spirv::MAGIC_NUMBER), "the file does not start with the magic number");
    ensure!(rest.is_empty() && words.len() >= HEADER_WORDS, "the file is cut short");
    match words[1].to_be_bytes() {
        [_, 1, 0..=6, _] => Ok(words),
        [_, major, minor, _] => Err(unsupported!("SPIR-V {major}.{minor}")),
    }
}

/// Every instruction after the header.
pub fn instructions(words: &[u32]) -> Result<Vec<Instruction<'_>>> {
    let mut instructions = Vec::new();
    let mut position = HEADER_WORDS;
    while let Some(&first) = words.get(position) {
        let here = || format!("at byte {:#x}", position * 4);
        let end = position + (first >> 16) as usize;
        let Some(operands) = words.get(position + 1..end) else {
            return Err(invalid!("an instruction is empty or runs past the end of the file").at(here));
        };
        let opcode = first & 0xffff;
        let op = Op::from_u32(opcode).ok_or_else(|| unsupported!("opcode {opcode}").at(here))?;
        instructions.push(Instruction { op, words: operands, position });
        position = end;
    }
    Ok(instructions)
}
