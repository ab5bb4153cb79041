//! Everything known of one payment.
//!
//! Facts only accumulate: a status only rises, a set only grows, and of two amounts the larger
//! stands. So the same facts give the same payment in any order. What it all means for an order is
//! worked out afresh each time, in `money_back`, `tender` and `allocation`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{
    Capture, Closing, Dispute, Disputes, Fact, GatewayRef, Invoice, Matching, Minor, Money, Owner,
    PaymentKey, Price, Reference, Refund, RefundId, RefundStatus, RefundTotal, Tenant, Time,
    UnknownWord,
};

/// A payment keeps at most this many of its tries, prices or purchases.
const MAX_KEPT: usize = 32;

/// What the gateway reports only ever moves a payment down this list.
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
pub enum PaymentStatus {
    Pending,
    Failed,
    Authorized,
    Cancelled,
    Captured,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payment {
    pub tenant: Tenant,
    pub key: PaymentKey,
    /// Its order, once matched.
    pub reference: Option<Reference>,
    pub matching: Matching,
    pub handled_by: Option<Owner>,
    pub status: PaymentStatus,
    /// What the buyer really paid, against which refunds are measured.
    pub charged: Option<Money>,
    /// When the first report of the capture says that it was made. No later one moves it to another month.
    pub captured_at: Option<Time>,
    /// The figures of every report of the authorisation or, once captured, of the capture.
    pub figures: Vec<Money>,
    pub has_failed: bool,
    pub invoice: Option<Invoice>,
    /// It pays a later invoice of its order's subscription, and no longer bears on that order.
    pub is_renewal: bool,
    pub import: Option<Import>,
    /// All that are not folded, and any that an event names.
    pub refunds: Vec<Refund>,
    pub disputes: Disputes,
    pub details: Details,
}

/// What only some payments have. It is stored as JSON, so a field's name can never change, here or in
/// a type that it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The most that any report says was held.
    #[serde(skip_serializing_if = "is_default")]
    pub held: Option<Money>,
    /// No report of the capture has had the list price.
    #[serde(skip_serializing_if = "is_default")]
    pub awaits_price: bool,
    /// No report of the capture has had what the buyer really paid.
    #[serde(skip_serializing_if = "is_default")]
    pub is_charge_assumed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub prices: Vec<Price>,
    #[serde(skip_serializing_if = "is_default")]
    pub purchases: BTreeSet<GatewayRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub closing: Option<Closing>,
    #[serde(skip_serializing_if = "is_default")]
    pub captured_attempts: BTreeSet<GatewayRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed_attempts: BTreeSet<GatewayRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub vouch: Option<Vouch>,
    /// What the folded refunds add up to, in the charge's currency.
    #[serde(skip_serializing_if = "is_default")]
    pub folded_minor: Minor,
    #[serde(skip_serializing_if = "is_default")]
    pub has_folded: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub refund_total: Option<RefundTotal>,
    /// It looks like the token payment that authorises a mandate.
    #[serde(skip_serializing_if = "is_default")]
    pub is_mandate: bool,
    /// When the last news of it came. A doubt that an event may yet clear is timed from here.
    #[serde(skip_serializing_if = "is_default")]
    pub heard_at: Option<Time>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The shop's word that the payment was captured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vouch {
    pub amount: Money,
    /// The gateway has reported a capture too, and the payment has the gateway's figures.
    pub is_confirmed: bool,
}

/// What the shop said had been refunded when it imported the payment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub at: Time,
    pub refunded_minor: Minor,
    /// The refunds that were already stored then, as they stood. They are not announced.
    pub known_refunds: Vec<(RefundId, RefundStatus)>,
    /// The same for its disputes.
    pub known_disputes: Vec<Dispute>,
}

impl Payment {
    pub fn new(tenant: Tenant, key: PaymentKey) -> Self {
        Self {
            tenant,
            key,
            reference: None,
            matching: Matching::default(),
            handled_by: None,
            status: PaymentStatus::Pending,
            charged: None,
            captured_at: None,
            figures: Vec::new(),
            has_failed: false,
            invoice: None,
            is_renewal: false,
            import: None,
            refunds: Vec::new(),
            disputes: Disputes::default(),
            details: Details::default(),
        }
    }

    pub(crate) fn record(&mut self, fact: &Fact) {
        match fact {
            Fact::Pending | Fact::Subscription(_) => {}
            Fact::Mandate => self.details.is_mandate = true,
            Fact::Failed { attempt } => {
                self.has_failed = true;
                self.reach(PaymentStatus::Failed);
                keep(&mut self.details.failed_attempts, attempt);
            }
            Fact::Authorized { held, figure } => {
                self.reach(PaymentStatus::Authorized);
                raise(&mut self.details.held, held);
                if self.status == PaymentStatus::Authorized {
                    self.add_figures(figure);
                }
            }
            Fact::Cancelled if self.has_only_the_shops_word() => {
                self.status = PaymentStatus::Cancelled;
            }
            Fact::Cancelled => self.reach(PaymentStatus::Cancelled),
            Fact::Captured(capture) => self.record_capture(capture),
            Fact::Vouched(amount) => self.record_vouch(amount),
            Fact::Refund(refund) => self.record_refund(refund),
            Fact::RefundTotal(report) => {
                let totals = [self.details.refund_total.take(), Some(report.clone())];
                let totals = totals.into_iter().flatten();
                self.details.refund_total =
                    totals.max_by_key(|total| (total.at, total.amount.minor));
            }
            Fact::Dispute(dispute) => self.disputes.record(dispute),
            Fact::Price(price) => {
                let prices = &mut self.details.prices;
                if prices.len() < MAX_KEPT && !prices.contains(price) {
                    prices.push(price.clone());
                }
            }
            Fact::Invoice(report) => match &mut self.invoice {
                Some(invoice) => invoice.merge(report),
                None => self.invoice = Some(report.clone()),
            },
        }
        self.apply_prices();
    }

    fn reach(&mut self, status: PaymentStatus) {
        if status > self.status {
            // An authorisation of the full amount must not vouch for a partial capture.
            self.figures.clear();
            self.status = status;
        }
    }

    fn add_figures<'a>(&mut self, figures: impl IntoIterator<Item = &'a Money>) {
        for figure in figures {
            if !self.figures.contains(figure) {
                self.figures.push(figure.clone());
            }
        }
    }

    fn record_capture(&mut self, capture: &Capture) {
        if self.has_only_the_shops_word() {
            self.charged = None;
            self.figures.clear();
        }
        if let Some(vouch) = &mut self.details.vouch {
            vouch.is_confirmed = true;
        }
        self.reach(PaymentStatus::Captured);
        let has_price = !self.figures.is_empty() && !self.details.awaits_price;
        self.details.awaits_price = capture.awaits_price && !has_price;
        self.add_figures(&capture.figures);
        let has_real_charge = self.charged.is_some() && !self.details.is_charge_assumed;
        match (has_real_charge, capture.is_charge_assumed) {
            (true, true) => {}
            (false, false) => self.charged = Some(capture.charged.clone()),
            (true, false) | (false, true) => raise(&mut self.charged, &capture.charged),
        }
        self.details.is_charge_assumed = capture.is_charge_assumed && !has_real_charge;

        let details = &mut self.details;
        if let Some(held) = &capture.held {
            raise(&mut details.held, held);
        }
        keep(&mut details.captured_attempts, &capture.attempt);
        keep(&mut details.purchases, &capture.purchases);
        if let Some(report) = &capture.closing {
            let closing = details.closing.get_or_insert_with(|| report.clone());
            closing.is_in_parts |= report.is_in_parts;
        }
    }

    /// The shop's word counts as a capture only where the gateway has not had the last word.
    fn record_vouch(&mut self, amount: &Money) {
        if self.details.vouch.is_some() {
            return;
        }
        let is_confirmed = self.status == PaymentStatus::Captured;
        self.details.vouch = Some(Vouch {
            amount: amount.clone(),
            is_confirmed,
        });
        if !is_confirmed {
            self.charged = Some(amount.clone());
            self.figures = vec![amount.clone()];
            if self.status != PaymentStatus::Cancelled {
                self.status = PaymentStatus::Captured;
            }
        }
    }

    fn record_refund(&mut self, report: &Refund) {
        self.unfold_refund(&report.refund_id);
        let mut refunds = self.refunds.iter_mut();
        match refunds.find(|known| known.refund_id == report.refund_id) {
            Some(known) => known.merge(report),
            None => self.refunds.push(report.clone()),
        }
    }

    /// A price holds only for the very charge that it was given for.
    fn apply_prices(&mut self) {
        for price in self.details.prices.clone() {
            if self.charged.as_ref() == Some(&price.charge) {
                self.add_figures([&price.price]);
                self.details.awaits_price = false;
            }
        }
    }

    /// Forgets the shop's word for it. Returns that amount, or nothing if the gateway has told of its money.
    pub(crate) fn withdraw(&mut self) -> Option<Money> {
        let has_gone_back =
            !self.refunds.is_empty() || self.details.has_folded || !self.disputes.stages.is_empty();
        if !self.has_only_the_shops_word() || has_gone_back {
            return None;
        }
        self.charged = None;
        self.captured_at = None;
        self.figures.clear();
        self.matching.claim = None;
        if self.status == PaymentStatus::Captured {
            self.status = if self.has_failed {
                PaymentStatus::Failed
            } else {
                PaymentStatus::Pending
            };
        }
        self.details.vouch.take().map(|vouch| vouch.amount)
    }

    fn has_only_the_shops_word(&self) -> bool {
        self.details
            .vouch
            .as_ref()
            .is_some_and(|vouch| !vouch.is_confirmed)
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.invoice
            .as_ref()
            .is_some_and(|invoice| invoice.is_stand_in)
    }

    /// Whether an event told anything that shows from outside. One that only confirms the order,
    /// or adds to the details, does not.
    pub(crate) fn is_news_since(&self, before: &Self) -> bool {
        self.reference != before.reference
            || self.handled_by != before.handled_by
            || self.status != before.status
            || self.charged != before.charged
            || self.figures != before.figures
            || self.has_failed != before.has_failed
            || !self.disputes.states().eq(before.disputes.states())
            || self.unlisted_refunds() != before.unlisted_refunds()
            || !self.refund_states().eq(before.refund_states())
    }

    fn refund_states(&self) -> impl Iterator<Item = (RefundStatus, Minor)> {
        self.refunds
            .iter()
            .map(|refund| (refund.status, refund.amount_minor))
    }

    /// Whether the import found this refund already stored as it now stands.
    pub(crate) fn was_refund_imported(&self, refund: &Refund) -> bool {
        let mut known = self.import.iter().flat_map(|import| &import.known_refunds);
        known.any(|(id, status)| *id == refund.refund_id && *status == refund.status)
    }

    /// This stage of the dispute as the import found it, if it was stored by then.
    pub(crate) fn dispute_at_import(&self, dispute: &Dispute) -> Option<&Dispute> {
        let mut known = self.import.iter().flat_map(|import| &import.known_disputes);
        known.find(|known| known.is_same_stage(dispute))
    }

    /// Whether the import found this stage of the dispute closed as it now is.
    pub(crate) fn was_verdict_imported(&self, dispute: &Dispute) -> bool {
        self.dispute_at_import(dispute)
            .is_some_and(|then| then.result == dispute.result)
    }
}

/// Keeps the larger of two reports of one amount. Should they differ in currency, the choice is
/// arbitrary, but the same whichever came first.
fn raise(known: &mut Option<Money>, report: &Money) {
    let rank = |money: &Money| (money.currency.clone(), money.minor);
    if known
        .as_ref()
        .is_none_or(|known| rank(report) > rank(known))
    {
        *known = Some(report.clone());
    }
}

/// Adds to the set, up to `MAX_KEPT`.
fn keep<'a>(known: &mut BTreeSet<GatewayRef>, more: impl IntoIterator<Item = &'a GatewayRef>) {
    let room = MAX_KEPT.saturating_sub(known.len());
    known.extend(more.into_iter().take(room).cloned());
}
