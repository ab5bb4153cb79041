//! What must be true when a trade has been played, in whatever order.

use std::collections::BTreeSet;

use proptest::{prop_assert, prop_assert_eq, test_runner::TestCaseResult};
use shiponce_domain::*;

use crate::{
    heard::Heard,
    model::{self, Charge, Covers, Totals},
    steps::RELEASE,
    store::{self, Shipment, Store},
    trade::{Naming, Terms, Trade},
};

pub struct Audit<'a> {
    trade: &'a Trade,
    store: &'a Store,
    charges: Vec<Charge>,
}

impl<'a> Audit<'a> {
    pub fn check(trade: &'a Trade, store: &'a Store) -> TestCaseResult {
        let audit = Self {
            trade,
            store,
            charges: model::charges(trade),
        };
        for order in 0..trade.orders.len() {
            audit.totals_are_the_models(order)?;
            audit.ships_once_and_is_revoked_when_empty(order)?;
            audit.sequence_has_no_gap(order)?;
        }
        audit.nothing_ships_while_its_money_is_gone_or_going()?;
        audit.nothing_is_revoked_while_money_is_left()?;
        audit.no_message_repeats_or_tells_of_a_release()?;
        audit.no_capture_rests_in_silence()
    }

    fn count(&self, kind: MessageType, order: &Order) -> usize {
        let messages = self.store.messages.iter();
        messages
            .filter(|message| store::is(message, kind, order))
            .count()
    }

    /// Whether a payment shipped a decoy before a higher rank named its order, and this is one of
    /// the two.
    fn is_in_a_conflict(&self, order: usize) -> bool {
        let mut sales = self.trade.sales.iter();
        sales.any(|sale| {
            let mut reviews = self.store.order(sale.order).reviews.iter();
            sale.naming == Naming::OverBrowser
                && (sale.order == order || sale.decoy() == order)
                && reviews.any(|review| review.reason == ReviewReason::ReferenceConflict)
        })
    }

    fn totals_are_the_models(&self, number: usize) -> TestCaseResult {
        if self.is_in_a_conflict(number)
            || model::may_ship_on_a_later_invoice(self.trade.orders[number])
        {
            return Ok(());
        }
        let order = self.store.order(number);
        let found = Totals {
            status: order.status,
            paid: order.paid_minor.get(),
            refunded: order.refunded_minor.get(),
        };
        let possible = model::possible_totals(self.trade, number);
        prop_assert!(
            possible.contains(&found),
            "o{number} has {found:?}, not {possible:?}"
        );

        let renews = |charge: &&Charge| charge.order == number && charge.covers == Covers::Renews;
        let renewals = self.charges.iter().filter(renews).count();
        prop_assert_eq!(
            self.count(MessageType::OrderRenewed, order),
            renewals,
            "renewals"
        );
        Ok(())
    }

    fn ships_once_and_is_revoked_when_empty(&self, number: usize) -> TestCaseResult {
        let order = self.store.order(number);
        let terms = self.trade.orders[number];
        let is_imported = matches!(terms, Terms::Imported(_));
        let shipments = usize::from(order.is_shipped && !is_imported);
        prop_assert_eq!(
            self.count(MessageType::OrderPaid, order),
            shipments,
            "o{}",
            number
        );

        let revocations = self.count(MessageType::OrderRefunded, order);
        prop_assert!(
            order.is_shipped || revocations == 0,
            "o{number} is revoked, unshipped"
        );
        let renews = |charge: &Charge| {
            charge.order == number && charge.covers == Covers::Renews && charge.left() > 0
        };
        let restorations = self.count(MessageType::OrderRestored, order);
        prop_assert!(
            restorations == 0 || matches!(terms, Terms::Subscription(_)),
            "o{number} is restored"
        );
        if order.is_shipped
            && !self.charges.iter().any(renews)
            && order.paid_minor > Minor::ZERO
            && order.paid_minor == order.refunded_minor
        {
            prop_assert!(
                revocations > 0,
                "o{number} has shipped, is empty, and is not revoked"
            );
        }
        prop_assert_eq!(
            revocations,
            restorations + usize::from(order.is_revoked),
            "o{}",
            number
        );
        let is_under_review = order
            .reviews
            .iter()
            .any(|review| review.resolution.is_none());
        let mut charges = self.charges.iter();
        let is_going = charges.any(|charge| charge.order == number && charge.is_going());
        if let Terms::Parts { ship_at } = terms
            && !is_under_review
            && !is_going
            && order.paid_minor.get() - order.refunded_minor.get() >= ship_at
        {
            prop_assert!(
                order.is_shipped,
                "o{number} has enough, and has not shipped"
            );
        }
        Ok(())
    }

    fn sequence_has_no_gap(&self, number: usize) -> TestCaseResult {
        let order = self.store.order(number);
        let messages = self
            .store
            .messages
            .iter()
            .filter(|message| store::is_about(message, order));
        let sequences: Vec<i64> = messages.filter_map(|message| message.sequence).collect();
        prop_assert_eq!(sequences, Vec::from_iter(1..=order.last_sequence));
        Ok(())
    }

    fn nothing_ships_while_its_money_is_gone_or_going(&self) -> TestCaseResult {
        for Shipment { order, heard } in &self.store.shipments {
            let is_gone_or_going = |key: &PaymentKey| {
                let charge = self
                    .charges
                    .iter()
                    .find(|charge| charge.has(key.id.as_str()));
                // The shop may have vouched for more than was captured, and more than has gone back.
                let is_vouched = self.store.payments[&key.id]
                    .details
                    .vouch
                    .as_ref()
                    .is_some_and(|vouch| vouch.amount.minor.get() > charge.unwrap().paid());
                let by = |count: &usize| {
                    Heard(&self.store.heard[..*count]).is_gone_or_going(charge.unwrap())
                };
                !is_vouched && heard.iter().all(by)
            };
            let has_shipped_on_nothing = match order.parts {
                Some(parts) if parts.ship_at_minor == Some(Minor::ZERO) => false,
                Some(_) => order.covered_by.iter().all(is_gone_or_going),
                None => order.shipped_by.iter().all(is_gone_or_going),
            };
            prop_assert!(!has_shipped_on_nothing, "{} shipped", order.reference);
        }
        Ok(())
    }

    /// The events had said of each covering payment that all of it was gone.
    fn nothing_is_revoked_while_money_is_left(&self) -> TestCaseResult {
        for revocation in &self.store.revocations {
            let heard = Heard(&self.store.heard[..revocation.heard]);
            for payment in &revocation.covering {
                let mut pieces = self.charges.iter().flat_map(|charge| &charge.pieces);
                let Some(piece) = pieces.find(|piece| piece.payment == payment.key.id.as_str())
                else {
                    continue;
                };
                let imported = payment
                    .import
                    .as_ref()
                    .map(|import| import.refunded_minor.get());
                prop_assert!(
                    heard.has_been_gone(piece, imported.unwrap_or(0)),
                    "revoked with money on {}",
                    &piece.payment
                );
            }
        }
        Ok(())
    }

    fn no_message_repeats_or_tells_of_a_release(&self) -> TestCaseResult {
        let mut ids = BTreeSet::new();
        for message in &self.store.messages {
            let id = message.id.as_str();
            prop_assert!(ids.insert(id), "{id} was written twice");
            prop_assert!(
                !id.contains(&format!(":{RELEASE}-")),
                "{id} tells of a release"
            );
        }
        Ok(())
    }

    fn no_capture_rests_in_silence(&self) -> TestCaseResult {
        let has_money = |charge: &&Charge| charge.left() > 0 && !charge.is_going();
        for charge in self.charges.iter().filter(has_money) {
            let is_its = |key: &PaymentKey| charge.has(key.id.as_str());
            let is_seen_to = |order: &Order| {
                let has_shipped = order.shipped_by.as_ref().is_some_and(is_its);
                let is_listed_or_shipped = order.is_shipped || order.holds_unshipped_parts;
                let is_a_part = order.parts.is_some()
                    && is_listed_or_shipped
                    && order.covered_by.iter().any(is_its);
                let mut reviews = order.reviews.iter();
                let is_under_review =
                    reviews.any(|review| review.resolution.is_none() && is_its(&review.payment));
                ((has_shipped || is_a_part) && !order.is_revoked) || is_under_review
            };
            let renews = charge.invoice.as_ref().is_some_and(|invoice| {
                let id = format!(":order.renewed:gateway:{invoice}");
                self.store
                    .messages
                    .iter()
                    .any(|message| message.id.as_str().ends_with(&id))
            });
            let mut waiting = self.store.waiting.iter();
            let waits = waiting.any(|event| charge.has(event.payment_id().unwrap().as_str()));
            prop_assert!(
                self.store.orders.values().any(is_seen_to) || renews || waits,
                "nobody is told of {charge:?}"
            );
        }
        Ok(())
    }
}
