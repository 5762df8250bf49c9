//! Relays in front of the brokers. They harm only Produce requests, so the cluster still looks healthy.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

const PRODUCE_API_KEY: [u8; 2] = [0, 0];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Sound,
    /// The broker gets the write, and nothing more comes back on that connection.
    SwallowingAcks,
    /// Writes are held, and reach the broker when the link changes, even if their sender is long gone.
    Stalled,
    Delayed(Duration),
    Throttled {
        bytes_per_second: u32,
    },
}

#[derive(Default)]
struct State {
    link: Mutex<Link>,
    harmed: AtomicUsize,
    /// A throttled link carries one request at a time, whichever connection it is on.
    wire: Mutex<()>,
}

#[derive(Clone, Default)]
pub struct Relays(Arc<State>);

impl Relays {
    pub fn start(routes: impl IntoIterator<Item = (SocketAddr, SocketAddr)>) -> Self {
        let relays = Self::default();
        for (front, broker) in routes {
            let (listener, relays) = (TcpListener::bind(front).unwrap(), relays.clone());
            thread::spawn(move || {
                for client in listener.incoming().flatten() {
                    let relays = relays.clone();
                    thread::spawn(move || relays.relay(&client, broker));
                }
            });
        }
        relays
    }

    pub fn set(&self, link: Link) {
        self.0.harmed.store(0, Ordering::SeqCst);
        *self.0.link.lock() = link;
    }

    /// How many Produce requests have met the current fault.
    pub fn harmed(&self) -> usize {
        self.0.harmed.load(Ordering::SeqCst)
    }

    fn relay(&self, client: &TcpStream, broker: SocketAddr) -> io::Result<()> {
        let broker = TcpStream::connect(broker)?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        let muted = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = forward_answers(&broker, client, &muted);
                client.shutdown(Shutdown::Both)
            });
            let _ = self.forward_requests(client, &broker, &muted);
            broker.shutdown(Shutdown::Write)
        })
    }

    fn forward_requests(&self, mut client: &TcpStream, mut broker: &TcpStream, muted: &AtomicBool) -> io::Result<()> {
        loop {
            let mut length = [0; 4];
            client.read_exact(&mut length)?;
            let mut request = vec![0; u32::from_be_bytes(length) as usize];
            client.read_exact(&mut request)?;
            if request.starts_with(&PRODUCE_API_KEY) {
                self.harm(request.len(), muted);
            }
            broker.write_all(&[&length[..], &request].concat())?;
        }
    }

    fn harm(&self, bytes: usize, muted: &AtomicBool) {
        let link = *self.0.link.lock();
        self.0.harmed.fetch_add(usize::from(link != Link::Sound), Ordering::SeqCst);
        match link {
            Link::Sound => {}
            Link::SwallowingAcks => muted.store(true, Ordering::SeqCst),
            Link::Stalled => {
                while *self.0.link.lock() == Link::Stalled {
                    thread::sleep(Duration::from_millis(20));
                }
            }
            Link::Delayed(delay) => thread::sleep(delay),
            Link::Throttled { bytes_per_second } => {
                let wire = self.0.wire.lock();
                thread::sleep(super::seconds(bytes as u64) / bytes_per_second);
                MutexGuard::unlock_fair(wire);
            }
        }
    }
}

fn forward_answers(mut broker: &TcpStream, mut client: &TcpStream, muted: &AtomicBool) -> io::Result<()> {
    let mut buffer = [0; 8192];
    loop {
        match broker.read(&mut buffer)? {
            0 => return Ok(()),
            _ if muted.load(Ordering::SeqCst) => {}
            // A client that has left must not keep its held writes from the broker.
            count => drop(client.write_all(&buffer[..count])),
        }
    }
}
