//! Fetches the identity provider's keys: at boot, on a timer, and when a token names an unknown one.

use std::time::Duration;

use ractor::{Actor, ActorRef};

use super::{
    Handled, Tree,
    address::{Address, Letter},
};
use crate::telemetry::{Counted, logs::Throttle};

/// The wait after a failed fetch, unless the timer is shorter anyway.
const RETRY: Duration = Duration::from_secs(2);

pub enum Fetch {
    Scheduled,
    Asked,
}

pub struct KeyRefresher(pub &'static Tree);

impl KeyRefresher {
    pub fn address(&self) -> &'static Address<Fetch> {
        self.0.key_refresher.expect("it is started only where there is a provider")
    }
}

impl Actor for KeyRefresher {
    type Msg = Letter<Fetch>;
    type State = (Throttle, Counted);
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<Self::State> {
        let up = self.address().occupy(myself);
        self.address().nudge(Fetch::Scheduled);
        Ok((Throttle::default(), up))
    }

    async fn handle(
        &self,
        myself: ActorRef<Self::Msg>,
        letter: Self::Msg,
        (complaints, _): &mut Self::State,
    ) -> Handled {
        let (fetch, _timer) = letter.open();
        let gateway = &self.0.gateway;
        let outcome = gateway.verifier.refresh_keys().await;
        if let Err(error) = &outcome {
            let effect = if gateway.verifier.has_keys() { "the last ones stay in use" } else { "no token is accepted" };
            if complaints.allows(effect) {
                tracing::warn!("cannot get the identity provider's keys, so {effect}: {error:#}");
            }
        }
        if let (Fetch::Scheduled, Some(provider)) = (fetch, &gateway.settings.auth.provider) {
            let pause = if outcome.is_ok() { provider.refresh } else { provider.refresh.min(RETRY) };
            self.address().remind(&myself, pause, Fetch::Scheduled);
        }
        Ok(())
    }
}
