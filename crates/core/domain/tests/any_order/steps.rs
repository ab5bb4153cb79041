//! A trade as shiponce hears of it: the shop's calls and the gateway's events.

use std::hash::{DefaultHasher, Hash, Hasher};

use chrono::TimeDelta;
use shiponce_domain::*;

use crate::trade::{
    self, Case, FIRST_PART, LAST_PART, Naming, PRICE, Paying, Refunds, Sale, Subscription, Terms,
    Trade,
};

/// Begins the id of what a gateway calls a refund, and only gives back a hold.
pub const RELEASE: &str = "release";

#[derive(Clone, Debug)]
pub enum Step {
    Register {
        order: usize,
        terms: Terms,
    },
    Link {
        id: GatewayRef,
        order: usize,
    },
    Event(PaymentEvent),
    /// The grace passes, and reminders fall due.
    Pause,
}

#[derive(Default)]
pub struct Script {
    /// What the shop has done before any event.
    pub opening: Vec<Step>,
    /// What may come in any order.
    pub steps: Vec<Step>,
}

pub fn rupees(minor: i64) -> Money {
    Money {
        currency: Currency::inr(),
        minor: minor.try_into().unwrap(),
    }
}

fn dollars(minor: i64) -> Money {
    Money {
        currency: "USD".parse().unwrap(),
        ..rupees(minor)
    }
}

pub fn claim(rank: Rank, order: usize) -> Claim {
    Claim::new(rank, Reference::fitting(&trade::reference(order)))
}

pub fn event(payment: &str, fact: Fact) -> PaymentEvent {
    PaymentEvent::new(PaymentId::fitting(payment), fact)
}

pub fn refund(id: &str, amount: Money) -> Refund {
    Refund::new(RefundId::fitting(id), RefundStatus::Succeeded, amount)
}

fn release(payment: &str, minor: i64) -> Fact {
    Fact::Refund(Refund {
        releases: Releases::AsRefunds,
        ..refund(&format!("{RELEASE}-{payment}"), rupees(minor))
    })
}

impl Script {
    pub fn of(trade: &Trade) -> Self {
        let mut script = Self::default();
        for (order, terms) in trade.orders.iter().enumerate() {
            script.add_order(order, *terms);
        }
        for (number, sale) in trade.sales.iter().enumerate() {
            script.add_sale(number, sale, trade.orders[sale.order]);
        }
        script.steps.push(Step::Pause);
        script
    }

    /// The steps in an order that the seed decides, with about a third of the events repeated.
    /// A step's place does not depend on the others, so a failure outlasts the shrinking of its trade.
    pub fn shuffled(&self, seed: u64) -> Vec<Step> {
        let draw = |step: &Step, purpose: &str| {
            let mut hasher = DefaultHasher::new();
            format!("{seed} {purpose} {step:?}").hash(&mut hasher);
            hasher.finish()
        };
        let mut placed = Vec::new();
        for step in &self.steps {
            placed.push((draw(step, "place"), step.clone()));
            let repeat = draw(step, "repeat");
            if matches!(step, Step::Event(_)) && repeat % 3 == 0 {
                placed.push((repeat, step.clone()));
            }
        }
        placed.sort_by_key(|(place, _)| *place);
        placed.into_iter().map(|(_, step)| step).collect()
    }

    fn send(&mut self, event: PaymentEvent) {
        self.steps.push(Step::Event(event));
    }

    fn add_order(&mut self, order: usize, terms: Terms) {
        let register = Step::Register { order, terms };
        if terms == Terms::Late {
            self.steps.push(register);
        } else {
            self.opening.push(register);
        }
        match terms {
            Terms::Imported(refunds) => self.add_import(order, refunds),
            Terms::Subscription(subscription) => self.add_subscription(order, subscription),
            Terms::Whole | Terms::Late | Terms::Cancelled | Terms::Parts { .. } => {}
        }
    }

    /// The gateway sends everything again, also what happened before the import.
    fn add_import(&mut self, order: usize, refunds: Refunds) {
        let payment = trade::imported_payment(order);
        self.send(event(&payment, Fact::captured(rupees(PRICE))));
        for (number, mut fact) in refund_reports(&payment, PRICE, refunds, rupees)
            .into_iter()
            .enumerate()
        {
            if let Fact::Refund(report) = &mut fact {
                let is_earlier = number == 0 && refunds.begins_before_import();
                let days = TimeDelta::days(if is_earlier { -1 } else { 1 });
                report.gateway_time = Some(Time::default() + days);
            }
            self.send(event(&payment, fact));
        }
    }

    fn add_subscription(&mut self, order: usize, subscription: Subscription) {
        for number in 1..=subscription.invoices {
            let id = trade::invoice(order, number);
            let payment = trade::invoice_payment(order, number);
            let named = Invoice::named(GatewayRef::fitting(&id));
            let mut described = Invoice {
                is_described: true,
                subscription: Some(GatewayRef::fitting(&format!("subscription{order}"))),
                is_first: number == 1,
                is_stand_in: subscription.has_stand_ins,
                ..named.clone()
            };
            let paying = |payment: &str, invoice| {
                let mut event = event(payment, Fact::captured(rupees(PRICE)));
                event.facts.push(Fact::Invoice(invoice));
                event
            };
            if subscription.has_stand_ins {
                described.issued_at = Some(Time::default() + TimeDelta::days(number.into()));
                let mut report = paying(&id, described);
                // Only the checkout names the order. Later invoices find it by their subscription.
                if number == 1 {
                    report.claims.push(claim(Rank::Key, order));
                }
                self.send(report);
                self.send(event(&payment, Fact::captured(rupees(PRICE))));
            } else {
                described.number = Some(number);
                let mut report = paying(&payment, described);
                report.claims.push(claim(Rank::SubscriptionKey, order));
                self.send(report);
            }
            self.send(paying(&payment, named));
            let refunds = if number == 1 {
                subscription.first_refunds
            } else {
                subscription.later_refunds
            };
            for fact in refund_reports(&payment, PRICE, refunds, rupees) {
                self.send(event(&payment, fact));
            }
            self.add_dispute(
                &payment,
                subscription.first_dispute.filter(|_| number == 1),
                None,
            );
        }
    }

    fn add_sale(&mut self, number: usize, sale: &Sale, terms: Terms) {
        let payment = trade::sale_payment(number);
        let purchase = GatewayRef::fitting(&format!("purchase{number}"));
        let link = Step::Link {
            id: purchase.clone(),
            order: sale.order,
        };
        // An order can be linked only once it is registered, and only then does a field count.
        let naming = match sale.naming {
            Naming::Link | Naming::LinkOverKey if terms == Terms::Late => Naming::Key,
            naming => naming,
        };
        let claims = match naming {
            Naming::Key => vec![claim(Rank::Key, sale.order)],
            Naming::Field => vec![claim(Rank::Field, sale.order)],
            Naming::Browser => vec![claim(Rank::Browser, sale.order)],
            Naming::KeyOverField => vec![
                claim(Rank::Field, sale.decoy()),
                claim(Rank::Key, sale.order),
            ],
            Naming::OverBrowser => vec![claim(Rank::Browser, sale.decoy())],
            Naming::Nothing => Vec::new(),
            Naming::Link => {
                self.steps.push(link);
                Vec::new()
            }
            Naming::LinkOverKey => {
                self.opening.push(link);
                vec![claim(Rank::Key, sale.decoy())]
            }
        };
        for mut report in payment_reports(number, sale.payment, &purchase) {
            report.links = vec![purchase.clone()];
            report.claims = match report.facts[0] {
                Fact::Vouched(_) => vec![claim(Rank::Shop, sale.order)],
                _ => claims.clone(),
            };
            self.send(report);
        }
        if naming == Naming::OverBrowser {
            let rank = if terms == Terms::Late {
                Rank::Key
            } else {
                Rank::Field
            };
            self.send(PaymentEvent {
                links: vec![purchase],
                claims: vec![claim(rank, sale.order)],
                ..event(&payment, Fact::Pending)
            });
        }
        self.add_refunds(number, sale);
        self.add_dispute(&payment, sale.dispute, sale.disputed_part());
    }

    fn add_dispute(&mut self, payment: &str, case: Option<Case>, part: Option<i64>) {
        use DisputeResult::{Closed, Lost, Won};
        let verdicts: &[_] = match case {
            None => return,
            Some(Case::Closed) => &[("chargeback", Closed)],
            Some(Case::Won) => &[("chargeback", Won)],
            Some(Case::Lost | Case::HalfLost) => &[("chargeback", Lost)],
            Some(Case::ClosedAndLost) => &[("chargeback", Closed), ("chargeback", Lost)],
            Some(Case::WonBack) => &[("chargeback", Lost), ("arbitration", Won)],
        };
        let verdicts = verdicts
            .iter()
            .map(|(stage, result)| (*stage, Some(*result)));
        for (stage, result) in [("chargeback", None)].into_iter().chain(verdicts) {
            let id = DisputeId::fitting(&format!("dispute-{payment}"));
            let dispute = Dispute::new(id, stage, result).of(part.map(rupees));
            self.send(event(payment, Fact::Dispute(dispute)));
        }
    }

    /// As with Stripe, a refund names no order.
    fn add_refunds(&mut self, number: usize, sale: &Sale) {
        let payment = match sale.payment {
            Paying::InTwo {
                is_first_refunded: true,
            } => trade::first_part(number),
            _ => trade::sale_payment(number),
        };
        let minor = match sale.payment {
            Paying::Captured(minor) | Paying::Cash(minor) | Paying::Vouched(minor) => minor,
            Paying::InTwo {
                is_first_refunded: true,
            } => FIRST_PART,
            Paying::InTwo {
                is_first_refunded: false,
            } => LAST_PART,
            _ => PRICE,
        };
        let money = |minor| match sale.payment {
            Paying::Foreign => dollars(minor),
            Paying::Converted {
                is_refunded_in_rupees: false,
            } => dollars(2 * minor),
            _ => rupees(minor),
        };
        for mut fact in refund_reports(&payment, minor, sale.refunds, money) {
            if let Fact::Refund(report) = &mut fact
                && sale.payment == Paying::TwoTries
            {
                report.attempt = Some(GatewayRef::fitting("good"));
            }
            self.send(event(&payment, fact));
        }
    }
}

fn refund_reports(
    payment: &str,
    minor: i64,
    refunds: Refunds,
    money: impl Fn(i64) -> Money,
) -> Vec<Fact> {
    use RefundStatus::{Failed, Pending, Succeeded};
    let day = |number| Some(Time::default() + TimeDelta::days(number));
    let mut reports = Vec::new();
    for (number, repayment) in refunds.of(payment, minor).into_iter().enumerate() {
        let statuses: &[_] = match refunds {
            Refunds::OnlyTotal => &[],
            Refunds::HalfAndTotal if number > 0 => &[],
            Refunds::Whole => &[Succeeded, Pending],
            Refunds::Pending => &[Pending],
            Refunds::PendingAndFailed => &[Pending, Failed],
            _ if repayment.fails => &[Succeeded, Failed],
            _ => &[Succeeded],
        };
        reports.extend(statuses.iter().map(|status| {
            Fact::Refund(Refund {
                status: *status,
                failed_at: day(3).filter(|_| *status == Failed),
                ..refund(&repayment.id, money(repayment.minor))
            })
        }));
    }
    if matches!(
        refunds,
        Refunds::OnlyTotal | Refunds::HalfAndTotal | Refunds::ReversedWithTotal
    ) {
        reports.push(Fact::RefundTotal(RefundTotal {
            amount: money(minor),
            at: day(2),
        }));
    }
    reports
}

/// The events that tell how a sale was paid.
fn payment_reports(number: usize, paying: Paying, purchase: &GatewayRef) -> Vec<PaymentEvent> {
    let payment = trade::sale_payment(number);
    let price = || rupees(PRICE);
    let part = |minor| Capture {
        purchases: vec![purchase.clone()],
        ..Capture::of(rupees(minor))
    };
    let attempt = |name| Some(GatewayRef::fitting(name));
    let facts = match paying {
        Paying::Captured(minor) => vec![Fact::captured(rupees(minor))],
        Paying::CapturedAtLast => {
            vec![
                Fact::Pending,
                Fact::FAILED,
                Fact::authorized(price()),
                Fact::captured(price()),
            ]
        }
        Paying::Foreign => vec![Fact::captured(dollars(PRICE))],
        Paying::Converted { .. } => vec![
            Fact::captured(dollars(2 * PRICE)),
            Fact::Price(Price {
                charge: dollars(2 * PRICE),
                price: price(),
            }),
        ],
        Paying::Held => vec![Fact::authorized(price())],
        Paying::Released => vec![
            Fact::authorized(price()),
            release(&payment, PRICE),
            Fact::Cancelled,
        ],
        Paying::PartlyCaptured { held } => vec![
            Fact::authorized(rupees(held)),
            Fact::Captured(Capture {
                held: Some(rupees(held)),
                ..Capture::of(price())
            }),
            release(&payment, held - PRICE),
        ],
        Paying::TwoTries => vec![
            Fact::Failed {
                attempt: attempt("bad"),
            },
            Fact::Captured(Capture {
                attempt: attempt("good"),
                ..Capture::of(price())
            }),
            Fact::Refund(Refund {
                attempt: attempt("bad"),
                ..refund(&format!("bad-{payment}"), price())
            }),
        ],
        Paying::InTwo { .. } => vec![
            Fact::Captured(part(LAST_PART)),
            Fact::Captured(Capture {
                figures: vec![price()],
                closing: Some(Closing {
                    price: price(),
                    is_in_parts: true,
                }),
                ..part(LAST_PART)
            }),
        ],
        Paying::Cash(minor) => vec![Fact::Vouched(rupees(minor))],
        Paying::Vouched(minor) => vec![Fact::Vouched(price()), Fact::captured(rupees(minor))],
        Paying::VouchedAndReleased => vec![Fact::Vouched(price()), Fact::Cancelled],
    };
    let mut reports: Vec<_> = facts
        .into_iter()
        .map(|fact| event(&payment, fact))
        .collect();
    if matches!(paying, Paying::InTwo { .. }) {
        reports.insert(
            0,
            event(&trade::first_part(number), Fact::Captured(part(FIRST_PART))),
        );
    }
    reports
}
