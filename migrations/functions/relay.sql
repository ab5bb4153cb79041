-- What a relay asks many times a second. They are functions so that their plans are cached, and take
-- only numbers so that a call needs no parameters, and so one round trip.

-- Each route that has pending rows, with its newest. It steps from route to route backwards, because
-- the index entries that await a vacuum are at each route's front. It starts below the route of the
-- row `below_id`, if there is such a row.
create or replace function shiponce.pending_routes(below_id bigint, max_routes integer)
returns table (tenant text, event_type text, last_id bigint) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan set lock_timeout = '1s' as $$
begin
    if below_id is not null then
        select o.tenant, o.event_type into tenant, event_type from shiponce.fulfilment_outbox o where o.id = below_id;
    end if;
    for step in 1..max_routes loop
        if tenant is null then
            select o.tenant, o.event_type, o.id into tenant, event_type, last_id from shiponce.fulfilment_outbox o
            where o.state = 'pending'
            order by o.tenant collate "C" desc, o.event_type collate "C" desc, o.id + 0 desc limit 1;
        else
            select o.tenant, o.event_type, o.id into tenant, event_type, last_id from shiponce.fulfilment_outbox o
            where o.state = 'pending' and (o.tenant collate "C", o.event_type collate "C")
                < (pending_routes.tenant, pending_routes.event_type)
            order by o.tenant collate "C" desc, o.event_type collate "C" desc, o.id + 0 desc limit 1;
        end if;
        exit when not found;
        return next;
    end loop;
end $$;

-- Reads a stretch of the route of the row `sample_id`, and returns the front of each key met there:
-- its unfinished rows of any type, from the earliest. `read_to` is set if the stretch has more.
create or replace function shiponce.key_fronts(
    sample_id bigint, first_id bigint, last_id bigint, max_rows integer, max_depth integer
) returns table (met_at bigint, id bigint, other_type text, other_state text, bytes integer, read_to bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan set lock_timeout = '1s' as $$
declare
    route_tenant text;
    route_type   text;
begin
    select o.tenant, o.event_type into route_tenant, route_type from shiponce.fulfilment_outbox o where o.id = sample_id;
    return query
    with met as materialized (
        select o.id, o.ordering_key, o.sequence, octet_length(o.body) as bytes from shiponce.fulfilment_outbox o
        where o.state = 'pending' and o.tenant collate "C" = route_tenant and o.event_type collate "C" = route_type
          and o.id + 0 between first_id and last_id
        order by o.id + 0 limit max_rows
    ), keys as (
        select min(m.id) as met_at, m.ordering_key, max(m.sequence) as last_sequence, count(*) as times_met,
               max(m.bytes) as bytes
        from met m group by m.ordering_key, case when m.ordering_key is null then m.id end
        order by 1
    )
    select k.met_at, front.*, (select max(m.id) from met m having count(*) = max_rows)
    from keys k, lateral (
        select k.met_at, null::text, null::text, k.bytes where k.ordering_key is null
        union all
        (select o.id, nullif(o.event_type, route_type), nullif(o.state, 'pending'), octet_length(o.body)
         from shiponce.fulfilment_outbox o
         where o.ordering_key = k.ordering_key and o.tenant = route_tenant and o.sequence <= k.last_sequence
           and o.state in ('pending', 'dead', 'held')
         -- As many as were met, and a few for those of other types between them.
         order by o.sequence limit least(k.times_met + 16, max_depth))) front
    limit max_rows + max_depth;
end $$;

-- Locks those of the rows that are still pending and free. A follower is taken only with its head,
-- which stands at the same place of `their_heads`. `state || ''` leaves only the primary key to use.
create or replace function shiponce.lock_messages(heads bigint[], followers bigint[], their_heads bigint[])
returns table (id bigint, tenant text, event_type text, dedupe_key text, queued_at timestamptz, traceparent text, body text)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    -- Whoever takes this exclusively has outlasted every batch that was in flight.
    perform pg_advisory_xact_lock_shared(hashtext('shiponce.batches'));
    return query
    with taken as materialized (
        select o.id, o.tenant, o.event_type, o.dedupe_key collate "default", o.queued_at, o.traceparent, o.body
        from shiponce.fulfilment_outbox o
        where o.id = any(heads) and o.state || '' = 'pending' for no key update skip locked
    ), behind as (
        select o.id, o.tenant, o.event_type, o.dedupe_key collate "default", o.queued_at, o.traceparent, o.body
        from shiponce.fulfilment_outbox o
        where o.id = any(array(
                  select f.id from unnest(followers, their_heads) f(id, head)
                  where f.head = any(array(select t.id from taken t))))
          and o.state || '' = 'pending' for no key update skip locked
    )
    select * from taken union all select * from behind;
end $$;

-- For rows that the caller has locked.
create or replace function shiponce.mark_published(ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    marked_at timestamptz;
begin
    -- For `publishing_horizon`.
    perform pg_advisory_xact_lock_shared(hashtext('shiponce.marks'));
    marked_at := clock_timestamp();
    update shiponce.fulfilment_outbox
    set state = 'published', published_at = marked_at, attempts = attempts + 1, last_error = null
    where id = any(ids);
end $$;
