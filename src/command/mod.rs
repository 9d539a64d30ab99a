//! The commands. Each has its `Arguments`, whose `run` gives the exit status.

pub mod check;
pub mod diff;
pub mod explain;
pub mod layout;
pub mod lint;
pub mod lower;
pub mod passes;
pub mod replay;
pub mod run;
