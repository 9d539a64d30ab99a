//! Variables as SSA values, and the places where paths meet.
//!
//! Variables are updated in place, with a journal. A path that leaves for a [`Join`] records what changed
//! since the construct began, and its region stays without a terminator. When every path has arrived, the
//! scalars that differ between them get receivers, and only then are the jumps emitted. A value that all
//! paths agree on dominates the join, and is left for `close_regions`.

use std::collections::{BTreeMap, BTreeSet};

use lanesim_ir::{Region, SourceLine, Target, Value};
use rustc_hash::FxHashMap;

use super::Importer;
use super::emit::Parts;
use super::object::{Data, Object};
use crate::binary::Id;
use crate::error::Result;

/// What recording one variable on one path costs.
const CHANGE_COST: usize = 4;

/// What the variables that are held in SSA values hold now.
#[derive(Default)]
pub struct Variables {
    current: FxHashMap<Id, Object>,
    /// Each write, with what was there before.
    journal: Vec<(Id, Option<Object>)>,
}

/// A moment in the journal.
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

impl Variables {
    pub fn get(&self, variable: Id) -> Option<&Object> {
        self.current.get(&variable)
    }

    pub fn set(&mut self, variable: Id, object: Object) {
        self.journal.push((variable, self.current.insert(variable, object)));
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.journal.len())
    }

    pub fn roll_back(&mut self, to: Checkpoint) {
        for (variable, before) in self.journal.drain(to.0..).rev() {
            match before {
                Some(object) => self.current.insert(variable, object),
                None => self.current.remove(&variable),
            };
        }
    }
}

/// Lanes that are about to enter a block, with the values of its phis.
#[derive(Clone)]
pub struct Arrival {
    pub label: Id,
    pub phis: Vec<Object>,
}

/// A block at which a construct waits for lanes: its merge, its continue target, its header or its next case.
pub struct Join {
    pub label: Id,
    pub since: Checkpoint,
    pub edges: Vec<Edge>,
}

/// One path to a join.
pub struct Edge {
    /// The region whose terminator it will be.
    pub region: Region,
    source: Option<SourceLine>,
    pub phis: Vec<Object>,
    pub changes: BTreeMap<Id, Object>,
    /// The scalars and vectors that its jump passes.
    pub arguments: Vec<Parts>,
}

impl Importer<'_> {
    /// Starts to wait at `label`.
    pub(super) fn open_join(&mut self, label: Id, since: Checkpoint) {
        self.frame.joins.push(Join { label, since, edges: Vec::new() });
    }

    /// Stops waiting at the innermost join, and takes the variables back to when it began.
    pub(super) fn close_join(&mut self) -> Result<Join> {
        let join = self.frame.joins.pop().ok_or_else(|| invalid!("constructs do not nest"))?;
        self.frame.variables.roll_back(join.since);
        Ok(join)
    }

    /// The position of the innermost join that waits at `label`.
    pub(super) fn join_at(&self, label: Id) -> Option<usize> {
        self.frame.joins.iter().rposition(|join| join.label == label)
    }

    /// The path that ends here, with what has changed on it.
    pub(super) fn edge(&mut self, since: Checkpoint, phis: Vec<Object>) -> Result<Edge> {
        let Variables { current, journal } = &self.frame.variables;
        let written = &journal[since.0..];
        self.code.spend(written.len() * CHANGE_COST)?;
        let changes = written.iter().filter_map(|(id, _)| Some((*id, current.get(id)?.clone()))).collect();
        Ok(Edge { region: self.code.region, source: self.code.source, phis, changes, arguments: Vec::new() })
    }

    /// Gives `target` a receiver for whatever differs between the paths, and updates the variables.
    pub(super) fn receive(&mut self, join: &mut Join, target: Target) -> Result<Arrival> {
        let (module, edges) = (self.module, &mut join.edges[..]);
        let mut phis = Vec::new();
        for (index, phi) in module.block(join.label)?.phis().enumerate() {
            let incoming = edges.iter().map(|edge| edge.phis[index].clone()).collect();
            phis.push(self.merge(phi.result()?, incoming, edges, target)?);
        }
        let changed: BTreeSet<Id> = edges.iter().flat_map(|edge| edge.changes.keys().copied()).collect();
        for variable in changed {
            let before = self.frame.variables.get(variable).unwrap_or(&Object::Unknown);
            let incoming =
                edges.iter().map(|edge| edge.changes.get(&variable).unwrap_or(before).clone()).collect();
            let merged = self.merge(variable, incoming, edges, target)?;
            self.frame.variables.set(variable, merged);
        }
        Ok(Arrival { label: join.label, phis })
    }

    /// The one object that stands for what each edge brings. Receivers are named after `id`.
    fn merge(&mut self, id: Id, incoming: Vec<Object>, edges: &mut [Edge], target: Target) -> Result<Object> {
        self.code.spend(incoming.len() * CHANGE_COST)?;
        if incoming.iter().all(|object| *object == incoming[0]) {
            return Ok(incoming.into_iter().next().unwrap_or(Object::Unknown));
        }
        let mut all: Vec<Data> = Vec::new();
        for object in incoming {
            let Object::Data(data) = object else { return Ok(Object::Unknown) };
            self.code.spend(data.parts.len())?;
            let ty = all.first().unwrap_or(&data).ty;
            all.push(self.retype(data, ty)?);
        }
        let (ty, mut parts) = (all[0].ty, all[0].parts.to_vec());
        let mut components = 0..0;
        for leaf in self.leaves(ty)? {
            components = components.end..components.end + leaf.width;
            let differs =
                |&component: &usize| all.iter().any(|data| data.parts[component] != parts[component]);
            let differing: Vec<usize> = components.clone().filter(differs).collect();
            if differing.is_empty() {
                continue;
            }
            let receiver = self.code.program.add_receiver(target, leaf.scalar.times(differing.len()));
            for (&component, part) in differing.iter().zip(self.code.split(receiver)) {
                parts[component] = part;
            }
            for (edge, data) in edges.iter_mut().zip(&all) {
                edge.arguments.push(differing.iter().map(|&component| data.parts[component]).collect());
            }
        }
        let merged = Data { ty, parts: parts.into() }.into();
        self.name_after(id, &merged);
        Ok(merged)
    }

    /// The values that an edge passes, built in the current region.
    pub(super) fn edge_arguments(&mut self, edge: &Edge) -> Vec<Value> {
        edge.arguments.iter().map(|parts| self.code.gather(parts)).collect()
    }

    /// Ends an edge's region with a jump, whose arguments are built there.
    pub(super) fn jump(
        &mut self,
        edge: &Edge,
        target: Target,
        arguments: impl FnOnce(&mut Self) -> Result<Vec<Value>>,
    ) -> Result<()> {
        let outer = self.code.enter(edge.region);
        let source = std::mem::replace(&mut self.code.source, edge.source);
        let arguments = arguments(self)?;
        self.code.jump(target, arguments);
        self.code.source = source;
        self.code.leave(outer);
        self.code.spend(0)
    }

    /// Brings every path of a join to `target`; `None` if there is no path.
    pub(super) fn complete(&mut self, mut join: Join, target: Target) -> Result<Option<Arrival>> {
        if join.edges.is_empty() {
            return Ok(None);
        }
        let arrival = self.receive(&mut join, target)?;
        self.jump_all(&join.edges, target)?;
        Ok(Some(arrival))
    }

    pub(super) fn jump_all(&mut self, edges: &[Edge], target: Target) -> Result<()> {
        edges.iter().try_for_each(|edge| self.jump(edge, target, |this| Ok(this.edge_arguments(edge))))
    }
}
