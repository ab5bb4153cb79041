//! The checks of RabbitMQ: what the settings ask for, against what each broker has.

use shiponce_broker::{BrokerUrls, ENDLESS_DELIVERIES, Inspection, Topology, inspect};

use super::finding::Finding;

pub struct Messaging<'a> {
    pub topology: &'a Topology,
    /// `None` with no broker.
    pub urls: Result<Option<BrokerUrls>, String>,
}

impl Messaging<'_> {
    /// AMQP cannot list bindings, so this goes by the settings.
    pub(super) fn binding(&self, key: &str) -> Finding {
        if let Some(queue) = self
            .topology
            .queues_for(key)
            .find(|queue| queue.is_delivered())
        {
            return Finding::ok("bindings", format!("{key} is posted from {}", queue.name));
        }
        if !self.topology.declares {
            let finding = format!("{key} is required, and `declare` is off");
            return Finding::warn(
                "bindings",
                finding,
                "check it with `rabbitmqctl list_bindings`",
            );
        }
        let queues: Vec<&str> = self
            .topology
            .queues_for(key)
            .map(|queue| queue.name.as_str())
            .collect();
        if queues.is_empty() {
            let remedy = "add it to a [[queue]]'s `bind`, unless a consumer binds it; \
                          without a queue these messages stay pending";
            return Finding::warn(
                "bindings",
                format!("no queue in the settings takes {key}"),
                remedy,
            );
        }
        let queues = queues.join(", ");
        Finding::ok(
            "bindings",
            format!(
                "the settings bind {key} to {queues}; the broker's own bindings cannot be read"
            ),
        )
    }

    pub(super) async fn brokers(&self) -> Vec<Finding> {
        let urls = match &self.urls {
            Ok(Some(urls)) => urls,
            Ok(None) => return vec![self.without_broker()],
            Err(problem) => return vec![Finding::fail("broker", problem, "set AMQP_URL")],
        };
        let mut findings = Vec::new();
        for (url, inspection) in inspect(urls, self.topology).await {
            match inspection {
                Ok(inspection) => findings.extend(self.broker(&url, &inspection)),
                Err(problem) => {
                    let remedy = "check AMQP_URL, and that RabbitMQ is up";
                    findings.push(Finding::fail("broker", format!("{url}: {problem}"), remedy));
                }
            }
        }
        findings
    }

    fn without_broker(&self) -> Finding {
        match self.topology.broker_queues().next() {
            Some(queue) => Finding::fail(
                "broker",
                format!(
                    "AMQP_URL is not set, and the queue {} has no `deliver_to`",
                    queue.name
                ),
                "set one of them",
            ),
            None => Finding::ok(
                "broker",
                "none is needed, because every queue has `deliver_to`",
            ),
        }
    }

    fn broker(&self, url: &str, inspection: &Inspection) -> Vec<Finding> {
        let exchange = &self.topology.exchange;
        let declares = self.topology.declares;
        let mut findings = vec![if inspection.has_exchange {
            Finding::ok("broker", format!("{url} has the exchange {exchange}"))
        } else {
            missing(
                declares,
                "broker",
                format!("{url} lacks the exchange {exchange}"),
            )
        }];
        findings.extend(
            inspection
                .queues
                .iter()
                .filter_map(|(name, depth)| queue(declares, name, *depth)),
        );
        if inspection.has_alternate_exchange {
            let finding =
                format!("{exchange} has an alternate-exchange, which hides missing queues");
            let remedy = "watch the queues behind it, or give shiponce an exchange without one";
            findings.push(Finding::warn("broker", finding, remedy));
        }
        findings.extend(
            inspection
                .droppers
                .iter()
                .map(|name| may_drop_messages(name)),
        );
        for refusal in &inspection.refusals {
            let remedy = "if relays use this user, grant that with `rabbitmqctl set_permissions`";
            findings.push(Finding::warn("broker", refusal, remedy));
        }
        findings
    }
}

fn may_drop_messages(name: &str) -> Finding {
    let finding = format!(
        "{name} was declared with other arguments, so RabbitMQ 4 may drop a message that is \
             read 20 times; policies cannot be read"
    );
    let mut pattern = String::new();
    for character in name.chars() {
        if character.is_ascii_punctuation() {
            pattern.push('\\');
        }
        pattern.push(character);
    }

    let remedy = format!(
        "unless a policy sets its delivery-limit, run in its vhost: rabbitmqctl set_policy \
             --apply-to queues '{name}' '^{pattern}$' '{{\"delivery-limit\":{ENDLESS_DELIVERIES}}}'"
    );
    Finding::warn("queues", finding, &remedy)
}

fn queue(declares: bool, name: &str, depth: Option<u32>) -> Option<Finding> {
    let is_for_dead_letters = name.ends_with(".dead");
    match depth {
        None if declares => Some(missing(
            declares,
            "queues",
            format!("{name} does not exist"),
        )),
        None => None,
        Some(0) if is_for_dead_letters => None,
        Some(depth) if is_for_dead_letters => {
            let remedy =
                "start a relay, which moves them into Postgres unless that queue has a consumer";
            Some(Finding::warn(
                "queues",
                format!("{name} holds {depth}"),
                remedy,
            ))
        }
        Some(depth) => Some(Finding::ok("queues", format!("{name} holds {depth}"))),
    }
}

fn missing(declares: bool, check: &'static str, finding: String) -> Finding {
    let remedy = if declares {
        "start a relay, which declares it; if one is running, its log names the right that it lacks"
    } else {
        "have its owner declare it"
    };
    Finding::fail(check, finding, remedy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Level;

    fn level(declares: bool, name: &str, depth: Option<u32>) -> Option<Level> {
        Some(queue(declares, name, depth)?.level)
    }

    #[test]
    fn a_dead_letter_queue_is_mentioned_only_when_it_holds_something() {
        assert_eq!(level(true, "ship.dead", Some(0)), None);
        assert_eq!(level(true, "ship.dead", Some(2)), Some(Level::Warn));
        assert_eq!(level(true, "ship", Some(2)), Some(Level::Ok));
    }

    #[test]
    fn a_missing_queue_fails_only_where_the_relays_declare_it() {
        assert_eq!(level(true, "ship", None), Some(Level::Fail));

        assert_eq!(level(false, "ship", None), None);
    }
}
