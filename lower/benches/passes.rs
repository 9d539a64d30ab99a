//! Times each pass on programs of 10,000 and 100,000 instructions, to show that it is linear.
//!
//! A program is one piece of work over and over, in a single region: the worst case for a pass that searches.
//! A pass is listed for each program that it changes. Run it with `cargo bench -p lanesim-lower`.

#![allow(clippy::print_stdout, reason = "the table is the result")]

use std::time::{Duration, Instant};

use lanesim_ir::{Device, Program, close_regions, text};
use lanesim_lower::{CATALOG, Pass, configure};

const SIZES: [usize; 2] = [10_000, 100_000];
const RUNS: usize = 5;

/// A program's text up to its first piece, and the piece, in which `#` stands for its number.
struct Workload {
    name: &'static str,
    start: &'static str,
    piece: &'static str,
}

const WORKLOADS: &[Workload] = &[
    Workload {
        name: "bindless samples",
        start: "combined @textures[8] : 2d f32 binding 0:0
            input @index : u32 location 0 flat
            output @color : f32x4 location 0
            fragment fn main() {
              %index = input @index",
        piece: "%i# = add %index, #
            %own# = sample @textures[nonuniform %i#], (0.5, 0.5)
            %shared# = sample @textures[nonuniform 1], (0.5, 0.5)
            %sum# = add %own#, %shared#
            store_output @color, %sum#",
    },
    Workload {
        name: "blurs",
        start: "combined @scene : 2d f32 binding 0:0
            input @uv : f32x2 location 0
            input @motion : f32x2 location 1
            output @color : f32x4 location 0
            fragment fn main() {
              %uv = input @uv
              %motion = input @motion",
        piece: "%step# = mul %motion, #.5
            %centre# = sample @scene, %uv
            %back# = sub %uv, %step#
            %near# = sample @scene, %back#
            %pair# = add %centre#, %near#
            %forth# = add %uv, %step#
            %far# = sample @scene, %forth#
            %sum# = add %pair#, %far#
            %average# = div %sum#, 3.0
            store_output @color, %average#",
    },
    Workload {
        name: "output stores",
        start: "input @p : f32x4 location 0
            output @position : f32x4 builtin position
            output @color : f32x4 location 0
            vertex fn main() {
              %p = input @p",
        piece: "%old# = load_output @position
            store_output @color, %old#, mask: 0b0110
            %p# = mul %p, #.5
            store_output @position, %p#",
    },
    Workload {
        name: "kernel roots",
        start: "buffer @data : f32[] binding 0:0
            kernel(64) fn main() {
              %i = builtin local_index",
        piece: "%x# = load @data[%i]
            %root# = sqrt %x#
            %inverse# = rsqrt %root#
            store @data[%i], %inverse#",
    },
    Workload {
        name: "kernel arguments",
        start: "kernel(64) fn main(@data: global u32[], @step: u32) {",
        piece: "%ids# = builtin global_id
            %i# = extract %ids#, 0
            %step# = load @step
            store @data[%i#], %step#",
    },
];

impl Workload {
    fn program(&self, instructions: usize) -> Program {
        let pieces = (0..instructions / self.piece.lines().count())
            .map(|number| self.piece.replace('#', &number.to_string()) + "\n");
        let source = format!("{}\n{}}}", self.start, pieces.collect::<String>());
        text::parse(self.name, &source).unwrap_or_else(|error| panic!("{}", error.render(self.name, &source)))
    }
}

/// The best of a few runs, with the closing of regions that follows a pass; `None` if it changes nothing.
fn time(pass: &dyn Pass, original: &Program) -> Option<Duration> {
    let run = |_| {
        let mut program = original.clone();
        let start = Instant::now();
        pass.run(&mut program, &Device::VULKAN);
        close_regions(&mut program);
        let elapsed = start.elapsed();
        let [before, after] = [original, &program].map(|each| each.all_insts().map(|inst| &each[inst]));
        before.ne(after).then_some(elapsed)
    };
    (0..RUNS).map_while(run).min()
}

fn main() {
    println!("{:<20} {:<18} {:>10} {:>10} {:>7}", "pass", "program", SIZES[0], SIZES[1], "growth");
    let programs: Vec<_> =
        WORKLOADS.iter().map(|workload| SIZES.map(|size| workload.program(size))).collect();
    for info in CATALOG {
        let pass = configure(&[info.name], None).expect("a pass needs no options").remove(0);
        let mut has_fired = false;
        for (Workload { name, .. }, [small, large]) in WORKLOADS.iter().zip(&programs) {
            let Some(small) = time(pass.as_ref(), small) else { continue };
            let Some(large) = time(pass.as_ref(), large) else { continue };
            let growth = large.div_duration_f64(small);
            println!("{:<20} {name:<18} {small:>10.2?} {large:>10.2?} {growth:>6.1}x", info.name);
            has_fired = true;
        }
        if !has_fired {
            println!("{:<20} changes none of the programs", info.name);
        }
    }
}
