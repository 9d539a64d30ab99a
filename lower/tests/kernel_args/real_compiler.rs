//! Layouts against those that the Intel Graphics Compiler gave the same kernels.

use std::collections::BTreeMap;

use lanesim_ir::kernel::{ArgKind, Item, Order};
use lanesim_lower::{KernelArgs, Layout};

use crate::parse;

/// A layout as `.ze_info` has it, where leaves that follow each other in both struct and payload are one entry.
fn ze_info(layout: &Layout) -> String {
    let mut rows: Vec<(String, u32, u32)> = Vec::new();
    let mut next_leaf = None;
    for placed in &layout.entries {
        let (entry, Some(offset)) = (&placed.entry, placed.offset) else { continue };
        let name = match entry.item {
            Item::Implicit(kind, None) => kind.to_string(),
            Item::Leaf(..) => format!("#{}", entry.number),
            _ if entry.owner().is_some() => format!("{}#{}", entry.kind, entry.number),
            _ => format!("#{}", entry.number),
        };
        match rows.last_mut() {
            Some((_, _, size)) if next_leaf == Some((entry.item, offset)) => *size += entry.bytes,
            _ => rows.push((name, offset, entry.bytes)),
        }
        if let Item::Leaf(global, byte) = entry.item {
            next_leaf = Some((Item::Leaf(global, byte + entry.bytes), offset + entry.bytes));
        }
    }
    let ids = layout.entries.iter().filter(|placed| placed.entry.kind == ArgKind::LocalIds);
    let ids: usize = ids.map(|placed| placed.bytes.len()).sum();
    let rows = rows.into_iter().map(|(name, offset, size)| format!("{name}@{offset}+{size}"));
    rows.chain((ids > 0).then(|| format!("local_ids={ids}"))).collect::<Vec<_>>().join(" ")
}

/// Whether an entry starts at this byte, or the second 16 lanes of one do.
fn starts_at(layout: &Layout, byte: u32) -> bool {
    layout.entries.iter().filter(|placed| placed.bytes.contains(&byte)).any(|placed| {
        placed.bytes.start == byte || (placed.entry.kind.is_per_lane() && placed.bytes.start + 32 == byte)
    })
}

#[test]
fn offsets_and_registers_are_the_real_compilers() {
    let programs = include_str!("kernels.lane").split("\n\n").skip(1).map(parse);
    let programs: BTreeMap<_, _> =
        programs.map(|program| (program[program.entry].name.clone(), program)).collect();
    let (mut layouts, mut register_lists) = (0, 0);
    for line in include_str!("offsets.txt").lines().filter(|line| !line.starts_with("//")) {
        let (case, figures) = line.split_once(": ").unwrap();
        let (offsets, registers) = figures.split_once(" | ").unwrap_or((figures, ""));
        let [name, platform, width] = case.split(' ').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let pass = KernelArgs::new(platform.parse().unwrap(), Order::Indirect, &[width.parse().unwrap()]);
        let layout = pass.unwrap().layouts(&programs[name]).remove(0);
        // From dg2 on, the compiler gets a subgroup's id without the local ids, and adds a private base.
        if name == "subgroups" && platform != "skl" {
            assert!(offsets.contains("private_base") && !offsets.contains("local_ids"), "{case}");
            assert!(ze_info(&layout).contains("local_ids"), "{case}");
            continue;
        }
        assert_eq!(ze_info(&layout), offsets, "{case}");
        for byte in registers.split_whitespace() {
            assert!(starts_at(&layout, byte.parse().unwrap()), "{case}: nothing starts at byte {byte}");
        }
        layouts += 1;
        register_lists += usize::from(!registers.is_empty());
    }
    assert_eq!((layouts, register_lists), (112, 72));
}
