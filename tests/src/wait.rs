//! Waiting for a condition under a deadline.

use std::{fmt::Debug, time::Duration};

use tokio::time::{Instant, sleep};

/// Generous, because a busy machine is not a failure.
pub const DEADLINE: Duration = Duration::from_secs(90);
/// How many deadlines a wait may take while what it looks at keeps changing.
const DEADLINES_WITH_PROGRESS: u32 = 3;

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
    let mut changed_at = started;
    let mut last = String::new();
    let mut pause = Duration::from_millis(10);
    loop {
        let found = look().await;
        if found == expected {
            return;
        }
        let found = format!("{found:?}");
        if found != last {
            changed_at = Instant::now();
        }
        assert!(
            changed_at.elapsed() < deadline
                && started.elapsed() < deadline * DEADLINES_WITH_PROGRESS,
            "{what}\nexpected: {expected:?}\n   found: {found}, for the last {:.0?}",
            changed_at.elapsed()
        );
        last = found;
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(200));
    }
}

pub async fn until(what: &str, holds: impl AsyncFnMut() -> bool) {
    until_eq(what, true, holds).await;
}
