//! Has an order judged when its plan's last period is over, at a gateway that sends no event then.

use shiponce_postgres::{Database, Result};
use shiponce_service::Remaining;

use super::PINNED;

const AT_ONCE: i64 = 500;

pub(super) async fn step(database: &Database) -> Result<Remaining> {
    let mut tx = database.begin(PINNED).await?;
    let query = sqlx::query!(
        "with due as (
             update shiponce.plans set ends_at = null where ctid = any(array(
                 select ctid from shiponce.plans where ends_at <= now() limit $1 for no key update skip locked))
             returning tenant, reference
         )
         insert into shiponce.orders_to_judge (tenant, reference) table due",
        AT_ONCE
    );
    let ended = query.execute(&mut tx).await?.rows_affected();
    tx.commit().await?;
    Ok(Remaining::more_if(ended.cast_signed() >= AT_ONCE))
}
