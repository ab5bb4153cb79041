//! Making, listing and revoking tokens, and finding the one that a request bears.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, DatabaseError, Limits, audit};
use utoipa::ToSchema;

use crate::{Actor, OperationError, Result, Rights, Role, queries::tokens as rows};

/// Lets a scanner for leaked secrets know one.
const PREFIX: &str = "shiponce_";
const RANDOM_BYTES: usize = 32;
const MAX_NAME_CHARS: usize = 64;
const MAX_QUEUE_BYTES: usize = 255;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Token {
    #[serde(skip)]
    pub id: i64,
    pub name: String,
    #[schema(value_type = String)]
    pub role: Role,
    /// Null for every tenant.
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Tenant>,
    pub queue: Option<String>,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
    /// To the minute.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_used_at: Option<Time>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: String,
    /// `checkout`, `consumer`, `read`, `operate` or `admin`.
    #[schema(value_type = String)]
    pub role: Role,
    /// By default its maker's.
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Tenant>,
    /// For a `consumer`, the only queue that it may acknowledge for.
    pub queue: Option<String>,
    /// By default its maker's.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
pub struct CreatedToken {
    /// It is shown this once.
    pub token: String,
    #[serde(flatten)]
    pub about: Token,
}

impl Token {
    fn from_row(row: rows::Token) -> Result<Self> {
        Ok(Self {
            id: row.id,
            name: row.name,
            role: row.role.parse().map_err(DatabaseError::from)?,
            tenant: row
                .tenant
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(DatabaseError::from)?,
            queue: row.queue,
            created_by: row.created_by,
            created_at: row.created_at,
            expires_at: row.expires_at,
            last_used_at: row.last_used_at,
        })
    }

    pub fn rights(&self) -> Rights {
        Rights {
            role: self.role,
            tenant: self.tenant.clone(),
            queue: self.queue.clone(),
            expires_at: self.expires_at,
        }
    }
}

impl NewToken {
    fn check(&self) -> Result<()> {
        let invalid = |problem: &str| Err(OperationError::Invalid(problem.to_owned()));
        let is_plain = |c: char| c.is_alphanumeric() || "-_.@ ".contains(c);
        if self.name.trim().is_empty()
            || self.name.chars().count() > MAX_NAME_CHARS
            || !self.name.chars().all(is_plain)
        {
            return invalid(
                "a token's name must be 1 to 64 letters, digits, spaces and any of - _ . @",
            );
        }
        if self.queue.is_some() && self.role != Role::Consumer {
            return invalid("only a `consumer` token has a queue");
        }
        if self
            .queue
            .as_ref()
            .is_some_and(|queue| !(1..=MAX_QUEUE_BYTES).contains(&queue.len()))
        {
            return invalid("a queue's name must be 1 to 255 bytes");
        }
        if self.expires_at.is_some_and(|at| at <= Utc::now()) {
            return invalid("the token would have expired already");
        }
        Ok(())
    }

    fn within(mut self, maker: &Rights) -> Result<Self> {
        self.tenant = self.tenant.or_else(|| maker.tenant.clone());
        self.expires_at = self.expires_at.or(maker.expires_at);
        let is_elsewhere = self
            .tenant
            .as_ref()
            .is_some_and(|tenant| !maker.reaches(tenant.as_str()));
        let lasts_longer = maker.expires_at.is_some() && self.expires_at > maker.expires_at;
        if is_elsewhere || lasts_longer {
            return Err(OperationError::Forbidden(
                "a token cannot make one for another tenant, or one that outlasts it".to_owned(),
            ));
        }
        Ok(self)
    }
}

pub async fn create(
    database: &Database,
    new: NewToken,
    maker: &Rights,
    actor: &Actor,
) -> Result<CreatedToken> {
    new.check()?;
    let new = new.within(maker)?;
    let token = format!(
        "{PREFIX}{}",
        hex::encode(rand::random::<[u8; RANDOM_BYTES]>())
    );
    let row = rows::NewToken {
        name: &new.name,
        hash: &Sha256::digest(&token),
        role: new.role.into_str(),
        tenant: new.tenant.as_ref().map(Tenant::as_str),
        queue: new.queue.as_deref(),
        created_by: &actor.name,
        expires_at: new.expires_at,
    };
    let taken = || {
        OperationError::Conflict(format!(
            "there is a token called {:?}; revoke it first",
            new.name
        ))
    };
    let mut tx = database.begin(Limits::PATIENT).await?;
    let about = Token::from_row(rows::insert(&mut tx, row).await?.ok_or_else(taken)?)?;
    let target = format!("{} ({})", about.name, about.role);
    audit::record(
        &mut tx,
        actor,
        "tokens.create",
        about.tenant.as_ref(),
        &target,
    )
    .await?;
    tx.commit().await?;
    Ok(CreatedToken { token, about })
}

pub async fn list(database: &Database, tenant: Option<&str>) -> Result<Vec<Token>> {
    rows::list(database, tenant, None)
        .await?
        .into_iter()
        .map(Token::from_row)
        .collect()
}

/// With no tenant: the token of this name that has none, or else the only one of this name.
pub async fn revoke(
    database: &Database,
    tenant: Option<&str>,
    name: &str,
    actor: &Actor,
) -> Result<Token> {
    let mut found = rows::list(database, tenant, Some(name)).await?.into_iter();
    let first = found
        .next()
        .ok_or_else(|| OperationError::NotFound(format!("no token is called {name:?}")))?;
    if first.tenant.is_some() && found.next().is_some() {
        return Err(OperationError::Invalid(format!(
            "several tenants have a token {name:?}; name the tenant"
        )));
    }
    let token = Token::from_row(first)?;
    let mut tx = database.begin(Limits::PATIENT).await?;
    rows::delete(&mut tx, token.id).await?;
    audit::record(&mut tx, actor, "tokens.revoke", token.tenant.as_ref(), name).await?;
    tx.commit().await?;
    Ok(token)
}

/// The token with this text, unless it has expired. A text of another shape costs no query.
pub async fn by_text(database: &Database, text: &str) -> Result<Option<Token>> {
    if text
        .strip_prefix(PREFIX)
        .is_none_or(|digits| digits.len() != 2 * RANDOM_BYTES)
    {
        return Ok(None);
    }
    let found = rows::find(database, Some(&Sha256::digest(text)), None).await?;
    found.map(Token::from_row).transpose()
}

pub async fn by_id(database: &Database, id: i64) -> Result<Option<Token>> {
    rows::find(database, None, Some(id))
        .await?
        .map(Token::from_row)
        .transpose()
}
