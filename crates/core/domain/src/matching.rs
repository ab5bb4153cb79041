//! Which order a payment is for.
//!
//! Whatever names an order is a [`Claim`], and its [`Rank`] says how far it can be trusted. The
//! best claim wins. A payment remembers the rank by which it was matched, and only a better one
//! can take it elsewhere.
//!
//! For example, a browser's note names B, and the Razorpay order's `receipt` later names A. The
//! payment moves to A. If it has already shipped B, A gets a review instead.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{Reference, UnknownWord};

/// Most trusted first.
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
pub enum Rank {
    /// `record_payment`, an import, or an operator's decision.
    Shop,
    Link,
    /// `reference_key`, on something that the shop's server made for this purchase.
    Key,
    SubscriptionLink,
    /// `reference_key`, on the subscription that the invoice belongs to.
    SubscriptionKey,
    /// The gateway's own field, such as `receipt`. The shop may use it for something else.
    Field,
    /// What a browser can set.
    Browser,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub rank: Rank,
    pub reference: Reference,
}

/// What a payment remembers of its matching.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Matching {
    /// By which it has its order. Absent for a match that is not to be questioned.
    pub rank: Option<Rank>,
    /// The best that any of its events has made, whether or not that order exists.
    pub claim: Option<Claim>,
    /// It has been taken from an order, or another order has a better claim to it.
    pub has_moved: bool,
}

impl Rank {
    /// Such a claim shuts out all lower ones, even while its own order is not registered.
    fn is_exclusive(self) -> bool {
        match self {
            Self::Shop
            | Self::Link
            | Self::Key
            | Self::SubscriptionLink
            | Self::SubscriptionKey => true,
            Self::Field | Self::Browser => false,
        }
    }

    /// Whether a match by it is good enough to link the event's other ids.
    pub(crate) fn teaches_links(self) -> bool {
        self != Self::Browser
    }
}

impl Claim {
    pub fn new(rank: Rank, reference: Reference) -> Self {
        Self { rank, reference }
    }

    /// The first of the best rank.
    pub(crate) fn best<'a>(claims: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        claims.into_iter().min_by_key(|claim| claim.rank)
    }
}

impl Matching {
    pub(crate) fn remember<'a>(&mut self, claims: impl IntoIterator<Item = &'a Claim>) {
        if let Some(best) = Claim::best(claims)
            && self
                .claim
                .as_ref()
                .is_none_or(|known| best.rank < known.rank)
        {
            self.claim = Some(best.clone());
        }
    }
}

/// The claim that beats the rank by which the payment is matched now, if there is one. It may name
/// the same order, or one that is not registered.
pub(crate) fn challenger(
    current: Option<Rank>,
    claims: &[Claim],
    is_registered: impl Fn(&Reference) -> bool,
) -> Option<&Claim> {
    let beats_current = |claim: &&Claim| match current {
        None => true,
        // A link may be one that this very payment taught, so it overrules only a browser.
        Some(current) if claim.rank == Rank::Link => current == Rank::Browser,
        Some(current) => claim.rank < current,
    };
    let counts = |claim: &&Claim| claim.rank.is_exclusive() || is_registered(&claim.reference);
    Claim::best(claims.iter().filter(beats_current).filter(counts))
}

#[cfg(test)]
mod tests {
    use super::{Rank::*, *};

    /// Only the orders `a` and `b` are registered.
    fn winner(current: Option<Rank>, claims: &[(Rank, &str)]) -> Option<String> {
        let claims: Vec<Claim> = claims
            .iter()
            .map(|(rank, reference)| Claim::new(*rank, reference.parse().unwrap()))
            .collect();
        let is_registered = |reference: &Reference| ["a", "b"].contains(&reference.as_str());
        challenger(current, &claims, is_registered).map(|claim| claim.reference.to_string())
    }

    #[test]
    fn the_shops_own_key_alone_counts_even_if_its_order_is_unknown() {
        assert_eq!(winner(None, &[(Field, "a"), (Key, "b")]).unwrap(), "b");
        assert_eq!(winner(None, &[(Field, "a"), (Key, "x")]).unwrap(), "x");
    }

    #[test]
    fn a_gateways_field_counts_only_if_it_names_a_registered_order() {
        assert_eq!(winner(None, &[(Field, "x"), (Browser, "b")]).unwrap(), "b");
        assert_eq!(winner(None, &[(Field, "x"), (Browser, "y")]), None);
    }

    #[test]
    fn only_a_better_rank_challenges_a_match() {
        assert_eq!(winner(Some(Browser), &[(Field, "a")]).unwrap(), "a");
        assert_eq!(winner(Some(Field), &[(Field, "a"), (Browser, "b")]), None);
    }

    #[test]
    fn a_link_comes_first_but_moves_only_what_a_browser_matched() {
        assert_eq!(winner(None, &[(Key, "b"), (Link, "a")]).unwrap(), "a");
        assert_eq!(winner(Some(Browser), &[(Link, "a")]).unwrap(), "a");
        assert_eq!(
            winner(Some(Field), &[(Link, "a"), (Key, "b")]).unwrap(),
            "b"
        );
    }
}
