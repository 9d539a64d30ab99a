//! Limits on files, random inputs and trials. Each is far above what real shaders need.

/// Bytes in a program, a scenario, a script or a device.
pub const SOURCE_BYTES: u64 = 64 << 20;
/// Bytes in a file of data.
pub const DATA_BYTES: u64 = lanesim_sim::limits::BUFFER_BYTES as u64;
/// Bytes of random inputs for a single run.
pub const RUN_BYTES: u64 = 1 << 30;
/// Bytes of random inputs for a trial, and of an Amber script's buffers. Several copies are held at once.
pub const TRIAL_BYTES: u64 = 128 << 20;
/// The step limit of an original in a trial, which has about a quarter of a batch's lanes.
pub const TRIAL_STEPS: u64 = lanesim_sim::limits::STEPS / 4;
