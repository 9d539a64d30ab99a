//! What valid modules become.

use lanesim_ir::Op;
use lanesim_spirv::{Options, import, spec_ids};

use crate::{MODULES, entry, module, program, spec};

#[test]
fn modules_import_as_recorded() {
    for name in MODULES {
        insta::assert_snapshot!(name, program(name));
    }
}

#[test]
fn byte_order_does_not_matter() {
    let mut swapped = module("images.frag");
    swapped.chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(
        import(&swapped, &Options::default()).unwrap().to_string(),
        program("images.frag").to_string()
    );
}

#[test]
fn instructions_know_their_source_lines() {
    let program = program("flow.comp");
    let ballot = program.all_insts().find(|&inst| program[inst].op == Op::Ballot).unwrap();
    let text = "lanes = subgroupBallotBitCount(subgroupBallot(true));";
    assert_eq!(program.source_of(ballot), Some(("flow.comp", 19, Some(text))));
}

#[test]
fn specialisation_reaches_sizes_lengths_and_branches() {
    let bytes = module("memory.comp");
    assert_eq!(spec_ids(&bytes), [0, 1, 2]);
    let program = import(&bytes, &spec(&[(0, "64"), (1, "6"), (2, "true"), (99, "not used")])).unwrap();
    assert_eq!(program.workgroup_size, [64, 1, 1]);
    let listing = program.to_string();
    assert!(listing.contains("lights.radius: f32[7 ") && listing.contains("if true"), "{listing}");

    let error = import(&bytes, &spec(&[(1, "1.5")])).unwrap_err();
    assert_eq!(error.to_string(), "specialisation constant 1: `1.5` is not a value of type i32");
}

#[test]
fn an_entry_point_has_only_its_own_modes_and_resources() {
    let other = import(&module("unusual"), &entry("other")).unwrap();
    assert_eq!((other.workgroup_size, other.globals.len()), ([2, 2, 1], 0));

    let error = import(&module("unusual"), &entry("third")).unwrap_err();
    assert_eq!(error.to_string(), "there is no entry point `third`, only `main`, `other`");
}
