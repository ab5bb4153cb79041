//! Everything that shiponce knows of one gateway.
//!
//! Each folder under `adapters` fills in one [`Gateway`]. It has no defaults, so a new gateway
//! cannot inherit another's time zone or currency.

use crate::{
    EndpointSettings, SettingError, adapter::Adapter, api::ApiSpec, export::ExportSpec,
    rewrite::BodyFields, secrets::Secret,
};

pub struct Gateway {
    /// The name as people write it.
    pub title: &'static str,
    /// What an item of `secrets` is, as a form or `init` asks for it.
    pub secret_is: &'static str,
    /// The settings that it takes besides those that every gateway does.
    pub own_settings: &'static [&'static str],
    /// Each endpoint is another sender, whose ids are kept under the endpoint's name.
    pub(crate) has_ids_per_endpoint: bool,
    pub(crate) new_adapter: NewAdapter,
    pub(crate) body_fields: BodyFields,
    /// `None` if it has no read API.
    pub api: Option<&'static ApiSpec>,
    pub export: &'static ExportSpec,
    /// The lines that `shiponce init` adds to its `[[endpoint]]` for what it needs besides `secrets`.
    pub starter_settings: &'static str,
}

type NewAdapter = fn(&EndpointSettings, Secret) -> Result<Box<dyn Adapter>, SettingError>;
