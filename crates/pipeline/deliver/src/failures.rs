//! What follows from a failed post. No I/O, and the time is an argument.
//!
//! A failure may be the message's or the endpoint's, and the answer seldom says which. Other messages
//! do. A failure is the message's own only if another has been delivered since this one last failed.
//! So an endpoint that is down costs a message at most one, however long that lasts.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::StatusCode;
use shiponce_service::Backoff;

use crate::{
    posts::{DuePost, FailedPost},
    target::Refusal,
};

/// A message is dead-lettered after this many. With steady traffic, that takes about a minute.
const MAX_OWN_FAILURES: i32 = 7;
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const PAUSE_WHEN_GONE: Duration = Duration::from_secs(300);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// `last_success` is when the latest successful post had begun. One that was already under way when this
/// message failed says nothing of the endpoint since.
pub(crate) fn after_failure(
    post: &DuePost,
    refusal: &Refusal,
    last_success: Option<DateTime<Utc>>,
    now: DateTime<Utc>,
) -> FailedPost {
    let has_other_succeeded = post
        .failed_at
        .zip(last_success)
        .is_some_and(|(failed_at, succeeded_at)| succeeded_at > failed_at);
    let is_own_failure = has_other_succeeded && may_be_the_messages_fault(refusal);
    let asked = refusal
        .retry_after
        .unwrap_or_default()
        .min(LONGEST_RETRY_AFTER);
    FailedPost {
        id: post.id,
        answer: refusal.answer.clone(),
        own_failures: post.own_failures + i32::from(is_own_failure),
        failed_at: now,
        retry_in: Some(Backoff::after(post.tries, LONGEST_BACKOFF).max(asked)),
        letter_properties: None,
    }
}

/// Standard Webhooks takes 429, 502 and 504 for load, and 410 for an endpoint that wants no more.
fn may_be_the_messages_fault(refusal: &Refusal) -> bool {
    refusal.was_reached
        && !matches!(
            refusal.status.map(|status| status.as_u16()),
            Some(410 | 429 | 502..=504)
        )
}

/// How long the whole endpoint is left alone after this answer.
pub(crate) fn pause_after(refusal: &Refusal) -> Option<Duration> {
    match refusal.status? {
        StatusCode::GONE => Some(PAUSE_WHEN_GONE),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            Some(refusal.retry_after?.min(LONGEST_RETRY_AFTER))
        }
        _ => None,
    }
}

pub(crate) fn is_exhausted(post: &FailedPost) -> bool {
    post.own_failures >= MAX_OWN_FAILURES
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many tries it takes to give up, within a day.
    fn tries(others_succeed: bool, status: StatusCode) -> Option<i32> {
        let start = DateTime::UNIX_EPOCH;
        let mut post = DuePost {
            id: 1,
            message_id: String::new(),
            traceparent: None,
            body: Vec::new(),
            tries: 0,
            own_failures: 0,
            failed_at: None,
        };
        let mut now = start;
        while (now - start).num_days() == 0 {
            let refusal = Refusal {
                answer: "500".to_owned(),
                retry_after: None,
                status: Some(status),
                was_reached: true,
            };
            let last_success = if others_succeed {
                now
            } else {
                start + Duration::from_millis(1)
            };
            let failed = after_failure(&post, &refusal, Some(last_success), now);
            post.tries += 1;
            if is_exhausted(&failed) {
                return Some(post.tries);
            }
            post.own_failures = failed.own_failures;
            post.failed_at = Some(now);
            now += failed.retry_in.unwrap();
        }
        None
    }

    #[test]
    fn only_a_message_that_fails_while_others_pass_is_given_up() {
        let broken = StatusCode::INTERNAL_SERVER_ERROR;
        assert_eq!(tries(true, broken), Some(MAX_OWN_FAILURES + 1));
        assert_eq!(tries(false, broken), None);
        for load in [410, 429, 502, 503, 504] {
            assert_eq!(tries(true, load.try_into().unwrap()), None, "{load}");
        }
    }
}
