-- The shop's own messages, written to the outbox in the shop's transaction. These run with the owner's rights,
-- so that the caller needs none to the tables, and cannot write an `order.paid`.

create or replace function shiponce.current_traceparent() returns text language sql stable as $$
    select substring(nullif(current_setting('shiponce.traceparent', true), '') from '^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$')
$$;

create or replace function shiponce.size_of(options jsonb) returns integer language sql stable as $$
    select coalesce(octet_length($1::text), 0)
$$;

-- Writes a message whose arguments have been checked. Returns false for a repeat. It has one of `payload`, `body` and
-- `raw_body`. Most of its cost is Postgres setting up each expression, so it has few.
create or replace function shiponce.write_message(
    tenant text, event_type text, dedupe_key text, ordering_key text, payload text, body text, raw_body bytea,
    options jsonb, not_before timestamptz, bytes integer
) returns boolean language plpgsql as $$
#variable_conflict use_variable
declare
    route    constant bigint := shiponce.route_of(tenant, event_type);
    sequence bigint;
    id       bigint;
begin
    if ordering_key is not null then
        -- This locks the row whether or not it updates it.
        insert into shiponce.ordering_keys as k (tenant, ordering_key, base_sequence, taken_count)
        select tenant, ordering_key, base, 1 from shiponce.base_sequence(tenant, ordering_key) base
        on conflict on constraint ordering_keys_pkey do update set taken_count = k.taken_count + 1
        where k.taken_count < 100 and k.base_sequence >= excluded.base_sequence
        returning k.base_sequence + k.taken_count into sequence;
        if not found then
            sequence := shiponce.add_to_counter(tenant, ordering_key, 1);
        end if;
    end if;

    -- The time is read under the key's lock, so that it rises with the sequence.
    insert into shiponce.messages as m
        (created_at, sequence, tenant, dedupe_key, event_type, ordering_key, traceparent, payload, body, raw_body, options)
    values (clock_timestamp(), sequence, tenant, concat_ws(':', tenant, event_type, dedupe_key), event_type, ordering_key,
        shiponce.current_traceparent(), payload, body, raw_body, options)
    -- Only a repeat. A clash of ids, from an identity sequence that has fallen behind, is an error.
    on conflict on constraint one_message_per_id do nothing
    returning m.id into id;
    if not found then
        perform shiponce.return_sequences(tenant, ordering_key, 1) where sequence is not null;
        return false;
    end if;

    insert into shiponce.unsent_messages (id, route, place, queued_at, sequence, bytes, tenant, ordering_key)
    values (id, route, case when not_before is null then route end, greatest(clock_timestamp(), not_before), sequence, bytes,
        tenant, ordering_key);
    return true;
end $$;

create or replace function shiponce.enqueue(
    event_type text, dedupe_key text, payload jsonb, ordering_key text default null, tenant text default 'default',
    headers jsonb default null, not_before timestamptz default null
) returns boolean language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    data    text := shiponce.plain_payload(tenant, event_type, dedupe_key, ordering_key, payload);
    options jsonb;
    bytes   integer := octet_length(data);
begin
    if (bytes <= 262144 and headers is null and not_before is null) is not true then
        perform shiponce.check_message(tenant, event_type, dedupe_key, ordering_key, payload);
        options := shiponce.checked_options(headers, not_before, ordering_key);
        data := payload;
        bytes := octet_length(data) + shiponce.size_of(options);
    end if;
    return shiponce.write_message(tenant, event_type, dedupe_key, 'app:' || ordering_key, data, null, null, options, not_before, bytes);
end $$;

-- Every call locks its keys in one order, and then writes its ids in one order. So two never deadlock.
create or replace function shiponce.enqueue_many(messages jsonb, tenant text default 'default') returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan set work_mem = '32MB' as $$
#variable_conflict use_column
declare
    default_tenant constant text := shiponce.checked_name('tenant', tenant);
    trace          constant text := shiponce.current_traceparent();
    -- By place in the array, for those that have any.
    all_options    jsonb;
    -- By tenant and key, the last sequence before this call.
    starts         jsonb;
    written_at     timestamptz;
    written        bigint;
begin
    if jsonb_typeof(messages) is distinct from 'array' then
        perform shiponce.refuse('messages must be a JSON array');
    elsif jsonb_array_length(messages) > 100000 then
        perform shiponce.refuse('messages must have at most 100,000 objects');
    end if;
    -- A value from a table would otherwise be read from its pages again for each element.
    messages := messages #> '{}';
    select jsonb_object_agg(place, shiponce.checked_element(element, place, default_tenant)) into all_options
    from jsonb_array_elements(messages) with ordinality elements(element, place)
    where shiponce.is_plain_element(element, default_tenant) is not true;

    with counted as materialized (
        select coalesce(tenant, default_tenant) as tenant, 'app:' || ordering_key collate "C" as ordering_key, count(*)
        from jsonb_to_recordset(messages) m(tenant text, ordering_key text) where ordering_key is not null
        group by 1, 2 order by 2, 1
    ), taken as (
        insert into shiponce.ordering_keys as k (tenant, ordering_key, base_sequence, taken_count)
        select tenant, ordering_key, base, count from counted, shiponce.base_sequence(tenant, ordering_key) base
        on conflict on constraint ordering_keys_pkey do update set taken_count = k.taken_count + excluded.taken_count
        where k.taken_count < 100 and k.base_sequence >= excluded.base_sequence
        returning tenant, ordering_key, base_sequence + taken_count as last
    )
    select jsonb_object_agg(tenant || ' ' || ordering_key, coalesce(last, shiponce.add_to_counter(tenant, ordering_key, count)) - count)
    into starts from counted full join taken using (tenant, ordering_key);

    written_at := clock_timestamp();
    with named as (
        select place, nextval('shiponce.messages_id_seq') as id, coalesce(tenant, default_tenant) as tenant, event_type,
               coalesce(tenant, default_tenant) || ':' || event_type || ':' || dedupe_key collate "C" as dedupe_key,
               'app:' || ordering_key collate "C" as ordering_key
        from rows from (jsonb_to_recordset(messages) as (tenant text, event_type text, dedupe_key text, ordering_key text))
             with ordinality m(tenant, event_type, dedupe_key, ordering_key, place)
    ), judged as (
        select *, dedupe_key is distinct from lag(dedupe_key) over (order by dedupe_key, place)
                  and not exists (select from shiponce.messages m where m.dedupe_key = named.dedupe_key offset 0) as is_new
        from named
    ), numbered as materialized (
        select *, (starts -> (tenant || ' ' || ordering_key))::bigint + count(*) filter (where is_new) over (
            partition by ordering_key, tenant collate "C" order by place rows unbounded preceding) as sequence
        from judged order by dedupe_key
    ), stored as (
        insert into shiponce.messages
            (id, created_at, sequence, tenant, dedupe_key, event_type, ordering_key, traceparent, payload, options)
        overriding system value
        select id, written_at, sequence, tenant, dedupe_key, event_type, ordering_key, trace,
               (messages #> array[(place - 1)::text, 'payload'])::text, nullif(all_options -> place::text, 'null')
        from numbered where is_new
        on conflict on constraint one_message_per_id do nothing
        returning id, shiponce.route_of(tenant, event_type) as route, sequence, tenant, ordering_key,
                  octet_length(payload) + shiponce.size_of(options) as bytes,
                  (options ->> 'not_before')::timestamptz as not_before
    ), lined_up as (
        insert into shiponce.unsent_messages (id, route, place, queued_at, sequence, bytes, tenant, ordering_key)
        select id, route, case when not_before is null then route end, greatest(written_at, not_before),
               sequence, bytes, tenant, ordering_key
        from stored returning 1
    )
    select count(*), (select count(shiponce.return_sequences(tenant, ordering_key, repeats)) from (
        select tenant, ordering_key, count(*) as repeats from numbered
        where not is_new and ordering_key is not null group by 1, 2) repeated)
    into written from lined_up;
    return written;
end $$;
