-- What a relay of 0.1.0 calls to claim rows. It locks them as a newer relay does, so the two can share an outbox.

-- `untouched` leaves out rows that have ever been locked, such as the caller's own batches.
create or replace function shiponce.has_due_rows(untouched boolean default false) returns boolean language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    return (select true from shiponce.fulfilment_outbox
            where state = 'pending' and due_at <= now() and (not untouched or xmax = '0')
            order by due_at limit 1) is not null;
end $$;

-- Locks due rows, oldest first. There is no join: what may be sent is decided afterwards.
create or replace function shiponce.claim_rows(
    max_rows bigint, max_bytes bigint, after_due_at timestamptz, after_id bigint, busy_keys text[]
) returns setof shiponce.fulfilment_outbox language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    claimed shiponce.fulfilment_outbox;
begin
    for claimed in
        select * from shiponce.fulfilment_outbox
        where state = 'pending' and due_at <= now() and (due_at, id) > (after_due_at, after_id)
          and (cardinality(busy_keys) = 0 or coalesce(tenant || ':' || ordering_key <> all(busy_keys), true))
        order by due_at, id limit max_rows for update skip locked
    loop
        return next claimed;
        max_bytes := max_bytes - octet_length(claimed.body);
        exit when max_bytes <= 0;
    end loop;
end $$;

-- For each given row, the earliest unfinished one before it in its key. A pending row that the broker
-- has `confirmed` does not count.
create or replace function shiponce.find_blockers(
    ids bigint[], tenants text[], ordering_keys text[], sequences bigint[], confirmed bigint[]
) returns table (id bigint, state text, due_at timestamptz) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    return query
    select head.id, earliest.state, earliest.due_at
    from unnest(ids, tenants, ordering_keys, sequences) head(id, tenant, ordering_key, sequence), lateral (
        select o.state, o.due_at from shiponce.fulfilment_outbox o
        where o.ordering_key = head.ordering_key and o.tenant = head.tenant and o.sequence < head.sequence
          and o.state in ('pending', 'dead', 'held') and (o.state <> 'pending' or o.id <> all(confirmed))
        order by o.sequence limit 1) earliest;
end $$;
