//! Captures that are judged together, as one.
//!
//! Most tenders are a single capture. There are two exceptions:
//!
//! - The captures of one purchase that the gateway calls paid, such as 450 and 50 on a Razorpay
//!   order of 500.
//! - The reports of one invoice: the payment itself, and any session or invoice that stood in for
//!   it. They are the same money, so a stand-in counts only while it is alone. What the invoice's total
//!   has beyond its payments, such as the customer's credit, counts too.

use crate::{
    Invoice, Minor, Money, Order, Payment, PaymentKey, PaymentStatus, RefundStatus, Settlement,
    money_back::Counting,
};

pub(crate) struct Tender<'a> {
    /// The first is the one that messages and reviews name.
    payments: Vec<&'a Payment>,
}

/// How much of a tender is left after its refunds and chargebacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Funds {
    Gone,
    Part,
    Whole,
}

/// A tender's money, in its order's currency.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Balance {
    pub paid: Minor,
    pub refunded: Minor,
    pub funds: Funds,
    /// What it counts for as a part, before and after its refunds. An offer or a fee makes this
    /// differ from what was paid.
    pub worth: Minor,
    pub worth_left: Minor,
    /// More than one try succeeded under one payment id, and the extra money is still there.
    pub is_charged_twice: bool,
    /// All that shiponce has heard of is refunded, but the gateway says that more was paid.
    pub has_only_unheard_money: bool,
}

/// Sorts an order's payments into tenders, and leaves out those that never had money.
pub(crate) fn group<'a>(payments: &[&'a Payment]) -> Vec<Tender<'a>> {
    let mut captures = payments.to_vec();
    captures.retain(|payment| payment.charged.is_some());
    // So that each tender starts with the payment that leads it.
    captures.sort_by_key(|payment| (payment.is_stand_in(), payment.details.closing.is_none()));

    let mut tenders: Vec<Tender> = Vec::new();
    for capture in captures {
        match tenders.iter_mut().find(|tender| tender.takes(capture)) {
            Some(tender) => tender.payments.push(capture),
            None => tenders.push(Tender {
                payments: vec![capture],
            }),
        }
    }
    tenders
}

impl<'a> Tender<'a> {
    fn takes(&self, other: &Payment) -> bool {
        let lead = self.lead();
        if lead.key.gateway != other.key.gateway {
            return false;
        }
        if let Some(closing) = &lead.details.closing {
            // A capture of the whole price is a payment of its own, even on the same purchase.
            let is_part = |payment: &Payment| {
                payment.charged.as_ref().is_some_and(|charged| {
                    charged.currency == closing.price.currency
                        && charged.minor < closing.price.minor
                })
            };
            let shares_purchase = !lead.details.purchases.is_disjoint(&other.details.purchases);
            return shares_purchase && is_part(lead) && is_part(other);
        }
        match (&lead.invoice, &other.invoice) {
            (Some(ours), Some(theirs)) => ours.id == theirs.id,
            (None, _) | (_, None) => false,
        }
    }

    pub fn lead(&self) -> &'a Payment {
        self.payments[0]
    }

    pub fn payments(&self) -> &[&'a Payment] {
        &self.payments
    }

    pub fn has(&self, key: &PaymentKey) -> bool {
        self.payments.iter().any(|payment| payment.key == *key)
    }

    /// The payments that hold its money.
    pub fn carriers(&self) -> impl Iterator<Item = &'a Payment> {
        let others = self.payments[1..].iter().copied();
        std::iter::once(self.lead()).chain(others.filter(|payment| !payment.is_stand_in()))
    }

    /// What all its payments together know of their invoice.
    pub fn invoice(&self) -> Option<Invoice> {
        let mut reports = self
            .payments
            .iter()
            .filter_map(|payment| payment.invoice.as_ref());
        let mut invoice = reports.next()?.clone();
        for report in reports {
            invoice.merge(report);
        }
        Some(invoice)
    }

    pub fn figures(&self) -> impl Iterator<Item = &'a Money> + Clone {
        self.payments.iter().flat_map(|payment| &payment.figures)
    }

    /// False where only the shop's word was for it, and the gateway has released the money.
    pub fn is_captured(&self) -> bool {
        self.lead().status == PaymentStatus::Captured
    }

    pub fn is_free(&self) -> bool {
        self.charged().plus(self.beyond_payments()) == Minor::ZERO
    }

    pub fn awaits_price(&self) -> bool {
        self.payments
            .iter()
            .all(|payment| payment.details.awaits_price)
    }

    pub fn has_lost_dispute(&self) -> bool {
        self.payments
            .iter()
            .any(|payment| payment.disputes.lost().next().is_some())
    }

    pub fn has_pending_refund(&self) -> bool {
        let mut refunds = self.carriers().flat_map(|payment| &payment.refunds);
        refunds.any(|refund| refund.status == RefundStatus::Pending)
    }

    /// Whether one is an invoice's stand-in, and the other may yet turn out to be its payment.
    pub fn may_be_same_money_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.lead(), other.lead());
        let stands_in_for =
            |one: &Payment, two: &Payment| one.is_stand_in() && two.invoice.is_none();
        ours.key.gateway == theirs.key.gateway
            && ours.charged == theirs.charged
            && (stands_in_for(ours, theirs) || stands_in_for(theirs, ours))
    }

    /// Whether a part from before the closing one has been refunded. The purchase may then never
    /// have been whole.
    pub fn has_refunded_earlier_part(&self, order: &Order) -> bool {
        let mut earlier = self.carriers().skip(1);
        earlier.any(|part| {
            let refunded = part.money_back(&order.amount, Counting::default());
            refunded.in_charge_currency > Minor::ZERO
        })
    }

    /// What it pays for in the order's currency. Absent if no report gives that.
    pub fn worth(&self, order: &Order) -> Option<Minor> {
        let currency = &order.amount.currency;
        let is_a_charge = |figure: &Money| {
            self.payments
                .iter()
                .any(|payment| payment.charged.as_ref() == Some(figure))
        };
        let prices = self
            .figures()
            .filter(|figure| figure.currency == *currency && !is_a_charge(figure));
        let price = prices.map(|price| price.minor).max();
        price.or(self
            .is_charged_in_currency_of(order)
            .then(|| self.charged().plus(self.beyond_payments())))
    }

    /// What a refund in another currency than the charge's is measured against.
    pub fn price(&self, order: &Order) -> Money {
        let minor = match order.parts {
            Some(_) => self.worth(order).unwrap_or(order.amount.minor),
            None => order.amount.minor,
        };
        Money {
            currency: order.amount.currency.clone(),
            minor,
        }
    }

    pub fn is_charged_in_currency_of(&self, order: &Order) -> bool {
        let charged = self.lead().charged.as_ref();
        charged.is_some_and(|charged| charged.currency == order.amount.currency)
    }

    fn charged(&self) -> Minor {
        self.carriers().map(Payment::charged_in_all).sum()
    }

    fn settlement(&self) -> Option<Settlement> {
        let charged = self.lead().charged.as_ref()?;
        let settlement = self.invoice()?.settlement;
        settlement.filter(|settlement| settlement.total.currency == charged.currency)
    }

    /// What paid its invoice besides the payments that are known.
    fn beyond_payments(&self) -> Minor {
        let total = self.settlement().map(|settlement| settlement.total.minor);
        total.unwrap_or_default().less(self.charged())
    }

    /// What the gateway says was charged for its purchase or invoice, and no event has told of yet.
    fn unheard(&self) -> Minor {
        let charged_in_all = match (&self.lead().details.closing, self.settlement()) {
            (Some(closing), _) if closing.is_in_parts => closing.price.minor,
            (_, Some(settlement)) => settlement.charged_minor,
            (Some(_) | None, None) => Minor::ZERO,
        };
        charged_in_all.less(self.charged())
    }

    pub fn balance(&self, order: &Order, counting: Counting) -> Balance {
        let price = self.price(order);
        let mut refunded = Minor::ZERO;
        let mut has_refund = false;
        let mut heard_left = Minor::ZERO;
        // What was taken by further tries that succeeded under one payment id.
        let mut surplus = Minor::ZERO;
        for payment in self.carriers() {
            let back = payment.money_back(&price, counting);
            refunded = refunded.plus(back.in_order_currency);
            has_refund |= back.in_charge_currency > Minor::ZERO;
            heard_left = heard_left.plus(payment.charged_in_all().less(back.in_charge_currency));
            surplus = surplus.plus(payment.charged_in_all().less(charged_once(payment)));
        }
        let unheard = self.unheard();
        let uncounted = unheard.max(self.beyond_payments());
        let left = heard_left.plus(uncounted);
        let whole = self.charged().plus(uncounted).less(surplus);
        let funds = if !has_refund || (left >= whole && left > Minor::ZERO) {
            Funds::Whole
        } else if left > Minor::ZERO {
            Funds::Part
        } else {
            Funds::Gone
        };
        Balance {
            paid: if self.is_charged_in_currency_of(order) {
                self.charged().plus(self.beyond_payments())
            } else {
                price.minor
            },
            refunded,
            funds,
            worth: price.minor,
            worth_left: if has_refund {
                price.minor.share(left, self.charged().plus(uncounted))
            } else {
                price.minor
            },
            is_charged_twice: left > whole,
            has_only_unheard_money: has_refund
                && heard_left == Minor::ZERO
                && unheard > Minor::ZERO,
        }
    }
}

fn charged_once(payment: &Payment) -> Minor {
    payment
        .charged
        .as_ref()
        .map_or(Minor::ZERO, |charged| charged.minor)
}
