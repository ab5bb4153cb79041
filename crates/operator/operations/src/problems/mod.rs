//! The one list of what needs a person. Each kind is defined in `migrations/functions/problems`.

mod counts;
mod dismiss;
mod kinds;
mod news;
pub mod notify;

use serde::{Deserialize, Serialize};
use shiponce_domain::Time;
use shiponce_postgres::{Database, Limits};
use utoipa::{IntoParams, ToSchema};

pub use self::{
    counts::{Counts, KindCount, MAX_COUNT, count, count_in_words},
    dismiss::dismiss,
    kinds::{Kind, kinds, runbook},
};
use crate::{Page, Paging, Result, orders::timeline::Timeline};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    ToSchema
)]
#[derive(strum::Display, strum::IntoStaticStr, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Severity {
    Urgent,
    Routine,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ListedProblem)]
pub struct Problem {
    pub kind: String,
    pub severity: Severity,
    /// Null for a problem of the whole installation.
    pub tenant: Option<String>,
    /// What it is about. With the kind and the tenant, this identifies the problem.
    pub subject: String,
    #[schema(value_type = String, format = DateTime)]
    pub since: Time,
    pub summary: String,
    /// A command to paste.
    pub remedy: String,
    /// The order that it is about, if there is one.
    pub reference: Option<String>,
    pub payment_id: Option<String>,
    pub message_id: Option<String>,
    pub receipt_id: Option<i64>,
    pub queue: Option<String>,
}

/// Every field that is given must match.
#[derive(Clone, Debug, Default, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ProblemFilter {
    /// A tenant is also shown the problems that every tenant suffers from, such as a relay that is down.
    pub tenant: Option<String>,
    pub kind: Option<String>,
    pub subject: Option<String>,
}

/// The problems that name an order, or one of its payments or messages. It looks at the oldest thousand of each kind.
pub async fn of_order(database: &Database, timeline: &Timeline) -> Result<Vec<Problem>> {
    let query = sqlx::query_as!(
        Problem,
        r#"select kind as "kind!", severity as "severity!: Severity", tenant, subject as "subject!", since as "since!",
                  summary as "summary!", remedy as "remedy!", reference, payment_id, message_id, receipt_id, queue
           from shiponce.list_problems($1, null, null, 1000)
           where reference = $2 or reference is null and (payment_id = any($3) or message_id = any($4)) order by since"#,
        timeline.order.tenant.as_str(),
        timeline.order.reference.as_str(),
        &Vec::from_iter(
            timeline
                .payments
                .iter()
                .map(|payment| payment.payment_id.to_string())
        ),
        &Vec::from_iter(
            timeline
                .messages()
                .map(|message| message.dedupe_key.clone())
        )
    );
    Ok(query.fetch_all(database).await?)
}

/// Lists the matching problems, oldest first. An unknown kind is an error, and never an empty list.
pub async fn list(
    database: &Database,
    filter: &ProblemFilter,
    paging: Paging,
) -> Result<Page<Problem>> {
    kinds::require(database, filter.kind.as_deref()).await?;
    let mut tx = database.begin(Limits::PATIENT).await?;
    // The running maximum keeps each kind in its own order, so that pages neither repeat nor skip.
    let query = sqlx::query_as!(
        Problem,
        r#"select kind as "kind!", severity as "severity!: Severity", tenant, subject as "subject!", since as "since!",
                  summary as "summary!", remedy as "remedy!", reference, payment_id, message_id, receipt_id, queue
           from shiponce.list_problems($1, $2, $3, $4::bigint + $5::bigint) with ordinality
           order by max(since) over (partition by kind order by ordinality), ordinality offset $4 limit $5"#,
        filter.tenant,
        filter.kind,
        filter.subject,
        paging.skip(),
        paging.window().limit
    );
    let problems = query.fetch_all(&mut tx).await?;
    tx.commit().await?;
    Ok(paging.page_by_count(problems))
}
