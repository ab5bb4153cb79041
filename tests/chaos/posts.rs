//! `deliver` in the run: a queue of its own, posted to an endpoint that now and then is down.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use axum::http::StatusCode;
use serde_json::Value;
use shiponce_tests::{gateway::SECRET, mock::Mock};

pub const QUEUE: &str = "posted";

pub struct Endpoint {
    mock: Mock,
    is_down: Arc<AtomicBool>,
    /// In the order in which they got their 2xx.
    accepted: Arc<Mutex<Vec<Post>>>,
}

#[derive(Clone)]
pub struct Post {
    id: String,
    key: String,
    sequence: String,
}

impl Endpoint {
    pub async fn start() -> Self {
        let is_down = Arc::<AtomicBool>::default();
        let accepted = Arc::<Mutex<Vec<Post>>>::default();
        let (seen_down, all) = (is_down.clone(), accepted.clone());
        let mock = Mock::forgetful(move |seen| {
            if seen_down.load(SeqCst) {
                return std::future::ready(StatusCode::SERVICE_UNAVAILABLE);
            }
            let event: Value = serde_json::from_slice(&seen.body).unwrap();
            let [id, key, sequence] = ["id", "partitionkey", "sequence"]
                .map(|name| event[name].as_str().unwrap().to_owned());
            all.lock().unwrap().push(Post { id, key, sequence });
            std::future::ready(StatusCode::OK)
        });
        Self {
            mock: mock.await,
            is_down,
            accepted,
        }
    }

    pub fn settings(&self) -> String {
        format!(
            "[[queue]]\nname = '{QUEUE}'\nbind = ['default.#']\nacknowledge_within = '1s'\n\
             deliver_to = '{}'\nsecrets = ['{SECRET}']\n",
            self.mock.url
        )
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, SeqCst);
    }

    pub fn accepted(&self) -> Vec<Post> {
        self.accepted.lock().unwrap().clone()
    }
}

/// Each published message was accepted, and each key's first in sequence.
pub fn violations(posts: &[Post], published: &BTreeSet<String>) -> Vec<String> {
    let mut violations = Vec::new();
    let mut ids = BTreeSet::new();
    let mut last = BTreeMap::new();
    for post in posts {
        if ids.insert(&post.id) && last.insert(&post.key, &post.sequence) > Some(&post.sequence) {
            violations.push(format!("posted out of order: {}", post.id));
        }
    }
    let missing = published
        .iter()
        .filter(|id| id.starts_with("default:") && !ids.contains(id));
    violations.extend(missing.map(|id| format!("never posted: {id}")));
    violations
}

/// How many messages of each `type|key` were posted. A copy does not count.
pub fn effects(posts: &[Post]) -> BTreeMap<String, usize> {
    let mut ids = BTreeSet::new();
    let mut effects = BTreeMap::new();
    for post in posts.iter().filter(|post| ids.insert(&post.id)) {
        let event_type = post.id.split(':').nth(1).unwrap();
        *effects
            .entry(format!("{event_type}|{}", post.key))
            .or_default() += 1;
    }
    effects
}
