//! The `amount_basis` setting, and the figures that a capture has under it.
//!
//! Under `list`, a report that says only what the buyer paid waits for a price. A report that has
//! the price adds it with [`add_price`].

use serde::{Deserialize, Serialize};
use shiponce_domain::{Capture, Money};

/// Which amount is compared with the order's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AmountBasis {
    Charged,
    List,
}

impl AmountBasis {
    /// The figure of a report that says only what the buyer paid.
    pub(crate) fn figure_of_charge(self, charged: &Money) -> Option<Money> {
        match self {
            Self::Charged => Some(charged.clone()),
            Self::List => None,
        }
    }

    /// The capture of a report that says only what the buyer paid.
    pub(crate) fn capture_of(self, charged: Money) -> Capture {
        Capture {
            awaits_price: self == Self::List,
            ..Capture::of(charged)
        }
    }
}

/// Makes `price` the capture's last figure, so that it no longer waits for one.
pub(crate) fn add_price(capture: &mut Capture, price: Money) {
    capture.figures.retain(|figure| *figure != price);
    capture.figures.push(price);
    capture.awaits_price = false;
}
