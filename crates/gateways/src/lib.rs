//! Each gateway's wire format: verifying, reading and signing its webhooks. No I/O.
//!
//! An [`Endpoint`] turns a [`Request`] into a [`Verified`] webhook, and only that can be read.
//! To add a gateway, write a module under `adapters` and list it in `adapters::ALL`.

mod adapter;
mod adapters;
mod endpoint;
mod fields;
mod form;
mod json;
mod rewrite;
mod sample;
mod settings;
mod signature;

pub use adapter::{Meaning, Outgoing, Request};
pub use adapters::names as gateway_names;
pub use endpoint::{Endpoint, Reading, Relayed, Verified};
pub use fields::Unreadable;
pub use rewrite::fresh_id;
pub use sample::{Sample, SampleKind};
pub use settings::{AmountBasis, EndpointSettings, SettingError};
pub use signature::Rejection;
