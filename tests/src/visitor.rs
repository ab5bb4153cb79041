//! A console session, with no browser.

use std::collections::BTreeMap;

use crate::{
    http::{self, Answer},
    server::Server,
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

    pub async fn open(&self, path: &str) -> Page {
        Page::of(path, self.get(path).await)
    }

    /// Sends the page's form as a browser would, with these fields changed, and follows a redirect.
    pub async fn send(&self, page: &Page, changes: &[(&str, &str)]) -> Page {
        let mut fields = page.fields();
        fields.extend(
            changes
                .iter()
                .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
        );
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        let answer = self.post(&page.address, &body).await;
        match answer.headers.get("location") {
            Some(location) => self.open(location.to_str().unwrap()).await,
            None => Page::of(&page.address, answer),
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

pub struct Page {
    pub address: String,
    pub status: u16,
    pub html: String,
}

fn unescaped(html: &str) -> String {
    html.replace("&quot;", "\"")
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, rest) = tag.split('>').next()?.split_once(&format!(" {name}=\""))?;
    Some(unescaped(rest.split('"').next()?))
}

impl Page {
    fn of(address: &str, answer: Answer) -> Self {
        Self {
            address: address.to_owned(),
            status: answer.status,
            html: answer.text,
        }
    }

    /// What a reader sees, with one space for each run of tags and spaces.
    pub fn text(&self) -> String {
        let pieces = self
            .html
            .split('<')
            .filter_map(|piece| Some(piece.split_once('>')?.1));
        let words = pieces.flat_map(str::split_whitespace);
        unescaped(&Vec::from_iter(words).join(" "))
            .replace(" .", ".")
            .replace(" ,", ",")
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(
            self.text().contains(words),
            "no {words:?} in {}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn does_not_say(&self, words: &str) -> &Self {
        assert!(!self.text().contains(words), "{words:?} in {}", self.text());
        self
    }

    /// The address of the first link with this label.
    #[track_caller]
    pub fn link(&self, label: &str) -> String {
        let is_it = |tag: &&str| {
            tag.split_once('>')
                .is_some_and(|(_, rest)| rest.starts_with(&format!("{label}<")))
        };
        let found = self
            .html
            .split("<a")
            .find(is_it)
            .and_then(|tag| attribute(tag, "href"));
        found.unwrap_or_else(|| panic!("no link {label:?} in {}", self.text()))
    }

    /// What its action's form holds.
    pub fn fields(&self) -> BTreeMap<String, String> {
        let form = self
            .html
            .split_once("card confirm")
            .map_or("", |(_, form)| form);
        let inputs = form.split("<input").skip(1).filter_map(|tag| {
            Some((
                attribute(tag, "name")?,
                attribute(tag, "value").unwrap_or_default(),
            ))
        });
        let selects = form.split("<select").skip(1).filter_map(|select| {
            let mut options = select.split("</select>").next()?.split("<option").skip(1);
            let chosen = options
                .clone()
                .find(|option| option.contains(" selected"))
                .or(options.next())?;
            Some((attribute(select, "name")?, attribute(chosen, "value")?))
        });
        inputs.chain(selects).collect()
    }
}
