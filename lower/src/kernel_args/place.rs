//! Gives each entry its place in the register file at one SIMD width, and the offset that the runtime is told.
//!
//! Alignment applies to the place, not to the offset. So an entry that is aligned to more than a register can
//! have another offset at each width, as the per-thread data before it grows.

use lanesim_ir::kernel::{ArgKind, Form, Order, Platform};

use super::{Entry, KernelArgs, KernelArgsFlaw};

/// An entry with its place.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    /// The entry.
    pub entry: Entry,
    /// Its bytes in the register file; none if it takes no space.
    pub bytes: std::ops::Range<u32>,
    /// The offset that the runtime is told, if it is cross-thread data.
    pub offset: Option<u32>,
}

/// A kernel's payload at one SIMD width.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The platform.
    pub platform: Platform,
    /// The order.
    pub order: Order,
    /// The SIMD width.
    pub width: u32,
    /// The entries, in order. Local ids have one for each axis.
    pub entries: Vec<Placed>,
    /// The bytes of registers that the prologue skips after the inline data.
    pub gap: u32,
    /// The length of the constant buffer, in whole registers.
    pub constant_buffer_bytes: u32,
}

impl Layout {
    /// How many registers it fills. More than [`Platform::REGISTERS`] cannot run.
    pub fn registers(&self) -> u32 {
        let end = self.entries.iter().map(|placed| placed.bytes.end).max().unwrap_or(0);
        end.div_ceil(self.platform.register_bytes())
    }
}

struct Cursor<'a> {
    pass: &'a KernelArgs,
    /// The first free byte of the register file.
    next: u32,
    /// Where cross-thread data starts.
    base: Option<u32>,
    /// Known from the first entry that is not inline.
    gap: Option<u32>,
}

impl Cursor<'_> {
    /// Takes room for an entry, and gives its start.
    fn take(&mut self, entry: &Entry, bytes: u32) -> u32 {
        let register = self.pass.platform.register_bytes();
        let alignment = match self.pass.flaw {
            _ if entry.is_per_thread() => register,
            Some(KernelArgsFlaw::LostAlignment) => 4,
            _ => entry.alignment,
        };
        let mut start = self.next.next_multiple_of(alignment);
        if start % register + bytes > register && !self.pass.has_flaw(KernelArgsFlaw::StraddledRegister) {
            start = start.next_multiple_of(register);
        }
        if let (Some(inline), Some(base), None) = (self.pass.platform.inline_bytes(), self.base, self.gap)
            && start + bytes > base + inline
        {
            // The prologue loads the rest wherever it is wanted, so this padding need not be sent.
            self.gap = Some(start.saturating_sub(base + inline));
        }
        self.next = start + bytes;
        start
    }
}

fn runtime_word(entry: &Entry) -> Option<u32> {
    if let Form::RuntimeValue(word) = entry.declared.as_ref()?.form { Some(word) } else { None }
}

pub(super) fn place(pass: &KernelArgs, entries: &[Entry], width: u32) -> Layout {
    let register = pass.platform.register_bytes();
    let mut cursor = Cursor { pass, next: 0, base: None, gap: None };
    let push_words = entries.iter().filter_map(runtime_word).max().map_or(0, |last| last + 1);
    let (mut push_start, mut length, mut placed) = (None, 0, Vec::with_capacity(entries.len()));
    for entry in entries {
        let before = cursor.next;
        if entry.is_constant_buffer {
            cursor.base.get_or_insert(before);
        }
        let bytes = match entry.kind {
            kind if kind.is_per_lane() => (entry.element_bytes * width).next_multiple_of(register),
            ArgKind::R0 => register,
            _ => entry.bytes,
        };
        let start = match runtime_word(entry) {
            Some(word) => {
                let block = (4 * push_words).next_multiple_of(register);
                *push_start.get_or_insert_with(|| cursor.take(entry, block)) + 4 * word
            }
            None if bytes == 0 => before,
            None => cursor.take(entry, bytes),
        };
        if entry.is_constant_buffer {
            length += cursor.next - before;
        }
        let base = cursor.base.filter(|_| bytes > 0 && !entry.is_per_thread());
        let offset = base.map(|base| start - base - cursor.gap.unwrap_or(0));
        placed.push(Placed { entry: entry.clone(), bytes: start..start + bytes, offset });
    }
    Layout {
        platform: pass.platform,
        order: pass.order,
        width,
        entries: placed,
        gap: cursor.gap.unwrap_or(0),
        constant_buffer_bytes: length.next_multiple_of(register),
    }
}
