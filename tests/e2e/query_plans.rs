//! The hot queries find their rows through indexes: the receiver's load and save, the relay's scan,
//! claim and settle, and `deliver`'s claim.
//!
//! The real processes handle a few orders beside a long history, and Postgres counts the rows that
//! they read. One plan that goes through the history reads more than all the right ones together.

use std::ops::Range;

use shiponce_tests::sql::Session;

use crate::prelude::*;

/// Rows in each of the large tables.
const HISTORY: u32 = 5000;

const LARGE_TABLES: &str = "acknowledgements messages orders payments posts settled_messages webhook_deliveries webhook_receipts";

struct Pipeline {
    shop: Shop,
    receiver: Server,
    workers: [Process; 2],
    _endpoint: Mock,
}

impl Pipeline {
    async fn start() -> Self {
        let endpoint = Mock::accepting().await;
        let shop = Shop::open().await;
        let queue = format!(
            "deliver_to = '{}'\nsecrets = ['{SECRET}']\nacknowledge_within = '1h'",
            endpoint.url
        );
        shop.configure_queue(&Stripe.endpoint(""), &["#"], &queue);
        // The planner now knows that the tables are empty, and would rather scan them.
        shop.sql("analyze").await;
        // Counting the problems is no hot query, so this keeps the processes from doing it.
        shop.sql("insert into shiponce.notifiers values ('log', 'the test', now() + interval '4 minutes')").await;
        Self {
            receiver: shop.receiver().await,
            workers: [shop.relay().await, shop.spawn_deliver()],
            shop,
            _endpoint: endpoint,
        }
    }

    /// Pays and refunds these orders, and waits until their three messages each have been posted.
    async fn trade(&self, numbers: Range<u32>) {
        for number in numbers.clone() {
            let order = format!("new-{number}");
            self.shop.register(&order).await;
            for kind in [Captured, Refund] {
                assert_eq!(self.receiver.send(Stripe, kind, &order).await, "applied");
            }
        }
        let posted = "select count(*) from shiponce.acknowledgements
                      where message_id >= 'default:o' and message_id < 'default:s'";
        self.shop
            .expect(posted, &(3 * numbers.end).to_string())
            .await;
    }

    /// Adds finished orders, and posts that wait for a retry. Then it zeroes Postgres's counters.
    async fn add_history(&self) {
        let queue = &self.shop.name;
        let numbers = format!("generate_series(1, {HISTORY}) n");
        let history = format!(
            "select count(shiponce.import_order('old-' || n, 100, 'INR', 'stripe', 'pi_old' || n, now())) from {numbers};
             insert into shiponce.webhook_receipts
                 (tenant, gateway, event_id, event_type, payment_id, outcome, endpoint, mode, body, body_sha256)
             select 'default', 'stripe', 'old-' || n, 'old', 'pi_old' || n, 'applied', 'stripe', 'enforce', '', ''
             from {numbers};
             insert into shiponce.webhook_deliveries (receipt_id, tenant, gateway, event_id, endpoint, mode, outcome)
             select id, tenant, gateway, event_id, endpoint, mode, outcome from shiponce.webhook_receipts
             where event_type = 'old';
             with stored as (
                 insert into shiponce.messages (created_at, tenant, dedupe_key, event_type, ordering_key, sequence, body)
                 select now(), 'default', 'default:history:' || n, 'order.paid', 'order:old-' || n, 1, '{{}}' from {numbers}
                 returning id)
             insert into shiponce.settled_messages (id, queued_at, published_at, attempts, state)
             select id, now(), now() - interval '1 day', 1, 'published' from stored;
             insert into shiponce.acknowledgements (queue, message_id, is_http_answer, actor)
             select '{queue}', 'default:history:' || n, true, 'deliver' from {numbers};
             insert into shiponce.posts (queue, message_id, tenant, key, sequence, tries, due_at, body)
             select '{queue}', 'default:waiting:' || n, 'default', 'default ' || n, 1, 1, now() + interval '1 hour', ''
             from {numbers};
             delete from shiponce.wakeups;
             delete from shiponce.orders_to_judge;
             select pg_stat_force_next_flush()"
        );
        let mut session = self.shop.session().await;
        session.sql(&history).await;
        session.sql("select pg_stat_reset()").await;
    }

    /// Stops the processes, since a connection may report its counts only when it closes.
    async fn stop(self) -> Shop {
        drop((self.receiver, self.workers));
        let connections = "select count(*) from pg_stat_activity
                           where datname = current_database() and application_name like 'shiponce%'";
        self.shop.expect(connections, "0").await;
        self.shop
    }
}

/// The tables for which this condition holds, in which `rows_read` is their count.
async fn tables_where(shop: &Shop, condition: &str) -> String {
    shop.sql(&format!(
        "select string_agg(relname, ' ' order by relname)
         from (select *, seq_tup_read + coalesce(idx_tup_fetch, 0) as rows_read from pg_stat_user_tables) tables
         where {condition}"
    ))
    .await
}

/// The tables whose history was read, after `change` and some more orders.
async fn tables_scanned_after(change: &str) -> String {
    let pipeline = Pipeline::start().await;
    pipeline.trade(0..6).await;
    pipeline.add_history().await;
    let mut session = pipeline.shop.session().await;
    session
        .sql(&format!("{change}; select pg_stat_force_next_flush()"))
        .await;
    session.sql("select pg_stat_reset()").await;
    // So that the relay notes its queue's settings again, as it does every ten seconds.
    pipeline
        .shop
        .sql("update shiponce.queues set listed_at = now() - interval '11 seconds'")
        .await;
    pipeline.trade(6..12).await;
    pipeline
        .shop
        .expect(
            "select listed_at > now() - interval '10 seconds' from shiponce.queues",
            "t",
        )
        .await;
    let shop = pipeline.stop().await;

    // The test's own connections report their counts a little later.
    let written = format!(
        "select bool_and(n_tup_ins > 0) from pg_stat_user_tables where relname = any(string_to_array('{LARGE_TABLES}', ' '))"
    );
    shop.expect(&written, "t").await;
    tables_where(&shop, &format!("rows_read >= {HISTORY}")).await
}

#[tokio::test]
async fn plans_that_were_made_for_empty_tables_read_no_history() {
    assert_eq!(tables_scanned_after("").await, "");
}

#[tokio::test]
async fn plans_that_were_made_for_large_tables_read_no_history() {
    assert_eq!(tables_scanned_after("analyze").await, "");
}

#[tokio::test]
async fn plans_that_were_made_when_every_post_was_new_read_no_history() {
    let change = "update shiponce.posts set is_new = true; analyze shiponce.posts; update shiponce.posts set is_new = false";
    assert_eq!(tables_scanned_after(change).await, "");
}

#[tokio::test]
async fn a_missing_index_is_noticed() {
    let change = "drop index shiponce.settled_by_time;
                  drop index shiponce.posts_due, shiponce.posts_first_of_key, shiponce.posts_by_key;
                  drop index shiponce.payments_by_order, shiponce.payments_with_money";
    assert_eq!(
        tables_scanned_after(change).await,
        "payments posts settled_messages"
    );
}

#[tokio::test]
async fn erasing_an_order_reads_no_history() {
    let pipeline = Pipeline::start().await;
    pipeline.trade(0..1).await;
    pipeline.add_history().await;
    pipeline.shop.sql("analyze").await;
    let shop = pipeline.stop().await;
    shop.sql("select pg_stat_reset()").await;
    shop.cli("erase --reference new-0").await.ok();
    shop.expect(
        "select n_tup_upd > 0 from pg_stat_user_tables where relname = 'messages'",
        "t",
    )
    .await;
    assert_eq!(
        tables_where(&shop, &format!("rows_read >= {HISTORY}")).await,
        ""
    );
}

#[tokio::test]
async fn asking_whether_a_message_would_ship_a_revoked_order_reads_no_history() {
    let shop = Shop::open().await;
    let mut session = shop.session().await;
    session.sql(&format!("select count(shiponce.register_order('o' || n, 1, 'INR')) from generate_series(1, {HISTORY}) n")).await;
    let read = r#"select shiponce.ships_revoked_order('default:order.paid:o7' collate "C");
                  select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = 'orders'"#;
    assert_eq!(shop.session().await.sql(read).await, "f\n1");
}

#[tokio::test]
async fn a_further_capture_costs_less_than_a_buffer_for_each_earlier_one() {
    const CAPTURES: u32 = 300;
    let shop = Shop::open().await;
    let capture = |number: u32| {
        let event = Stripe.event(Captured, "o");
        Event {
            id: format!("evt_{number}"),
            payment: format!("pi_{number}"),
            ..event
        }
        .webhook()
    };
    let receiver = shop.receiver().await;
    shop.register("o").await;
    assert_eq!(receiver.deliver(&capture(0)).await, "applied");
    assert_eq!(receiver.deliver(&capture(1)).await, "review");
    for table in ["payments", "reviews", "announcements"] {
        shop.sql(&format!(
            "insert into shiponce.{table}
             select copy.* from shiponce.{table} second, generate_series(2, {CAPTURES}) n,
                 jsonb_populate_record(second, replace(to_jsonb(second)::text, 'pi_1', 'pi_' || n)::jsonb) copy
             where second.payment_id = 'pi_1'"
        ))
        .await;
    }
    assert_eq!(receiver.deliver(&capture(CAPTURES + 1)).await, "review");
    shop.expect_outbox("pending 3").await;
    drop(receiver);

    let mut session = shop.session().await;
    let load = r#"select shiponce.load_payments('{"orders": [{"tenant": "default", "reference": "o"}]}', true, true, 9000000)"#;
    session.sql("vacuum").await;
    session.sql(load).await;
    let buffers = buffers_for(&mut session, load).await;
    assert!(buffers < u64::from(CAPTURES), "{buffers}");
}

#[tokio::test]
async fn a_backlog_in_tables_that_were_last_analyzed_empty_is_searched_by_its_keys() {
    join_all(["analyze", "vacuum analyze"].map(search_a_backlog_after)).await;
}

async fn search_a_backlog_after(command: &str) {
    const ASKED: u64 = 50;
    // Long ids make their indexes taller than the others, as a large backlog does.
    let id = "repeat(md5(n::text), 6)";
    let numbers = "generate_series(1, 20000) n";
    let fill = format!(
        "insert into shiponce.unsent_messages (id, route, place, queued_at, bytes, tenant)
         select n, 1, 1, now(), 1, 'default' from {numbers};
         insert into shiponce.posts (queue, message_id, tenant, key, sequence, taken_at, body)
         select 'q', {id}, 'default', {id}, 1, clock_timestamp(), '' from {numbers};
         insert into shiponce.watches (queue, message_id, tenant, due_at)
         select 'q', {id}, 'default', clock_timestamp() + interval '1 hour' from {numbers}"
    );
    let shop = Shop::open().await;
    let mut session = shop.session().await;
    session.sql(&fill).await;
    for table in ["unsent_messages", "posts", "watches"] {
        session.sql(&format!("delete from shiponce.{table}")).await;
        session.sql(&format!("{command} shiponce.{table}")).await;
    }
    session.sql(&fill).await;

    for call in [
        "shiponce.set_messages_aside(array[n], '{1}')".to_owned(),
        "shiponce.mark_published(array[n])".to_owned(),
        format!("shiponce.has_left('q', {id} || 'x')"),
        format!("shiponce.is_within_deadline({id} || 'x')"),
    ] {
        session
            .sql(&format!("select {call} from generate_series(1, {ASKED}) n"))
            .await;
        let query = format!("select {call} from generate_series(10001, 10000 + {ASKED}) n");
        let buffers = buffers_for(&mut session, &query).await;
        assert!(buffers < 50 * ASKED, "{command}, {call}: {buffers}");
    }
}

async fn buffers_for(session: &mut Session, query: &str) -> u64 {
    let plan = session
        .sql(&format!("explain (analyze, buffers, format json) {query}"))
        .await;
    let plan: Value = serde_json::from_str(&plan).unwrap();
    ["Shared Hit Blocks", "Shared Read Blocks"]
        .map(|name| plan[0]["Plan"][name].as_u64().unwrap())
        .iter()
        .sum()
}
