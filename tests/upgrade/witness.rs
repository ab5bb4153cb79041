//! Proof that the versions shared orders, without which the phase that mixes them tests nothing.
//! A trigger on the outbox notes the login that writes each message and the one that publishes it.

use shiponce_tests::gateway::Gateway;

use crate::{
    order::Order,
    site::{Site, Version},
};

pub async fn install(site: &Site) {
    let trigger = "
        create table public.witnessed (ordering_key text, login text);
        create function public.witness() returns trigger language plpgsql security definer as $$
        begin
            insert into public.witnessed values (new.ordering_key, session_user);
            return null;
        end $$;
        create trigger witness after insert or update of published_at on shiponce.fulfilment_outbox
            for each row execute function public.witness()";
    site.shop.sql(trigger).await;
}

pub async fn both_versions_shared(site: &Site, orders: &[Order]) {
    for gateway in Gateway::ALL {
        let is_shared = |order: &Order| {
            order.gateway == gateway && took(order, Version::Old) && took(order, Version::New)
        };
        assert!(
            orders.iter().any(is_shared),
            "no {gateway:?} order was shared"
        );
    }
    for role in ["service", "relay"] {
        let query = format!(
            "select ordering_key from public.witnessed where login = 'old_{role}' intersect
             select ordering_key from public.witnessed where login = 'new_{role}'"
        );
        let shared = site.shop.sql(&query).await.lines().count();
        assert!(
            shared > 0,
            "no order has messages from both versions' {role}"
        );
        println!("          {shared} orders have messages from both versions' {role}");
    }
}

/// Whether a receiver of this version was the first to take one of the order's events.
fn took(order: &Order, version: Version) -> bool {
    order
        .answers
        .iter()
        .any(|answer| answer.version == version && answer.outcome != "duplicate")
}
