//! The states of an outbox row.

use crate::words;

words! {
    OutboxState {
        Pending = "pending",
        Published = "published",
        Unrouted = "unrouted",
        Dead = "dead",
        Held = "held",
        Discarded = "discarded",
        Suppressed = "suppressed",
    }
}
