//! Each key has one lane, and each lane one request in flight: lanes run side by side, yet keys keep their order.

use std::{collections::VecDeque, sync::Arc};

use tokio::{sync::mpsc, task::JoinSet};

use super::{
    courier::{Courier, Parcel},
    keys::KeyRule,
};

const LANES: usize = 8;

pub enum Lanes {
    /// The service's key rule is not known yet, so events go one batch after another.
    Unopened {
        waiting: VecDeque<Parcel>,
        accepted: Option<String>,
    },
    Open {
        rule: KeyRule,
        queues: Vec<mpsc::UnboundedSender<Parcel>>,
        tasks: JoinSet<()>,
    },
}

impl Lanes {
    pub fn new() -> Self {
        Self::Unopened { waiting: VecDeque::new(), accepted: None }
    }

    /// If the service does not tell its rule, a single lane keeps every order.
    pub async fn open_if_possible(&mut self, courier: &Arc<Courier>) {
        let Self::Unopened { accepted: Some(event), .. } = self else { return };
        let (rule, count) = KeyRule::learn(&courier.api, event).await.map_or((KeyRule::USUAL, 1), |rule| (rule, LANES));
        let (queues, receivers): (_, Vec<_>) = (0..count).map(|_| mpsc::unbounded_channel()).unzip();
        let tasks = receivers.into_iter().map(|parcels| run_lane(courier.clone(), parcels)).collect();
        *self = Self::Open { rule, queues, tasks };
    }

    pub fn rule(&self) -> KeyRule {
        if let Self::Open { rule, .. } = self { *rule } else { KeyRule::USUAL }
    }

    pub fn push(&mut self, parcel: Parcel) {
        match self {
            Self::Unopened { waiting, .. } => waiting.push_back(parcel),
            Self::Open { queues, .. } => {
                let queue = &queues[parcel.key as usize % queues.len()];
                assert!(queue.send(parcel).is_ok(), "a lane runs until its queue is closed");
            }
        }
    }

    /// Open lanes need no prompting.
    pub async fn flush(&mut self, courier: &Courier) {
        let Self::Unopened { waiting, accepted } = self else { return };
        while !waiting.is_empty() {
            *accepted = courier.deliver_batch(waiting).await.or(accepted.take());
        }
    }

    /// Waits until every event is settled.
    pub async fn close(self) {
        if let Self::Open { queues, tasks, .. } = self {
            drop(queues);
            tasks.join_all().await;
        }
    }
}

async fn run_lane(courier: Arc<Courier>, mut parcels: mpsc::UnboundedReceiver<Parcel>) {
    let mut queue = VecDeque::new();
    loop {
        queue.extend(std::iter::from_fn(|| parcels.try_recv().ok()));
        if !queue.is_empty() {
            courier.deliver_batch(&mut queue).await;
        } else if let Some(parcel) = parcels.recv().await {
            queue.push_back(parcel);
        } else {
            return;
        }
    }
}
