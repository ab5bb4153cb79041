//! How many problems there are of each kind.

use serde::Serialize;
use shiponce_postgres::{Database, Limits};
use utoipa::ToSchema;

use super::Severity;
use crate::Result;

/// Counting stops one past this, which keeps `status` and a scrape quick.
pub const MAX_COUNT: i64 = 10_000;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct KindCount {
    pub kind: String,
    pub severity: Severity,
    pub title: String,
    /// 10,001 stands for any higher count. Null if the count could not be taken.
    pub count: Option<i64>,
    /// The count with the problems that are dismissed, or still in their grace.
    #[serde(skip)]
    pub found: Option<i64>,
}

/// Every kind, with the urgent ones first.
#[derive(Clone, Debug)]
pub struct Counts(pub Vec<KindCount>);

pub async fn count(database: &Database, tenant: Option<&str>) -> Result<Counts> {
    let mut tx = database.begin(Limits::PATIENT).await?;
    let query = sqlx::query_as!(
        KindCount,
        r#"select kind as "kind!", severity as "severity!: Severity", title as "title!", listed_count as count,
                  found_count as found
           from shiponce.count_problems($1, $2) order by severity desc, kind"#,
        tenant,
        MAX_COUNT + 1
    );
    let counts = query.fetch_all(&mut tx).await?;
    tx.commit().await?;
    Ok(Counts(counts))
}

impl Counts {
    /// The kinds that have a problem. One that could not be counted is among the problems of the kind `uncounted`.
    pub fn listed(&self) -> impl Iterator<Item = &KindCount> {
        self.0.iter().filter(|kind| kind.count > Some(0))
    }

    pub fn total(&self) -> i64 {
        self.0.iter().filter_map(|kind| kind.count).sum()
    }

    pub fn urgent(&self) -> i64 {
        let urgent = self
            .0
            .iter()
            .filter(|kind| kind.severity == Severity::Urgent);
        urgent.filter_map(|kind| kind.count).sum()
    }

    pub(crate) fn found(&self, kind: &str) -> Option<i64> {
        self.0.iter().find(|count| count.kind == kind)?.found
    }

    /// One sentence, with which `status` and the console open.
    pub fn verdict(&self) -> String {
        let urgent = count_in_words(self.urgent());
        match self.total() {
            0 => "No problems.".to_owned(),
            1 if self.urgent() == 1 => "There is 1 problem, and it is urgent.".to_owned(),
            1 => "There is 1 problem, and it is not urgent.".to_owned(),
            total => format!(
                "There are {} problems, {urgent} of them urgent.",
                count_in_words(total)
            ),
        }
    }
}

pub fn count_in_words(count: i64) -> String {
    if count > MAX_COUNT {
        "over 10,000".to_owned()
    } else {
        count.to_string()
    }
}
