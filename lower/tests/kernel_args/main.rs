//! Tests of `kernel-args` that need no engine. What its output does is tested in scenarios/kernel-args.

mod real_compiler;
mod rules;
mod syntax;

use lanesim_ir::Program;

fn parse(text: &str) -> Program {
    lanesim_ir::text::parse("test.lane", text)
        .unwrap_or_else(|why| panic!("{}", why.render("test.lane", text)))
}
