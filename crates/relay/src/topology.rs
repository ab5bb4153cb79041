//! The exchange, queues and bindings that the settings ask for.
//!
//! There is one topic exchange, and each queue is bound to it by patterns over `{tenant}.{type}`.
//! This file does no I/O: `declare` makes these things, and `queues` keeps them.

use serde::Deserialize;

/// Leaves room for `.dead` in AMQP's 255 bytes.
const MAX_NAME_BYTES: usize = 250;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BrokerSettings {
    pub exchange: String,
    pub declare: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueSettings {
    pub name: String,
    pub bind: Vec<String>,
    #[serde(default)]
    pub single_active_consumer: bool,
}

#[derive(Debug)]
pub struct Topology {
    pub exchange: String,
    pub declares: bool,
    pub queues: Vec<QueueSettings>,
}

impl Default for BrokerSettings {
    fn default() -> Self {
        Self {
            exchange: "shiponce".to_owned(),
            declare: true,
        }
    }
}

impl Topology {
    /// The error names the setting.
    pub fn new(broker: BrokerSettings, mut queues: Vec<QueueSettings>) -> Result<Self, String> {
        if queues.is_empty() {
            let queue = |name: &str, bind: &str| QueueSettings {
                name: name.to_owned(),
                bind: vec![bind.to_owned()],
                single_active_consumer: false,
            };
            queues = vec![
                queue("shiponce.fulfilment", "*.order.paid"),
                queue("shiponce.review", "*.payment.needs_review"),
            ];
        }
        for queue in &queues {
            check_name("[[queue]] `name`", &queue.name)?;
        }
        for pattern in queues.iter().flat_map(|queue| &queue.bind) {
            check_name("[[queue]] `bind`", pattern)?;
        }
        check_name("[broker] `exchange`", &broker.exchange)?;
        Ok(Self {
            exchange: broker.exchange,
            declares: broker.declare,
            queues,
        })
    }

    /// The queues in the settings that this routing key reaches.
    pub fn queues_for(&self, routing_key: &str) -> impl Iterator<Item = &QueueSettings> {
        let words: Vec<&str> = routing_key.split('.').collect();
        let is_bound =
            move |pattern: &String| matches(&pattern.split('.').collect::<Vec<_>>(), &words);
        self.queues
            .iter()
            .filter(move |queue| queue.bind.iter().any(&is_bound))
    }

    /// The broker confirms a message with such a key even if only one of its queues took it.
    pub(crate) fn is_shared(&self, routing_key: &str) -> bool {
        self.queues_for(routing_key).count() > 1
    }

    /// Whether a returned message means that a queue or binding of our own has been deleted.
    pub(crate) fn should_route(&self, routing_key: &str) -> bool {
        self.declares && self.queues_for(routing_key).next().is_some()
    }

    pub(crate) fn dead_letter_exchange(&self) -> String {
        format!("{}.dead", self.exchange)
    }
}

fn check_name(setting: &str, text: &str) -> Result<(), String> {
    if !(1..=MAX_NAME_BYTES).contains(&text.len()) || text.contains(char::is_control) {
        return Err(format!(
            "{setting} must be 1 to {MAX_NAME_BYTES} bytes with no control character"
        ));
    }
    Ok(())
}

impl QueueSettings {
    pub(crate) fn dead_letter_name(&self) -> String {
        format!("{}.dead", self.name)
    }

    /// The patterns as Postgres's regular expressions, for a routing key with a dot before it.
    pub(crate) fn key_regexes(&self) -> Vec<String> {
        self.bind.iter().map(|pattern| key_regex(pattern)).collect()
    }
}

fn key_regex(pattern: &str) -> String {
    let mut regex = String::from("^");
    for word in pattern.split('.') {
        match word {
            "#" => regex.push_str(r"(\.[^.]*)*"),
            "*" => regex.push_str(r"\.[^.]*"),
            _ => {
                regex.push_str(r"\.");
                for character in word.chars() {
                    if character.is_ascii_punctuation() {
                        regex.push('\\');
                    }
                    regex.push(character);
                }
            }
        }
    }
    regex + "$"
}

/// A topic exchange's rule: `*` is one word, and `#` any number.
fn matches(pattern: &[&str], words: &[&str]) -> bool {
    match (pattern, words) {
        ([], _) => words.is_empty(),
        (["#", rest @ ..], _) => (0..=words.len()).any(|skipped| matches(rest, &words[skipped..])),
        ([first, rest @ ..], [word, others @ ..]) => {
            (*first == "*" || first == word) && matches(rest, others)
        }
        (_, []) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_a_topic_exchange_does() {
        let key = ["acme", "order", "paid"];
        let is_match = |pattern: &str| matches(&pattern.split('.').collect::<Vec<_>>(), &key);
        for pattern in [
            "#",
            "*.order.paid",
            "acme.#",
            "#.paid",
            "acme.#.order.paid",
            "*.*.*",
            "acme.order.paid.#",
        ] {
            assert!(is_match(pattern), "{pattern}");
        }
        for pattern in ["*", "*.paid", "order.paid", "acme.order.paid.*", "other.#"] {
            assert!(!is_match(pattern), "{pattern}");
        }
    }
}
