//! The parent of the validators, and the way in to them from HTTP.

use std::{pin::Pin, sync::OnceLock, time::Duration};

use ractor::{Actor, ActorRef, SupervisionEvent};
use tokio::sync::oneshot;

use super::{
    Handled, Tree,
    address::{Letter, count_message},
    validator::{Job, Validator},
};
use crate::{
    http::{Answer, Intake, Submission},
    ingest::{Cause, Refusal, Written},
    kafka::Trouble,
    telemetry::{Counted, Failure},
};

/// How long past its delivery timeout a request waits for a Publisher that is itself late.
const PUBLISHER_LATENESS: Duration = Duration::from_secs(3);

pub struct Validators(pub &'static Tree);

impl Validators {
    /// The tree contains its own intake, so it is filled in afterwards.
    pub fn intake(tree: &'static OnceLock<Tree>) -> impl Intake {
        Entrance(tree)
    }
}

impl Actor for Validators {
    type Msg = Letter<()>;
    type State = [Counted; 2];
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<Self::State> {
        self.0.validators.vitals.adopt(&self.0.validator);
        Ok([self.0.validators.occupy(myself), self.0.validator.begin()])
    }

    /// A validator is never restarted: its failure costs its own request a 500, and nothing more.
    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Self::Msg>,
        event: SupervisionEvent,
        _: &mut Self::State,
    ) -> Handled {
        count_message(&self.0.validators.vitals);
        if let SupervisionEvent::ActorFailed(_, error) = event {
            self.0.validator.fail(Failure::Crash);
            tracing::error!(actor = self.0.validator.name, "actor failed: {error}");
        }
        Ok(())
    }
}

struct Entrance(&'static OnceLock<Tree>);

impl Intake for Entrance {
    fn submit(&self, submission: Submission) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        Box::pin(submit(self.0.wait(), submission))
    }
}

async fn submit(tree: &'static Tree, submission: Submission) -> Answer {
    let validator = loop {
        // Boxed, or its kilobytes would stay with the request until Kafka has answered.
        if let Some(parent) = tree.validators.actor()
            && let Ok((validator, _)) =
                Box::pin(Actor::spawn_linked(None, Validator(tree), (), parent.get_cell())).await
        {
            break validator;
        }
        if !tree.validators.pause_for_restart(submission.deadline).await {
            return Err(Trouble::Restarting.into());
        }
    };
    let give_up = submission.deadline + tree.gateway.settings.publisher.delivery_timeout + PUBLISHER_LATENESS;
    let (reply, answer) = oneshot::channel();
    Letter::new(Job { submission, reply }, &tree.validator).post(&validator).map_err(|_| Trouble::Restarting)?;
    drop(validator);
    match tokio::time::timeout_at(give_up.into(), answer).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) => Err(Cause::Internal.because(
            "the service failed while checking this request; give its operator the time, since its log has the cause",
        )),
        Err(_) => Err(Refusal::unpersistable(Written::Unknown, Trouble::TimedOut)),
    }
}
