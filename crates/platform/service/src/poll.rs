//! The one polling loop.
//!
//! It repeats a bounded step: at once while the step finds more work, after a pause when it finds none,
//! and with backoff while it fails. A run of failures is logged once.

use std::{convert::Infallible, fmt::Display, time::Duration};

use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::Backoff;

/// Whether a step left work waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    More,
    Empty,
}

impl Backlog {
    pub fn more_if(has_more: bool) -> Self {
        if has_more { Self::More } else { Self::Empty }
    }
}

pub struct Poller<'a> {
    task: &'a str,
    interval: Duration,
    wake_up: Option<&'a Notify>,
    backoff: Backoff,
}

impl<'a> Poller<'a> {
    /// `task` follows "cannot" in the log, as in "cannot retry receipts".
    pub fn new(task: &'a str, interval: Duration) -> Self {
        Self {
            task,
            interval,
            wake_up: None,
            backoff: Backoff::for_outage(),
        }
    }

    /// A notification cuts the pause short.
    pub fn woken_by(self, wake_up: &'a Notify) -> Self {
        Self {
            wake_up: Some(wake_up),
            ..self
        }
    }

    pub fn with_backoff(self, backoff: Backoff) -> Self {
        Self { backoff, ..self }
    }

    /// Runs until it is dropped.
    pub async fn run<Step, Error: Display>(mut self, mut step: impl FnMut() -> Step) -> Infallible
    where
        Step: Future<Output = Result<Backlog, Error>>,
    {
        let mut is_failing = false;
        loop {
            let result = step().await.map_err(|error| {
                if !is_failing {
                    tracing::warn!(%error, "cannot {}; will keep trying", self.task);
                }
            });
            is_failing = result.is_err();
            match result {
                Ok(Backlog::More) => self.backoff.reset(),
                Ok(Backlog::Empty) => {
                    self.backoff.reset();
                    self.pause().await;
                }
                Err(()) => sleep(self.backoff.next_wait()).await,
            }
        }
    }

    async fn pause(&self) {
        match self.wake_up {
            Some(wake_up) => _ = timeout(self.interval, wake_up.notified()).await,
            None => sleep(self.interval).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_pauses_only_after_a_step_that_is_empty_or_fails() {
        let started = Instant::now();
        let mut script = [Ok(Backlog::More), Ok(Backlog::Empty), Err("down")].into_iter();
        let mut seconds = Vec::new();
        let second = Duration::from_secs(1);
        let poller =
            Poller::new("test", 10 * second).with_backoff(Backoff::new(9 * second, second));
        let running = poller.run(|| {
            seconds.push(started.elapsed().as_secs());
            std::future::ready(script.next().unwrap_or(Ok(Backlog::Empty)))
        });
        let _ = timeout(15 * second, running).await;
        assert_eq!(seconds, [0, 0, 10, 11]);
    }
}
