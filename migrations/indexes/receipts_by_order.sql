create index concurrently if not exists receipts_by_order on shiponce.webhook_receipts (reference) where reference is not null;
