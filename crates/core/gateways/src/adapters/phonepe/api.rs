//! PhonePe lists nothing. It answers for one order, or one refund, by the shop's own id for it.

use std::time::Duration;

use async_trait::async_trait;
use http::{Request, StatusCode, header};
use serde_json::Value;
use shiponce_domain::Reference;

use crate::{
    api::{
        AccessToken, Api, ApiSpec, Client, Credentials, Evidence, OrderAnswer, OrderHints,
        PageHandler, Rate, Result, Window, is_segment, object,
    },
    json::Object,
};

/// PhonePe publishes no limit.
const RATE: Rate = Rate {
    resource: "api",
    count: 300,
    period: Duration::from_secs(60),
};
const MAX_ID_BYTES: usize = 63;

pub(super) static SPEC: ApiSpec = ApiSpec {
    live_host: "api.phonepe.com",
    test_host: Some("api-preprod.phonepe.com"),
    live_key_prefixes: &[],
    test_key_prefixes: &["TEST-"],
    takes_first_secret: false,
    credentials: |_, api| Credentials::key_and_secret(api),
    new_api: |client| {
        Box::new(PhonePeApi {
            client,
            token: AccessToken::default(),
        })
    },
    starter_setting: r#"{ key = "env:API_KEY", secret = "env:API_SECRET" }"#,
    has_lists: false,
    lists_changes: false,
    subscription_prefix: None,
    retention: None,
    monthly_allowance: None,
    should_retry_header: None,
};

struct PhonePeApi {
    client: Client,
    token: AccessToken,
}

#[async_trait(?Send)]
impl Api for PhonePeApi {
    /// A pass still finds out whether the gateway answers, and takes the key.
    async fn list(&self, _window: Window, _handler: &mut dyn PageHandler) -> Result<()> {
        self.try_key().await
    }

    async fn fetch(&self, order_id: &str, _summary: &Object<'_>) -> Result<Vec<String>> {
        self.status(
            ["checkout", "v2", "order", order_id],
            "order",
            "merchantOrderId",
        )
        .await
        .map(Vec::from_iter)
    }

    async fn look_up(&self, reference: &Reference, hints: &OrderHints) -> Result<OrderAnswer> {
        let mut evidence = Vec::new();
        for id in &hints.pending_refund_ids {
            evidence.extend(
                self.status(
                    ["payments", "v2", "refund", id],
                    "refund",
                    "merchantRefundId",
                )
                .await?,
            );
        }
        for id in hints.ids_with(reference) {
            evidence.extend(self.fetch(id, &Object::default()).await?);
        }
        let is_id_the_reference = self.client.endpoint.settings.reference_key.is_none();
        Ok(OrderAnswer {
            evidence,
            is_conclusive: is_id_the_reference || !hints.links.is_empty(),
        })
    }

    async fn try_key(&self) -> Result<()> {
        self.fetch("shiponce-checks-its-key", &Object::default())
            .await
            .map(drop)
    }
}

impl PhonePeApi {
    fn service(&self, live_name: &'static str) -> [&'static str; 2] {
        [
            "apis",
            if self.client.endpoint.settings.livemode_or_default() {
                live_name
            } else {
                "pg-sandbox"
            },
        ]
    }

    fn token_request(&self) -> http::Result<Request<String>> {
        let version = self
            .client
            .endpoint
            .settings
            .client_version
            .unwrap_or(1)
            .to_string();
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("client_id", self.client.key()),
                ("client_secret", self.client.secret()),
            ])
            .extend_pairs([
                ("client_version", version.as_str()),
                ("grant_type", "client_credentials"),
            ])
            .finish();
        let url = self.client.url(
            &[
                &self.service("identity-manager")[..],
                &["v1", "oauth", "token"],
            ]
            .concat(),
            &[],
        );
        Request::post(url.as_str())
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form)
    }

    /// The evidence for the thing whose id ends the path. An answer does not repeat that id, so it is added.
    async fn status(&self, path: [&str; 4], name: &str, id_name: &str) -> Result<Option<String>> {
        let id = path[3];
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        if !is_segment(id) || id.len() > MAX_ID_BYTES || !id.bytes().all(is_allowed) {
            return Ok(None);
        }
        let url = self
            .client
            .url(&[&self.service("pg")[..], &path, &["status"]].concat(), &[]);
        let response = self
            .token
            .get(&self.client, RATE, ("O-Bearer", url.as_str()), || {
                self.token_request()
            })
            .await?;
        match response.status() {
            status if says_absent(status, response.body()) => Ok(None),
            status if status.is_success() => {
                let evidence = Evidence::default().with(name, object(response.body())?.json());
                Ok(Some(
                    evidence
                        .with(id_name, &Value::from(id).to_string())
                        .finish(),
                ))
            }
            _ => Err(self.client.failure(url.path(), &response)),
        }
    }
}

/// A proxy's page, or a client that is not found, says nothing of the order or the refund.
fn says_absent(status: StatusCode, body: &str) -> bool {
    let Ok(error) = Object::parse(body) else {
        return status == StatusCode::NO_CONTENT;
    };
    let code = error.text("code");
    match code.strip_suffix("NOT_FOUND") {
        _ if !status.is_client_error() => false,
        Some(thing) => {
            thing.is_empty()
                || ["ORDER", "REFUND", "TRANSACTION"]
                    .iter()
                    .any(|word| thing.contains(word))
        }
        None => {
            code == "INVALID_MERCHANT_ORDER_ID"
                || code.is_empty() && status == StatusCode::NOT_FOUND
        }
    }
}

#[cfg(test)]
mod tests {
    use super::says_absent;

    #[test]
    fn only_an_order_or_a_refund_that_is_not_found_counts_as_absent() {
        for (status, body, is_absent) in [
            (204, "", true),
            (404, "{}", true),
            (400, r#"{"code": "MERCHANT_ORDER_MAPPING_NOT_FOUND"}"#, true),
            (404, r#"{"code": "CLIENT_NOT_FOUND"}"#, false),
            (500, r#"{"code": "ORDER_NOT_FOUND"}"#, false),
            (404, "<h1>Not Found</h1>", false),
        ] {
            assert_eq!(
                says_absent(status.try_into().unwrap(), body),
                is_absent,
                "{status} {body}"
            );
        }
    }
}
