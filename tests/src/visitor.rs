//! A console session, with no browser.

use crate::{
    http::{self, Answer},
    shop::Server,
};

pub struct Visitor {
    pub site: String,
    pub cookie: String,
    pub client: reqwest::Client,
}

impl Visitor {
    /// The status, where it is refused.
    pub async fn sign_in(admin: &Server, token: &str) -> Result<Self, u16> {
        let mut visitor = Self {
            site: format!("http://{}", admin.address),
            cookie: String::new(),
            client: http::client(),
        };
        let answer = visitor
            .post("/login", &format!("name=claimed&token={token}"))
            .await;
        let cookie = answer.headers.get("set-cookie").ok_or(answer.status)?;
        visitor.cookie = cookie
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .to_owned();
        Ok(visitor)
    }

    pub async fn get(&self, path: &str) -> Answer {
        let request = self.client.get(format!("{}{path}", self.site));
        http::send(request.header("cookie", &self.cookie)).await
    }

    /// The hidden fields of the form at this address. Where there is none, made-up ones.
    pub async fn form(&self, path: &str) -> String {
        let value = |page: &str, name: &str| {
            let (_, rest) = page.split_once(&format!("name=\"{name}\" value=\""))?;
            Some(format!("{name}={}", rest.split('"').next()?))
        };
        let page = self.get(path).await.text;
        let fields: Option<Vec<String>> = ["csrf", "seen", "once"]
            .iter()
            .map(|name| value(&page, name))
            .collect();
        match fields {
            Some(fields) => fields.join("&"),
            None => value(&self.get("/search?q=x").await.text, "csrf").unwrap() + "&seen=x&once=x",
        }
    }

    pub async fn submit(&self, path: &str, fields: &str) -> Answer {
        self.post(path, &format!("{fields}&{}", self.form(path).await))
            .await
    }

    pub fn request(&self, path: &str, fields: &str) -> reqwest::RequestBuilder {
        self.client
            .post(format!("{}{path}", self.site))
            .header("cookie", &self.cookie)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(fields.to_owned())
    }

    pub async fn post(&self, path: &str, fields: &str) -> Answer {
        http::send(self.request(path, fields)).await
    }
}
