//! Which window to read, and when to ask again. No I/O and no clock.

use std::time::Duration;

use chrono::TimeDelta;
use shiponce_domain::Time;

use crate::{
    Window,
    queries::{passes::Cursor, questions::Clues},
};

/// Each pass begins this long before the last one ended, for rows that a list shows late.
const OVERLAP: TimeDelta = TimeDelta::hours(1);
/// A Razorpay payment that has failed can still be authorised for three days.
const DEEP_LOOK: TimeDelta = TimeDelta::days(4);
const PASSES_TO_A_DEEP_ONE: i64 = 12;
/// Stripe keeps no older events.
const LONGEST_LOOK: TimeDelta = TimeDelta::days(30);
/// Gateways count in whole seconds, and their lists may leave out the last.
const LAST_SECOND: TimeDelta = TimeDelta::seconds(1);

const ASKED_ABOUT_FOR: TimeDelta = TimeDelta::days(14);
const LONGEST_QUESTION_WAIT: Duration = Duration::from_secs(2 * 24 * 3600);
const LONGEST_WAIT_AFTER_FAILURE: Duration = Duration::from_secs(60);

const STRIPE_READS_IN_ANY_MONTH: i64 = 10_000;
pub(crate) const STRIPE_READS_FOR_A_PAYMENT: i64 = 500;
/// A month of passes at this pace takes under half of the smallest allowance.
const SPARING_EVERY: Duration = Duration::from_secs(600);

pub(crate) fn next_window(
    cursor: &Cursor,
    installed_at: Time,
    lists_changes: bool,
    now: Time,
) -> Window {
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

pub(crate) fn since_registration(registered_at: Time, now: Time) -> Window {
    Window {
        since: registered_at.max(now - LONGEST_LOOK) - OVERLAP,
        until: now + LAST_SECOND,
        is_thorough: true,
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

/// Absent if the order need not be asked about again.
pub(crate) fn next_question_in(
    clues: &Clues,
    lists_changes: bool,
    every: Duration,
    times_asked: i32,
    now: Time,
) -> Option<Duration> {
    let may_be_paid = clues.is_open && now - clues.registered_at < ASKED_ABOUT_FOR;
    if !may_be_paid && !clues.has_pending_refund {
        return None;
    }
    // Where lists show every change, an open order's row only remembers when it was last checked.
    if lists_changes && !clues.has_pending_refund {
        return Some(LONGEST_QUESTION_WAIT);
    }
    let doublings = times_asked.clamp(0, 24).cast_unsigned();
    Some((every * 2_u32.pow(doublings)).min(LONGEST_QUESTION_WAIT))
}

pub(crate) fn wait_after_failure(every: Duration) -> Duration {
    every.min(LONGEST_WAIT_AFTER_FAILURE)
}

/// Whether half of Stripe's allowance may be gone, which depends on the account's payments.
pub(crate) fn may_strain_allowance(reads_this_month: i64) -> bool {
    reads_this_month > STRIPE_READS_IN_ANY_MONTH / 2
}

/// Passes slow down once half of the month's allowance is gone. The rest is left to the shop.
pub(crate) fn every_within_allowance(
    every: Duration,
    reads_this_month: i64,
    payments: i64,
) -> Duration {
    let allowance = STRIPE_READS_IN_ANY_MONTH.max(payments * STRIPE_READS_FOR_A_PAYMENT);
    if reads_this_month > allowance / 2 {
        every.max(SPARING_EVERY)
    } else {
        every
    }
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
        };
        let window = next_window(&cursor, now() - TimeDelta::days(10), lists_changes, now());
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
        let mut clues = Clues {
            registered_at: now(),
            is_open: true,
            has_pending_refund: false,
            links: Vec::new(),
            payment_ids: Vec::new(),
        };
        let mut at = now();
        let mut times = 0;
        while let Some(wait) = next_question_in(&clues, false, EVERY, times, at) {
            at += wait;
            times += 1;
        }
        assert_eq!(times, 15);
        clues.has_pending_refund = true;
        assert!(next_question_in(&clues, false, EVERY, times, at).is_some());
    }

    #[test]
    fn a_month_of_eager_passes_stays_within_the_smallest_allowance() {
        let mut reads = 0;
        let mut elapsed = Duration::ZERO;
        while elapsed < Duration::from_secs(31 * 24 * 3600) {
            reads += 1;
            elapsed += every_within_allowance(Duration::from_secs(1), reads, 0);
        }
        assert!(reads < STRIPE_READS_IN_ANY_MONTH, "{reads}");
        assert_eq!(
            every_within_allowance(Duration::from_secs(1), reads, 1000),
            Duration::from_secs(1)
        );
    }
}
