-- How a relay works through the outbox. `relay/src/scheduler` decides what to ask for, and what may go.
--
-- These run with the owner's rights, so a relay can settle a message and cannot write one. Those that it calls
-- many times a second take only numbers, so that a call needs no parameters, and so one round trip.

-- What an idle relay asks. The fingerprint of payments, or of the shop's own messages, changes when one is
-- committed among the newest.
create or replace function shiponce.peek_outbox(out of_payments integer, out of_own integer, out has_due boolean)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off set lock_timeout = '1s' as $$
begin
    select coalesce(bit_xor(hashint8(id)) filter (where not is_own), 0), coalesce(bit_xor(hashint8(id)) filter (where is_own), 0),
           exists (select from shiponce.unsent_messages where state = 'pending' and place is null and queued_at <= now())
    into of_payments, of_own, has_due
    from (select id, shiponce.route_of(tenant, event_type) >> 62 = 1 as is_own from shiponce.messages order by id desc limit 16) newest;
end $$;

-- Reads up to `max_rows` rows in the order of (place, id). `ranges` has four numbers for each range: its first
-- place and id, and its last. With `is_probe`, it reads only the first row at each place.
create or replace function shiponce.read_line(ranges bigint[], max_rows integer, is_probe boolean)
returns shiponce.unsent_messages[] language plpgsql stable as $$
declare
    met   shiponce.unsent_messages[] := '{}';
    range bigint[];
begin
    foreach range slice 1 in array ranges loop
        if is_probe then
            met := met || array(select u from shiponce.first_in_line(range[1], range[3]) u limit max_rows - cardinality(met));
        else
            met := met || array(
                select u from shiponce.unsent_messages u
                where (u.place, u.id) >= (range[1], range[2]) and u.place <= range[3] and (u.place, u.id) <= (range[3], range[4])
                order by u.place, u.id limit max_rows - cardinality(met));
        end if;
        exit when cardinality(met) = max_rows;
    end loop;
    return met;
end $$;

-- Whether a route is stuck, for a key that was met at `met_place`. It is stuck while the first row that is parked
-- there is one that the broker has turned away. That does not count for a key that was met among those very rows.
create or replace function shiponce.is_blocked(route bigint, met_place bigint) returns boolean language plpgsql stable as $$
begin
    return shiponce.parked_place($1) <> $2 and (
        select u.last_error from shiponce.unsent_messages u
        where u.place = shiponce.parked_place($1) order by u.place, u.id limit 1) is not null;
end $$;

-- A time as a number, which is cheaper to print and to read.
create or replace function shiponce.micros(at timestamptz) returns bigint language sql stable as $$
    select (date_part('epoch', $1) * 1e6)::bigint
$$;

-- Reads the line, and returns the front of each key that it meets there: the key's earliest unfinished rows, whatever
-- their routes. It locks those that may go. `confirmed` are rows that the caller has sent and not yet marked.
--
--   met_at       Which of the rows read was the key's first. The rows of a front share it.
--   parked_with  The place at which the key was met, if that is a parked one.
--   met_ids      If the front's first row was not locked, only that is returned, with the key's rows that were read.
--   dedupe_key   And the rest of the message. Null unless the row is locked.
--   stopped_at   On one last row, if the ranges may have more: the place and id of the last row read, the place of
--                the middle one, and the highest id at the last place.
create or replace function shiponce.claim_messages(
    destination bigint, ranges bigint[], max_rows integer, max_bytes integer, max_depth integer, is_probe boolean, confirmed bigint[]
) returns table (
    met_at bigint, parked_with bigint, id bigint, route bigint, state text, is_blocked boolean, met_ids bigint[], dedupe_key text,
    route_name text, ordering_key text, attempts integer, queued_micros bigint, traceparent text, options text, body text,
    raw_body bytea, stopped_at bigint[]
) language plpgsql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
    met        constant shiponce.unsent_messages[] := shiponce.read_line(ranges, max_rows, is_probe);
    rows_read  integer;
    has_parked boolean;
    last       shiponce.unsent_messages;
begin
    if cardinality(met) = 0 then
        return;
    end if;
    perform shiponce.require_destination(destination);
    -- Whoever takes the lock exclusively has outlasted every batch that was in flight.
    select count(*), exists (select from shiponce.unsent_messages where place < 0) into rows_read, has_parked
    from (select sum(bytes) over (rows unbounded preceding) - bytes as bytes_before from unnest(met)) sized,
         pg_advisory_xact_lock_shared(hashtext('shiponce.batches'))
    where bytes_before < max_bytes;

    return query
    with keys as (
        select min(ordinality) as met_at, ordering_key, tenant, least(place, 0) as met_place, max(sequence) as last_sequence,
               array_agg(id) as met_ids
        from unnest(met) with ordinality where ordinality <= rows_read
        group by ordering_key, tenant, least(place, 0), case when ordering_key is null then id end order by 1
    ), fronts as (
        select met_at, met_ids, met_place, case
            when ordering_key is null then array(
                select u from shiponce.unsent_messages u where u.id = met_ids[1] and u.id <> all(confirmed))
            else array(
                select u from shiponce.unsent_messages u
                where u.ordering_key = keys.ordering_key and u.tenant = keys.tenant and u.sequence <= last_sequence
                  and u.id <> all(confirmed)
                -- As many as were met, and a few for those of other routes between them.
                order by u.sequence limit least(cardinality(met_ids) + 16, max_depth)) end as front
        from keys offset 0
    ), heads as (
        select fronts.*, locked.head from fronts left join lateral (
            select u as head from shiponce.unsent_messages u
            where u.id = front[1].id and u.state || '' = 'pending'
              and not (has_parked and shiponce.is_blocked(front[1].route, met_place))
            for no key update skip locked) locked on true
    ), candidates as (
        select met_at, met_place, met_ids, head, f.id, f.route, f.state, f.ordinality as depth,
               has_parked and shiponce.is_blocked(f.route, met_place) as is_blocked,
               sum(case when (head).id is null then 0 else f.bytes end) over (rows unbounded preceding) - f.bytes as bytes_before
        from heads, unnest(front) with ordinality f where (head).id is not null or f.ordinality = 1
    )
    select c.met_at, nullif(c.met_place, 0), c.id, c.route, c.state, c.is_blocked, case when (c.head).id is null then c.met_ids end, message.*, null::bigint[]
    from candidates c left join lateral (
        select m.dedupe_key collate "default", m.tenant || '.' || m.event_type, m.ordering_key collate "default", locked.attempts,
               shiponce.micros(locked.queued_at), m.traceparent, m.options::text,
               coalesce(m.body, shiponce.envelope(
                   m.tenant, m.event_type, m.dedupe_key, m.created_at, m.ordering_key, m.sequence, m.payload)) collate "default",
               m.raw_body
        from (select (c.head).attempts, (c.head).queued_at where c.depth = 1
              union all
              select * from (select u.attempts, u.queued_at from shiponce.unsent_messages u
                             where c.depth > 1 and u.id = c.id and u.state || '' = 'pending'
                             for no key update skip locked) follower) locked, shiponce.messages m
        where (c.head).id is not null and c.bytes_before < max_bytes and not c.is_blocked and m.id = c.id offset 0) message on true;

    if rows_read = max_rows or rows_read < cardinality(met) then
        last := met[rows_read];
        stopped_at := array[last.place, last.id, met[(rows_read + 1) / 2].place, (
            select u.id from shiponce.unsent_messages u where u.place = last.place order by u.place desc, u.id desc limit 1)];
        return next;
    end if;
end $$;

-- For rows that the caller has locked.
create or replace function shiponce.mark_published(ids bigint[]) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    marked_at timestamptz;
begin
    -- For `publishing_horizon`.
    perform pg_advisory_xact_lock_shared(hashtext('shiponce.marks'));
    marked_at := clock_timestamp();
    with sent as (delete from shiponce.unsent_messages where id = any(ids) returning id, queued_at, attempts)
    insert into shiponce.settled_messages (id, queued_at, published_at, attempts, state)
    select id, queued_at, marked_at, attempts + 1, 'published' from sent;
end $$;

-- Writes down what the broker said of each row, unless someone has settled it or queued it anew. Safe to repeat.
-- A row that stays pending is parked. After three tries it is not rewritten for the same error.
create or replace function shiponce.settle_messages(ids bigint[], queued_micros bigint[], states text[], errors text[])
returns void language plpgsql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    perform pg_advisory_xact_lock_shared(hashtext('shiponce.marks'));
    with said as materialized (
        select * from unnest(ids, queued_micros, states, errors) said(id, queued, state, error)
    ), kept as (
        update shiponce.unsent_messages u
        set state = s.state, attempts = u.attempts + 1, last_error = s.error,
            place = case when s.state = 'pending' then shiponce.parked_place(u.route) end
        from said s
        where s.state in ('pending', 'dead') and u.id = s.id and shiponce.micros(u.queued_at) = s.queued and u.state || '' = 'pending'
          and (s.state = 'dead' or u.attempts < 3 or u.last_error is distinct from s.error
               or u.place <> shiponce.parked_place(u.route))
    ), gone as (
        delete from shiponce.unsent_messages u using said s
        where s.state in ('published', 'unrouted') and u.id = s.id and shiponce.micros(u.queued_at) = s.queued
          and (u.state || '' = 'pending' or u.state || '' = 'held' and s.state = 'published')
        returning u.id, u.queued_at, u.published_at, u.attempts, s.state, s.error
    )
    insert into shiponce.settled_messages (id, queued_at, published_at, attempts, state, settled_type, last_error)
    select id, queued_at, case when state = 'published' then clock_timestamp() else published_at end, attempts + 1, state,
           (select m.event_type from shiponce.messages m where m.id = gone.id and gone.state <> 'published'), error
    from gone;
end $$;

-- Takes rows out of the way of the sweeps. Each is parked with the route in `routes` or, where that is null, held
-- behind a dead row.
create or replace function shiponce.set_messages_aside(ids bigint[], routes bigint[]) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    for n in 1 .. cardinality(ids) loop
        update shiponce.unsent_messages u
        set place = shiponce.parked_place(routes[n]), state = case when routes[n] is null then 'held' else 'pending' end,
            last_error = null
        where u.id = (select k.id from shiponce.unsent_messages k
                      where k.id = ids[n] and k.state || '' = 'pending' for no key update skip locked);
    end loop;
end $$;

-- Puts in line the messages whose `not_before` has come.
create or replace function shiponce.release_due_messages(max_rows bigint) returns void
language sql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
    update shiponce.unsent_messages set place = route where id = any(array(
        select id from shiponce.unsent_messages where state = 'pending' and place is null and queued_at <= now()
        order by queued_at limit $1 for no key update skip locked))
$$;

-- Returns to `pending` the held rows that have no dead row before them, and counts them. It steps from key to key,
-- so a long line behind one dead row costs one probe.
create or replace function shiponce.release_held_messages(max_rows bigint) returns bigint
language sql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
    with recursive first_held as (
        (select ordering_key, tenant from shiponce.unsent_messages
         where state = 'held' order by ordering_key, tenant, sequence limit 1)
        union all
        select next.* from first_held f, lateral (
            select ordering_key, tenant from shiponce.unsent_messages u
            where u.state = 'held' and (u.ordering_key, u.tenant) > (f.ordering_key, f.tenant)
            order by ordering_key, tenant, sequence limit 1) next
    ), released as (
        update shiponce.unsent_messages set state = 'pending', place = route, queued_at = now()
        where id = any(array(
            select freed.id from first_held f, lateral (
                select u.id from shiponce.unsent_messages u
                where u.state = 'held' and u.ordering_key = f.ordering_key and u.tenant = f.tenant
                  and u.sequence < coalesce((
                      select d.sequence from shiponce.unsent_messages d
                      where d.state || '' = 'dead' and d.ordering_key = f.ordering_key and d.tenant = f.tenant
                      order by d.sequence limit 1), 9223372036854775807)
                order by u.sequence for no key update skip locked) freed
            limit $1))
        returning 1
    )
    select count(*) from released
$$;
