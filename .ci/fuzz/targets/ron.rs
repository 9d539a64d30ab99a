#![no_main]

use lanesim::scenario::{Scenario, replay};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mut scenario) = Scenario::load(&lanesim_readers_fuzz::file("fuzzed.ron", bytes)) {
        scenario.options.trials = Some(1);
        scenario.options.subgroup_sizes.truncate(1);
        _ = replay(&scenario, bytes.len().is_multiple_of(2));
    }
});
