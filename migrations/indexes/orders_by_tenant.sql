-- For listing one tenant's. With `|| ''`, Postgres cannot take it for a payment's look-ups.
create index concurrently if not exists orders_by_tenant on shiponce.orders ((tenant || ''), created_at);
