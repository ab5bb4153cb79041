//! Holding each signed transmission to the first body that came with it, at every receiver.
//!
//! PayPal signs only a checksum of the body, and a forger can make another body with the same one.

use shiponce_gateways::Transmission;
use shiponce_postgres::{Database, Limits, Result};

/// Returns false if it has come before with another body. Each is kept for a day longer than its signature lasts.
pub(crate) async fn is_with_its_first_body(
    database: &Database,
    transmission: &Transmission,
) -> Result<bool> {
    let mut tx = database.begin(Limits::BRIEF).await?;
    let query = sqlx::query_scalar!(
        r#"with old as (
               delete from shiponce.transmissions where id_sha256 = any(array(
                   select id_sha256 from shiponce.transmissions where kept_until < now() and id_sha256 <> $1
                   order by kept_until limit 2 for update skip locked))
           )
           insert into shiponce.transmissions as known (id_sha256, body_sha256, kept_until)
           values ($1, $2, now() + make_interval(secs => $3) + interval '1 day')
           on conflict (id_sha256) do update set kept_until = greatest(known.kept_until, excluded.kept_until)
           returning body_sha256 = $2 as "is_same!""#,
        transmission.id_sha256,
        transmission.body_sha256,
        transmission.lasts_seconds
    );
    let is_same = query.fetch_one(&mut tx).await?;
    tx.commit().await?;
    Ok(is_same)
}
