//! `shiponce run`, with and without a broker.

use shiponce_tests::{
    read_api::{API_SECRET, ReadApi},
    shop::ADMIN_TOKEN,
};

use crate::prelude::*;

const ANY_PORT: &str = "127.0.0.1:0";

fn posted(endpoint: &Mock) -> Vec<String> {
    let id = |body: &[u8]| {
        serde_json::from_slice::<Value>(body).unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    endpoint.seen().iter().map(|seen| id(&seen.body)).collect()
}

fn posted_queue(endpoint: &Mock) -> String {
    format!(
        "[[queue]]\nname = 'posted'\nbind = ['*.order.paid']\ndeliver_to = '{}'\nsecrets = ['{SECRET}']\n",
        endpoint.url
    )
}

async fn pay(shop: &Shop, receiver: &Server, order: &str) {
    shop.register(order).await;
    assert_eq!(receiver.send(Stripe, Captured, order).await, "applied");
}

#[tokio::test]
async fn init_and_run_are_the_whole_product_with_only_postgres() {
    let (endpoint, chat, api) = (
        Mock::accepting().await,
        Mock::accepting().await,
        ReadApi::start(Stripe).await,
    );
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    std::fs::remove_file(shop.path("shiponce.toml")).unwrap();
    let said = shop
        .cli(&format!(
            "init --gateway stripe --deliver-to {}",
            endpoint.url
        ))
        .await
        .ok();
    shop.env = [
        ("WEBHOOK_SECRET", SECRET),
        ("API_SECRET", API_SECRET),
        ("DELIVER_SECRET", SECRET),
        ("NOTIFY_URL", &chat.url),
    ]
    .map(|(name, value)| (name, value.to_owned()))
    .into();
    assert!(
        shop.env.iter().all(|(name, _)| said.contains(name)) && !said.contains("AMQP_URL"),
        "{said}"
    );
    let simulated = format!("api = {{ url = '{}', every = '1s',", api.url);
    shop.write(
        "shiponce.toml",
        shop.read("shiponce.toml").replace("api = {", &simulated),
    );

    let mut command = shop.command(&["run", "--listen", ANY_PORT, "--admin-listen", ANY_PORT]);
    command.env_remove("SHIPONCE_CONFIG").env_remove("AMQP_URL");
    let process = Process::spawn(command);
    process
        .says("running: relay, deliver, receiver, reconciler, admin")
        .await;
    let console = format!("http://{}/v1/status", process.address("admin").await);
    let mut run = Server {
        address: process.address("receiver").await,
        process,
        client: http::client(),
    };

    pay(&shop, &run, "paid").await;
    shop.register("lost").await;
    api.happen(&Stripe.webhook(Captured, "lost"));
    wait::until_eq("both are posted", 2, async || posted(&endpoint).len()).await;
    assert_eq!(
        posted(&endpoint),
        ["default:order.paid:paid", "default:order.paid:lost"]
    );
    assert_eq!(
        http::send(http::client().get(console).bearer_auth(ADMIN_TOKEN))
            .await
            .status,
        200
    );
    assert_eq!(run.api("GET /v1/status", Value::Null).await.status, 404);
    shop.cli("doctor").await.ok();
    shop.cli("status --check").await.ok();
    assert_eq!(shop.json("queues list").await[0]["dead_letters"], 0);

    shop.sql(
        "update shiponce.webhook_receipts set received_at = now() - interval '100 days';
              update shiponce.open_captures set check_at = now()",
    )
    .await;
    shop.expect("select count(*) from shiponce.open_captures", "0")
        .await;
    shop.sql("update shiponce.chores set due_at = now()").await;
    shop.expect("select count(*) from shiponce.webhook_receipts", "0")
        .await;
    assert!(
        shop.cli("archive search pi_paid --archive archive --json")
            .await
            .ok()
            .contains("pi_paid")
    );

    shop.register("short").await;
    run.deliver(&Stripe.event(Captured, "short").of(1).webhook())
        .await;
    wait::until("the shop is told", async || !chat.seen().is_empty()).await;
    let connections = "select count(*) <= 10 from pg_stat_activity where datname = current_database() and application_name = 'shiponce run'";
    shop.expect(connections, "t").await;
    assert_eq!(run.process.terminate().await, Some(0));
}

#[tokio::test]
async fn a_queue_that_needs_a_broker_is_a_problem_and_loses_nothing_until_there_is_one() {
    let endpoint = Mock::accepting().await;
    let mut shop = Shop::open().await;
    shop.configure(
        &(Stripe.endpoint("") + &posted_queue(&endpoint)),
        &["*.order.paid", "*.note"],
    );
    shop.use_no_broker();
    shop.env.push(("SHIPONCE_ADMIN_TOKEN", String::new()));
    let runs = [
        shop.everything(ANY_PORT).await,
        shop.everything(ANY_PORT).await,
    ];
    for off in [
        "the console are off",
        "this queue is not served",
        "pruning is off",
        "no [[endpoint]] has `api`",
    ] {
        runs[0].says(off).await;
    }
    pay(&shop, &runs[0], "a").await;
    pay(&shop, &runs[1], "b").await;
    shop.enqueue(1, 1, "null").await;
    expect_problems(&shop, "no_broker", &[&shop.name]).await;
    shop.expect("select count(*) from shiponce.acknowledgements", "2")
        .await;
    shop.expect_outbox("pending 1, published 2").await;
    assert_eq!(posted(&endpoint).len(), 2);
    shop.cli("doctor").await.fails_saying("checks that failed");

    // The two go on receiving and posting beside a relay that has a broker.
    shop.env.clear();
    let _relay = shop.relay().await;
    pay(&shop, &runs[0], "c").await;
    expect_problems(&shop, "no_broker", &[]).await;
    shop.expect(
        "select count(*) from shiponce.queues where refill_after is not null",
        "0",
    )
    .await;
    let ids = BTreeSet::from_iter(shop.delivered_ids().await);
    let expected = ["note:1", "order.paid:a", "order.paid:b", "order.paid:c"];
    assert_eq!(ids, expected.map(|id| format!("default:{id}")).into());
    shop.expect("select count(*) from shiponce.acknowledgements", "3")
        .await;
}

#[tokio::test]
async fn what_a_broker_held_is_posted_when_the_shop_does_without_it() {
    let endpoint = Mock::accepting().await;
    let mut shop = Shop::open().await;
    let mut with_broker = shop.everything(ANY_PORT).await;
    pay(&shop, &with_broker, "held").await;
    shop.expect_outbox("published 1").await;
    assert_eq!(with_broker.process.terminate().await, Some(0));

    shop.configure_queue(
        &Stripe.endpoint(""),
        &["#"],
        &format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url),
    );
    shop.use_no_broker();
    let _run = shop.everything(ANY_PORT).await;
    wait::until_eq("it is posted", 1, async || posted(&endpoint).len()).await;
}

#[tokio::test]
async fn a_role_that_may_not_migrate_runs_a_schema_that_is_ready_and_a_folder_that_fails_is_a_problem()
 {
    let mut shop = Shop::open().await;
    use_role(&mut shop, "service").await;
    shop.write(
        "shiponce.toml",
        shop.read("shiponce.toml") + "[prune]\narchive = 'shiponce.toml/archive'\n",
    );
    let run = shop.everything(ANY_PORT).await;
    pay(&shop, &run, "o").await;
    assert_eq!(shop.delivered_ids().await, ["default:order.paid:o"]);
    expect_problems(&shop, "prune_fails", &["prune"]).await;
    assert!(!run.log().contains("migrat"), "{}", run.log());

    shop.write("young.toml", "[prune]\narchive = 'a'\nolder_than = '1d'\n");
    shop.cli("run --config young.toml --admin-listen 127.0.0.1:0")
        .await
        .fails_saying("35 days");
}

#[tokio::test]
async fn at_rest_with_no_broker_every_round_succeeds() {
    let mut shop = Shop::open().await;
    shop.use_no_broker();
    let endpoint = Mock::accepting().await;
    shop.configure_queue(
        &Stripe.endpoint(""),
        &["#"],
        &format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url),
    );
    let everything = shop.everything(shiponce_tests::shop::ANY_PORT).await;
    shop.expect("select confirmations > 2 from shiponce.destination", "t")
        .await;
    assert!(
        !everything.log().contains("will keep trying"),
        "{}",
        everything.log()
    );
}

#[tokio::test]
async fn settings_that_only_one_part_refuses_and_a_task_that_fails_are_both_reported() {
    let shop = Shop::open().await;
    let everything = shop.everything(shiponce_tests::shop::ANY_PORT).await;
    let good = shop.read("shiponce.toml");
    shop.write("shiponce.toml", good.replace(SECRET, "env:NOT_SET"));
    wait::until("the other parts accept it", async || {
        everything.log().matches("read the settings again").count() >= 3
    })
    .await;
    let troubles =
        |kind: &str| format!("select count(*) > 0 from shiponce.reported_troubles('{kind}')");
    shop.expect(&troubles("settings_refused"), "t").await;
    shop.write("shiponce.toml", good);
    shop.expect(&troubles("settings_refused"), "f").await;

    shop.sql("alter function shiponce.mend_future_times rename to hidden")
        .await;
    shop.expect(&troubles("task_fails"), "t").await;
    shop.sql("alter function shiponce.hidden rename to mend_future_times")
        .await;
    shop.expect(&troubles("task_fails"), "f").await;
}
