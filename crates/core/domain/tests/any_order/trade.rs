//! What really happened at a shop: a few orders, and what their buyers did.
//!
//! `model` works out from this what each order must come to. `steps` tells the same as events.

use proptest::{collection::vec, option, prelude::*, sample::select};

/// Of every order, in paise.
pub const PRICE: i64 = 1000;
/// The two captures of a purchase that is paid `InTwo`.
pub const FIRST_PART: i64 = 600;
pub const LAST_PART: i64 = PRICE - FIRST_PART;
const ORDERS: usize = 3;
/// More than a payment keeps unfolded.
const MANY_REFUNDS: i64 = 20;

#[derive(Clone, Debug)]
pub struct Trade {
    pub orders: Vec<Terms>,
    pub sales: Vec<Sale>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terms {
    Whole,
    /// Registered at any point among the events.
    Late,
    Cancelled,
    Parts {
        ship_at: i64,
    },
    /// Paid and shipped before, and refunded as this says, then and since.
    Imported(Refunds),
    Subscription(Subscription),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub invoices: u32,
    /// An invoice's own event has its money and not its payment, as at Stripe.
    pub has_stand_ins: bool,
    pub first_refunds: Refunds,
    pub first_dispute: Option<Case>,
    pub later_refunds: Refunds,
}

#[derive(Clone, Copy, Debug)]
pub struct Sale {
    pub order: usize,
    pub naming: Naming,
    pub payment: Paying,
    pub refunds: Refunds,
    pub dispute: Option<Case>,
}

/// How a sale's events name its order. The decoy is the next order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Key,
    Field,
    Browser,
    /// The shop links the purchase, at any point among the events.
    Link,
    /// The gateway's field names the decoy.
    KeyOverField,
    /// The key names the decoy, and the shop has linked the purchase beforehand.
    LinkOverKey,
    /// A browser's note names the decoy, and a sibling event names the order.
    OverBrowser,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paying {
    Captured(i64),
    /// After a failure and a hold.
    CapturedAtLast,
    /// The price's figure, in dollars.
    Foreign,
    /// Twice the price's figure in dollars, which a sibling event says is worth the price.
    Converted {
        is_refunded_in_rupees: bool,
    },
    Held,
    /// The release is also reported as a refund.
    Released,
    /// The price is captured, and the rest of the hold comes back as a refund.
    PartlyCaptured {
        held: i64,
    },
    /// One try succeeds. Another, under the same id, fails and is refunded.
    TwoTries,
    /// Two captures on one purchase, which the gateway calls paid.
    InTwo {
        is_first_refunded: bool,
    },
    /// Only the shop's word.
    Cash(i64),
    /// The shop vouches for the price, and the gateway captures this.
    Vouched(i64),
    VouchedAndReleased,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refunds {
    None,
    Half,
    Halves,
    Whole,
    /// A whole refund succeeds, and then fails.
    Reversed,
    Many,
    /// The first of them fails in the end.
    ManyButOne,
    /// A whole refund stays pending.
    Pending,
    /// A whole refund is pending, and then fails.
    PendingAndFailed,
    /// Two halves, of which only the gateway's running total tells.
    OnlyTotal,
    /// Two halves, with a running total. The second's own event is lost.
    HalfAndTotal,
    /// As `Reversed`, with a running total from before the failure.
    ReversedWithTotal,
}

/// How a dispute goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Closed,
    Won,
    Lost,
    /// It is for half of a plain capture, and for all of any other.
    HalfLost,
    /// Both at one stage.
    ClosedAndLost,
    /// Lost, and won at arbitration.
    WonBack,
}

#[derive(Clone, Debug)]
pub struct Repayment {
    pub id: String,
    pub minor: i64,
    pub fails: bool,
    pub stays_pending: bool,
}

impl Refunds {
    pub fn of(self, payment: &str, minor: i64) -> Vec<Repayment> {
        let count = match self {
            Self::None => 0,
            Self::Half
            | Self::Whole
            | Self::Reversed
            | Self::Pending
            | Self::PendingAndFailed
            | Self::ReversedWithTotal => 1,
            Self::Halves | Self::OnlyTotal | Self::HalfAndTotal => 2,
            Self::Many | Self::ManyButOne => MANY_REFUNDS,
        };
        let repayment = |number| Repayment {
            id: format!("refund{number}-{payment}"),
            minor: if self == Self::Half {
                minor / 2
            } else {
                minor / count
            },
            fails: number == 0
                && matches!(
                    self,
                    Self::Reversed
                        | Self::ManyButOne
                        | Self::PendingAndFailed
                        | Self::ReversedWithTotal
                ),
            stays_pending: self == Self::Pending,
        };
        (0..count).map(repayment).collect()
    }

    /// Whether the first was made before the import, and is part of the imported total.
    pub fn begins_before_import(self) -> bool {
        matches!(self, Self::Half | Self::Halves)
    }
}

impl Case {
    pub fn is_lost(self) -> bool {
        matches!(self, Self::Lost | Self::HalfLost | Self::ClosedAndLost)
    }
}

impl Sale {
    /// Absent where all of the payment is disputed.
    pub fn disputed_part(&self) -> Option<i64> {
        match (self.dispute, self.payment) {
            (Some(Case::HalfLost), Paying::Captured(minor)) => Some(minor / 2),
            _ => None,
        }
    }

    pub fn decoy(&self) -> usize {
        (self.order + 1) % ORDERS
    }
}

pub fn reference(order: usize) -> String {
    format!("o{order}")
}

pub fn sale_payment(sale: usize) -> String {
    format!("pay{sale}")
}

/// The earlier of a purchase's two captures.
pub fn first_part(sale: usize) -> String {
    format!("part{sale}")
}

pub fn imported_payment(order: usize) -> String {
    format!("imported{order}")
}

pub fn invoice(order: usize, number: u32) -> String {
    format!("invoice{order}-{number}")
}

pub fn invoice_payment(order: usize, number: u32) -> String {
    format!("paid{order}-{number}")
}

fn refunds() -> impl Strategy<Value = Refunds> {
    prop_oneof![
        12 => Just(Refunds::None),
        14 => select(vec![Refunds::Half, Refunds::Halves, Refunds::Whole, Refunds::Reversed]),
        10 => select(vec![
            Refunds::Pending, Refunds::PendingAndFailed, Refunds::OnlyTotal, Refunds::HalfAndTotal,
            Refunds::ReversedWithTotal,
        ]),
        1 => select(vec![Refunds::Many, Refunds::ManyButOne]),
    ]
}

fn dispute() -> impl Strategy<Value = Option<Case>> {
    use Case::*;
    option::weighted(
        0.25,
        select(vec![Closed, Won, Lost, HalfLost, ClosedAndLost, WonBack]),
    )
}

prop_compose! {
    fn subscription()(
        invoices in 1..4_u32,
        has_stand_ins in any::<bool>(),
        first_refunds in refunds(),
        first_dispute in dispute(),
        later_refunds in refunds(),
    ) -> Subscription {
        Subscription { invoices, has_stand_ins, first_refunds, first_dispute, later_refunds }
    }
}

fn terms() -> impl Strategy<Value = Terms> {
    prop_oneof![
        4 => Just(Terms::Whole),
        2 => Just(Terms::Late),
        1 => Just(Terms::Cancelled),
        4 => select(vec![PRICE, 400, 0]).prop_map(|ship_at| Terms::Parts { ship_at }),
        1 => refunds().prop_map(Terms::Imported),
        2 => subscription().prop_map(Terms::Subscription),
    ]
}

fn naming() -> impl Strategy<Value = Naming> {
    use Naming::*;
    select(vec![
        Key,
        Field,
        Browser,
        Link,
        KeyOverField,
        LinkOverKey,
        OverBrowser,
        Nothing,
    ])
}

fn paying() -> impl Strategy<Value = Paying> {
    use Paying::*;
    let amount = || select(vec![PRICE, 600, 400]);
    prop_oneof![
        5 => amount().prop_map(Captured),
        6 => select(vec![CapturedAtLast, Foreign, Held, Released, TwoTries, VouchedAndReleased]),
        2 => any::<bool>().prop_map(|is_refunded_in_rupees| Converted { is_refunded_in_rupees }),
        1 => select(vec![1300, 2500]).prop_map(|held| PartlyCaptured { held }),
        2 => any::<bool>().prop_map(|is_first_refunded| InTwo { is_first_refunded }),
        1 => amount().prop_map(Cash),
        1 => amount().prop_map(Vouched),
    ]
}

prop_compose! {
    fn sale()(
        order in 0..ORDERS,
        naming in naming(),
        payment in paying(),
        refunds in refunds(),
        dispute in dispute(),
    ) -> Sale {
        let mut sale = Sale { order, naming, payment, refunds, dispute };
        if matches!(payment, Paying::Held | Paying::Released | Paying::VouchedAndReleased) {
            sale.refunds = Refunds::None;
            sale.dispute = None;
        }
        if matches!(payment, Paying::Cash(_) | Paying::Vouched(_) | Paying::VouchedAndReleased) {
            // The gateway's events need name nothing, since the shop's word does.
            sale.naming = if naming == Naming::Key { naming } else { Naming::Nothing };
        }
        if matches!(payment, Paying::InTwo { .. }) && naming == Naming::OverBrowser {
            // A higher rank moves only the payment that it names, and not the purchase's other one.
            sale.naming = Naming::Browser;
        }
        sale
    }
}

prop_compose! {
    pub fn trade()(orders in vec(terms(), ORDERS), sales in vec(sale(), 0..6)) -> Trade {
        Trade { orders, sales }
    }
}
