//! Constants as text: `1`, `0.5`, `true`, `poison`, `(1, 2)`, or with a type, `i32(1)` and `f32x4(0.5)`.
//!
//! A bare literal takes the type that its place calls for. Where the place calls for none it is `f32` if it
//! looks like a float, `i32` if it is negative, and otherwise `u32`.

use std::ops::Range;

use super::tokens::{Kind, Tokens};
use super::{Diagnostic, Parsed};
use crate::{Constant, Number, Scalar, Type, limits};

/// A literal whose type may not be known yet.
pub(super) struct Literal<'s> {
    ty: Option<Type>,
    components: Vec<&'s str>,
    span: Range<usize>,
}

fn natural_scalar(components: &[impl AsRef<str>]) -> Scalar {
    let any = |test: fn(&str) -> bool| components.iter().any(|text| test(text.as_ref()));
    if any(|text| matches!(text, "true" | "false")) {
        Scalar::Bool
    } else if any(|text| text != "poison" && !text.contains("0x") && text.contains(['.', 'e', 'E', 'n'])) {
        Scalar::F32
    } else if any(|text| text.starts_with('-')) {
        Scalar::I32
    } else {
        Scalar::U32
    }
}

impl<'s> Literal<'s> {
    pub fn parse(tokens: &mut Tokens<'s>) -> Parsed<Self> {
        let first = tokens.peek().clone();
        let is_typed = first.kind == Kind::Word && Type::starts(first.text);
        let ty = is_typed.then(|| tokens.word("a type")).transpose()?;
        let mut components = Vec::new();
        if is_typed || tokens.at("(") {
            tokens.expect("(")?;
            while tokens.more_until(")") {
                components.push(tokens.take(Kind::Word, "a number")?.text);
            }
        } else {
            components.push(tokens.take(Kind::Word, "a value")?.text);
        }
        Ok(Self { ty, components, span: tokens.span_from(&first) })
    }

    /// The constant, in a place that calls for `wanted`. One component fills a whole vector.
    pub fn resolve(&self, wanted: Option<Type>) -> Parsed<Constant> {
        let error = |message| Diagnostic { message, span: self.span.clone() };
        let count = self.components.len();
        let scalar = wanted.map_or_else(|| natural_scalar(&self.components), |wanted| wanted.scalar);
        let ty =
            self.ty.unwrap_or(scalar.times(if count == 1 { wanted.map_or(1, |ty| ty.width) } else { count }));
        if self.components == ["poison"] {
            return Ok(Constant::poison(ty));
        }
        if !(1..=limits::VECTOR_WIDTH).contains(&count) || (count != 1 && count != ty.width) {
            return Err(error(format!("this cannot have {count} components")));
        }
        let components = self.components.iter().cycle().take(ty.width);
        let bits: Result<Vec<_>, _> =
            components.map(|text| Number::parse(ty.scalar, text).map(|n| n.bits)).collect();
        Ok(Constant::new(ty.scalar, bits.map_err(error)?))
    }
}

/// The text of a constant in a place that calls for `wanted`: bare if that reads back the same.
pub(super) fn write(constant: &Constant, wanted: Option<Scalar>) -> String {
    let ty = constant.ty;
    let mut components: Vec<String> =
        (0..ty.width).filter_map(|i| constant.component(i)).map(|n| n.to_string()).collect();
    let is_inferred = wanted.unwrap_or_else(|| natural_scalar(&components)) == ty.scalar;
    if components.is_empty() {
        return if wanted.is_some() && ty.width == 1 { "poison".to_owned() } else { format!("{ty}(poison)") };
    }
    if !is_inferred && components.iter().all(|text| *text == components[0]) {
        components.truncate(1);
    }
    match (is_inferred, components.join(", ")) {
        (true, text) if ty.width == 1 => text,
        (true, text) => format!("({text})"),
        (false, text) => format!("{ty}({text})"),
    }
}
