//! Which values can differ among the active lanes of a subgroup.
//!
//! Divergence starts at per-lane sources and spreads along a graph, so the analysis is linear. Besides values,
//! the graph has a node for each construct and function that says it is *split*: lanes that enter it together
//! may take different ways through it. What a split construct receives is divergent even when each jump passes
//! a uniform value, unless there is only one jump and it leaves no loop. That is why a waterfall's result is
//! divergent although its handle was uniform in every turn.
//!
//! "Uniform" is a guarantee under maximal reconvergence; "divergent" only means that it could not be shown.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Effect, Global, IdMap, Inst, InstData, Op, Operand, Owner, Program, Region, Role, Target, Value,
};

/// The result of the analysis.
pub struct Divergence {
    divergent: FxHashSet<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(Value),
    Split(Owner),
    /// One of a function's results, by its body and its position.
    Returned(Region, usize),
}

impl Divergence {
    /// Analyses a verified program. A parameter is divergent if it is so in any call.
    pub fn new(program: &Program) -> Self {
        let mut graph = Graph {
            program,
            written: program.written_globals(),
            edges: FxHashMap::default(),
            sources: Vec::new(),
            arrivals: FxHashMap::default(),
            open: Vec::new(),
        };
        for (_, func) in program.funcs.iter() {
            graph.region(func.body);
        }
        let mut divergent = FxHashSet::default();
        while let Some(node) = graph.sources.pop() {
            if divergent.insert(node) {
                graph.sources.extend(graph.edges.remove(&node).unwrap_or_default());
            }
        }
        Self { divergent }
    }

    /// Whether `value` is the same in all lanes that run an instruction together, wherever it is visible.
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.divergent.contains(&Node::Value(value))
    }
}

struct Graph<'a> {
    program: &'a Program,
    written: IdMap<Global, bool>,
    edges: FxHashMap<Node, Vec<Node>>,
    sources: Vec<Node>,
    /// How many ways into each receiver have been seen.
    arrivals: FxHashMap<Node, usize>,
    open: Vec<Region>,
}

impl Graph<'_> {
    fn edge(&mut self, from: Node, to: Node) {
        self.edges.entry(from).or_default().push(to);
    }

    fn region(&mut self, region: Region) {
        self.open.push(region);
        for &inst in &self.program[region].insts {
            self.inst(inst);
        }
        self.open.pop();
    }

    fn inst(&mut self, inst: Inst) {
        let program = self.program;
        let data = &program[inst];
        let params = |region: Region| program[region].params.iter().map(|&param| Node::Value(param));
        if let Some(target) = data.target() {
            let owner = program.construct_of(target).map_or(program[self.open[0]].owner, Owner::Inst);
            let receivers = program.receivers(target).iter().map(|&value| Node::Value(value));
            self.leave(data, owner, matches!(target, Target::After(_)), receivers);
        } else if data.op == Op::Return {
            let body = self.open[0];
            self.leave(data, program[body].owner, true, (0..).map(|position| Node::Returned(body, position)));
        } else if let Some(callee) = data.callee() {
            let body = program[callee].body;
            data.arguments()
                .zip(params(body))
                .for_each(|(value, param)| self.edge(Node::Value(value), param));
            for (position, &result) in data.results.iter().enumerate() {
                self.edge(Node::Returned(body, position), Node::Value(result));
            }
        } else if data.op.is_construct() {
            if let Some(selector) = data.value(Role::Condition).or(data.value(Role::Value)) {
                self.edge(Node::Value(selector), Node::Split(Owner::Inst(inst)));
            }
            let entered = program.entered_regions(inst).iter().flat_map(|&region| params(region));
            for (value, param) in data.arguments().zip(entered) {
                self.edge(Node::Value(value), param);
                // A loop's first turn never runs together with a later one, so its start is no second way in.
                *self.arrivals.entry(param).or_default() += usize::from(data.op == Op::Switch);
            }
            data.regions.iter().for_each(|&region| self.region(region));
        } else if let Some(&result) = data.results.first() {
            self.operation(data, Node::Value(result));
        }
    }

    /// Records a jump or a return that goes to `owner`: out of it if `exits`, else to one of its regions.
    fn leave(&mut self, data: &InstData, owner: Owner, exits: bool, receivers: impl Iterator<Item = Node>) {
        let program = self.program;
        let is_loop = |owner| matches!(owner, Owner::Inst(inst) if program[inst].op == Op::Loop);
        let mut leaves_loop = exits && is_loop(owner);
        for depth in (0..self.open.len()).rev() {
            let crossed = program[self.open[depth]].owner;
            if crossed == owner {
                break;
            }
            leaves_loop |= is_loop(crossed);
            self.edge(Node::Split(crossed), Node::Split(owner));
        }
        for (value, receiver) in data.arguments().zip(receivers) {
            self.edge(Node::Value(value), receiver);
            let arrivals = self.arrivals.entry(receiver).or_default();
            *arrivals += 1;
            if *arrivals > 1 || leaves_loop {
                self.edge(Node::Split(owner), receiver);
            }
        }
    }

    fn operation(&mut self, data: &InstData, result: Node) {
        let follows_operands = match (data.op.info().effect, data.operands.first()) {
            (_, Some(Operand::Builtin(builtin))) => builtin.is_uniform(),
            (Effect::Subgroup, _) if !data.has(Role::Cluster) => return,
            (Effect::None, _) => true,
            // What the program writes may be private, or change between one lane's read and the next.
            (Effect::Read, _) => {
                !data.has_implicit_lod() && data.handle().is_some_and(|h| !self.written[h.global])
            }
            _ => false,
        };
        if follows_operands {
            data.uses().for_each(|value| self.edge(Node::Value(value), result));
        } else {
            self.sources.push(result);
        }
    }
}
