//! Shows one subgroup's run, step by step.
//!
//! A [`Subject`] is what to run. `record` runs it under the engine's observer and keeps a bounded [`trace`], and a
//! [`Story`] gathers the traces of its cases. The terminal table, the web page and the picture are three views of
//! that story: none of them runs anything, and their sentences all come from `narrate`.

mod code;
mod lesson;
mod narrate;
pub mod page;
mod pictures;
mod record;
mod story;
mod subject;
pub mod svg;
pub mod terminal;
mod trace;

use std::path::Path;

use lanesim::{Counterexample, Error};
pub use lesson::lesson;
pub use story::Story;
pub use subject::{Request, Subject};

/// Writes a counterexample's page. `is_lowering` says that its second program came from passes.
pub fn write_counterexample(found: &Counterexample, is_lowering: bool, path: &Path) -> Result<(), Error> {
    let subject = Subject::counterexample(found, is_lowering)?;
    lanesim::write_file(path, page::render(&Story::new(&subject)?).as_bytes())
}
