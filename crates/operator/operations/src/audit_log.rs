//! The record of what operators have done.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;
use shiponce_domain::{Tenant, Time};
use shiponce_postgres::{Database, audit::Change, columns::column};
use sqlx::types::Json;
use utoipa::ToSchema;

use crate::{Page, Paging, Result, text::amount};

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Action)]
pub struct AuditEntry {
    pub id: i64,
    #[schema(value_type = Option<String>)]
    pub tenant: Option<Tenant>,
    pub action: String,
    pub target: String,
    pub actor: String,
    /// The role that logged in to Postgres. Empty where that was not recorded.
    pub login: String,
    /// The `id` of the token that was used. Null for the admin token, the command line and SQL.
    pub token_id: Option<i64>,
    /// Each has `what`, `from` and `to`. With a `currency`, those two are in its minor units.
    #[schema(value_type = Vec<Object>)]
    pub changes: Json<Vec<Change>>,
    pub note: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

impl AuditEntry {
    /// Each change, such as `price: 500.00 INR → 450.00 INR`.
    pub fn changes_in_words(&self) -> impl Iterator<Item = String> {
        self.changes.iter().map(|change| {
            let word = |value: &Value| match (value, value.as_i64().zip(change.currency.as_ref())) {
                (_, Some((minor, currency))) => amount(minor, currency),
                (Value::Null, None) => "none".to_owned(),
                (Value::String(text), None) => text.clone(),
                (other, None) => other.to_string(),
            };
            format!(
                "{}: {} → {}",
                change.what,
                word(&change.from),
                word(&change.to)
            )
        })
    }

    /// Who acted, and with which token.
    pub fn who(&self) -> String {
        match self.token_id {
            Some(id) => format!("{} (token {id})", self.actor),
            None => self.actor.clone(),
        }
    }
}

/// Every field that is given must match.
#[derive(Clone, Copy, Debug, Default)]
pub struct AuditFilter<'a> {
    pub tenant: Option<&'a str>,
    pub targets: Option<&'a [String]>,
    /// What the action's name begins with.
    pub action: Option<&'a str>,
    /// With or without a prefix such as `console:`.
    pub actor: Option<&'a str>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// Lists the matching entries, newest first.
pub async fn list(
    database: &Database,
    filter: AuditFilter<'_>,
    paging: Paging,
) -> Result<Page<AuditEntry>> {
    let window = paging.window();
    let actions = sqlx::query_as!(
        AuditEntry,
        r#"select id, tenant as "tenant: Tenant", action, target, actor, login, note, at, token_id,
                  changes as "changes: Json<Vec<Change>>"
         from shiponce.operator_actions
         where ($1::text is null or tenant = $1) and ($2::text[] is null or target = any($2))
           and ($3::text is null or starts_with(action, lower($3)))
           and ($4::text is null or lower($4) in (lower(actor), lower(regexp_replace(actor, '^(console|api|sql):', ''))))
           and ($5::timestamptz is null or at >= $5) and ($6::timestamptz is null or at < $6)
           and ($7::bigint is null or id < $7)
         order by id desc limit $8"#,
        filter.tenant,
        filter.targets,
        filter.action,
        filter.actor,
        filter.since,
        filter.until,
        window.past,
        window.limit
    );
    Ok(paging.page(actions.fetch_all(database).await?, |entry| entry.id))
}

/// The last thing that was done to an order, a message, or an event as `gateway:id`.
pub async fn last_on(
    database: &Database,
    tenant: &Tenant,
    target: String,
) -> Result<Option<AuditEntry>> {
    let filter = AuditFilter {
        tenant: Some(tenant.as_str()),
        targets: Some(&[target]),
        ..AuditFilter::default()
    };
    Ok(list(database, filter, Paging::default())
        .await?
        .items
        .into_iter()
        .next())
}

/// The order's price in words, by the id of each entry that is about an order.
pub async fn amounts(database: &Database, entries: &[AuditEntry]) -> Result<HashMap<i64, String>> {
    let query = sqlx::query!(
        "select a.id, o.amount_minor, o.currency
         from shiponce.operator_actions a join shiponce.orders o on o.reference = a.target and o.tenant = a.tenant
         where a.id = any($1) and starts_with(a.action, 'orders.')",
        &column(entries, |entry| entry.id)
    );
    let rows = query.fetch_all(database).await?;
    Ok(rows
        .iter()
        .map(|row| (row.id, amount(row.amount_minor, &row.currency)))
        .collect())
}
