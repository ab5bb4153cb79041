//! Who fulfils a payment while a shop moves over from its old handler.

use crate::{Mode, words};

words! {
    Owner {
        Legacy = "legacy",
        Shiponce = "shiponce",
    }
}

impl Mode {
    /// Who gets what nobody owns yet.
    pub fn owner(self) -> Owner {
        match self {
            Self::Shadow | Self::Dedupe => Owner::Legacy,
            Self::Enforce => Owner::Shiponce,
        }
    }
}

/// The owners recorded along the way from one receipt to its order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ownership {
    pub receipt: Option<Owner>,
    pub payment: Option<Owner>,
    pub order: Option<Owner>,
    pub order_is_shipped: bool,
}

impl Ownership {
    /// Whose event this is. Until an order ships each payment keeps its own side, so that all the
    /// events of whichever payment succeeds reach one handler.
    pub fn owner(self) -> Option<Owner> {
        let shipper = self.order.filter(|_| self.order_is_shipped);
        shipper.or(self.payment).or(self.order).or(self.receipt)
    }
}
