-- What a relay sweeps. With `id + 0`, Postgres cannot take the primary key for a sweep's order.
create index concurrently if not exists outbox_routes on shiponce.fulfilment_outbox (tenant collate "C", event_type collate "C", (id + 0))
    where state = 'pending';
