create index concurrently if not exists refunds_by_merchant_ref on shiponce.refunds (merchant_ref)
    where merchant_ref is not null;
