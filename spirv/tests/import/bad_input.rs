//! Modules that are unsupported, invalid, enormous or corrupt: each gives an error, soon.

use lanesim_spirv::{Error, Options, import, spec_ids};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use crate::{MODULES, module};

const MAIN: u32 = 1;
const VOID: u32 = 2;
const SIGNATURE: u32 = 3;
const BOOL: u32 = 4;
const TRUE: u32 = 5;
const UINT: u32 = 6;
const TWO: u32 = 7;
const START: u32 = 8;
/// The first id that a test may use.
const FREE: u32 = 10;

/// A compute module that is written word by word.
struct Words(Vec<u32>);

impl Words {
    fn new() -> Self {
        Self::with_model(ExecutionModel::GLCompute)
    }

    fn with_model(model: ExecutionModel) -> Self {
        Self(vec![spirv::MAGIC_NUMBER, 0x1_0300, 0, u32::MAX, 0])
            .op(Op::EntryPoint, &[model as u32, MAIN, u32::from_le_bytes(*b"main"), 0])
            .op(Op::ExecutionMode, &[MAIN, ExecutionMode::LocalSize as u32, 1, 1, 1])
            .op(Op::TypeVoid, &[VOID])
            .op(Op::TypeFunction, &[SIGNATURE, VOID])
            .op(Op::TypeBool, &[BOOL])
            .op(Op::ConstantTrue, &[BOOL, TRUE])
            .op(Op::TypeInt, &[UINT, 32, 0])
            .op(Op::Constant, &[UINT, TWO, 2])
    }

    fn op(mut self, op: Op, operands: &[u32]) -> Self {
        self.0.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.0.extend(operands);
        self
    }

    fn function(self, id: u32, label: u32) -> Self {
        self.op(Op::Function, &[VOID, id, 0, SIGNATURE]).op(Op::Label, &[label])
    }

    fn main(self) -> Self {
        self.function(MAIN, START)
    }

    fn end(self) -> Self {
        self.op(Op::Return, &[]).op(Op::FunctionEnd, &[])
    }

    /// `depth` selections, one inside the other.
    fn nest(self, depth: u32) -> Self {
        let labels = (0..depth).map(|level| (FREE + 2 * level, FREE + 2 * level + 1));
        let inside = labels.clone().fold(self, |words, (then, merge)| {
            words
                .op(Op::SelectionMerge, &[merge, 0])
                .op(Op::BranchConditional, &[TRUE, then, merge])
                .op(Op::Label, &[then])
        });
        labels.rev().fold(inside, |words, (_, merge)| words.op(Op::Branch, &[merge]).op(Op::Label, &[merge]))
    }

    /// `depth` functions after `main`, each of which calls the next `calls` times.
    fn call_chain(self, depth: u32, calls: u32) -> Self {
        let id = |level| if level == 0 { MAIN } else { FREE * level };
        (0..=depth).fold(self, |words, level| {
            let start = words.function(id(level), id(level + 1) + 1);
            let calls = 0..if level == depth { 0 } else { calls };
            calls
                .fold(start, |words, call| {
                    words.op(Op::FunctionCall, &[VOID, id(level + 1) + 2 + call, id(level + 1)])
                })
                .end()
        })
    }

    fn import(self) -> Result<(), Error> {
        let bytes: Vec<u8> = self.0.into_iter().flat_map(u32::to_le_bytes).collect();
        import(&bytes, &Options::default()).map(drop)
    }
}

fn messages(modules: impl IntoIterator<Item = Words>, is_expected: fn(&Error) -> bool) -> String {
    let errors = modules.into_iter().map(|words| words.import().unwrap_err());
    errors.inspect(|error| assert!(is_expected(error), "{error}")).map(|error| format!("{error}\n")).collect()
}

#[test]
fn unsupported_features_are_named() {
    let huge_array = Words::new().op(Op::Constant, &[UINT, 10, u32::MAX]).op(Op::TypeArray, &[11, UINT, 10]);
    let modules = [
        Words::with_model(ExecutionModel::Geometry),
        Words::new().op(Op::Capability, &[Capability::Kernel as u32]),
        Words::new().op(Op::Capability, &[999_999]),
        Words::new().op(Op::ExecutionMode, &[MAIN, ExecutionMode::RoundingModeRTZ as u32, 32]),
        Words::new().op(Op::Decorate, &[TWO, Decoration::PerVertexKHR as u32]),
        Words::new().op(Op::TypeRayQueryKHR, &[10]),
        Words::new().main().op(Op::ReadClockKHR, &[UINT, 10, TWO]).end(),
        Words::new().main().op(Op::GroupNonUniformElect, &[BOOL, 10, TWO]).end(),
        Words::new().main().op(Op::DPdx, &[UINT, 10, TWO]).end(),
        huge_array.op(Op::ConstantNull, &[11, 12]),
        Words::new().main().nest(10_000).end(),
        Words::new().call_chain(10_000, 1),
        Words::new().call_chain(40, 2),
    ];
    insta::assert_snapshot!(messages(modules, |error| matches!(error, Error::Unsupported { .. })));
}

#[test]
fn invalid_modules_are_told_apart() {
    let branch = || Words::new().main().op(Op::BranchConditional, &[TRUE, 10, 11]);
    let unassigned = Words::new().op(Op::TypeSampler, &[10]);
    let class = StorageClass::UniformConstant as u32;
    let unassigned = unassigned.op(Op::TypePointer, &[11, class, 10]).op(Op::Variable, &[11, 12, class]);
    let modules = [
        Words(vec![0x6576_7223, 0, 0, 0, 0]),
        Words([Words::new().0, vec![Op::Nop as u32]].concat()),
        Words::new(),
        Words::new().main().op(Op::IAdd, &[UINT, 10, TWO, 99]).end(),
        Words::new().main().op(Op::IAdd, &[UINT, 10, TWO, TRUE]).end(),
        Words::new().main().op(Op::FAdd, &[UINT, 10, TWO, TWO]).end(),
        Words::new().main().op(Op::FunctionCall, &[VOID, 10, MAIN]).end(),
        Words::new().main().op(Op::Branch, &[START]).op(Op::FunctionEnd, &[]),
        branch().op(Op::Label, &[10]).op(Op::Return, &[]).op(Op::Label, &[11]).end(),
        unassigned.main().op(Op::Load, &[10, 13, 12]).end(),
    ];
    insta::assert_snapshot!(messages(modules, |error| matches!(error, Error::Invalid { .. })));
}

#[test]
fn deep_nesting_within_the_limit_imports() {
    Words::new().main().nest(250).end().import().unwrap();
    Words::new().call_chain(60, 1).import().unwrap();
}

#[test]
fn corruption_never_panics() {
    let rounds = std::env::var("LANESIM_CORRUPTIONS").map_or(500, |rounds| rounds.parse().unwrap());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for original in MODULES.into_iter().chain(["formulas.comp"]).map(module) {
        let words = original.as_chunks::<4>().0;
        for _ in 0..rounds {
            let mut changed = words.to_vec();
            for _ in 0..random.random_range(1..=3) {
                let at = random.random_range(0..words.len());
                let word = u32::from_le_bytes(changed[at]);
                // Small changes keep the module well enough formed to get deep into the import.
                let word = match random.random_range(0..5) {
                    0 => word ^ 1 << random.random_range(0..32),
                    1 => word.wrapping_add_signed(random.random_range(-4..=4)),
                    2 => word & !0xffff | random.random_range(0..400),
                    3 => u32::from_le_bytes(words[random.random_range(0..words.len())]),
                    _ => [0, u32::MAX, 1 << 31][random.random_range(0..3)],
                };
                changed[at] = word.to_le_bytes();
            }
            let mut bytes = changed.concat();
            if random.random_ratio(1, 20) {
                bytes.truncate(random.random_range(0..bytes.len()));
            }
            spec_ids(&bytes);
            drop(import(&bytes, &Options::default()).map(|program| program.to_string()));
        }
    }
}
