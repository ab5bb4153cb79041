create index concurrently if not exists links_by_order on shiponce.links (reference, tenant);
