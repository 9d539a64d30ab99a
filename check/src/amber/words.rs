//! Splits a script into words. A command ends with its line, unless that ends in a backslash.

use std::path::Path;

use lanesim_ir::text::Diagnostic;

use crate::Error;

/// A place in a script.
#[derive(Clone)]
pub(super) struct Words<'s> {
    path: &'s Path,
    source: &'s str,
    /// The last word taken.
    span: std::ops::Range<usize>,
}

/// A whole number, in decimal or after `0x`.
pub(super) fn integer(word: &str) -> Option<i128> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => word.parse().ok().filter(|value| (i64::MIN.into()..=u64::MAX.into()).contains(value)),
    }
}

/// Any number. Hexadecimal gives a value, not a float's bits.
pub(super) fn real(word: &str) -> Option<f64> {
    word.parse().ok().or_else(|| integer(word).map(|value| value as f64))
}

impl<'s> Words<'s> {
    pub fn new(path: &'s Path, source: &'s str) -> Self {
        Self { path, source, span: 0..0 }
    }

    /// An error that points at the last word taken.
    pub fn error(&self, message: impl Into<String>) -> Error {
        let diagnostic = Diagnostic { message: message.into(), span: self.span.clone() };
        Error::Input(diagnostic.render(&self.path.display().to_string(), self.source))
    }

    /// The byte at which the last word starts.
    pub fn position(&self) -> usize {
        self.span.start
    }

    /// The file that the script means by a name.
    pub fn beside(&self, name: &str) -> std::path::PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(name)
    }

    fn take(&mut self, crosses_lines: bool) -> Option<&'s str> {
        let is_gap = |c: char| c.is_whitespace() || c == ',';
        let mut rest = &self.source[self.span.end..];
        loop {
            rest = rest.trim_start_matches(|c| is_gap(c) && (crosses_lines || c != '\n'));
            rest = match rest.strip_prefix("\\\n").or_else(|| rest.strip_prefix("\\\r\n")) {
                Some(next_line) => next_line,
                None if rest.starts_with('#') => rest.trim_start_matches(|c| c != '\n'),
                None => break,
            };
        }
        let (word, length) = match rest.strip_prefix('"').and_then(|text| text.split_once(['"', '\n'])) {
            Some((quoted, _)) => (quoted, quoted.len() + 2),
            None => rest.split(|c| is_gap(c) || c == '#').next().map(|word| (word, word.len()))?,
        };
        let start = self.source.len() - rest.len();
        (length > 0).then(|| {
            self.span = start..start + length;
            word
        })
    }

    /// The next word of this command.
    pub fn next(&mut self) -> Option<&'s str> {
        self.take(false)
    }

    /// The next word, on whatever line.
    pub fn next_anywhere(&mut self) -> Option<&'s str> {
        self.take(true)
    }

    /// The next word of a block, or `None` at its `END`.
    pub fn next_in_block(&mut self) -> Result<Option<&'s str>, Error> {
        let word = self.next_anywhere().ok_or_else(|| self.error("expected `END` after this"))?;
        Ok(Some(word).filter(|&word| word != "END"))
    }

    /// Takes the next word if `read` makes something of it.
    pub fn take_if<T>(&mut self, read: impl FnOnce(&'s str) -> Option<T>) -> Option<T> {
        let mut ahead = self.clone();
        ahead.next().and_then(read).inspect(|_| *self = ahead)
    }

    pub fn eat(&mut self, keyword: &str) -> bool {
        self.take_if(|word| (word == keyword).then_some(())).is_some()
    }

    /// The next word, which `read` must make `what` of.
    pub fn read<T>(&mut self, what: &str, read: impl FnOnce(&'s str) -> Option<T>) -> Result<T, Error> {
        let word = self.next().ok_or_else(|| self.error(format!("expected {what} after this")))?;
        read(word).ok_or_else(|| self.error(format!("expected {what}")))
    }

    pub fn word(&mut self, what: &str) -> Result<&'s str, Error> {
        self.read(what, Some)
    }

    pub fn expect(&mut self, keyword: &str) -> Result<(), Error> {
        self.read(&format!("`{keyword}`"), |word| (word == keyword).then_some(()))
    }

    pub fn count(&mut self) -> Result<u32, Error> {
        self.read("a whole number below 2^32", |word| integer(word)?.try_into().ok())
    }

    /// A keyword, then its number.
    pub fn counted(&mut self, keyword: &str) -> Result<u32, Error> {
        self.expect(keyword).and_then(|()| self.count())
    }

    /// What goes with the next word.
    pub fn choose<T: Copy>(&mut self, what: &str, choices: &[(&str, T)]) -> Result<T, Error> {
        let word = self.word(&format!("a {what}"))?;
        let found = choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice);
        found.ok_or_else(|| self.unknown(what, choices.iter().map(|(name, _)| *name)))
    }

    pub fn switch(&mut self) -> Result<bool, Error> {
        self.choose("setting", &[("on", true), ("off", false)])
    }

    /// Says that the last word is none of those known.
    pub fn unknown<'a>(&self, what: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
        self.error(lanesim_ir::unknown_word(what, &self.source[self.span.clone()], known))
    }

    pub fn end_of_command(&mut self) -> Result<(), Error> {
        self.next().map_or(Ok(()), |_| Err(self.error("expected the end of the line")))
    }

    /// The lines after this one, as they are, up to one that starts with `END`.
    pub fn text(&mut self) -> Result<&'s str, Error> {
        self.end_of_command()?;
        let mut lines = self.source[self.span.end..].split_inclusive('\n');
        let start = self.span.end + lines.next().map_or(0, str::len);
        let mut end = start;
        for line in lines {
            if line.split('#').next().is_some_and(|code| code.trim() == "END") {
                self.span = end..end + line.trim_end().len();
                return Ok(&self.source[start..end]);
            }
            end += line.len();
        }
        Err(self.error("the text after this has no `END`"))
    }
}
