//! Writing down what the broker said of a batch.

use shiponce_domain::OutboxState;
use shiponce_postgres::{Database, Result, Tx, columns::column};

use super::{LIMITS, array_literal};
use crate::scheduler::Route;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowUpdate {
    pub id: i64,
    pub route: Route,
    /// As it was when claimed. If it has changed, an operator or a refill has asked for the row to go again.
    pub queued_micros: i64,
    pub state: OutboxState,
    pub error: Option<String>,
    /// The queues with `deliver_to` that get it as it is marked.
    pub posted_to: Vec<String>,
}

/// Commits the transaction that locked the rows.
pub async fn settle(mut tx: Tx, updates: &[RowUpdate]) -> Result<()> {
    let (published, others): (Vec<&RowUpdate>, Vec<&RowUpdate>) = updates
        .iter()
        .partition(|update| update.state == OutboxState::Published);
    post(&mut tx, updates).await?;
    write(&mut tx, &others).await?;
    let ids = array_literal(published.iter().map(|update| update.id));
    tx.commit_with(&format!("select shiponce.mark_published('{ids}')"))
        .await
}

/// For when that transaction was lost, and its locks with it. Safe to repeat.
pub async fn settle_again(database: &Database, updates: &[RowUpdate]) -> Result<()> {
    let published = updates
        .iter()
        .filter(|update| update.state == OutboxState::Published);
    let ids = array_literal(published.map(|update| update.id));
    let requeue = format!("select shiponce.requeue_missed_by_refill('{ids}')");
    let (mut tx, _) = database.begin_with(LIMITS, &requeue).await?;
    post(&mut tx, updates).await?;
    write(&mut tx, &updates.iter().collect::<Vec<_>>()).await?;
    tx.commit().await
}

async fn post(tx: &mut Tx, updates: &[RowUpdate]) -> Result<()> {
    let posts: Vec<(&str, &RowUpdate)> = updates
        .iter()
        .flat_map(|update| {
            update
                .posted_to
                .iter()
                .map(move |queue| (queue.as_str(), update))
        })
        .collect();
    if posts.is_empty() {
        return Ok(());
    }
    let query = sqlx::query!(
        "select from shiponce.post_messages($1, $2, $3)",
        column(&posts, |(queue, _)| *queue) as _,
        column(&posts, |(_, update)| update.id) as _,
        column(&posts, |(_, update)| update.queued_micros) as _,
    );
    query.execute(tx).await?;
    Ok(())
}

/// Leaves alone a row that someone else has settled or queued anew.
async fn write(tx: &mut Tx, updates: &[&RowUpdate]) -> Result<()> {
    if updates.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "select from shiponce.settle_messages($1, $2, $3, $4)",
        column(updates, |update| update.id) as _,
        column(updates, |update| update.queued_micros) as _,
        column(updates, |update| update.state.into_str()) as _,
        column(updates, |update| update.error.as_deref()) as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}
