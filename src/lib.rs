//! lanesim runs a shader before and after a compiler pass, lane by lane, and shows the smallest input on which
//! they differ.
//!
//! A pass is anything that rewrites a [`Program`](ir::Program). This checks one that turns `x * 2` into `x + x`:
//!
//! ```
//! use lanesim::ir::{Op, Program, Pure};
//!
//! let program = lanesim::parse("double.lane", "
//!     buffer @data : u32[] binding 0
//!     compute(64) fn main() {
//!       %ids = builtin global_id
//!       %id = extract %ids, 0
//!       %x = load @data[%id]
//!       %doubled = mul %x, 2
//!       store @data[%id], %doubled
//!     }")?;
//! let strength_reduce = |program: &mut Program| {
//!     let two = program.constant(2u32).into();
//!     for inst in program.all_insts().collect::<Vec<_>>() {
//!         let data = &mut program[inst];
//!         if data.op == Op::Pure(Pure::Mul) && data.operands[1] == two {
//!             (data.op, data.operands[1]) = (Pure::Add.into(), data.operands[0].clone());
//!         }
//!     }
//! };
//! lanesim::check(&program, &[&strength_reduce], &Default::default())?.assert_agrees();
//! # Ok::<(), lanesim::Error>(())
//! ```

pub use lanesim_check::*;
pub use lanesim_ir as ir;
pub use lanesim_lower::{self as lower, Pass};
pub use lanesim_sim as sim;
pub use lanesim_spirv as spirv;
pub use lanesim_vulkan as vulkan;
