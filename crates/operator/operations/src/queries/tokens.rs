//! Tokens and console sessions. Neither is stored, only its hash.

use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits, Result, Tx};

#[derive(Clone, Debug)]
pub struct Token {
    pub id: i64,
    pub name: String,
    pub role: String,
    pub tenant: Option<String>,
    pub queue: Option<String>,
    pub created_by: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub last_used_at: Option<Time>,
}

pub struct NewToken<'a> {
    pub name: &'a str,
    pub hash: &'a [u8],
    pub role: &'a str,
    pub tenant: Option<&'a str>,
    pub queue: Option<&'a str>,
    pub created_by: &'a str,
    pub expires_at: Option<Time>,
}

/// Absent if the tenant has one of that name.
pub async fn insert(tx: &mut Tx, token: NewToken<'_>) -> Result<Option<Token>> {
    let query = sqlx::query_as!(
        Token,
        "insert into shiponce.tokens (name, hash, role, tenant, queue, created_by, expires_at)
         values ($1, $2, $3, $4, $5, $6, $7) on conflict do nothing
         returning id, name, role, tenant, queue, created_by, created_at, expires_at, last_used_at",
        token.name,
        token.hash,
        token.role,
        token.tenant,
        token.queue,
        token.created_by,
        token.expires_at
    );
    Ok(query.fetch_optional(tx).await?)
}

pub async fn list(
    database: &Database,
    tenant: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Token>> {
    let query = sqlx::query_as!(
        Token,
        "select id, name, role, tenant, queue, created_by, created_at, expires_at, last_used_at from shiponce.tokens
         where ($1::text is null or tenant = $1) and ($2::text is null or name = $2) order by tenant nulls first, name",
        tenant,
        name
    );
    Ok(query.fetch_all(database).await?)
}

/// With its sessions.
pub async fn delete(tx: &mut Tx, id: i64) -> Result<()> {
    sqlx::query!(
        "with ended as (delete from shiponce.sessions where token_id = $1) delete from shiponce.tokens where id = $1",
        id
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The one with this hash or this id, unless it has expired. Its use is noted to the minute.
pub async fn find(
    database: &Database,
    hash: Option<&[u8]>,
    id: Option<i64>,
) -> Result<Option<Token>> {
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
           select id, name, role, tenant, queue, created_by, created_at, expires_at, last_used_at from found"#,
        hash,
        id
    );
    let token = query.fetch_optional(&mut tx).await?;
    tx.commit().await?;
    Ok(token)
}
