//! Many merchants: endpoints that change while it runs, tokens, and erasure.

mod erasing;
mod reloading;
mod routes;
mod stored;
mod tokens;

use shiponce_tests::http::Answer;

use crate::prelude::*;

/// `flags` are those of `tokens create`, after the name.
async fn token(shop: &Shop, name: &str, flags: &str) -> String {
    let printed = shop
        .cli(&format!("tokens create {name} {flags}"))
        .await
        .ok();
    assert_eq!(printed.lines().count(), 1);
    printed.trim().to_owned()
}

async fn register_for(shop: &Shop, tenant: &str, reference: &str) {
    shop.sql(&format!(
        "select shiponce.register_order('{reference}', 50000, 'INR', tenant => '{tenant}')"
    ))
    .await;
}

/// Waits until the webhook is answered so.
async fn until_answered(
    receiver: &Server,
    webhook: &shiponce_tests::gateway::Webhook,
    secret: &str,
    status: u16,
) {
    wait::until_eq("the answer", status, async || {
        receiver.post(&webhook.signed_with(secret, 0)).await.status
    })
    .await;
}

/// A console session.
struct Visitor {
    site: String,
    cookie: String,
    client: reqwest::Client,
}

impl Visitor {
    /// The status, where it is refused.
    async fn sign_in(admin: &Server, token: &str) -> Result<Self, u16> {
        let mut visitor = Self {
            site: format!("http://{}", admin.address),
            cookie: String::new(),
            client: http::client(),
        };
        let answer = visitor
            .send("/login", format!("name=claimed&token={token}"))
            .await;
        let cookie = answer.headers.get("set-cookie").ok_or(answer.status)?;
        cookie
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .clone_into(&mut visitor.cookie);
        Ok(visitor)
    }

    async fn get(&self, path: &str) -> Answer {
        http::send(
            self.client
                .get(format!("{}{path}", self.site))
                .header("cookie", &self.cookie),
        )
        .await
    }

    async fn submit(&self, path: &str, fields: &str) -> Answer {
        let page = self.get("/search?q=x").await.text;
        let csrf = &page.split("name=\"csrf\" value=\"").nth(1).unwrap()[..64];
        self.send(path, format!("{fields}&csrf={csrf}")).await
    }

    async fn send(&self, path: &str, body: String) -> Answer {
        let request = self
            .client
            .post(format!("{}{path}", self.site))
            .header("cookie", &self.cookie);
        http::send(
            request
                .header("content-type", "application/x-www-form-urlencoded")
                .body(body),
        )
        .await
    }
}
