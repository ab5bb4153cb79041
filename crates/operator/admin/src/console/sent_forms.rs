//! The console's forms that have been sent in the last day.

use shiponce_domain::Time;
use shiponce_postgres::{Database, Result};

#[derive(Clone, Debug)]
pub struct SentForm {
    pub actor: String,
    pub at: Time,
    pub is_repeated: bool,
    /// Absent, like `location`, while it is being done.
    pub outcome: Option<String>,
    pub is_trouble: bool,
    pub location: Option<String>,
}

/// The form is the caller's to carry out unless it `is_repeated`.
pub async fn claim(database: &Database, key: &str, actor: &str) -> Result<SentForm> {
    let query = sqlx::query_as!(
        SentForm,
        "with old as (delete from shiponce.sent_forms where at < now() - interval '1 day' and key <> $1)
         insert into shiponce.sent_forms (key, actor) values ($1, $2)
         on conflict (key) do update set is_repeated = true
         returning actor, at, is_repeated, outcome, is_trouble, location",
        key,
        actor
    );
    Ok(query.fetch_one(database).await?)
}

pub async fn finish(
    database: &Database,
    key: &str,
    outcome: &str,
    is_trouble: bool,
    location: &str,
) -> Result<()> {
    let query = sqlx::query!(
        "update shiponce.sent_forms set outcome = $2, location = $3, is_trouble = $4 where key = $1",
        key,
        outcome,
        location,
        is_trouble
    );
    query.execute(database).await?;
    Ok(())
}

/// Forgets a form that was not carried out, so that it may be sent again.
pub async fn release(database: &Database, key: &str) -> Result<()> {
    let query = sqlx::query!("delete from shiponce.sent_forms where key = $1", key);
    query.execute(database).await?;
    Ok(())
}

pub async fn get(database: &Database, key: &str) -> Result<Option<SentForm>> {
    let query = sqlx::query_as!(
        SentForm,
        "select actor, at, is_repeated, outcome, is_trouble, location from shiponce.sent_forms where key = $1",
        key
    );
    Ok(query.fetch_optional(database).await?)
}
