//! What the database is told of an endpoint, whether it is a file's or a stored one.

use shiponce_gateways::Endpoint;

use crate::{
    modes::{Listing, Served},
    queries::SecretUse,
};

pub fn served(endpoint: &Endpoint) -> Served<'_> {
    Served {
        listing: Listing {
            tenant: endpoint.tenant.to_string(),
            name: endpoint.name.to_string(),
            mode: endpoint.settings.mode_or_default(),
            has_old_handler: endpoint.forward_to.is_some(),
        },
        gateway: &endpoint.gateway,
        is_shared_account: endpoint.settings.shared_account,
        settings: endpoint.settings.public().to_string(),
    }
}

pub fn secrets_of(endpoint: &Endpoint) -> impl Iterator<Item = SecretUse> {
    endpoint.secret_marks().map(|mark| SecretUse {
        tenant: endpoint.tenant.to_string(),
        name: endpoint.name.to_string(),
        fingerprint: mark.fingerprint.clone(),
        expires_at: mark.expires_at,
        last_matched_at: None,
    })
}
