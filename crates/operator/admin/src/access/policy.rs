//! Who may use each route of the API and the console. A route that is not here is closed to everyone.

use axum::http::Method;
use shiponce_operations::Role::{self, Admin, Checkout, Consumer, Operate, Read};
use strum::VariantArray;

use super::Lane::{self, Quick, Slow};

pub(crate) struct Policy {
    pub roles: &'static [Role],
    pub lane: Lane,
}

const ADMINS: &[Role] = &[Admin];
const OPERATORS: &[Role] = &[Operate, Admin];
pub(crate) const READERS: &[Role] = &[Read, Operate, Admin];
const CHECKOUTS: &[Role] = &[Checkout, Operate, Admin];
const CONSUMERS: &[Role] = &[Consumer, Operate, Admin];

/// `route` is as the router has it, with its parameters' names.
pub(super) fn of(method: &Method, route: &str) -> Option<Policy> {
    let method = if method == Method::HEAD {
        "GET"
    } else {
        method.as_str()
    };
    let (roles, lane) = if let Some(rest) = route.strip_prefix("/v1/orders/{tenant}/{reference}") {
        of_order(method, rest)?
    } else if let Some(rest) = route.strip_prefix("/v1/") {
        of_api(method, rest)?
    } else {
        (of_console(method, route)?, Slow)
    };
    Some(Policy { roles, lane })
}

fn of_order(method: &str, route: &str) -> Option<(&'static [Role], Lane)> {
    Some(match (method, route) {
        ("GET", "") => (&[Checkout, Read, Operate, Admin], Quick),
        ("PUT", "") | ("POST", "/amend" | "/link" | "/cancel" | "/check" | "/allow-parts") => {
            (CHECKOUTS, Quick)
        }
        ("GET", "/timeline") => (READERS, Slow),
        ("POST", "/import" | "/mark-paid" | "/revoke" | "/record-payment") => (OPERATORS, Quick),
        ("POST", "/accept" | "/dismiss" | "/take-over" | "/leave") => (OPERATORS, Slow),
        _ => return None,
    })
}

fn of_api(method: &str, route: &str) -> Option<(&'static [Role], Lane)> {
    Some(match (method, route) {
        ("GET", "openapi.json") => (Role::VARIANTS, Quick),
        ("POST", "queues/{queue}/acknowledgements") => (CONSUMERS, Quick),
        ("POST", "enqueue/{tenant}") => (OPERATORS, Quick),

        ("GET", "status" | "orders" | "unaccepted-orders" | "reviews" | "actions" | "modes") => {
            (READERS, Slow)
        }
        ("GET", "receipts" | "receipts/{id}" | "outbox" | "outbox/messages/{dedupe_key}") => {
            (READERS, Slow)
        }
        ("GET", "reports/duplicates" | "reports/shadow") => (READERS, Slow),

        ("POST", "receipts/replay" | "receipts/dismiss" | "receipts/acknowledge") => {
            (OPERATORS, Slow)
        }
        ("POST", "outbox/{change}") => (OPERATORS, Slow),

        ("PUT", "modes/{tenant}/{endpoint}") | ("POST", "erase") => (ADMINS, Slow),
        ("GET", "endpoints") | ("GET" | "PUT" | "DELETE", "endpoints/{tenant}/{name}") => {
            (ADMINS, Slow)
        }
        ("GET" | "POST", "tokens") => (ADMINS, Slow),
        // A leaked token must be revocable while reports run.
        ("DELETE", "tokens/{name}") => (ADMINS, Quick),
        _ => return None,
    })
}

fn of_console(method: &str, route: &str) -> Option<&'static [Role]> {
    Some(match (method, route) {
        ("GET", "/" | "/attention" | "/search") | ("POST", "/logout") => READERS,
        ("GET", "/orders" | "/reviews" | "/receipts" | "/messages" | "/actions") => READERS,
        ("GET", "/unaccepted" | "/unjudged" | "/queues" | "/endpoints") => READERS,
        ("GET", "/order" | "/receipt" | "/message" | "/queue") => READERS,
        ("GET" | "POST", "/act/review" | "/act/order" | "/act/receipt") => OPERATORS,
        ("GET" | "POST", "/act/message" | "/act/queue") => OPERATORS,
        ("GET", "/endpoint" | "/tokens") => ADMINS,
        ("GET" | "POST", "/act/endpoint" | "/act/token") => ADMINS,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_that_names_no_role_is_closed() {
        for route in [
            "/new",
            "/v1/new",
            "/v1/orders/{tenant}/{reference}/new",
            "/v1/status/",
        ] {
            assert!(of(&Method::GET, route).is_none(), "{route}");
        }
        assert!(of(&Method::DELETE, "/v1/status").is_none());
    }
}
