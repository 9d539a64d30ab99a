//! The commands. Each has its `Arguments`, whose `run` gives the exit status.

pub mod check;
pub mod diff;
pub mod explain;
pub mod fuzz;
pub mod layout;
pub mod lint;
pub mod lower;
pub mod passes;
pub mod reduce;
pub mod replay;
pub mod run;
