//! Each caller's allowance of events and bytes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::claims::Claims;
use crate::config::Quota;

/// The busiest callers' meters. One that has been pushed out starts again with a whole allowance.
pub type Ledger = Cache<Name, Arc<Mutex<Meter>>>;

/// A digest, so that a long claim takes no more room than a short one.
type Name = [u8; SHA256_OUTPUT_LEN];

/// One caller under one quota. All of that caller's tokens share it.
pub struct Account {
    quota: &'static Quota,
    name: Name,
    ledger: Arc<Ledger>,
}

/// When the allowances of events and of bytes will each be whole again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Meter([Instant; 2]);

impl Account {
    /// The first quota whose claims match applies. Tokens without its `per` claim count as one caller.
    pub fn of(claims: &Claims, quotas: &'static [Quota], ledger: &Arc<Ledger>) -> Option<Self> {
        let (index, quota) = quotas.iter().enumerate().find(|(_, quota)| claims.satisfy(&quota.claims))?;
        let name = digest(&SHA256, format!("{index} {}", claims.text(&quota.per).unwrap_or_default()).as_bytes());
        Some(Self { quota, name: name.as_ref().try_into().expect("a digest's length"), ledger: ledger.clone() })
    }

    pub fn can_afford(&self, bytes: usize) -> Result<(), Duration> {
        let Some(meter) = self.ledger.get(&self.name) else { return Ok(()) };
        meter.lock().after(self.quota, [1, bytes], Instant::now()).map(drop)
    }

    pub fn spend(&self, events: usize, bytes: usize) -> Result<(), Duration> {
        let whole = || Ok::<_, Duration>(Arc::new(Mutex::new(Meter([Instant::now(); 2]))));
        let meter = self.ledger.get_or_insert_with(&self.name, whole)?;
        let mut meter = meter.lock();
        *meter = meter.after(self.quota, [events, bytes], Instant::now())?;
        Ok(())
    }
}

impl Meter {
    /// The meter once these events and bytes are spent, or the wait after which any request will pass.
    ///
    /// A whole allowance admits a request of any size, and the excess is owed: otherwise it could never be sent.
    fn after(self, quota: &Quota, amounts: [usize; 2], now: Instant) -> Result<Self, Duration> {
        let rates = [quota.events_per_second.map(|rate| rate.get() as usize), quota.bytes_per_second];
        let mut after = self;
        for ((whole_at, amount), rate) in after.0.iter_mut().zip(amounts).zip(rates) {
            let Some(rate) = rate else { continue };
            let is_whole = *whole_at <= now;
            *whole_at = now.max(*whole_at) + Duration::from_secs(amount as u64) / rate as u32;
            if !is_whole && *whole_at > now + quota.burst {
                return Err(self.0[0].max(self.0[1]) - now);
            }
        }
        Ok(after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn quota() -> Quota {
        toml::from_str("events-per-second = 10\nbytes-per-second = 1000").unwrap()
    }

    #[test]
    fn a_caller_that_never_pauses_gets_its_burst_and_then_its_rate() {
        let (quota, start) = (quota(), Instant::now());
        let (mut meter, mut passed) = (Meter([start; 2]), 0);
        for millisecond in 0..=10_000 {
            if let Ok(after) = meter.after(&quota, [1, 10], start + Duration::from_millis(millisecond)) {
                (meter, passed) = (after, passed + 1);
            }
        }
        assert_eq!(passed, 10 + 100);
    }

    #[test]
    fn a_request_larger_than_the_burst_passes_once_and_is_paid_off() {
        let (quota, start) = (quota(), Instant::now());
        let meter = Meter([start; 2]).after(&quota, [1, 5000], start).unwrap();
        assert_eq!(meter.after(&quota, [1, 1], start + SECOND), Err(4 * SECOND));
        assert!(meter.after(&quota, [256, 5000], start + 5 * SECOND).is_ok());
    }

    #[test]
    fn the_ledger_stays_bounded_and_keeps_a_busy_caller() {
        let quotas = Vec::leak(vec![toml::from_str("events-per-second = 1").unwrap()]);
        let ledger = Arc::new(Ledger::new(100));
        let account = |name: &str| {
            let claims = serde_json::from_value(serde_json::json!({"exp": 0, "sub": name})).unwrap();
            Account::of(&claims, quotas, &ledger).unwrap()
        };
        account("busy").spend(1000, 0).unwrap();
        for other in 0..2000 {
            assert!(account("busy").spend(1, 0).is_err());
            account(&other.to_string()).spend(1, 0).unwrap();
        }
        assert!(ledger.len() <= 128, "{}", ledger.len());
    }
}
