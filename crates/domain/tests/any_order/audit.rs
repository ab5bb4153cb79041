//! What must be true when a trade has been played, in whatever order.

use std::collections::BTreeSet;

use proptest::{prop_assert, prop_assert_eq, test_runner::TestCaseResult};
use shiponce_domain::*;

use crate::{
    model::{self, Charge, Covers, Totals},
    steps::RELEASE,
    store::{self, Store},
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
        if order.is_shipped
            && order.paid_minor > Minor::ZERO
            && order.paid_minor == order.refunded_minor
        {
            prop_assert!(
                revocations > 0,
                "o{number} has shipped, is empty, and is not revoked"
            );
        }
        if let Terms::Parts { ship_at } = terms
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

    /// Every true refund of each covering payment had been heard of, and they come to all of it.
    fn nothing_is_revoked_while_money_is_left(&self) -> TestCaseResult {
        let revocations = self.store.revocations.iter();
        for payment in revocations.flat_map(|revocation| &revocation.covering) {
            let mut pieces = self.charges.iter().flat_map(|charge| &charge.pieces);
            let Some(piece) = pieces.find(|piece| piece.payment == payment.key.id.as_str()) else {
                continue;
            };
            let mut given_back = 0;
            for (number, refund) in piece.refunds.iter().enumerate() {
                let is_imported = number == 0
                    && payment
                        .import
                        .as_ref()
                        .is_some_and(|import| import.refunded_minor > Minor::ZERO);
                let is_heard = payment.refunds.iter().any(|heard| {
                    heard.refund_id.as_str() == refund.id && heard.status != RefundStatus::Pending
                });
                if is_imported || is_heard {
                    given_back += refund.minor;
                }
            }
            prop_assert_eq!(
                given_back,
                piece.minor,
                "revoked with money on {}",
                &piece.payment
            );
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
        for charge in self.charges.iter().filter(|charge| charge.left() > 0) {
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
                has_shipped || is_a_part || is_under_review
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
