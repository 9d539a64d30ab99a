//! The command line of lanesim. Each command has a file in `command/`.

mod arguments;
mod command;
mod driver;
mod explain;
mod output;
mod signals;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use lanesim::Error;

use crate::output::Status;

/// Runs a shader before and after a compiler pass, lane by lane, and shows the smallest input that differs.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
PROGRAM is .lane, .spv, .wgsl, .spvasm, .hlsl, or GLSL (.vert, .tese, .frag, .comp).

Exit status: 0 agree, 1 refuted or failed, 2 bad usage or input, 3 inconclusive.

Examples:
  lanesim check shader.frag.spv --pass non-uniform
  lanesim diff before.spv after.spv
  lanesim explain"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one for each core]
    #[arg(long, short, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Lower programs, then compare each with its original
    Check(command::check::Arguments),
    /// Compare any two programs
    Diff(command::diff::Arguments),
    /// Find one program's own hazards
    Lint(command::lint::Arguments),
    /// Run RON scenarios and Amber scripts, or folders of them
    Replay(command::replay::Arguments),
    /// Print a program as text, after any passes
    Lower(command::lower::Arguments),
    /// Run one program once
    Run(command::run::Arguments),
    /// Test a pass, a tool or a driver on generated programs
    Fuzz(command::fuzz::Arguments),
    /// Make a failing scenario as small as it will go
    Reduce(command::reduce::Arguments),
    /// Show a run lane by lane, in the terminal or as a web page
    Explain(command::explain::Arguments),
    /// Show a kernel's thread payload
    Layout(command::layout::Arguments),
    /// List the passes, with their options and flaws
    Passes(command::passes::Arguments),
    /// Print a script that completes commands in a shell
    #[command(
        after_help = "Examples:\n  lanesim completions bash\n\nWith `source <(lanesim completions bash)` in ~/.bashrc, bash loads it."
    )]
    Completions { shell: clap_complete::Shell },
    /// The child process that `--driver` starts
    #[command(name = lanesim::vulkan::SERVE_ARGUMENT, hide = true)]
    ServeDriver,
}

impl Cli {
    fn run(self) -> Result<Status, Error> {
        output::start_clock();
        #[cfg(unix)]
        signals::handle().map_err(|why| Error::Input(format!("cannot handle signals: {why}")))?;
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.unwrap_or(0).into());
        threads.build_global().map_err(|why| Error::Input(why.to_string()))?;
        match self.command {
            Command::Check(arguments) => arguments.run(),
            Command::Diff(arguments) => arguments.run(),
            Command::Lint(arguments) => arguments.run(),
            Command::Replay(arguments) => arguments.run(),
            Command::Lower(arguments) => arguments.run(),
            Command::Run(arguments) => arguments.run(),
            Command::Fuzz(arguments) => arguments.run(),
            Command::Reduce(arguments) => arguments.run(),
            Command::Explain(arguments) => arguments.run(),
            Command::Layout(arguments) => arguments.run(),
            Command::Passes(arguments) => arguments.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "lanesim", &mut script);
                output::print(&String::from_utf8_lossy(&script)).map(|()| Status::Success)
            }
            Command::ServeDriver => lanesim::vulkan::serve(),
        }
    }
}

fn main() -> ExitCode {
    ExitCode::from(Cli::parse().run().unwrap_or_else(|error| {
        output::complain("error", &error.to_string());
        Status::of_error(&error)
    }) as u8)
}

#[test]
fn every_command_has_examples_that_parse() {
    let cli = Cli::command();
    for command in cli.get_subcommands().filter(|command| !command.is_hide_set()).chain([&cli]) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<&str> = help.lines().filter(|line| line.starts_with("  lanesim ")).collect();
        assert!(!examples.is_empty(), "{} has no example", command.get_name());
        for example in examples {
            Cli::try_parse_from(shlex::split(example).unwrap())
                .unwrap_or_else(|why| panic!("{example}: {why}"));
        }
    }
}
