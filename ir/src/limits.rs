//! Limits on a program's size, which the verifier enforces. Each is far above what real shaders need.

/// How deeply regions nest, counted through calls. Recursive walks rely on this bound.
pub const NESTING: usize = 256;
/// Instructions, with every call replaced by its callee.
pub const INSTRUCTIONS: u64 = 1_000_000;
/// Tokens in the text form.
pub const TOKENS: usize = 8_000_000;
/// Invocations in a workgroup.
pub const WORKGROUP_SIZE: u64 = 1024;
/// Bytes of workgroup memory.
pub const WORKGROUP_BYTES: u64 = 256 << 10;
/// Bytes of private memory for each invocation.
pub const PRIVATE_BYTES: u64 = 64 << 10;
/// Bytes in the fixed part of a buffer's layout.
pub const BUFFER_BYTES: u64 = 1 << 30;
/// Descriptors in one array.
pub const DESCRIPTORS: u64 = 1 << 20;
/// Input or output locations.
pub const LOCATIONS: u32 = 128;
/// Components in a vector.
pub const VECTOR_WIDTH: usize = 16;
