//! Applying receipts here and now, and not at a receiver's next sweep.

use shiponce_domain::{Mode, ReceiptSource};
use shiponce_ingest::{Observation, Source};
use shiponce_postgres::Database;

use super::{Receipt, body, readings};
use crate::{Result, endpoints::modes};

/// Applies each, oldest first.
pub(crate) async fn in_turn(database: &Database, mut receipts: Vec<Receipt>) -> Result<()> {
    receipts.sort_by_key(|receipt| receipt.id);
    for receipt in &receipts {
        one(database, receipt).await?;
    }
    Ok(())
}

/// One that has been erased, or whose endpoint no receiver has listed, is left as it is.
async fn one(database: &Database, receipt: &Receipt) -> Result<()> {
    let found = match receipt.source {
        ReceiptSource::Shop => Some(shop_source(database, receipt).await?),
        ReceiptSource::Webhook | ReceiptSource::Api | ReceiptSource::File => {
            let query = sqlx::query!(
                r#"select mode as "mode: Mode" from shiponce.webhook_receipts where id = $1"#,
                receipt.id
            );
            let mode = query.fetch_optional(database).await?.map(|row| row.mode);
            readings::source_of(database, receipt).await?.zip(mode)
        }
    };
    let Some((source, mode)) = found else {
        return Ok(());
    };
    let evidence = bytes::Bytes::from(body(database, receipt.id).await?);
    let observation = Observation {
        reading: source.read(receipt.source, receipt.event_id.clone(), evidence.clone()),
        source,
        told_by: receipt.source,
        evidence,
        mode,
        traceparent: None,
        sent_by: None,
    };
    Ok(shiponce_ingest::apply_now(database, receipt.id, observation).await?)
}

/// As a receiver does, this takes the present mode of the gateway's endpoint. With none, the payment is shiponce's.
async fn shop_source(database: &Database, receipt: &Receipt) -> Result<(Source, Mode)> {
    let query = sqlx::query_scalar!(
        "select name from shiponce.endpoints
         where tenant = $1 and coalesce(gateway, name) = $2
           and tenant || '/' || name in (select full_name from shiponce.present_endpoints())
         order by name <> $2, name limit 1",
        receipt.tenant.as_str(),
        receipt.gateway.as_str()
    );
    let name = query.fetch_optional(database).await?;
    let mut all = modes::list(database, &[]).await?.into_iter();
    let endpoint = all
        .find(|one| one.tenant == receipt.tenant && name.as_deref() == Some(one.endpoint.as_str()));
    let source = Source::Shop {
        tenant: receipt.tenant.clone(),
        gateway: receipt.gateway.clone(),
        name: receipt.endpoint.clone(),
        has_old_handler: endpoint
            .as_ref()
            .is_some_and(|endpoint| endpoint.has_old_handler),
    };
    Ok((
        source,
        endpoint.map_or(Mode::Enforce, |endpoint| endpoint.payment),
    ))
}
