//! What became of a webhook.

use crate::words;

words! {
    Outcome {
        Applied = "applied",
        NoChange = "no_change",
        Review = "review",
        Waiting = "waiting",
        /// Waited a day for its order. Only a receipt has this outcome.
        Unmatched = "unmatched",
        Ignored = "ignored",
        Error = "error",
        /// Only a delivery has this outcome.
        Duplicate = "duplicate",
        /// Only a delivery has this outcome.
        Conflict = "conflict",
    }
}

impl Outcome {
    /// A receipt with one of these still needs an order, a mended fault or an operator.
    pub const UNFINISHED: &[Self] = &[Self::Waiting, Self::Unmatched, Self::Error];

    pub fn is_unfinished(self) -> bool {
        Self::UNFINISHED.contains(&self)
    }

    /// A receipt's outcome after a further try that by itself would have given `latest`.
    pub fn then(self, latest: Self) -> Self {
        match (self, latest) {
            (Self::Review, _) | (_, Self::Review) => Self::Review,
            // A replay of finished work finds nothing new, which says nothing against the first try.
            (Self::Applied | Self::NoChange, _) if latest != Self::Applied => self,
            (Self::Unmatched, Self::Waiting) => Self::Unmatched,
            // It has been read as a payment once. Other settings must not explain that away.
            (Self::Waiting | Self::Unmatched, Self::Ignored) => self,
            // Its facts were stored by the try that could not finish.
            (Self::Waiting | Self::Unmatched | Self::Error, Self::NoChange) => Self::Applied,
            _ => latest,
        }
    }
}
