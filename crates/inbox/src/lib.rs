#![doc = include_str!("../README.md")]

mod consumer;
mod failure;
mod inbox;
mod message;
mod retry;

pub use consumer::Consumer;
pub use failure::{Failure, InvalidUrl};
pub use inbox::CREATE_TABLE;
pub use message::{Dispute, Event, Message, Order, Refund, Review};
pub use sqlx;
