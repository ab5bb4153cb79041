//! The shop's functions, for callers that have no SQL.

use serde_json::value::RawValue;
use shiponce_domain::{Reference, Tenant, Time};
use shiponce_postgres::{Result, Tx};
use sqlx::types::Json;

/// The arguments of `shiponce.enqueue`.
#[derive(Debug)]
pub struct OwnMessage<'a> {
    pub event_type: &'a str,
    pub dedupe_key: &'a str,
    pub payload: &'a RawValue,
    pub ordering_key: Option<&'a str>,
}

/// A call of one of the shop's functions. The arguments are as the caller gave them: the function
/// checks them, so a shop gets the same refusal through SQL and through the API.
#[derive(Clone, Copy, Debug)]
pub enum Call<'a> {
    Register {
        amount_minor: i64,
        currency: &'a str,
        metadata: Option<&'a RawValue>,
    },
    Amend {
        amount_minor: i64,
        metadata: Option<&'a RawValue>,
    },
    Link {
        gateway: &'a str,
        gateway_ref: &'a str,
    },
    Cancel,
    MarkPaid {
        note: &'a str,
    },
    Revoke {
        note: &'a str,
    },
    AllowParts {
        ship_at_minor: Option<i64>,
    },
    RecordPayment {
        gateway: &'a str,
        payment_id: &'a str,
        amount_minor: i64,
        currency: &'a str,
        note: Option<&'a str>,
    },
    Import {
        amount_minor: i64,
        currency: &'a str,
        gateway: &'a str,
        payment_id: &'a str,
        paid_at: Time,
        refunded_minor: Option<i64>,
        metadata: Option<&'a RawValue>,
    },
}

pub async fn call(
    tx: &mut Tx,
    tenant: &Tenant,
    reference: &Reference,
    call: Call<'_>,
) -> Result<()> {
    let tenant = tenant.as_str();
    let reference = reference.as_str();
    let query = match call {
        Call::Register {
            amount_minor,
            currency,
            metadata,
        } => sqlx::query!(
            "select from shiponce.register_order($1, $2, $3, $4, $5)",
            reference,
            amount_minor,
            currency,
            metadata.map(Json) as _,
            tenant
        ),
        Call::Amend {
            amount_minor,
            metadata,
        } => sqlx::query!(
            "select from shiponce.amend_order($1, $2, $3, $4)",
            reference,
            amount_minor,
            metadata.map(Json) as _,
            tenant
        ),
        Call::Link {
            gateway,
            gateway_ref,
        } => {
            sqlx::query!(
                "select from shiponce.link_order($1, $2, $3, $4)",
                reference,
                gateway,
                gateway_ref,
                tenant
            )
        }
        Call::Cancel => sqlx::query!(
            "select from shiponce.cancel_order($1, $2)",
            reference,
            tenant
        ),
        Call::MarkPaid { note } => {
            sqlx::query!(
                "select from shiponce.mark_paid($1, $2, $3)",
                reference,
                note,
                tenant
            )
        }
        Call::Revoke { note } => sqlx::query!(
            "select from shiponce.revoke_order($1, $2, $3)",
            reference,
            note,
            tenant
        ),
        Call::AllowParts { ship_at_minor } => sqlx::query!(
            "select from shiponce.allow_parts($1, $2, $3)",
            reference,
            ship_at_minor,
            tenant
        ),
        Call::RecordPayment {
            gateway,
            payment_id,
            amount_minor,
            currency,
            note,
        } => sqlx::query!(
            "select from shiponce.record_payment($1, $2, $3, $4, $5, $6, $7)",
            reference,
            gateway,
            payment_id,
            amount_minor,
            currency,
            note,
            tenant
        ),
        Call::Import {
            amount_minor,
            currency,
            gateway,
            payment_id,
            paid_at,
            refunded_minor,
            metadata,
        } => sqlx::query!(
            "select from shiponce.import_order($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            reference,
            amount_minor,
            currency,
            gateway,
            payment_id,
            paid_at,
            refunded_minor,
            metadata.map(Json) as _,
            tenant
        ),
    };
    query.execute(tx).await?;
    Ok(())
}

/// Returns false for a repeat.
pub async fn enqueue(tx: &mut Tx, tenant: &Tenant, message: OwnMessage<'_>) -> Result<bool> {
    let is_new = sqlx::query_scalar!(
        r#"select shiponce.enqueue($1, $2, $3, $4, $5) as "is_new!""#,
        message.event_type,
        message.dedupe_key,
        Json(message.payload) as _,
        message.ordering_key,
        tenant.as_str()
    );
    Ok(is_new.fetch_one(tx).await?)
}
