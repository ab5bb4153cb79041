//! Finding the bearer of a token.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use shiponce_operations::{
    Result, Rights,
    tokens::{self, Token},
};
use shiponce_postgres::Database;
use tokio::time::{Instant, sleep};

use super::admin_token::AdminToken;

/// How long a token is taken without asking Postgres again, and so how late a revocation can be.
const REMEMBERED_FOR: Duration = Duration::from_secs(1);
/// Only the wrong guess waits, so guessing cannot lock anyone out.
const PAUSE_AFTER_WRONG_TOKEN: Duration = Duration::from_millis(500);
const CONNECTIONS: usize = 2;

pub(crate) struct Authenticator {
    pub admin_token: AdminToken,
    /// The connections for tokens and sessions alone.
    pub database: Database,

    /// The tokens seen lately, by their digests, with when Postgres was asked about each.
    recent: Mutex<HashMap<[u8; 32], (Token, Instant)>>,
}

#[derive(Clone)]
pub(crate) enum Bearer {
    Admin,
    Named(Token),
}

impl Bearer {
    pub fn rights(&self) -> Rights {
        match self {
            Self::Admin => Rights::ALL,
            Self::Named(token) => token.rights(),
        }
    }
}

impl Authenticator {
    pub fn new(database: &Database, admin_token: &SecretString) -> Self {
        Self {
            admin_token: AdminToken::new(admin_token),
            database: database.sibling(CONNECTIONS),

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
}
