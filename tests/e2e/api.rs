//! The admin API.

use crate::prelude::*;

/// What each route answers in an empty shop, given no body and its parameters' names as their values.
const BARE_REQUESTS: &[(&str, u16)] = &[
    ("GET /v1/actions", 200),
    ("GET /v1/endpoints", 200),
    ("GET /v1/endpoints/tenant/name", 404),
    ("PUT /v1/endpoints/tenant/name", 400),
    ("DELETE /v1/endpoints/tenant/name", 404),
    ("GET /v1/tokens", 200),
    ("POST /v1/tokens", 400),
    ("DELETE /v1/tokens/name", 404),
    ("POST /v1/erase", 400),
    ("GET /v1/modes", 200),
    ("GET /v1/outbox", 200),
    ("GET /v1/problems", 200),
    ("POST /v1/problems/dismiss", 400),
    ("GET /v1/receipts", 200),
    ("GET /v1/reports/duplicates", 200),
    ("GET /v1/reports/money", 200),
    ("GET /v1/reports/shadow", 200),
    ("GET /v1/reviews", 200),
    ("GET /v1/status", 200),
    ("GET /v1/unaccepted-orders", 200),
    ("POST /v1/orders/tenant/reference/check", 404),
    ("POST /v1/orders/tenant/reference/leave", 404),
    ("POST /v1/orders/tenant/reference/take-over", 404),
    ("GET /v1/orders", 200),
    ("GET /v1/receipts/id", 400),
    ("PUT /v1/modes/tenant/endpoint", 400),
    ("PUT /v1/orders/tenant/reference", 400),
    ("POST /v1/orders/tenant/reference/amend", 400),
    ("POST /v1/orders/tenant/reference/import", 400),
    ("POST /v1/orders/tenant/reference/link", 400),
    ("POST /v1/orders/tenant/reference/record-payment", 400),
    ("POST /v1/orders/tenant/reference/withdraw-payment", 400),
    ("POST /v1/enqueue/tenant", 400),
    ("POST /v1/outbox/change", 400),
    ("POST /v1/queues/queue/acknowledgements", 400),
    ("POST /v1/receipts/acknowledge", 400),
    ("POST /v1/receipts/dismiss", 400),
    ("POST /v1/receipts/replay", 400),
    ("GET /v1/orders/tenant/reference", 404),
    ("GET /v1/orders/tenant/reference/timeline", 404),
    ("GET /v1/outbox/messages/dedupe_key", 404),
    ("POST /v1/orders/tenant/reference/accept", 404),
    ("POST /v1/orders/tenant/reference/allow-parts", 404),
    ("POST /v1/orders/tenant/reference/cancel", 404),
    ("POST /v1/orders/tenant/reference/dismiss", 404),
    ("POST /v1/orders/tenant/reference/mark-paid", 404),
    ("POST /v1/orders/tenant/reference/revoke", 404),
];

#[tokio::test]
async fn every_documented_route_exists_and_needs_the_token() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    let document = admin.api("GET /v1/openapi.json", Value::Null).await.json();
    insta::assert_snapshot!("openapi", serde_json::to_string_pretty(&document).unwrap());
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(
            document
                .pointer(reference.split('"').next().unwrap())
                .is_some(),
            "{reference:.60}"
        );
    }
    let mut statuses = BTreeMap::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| method.to_uppercase())
        {
            let path = format!("/v1{}", path.replace(['{', '}'], ""));
            let request = || {
                http::client().request(
                    method.parse().unwrap(),
                    format!("http://{}{path}", admin.address),
                )
            };
            for request in [request(), request().bearer_auth("")] {
                assert_eq!(http::send(request).await.status, 401, "{method} {path}");
            }
            let line = format!("{method} {path}");
            let answer = admin.api(&line, Value::Null).await;
            assert!(
                !answer.json().to_string().contains("no such route"),
                "{line}"
            );
            statuses.insert(line, answer.status);
        }
    }
    let expected = BARE_REQUESTS
        .iter()
        .map(|(line, status)| (line.to_string(), *status));
    assert_eq!(statuses, expected.collect());
}

#[tokio::test]
async fn a_shop_on_another_database_can_do_all_that_the_functions_do() {
    let (shop, receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    let call = async |line: &str, body: Value| {
        let answer = admin
            .api(&line.replace(" /", " /v1/orders/default/"), body)
            .await;
        answer.json()["status"]
            .as_str()
            .map_or(answer.status.to_string(), str::to_owned)
    };
    let order = json!({ "amount_minor": 100, "currency": "INR", "metadata": { "sku": 7 } });
    let import = json!({ "amount_minor": 5, "currency": "INR", "gateway": "stripe", "payment_id": "pi_old",
        "paid_at": "2025-01-01T00:00:00Z" });
    for (line, body, expected) in [
        ("GET /a%2Fb", Value::Null, "404"),
        ("PUT /a%2Fb", order.clone(), "payment_pending"),
        ("PUT /a%2Fb", order.clone(), "payment_pending"),
        (
            "PUT /a%2Fb",
            json!({ "amount_minor": 1, "currency": "INR" }),
            "409",
        ),
        (
            "PUT /bad",
            json!({ "amount_minor": 1.5, "currency": "INR" }),
            "400",
        ),
        (
            "PUT /bad",
            json!({ "amount_minor": -1, "currency": "INR" }),
            "400",
        ),
        (
            "PUT /bad",
            json!({ "amount_minor": 1, "currency": "INR", "metadata": "\u{0}" }),
            "400",
        ),
        ("PUT /bad%00", order.clone(), "400"),
        (
            "POST /a%2Fb/amend",
            json!({ "amount_minor": 50000 }),
            "payment_pending",
        ),
        (
            "POST /a%2Fb/link",
            json!({ "gateway": "stripe", "gateway_ref": "pi_x" }),
            "payment_pending",
        ),
        ("PUT /free", order.clone(), "payment_pending"),
        ("POST /free/mark-paid", json!({ "note": "voucher" }), "paid"),
        ("PUT /gone", order.clone(), "payment_pending"),
        ("POST /gone/cancel", Value::Null, "cancelled"),
        ("POST /gone/accept", Value::Null, "409"),
        ("POST /old/import", import, "paid"),
    ] {
        assert_eq!(call(line, body).await, expected, "{line}");
    }
    receiver.send(Stripe, Captured, "x").await;
    receiver
        .deliver(&Stripe.event(Captured, "gone").of(100).webhook())
        .await;
    assert_eq!(
        call("POST /gone/accept", json!({ "note": "wanted after all" })).await,
        "paid"
    );
    let found = admin.api("GET /v1/orders?q=pi_x", Value::Null).await.json();
    assert_eq!(
        [
            &found[0]["reference"],
            &found[0]["status"],
            &found[0]["metadata"]
        ],
        [&json!("a/b"), &json!("paid"), &json!({ "sku": 7 })]
    );
    let mail = json!({ "event_type": "mail", "dedupe_key": "1", "payload": {} });
    for is_new in [true, false] {
        assert_eq!(
            admin
                .api("POST /v1/enqueue/default", mail.clone())
                .await
                .json()["is_new"],
            is_new
        );
    }
    shop.expect_outbox("pending 5").await;
    assert_eq!(
        shop.sql("select count(*) from shiponce.operator_actions where actor = 'api'")
            .await,
        "10"
    );
}

#[tokio::test]
async fn lists_are_paged_and_a_misspelt_filter_changes_nothing() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    shop.enqueue(1, 25, "null").await;
    let mut sizes = Vec::new();
    let mut after = Some(String::new());
    while let Some(query) = after {
        let page = admin
            .api(
                &format!("GET /v1/outbox?state=pending&limit=10{query}"),
                Value::Null,
            )
            .await
            .json();
        sizes.push(page["items"].as_array().unwrap().len());
        after = page["next"].as_i64().map(|next| format!("&after={next}"));
    }
    assert_eq!(sizes, [10, 10, 5]);
    assert_eq!(
        admin
            .api("GET /v1/outbox?stat=dead", Value::Null)
            .await
            .status,
        400
    );
    assert_eq!(
        admin
            .api(
                "POST /v1/outbox/discard",
                json!({ "filter": { "state": "pending", "tennant": "x" } })
            )
            .await
            .status,
        400
    );
    assert_eq!(
        admin
            .api(
                "POST /v1/outbox/discard",
                json!({ "filter": { "dedupe_key": "default:note:3" } })
            )
            .await
            .json()["changed"],
        1
    );
    shop.expect_outbox("discarded 1, pending 24").await;
}

#[tokio::test]
async fn parts_and_recorded_payments_have_routes_and_each_call_leaves_one_row() {
    let (shop, _receiver) = shop_with_receiver().await;
    let admin = shop.admin().await;
    shop.register("o").await;
    let post = async |route: &str, body: Value| {
        admin
            .api(&format!("POST /v1/orders/default/o/{route}"), body)
            .await
    };
    let cash = |minor: i64| json!({ "gateway": "cash", "payment_id": "1", "amount_minor": minor, "currency": "INR", "note": "till" });

    assert_eq!(
        post("allow-parts", json!({ "ship_at_minor": 50001 }))
            .await
            .status,
        400
    );
    let order = post(
        "allow-parts",
        json!({ "ship_at_minor": 100, "note": "deposit" }),
    )
    .await
    .json();
    assert_eq!(order["allows_parts"], true);
    assert_eq!(order["ship_at_minor"], 100);
    assert_eq!(post("record-payment", cash(100)).await.status, 200);
    assert_eq!(post("record-payment", cash(100)).await.status, 200);
    assert_eq!(post("record-payment", cash(101)).await.status, 409);
    shop.expect_order("o", "partially_paid: payment.received order.paid")
        .await;

    let order = post("mark-paid", Value::Null).await.json();
    assert_eq!(order["status"], "partially_paid");
    assert_eq!(order["paid_minor"], 100);
    assert_eq!(order["is_shipped"], true);
    assert_eq!(
        shop.sql("select action, actor, note from shiponce.operator_actions order by id")
            .await,
        "orders.allow_parts|api|deposit\norders.record_payment|api|till\norders.record_payment|api|till\norders.mark_paid|api|"
    );
    let receipts = admin.api("GET /v1/receipts", Value::Null).await.json();
    assert_eq!(receipts["items"][0]["source"], "shop");
}

#[tokio::test]
async fn orders_are_listed_without_q_and_new_ones_shift_no_page() {
    let shop = Shop::open().await;
    let admin = shop.admin().await;
    // One transaction, so they all have one time.
    shop.sql("select shiponce.register_order(r, 1, 'INR', null, t) from unnest('{a,b&,c}'::text[]) r, unnest('{x,y}'::text[]) t").await;
    let get = async |query: &str| {
        admin
            .api(&format!("GET /v1/orders?{query}"), Value::Null)
            .await
    };
    let mut listed = Vec::new();
    let mut after = Some(String::new());
    while let Some(query) = after {
        let page = get(&format!("limit=3{query}")).await.json();
        for order in page["items"].as_array().unwrap() {
            let tenant = order["tenant"].as_str().unwrap();
            listed.push(format!("{tenant}/{}", order["reference"].as_str().unwrap()));
        }
        after = page["next"].as_str().map(|next| format!("&after={next}"));
        shop.register(&format!("new{}", listed.len())).await;
    }
    assert_eq!(listed, ["y/c", "x/c", "y/b&", "x/b&", "y/a", "x/a"]);

    let page = get("tenant=x&status=payment_pending&currency=inr&in_parts=false")
        .await
        .json();
    assert_eq!(page["items"].as_array().unwrap().len(), 3);
    assert_eq!(
        get("q=a&tenant=x").await.json().as_array().unwrap().len(),
        1
    );
    for query in [
        "stat=paid",
        "status=done",
        "currency=rupee",
        "after=7",
        "q=a&status=paid",
    ] {
        assert_eq!(get(query).await.status, 400, "{query}");
    }
}
