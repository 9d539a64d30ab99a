//! The rules that the real compiler's layouts do not show, with figures worked out from its source.

use std::time::Instant;

use lanesim_ir::Device;
use lanesim_ir::kernel::{Access, AddressSpace, ArgKind, ImageKind, Item, Order, Passed, Platform};
use lanesim_lower::{KernelArgs, Layout, configure, lower};

use crate::parse;

fn layout(platform: Platform, order: Order, text: &str) -> Layout {
    KernelArgs::new(platform, order, &[16]).unwrap().layouts(&parse(text)).remove(0)
}

/// Each entry's kind, with its byte of the register file if it takes space.
fn places(platform: Platform, order: Order, text: &str) -> String {
    let entries = layout(platform, order, text).entries.into_iter().map(|placed| {
        let kind = placed.entry.image.map_or(placed.entry.kind.name(), ImageKind::name);
        if placed.bytes.is_empty() { kind.to_owned() } else { format!("{kind}@{}", placed.bytes.start) }
    });
    entries.collect::<Vec<_>>().join(" ")
}

#[test]
fn parameters_are_classified_by_address_space_and_type_name() {
    use AddressSpace::*;
    for (passed, name, kind) in [
        (Passed::Pointer(Private), "queue_t", ArgKind::DeviceQueue),
        (Passed::StructCopy, "spirv.Queue", ArgKind::DeviceQueue),
        (Passed::StructCopy, "S", ArgKind::Struct),
        (Passed::Pointer(Private), "int*", ArgKind::PrivateBase),
        (Passed::Pointer(Global), "image2d_array_msaa_depth_rw_t", ArgKind::Image),
        (Passed::Pointer(Global), "bindless_image_cube_t", ArgKind::BindlessImage),
        (Passed::Pointer(Global), "image_cube_t", ArgKind::GlobalPointer),
        (Passed::Pointer(Global), "bindless_image2d_ro_t", ArgKind::GlobalPointer),
        (Passed::Pointer(Global), "sampler_t", ArgKind::GlobalPointer),
        (Passed::Pointer(Constant), "sampler_t", ArgKind::Sampler),
        (Passed::Pointer(Constant), "bindless_sampler_t", ArgKind::BindlessSampler),
        (Passed::Pointer(Constant), "image2d_t", ArgKind::ConstantPointer),
        (Passed::Pointer(Local), "float*", ArgKind::LocalPointer),
        (Passed::Pointer(Generic), "image2d_t", ArgKind::Unallocated),
        (Passed::ResourcePointer, "image3d_t", ArgKind::Image),
        (Passed::ResourcePointer, "float*", ArgKind::Unallocated),
        (Passed::SamplerPointer, "", ArgKind::Sampler),
        (Passed::Integer, "sampler_t", ArgKind::Sampler),
        (Passed::Integer, "bindless_sampler_t", ArgKind::Value),
        (Passed::Other, "sampler_t", ArgKind::Value),
    ] {
        assert_eq!(passed.classify(name), kind, "{passed:?} {name}");
    }
}

#[test]
fn only_the_start_of_an_access_qualifier_counts() {
    use Access::*;
    let found = ["read_write", "read_write_x", "readonly", "write_only", "none"].map(Access::of_qualifier);
    assert_eq!(found, [Some(ReadWrite), Some(ReadOnly), Some(ReadOnly), Some(WriteOnly), None]);
}

const MIXED: &str = "kernel(16) fn main(
    @a: read_only image3d_t f32 bindless, @idle: image1d_t f32 bindless, @s: sampler_t, @o: global u32[],
    @buffer: implicit arg_buffer, @stack: implicit rt_stack_id, @mode: implicit vme_subpixel_mode,
    ) { %ids = builtin local_id  %texel = fetch @a, %ids }";

#[test]
fn the_orders_differ_in_where_per_thread_data_and_the_argument_buffer_go() {
    let curbe = "r0@0 header@32 global_pointer@64 vme_subpixel_mode@72 rt_stack_id@96 \
        local_ids@128 local_ids@160 local_ids@192 arg_buffer@224 sampler image1d image3d@232";
    assert_eq!(places(Platform::Skylake, Order::Curbe, MIXED), curbe);
    assert_eq!(places(Platform::Skylake, Order::Independent, MIXED), curbe);
    assert_eq!(
        places(Platform::Skylake, Order::Indirect, MIXED),
        "r0@0 rt_stack_id@32 local_ids@64 local_ids@96 local_ids@128 header@160 global_pointer@192 \
        arg_buffer@200 vme_subpixel_mode@208 sampler image1d image3d@216"
    );
}

#[test]
fn a_3d_image_says_which_coordinates_read_it() {
    let entries = layout(Platform::Skylake, Order::Indirect, MIXED).entries;
    assert_eq!(entries.last().unwrap().entry.coordinates, (false, true));
}

#[test]
fn runtime_values_share_a_block_and_an_unused_buffer_offset_is_dropped() {
    let text = "kernel(16) fn main(@a: global u32[], @b: global u32[],
        @late: implicit runtime_value 9, @early: implicit runtime_value 2,
        @idle: implicit buffer_offset of @a, @offset: implicit buffer_offset of @b,
        ) { %offset = load @offset }";
    assert_eq!(
        places(Platform::Skylake, Order::Indirect, text),
        "r0@0 r1@32 runtime_value@100 runtime_value@72 header@128 global_pointer@160 global_pointer@168 \
        buffer_offset@176"
    );
    let layout = layout(Platform::Skylake, Order::Indirect, text);
    let numbers: Vec<u32> = layout.entries.iter().skip(2).map(|placed| placed.entry.number).collect();
    assert_eq!(numbers, [7, 7, 5, 0, 1, 1]);
    assert_eq!(layout.constant_buffer_bytes, 128);
}

#[test]
fn the_sync_buffer_and_the_ray_tracing_globals_add_nothing_to_the_constant_buffer() {
    let text = "kernel(16) fn main(@sync: implicit sync_buffer, @globals: implicit rt_global_buffer,
        @inlined: implicit rt_inlined_data) {}";
    let expected = "r0@0 header@32 sync_buffer@64 rt_global_buffer@96 rt_inlined_data";
    assert_eq!(places(Platform::Dg2, Order::Indirect, text), expected);
    assert_eq!(layout(Platform::Dg2, Order::Indirect, text).constant_buffer_bytes, 32);
}

#[test]
fn short_pointers_take_four_bytes() {
    let text =
        "kernel(16) pointers(32) fn main(@q: queue_t, @o: global u32[], @p: implicit printf_buffer) {}";
    let expected = "r0@0 r1@32 header@64 global_pointer@96 device_queue@100 printf_buffer@104";
    assert_eq!(places(Platform::Skylake, Order::Indirect, text), expected);
}

#[test]
fn a_leaf_keeps_its_offset_in_the_struct() {
    let layout = layout(Platform::Skylake, Order::Indirect, "kernel(1) fn main(@s: { a: u8x2, b: f64 }) {}");
    let leaves = layout.entries.iter().filter_map(|placed| match placed.entry.item {
        Item::Leaf(_, byte) => Some((byte, placed.offset?)),
        _ => None,
    });
    assert_eq!(leaves.collect::<Vec<_>>(), [(0, 32), (1, 36), (8, 40)]);
}

#[test]
fn options_that_no_platform_has_are_refused() {
    for (options, why) in [
        ("platform=pvc,simd=8", "pvc has SIMD widths [16, 32], not 8"),
        ("platform=dg2,order=curbe", "dg2 has only the indirect order"),
        ("simd=wide", "widths such as 8+16"),
    ] {
        let error = configure(&[format!("kernel-args:{options}")], None).err().unwrap();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_payload_beyond_the_last_register_is_an_error() {
    let program = parse("kernel(1) fn main(@s: { a: u8[2000] }) { %first = load @s.a[0] }");
    let error = lower(&program, &Device::VULKAN, &[&KernelArgs::default()]).unwrap_err();
    assert!(error.why.contains("does not fit in a thread's 128 registers"), "{error}");
}

#[test]
fn time_is_linear_in_the_size_of_the_program() {
    let seconds = |instructions: usize| {
        let group = |n| {
            format!(
                "%g{n} = builtin global_id %i{n} = extract %g{n}, 0 %v{n} = load @v store @o[%i{n}], %v{n}\n"
            )
        };
        let body: String = (0..instructions / 4).map(group).collect();
        let program = parse(&format!("kernel(16) fn main(@o: global u32[], @v: u32) {{ {body} }}"));
        let start = Instant::now();
        lower(&program, &Device::VULKAN, &[&KernelArgs::default()]).unwrap();
        start.elapsed().as_secs_f64()
    };
    let (small, large) = (seconds(10_000), seconds(100_000));
    // Linear time gives 10 and quadratic time 100; the rest is room for a busy machine.
    assert!(large < 40.0 * small, "{small} s for 10,000 instructions, {large} s for 100,000");
}
