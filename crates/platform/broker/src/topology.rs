//! The exchange, queues and bindings that the settings ask for.
//!
//! There is one topic exchange, and each queue is bound to it by patterns over `{tenant}.{type}`.
//! This file does no I/O: `declare` makes these things, and the relay keeps them.

use std::{collections::BTreeMap, time::Duration};

use secrecy::SecretString;
use serde::{Deserialize, Deserializer, de::Error};

/// Leaves room for `.dead` in AMQP's 255 bytes.
const MAX_NAME_BYTES: usize = 250;
const DEFAULT_WATCH: Duration = Duration::from_secs(15 * 60);
const LONGEST_WATCH: Duration = Duration::from_secs(365 * 24 * 3600);

/// The queues where the settings have none. The first two keep their one type each, because their
/// consumers may not look at a message's type.
const DEFAULT_QUEUES: [(&str, &[&str]); 3] = [
    ("shiponce.fulfilment", &["*.order.paid"]),
    ("shiponce.review", &["*.payment.needs_review"]),
    (
        "shiponce.accounts",
        &[
            "*.order.refunded",
            "*.order.cancelled",
            "*.order.restored",
            "*.order.renewed",
            "*.refund.*",
            "*.dispute.*",
            "*.subscription.changed",
        ],
    ),
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BrokerSettings {
    pub exchange: String,
    pub declare: bool,
    pub content_type: String,
    /// The exchanges that `publish` may reach. The default exchange is `""`.
    pub publish_to: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueSettings {
    pub name: String,
    pub bind: Vec<String>,
    #[serde(default)]
    pub single_active_consumer: bool,
    #[serde(default, rename = "acknowledge_within")]
    pub watch: Watch,
    pub deliver_to: Option<String>,
    /// As they are written. Only `deliver` looks them up.
    #[serde(default)]
    pub secrets: Vec<SecretString>,
    /// For each post. The values are written like secrets.
    #[serde(default)]
    pub headers: BTreeMap<String, SecretString>,
}

/// Which of a queue's messages must be acknowledged, and how soon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Watch {
    /// With `deliver_to`, all. Otherwise those of the types that its consumer has acknowledged.
    #[default]
    Automatic,
    All(Duration),
    Off,
}

impl<'de> Deserialize<'de> for Watch {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = String::deserialize(input)?;
        match humantime::parse_duration(&text) {
            Ok(time) if !time.is_zero() && time <= LONGEST_WATCH => Ok(Self::All(time)),
            _ if text == "off" => Ok(Self::Off),
            _ => Err(D::Error::custom(
                "must be a time such as \"15m\", of at most a year, or \"off\"",
            )),
        }
    }
}

#[derive(Debug)]
pub struct Topology {
    pub exchange: String,
    pub declares: bool,
    pub content_type: String,
    pub publish_to: Vec<String>,
    pub queues: Vec<QueueSettings>,
}

impl Default for BrokerSettings {
    fn default() -> Self {
        Self {
            exchange: "shiponce".to_owned(),
            declare: true,
            content_type: "application/cloudevents+json".to_owned(),
            publish_to: Vec::new(),
        }
    }
}

impl Topology {
    /// The error names the setting.
    pub fn new(broker: BrokerSettings, mut queues: Vec<QueueSettings>) -> Result<Self, String> {
        if queues.is_empty() {
            let queue = |(name, bind): (&str, &[&str])| QueueSettings {
                name: name.to_owned(),
                bind: bind.iter().map(ToString::to_string).collect(),
                ..QueueSettings::default()
            };
            queues = DEFAULT_QUEUES.map(queue).to_vec();
        }
        for queue in &queues {
            check_name("[[queue]] `name`", &queue.name)?;
            if queue.deliver_to.is_some() == queue.secrets.is_empty() {
                return Err(format!(
                    "[[queue]] {}: `deliver_to` and `secrets` go together",
                    queue.name
                ));
            }
        }
        if let Some(queue) = queues
            .iter()
            .find(|queue| !queue.is_delivered() && !queue.headers.is_empty())
        {
            return Err(format!(
                "[[queue]] {}: `headers` needs `deliver_to`",
                queue.name
            ));
        }
        for pattern in queues.iter().flat_map(|queue| &queue.bind) {
            check_name("[[queue]] `bind`", pattern)?;
        }
        check_name("[broker] `exchange`", &broker.exchange)?;
        check_name("[broker] `content_type`", &broker.content_type)?;
        for exchange in broker.publish_to.iter().filter(|name| !name.is_empty()) {
            check_name("[broker] `publish_to`", exchange)?;
            let suffix = exchange.strip_prefix(&broker.exchange);
            if suffix
                .is_some_and(|rest| rest.is_empty() || rest == ".dead" || rest.starts_with(".id."))
            {
                return Err("[broker] `publish_to` must not name an exchange of shiponce's own; use `enqueue` to reach that".to_owned());
            }
        }
        Ok(Self {
            exchange: broker.exchange,
            declares: broker.declare,
            content_type: broker.content_type,
            publish_to: broker.publish_to,
            queues,
        })
    }

    /// The queues in the settings that a broker holds.
    pub fn broker_queues(&self) -> impl Iterator<Item = &QueueSettings> {
        self.queues.iter().filter(|queue| !queue.is_delivered())
    }

    /// The queues in the settings that this routing key reaches.
    pub fn queues_for(&self, routing_key: &str) -> impl Iterator<Item = &QueueSettings> {
        let takes = move |queue: &&QueueSettings| queue.pattern_for(routing_key).is_some();
        self.queues.iter().filter(takes)
    }

    /// Whether a relay would do the same with either.
    pub fn publishes_like(&self, other: &Self) -> bool {
        let is_alike = |(one, another): (&QueueSettings, &QueueSettings)| {
            one.name == another.name
                && one.bind == another.bind
                && one.watch == another.watch
                && one.deliver_to.is_some() == another.deliver_to.is_some()
                && one.single_active_consumer == another.single_active_consumer
        };
        self.exchange == other.exchange
            && self.declares == other.declares
            && self.content_type == other.content_type
            && self.publish_to == other.publish_to
            && self.queues.len() == other.queues.len()
            && self.queues.iter().zip(&other.queues).all(is_alike)
    }

    /// Whether a returned message means that a queue or binding of our own has been deleted.
    pub fn should_route(&self, routing_key: &str) -> bool {
        self.declares
            && self
                .queues_for(routing_key)
                .any(|queue| !queue.is_delivered())
    }

    /// Whether a message from `publish` may be sent. It must never pass for one of shiponce's.
    pub fn allow_publish(&self, exchange: &str, routing_key: &str) -> Result<(), String> {
        if !self.publish_to.iter().any(|allowed| allowed == exchange) {
            return Err(format!(
                "[broker] `publish_to` does not list the exchange {exchange:?}"
            ));
        }
        let is_reached = |queue: &QueueSettings| {
            routing_key
                .strip_prefix(&queue.name)
                .is_some_and(|rest| matches!(rest, "" | ".dead"))
        };
        if exchange.is_empty() && self.queues.iter().any(is_reached) {
            return Err(format!(
                "`publish` may not reach {routing_key:?}, which is a queue of shiponce's"
            ));
        }
        Ok(())
    }

    pub fn dead_letter_exchange(&self) -> String {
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
    /// Such a queue is in Postgres, and needs no broker.
    pub fn is_delivered(&self) -> bool {
        self.deliver_to.is_some()
    }

    pub fn dead_letter_name(&self) -> String {
        format!("{}.dead", self.name)
    }

    /// The first of its patterns that this routing key matches.
    pub fn pattern_for(&self, routing_key: &str) -> Option<&str> {
        let words: Vec<&str> = routing_key.split('.').collect();
        let is_match = |pattern: &&str| matches(&pattern.split('.').collect::<Vec<_>>(), &words);
        self.bind.iter().map(String::as_str).find(is_match)
    }

    /// Its patterns as one of Postgres's regular expressions, for a routing key with a dot before it.
    pub fn key_regex(&self) -> String {
        let each: Vec<String> = self.bind.iter().map(|pattern| key_regex(pattern)).collect();
        format!("^({})$", each.join("|"))
    }

    /// Absent if it is not watched.
    pub fn acknowledge_within(&self) -> Option<Duration> {
        match self.watch {
            Watch::Automatic => Some(DEFAULT_WATCH),
            Watch::All(time) => Some(time),
            Watch::Off => None,
        }
    }

    pub fn watches_all_types(&self) -> bool {
        matches!(self.watch, Watch::All(_)) || self.deliver_to.is_some()
    }
}

fn key_regex(pattern: &str) -> String {
    let mut regex = String::new();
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
    regex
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
