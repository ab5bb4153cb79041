//! Playing orders out. A trader is the gateways, which deliver until they get a 200, together with
//! one connection of the shop's. Several work at once, each on its own orders.

use std::cell::Cell;

use futures_util::future::join_all;
use shiponce_tests::{
    gateway::{Gateway, Webhook},
    http,
    sql::Session,
    wait,
};
use tokio::sync::Mutex;

use crate::{
    order::{Answer, Order, Planner},
    site::{Receiver, Site, Version},
    stories,
    story::{Action, Story, Taker},
};

const TRADERS: usize = 8;
const DEADLOCK_DETECTED: &str = "40P01";

/// Plays the next step of each order that has one.
pub async fn advance(site: &Site, receivers: &[&Receiver], orders: &mut [Order]) {
    let share = orders.len().div_ceil(TRADERS);
    join_all(orders.chunks_mut(share).map(async |orders| {
        let trader = Trader::new(site, receivers).await;
        for order in orders.iter_mut().filter(|order| !order.is_finished()) {
            trader.play_step(order).await;
        }
        for order in orders {
            trader.await_messages(order).await;
        }
    }))
    .await;
}

pub async fn finish(site: &Site, receivers: &[&Receiver], orders: &mut [Order]) {
    while !orders.iter().all(Order::is_finished) {
        advance(site, receivers, orders).await;
    }
}

/// Trade with no pause: a trader for each story that the old version knows, who plays it again and
/// again. Each keeps its connection, and so its cached plans, from start to end.
#[derive(Default)]
pub struct Load {
    traders_under_way: Cell<usize>,
    is_winding_down: Cell<bool>,
}

impl Load {
    /// Whether every trader has finished an order.
    pub fn is_under_way(&self) -> bool {
        self.traders_under_way.get() == stories::ALL.len()
    }

    /// Has each trader finish its order, and play one more.
    pub fn wind_down(&self) {
        self.is_winding_down.set(true);
    }

    pub async fn run(&self, site: &Site, receiver: &Receiver, planner: &mut Planner) -> Vec<Order> {
        let receivers = [receiver];
        let traders = stories::ALL
            .iter()
            .map(|story| self.repeat(site, &receivers, story, planner.fork()));
        join_all(traders).await.into_iter().flatten().collect()
    }

    async fn repeat(
        &self,
        site: &Site,
        receivers: &[&Receiver],
        story: &Story,
        mut planner: Planner,
    ) -> Vec<Order> {
        assert!(
            Gateway::ALL.into_iter().any(story.suits),
            "{} suits no gateway",
            story.name
        );
        let trader = Trader::new(site, receivers).await;
        let mut orders = Vec::new();
        for gateway in Gateway::ALL.into_iter().cycle() {
            let Some(mut order) = planner.order(story, gateway) else {
                continue;
            };
            let is_last = self.is_winding_down.get();
            while !order.is_finished() {
                trader.play_step(&mut order).await;
                trader.await_messages(&order).await;
            }
            if orders.is_empty() {
                self.traders_under_way.update(|count| count + 1);
            }
            orders.push(order);
            if is_last {
                break;
            }
        }
        orders
    }
}

struct Trader<'a> {
    site: &'a Site,
    receivers: &'a [&'a Receiver],
    client: reqwest::Client,
    session: Mutex<Session>,
}

impl<'a> Trader<'a> {
    async fn new(site: &'a Site, receivers: &'a [&'a Receiver]) -> Self {
        Self {
            site,
            receivers,
            client: http::client(),
            session: Mutex::new(site.shop_session().await),
        }
    }

    async fn play_step(&self, order: &mut Order) {
        if order.steps_played == 0 && order.script.is_registered {
            let register = format!("select shiponce.{}", stories::REGISTER);
            self.call(&order.fill_in(&register)).await;
        }
        let deal = &order.deals[order.steps_played];
        let turns = deal.actions.iter().zip(deal.first_turn..);
        let actions = turns.map(|(action, turn)| self.act(order, action, turn));
        let mut answers = Vec::new();
        if deal.is_race {
            answers = join_all(actions).await;
        } else {
            for action in actions {
                answers.push(action.await);
            }
        }
        order.answers.extend(answers.into_iter().flatten());
        order.steps_played += 1;
    }

    async fn act(&self, order: &Order, action: &Action, turn: usize) -> Option<Answer> {
        match action {
            Action::Deliver(webhook, taker) => Some(self.deliver(webhook, *taker, turn).await),
            Action::CallAsOwner(statement) => {
                let mut session = self.site.owner_session().await;
                session.sql(&order.fill_in(statement)).await;
                session.close().await;
                None
            }
            Action::Call(statement) => {
                self.call(&order.fill_in(statement)).await;
                None
            }
        }
    }

    /// Each retry goes to the next receiver, as it might behind a load balancer.
    async fn deliver(&self, webhook: &Webhook, taker: Taker, mut turn: usize) -> Answer {
        let oldest = self.receivers.iter().map(|receiver| receiver.version).min();
        let mut receivers = self.receivers.to_vec();
        receivers.retain(|receiver| match taker {
            Taker::Any => true,
            Taker::New => receiver.version == Version::New,
            Taker::Oldest => Some(receiver.version) == oldest,
        });
        let mut accepted = None;
        let what = format!("{} accepts {}", webhook.endpoint, webhook.event_id);
        wait::until(&what, async || {
            let receiver = receivers[turn % receivers.len()];
            turn += 1;
            let answer = webhook.signed().post(&self.client, &receiver.address).await;
            assert!(matches!(answer.status, 0 | 200 | 503), "{answer:?}");
            accepted = Some(Answer {
                version: receiver.version,
                outcome: answer.outcome(),
            });
            answer.status == 200
        })
        .await;
        let answer = accepted.unwrap();
        if taker == Taker::Oldest && answer.version == Version::Old {
            let outcome = answer.outcome.as_str();
            let body = String::from_utf8_lossy(&webhook.body);
            assert!(
                matches!(outcome, "waiting" | "duplicate"),
                "the old version answered {outcome} to {body}"
            );
        }
        answer
    }

    /// A shop tries again after a deadlock. Any other error would reach its buyer.
    async fn call(&self, statement: &str) -> String {
        let mut session = self.session.lock().await;
        let mut rows = None;
        wait::until(statement, async || {
            match session.try_sql(statement).await {
                Ok(text) => rows = Some(text),
                Err(sqlx::Error::Database(error))
                    if error.code().as_deref() == Some(DEADLOCK_DETECTED) => {}
                Err(error) => panic!("{statement}: {error}"),
            }
            rows.is_some()
        })
        .await;
        rows.unwrap()
    }

    /// Waits until the order has as many messages as it should, and checks that they are the ones.
    async fn await_messages(&self, order: &Order) {
        let query = order.fill_in(
            "select event_type from shiponce.fulfilment_outbox
             where ordering_key in ('order:' || $order, 'app:' || $order) order by id",
        );
        let expected = order.expected_messages();
        let what = format!("{} says {expected:?}", order.reference);
        let mut said = String::new();
        wait::until(&what, async || {
            said = self.call(&query).await;
            said.lines().count() >= expected.len()
        })
        .await;
        let said: Vec<&str> = said.lines().collect();
        assert!(order.has_said(&said), "{what}, but it said {said:?}");
    }
}
