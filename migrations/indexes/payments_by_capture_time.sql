create index concurrently if not exists payments_by_capture_time on shiponce.payments (captured_at, payment_id)
    where captured_minor > 0;
