-- For listing one tenant's. With `|| ''`, Postgres cannot take it for a payment's look-ups.
create index concurrently if not exists receipts_by_tenant on shiponce.webhook_receipts ((tenant || ''), id);
