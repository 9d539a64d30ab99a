//! `lanesim explain`: decides what to show, and hands it to a view.

use std::path::{Path, PathBuf};

use lanesim::ir::{Device, Program};
use lanesim::scenario::{Expect, Scenario};
use lanesim::{Error, Options, Pass, Report, Ruling};

use crate::arguments::{Chain, Import, subgroup_size};
use crate::explain::{self, Request, Story, Subject, page, svg, terminal};
use crate::output::{self, Status};

const LESSON: &str = "\
A GPU runs these pixels together, one in each lane, and can sample only one texture at a time. \
But each pixel asks for its own. So a loop reads the first lane's index, serves every lane that shares it, \
and goes round again for the rest.";

const FLAWED_LESSON: &str = "\
A GPU runs these pixels together, one in each lane, and each pixel asks for its own texture. \
The pass that should serve them one index at a time has been told to make a mistake.";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim explain --indices 0,0,5,5,0,0,5,5
  lanesim explain --html waterfall.html
  lanesim explain --flaw no-loop
  lanesim explain shader.frag.spv --pass non-uniform --subgroup-size 32")]
pub struct Arguments {
    /// A program or a scenario [default: a waterfall loop on eight lanes]
    #[arg(value_name = "PROGRAM | SCENARIO")]
    file: Option<PathBuf>,
    #[command(flatten)]
    chain: Chain,
    /// The descriptor index of each lane, repeated if too few. Give it again for a second handle
    #[arg(long, value_name = "N[,N...]", value_parser = indices)]
    indices: Vec<Vec<u32>>,
    /// Lanes in a subgroup [default: 8, or the scenario's]
    #[arg(long, value_name = "N", value_parser = subgroup_size)]
    subgroup_size: Option<u32>,
    /// Write a web page that steps through the run, in place of the table
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a picture of the first loop's turns, in place of the table
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Do not fold long loops
    #[arg(long)]
    all: bool,
    /// What the random inputs are drawn from
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The device that a PROGRAM runs on: vulkan, scalar, or a RON file [default: vulkan]
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    import: Import,
}

fn indices(text: &str) -> Result<Vec<u32>, String> {
    let parsed = text.split(',').map(|index| index.trim().parse()).collect::<Result<_, _>>();
    parsed.map_err(|_| "expected whole numbers with commas between, as in 3,1,3,0".to_owned())
}

/// A program, and what is to be made of it.
struct Source {
    title: String,
    about: String,
    program: Program,
    passes: Vec<Box<dyn Pass>>,
    after: Option<(Program, Device)>,
    options: Options,
    /// Whether the second program is meant to be wrong, so that it is worth searching for inputs that show it.
    is_suspect: bool,
}

impl Source {
    fn passes(&self) -> Vec<&dyn Pass> {
        self.passes.iter().map(Box::as_ref).collect()
    }

    fn request(&self) -> Result<Request, Error> {
        let (passes, mut options) = (self.passes(), self.options.clone());
        let lowered = lanesim::lower::lower(&self.program, &options.device, &passes)?.pop();
        let original = (self.program.clone(), options.device.clone());
        let programs = [original].into_iter().chain(lowered.or_else(|| self.after.clone())).collect();
        let is_lowering = self.after.is_none();
        options.exact |= is_lowering && !passes.iter().any(|pass| pass.rearranges_floats());
        Ok(Request { title: self.title.clone(), about: self.about.clone(), programs, is_lowering, options })
    }

    fn search(&self) -> Result<Report, Error> {
        match &self.after {
            Some((after, device)) => lanesim::diff(&self.program, after, device, &self.options),
            None => lanesim::check(&self.program, &self.passes(), &self.options),
        }
    }
}

impl Arguments {
    pub fn run(mut self) -> Result<Status, Error> {
        let subject = self.subject()?;
        let mut story = Story::new(&subject)?;
        if let Some(path) = &self.svg {
            write(path, &svg::render(&story)?)?;
        }
        if let Some(path) = &self.html {
            story.vary()?;
            write(path, &page::render(&story))?;
        }
        if self.html.is_none() && self.svg.is_none() {
            output::print_styled(&terminal::render(&story, self.all))?;
            if std::env::args_os().len() == 2 {
                output::print("\nTry `--indices 0,0,5,5`, `--flaw no-loop`, or `--html lesson.html`.")?;
            }
        }
        Ok(if story.cases[0].has_failed() { Status::Failure } else { Status::Success })
    }

    /// Inputs that someone chose are shown if they tell the story; otherwise the checker's counterexample is.
    fn subject(&mut self) -> Result<Subject, Error> {
        let mut source = self.source()?;
        source.options.seed = self.seed.unwrap_or(source.options.seed);
        self.subgroup_size.inspect(|&size| source.options.subgroup_sizes = vec![size]);
        let mut subject = Subject::new(source.request()?)?;
        subject.set_indices(&self.indices)?;
        let Some(referee) = subject.referee.as_ref().filter(|_| source.is_suspect && self.indices.is_empty())
        else {
            return Ok(subject);
        };
        let is_chosen = !source.options.given.inputs.is_empty();
        if is_chosen && matches!(referee.judge(&subject.inputs, subject.subgroup_size)?, Ruling::Refuted(_)) {
            return Ok(subject);
        }
        let Some(found) = source.search()?.counterexample else {
            subject.notes.push("The checker finds no input on which this goes wrong.".to_owned());
            return Ok(subject);
        };
        let shrunk = Subject::counterexample(&found, subject.is_lowering)?;
        Ok(Subject {
            title: source.title,
            about: format!("{} {}", source.about, shrunk.about).trim().to_owned(),
            ..shrunk
        })
    }

    fn source(&mut self) -> Result<Source, Error> {
        if self.file.is_none() && self.chain.passes.is_empty() && self.device.is_none() {
            self.chain.passes.push("non-uniform".to_owned());
        }
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if let Some(path) = self.file.as_deref().filter(|path| lanesim::has_extension(path, "ron")) {
            if self.device.is_some() || !self.chain.passes.is_empty() || self.chain.flaw.is_some() {
                return Err(Error::in_file(path, "a scenario names its own device, passes and flaw"));
            }
            let Scenario { about, program, passes, after, options, expect, .. } = Scenario::load(path)?;
            let is_suspect = matches!(expect, Expect::Refuted(_));
            return Ok(Source { title: name(path), about, program, passes, after, options, is_suspect });
        }
        let device = lanesim::load_device(self.device.as_deref().unwrap_or("vulkan"))?;
        let (passes, mut options) = (self.chain.configure()?, Options { device, ..Options::default() });
        let flaw = self.chain.flaw.as_ref().map(|flaw| format!(", with the flaw {flaw}")).unwrap_or_default();
        let (title, about, program) = match &self.file {
            Some(path) if passes.is_empty() => (name(path), "", self.import.load(path)?),
            Some(path) => (
                format!("{} after {}", name(path), self.chain.passes.join(", ")),
                "",
                self.import.load(path)?,
            ),
            None => {
                let (program, given) = explain::lesson()?;
                options.given = given;
                match self.chain.passes.iter().any(|pass| pass.starts_with("non-uniform")) {
                    true if self.chain.flaw.is_some() => {
                        ("A waterfall loop".to_owned(), FLAWED_LESSON, program)
                    }
                    true => ("A waterfall loop".to_owned(), LESSON, program),
                    false => ("A texture for each pixel".to_owned(), "", program),
                }
            }
        };
        let is_suspect = self.chain.flaw.is_some();
        Ok(Source {
            title: title + &flaw,
            about: about.to_owned(),
            program,
            passes,
            after: None,
            options,
            is_suspect,
        })
    }
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    lanesim::write_file(path, text.as_bytes())?;
    output::print(&format!("wrote {}", path.display()))
}
