//! Plays a story once for each order of its events, on one receiver.
//!
//! A story's events and SQL name the order [`ORDER`]. Each run puts a reference of its own in that
//! place, ids included, so runs share nothing and go at once.
//!
//! An ending is a list of words, in any order: the status, `paid=` and `refunded=`, the type of each
//! message but `subscription.changed`, `review=` for each open review, and `unfinished=` if receipts are left. A word that ends
//! in `?` depends on the order of arrival, and may be missing. Wrong endings are gathered, so that
//! one test reports them all.

use std::sync::{
    Mutex,
    atomic::{AtomicU32, Ordering},
};

use futures_util::{StreamExt, stream};
use shiponce_tests::gateway::{Request, Webhook};

use crate::prelude::*;

/// Digits, because some gateways' ids are numbers.
pub const ORDER: &str = "990099";
/// A second order of the same run.
pub const OTHER: &str = "990099b";

const RUNS_AT_ONCE: usize = 12;

/// Counts the background work that is due or under way. On a busy machine a try may run out of time,
/// and the next one then has a lease of more than five seconds.
const WORK_IN_HAND: &str = "
    select (select count(*) from shiponce.wakeups)
         + (select count(*) from shiponce.orders_to_judge where due_at < now() + interval '5 s' or failures > 0)
         + (select count(*) from shiponce.webhook_receipts
            where outcome <> 'error' and retry_at is not null and (retry_at < now() + interval '5 s' or last_try_failed))";

#[derive(Clone)]
pub enum Step {
    Webhook(Webhook),
    /// Signed as usual, with `usual` in each header's name replaced.
    UnderHeaders {
        webhook: Webhook,
        usual: &'static str,
        instead: &'static str,
    },
    Sql(String),
}

/// A call of one of the shop's functions on [`ORDER`], with the arguments after the reference.
pub fn call(function: &str, arguments: &str) -> Step {
    let comma = if arguments.is_empty() { "" } else { "," };
    Step::Sql(format!(
        "select shiponce.{function}('{ORDER}'{comma} {arguments})"
    ))
}

impl From<Webhook> for Step {
    fn from(webhook: Webhook) -> Self {
        Self::Webhook(webhook)
    }
}

impl From<Event> for Step {
    fn from(event: Event) -> Self {
        Self::Webhook(event.webhook())
    }
}

pub struct Stage {
    pub shop: Shop,
    pub receiver: Server,
    last_reference: AtomicU32,
    faults: Mutex<Vec<String>>,
}

pub struct Story<'a> {
    stage: &'a Stage,
    name: String,
    price: &'static str,
    /// Who is registered before the story begins.
    registered: Vec<&'static str>,
    opening: Vec<Step>,
}

/// The runs of one story.
pub struct Runs<'a> {
    stage: &'a Stage,
    name: String,
    runs: Vec<Run>,
}

struct Run {
    reference: String,
    /// The places of the story's steps, as this run takes them.
    places: Vec<usize>,
}

impl Stage {
    pub async fn open() -> Self {
        Self::with("").await
    }

    /// With these settings at every endpoint.
    pub async fn with(settings: &str) -> Self {
        Self::at(&Gateway::ALL, settings).await
    }

    pub async fn at(gateways: &[Gateway], settings: &str) -> Self {
        let shop = Shop::open().await;
        let endpoints: String = gateways
            .iter()
            .map(|gateway| gateway.endpoint(settings))
            .collect();
        shop.configure(&endpoints, &["#"]);
        Self {
            receiver: shop.receiver().await,
            shop,
            last_reference: AtomicU32::new(88_000_000),
            faults: Mutex::default(),
        }
    }

    /// About an order that awaits 50000 INR.
    pub fn story(&self, name: impl Into<String>) -> Story<'_> {
        Story {
            stage: self,
            name: name.into(),
            price: "50000, 'INR'",
            registered: vec![ORDER],
            opening: Vec::new(),
        }
    }

    pub async fn settle(&self) {
        self.shop.expect(WORK_IN_HAND, "0").await;
    }

    /// Checks that the queue gets just what the outbox holds, each order's messages in sequence, and that
    /// the backstop can account for every capture.
    pub async fn close(self) {
        let _relay = self.shop.relay().await;
        let messages = self.shop.delivered().await;
        distinct_in_order(&messages);
        let delivered: BTreeSet<&str> = messages.iter().map(|message| &*message.id).collect();
        let query = "select dedupe_key from shiponce.fulfilment_outbox where state <> 'suppressed'";
        let written = self.shop.sql(query).await;
        assert_eq!(delivered, written.lines().collect());
        let unaccounted = "select string_agg(concat_ws(' ', reference, payment_id), ', ')
            from shiponce.audit_captures(array(select c from shiponce.open_captures c)) where standing = 'unaccounted'";
        self.shop.expect(unaccounted, "").await;
    }

    /// Sends it again after a 503, as a gateway does.
    pub async fn post(&self, request: &Request) -> http::Answer {
        let mut answer = http::Answer::default();
        wait::until("an answer other than 503", async || {
            answer = self.receiver.post(request).await;
            answer.status != 503
        })
        .await;
        answer
    }

    async fn take(&self, step: &Step, reference: &str) {
        let own = |webhook: &Webhook| Webhook {
            event_id: webhook.event_id.replace(ORDER, reference),
            ..webhook.clone().with(ORDER, reference)
        };
        let request = match step {
            Step::Sql(text) => {
                self.shop.sql(&text.replace(ORDER, reference)).await;
                return;
            }
            Step::Webhook(webhook) => own(webhook).signed(),
            Step::UnderHeaders {
                webhook,
                usual,
                instead,
            } => {
                let mut request = own(webhook).signed();
                for (name, _) in &mut request.headers {
                    *name = name.replace(usual, instead).leak();
                }
                request
            }
        };
        let answer = self.post(&request).await;
        let outcome = answer.outcome();
        if answer.status != 200 || outcome == "error" || outcome == "conflict" {
            self.fault(format!(
                "{reference} was answered {outcome}: {}",
                answer.text
            ));
        }
    }

    fn fault(&self, text: String) {
        self.faults.lock().unwrap().push(text);
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let faults = self.faults.lock().unwrap().join("\n");
        if std::thread::panicking() {
            eprintln!("{faults}");
        } else {
            assert!(faults.is_empty(), "\n{faults}");
        }
    }
}

impl<'a> Story<'a> {
    /// The amount and currency, as `register_order` takes them.
    pub fn priced(mut self, price: &'static str) -> Self {
        self.price = price;
        self
    }

    pub fn registering(mut self, references: &[&'static str]) -> Self {
        self.registered = references.to_vec();
        self
    }

    /// A step that comes before those whose order varies.
    pub fn after(mut self, step: impl Into<Step>) -> Self {
        self.opening.push(step.into());
        self
    }

    pub async fn in_every_order(self, steps: impl IntoIterator<Item: Into<Step>>) -> Runs<'a> {
        let steps: Vec<Step> = steps.into_iter().map(Into::into).collect();
        let orders = permutations(steps.len());
        self.play(&steps, orders).await
    }

    pub async fn in_this_order(self, steps: impl IntoIterator<Item: Into<Step>>) -> Runs<'a> {
        let steps: Vec<Step> = steps.into_iter().map(Into::into).collect();
        let order = (0..steps.len()).collect();
        self.play(&steps, vec![order]).await
    }

    async fn play(self, steps: &[Step], orders: Vec<Vec<usize>>) -> Runs<'a> {
        let stage = self.stage;
        let mut runs = Vec::new();
        let mut registrations = String::new();
        for places in orders {
            let number = stage.last_reference.fetch_add(1, Ordering::Relaxed);
            let reference = number.to_string();
            for order in &self.registered {
                let order = order.replace(ORDER, &reference);
                let price = self.price;
                registrations += &format!("select shiponce.register_order('{order}', {price});");
            }
            runs.push(Run { reference, places });
        }
        stage.shop.sql(&registrations).await;
        let opening = &self.opening;
        stream::iter(&runs)
            .for_each_concurrent(RUNS_AT_ONCE, async |run| {
                let own_order = run.places.iter().map(|place| &steps[*place]);
                for step in opening.iter().chain(own_order) {
                    stage.take(step, &run.reference).await;
                }
            })
            .await;
        Runs {
            stage,
            name: self.name,
            runs,
        }
    }
}

impl Runs<'_> {
    /// Takes one more step in every run, once all that came before has had its effect.
    pub async fn then(&self, step: impl Into<Step>) {
        let step = step.into();
        self.stage.settle().await;
        stream::iter(&self.runs)
            .for_each_concurrent(RUNS_AT_ONCE, |run| self.stage.take(&step, &run.reference))
            .await;
    }

    /// Runs a command line for each run.
    pub async fn then_command(&self, line: &str) {
        self.stage.settle().await;
        for run in &self.runs {
            let line = line.replace(ORDER, &run.reference);
            self.stage.shop.cli(&line).await.ok();
        }
    }

    /// Makes it two minutes since the order's payments were last heard of.
    pub async fn then_minutes_pass(&self) {
        self.then(Step::Sql(format!(
            "update shiponce.payments
             set details = jsonb_set(details, '{{heard_at}}', to_jsonb(now() - interval '2 min'))
             where reference = '{ORDER}' and details ? 'heard_at';
             update shiponce.orders_to_judge set due_at = due_at - interval '2 min'
             where reference = '{ORDER}'"
        )))
        .await;
    }

    pub async fn end_as(&self, ending: &str) {
        self.check_endings(ORDER, &[ending]).await;
    }

    pub async fn end_as_one_of(&self, endings: &[&str]) {
        self.check_endings(ORDER, endings).await;
    }

    pub async fn leave_the_other_as(&self, ending: &str) {
        self.check_endings(OTHER, &[ending]).await;
    }

    /// Checks one field of `data` in the order's messages of one type, sorted and joined by spaces.
    pub async fn have_sent(&self, kind: &str, field: &str, expected: &str) {
        let query = format!(
            "select string_agg(value, ' ' order by value)
             from shiponce.fulfilment_outbox, jsonb_extract_path_text(body::jsonb, 'data', '{field}') value
             where ordering_key = 'order:{ORDER}' and event_type = '{kind}'"
        );
        self.give(&query, expected).await;
    }

    /// Checks a query that gives one cell.
    pub async fn give(&self, query: &str, expected: &str) {
        self.check(query, expected, |found| found == expected).await;
    }

    async fn check_endings(&self, order: &str, endings: &[&str]) {
        let query = format!(
            "select concat_ws(' ', status, 'paid=' || paid_minor, 'refunded=' || refunded_minor,
                 (select string_agg(event_type, ' ' order by sequence) from shiponce.fulfilment_outbox
                  where ordering_key = 'order:{order}' and state <> 'suppressed' and event_type <> 'subscription.changed'),
                 (select string_agg('review=' || reason, ' ') from shiponce.reviews
                  where reference = '{order}' and resolution is null),
                 (select 'unfinished=' || nullif(count(*), 0) from shiponce.webhook_receipts
                  where outcome in ('waiting', 'unmatched', 'error') and position('{ORDER}' in body) > 0))
             from shiponce.orders where reference = '{order}'"
        );
        let is_right = |found: &str| endings.iter().any(|ending| is_ending(found, ending));
        self.check(&query, &endings.join(" OR "), is_right).await;
    }

    async fn check(&self, query: &str, expected: &str, is_right: impl Fn(&str) -> bool) {
        self.stage.settle().await;
        let queries: String = self
            .runs
            .iter()
            .map(|run| format!("select '>', ({});", query.replace(ORDER, &run.reference)))
            .collect();
        let answers = self.stage.shop.sql(&queries).await;
        assert_eq!(answers.lines().count(), self.runs.len(), "{answers}");
        let mut wrong = BTreeMap::<String, Vec<&[usize]>>::new();
        for (run, answer) in self.runs.iter().zip(answers.lines()) {
            let found = answer.trim_start_matches(">|");
            let found = found.replace(&run.reference, ORDER);
            if !is_right(&found) {
                wrong.entry(found).or_default().push(&run.places);
            }
        }
        for (found, orders) in wrong {
            self.stage.fault(format!(
                "{}: {} of {} runs, such as {:?}\n  expected: {expected}\n     found: {found}",
                self.name,
                orders.len(),
                self.runs.len(),
                orders[0]
            ));
        }
    }
}

fn is_ending(found: &str, ending: &str) -> bool {
    let mut left: Vec<&str> = found.split(' ').collect();
    let place_of = |words: &[&str], wanted: &str| words.iter().position(|word| *word == wanted);
    if let Some(revoked) = place_of(&left, "order.refunded")
        && place_of(&left[..revoked], "order.paid").is_none()
    {
        return false;
    }
    for word in ending.split_whitespace() {
        match place_of(&left, word.trim_end_matches('?')) {
            Some(place) => _ = left.remove(place),
            None if word.ends_with('?') => {}
            None => return false,
        }
    }
    left.is_empty()
}

fn permutations(length: usize) -> Vec<Vec<usize>> {
    let Some(last) = length.checked_sub(1) else {
        return vec![Vec::new()];
    };
    let mut all = Vec::new();
    for shorter in permutations(last) {
        for place in 0..length {
            let mut longer = shorter.clone();
            longer.insert(place, last);
            all.push(longer);
        }
    }
    all
}
