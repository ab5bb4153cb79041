//! The relay's loop, for as long as one outlet lasts.
//!
//! Each time round it claims at most one batch and hands it to a task of its own. It tells the
//! scheduler when the broker has answered a batch, and again when that is written down.

use std::{collections::HashMap, time::Duration};

use shiponce_service::Backoff;
use tokio::{
    sync::mpsc,
    task::{self, JoinError, JoinSet},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{
    BrokerState, Relay,
    batch::Locked,
    claim::{Claimed, Claimer},
    outbox::RowUpdate,
    outlet::Outlet,
    scheduler::{Answers, Batch},
};

const ALARM_POLL: Duration = Duration::from_millis(200);
/// More than the scheduler lets fly at once.
const MAX_ANSWERS: usize = 16;

struct Drain<'a> {
    relay: &'a Relay,
    claimer: &'a mut Claimer,
    outlet: Outlet,
    stop: &'a CancellationToken,
    exit: &'a CancellationToken,
    tasks: JoinSet<Vec<RowUpdate>>,
    batches: HashMap<task::Id, Batch>,
    answer: mpsc::Sender<(task::Id, Answers)>,
    answers: mpsc::Receiver<(task::Id, Answers)>,
}

/// `stop` ends this connection's work. Marking again goes on until `exit`.
pub(crate) async fn run(
    relay: &Relay,
    outlet: Outlet,
    stop: &CancellationToken,
    exit: &CancellationToken,
) {
    let (answer, answers) = mpsc::channel(MAX_ANSWERS);
    let mut drain = Drain {
        relay,
        claimer: &mut *relay.claimer.lock().await,
        outlet,
        stop,
        exit,
        tasks: JoinSet::new(),
        batches: HashMap::new(),
        answer,
        answers,
    };
    drain.claimer.scheduler.probe_all();
    drain.until_lost_or_stopped().await;
    if !stop.is_cancelled() {
        tracing::warn!("lost the broker; connecting again");
        relay.report(BrokerState::Disconnected);
    }
    while let Some(ended) = drain.tasks.join_next_with_id().await {
        drain.ended(ended);
    }
    if let Some(broker) = &drain.outlet.broker {
        broker.close().await;
    }
}

impl Drain<'_> {
    async fn until_lost_or_stopped(&mut self) {
        let stop = self.stop;
        let mut backoff = Backoff::for_outage();
        while !stop.is_cancelled() && !self.outlet.is_lost() {
            if self.outlet.is_blocked() {
                self.relay.report(BrokerState::Blocked);
                self.rest(ALARM_POLL).await;
                continue;
            }
            self.relay.report(BrokerState::Connected);
            let pause = match stop
                .run_until_cancelled(self.claimer.next(self.outlet.destination))
                .await
            {
                Some(Ok(Claimed::Batch(batch, locked))) => {
                    self.launch(batch, locked);
                    backoff.reset();
                    Duration::ZERO
                }
                Some(Ok(Claimed::Nothing(pause))) => pause,
                Some(Err(error)) => {
                    tracing::warn!(%error, "cannot read the outbox; will keep trying");
                    backoff.next_wait()
                }
                None => return,
            };
            self.rest(pause).await;
        }
    }

    fn launch(&mut self, batch: Batch, locked: Locked) {
        let outlet = self.outlet.clone();
        let stop = self.stop.clone();
        let answer = self.answer.clone();
        let task = self.tasks.spawn(async move {
            let (mut answers, sent) = locked.send(&outlet, &stop).await;
            if !sent.has_posts() {
                let _ = answer.try_send((task::id(), answers));
                return sent.settle().await;
            }
            // A post exists only once it is committed, and until then no later one of its key may follow.
            let unmarked = sent.settle().await;
            if !unmarked.is_empty() {
                answers.confirmed.clear();
            }
            let _ = answer.try_send((task::id(), answers));
            unmarked
        });
        self.batches.insert(task.id(), batch);
    }

    /// Ends early if a batch moves.
    async fn rest(&mut self, pause: Duration) {
        // Even a sleep of zero would wait for the timer's next tick.
        if !pause.is_zero() {
            tokio::select! {
                Some((id, answers)) = self.answers.recv() => self.answered(id, &answers),
                Some(ended) = self.tasks.join_next_with_id() => self.ended(ended),
                () = self.stop.cancelled() => {}
                () = sleep(pause) => {}
            }
        }
        self.take_answers();
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.ended(ended);
        }
    }

    fn take_answers(&mut self) {
        while let Ok((id, answers)) = self.answers.try_recv() {
            self.answered(id, &answers);
        }
    }

    fn answered(&mut self, id: task::Id, answers: &Answers) {
        if let Some(batch) = self.batches.get(&id) {
            self.claimer.tick();
            self.claimer.scheduler.answered(batch, answers);
        }
    }

    fn ended(&mut self, ended: Result<(task::Id, Vec<RowUpdate>), JoinError>) {
        self.take_answers();
        let id = match ended {
            Ok((id, unmarked)) => {
                self.claimer.mark_later(unmarked, self.exit);
                id
            }
            Err(error) => {
                tracing::error!(%error, "a batch was cut short; its rows will be sent again");
                error.id()
            }
        };
        if let Some(batch) = self.batches.remove(&id) {
            self.claimer.scheduler.ended(&batch);
        }
    }
}
