create index concurrently if not exists payments_without_order on shiponce.payments using gin ((details -> 'purchases'))
    with (fastupdate = off) where reference is null and details ? 'purchases';
