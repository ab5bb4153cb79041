-- `doctor` walks these, newest first.
create index concurrently if not exists orders_judged_by_0_1 on shiponce.orders (created_at, reference, tenant)
    where is_judged_by_0_1;
