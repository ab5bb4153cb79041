//! A healthy shop's day, through which the list stays empty.

use futures_util::StreamExt;
use shiponce_tests::{broker::table, read_api::ReadApi};

use super::{kinds, pass};
use crate::prelude::*;

/// It keeps an inbox of its own, and never calls `acknowledge`.
async fn consume(shop: &Shop) {
    let broker = shop.broker().await;
    let channel = broker.channel().await;
    let consuming = channel.basic_consume(
        shop.name.as_str().into(),
        "".into(),
        Default::default(),
        table(&[]),
    );
    let mut deliveries = consuming.await.unwrap();
    while let Some(Ok(delivery)) = deliveries.next().await {
        delivery.ack(Default::default()).await.unwrap();
    }
}

async fn trade(shop: &Shop, receiver: &Server, api: &ReadApi, hour: usize) {
    let order = |name: &str| format!("{name}{hour}");
    for name in ["paid", "declined", "abandoned", "refunded", "lost"] {
        shop.register(&order(name)).await;
    }
    let paid = Stripe.webhook(Captured, &order("paid"));
    for webhook in [
        Stripe.event(Failed, &order("paid")).attempt(0).webhook(),
        paid.clone(),
        paid,
        Stripe.webhook(Sibling, &order("paid")),
        Stripe.webhook(Failed, &order("declined")),
        Stripe
            .webhook(Failed, &order("renewal"))
            .with("order_ref", "other"),
        Razorpay.webhook(Captured, &order("refunded")),
        Razorpay.webhook(Refund, &order("refunded")),
        Razorpay.webhook(Captured, &order("early")),
    ] {
        assert_eq!(receiver.post(&webhook.signed()).await.status, 200);
    }
    shop.register(&order("early")).await;
    api.happen(&Stripe.webhook(Captured, &order("lost")));
    for name in ["early", "lost"] {
        shop.expect_order(&order(name), "paid: order.paid").await;
    }
}

#[tokio::test]
async fn a_healthy_shop_has_no_problem_through_a_day_of_traffic_and_deploys() {
    let (api, endpoint) = tokio::join!(ReadApi::start(Stripe), Mock::accepting());
    let shop = Shop::open().await;
    let posted = format!(
        "[[queue]]\nname = '{0}.posted'\nbind = ['*.order.paid']\ndeliver_to = '{1}'\nsecrets = ['{SECRET}']\n\
         [[queue]]\nname = '{0}.unread'\nbind = ['*.refund.*']",
        shop.name, endpoint.url
    );
    let endpoints = Stripe.endpoint(&api.setting("every = '300ms', max_per_minute = 6000"))
        + &Razorpay.endpoint("");
    shop.configure(&(endpoints + &posted), &["*.order.*"]);
    let mut receiver = shop.receiver().await;
    let mut workers = [
        shop.relay().await,
        shop.reconciler().await,
        shop.spawn_deliver(),
    ];

    let day = async {
        for hour in (0..24).step_by(4) {
            trade(&shop, &receiver, &api, hour).await;
            let is_settled = "select not exists (select from shiponce.fulfilment_outbox where state = 'pending')
                and not exists (select from shiponce.queues where unconsumed_since is not null)
                and (select count(*) from shiponce.acknowledgements)
                    = (select count(*) from shiponce.fulfilment_outbox where event_type = 'order.paid')";
            shop.expect(is_settled, "t").await;
            pass(&shop, "4 hours").await;
            assert_eq!(kinds(&shop).await, "", "at {hour}");
            match workers.get_mut(hour / 4 % 4) {
                Some(worker) => {
                    worker.terminate().await;
                    assert_eq!(kinds(&shop).await, "", "in the deploy at {hour}");
                    worker.restart();
                }
                None => {
                    receiver.process.terminate().await;
                    assert_eq!(kinds(&shop).await, "", "in the receiver's deploy");
                    receiver = shop.receiver().await;
                }
            }
        }
        shop.expect("select count(*) from shiponce.open_captures", "0")
            .await;
        assert_eq!(shop.sql("select count(*) from shiponce.watches").await, "0");
        shop.cli("status --check").await.ok();
    };
    tokio::select! {
        () = Box::pin(day) => {}
        () = Box::pin(consume(&shop)) => panic!("the consumer lost its queue"),
    }
}
