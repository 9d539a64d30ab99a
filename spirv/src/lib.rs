//! SPIR-V import for lanesim.
