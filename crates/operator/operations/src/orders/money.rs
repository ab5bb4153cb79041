//! All the money that names an order, whether or not it counts towards the order.

use shiponce_postgres::{Database, columns::column};

use super::Order;
use crate::{Result, text::amount};

/// Each is a list of amounts in words, one for each currency. It is empty where there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OrderMoney {
    pub received: Vec<String>,
    /// Refunded or charged back.
    pub gone_back: Vec<String>,
}

/// Returns each order's money, in the order given.
pub async fn of_orders(database: &Database, orders: &[Order]) -> Result<Vec<OrderMoney>> {
    let query = sqlx::query!(
        r#"select place as "place!", currency as "currency!", sum(received)::bigint as "received!",
                  sum(gone_back)::bigint as "gone_back!"
           from unnest($1::text[], $2::text[]) with ordinality o(tenant, reference, place),
                shiponce.payments_naming(o.tenant, o.reference) p(gateway, payment_id), lateral (
                    select currency, captured_minor * attempt_count as received, 0 as gone_back from shiponce.captures c
                    where (c.payment_id, c.gateway, c.tenant) = (p.payment_id, p.gateway, o.tenant)
                    union all
                    select currency, 0, amount_minor from shiponce.returns r
                    where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, o.tenant) offset 0) m
           group by 1, 2 order by 1, 2"#,
        &column(orders, |order| order.tenant.to_string()),
        &column(orders, |order| order.reference.to_string())
    );
    let mut all = vec![OrderMoney::default(); orders.len()];
    for row in query.fetch_all(database).await? {
        let money = &mut all[row.place as usize - 1];
        let unless_zero = |minor| (minor > 0).then(|| amount(minor, &row.currency));
        money.received.extend(unless_zero(row.received));
        money.gone_back.extend(unless_zero(row.gone_back));
    }
    Ok(all)
}

pub async fn of_order(database: &Database, order: &Order) -> Result<OrderMoney> {
    Ok(of_orders(database, std::slice::from_ref(order))
        .await?
        .remove(0))
}
