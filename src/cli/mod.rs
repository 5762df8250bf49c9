//! The command line: one file per command.

mod completions;
mod config;
mod dev;
mod healthcheck;
mod serve;
mod token;

use std::{io, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::config::{Settings, environment};

/// Takes CloudEvents over HTTP, checks them and writes them to Kafka.
///
/// Settings come from defaults, then the --config file, then the environment. `wolfram config` lists them all.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// A TOML file of settings
    #[arg(long, short, global = true, env = "WOLFRAM_CONFIG", value_name = "FILE")]
    config: Option<std::ffi::OsString>,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service (the default)
    Serve,
    /// Try the service on loopback, with an in-memory broker that keeps nothing
    Dev,
    /// Print a bearer token signed with AUTH_SECRET
    Token(token::Arguments),
    /// Check the settings and print them as they take effect, with secrets hidden
    Config,
    /// Exit 0 if the service on this machine is ready
    Healthcheck,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let Cli { config, command } = Cli::parse();
    let file = config.filter(|path| !path.is_empty()).map(PathBuf::from);
    let settings = || Settings::load(file.as_deref(), environment());
    let outcome = match command.unwrap_or(Command::Serve) {
        Command::Serve => settings().and_then(|settings| serve::run(settings, |_| Ok(()))),
        Command::Dev => dev::run(file.as_deref()),
        Command::Token(arguments) => settings().and_then(|settings| token::run(&settings, &arguments)),
        Command::Config => settings().and_then(|settings| config::run(Box::leak(settings.into()))),
        Command::Healthcheck => settings().and_then(|settings| healthcheck::run(&settings)),
        Command::Completions { shell } => completions::run(shell),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("wolfram: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Whoever reads our output has had enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
