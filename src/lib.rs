//! lanesim.
