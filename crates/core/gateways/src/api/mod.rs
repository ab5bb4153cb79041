//! What every gateway's read API has in common.
//!
//! A gateway's `api.rs` implements [`Api`]: it lists a [`Window`] as [`ListItem`]s, fetches the
//! whole of an item's payment, and looks up an order. What it fetches is evidence, a JSON object
//! that the gateway's `fetched.rs` reads.
//!
//! Every request goes through a [`Transport`], which the reconciler implements. So pacing, retries
//! and the clock are not here.

mod access;
mod client;
mod error;
mod evidence;
mod interface;
mod settings;
mod spec;
mod token;

pub use self::{
    access::Access,
    client::{Rate, Transport},
    error::ApiError,
    evidence::takes_money_back,
    interface::{Api, ListItem, OrderAnswer, OrderHints, PageHandler, Window},
    settings::ApiSettings,
    spec::{Allowance, ApiSpec},
};
pub(crate) use self::{
    client::{Client, is_segment, list_in, object},
    error::Result,
    evidence::Evidence,
    interface::MAX_PAGES,
    settings::Credentials,
    token::AccessToken,
};
