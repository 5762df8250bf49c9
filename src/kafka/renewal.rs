//! Keeps every client supplied with a token, from a thread of its own.
//!
//! librdkafka would ask through a client's main queue. The Publisher serves the producers' and must not wait for
//! HTTP, and nobody serves the probe's. So tokens are pushed, busy or idle, and one serves all the clients.

use std::{
    sync::Once,
    thread,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;

use super::{
    login::{Login, Token},
    native::{Enrolled, Native, Roll},
};

const SHORTEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

/// A process has one identity with Kafka.
static CLIENTS: Roll = Roll::new();
static LATEST: Mutex<Option<Token>> = Mutex::new(None);

/// Gives `client` the current token, and each later one for as long as it lives. It never waits for a fetch.
pub fn supply<C: Native>(client: C, login: Option<Login>) -> Enrolled<C> {
    static STARTED: Once = Once::new();
    let Some(login) = login else { return Enrolled::new(client, None) };
    let client = Enrolled::new(client, Some(&CLIENTS));
    if let Some(token) = LATEST.lock().as_ref().filter(|token| token.expires > SystemTime::now()) {
        CLIENTS.set_token(token);
    }
    STARTED.call_once(|| drop(thread::spawn(move || renew(&login))));
    client
}

fn renew(login: &Login) -> ! {
    let mut retry = SHORTEST_WAIT;
    loop {
        thread::sleep(match login.fetch() {
            Ok(token) => {
                // The other half of its life is for retries, if the provider is down by then.
                let half_life = token.expires.duration_since(SystemTime::now()).unwrap_or_default() / 2;
                CLIENTS.set_token(LATEST.lock().insert(token));
                retry = SHORTEST_WAIT;
                half_life.max(SHORTEST_WAIT)
            }
            Err(error) => {
                CLIENTS.report_no_token(&format!("{error:#}"));
                retry = LONGEST_RETRY.min(2 * retry);
                retry
            }
        });
    }
}
