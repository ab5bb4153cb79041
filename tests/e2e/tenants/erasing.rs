//! Erasing a buyer's data.

use shiponce_tests::{gateway::Webhook, process::Ran};

use crate::prelude::*;

/// Of all places where a body or metadata is kept, how many rows hold the buyer's name in any spelling.
const TRACES: &str = "select count(*) from (
    select encode(body, 'escape') as text from shiponce.webhook_receipts
    union all select encode(body, 'escape') from shiponce.webhook_deliveries
    union all select body from shiponce.fulfilment_outbox union all select metadata::text from shiponce.orders
    union all select a::text from shiponce.operator_actions a) texts where text ilike '%okafor%'";

async fn buy(
    shop: &Shop,
    receiver: &Server,
    gateway: Gateway,
    reference: &str,
    spelling: &str,
) -> Webhook {
    shop.sql(&format!(
        r#"select shiponce.register_order('{reference}', 50000, 'INR', '{{"name": "Zoë Okafor"}}')"#
    ))
    .await;
    let webhook = gateway.webhook(Captured, reference).with("Buyer", spelling);
    assert_eq!(receiver.deliver(&webhook).await, "applied");
    webhook
}

/// Each `table.column` of the whole schema that holds what the regular expression matches.
async fn columns_holding(shop: &Shop, regex: &str) -> String {
    let search = shop
        .sql(&format!(
            "select string_agg(format('select %L from shiponce.%I where %s ~* %L', table_name || '.' || column_name,
                 table_name, format(case data_type when 'bytea' then 'encode(%I, ''escape'')' else '%I::text' end,
                 column_name), '{regex}'), ' union ')
             from information_schema.columns where table_schema = 'shiponce'"
        ))
        .await;
    let columns = shop.sql(&search).await;
    Vec::from_iter(BTreeSet::from_iter(columns.lines())).join(" ")
}

async fn archived_text(shop: &Shop) -> String {
    let mut command = shop.program("sh".into());
    command.args(["-c", "ls -A old; gzip -dc old/*"]);
    Ran::of(command).await.ok()
}

#[tokio::test]
async fn a_text_goes_in_every_spelling_and_what_is_still_needed_is_reported() {
    let (shop, receiver) = shop_with_receiver().await;
    let relay = shop.relay().await;
    let admin = shop.admin().await;
    let paid = buy(&shop, &receiver, Stripe, "a", r"Zo\u00eb OKAFOR").await;
    let conflicting = paid.clone().with("50000", "7");
    assert_eq!(receiver.deliver(&conflicting).await, "conflict");
    let orderless = Payu
        .webhook(Captured, "nobodys")
        .with("Buyer", "Zo%C3%AB+Okafor");
    assert_eq!(
        receiver
            .deliver(
                &Razorpay
                    .webhook(Captured, "waits")
                    .with("Buyer", "zoë okafor")
            )
            .await,
        "waiting"
    );
    shop.sql(&format!(
        "insert into shiponce.webhook_receipts (tenant, gateway, event_id, event_type, outcome, endpoint, mode, body, body_sha256)
         values ('default', 'payu', 'form', 'x', 'ignored', 'payu', 'enforce', convert_to($${}$$, 'UTF8'), '')",
        String::from_utf8_lossy(&orderless.body)
    ))
    .await;
    shop.expect_outbox("published 1").await;
    drop(relay);
    buy(&shop, &receiver, Stripe, "unsent", "Other").await;

    let before = shop.sql(TRACES).await;
    for dry_run in [true, false] {
        assert_eq!(shop.sql(TRACES).await, before);
        let erased = admin
            .api(
                "POST /v1/erase",
                json!({ "containing": "Zoë Okafor", "dry_run": dry_run }),
            )
            .await
            .json();
        assert_eq!(
            [&erased["orders"], &erased["receipts"], &erased["messages"]],
            [2, 2, 1],
            "{erased}"
        );
        let reasons = erased["skipped"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["reason"].as_str().unwrap());
        assert_eq!(
            Vec::from_iter(reasons),
            ["an unfinished receipt", "a message that is not published"]
        );
    }
    assert_eq!(shop.sql(TRACES).await, "2");
    assert_eq!(
        admin
            .api(
                "POST /v1/erase",
                json!({ "reference": "a", "archive": "old" })
            )
            .await
            .status,
        400
    );

    shop.cli("erase --reference a --tenant other")
        .await
        .fails_saying("no order");
    for repeat in [&paid, &conflicting] {
        assert_eq!(receiver.deliver(repeat).await, "duplicate");
    }
    shop.cli("outbox resend default:order.paid:a")
        .await
        .fails_saying("erased");
    assert_eq!(shop.sql(TRACES).await, "2");
    shop.expect_order("a", "paid: order.paid").await;
    shop.expect_outbox("pending 1, published 1").await;
}

#[tokio::test]
async fn an_order_is_erased_from_the_archive_too_and_its_event_is_not_stored_again() {
    let shop = Shop::open().await;
    shop.configure(&Stripe.endpoint("relay_events = ['*']"), &["#"]);
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;
    let paid = buy(&shop, &receiver, Stripe, "a", "Okafor").await;
    shop.register("kept").await;
    let kept = Stripe.webhook(Captured, "kept");
    receiver.deliver(&kept).await;
    shop.expect_outbox("published 4").await;
    shop.cli("prune --older-than 0s --force --archive old")
        .await
        .ok();
    shop.write("old/.receipts-of-a-crash.jsonl.gz.partial", "Okafor");
    shop.sql(r#"select shiponce.register_order('open', 1, 'INR', '{"name": "Okafor"}')"#)
        .await;

    assert_eq!(
        shop.json("erase --reference open --archive old").await["skipped"][0]["reason"],
        "an open order"
    );
    assert!(archived_text(&shop).await.contains("Okafor"));
    assert_eq!(
        shop.json("erase --reference a --archive old").await["archived"],
        3
    );
    let archived = archived_text(&shop).await;
    assert!(
        !archived.contains("Okafor") && !archived.contains("partial"),
        "{archived}"
    );
    assert_eq!(
        shop.json("erase --reference a --archive old").await["archived"],
        0
    );

    assert_eq!(
        shop.json("archive search a --archive old")
            .await
            .as_array()
            .unwrap()
            .len(),
        2
    );
    shop.cli(&format!("archive body {} --archive old", paid.event_id))
        .await
        .fails_saying("erased");
    assert_eq!(
        shop.cli(&format!("archive body {} --archive old", kept.event_id))
            .await
            .ok()
            .as_bytes(),
        kept.body
    );
    assert_eq!(receiver.deliver(&paid).await, "duplicate");
    assert_eq!(shop.sql(TRACES).await, "1");
    shop.expect_outbox("").await;
}

#[tokio::test]
async fn every_copy_of_a_whole_value_goes_and_no_longer_value_does() {
    let (mut shop, receiver) = shop_with_receiver().await;
    let relay = shop.relay().await;
    let buy = async |reference: &str, email: &str, spelling: &str| {
        shop.sql(&format!(
            r#"select shiponce.register_order('{reference}', 50000, 'INR', '{{"email": "{email}"}}')"#
        ))
        .await;
        let webhook = Stripe.webhook(Captured, reference).with("Buyer", spelling);
        assert_eq!(receiver.deliver(&webhook).await, "applied");
        webhook
    };
    buy("archived", "", r"Asha\u0040example.com").await;
    buy(
        "archived-other",
        "natasha@example.com",
        "n.asha@example.com",
    )
    .await;
    shop.expect_outbox("published 2").await;
    shop.sql(
        "update shiponce.fulfilment_outbox set last_error = 'on asha@example.com' where id = 1",
    )
    .await;
    shop.cli("prune --older-than 0s --force --archive old")
        .await
        .ok();
    let paid = buy("live", "asha@example.com", "Asha <asha@example.com>").await;
    assert_eq!(receiver.deliver(&paid.with("50000", "7")).await, "conflict");
    buy("other", "asha@example.com.au", "natasha@example.com").await;
    shop.sql(
        "select shiponce.register_order('free', 0, 'INR'), shiponce.mark_paid('free', 'for asha@example.com'),
                shiponce.enqueue('note', 'k', '\"to=asha%40example.com\"')",
    )
    .await;
    shop.expect_outbox("published 4").await;
    drop((relay, receiver));
    let error = "'cannot take (asha@example.com)'";
    shop.sql(&format!(
        "update shiponce.webhook_receipts set reason = {error} where reference = 'other';
         update shiponce.fulfilment_outbox set last_error = {error} where ordering_key = 'order:other';
         insert into shiponce.orders_to_judge (tenant, reference, last_error) values ('default', 'gone', {error});
         insert into shiponce.reconciliations (tenant, endpoint, every, last_error) values ('default', 'e', '1h', {error});
         insert into shiponce.sent_forms (key, actor, outcome) values ('k', 'me', {error});
         insert into shiponce.posts (queue, message_id, tenant, last_answer, body, is_given_up)
         values ('{}', 'default:note:pruned', 'default', {error}, {error}, true)",
        shop.name
    ))
    .await;
    let asha = r"(?<![a-z.])asha(@|%40|\\+u0040)example\.com(?!\.au)";
    let everywhere = "fulfilment_outbox.body fulfilment_outbox.last_error messages.body messages.payload \
        operator_actions.note \
        orders.metadata orders.paid_note orders_to_judge.last_error posts.body posts.last_answer \
        reconciliations.last_error sent_forms.outcome settled_messages.last_error webhook_deliveries.body webhook_receipts.body \
        webhook_receipts.reason";
    use_role(&mut shop, "service").await;

    let erase = "erase --containing asha@example.com --archive old";
    let mut preview = shop.json(&format!("{erase} --dry-run")).await;
    let orders = ["archived", "free", "live"]
        .map(|reference| json!({ "tenant": "default", "reference": reference }));
    assert_eq!(preview["affected_orders"], json!(orders));
    let for_people = shop.cli(&format!("{erase} --dry-run")).await.ok();
    assert!(for_people.contains(" live"), "{for_people}");
    assert_eq!(columns_holding(&shop, asha).await, everywhere);

    preview["dry_run"] = json!(false);
    assert_eq!(shop.json(erase).await, preview);
    assert_eq!(preview["skipped"][0]["id"], "default:note:pruned");
    assert_eq!(columns_holding(&shop, asha).await, "posts.body");
    shop.cli(&format!("queues discard {} default:note:pruned", shop.name))
        .await
        .ok();
    assert_eq!(shop.json(erase).await["skipped_count"], 0);
    assert_eq!(columns_holding(&shop, asha).await, "");

    assert_eq!(
        columns_holding(&shop, "natasha|com.au").await,
        "fulfilment_outbox.body messages.body orders.metadata webhook_receipts.body"
    );
    let archived = archived_text(&shop).await;
    assert!(archived.contains("natasha@") && archived.contains("n.asha@"));
    assert!(!archived.contains("u0040") && !archived.contains(" asha@"));
}

#[tokio::test]
async fn the_notes_about_an_order_go_with_it() {
    let (shop, _receiver) = shop_with_receiver().await;
    let _relay = shop.relay().await;
    for (order, note) in [("a", "for Okafor"), ("b", "for Rao")] {
        shop.sql(&format!(
            "select shiponce.register_order('{order}', 0, 'INR'), shiponce.mark_paid('{order}', '{note}')"
        ))
        .await;
    }
    shop.expect_outbox("published 2").await;
    shop.cli("outbox resend default:order.paid:a --note Okafor")
        .await
        .ok();
    shop.expect_outbox("published 2").await;

    assert_eq!(
        shop.json("erase --reference a --note asked").await["notes"],
        2
    );
    assert_eq!(columns_holding(&shop, "okafor").await, "");
    assert_eq!(
        shop.sql("select string_agg(note, ', ' order by id) from shiponce.operator_actions")
            .await,
        "[erased], for Rao, [erased], asked"
    );
}
