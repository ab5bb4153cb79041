-- For the problem `unmatched_event`.
create index concurrently if not exists receipts_unmatched_events on shiponce.webhook_receipts (received_at)
    where outcome in ('waiting', 'unmatched') and fact not in ('pending', 'failed', 'cancelled')
      and (payment_id is null or fact <> 'captured');
