//! The command line's HTTP requests: its limits, and the URLs that its flags take.

use std::time::Duration;

use anyhow::{Result, ensure};
use shiponce_service::http_client::{Client, Limits};
use url::Url;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 4 << 20;

pub fn new(deadline: Duration) -> Client {
    Client::new(Limits {
        connect_deadline: CONNECT_DEADLINE,
        deadline,
        max_reply_bytes: MAX_ANSWER_BYTES,
    })
}

/// Takes `host:port` for `http://host:port`.
pub fn url(text: &str) -> Result<Url> {
    let url: Url = if text.contains("://") {
        text.parse()?
    } else {
        format!("http://{text}").parse()?
    };
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "expected an http:// or https:// URL"
    );
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_address_is_http_and_a_whole_url_stays() {
        assert_eq!(url("shop:8080").unwrap().as_str(), "http://shop:8080/");
        let whole = "https://shop.example/hook?token=1";
        assert_eq!(url(whole).unwrap().as_str(), whole);
    }

    #[test]
    fn other_schemes_and_missing_hosts_are_refused() {
        let error = url("ftp://shop.example").unwrap_err();
        assert_eq!(error.to_string(), "expected an http:// or https:// URL");
        assert!(url("").is_err());
    }
}
