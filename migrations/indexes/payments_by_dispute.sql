create index concurrently if not exists payments_by_dispute on shiponce.payments using gin (disputes jsonb_path_ops)
    with (fastupdate = off) where disputes <> '[]';
