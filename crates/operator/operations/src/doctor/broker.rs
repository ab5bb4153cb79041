//! The checks of RabbitMQ: what the settings ask for, against what each broker has.

use super::Finding;

/// Gives the names of the queues that the settings bind to a routing key.
type QueuesFor<'a> = Box<dyn Fn(&str) -> Vec<String> + 'a>;

pub struct Messaging<'a> {
    pub exchange: &'a str,
    /// Whether the relays declare the exchange and the queues.
    pub declares: bool,
    /// The delivery limit of a queue that must never drop a message.
    pub endless_deliveries: i32,
    pub queues_for: QueuesFor<'a>,
    pub brokers: Result<Vec<Broker>, String>,
}

pub struct Broker {
    /// Without its password.
    pub url: String,
    pub inspection: Result<Inspection, String>,
}

pub struct Inspection {
    pub has_exchange: bool,
    pub has_alternate_exchange: bool,
    /// Each queue in the settings, and each dead-letter queue.
    pub queues: Vec<Queue>,
    /// The dead-letter queues whose arguments let RabbitMQ 4 drop messages.
    pub droppers: Vec<String>,
    /// Each request that the broker refused, with the right that it needs.
    pub refusals: Vec<String>,
}

pub struct Queue {
    pub name: String,
    /// Absent where it does not exist.
    pub depth: Option<u32>,
}

impl Messaging<'_> {
    /// AMQP cannot list bindings, so this goes by the settings.
    pub(super) fn binding(&self, key: &str) -> Finding {
        if !self.declares {
            let finding = format!("{key} is required, and `declare` is off");
            return Finding::warn(
                "bindings",
                finding,
                "check it with `rabbitmqctl list_bindings`",
            );
        }
        let queues = (self.queues_for)(key);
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

    pub(super) fn brokers(&self) -> Vec<Finding> {
        match &self.brokers {
            Ok(brokers) => brokers
                .iter()
                .flat_map(|broker| self.broker(broker))
                .collect(),
            Err(problem) => vec![Finding::fail("broker", problem, "set AMQP_URL")],
        }
    }

    fn broker(&self, broker: &Broker) -> Vec<Finding> {
        let url = &broker.url;
        let inspection = match &broker.inspection {
            Ok(inspection) => inspection,
            Err(problem) => {
                let remedy = "check AMQP_URL, and that RabbitMQ is up";
                return vec![Finding::fail("broker", format!("{url}: {problem}"), remedy)];
            }
        };
        let exchange = self.exchange;
        let mut findings = vec![if inspection.has_exchange {
            Finding::ok("broker", format!("{url} has the exchange {exchange}"))
        } else {
            self.missing("broker", format!("{url} lacks the exchange {exchange}"))
        }];
        findings.extend(
            inspection
                .queues
                .iter()
                .filter_map(|queue| self.queue(queue)),
        );
        if inspection.has_alternate_exchange {
            let finding =
                format!("{exchange} has an alternate-exchange, which hides missing queues");
            let remedy = "watch the queues behind it, or give shiponce an exchange without one";
            findings.push(Finding::warn("broker", finding, remedy));
        }
        findings.extend(inspection.droppers.iter().map(|name| self.dropper(name)));
        for refusal in &inspection.refusals {
            let remedy = "if relays use this user, grant that with `rabbitmqctl set_permissions`";
            findings.push(Finding::warn("broker", refusal, remedy));
        }
        findings
    }

    fn dropper(&self, name: &str) -> Finding {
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
        let limit = self.endless_deliveries;
        let remedy = format!(
            "unless a policy sets its delivery-limit, run in its vhost: rabbitmqctl set_policy \
             --apply-to queues '{name}' '^{pattern}$' '{{\"delivery-limit\":{limit}}}'"
        );
        Finding::warn("queues", finding, &remedy)
    }

    fn queue(&self, queue: &Queue) -> Option<Finding> {
        let name = &queue.name;
        let is_for_dead_letters = name.ends_with(".dead");
        match queue.depth {
            None if self.declares => Some(self.missing("queues", format!("{name} does not exist"))),
            None => None,
            Some(0) if is_for_dead_letters => None,
            Some(depth) if is_for_dead_letters => {
                let remedy = "see `shiponce queues dead`, mend the consumer, and then `shiponce queues redrive`";
                Some(Finding::warn(
                    "queues",
                    format!("{name} holds {depth}"),
                    remedy,
                ))
            }
            Some(depth) => Some(Finding::ok("queues", format!("{name} holds {depth}"))),
        }
    }

    fn missing(&self, check: &'static str, finding: String) -> Finding {
        let remedy = if self.declares {
            "start a relay, which declares it; if one is running, its log names the right that it lacks"
        } else {
            "have its owner declare it"
        };
        Finding::fail(check, finding, remedy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Level;

    fn declaring() -> Messaging<'static> {
        Messaging {
            exchange: "shiponce",
            declares: true,
            endless_deliveries: i32::MAX,
            queues_for: Box::new(|_| Vec::new()),
            brokers: Ok(Vec::new()),
        }
    }

    fn level(messaging: &Messaging, name: &str, depth: Option<u32>) -> Option<Level> {
        let name = name.to_owned();
        Some(messaging.queue(&Queue { name, depth })?.level)
    }

    #[test]
    fn a_dead_letter_queue_is_mentioned_only_when_it_holds_something() {
        assert_eq!(level(&declaring(), "ship.dead", Some(0)), None);
        assert_eq!(level(&declaring(), "ship.dead", Some(2)), Some(Level::Warn));
        assert_eq!(level(&declaring(), "ship", Some(2)), Some(Level::Ok));
    }

    #[test]
    fn a_missing_queue_fails_only_where_the_relays_declare_it() {
        let mut messaging = declaring();
        assert_eq!(level(&messaging, "ship", None), Some(Level::Fail));
        messaging.declares = false;
        assert_eq!(level(&messaging, "ship", None), None);
    }
}
