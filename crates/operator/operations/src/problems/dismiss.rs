//! Taking problems off the list, on a person's word.
//!
//! A dismissal changes nothing else, and lasts until something new happens to the problem's subject.

use shiponce_postgres::{Database, Limits};

use super::{ProblemFilter, kinds};
use crate::{Actor, Changed, OperationError, Result};

const AT_ONCE: i64 = 10_000;

/// Dismisses the problems that match. One tenant cannot dismiss a problem that it shares with the others.
pub async fn dismiss(
    database: &Database,
    filter: &ProblemFilter,
    actor: &Actor,
) -> Result<Changed> {
    let invalid = |problem: &str| Err(OperationError::Invalid(problem.to_owned()));
    if actor
        .note
        .as_deref()
        .is_none_or(|note| note.trim().is_empty())
    {
        return invalid("a dismissal needs a note that says why");
    }
    if filter.kind.is_none() && filter.subject.is_none() {
        return invalid("name a subject or a kind; dismiss does not take everything");
    }
    kinds::require(database, filter.kind.as_deref()).await?;

    let mut changed = 0;
    loop {
        let dismissed = dismiss_some(database, filter, actor).await?;
        changed += dismissed;
        if dismissed < AT_ONCE.unsigned_abs() {
            break;
        }
    }
    if changed == 0 && filter.subject.is_some() {
        return Err(OperationError::NotFound(
            "no problem that can be dismissed has that subject".to_owned(),
        ));
    }
    Ok(Changed::new(changed, false))
}

async fn dismiss_some(database: &Database, filter: &ProblemFilter, actor: &Actor) -> Result<u64> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let query = sqlx::query!(
        "with dismissed as (
             insert into shiponce.problem_dismissals (kind, subject, tenant, news_at)
             select kind, subject, coalesce(tenant, ''), max(news_at) from shiponce.list_problems($1, $2, $3, $4)
             where kind <> 'uncounted' and ($1 is null or tenant = $1) group by 1, 2, 3
             on conflict (kind, subject, tenant) do update set news_at = excluded.news_at
             returning kind, subject, tenant
         )
         insert into shiponce.operator_actions (login, tenant, action, target, actor, note)
         select session_user, nullif(tenant, ''), 'problems.dismiss', subject, $5, kind || ': ' || $6 from dismissed",
        filter.tenant,
        filter.kind,
        filter.subject,
        AT_ONCE,
        actor.name,
        actor.note
    );
    let dismissed = query.execute(&mut tx).await?.rows_affected();
    tx.commit().await?;
    Ok(dismissed)
}
