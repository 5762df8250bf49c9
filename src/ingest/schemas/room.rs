//! Bounds the memory that parsed copies of data take at once, however many threads there are.
//!
//! The byte budget will not do: a request would wait for it while holding some, or be shed though the service is idle.

use parking_lot::{Condvar, Mutex};

/// No further copy is begun while those under way take this much.
const LIMIT: usize = 32 << 20;
/// Data up to this length is not counted, so most events take no lock.
const SMALL: usize = 8 << 10;
/// For one value or name, with the spare capacity of a growing array.
const BYTES_PER_ITEM: usize = 64;

static HELD: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

/// Room for one parsed copy, until it is dropped.
pub struct Room(usize);

impl Room {
    /// Blocks the thread, but only for checks that other threads are running now, which wait for nothing.
    pub fn for_copy_of(json: &[u8]) -> Option<Self> {
        if json.len() <= SMALL {
            return None;
        }
        let items = json.iter().filter(|byte| matches!(byte, b'[' | b'{' | b',' | b':')).count();
        let bytes = json.len() + items * BYTES_PER_ITEM;
        let mut held = HELD.lock();
        FREED.wait_while(&mut held, |held| *held >= LIMIT);
        *held += bytes;
        Some(Self(bytes))
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        *HELD.lock() -= self.0;
        FREED.notify_all();
    }
}
