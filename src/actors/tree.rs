//! All that the actors share and that outlives them: the composition root.

use std::sync::OnceLock;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    Stop,
    address::Address,
    bound::Bound,
    broker_health::Round,
    key_refresher::Fetch,
    publisher,
    restart::RestartPolicy,
    shutdown::Exit,
    supervisor::{self, Child},
    validators::Validators,
};
use crate::{
    auth::Verifier,
    config::Settings,
    http::{Certificates, Gateway, Holdings, Server},
    ingest::{Budget, Cause, Rules},
    kafka::{self, Health, Outbox, Probe},
    telemetry::{Lifecycle, Metrics, Tracer, Vitals},
};

pub struct Tree {
    pub gateway: Gateway,
    pub server: Server,
    pub(super) outbox: Mutex<Outbox>,
    pub(super) bound: Bound,
    pub(super) probe: Probe,
    pub(super) restarts: Mutex<RestartPolicy>,
    pub(super) stop: watch::Sender<Option<Stop>>,
    pub(super) exit: Mutex<Exit>,

    pub(super) supervisor: &'static Address<Child>,
    pub(super) publisher: &'static Address<publisher::Message>,
    pub(super) broker_health: Address<Round>,
    pub(super) key_refresher: Option<&'static Address<Fetch>>,
    pub(super) validators: Address<()>,
    pub(super) validator: Vitals,
    pub(super) acceptor: Address<()>,
    pub(super) shutdown: Address<()>,
}

impl Tree {
    /// Checks every setting, then binds. There is one tree for the life of the process.
    pub async fn plant(settings: Settings) -> anyhow::Result<&'static Self> {
        let settings = forever(settings);
        let metrics = forever(Metrics::new(&settings.telemetry));
        Cause::COMMON.iter().for_each(|cause| drop(metrics.rejected(cause.reason())));
        let key_refresher =
            settings.auth.provider.as_ref().map(|_| forever(Address::new(metrics.vitals("key_refresher"))));
        let refetch = move || key_refresher.into_iter().for_each(|address| address.nudge(Fetch::Asked));
        let verifier = Verifier::new(&settings.auth, metrics, Box::new(refetch))?;
        let rules = Rules::new(settings)?;
        let certificates = settings.tls.as_ref().map(Certificates::load).transpose()?;
        let producer_config = kafka::producer_config(&settings.publisher)?;
        let health = forever(Health::new(&settings.publisher));
        let tracer = Tracer::new(&settings.telemetry)?;

        let supervisor = forever(Address::new(metrics.vitals("supervisor")));
        let publisher = forever(Address::new(metrics.vitals("publisher")));
        let bound = Bound::new(settings.publisher.queue_capacity, &publisher.vitals);
        let doorbell = forever(|| publisher.nudge(publisher::Message::Reports));
        let unusable = "the Kafka settings are not usable";
        let probe = Probe::new(&producer_config).context(unusable)?;
        let outbox = Outbox::new(producer_config, settings.publisher.delivery_timeout, health, metrics, doorbell);

        let whole = forever(OnceLock::new());
        let tree = Self {
            outbox: Mutex::new(outbox.context(unusable)?),
            server: Server::bind(&settings.server).await?,
            gateway: Gateway {
                settings,
                certificates,
                verifier,
                rules,
                budget: Budget::new(settings.ingest.max_inflight_bytes),
                holdings: Holdings::new(settings.ingest.max_inflight_bytes),
                intake: Box::new(Validators::intake(whole)),
                health,
                metrics,
                tracer,
                lifecycle: Lifecycle::default(),
                root: &supervisor.vitals,
            },
            bound,
            probe,
            restarts: Mutex::default(),
            stop: watch::Sender::new(None),
            exit: Mutex::default(),
            supervisor,
            publisher,
            broker_health: Address::new(metrics.vitals("broker_health")),
            key_refresher,
            validators: Address::new(metrics.vitals("validators")),
            validator: metrics.vitals("validator"),
            acceptor: Address::new(metrics.vitals("acceptor")),
            shutdown: Address::new(metrics.vitals("shutdown")),
        };
        Ok(whole.get_or_init(|| tree))
    }

    /// Serves until the tree has been stopped and drained. An error says why the exit is not clean.
    pub async fn run(&'static self) -> anyhow::Result<()> {
        #[cfg(feature = "fault-injection")]
        super::faults::listen(self);
        // The coordinator keeps the deadline itself. This is for when it is the one that cannot run.
        let overdue = async {
            let asked = self.stop.subscribe().wait_for(Option::is_some).await.map(|stop| stop.map(|stop| stop.asked));
            if let Ok(Some(asked)) = asked {
                tokio::time::sleep_until((asked + self.gateway.settings.shutdown.timeout).into()).await;
            }
        };
        tokio::select! {
            () = supervisor::keep_running(self) => {}
            () = overdue => self.abandon_records(),
        }
        self.exit.lock().result()
    }
}

fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
