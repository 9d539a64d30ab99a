//! The lowering passes of lanesim.
