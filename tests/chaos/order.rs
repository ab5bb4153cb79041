//! The kinds of order in a run: what the shop and the gateway do, and what must come of it in
//! whatever order that happens.

use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use shiponce_tests::gateway::{Event, Gateway, Kind, Webhook};

const PRICE: i64 = 50000;
/// Of the events that a read API shows. That makes it a tenth of all.
const SHARE_LOST: f64 = 0.14;

pub struct Order {
    pub reference: String,
    /// The statements that register it, in one transaction.
    pub registration: String,
    /// Its registration races with its webhooks.
    pub is_late: bool,
    /// A `record_payment` that races with its webhooks.
    pub recording: Option<String>,
    pub deliveries: Vec<Webhook>,
    /// Deliveries that must come after the others have had their effect.
    pub sequels: Vec<Sequel>,
    /// What its gateways' read APIs show.
    pub readable: Vec<Webhook>,
    /// How many of those have no delivery.
    pub lost: usize,
    /// A gateway's simulator cannot show its payments as they are.
    unreadable_at: Option<Gateway>,
    /// The type of each message that a consumer must act on.
    pub owed: Vec<&'static str>,
    /// Absent if it stays `payment_pending`.
    pub end: Option<End>,
    /// For a subscriber: `has_access|plan`, as a consumer must have them in the end.
    pub access: Option<String>,
    /// Each movement of its money at the gateways, as `gateway|currency|kind` and the amount.
    pub books: Vec<(String, i64)>,
}

pub struct Sequel {
    /// A query that gives a row once the time for the webhook has come.
    pub once: String,
    pub webhook: Webhook,
}

pub struct End {
    pub status: &'static str,
    pub paid_minor: i64,
    pub refunded_minor: i64,
}

type Plan = fn(&mut Order, &mut StdRng);

const UNUSUAL: &[Plan] = &[
    Order::instalments,
    Order::deposit,
    Order::cash_on_delivery,
    Order::checkout_callback,
    Order::converted,
    Order::subscription,
    Order::subscription,
    Order::subscription,
    Order::overruled_note,
    Order::charged_back,
    Order::refunded_before_its_capture,
];

fn registration(reference: &str) -> String {
    format!("select shiponce.register_order('{reference}', {PRICE}, 'INR');")
}

fn one_of(gateways: &[Gateway], random: &mut StdRng) -> Gateway {
    *gateways.choose(random).unwrap()
}

/// PhonePe cannot be asked about a refund that is not known, and Paystack's API gives only the refunds' total.
fn can_be_found(webhook: &Webhook) -> bool {
    let is_refund = String::from_utf8_lossy(&webhook.body).contains("refund.");
    !(is_refund && matches!(webhook.gateway, Gateway::Phonepe | Gateway::Paystack))
}

impl Order {
    /// Of eight orders, six are paid in the usual way, one in another way, and one not at all.
    pub fn plan(number: usize, random: &mut StdRng) -> Self {
        let reference = format!("o{number}");
        let mut order = Self {
            registration: registration(&reference),
            reference,
            is_late: random.random_bool(0.03),
            recording: None,
            deliveries: Vec::new(),
            sequels: Vec::new(),
            readable: Vec::new(),
            lost: 0,
            unreadable_at: None,
            owed: Vec::new(),
            end: None,
            access: None,
            books: Vec::new(),
        };
        match number % 8 {
            3 => UNUSUAL[number / 8 % UNUSUAL.len()](&mut order, random),
            7 => order.unpaid(random),
            _ => order.usual(random),
        }
        order.lose_webhooks(random);
        for webhook in order.deliveries.clone() {
            if random.random_bool(0.3) {
                order.deliveries.push(webhook);
            }
        }
        order.deliveries.shuffle(random);
        order
    }

    fn lose_webhooks(&mut self, random: &mut StdRng) {
        for webhook in std::mem::take(&mut self.deliveries) {
            if Gateway::WITH_API.contains(&webhook.gateway)
                && self.unreadable_at != Some(webhook.gateway)
            {
                self.readable.push(webhook.clone());
                if can_be_found(&webhook) && random.random_bool(SHARE_LOST) {
                    self.lost += 1;
                    continue;
                }
            }
            self.deliveries.push(webhook);
        }
    }

    fn event(&self, gateway: Gateway, kind: Kind) -> Event {
        gateway.event(kind, &self.reference)
    }

    fn book(&mut self, event: &Event) {
        let kind = match event.kind {
            Kind::Captured => "capture",
            Kind::Refund => "refund",
            Kind::DisputeLost => "chargeback",
            _ => return,
        };
        let line = format!("{}|{}|{kind}", event.gateway.name(), event.currency);
        self.books.push((line, event.minor));
    }

    fn send(&mut self, event: Event) {
        self.book(&event);
        if (event.gateway, event.kind) == (Gateway::Phonepe, Kind::Captured) {
            self.registration += &format!(
                "select shiponce.link_order('{}', 'phonepe', '{}');",
                self.reference, event.payment
            );
        }
        self.deliveries.push(event.webhook());
    }

    fn ships(&mut self) {
        self.owed.push("order.paid");
        self.end = Some(End {
            status: "paid",
            paid_minor: PRICE,
            refunded_minor: 0,
        });
    }

    fn is_refunded(&mut self, refunded_minor: i64) {
        self.owed.push("refund.succeeded");
        self.end = Some(End {
            status: "partially_refunded",
            paid_minor: PRICE,
            refunded_minor,
        });
    }

    fn allow_parts(&mut self, ship_at: i64) {
        self.registration += &format!(
            "select shiponce.allow_parts('{}', {ship_at});",
            self.reference
        );
    }

    fn record(&mut self, gateway: &str, payment: &str) {
        let reference = &self.reference;
        self.recording = Some(format!(
            "select shiponce.record_payment('{reference}', '{gateway}', '{payment}', {PRICE}, 'INR')"
        ));
    }

    /// Each through a gateway of its own.
    fn pay_parts(&mut self, parts: &[i64], random: &mut StdRng) {
        // These would be several payments of one Cashfree order, each for another price.
        self.unreadable_at = Some(Gateway::Cashfree);
        for (number, minor) in (1..).zip(parts) {
            let gateway = one_of(&Gateway::ALL, random);
            self.send(
                self.event(gateway, Kind::Captured)
                    .attempt(number)
                    .of(*minor),
            );
            self.owed.push("payment.received");
        }
    }

    fn usual(&mut self, random: &mut StdRng) {
        let gateway = one_of(&Gateway::ALL, random);
        self.send(self.event(gateway, Kind::Captured));
        self.ships();
        if gateway.has(Kind::Sibling) && random.random_bool(0.5) {
            self.send(self.event(gateway, Kind::Sibling));
        }
        if gateway.has(Kind::Authorized) && random.random_bool(0.2) {
            self.send(self.event(gateway, Kind::Authorized));
        }
        if random.random_bool(0.1) {
            self.send(self.event(gateway, Kind::Failed).attempt(0));
        }
        if gateway.has(Kind::Refund) && random.random_bool(0.15) {
            self.send(self.event(gateway, Kind::Refund).of(100));
            self.is_refunded(100);
        }
    }

    fn unpaid(&mut self, random: &mut StdRng) {
        let gateway = one_of(&Gateway::ALL, random);
        match random.random_range(0..3) {
            0 => self.send(self.event(gateway, Kind::Captured).of(PRICE - 1)),
            1 => self.send(self.event(gateway, Kind::Failed)),
            _ => self.released_hold(random),
        }
    }

    fn released_hold(&mut self, random: &mut StdRng) {
        let gateway = one_of(&[Gateway::Razorpay, Gateway::Stripe, Gateway::Payu], random);
        self.send(self.event(gateway, Kind::Authorized));
        self.deliveries
            .extend(self.event(gateway, Kind::Released).release());
    }

    fn ends_refunded(&mut self) {
        self.end = Some(End {
            status: "refunded",
            paid_minor: PRICE,
            refunded_minor: PRICE,
        });
    }

    fn send_once(&mut self, once: String, event: Event) {
        self.book(&event);
        let webhook = event.webhook();
        self.sequels.push(Sequel { once, webhook });
    }

    fn charged_back(&mut self, random: &mut StdRng) {
        let gateway = one_of(&Gateway::having(&[Kind::DisputeLost]), random);
        self.unreadable_at = Some(gateway);
        self.send(self.event(gateway, Kind::Captured));
        self.send(self.event(gateway, Kind::DisputeOpened));
        let reference = &self.reference;
        let has_shipped =
            format!("select from shiponce.orders where reference = '{reference}' and is_shipped");
        self.send_once(has_shipped, self.event(gateway, Kind::DisputeLost));
        self.owed.extend(["order.paid", "order.refunded"]);
        self.ends_refunded();
    }

    /// It must never ship.
    fn refunded_before_its_capture(&mut self, random: &mut StdRng) {
        let gateway = one_of(&Gateway::having(&[Kind::RefundPending]), random);
        self.unreadable_at = Some(gateway);
        let capture = self.event(gateway, Kind::Captured);
        self.send(self.event(gateway, Kind::RefundPending));
        let payment = &capture.payment;
        let is_pending = format!("select from shiponce.refunds where payment_id = '{payment}'");
        let is_captured = format!(
            "select from shiponce.orders where reference = '{}' and paid_minor > 0",
            self.reference
        );
        self.send_once(is_pending, capture);
        self.send_once(is_captured, self.event(gateway, Kind::Refund));
        self.owed.push("refund.succeeded");
        self.ends_refunded();
    }

    fn instalments(&mut self, random: &mut StdRng) {
        self.allow_parts(PRICE);
        self.pay_parts(&[10000, 15000, 25000], random);
        self.ships();
        self.owed.push("order.settled");
    }

    fn deposit(&mut self, random: &mut StdRng) {
        self.allow_parts(10000);
        self.ships();
        if random.random() {
            self.pay_parts(&[10000, 40000], random);
            self.owed.push("order.settled");
        } else {
            self.pay_parts(&[10000], random);
            self.end = Some(End {
                status: "partially_paid",
                paid_minor: 10000,
                refunded_minor: 0,
            });
        }
    }

    fn cash_on_delivery(&mut self, _: &mut StdRng) {
        self.allow_parts(0);
        self.books.push(("cash|INR|capture".to_owned(), PRICE));
        self.record("cash", &format!("slip_{}", self.reference));
        self.ships();
        self.owed.extend(["payment.received", "order.settled"]);
    }

    fn checkout_callback(&mut self, random: &mut StdRng) {
        let gateway = one_of(&Gateway::ALL, random);
        let capture = self.event(gateway, Kind::Captured).recordable();
        self.record(&gateway.name(), &capture.payment);
        self.send(capture);
        self.ships();
    }

    /// Charged as 6 dollars, of which a tenth is refunded.
    fn converted(&mut self, _: &mut StdRng) {
        let dollars = |kind, cents| Event {
            currency: "USD",
            ..self.event(Gateway::Stripe, kind).of(cents)
        };
        let events = [dollars(Kind::Captured, 600), dollars(Kind::Refund, 60)];
        self.deliveries
            .push(dollars(Kind::Sibling, 600).converted_from(PRICE));
        for event in events {
            self.send(event);
        }
        self.ships();
        self.is_refunded(PRICE / 10);
    }

    /// A trial and three months, with a change of plan. The last renewal is partly refunded, which does
    /// not change the order.
    fn subscription(&mut self, random: &mut StdRng) {
        let gateway = one_of(
            &[Gateway::Razorpay, Gateway::Stripe, Gateway::Standard],
            random,
        );
        let payment = self.event(gateway, Kind::Captured);
        self.deliveries
            .push(payment.change(0, 0, "trialing", "basic"));
        for number in 1..=3 {
            self.book(&payment);
            self.deliveries.extend(
                payment
                    .sibling(&number.to_string())
                    .attempt(number)
                    .invoice(number),
            );
        }
        self.send(self.event(gateway, Kind::Refund).attempt(3).of(100));
        let last = *["active", "past_due", "unpaid", "paused", "ended", "ended"]
            .choose(random)
            .unwrap();
        for (second, state) in (1..).zip(["active", "past_due", last]) {
            self.deliveries
                .push(payment.change(3, second, state, "pro"));
        }
        self.access = Some(format!("{}|pro", matches!(last, "active" | "past_due")));
        self.ships();
        self.owed
            .extend(["order.renewed", "order.renewed", "refund.succeeded"]);
    }

    /// The browser names another registered order, which must stay unpaid.
    fn overruled_note(&mut self, _: &mut StdRng) {
        let decoy = format!("{}-decoy", self.reference);
        self.registration += &registration(&decoy);
        self.book(&self.event(Gateway::Razorpay, Kind::Captured));
        for kind in [Kind::Failed, Kind::Sibling] {
            self.deliveries
                .push(self.event(Gateway::Razorpay, kind).noting(&decoy));
        }
        self.ships();
    }
}
