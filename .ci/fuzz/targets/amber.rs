#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = lanesim::amber::replay(&lanesim_readers_fuzz::file("fuzzed.amber", bytes), &[8], None);
});
