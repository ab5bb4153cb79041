//! The one polling loop.
//!
//! It repeats a bounded step: at once while the step finds more work, after a pause when it finds none,
//! and with backoff while it fails. A run of failures is logged once, and is a problem if it lasts.

use std::{convert::Infallible, fmt::Display, time::Duration};

use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Backoff,
    troubles::{self, Trouble},
};

/// The kind of problem.
const FAILS: &str = "task_fails";
/// Longer than any wait between two tries. It ends the problem of a loop that is dropped while it fails.
const FAILURE_LASTS: Duration = Duration::from_secs(120);

/// Whether a step left work waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remaining {
    More,
    Nothing,
}

impl Remaining {
    pub fn more_if(has_more: bool) -> Self {
        if has_more { Self::More } else { Self::Nothing }
    }
}

pub struct Poller<'a> {
    task: &'a str,
    interval: Duration,
    wake_up: Option<&'a Notify>,
    backoff: Backoff,
    is_failing: bool,
}

impl<'a> Poller<'a> {
    /// `task` follows "cannot" in the log, as in "cannot retry receipts".
    pub fn new(task: &'a str, interval: Duration) -> Self {
        Self {
            task,
            interval,
            wake_up: None,
            backoff: Backoff::for_outage(),
            is_failing: false,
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

    /// For a step that others wait for after an outage: a failure is followed by the usual pause.
    pub fn without_backoff(self) -> Self {
        let backoff = Backoff::new(self.interval, self.interval);
        self.with_backoff(backoff)
    }

    /// Runs until it is dropped.
    pub async fn run<Step, Error: Display>(mut self, mut step: impl FnMut() -> Step) -> Infallible
    where
        Step: Future<Output = Result<Remaining, Error>>,
    {
        loop {
            let remaining = self.note(step().await);
            self.wait_after(remaining).await;
        }
    }

    /// Runs until `stop`, which cuts a wait short but never a step.
    pub async fn run_until<Error: Display>(
        mut self,
        stop: &CancellationToken,
        mut step: impl AsyncFnMut() -> Result<Remaining, Error>,
    ) {
        while !stop.is_cancelled() {
            let remaining = self.note(step().await);
            stop.run_until_cancelled(self.wait_after(remaining)).await;
        }
    }

    /// Logs the first failure of a run of them.
    fn note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        match &result {
            Ok(_) => {
                self.backoff.reset();
                if self.is_failing {
                    troubles::clear(FAILS, self.task);
                }
            }
            Err(error) => {
                if !self.is_failing {
                    tracing::warn!(%error, "cannot {}; will keep trying", self.task);
                }
                Trouble::new(FAILS, self.task, error).raise_for(FAILURE_LASTS);
            }
        }
        self.is_failing = result.is_err();
        result.ok()
    }

    /// `remaining` is `None` after a step that failed.
    async fn wait_after(&mut self, remaining: Option<Remaining>) {
        match remaining {
            Some(Remaining::More) => {}
            Some(Remaining::Nothing) => self.pause().await,
            None => sleep(self.backoff.next_wait()).await,
        }
    }

    async fn pause(&self) {
        match self.wake_up {
            Some(wake_up) => _ = timeout(self.interval, wake_up.notified()).await,
            None => sleep(self.interval).await,
        }
    }
}

/// Repeats a step until it succeeds, backing off and logging as a [`Poller`] does.
pub async fn retry<T, Step, Error: Display>(task: &str, mut step: impl FnMut() -> Step) -> T
where
    Step: Future<Output = Result<T, Error>>,
{
    let mut poller = Poller::new(task, Duration::ZERO);
    loop {
        if let Some(value) = poller.note(step().await) {
            return value;
        }
        poller.wait_after(None).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_pauses_only_after_a_step_that_is_empty_or_fails() {
        let started = Instant::now();
        let mut script = [Ok(Remaining::More), Ok(Remaining::Nothing), Err("down")].into_iter();
        let mut seconds = Vec::new();
        let second = Duration::from_secs(1);
        let poller =
            Poller::new("test", 10 * second).with_backoff(Backoff::new(9 * second, second));
        let running = poller.run(|| {
            seconds.push(started.elapsed().as_secs());
            std::future::ready(script.next().unwrap_or(Ok(Remaining::Nothing)))
        });
        let _ = timeout(15 * second, running).await;
        assert_eq!(seconds, [0, 0, 10, 11]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stop_lets_the_step_end_and_skips_the_pause() {
        let started = Instant::now();
        let stop = CancellationToken::new();
        let step = async || {
            stop.cancel();
            sleep(Duration::from_secs(1)).await;
            Ok::<_, Infallible>(Remaining::Nothing)
        };
        Poller::new("test", Duration::from_secs(10))
            .run_until(&stop, step)
            .await;
        assert_eq!(started.elapsed().as_secs(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_retry_ends_with_the_first_success() {
        let mut script = [Err("down"), Err("down"), Ok(1), Ok(2)].into_iter();
        let step = || std::future::ready(script.next().unwrap());
        assert_eq!(retry("test", step).await, 1);
    }
}
