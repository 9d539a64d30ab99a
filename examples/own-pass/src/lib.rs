//! A pass in a crate of its own, and the three ways to test it: on a program, on a known mistake, and by fuzzing.
//!
//! It lowers the vote `all %x` for a target that has only `any`: no lane has `not %x`.

use lanesim::ir::{Builder, InstData, Op, Program, Pure, Role};

/// Rewrites each `all` as `not (any (not x))`.
pub fn lower_all(program: &mut Program) {
    for region in program.all_regions() {
        let (mut builder, insts) = Builder::rebuild(program, region);
        for inst in insts {
            let vote = &builder.program[inst];
            if let (Op::All, Some(condition)) = (vote.op, vote.value(Role::Value)) {
                let dissents = builder.op(Pure::Not, [condition]);
                let any_dissents = builder.op(Op::Any, [dissents]);
                // The old instruction keeps its result, so that its users need no change.
                let results = builder.program[inst].results.clone();
                builder.program[inst] =
                    InstData { results, ..InstData::new(Pure::Not, [any_dissents.into()]) };
            }
            builder.append(inst);
        }
    }
}

#[cfg(test)]
mod tests {
    use lanesim::fuzz::{Campaign, Subject, fuzz};
    use lanesim::{Error, Options, Verdict};

    use super::*;

    /// `lanesim::load` reads a shader from a file instead.
    fn vote() -> Result<Program, Error> {
        let source = "
            buffer @data : u32[] binding 0
            compute(64) fn main() {
              %ids = builtin global_id
              %id = extract %ids, 0
              %x = load @data[%id]
              %is_small = lt %x, 4
              %all_small = all %is_small
              %y = select %all_small, 1, 0
              store @data[%id], %y
            }";
        lanesim::parse("vote.lane", source)
    }

    #[test]
    fn it_is_right_on_a_program() -> Result<(), Error> {
        lanesim::check(&vote()?, &[&lower_all], &Options::default())?.assert_agrees();
        Ok(())
    }

    #[test]
    fn a_vote_that_is_simply_swapped_is_caught() -> Result<(), Error> {
        let swap = |program: &mut Program| {
            for inst in program.all_insts().collect::<Vec<_>>() {
                if program[inst].op == Op::All {
                    program[inst].op = Op::Any;
                }
            }
        };
        assert_eq!(lanesim::check(&vote()?, &[&swap], &Options::default())?.verdict, Verdict::Refuted);
        Ok(())
    }

    #[test]
    fn it_is_right_on_generated_programs() -> Result<(), Error> {
        let campaign = Campaign { programs: Some(1000), time: None, ..Campaign::default() };
        fuzz(Subject::Passes(&[&lower_all]), &campaign)?.assert_agrees();
        Ok(())
    }
}
