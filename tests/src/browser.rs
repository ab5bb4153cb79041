//! Headless Chromium, through WebDriver.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{http, process::Process, scratch, servers::free_port, wait};

pub struct Browser {
    session: String,
    _driver: Process,
    _profile: TempDir,
}

#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub width: u32,
    pub is_dark: bool,
    pub text_percent: u32,
}

async fn call(url: &str, body: Value) -> Value {
    let answer = http::send(http::client().post(url).body(body.to_string())).await;
    assert_eq!(answer.status, 200, "{url} {body}: {}", answer.text);
    answer.json()["value"].take()
}

/// Chromium without its own user interface, which costs more to start than most tests take.
fn headless_shell() -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join("chromium-headless-shell"))
        .find(|program| program.exists())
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
                     --window-size=1280,960 \
                     --disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess";
        let mut flags: Vec<String> = flags.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium has no sandbox for root.
        if nix::unistd::geteuid().is_root() {
            flags.push("--no-sandbox".to_owned());
        }
        let mut wanted = json!({ "acceptInsecureCerts": true, "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "ALL" }, "timeouts": { "implicit": 20_000 } });
        if let Some(shell) = headless_shell() {
            wanted["browserName"] = json!("chrome-headless-shell");
            wanted["goog:chromeOptions"]["binary"] = json!(shell);
        }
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

    async fn element(&self, using: &str, value: &str) -> String {
        let found = self
            .command("element", json!({ "using": using, "value": value }))
            .await;
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("element/{}", id.as_str().unwrap())
    }

    async fn devtools(&self, method: &str, params: Value) -> Value {
        self.command(
            "goog/cdp/execute",
            json!({ "cmd": method, "params": params }),
        )
        .await
    }

    pub async fn emulate(&self, screen: Screen) {
        let size = json!({ "width": screen.width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", size)
            .await;
        let scheme = if screen.is_dark { "dark" } else { "light" };
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.devtools("Emulation.setEmulatedMedia", media).await;
        self.evaluate(&format!(
            "document.documentElement.style.fontSize = '{}%'",
            screen.text_percent
        ))
        .await;
    }

    pub async fn cookies(&self) -> Value {
        http::get(&format!("{}/cookie", self.session)).await.json()["value"].take()
    }

    /// Presses the first link or button with this text, and waits for the next page.
    pub async fn press(&self, label: &str) {
        let path = format!("//main//*[self::a or self::button][normalize-space() = '{label}']");
        let element = self.element("xpath", &path).await;
        self.evaluate("window.isOld = true").await;
        self.command(&format!("{element}/click"), json!({})).await;
        wait::until(label, async || {
            self.evaluate("!window.isOld && document.readyState == 'complete'")
                .await
                == true
        })
        .await;
    }

    /// Replaces what a field holds.
    pub async fn fill(&self, name: &str, value: &str) {
        let field = format!("document.querySelector('main [name={name}]')");
        assert_eq!(
            self.evaluate(&format!(
                "({field}.value = {}, {field}.value)",
                json!(value)
            ))
            .await,
            value
        );
    }

    pub async fn text(&self) -> String {
        let text = self.evaluate("document.body?.innerText ?? ''").await;
        text.as_str().unwrap().to_owned()
    }

    pub async fn count(&self, selector: &str) -> u64 {
        let count = self
            .evaluate(&format!(
                "document.querySelectorAll({}).length",
                json!(selector)
            ))
            .await;
        count.as_u64().unwrap()
    }

    pub async fn go(&self, url: &str) {
        self.command("url", json!({ "url": url })).await;
    }

    pub async fn click(&self, selector: &str) {
        let element = self.element("css selector", selector).await;
        self.command(&format!("{element}/click"), json!({})).await;
    }

    /// A newline presses Enter.
    pub async fn write(&self, selector: &str, text: &str) {
        let element = self.element("css selector", selector).await;
        let keys = json!({ "text": text });
        self.command(&format!("{element}/value"), keys).await;
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.command(
            "execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
        .await
    }

    pub async fn shows(&self, words: &str) {
        wait::until_eq("the page's text", words, async || {
            // A page without the words is returned whole, so that a failure shows it.
            let text = self.text().await;
            if text.contains(words) {
                words.to_owned()
            } else {
                text
            }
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

    /// Of the whole page, down to 2,400 pixels.
    pub async fn screenshot(&self, path: &Path) {
        let clip = "({ x: 0, y: 0, scale: 1, width: innerWidth, height: Math.min(2400, document.body.offsetHeight || 700) })";
        let wanted = json!({ "captureBeyondViewport": true, "clip": self.evaluate(clip).await });
        let png = self.devtools("Page.captureScreenshot", wanted).await;
        std::fs::write(
            path,
            BASE64_STANDARD
                .decode(png["data"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap();
    }
}
