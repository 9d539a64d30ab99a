//! What passes between the parent and the child, and how it is framed.
//!
//! The parent sends the device's name and gets an [`Info`](crate::Info); then each [`Job`] gets a [`Reply`].
//! Vulkan's enumerations travel as their numbers.

use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Starts each message. Drivers and layers may print to the same pipe, so whatever comes before it is skipped.
const MARKER: &str = concat!("lanesim ", env!("CARGO_PKG_VERSION"), " message\n");

#[derive(Serialize, Deserialize)]
pub(crate) struct Shader {
    pub words: Vec<u32>,
    pub entry: String,
    pub spec: Vec<(u32, Vec<u8>)>,
    pub capabilities: Vec<u32>,
    pub extensions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub shader: Shader,
    pub workgroup_size: [u32; 3],
    pub workgroup_bytes: u64,
    pub groups: [u32; 3],
    pub subgroup_size: u32,
    pub repeat: u32,
    pub push: Vec<u8>,
    pub slots: Vec<Slot>,
}

/// One binding. Element `i` takes item and sampler `i`, modulo how many there are; with none, it is left unset.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub set: u32,
    pub binding: u32,
    pub kind: i32,
    pub count: u32,
    pub items: Vec<Item>,
    pub samplers: Vec<Sampler>,
    pub is_written: bool,
}

/// A buffer, a texel buffer or an image.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Item {
    pub bytes: Vec<u8>,
    pub format: i32,
    /// The format features that it needs.
    pub features: u32,
    pub image: Option<Image>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Image {
    pub view_type: i32,
    pub layers: u32,
    pub samples: u32,
    /// Each level's first byte and size.
    pub levels: Vec<(u64, [u32; 3])>,
    /// No command copies a multisample image. These shaders fill it from its bytes, and read it back.
    pub copiers: Option<[Shader; 2]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sampler {
    pub state: lanesim_sim::Sampler,
    pub compares: bool,
    pub is_integer: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    /// The bytes of each item of each slot that is written.
    pub written: Vec<Vec<u8>>,
    pub times: Vec<Duration>,
}

pub(crate) fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("every message is plain data")
}

pub(crate) fn send(pipe: &mut impl Write, message: &[u8]) -> io::Result<()> {
    pipe.write_all(&[b"\n", MARKER.as_bytes(), &(message.len() as u64).to_le_bytes()].concat())?;
    pipe.write_all(message)?;
    pipe.flush()
}

pub(crate) fn receive(pipe: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes != MARKER.as_bytes() {
        bytes.clear();
        if pipe.read_until(b'\n', &mut bytes)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut length = [0; 8];
    pipe.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    bytes.clear();
    let is_whole = pipe.take(length).read_to_end(&mut bytes)? as u64 == length;
    if is_whole { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
