-- For search. A match by a browser's note links nothing, so its gateway's order is known only here.
create index concurrently if not exists payments_by_unlinked_purchase on shiponce.payments using gin ((details -> 'purchases'))
    with (fastupdate = off) where match_rank = 'browser';
