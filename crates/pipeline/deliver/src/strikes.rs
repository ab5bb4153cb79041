//! What follows from a failed post. No I/O, and the time is an argument.
//!
//! A failure may be the message's or the endpoint's, and the answer seldom says which. Other messages
//! do. A failure is a strike only if another message has passed since this one last failed. So an
//! endpoint that is down gives at most one strike, however long that lasts.

use std::time::Duration;

use chrono::{DateTime, Utc};
use shiponce_service::Backoff;

use crate::{
    posts::{DuePost, FailedPost},
    target::Refusal,
};

/// With steady traffic, that takes about a minute.
const MAX_STRIKES: i32 = 7;
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// `last_pass` is when the latest post that passed had begun. One that was already under way when this
/// message failed says nothing of the endpoint since.
pub(crate) fn after_failure(
    post: &DuePost,
    refusal: Refusal,
    last_pass: Option<DateTime<Utc>>,
    now: DateTime<Utc>,
) -> FailedPost {
    let has_other_passed = post
        .failed_at
        .zip(last_pass)
        .is_some_and(|(failed_at, passed_at)| passed_at > failed_at);
    let is_strike = has_other_passed && refusal.may_be_the_messages_fault;
    let asked = refusal
        .retry_after
        .unwrap_or_default()
        .min(LONGEST_RETRY_AFTER);
    FailedPost {
        id: post.id,
        answer: refusal.answer,
        strikes: post.strikes + i32::from(is_strike),
        failed_at: now,
        retry_in: Some(Backoff::after(post.tries, LONGEST_BACKOFF).max(asked)),
    }
}

pub(crate) fn is_exhausted(post: &FailedPost) -> bool {
    post.strikes >= MAX_STRIKES
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many tries it takes to give up, within a day.
    fn tries(others_pass: bool, may_be_the_messages_fault: bool) -> Option<i32> {
        let start = DateTime::UNIX_EPOCH;
        let mut post = DuePost {
            id: 1,
            message_id: String::new(),
            traceparent: None,
            body: Vec::new(),
            tries: 0,
            strikes: 0,
            failed_at: None,
        };
        let mut now = start;
        while (now - start).num_days() == 0 {
            let refusal = Refusal {
                answer: "500".to_owned(),
                retry_after: None,
                may_be_the_messages_fault,
            };
            let last_pass = if others_pass {
                now
            } else {
                start + Duration::from_millis(1)
            };
            let failed = after_failure(&post, refusal, Some(last_pass), now);
            post.tries += 1;
            if is_exhausted(&failed) {
                return Some(post.tries);
            }
            post.strikes = failed.strikes;
            post.failed_at = Some(now);
            now += failed.retry_in.unwrap();
        }
        None
    }

    #[test]
    fn only_a_message_that_fails_while_others_pass_is_given_up() {
        assert_eq!(tries(true, true), Some(MAX_STRIKES + 1));
        assert_eq!(tries(false, true), None);
        assert_eq!(tries(true, false), None);
    }
}
