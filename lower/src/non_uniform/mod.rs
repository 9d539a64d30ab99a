//! Wraps each access whose handle may differ between lanes in a *waterfall loop*.
//!
//! ```text
//! %texel = loop {
//!   %first = read_first_invocation %index
//!   %mine = eq %index, %first
//!   if %mine {
//!     %texel = sample @textures[%first], @linear, %uv
//!     break %texel
//!   }
//! }
//! ```
//!
//! Each turn serves the lanes that share the first active lane's handle, so inside the `if` it is uniform. The
//! first lane always matches itself, so the loop ends. `group` decides which accesses share a loop, and
//! `waterfall` builds it.

mod group;
mod waterfall;

use lanesim_ir::{Channels, Device, Divergence, HandleKind, Number, Program, Scalar, Sharing, keywords};

use crate::catalog::{Built, Given};
use crate::{FlawInfo, Pass, PassInfo};

keywords! {
    /// A mistake that [`NonUniform`] can be told to make.
    pub enum NonUniformFlaw "flaw" {
        SharedArray "shared-array", DroppedMark "dropped-mark", NoLoop "no-loop",
        SamplerNotCompared "sampler-not-compared", AccessAfterLoop "access-after-loop",
        BroadcastHoisted "broadcast-hoisted",
    }
}

keywords! {
    /// The shape of the loops that [`NonUniform`] builds.
    pub enum WaterfallForm "form" {
        /// The access is in the block that breaks, which only maximal reconvergence keeps inside the loop.
        Break "break",
        /// The access is on the loop's cycle, and its lanes leave at the start of the next turn.
        DoneFlag "done-flag",
    }
}

const fn flaw(flaw: NonUniformFlaw, summary: &'static str) -> FlawInfo {
    FlawInfo { name: flaw.name(), summary }
}

const fn kind(kind: HandleKind) -> (&'static str, &'static str) {
    (kind.name(), "`on` (the default), `off`, or a mask of the channels to make uniform")
}

pub(crate) const INFO: PassInfo = PassInfo {
    name: "non-uniform",
    summary: "Wraps each access whose handle may differ between lanes in a waterfall loop.",
    options: &[
        ("only", "the kinds of handle to lower, joined by `+`; the others are off"),
        ("form", "`break` (the default), or `done-flag` for a device without maximal reconvergence"),
        kind(HandleKind::UniformBuffer),
        kind(HandleKind::StorageBuffer),
        kind(HandleKind::BufferSize),
        kind(HandleKind::Texture),
        kind(HandleKind::Sampler),
        kind(HandleKind::TexelOffset),
        kind(HandleKind::Image),
    ],
    flaws: &[
        flaw(
            NonUniformFlaw::SharedArray,
            "accesses that share a loop all use the first one's array, as in Mesa 25",
        ),
        flaw(
            NonUniformFlaw::DroppedMark,
            "a texture access loses the marks of handles that were not lowered; with no options, `only=texel-offset`",
        ),
        flaw(NonUniformFlaw::NoLoop, "every lane uses the first lane's handle"),
        flaw(
            NonUniformFlaw::SamplerNotCompared,
            "a lane leaves the loop when its texture matches, whatever its sampler",
        ),
        flaw(
            NonUniformFlaw::AccessAfterLoop,
            "the access comes after the loop, where the handle differs again",
        ),
        flaw(
            NonUniformFlaw::BroadcastHoisted,
            "the first lane is read once, before the loop, so the others never leave",
        ),
    ],
    build,
};

/// The `non-uniform` pass. The default lowers every channel of every kind of handle.
#[derive(Clone, Debug)]
pub struct NonUniform {
    channels: [Channels; HandleKind::ALL.len()],
    /// The shape of its loops.
    pub form: WaterfallForm,
    /// The mistake to make.
    pub flaw: Option<NonUniformFlaw>,
}

impl Default for NonUniform {
    fn default() -> Self {
        Self { channels: [Channels::ALL; HandleKind::ALL.len()], form: WaterfallForm::Break, flaw: None }
    }
}

impl NonUniform {
    /// Sets which channels of one kind of handle it makes uniform. With none, it leaves that kind alone.
    pub fn with(mut self, kind: HandleKind, channels: Channels) -> Self {
        self.channels[kind as usize] = channels;
        self
    }

    fn channels(&self, kind: HandleKind) -> Channels {
        self.channels[kind as usize]
    }

    fn has_flaw(&self, flaw: NonUniformFlaw) -> bool {
        self.flaw == Some(flaw)
    }
}

fn build(given: &Given<'_>, flaw: Option<&str>) -> Built {
    let mut pass = NonUniform { flaw: flaw.map(str::parse).transpose()?, ..NonUniform::default() };
    let (forms, given): (Vec<_>, Vec<_>) = given.iter().copied().partition(|(key, _)| *key == "form");
    for (_, form) in forms {
        pass.form = form.parse()?;
    }
    // This mistake needs a handle that is left alone.
    let needs_options = given.is_empty() && pass.has_flaw(NonUniformFlaw::DroppedMark);
    let given = if needs_options { &[("only", HandleKind::TexelOffset.name())] } else { &given[..] };
    for (_, kinds) in given.iter().filter(|(key, _)| *key == "only") {
        pass.channels.fill(Channels::NONE);
        for kind in kinds.split('+') {
            pass = pass.with(kind.trim().parse()?, Channels::ALL);
        }
    }
    for &(key, value) in given.iter().filter(|(key, _)| *key != "only") {
        let channels = match (value, Number::parse(Scalar::U32, value)) {
            ("on", _) => Channels::ALL,
            ("off", _) => Channels::NONE,
            (_, Ok(mask)) => Channels(mask.bits as u32),
            _ => return Err(format!("`{key}` is `on`, `off` or a mask such as 0b01, not `{value}`")),
        };
        pass = pass.with(key.parse()?, channels);
    }
    Ok(Box::new(pass))
}

impl Pass for NonUniform {
    fn name(&self) -> &str {
        INFO.name
    }

    fn run(&self, program: &mut Program, device: &Device) {
        let (divergence, written) = (Divergence::new(program), program.written_globals());
        let grouper = group::Grouper { pass: self, device, divergence: &divergence, written: &written };
        for region in program.all_regions() {
            let groups = grouper.groups(program, region);
            if !groups.is_empty() {
                waterfall::rebuild(self, device, program, region, &groups);
            }
        }
    }

    fn target(&self, device: &Device) -> Device {
        let mut target = device.clone();
        for &kind in HandleKind::ALL.iter().filter(|&&kind| self.channels(kind) != Channels::NONE) {
            let uniform = Channels(self.channels(kind).0 | device.sharing(kind).uniform_channels(true).0);
            *target.sharing_mut(kind) =
                if uniform == Channels::ALL { Sharing::Uniform } else { Sharing::UniformChannels(uniform) };
        }
        target
    }
}
