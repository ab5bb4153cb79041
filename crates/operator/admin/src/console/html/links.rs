//! The addresses of the console's pages.

use maud::{Markup, html};
use shiponce_domain::{Reference, Tenant};

/// An address with its values escaped, because a reference may hold any character.
pub fn href(path: &str, pairs: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    if query.is_empty() {
        path.to_owned()
    } else {
        format!("{path}?{query}")
    }
}

/// The address with one more parameter.
pub fn with(address: &str, name: &str, value: &str) -> String {
    let separator = if address.contains('?') { '&' } else { '?' };
    let value: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    format!("{address}{separator}{name}={value}")
}

/// A browser takes `//host` and `/\host` for another site.
pub fn is_own_page(address: &str) -> bool {
    address.starts_with('/')
        && !address.starts_with("//")
        && address
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}

pub fn order(tenant: &Tenant, reference: &Reference) -> String {
    href(
        "/order",
        &[
            ("tenant", tenant.as_str()),
            ("reference", reference.as_str()),
        ],
    )
}

pub fn receipt(id: i64) -> String {
    href("/receipt", &[("id", &id.to_string())])
}

pub fn message(dedupe_key: &str) -> String {
    href("/message", &[("id", dedupe_key)])
}

pub fn queue(name: &str) -> String {
    href("/queue", &[("name", name)])
}

/// The queue's page, with only this tenant's messages if one is given.
pub fn queue_of(name: &str, tenant: Option<&str>) -> String {
    tenant.map_or_else(
        || queue(name),
        |tenant| with(&queue(name), "tenant", tenant),
    )
}

pub fn endpoint(tenant: &str, name: &str) -> String {
    href("/endpoint", &[("tenant", tenant), ("name", name)])
}

pub fn search(text: &str) -> String {
    href("/search", &[("q", text)])
}

pub fn to_order(tenant: &Tenant, reference: &Reference) -> Markup {
    html! { a.id href=(order(tenant, reference)) { (reference) } }
}

pub fn to_message(dedupe_key: &str) -> Markup {
    html! { a.id href=(message(dedupe_key)) { (dedupe_key) } }
}
