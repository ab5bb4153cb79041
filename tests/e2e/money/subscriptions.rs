//! A subscription's first invoice with money pays its order, and each later one renews it.

use super::prelude::*;

const RENEWED: &str = "paid paid=50000 refunded=0 order.paid order.renewed";

/// Who bills.
#[derive(Clone, Copy, Debug)]
enum Biller {
    Stripe(Api),
    Razorpay,
}

const BILLERS: [Biller; 3] = [
    Biller::Stripe(Api::Old),
    Biller::Stripe(Api::New),
    Biller::Razorpay,
];

impl Biller {
    /// The two events that tell most about the invoice of this number. The first is the one that
    /// names the subscription, whose notes these are.
    fn cycle(self, number: u32, notes: &Value) -> Vec<Webhook> {
        match self {
            Self::Stripe(api) => vec![
                api.invoice_paid(number, notes, json!({})),
                api.invoice_payment(number),
            ],
            Self::Razorpay => vec![
                razorpay::charged(number, notes),
                razorpay::captured(&razorpay::instalment(number)),
            ],
        }
    }

    fn whole_cycle(self, number: u32, notes: &Value) -> Vec<Webhook> {
        let mut events = self.cycle(number, notes);
        match self {
            Self::Stripe(Api::New) => events.push(Api::New.succeeded(number, json!({}))),
            Self::Stripe(Api::Old | Api::Unstated) => {}
            Self::Razorpay => events.push(razorpay::instalment_order_paid(number)),
        }
        events
    }

    fn refund(self, number: u32) -> Webhook {
        match self {
            Self::Stripe(api) => api.refund(number, json!({})),
            Self::Razorpay => razorpay::refunded(&razorpay::instalment(number)),
        }
    }

    fn dispute(self, number: u32) -> Webhook {
        match self {
            Self::Stripe(api) => api.dispute("created", number, "needs_response"),
            Self::Razorpay => razorpay::dispute("created", &razorpay::instalment(number), "open"),
        }
    }

    fn gateway(self) -> Gateway {
        match self {
            Self::Stripe(_) => Stripe,
            Self::Razorpay => Razorpay,
        }
    }

    fn invoice_id(self, number: u32) -> String {
        match self {
            Self::Stripe(_) => format!("in_{ORDER}{number}"),
            Self::Razorpay => format!("inv_{ORDER}{number}"),
        }
    }
}

pub fn naming_the_order() -> Value {
    json!({ "order_ref": ORDER })
}

fn checkout(api: Api, minor: i64) -> Webhook {
    api.completed(json!({
        "mode": "subscription", "payment_intent": null, "invoice": format!("in_{ORDER}1"),
        "subscription": format!("sub_{ORDER}"), "amount_subtotal": minor, "amount_total": minor,
    }))
}

#[tokio::test]
async fn a_checkout_in_subscription_mode_ships_and_its_refund_revokes() {
    let stage = Stage::open().await;
    let stories = Api::BOTH.map(async |api| {
        let mut events = Biller::Stripe(api).whole_cycle(1, &json!({}));
        events.push(checkout(api, 50000));
        let runs = stage.story(format!("{api:?}")).in_every_order(events).await;
        runs.end_as(PAID).await;
        runs.then(api.refund(1, json!({}))).await;
        runs.end_as(REVOKED).await;
    });
    join_all(stories).await;

    let api = Api::New;
    let events = [
        checkout(api, 50000),
        api.succeeded(1, json!({})),
        api.invoice_payment(1),
        api.refund(1, json!({})),
    ];
    let runs = stage.story("no invoice.paid").in_every_order(events).await;
    runs.end_as_one_of(&[
        REVOKED,
        "refunded paid=50000 refunded=50000 refund.succeeded",
    ])
    .await;
    stage.close().await;
}

#[tokio::test]
async fn a_renewal_with_its_refund_or_dispute_is_announced_and_leaves_the_status_alone() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |biller| {
        let story = |name| {
            let mut story = stage.story(format!("{biller:?}, {name}"));
            for event in biller.whole_cycle(1, &naming_the_order()) {
                story = story.after(event);
            }
            story
        };
        let mut events = biller.whole_cycle(2, &naming_the_order());
        events.push(biller.refund(2));
        let runs = story("refunded").in_every_order(events).await;
        runs.then_minutes_pass().await;
        runs.end_as(&format!("{RENEWED} refund.succeeded")).await;
        runs.have_sent("order.renewed", "invoice_id", &biller.invoice_id(2))
            .await;
        runs.have_sent("order.renewed", "subscription_id", &format!("sub_{ORDER}"))
            .await;
        runs.have_sent("order.renewed", "captured_minor", "50000")
            .await;

        let mut events = biller.cycle(2, &naming_the_order());
        events.push(biller.dispute(2));
        let runs = story("disputed").in_every_order(events).await;
        runs.end_as(&format!("{RENEWED} dispute.opened")).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn the_gateways_data_and_not_arrival_says_which_invoice_was_first() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |biller| {
        let notes = naming_the_order();
        let events = [biller.cycle(1, &notes), biller.cycle(2, &notes)].concat();
        let runs = stage
            .story(format!("{biller:?}"))
            .in_every_order(events)
            .await;
        runs.end_as(RENEWED).await;
        runs.have_sent("order.renewed", "invoice_id", &biller.invoice_id(2))
            .await;
        runs.then(biller.refund(2)).await;
        runs.end_as(&format!("{RENEWED} refund.succeeded")).await;
        runs.then(biller.refund(1)).await;
        runs.end_as(&format!("{REVOKED} order.renewed refund.succeeded"))
            .await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn a_subscription_can_be_linked_before_or_after_its_invoices() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |biller| {
        let link = format!("'{}', 'sub_{ORDER}'", biller.gateway().name());
        let mut steps = vec![call("link_order", &link)];
        steps.extend(biller.cycle(1, &json!({})).into_iter().map(Step::from));
        let runs = stage
            .story(format!("{biller:?}"))
            .in_every_order(steps)
            .await;
        runs.end_as(PAID).await;
        for event in biller.whole_cycle(2, &json!({})) {
            runs.then(event).await;
        }
        runs.end_as(RENEWED).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn a_trial_ships_nothing_until_an_invoice_has_money() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |biller| {
        let story = stage.story(format!("{biller:?}"));
        let mut notes = json!({});
        let mut first_with_money = 2;
        let trial = match biller {
            Biller::Stripe(api) => {
                let mut free =
                    json!({ "amount_due": 0, "amount_paid": 0, "subtotal": 0, "total": 0 });
                if api == Api::Old {
                    free["payment_intent"] = Value::Null;
                    free["charge"] = Value::Null;
                }
                vec![checkout(api, 0), api.invoice_paid(1, &notes, free)]
            }
            Biller::Razorpay => {
                notes = naming_the_order();
                first_with_money = 1;
                let entities = json!({ "subscription": razorpay::subscription(0, &notes) });
                vec![razorpay::event("subscription.authenticated", entities)]
            }
        };
        let runs = story.in_every_order(trial).await;
        runs.end_as(UNPAID).await;
        for event in biller.whole_cycle(first_with_money, &notes) {
            runs.then(event).await;
        }
        runs.end_as(PAID).await;
        for event in biller.whole_cycle(first_with_money + 1, &notes) {
            runs.then(event).await;
        }
        runs.end_as(RENEWED).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn an_invoice_that_names_an_order_of_its_own_pays_that_one() {
    let stage = Stage::open().await;
    let stories = BILLERS.map(async |biller| {
        let notes = naming_the_order();
        let own = json!({ "order_ref": OTHER });
        let mut events = biller.cycle(2, &notes);
        events[0] = match biller {
            Biller::Stripe(api) => api.invoice_paid(2, &notes, json!({ "metadata": own })),
            Biller::Razorpay => razorpay::invoice_paid(2, json!({ "notes": own })),
        };
        let mut story = stage
            .story(format!("{biller:?}"))
            .registering(&[ORDER, OTHER]);
        for event in biller.cycle(1, &notes) {
            story = story.after(event);
        }
        let runs = story.in_every_order(events).await;
        runs.leave_the_other_as(PAID).await;
        runs.then(biller.refund(2)).await;
        runs.leave_the_other_as(REVOKED).await;
        runs.end_as(PAID).await;
        for event in biller.cycle(3, &notes) {
            runs.then(event).await;
        }
        runs.end_as(RENEWED).await;
    });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn invoices_stay_the_old_handlers_until_the_endpoint_takes_them() {
    for takes_invoices in [false, true] {
        let old = Mock::accepting().await;
        let mut settings = format!("mode = 'enforce'\nforward_to = '{}'\n", old.url);
        if takes_invoices {
            settings += "invoices = true";
        }
        let stage = Stage::at(&[Stripe, Razorpay], &settings).await;
        for biller in BILLERS {
            let invoices = [1, 2].map(|number| biller.cycle(number, &naming_the_order()).remove(0));
            let runs = stage
                .story(format!("{biller:?}"))
                .in_this_order(invoices)
                .await;
            runs.end_as(if takes_invoices { RENEWED } else { UNPAID })
                .await;
        }
        assert_eq!(old.seen().len(), if takes_invoices { 0 } else { 6 });
        stage.close().await;
    }
}
