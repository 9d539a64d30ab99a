//! The differential checker and scenarios of lanesim.
