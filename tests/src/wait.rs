//! Waiting for a condition under a deadline.

use std::{fmt::Debug, time::Duration};

use tokio::time::{Instant, sleep};

/// Generous, because a busy machine is not a failure.
pub const DEADLINE: Duration = Duration::from_secs(90);

pub async fn until_eq<T: PartialEq<E> + Debug, E: Debug>(
    what: &str,
    expected: E,
    look: impl AsyncFnMut() -> T,
) {
    until_eq_within(DEADLINE, what, expected, look).await;
}

pub async fn until_eq_within<T: PartialEq<E> + Debug, E: Debug>(
    deadline: Duration,
    what: &str,
    expected: E,
    mut look: impl AsyncFnMut() -> T,
) {
    let started = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        let found = look().await;
        if found == expected {
            return;
        }
        assert!(
            started.elapsed() < deadline,
            "{what}\nexpected: {expected:?}\n   found: {found:?}"
        );
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

pub async fn until(what: &str, holds: impl AsyncFnMut() -> bool) {
    until_eq(what, true, holds).await;
}
