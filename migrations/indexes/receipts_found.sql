create index concurrently if not exists receipts_found on shiponce.webhook_receipts (received_at)
    where source = 'api';
