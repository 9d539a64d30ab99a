//! Input past each limit is refused or stopped, with its cause, in 2 GB of address space.

#![cfg(unix)]

mod common;

use common::{Folder, SHADER};

const BUFFER: &str = "buffer @out : u32[] binding 0\n";
const TEXTURED: &[u8] = b"buffer @out : f32x4[] binding 0
texture @t : 2d f32 binding 1
sampler @s binding 2
compute(64) fn main() {
  %ids = builtin global_id
  %id = extract %ids, 0
  %texel = sample @t, @s, (0.5, 0.5), lod: 0.0
  store @out[%id], %texel
}";

#[track_caller]
fn assert_ends(folder: &Folder, line: &str, status: i32, cause: &str) {
    let output = folder.shell(&format!("ulimit -v 2000000; lanesim -j2 {line}"));
    let said: String = [output.out, output.err].concat().chars().take(2000).collect();
    assert!(output.status == status && said.contains(cause), "{line}: {}\n{said}", output.status);
}

#[track_caller]
fn assert_refused(name: &str, contents: impl AsRef<[u8]>, cause: &str) {
    let folder = Folder::with(&[(name, contents.as_ref()), ("textured.lane", TEXTURED)]);
    let command = if name.ends_with(".ron") || name.ends_with(".amber") { "replay" } else { "run" };
    assert_ends(&folder, &format!("{command} {name}"), 2, cause);
}

/// A compute shader whose `main`, with id 1, has these instructions after its first label. Id 5 is `true`.
fn module(body: impl IntoIterator<Item = Vec<u32>>) -> Vec<u8> {
    let main = u32::from_le_bytes(*b"main");
    let head: [&[u32]; 10] = [
        &[17, 1],
        &[14, 0, 1],
        &[15, 5, 1, main, 0],
        &[16, 1, 17, 1, 1, 1],
        &[19, 2],
        &[33, 3, 2],
        &[20, 4],
        &[41, 4, 5],
        &[54, 2, 1, 0, 3],
        &[248, 6],
    ];
    let mut words = vec![0x0723_0203, 0x0001_0000, 0, 1 << 20, 0];
    for mut inst in head.map(<[u32]>::to_vec).into_iter().chain(body).chain([vec![253], vec![56]]) {
        inst[0] |= (inst.len() as u32) << 16;
        words.extend(inst);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

#[test]
fn nesting() {
    const DEPTH: usize = 100_000;
    let ifs = "if true {\n".repeat(DEPTH) + &"}\n".repeat(DEPTH);
    assert_refused("a.lane", format!("compute(1) fn main() {{\n{ifs}}}"), "nest more than 256 deep");

    let labels = (10..).step_by(2).take(DEPTH).collect::<Vec<u32>>();
    let open = labels.iter().flat_map(|&at| [vec![247, at, 0], vec![250, 5, at + 1, at], vec![248, at + 1]]);
    let close = labels.iter().rev().flat_map(|&at| [vec![249, at], vec![248, at]]);
    assert_refused("a.spv", module(open.chain(close)), "nests this deep");

    let elements = "Elements(items: [".repeat(DEPTH) + &"])".repeat(DEPTH);
    assert_refused("a.ron", format!("(version: 1, inputs: {{\"t\": {elements}}})"), "nest too deeply");
}

#[test]
#[cfg(feature = "wgsl")]
fn chains_in_wgsl() {
    let source = |body: String| {
        let buffer = "@group(0) @binding(0) var<storage, read_write> out: array<u32, 2>;";
        format!("{buffer}\n@compute @workgroup_size(1) fn main() {{ let x = out[1];\n{body} }}")
    };
    let sum = |terms| source(format!("out[0] = x{};", " + x".repeat(terms)));
    assert_refused("a.wgsl", sum(100_000), "over 4096 operators or `else if`s, at line 3");
    assert_refused(
        "a.wgsl",
        source(format!("if x == 0 {{}}{}", " else if x == 1 {}".repeat(100_000))),
        "over 4096",
    );
    assert_refused("a.wgsl", source("if true {".repeat(100_000) + &"}".repeat(100_000)), "nesting");
    let long = sum(4000) + &"// ----------\n/* ** */".repeat(1000);
    assert_ends(&Folder::with(&[("a.wgsl", long.as_bytes())]), "run a.wgsl", 0, "ok");
}

#[test]
fn calls() {
    assert_refused("a.lane", "fn f() { call f() }\ncompute(1) fn main() { call f() }", "recur");
    assert_refused("a.spv", module([vec![57, 2, 7, 1]]), "recur");
    let chain = |depth: usize, calls: usize| {
        let links = (1..=depth)
            .map(|at| format!("fn f{at}() {{ {} }}\n", format!("call f{}() ", at - 1).repeat(calls)));
        format!("fn f0() {{}}\n{}compute(1) fn main() {{ call f{depth}() }}", links.collect::<String>())
    };
    assert_refused("a.lane", chain(100_000, 1), "256");
    assert_refused("a.lane", chain(60, 2), "over 1000000 instructions");
}

#[test]
fn files() {
    let folder = Folder::with(&[("textured.lane", TEXTURED)]);
    for name in ["a.lane", "a.spv", "a.ron", "a.bin"] {
        std::fs::File::create(folder.0.path().join(name)).unwrap().set_len(3 << 30).unwrap();
    }
    for line in ["lower a.lane", "lower a.spv", "replay a.ron", "run textured.lane --bind 0:0=a.bin"] {
        assert_ends(&folder, line, 2, "such a file has at most");
    }
    std::os::unix::fs::symlink("/dev/zero", folder.0.path().join("endless.lane")).unwrap();
    assert_ends(&folder, "lower endless.lane", 2, "such a file has at most");
}

#[test]
fn an_id_bound_costs_nothing() {
    let mut bytes = std::fs::read(SHADER).unwrap();
    bytes[12..16].fill(0xff);
    assert_ends(&Folder::with(&[("a.spv", &bytes)]), "lower a.spv", 0, "fragment fn main");
}

#[test]
fn resources() {
    let scenario =
        |fields: &str| format!("(version: 1, program: \"textured.lane\", expect: Agree, {fields})");
    let texture = "inputs: {\"t\": Image(size: [65536, 65536], words: [[0]])}";
    assert_refused("a.ron", scenario(texture), "a texture has at most");
    assert_refused("a.ron", scenario("groups: [60000000]"), "random inputs may take");
    assert_refused("a.ron", scenario("groups: [65535, 65535, 65535]"), "4294967296 invocations");
    let store = "compute(1) fn main() { store @out[0][0], 1 }";
    assert_refused("a.lane", format!("buffer @out[64] : u32[200000000] binding 0\n{store}"), "with `@out`");
    let image = "#!amber\nIMAGE a FORMAT R32_UINT DIM_2D WIDTH 65536 HEIGHT 65536\n";
    assert_refused("a.amber", image, "a buffer has 1 to");

    let folder = Folder::with(&[
        ("textured.lane", TEXTURED),
        ("texels.raw", &[0; 16]),
        ("wide.lane", b"buffer @out : u32[250000000] binding 0\ncompute(1) fn main() { store @out[0], 1 }"),
        ("heap.lane", format!("buffer @out[] : u32[1000] binding 0\n{store}").as_bytes()),
    ]);
    assert_ends(&folder, "run textured.lane --texture 0:1=texels.raw:65536x65536", 2, "it has 16 bytes");
    assert_ends(&folder, "lint wide.lane", 2, "random inputs may take");
    assert_ends(&folder, "run heap.lane --bind 0:0[1000000]=texels.raw", 2, "may write resources of at most");
}

#[test]
fn live_values() {
    let values: String = (0..5000).map(|at| format!("%v{at} = add %wide, {at}\n")).collect();
    let stores: String =
        (0..5000).map(|at| format!("%s{at} = reduce add, %v{at}\n%t{at} = reduce or, %v{at}\n")).collect();
    let wide = ["%x"; 16].join(", ");
    let source =
        format!("compute(64) fn main() {{\n%x = builtin lane\n%wide = vec {wide}\n{values}{stores}}}");
    assert_refused("a.lane", source, "words in values at once");
}

#[test]
fn values_that_only_a_trace_keeps_do_not_count() {
    let values: String = (0..5000).map(|at| format!("%v{at} = add %wide, {}\n", at + 1)).collect();
    let unused: String = (0..5000).map(|at| format!("%u{at} = mul %v{at}, 3\n")).collect();
    let start = format!(
        "{BUFFER}compute(4) fn main() {{\n%x = builtin lane\n%wide = vec {}\n",
        ["%x"; 16].join(", ")
    );
    let [a, b] = [1, 2].map(|word| format!("{start}{values}{unused}store @out[%x], {word}\n}}"));
    let folder = Folder::with(&[("a.lane", a.as_bytes()), ("b.lane", b.as_bytes())]);
    assert_ends(&folder, "diff a.lane b.lane --trials 1", 1, "refuted");
}

#[test]
fn endless_loops() {
    let sampling = "%texel = sample @t, @s, (0.5, 0.5), lod: %lod";
    for body in ["", "%old = atomic add, @out[0], 1", &format!("%lod = convert %i : f32\n{sampling}")] {
        let source = format!(
            "{BUFFER}texture @t : 2d f32 binding 1\nsampler @s binding 2
            compute(64) fn main() {{ loop (%i = 0) {{ {body}\n%next = add %i, 1\ncontinue %next }} }}"
        );
        let folder = Folder::with(&[("a.lane", source.as_bytes())]);
        assert_ends(&folder, "run a.lane", 3, "step limit");
        if body.is_empty() {
            assert_ends(&folder, "diff a.lane a.lane", 3, "step limit");
            assert_ends(&folder, "lint a.lane", 3, "step limit");
        }
    }
}
