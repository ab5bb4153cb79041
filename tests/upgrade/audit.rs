//! The audit after each phase. It holds every order so far against its story, so a later phase
//! cannot disturb an earlier one's orders unseen, and then holds the queue against the outbox.

use std::collections::BTreeMap;

use shiponce_tests::broker::Message;

use crate::{order::Order, site::Site};

#[derive(Default)]
pub struct Audit {
    /// Only the new schema has `paid_minor`.
    pub has_new_schema: bool,
    orders: Vec<Order>,
    /// All that has been taken from the queue, in the order in which it came.
    delivered: Vec<Message>,
}

impl Audit {
    pub fn add(&mut self, orders: Vec<Order>) {
        assert!(orders.iter().all(Order::is_finished));
        self.orders.extend(orders);
    }

    /// Returns a summary of what was checked.
    pub async fn check(&mut self, site: &Site) -> String {
        let unfinished = "select gateway, event_type, payment_id, outcome, reason
            from shiponce.webhook_receipts
            where outcome not in ('applied', 'no_change', 'review') or retry_at is not null";
        site.shop.expect(unfinished, "").await;
        site.wait_until_published().await;
        self.delivered.extend(site.shop.delivered().await);

        let webhooks = self.check_receipts(site).await;
        self.check_orders(site).await;
        if self.has_new_schema {
            self.check_paid(site).await;
        }
        let messages = self.check_queue(site).await;
        format!(
            "{} orders, {webhooks} webhooks, {messages} messages, {} sent again",
            self.orders.len(),
            self.delivered.len() - messages
        )
    }

    /// Every webhook has one receipt, however often it was delivered.
    async fn check_receipts(&self, site: &Site) -> usize {
        let webhooks: usize = self.orders.iter().map(Order::webhook_count).sum();
        let receipts =
            "select count(*) from shiponce.webhook_receipts where event_id not like 'shop:%'";
        assert_eq!(
            site.shop.sql(receipts).await,
            webhooks.to_string(),
            "receipts"
        );
        let conflicts = "select gateway, event_id from shiponce.webhook_deliveries
            where outcome = 'conflict'";
        assert_eq!(site.shop.sql(conflicts).await, "", "conflicts");
        webhooks
    }

    async fn check_orders(&self, site: &Site) {
        let totals = "select reference, status, amount_minor, refunded_minor from shiponce.orders";
        let totals = site.shop.sql(totals).await;
        let totals = by_first_cell(&totals);
        let messages = "select split_part(ordering_key, ':', 2),
                string_agg(event_type, ' ' order by id)
            from shiponce.fulfilment_outbox group by 1";
        let messages = site.shop.sql(messages).await;
        let mut messages = by_first_cell(&messages);

        assert_eq!(totals.len(), self.orders.len(), "orders");
        for order in &self.orders {
            let reference = order.reference.as_str();
            let end = &order.script.end;
            let expected = format!("{}|{}|{}", end.status, end.amount_minor, end.refunded_minor);
            assert_eq!(totals[reference], expected, "{reference}");

            let said = messages.remove(reference).unwrap_or_default();
            let said: Vec<&str> = said.split_whitespace().collect();
            let expected = order.expected_messages();
            assert!(
                order.has_said(&said),
                "{reference} said {said:?}, not {expected:?}"
            );
        }
        assert!(messages.is_empty(), "messages of no order: {messages:?}");
    }

    /// Whichever version judged the order, before the migration or after it.
    async fn check_paid(&self, site: &Site) {
        let paid = site
            .shop
            .sql("select reference, paid_minor from shiponce.orders")
            .await;
        let paid = by_first_cell(&paid);
        for order in &self.orders {
            let reference = order.reference.as_str();
            let expected = order.script.end.paid_minor.to_string();
            assert_eq!(paid[reference], expected, "paid_minor of {reference}");
        }
    }

    /// The queue got just the outbox's rows, and each key's first came as 1, 2, 3 and so on. A relay
    /// may send a message again, but only with the same bytes. Returns how many there are.
    async fn check_queue(&self, site: &Site) -> usize {
        let rows = "select dedupe_key, body from shiponce.fulfilment_outbox";
        let rows = site.shop.sql(rows).await;
        let bodies = by_first_cell(&rows);
        let mut missing = bodies.clone();
        let mut last_sequences = BTreeMap::<String, u64>::new();
        for message in &self.delivered {
            let id = message.id.as_str();
            let body = String::from_utf8_lossy(&message.bytes);
            assert_eq!(bodies.get(id).copied(), Some(&*body), "{id}");
            if missing.remove(id).is_none() {
                continue;
            }
            let event = message.json();
            let key = event["partitionkey"].to_string();
            let last = last_sequences.entry(key).or_default();
            *last += 1;
            assert_eq!(event["sequence"], format!("{last:010}"), "{id}");
        }
        assert!(missing.is_empty(), "never delivered: {:?}", missing.keys());
        bodies.len()
    }
}

/// The rest of each row, under its first cell.
fn by_first_cell(rows: &str) -> BTreeMap<&str, &str> {
    rows.lines()
        .map(|row| row.split_once('|').unwrap())
        .collect()
}
