//! A lookup asks a gateway about one order: one that is open, or has a pending refund or an unclear plan.
//!
//! An urgent lookup is one that a buyer or an operator is waiting on. Lookups are rows of
//! `shiponce.questions`, and are leased as passes are.

use std::time::Duration;

use chrono::Utc;
use futures_util::future::join_all;
use shiponce_domain::{Reference, Time};
use shiponce_gateways::Endpoint;
use shiponce_ingest::Ingest;
use shiponce_postgres::{Database, DatabaseError};

use crate::{account::Account, error::Result, inquiry::Inquiry, recorder::Options, schedule};

/// A lookup that takes longer may be made twice.
const LEASE: Duration = Duration::from_secs(30);
const AT_ONCE: i64 = 8;
const URGENT_AT_ONCE: i64 = 16;

struct Lookup {
    reference: Reference,
    times_asked: i32,
}

/// Makes one batch of the account's lookups that are due.
pub async fn run(ingest: &Ingest, account: &Account, is_urgent: bool) -> Result<()> {
    let limit = if is_urgent { URGENT_AT_ONCE } else { AT_ONCE };
    let due = lease(
        ingest.database(),
        &account.endpoint,
        is_urgent,
        limit,
        LEASE,
    )
    .await?;
    let answers = due
        .iter()
        .map(|lookup| run_one(ingest, account, lookup, is_urgent));
    let mut unfound = Vec::new();
    let mut result = Ok(());
    for answer in join_all(answers).await {
        match answer {
            Ok(registered_at) => unfound.extend(registered_at),
            Err(error) => result = Err(error),
        }
    }
    // One look at the latest payments serves every buyer whose order could not be looked up.
    if is_urgent && let Some(registered_at) = unfound.into_iter().min() {
        let mut inquiry = Inquiry::new(ingest, account, Options::default())
            .await?
            .urgent();
        let window = schedule::just_now(registered_at, Utc::now());
        result = inquiry.read(window, |_| ()).await.and(result);
        inquiry.log_findings();
    }
    result
}

/// Returns when the order was registered, if only a list can show its payment.
async fn run_one(
    ingest: &Ingest,
    account: &Account,
    lookup: &Lookup,
    is_urgent: bool,
) -> Result<Option<Time>> {
    let reference = &lookup.reference;
    let lists_changes = account.spec.lists_changes;
    let mut inquiry = Inquiry::new(ingest, account, Options::default()).await?;
    if is_urgent {
        inquiry = inquiry.urgent();
    }
    let mut result: Result<Option<Time>> = Ok(None);
    if let Some(hints) = inquiry.hints(reference).await? {
        if is_urgent || hints.has_pending_refund || (hints.is_open && !lists_changes) {
            let is_conclusive = inquiry.look_up(reference, &hints).await;
            result =
                is_conclusive.map(|is_conclusive| (!is_conclusive).then_some(hints.registered_at));
        } else if hints.has_unclear_plan {
            result = inquiry
                .look_up_subscriptions(&hints.subscription_ids)
                .await
                .map(|()| None);
        }
        inquiry.log_findings();
    }

    let every = account.every;
    let again_in = inquiry.hints(reference).await?.and_then(|hints| {
        schedule::next_lookup_in(&hints, lists_changes, every, lookup.times_asked, Utc::now())
    });
    // A lookup that is lost to a gateway's outage does not widen the wait for the next.
    let is_spent = match &result {
        Ok(_) => true,
        Err(error) => error.may_concern_one_payment(),
    };
    let next = NextStep {
        was_urgent: is_urgent,
        again_in: if is_spent { again_in } else { Some(every) },
        times_asked: lookup.times_asked + i32::from(is_spent && !is_urgent),
    };
    finish(ingest.database(), &account.endpoint, reference, next).await?;
    result
}

/// Adds the orders with a pending refund, and the open ones that were registered since `open_since`.
pub async fn enrol(
    database: &Database,
    endpoint: &Endpoint,
    open_since: Option<Time>,
) -> Result<(), DatabaseError> {
    sqlx::query!(
        "insert into shiponce.questions (tenant, endpoint, reference)
         select $1, $2, reference from (
             select reference from shiponce.orders
             where created_at >= $4 and tenant = $1
               and status in ('payment_pending', 'authorized', 'partially_paid', 'cancelled')
             union
             select p.reference from shiponce.refunds r join shiponce.payments p using (payment_id, gateway, tenant)
             where r.status = 'pending' and r.tenant = $1 and r.gateway = $3 and p.reference is not null) wanted
         order by reference on conflict do nothing",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        endpoint.gateway.as_str(),
        open_since
    )
    .execute(database)
    .await?;
    Ok(())
}

async fn lease(
    database: &Database,
    endpoint: &Endpoint,
    is_urgent: bool,
    limit: i64,
    lease: Duration,
) -> Result<Vec<Lookup>, DatabaseError> {
    let rows = sqlx::query!(
        "update shiponce.questions set due_at = now() + make_interval(secs => $5)
         where tenant = $1 and endpoint = $2 and reference = any(array(
             select reference from shiponce.questions
             where tenant = $1 and endpoint = $2 and is_urgent = $3 and due_at <= now()
             order by due_at limit $4 for no key update skip locked))
         returning reference, ask_count",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        is_urgent,
        limit,
        lease.as_secs_f64()
    );
    let mut lookups = Vec::new();
    for row in rows.fetch_all(database).await? {
        lookups.push(Lookup {
            reference: row.reference.try_into()?,
            times_asked: row.ask_count,
        });
    }
    Ok(lookups)
}

/// What to do with a lookup that has been made.
struct NextStep {
    was_urgent: bool,
    /// `None` if there is nothing more to ask.
    again_in: Option<Duration>,
    times_asked: i32,
}

/// Leaves alone a lookup that has become urgent meanwhile.
async fn finish(
    database: &Database,
    endpoint: &Endpoint,
    reference: &Reference,
    next: NextStep,
) -> Result<(), DatabaseError> {
    sqlx::query!(
        "with ended as (
             delete from shiponce.questions
             where (tenant, endpoint, reference, is_urgent) = ($1, $2, $3, $4) and $5::float8 is null
         )
         update shiponce.questions
         set is_urgent = false, due_at = now() + make_interval(secs => $5), ask_count = $6
         where (tenant, endpoint, reference, is_urgent) = ($1, $2, $3, $4) and $5 is not null",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        reference.as_str(),
        next.was_urgent,
        next.again_in.map(|wait| wait.as_secs_f64()),
        next.times_asked
    )
    .execute(database)
    .await?;
    Ok(())
}
