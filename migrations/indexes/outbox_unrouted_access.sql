-- The types are those of the function `changes_access`.
create index concurrently if not exists outbox_unrouted_access on shiponce.fulfilment_outbox (id)
    where state = 'unrouted' and event_type in
        ('order.paid', 'order.refunded', 'order.cancelled', 'order.restored', 'order.renewed', 'subscription.changed');
