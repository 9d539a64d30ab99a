//! Bounds how deep a WGSL module's syntax tree is, before naga sees it.
//!
//! naga limits brackets, but it recurses once for each operator of `a + b + c ...` and each `else if`, and a stack
//! that overflows cannot be caught.

use logos::Logos;

/// The most operators and `else if`s that may enclose one another.
pub const MOST: usize = 4096;

#[derive(Logos)]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
#[logos(skip r"[0-9]+\.|[a-zA-Z0-9_]+")]
enum Token {
    #[regex(r"[(\[{]")]
    Open,
    #[regex(r"[)\]}]")]
    Close,
    #[regex("[,;]")]
    Separator,
    #[regex(r"[-+*/%&|^<>.!~]|else", priority = 3)]
    Operator,
}

/// The line on which the tree could first be deeper than [`MOST`].
pub fn too_deep(source: &str) -> Option<usize> {
    let (mut starts, mut depth) = (Vec::new(), 0);
    for (token, span) in Token::lexer(source).spanned() {
        match token {
            Ok(Token::Open) => {
                // Indexing is an operator too.
                depth += usize::from(&source[span.clone()] == "[");
                starts.push(depth);
            }
            Ok(Token::Close) => depth = starts.pop().unwrap_or(0),
            Ok(Token::Separator) => depth = starts.last().copied().unwrap_or(0),
            Ok(Token::Operator) => depth += 1,
            Err(()) => {}
        }
        if depth > MOST {
            return Some(source[..span.start].lines().count());
        }
    }
    None
}
