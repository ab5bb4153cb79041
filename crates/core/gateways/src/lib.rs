//! All that is particular to a gateway: its webhooks, its read API and its exports. No I/O.
//!
//! [`Endpoint::new`] checks one table of the settings file and builds that gateway's adapter.
//! The endpoint then turns a request into a [`Verified`] webhook, and only that can be read. The
//! [`Reading`] says what happened in terms that are the same for every gateway.
//!
//! [`api`] pages through a read API by way of a transport that the reconciler supplies, and
//! [`Endpoint::read_fetched`] reads what it fetched into the same terms. [`export`] describes a
//! dashboard's files.
//!
//! To add a gateway, write a folder under `adapters` that fills in a [`Gateway`], and list it in
//! `adapters/mod.rs`.

mod adapter;
mod adapters;
mod amount_basis;
pub mod api;
mod certificate;
mod endpoint;
pub mod export;
mod fetched;
mod fields;
mod form;
mod gateway;
mod json;
mod rewrite;
mod sample;
mod secrets;
mod sent_by;
mod settings;
mod signature;

pub use adapter::Outgoing;
pub use adapters::{GatewayKind, all as gateways, names as gateway_names};
pub use amount_basis::AmountBasis;
pub use api::ApiSettings;
pub use certificate::Certificate;
pub use endpoint::{Endpoint, Transmission, Verified};
pub use fields::{INDIA, UTC};
pub use gateway::Gateway;
pub use json::{Object, repair as repair_json};
pub use rewrite::fresh_id;
pub use sample::{Sample, SampleKind};
pub use secrets::{SecretMark, WebhookSecret};
pub use settings::{EndpointSettings, NamedSecret, SettingError};
pub use shiponce_domain::{Meaning, Reading, Relayed, Unreadable};
pub use signature::Rejection;
