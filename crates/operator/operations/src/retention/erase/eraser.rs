//! Erasing a subject from the database, a step at a time.

use std::collections::HashSet;

use shiponce_domain::{OrderKey, Tenant};
use shiponce_postgres::{Database, Limits, Tx, audit};

use super::{
    needle::Needle,
    notes,
    report::{AffectedOrder, Erased, Skipped},
    rows::{self, Examined, RowKind},
};
use crate::{Actor, OperationError, Result};

const MAX_SKIPPED: usize = 1000;
const ROWS_AT_ONCE: usize = 200;
const ALWAYS_OUT_OF_REACH: [&str; 4] = [
    "messages in the broker's queues, and your consumers' copies",
    "backups, replicas' WAL, and old row versions until Postgres has vacuumed them",
    "ids, references and operators' names, which stay as they are",
    "files from `capture export --no-scrub`",
];

pub enum Subject {
    Order(OrderKey),
    Containing {
        needle: Needle,
        tenant: Option<Tenant>,
    },
}

impl Subject {
    pub(super) fn tenant(&self) -> Option<&Tenant> {
        match self {
            Self::Order(order) => Some(&order.tenant),
            Self::Containing { tenant, .. } => tenant.as_ref(),
        }
    }
}

pub(super) struct Eraser<'a> {
    pub database: &'a Database,
    pub subject: &'a Subject,
    pub report: Erased,
    /// A dry run erases nothing, so it would meet a receipt again by its conflicts.
    receipts_met: HashSet<i64>,
    /// A message that is skipped is not listed again for its posts.
    messages_skipped: HashSet<String>,
}

impl<'a> Eraser<'a> {
    /// The audit comes first, so that no erasure is without one.
    pub async fn begin(
        database: &'a Database,
        subject: &'a Subject,
        dry_run: bool,
        actor: &Actor,
    ) -> Result<Self> {
        let target = match subject {
            Subject::Order(order) => order.reference.as_str(),
            Subject::Containing { needle, .. } => {
                if actor
                    .note
                    .as_ref()
                    .is_some_and(|note| needle.is_in(note.as_bytes()))
                {
                    return Err(OperationError::Invalid(
                        "the note is kept, so it must not hold the text".to_owned(),
                    ));
                }
                "all that contains a text"
            }
        };
        if !dry_run {
            let mut tx = database.begin(Limits::PATIENT).await?;
            audit::record(&mut tx, actor, "erase", subject.tenant(), target).await?;
            tx.commit().await?;
        }
        let out_of_reach = ALWAYS_OUT_OF_REACH.map(str::to_owned).to_vec();
        Ok(Self {
            database,
            subject,
            report: Erased {
                dry_run,
                out_of_reach,
                ..Erased::default()
            },
            receipts_met: HashSet::new(),
            messages_skipped: HashSet::new(),
        })
    }

    pub async fn in_database(&mut self) -> Result<()> {
        match self.subject {
            Subject::Order(order) => {
                let found = rows::rows_of(self.database, order).await?;
                if !found.is_known && found.messages.is_empty() && self.report.archived == 0 {
                    return Err(OperationError::NotFound(format!(
                        "tenant {} has no order {:?}, and nothing that names it",
                        order.tenant,
                        order.reference.as_str()
                    )));
                }
                self.order(order.tenant.as_str(), order.reference.as_str())
                    .await?;
                if !found.is_open {
                    let ids = notes::of_order(self.database, order, &found.receipts).await?;
                    self.notes(notes::ACTION_NOTES, &ids).await?;
                }
                self.receipts(found.receipts).await?;
                self.messages(&found.messages).await?;
                self.posts(&found.posts).await
            }
            Subject::Containing { needle, tenant } => {
                let tenant = tenant.as_ref().map(Tenant::as_str);
                // Notes go first, because erasing a body takes some with it, and a dry run would count more.
                self.search_notes(needle, tenant).await?;
                self.search(needle, tenant).await
            }
        }
    }

    /// Orders go first, so that a message which is written meanwhile has no copy of their metadata.
    async fn search(&mut self, needle: &Needle, tenant: Option<&str>) -> Result<()> {
        let mut past = None;
        loop {
            let mut step = rows::order_texts(self.database, tenant, past.as_ref()).await?;
            for order in step
                .iter()
                .filter(|order| needle.is_in(order.text.as_bytes()))
            {
                self.order(&order.tenant, &order.reference).await?;
            }
            past = step.pop();
            if past.is_none() {
                break;
            }
        }
        for column in [
            BodyColumn::Receipt,
            BodyColumn::Conflict,
            BodyColumn::Message,
            BodyColumn::Post,
            BodyColumn::DeadLetter,
        ] {
            let mut past = 0;
            loop {
                let step = match column {
                    BodyColumn::Receipt => rows::receipt_texts(self.database, tenant, past).await?,
                    BodyColumn::Conflict => {
                        rows::conflict_texts(self.database, tenant, past).await?
                    }
                    BodyColumn::Message => rows::message_texts(self.database, tenant, past).await?,
                    BodyColumn::Post => rows::post_texts(self.database, tenant, past).await?,
                    BodyColumn::DeadLetter => {
                        rows::dead_letter_texts(self.database, tenant, past).await?
                    }
                };
                let Some(last) = step.last() else { break };
                past = last.cursor;
                let ids: Vec<i64> = step
                    .iter()
                    .filter(|text| needle.is_in(&text.bytes))
                    .map(|text| text.id)
                    .collect();
                match column {
                    BodyColumn::Receipt | BodyColumn::Conflict => self.receipts(ids).await?,
                    BodyColumn::Message => self.messages(&ids).await?,
                    BodyColumn::Post => self.posts(&ids).await?,
                    BodyColumn::DeadLetter => self.dead_letters(&ids).await?,
                }
            }
        }
        Ok(())
    }

    async fn search_notes(&mut self, needle: &Needle, tenant: Option<&str>) -> Result<()> {
        for column in notes::COLUMNS {
            let mut past = i64::MIN;
            loop {
                let step = column.read(self.database, tenant, past).await?;
                let Some((last, _)) = step.last() else { break };
                past = *last;
                let ids: Vec<i64> = step
                    .into_iter()
                    .filter_map(|(id, text)| needle.is_in(text?.as_bytes()).then_some(id))
                    .collect();
                self.notes(column, &ids).await?;
            }
        }
        Ok(())
    }

    async fn notes(&mut self, column: notes::Column, ids: &[i64]) -> Result<()> {
        if !ids.is_empty() && !self.report.dry_run {
            column.erase(self.database, ids).await?;
        }
        self.report.notes += ids.len() as u64;
        Ok(())
    }

    async fn order(&mut self, tenant: &str, reference: &str) -> Result<()> {
        let mut tx = self.database.begin(Limits::PATIENT).await?;
        let row = rows::order(&mut tx, tenant, reference).await?;
        self.settle(tx, RowKind::Order, Vec::from_iter(row)).await
    }

    async fn receipts(&mut self, mut ids: Vec<i64>) -> Result<()> {
        ids.retain(|id| self.receipts_met.insert(*id));
        for ids in ids.chunks(ROWS_AT_ONCE) {
            let mut tx = self.database.begin(Limits::PATIENT).await?;
            let examined = rows::receipts(&mut tx, ids).await?;
            self.settle(tx, RowKind::Receipt, examined).await?;
        }
        Ok(())
    }

    async fn messages(&mut self, ids: &[i64]) -> Result<()> {
        for ids in ids.chunks(ROWS_AT_ONCE) {
            let mut tx = self.database.begin(Limits::PATIENT).await?;
            let examined = rows::messages(&mut tx, ids).await?;
            self.settle(tx, RowKind::Message, examined).await?;
        }
        Ok(())
    }

    async fn posts(&mut self, ids: &[i64]) -> Result<()> {
        for row in rows::posts(self.database, ids).await? {
            if !self.messages_skipped.contains(&row.id) {
                self.record(RowKind::Message, row);
            }
        }
        Ok(())
    }

    async fn dead_letters(&mut self, ids: &[i64]) -> Result<()> {
        let mut tx = self.database.begin(Limits::PATIENT).await?;
        let mut examined = rows::dead_letters(&mut tx, ids).await?;
        examined.retain(|row| !self.messages_skipped.contains(&row.id));
        self.settle(tx, RowKind::Message, examined).await
    }

    /// A dry run rolls back.
    async fn settle(&mut self, tx: Tx, kind: RowKind, examined: Vec<Examined>) -> Result<()> {
        if !self.report.dry_run {
            tx.commit().await?;
        }
        for row in examined {
            self.record(kind, row);
        }
        Ok(())
    }

    fn record(&mut self, kind: RowKind, row: Examined) {
        let Examined {
            tenant,
            id,
            reference,
            needed_as,
        } = row;
        let report = &mut self.report;
        let Some(reason) = needed_as else {
            match kind {
                RowKind::Order => report.orders += 1,
                RowKind::Receipt => report.receipts += 1,
                RowKind::Message => report.messages += 1,
            }
            let order = reference.map(|reference| AffectedOrder { tenant, reference });
            report.affected_orders.extend(order);
            return;
        };
        if kind == RowKind::Message {
            self.messages_skipped.insert(id.clone());
        }
        report.skipped_count += 1;
        if report.skipped.len() < MAX_SKIPPED {
            report.skipped.push(Skipped {
                kind,
                tenant,
                id,
                reason,
            });
        }
    }
}

/// Where a body is kept.
#[derive(Clone, Copy)]
enum BodyColumn {
    Receipt,
    Conflict,
    Message,
    Post,
    DeadLetter,
}
