-- What an order is judged by. Failed attempts and renewals stay out, however many there are.
create index concurrently if not exists payments_with_money on shiponce.payments (reference, tenant)
    where reference is not null and not is_renewal and (status = 'authorized' or captured_minor is not null);
