//! Headless Chromium, through WebDriver.

use std::{path::Path, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{http, process::Process, scratch, servers::free_port, wait};

pub struct Browser {
    session: String,
    _driver: Process,
    _profile: TempDir,
}

async fn call(url: &str, body: Value) -> Value {
    let answer = http::send(http::client().post(url).body(body.to_string())).await;
    assert_eq!(answer.status, 200, "{url} {body}: {}", answer.text);
    answer.json()["value"].take()
}

impl Browser {
    pub async fn open() -> Self {
        let port = free_port();
        let profile = scratch();
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}"));
        let _driver = Process::spawn(command);
        _driver.says("started successfully").await;
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars \
                     --window-size=1280,960";
        let mut flags: Vec<String> = flags.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium has no sandbox for root.
        flags.extend(
            nix::unistd::geteuid()
                .is_root()
                .then(|| "--no-sandbox".to_owned()),
        );
        let wanted = json!({ "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "ALL" }, "timeouts": { "implicit": 20_000 } });
        let url = format!("http://127.0.0.1:{port}/session");
        let session = call(&url, json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        Self {
            session: format!("{url}/{}", session["sessionId"].as_str().unwrap()),
            _driver,
            _profile: profile,
        }
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        call(&format!("{}/{path}", self.session), body).await
    }

    async fn element(&self, selector: &str) -> String {
        let found = self
            .command(
                "element",
                json!({ "using": "css selector", "value": selector }),
            )
            .await;
        format!(
            "element/{}",
            found
                .as_object()
                .unwrap()
                .values()
                .next()
                .unwrap()
                .as_str()
                .unwrap()
        )
    }

    pub async fn go(&self, url: &str) {
        self.command("url", json!({ "url": url })).await;
    }

    pub async fn click(&self, selector: &str) {
        self.command(
            &format!("{}/click", self.element(selector).await),
            json!({}),
        )
        .await;
    }

    /// A newline presses Enter.
    pub async fn write(&self, selector: &str, text: &str) {
        self.command(
            &format!("{}/value", self.element(selector).await),
            json!({ "text": text }),
        )
        .await;
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.command(
            "execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
        .await
    }

    pub async fn shows(&self, words: &str) {
        let text = async || {
            self.evaluate("document.body?.innerText ?? ''")
                .await
                .as_str()
                .unwrap()
                .to_owned()
        };
        wait::until_eq("the page's text", words, async || {
            Some(text().await)
                .filter(|text| !text.contains(words))
                .unwrap_or(words.to_owned())
        })
        .await;
    }

    /// What the browser has complained of, such as a breach of the content security policy.
    pub async fn complaints(&self) -> Vec<String> {
        let log = self.command("se/log", json!({ "type": "browser" })).await;
        log.as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["level"] == "SEVERE")
            .map(|entry| entry["message"].to_string())
            .collect()
    }

    pub async fn screenshot(&self, path: &Path) {
        let png = http::get(&format!("{}/screenshot", self.session))
            .await
            .json();
        std::fs::write(
            path,
            BASE64_STANDARD
                .decode(png["value"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap();
    }
}
