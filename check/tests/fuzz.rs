//! The generator, the campaign and the reducer.

use std::collections::BTreeSet;

use lanesim_check::fuzz::{Campaign, Subject, Summary, fuzz};
use lanesim_check::generate::{Dialect, Theme, generate};
use lanesim_check::scenario::{self, Origin, Scenario};
use lanesim_check::{Options, Verdict};
use lanesim_ir::{Op, Program, Pure};
use lanesim_lower::{CATALOG, configure};

fn campaign(passes: &[&str], flaw: Option<&str>, campaign: &Campaign) -> Summary {
    let passes = configure(&passes.iter().map(|&name| name.to_owned()).collect::<Vec<_>>(), flaw).unwrap();
    fuzz(Subject::Passes(&passes.iter().map(Box::as_ref).collect::<Vec<_>>()), campaign).unwrap()
}

fn of(programs: u64) -> Campaign {
    Campaign { programs: Some(programs), ..Campaign::default() }
}

#[test]
fn programs_use_every_operation_that_a_source_can_have() {
    let programs = (0..6000).map(|number| {
        generate(Theme::ALL[number % Theme::ALL.len()], Dialect::Full, 0, number as u64).program
    });
    let used: BTreeSet<&str> = programs
        .flat_map(|program| program.all_insts().map(|inst| program[inst].op.name()).collect::<Vec<_>>())
        .collect();
    let unused: Vec<Op> = Op::all().filter(|op| !used.contains(op.name())).collect();
    assert_eq!(unused, [Op::ReadPayload, Op::ReadPayloadLanes, Op::Attach], "only `kernel-args` makes these");
}

#[test]
fn each_pass_survives_and_changes_most_programs() {
    for pass in CATALOG {
        let summary = campaign(&[pass.name], None, &of(400));
        summary.assert_agrees();
        assert!(summary.changed >= 200 && summary.voided == 0, "{}: {summary}", pass.name);
    }
}

#[test]
fn each_flaw_is_found_reduced_and_saved() {
    let folder = tempfile::tempdir().unwrap();
    for (pass, flaw) in CATALOG.iter().flat_map(|pass| pass.flaws.iter().map(|flaw| (pass.name, flaw.name))) {
        let summary = campaign(&[pass], Some(flaw), &of(20_000));
        let found = summary.findings.first().unwrap_or_else(|| panic!("{flaw}: {summary}"));
        assert!(found.instructions <= if pass == "gate-samples" { 40 } else { 20 }, "{flaw}: {found}");
        let path = folder.path().join("found.ron");
        std::fs::write(&path, scenario::save_found(found, Origin::Passes(&[pass.to_owned()], Some(flaw))))
            .unwrap();
        let replay = scenario::replay(&Scenario::load(&path).unwrap(), false).unwrap();
        assert_eq!(replay.failures, [""; 0], "{flaw}");
    }
}

#[test]
fn shards_add_up_to_the_whole() {
    let run = |shard| campaign(&["non-uniform"], None, &Campaign { shard, ..of(50) });
    let totals = |parts: &[Summary]| {
        parts
            .iter()
            .fold((0, 0, 0), |(a, b, c), part| (a + part.programs, b + part.generated, c + part.compared))
    };
    assert_eq!(totals(&[(0, 3), (1, 3), (2, 3)].map(run)), totals(&[run((0, 1))]));
}

#[test]
fn findings_of_a_pass_of_your_own_are_grouped() {
    let min_for_max = |program: &mut Program| {
        for inst in program.all_insts().collect::<Vec<_>>() {
            if program[inst].op == Pure::Max.into() {
                program[inst].op = Pure::Min.into();
            }
        }
    };
    let options = Options { subgroup_sizes: vec![8], ..Options::default() };
    let summary =
        fuzz(Subject::Passes(&[&min_for_max]), &Campaign { keep_going: true, options, ..of(500) }).unwrap();
    let count: u64 = summary.findings.iter().map(|found| found.count).sum();
    assert!(count > 2 * summary.findings.len() as u64, "{count} in {} groups", summary.findings.len());
    assert!(summary.findings.iter().all(|found| found.program.to_string().contains("max ")));
}

#[test]
fn a_pass_that_does_nothing_proves_nothing() {
    assert_eq!(
        fuzz(Subject::Passes(&[&|_: &mut Program| {}]), &of(20)).unwrap().verdict,
        Verdict::Inconclusive
    );
}
