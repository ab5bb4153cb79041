#![doc = include_str!("../README.md")]

mod consumer;
mod failure;
mod inbox;
mod message;
mod retry;

pub use consumer::Consumer;
pub use failure::{Failure, InvalidUrl};
pub use inbox::CREATE_TABLE;
pub use message::{Capture, Dispute, Event, Message, Order, Refund, Renewal, Review};
pub use sqlx;
