//! What `lint` finds, and what it lets pass.

use lanesim_check::{Options, Verdict, lint, parse};

const COMPUTE: &str = "buffer @x : u32[] readonly binding 0
buffer @y : u32[] binding 1
buffer @tables[4] : u32[4] readonly binding 2
push @params : u32
workgroup @tile : u32[64]
private @scratch : u32[4]
compute(64) fn main() {
  %ids = builtin global_id
  %id = extract %ids, 0
  %local = builtin local_index
  %x = load @x[%id]
  %odd = and %x, 1
  %is_odd = eq %odd, 1
";

const FRAGMENT: &str = "input @uv : f32x2 location 0
output @color : f32x2 location 0
combined @albedo : 2d f32 binding 0
fragment fn main() {
  %uv = input @uv
  %u = extract %uv, 0
  %is_left = lt %u, 0.5
";

/// Each hazard's kind and the operation that it points at.
#[track_caller]
fn assert_finds(start: &str, body: &str, expected: &[(&str, &str)]) {
    let program = parse("test.lane", &format!("{start}{}\n}}", body.replace("; ", "\n"))).unwrap();
    let report = lint(&program, &Options { trials: Some(40), ..Options::default() }).unwrap();
    assert_eq!(
        report.verdict,
        if expected.is_empty() { Verdict::Agree } else { Verdict::Refuted },
        "{report}"
    );
    assert_eq!(report.findings.len(), expected.len(), "{report}");
    for (hazard, (kind, instruction)) in report.findings.iter().zip(expected) {
        assert!(hazard.kind == *kind && hazard.place.instruction.contains(instruction), "{report}");
        assert!(hazard.place.source.is_some() && hazard.lanes.contains("subgroup"), "{report}");
    }
}

#[test]
fn marks() {
    let twice = "%a = load @tables[%x][0]; %b = load @tables[nonuniform misplaced %x][1]; %c = add %a, %b; store @y[%id], %c";
    assert_finds(COMPUTE, twice, &[("missing-mark", "%a = load"), ("misplaced-mark", "%b = load")]);
    assert_finds(COMPUTE, "%a = load @tables[nonuniform %x][%x]; store @y[%id], %a", &[]);
    assert_finds(COMPUTE, "%i = load @params; %a = load @tables[%i][0]; store @y[%id], %a", &[]);
    assert_finds(
        COMPUTE,
        "%i = load @params; %a = load @tables[nonuniform misplaced %i][0]; store @y[%id], %a",
        &[],
    );
}

#[test]
fn races_and_barriers() {
    let exchange = |between: &str| {
        format!(
            "store @tile[%local], %x; {between}; %other = xor %local, 63; %v = load @tile[%other]; store @y[%id], %v"
        )
    };
    assert_finds(COMPUTE, &exchange("memory_barrier"), &[("race", "load @tile")]);
    assert_finds(COMPUTE, &exchange("barrier"), &[]);
    assert_finds(COMPUTE, "if %is_odd {; barrier; }; store @y[%id], %x", &[("barrier", "barrier")]);
}

#[test]
fn inactive_lanes_count_only_if_their_value_is_used() {
    assert_finds(
        COMPUTE,
        "if %is_odd {; %v = shuffle_xor %x, 1; %w = add %v, 1; store @y[%id], %w; }",
        &[("inactive-lane", "shuffle_xor")],
    );
    assert_finds(
        COMPUTE,
        "%v = shuffle_up %x, 1; %lane = builtin lane; %has = gt %lane, 0; %w = select %has, %v, 0; store @y[%id], %w",
        &[],
    );
}

#[test]
fn undefined_values() {
    assert_finds(
        COMPUTE,
        "store @scratch[0], %x; %v = load @scratch[%odd]; store @y[%id], %v",
        &[("undefined-value", "load @scratch")],
    );
    assert_finds(
        COMPUTE,
        "%v = load @tile[%local]; %big = gt %v, 3; if %big {; store @y[%id], 1; }",
        &[("undefined-value", "load @tile")],
    );
    assert_finds(COMPUTE, "%v = shl %id, %x; store @y[%id], %v", &[("undefined-value", "shl")]);
    assert_finds(
        FRAGMENT,
        "if %is_left {; store_output @color, %uv; }",
        &[("unwritten-output", "store_output")],
    );
}

#[test]
fn what_only_random_input_causes_is_no_hazard() {
    assert_finds(COMPUTE, "%v = div %id, %x; %w = load @x[%x]; %sum = add %v, %w; store @y[%id], %sum", &[]);
    assert_finds(FRAGMENT, "%root = sqrt %uv; store_output @color, %root", &[]);
    assert_finds(
        COMPUTE,
        "%v = load @tables[0][%local]; store @y[%id], %v",
        &[("index-range", "load @tables")],
    );
}

#[test]
fn split_quads() {
    let branch = |inside: &str| {
        format!("%c = if %is_left {{; {inside}; yield %d; }} else {{; yield %uv; }}; store_output @color, %c")
    };
    assert_finds(FRAGMENT, &branch("%d = ddx %uv"), &[("split-quad", "ddx")]);
    assert_finds(
        FRAGMENT,
        &branch("%t = sample @albedo, %uv; %d = extract %t, 0, 1"),
        &[("split-quad", "sample")],
    );
    assert_finds(FRAGMENT, &branch("%t = sample @albedo, %uv, lod: 0.0; %d = extract %t, 0, 1"), &[]);
}

#[test]
fn early_reconvergence() {
    let waterfall = |access: &str| {
        format!(
            "%i = and %x, 3; %v = loop {{; %first = read_first_invocation %i; %mine = eq %i, %first; \
             if %mine {{; %v = {access}; break %v; }}; }}; store @y[%id], %v"
        )
    };
    let unmarked = waterfall("load @tables[%first][0]");
    assert_finds(COMPUTE, &unmarked, &[("early-reconvergence", "load @tables")]);
    assert_finds(COMPUTE, &waterfall("reduce add, %x"), &[("early-reconvergence", "reduce")]);
    assert_finds(&COMPUTE.replace("fn main", "maximal_reconvergence fn main"), &unmarked, &[]);
    assert_finds(COMPUTE, &waterfall("load @tables[nonuniform %first][0]"), &[]);
    // This one is on the way out too, but gives the same with any lanes.
    assert_finds(COMPUTE, &waterfall("reduce max, 7"), &[]);
}

#[test]
fn helper_participation() {
    let sum = "%sum = reduce add, %uv; store_output @color, %sum";
    assert_finds(FRAGMENT, sum, &[("helper-participation", "reduce")]);
    assert_finds(&FRAGMENT.replace("fn main", "maximal_reconvergence fn main"), sum, &[]);
    let live_only = "%helper = builtin helper; %own = select %helper, 0, 1; %count = reduce add, %own; \
                     %f = convert %count : f32; %v = mul %uv, %f; store_output @color, %v";
    assert_finds(FRAGMENT, live_only, &[]);
}

#[test]
fn part_of_an_output_that_is_only_stored_back_is_just_unwritten() {
    let start = "%old = load_output @color; %kept = extract %old, 1";
    assert_finds(FRAGMENT, &format!("{start}; %new = vec %u, %kept; store_output @color, %new"), &[]);
    assert_finds(
        FRAGMENT,
        &format!("{start}; %sum = add %kept, %u; %new = vec %u, %sum; store_output @color, %new"),
        &[("undefined-value", "load_output")],
    );
}

#[test]
fn a_helper_may_branch_on_its_atomic() {
    let start = format!("buffer @count : u32 binding 1\nbuffer @list : f32[] binding 2\n{FRAGMENT}");
    let append = "%at = atomic add, @count, 1; %fits = lt %at, 64; if %fits {; store @list[%at], %u; }";
    assert_finds(&start, append, &[]);
}
