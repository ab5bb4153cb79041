//! Who fulfils a payment while a shop moves over from its old handler.
//!
//! The owner decides, and not the mode. A payment gets its owner from the mode in force at its first
//! event, and keeps it. An order follows its latest payment until it ships, and then keeps the owner
//! that shipped it. The old handler is sent the events of what is its own, and shiponce publishes
//! the messages of the rest. So a switch of mode in either direction neither doubles nor drops a
//! payment.
//!
//! For example: `pay_1` is authorised in `shadow`, the operator switches to `enforce`, and `pay_1`
//! is captured. The capture is still forwarded, and `order.paid` is written as `suppressed`.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{Class, Mode, OutboxState, UnknownWord};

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
pub enum Owner {
    /// The old handler.
    Legacy,
    Shiponce,
}

impl Owner {
    /// The state in which a message of this owner's is written.
    pub fn first_state(self) -> OutboxState {
        match self {
            Self::Shiponce => OutboxState::Pending,
            Self::Legacy => OutboxState::Suppressed,
        }
    }
}

/// How the endpoint that took an event stood at that moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routing {
    pub mode: Mode,
    pub has_old_handler: bool,
}

/// An order's part in the question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OrderOwner {
    pub owner: Option<Owner>,
    /// It has shipped, or the shop has told shiponce to ship it.
    pub is_final: bool,
}

/// The owners recorded along the way from one receipt to its order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ownership {
    pub receipt: Option<Owner>,
    pub payment: Option<Owner>,
    pub order: OrderOwner,
}

/// What the old handler gets of a request that has been recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forwarding {
    Nothing,
    EveryCopy,
    /// Until it has accepted one.
    OneCopy,
    /// The owner is not known yet. A 200 now could leave the old handler without an event that
    /// turns out to be its own, so the gateway must send it again.
    Undecided,
}

impl Routing {
    /// A shop that has no old handler.
    pub const ENFORCED: Self = Self {
        mode: Mode::Enforce,
        has_old_handler: false,
    };

    /// Who gets what nobody owns yet.
    pub fn default_owner(self) -> Owner {
        match self.mode {
            Mode::Shadow | Mode::Dedupe => Owner::Legacy,
            Mode::Enforce => Owner::Shiponce,
        }
    }

    /// The owner of a payment that has none, at an event of this class.
    pub fn claim(self, class: Class, order: OrderOwner) -> Option<Owner> {
        if self == Self::ENFORCED {
            // No old handler can get it, so it must not go the way of an earlier attempt.
            return order.if_final().or(Some(Owner::Shiponce));
        }
        match class {
            Class::Payment => order.owner.or(Some(self.default_owner())),
            // It may concern a payment from before shiponce.
            Class::Refund | Class::Dispute | Class::Other => None,
        }
    }

    pub fn forwarding(self, owner: Option<Owner>) -> Forwarding {
        if !self.has_old_handler {
            return Forwarding::Nothing;
        }
        match (owner, self.mode) {
            (Some(Owner::Shiponce), _) => Forwarding::Nothing,
            (Some(Owner::Legacy) | None, Mode::Shadow) => Forwarding::EveryCopy,
            (Some(Owner::Legacy), Mode::Dedupe | Mode::Enforce) => Forwarding::OneCopy,
            (None, Mode::Dedupe | Mode::Enforce) => Forwarding::Undecided,
        }
    }

    /// Whether a request that could not be verified or recorded passes to the old handler anyway.
    pub fn forwards_unrecorded(self) -> bool {
        self.has_old_handler && self.mode == Mode::Shadow
    }

    /// Whether the event belongs to an old handler that this endpoint no longer has.
    pub fn strands(self, class: Class, owner: Option<Owner>) -> bool {
        self == Self::ENFORCED && class != Class::Other && owner == Some(Owner::Legacy)
    }
}

impl OrderOwner {
    /// The order's owner once a payment of this owner's has been matched to it.
    pub fn following(self, payment: Option<Owner>) -> Option<Owner> {
        if self.is_final {
            self.owner
        } else {
            payment.or(self.owner)
        }
    }

    fn if_final(self) -> Option<Owner> {
        if self.is_final { self.owner } else { None }
    }
}

impl Ownership {
    /// The owner of a receipt about a payment. What nobody has claimed is the old handler's.
    pub fn of_receipt(payment: Option<Owner>) -> Owner {
        payment.unwrap_or(Owner::Legacy)
    }

    /// Whose event this is. Until an order ships each payment keeps its own side, so that all the
    /// events of whichever payment succeeds reach one handler.
    pub fn owner(self) -> Option<Owner> {
        self.order
            .if_final()
            .or(self.payment)
            .or(self.order.owner)
            .or(self.receipt)
    }
}
