create index concurrently if not exists refunds_pending on shiponce.refunds (tenant, gateway)
    where status = 'pending';
