//! The accept loop, one connection a message. Connections are tasks of their own, so a crash here drops none.

use ractor::{Actor, ActorRef};

use super::{Handled, Tree, address::Letter};
use crate::telemetry::Counted;

pub struct Acceptor(pub &'static Tree);

impl Actor for Acceptor {
    type Msg = Letter<()>;
    type State = Counted;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<Counted> {
        let up = self.0.acceptor.occupy(myself);
        self.0.acceptor.nudge(());
        Ok(up)
    }

    async fn handle(&self, _: ActorRef<Self::Msg>, letter: Self::Msg, _: &mut Counted) -> Handled {
        // Waiting for a client is not handling time.
        drop(letter.open());
        self.0.server.accept(&self.0.gateway).await;
        self.0.acceptor.nudge(());
        Ok(())
    }
}
