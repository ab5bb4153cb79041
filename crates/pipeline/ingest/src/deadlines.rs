//! How long one observation may take, which depends on who is waiting for it.

use std::time::Duration;

use tokio::time::Instant;

/// How far past `park_at` a first try may still run the shop's trigger.
const TRIGGER_OVERTIME: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
struct Allowance {
    park_after: Duration,
    give_up_after: Duration,
    statement: Duration,
}

/// Razorpay waits five seconds for its answer, which is the least of any gateway.
const GATEWAY: Allowance = Allowance {
    park_after: Duration::from_secs(2),
    give_up_after: Duration::from_secs(4),
    statement: Duration::from_secs(2),
};
const SHADOW: Allowance = Allowance {
    park_after: Duration::from_millis(200),
    give_up_after: Duration::from_millis(1500),
    statement: Duration::from_millis(700),
};
/// Brief, because its tenant's other fresh receipts wait for it.
const FRESH_RETRY: Allowance = Allowance {
    park_after: Duration::from_millis(300),
    give_up_after: Duration::from_secs(10),
    statement: Duration::from_secs(2),
};
const OLD_FAILURE: Allowance = Allowance {
    park_after: Duration::ZERO,
    give_up_after: Duration::from_secs(60),
    statement: Duration::from_secs(10),
};

const _: () = {
    assert!(GATEWAY.leaves_time_to_park());
    assert!(SHADOW.leaves_time_to_park());
    assert!(FRESH_RETRY.leaves_time_to_park());
    assert!(OLD_FAILURE.leaves_time_to_park());
    assert!(GATEWAY.give_up_after.as_secs() < 5);
    // A trigger that was too slow for a delivery gets longer at the retry.
    assert!(OLD_FAILURE.statement.as_millis() > GATEWAY.give_up_after.as_millis());
};

impl Allowance {
    const fn leaves_time_to_park(self) -> bool {
        self.park_after.as_millis() + TRIGGER_OVERTIME.as_millis() < self.give_up_after.as_millis()
    }
}

#[derive(Clone, Copy)]
pub struct Deadlines {
    /// Until when to wait for a lock, before storing the receipt as `waiting`.
    pub(crate) park_at: Instant,
    pub(crate) give_up_at: Instant,
    /// How long one statement may run, which is mostly the shop's trigger.
    pub(crate) statement: Duration,
}

impl Deadlines {
    /// A gateway is waiting for the answer.
    pub fn for_gateway() -> Self {
        Self::from_now(GATEWAY)
    }

    /// The old handler is waiting, and gets the request whatever happens here.
    pub fn for_shadow() -> Self {
        Self::from_now(SHADOW)
    }

    /// Nobody is waiting, and a lock can be tried again later.
    pub(crate) fn for_retry(has_failed: bool) -> Self {
        Self::from_now(if has_failed { OLD_FAILURE } else { FRESH_RETRY })
    }

    fn from_now(allowance: Allowance) -> Self {
        let now = Instant::now();
        Self {
            park_at: now + allowance.park_after,
            give_up_at: now + allowance.give_up_after,
            statement: allowance.statement,
        }
    }

    pub fn time_left(self) -> Duration {
        self.give_up_at.saturating_duration_since(Instant::now())
    }

    /// How long a first try's statement may run so that its receipt can still be parked afterwards.
    pub(crate) fn statement_before_parking(self) -> Duration {
        self.park_at.saturating_duration_since(Instant::now()) + TRIGGER_OVERTIME
    }
}
