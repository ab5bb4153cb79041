create index concurrently if not exists receipts_blocked on shiponce.webhook_receipts (received_at)
    where outcome in ('waiting', 'unmatched') and retry_at is not null;
