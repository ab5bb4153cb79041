//! Who is signed in.
//!
//! The cookie is random, and Postgres keeps its hash until sign-out, expiry or revocation. The admin
//! token's sessions are hashed with that token, so a new one ends them. Each form carries a seal of the
//! cookie, which a page from elsewhere cannot know.

use std::time::Duration;

use axum::{
    extract::{FromRequestParts, Request, State},
    http::{HeaderMap, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use sha2::{Digest, Sha256};
use shiponce_domain::OrderKey;
use shiponce_operations::{Actor, OperationError, Result, Rights, tokens};
use shiponce_postgres::Database;
use subtle::ConstantTimeEq;

use super::{failure::Failure, login, params::Params, stored_sessions};
use crate::{
    Admin,
    access::{Bearer, Caller, Gate},
    console::{sent_forms, sent_forms::SentForm},
};

pub(super) const COOKIE: &str = "shiponce_session";
pub(super) const LIFE: Duration = Duration::from_secs(8 * 60 * 60);
/// Of the name that a person gives with the admin token.
pub(super) const MAX_NAME_CHARS: usize = 64;

#[derive(Clone)]
pub(super) struct Session {
    pub name: String,
    pub csrf: String,
    /// The form whose result this page shows.
    pub done: Option<SentForm>,
    hashes: Hashes,
    caller: Caller,
}

/// What a cookie is stored as, for each kind of token.
#[derive(Clone)]
struct Hashes {
    admin: Vec<u8>,
    named: Vec<u8>,
}

/// A form that did not come from a page of this session.
#[derive(Debug)]
pub(super) struct ForeignForm;

impl Hashes {
    fn of(gate: &Gate, cookie: &str) -> Self {
        Self {
            admin: gate.admin_token.seal("session", cookie).into_bytes(),
            named: Sha256::digest(cookie).to_vec(),
        }
    }

    fn both(&self) -> [Vec<u8>; 2] {
        [self.admin.clone(), self.named.clone()]
    }
}

impl Session {
    /// Returns the cookie's value. `claimed_name` counts only for the admin token.
    pub async fn begin(gate: &Gate, bearer: Bearer, claimed_name: &str) -> Result<String> {
        let cookie = hex::encode(rand::random::<[u8; 32]>());
        let hashes = Hashes::of(gate, &cookie);
        let (hash, name, token_id) = match bearer {
            Bearer::Admin => (hashes.admin, tidy(claimed_name), None),
            Bearer::Named(token) => (hashes.named, token.name, Some(token.id)),
        };
        stored_sessions::begin_session(
            &gate.database,
            &hash,
            &stored_sessions::Session { name, token_id },
            LIFE,
        )
        .await?;
        Ok(cookie)
    }

    pub async fn end(&self, gate: &Gate) -> Result<()> {
        Ok(stored_sessions::end_session(&gate.database, &self.hashes.both()).await?)
    }

    pub fn database(&self) -> &Database {
        &self.caller.database
    }

    pub fn rights(&self) -> &Rights {
        &self.caller.rights
    }

    /// The only tenant that it may see, if there is one.
    pub fn tenant(&self) -> Option<String> {
        self.rights().narrow(None)
    }

    /// The tenant to filter a list by.
    pub fn tenant_in(&self, params: &Params) -> Option<String> {
        self.rights()
            .narrow(params.typed("tenant").map(str::to_owned))
    }

    /// The order that an address names, if this session may see it.
    pub fn order_in(&self, params: &Params) -> Result<OrderKey> {
        let order = OrderKey {
            tenant: params.required("tenant")?,
            reference: params.required("reference")?,
        };
        if !self.rights().reaches(order.tenant.as_str()) {
            return Err(OperationError::NotFound(
                "your tenant has no such order".to_owned(),
            ));
        }
        Ok(order)
    }

    /// What a form of this session is remembered by. `once` is the form's own random text.
    pub fn form_key(&self, once: &str) -> String {
        hex::encode(Sha256::digest(format!("{} {once}", self.csrf)))
    }

    /// Who is acting, provided that the form came from a page of this session.
    pub fn actor(
        &self,
        csrf: &str,
        note: Option<String>,
    ) -> std::result::Result<Actor, ForeignForm> {
        if bool::from(self.csrf.as_bytes().ct_ne(csrf.as_bytes())) {
            return Err(ForeignForm);
        }
        Ok(self.caller.noting(note))
    }
}

/// Sends a stranger to `/login`, and holds everyone else to the route's policy.
pub(super) async fn guard(
    State(admin): State<Admin>,
    request: Request,
    next: Next,
) -> std::result::Result<Response, Failure> {
    let gate = &admin.gate;
    let (mut head, body) = request.into_parts();
    let cookie = cookie_in(&head.headers).unwrap_or_default().to_owned();
    let hashes = Hashes::of(gate, &cookie);
    let found = if cookie.is_empty() {
        None
    } else {
        find(gate, &hashes).await?
    };
    let Some((bearer, name)) = found else {
        return Ok(Redirect::to(&login::href_from(&head)).into_response());
    };
    let caller = gate
        .admit(&mut head, bearer, format!("console:{name}"))
        .await?;
    let mut session = Session {
        name,
        csrf: gate.admin_token.seal("csrf", &cookie),
        done: None,
        hashes,
        caller,
    };
    if let Some(once) = Params::from_request_parts(&mut head, &())
        .await?
        .text("done")
    {
        session.done = sent_forms::get(session.database(), &session.form_key(once)).await?;
    }
    head.extensions.insert(session);
    Ok(next.run(Request::from_parts(head, body)).await)
}

async fn find(gate: &Gate, hashes: &Hashes) -> Result<Option<(Bearer, String)>> {
    let Some(session) = stored_sessions::session(&gate.database, &hashes.both()).await? else {
        return Ok(None);
    };
    let bearer = match session.token_id {
        Some(id) => tokens::by_id(&gate.database, id).await?.map(Bearer::Named),
        None => Some(Bearer::Admin),
    };
    Ok(bearer.map(|bearer| (bearer, session.name)))
}

fn tidy(name: &str) -> String {
    let name: String = name
        .trim()
        .chars()
        .filter(|c| !c.is_control())
        .take(MAX_NAME_CHARS)
        .collect();
    if name.is_empty() {
        "operator".to_owned()
    } else {
        name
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

impl<S: Sync> FromRequestParts<S> for Session {
    type Rejection = StatusCode;

    async fn from_request_parts(head: &mut Parts, _: &S) -> std::result::Result<Self, StatusCode> {
        head.extensions.get().cloned().ok_or(StatusCode::FORBIDDEN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_tidied() {
        assert_eq!(tidy(" A. Rao;\u{7} "), "A. Rao;");
        assert_eq!(tidy(" "), "operator");
        assert_eq!(tidy(&"é".repeat(99)), "é".repeat(64));
    }

    #[test]
    fn the_cookie_is_found_among_others() {
        let line = "shiponce_session_x=1; shiponce_session=2; b=3";
        let headers = HeaderMap::from_iter([(header::COOKIE, line.parse().unwrap())]);
        assert_eq!(cookie_in(&headers), Some("2"));
    }
}
