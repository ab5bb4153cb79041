create index concurrently if not exists payments_by_claim on shiponce.payments (claimed_reference)
    where reference is null and claimed_reference is not null;
