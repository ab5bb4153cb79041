-- A message for a consumer that exists already: any body, to any exchange that the relays' settings allow.

-- Its type in the outbox, which makes each exchange and routing key a route. No type of `enqueue` has a slash.
create or replace function shiponce.published_type(exchange text, routing_key text) returns text language sql immutable as $$
    select 'publish/' || replace(replace(replace($1, '%', '%25'), ':', '%3A'), '/', '%2F')
                || '/' || replace(replace($2, '%', '%25'), ':', '%3A')
$$;

create or replace function shiponce.checked_properties(properties jsonb) returns jsonb language plpgsql as $$
declare
    checked jsonb := '{}';
    name    text;
    value   jsonb;
    spelled text;
begin
    if jsonb_typeof(properties) not in ('object', 'null') then
        perform shiponce.refuse('properties must be a JSON object');
    end if;
    for name, value in select * from jsonb_each(nullif(properties, 'null')) loop
        if name <> all('{content_type, content_encoding, correlation_id, reply_to, type, priority, expiration, headers}') then
            perform shiponce.refuse(format('properties may have content_type, content_encoding, correlation_id, reply_to, '
                'type, priority, expiration and headers, and not %L', left(name, 80)));
        end if;
        continue when name = 'headers' or value = 'null';
        spelled := case when jsonb_typeof(value) in ('string', 'number') then value #>> '{}' end;
        if name = 'priority' then
            if coalesce(substring(spelled from '^[0-9]{1,3}$')::integer > 255, true) then
                perform shiponce.refuse('priority must be a whole number from 0 to 255');
            end if;
            value := spelled::integer;
        elsif name = 'expiration' and coalesce(substring(spelled from '^[0-9]{1,10}$')::bigint > 4294967295, true) then
            perform shiponce.refuse('expiration must be a whole number of milliseconds, from 0 to 4294967295');
        else
            value := to_jsonb(shiponce.checked_short(name, spelled));
        end if;
        checked := checked || jsonb_build_object(name, value);
    end loop;
    return checked;
end $$;

-- It takes one of `body` and `raw_body`.
create or replace function shiponce.write_published(
    exchange text, routing_key text, body text, raw_body bytea, dedupe_key text, properties jsonb, ordering_key text,
    not_before timestamptz, tenant text
) returns boolean language plpgsql as $$
declare
    options constant jsonb := shiponce.checked_properties(properties)
        || coalesce(shiponce.checked_options(properties -> 'headers', not_before, ordering_key), '{}')
        || jsonb_build_object(
            'exchange', shiponce.checked_short('exchange', exchange),
            'routing_key', shiponce.checked_short('routing_key', routing_key),
            'message_id', shiponce.checked_key('dedupe_key', dedupe_key));
    bytes   constant integer := coalesce(octet_length(body), octet_length(raw_body));
begin
    if bytes is null then
        perform shiponce.refuse('body must not be null');
    elsif bytes > 262144 then
        perform shiponce.refuse('body must be at most 256 KiB');
    elsif ordering_key is not null then
        ordering_key := 'app:' || shiponce.checked_key('ordering_key', ordering_key);
    end if;
    return shiponce.write_message(shiponce.checked_name('tenant', tenant), shiponce.published_type(exchange, routing_key),
        dedupe_key, ordering_key, null, body, raw_body, options, not_before, bytes + shiponce.size_of(options));
end $$;

create or replace function shiponce.publish(
    exchange text, routing_key text, body text, dedupe_key text, properties jsonb default null, ordering_key text default null,
    not_before timestamptz default null, tenant text default 'default'
) returns boolean language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return shiponce.write_published(exchange, routing_key, body, null, dedupe_key, properties, ordering_key, not_before, tenant);
end $$;

create or replace function shiponce.publish(
    exchange text, routing_key text, body bytea, dedupe_key text, properties jsonb default null, ordering_key text default null,
    not_before timestamptz default null, tenant text default 'default'
) returns boolean language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return shiponce.write_published(exchange, routing_key, null, body, dedupe_key, properties, ordering_key, not_before, tenant);
end $$;
