//! Which claimed rows may be sent without overtaking an earlier row of their key. No I/O.
//!
//! [`group`] sorts the rows into a run for each key. The claimer asks the database what is
//! unfinished before the [`heads`] of those runs, and [`plan`] decides each run by its answer.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use shiponce_domain::OutboxState;
use shiponce_store::outbox::{Blocker, Row, Setback};

/// The claimed rows of one key, in sequence order. A row with no key is a run by itself.
pub(crate) type Run = VecDeque<Row>;

#[derive(Default)]
pub(crate) struct Plan {
    /// Unbroken, and with nothing unfinished before them.
    pub ready: Vec<Run>,
    pub setbacks: Vec<Setback>,
    /// Keys whose earlier rows are with another batch.
    pub busy_keys: Vec<String>,
}

pub(crate) fn key_of(row: &Row) -> Option<String> {
    row.ordering_key
        .as_ref()
        .map(|key| format!("{}:{key}", row.tenant))
}

pub(crate) fn group(rows: Vec<Row>) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    let mut places = HashMap::new();
    for row in rows {
        let place = match key_of(&row) {
            Some(key) => *places.entry(key).or_insert(runs.len()),
            None => runs.len(),
        };
        match runs.get_mut(place) {
            Some(run) => run.push_back(row),
            None => runs.push(Run::from([row])),
        }
    }
    for run in &mut runs {
        run.make_contiguous().sort_by_key(|row| row.sequence);
    }
    runs
}

/// The first rows of those runs that may have something before them.
pub(crate) fn heads(runs: &[Run]) -> Vec<&Row> {
    runs.iter()
        .filter_map(Run::front)
        .filter(|head| head.sequence > Some(1))
        .collect()
}

pub(crate) fn plan(runs: Vec<Run>, blockers: Vec<Blocker>) -> Plan {
    let blockers: HashMap<i64, Blocker> = blockers
        .into_iter()
        .map(|blocker| (blocker.id, blocker))
        .collect();
    let mut plan = Plan::default();
    for mut run in runs {
        let Some(head) = run.front() else { continue };
        let set_back = |state, not_before| {
            run.iter().map(move |row| Setback {
                id: row.id,
                state,
                error: None,
                wait: Duration::ZERO,
                not_before,
            })
        };
        match blockers.get(&head.id) {
            None => {
                // What is missing from a gap may be with another relay.
                run.truncate(rows_before_gap(&run));
                plan.ready.push(run);
            }
            // Out of the index, so that no claim has to step over them again.
            Some(blocker) if blocker.state != OutboxState::Pending => {
                plan.setbacks.extend(set_back(OutboxState::Held, None));
            }
            // It is waiting out a backoff, or stands further back in the line. These go behind it.
            Some(blocker) if blocker.due_at > head.due_at => {
                plan.setbacks
                    .extend(set_back(OutboxState::Pending, Some(blocker.due_at)));
            }
            Some(_) => plan.busy_keys.extend(key_of(head)),
        }
    }
    plan
}

fn rows_before_gap(run: &Run) -> usize {
    let is_after_gap = |&place: &usize| {
        run[place].sequence != run[place - 1].sequence.map(|sequence| sequence + 1)
    };
    (1..run.len()).find(is_after_gap).unwrap_or(run.len())
}

#[cfg(test)]
mod tests {
    use shiponce_domain::Time;

    use super::*;

    fn row(id: i64, key: Option<(&str, i64)>) -> Row {
        Row {
            id,
            tenant: "t".to_owned(),
            dedupe_key: id.to_string(),
            event_type: "mail".to_owned(),
            ordering_key: key.map(|(key, _)| key.to_owned()),
            sequence: key.map(|(_, sequence)| sequence),
            attempts: 0,
            queued_at: Time::default(),
            due_at: Time::default(),
            traceparent: None,
            body: String::new(),
        }
    }

    fn ready_ids(plan: &Plan) -> Vec<Vec<i64>> {
        plan.ready
            .iter()
            .map(|run| run.iter().map(|row| row.id).collect())
            .collect()
    }

    #[test]
    fn a_run_is_sorted_and_ends_at_its_first_gap() {
        let rows = vec![
            row(2, Some(("a", 2))),
            row(9, None),
            row(1, Some(("a", 1))),
            row(4, Some(("a", 4))),
            row(8, None),
        ];
        assert_eq!(
            ready_ids(&plan(group(rows), Vec::new())),
            [vec![1, 2], vec![9], vec![8]]
        );
    }

    #[test]
    fn what_comes_before_a_run_decides_its_fate() {
        let rows = vec![
            row(1, Some(("dead", 2))),
            row(2, Some(("later", 2))),
            row(3, Some(("busy", 2))),
        ];
        let later = Time::default() + Duration::from_secs(9);
        let blockers = vec![
            Blocker {
                id: 1,
                state: OutboxState::Dead,
                due_at: Time::default(),
            },
            Blocker {
                id: 2,
                state: OutboxState::Pending,
                due_at: later,
            },
            Blocker {
                id: 3,
                state: OutboxState::Pending,
                due_at: Time::default(),
            },
        ];
        let plan = plan(group(rows), blockers);
        let setbacks: Vec<_> = plan
            .setbacks
            .iter()
            .map(|s| (s.id, s.state, s.not_before))
            .collect();
        assert_eq!(
            setbacks,
            [
                (1, OutboxState::Held, None),
                (2, OutboxState::Pending, Some(later))
            ]
        );
        assert_eq!(
            (plan.ready.len(), plan.busy_keys),
            (0, vec!["t:busy".to_owned()])
        );
    }
}
