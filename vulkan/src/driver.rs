//! The parent's side: starts the child, gives it a time limit, and starts another when it is lost.

use std::ffi::OsString;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Dispatch, Error, Info, Output, SERVE_ARGUMENT, wire};

/// The least time that a driver is given to start.
const START_LIMIT: Duration = Duration::from_secs(30);

/// How to start a driver.
#[derive(Clone, Debug)]
pub struct Launch {
    /// An executable that calls [`serve`](crate::serve) when it is given [`SERVE_ARGUMENT`], as `lanesim` does.
    pub executable: PathBuf,
    /// Part of the device's or the driver's name, in either case. If empty, a GPU is preferred.
    pub name: String,
    /// How long one dispatch may take, with compiling and copying.
    pub time_limit: Duration,
    /// Variables to set for the driver.
    pub environment: Vec<(OsString, OsString)>,
}

impl Launch {
    /// Any device, with a minute for each dispatch.
    pub fn new(executable: impl Into<PathBuf>) -> Self {
        let time_limit = Duration::from_secs(60);
        Self { executable: executable.into(), name: String::new(), time_limit, environment: Vec::new() }
    }
}

/// A device that runs one program after another.
pub struct Driver {
    launch: Launch,
    info: Info,
    /// `None` after a failure, until the next run.
    child: Option<Child>,
}

impl Driver {
    /// Starts the child, and opens the device in it.
    pub fn open(launch: Launch) -> Result<Self, Error> {
        let (child, info) = Child::start(&launch)?;
        Ok(Self { launch, info, child: Some(child) })
    }

    /// What the device says of itself.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// Runs a program. The driver can be used again after any error.
    pub fn run(&mut self, dispatch: &Dispatch<'_>) -> Result<Output, Error> {
        let (job, readers) = dispatch.job()?;
        let mut child =
            self.child.take().map_or_else(|| Child::start(&self.launch).map(|(child, _)| child), Ok)?;
        let reply = child.ask(&job, self.launch.time_limit.saturating_mul(job.repeat));
        self.child = (!matches!(reply, Err(Error::Failed(_)))).then_some(child);
        reply.map(|reply| Output::new(reply, &readers))
    }
}

struct Child {
    process: std::process::Child,
    requests: Sender<Vec<u8>>,
    replies: Receiver<Vec<u8>>,
}

impl Child {
    fn start(launch: &Launch) -> Result<(Self, Info), Error> {
        let mut command = Command::new(&launch.executable);
        // Mesa's cache would grow with every program, and lavapipe's mixes up code for different subgroup sizes.
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        command.arg(SERVE_ARGUMENT).envs(launch.environment.iter().cloned());
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process =
            process.map_err(|why| Error::Setup(format!("{}: {why}", launch.executable.display())))?;
        let (mut input, output) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let ((requests, outbox), (inbox, replies)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        // Pipes have no time limit, so a thread waits on them. It ends when the child does.
        std::thread::spawn(move || {
            let mut output = BufReader::new(output);
            outbox.iter().try_for_each(|request| {
                wire::send(&mut input, &request).ok()?;
                inbox.send(wire::receive(&mut output).ok()?).ok()
            })
        });
        let mut child = Self { process, requests, replies };
        let info = child.ask(&launch.name, launch.time_limit.max(START_LIMIT))?;
        Ok((child, info))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize, limit: Duration) -> Result<T, Error> {
        // If nobody takes the request, the wait below ends at once and says why.
        _ = self.requests.send(wire::encode(request));
        let why = match self.replies.recv_timeout(limit).map(|reply| postcard::from_bytes(&reply)) {
            Ok(Ok(reply)) => return reply,
            Ok(Err(why)) => format!("the driver's process gave a bad reply: {why}"),
            Err(RecvTimeoutError::Timeout) => {
                format!("the driver did not finish in {limit:?}, and was stopped")
            }
            Err(RecvTimeoutError::Disconnected) => format!("the driver crashed ({})", self.stop()),
        };
        Err(Error::Failed(why))
    }

    /// Ends the process unless it has ended, and says how it did.
    fn stop(&mut self) -> String {
        _ = self.process.kill();
        self.process.wait().map_or_else(|why| why.to_string(), |status| status.to_string())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}
