//! Generates programs: well typed, terminating, and free of undefined behaviour by construction.
//!
//! A program is a run of random statements. Each value carries `Facts`: whether it may be poison, and how far
//! it may differ between lanes. An operand asks for the facts that keep its instruction defined, and whatever
//! nothing has used by the end of its region is stored, so that every instruction can show in a result.
//!
//! The guarantee holds for the launch in [`Generated`] and the inputs that the checker draws: a run-time array
//! has an element for each invocation, and an image has 8 texels along an axis (4 in a volume) and 2 layers.
//! The generator knows which shapes of code exist. It knows nothing of any pass's flaws.

mod arithmetic;
mod blur;
mod control;
mod declare;
mod images;
mod kernel;
mod lanes;
mod memory;
mod mix;
mod outputs;
mod values;

use lanesim_ir::{Global, IdMap, Program, Region, Stage, Value, keywords};

use self::mix::{Mix, Statement};
use self::values::{Facts, Tag};
use crate::inputs::Dice;

keywords! {
    /// What a program is mostly made of. Every theme mixes in the rest.
    pub enum Theme "theme" {
        /// Arithmetic, control flow and subgroup operations.
        General "general",
        /// Resources, through handles that differ between lanes.
        Handles "handles",
        /// Resources, through handles that are uniform or nearly so.
        Uniformity "uniformity",
        /// Overlapping stores to outputs.
        Outputs "outputs",
        /// Blurs, and code that is nearly one.
        Blurs "blurs",
        /// Kernels with roots and buffer images.
        Builtins "builtins",
        /// Kernels with many kinds of argument and work-item query.
        Signatures "signatures",
    }
}

/// How much of the IR a program may use. Each is a subset of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    /// All of it.
    Full,
    /// What SPIR-V for Vulkan can say.
    Vulkan,
    /// Compute programs on integers, whose defined results are the same on every driver.
    Portable,
}

impl Dialect {
    /// The themes that it has programs of.
    pub fn themes(self) -> &'static [Theme] {
        use Theme::*;
        match self {
            Self::Full => Theme::ALL,
            Self::Vulkan => &[General, Handles, Uniformity, Outputs, Blurs],
            Self::Portable => &[General, Handles, Uniformity],
        }
    }
}

/// A program, and how to launch it.
#[derive(Clone, Debug)]
pub struct Generated {
    /// The program. It verifies.
    pub program: Program,
    /// The number of workgroups, in a stage that has them.
    pub groups: Option<[u32; 3]>,
}

/// The program of that number. A theme that the dialect lacks gives a general one.
pub fn generate(theme: Theme, dialect: Dialect, seed: u64, number: u64) -> Generated {
    // The checker draws inputs from the seed itself.
    let mut dice = Dice::new(!seed, number);
    let theme = if dialect.themes().contains(&theme) { theme } else { Theme::General };
    let mix = Mix::new(theme, dialect, &mut dice);
    let program = Program::new(mix.stage, "main");
    let region = program[program.entry].body;
    let mut generator = Generator {
        program,
        region,
        dice,
        mix,
        groups: [1; 3],
        emitted: 0,
        scope: Scope { exits: vec![control::Exit::end()], is_converged: true, ..Scope::default() },
        facts: IdMap::default(),
        used: IdMap::default(),
        purposes: IdMap::default(),
        functions: Vec::new(),
    };
    generator.entry_point();
    let Generator { program, groups, .. } = generator;
    Generated { groups: program.stage.has_workgroups().then_some(groups), program }
}

/// What the code at the cursor can use.
#[derive(Default)]
struct Scope {
    /// The visible values, oldest first.
    values: Vec<Value>,
    /// Those that were made for a purpose, and can serve it again.
    tagged: Vec<(Tag, Value)>,
    /// Where a jump may go.
    exits: Vec<control::Exit>,
    /// Whether the whole workgroup is sure to be here.
    is_converged: bool,
    /// How many constructs and calls are around it.
    depth: u32,
}

struct Generator {
    program: Program,
    region: Region,
    dice: Dice,
    mix: Mix,
    groups: [u32; 3],
    emitted: u32,
    scope: Scope,
    facts: IdMap<Value, Facts>,
    used: IdMap<Value, bool>,
    /// What each global is for. Only those of one purpose stand in for each other, which rules out races.
    purposes: IdMap<Global, &'static str>,
    functions: Vec<control::Function>,
}

impl Generator {
    fn entry_point(&mut self) {
        if self.stage().has_workgroups() {
            self.choose_launch();
        }
        let (size, signature) = (self.mix.size, self.mix.signature);
        let before = self.dice.below(size / 2);
        self.statements(before);
        if let Some(statement) = signature {
            self.statement(statement);
        }
        self.statements(size.saturating_sub(self.emitted));
        self.observe_unused(0);
        // Shaders write their outputs in no particular order.
        if self.mix.theme == Theme::Outputs && !self.dice.one_in(4) {
            self.output();
            self.observe_unused(0);
        }
        self.leave(&control::Exit::end());
        if self.stage() == Stage::Kernel {
            self.finish_signature();
        }
    }

    fn stage(&self) -> Stage {
        self.program.stage
    }

    fn allows(&self, dialect: Dialect) -> bool {
        self.mix.dialect <= dialect
    }

    /// Adds statements until they come to at least `size` instructions.
    fn statements(&mut self, size: u32) {
        let end = self.emitted + size;
        while self.emitted < end {
            let statement = self.mix.statement(&mut self.dice);
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: Statement) {
        use Statement::*;
        const DEEPEST: u32 = 3;
        match statement {
            Branch | Loop | Switch | Block | Call | Blur if self.scope.depth >= DEEPEST => self.arithmetic(),
            Arithmetic => self.arithmetic(),
            Reshape => self.reshape(),
            Root => self.root(),
            Builtin => self.any_builtin(),
            Subgroup => self.subgroup(),
            Derivative => self.derivative(),
            Buffer => self.buffer(),
            Atomic => self.atomic(),
            Private => self.private(),
            Exchange => self.exchange(),
            Texture => self.texture(),
            Image => self.image(),
            Output => self.output(),
            Discard => self.discard(),
            Branch => self.branch(),
            Loop => self.repeat(),
            Switch => self.switch(),
            Block => self.block(),
            Call => self.call(),
            Blur => self.blur(),
            Argument => self.argument(),
        }
    }
}
