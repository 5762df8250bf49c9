//! Posts a stream of events to the service.
//!
//! A thread cuts the `input` into events, which wait in `lanes` for the `courier` to post them.

mod api;
mod courier;
mod input;
mod keys;
mod lanes;
mod report;

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use api::Api;
use courier::{Courier, Parcel};
use humantime_serde::re::humantime::parse_duration;
use indicatif::{ProgressBar, ProgressStyle};
use input::{Input, Item};
use lanes::Lanes;
use report::Report;
use tokio::sync::{Semaphore, mpsc};

/// The most that events may take between being read and being settled, each with its bookkeeping.
const MEMORY: usize = 8 << 20;
const BOOKKEEPING: usize = 128;

#[derive(clap::Args)]
pub struct Arguments {
    /// JSON Lines, a JSON array or one event [default: stdin]
    file: Option<PathBuf>,

    /// Where the service is, such as http://localhost:8080
    #[arg(long, env = "WOLFRAM_URL")]
    url: reqwest::Url,

    /// A bearer token; prefer the variable, since other users can see arguments
    #[arg(long, env = "WOLFRAM_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// A PEM file with a client certificate and its key, for a service that requires one
    #[arg(long, env = "WOLFRAM_CLIENT_CERT", value_name = "FILE")]
    client_cert: Option<PathBuf>,

    /// Give up when retries have made no progress for this long
    #[arg(long, default_value = "30s", value_parser = parse_duration, value_name = "DURATION")]
    retry_for: Duration,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (source, length): (Box<dyn Read + Send>, _) = match arguments.file.as_ref().filter(|path| *path != "-") {
        Some(path) => {
            let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
            let length = file.metadata()?.len();
            (Box::new(file), length)
        }
        None => (Box::new(io::stdin()), 0),
    };
    let template = if length > 0 { "{wide_bar} {bytes}/{total_bytes}, {eta} left" } else { "{spinner} {bytes} read" };
    let bar = ProgressBar::new(length).with_style(ProgressStyle::with_template(template)?);
    let api = Api::new(&arguments.url, arguments.token.as_deref(), arguments.client_cert.as_deref())?;
    let items = read_in_background(Input::new(bar.wrap_read(source)));
    let courier = Arc::new(Courier::new(api, Report::new(bar), arguments.retry_for));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(dispatch(items, &courier));
    courier.report.conclude()
}

fn read_in_background(mut input: Input<impl Read + Send + 'static>) -> mpsc::Receiver<io::Result<Vec<Item>>> {
    let (sender, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        loop {
            let items = input.next_items();
            if items.as_ref().is_ok_and(Vec::is_empty) || sender.blocking_send(items).is_err() {
                break;
            }
        }
    });
    receiver
}

async fn dispatch(mut input: mpsc::Receiver<io::Result<Vec<Item>>>, courier: &Arc<Courier>) {
    let (report, memory) = (&courier.report, Arc::new(Semaphore::new(MEMORY)));
    let mut lanes = Lanes::new();
    loop {
        let items = tokio::select! {
            biased;
            () = report.stopped() => break,
            items = input.recv() => match items {
                Some(Ok(items)) => items,
                Some(Err(error)) => break report.stop(format!("cannot read the input: {error}")),
                None => break,
            },
        };
        lanes.open_if_possible(courier).await;
        for Item { line, text } in items {
            let keyed = text.and_then(|text| Ok((lanes.rule().hash(&text).map_err(|why| why.to_string())?, text)));
            let Ok((key, text)) = keyed.inspect_err(|why| report.refused(line, why)) else { continue };
            let cost = MEMORY.min(text.len() + BOOKKEEPING);
            if memory.available_permits() < cost {
                lanes.flush(courier).await;
            }
            let _memory = memory.clone().acquire_many_owned(cost as u32).await.expect("it is never closed");
            lanes.push(Parcel { line, text, key, is_in_doubt: false, is_overtaken: false, _memory });
        }
        lanes.flush(courier).await;
    }
    lanes.close().await;
}
