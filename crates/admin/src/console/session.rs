//! Who is signed in.
//!
//! A session is a cookie, `expiry.nonce.name.seal`, so replicas share no state. The name is in hex, and
//! the seal is the admin token's over the rest. Each form carries a second seal of the same text, which
//! a page from elsewhere cannot know.

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
    response::Redirect,
};
use chrono::Utc;
use shiponce_domain::Time;
use shiponce_operations::Actor;

use crate::{Admin, token::Token};

pub(super) const COOKIE: &str = "shiponce_session";
pub(super) const LIFE_SECONDS: i64 = 8 * 60 * 60;
const MAX_NAME_CHARS: usize = 64;

pub(super) struct Session {
    pub name: String,
    pub csrf: String,
    /// The cookie without its seal.
    claims: String,
    token: Token,
}

/// A form that did not come from a page of this session.
#[derive(Debug)]
pub(super) struct ForeignForm;

impl Session {
    /// The cookie's value for a session that starts now.
    pub fn issue(token: &Token, name: &str, now: Time, nonce: u128) -> String {
        let name: String = name
            .trim()
            .chars()
            .filter(|c| !c.is_control())
            .take(MAX_NAME_CHARS)
            .collect();
        let name = hex::encode(if name.is_empty() { "operator" } else { &name });
        let expiry = now.timestamp() + LIFE_SECONDS;
        let claims = format!("{expiry}.{nonce:x}.{name}");
        format!("{claims}.{}", token.seal("session", &claims))
    }

    fn open(token: &Token, cookie: &str, now: Time) -> Option<Self> {
        let (claims, seal) = cookie.rsplit_once('.')?;
        if !token.has_sealed("session", claims, seal) {
            return None;
        }
        let (expiry, rest) = claims.split_once('.')?;
        let (_nonce, name) = rest.split_once('.')?;
        if expiry.parse::<i64>().ok()? <= now.timestamp() {
            return None;
        }
        Some(Self {
            name: String::from_utf8(hex::decode(name).ok()?).ok()?,
            csrf: token.seal("csrf", claims),
            claims: claims.to_owned(),
            token: token.clone(),
        })
    }

    /// Who is acting, provided that the form came from a page of this session.
    pub fn actor(&self, csrf: &str, note: Option<String>) -> Result<Actor, ForeignForm> {
        if !self.token.has_sealed("csrf", &self.claims, csrf) {
            return Err(ForeignForm);
        }
        Ok(Actor {
            name: format!("console:{}", self.name),
            note,
        })
    }
}

fn cookie_in(headers: &HeaderMap) -> Option<&str> {
    headers
        .get_all(header::COOKIE)
        .iter()
        .flat_map(|line| line.to_str())
        .flat_map(|line| line.split(';'))
        .find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

impl FromRequestParts<Admin> for Session {
    type Rejection = Redirect;

    async fn from_request_parts(head: &mut Parts, admin: &Admin) -> Result<Self, Redirect> {
        cookie_in(&head.headers)
            .and_then(|cookie| Self::open(&admin.token, cookie, Utc::now()))
            .ok_or_else(|| Redirect::to("/login"))
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    const START: Time = Time::UNIX_EPOCH;

    fn token() -> Token {
        Token::new(&"sesame".into())
    }

    fn session(name: &str, nonce: u128) -> Session {
        let cookie = Session::issue(&token(), name, START, nonce);
        Session::open(&token(), &cookie, START).unwrap()
    }

    #[test]
    fn a_session_lasts_eight_hours() {
        let cookie = Session::issue(&token(), "Asha", START, 1);
        let end = START + TimeDelta::hours(8);
        assert!(Session::open(&token(), &cookie, end - TimeDelta::seconds(1)).is_some());
        assert!(Session::open(&token(), &cookie, end).is_none());
    }

    #[test]
    fn an_edited_cookie_or_a_new_token_ends_it() {
        let cookie = Session::issue(&token(), "Asha", START, 1);
        assert!(Session::open(&token(), &format!("9{cookie}"), START).is_none());
        assert!(Session::open(&Token::new(&"new".into()), &cookie, START).is_none());
    }

    #[test]
    fn a_name_is_tidied_and_may_hold_the_separators() {
        assert_eq!(session(" A. Rao;\u{7} ", 1).name, "A. Rao;");
        assert_eq!(session(" ", 1).name, "operator");
        assert_eq!(session(&"é".repeat(99), 1).name, "é".repeat(64));
    }

    #[test]
    fn a_form_counts_only_in_its_own_session() {
        let own = session("Asha", 1);
        assert_eq!(own.actor(&own.csrf, None).unwrap().name, "console:Asha");
        assert!(own.actor(&session("Asha", 2).csrf, None).is_err());
    }

    #[test]
    fn the_cookie_is_found_among_others() {
        let line = "shiponce_session_x=1; shiponce_session=2; b=3";
        let headers = HeaderMap::from_iter([(header::COOKIE, line.parse().unwrap())]);
        assert_eq!(cookie_in(&headers), Some("2"));
    }
}
