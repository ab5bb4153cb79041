//! The states of an outbox row, the moves that an operator may make between them, and why a publish
//! failed.
//!
//! A row is unfinished while the relay still owes it to the broker, and settled after that. Only a
//! settled row may be pruned.
//!
//! What a move may take depends on how closely the operator has named the rows. `discard --since 1h`
//! takes only dead rows. To discard a pending one, which could lose a shipment, the operator must
//! name that row or say `--state pending`.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::UnknownWord;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray, sqlx::Decode)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum OutboxState {
    Pending,
    Published,
    Unrouted,
    Dead,
    Held,
    Discarded,
    Suppressed,
}

impl OutboxState {
    pub fn is_unfinished(self) -> bool {
        match self {
            Self::Pending | Self::Dead | Self::Held => true,
            Self::Published | Self::Unrouted | Self::Discarded | Self::Suppressed => false,
        }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize
)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::of::<Self>)]
pub enum OutboxMove {
    Retry,
    Discard,
    Resend,
}

/// How closely an operator has named the rows to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterScope {
    /// Neither a row nor a state.
    Loose,
    /// One row, by its id.
    Row,
    /// A state, with or without a row.
    State,
}

impl OutboxMove {
    /// The states that it takes rows from.
    pub fn sources(self, naming: FilterScope) -> &'static [OutboxState] {
        use OutboxState::{Dead, Discarded, Held, Pending, Published, Suppressed, Unrouted};
        match (self, naming) {
            (Self::Retry | Self::Discard, FilterScope::Loose) => &[Dead],
            (Self::Retry, FilterScope::Row | FilterScope::State) => &[Dead, Pending, Unrouted],
            (Self::Discard, FilterScope::Row | FilterScope::State) => {
                &[Dead, Held, Pending, Unrouted]
            }
            (Self::Resend, FilterScope::Loose) => &[Published, Unrouted],
            (Self::Resend, FilterScope::Row) => &[Published, Unrouted, Discarded],
            (Self::Resend, FilterScope::State) => &[Published, Unrouted, Discarded, Suppressed],
        }
    }

    pub fn target(self) -> OutboxState {
        match self {
            Self::Retry | Self::Resend => OutboxState::Pending,
            Self::Discard => OutboxState::Discarded,
        }
    }

    /// Whether to offer it, unasked, for one row in this state.
    pub fn is_offered_for(self, state: OutboxState) -> bool {
        let is_useful = match self {
            // For a settled row it would do the same as a resend.
            Self::Retry => state.is_unfinished(),
            // A pending row goes out by itself.
            Self::Discard => state.is_unfinished() && state != OutboxState::Pending,
            Self::Resend => true,
        };
        is_useful && self.sources(FilterScope::Row).contains(&state)
    }
}

/// Why the broker did not take a row. Its text is the row's `last_error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PublishFailure {
    /// The broker returned the message.
    NoQueue { routing_key: String },
    /// The broker declined or refused it, for this reason.
    Rejected(String),
}

impl PublishFailure {
    /// Whether `last_error` says that a row with this routing key was returned.
    pub fn is_no_queue(last_error: &str, routing_key: &str) -> bool {
        let routing_key = routing_key.to_owned();
        last_error == Self::NoQueue { routing_key }.to_string()
    }
}

impl fmt::Display for PublishFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Stored rows are recognised by this text, so it cannot change.
            Self::NoQueue { routing_key } => write!(f, "no queue is bound for {routing_key}"),
            Self::Rejected(reason) => f.write_str(reason),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{OutboxMove::*, OutboxState::*, *};

    #[test]
    fn a_loose_filter_neither_drops_a_live_row_nor_revives_a_dropped_one() {
        assert_eq!(Discard.sources(FilterScope::Loose), [Dead]);
        assert_eq!(Resend.sources(FilterScope::Loose), [Published, Unrouted]);
    }

    #[test]
    fn a_suppressed_row_moves_only_by_a_resend_that_names_its_state() {
        for change in OutboxMove::VARIANTS {
            for naming in [FilterScope::Loose, FilterScope::Row, FilterScope::State] {
                let expected = *change == Resend && naming == FilterScope::State;
                assert_eq!(change.sources(naming).contains(&Suppressed), expected);
            }
        }
    }

    #[test]
    fn a_resend_takes_exactly_the_settled_states() {
        for state in OutboxState::VARIANTS {
            let is_taken = Resend.sources(FilterScope::State).contains(state);
            assert_eq!(is_taken, !state.is_unfinished(), "{state}");
        }
    }

    #[test]
    fn each_move_is_offered_where_it_helps() {
        let offered = |change: OutboxMove| -> Vec<OutboxState> {
            let states = OutboxState::VARIANTS.iter().copied();
            states
                .filter(|state| change.is_offered_for(*state))
                .collect()
        };
        assert_eq!(offered(Retry), [Pending, Dead]);
        assert_eq!(offered(Discard), [Dead, Held]);
        assert_eq!(offered(Resend), [Published, Unrouted, Discarded]);
    }

    #[test]
    fn a_return_is_recognised_only_for_its_own_routing_key() {
        let stored = "no queue is bound for shop.order.paid";
        assert!(PublishFailure::is_no_queue(stored, "shop.order.paid"));
        assert!(!PublishFailure::is_no_queue(stored, "shop.order"));
        assert!(!PublishFailure::is_no_queue("nacked", "shop.order.paid"));
    }
}
