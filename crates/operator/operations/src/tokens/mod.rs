//! Making, listing and revoking tokens, and finding the one that a request bears.
//!
//! Only the hash of a token is stored.

pub(crate) mod rights;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{
    Database, Limits, Tx,
    audit::{self, Change},
};
use utoipa::ToSchema;

use crate::{Actor, OperationError, Result, Rights, Role};

/// Lets a scanner for leaked secrets know one.
const PREFIX: &str = "shiponce_";
const RANDOM_BYTES: usize = 32;
const MAX_NAME_CHARS: usize = 64;
const MAX_QUEUE_BYTES: usize = 255;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Token {
    /// The record of actions names it by this. No other token ever has it.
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
    let query = sqlx::query_as!(
        Token,
        r#"insert into shiponce.tokens (name, hash, role, tenant, queue, created_by, expires_at)
         values ($1, $2, $3, $4, $5, $6, $7) on conflict do nothing
         returning id, name, role as "role: Role", tenant as "tenant: Tenant", queue, created_by,
                  created_at, expires_at, last_used_at"#,
        new.name,
        &Sha256::digest(&token)[..],
        new.role.into_str(),
        new.tenant.as_ref().map(Tenant::as_str),
        new.queue,
        actor.name,
        new.expires_at
    );
    let taken = || {
        OperationError::Conflict(format!(
            "there is a token called {:?}; revoke it first",
            new.name
        ))
    };
    let mut tx = database.begin(Limits::PATIENT).await?;
    let about = query.fetch_optional(&mut tx).await?.ok_or_else(taken)?;
    let target = format!("{} ({})", about.name, about.role);
    let made = [Change::new(
        format!("token {}", about.id),
        (),
        about.role.into_str(),
    )];
    audit::record_changes(
        &mut tx,
        actor,
        "tokens.create",
        about.tenant.as_ref(),
        &target,
        &made,
    )
    .await?;
    tx.commit().await?;
    Ok(CreatedToken { token, about })
}

pub async fn list(database: &Database, tenant: Option<&str>) -> Result<Vec<Token>> {
    by_name(database, tenant, None).await
}

/// Revokes a token by name. With no tenant given, that is the token of this name that has none, or else
/// the only one of this name.
pub async fn revoke(
    database: &Database,
    tenant: Option<&str>,
    name: &str,
    actor: &Actor,
) -> Result<Token> {
    let mut found = by_name(database, tenant, Some(name)).await?.into_iter();
    let token = found
        .next()
        .ok_or_else(|| OperationError::NotFound(format!("no token is called {name:?}")))?;
    if token.tenant.is_some() && found.next().is_some() {
        return Err(OperationError::Invalid(format!(
            "several tenants have a token {name:?}; name the tenant"
        )));
    }

    let mut tx = database.begin(Limits::PATIENT).await?;
    delete(&mut tx, token.id).await?;
    let gone = [Change::new(
        format!("token {}", token.id),
        token.role.into_str(),
        (),
    )];
    audit::record_changes(
        &mut tx,
        actor,
        "tokens.revoke",
        token.tenant.as_ref(),
        name,
        &gone,
    )
    .await?;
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
    find(database, Some(&Sha256::digest(text)), None).await
}

pub async fn by_id(database: &Database, id: i64) -> Result<Option<Token>> {
    find(database, None, Some(id)).await
}

async fn by_name(
    database: &Database,
    tenant: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Token>> {
    let query = sqlx::query_as!(
        Token,
        r#"select id, name, role as "role: Role", tenant as "tenant: Tenant", queue, created_by,
                  created_at, expires_at, last_used_at from shiponce.tokens
         where ($1::text is null or tenant = $1) and ($2::text is null or name = $2) order by tenant nulls first, name"#,
        tenant,
        name
    );
    Ok(query.fetch_all(database).await?)
}

/// Deletes a token with its sessions.
async fn delete(tx: &mut Tx, id: i64) -> Result<()> {
    sqlx::query!(
        "with ended as (delete from shiponce.sessions where token_id = $1) delete from shiponce.tokens where id = $1",
        id
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Finds the token with this hash or this id, unless it has expired. Its use is noted to the minute.
async fn find(database: &Database, hash: Option<&[u8]>, id: Option<i64>) -> Result<Option<Token>> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_as!(
        Token,
        r#"with found as (
               select * from shiponce.tokens where (hash = $1 or id = $2) and coalesce(expires_at > now(), true)
           ), used as (
               update shiponce.tokens set last_used_at = now() where id = (
                   select id from shiponce.tokens
                   where id = (select id from found) and coalesce(last_used_at < now() - interval '1 minute', true)
                   for no key update skip locked)
           )
           select id, name, role as "role: Role", tenant as "tenant: Tenant", queue, created_by,
                  created_at, expires_at, last_used_at from found"#,
        hash,
        id
    );
    let token = query.fetch_optional(&mut tx).await?;
    tx.commit().await?;
    Ok(token)
}
