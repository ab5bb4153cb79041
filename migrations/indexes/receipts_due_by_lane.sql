create index concurrently if not exists receipts_due_by_lane on shiponce.webhook_receipts (tenant,
    last_try_failed, retry_at) where retry_at is not null;
