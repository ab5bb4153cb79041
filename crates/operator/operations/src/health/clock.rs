//! Making due the times that a wrong clock has put far ahead. `functions/clock.sql` has the limits.

use std::{convert::Infallible, time::Duration};

use shiponce_postgres::{Database, DatabaseError, Limits};
use shiponce_service::{Poller, Remaining};

const EVERY: Duration = Duration::from_secs(5);

pub async fn keep_mending(database: &Database) -> Infallible {
    let step = || async {
        let (tx, _) = database
            .begin_with(Limits::BRIEF, "select shiponce.mend_future_times()")
            .await?;
        tx.commit().await?;
        Ok::<_, DatabaseError>(Remaining::Nothing)
    };
    Poller::new("look for times that are too far ahead", EVERY)
        .without_backoff()
        .run(step)
        .await
}
