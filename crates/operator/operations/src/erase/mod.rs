//! Removing a buyer's data from bodies, metadata, settled messages, notes and archives.
//!
//! It goes in small steps, and each stands alone, so an erasure that was cut short is simply run again.
//! A row that is still needed is left whole and reported. The text is matched here and not in SQL, so
//! it reaches neither Postgres's log nor the audit.

mod archived;
mod needle;

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
};

use serde::Serialize;
use shiponce_domain::{OrderKey, Tenant};
use shiponce_postgres::{Database, DatabaseError, Limits, Tx, audit};
use utoipa::ToSchema;

pub use self::needle::Needle;
use crate::{
    Actor, OperationError, Result,
    archive::{ArchiveError, files::Folder},
    queries::{
        erase as rows,
        erase::{Kind, Verdict, notes},
    },
};

const MAX_SKIPPED: usize = 1000;
const ROWS_AT_ONCE: usize = 200;
const ALWAYS_OUT_OF_REACH: [&str; 4] = [
    "messages in the broker's queues and dead-letter queues, and your consumers' copies",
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

/// What was erased, or would be.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Erased {
    pub orders: u64,
    pub receipts: u64,
    pub messages: u64,
    pub archived: u64,
    /// Operators' notes, and the texts of errors.
    pub notes: u64,
    pub dry_run: bool,
    /// Each order that loses its metadata, a receipt or a message.
    #[schema(value_type = Vec<AffectedOrder>)]
    pub affected_orders: BTreeSet<AffectedOrder>,
    /// The first thousand rows that are still needed. Finish them, and erase again.
    pub skipped: Vec<Skipped>,
    pub skipped_count: u64,
    /// Where the data may still be.
    pub out_of_reach: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct AffectedOrder {
    pub tenant: String,
    pub reference: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Skipped {
    /// `order`, `receipt` or `message`.
    #[schema(value_type = String)]
    pub kind: Kind,
    pub tenant: String,
    pub id: String,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum EraseError {
    #[error(transparent)]
    Operation(#[from] OperationError),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
}

struct Eraser<'a> {
    database: &'a Database,
    subject: &'a Subject,
    report: Erased,
    /// A dry run erases nothing, so it would meet a receipt again by its conflicts.
    receipts_met: HashSet<i64>,
    /// A message that is skipped is not listed again for its posts.
    messages_skipped: HashSet<String>,
}

impl From<DatabaseError> for EraseError {
    fn from(error: DatabaseError) -> Self {
        Self::Operation(error.into())
    }
}

impl Subject {
    fn tenant(&self) -> Option<&Tenant> {
        match self {
            Self::Order(order) => Some(&order.tenant),
            Self::Containing { tenant, .. } => tenant.as_ref(),
        }
    }
}

pub async fn run(
    database: &Database,
    subject: &Subject,
    dry_run: bool,
    actor: &Actor,
) -> Result<Erased> {
    let mut eraser = Eraser::begin(database, subject, dry_run, actor).await?;
    eraser.in_database().await?;
    eraser.report.out_of_reach.insert(
        0,
        "archives: name each with `shiponce erase --archive`".to_owned(),
    );
    Ok(eraser.report)
}

pub async fn run_with_archive(
    database: &Database,
    subject: &Subject,
    archive: &Path,
    dry_run: bool,
    actor: &Actor,
) -> std::result::Result<Erased, EraseError> {
    let folder = Folder::for_rewriting(archive)?;
    let mut eraser = Eraser::begin(database, subject, dry_run, actor).await?;
    if !dry_run {
        folder.remove_partial_files()?;
    }
    // Receipts first, because an order's relayed messages are found by them.
    eraser
        .in_archive(&folder, crate::archive::Kind::Receipt)
        .await?;
    eraser
        .in_archive(&folder, crate::archive::Kind::Message)
        .await?;
    eraser.in_database().await?;
    Ok(eraser.report)
}

impl<'a> Eraser<'a> {
    /// The audit comes first, so that no erasure is without one.
    async fn begin(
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

    async fn in_database(&mut self) -> Result<()> {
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
            Column::Receipt,
            Column::Conflict,
            Column::Message,
            Column::Post,
        ] {
            let mut past = 0;
            loop {
                let step = match column {
                    Column::Receipt => rows::receipt_texts(self.database, tenant, past).await?,
                    Column::Conflict => rows::conflict_texts(self.database, tenant, past).await?,
                    Column::Message => rows::message_texts(self.database, tenant, past).await?,
                    Column::Post => rows::post_texts(self.database, tenant, past).await?,
                };
                let Some(last) = step.last() else { break };
                past = last.place;
                let ids: Vec<i64> = step
                    .iter()
                    .filter(|text| needle.is_in(&text.bytes))
                    .map(|text| text.id)
                    .collect();
                match column {
                    Column::Receipt | Column::Conflict => self.receipts(ids).await?,
                    Column::Message => self.messages(&ids).await?,
                    Column::Post => self.posts(&ids).await?,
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
        let verdict = rows::order(&mut tx, tenant, reference).await?;
        self.settle(tx, Kind::Order, Vec::from_iter(verdict)).await
    }

    async fn receipts(&mut self, mut ids: Vec<i64>) -> Result<()> {
        ids.retain(|id| self.receipts_met.insert(*id));
        for ids in ids.chunks(ROWS_AT_ONCE) {
            let mut tx = self.database.begin(Limits::PATIENT).await?;
            let verdicts = rows::receipts(&mut tx, ids).await?;
            self.settle(tx, Kind::Receipt, verdicts).await?;
        }
        Ok(())
    }

    async fn messages(&mut self, ids: &[i64]) -> Result<()> {
        for ids in ids.chunks(ROWS_AT_ONCE) {
            let mut tx = self.database.begin(Limits::PATIENT).await?;
            let verdicts = rows::messages(&mut tx, ids).await?;
            self.settle(tx, Kind::Message, verdicts).await?;
        }
        Ok(())
    }

    async fn posts(&mut self, ids: &[i64]) -> Result<()> {
        for verdict in rows::posts(self.database, ids).await? {
            if !self.messages_skipped.contains(&verdict.id) {
                self.record(Kind::Message, verdict);
            }
        }
        Ok(())
    }

    /// A dry run rolls back.
    async fn settle(&mut self, tx: Tx, kind: Kind, verdicts: Vec<Verdict>) -> Result<()> {
        if !self.report.dry_run {
            tx.commit().await?;
        }
        for verdict in verdicts {
            self.record(kind, verdict);
        }
        Ok(())
    }

    fn record(&mut self, kind: Kind, verdict: Verdict) {
        let Verdict {
            tenant,
            id,
            reference,
            needed_as,
        } = verdict;
        let report = &mut self.report;
        let Some(reason) = needed_as else {
            match kind {
                Kind::Order => report.orders += 1,
                Kind::Receipt => report.receipts += 1,
                Kind::Message => report.messages += 1,
            }
            let order = reference.map(|reference| AffectedOrder { tenant, reference });
            report.affected_orders.extend(order);
            return;
        };
        if kind == Kind::Message {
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
enum Column {
    Receipt,
    Conflict,
    Message,
    Post,
}
