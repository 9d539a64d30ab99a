//! What one program is made of.
//!
//! Each program leaves some kinds of statement out and stresses others. With one fixed mix, a feature that
//! hides another's mistake would be in nearly every program.

use lanesim_ir::{ImageType, Scalar, Shape, Stage};

use super::{Dialect, Theme};
use crate::inputs::Dice;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statement {
    Arithmetic,
    Reshape,
    Root,
    Builtin,
    Subgroup,
    Derivative,
    Buffer,
    Atomic,
    Private,
    Exchange,
    Texture,
    Image,
    Output,
    Discard,
    Branch,
    Loop,
    Switch,
    Block,
    Call,
    Blur,
    Argument,
}

/// Each statement's weight in each theme, in the order of [`Theme::ALL`].
#[rustfmt::skip]
const WEIGHTS: [(Statement, [u32; Theme::ALL.len()]); 21] = {
    use Statement::*;
    [
        (Arithmetic, [16,  4,  4,  3,  4,  6,  3]),
        (Reshape,    [ 5,  1,  1,  1,  1,  2,  1]),
        (Root,       [ 0,  0,  0,  0,  0,  8,  0]),
        (Builtin,    [ 2,  1,  2,  1,  0,  1, 10]),
        (Subgroup,   [ 7,  2,  6,  1,  1,  1,  1]),
        (Derivative, [ 2,  1,  0,  0,  1,  0,  0]),
        (Buffer,     [ 3,  8,  8,  1,  2,  1,  2]),
        (Atomic,     [ 1,  2,  1,  1,  1,  1,  1]),
        (Private,    [ 3,  1,  1,  1,  1,  1,  1]),
        (Exchange,   [ 2,  1,  1,  0,  1,  1,  1]),
        (Texture,    [ 1, 10,  3,  1,  2,  4,  2]),
        (Image,      [ 1,  4,  2,  0,  1,  8,  2]),
        (Output,     [ 1,  1,  0, 24,  3,  0,  0]),
        (Discard,    [ 1,  2,  1,  0,  3,  0,  0]),
        (Branch,     [ 6,  3,  4,  3,  2,  2,  1]),
        (Loop,       [ 3,  1,  3,  1,  1,  1,  1]),
        (Switch,     [ 2,  1,  2,  1,  0,  1,  0]),
        (Block,      [ 1,  1,  1,  1,  0,  0,  0]),
        (Call,       [ 2,  1,  2,  2,  1,  1,  1]),
        (Blur,       [ 0,  0,  0,  0,  2,  0,  0]),
        (Argument,   [ 2,  1,  1,  0,  0,  1, 16]),
    ]
};

pub(super) struct Mix {
    pub theme: Theme,
    pub dialect: Dialect,
    pub stage: Stage,
    /// The instructions to aim at, before results are stored.
    pub size: u32,
    /// The statement that the theme promises.
    pub signature: Option<Statement>,
    /// The types that arithmetic is done in.
    pub scalars: [Scalar; 4],
    /// The type of most images, so that they can stand in for each other.
    pub image: ImageType,
    /// Of four resources, how many are arrays of descriptors.
    pub arrays: u32,
    weights: [u32; WEIGHTS.len()],
}

impl Mix {
    pub fn new(theme: Theme, dialect: Dialect, dice: &mut Dice) -> Self {
        use Stage::*;
        let stage = match (theme, dialect) {
            (_, Dialect::Portable) => Compute,
            (Theme::Builtins | Theme::Signatures, _) => Kernel,
            (Theme::Outputs, _) => dice.pick(&[Vertex, TessellationEvaluation]),
            (Theme::Blurs, _) => dice.pick(&[Fragment, Fragment, Fragment, Fragment, Fragment, Compute]),
            (_, Dialect::Full) if dice.one_in(10) => Kernel,
            _ => dice.pick(&[
                Fragment,
                Fragment,
                Fragment,
                Compute,
                Compute,
                Compute,
                Vertex,
                TessellationEvaluation,
            ]),
        };
        // The export has no tessellation.
        let stage = if stage == TessellationEvaluation && dialect != Dialect::Full { Vertex } else { stage };
        let is_possible = |statement| match statement {
            Statement::Derivative | Statement::Discard => stage == Fragment,
            Statement::Output => !stage.has_workgroups(),
            Statement::Exchange => stage.has_workgroups(),
            Statement::Argument => stage == Kernel,
            _ => true,
        };
        let weights = WEIGHTS.map(|(statement, weights)| {
            let stress = dice.pick(&[0, 1, 1, 3]).max((statement == Statement::Arithmetic).into());
            weights[theme as usize] * stress * u32::from(is_possible(statement))
        });
        let mut scalars = [Scalar::U32, Scalar::F32, dice.pick(&[Scalar::U32, Scalar::I32]), Scalar::I32];
        if dice.one_in(3) {
            scalars[3] = dice.pick(&Scalar::ALL[1..]);
        }
        if dialect == Dialect::Portable {
            scalars = scalars.map(|scalar| if scalar.is_float() { Scalar::I32 } else { scalar });
        }
        let signature = match theme {
            Theme::General => None,
            Theme::Handles | Theme::Uniformity => Some(dice.pick(&[
                Statement::Buffer,
                Statement::Texture,
                Statement::Texture,
                Statement::Image,
            ])),
            Theme::Outputs => Some(Statement::Output),
            Theme::Blurs => Some(Statement::Blur),
            Theme::Builtins => Some(Statement::Root),
            Theme::Signatures => Some(Statement::Argument),
        };
        let mut image = any_image(dialect, dice);
        if theme == Theme::Builtins {
            image.shape = Shape::Buffer;
        }
        let arrays = match theme {
            Theme::Handles | Theme::Uniformity => 4 - u32::from(dice.one_in(4)),
            _ => dice.one_in(4).into(),
        };
        // A few programs are large, for the mistakes that need several features at once.
        let size = if dice.one_in(32) { 40 + dice.below(40) } else { 6 + dice.below(16) };
        Self { theme, dialect, stage, size, signature, scalars, image, arrays, weights }
    }

    pub fn statement(&self, dice: &mut Dice) -> Statement {
        WEIGHTS[dice.weighted(&self.weights)].0
    }
}

pub(super) fn any_image(dialect: Dialect, dice: &mut Dice) -> ImageType {
    let texel = dice.pick(&[Scalar::F32, Scalar::F32, Scalar::F32, Scalar::U32, Scalar::I32]);
    let shape = if dice.one_in(2) { Shape::D2 } else { dice.pick(Shape::ALL) };
    match dialect {
        Dialect::Portable => ImageType {
            shape: if shape.is_multisample() { Shape::D2 } else { shape },
            texel: if texel.is_float() { Scalar::U32 } else { texel },
        },
        _ => ImageType { shape, texel },
    }
}
