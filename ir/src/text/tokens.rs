//! Splits text into tokens, and the cursor that the parser reads them with. Line breaks mean nothing.

use std::ops::Range;
use std::str::FromStr;

use logos::Logos;

use super::{Diagnostic, Parsed};
use crate::limits;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\u{a0}\u{feff}]+")]
#[logos(skip(r"//[^\r\n]*", allow_greedy = true))]
#[logos(subpattern letter = r"[A-Za-z_\u{c0}-\u{1fff}\u{3040}-\u{d7ff}]")]
#[logos(subpattern name = r"((?&letter)|[0-9])+")]
pub(super) enum Kind {
    /// A keyword, a type or a number.
    #[regex(r"(?&letter)(?&name)?")]
    #[regex(r"-?[0-9][0-9A-Za-z_]*(\.[0-9_]*)?([eE][+-]?[0-9]+)?")]
    #[regex(r"-?\.[0-9]+([eE][+-]?[0-9]+)?")]
    #[token("-inf")]
    Word,
    #[regex(r"%(?&name)")]
    Value,
    #[regex(r"@(?&name)")]
    Global,
    #[regex(r"'(?&name)")]
    Label,
    #[regex(r"\.(?&letter)(?&name)?")]
    Member,
    #[regex(r"[\[\]{}(),:=+*]|->")]
    Punctuation,
    End,
}

/// Whether the lexer takes `c` as part of a name.
pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '\u{c0}'..='\u{1fff}' | '\u{3040}'..='\u{d7ff}')
}

#[derive(Clone, Debug)]
pub(super) struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub span: Range<usize>,
    pub line: u32,
    /// For `{`: the position after its `}`.
    after_close: usize,
}

impl<'s> Token<'s> {
    /// Its text without the sigil.
    pub fn name(&self) -> &'s str {
        self.text.get(usize::from(self.kind != Kind::Word)..).unwrap_or(self.text)
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), span: self.span.clone() }
    }
}

pub(super) struct Tokens<'s> {
    tokens: Vec<Token<'s>>,
    pub position: usize,
}

impl<'s> Tokens<'s> {
    pub fn new(source: &'s str) -> Parsed<Self> {
        let mut tokens: Vec<Token<'s>> = Vec::new();
        let mut open = Vec::new();
        let (mut line, mut counted) = (1, 0);
        for (kind, span) in Kind::lexer(source).spanned() {
            line +=
                source.as_bytes()[counted..span.start].iter().filter(|&&byte| byte == b'\n').count() as u32;
            counted = span.start;
            let text = source.get(span.clone()).unwrap_or_default();
            let token = Token { kind: kind.unwrap_or(Kind::End), text, span, line, after_close: 0 };
            match text {
                _ if kind.is_err() => {
                    return Err(token.error(format!("unexpected `{}`", text.escape_debug())));
                }
                _ if tokens.len() == limits::TOKENS => {
                    return Err(token.error(format!("a program has at most {} tokens", limits::TOKENS)));
                }
                "{" if open.len() == limits::NESTING => {
                    return Err(token.error(format!("regions nest more than {} deep", limits::NESTING)));
                }
                "{" => open.push(tokens.len()),
                "}" => {
                    let opener = open.pop().ok_or_else(|| token.error("this `}` closes nothing"))?;
                    tokens[opener].after_close = tokens.len() + 1;
                }
                _ => {}
            }
            tokens.push(token);
        }
        if let Some(opener) = open.pop() {
            return Err(tokens[opener].error("this `{` is never closed"));
        }
        let end = tokens.last().map_or(0, |last| last.span.end);
        tokens.push(Token { kind: Kind::End, text: "", span: end..end, line, after_close: 0 });
        Ok(Self { tokens, position: 0 })
    }

    pub fn peek(&self) -> &Token<'s> {
        self.ahead(0)
    }

    pub fn ahead(&self, distance: usize) -> &Token<'s> {
        &self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    pub fn next(&mut self) -> Token<'s> {
        let token = self.peek().clone();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    /// From the start of `first` to the end of the last token read.
    pub fn span_from(&self, first: &Token) -> Range<usize> {
        first.span.start..self.tokens[self.position.saturating_sub(1)].span.end.max(first.span.end)
    }

    pub fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.position += usize::from(found);
        found
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = self.peek();
        match found.kind {
            Kind::End => found.error(format!("expected {what}, but the text ends")),
            _ => found.error(format!("expected {what}, found `{}`", found.text)),
        }
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Parsed<Token<'s>> {
        if self.peek().kind == kind { Ok(self.next()) } else { Err(self.expected(what)) }
    }

    /// A keyword or a type.
    pub fn word<T: FromStr<Err = String>>(&mut self, what: &str) -> Parsed<T> {
        let token = self.take(Kind::Word, what)?;
        token.text.parse().map_err(|why: String| token.error(why))
    }

    pub fn number(&mut self) -> Parsed<u32> {
        let token = self.take(Kind::Word, "a number")?;
        Ok(crate::Number::parse(crate::Scalar::U32, token.text).map_err(|why| token.error(why))?.bits as u32)
    }

    /// The number after `keyword`, if that comes next.
    pub fn number_after(&mut self, keyword: &str) -> Parsed<Option<u32>> {
        self.eat(keyword).then(|| self.number()).transpose()
    }

    /// The position after the braces that open next.
    pub fn after_braces(&self) -> Parsed<usize> {
        if self.at("{") { Ok(self.peek().after_close) } else { Err(self.expected("`{`")) }
    }

    /// Whether another item of a list that ends at `close` follows. Commas between items are optional.
    pub fn more_until(&mut self, close: &str) -> bool {
        self.eat(",");
        !self.eat(close)
    }
}
