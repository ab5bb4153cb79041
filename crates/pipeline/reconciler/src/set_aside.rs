//! What a gateway has listed and then failed to give. It is a problem, and is tried again while the passes go on.

use std::{collections::HashMap, time::Duration};

use shiponce_domain::UnknownWord;
use shiponce_gateways::Endpoint;
use shiponce_postgres::{Database, Result};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// The most that an inquiry loads, those that were tried longest ago first.
const MAX_LOADED: i64 = 10_000;
const LONGEST_WAIT: Duration = Duration::from_secs(6 * 3600);

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray
)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub(crate) enum Kind {
    Payment,
    Subscription,
    /// A whole list that goes beside the window's, such as that of all disputes.
    List,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub kind: Kind,
    pub id: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Retry {
    pub is_due: bool,
    pub has_refund: bool,
}

impl Item {
    pub fn new(kind: Kind, id: &str) -> Self {
        Self {
            kind,
            id: id.to_owned(),
        }
    }
}

/// The first retry is due after half of `every`, and so with the next pass. Each further wait is twice as long.
pub(crate) async fn load(
    database: &Database,
    endpoint: &Endpoint,
    every: Duration,
) -> Result<HashMap<Item, Retry>> {
    let rows = sqlx::query!(
        r#"select kind, id, has_refund, tried_at > now()
                  or tried_at + make_interval(secs => least($3 * 2 ^ (least(try_count, 30) - 2), $4)) <= now() as "is_due!"
           from shiponce.set_aside_items where tenant = $1 and endpoint = $2 order by tried_at limit $5"#,
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        every.as_secs_f64(),
        LONGEST_WAIT.as_secs_f64(),
        MAX_LOADED
    );
    let mut items = HashMap::new();
    for row in rows.fetch_all(database).await? {
        let retry = Retry {
            is_due: row.is_due,
            has_refund: row.has_refund,
        };
        items.insert(Item::new(row.kind.parse()?, &row.id), retry);
    }
    Ok(items)
}

pub(crate) async fn add(
    database: &Database,
    endpoint: &Endpoint,
    item: &Item,
    has_refund: bool,
    error: &str,
) -> Result<()> {
    let query = sqlx::query!(
        "insert into shiponce.set_aside_items as known (tenant, endpoint, kind, id, has_refund, error)
         values ($1, $2, $3, $4, $5, $6)
         on conflict (tenant, endpoint, kind, id) do update
         set has_refund = known.has_refund or $5, error = $6, try_count = known.try_count + 1, tried_at = now()",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        item.kind.into_str(),
        stored_id(item),
        has_refund,
        error
    );
    query.execute(database).await?;
    Ok(())
}

pub(crate) async fn remove(database: &Database, endpoint: &Endpoint, item: &Item) -> Result<()> {
    let query = sqlx::query!(
        "delete from shiponce.set_aside_items where (tenant, endpoint, kind, id) = ($1, $2, $3, $4)",
        endpoint.tenant.as_str(),
        endpoint.name.as_str(),
        item.kind.into_str(),
        stored_id(item)
    );
    query.execute(database).await?;
    Ok(())
}

/// An id that Postgres would refuse must not stop the pass either.
fn stored_id(item: &Item) -> String {
    item.id.chars().filter(|c| *c != '\0').take(255).collect()
}
