//! For the fault tests, and compiled only for them. Each line on stdin is `fatal`, which fails a producer for good,
//! or an actor's name, which makes it panic at its next message.

use std::{io, thread};

use parking_lot::Mutex;

use super::{Tree, supervisor::Child};

static ARMED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn listen(tree: &'static Tree) {
    thread::spawn(move || {
        for fault in io::stdin().lines().map_while(Result::ok) {
            ARMED.lock().push(fault.clone());
            match &*fault {
                "fatal" => tree.outbox.lock().raise_fatal_error(),
                // These two would otherwise get no message.
                "supervisor" => tree.supervisor.nudge(Child::Publisher),
                "shutdown" => tree.shutdown.nudge(()),
                _ => {}
            }
        }
    });
}

pub fn trip(actor: &str) {
    let mut armed = ARMED.lock();
    if let Some(index) = armed.iter().position(|name| name == actor) {
        armed.remove(index);
        drop(armed);
        panic!("injected fault in {actor}");
    }
}
