//! The orders in `tests/misjudged`, as 0.1.0 stored them: the upgrade leaves them be, and `doctor`
//! lists those that it got wrong.

use crate::prelude::*;

const MISJUDGED: &str = "attempt by-browser by-note by-order by-receipt discount hold into-euros into-rupees \
    lost parts pre-auth qr release silent subscription tenth";
const SHOWN_BY_THE_TABLES: &str = "hold into-rupees lost parts release silent tenth";
const STATE: &str = "select md5(string_agg(line, '' order by line)) from (
    select o::text from shiponce.orders o union all select p::text from shiponce.payments p
    union all select r::text from shiponce.webhook_receipts r) whole(line)";
const MESSAGES: &str = "select count(*) from shiponce.fulfilment_outbox";

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

async fn shop_of_0_1() -> Shop {
    let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
    // That dump is here for its schema.
    shop.sql(&read("tests/releases/0.1.0.sql")).await;
    let tables = "select string_agg('shiponce.' || tablename, ', ') from pg_tables
        where schemaname = 'shiponce' and tablename <> 'migrations'";
    shop.sql(&format!("truncate {}", shop.sql(tables).await))
        .await;
    shop.sql(&read("tests/misjudged/rows.sql")).await;
    shop.configure(&read("tests/misjudged/shiponce.toml"), &["#"]);
    shop
}

async fn upgraded_shop() -> Shop {
    let shop = shop_of_0_1().await;
    shop.cli("migrate").await.ok();
    shop
}

/// What `doctor` says of old orders. The last is its summary.
async fn findings(shop: &Shop, budget: &str) -> Vec<String> {
    let ran = shop
        .cli(&format!("doctor --json --recheck-for {budget}"))
        .await;
    let all: Vec<Value> = serde_json::from_str(&ran.out).unwrap();
    let own = all.iter().filter(|found| found["check"] == "old orders");
    let texts: Vec<String> = own
        .map(|found| found["finding"].as_str().unwrap().to_owned())
        .collect();
    assert!(!texts.is_empty(), "{ran:#?}");
    texts
}

fn references(findings: &[String]) -> String {
    let names = findings
        .iter()
        .filter_map(|finding| Some(finding.split_once(": ")?.0.split_once('/')?.1));
    Vec::from_iter(names.collect::<BTreeSet<_>>()).join(" ")
}

#[tokio::test]
async fn doctor_lists_each_misjudged_order_and_no_plain_one_until_it_is_settled() {
    let shop = upgraded_shop().await;
    let before = shop.sql(STATE).await;
    let found = findings(&shop, "5m").await;
    assert_eq!(references(&found), MISJUDGED, "{found:#?}");
    for line in [
        "default/hold: it is refunded and revoked, and today's rules leave it paid and shipped",
        "default/by-receipt: it is paid and shipped, and today's rules leave it payment_pending and not shipped; \
         razorpay:pay_noted is for by-note",
        "17 listed, of 39 replayed and 0 checked from the tables alone",
    ] {
        assert!(found.contains(&line.to_owned()), "{line} in {found:#?}");
    }
    assert_eq!(shop.sql(STATE).await, before);

    let hurried = findings(&shop, "0s").await;
    assert!(hurried[0].contains("39 older ones were not checked"));

    shop.cli("doctor --settled by-receipt --note recalled")
        .await
        .ok();
    shop.cli("doctor --settled silent")
        .await
        .fails_saying("has no order \"silent\"");
    shop.cli("doctor --settled silent --tenant list").await.ok();
    let left = MISJUDGED.replace(" by-receipt", "").replace(" silent", "");
    assert_eq!(references(&findings(&shop, "5m").await), left);
    let audit = "select tenant, target, actor, note from shiponce.operator_actions
        where action = 'doctor.settled' order by id";
    assert_eq!(
        shop.sql(audit).await,
        "default|by-receipt|tester|recalled\nlist|silent|tester|"
    );
}

#[tokio::test]
async fn without_the_receipts_or_their_endpoints_doctor_lists_what_the_tables_show() {
    let shop = upgraded_shop().await;
    shop.configure(&Vyapar.endpoint(""), &["#"]);
    let found = findings(&shop, "5m").await;
    assert_eq!(references(&found), SHOWN_BY_THE_TABLES, "{found:#?}");

    shop.configure(&read("tests/misjudged/shiponce.toml"), &["#"]);
    for pruned in ["fact = 'captured'", "true"] {
        shop.sql(&format!(
            "delete from shiponce.webhook_receipts where {pruned}"
        ))
        .await;
        let found = findings(&shop, "5m").await;
        assert!(!references(&found).contains("plain"), "{found:#?}");
    }
    let found = findings(&shop, "5m").await;
    assert_eq!(references(&found), SHOWN_BY_THE_TABLES, "{found:#?}");
}

#[tokio::test]
async fn neither_the_upgrade_nor_an_unrelated_event_says_anything_else_of_an_old_order() {
    let shop = shop_of_0_1().await;
    let statuses = "select reference, status, is_shipped from shiponce.orders order by 1";
    let statuses_before = shop.sql(statuses).await;
    let last_id = shop
        .sql("select max(id) from shiponce.fulfilment_outbox")
        .await;
    let messages_before = shop.sql(MESSAGES).await;
    shop.cli("migrate").await.ok();
    assert_eq!(shop.sql(MESSAGES).await, messages_before);
    let paid = "select reference, paid_minor from shiponce.orders
        where reference in ('into-euros', 'plain-accepted', 'plain-imported', 'plain-open', 'plain-paid') order by 1";
    assert_eq!(
        shop.sql(paid).await,
        "into-euros|2000\nplain-accepted|400\nplain-imported|50000\nplain-open|0\nplain-paid|50000"
    );
    let unfilled =
        "select count(*) from shiponce.orders where covered_by <> '{}' and paid_minor = 0";
    assert_eq!(shop.sql(unfilled).await, "0");

    let receiver = shop.receiver().await;
    let orders = shop
        .sql("select tenant, reference from shiponce.orders")
        .await;
    for line in orders.lines() {
        let (tenant, reference) = line.split_once('|').unwrap();
        let failed = Razorpay.event(Failed, reference).attempt(9).webhook();
        let secret = if tenant == "default" { SECRET } else { tenant };
        let request = failed
            .at(&format!("{tenant}/razorpay"))
            .signed_with(secret, 0);
        assert_eq!(receiver.post(&request).await.outcome(), "applied");
    }
    let others = format!(
        "select dedupe_key from shiponce.fulfilment_outbox
         where id > {last_id} and dedupe_key !~ ':payment.failed:razorpay:pi_.*_9$'"
    );
    assert_eq!(shop.sql(&others).await, "");
    assert_eq!(shop.sql(statuses).await, statuses_before);
    assert_eq!(references(&findings(&shop, "5m").await), MISJUDGED);
}
