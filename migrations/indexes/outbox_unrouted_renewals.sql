create index concurrently if not exists outbox_unrouted_renewals on shiponce.fulfilment_outbox (id)
    where state = 'unrouted' and event_type = 'order.renewed';
