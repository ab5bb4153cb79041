-- The shop's own messages, written to the outbox in the shop's transaction.

create or replace function shiponce.enqueue(
    event_type text, dedupe_key text, payload jsonb, ordering_key text default null, tenant text default 'default'
) returns boolean language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    message_id text := shiponce.checked_name('tenant', tenant) || ':' || event_type || ':'
        || shiponce.checked_key('dedupe_key', dedupe_key);
    traceparent text := nullif(current_setting('shiponce.traceparent', true), '');
    previous    bigint;
    sequence    bigint;
    ordering    text := '';
    written_at  timestamptz;
begin
    if event_type is null or event_type collate "C" !~ '^[A-Za-z0-9_.-]+$' or octet_length(event_type) > 80 then
        perform shiponce.refuse('event_type must be 1 to 80 characters of A-Z, a-z, 0-9, _, . and -');
    elsif event_type ~ '^(order|payment|refund|dispute|gateway)\.' then
        perform shiponce.refuse(format('event_type %L has a reserved prefix; choose another', event_type));
    elsif shiponce.checked_json('payload', payload) is null then
        perform shiponce.refuse('payload must not be null');
    end if;

    if ordering_key is not null then
        ordering_key := 'app:' || shiponce.checked_key('ordering_key', ordering_key);
        insert into shiponce.ordering_keys (tenant, ordering_key) values (tenant, ordering_key) on conflict do nothing;
        if not found then
            perform from shiponce.ordering_keys k where k.ordering_key = ordering_key and k.tenant = tenant for update;
            select c.last_sequence into previous from shiponce.sequence_counters c
            where c.ordering_key = ordering_key and c.tenant = tenant order by c.last_sequence desc limit 1;
        end if;
        sequence := greatest(previous, shiponce.sequence_floor()) + 1;
        ordering := format('"partitionkey":%s,"sequence":"%s",', to_json(ordering_key), lpad(sequence::text, 10, '0'));
    end if;

    -- Read under the key's lock, so that a key's rows fall due in sequence order.
    written_at := clock_timestamp();
    insert into shiponce.fulfilment_outbox
        (tenant, dedupe_key, event_type, ordering_key, sequence, created_at, queued_at, due_at, traceparent, body)
    values (tenant, message_id, event_type, ordering_key, sequence, written_at, written_at, written_at,
        case when traceparent ~ '^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$' then traceparent end,
        format('{"specversion":"1.0","id":%s,"source":"/shiponce/%s","type":"%s","subject":%s,"time":"%s",%s'
               '"datacontenttype":"application/json","data":%s}',
               to_json(message_id), tenant, event_type, to_json(dedupe_key),
               to_char(written_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'), ordering, payload))
    -- Only a repeat. A clash of ids, from an identity sequence that has fallen behind, is an error.
    on conflict on constraint fulfilment_outbox_dedupe_key_key do nothing;
    if not found then
        return false;
    end if;

    if sequence is not null and previous is null then
        insert into shiponce.sequence_counters (tenant, ordering_key, last_sequence) values (tenant, ordering_key, sequence);
    elsif sequence is not null then
        update shiponce.sequence_counters c set last_sequence = sequence
        where c.ordering_key = ordering_key and c.tenant = tenant and c.last_sequence = previous;
    end if;
    return true;
end $$;
