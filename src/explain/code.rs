//! A program made ready to trace: compiled with the observer, printed, and indexed for the recorder.

use lanesim::Error;
use lanesim::ir::text::Listing;
use lanesim::ir::{Device, Func, IdMap, Inst, Op, Owner, Program, Target};
use lanesim::sim::{Executable, Options};

pub struct Code<'a> {
    /// What the views call it.
    pub label: &'static str,
    pub program: &'a Program,
    pub listing: Listing<'a>,
    /// As its device runs it.
    pub strict: Executable,
    /// As hardware runs it, where a divergent handle is no fault and the first lane's is used.
    pub lenient: Executable,
    /// The line that each instruction starts on, and for a construct the line that closes it.
    pub lines: IdMap<Inst, Option<[usize; 2]>>,
    /// For each jump and return, how many of its function's loops it leaves.
    pub exits: IdMap<Inst, usize>,
    /// The function of each return.
    pub funcs: IdMap<Inst, Option<Func>>,
}

impl<'a> Code<'a> {
    pub fn new(label: &'static str, (program, device): &'a (Program, Device)) -> Result<Self, Error> {
        let compile = |first_handle_wins| {
            let options =
                Options { device: device.clone(), trace: true, first_handle_wins, ..Options::default() };
            Executable::new(program, options).map_err(|why| Error::Input(why.to_string()))
        };
        let (strict, lenient, listing) = (compile(false)?, compile(true)?, Listing::new(program));
        let (lines, exits, funcs) = (spans(&listing, program), IdMap::default(), IdMap::default());
        let mut code = Self { label, program, listing, strict, lenient, lines, exits, funcs };
        code.find_exits();
        Ok(code)
    }

    fn find_exits(&mut self) {
        let (program, parents) = (self.program, self.program.parents());
        for exit in program.all_insts().filter(|&inst| program[inst].op.is_terminator()) {
            let (target, mut inst) = (program[exit].target(), exit);
            let goal = target.and_then(|target| program.construct_of(target));
            while let Some(region) = parents[inst].filter(|_| Some(inst) != goal) {
                match program[region].owner {
                    Owner::Inst(construct) => inst = construct,
                    Owner::Func(func) => {
                        self.funcs[exit] = Some(func);
                        break;
                    }
                }
                let stays = Some(inst) == goal && matches!(target, Some(Target::Start(_)));
                self.exits[exit] += usize::from(program[inst].op == Op::Loop && !stays);
            }
        }
    }

    /// The line of `other` that an instruction of this program came from, or that reads the same.
    pub fn twin(&self, inst: Inst, other: &Code<'_>) -> Option<usize> {
        let (data, text) = (&self.program[inst], self.listing.inst(inst));
        let place = |program: &'_ Program, inst: Inst| {
            program[inst]
                .source
                .and_then(|at| Some((program.files.get(at.file as usize)?.name.clone(), at.line)))
        };
        let own = place(self.program, inst);
        // A pass keeps the handles of the instructions that it does not replace.
        let is_kept =
            other.program.get(inst).is_some_and(|kept| kept.op == data.op && kept.results == data.results)
                && place(other.program, inst) == own;
        let candidates = || other.listing.lines().iter().filter_map(|line| line.inst);
        let same_source = |&found: &Inst| {
            own.is_some() && other.program[found].source == data.source && place(other.program, found) == own
        };
        let twin = is_kept
            .then_some(inst)
            .or_else(|| candidates().find(|&found| other.listing.inst(found) == text))
            .or_else(|| {
                candidates().filter(same_source).max_by_key(|&found| other.program[found].handle().is_some())
            });
        other.lines[twin?].map(|[start, _]| start)
    }
}

fn spans(listing: &Listing<'_>, program: &Program) -> IdMap<Inst, Option<[usize; 2]>> {
    let (mut spans, mut open) = (IdMap::<Inst, Option<[usize; 2]>>::default(), Vec::new());
    for (number, line) in listing.lines().iter().enumerate() {
        if let Some(inst) = line.inst {
            spans[inst] = Some([number; 2]);
            open.extend(program[inst].op.is_construct().then_some((inst, number, line.depth)));
        } else if let Some((inst, start, _)) =
            open.pop_if(|(.., depth)| *depth == line.depth && line.text == "}")
        {
            spans[inst] = Some([start, number]);
        }
    }
    spans
}
