-- For listing orders. None of these columns ever changes, so a payment's update does not touch it.
create index concurrently if not exists orders_by_time on shiponce.orders (created_at, reference, tenant);
