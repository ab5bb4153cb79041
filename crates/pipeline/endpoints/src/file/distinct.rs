//! Endpoints that may not stand together.
//!
//! Two cannot have one path. And a `standard` endpoint's name is its id space, so one called
//! `stripe` would mix its ids with those of the same tenant's Stripe endpoints.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Result, ensure};
use shiponce_gateways::Endpoint;

pub fn check(endpoints: &[Arc<Endpoint>]) -> Result<()> {
    let mut paths = HashSet::new();
    let mut id_spaces = HashMap::new();
    for endpoint in endpoints {
        ensure!(
            paths.insert(endpoint.path()),
            "two endpoints are called {endpoint}; give one another `name`"
        );
        let first = id_spaces
            .entry((&endpoint.tenant, &endpoint.gateway))
            .or_insert(endpoint);
        ensure!(
            first.kind == endpoint.kind,
            "{first} and {endpoint} would share one gateway's ids; give the standard endpoint another `name`"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(gateway: &str, more: &str) -> Arc<Endpoint> {
        let text = format!("gateway = '{gateway}'\nsecrets = ['whsec_a2V5']\n{more}");
        Endpoint::new(toml::from_str(&text).expect("a table"))
            .map(Arc::new)
            .expect("valid settings")
    }

    #[test]
    fn one_gateway_may_have_several_names_and_tenants() {
        let endpoints = [
            endpoint("stripe", ""),
            endpoint("stripe", "name = 'second'"),
            endpoint("standard", "name = 'stripe'\ntenant = 'acme'"),
        ];
        assert!(check(&endpoints).is_ok());
    }

    #[test]
    fn a_path_is_taken_once() {
        let endpoints = [
            endpoint("stripe", ""),
            endpoint("razorpay", "name = 'stripe'"),
        ];
        let error = check(&endpoints).expect_err("one path").to_string();
        assert!(error.starts_with("two endpoints are called default/stripe"));
    }

    #[test]
    fn a_standard_sender_cannot_take_a_gateways_ids() {
        let endpoints = [
            endpoint("stripe", "name = 'cards'"),
            endpoint("standard", "name = 'stripe'"),
        ];
        let error = check(&endpoints).expect_err("one id space").to_string();
        assert!(error.starts_with("default/cards and default/stripe would share"));
    }
}
