//! Catching a slip in a payment that is about to be recorded, and withdrawing one that was.

use chrono::Utc;
use serde::Deserialize;
use shiponce_domain::{GatewayName, OrderKey, PaymentId, PaymentKey};
use shiponce_ingest::ledger;
use shiponce_postgres::{
    Database, Limits, Tx,
    audit::{self, Change},
};
use utoipa::ToSchema;

use super::{Order, require, shop::RecordedPayment};
use crate::{Actor, OperationError, Result, text::amount};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Withdrawal {
    #[schema(value_type = String)]
    pub gateway: GatewayName,
    #[schema(value_type = String)]
    pub payment_id: PaymentId,
    pub note: Option<String>,
}

/// What looks like a slip in this payment, a sentence each.
pub async fn doubts(
    database: &Database,
    order: &Order,
    payment: &RecordedPayment,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select distinct coalesce(gateway, name) as "gateway!" from shiponce.endpoints where tenant = $1"#,
        order.tenant.as_str()
    );
    let mut gateways = query.fetch_all(database).await?;
    gateways.extend(shiponce_gateways::gateway_names().map(str::to_owned));

    let mut doubts = Vec::new();
    if payment.currency.eq_ignore_ascii_case(&order.currency)
        && is_far(payment.amount_minor, order.amount_minor)
    {
        doubts.push(format!(
            "{} is far from the order's price, {}.",
            amount(payment.amount_minor, &order.currency),
            amount(order.amount_minor, &order.currency)
        ));
    }
    if let Some(meant) = misspelt(&payment.gateway, &gateways) {
        doubts.push(format!(
            "There is no gateway {}. If you mean {meant}, its webhook would count the money again.",
            payment.gateway
        ));
    }
    Ok(doubts)
}

/// Nothing, over twice the price, or the price in the wrong unit. Any other amount may be a deposit.
fn is_far(paid: i64, price: i64) -> bool {
    paid != price
        && (paid == 0 || paid > price.saturating_mul(2) || paid.checked_mul(100) == Some(price))
}

/// The gateway that this name is nearly, and not quite.
fn misspelt<'a>(name: &str, gateways: &'a [String]) -> Option<&'a String> {
    let is_near = |known: &&String| strsim::damerau_levenshtein(name, known) <= known.len() / 4;
    gateways
        .iter()
        .find(is_near)
        .filter(|_| gateways.iter().all(|known| known != name))
}

/// Takes back a payment that was recorded by hand, and that no gateway has confirmed. An order that it shipped is
/// revoked, unless other money covers it. The payment's id can then be recorded again.
pub async fn withdraw(
    database: &Database,
    key: &OrderKey,
    withdrawal: &Withdrawal,
    actor: &Actor,
) -> Result<Order> {
    let payment = PaymentKey {
        gateway: withdrawal.gateway.clone(),
        id: withdrawal.payment_id.clone(),
    };
    let mut tx = database.begin(Limits::PATIENT).await?;
    require(&mut tx, key).await?;
    let was_unjudged = remove_receipt(&mut tx, key, &payment).await?;
    let mut locked = ledger::lock(&mut tx, key, &payment).await?;
    let money = locked.withdraw(key, &payment, Utc::now());
    if money.is_none() && !was_unjudged {
        return Err(OperationError::Conflict(format!(
            "{payment} is not a payment of this order that rests on the shop's word alone; what a gateway has confirmed is refunded there"
        )));
    }
    ledger::save(&mut tx, &locked.into_changes()).await?;
    sqlx::query!(
        "delete from shiponce.open_captures where payment_id = $3 and gateway = $2 and tenant = $1 and $4",
        key.tenant.as_str(),
        payment.gateway.as_str(),
        payment.id.as_str(),
        money.is_some()
    )
    .execute(&mut tx)
    .await?;

    let was = money.map_or("recorded".to_owned(), |money| money.to_string());
    let change = [Change::new(format!("payment {payment}"), was, "withdrawn")];
    audit::record_changes(
        &mut tx,
        actor,
        "orders.withdraw_payment",
        Some(&key.tenant),
        key.reference.as_str(),
        &change,
    )
    .await?;
    let order = require(&mut tx, key).await?;
    tx.commit().await?;
    Ok(order)
}

/// Removes the receipt that `record_payment` left, so that no replay brings the payment back. Returns whether a
/// receiver had yet to judge it.
async fn remove_receipt(tx: &mut Tx, key: &OrderKey, payment: &PaymentKey) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"with gone as (
               delete from shiponce.webhook_receipts
               where payment_id = $4 and gateway = $3 and tenant = $1 and source = 'shop' and reference || '' = $2
               returning id, outcome
           ), forgotten as (
               delete from shiponce.waits where receipt_id = any(array(select id from gone))
           )
           select exists (select from gone where outcome in ('waiting', 'error')) as "was_unjudged!""#,
        key.tenant.as_str(),
        key.reference.as_str(),
        payment.gateway.as_str(),
        payment.id.as_str()
    );
    Ok(query.fetch_one(tx).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wrong_unit_is_far_and_a_deposit_is_not() {
        assert_eq!(
            [3_990_000, 399, 0].map(|paid| is_far(paid, 39_900)),
            [true; 3]
        );
        assert_eq!(
            [39_900, 5000, 50_000].map(|paid| is_far(paid, 39_900)),
            [false; 3]
        );
        assert!(!is_far(0, 0));
    }

    #[test]
    fn a_name_of_the_shops_own_is_no_misspelling() {
        let gateways = ["razorpay", "payu", "cashfree", "stripe"].map(str::to_owned);
        for name in ["razor_pay", "razorpy", "strpie", "pay-u"] {
            assert!(misspelt(name, &gateways).is_some(), "{name}");
        }
        for name in ["razorpay", "cash", "paytm", "bank", "upi"] {
            assert_eq!(misspelt(name, &gateways), None, "{name}");
        }
    }
}
