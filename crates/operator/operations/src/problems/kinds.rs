//! The kinds of problem, and the runbook that is made from them.

use serde::Serialize;
use shiponce_postgres::Database;

use super::Severity;
use crate::{OperationError, Result};

#[derive(Debug, Serialize)]
pub struct Kind {
    pub kind: String,
    pub severity: Severity,
    pub title: String,
    /// What it means, what to do and how it ends, in Markdown.
    pub advice: String,
    /// How long it may last before it is listed.
    pub grace_seconds: i32,
}

/// All kinds, or the one that is named.
pub async fn kinds(database: &Database, only: Option<&str>) -> Result<Vec<Kind>> {
    let query = sqlx::query_as!(
        Kind,
        r#"select kind, severity as "severity: Severity", title, advice,
                  extract(epoch from grace)::integer as "grace_seconds!"
           from shiponce.problem_kinds order by kind collate "C""#
    );
    let mut kinds = query.fetch_all(database).await?;
    let Some(only) = only else {
        return Ok(kinds);
    };
    let known: Vec<String> = kinds.iter().map(|kind| kind.kind.clone()).collect();
    kinds.retain(|kind| kind.kind == only);
    if kinds.is_empty() {
        return Err(OperationError::Invalid(format!(
            "{only:?} is not a kind of problem; they are: {}",
            known.join(", ")
        )));
    }
    Ok(kinds)
}

pub(super) async fn require(database: &Database, kind: Option<&str>) -> Result<()> {
    if kind.is_some() {
        kinds(database, kind).await?;
    }
    Ok(())
}

/// An entry for each kind, in Markdown. `docs/problems.md` is this text.
pub fn runbook(kinds: &[Kind]) -> String {
    let entry = |kind: &Kind| {
        let grace = match kind.grace_seconds {
            0 => String::new(),
            seconds @ ..120 => format!(", after {seconds} s"),
            seconds => format!(", after {} minutes", seconds / 60),
        };
        format!(
            "## {}\n\n**{}** ({}{grace}).\n{}\n",
            kind.kind, kind.title, kind.severity, kind.advice
        )
    };
    kinds.iter().map(entry).collect::<Vec<_>>().join("\n")
}
