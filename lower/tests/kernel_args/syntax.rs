//! Kernels in the text form, before and after the pass.

use lanesim_ir::Device;
use lanesim_lower::{configure, lower};

use crate::parse;

const EVERY_FORM: &str = "\
kernel(8, 2) offset(0, 3) pointers(32) fn main(
  @tile: local i64x16[4],
  @out: global { count: u32, items: f32[] } location 2 count 1,
  @table: constant u32[] emulated,
  @scratch: private u32[2],
  @any: generic u32[],
  @scale: f32x3,
  @options: {
    first_of_several: u8,
    second_of_several: u16[3],
    third_of_several: f64,
  },
  @queue: queue_t,
  @source: read_only image2d_depth_t f32,
  @target: write_only bindless_image3d_t u32 format r32ui bindless,
  @filter: sampler_t,
  @order: implicit image_channel_order of @source,
  @word: implicit runtime_value 3,
) {
  %ids = builtin local_id
  %x = extract %ids, 0
  %second = load @options.second_of_several[%x]
  %size = size @source
  image_store @target, %ids, (1, 2, 3, 4)
}
";

#[test]
fn every_form_of_argument_round_trips() {
    assert_eq!(parse(EVERY_FORM).to_string(), EVERY_FORM);
}

#[test]
fn lowered_kernels_round_trip() {
    let gapped = "kernel(8) fn main(@v: i64x16) { %v = load @v  %ids = builtin local_id }";
    for (text, options, shows) in [
        (EVERY_FORM, "platform=skl", "@options + 4 at ("),
        (EVERY_FORM, "order=curbe,simd=8", "payload skl curbe simd 8 {"),
        (gapped, "platform=dg2", "simd (8, 16, 32) gap (96, 96, 0) {"),
    ] {
        let pass = configure(&[format!("kernel-args:{options}")], None).unwrap().remove(0);
        let (lowered, _) = lower(&parse(text), &Device::VULKAN, &[&*pass]).unwrap().remove(0);
        let printed = lowered.to_string();
        assert!(printed.contains(shows), "{printed}");
        assert_eq!(parse(&printed).to_string(), printed);
    }
}

fn assert_refused(text: &str, why: &str) {
    let error =
        lanesim_ir::text::parse("test.lane", text).err().unwrap_or_else(|| panic!("accepted: {text}"));
    assert!(error.message.contains(why), "{text}: {error}");
}

#[test]
fn bad_signatures_are_refused() {
    for (arguments, why) in [
        ("%n: u32", "an argument, such as"),
        ("@a: u32[4]", "an array cannot be passed by value"),
        ("@s: { a: u32[] }", "fixed size"),
        ("@s: { a: u8[4000000000 stride 1][4000000000] }", "its layout is over"),
        ("@s: { a: u8[5000] }, @t: { a: u8[5000] }", "pass 10000 bytes by value"),
        ("@s: { a: u32, b: u16 at 2 }", "its fields overlap"),
        ("@a: image2_t f32", "did you mean `image2d_t`"),
        ("@a: image_cube_t f32", "unknown type"),
        ("@n: u32 bindless", "only an image or a sampler"),
        ("@n: implicit work_dim", "is not declared"),
        ("@n: implicit value", "is not an implicit argument"),
        ("@n: implicit image_channel_order", "needs `of`"),
        ("@n: u32, @o: implicit buffer_offset of @n", "needs `of`"),
        ("@n: u32, @p: implicit printf_buffer of @n", "describes no parameter"),
        ("@p: implicit printf_buffer, @q: implicit printf_buffer", "declared twice"),
        ("@p: implicit printf_buffer, @n: u32", "parameters come before"),
        ("@v: implicit runtime_value 4000000000", "there are only"),
    ] {
        assert_refused(&format!("kernel(8) fn main({arguments}) {{}}"), why);
    }
    assert_refused("kernel(8) offset(1, 2, 3, 4) fn main() {}", "at most three");
    assert_refused("kernel(8) pointers(16) fn main() {}", "32 or 64");
    assert_refused("compute(8) fn main(@n: u32) {}", "a parameter");
}

#[test]
fn bad_tables_and_reads_are_refused() {
    let table = "payload skl indirect simd (8, 16) {}";
    for (declaration, body, why) in [
        ("", "%x = load @s + 1 : u8", "one field at a time"),
        ("", "%x = load @s.b : f32", "one field at a time"),
        ("", "%x = load @s.b + 1 * 4", "one field at a time"),
        ("", "%x = load @inlined", "has no value to read"),
        ("", "%x = read_payload 32 : u32", "no `payload` table"),
        (table, "%x = read_payload 32, 32, 32 : u32", "one for each of the 2"),
        (table, "%x = read_payload 4294967295 : u32", "does not fit"),
        (table, "%x = read_payload_lanes 32 : u64", "at most 32 bits"),
        (table, "attach @s, u64(0)", "needs a pointer argument"),
        (table, "attach @o, 0", "is a u64"),
        (table, "if true { attach @o, u64(0) }", "outside every construct"),
        ("payload skl indirect simd (16, 8) {}", "", "narrowest first"),
        ("payload skl indirect simd 8 gap 32 {}", "", "no inline data"),
        ("payload skl indirect simd 8 { @s at 32 }", "", "no place of its own"),
        ("payload skl indirect simd 8 { @s + 5 at 32 }", "", "no leaf at byte 5"),
        ("payload skl indirect simd 8 { r0 at 0 }", "", "not cross-thread data"),
        ("payload skl indirect simd 8 { image_width of @o at 0 }", "", "needs `of`"),
    ] {
        let arguments = "@o: global u32[], @s: { a: u8, b: u32 }, @inlined: implicit rt_inlined_data";
        assert_refused(&format!("{declaration} kernel(8) fn main({arguments}) {{ {body} }}"), why);
    }
    assert_refused(&format!("{table} compute(8) fn main() {{}}"), "no payload");
}
