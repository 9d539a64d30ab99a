//! `lanesim passes`

use lanesim::Error;
use lanesim::lower::{CATALOG, PassInfo};
use serde_json::{Value, json};

use crate::output::{self, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanesim passes --json")]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<Status, Error> {
        if self.json {
            output::print_json(&json!({ "passes": CATALOG.iter().map(as_json).collect::<Value>() }))?;
        } else {
            output::print(&CATALOG.iter().map(as_text).collect::<Vec<_>>().join("\n"))?;
        }
        Ok(Status::Success)
    }
}

fn flaws(pass: &PassInfo) -> Vec<(&'static str, &'static str)> {
    pass.flaws.iter().map(|flaw| (flaw.name, flaw.summary)).collect()
}

fn as_json(pass: &PassInfo) -> Value {
    let named = |list: &[(&str, &str)]| {
        list.iter().map(|(name, summary)| json!({ "name": name, "summary": summary })).collect::<Value>()
    };
    json!({ "name": pass.name, "summary": pass.summary, "options": named(pass.options), "flaws": named(&flaws(pass)) })
}

fn as_text(pass: &PassInfo) -> String {
    let mut text = format!("{}\n  {}\n", pass.name, pass.summary);
    for (title, list) in
        [("options", pass.options), ("flaws", &flaws(pass))].into_iter().filter(|(_, list)| !list.is_empty())
    {
        text += &format!("  {title}:\n");
        text.extend(list.iter().map(|(name, summary)| format!("    {name:<22}{summary}\n")));
    }
    text
}
