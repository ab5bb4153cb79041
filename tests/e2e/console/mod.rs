//! The web console, mostly in a real browser.

mod finding;
mod forms;
mod health;
mod looks;
mod managing;
mod once;
mod previews;
mod remedies;
mod sessions;
mod slips;
mod story;

use std::ops::Deref;

use shiponce_tests::{
    browser::Browser,
    shop::ADMIN_TOKEN,
    visitor::{Page, Visitor},
};

use crate::prelude::*;

const UNMATCH: &str = "update shiponce.webhook_receipts set outcome = 'unmatched', retry_at = null where outcome = 'waiting';
                       delete from shiponce.waits";

/// A browser in which `mira` has signed in.
struct Desk {
    browser: Browser,
    site: String,
}

impl Desk {
    async fn open(admin: &Server) -> Self {
        let desk = Self {
            browser: Browser::open().await,
            site: format!("http://{}", admin.address),
        };
        desk.visit("/").await;
        desk.sign_in().await;
        desk.shows("As of").await;
        desk
    }

    async fn sign_in(&self) {
        self.write("[name=name]", "mira").await;
        self.write("[name=token]", &format!("{ADMIN_TOKEN}\n"))
            .await;
    }

    async fn visit(&self, path: &str) {
        self.go(&format!("{}{path}", self.site)).await;
    }

    async fn visit_order(&self, reference: &str) {
        self.visit(&format!("/order?tenant=default&reference={reference}"))
            .await;
    }

    /// Opens a remedy, fills it in, and confirms it.
    async fn remedy(&self, label: &str, fields: &[(&str, &str)]) {
        self.press(label).await;
        for (name, value) in fields {
            self.fill(name, value).await;
        }
        self.confirm().await;
    }

    /// A form with fields shows its preview first.
    async fn confirm(&self) {
        let had_preview = self.count(".preview").await > 0;
        self.press_primary().await;
        if !had_preview
            && self.count(".preview").await > 0
            && self.count(".notice.warn[role=status]").await > 0
        {
            self.press_primary().await;
        }
    }

    async fn press_primary(&self) {
        let label = self
            .evaluate("document.querySelector('.confirm .primary').innerText")
            .await;
        self.press(label.as_str().unwrap()).await;
    }
}

impl Deref for Desk {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

async fn visitor(admin: &Server) -> Visitor {
    Visitor::sign_in(admin, ADMIN_TOKEN).await.unwrap()
}

fn on_order(act: &str, reference: &str) -> String {
    format!("/act/order?act={act}&tenant=default&reference={reference}")
}

async fn order_page(visitor: &Visitor, reference: &str) -> Page {
    visitor
        .open(&format!("/order?tenant=default&reference={reference}"))
        .await
}

/// What has been done through the console, in order.
async fn actions(shop: &Shop) -> String {
    shop.sql("select string_agg(action, ' ' order by id) from shiponce.operator_actions where actor like 'console:%'")
        .await
}

/// Registers an order, and pays too little for it.
async fn underpay(shop: &Shop, receiver: &Server, reference: &str) {
    shop.register(reference).await;
    let short = Stripe.event(Captured, reference).of(49900).webhook();
    assert_eq!(receiver.deliver(&short).await, "review");
}

/// Waits until the relay has settled, and returns the orders in the queue that are to ship.
async fn shipped(shop: &Shop) -> Vec<String> {
    let ids = shop.delivered_ids().await;
    let orders = ids
        .iter()
        .filter_map(|id| id.strip_prefix("default:order.paid:"));
    let mut orders: Vec<String> = orders.map(str::to_owned).collect();
    orders.sort();
    orders
}
