#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = lanesim::spirv::spec_ids(bytes);
    _ = lanesim::vulkan::Module::new(bytes, &Default::default());
    if let Ok(program) = lanesim::spirv::import(bytes, &Default::default()) {
        lanesim_readers_fuzz::exercise(&program, bytes.iter().map(|&byte| usize::from(byte)).sum());
    }
});
