//! The rules of shiponce as pure functions: no I/O, no clock, no randomness.
//!
//! A [`Ledger`] holds what one transaction has locked, and [`Ledger::apply`] takes one event through
//! these steps:
//!
//! | Step                                                   | Modules                            |
//! |--------------------------------------------------------|------------------------------------|
//! | Add its facts to its [`Payment`]                       | `payment`, `refund`, `dispute`     |
//! | Add any change to its [`Subscription`]                 | `subscription`                     |
//! | Find the payment's [`Order`]                           | `matching`, `ledger/placing`       |
//! | Add up how much of it has gone back                    | `money_back`                       |
//! | Work out what each of the order's captures is for      | `tender`, `allocation`             |
//! | Set the status, and say what is new and what is wrong  | `judge`, `review`, `announcer`     |
//! | Say who has access                                     | `plan`, `judge/plans`              |
//!
//! What must be written comes out as [`Changes`].

mod allocation;
mod announcer;
mod dispute;
mod event;
mod ids;
mod invoice;
mod judge;
mod ledger;
mod matching;
mod message;
mod mode;
mod money;
mod money_back;
mod order;
mod outbox;
mod ownership;
mod payment;
mod plan;
mod reading;
mod receipt;
mod refund;
mod returns;
mod review;
mod stored_body;
mod subscription;
mod tender;
mod unknown_word;

pub use announcer::{Announcement, Topic};
pub use dispute::{Appeal, Dispute, DisputeResult, Disputes};
pub use event::{Capture, Closing, Fact, PaymentEvent, PaymentLocator, Price};
pub use ids::*;
pub use invoice::{Invoice, Period, Settlement};
pub use ledger::{
    Alias, Changes, Effect, GatewayKey, Ledger, Link, Preview, Reminder, Report, Snapshot,
};
pub use matching::{Claim, Matching, Rank};
pub use message::{Message, MessageType};
pub use mode::{Class, Mode, Modes};
pub use money::{Currency, Minor, Money, MoneyError};
pub use money_back::RefundTotal;
pub use order::{Order, OrderStatus, Parts};
pub use outbox::*;
pub use ownership::{Forwarding, OrderOwner, Owner, Ownership, Routing};
pub use payment::{Details, Import, Payment, PaymentStatus, Vouch};
pub use plan::{Entitlement, Plan};
pub use reading::{Meaning, Reading, Relayed, Unreadable};
pub use receipt::{Outcome, ReceiptSource, Verdict};
pub use refund::{Refund, RefundStatus, Releases};
pub use returns::{Return, ReturnKind};
pub use review::{Resolution, Review, ReviewReason};
pub use stored_body::{DamagedBody, StoredBody};
pub use subscription::{
    Change, Latest, Previous, Subscription, SubscriptionReport, SubscriptionState, Terms,
};
pub use unknown_word::UnknownWord;

/// An instant in UTC.
pub type Time = chrono::DateTime<chrono::Utc>;
