//! Moves the output stores of a vertex or tessellation-evaluation program to its end, in slot order.
//!
//! A store goes if every invocation that runs it also reaches the end, and nothing after it reads or writes
//! any of its bits. So the stores that go are disjoint, and may be sorted freely. The position has the last
//! slots of the interface, which puts its store last.

mod footprint;
mod upstream;

use lanesim_ir::{Device, Func, IdMap, Inst, Op, Program, Stage, keywords};
use rustc_hash::FxHashSet;

use crate::catalog::{Built, Given};
use crate::{FlawInfo, Pass, PassInfo};
use footprint::{Half, first_slot, footprint};

keywords! {
    /// A mistake that [`OutputStores`] can be told to make.
    pub enum OutputStoresFlaw "flaw" { FirstComponentOnly "first-component-only", PerComponent "per-component" }
}

pub(crate) const INFO: PassInfo = PassInfo {
    name: "output-stores",
    summary: "Moves the output stores of a vertex or tessellation shader to its end, with the position last.",
    options: &[],
    flaws: &[
        FlawInfo {
            name: OutputStoresFlaw::FirstComponentOnly.name(),
            summary: "Mesa's rule as written: a store is the only writer if none came before it at its first component",
        },
        FlawInfo {
            name: OutputStoresFlaw::PerComponent.name(),
            summary: "Mesa's rule with every component tested, which still moves a vector past a store to its tail",
        },
    ],
    build,
};

/// The `output-stores` pass.
#[derive(Clone, Debug, Default)]
pub struct OutputStores {
    /// The mistake to make.
    pub flaw: Option<OutputStoresFlaw>,
}

fn build(_: &Given<'_>, flaw: Option<&str>) -> Built {
    Ok(Box::new(OutputStores { flaw: flaw.map(str::parse).transpose()? }))
}

impl Pass for OutputStores {
    fn name(&self) -> &str {
        INFO.name
    }

    fn run(&self, program: &mut Program, _: &Device) {
        if !matches!(program.stage, Stage::Vertex | Stage::TessellationEvaluation) {
            return;
        }
        let mut stores = match self.flaw {
            None => last_accesses(program),
            Some(flaw) => upstream::only_writers(program, flaw),
        };
        stores.sort_by_cached_key(|&store| (first_slot(program, store), footprint(program, store).next()));
        let moved: FxHashSet<Inst> = stores.iter().copied().collect();
        let body = program[program.entry].body;
        let insts = &mut program[body].insts;
        let terminator = insts.pop();
        insts.retain(|inst| !moved.contains(inst));
        insts.extend(stores.into_iter().chain(terminator));
    }
}

/// The stores outside all control flow that no access to their bits, and no early return, can follow.
fn last_accesses(program: &Program) -> Vec<Inst> {
    let mut later = Later { program, accessed: FxHashSet::default(), called: IdMap::default() };
    let mut stores = Vec::new();
    for &inst in program[program[program.entry].body].insts.iter().rev() {
        let is_last = || !footprint(program, inst).any(|half| later.accessed.contains(&half));
        if program[inst].op == Op::StoreOutput && is_last() {
            stores.push(inst);
        }
        later.add(inst);
        for nested in program[inst].regions.iter().flat_map(|&region| program.walk(region)) {
            if program[nested].op == Op::Return {
                return stores;
            }
            later.add(nested);
        }
    }
    stores
}

/// What may run after some point of the entry function.
struct Later<'a> {
    program: &'a Program,
    accessed: FxHashSet<Half>,
    /// The functions whose accesses have been added: a second call adds nothing.
    called: IdMap<Func, bool>,
}

impl Later<'_> {
    fn add(&mut self, inst: Inst) {
        let program = self.program;
        self.accessed.extend(footprint(program, inst));
        if let Some(callee) = program[inst].callee()
            && !std::mem::replace(&mut self.called[callee], true)
        {
            program.walk(program[callee].body).for_each(|inst| self.add(inst));
        }
    }
}
