//! The orders to ask a gateway about, and what is known that helps in asking.

use std::time::Duration;

use shiponce_domain::{Reference, Time};
use shiponce_postgres::{Database, Result};

use super::Place;

/// Of one order's links, and of its payments.
const MAX_IDS: i64 = 20;

pub struct Question {
    pub reference: Reference,
    pub times_asked: i32,
}

/// What is known of an order at one gateway.
#[derive(Debug)]
pub struct Clues {
    pub registered_at: Time,
    /// A payment may yet come for it. So it may for a cancelled one, which then needs a review.
    pub is_open: bool,
    pub has_pending_refund: bool,
    pub links: Vec<String>,
    pub payment_ids: Vec<String>,
}

/// Adds the orders with a pending refund, and the open ones that were registered since `open_since`.
pub async fn enrol(database: &Database, place: Place<'_>, open_since: Option<Time>) -> Result<()> {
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
        place.tenant.as_str(),
        place.endpoint.as_str(),
        place.gateway.as_str(),
        open_since
    )
    .execute(database)
    .await?;
    Ok(())
}

pub async fn lease(
    database: &Database,
    place: Place<'_>,
    is_urgent: bool,
    limit: i64,
    lease: Duration,
) -> Result<Vec<Question>> {
    let rows = sqlx::query!(
        "update shiponce.questions set due_at = now() + make_interval(secs => $5)
         where tenant = $1 and endpoint = $2 and reference = any(array(
             select reference from shiponce.questions
             where tenant = $1 and endpoint = $2 and is_urgent = $3 and due_at <= now()
             order by due_at limit $4 for no key update skip locked))
         returning reference, ask_count",
        place.tenant.as_str(),
        place.endpoint.as_str(),
        is_urgent,
        limit,
        lease.as_secs_f64()
    );
    let mut questions = Vec::new();
    for row in rows.fetch_all(database).await? {
        questions.push(Question {
            reference: row.reference.try_into()?,
            times_asked: row.ask_count,
        });
    }
    Ok(questions)
}

/// What to do with a question that has been asked.
pub struct Sequel {
    pub was_urgent: bool,
    /// Absent if there is nothing more to ask.
    pub again_in: Option<Duration>,
    pub times_asked: i32,
}

/// Leaves alone a question that has become urgent meanwhile.
pub async fn finish(
    database: &Database,
    place: Place<'_>,
    reference: &Reference,
    sequel: Sequel,
) -> Result<()> {
    sqlx::query!(
        "with ended as (
             delete from shiponce.questions
             where (tenant, endpoint, reference, is_urgent) = ($1, $2, $3, $4) and $5::float8 is null
         )
         update shiponce.questions
         set is_urgent = false, due_at = now() + make_interval(secs => $5), ask_count = $6
         where (tenant, endpoint, reference, is_urgent) = ($1, $2, $3, $4) and $5 is not null",
        place.tenant.as_str(),
        place.endpoint.as_str(),
        reference.as_str(),
        sequel.was_urgent,
        sequel.again_in.map(|wait| wait.as_secs_f64()),
        sequel.times_asked
    )
    .execute(database)
    .await?;
    Ok(())
}

/// Absent if there is no such order.
pub async fn clues(
    database: &Database,
    place: Place<'_>,
    reference: &Reference,
) -> Result<Option<Clues>> {
    let clues = sqlx::query_as!(
        Clues,
        r#"with payments as (
               select p.payment_id, p.updated_at, exists (
                   select from shiponce.refunds r
                   where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)
                     and r.status = 'pending') as has_pending_refund
               from shiponce.payments p where p.reference = $3 and p.tenant = $1 and p.gateway = $2
           )
           select created_at as registered_at,
                  status in ('payment_pending', 'authorized', 'partially_paid', 'cancelled') as "is_open!",
                  exists (select from payments where has_pending_refund) as "has_pending_refund!",
                  array(select gateway_ref from shiponce.links
                        where reference = $3 and tenant = $1 and gateway = $2 limit $4) as "links!",
                  array(select payment_id from payments
                        order by has_pending_refund desc, updated_at desc limit $4) as "payment_ids!"
           from shiponce.orders where reference = $3 and tenant = $1"#,
        place.tenant.as_str(),
        place.gateway.as_str(),
        reference.as_str(),
        MAX_IDS
    );
    Ok(clues.fetch_optional(database).await?)
}
