-- Checks on what a caller passes. Each returns the value, or raises an error that names it.

create or replace function shiponce.refuse(problem text, code text default 'invalid_parameter_value')
returns void language plpgsql as $$
begin
    raise exception using message = 'shiponce: ' || problem, errcode = code;
end $$;

create or replace function shiponce.checked_name(argument text, value text) returns text language plpgsql as $$
begin
    if value is null or value collate "C" !~ '^[a-z0-9_-]+$' or octet_length(value) > 40 then
        perform shiponce.refuse(argument || ' must be 1 to 40 characters of a-z, 0-9, _ and -');
    end if;
    return value;
end $$;

create or replace function shiponce.checked_key(argument text, value text) returns text language plpgsql as $$
begin
    if value is null or octet_length(value) not between 1 and 128 then
        perform shiponce.refuse(argument || ' must be 1 to 128 bytes');
    end if;
    return value;
end $$;

create or replace function shiponce.checked_amount(argument text, value bigint) returns bigint language plpgsql as $$
begin
    if value is null or value not between 0 and 999999999999999 then
        perform shiponce.refuse(argument || ' must be from 0 to 999999999999999');
    end if;
    return value;
end $$;

create or replace function shiponce.checked_currency(value text) returns text language plpgsql as $$
begin
    if value is null or value collate "C" !~ '^[A-Za-z]{3}$' then
        perform shiponce.refuse('currency must be a three-letter ISO 4217 code');
    end if;
    return upper(value collate "C");
end $$;

-- The limit is on the value as text, which a message carries. A number is stored in a few bytes and
-- may print as thousands of digits, as 1e131071 and 0e-16383 do, so numbers are measured one at a time first.
create or replace function shiponce.checked_json(argument text, value jsonb) returns jsonb language plpgsql as $$
declare
    max_bytes constant integer := 262144;
    numbers   constant jsonpath := 'strict $.** ? (@.type() == "number")';
    digits    integer := 0;
    number    jsonb;
    -- No value is stored in more than eight times the bytes of its text.
    fits      boolean := pg_column_size(value) <= 8 * max_bytes;
begin
    if fits and value @? numbers then
        for number in select jsonb_path_query(value, numbers) loop
            digits := digits + octet_length(number::text);
            fits := digits <= max_bytes;
            exit when not fits;
        end loop;
    end if;
    if fits then
        fits := octet_length(value::text) <= max_bytes;
    end if;
    if not fits then
        perform shiponce.refuse(argument || ' must be at most 256 KiB');
    end if;
    return value;
end $$;

create or replace function shiponce.checked_note(value text) returns text language plpgsql as $$
begin
    if octet_length(value) > 4096 then
        perform shiponce.refuse('note must be at most 4096 bytes');
    end if;
    return value;
end $$;
