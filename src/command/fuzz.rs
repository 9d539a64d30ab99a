//! `lanesim fuzz`, and what it shares with `lanesim reduce`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ArgGroup;
use lanesim::fuzz::{Campaign, Drivers, Found, Subject, Summary, Tool, fuzz_with};
use lanesim::scenario::{self, Origin};
use lanesim::{Error, Options, Pass};
use serde_json::json;

use crate::arguments::{Chain, subgroup_size};
use crate::driver::OnDriver;
use crate::output::{self, Status, quoted};
use crate::signals;

/// How long a campaign with no limit of its own runs.
const DEFAULT_TIME: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(group = ArgGroup::new("subject").args(["passes", "tool", "driver"]).required(true))]
#[command(after_help = "\
Examples:
  lanesim fuzz --pass non-uniform --seconds 60
  lanesim fuzz --tool 'spirv-opt -O {in} -o {out}' --keep-going --save found.ron
  lanesim fuzz --driver --shard 3/8")]
pub struct Arguments {
    #[command(flatten)]
    chain: Chain,
    #[command(flatten)]
    outside: Outside,
    /// Stop after this long [default: 10, unless --programs is given]
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Stop after this many programs, in all shards together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    programs: Option<u64>,
    /// Run the Kth of N disjoint parts; K is from 1 to N, and 0 is the same as N
    #[arg(long, value_name = "K/N", value_parser = shard, default_value = "1/1")]
    shard: (u64, u64),
    /// Search on after a finding, and group the duplicates
    #[arg(long)]
    keep_going: bool,
    /// What the programs and their inputs are drawn from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Trials of each program [default: 1, or 12 for a tool]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// The sizes that trials rotate through [default: 4 to 128]
    #[arg(long = "subgroup-size", value_name = "N[,N...]", value_delimiter = ',', value_parser = subgroup_size)]
    subgroup_sizes: Vec<u32>,
    /// The device that the originals run on: vulkan, scalar, or a RON file
    #[arg(long, default_value = "vulkan")]
    device: String,
    /// Compare floats bit for bit, even where a compiler may rearrange them
    #[arg(long)]
    exact: bool,
    /// Write the finding as a scenario; later ones go to FILE-2 and so on
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// A subject that is not a pass.
#[derive(clap::Args)]
pub struct Outside {
    /// A command that rewrites SPIR-V, as in 'spirv-opt -O {in} -o {out}'. No shell reads it
    #[arg(long, value_name = "COMMAND", conflicts_with = "driver")]
    tool: Option<String>,
    /// How long one run of the tool may take [default: 10]
    #[arg(long, value_name = "S", value_parser = seconds, requires = "tool")]
    tool_seconds: Option<Duration>,
    /// Also give the tool programs that declare maximal reconvergence or quad control
    #[arg(long, requires = "tool")]
    maximal_reconvergence: bool,
    #[command(flatten)]
    driver: OnDriver,
}

impl Outside {
    /// Calls `run` with the subject that was named, or else with `fallback`.
    pub fn with<T>(
        &self,
        fallback: Subject<'_>,
        run: impl FnOnce(Subject<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(launch) = self.driver.launch()? {
            return run(Subject::Driver(&Drivers::open(launch)?));
        }
        let Some(command) = &self.tool else { return run(fallback) };
        let mut tool = Tool::new(command)?;
        tool.time_limit = self.tool_seconds.unwrap_or(tool.time_limit);
        tool.maximal_reconvergence = self.maximal_reconvergence;
        run(Subject::Tool(&tool))
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "expected a number of seconds above zero".to_owned())
}

/// Arrays of jobs count from 0 or from 1, and either way their shards are all the shards.
fn shard(text: &str) -> Result<(u64, u64), String> {
    let number = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
    let parts = text.split_once('/').and_then(|(k, n)| number(k).zip(number(n)));
    let parts = parts.filter(|&(k, n)| n > 0 && k <= n).map(|(k, n)| (k % n, n));
    parts.ok_or_else(|| "expected K/N with K at most N, as in 3/8".to_owned())
}

/// Where a subject's second programs come from, for a scenario.
pub fn origin<'a>(subject: Subject<'_>, chain: &'a Chain) -> Origin<'a> {
    match subject {
        Subject::Passes(_) => Origin::Passes(&chain.passes, chain.flaw.as_deref()),
        _ => Origin::Program,
    }
}

/// Prints a finding, and the command that replays it from its file.
pub fn print_found(found: &Found, file: Option<&Path>) -> Result<(), Error> {
    output::announce(Status::Failure, &format!("refuted: {found}"))?;
    file.iter()
        .try_for_each(|file| output::print(&format!("  {:<13} {}", "saved", quoted(&file.to_string_lossy()))))
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        let passes = self.chain.configure()?;
        let passes: Vec<&dyn Pass> = passes.iter().map(Box::as_ref).collect();
        let options = Options {
            seed: self.seed,
            trials: self.trials,
            subgroup_sizes: self.subgroup_sizes.clone(),
            device: lanesim::load_device(&self.device)?,
            exact: self.exact,
            ..Options::default()
        };
        let time = self.seconds.or(self.programs.is_none().then_some(DEFAULT_TIME));
        let campaign = Campaign {
            options,
            programs: self.programs,
            time,
            shard: self.shard,
            keep_going: self.keep_going,
        };
        // Better to say so now than after an hour's search.
        let folder =
            self.save.as_deref().and_then(Path::parent).filter(|folder| !folder.as_os_str().is_empty());
        if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
            return Err(Error::in_file(folder, "there is no such folder to save in"));
        }
        let (stop, mut saved) = (signals::stop_flag(), Vec::new());
        let summary = self.outside.with(Subject::Passes(&passes), |subject| {
            fuzz_with(subject, &campaign, stop, |summary| {
                output::progress(progress(summary));
                self.save_news(&summary.findings, origin(subject, &self.chain), &mut saved)
            })
        })?;
        if self.json {
            let mut object = json!(summary);
            if let Some(first) = summary.findings.first() {
                object["instructions"] = json!(first.instructions);
            }
            output::print_json(&object)?;
        } else {
            self.print(&summary)?;
        }
        Ok(summary.verdict.into())
    }

    /// The file of the finding at `index`.
    fn file(&self, index: usize) -> Option<PathBuf> {
        let path = self.save.as_ref()?;
        let mut name = path.file_stem()?.to_owned();
        name.push(if index == 0 { String::new() } else { format!("-{}", index + 1) });
        Some(path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default()))
    }

    /// Writes each finding that is new, or smaller than when it was last written, so that no end loses one.
    fn save_news(&self, findings: &[Found], origin: Origin<'_>, sizes: &mut Vec<usize>) -> Result<(), Error> {
        sizes.resize(findings.len(), 0);
        for (index, (found, size)) in findings.iter().zip(sizes).enumerate() {
            if let Some(file) = self.file(index).filter(|_| *size != found.instructions) {
                lanesim::write_file(&file, scenario::save_found(found, origin).as_bytes())?;
                *size = found.instructions;
            }
        }
        Ok(())
    }

    fn print(&self, summary: &Summary) -> Result<(), Error> {
        for (index, found) in summary.findings.iter().enumerate() {
            print_found(found, self.file(index).as_deref())?;
            let number = found.number.unwrap_or_default();
            let others =
                if found.count > 1 { format!(", and {} like it", found.count - 1) } else { String::new() };
            output::print(&format!("  {:<13} program {number} of seed {}{others}", "found in", self.seed))?;
            output::print("")?;
        }
        output::announce(summary.verdict.into(), &summary.to_string())
    }
}

fn progress(summary: &Summary) -> String {
    let Summary { seconds, programs, changed, trials, voided, undecided, .. } = *summary;
    format!(
        "{seconds:.0} s: {programs} programs, {:.0}/s, {}% changed, {}% valid, {} found",
        summary.rate(),
        100 * changed / programs.max(1),
        100 * trials / (trials + voided + undecided).max(1),
        summary.findings.len()
    )
}
