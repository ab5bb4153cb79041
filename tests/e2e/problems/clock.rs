//! Times that a wrong clock has written.

use shiponce_tests::read_api::ReadApi;

use crate::prelude::*;

#[tokio::test]
async fn a_post_a_pass_and_a_cursor_that_are_far_ahead_are_due_now() {
    let (api, endpoint) = tokio::join!(ReadApi::start(Stripe), Mock::accepting());
    let shop = Shop::open().await;
    let delivering = format!("deliver_to = '{}'\nsecrets = ['{SECRET}']", endpoint.url);
    shop.configure_queue(
        &Stripe.endpoint(&api.setting("every = '10m'")),
        &["#"],
        &delivering,
    );
    shop.register("o").await;
    shop.sql(&format!(
        "update shiponce.migrations set installed_on = now() - interval '3 days';
         insert into shiponce.deliverers values ('{0}', 'gone', now() + interval '1 day');
         insert into shiponce.posts (queue, message_id, tenant, body, due_at)
         values ('{0}', 'default:note:1', 'default', 'one', now() + interval '1 day');
         insert into shiponce.reconciliations (tenant, endpoint, every, read_until, due_at)
         values ('default', 'stripe', '10 minutes', now() + interval '30 days', now() + interval '1 day')",
        shop.name
    ))
    .await;
    api.happened(&Stripe.webhook(Captured, "o"), 2 * 24 * 3600);
    let _processes = (shop.spawn_deliver(), shop.reconciler().await);
    shop.expect("select count(*) from shiponce.posts", "0")
        .await;
    assert_eq!(endpoint.seen()[0].body, "one");
    shop.expect_order("o", "paid: order.paid").await;
    shop.expect(
        "select read_until < now() + interval '2 seconds' from shiponce.reconciliations",
        "t",
    )
    .await;
}
