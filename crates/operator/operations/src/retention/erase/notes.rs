//! The free text that is kept beside bodies: operators' notes, and errors, which may quote a buyer's data.

use shiponce_domain::OrderKey;
use shiponce_postgres::{Database, Result};
use sqlx::AssertSqlSafe;

use super::rows::STEP_ROWS;

/// What is left of an erased note. `shiponce.erase_notes` writes the same.
pub const MARK: &str = "[erased]";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Column {
    table: &'static str,
    name: &'static str,
    /// A number that tells the table's rows apart.
    id: &'static str,
    tenant: &'static str,
}

pub const ACTION_NOTES: Column = Column::of("operator_actions", "note");
pub const COLUMNS: [Column; 8] = [
    ACTION_NOTES,
    RECEIPT_REASONS,
    Column::of("fulfilment_outbox", "last_error"),
    Column::of("orders_to_judge", "last_error"),
    Column::of("posts", "last_answer"),
    Column::of("dead_letters", "reason"),
    Column {
        id: "hashtextextended(tenant || '/' || endpoint, 0)",
        ..Column::of("reconciliations", "last_error")
    },
    // A form belongs to no tenant, and its outcome is shown only once, so any erasure reaches it.
    Column {
        id: "hashtextextended(key, 0)",
        tenant: "$1",
        ..Column::of("sent_forms", "outcome")
    },
];

const RECEIPT_REASONS: Column = Column::of("webhook_receipts", "reason");

impl Column {
    const fn of(table: &'static str, name: &'static str) -> Self {
        Self {
            table,
            name,
            id: "id",
            tenant: "tenant",
        }
    }

    /// The next rows' ids and texts. The first step is past `i64::MIN`.
    pub async fn read(
        self,
        database: &Database,
        only_tenant: Option<&str>,
        past: i64,
    ) -> Result<Vec<(i64, Option<String>)>> {
        let Self {
            table,
            name,
            id,
            tenant,
        } = self;
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "select {id}, {name} from shiponce.{table}
             where ($1::text is null or {tenant} = $1) and {id} > $2 order by 1 limit {STEP_ROWS}"
        )));
        Ok(query
            .bind(only_tenant)
            .bind(past)
            .fetch_all(database)
            .await?)
    }

    pub async fn erase(self, database: &Database, ids: &[i64]) -> Result<()> {
        let Self {
            table, name, id, ..
        } = self;
        let statement = match self {
            ACTION_NOTES => "select shiponce.erase_notes($1)".to_owned(),
            // The first words say that a receipt was dismissed, and only its cause follows them.
            RECEIPT_REASONS => format!(
                "update shiponce.webhook_receipts
                 set reason = concat_ws('; ', substring(reason from '^dismissed by an operator'), '{MARK}')
                 where id = any($1)"
            ),
            _ => format!("update shiponce.{table} set {name} = '{MARK}' where {id} = any($1)"),
        };
        let query = sqlx::query(AssertSqlSafe(statement));
        query.bind(ids).execute(database).await?;
        Ok(())
    }
}

/// The actions with a note that are about an order, its receipts or its messages. An erasure keeps its
/// own note, which says why it was done.
pub async fn of_order(database: &Database, order: &OrderKey, receipts: &[i64]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar!(
        r#"select id from shiponce.operator_actions
           where tenant = $1 and action <> 'erase' and note <> $4 and target = any($2::text || array(
               select gateway || ':' || event_id from shiponce.webhook_receipts where id = any($3)
               union all select unnest(announced) from shiponce.orders where reference = $2 and tenant = $1
               union all select dedupe_key collate "default" from shiponce.announcements
                         where reference = $2 and tenant = $1))"#,
        order.tenant.as_str(),
        order.reference.as_str(),
        receipts,
        MARK
    );
    Ok(query.fetch_all(database).await?)
}
