//! What the relay, `deliver` and the operator's commands share of RabbitMQ: connecting, the exchange
//! and queues of the settings, and dead letters. It knows no database.

mod connection;
mod dead_letters;
mod declare;
mod emptiness;
mod inspect;
mod letter;
mod topology;

pub use crate::{
    connection::{
        BrokerError, BrokerUrl, BrokerUrls, DEADLINE, Socket, open, open_any, soft_error, within,
    },
    dead_letters::DeadLetters,
    declare::{Binding, Counts, Declarer, ENDLESS_DELIVERIES},
    emptiness::prove_empty,
    inspect::{Inspection, inspect},
    letter::{Envelope, Letter, PERSISTENT, TRACEPARENT},
    topology::{BrokerSettings, QueueSettings, Topology, Watch},
};
