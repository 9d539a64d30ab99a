//! Where the inputs of a trial come from.
//!
//! The [`Interface`] says what the programs declare, the `Lessons` what voided trials have shown them to need,
//! and the [`Given`] inputs what the user knows better. `draw` makes the rest up from the seed and the trial's
//! number alone, so a trial is the same on any thread.

mod draw;
mod given;
mod indices;
mod interface;
mod lessons;
mod numbers;
mod slice;
mod textures;

pub use draw::pixel_of;
pub(crate) use draw::{Drawer, TILE, Trial, Variety};
pub use given::{Given, Input, Literal};
pub(crate) use given::{Pins, split_key};
pub use indices::IndexInput;
pub use interface::Interface;
pub(crate) use interface::{Declared, Source, Spot, column_key, each_scalar, read_number, resource_key};
pub(crate) use lessons::{Lessons, ignores_inputs};
pub(crate) use numbers::Dice;
pub use numbers::Pattern;
