//! All that reaches the terminal, and the exit status.
//!
//! Names and source lines come from users' files, so control characters are escaped on the way out.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use lanesim::{Error, Verdict};

/// How a command ended. The values are the exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Failure = 1,
    BadInput = 2,
    Inconclusive = 3,
}

impl Status {
    pub fn of_error(error: &Error) -> Self {
        match error {
            Error::Input(_) | Error::Unsupported(_) => Self::BadInput,
            Error::Pass(_) => Self::Failure,
        }
    }

    /// The one that a script most needs to hear of.
    pub fn worst(self, other: Self) -> Self {
        let order = [Self::Success, Self::Inconclusive, Self::BadInput, Self::Failure];
        std::cmp::max_by_key(self, other, |status| order.iter().position(|known| known == status))
    }

    fn style(self) -> Style {
        let colour = match self {
            Self::Success => AnsiColor::Green,
            Self::Inconclusive => AnsiColor::Yellow,
            Self::Failure | Self::BadInput => AnsiColor::Red,
        };
        colour.on_default().bold()
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Agree => Self::Success,
            Verdict::Refuted => Self::Failure,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }
}

/// `text` with nothing in it that a terminal or an XML parser would act on.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && !matches!(character, '\n' | '\t') {
            true => printable.extend(character.escape_unicode()),
            false => printable.push(character),
        }
    }
    printable
}

fn write(line: std::fmt::Arguments<'_>) -> Result<(), Error> {
    erase_progress();
    match writeln!(anstream::stdout().lock(), "{line}") {
        // Whoever closed the pipe has read enough, and may still want the exit status.
        Err(why) if why.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("standard output: {why}")))
        }
        _ => Ok(()),
    }
}

pub fn print(text: &str) -> Result<(), Error> {
    write(format_args!("{}", printable(text.trim_end())))
}

/// Prints text whose first word is in the colour of a status.
pub fn announce(status: Status, text: &str) -> Result<(), Error> {
    let (style, text) = (status.style(), printable(text.trim_end()));
    let (word, rest) = text.split_at(text.find([':', ' ']).unwrap_or(text.len()));
    write(format_args!("{style}{word}{style:#}{rest}"))
}

/// Prints lines, each made of pieces in their own styles.
pub fn print_styled(lines: &[Vec<(Style, String)>]) -> Result<(), Error> {
    lines.iter().try_for_each(|line| {
        let pieces = line.iter().map(|(style, text)| format!("{style}{}{style:#}", printable(text)));
        write(format_args!("{}", pieces.collect::<String>()))
    })
}

pub fn print_json(value: &serde_json::Value) -> Result<(), Error> {
    print(&value.to_string().replace(|c: char| c.is_control(), "\u{fffd}"))
}

/// Writes an error or a warning to standard error.
pub fn complain(label: &str, text: &str) {
    let style = Status::Failure.style();
    erase_progress();
    // There is nowhere left to report that this failed.
    _ = writeln!(anstream::stderr().lock(), "{style}{label}{style:#}: {}", printable(text.trim_end()));
}

/// The time from which progress is shown, and whether a line of it is on the terminal.
static PROGRESS_FROM: OnceLock<Instant> = OnceLock::new();
static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);

/// Lets work that outlasts a blink show its progress, if standard error is a terminal.
pub fn start_clock() {
    if std::io::stderr().is_terminal() {
        PROGRESS_FROM.get_or_init(|| Instant::now() + Duration::from_millis(300));
    }
}

/// Replaces the line of progress. Any other output erases it.
pub fn progress(text: impl Display) {
    if PROGRESS_FROM.get().is_some_and(|&from| Instant::now() >= from) {
        SHOWS_PROGRESS.store(true, Relaxed);
        _ = write!(std::io::stderr().lock(), "\r{:<78}\r", text.to_string());
    }
}

fn erase_progress() {
    if SHOWS_PROGRESS.swap(false, Relaxed) {
        _ = write!(std::io::stderr().lock(), "{:78}\r", "");
    }
}

/// A word as a POSIX shell needs it typed.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=,+@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
