//! Which window to read, and when to ask again. No I/O and no clock.

use std::time::Duration;

use chrono::TimeDelta;
use shiponce_domain::Time;
use shiponce_gateways::api::{OrderHints, Window};

/// Each pass begins this long before the last one ended, for rows that a list shows late.
const OVERLAP: TimeDelta = TimeDelta::hours(1);
/// How far back a deep pass goes. At some gateways a failed payment can be authorised three days later.
pub(crate) const DEEP_LOOK: TimeDelta = TimeDelta::days(4);
const PASSES_TO_A_DEEP_ONE: i64 = 12;
/// A first pass, or a search for an order, goes back no further than this.
const LONGEST_LOOK: TimeDelta = TimeDelta::days(30);
/// Gateways count in whole seconds, and their lists may leave out the last.
const LAST_SECOND: TimeDelta = TimeDelta::seconds(1);

const ASKED_ABOUT_FOR: TimeDelta = TimeDelta::days(14);
const LONGEST_LOOKUP_WAIT: Duration = Duration::from_secs(2 * 24 * 3600);
const LONGEST_WAIT_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// How far an endpoint's passes have come.
pub(crate) struct Cursor {
    pub read_until: Option<Time>,
    pub passes: i64,
    /// By the database's clock, so that one reconciler's wrong clock cannot move the cursor.
    pub now: Time,
}

pub(crate) fn next_window(cursor: &Cursor, installed_at: Time, lists_changes: bool) -> Window {
    let now = cursor.now;
    let mut since = match cursor.read_until {
        Some(read_until) => read_until.min(now) - OVERLAP,
        None => installed_at.max(now - LONGEST_LOOK) - OVERLAP,
    };
    if !lists_changes && cursor.passes % PASSES_TO_A_DEEP_ONE == 0 {
        since = since.min(now - DEEP_LOOK);
    }
    Window {
        since,
        until: now + LAST_SECOND,
        is_thorough: true,
    }
}

/// The start of the window, which goes at most `length` past the cursor, and at least a minute.
pub(crate) fn shortened(window: Window, cursor: &Cursor, length: TimeDelta) -> Window {
    let until = cursor.read_until.unwrap_or(window.since) + length.max(TimeDelta::minutes(1));
    Window {
        until: until.min(window.until),
        ..window
    }
}

/// Where to look for an operator: at all that the passes have not read yet.
pub(crate) fn since_last_pass(registered_at: Time, read_until: Option<Time>, now: Time) -> Window {
    since_registration(
        read_until
            .unwrap_or(registered_at)
            .clamp(registered_at.min(now), now),
        now,
    )
}

pub(crate) fn since_registration(registered_at: Time, now: Time) -> Window {
    Window {
        since: registered_at.max(now - LONGEST_LOOK) - OVERLAP,
        until: now + LAST_SECOND,
        is_thorough: true,
    }
}

/// When the orders were registered that may have been paid in this window.
pub(crate) fn registrations_for(window: Window) -> Window {
    Window {
        since: window.since - DEEP_LOOK,
        ..window
    }
}

/// Where to look for the payment of a buyer who is at a thank-you page.
pub(crate) fn just_now(registered_at: Time, now: Time) -> Window {
    Window {
        since: (registered_at - TimeDelta::minutes(5)).max(now - TimeDelta::minutes(30)),
        until: now + LAST_SECOND,
        is_thorough: false,
    }
}

/// Returns `None` if the order need not be asked about again.
pub(crate) fn next_lookup_in(
    hints: &OrderHints,
    lists_changes: bool,
    every: Duration,
    times_asked: i32,
    now: Time,
) -> Option<Duration> {
    let may_be_paid = hints.is_open && now - hints.registered_at < ASKED_ABOUT_FOR;
    let awaits_answer = !hints.pending_refund_ids.is_empty() || hints.has_unclear_plan;
    if !may_be_paid && !awaits_answer {
        return None;
    }
    // Where lists show every change, an open order's row only remembers when it was last checked.
    if lists_changes && !awaits_answer {
        return Some(LONGEST_LOOKUP_WAIT);
    }
    let doublings = times_asked.clamp(0, 24).cast_unsigned();
    Some((every * 2_u32.pow(doublings)).min(LONGEST_LOOKUP_WAIT))
}

pub(crate) fn wait_after_failure(every: Duration) -> Duration {
    every.min(LONGEST_WAIT_AFTER_FAILURE)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERY: Duration = Duration::from_secs(600);

    fn now() -> Time {
        Time::UNIX_EPOCH + TimeDelta::days(1000)
    }

    fn hours_back(read_hours_ago: Option<i64>, passes: i64, lists_changes: bool) -> i64 {
        let cursor = Cursor {
            read_until: read_hours_ago.map(|hours| now() - TimeDelta::hours(hours)),
            passes,
            now: now(),
        };
        let window = next_window(&cursor, now() - TimeDelta::days(10), lists_changes);
        (now() - window.since).num_hours()
    }

    #[test]
    fn a_window_overlaps_the_last_and_now_and_then_looks_days_back() {
        assert_eq!(hours_back(None, 0, true), 241);
        assert_eq!(hours_back(Some(2), 1, false), 3);
        assert_eq!(hours_back(Some(2), 12, false), 96);
        assert_eq!(hours_back(Some(2), 12, true), 3);
        assert_eq!(hours_back(Some(200), 12, false), 201);
    }

    #[test]
    fn an_open_order_is_asked_about_ever_more_rarely_and_then_no_more() {
        let mut hints = OrderHints {
            registered_at: now(),
            is_open: true,
            pending_refund_ids: Vec::new(),
            has_unclear_plan: false,
            subscription_ids: Vec::new(),
            links: Vec::new(),
            payment_ids: Vec::new(),
        };
        let mut at = now();
        let mut times = 0;
        while let Some(wait) = next_lookup_in(&hints, false, EVERY, times, at) {
            at += wait;
            times += 1;
        }
        assert_eq!(times, 15);
        hints.pending_refund_ids.push("rfnd_1".to_owned());
        assert!(next_lookup_in(&hints, false, EVERY, times, at).is_some());
    }
}
