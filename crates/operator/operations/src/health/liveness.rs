//! Whether each kind of process is running, and each endpoint is being heard from.

use shiponce_domain::Time;
use shiponce_postgres::Database;

use crate::{Page, Paging, Result};

/// All processes of one kind.
pub struct Processes {
    pub kind: String,
    /// How many have been seen in the time of three heartbeats.
    pub running: i64,
    pub last_seen_at: Time,
}

pub struct EndpointActivity {
    pub tenant: String,
    pub name: String,
    pub last_webhook_at: Option<Time>,
    /// Requests that failed verification, at the receivers that have had one in the last day.
    pub refused: i64,
    pub last_refused_at: Option<Time>,
    pub last_cause: Option<String>,
    /// Several signed requests have failed, and none has passed since the last.
    pub is_refusing: bool,
    /// A reconciler asks its gateway.
    pub is_asked: bool,
    pub read_until: Option<Time>,
    /// Why the reconciler's last pass failed.
    pub last_error: Option<String>,
}

/// A kind of process that has never run is absent.
pub async fn processes(database: &Database) -> Result<Vec<Processes>> {
    let query = sqlx::query_as!(
        Processes,
        r#"select kind, count(*) filter (where seen_at > now() - interval '15 seconds') as "running!",
                  max(seen_at) as "last_seen_at!"
           from shiponce.processes group by kind"#
    );
    Ok(query.fetch_all(database).await?)
}

/// Lists the endpoints, with those in trouble first. With every receiver stopped, the last one's file
/// still counts.
pub async fn endpoints(
    database: &Database,
    tenant: Option<&str>,
    paging: Paging,
) -> Result<Page<EndpointActivity>> {
    let query = sqlx::query_as!(
        EndpointActivity,
        r#"with refusals as (
               select key as full_name, sum(count)::bigint as count, max(last_at) as last_at,
                      (array_agg(last_cause order by last_at desc))[1] as last_cause,
                      sum(signed_count) as signed_count, max(last_signed_at) as last_signed_at
               from shiponce.processes p, jsonb_each(p.refusals), jsonb_to_record(value) r(
                   count bigint, last_at timestamptz, last_cause text, signed_count bigint, last_signed_at timestamptz)
               where last_at > now() - interval '1 day' group by key
           )
           select e.tenant, e.name, e.last_webhook_at, coalesce(r.count, 0) as "refused!",
                  r.last_at as "last_refused_at?", r.last_cause as "last_cause?",
                  (r.signed_count > 1 and r.last_signed_at > coalesce(e.last_webhook_at, '-infinity')) is true
                      as "is_refusing!",
                  c.tenant is not null as "is_asked!", c.read_until as "read_until?", c.last_error as "last_error?"
           from shiponce.endpoints e
           join shiponce.present_endpoints() present on present.full_name = e.tenant || '/' || e.name
           left join refusals r using (full_name)
           left join shiponce.reconciliations c on c.tenant = e.tenant and c.endpoint = e.name
           where $1::text is null or e.tenant = $1
           order by "is_refusing!" desc, c.last_error is null, e.tenant, e.name offset $2 limit $3"#,
        tenant,
        paging.skip(),
        paging.window().limit
    );
    Ok(paging.page_by_count(query.fetch_all(database).await?))
}
