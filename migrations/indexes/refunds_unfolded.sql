create index concurrently if not exists refunds_unfolded on shiponce.refunds (payment_id, gateway, tenant)
    where not is_folded;
