//! Which order a payment is for, when its events name more than one.

use super::prelude::*;

fn note(reference: &str) -> Value {
    json!({ "order_ref": reference })
}

fn noted_by_the_browser(number: u32, reference: &str) -> Value {
    razorpay::payment(number, json!({ "notes": note(reference) }))
}

/// Captures that name `ORDER` in the shop's own key, and `OTHER` in the gateway's field.
fn naming_both() -> [Webhook; 4] {
    let payment = razorpay::payment(1, json!({}));
    [
        razorpay::order_paid(&payment, json!({ "receipt": OTHER, "notes": note(ORDER) })),
        razorpay::link_paid(
            &payment,
            json!({ "reference_id": OTHER, "notes": note(ORDER) }),
        ),
        Api::New.completed(json!({ "client_reference_id": OTHER, "metadata": note(ORDER) })),
        cashfree::success(json!({ "order": { "order_id": OTHER, "order_tags": note(ORDER) } })),
    ]
}

#[tokio::test]
async fn the_shops_own_key_alone_counts_even_before_its_order_is_registered() {
    let stage = Stage::open().await;
    let stories = naming_both()
        .into_iter()
        .enumerate()
        .map(async |(place, capture)| {
            let steps = [capture.into(), call("register_order", "50000, 'INR'")];
            let story = stage
                .story(format!("capture {place}"))
                .registering(&[OTHER]);
            let runs = story.in_every_order(steps).await;
            runs.end_as(PAID).await;
            runs.leave_the_other_as(UNPAID).await;
        });
    join_all(stories).await;
    stage.close().await;
}

#[tokio::test]
async fn a_link_comes_before_every_reference() {
    let stage = Stage::open().await;
    let links = [
        format!("'razorpay', 'order_{ORDER}'"),
        format!("'razorpay', 'plink_{ORDER}'"),
        format!("'stripe', 'cs_{ORDER}'"),
        format!("'cashfree', '{}'", payment_id(Cashfree, 1)),
    ];
    for (capture, link) in naming_both().into_iter().zip(links) {
        let linking = Step::Sql(format!("select shiponce.link_order('{OTHER}', {link})"));
        let story = stage.story(link).registering(&[ORDER, OTHER]);
        let runs = story.after(linking).in_this_order([capture]).await;
        runs.end_as(UNPAID).await;
        runs.leave_the_other_as(PAID).await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_browsers_note_counts_only_where_nothing_better_names_an_order() {
    let stage = Stage::open().await;
    let paid = razorpay::order_paid(&noted_by_the_browser(1, OTHER), json!({}));
    let story = stage.story("a receipt").registering(&[ORDER, OTHER]);
    let runs = story.in_this_order([paid.clone()]).await;
    runs.end_as(PAID).await;
    runs.leave_the_other_as(UNPAID).await;

    let story = stage
        .story("a receipt that is no order")
        .registering(&[OTHER]);
    let runs = story.in_this_order([paid]).await;
    runs.leave_the_other_as(PAID).await;

    // The same payment moves. Another one was never tied to the first's order.
    for number in [1, 2] {
        let events = [
            razorpay::failed(&noted_by_the_browser(number, OTHER)),
            razorpay::order_paid(&razorpay::payment(1, json!({})), json!({})),
        ];
        let story = stage.story(format!("payment {number} fails"));
        let runs = story
            .registering(&[ORDER, OTHER])
            .in_every_order(events)
            .await;
        runs.end_as(PAID).await;
        runs.leave_the_other_as(&format!("{UNPAID} payment.failed?"))
            .await;
    }
    stage.close().await;
}

#[tokio::test]
async fn a_capture_that_has_shipped_nothing_moves_and_takes_its_review_away() {
    let stage = Stage::open().await;
    let payment = noted_by_the_browser(1, OTHER);
    let cheaper = Step::Sql(format!(
        "select shiponce.register_order('{OTHER}', 100, 'INR')"
    ));
    let events = [
        razorpay::captured(&payment),
        razorpay::order_paid(&payment, json!({})),
    ];
    let runs = stage
        .story("moved")
        .after(cheaper)
        .in_every_order(events)
        .await;
    runs.end_as(PAID).await;
    runs.leave_the_other_as(&format!("{UNPAID} payment.needs_review?"))
        .await;
    runs.then(razorpay::refunded(&payment)).await;
    runs.end_as(REVOKED).await;
    stage.close().await;
}

#[tokio::test]
async fn a_payment_that_shipped_another_order_moves_only_when_a_person_accepts() {
    let stage = Stage::open().await;
    let payment = noted_by_the_browser(1, OTHER);
    let at_razorpay = [
        razorpay::captured(&payment),
        razorpay::order_paid(&payment, json!({})),
    ];
    let at_stripe = [
        Api::New.completed(json!({ "client_reference_id": OTHER })),
        Api::New.succeeded(1, json!({ "metadata": note(ORDER) })),
    ];
    for events in [at_razorpay, at_stripe] {
        let gateway = events[0].gateway;
        for decision in ["accept", "dismiss"] {
            let story = stage.story(format!("{gateway:?}, {decision}"));
            let story = story.registering(&[ORDER, OTHER]);
            let runs = story.in_this_order(events.clone()).await;
            runs.end_as(&format!(
                "{UNPAID} payment.needs_review review=reference_conflict"
            ))
            .await;
            runs.leave_the_other_as(PAID).await;

            runs.then_command(&format!("orders {decision} {ORDER}"))
                .await;
            if decision == "accept" {
                runs.end_as(&format!("{PAID} payment.needs_review")).await;
                runs.leave_the_other_as("refunded paid=0 refunded=0 order.paid order.refunded")
                    .await;
                runs.then(event(gateway, Refund, 1)).await;
                runs.end_as(&format!("{REVOKED} payment.needs_review"))
                    .await;
            } else {
                runs.then(event(gateway, Refund, 1)).await;
                runs.end_as(&format!("{UNPAID} payment.needs_review")).await;
                runs.leave_the_other_as(REVOKED).await;
            }
        }
    }
    stage.close().await;
}

#[tokio::test]
async fn a_sibling_that_only_confirms_the_order_is_no_change() {
    let (shop, receiver) = shop_with_receiver().await;
    shop.register(ORDER).await;
    let payment = noted_by_the_browser(1, ORDER);
    assert_eq!(
        receiver.deliver(&razorpay::captured(&payment)).await,
        "applied"
    );
    let sibling = razorpay::order_paid(&payment, json!({}));
    assert_eq!(receiver.deliver(&sibling).await, "no_change");
    shop.expect_order(ORDER, "paid: order.paid").await;
}
