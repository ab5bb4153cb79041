//! The rules of shiponce as pure functions: no I/O, no clock, no randomness.
//!
//! A [`Ledger`] holds what one transaction has locked. [`Ledger::apply`] records an event on its
//! [`Payment`], matches the payment to an [`Order`] and judges that order. What must be written
//! comes out as [`Changes`].

mod event;
mod ids;
mod judge;
mod ledger;
mod message;
mod mode;
mod money;
mod order;
mod outbox;
mod ownership;
mod payment;
mod reading;
mod receipt;
mod stored_body;
mod words;

pub use event::{Dispute, DisputeResult, Fact, PaymentEvent, PaymentLocator, Refund, RefundStatus};
pub use ids::*;
pub use ledger::{Alias, Changes, Effect, GatewayKey, Ledger, Link, Report, Snapshot};
pub use message::{Message, MessageType};
pub use mode::{Class, Mode, Modes};
pub use money::{Currency, Minor, Money, MoneyError};
pub use order::{Order, OrderStatus, Resolution, Review, ReviewReason};
pub use outbox::*;
pub use ownership::{Forwarding, OrderOwner, Owner, Ownership, Routing};
pub use payment::{Import, Payment, PaymentStatus};
pub use reading::{Meaning, Reading, Relayed, Unreadable};
pub use receipt::{Outcome, Verdict};
pub use stored_body::{DamagedBody, StoredBody};
pub use words::UnknownWord;

/// An instant in UTC.
pub type Time = chrono::DateTime<chrono::Utc>;
