//! Reading a request's body within limits of time and memory.
//!
//! A small body is free. A larger one takes permits from a budget that all requests share as it
//! grows, and is refused if there are none left.

use std::{sync::Arc, time::Duration};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::answer::Answer;

const MAX_BYTES: usize = 1 << 20;
const DEADLINE: Duration = Duration::from_secs(10);
const DISCARD_DEADLINE: Duration = Duration::from_millis(500);
/// An ordinary webhook fits in this and needs no budget, so large slow bodies cannot starve it.
const FREE_BYTES: usize = 16 << 10;
const BUDGET_BYTES: usize = 16 << 20;

/// The memory that all large bodies share.
pub(crate) struct BodyBudget(Arc<Semaphore>);

/// Returns its share of the budget when dropped.
#[derive(Default)]
pub(crate) struct Share(Vec<OwnedSemaphorePermit>);

impl Default for BodyBudget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET_BYTES / FREE_BYTES)))
    }
}

impl BodyBudget {
    pub async fn read(&self, body: Body) -> Result<(Bytes, Share), Answer> {
        tokio::time::timeout(DEADLINE, self.collect(body))
            .await
            .unwrap_or(Err(Answer::TooSlow))
    }

    async fn collect(&self, mut body: Body) -> Result<(Bytes, Share), Answer> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if declared > MAX_BYTES {
            return Err(discard(body, Answer::TooLarge).await);
        }
        let mut bytes = Vec::with_capacity(declared.min(FREE_BYTES));
        let mut share = Share::default();
        while let Some(frame) = body.frame().await {
            let chunk = frame
                .map_err(|_| Answer::Truncated)?
                .into_data()
                .unwrap_or_default();
            if bytes.len() + chunk.len() > MAX_BYTES {
                return Err(discard(body, Answer::TooLarge).await);
            }
            bytes.extend_from_slice(&chunk);
            while bytes.len() > (1 + share.0.len()) * FREE_BYTES {
                let Ok(permit) = self.0.clone().try_acquire_owned() else {
                    drop((bytes, share));
                    return Err(discard(body, Answer::Overloaded).await);
                };
                share.0.push(permit);
            }
        }
        Ok((bytes.into(), share))
    }
}

/// Reads on for a moment, because closing on a client that is still writing resets the connection
/// before it can read the answer.
async fn discard(mut body: Body, answer: Answer) -> Answer {
    let rest = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = tokio::time::timeout(DISCARD_DEADLINE, rest).await;
    answer
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(bytes: usize) -> Body {
        Body::from(vec![b'x'; bytes])
    }

    #[tokio::test]
    async fn a_body_over_the_limit_is_refused() {
        let budget = BodyBudget::default();
        assert!(budget.read(body(MAX_BYTES)).await.is_ok());
        assert!(matches!(
            budget.read(body(MAX_BYTES + 1)).await,
            Err(Answer::TooLarge)
        ));
    }

    #[tokio::test]
    async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
        let budget = BodyBudget::default();
        let mut held = Vec::new();
        while let Ok(read) = budget.read(body(2 * FREE_BYTES)).await {
            held.push(read);
        }
        assert_eq!(held.len(), BUDGET_BYTES / FREE_BYTES);
        assert!(budget.read(body(FREE_BYTES)).await.is_ok());
        held.pop();
        assert!(budget.read(body(2 * FREE_BYTES)).await.is_ok());
    }
}
