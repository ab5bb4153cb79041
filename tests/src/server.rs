//! A running receiver or admin, and the calls that it takes.

use std::ops::Deref;

use serde_json::Value;

use crate::{
    gateway::{Gateway, Kind, Request, Webhook},
    http::{self, Answer},
    process::Process,
    shop::ADMIN_TOKEN,
    wait,
};

pub struct Server {
    pub process: Process,
    pub address: String,
    pub client: reqwest::Client,
}

impl Server {
    pub async fn post(&self, request: &Request) -> Answer {
        request.post(&self.client, &self.address).await
    }

    /// The outcome, or the status if it is not 200.
    pub async fn deliver(&self, webhook: &Webhook) -> String {
        self.post(&webhook.signed()).await.outcome()
    }

    /// Sends it again after a 503, a 408 or no answer, as a gateway does. On a busy machine a burst can outlast
    /// the receiver's 4 s for a commit, or its 10 s for a request.
    pub async fn deliver_until_taken(&self, webhook: &Webhook) -> String {
        let mut answer = Answer::default();
        wait::until("the receiver takes a webhook", async || {
            answer = self.post(&webhook.signed()).await;
            let is_final = ![0, 408, 503].contains(&answer.status);
            if !is_final {
                eprintln!("sending again after {}: {}", answer.status, answer.text);
            }
            is_final
        })
        .await;
        assert_eq!(answer.status, 200, "{}", answer.text);
        answer.outcome()
    }

    pub async fn send(&self, gateway: Gateway, kind: Kind, reference: &str) -> String {
        self.deliver(&gateway.webhook(kind, reference)).await
    }

    /// Calls the admin API, as in `GET /v1/status`.
    pub async fn api(&self, line: &str, body: Value) -> Answer {
        self.api_as(ADMIN_TOKEN, line, body).await
    }

    pub async fn api_as(&self, token: &str, line: &str, body: Value) -> Answer {
        let (method, path) = line.split_once(' ').unwrap();
        let url = format!("http://{}{path}", self.address);
        let mut request = self.client.request(method.parse().unwrap(), url);
        if !body.is_null() {
            request = request.body(body.to_string());
        }
        http::send(request.bearer_auth(token)).await
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
