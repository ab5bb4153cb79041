//! What each of a tenant's gateways has said about an order, or why it has not been asked.

use serde::Serialize;
use shiponce_domain::{OrderKey, Time};
use shiponce_postgres::Database;
use utoipa::ToSchema;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnswerState {
    Answered,
    Failed,
    /// The question has been put, and no answer has come yet.
    Waiting,
    NotAsked,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct GatewayAnswer {
    pub endpoint: String,
    pub state: AnswerState,
    /// The answer, the failure, or why it was not asked, in words.
    pub detail: String,
    /// It is older than the call if the order was asked about a moment ago.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub answered_at: Option<Time>,
}

pub(super) async fn load(database: &Database, order: &OrderKey) -> Result<Vec<GatewayAnswer>> {
    let rows = sqlx::query!(
        r#"select e.name, coalesce(e.settings ? 'api', false) as "has_api!", c.endpoint is not null and exists (
                      select from shiponce.processes where kind = 'reconciler' and seen_at > now() - interval '45 seconds'
                  ) as "has_reconciler!",
                  q.is_urgent as "is_urgent?", a.answered_at as "answered_at?", a.found_count as "found_count?", a.failure
           from shiponce.endpoints e
           left join shiponce.reconciliations c on (c.tenant, c.endpoint) = (e.tenant, e.name)
           left join shiponce.questions q on (q.reference, q.tenant, q.endpoint) = ($2, e.tenant, e.name)
           left join shiponce.answers a on (a.reference, a.tenant, a.endpoint) = ($2, e.tenant, e.name)
           where e.tenant = $1 and e.tenant || '/' || e.name in (select * from shiponce.present_endpoints())
           order by e.name"#,
        order.tenant.as_str(),
        order.reference.as_str()
    );
    let mut answers = Vec::new();
    for row in rows.fetch_all(database).await? {
        let is_waiting = row.is_urgent == Some(true);
        let (state, detail) = match (row.found_count, row.failure) {
            _ if !row.has_api => (
                AnswerState::NotAsked,
                "was not asked, because it has no `api`".to_owned(),
            ),
            (Some(_), Some(failure)) if !is_waiting => {
                (AnswerState::Failed, format!("failed: {failure}"))
            }
            (Some(0), None) if !is_waiting => (
                AnswerState::Answered,
                "answered, and has nothing new".to_owned(),
            ),
            (Some(count), None) if !is_waiting => (
                AnswerState::Answered,
                format!("answered, and had news of {count} of its payments"),
            ),
            _ if !row.has_reconciler => (
                AnswerState::NotAsked,
                "was not asked, because no reconciler is running for it".to_owned(),
            ),
            _ if is_waiting => (AnswerState::Waiting, "has not answered yet".to_owned()),
            _ => (
                AnswerState::NotAsked,
                "was not asked again so soon".to_owned(),
            ),
        };
        let has_answer = matches!(state, AnswerState::Answered | AnswerState::Failed);
        answers.push(GatewayAnswer {
            endpoint: row.name,
            state,
            detail,
            answered_at: row.answered_at.filter(|_| has_answer),
        });
    }
    Ok(answers)
}
