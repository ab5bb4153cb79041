//! Every route of the API and the console, with every role and two tenants.
//!
//! The tokens are `acme`'s. Each id, name and body of `zeta` holds that word, so no answer may.

use super::{Visitor, register_for, token};
use crate::prelude::*;

const ROLES: [&str; 5] = ["checkout", "consumer", "read", "operate", "admin"];
const CHECKOUT: &str = "checkout operate admin";
const READ: &str = "read operate admin";
const OPERATE: &str = "operate admin";

/// Each route, who may use it, and a body. `{tenant}`, `{reference}`, `{id}` and `{dedupe_key}` name one tenant's things.
const API: &[(&str, &str, &str)] = &[
    (
        "GET /orders/{tenant}/{reference}",
        "checkout read operate admin",
        "",
    ),
    (
        "PUT /orders/{tenant}/{reference}",
        CHECKOUT,
        r#"{"amount_minor": 50000, "currency": "INR"}"#,
    ),
    (
        "POST /orders/{tenant}/{reference}/amend",
        CHECKOUT,
        r#"{"amount_minor": 50000}"#,
    ),
    (
        "POST /orders/{tenant}/{reference}/link",
        CHECKOUT,
        r#"{"gateway": "stripe", "gateway_ref": "cs_1"}"#,
    ),
    ("POST /orders/{tenant}/{reference}/check", CHECKOUT, ""),
    (
        "POST /orders/{tenant}/{reference}/allow-parts",
        CHECKOUT,
        "",
    ),
    ("POST /orders/{tenant}/{reference}/cancel", CHECKOUT, ""),
    ("GET /orders/{tenant}/{reference}/timeline", READ, ""),
    ("POST /orders/{tenant}/{reference}/accept", OPERATE, ""),
    ("POST /orders/{tenant}/{reference}/dismiss", OPERATE, ""),
    ("POST /orders/{tenant}/{reference}/import", OPERATE, ""),
    ("POST /orders/{tenant}/{reference}/leave", OPERATE, ""),
    ("POST /orders/{tenant}/{reference}/revoke", OPERATE, ""),
    (
        "POST /orders/{tenant}/{reference}/withdraw-payment",
        OPERATE,
        r#"{"gateway": "cash", "payment_id": "x"}"#,
    ),
    ("POST /orders/{tenant}/{reference}/take-over", OPERATE, ""),
    (
        "POST /orders/{tenant}/{reference}/mark-paid",
        OPERATE,
        r#"{"note": "cash"}"#,
    ),
    (
        "POST /orders/{tenant}/{reference}/record-payment",
        OPERATE,
        "",
    ),
    (
        "POST /enqueue/{tenant}",
        OPERATE,
        r#"{"event_type": "note", "dedupe_key": "1", "payload": {}}"#,
    ),
    (
        "POST /queues/{queue}/acknowledgements",
        "consumer operate admin",
        r#"{"message_id": "{dedupe_key}"}"#,
    ),
    ("GET /status", READ, ""),
    ("GET /problems", READ, ""),
    (
        "POST /problems/dismiss",
        OPERATE,
        r#"{"filter": {"kind": "review"}, "note": "seen"}"#,
    ),
    ("GET /orders", READ, ""),
    ("GET /unaccepted-orders", READ, ""),
    ("GET /reviews", READ, ""),
    ("GET /actions", READ, ""),
    ("GET /modes", READ, ""),
    ("GET /receipts", READ, ""),
    ("GET /receipts/{id}", READ, ""),
    ("GET /outbox", READ, ""),
    ("GET /outbox/messages/{dedupe_key}", READ, ""),
    ("GET /reports/duplicates", READ, ""),
    ("GET /reports/money", READ, ""),
    ("GET /reports/shadow", READ, ""),
    (
        "POST /receipts/replay",
        OPERATE,
        r#"{"filter": {"id": {id}}}"#,
    ),
    (
        "POST /receipts/dismiss",
        OPERATE,
        r#"{"filter": {"id": {id}, "tenant": "{tenant}"}}"#,
    ),
    (
        "POST /receipts/acknowledge",
        OPERATE,
        r#"{"filter": {"id": {id}}}"#,
    ),
    (
        "POST /outbox/{change}",
        OPERATE,
        r#"{"filter": {"dedupe_key": "{dedupe_key}"}}"#,
    ),
    (
        "PUT /modes/{tenant}/{endpoint}",
        "admin",
        r#"{"mode": "enforce"}"#,
    ),
    ("GET /endpoints", "admin", ""),
    (
        "PUT /endpoints/{tenant}/{name}",
        "admin",
        r#"{"gateway": "stripe", "secrets": ["s"]}"#,
    ),
    ("GET /endpoints/{tenant}/{name}", "admin", ""),
    ("DELETE /endpoints/{tenant}/{name}", "admin", ""),
    ("GET /tokens", "admin", ""),
    (
        "POST /tokens",
        "admin",
        r#"{"name": "made", "role": "read"}"#,
    ),
    ("DELETE /tokens/{name}", "admin", ""),
    (
        "POST /erase",
        "admin",
        r#"{"tenant": "{tenant}", "containing": "buyer", "dry_run": true}"#,
    ),
];

const PAGES: &[(&str, &str)] = &[
    ("/", READ),
    ("/attention", READ),
    ("/search?q=evt_both", READ),
    ("/orders", READ),
    ("/reviews", READ),
    ("/receipts", READ),
    ("/messages", READ),
    ("/actions", READ),
    ("/unaccepted", READ),
    ("/unjudged", READ),
    ("/queues", READ),
    ("/endpoints", READ),
    ("/order?tenant={tenant}&reference={reference}", READ),
    ("/receipt?id={id}", READ),
    ("/message?id={dedupe_key}", READ),
    ("/queue?name={tenant}-queue", READ),
    ("/endpoint?tenant={tenant}&name=stripe", "admin"),
    ("/tokens", "admin"),
];
const REMEDIES: &[(&str, &str)] = &[
    (
        "/act/review?act=accept&tenant={tenant}&reference={reference}-short&payment=pi_{tenant}_order_short",
        OPERATE,
    ),
    (
        "/act/order?act=judge&tenant={tenant}&reference={reference}",
        OPERATE,
    ),
    ("/act/receipt?act=replay&id={id}", OPERATE),
    ("/act/message?act=retry&id={dedupe_key}", OPERATE),
    ("/act/queue?act=unwatch&name={tenant}-queue", OPERATE),
    (
        "/act/endpoint?act=set_mode&tenant={tenant}&name=stripe",
        "admin",
    ),
    ("/act/token?revoke={token}", "admin"),
];

/// All of zeta's that a request could change.
const ZETAS_ROWS: &str = "select md5(string_agg(row, '' order by row)) from (
    select o::text as row from shiponce.orders o union all select m::text from shiponce.fulfilment_outbox m
    union all select a::text from shiponce.operator_actions a union all select a::text from shiponce.acknowledgements a
    union all select t::text from shiponce.tokens t union all select v::text from shiponce.reviews v
    union all select e::text from shiponce.stored_endpoints e) rows where row like '%zeta%'";

/// One tenant's orders, receipt, tokens and queue, for the placeholders in a route to name.
struct Things {
    tenant: &'static str,
    /// The id of its first receipt.
    receipt: String,
    /// The id of a spare token, which the console's walk revokes.
    token: String,
}

impl Things {
    async fn make(shop: &Shop, receiver: &Server, tenant: &'static str) -> Self {
        let paid = format!("{tenant}-order");
        let short = format!("{tenant}-order-short");
        register_for(shop, tenant, &paid).await;
        register_for(shop, tenant, &short).await;
        let capture = Event {
            id: "evt_both".to_owned(),
            buyer: format!("{tenant}-buyer"),
            ..Stripe.event(Captured, &paid)
        };
        for event in [
            capture.clone(),
            capture.of(7),
            Stripe.event(Captured, &short).of(1),
        ] {
            receiver
                .deliver(&event.webhook().at(&format!("{tenant}/stripe")))
                .await;
        }
        token(
            shop,
            &format!("{tenant}-thing"),
            &format!("--role read --tenant {tenant}"),
        )
        .await;
        let receipt = shop
            .sql(&format!(
                "select min(id) from shiponce.webhook_receipts where tenant = '{tenant}'"
            ))
            .await;
        token(
            shop,
            &format!("{tenant}-spare"),
            &format!("--role read --tenant {tenant}"),
        )
        .await;
        let token = shop.sql("select max(id) from shiponce.tokens").await;
        shop.sql(&format!(
            "insert into shiponce.queues (name, key_regex) values ('{tenant}-queue', '^.{tenant}[.]')"
        ))
        .await;
        Self {
            tenant,
            receipt,
            token,
        }
    }

    fn fill(&self, text: &str) -> String {
        text.replace("{id}", &self.receipt)
            .replace("{token}", &self.token)
            .replace("{dedupe_key}", "{tenant}:order.paid:{reference}")
            .replace("{reference}", "{tenant}-order")
            .replace("{name}", "{tenant}-thing")
            .replace("{tenant}", self.tenant)
            .replace("{queue}", "ship")
            .replace("{change}", "retry")
            .replace("{endpoint}", "stripe")
    }
}

fn names_a_thing(text: &str) -> bool {
    ["{tenant}", "{id}", "{dedupe_key}", "{name}", "{token}"]
        .iter()
        .any(|name| text.contains(name))
}

#[tokio::test]
async fn each_role_reaches_its_own_routes_and_nothing_of_another_tenant() {
    let mut shop = Shop::open().await;
    shop.use_keys(&["a"]);
    let endpoints = ["acme", "zeta"]
        .map(|tenant| Stripe.endpoint(&format!("tenant = '{tenant}'\nrelay_events = ['*']")));
    let queues = ["acme", "zeta"]
        .map(|tenant| format!("[[queue]]\nname = '{tenant}-queue'\nbind = ['{tenant}.#']\n"));
    shop.configure(&(endpoints.concat() + &queues.concat()), &["#"]);
    let receiver = shop.receiver().await;
    let admin = shop.admin().await;
    let own = Things::make(&shop, &receiver, "acme").await;
    let other = Things::make(&shop, &receiver, "zeta").await;
    let stored = json!({ "gateway": "stripe", "secrets": ["s"] });
    assert_eq!(
        admin
            .api("PUT /v1/endpoints/zeta/zeta-thing", stored)
            .await
            .status,
        200
    );

    let document = admin.api("GET /v1/openapi.json", Value::Null).await.json();
    let mut documented = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        documented.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    assert_eq!(
        documented,
        API.iter().map(|(route, ..)| (*route).to_owned()).collect()
    );

    let before = shop.sql(ZETAS_ROWS).await;
    for role in ROLES {
        let token = token(&shop, role, &format!("--role {role} --tenant acme")).await;
        walk_api(&admin, role, &token, &own, &other).await;
        walk_console(&admin, role, &token, &own, &other).await;
    }
    assert_eq!(shop.sql(ZETAS_ROWS).await, before);
    let actors = "select string_agg(distinct actor, ' ') from shiponce.operator_actions where tenant = 'acme'";
    assert_eq!(shop.sql(actors).await, "admin checkout operate tester");
}

async fn walk_api(admin: &Server, role: &str, token: &str, own: &Things, other: &Things) {
    for (route, roles, body) in API {
        let call = async |things: &Things, query: &str| {
            let line = things.fill(&route.replace(" /", " /v1/")) + query;
            admin
                .api_as(
                    token,
                    &line,
                    serde_json::from_str(&things.fill(body)).unwrap_or_default(),
                )
                .await
        };
        let answer = call(own, "").await;
        // The order holds a capture.
        let is_allowed = roles.contains(role) && !(role == "checkout" && route.ends_with("/amend"));
        if is_allowed {
            assert!(
                [200, 400, 409].contains(&answer.status),
                "{role}: {route}: {answer:?}"
            );
        } else {
            assert_eq!(answer.status, 403, "{role}: {route}");
        }
        assert!(
            !answer.text.contains("zeta"),
            "{role}: {route}: {}",
            answer.text
        );
        assert!(
            role != "read" || !answer.text.contains("acme-buyer"),
            "{route}"
        );

        if names_a_thing(&format!("{route}{body}")) {
            let refusal = if roles.contains(role) { 404 } else { 403 };
            assert_eq!(call(other, "").await.status, refusal, "{role}: {route}");
        } else if is_allowed && route.starts_with("GET") {
            assert!(
                !call(own, "?tenant=zeta").await.text.contains("zeta"),
                "{role}: {route}"
            );
        }
    }
    let relayed = "GET /v1/outbox/messages/acme:gateway.stripe.payment_intent.succeeded:evt_both";
    for line in [relayed.to_owned(), own.fill("GET /v1/receipts/{id}")] {
        let answer = admin.api_as(token, &line, Value::Null).await;
        assert_eq!(answer.status == 200, READ.contains(role), "{role}: {line}");
        assert_eq!(
            answer.text.contains("acme-buyer"),
            OPERATE.contains(role),
            "{role}: {line}"
        );
    }
}

async fn walk_console(admin: &Server, role: &str, token: &str, own: &Things, other: &Things) {
    let visitor = match Visitor::sign_in(admin, token).await {
        Ok(visitor) => visitor,
        Err(status) => return assert_eq!((status, READ.contains(role)), (403, false)),
    };
    assert!(READ.contains(role));
    for (page, roles) in PAGES.iter().chain(REMEDIES) {
        let (allowed, refused) = if roles.contains(role) {
            (200, 404)
        } else {
            (403, 403)
        };
        let mut answer = visitor.get(&own.fill(page)).await;
        if answer.status == 303 {
            answer = visitor
                .get(answer.headers["location"].to_str().unwrap())
                .await;
        }
        assert_eq!(answer.status, allowed, "{role}: {page}");
        assert!(!answer.text.contains("zeta"), "{role}: {page}");
        let offers_too_much = answer.text.contains("acme-buyer") || answer.text.contains("/act/");
        assert!(role != "read" || !offers_too_much, "{page}");
        if names_a_thing(page) {
            assert_eq!(
                visitor.get(&other.fill(page)).await.status,
                refused,
                "{role}: {page}"
            );
        } else if !page.contains('?') {
            let asked = visitor.get(&format!("{page}?tenant=zeta")).await.text;
            assert!(
                !asked.contains(">zeta") && !asked.contains("zeta-"),
                "{role}: {page}"
            );
        }
    }
    for id in ["zeta-order", "pi_zeta_order", "zeta:order.paid:zeta-order"] {
        assert!(
            visitor
                .get(&format!("/search?q={id}"))
                .await
                .text
                .contains("Nothing has exactly"),
            "{id}"
        );
    }
    for (remedy, roles) in REMEDIES {
        let statuses = [
            visitor.submit(&own.fill(remedy), "").await.status,
            visitor.submit(&other.fill(remedy), "").await.status,
        ];
        if roles.contains(role) {
            assert!(
                matches!(statuses, [303 | 409, 404]),
                "{role}: {remedy}: {statuses:?}"
            );
        } else {
            assert_eq!(statuses, [403, 403], "{role}: {remedy}");
        }
    }
    let elsewhere = "tenant=zeta&name=zeta-new&gateway=stripe&secret=s&role=read";
    for path in ["/act/endpoint?gateway=stripe", "/act/token"] {
        assert!(
            [403, 404].contains(&visitor.submit(path, elsewhere).await.status),
            "{role}: {path}"
        );
    }
}
