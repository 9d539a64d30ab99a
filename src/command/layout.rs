//! `lanesim layout`: a kernel's thread payload, as a table and as a map of its registers.

use std::fmt::Write;
use std::path::PathBuf;

use lanesim::Error;
use lanesim::ir::kernel::{ArgKind, Item, Order, Platform};
use lanesim::ir::{Program, Stage};
use lanesim::lower::{KernelArgs, Layout, Placed};
use serde_json::json;

use crate::output::{self, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim layout saxpy.lane
  lanesim layout saxpy.lane --platform dg2 --subgroup-size 32")]
pub struct Arguments {
    /// A .lane file whose entry point is a kernel
    kernel: PathBuf,
    /// bdw, skl, xehp, dg2 or pvc
    #[arg(long, default_value = "skl")]
    platform: Platform,
    /// indirect, curbe or independent
    #[arg(long, default_value = "indirect")]
    order: Order,
    /// The SIMD width
    #[arg(long, alias = "simd", value_name = "N", default_value_t = 16)]
    subgroup_size: u32,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let pass = KernelArgs::new(self.platform, self.order, &[self.subgroup_size]).map_err(Error::Input)?;
        let program = lanesim::load_all(&[&self.kernel], &Default::default())?.remove(0);
        let wrong = |why: String| Err(Error::in_file(&self.kernel, why));
        if program.stage != Stage::Kernel {
            return wrong(format!("it is a {} program, and only a kernel has a payload", program.stage));
        }
        if program.kernel.payload.is_some() {
            return wrong("it is lowered already; its `payload` table has its offsets".to_owned());
        }
        let layout = pass.layouts(&program).remove(0);
        if layout.registers() > Platform::REGISTERS {
            let (needed, most) = (layout.registers(), Platform::REGISTERS);
            return wrong(format!("its payload needs {needed} registers, and a thread has {most}"));
        }
        let rows = rows(&program, &layout);
        if self.json {
            output::print_json(&json(&layout, &rows))
        } else {
            output::print(
                &[heading(&program, &layout), table(&rows), register_map(&layout, &rows)].join("\n"),
            )
        }?;
        Ok(Status::Success)
    }
}

/// An entry, with what the output calls it.
struct Row<'a> {
    placed: &'a Placed,
    name: String,
    kind: String,
}

fn rows<'a>(program: &Program, layout: &'a Layout) -> Vec<Row<'a>> {
    let mut axes = ['x', 'y', 'z'].into_iter();
    let row = |placed: &'a Placed| {
        let entry = &placed.entry;
        let name = match entry.item {
            Item::Argument(global) => format!("@{}", program[global].name),
            Item::Leaf(global, byte) => {
                let mut name = format!("@{}", program[global].name);
                if let Some((field, indices, at)) = program[global].memory().and_then(|m| m.locate(byte)) {
                    _ = write!(name, ".{}", field.name);
                    indices.iter().for_each(|index| _ = write!(name, "[{index}]"));
                    name.extend((field.ty.width > 1).then(|| format!(".s{at:x}")));
                }
                name
            }
            Item::Implicit(ArgKind::LocalIds, _) => format!("local_id.{}", axes.next().unwrap_or('z')),
            Item::Implicit(kind, Some(owner)) => format!("{kind}(@{})", program[owner].name),
            Item::Implicit(kind, None) => kind.to_string(),
        };
        let flavour = if entry.kind == ArgKind::BindlessImage { "bindless_" } else { "" };
        let kind = entry.image.map_or(entry.kind.to_string(), |image| format!("{flavour}{image}"));
        Row { placed, name, kind }
    };
    layout.entries.iter().map(row).collect()
}

fn heading(program: &Program, layout: &Layout) -> String {
    let Layout { platform, order, width, gap, constant_buffer_bytes, .. } = layout;
    let gap = if *gap > 0 { format!("; the prologue skips {gap} bytes") } else { String::new() };
    format!(
        "{} on {platform}, SIMD {width}, {order} order: {} registers of {} bytes, \
         with a constant buffer of {constant_buffer_bytes} bytes{gap}\n",
        program[program.entry].name,
        layout.registers(),
        platform.register_bytes(),
    )
}

fn notes(placed: &Placed) -> String {
    let (entry, mut notes) = (&placed.entry, Vec::new());
    if let Some(argument) = &entry.declared {
        notes.extend(argument.access.map(|access| access.to_string()));
        notes.extend(argument.emulated.then(|| "emulated".to_owned()));
        notes.extend(argument.location.map(|(index, count)| format!("location {index} count {count}")));
    }
    if let Item::Leaf(_, byte) = entry.item {
        notes.push(format!("byte {byte} of the struct"));
    }
    notes.extend(entry.coordinates.0.then(|| "float coordinates".to_owned()));
    notes.extend(entry.coordinates.1.then(|| "integer coordinates".to_owned()));
    notes.extend(entry.is_per_thread().then(|| "per thread".to_owned()));
    notes.join(", ")
}

fn table(rows: &[Row]) -> String {
    const TEXT_COLUMNS: [usize; 3] = [0, 1, 7];
    let cells = |Row { placed, name, kind }: &Row| {
        let number = |number: Option<u32>| number.map_or("-".to_owned(), |number| number.to_string());
        let if_placed = |value| number((!placed.bytes.is_empty()).then_some(value));
        [
            name.clone(),
            kind.clone(),
            placed.entry.number.to_string(),
            placed.bytes.len().to_string(),
            if_placed(placed.entry.alignment),
            if_placed(placed.bytes.start),
            number(placed.offset),
            notes(placed),
        ]
    };
    let titles = ["entry", "kind", "arg", "size", "align", "byte", "offset", ""].map(str::to_owned);
    let lines: Vec<[String; 8]> = [titles].into_iter().chain(rows.iter().map(cells)).collect();
    let widths: [usize; 8] = std::array::from_fn(|column| {
        lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
    });
    let mut text = String::new();
    for line in &lines {
        let padded = line.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - cell.chars().count());
            if TEXT_COLUMNS.contains(&column) { cell.clone() + &padding } else { padding + cell }
        });
        _ = writeln!(text, "{}", padded.collect::<Vec<_>>().join("  ").trim_end());
    }
    text
}

/// A line for each register, with a box for each entry in it and dots for padding.
fn register_map(layout: &Layout, rows: &[Row]) -> String {
    const LINE: usize = 96;
    let size = layout.platform.register_bytes() as usize;
    let scale = |byte: u32| byte as usize * LINE / size;
    let mut cells = vec!['.'; layout.registers() as usize * LINE];
    for Row { placed, name, .. } in rows {
        let (mut start, end) = (scale(placed.bytes.start), scale(placed.bytes.end));
        while start < end {
            let stop = end.min((start + 1).next_multiple_of(LINE));
            let room = stop - start - 2;
            let label = name.chars().chain(std::iter::repeat(' ')).take(room);
            let boxed = ['['].into_iter().chain(label).chain([']']);
            cells[start..stop].iter_mut().zip(boxed).for_each(|(cell, character)| *cell = character);
            start = stop;
        }
    }
    let ruler: String = (0..8).map(|step| format!("{:<1$}", step * size / 8, LINE / 8)).collect();
    let mut text = format!("     {}\n", ruler.trim_end());
    for (register, line) in cells.chunks(LINE).enumerate() {
        _ = writeln!(text, "r{register:<3} {}", line.iter().collect::<String>());
    }
    text
}

fn json(layout: &Layout, rows: &[Row]) -> serde_json::Value {
    let entry = |Row { placed, name, kind }: &Row| {
        let (entry, declared) = (&placed.entry, placed.entry.declared.as_ref());
        let location = declared.and_then(|argument| argument.location);
        json!({
            "name": name,
            "kind": kind,
            "argument": entry.number,
            "implicit": declared.is_none_or(|argument| argument.form.is_implicit()),
            "size": placed.bytes.len(),
            "element_size": entry.element_bytes,
            "components": entry.components,
            "alignment": entry.alignment,
            "byte": (!placed.bytes.is_empty()).then_some(placed.bytes.start),
            "offset": placed.offset,
            "constant_buffer": entry.is_constant_buffer,
            "struct_offset": if let Item::Leaf(_, byte) = entry.item { Some(byte) } else { None },
            "access": declared.and_then(|argument| argument.access).map(|access| access.name()),
            "emulated": declared.is_some_and(|argument| argument.emulated),
            "location_index": location.map(|(index, _)| index),
            "location_count": location.map(|(_, count)| count),
            "float_coordinates": entry.coordinates.0,
            "integer_coordinates": entry.coordinates.1,
        })
    };
    json!({
        "platform": layout.platform.name(),
        "order": layout.order.name(),
        "simd": layout.width,
        "register_size": layout.platform.register_bytes(),
        "registers": layout.registers(),
        "constant_buffer_size": layout.constant_buffer_bytes,
        "gap": layout.gap,
        "entries": rows.iter().map(entry).collect::<Vec<_>>(),
    })
}
