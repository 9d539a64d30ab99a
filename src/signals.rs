//! Ctrl-C and a scheduler's request to end. Neither leaves part of a file behind.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

static ENDS_ITSELF: AtomicBool = AtomicBool::new(false);
static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the first signal only sets the flag that this gives, so that a command can report what it has.
pub fn stop_flag() -> &'static AtomicBool {
    ENDS_ITSELF.store(true, Relaxed);
    &STOP
}

#[cfg(unix)]
pub fn handle() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
    // Set in the handler itself: Ctrl-C also kills a tool under test, and that must not be seen first, as a crash.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, STOP.clone())?;
    }
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    let watch = move || {
        // Once caught, a file that outgrows its quota is an ordinary error of the write.
        for (earlier, signal) in signals.forever().filter(|&signal| signal != SIGXFSZ).enumerate() {
            if !ENDS_ITSELF.load(Relaxed) || earlier > 0 {
                let _no_writes = lanesim::finish_writing();
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}
