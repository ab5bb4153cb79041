create index concurrently if not exists orders_with_unshipped_parts on shiponce.orders (unshipped_parts_since)
    where unshipped_parts_since is not null;
