//! The lane-accurate engine of lanesim.
