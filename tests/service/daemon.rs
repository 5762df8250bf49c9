//! Another project's server, run for one test.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::wait_for;

/// Dropping it kills it, with the processes that it started.
pub struct Daemon {
    child: Child,
    /// It runs there, and logs there.
    home: TempDir,
}

impl Daemon {
    pub fn start(home: TempDir, program: &str, args: &[&str]) -> Self {
        let log = File::create(home.path().join("log")).unwrap();
        let child = Command::new(program)
            .args(args)
            .current_dir(&home)
            .env("TMPDIR", home.path())
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {program}, which scripts/test fetches: {error}"));
        Self { child, home }
    }

    /// The loopback URL of the port that it logs after `prefix`.
    pub fn origin(&self, prefix: &str) -> String {
        wait_for(&format!("a port after {prefix:?}"), || {
            let log = self.log();
            let ports = log.split(prefix).skip(1).filter_map(|rest| rest.split_once(|c: char| !c.is_ascii_digit()));
            let port = ports.filter_map(|(digits, _)| digits.parse::<u16>().ok()).find(|port| *port != 0)?;
            Some(format!("http://127.0.0.1:{port}"))
        })
    }

    fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = Command::new("kill").args(["-s", "KILL", "--", &format!("-{}", self.child.id())]).status();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- the daemon's log\n{}", self.log());
        }
    }
}
