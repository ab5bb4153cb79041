create index concurrently if not exists payments_by_invoice on shiponce.payments (invoice_id)
    where invoice_id is not null;
