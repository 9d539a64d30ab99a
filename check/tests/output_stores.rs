//! `output-stores` on whole families of programs.

use lanesim_check::{Options, Verdict, check, parse};
use lanesim_lower::{OutputStores, OutputStoresFlaw};

/// Whether the pass changed a program with these statements, and the verdict.
fn judge(declarations: &str, statements: &[&str], flaw: Option<OutputStoresFlaw>) -> (bool, Verdict) {
    let text = format!("{declarations}\nvertex fn main() {{\n{}\n}}", statements.join("\n"));
    let program = parse("stores.lane", &text).unwrap();
    let options = Options { trials: Some(6), ..Options::default() };
    let report = check(&program, &[&OutputStores { flaw }], &options).unwrap();
    (report.changed == Some(true), report.verdict)
}

/// The ten stores of one value to a run of a location's components.
fn contiguous_stores(value: &str) -> Vec<String> {
    let runs = (0..4).flat_map(|first| (1..=4 - first).map(move |count| (first, count)));
    let store = |(first, count): (usize, usize)| {
        let vector =
            if count == 1 { value.to_owned() } else { format!("({})", vec![value; count].join(", ")) };
        format!("store_output @o, {vector}, component: {first}")
    };
    runs.map(store).collect()
}

/// How many of the 100 pairs of contiguous stores agree, and how many are refuted.
fn tally_pairs(flaw: Option<OutputStoresFlaw>) -> [usize; 2] {
    let mut verdicts = Vec::new();
    for first in contiguous_stores("1.0") {
        for second in contiguous_stores("2.0") {
            verdicts.push(judge("output @o : f32x4 location 0", &[&first, &second], flaw).1);
        }
    }
    [Verdict::Agree, Verdict::Refuted].map(|kind| verdicts.iter().filter(|&&found| found == kind).count())
}

#[test]
fn the_pass_is_right_on_every_pair_of_stores() {
    assert_eq!(tally_pairs(None), [100, 0]);
}

#[test]
fn testing_the_first_component_only_fails_on_40_pairs() {
    assert_eq!(tally_pairs(Some(OutputStoresFlaw::FirstComponentOnly)), [60, 40]);
}

#[test]
fn testing_each_component_still_fails_on_20_pairs() {
    assert_eq!(tally_pairs(Some(OutputStoresFlaw::PerComponent)), [80, 20]);
}

#[test]
fn the_pass_is_right_on_every_pair_of_hazards() {
    const DECLARATIONS: &str = "
        input @k : u32 location 0
        output @array[2] : u32x2 location 0
        output @wide : u64 location 1
        output @narrow : u16x2 location 0
        output @copy : u32x2 location 2
        output @position : f32x4 builtin position
        fn spill() {
          store_output @array[1], (1, 2)
          return
        }";
    const START: &str = "
        store_output @position, (0.0, 0.0, 0.0, 1.0)
        store_output @array[0], (3, 4)
        store_output @array[1], (5, 6)
        %k = input @k
        %i = and %k, 1
        %is_even = eq %i, 0";
    let hazards = [
        "store_output @array[%i], (7, 8)",
        "store_output @array[1], 9, component: 1",
        "store_output @array[0], (10, 11), mask: 0b10",
        "store_output @wide, 12",
        "store_output @narrow, (13, 14)",
        "store_output @narrow, 15, component: 1, high: 1",
        "%old = load_output @array[%i]\nstore_output @copy, %old",
        "if %is_even {\nstore_output @array[1], (16, 17)\n}",
        "if %is_even {\nreturn\n}",
        "call spill()",
    ];
    for first in hazards {
        for second in hazards.into_iter().filter(|&second| second != first) {
            let (changed, verdict) = judge(DECLARATIONS, &[START, first, second], None);
            assert_eq!(verdict, Verdict::Agree, "{first}\n{second}");
            assert!(changed || [first, second].concat().contains("return"), "{first}\n{second}");
        }
    }
}
