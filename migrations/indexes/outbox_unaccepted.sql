create index concurrently if not exists outbox_unaccepted on shiponce.fulfilment_outbox (id)
    where state = 'suppressed' and event_type = 'order.paid' and accepted_at is null;
