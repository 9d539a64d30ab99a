#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(program) = lanesim::parse("fuzzed.lane", text) {
        lanesim_readers_fuzz::exercise(&program, text.len());
    }
});
