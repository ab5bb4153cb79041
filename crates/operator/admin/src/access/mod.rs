//! Who is calling, and whether they may.
//!
//! [`Gate::identify`] finds a token's bearer. [`Gate::admit`] holds them to the route's policy and to
//! the tenant and queue in its path, and only it makes a [`Caller`]. A tenant anywhere else in a request
//! goes through the caller's [`Rights`].

mod admin_token;
mod lanes;
pub(crate) mod policy;

use std::{collections::HashMap, time::Duration};

use axum::{
    extract::{FromRequestParts, MatchedPath, RawPathParams},
    http::{StatusCode, request::Parts},
};
use parking_lot::Mutex;
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use shiponce_operations::{
    Actor, Result, Rights,
    tokens::{self, Token},
};
use shiponce_postgres::Database;
use tokio::time::{Instant, sleep};

use self::{
    admin_token::AdminToken,
    lanes::{Lane, Lanes},
};

/// How long a token is taken without asking Postgres again, and so how late a revocation can be.
const REMEMBERED_FOR: Duration = Duration::from_secs(1);
/// Only the wrong guess waits, so guessing cannot lock anyone out.
const PAUSE_AFTER_WRONG_TOKEN: Duration = Duration::from_millis(500);
const CONNECTIONS: usize = 2;

pub(crate) struct Gate {
    pub admin_token: AdminToken,
    /// For tokens and sessions alone.
    pub database: Database,
    lanes: Lanes,
    /// By their digests, with when they were asked about.
    recent: Mutex<HashMap<[u8; 32], (Token, Instant)>>,
}

pub(crate) enum Bearer {
    Admin,
    Named(Token),
}

#[derive(Clone)]
pub(crate) struct Caller {
    /// For the record of actions.
    name: String,
    pub rights: Rights,
    pub database: Database,
    lanes: Lanes,
}

pub(crate) struct Denial {
    pub status: StatusCode,
    pub problem: String,
}

impl Bearer {
    pub fn rights(&self) -> Rights {
        match self {
            Self::Admin => Rights::ALL,
            Self::Named(token) => token.rights(),
        }
    }
}

impl Gate {
    pub fn new(database: &Database, admin_token: &SecretString) -> Self {
        Self {
            admin_token: AdminToken::new(admin_token),
            database: database.sibling(CONNECTIONS),
            lanes: Lanes::new(database),
            recent: Mutex::default(),
        }
    }

    pub async fn identify(&self, offered: &str) -> Result<Option<Bearer>> {
        if self.admin_token.is(offered) {
            return Ok(Some(Bearer::Admin));
        }
        let digest = Sha256::digest(offered).into();
        let is_fresh = |asked_at: &Instant| asked_at.elapsed() < REMEMBERED_FOR;
        let remembered = self.recent.lock().get(&digest).cloned();
        if let Some((token, asked_at)) = remembered
            && is_fresh(&asked_at)
        {
            return Ok(Some(Bearer::Named(token)));
        }
        let asked_at = Instant::now();
        let Some(token) = tokens::by_text(&self.database, offered).await? else {
            sleep(PAUSE_AFTER_WRONG_TOKEN).await;
            return Ok(None);
        };
        let mut recent = self.recent.lock();
        recent.retain(|_, (_, asked_at)| is_fresh(asked_at));
        recent.insert(digest, (token.clone(), asked_at));
        Ok(Some(Bearer::Named(token)))
    }

    /// `claimed_name` counts only for the admin token, which has no name of its own.
    pub async fn admit(
        &self,
        head: &mut Parts,
        bearer: Bearer,
        claimed_name: String,
    ) -> std::result::Result<Caller, Denial> {
        let rights = bearer.rights();
        let Some(route) = head.extensions.get::<MatchedPath>() else {
            return Err(Denial::new(
                StatusCode::NOT_FOUND,
                "no such route; see /v1/openapi.json",
            ));
        };
        let Some(policy) = policy::of(&head.method, route.as_str()) else {
            return Err(Denial::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route takes no such method",
            ));
        };
        if !policy.roles.contains(&rights.role) {
            return Err(Denial::new(
                StatusCode::FORBIDDEN,
                format!("the role `{}` may not do this", rights.role),
            ));
        }
        let parameters = RawPathParams::from_request_parts(head, &()).await;
        for (name, value) in
            &parameters.map_err(|error| Denial::new(StatusCode::BAD_REQUEST, error.body_text()))?
        {
            if name == "tenant" && !rights.reaches(value) {
                return Err(Denial::new(
                    StatusCode::NOT_FOUND,
                    "this token has no such tenant",
                ));
            }
            if name == "queue" && rights.queue.as_ref().is_some_and(|own| own != value) {
                return Err(Denial::new(
                    StatusCode::FORBIDDEN,
                    "this token is for another queue",
                ));
            }
        }
        Ok(Caller {
            name: match bearer {
                Bearer::Admin => claimed_name,
                Bearer::Named(token) => token.name,
            },
            rights,
            database: self.lanes.of(policy.lane),
            lanes: self.lanes.clone(),
        })
    }
}

impl Denial {
    pub fn new(status: StatusCode, problem: impl Into<String>) -> Self {
        Self {
            status,
            problem: problem.into(),
        }
    }
}

impl Caller {
    pub fn noting(&self, note: Option<String>) -> Actor {
        Actor {
            name: self.name.clone(),
            note,
        }
    }

    /// For a call of one transaction that may meet a lock.
    pub async fn in_turns<T, Call>(&self, call: impl Fn(Database) -> Call) -> Result<T>
    where
        Call: Future<Output = Result<T>>,
    {
        self.lanes.in_turns(call).await
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = StatusCode;

    async fn from_request_parts(head: &mut Parts, _: &S) -> std::result::Result<Self, StatusCode> {
        head.extensions.get().cloned().ok_or(StatusCode::FORBIDDEN)
    }
}
