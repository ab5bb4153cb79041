//! Requests to a path that has no endpoint. A signed one is a gateway that was given the wrong URL,
//! and its payments are being lost.

use std::time::Duration;

use http::request::Parts;
use shiponce_service::{LogThrottle, troubles::Trouble};

use crate::{answer::Answer, metrics};

const PROBLEM_LASTS: Duration = Duration::from_secs(6 * 3600);
const LOGGED_CHARACTERS: usize = 200;

/// Each kind has a log of its own, so that a scan cannot hide a gateway.
#[derive(Default)]
pub(crate) struct UnknownPaths {
    signed: LogThrottle,
    unsigned: LogThrottle,
}

impl UnknownPaths {
    pub fn answer(&self, head: &Parts) -> Answer {
        let is_signed = looks_signed(head);
        metrics::unknown_paths(is_signed).increment(1);
        let log = if is_signed {
            &self.signed
        } else {
            &self.unsigned
        };
        // Without the query, which may hold a token.
        let path: String = head.uri.path().chars().take(LOGGED_CHARACTERS).collect();
        if log.allows() {
            tracing::warn!(?path, is_signed, "no endpoint has this path");
        }
        if is_signed {
            Trouble::new("wrong_path", "receiver", path).raise_for(PROBLEM_LASTS);
        }
        Answer::NotFound
    }
}

fn looks_signed(head: &Parts) -> bool {
    let query = head.uri.query().unwrap_or_default();
    let has_token = query.split('&').any(|pair| pair.starts_with("token="));
    let has_signature = head
        .headers
        .keys()
        .any(|name| name.as_str().ends_with("-signature"));
    head.method == http::Method::POST && (has_signature || has_token)
}
