//! What each order must come to, by the manual's rules.
//!
//! It reads the trade, and never an event or anything that the ledger worked out. Where the manual
//! lets arrival decide whether a capture covers, it gives the totals for both.

use shiponce_domain::OrderStatus;

use crate::trade::{
    self, Case, FIRST_PART, LAST_PART, Naming, PRICE, Paying, Refunds, Repayment, Sale, Terms,
    Trade,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Totals {
    pub status: OrderStatus,
    pub paid: i64,
    pub refunded: i64,
}

/// Money that was taken for one purchase, at its worth in paise.
#[derive(Clone, Debug)]
pub struct Charge {
    pub order: usize,
    pub pieces: Vec<Piece>,
    /// The id under which its invoice may have reported it.
    pub invoice: Option<String>,
    pub covers: Covers,
}

#[derive(Clone, Debug)]
pub struct Piece {
    pub payment: String,
    pub minor: i64,
    pub refunds: Vec<Repayment>,
    /// What its dispute is for, if it has one.
    pub disputed: i64,
    is_charged_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covers {
    Yes,
    No,
    /// Only if it was heard of before the news that speaks against it.
    IfFirst,
    /// It is a later invoice of a subscription.
    Renews,
}

impl Piece {
    fn new(payment: String, minor: i64, refunds: Refunds) -> Self {
        Self {
            refunds: refunds.of(&payment, minor),
            payment,
            minor,
            disputed: minor,
            is_charged_back: false,
        }
    }

    /// A chargeback takes only what the refunds have left.
    fn gone(&self, counts: impl Fn(&Repayment) -> bool) -> i64 {
        let refunds = self
            .refunds
            .iter()
            .filter(|refund| !refund.fails && counts(refund));
        let refunded: i64 = refunds.map(|refund| refund.minor).sum();
        let lost = if self.is_charged_back {
            self.disputed
        } else {
            0
        };
        (refunded + lost).min(self.minor)
    }
}

impl Charge {
    pub fn paid(&self) -> i64 {
        self.pieces.iter().map(|piece| piece.minor).sum()
    }

    fn refunded(&self) -> i64 {
        let gone = |piece: &Piece| piece.gone(|refund| !refund.stays_pending);
        self.pieces.iter().map(gone).sum()
    }

    /// Whether it has money, and pending refunds would take all of that.
    pub fn is_going(&self) -> bool {
        let going: i64 = self.pieces.iter().map(|piece| piece.gone(|_| true)).sum();
        self.left() > 0 && going == self.paid()
    }

    pub fn left(&self) -> i64 {
        self.paid() - self.refunded()
    }

    pub fn has(&self, payment: &str) -> bool {
        self.invoice.as_deref() == Some(payment)
            || self.pieces.iter().any(|piece| piece.payment == payment)
    }
}

fn is_matched(sale: &Sale) -> bool {
    let is_vouched = matches!(
        sale.payment,
        Paying::Cash(_) | Paying::Vouched(_) | Paying::VouchedAndReleased
    );
    is_vouched || sale.naming != Naming::Nothing
}

fn charge_of_sale(trade: &Trade, number: usize) -> Option<Charge> {
    let sale = &trade.sales[number];
    let own = |minor, refunds| Piece::new(trade::sale_payment(number), minor, refunds);
    let first = |refunds| Piece::new(trade::first_part(number), FIRST_PART, refunds);
    let mut pieces = match sale.payment {
        Paying::Held | Paying::Released => return None,
        Paying::Captured(minor) | Paying::Cash(minor) | Paying::Vouched(minor) => {
            vec![own(minor, sale.refunds)]
        }
        Paying::InTwo {
            is_first_refunded: true,
        } => vec![first(sale.refunds), own(LAST_PART, Refunds::None)],
        Paying::InTwo {
            is_first_refunded: false,
        } => vec![first(Refunds::None), own(LAST_PART, sale.refunds)],
        Paying::CapturedAtLast
        | Paying::Foreign
        | Paying::Converted { .. }
        | Paying::PartlyCaptured { .. }
        | Paying::TwoTries
        | Paying::VouchedAndReleased => vec![own(PRICE, sale.refunds)],
    };
    let last = pieces.last_mut()?;
    last.is_charged_back = sale.dispute.is_some_and(Case::is_lost);
    last.disputed = sale.disputed_part().unwrap_or(last.minor);
    let mut charge = Charge {
        order: sale.order,
        pieces,
        invoice: None,
        covers: Covers::Yes,
    };
    let terms = trade.orders[sale.order];
    let fits = charge.paid() == PRICE || matches!(terms, Terms::Parts { .. });
    charge.covers =
        if !is_matched(sale) || terms == Terms::Cancelled || sale.payment == Paying::Foreign {
            Covers::No
        } else if !fits && matches!(sale.payment, Paying::Vouched(_)) {
            Covers::IfFirst
        } else if !fits {
            Covers::No
        } else if sale.payment == Paying::VouchedAndReleased {
            Covers::IfFirst
        } else {
            Covers::Yes
        };
    Some(charge)
}

pub fn charges(trade: &Trade) -> Vec<Charge> {
    let sales = 0..trade.sales.len();
    let mut charges: Vec<Charge> = sales
        .filter_map(|sale| charge_of_sale(trade, sale))
        .collect();
    for (order, terms) in trade.orders.iter().enumerate() {
        match *terms {
            Terms::Imported(refunds) => charges.push(Charge {
                order,
                pieces: vec![Piece::new(trade::imported_payment(order), PRICE, refunds)],
                invoice: None,
                covers: Covers::Yes,
            }),
            Terms::Subscription(subscription) => {
                for number in 1..=subscription.invoices {
                    let is_first = number == 1;
                    let refunds = if is_first {
                        subscription.first_refunds
                    } else {
                        subscription.later_refunds
                    };
                    charges.push(Charge {
                        order,
                        pieces: vec![Piece {
                            is_charged_back: is_first
                                && subscription.first_dispute.is_some_and(Case::is_lost),
                            ..Piece::new(trade::invoice_payment(order, number), PRICE, refunds)
                        }],
                        invoice: Some(trade::invoice(order, number)),
                        covers: if is_first {
                            Covers::Yes
                        } else {
                            Covers::Renews
                        },
                    });
                }
            }
            Terms::Whole | Terms::Late | Terms::Cancelled | Terms::Parts { .. } => {}
        }
    }
    charges
}

/// Whether a later invoice may be the order's payment, because the first had lost its money
/// before it could ship anything.
pub fn may_ship_on_a_later_invoice(terms: Terms) -> bool {
    let Terms::Subscription(subscription) = terms else {
        return false;
    };
    let keeps_money = matches!(subscription.first_refunds, Refunds::None | Refunds::Half)
        && matches!(
            subscription.first_dispute,
            None | Some(Case::Closed | Case::Won)
        );
    subscription.invoices > 1 && !keeps_money
}

/// Just one, unless a capture covers only if it came first.
pub fn possible_totals(trade: &Trade, order: usize) -> Vec<Totals> {
    let charges = charges(trade);
    let mut choices: Vec<Vec<&Charge>> = vec![Vec::new()];
    for charge in charges.iter().filter(|charge| charge.order == order) {
        let mut with_it = choices.clone();
        for covering in &mut with_it {
            covering.push(charge);
        }
        match charge.covers {
            Covers::Yes => choices = with_it,
            Covers::IfFirst => choices.extend(with_it),
            Covers::No | Covers::Renews => {}
        }
    }
    let mut terms = vec![trade.orders[order]];
    let is_overstated = |sale: &Sale| {
        sale.order == order && matches!(sale.payment, Paying::Vouched(minor) if minor < PRICE)
    };
    if matches!(terms[0], Terms::Parts { .. }) && trade.sales.iter().any(is_overstated) {
        // It may have shipped on the shop's word, with less than it takes.
        terms.push(Terms::Parts { ship_at: 0 });
    }
    let is_held = trade
        .sales
        .iter()
        .any(|sale| sale.order == order && sale.payment == Paying::Held && is_matched(sale));
    let mut possible = Vec::new();
    for covering in &choices {
        possible.extend(terms.iter().map(|terms| totals(*terms, covering, is_held)));
        // It is not paid if the pending refund was heard of in time to keep it from shipping.
        if covering
            .iter()
            .all(|charge| charge.left() == 0 || charge.is_going())
            && covering.iter().any(|charge| charge.is_going())
        {
            possible.push(Totals {
                status: totals(terms[0], &[], is_held).status,
                ..totals(terms[0], covering, is_held)
            });
        }
    }
    possible
}

fn totals(terms: Terms, covering: &[&Charge], is_held: bool) -> Totals {
    let paid = covering.iter().map(|charge| charge.paid()).sum();
    let refunded = covering.iter().map(|charge| charge.refunded()).sum();
    let status = match terms {
        Terms::Cancelled => OrderStatus::Cancelled,
        Terms::Parts { ship_at } => status_of_parts(paid, paid - refunded, ship_at),
        _ if covering.iter().any(|charge| charge.refunded() == 0) => OrderStatus::Paid,
        _ if paid > refunded => OrderStatus::PartiallyRefunded,
        _ if paid > 0 => OrderStatus::Refunded,
        _ if is_held => OrderStatus::Authorized,
        _ => OrderStatus::PaymentPending,
    };
    Totals {
        status,
        paid,
        refunded,
    }
}

fn status_of_parts(paid: i64, left: i64, ship_at: i64) -> OrderStatus {
    if paid == 0 {
        OrderStatus::PaymentPending
    } else if left == 0 && paid >= ship_at {
        OrderStatus::Refunded
    } else if paid < PRICE {
        OrderStatus::PartiallyPaid
    } else if left >= PRICE {
        OrderStatus::Paid
    } else {
        OrderStatus::PartiallyRefunded
    }
}
