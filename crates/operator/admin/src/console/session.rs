//! Who is signed in.
//!
//! The cookie is random, and Postgres keeps its hash until sign-out, expiry or revocation. The admin
//! token's sessions are hashed with that token, so a new one ends them. Each form carries a seal of the
//! cookie, which a page from elsewhere cannot know.

use std::time::Duration;

use sha2::{Digest, Sha256};
use shiponce_domain::OrderKey;
use shiponce_operations::{Actor, OperationError, Result, Rights, tokens};
use shiponce_postgres::Database;
use subtle::ConstantTimeEq;

use super::{html::links, params::Params, sent_forms::SentForm};
use crate::{
    access::{Authenticator, Bearer, Caller},
    state::AppState,
};

pub(super) const COOKIE: &str = "shiponce_session";
pub(super) const LIFETIME: Duration = Duration::from_secs(8 * 60 * 60);
/// The longest name that a person may give with the admin token.
pub(super) const MAX_NAME_CHARS: usize = 64;

pub(super) struct Session {
    pub app: AppState,
    pub name: String,
    pub csrf: String,
    /// The form whose result this page shows.
    pub done: Option<SentForm>,
    /// The list that the person is on or has come from, to which an action leads back.
    pub back: Option<String>,
    hashes: Hashes,
    caller: Caller,
}

/// What a cookie is stored as, for each kind of token.
struct Hashes {
    admin: Vec<u8>,
    named: Vec<u8>,
}

impl Hashes {
    fn of(authenticator: &Authenticator, cookie: &str) -> Self {
        Self {
            admin: authenticator
                .admin_token
                .seal("session", cookie)
                .into_bytes(),
            named: Sha256::digest(cookie).to_vec(),
        }
    }

    async fn forget(&self, authenticator: &Authenticator) -> Result<()> {
        let query = sqlx::query!(
            "delete from shiponce.sessions where hash = any($1)",
            &self.both()
        );
        query.execute(&authenticator.database).await?;
        Ok(())
    }

    fn both(&self) -> [Vec<u8>; 2] {
        [self.admin.clone(), self.named.clone()]
    }
}

impl Session {
    /// Returns the cookie's value. `claimed_name` counts only for the admin token.
    pub async fn begin(
        authenticator: &Authenticator,
        bearer: Bearer,
        claimed_name: &str,
    ) -> Result<String> {
        let cookie = hex::encode(rand::random::<[u8; 32]>());
        let hashes = Hashes::of(authenticator, &cookie);
        let (hash, name, token_id) = match bearer {
            Bearer::Admin => (hashes.admin, tidy(claimed_name), None),
            Bearer::Named(token) => (hashes.named, token.name, Some(token.id)),
        };
        let query = sqlx::query!(
            "with expired as (delete from shiponce.sessions where expires_at < now())
         insert into shiponce.sessions (hash, token_id, name, expires_at)
         values ($1, $2, $3, now() + make_interval(secs => $4))",
            hash,
            token_id,
            name,
            LIFETIME.as_secs_f64()
        );
        query.execute(&authenticator.database).await?;
        Ok(cookie)
    }

    pub fn new(app: &AppState, cookie: &str, name: String, caller: Caller) -> Self {
        Self {
            app: app.clone(),
            name,
            csrf: app.authenticator.admin_token.seal("csrf", cookie),
            done: None,
            back: None,
            hashes: Hashes::of(&app.authenticator, cookie),
            caller,
        }
    }

    /// The bearer and the name that a cookie stands for, unless its session has ended.
    pub async fn find(
        authenticator: &Authenticator,
        cookie: &str,
    ) -> Result<Option<(Bearer, String)>> {
        let database = &authenticator.database;
        let query = sqlx::query!(
            "select name, token_id from shiponce.sessions where hash = any($1) and expires_at > now()",
            &Hashes::of(authenticator, cookie).both()
        );
        let Some(row) = query.fetch_optional(database).await? else {
            return Ok(None);
        };
        let bearer = match row.token_id {
            Some(id) => tokens::by_id(database, id).await?.map(Bearer::Named),
            None => Some(Bearer::Admin),
        };
        Ok(bearer.map(|bearer| (bearer, row.name)))
    }

    pub async fn end(&self) -> Result<()> {
        self.hashes.forget(&self.app.authenticator).await
    }

    /// Ends the session that a cookie stands for, if there is one.
    pub async fn end_by_cookie(authenticator: &Authenticator, cookie: &str) -> Result<()> {
        Hashes::of(authenticator, cookie)
            .forget(authenticator)
            .await
    }

    /// The address, with the way back to the list.
    pub fn and_back(&self, address: String) -> String {
        match &self.back {
            Some(back) => links::with(&address, "back", back),
            None => address,
        }
    }

    pub fn database(&self) -> &Database {
        &self.caller.database
    }

    pub fn rights(&self) -> &Rights {
        &self.caller.rights
    }

    /// The only tenant that the session may see, if there is one.
    pub fn tenant(&self) -> Option<String> {
        self.rights().narrow(None)
    }

    /// The tenant to filter a list by.
    pub fn tenant_in(&self, params: &Params) -> Option<String> {
        self.rights()
            .narrow(params.typed("tenant").map(str::to_lowercase))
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
    pub fn actor(&self, csrf: &str, note: Option<String>) -> Result<Actor> {
        if bool::from(self.csrf.as_bytes().ct_ne(csrf.as_bytes())) {
            let problem = "The form is from an earlier session. Nothing was done.";
            return Err(OperationError::Forbidden(problem.to_owned()));
        }
        Ok(self.caller.actor(note))
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_tidied() {
        assert_eq!(tidy(" A. Rao;\u{7} "), "A. Rao;");
        assert_eq!(tidy(" "), "operator");
        assert_eq!(tidy(&"é".repeat(99)), "é".repeat(64));
    }
}
