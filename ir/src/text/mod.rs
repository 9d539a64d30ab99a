//! The `.lane` text form. Printing a program and parsing the text gives a program that prints the same.
//!
//! Operands are read and written by their rows in the operation table, so a new operation needs nothing here.

mod body;
mod declarations;
mod kernel;
mod listing;
mod literal;
mod names;
mod operands;
mod tokens;

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

pub use listing::{Line, Listing};

use crate::{IdMap, Program, SourceFile, verify};

/// A mistake at some place in a text file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// The bytes at fault.
    pub span: Range<usize>,
}

impl Diagnostic {
    /// The message above the line at fault, in the manner of rustc.
    pub fn render(&self, file: &str, source: &str) -> String {
        let span = source.floor_char_boundary(self.span.start)..source.ceil_char_boundary(self.span.end);
        let snippet = Snippet::source(source).path(file).annotation(AnnotationKind::Primary.span(span));
        Renderer::plain().render(&[Level::ERROR.no_name().primary_title(&self.message).element(snippet)])
    }
}

type Parsed<T> = Result<T, Diagnostic>;

/// Parses and verifies a program. `file` is the name that reports give its source lines.
pub fn parse(file: &str, source: &str) -> Result<Program, Diagnostic> {
    let mut tokens = tokens::Tokens::new(source)?;
    let mut module = declarations::parse(&mut tokens)?;
    module.program.files.push(SourceFile { name: file.to_owned(), text: Some(source.into()) });
    let mut inst_spans = IdMap::default();
    body::parse_all(&mut tokens, &mut module, &mut inst_spans)?;
    verify(&module.program).map_err(|error| {
        let span = match (error.inst, error.global) {
            (Some(inst), _) => &inst_spans[inst],
            (_, Some(global)) => &module.global_spans[global],
            _ => &module.entry_span,
        };
        Diagnostic { message: error.message, span: span.clone() }
    })?;
    Ok(module.program)
}

impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Listing::new(self).fmt(f)
    }
}
