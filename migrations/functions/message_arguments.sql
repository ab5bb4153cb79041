-- Checks on the arguments of `enqueue`, `enqueue_many` and `publish`. Each raises an error that names the argument.

-- The payload as text, if this one expression can tell that the message is good but for that text's length. Otherwise
-- `check_message` says what is wrong, if anything is. 8 KiB hold too few numbers to print as more than 100 MB.
create or replace function shiponce.plain_payload(
    tenant text, event_type text, dedupe_key text, ordering_key text, payload jsonb
) returns text language sql stable as $$
    select case when $1 collate "C" ~ '^[a-z0-9_-]+$' and octet_length($1) <= 40
                 and $2 collate "C" ~ '^[A-Za-z0-9_.-]+$' and octet_length($2) <= 80
                 and split_part($2, '.', 1) <> all('{order, payment, refund, dispute, gateway}')
                 and octet_length($3) between 1 and 128 and (octet_length($4) between 1 and 128) is not false
                 and pg_column_size($5) <= 8192 and pg_column_compression($5) is null
           then $5::text end
$$;

-- The same for an object of `enqueue_many`.
create or replace function shiponce.is_plain_element(element jsonb, tenant text) returns boolean language sql stable as $$
    select case when jsonb_typeof($1) = 'object' then
        $1 - '{event_type, dedupe_key, payload, ordering_key}'::text[] = '{}'
        and jsonb_typeof($1 -> 'event_type') = 'string' and jsonb_typeof($1 -> 'dedupe_key') = 'string'
        and (jsonb_typeof($1 -> 'ordering_key') in ('string', 'null')) is not false
        and octet_length(shiponce.plain_payload(
                $2, $1 ->> 'event_type', $1 ->> 'dedupe_key', $1 ->> 'ordering_key', nullif($1 -> 'payload', 'null'))) <= 262144 end
$$;

create or replace function shiponce.check_message(tenant text, event_type text, dedupe_key text, ordering_key text, payload jsonb)
returns void language plpgsql as $$
begin
    perform shiponce.checked_name('tenant', tenant), shiponce.checked_key('dedupe_key', dedupe_key),
            shiponce.checked_key('ordering_key', coalesce(ordering_key, 'none'));
    if event_type is null or event_type collate "C" !~ '^[A-Za-z0-9_.-]+$' or octet_length(event_type) > 80 then
        perform shiponce.refuse('event_type must be 1 to 80 characters of A-Z, a-z, 0-9, _, . and -');
    elsif event_type ~ '^(order|payment|refund|dispute|gateway)\.' or event_type = 'subscription.changed' then
        perform shiponce.refuse(format('event_type %L is reserved; choose another', event_type));
    elsif shiponce.checked_json('payload', payload) is null then
        perform shiponce.refuse('payload must not be null');
    end if;
end $$;

-- One of AMQP's short strings.
create or replace function shiponce.checked_short(argument text, value text) returns text language plpgsql as $$
begin
    if value is null or octet_length(convert_to(value, 'UTF8')) > 255 or value ~ '[\x01-\x1f\x7f]' then
        perform shiponce.refuse(argument || ' must be a text of at most 255 bytes, with no control character');
    end if;
    return value;
end $$;

-- Headers must fit in one AMQP frame, beside the other properties.
create or replace function shiponce.checked_headers(headers jsonb, ordering_key text) returns jsonb language plpgsql as $$
begin
    if headers is null or headers = 'null' then
        return null;
    elsif jsonb_typeof(headers) <> 'object' then
        perform shiponce.refuse('headers must be a JSON object');
    elsif headers @? 'strict $.**{9}' then
        perform shiponce.refuse('headers may be nested at most 8 deep');
    elsif headers @? 'strict $.** ? (@.type() == "number" && (@ > 9223372036854775807 || @ < -9223372036854775808))' then
        perform shiponce.refuse('a number in headers must fit in 64 bits');
    elsif octet_length(shiponce.checked_json('headers', headers)::text) > 16384 then
        perform shiponce.refuse('headers must be at most 16 KiB');
    elsif exists (
        select from jsonb_path_query(headers, 'strict $.** ? (@.type() == "object").keyvalue().key') name
        where octet_length(name #>> '{}') not between 1 and 128
    ) then
        perform shiponce.refuse('a name in headers must be 1 to 128 bytes');
    elsif headers ?| '{CC, BCC}' then
        perform shiponce.refuse('headers must not have CC or BCC, which RabbitMQ takes as more routing keys');
    elsif headers ? 'partitionkey' and ordering_key is not null then
        perform shiponce.refuse('headers must not have partitionkey, which holds the ordering_key');
    end if;
    return headers;
end $$;

-- What goes in `messages.options`, or null if there is nothing.
create or replace function shiponce.checked_options(headers jsonb, not_before timestamptz, ordering_key text)
returns jsonb language plpgsql as $$
declare
    options jsonb := '{}';
begin
    if shiponce.checked_headers(headers, ordering_key) <> '{}' then
        options := jsonb_build_object('headers', headers);
    end if;
    if not_before is not null and ordering_key is not null then
        perform shiponce.refuse('a message with not_before can have no ordering_key, or it would hold up the rest of its key');
    elsif not_before not between '0001-01-02Z' and now() + interval '100 years' then
        perform shiponce.refuse('not_before must be a time that is at most 100 years ahead');
    elsif not_before is not null then
        options := options || jsonb_build_object('not_before', not_before);
    end if;
    return nullif(options, '{}');
end $$;

-- Checks one object of `enqueue_many`, and returns its options. An error says which it is, counting from 0.
create or replace function shiponce.checked_element(element jsonb, place bigint, default_tenant text) returns jsonb
language plpgsql as $$
declare
    name       text;
    not_before timestamptz;
begin
    if jsonb_typeof(element) <> 'object' then
        perform shiponce.refuse('it must be a JSON object');
    end if;
    for name in select jsonb_object_keys(element - '{payload, headers}'::text[]) loop
        if name <> all('{event_type, dedupe_key, ordering_key, tenant, not_before}') then
            perform shiponce.refuse(format('%L is not an argument of enqueue', left(name, 80)));
        elsif jsonb_typeof(element -> name) not in ('string', 'number', 'null') then
            perform shiponce.refuse(name || ' must be a text');
        end if;
    end loop;
    begin
        not_before := element ->> 'not_before';
    exception when data_exception then
        perform shiponce.refuse('not_before must be a time, such as 2030-01-31T09:00:00Z');
    end;
    perform shiponce.check_message(coalesce(element ->> 'tenant', default_tenant), element ->> 'event_type',
        element ->> 'dedupe_key', element ->> 'ordering_key', nullif(element -> 'payload', 'null'));
    return shiponce.checked_options(element -> 'headers', not_before, element ->> 'ordering_key');
exception when invalid_parameter_value then
    perform shiponce.refuse(format('messages[%s]: %s', place - 1, substr(sqlerrm, length('shiponce: ') + 1)));
end $$;
