//! The retry rule: whether a message that failed is tried again, and after how long. No I/O.
//!
//! | The failure | Counts as an attempt | Then |
//! |---|---|---|
//! | The database is away | No | Tried again, for as long as it takes |
//! | The handler failed | Yes | Tried again, until the last attempt dead-letters it |
//! | The message is poison | No | Dead-lettered at once |

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff as _};

use crate::failure::Remedy;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// The share of a wait by which it may be longer or shorter, so that replicas do not retry in step.
const JITTER: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// After a wait, with this many attempts now used.
    TryAgain {
        attempts: u32,
    },
    DeadLetter,
}

/// `attempts` is how many were used before this failure.
pub(crate) fn next(remedy: Remedy, attempts: u32, max_attempts: u32) -> Next {
    match remedy {
        Remedy::WaitOut => Next::TryAgain { attempts },
        Remedy::Retry if attempts + 1 < max_attempts => Next::TryAgain {
            attempts: attempts + 1,
        },
        Remedy::Retry | Remedy::DeadLetter => Next::DeadLetter,
    }
}

/// Waits that double up to a ceiling, with jitter. It never gives up.
pub(crate) struct Backoff(ExponentialBackoff);

impl Backoff {
    pub fn new() -> Self {
        let waits = ExponentialBackoffBuilder::new()
            .with_initial_interval(FIRST_WAIT)
            .with_multiplier(2.0)
            .with_randomization_factor(JITTER)
            .with_max_interval(LONGEST_WAIT)
            .with_max_elapsed_time(None)
            .build();
        Self(waits)
    }

    pub fn next_wait(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(LONGEST_WAIT)
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_handler_is_dead_lettered_by_its_last_attempt() {
        assert_eq!(next(Remedy::Retry, 0, 3), Next::TryAgain { attempts: 1 });
        assert_eq!(next(Remedy::Retry, 1, 3), Next::TryAgain { attempts: 2 });
        assert_eq!(next(Remedy::Retry, 2, 3), Next::DeadLetter);
    }

    #[test]
    fn a_limit_of_none_or_one_allows_no_retry() {
        assert_eq!(next(Remedy::Retry, 0, 0), Next::DeadLetter);
        assert_eq!(next(Remedy::Retry, 0, 1), Next::DeadLetter);
    }

    #[test]
    fn an_outage_uses_no_attempt_and_never_dead_letters() {
        assert_eq!(next(Remedy::WaitOut, 2, 3), Next::TryAgain { attempts: 2 });
        assert_eq!(next(Remedy::WaitOut, 0, 0), Next::TryAgain { attempts: 0 });
    }

    #[test]
    fn poison_is_dead_lettered_at_once() {
        assert_eq!(next(Remedy::DeadLetter, 0, 8), Next::DeadLetter);
    }

    #[test]
    fn waits_double_up_to_the_ceiling() {
        let mut backoff = Backoff::new();
        for millis in [250, 500, 1000, 2000, 4000, 8000, 15_000, 15_000] {
            let wait = backoff.next_wait().as_millis();
            assert!((millis / 2..=millis * 3 / 2).contains(&wait), "{wait}");
        }
    }
}
