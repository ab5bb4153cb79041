//! The facts about a gateway's read API that hold for every account.

use chrono::TimeDelta;

use super::{client::Client, interface::Api, settings::Credentials};
use crate::{ApiSettings, EndpointSettings, SettingError};

pub struct ApiSpec {
    pub(crate) live_host: &'static str,
    /// `None` if one host serves both modes.
    pub(crate) test_host: Option<&'static str>,
    /// How the keys of each mode begin, so that a key of the other mode can be refused.
    pub(crate) live_key_prefixes: &'static [&'static str],
    pub(crate) test_key_prefixes: &'static [&'static str],
    /// The API's secret is the first of the endpoint's `secrets`.
    pub(crate) takes_first_secret: bool,
    pub(crate) credentials:
        fn(&EndpointSettings, &ApiSettings) -> Result<Credentials, SettingError>,
    pub(crate) new_api: fn(Client) -> Box<dyn Api>,
    /// The value that `shiponce init` gives `api`.
    pub starter_setting: &'static str,
    /// If false, it can only be asked about one order at a time.
    pub has_lists: bool,
    /// If false, its lists go by when a payment was created, and so miss a late capture.
    pub lists_changes: bool,
    /// How a subscription's id begins. `None` if shiponce reads none of its subscriptions.
    pub subscription_prefix: Option<&'static str>,
    /// How far back its lists go, where that is limited.
    pub retention: Option<TimeDelta>,
    pub monthly_allowance: Option<Allowance>,
    /// A header by which it says whether a failed request is worth another try.
    pub should_retry_header: Option<&'static str>,
}

/// How many reads an account may make in a month: so many for each payment, and at least `minimum`.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub minimum: i64,
    pub per_payment: i64,
}

impl ApiSpec {
    /// `None` if the key does not show its mode.
    pub(crate) fn is_live_key(&self, key: &[u8]) -> Option<bool> {
        let begins_key = |prefix: &&str| key.trim_ascii().starts_with(prefix.as_bytes());
        if self.live_key_prefixes.iter().any(begins_key) {
            Some(true)
        } else if self.test_key_prefixes.iter().any(begins_key) {
            Some(false)
        } else {
            None
        }
    }
}
