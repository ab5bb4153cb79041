//! How long to wait before trying again. The one place where shiponce's services use `backoff`.

use std::time::Duration;

use backoff::{ExponentialBackoff, backoff::Backoff as _};

/// By then any ceiling has been reached.
const MAX_DOUBLINGS: i32 = 16;
/// How often work that meets a lock is tried at short waits.
const EAGER_TRIES: i32 = 30;

/// Waits that double, with jitter, up to a ceiling. It never gives up.
#[derive(Debug)]
pub struct Backoff(ExponentialBackoff);

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self(ExponentialBackoff {
            current_interval: first,
            initial_interval: first,
            max_interval: longest,
            multiplier: 2.0,
            randomization_factor: 0.25,
            // The default is to give up a quarter of an hour after creation.
            max_elapsed_time: None,
            ..ExponentialBackoff::default()
        })
    }

    /// For a service that is down.
    pub fn for_outage() -> Self {
        Self::new(Duration::from_millis(100), Duration::from_secs(3))
    }

    /// The wait for a row that has already been tried `tries` times, which is counted in the database.
    pub fn after(tries: i32, longest: Duration) -> Duration {
        let mut backoff = Self::new(Duration::from_millis(500), longest);
        for _ in 0..tries.clamp(0, MAX_DOUBLINGS) {
            backoff.next_wait();
        }
        backoff.next_wait()
    }

    /// The wait for work that the database has refused `tries` times: at most a minute.
    pub fn after_refusals(tries: i32) -> Duration {
        Self::after(tries, Duration::from_secs(60))
    }

    /// The wait for work that has met a lock or a slow trigger. For its first two minutes or so, it
    /// goes on within 5 s of the way being clear.
    pub fn after_locks(tries: i32) -> Duration {
        let longest_seconds = if tries < EAGER_TRIES { 4 } else { 30 };
        Self::after(tries, Duration::from_secs(longest_seconds))
    }

    pub fn next_wait(&mut self) -> Duration {
        self.0
            .next_backoff()
            .map_or(self.0.max_interval, |wait| wait.min(self.0.max_interval))
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_the_ceiling_and_stay_there() {
        let longest = Duration::from_secs(30);
        assert!(Backoff::after(0, longest) < Duration::from_secs(1));
        for tries in [8, 100, i32::MAX] {
            assert!((longest / 2..=longest).contains(&Backoff::after(tries, longest)));
        }
    }

    #[test]
    fn it_has_no_time_limit() {
        assert_eq!(Backoff::for_outage().0.max_elapsed_time, None);
    }
}
