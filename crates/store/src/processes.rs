//! Which processes are running, and which endpoints their settings files hold.

use crate::{Database, Limits, Result, Tx};

/// Returns false if the process was not known, so that its endpoints must be given again.
pub async fn note(
    database: &Database,
    id: &str,
    kind: &str,
    file_endpoints: Option<&[String]>,
) -> Result<bool> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"select shiponce.note_process($1, $2, $3) as "was_known!""#,
        id,
        kind,
        file_endpoints
    );
    let was_known = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(was_known)
}

/// Those in the file of any process that has been seen of late.
pub async fn file_endpoints(tx: &mut Tx) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select distinct unnest(file_endpoints) as "name!" from shiponce.processes
           where seen_at > now() - interval '30 seconds'"#
    );
    Ok(query.fetch_all(tx).await?)
}
