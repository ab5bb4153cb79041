//! Each gateway's wire format: verifying, reading and signing its webhooks. No I/O.
//!
//! [`Endpoint::new`] checks one table of the settings file and builds that gateway's adapter.
//! The endpoint then turns a request into a [`Verified`] webhook, and only that can be read. The
//! [`Reading`] says what happened in terms that are the same for every gateway.
//!
//! What a read API has said is read by [`Endpoint::read_fetched`], into the same terms.
//!
//! To add a gateway, write a folder under `adapters` and give it a [`GatewayKind`].

mod adapter;
mod adapters;
mod amount_basis;
mod api;
mod endpoint;
mod fetched;
mod fields;
mod form;
mod json;
mod livemode;
mod rewrite;
mod sample;
mod secrets;
mod sent_by;
mod settings;
mod signature;

pub use adapter::Outgoing;
pub use adapters::{EVERY_ACCOUNT, GatewayKind, names as gateway_names};
pub use amount_basis::AmountBasis;
pub use api::ApiSettings;
pub use endpoint::{Endpoint, Verified};
pub use json::{Object, list_items, repair as repair_json};
pub use livemode::is_live_key;
pub use rewrite::fresh_id;
pub use sample::{Sample, SampleKind};
pub use secrets::{SecretMark, WebhookSecret};
pub use settings::{EndpointSettings, NamedSecret, SettingError};
pub use shiponce_domain::{Meaning, Reading, Relayed, Unreadable};
pub use signature::Rejection;
