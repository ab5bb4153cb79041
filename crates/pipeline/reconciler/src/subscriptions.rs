//! Which of an endpoint's subscriptions to ask about. A link is what ties each to its order.

use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, Limits, Result};

const PAGE: i64 = 500;

/// The ids that an endpoint's subscriptions can have, as a range that an index can read.
pub(crate) struct IdRange {
    pub prefix: &'static str,
    pub before: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Which {
    /// Those whose state is unknown, in doubt or overdue.
    Unclear,
    NotEnded,
}

impl IdRange {
    /// `None` if the endpoint reads no subscriptions.
    pub fn of(endpoint: &Endpoint) -> Option<Self> {
        let prefix = endpoint.kind.gateway().api?.subscription_prefix?;
        // Some collations pass over punctuation, so the last letter is raised: `sub_` ends at `suc`.
        let mut before = prefix.trim_end_matches(['_', '-']).to_owned();
        let last = before.pop()?;
        before.extend(char::from_u32(u32::from(last) + 1));
        endpoint
            .reads_subscriptions()
            .then_some(Self { prefix, before })
    }
}

/// The next ids after `after`, in order.
pub(crate) async fn page(
    database: &Database,
    endpoint: &Endpoint,
    which: Which,
    after: Option<&str>,
) -> Result<Vec<String>> {
    let Some(range) = IdRange::of(endpoint) else {
        return Ok(Vec::new());
    };
    let query = sqlx::query_scalar!(
        "select gateway_ref from shiponce.links l
         where gateway_ref > $4 and gateway_ref < $5 and starts_with(gateway_ref, $3) and tenant = $1 and gateway = $2
           and case when $6 then shiponce.needs_asking(reference, tenant, gateway, gateway_ref)
                    else not exists (select from shiponce.subscriptions s
                                     where (s.reference, s.tenant, s.gateway, s.subscription_id, s.state) =
                                           (l.reference, $1, $2, l.gateway_ref, 'ended')) end
         order by gateway_ref limit $7",
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        range.prefix,
        after.unwrap_or(range.prefix),
        range.before,
        which == Which::Unclear,
        PAGE
    );
    let database = database.with_limits(Limits::PATIENT);
    Ok(query.fetch_all(&database).await?)
}

/// Has each order looked up that has an unclear subscription.
pub(crate) async fn enrol_unclear(database: &Database, endpoint: &Endpoint) -> Result<()> {
    let Some(range) = IdRange::of(endpoint) else {
        return Ok(());
    };
    sqlx::query!(
        "insert into shiponce.questions as q (tenant, endpoint, reference)
         select distinct $1, $3::text, reference from shiponce.links
         where gateway_ref > $4 and gateway_ref < $5 and starts_with(gateway_ref, $4) and tenant = $1 and gateway = $2
           and shiponce.needs_asking(reference, tenant, gateway, gateway_ref)
         order by reference on conflict do nothing",
        endpoint.tenant.as_str(),
        endpoint.gateway.as_str(),
        endpoint.name.as_str(),
        range.prefix,
        range.before
    )
    .execute(&database.with_limits(Limits::PATIENT))
    .await?;
    Ok(())
}
