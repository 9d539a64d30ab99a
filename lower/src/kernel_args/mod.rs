//! Lays out a kernel's thread payload, and turns each argument and work-item query into a read of it.
//!
//! ```text
//! %s = load @s                    %s = read_payload 176, 176, 272 : f32
//! %ids = builtin local_id    =>   %x = read_payload_lanes 32 : u16 ...
//! ```
//!
//! `collect` lists what the payload must hold, `place` gives each entry its offsets at one SIMD width, and
//! `rewrite` emits the reads. A read has an offset for each width, so one result serves them all. The runtime
//! is told only the cross-thread offsets.

mod collect;
mod place;
mod rewrite;

use lanesim_ir::kernel::{ArgKind, Order, Payload, Platform};
use lanesim_ir::{Device, Program, Stage, keywords};

pub use collect::Entry;
pub use place::{Layout, Placed};

use crate::catalog::{Built, Given};
use crate::{FlawInfo, Pass, PassInfo};

keywords! {
    /// A mistake that [`KernelArgs`] can be told to make.
    pub enum KernelArgsFlaw "flaw" {
        LostAlignment "lost-alignment", StraddledRegister "straddled-register",
        LocalIdStride "local-id-stride", NoDummyRegister "no-dummy-register",
        SyncBufferCounted "sync-buffer-counted", NoGlobalOffset "no-global-offset",
    }
}

const fn flaw(flaw: KernelArgsFlaw, summary: &'static str) -> FlawInfo {
    FlawInfo { name: flaw.name(), summary }
}

pub(crate) const INFO: PassInfo = PassInfo {
    name: "kernel-args",
    summary: "Turns a kernel's arguments and work-item queries into reads of its thread payload.",
    options: &[
        ("platform", "`bdw`, `skl` (the default), `xehp`, `dg2` or `pvc`"),
        ("order", "`indirect` (the default), `curbe` or `independent`"),
        ("simd", "the SIMD widths to compile for, joined by `+`; by default all that the platform has"),
    ],
    flaws: &[
        flaw(KernelArgsFlaw::LostAlignment, "cross-thread data is aligned to 4 bytes, whatever its type"),
        flaw(KernelArgsFlaw::StraddledRegister, "an entry may start in one register and end in the next"),
        flaw(
            KernelArgsFlaw::LocalIdStride,
            "the local ids of y and z are read as if those before them were not padded to whole registers",
        ),
        flaw(KernelArgsFlaw::NoDummyRegister, "a kernel with no per-thread data gets no dummy register"),
        flaw(
            KernelArgsFlaw::SyncBufferCounted,
            "the sync buffer and the ray-tracing globals count as per-thread data, so the dummy register is lost",
        ),
        flaw(KernelArgsFlaw::NoGlobalOffset, "the global id leaves out the global offset"),
    ],
    build,
};

/// The `kernel-args` pass. The default is for Skylake, in the indirect order, at SIMD 8, 16 and 32.
#[derive(Clone, Debug)]
pub struct KernelArgs {
    platform: Platform,
    order: Order,
    widths: Vec<u32>,
    /// The mistake to make.
    pub flaw: Option<KernelArgsFlaw>,
}

impl Default for KernelArgs {
    fn default() -> Self {
        let platform = Platform::Skylake;
        Self { platform, order: Order::Indirect, widths: platform.widths().to_vec(), flaw: None }
    }
}

impl KernelArgs {
    /// The pass for one platform. With no `widths`, it compiles for all that the platform has.
    pub fn new(platform: Platform, order: Order, widths: &[u32]) -> Result<Self, String> {
        let mut widths = if widths.is_empty() { platform.widths() } else { widths }.to_vec();
        widths.sort_unstable();
        widths.dedup();
        platform.accepts(order, &widths)?;
        Ok(Self { platform, order, widths, flaw: None })
    }

    /// The payload of a verified kernel at each SIMD width, narrowest first.
    pub fn layouts(&self, program: &Program) -> Vec<Layout> {
        let entries = collect::entries(self, program);
        self.widths.iter().map(|&width| place::place(self, &entries, width)).collect()
    }

    fn has_flaw(&self, flaw: KernelArgsFlaw) -> bool {
        self.flaw == Some(flaw)
    }

    /// What the runtime is told. Every layout has the same entries.
    fn table(&self, layouts: &[Layout]) -> Payload {
        let entries = layouts[0].entries.iter().enumerate().filter(|(_, placed)| placed.offset.is_some());
        let offsets =
            |index: usize| layouts.iter().filter_map(|layout| layout.entries[index].offset).collect();
        Payload {
            platform: self.platform,
            order: self.order,
            widths: self.widths.clone(),
            local_ids: layouts[0].entries.iter().any(|placed| placed.entry.kind == ArgKind::LocalIds),
            gap: layouts.iter().map(|layout| layout.gap).collect(),
            items: entries.map(|(index, placed)| (placed.entry.item, offsets(index))).collect(),
        }
    }
}

fn build(given: &Given<'_>, flaw: Option<&str>) -> Built {
    let KernelArgs { mut platform, mut order, .. } = KernelArgs::default();
    let mut widths = Vec::new();
    for &(key, value) in given {
        match key {
            "platform" => platform = value.parse()?,
            "order" => order = value.parse()?,
            _ => {
                let parsed = value.split('+').map(|width| width.trim().parse()).collect::<Result<_, _>>();
                widths = parsed.map_err(|_| format!("`simd` is widths such as 8+16, not `{value}`"))?;
            }
        }
    }
    let flaw = flaw.map(str::parse).transpose()?;
    Ok(Box::new(KernelArgs { flaw, ..KernelArgs::new(platform, order, &widths)? }))
}

impl Pass for KernelArgs {
    fn name(&self) -> &str {
        INFO.name
    }

    fn run(&self, program: &mut Program, _: &Device) {
        if program.stage != Stage::Kernel || program.kernel.payload.is_some() {
            return;
        }
        let layouts = self.layouts(program);
        if rewrite::rewrite(self, program, &layouts) {
            program.kernel.payload = Some(self.table(&layouts));
        }
    }

    fn target(&self, device: &Device) -> Device {
        Device { payload_only: true, ..device.clone() }
    }
}
