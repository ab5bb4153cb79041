//! A lookup asks a gateway about one order: one that is open, or has a pending refund or an unclear plan.
//!
//! An urgent lookup is one that a buyer or an operator is waiting on. Lookups are rows of
//! `shiponce.questions`, and are leased as passes are.

use std::time::Duration;

use chrono::Utc;
use futures_util::future::try_join_all;
use shiponce_domain::{Reference, Time};
use shiponce_gateways::{
    Endpoint,
    api::{ApiError, Window},
};
use shiponce_ingest::Ingest;
use shiponce_postgres::{Database, DatabaseError, Limits};

use crate::{
    account::Account,
    error::{AskError, Result},
    inquiry::Inquiry,
    order_hints,
    recorder::Options,
    schedule,
};

/// A lookup that takes longer may be made twice.
const LEASE: Duration = Duration::from_secs(30);
const AT_ONCE: i64 = 8;
const URGENT_AT_ONCE: i64 = 16;

struct Lookup {
    reference: Reference,
    times_asked: i32,
    is_thorough: bool,
    /// How far the endpoint's passes have read.
    read_until: Option<Time>,
}

/// What has come of a lookup so far.
struct Asked {
    found_count: u64,
    error: Option<AskError>,
    /// Where to look further, if only a list can tell the rest.
    window: Option<Window>,
    /// Only a list could show its payment, and the gateway has none.
    is_unfindable: bool,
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
    let asking = due
        .iter()
        .map(|lookup| ask(ingest, account, lookup, is_urgent));
    let mut all = try_join_all(asking).await?;

    // One look at the list serves every order that could not be looked up.
    let windows = all.iter().filter_map(|asked| asked.window);
    let widest = windows.reduce(|one, other| Window {
        since: one.since.min(other.since),
        until: one.until.max(other.until),
        is_thorough: one.is_thorough || other.is_thorough,
    });
    let mut listed = Ok(());
    let mut list_failure = None;
    if let Some(window) = widest {
        let mut inquiry = Inquiry::new(ingest, account, Options::default())
            .await?
            .urgent();
        listed = Box::pin(inquiry.read(window, |_| ())).await;
        inquiry.log_findings();
        let error = listed.as_ref().err().map(ToString::to_string);
        list_failure = error.or(inquiry.findings.shortfall());
        for (lookup, asked) in due.iter().zip(&mut all) {
            let found = inquiry.findings.found.iter();
            let its_own = found.filter(|found| found.reference.as_ref() == Some(&lookup.reference));
            asked.found_count += its_own.count() as u64;
        }
    }

    let mut result = listed;
    for (lookup, asked) in due.iter().zip(all) {
        if is_urgent {
            let own_failure = asked.error.as_ref().map(ToString::to_string);
            let failure = own_failure
                .or(asked
                    .is_unfindable
                    .then(|| ApiError::Unfindable.to_string()))
                .or(asked.window.and(list_failure.clone()));
            let database = ingest.database();
            note_answer(
                database,
                &account.endpoint,
                &lookup.reference,
                asked.found_count,
                failure,
            )
            .await?;
        }
        schedule_next(
            ingest.database(),
            account,
            lookup,
            is_urgent,
            asked.error.as_ref(),
        )
        .await?;
        result = asked.error.map_or(result, Err);
    }
    result
}

async fn ask(
    ingest: &Ingest,
    account: &Account,
    lookup: &Lookup,
    is_urgent: bool,
) -> Result<Asked> {
    let reference = &lookup.reference;
    let mut inquiry = Inquiry::new(ingest, account, Options::default()).await?;
    if is_urgent {
        inquiry = inquiry.urgent();
    }
    let mut result = Ok(());
    let mut window = None;
    let mut is_unfindable = false;
    if let Some(hints) = inquiry.hints(reference).await? {
        let is_unlisted = hints.is_open && !account.spec.lists_changes;
        if is_urgent || !hints.pending_refund_ids.is_empty() || is_unlisted {
            let answer = inquiry.look_up(reference, &hints).await;
            let now = Utc::now();
            is_unfindable = matches!(answer, Ok(false)) && !account.spec.has_lists;
            window = match answer {
                Ok(_) if is_unfindable => None,
                Ok(_) if lookup.is_thorough => Some(schedule::since_last_pass(
                    hints.registered_at,
                    lookup.read_until,
                    now,
                )),
                Ok(false) if is_urgent => Some(schedule::just_now(hints.registered_at, now)),
                Ok(_) | Err(_) => None,
            };
            result = answer.map(drop);
        } else if hints.has_unclear_plan {
            result = inquiry.look_up_subscriptions(&hints.subscription_ids).await;
        }
        inquiry.log_findings();
    }
    Ok(Asked {
        found_count: inquiry.findings.found_count,
        error: result.err(),
        window,
        is_unfindable,
    })
}

async fn schedule_next(
    database: &Database,
    account: &Account,
    lookup: &Lookup,
    was_urgent: bool,
    error: Option<&AskError>,
) -> Result<()> {
    let hints = order_hints::load(database, &account.endpoint, &lookup.reference).await?;
    let (lists_changes, every) = (account.spec.lists_changes, account.every);
    let again_in = hints.and_then(|hints| {
        schedule::next_lookup_in(&hints, lists_changes, every, lookup.times_asked, Utc::now())
    });
    // A lookup that is lost to a gateway's outage does not widen the wait for the next.
    let is_spent = error.is_none_or(AskError::may_concern_one_payment);
    let next = NextStep {
        was_urgent,
        again_in: if is_spent { again_in } else { Some(every) },
        times_asked: lookup.times_asked + i32::from(is_spent && !was_urgent),
    };
    Ok(finish(database, &account.endpoint, &lookup.reference, next).await?)
}

/// Keeps the answer for whoever is waiting, and forgets those that nobody can be waiting for.
async fn note_answer(
    database: &Database,
    endpoint: &Endpoint,
    reference: &Reference,
    found_count: u64,
    failure: Option<String>,
) -> Result<(), DatabaseError> {
    let query = sqlx::query!(
        "with old as (
             delete from shiponce.answers where ctid = any(array(
                 select ctid from shiponce.answers where answered_at < now() - interval '1 hour' and reference <> $3
                 limit 100 for update skip locked))
         )
         insert into shiponce.answers (tenant, endpoint, reference, answered_at, found_count, failure)
         values ($1, $2, $3, now(), $4, $5)
         on conflict (reference, tenant, endpoint) do update set answered_at = now(), found_count = $4, failure = $5",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        reference.as_str(),
        found_count.cast_signed(),
        failure
    );
    query.execute(database).await?;
    Ok(())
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
    .execute(&database.with_limits(Limits::PATIENT))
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
         returning reference, ask_count, is_thorough,
                   (select read_until from shiponce.reconciliations where tenant = $1 and endpoint = $2)",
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
            is_thorough: row.is_thorough,
            read_until: row.read_until,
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
         set is_urgent = false, is_thorough = false, due_at = now() + make_interval(secs => $5), ask_count = $6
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
