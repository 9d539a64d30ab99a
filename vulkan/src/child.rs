//! The child's side: opens a device, then runs jobs until the parent goes.

use std::process::exit;
use std::sync::mpsc;

use serde::Serialize;

use crate::gpu::Gpu;
use crate::{Error, wire};

/// The one argument that a [`Driver`](crate::Driver) starts its child with.
pub const SERVE_ARGUMENT: &str = "serve-driver";

fn answer(reply: Result<impl Serialize, Error>) {
    if wire::send(&mut std::io::stdout().lock(), &wire::encode(&reply)).is_err() {
        exit(0);
    }
}

/// Serves a [`Driver`](crate::Driver) over standard input and output, and ends the process when that is gone.
pub fn serve() -> ! {
    // A thread of its own sees the parent go even while the driver hangs, so no orphan spins on.
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        while wire::receive(&mut std::io::stdin().lock()).is_ok_and(|request| sender.send(request).is_ok()) {}
        exit(0);
    });
    let garbled =
        |why: postcard::Error| Error::Setup(format!("the driver's process got a bad request: {why}"));
    let name = requests.recv().unwrap_or_default();
    let gpu = postcard::from_bytes(&name).map_err(garbled).and_then(Gpu::open);
    answer(gpu.as_ref().map(|gpu| &gpu.info).map_err(Error::clone));
    if let Ok(gpu) = gpu {
        for request in requests {
            answer(postcard::from_bytes(&request).map_err(garbled).and_then(|job| gpu.run(&job)));
        }
    }
    exit(0)
}
