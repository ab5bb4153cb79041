-- What a shop calls inside its own transaction.
--
-- These run with the caller's rights and search path, because the shop's triggers on `orders` run
-- inside them. Sequential scans are off: a plan made while a table was empty would otherwise serve
-- a transaction that goes on to write a million rows.

create function shiponce.refuse(problem text, code text default 'invalid_parameter_value')
returns void language plpgsql as $$
begin
    raise exception using message = 'shiponce: ' || problem, errcode = code;
end $$;

create function shiponce.checked_name(argument text, value text) returns text language plpgsql as $$
begin
    if value is null or value collate "C" !~ '^[a-z0-9_-]+$' or octet_length(value) > 40 then
        perform shiponce.refuse(argument || ' must be 1 to 40 characters of a-z, 0-9, _ and -');
    end if;
    return value;
end $$;

create function shiponce.checked_key(argument text, value text) returns text language plpgsql as $$
begin
    if value is null or octet_length(value) not between 1 and 128 then
        perform shiponce.refuse(argument || ' must be 1 to 128 bytes');
    end if;
    return value;
end $$;

create function shiponce.checked_amount(argument text, value bigint) returns bigint language plpgsql as $$
begin
    if value is null or value not between 0 and 999999999999999 then
        perform shiponce.refuse(argument || ' must be from 0 to 999999999999999');
    end if;
    return value;
end $$;

create function shiponce.checked_currency(value text) returns text language plpgsql as $$
begin
    if value is null or value collate "C" !~ '^[A-Za-z]{3}$' then
        perform shiponce.refuse('currency must be a three-letter ISO 4217 code');
    end if;
    return upper(value collate "C");
end $$;

create function shiponce.checked_json(argument text, value jsonb) returns jsonb language plpgsql as $$
begin
    if octet_length(value::text) > 262144 then
        perform shiponce.refuse(argument || ' must be at most 256 KiB');
    end if;
    return value;
end $$;

create function shiponce.lock_order(reference text, tenant text) returns shiponce.orders
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders;
begin
    select * into locked from shiponce.orders o
    where o.reference = reference and o.tenant = tenant for no key update;
    if not found then
        perform shiponce.refuse(
            format('tenant %L has no order %L; call register_order first', tenant, reference), 'no_data_found');
    end if;
    return locked;
end $$;

create function shiponce.register_order(
    reference text, amount_minor bigint, currency text, metadata jsonb default null, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    known record;
begin
    currency := shiponce.checked_currency(currency);
    insert into shiponce.orders (tenant, reference, amount_minor, currency, metadata)
    values (shiponce.checked_name('tenant', tenant), shiponce.checked_key('reference', reference),
            shiponce.checked_amount('amount_minor', amount_minor), currency,
            coalesce(shiponce.checked_json('metadata', metadata), '{}'))
    on conflict do nothing;
    if found then
        -- Always, because the webhook that waits for this order may not have committed yet.
        insert into shiponce.wakeups (lead) values (tenant || '::' || reference);
        return 'payment_pending';
    end if;

    select o.amount_minor, o.currency, o.status into strict known
    from shiponce.orders o where o.reference = reference and o.tenant = tenant;
    if (known.amount_minor, known.currency) <> (amount_minor, currency) then
        perform shiponce.refuse(format(
            'order %L is registered for %s %s, not %s %s; use amend_order to change its amount',
            reference, known.amount_minor, known.currency, amount_minor, currency), 'unique_violation');
    end if;
    return known.status;
end $$;

create function shiponce.amend_order(
    reference text, amount_minor bigint, metadata jsonb default null, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    perform shiponce.checked_amount('amount_minor', amount_minor), shiponce.checked_json('metadata', metadata);
    if locked.status in ('payment_pending', 'authorized') then
        update shiponce.orders o set amount_minor = amount_minor, metadata = coalesce(metadata, o.metadata)
        where o.reference = reference and o.tenant = tenant;
        insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    end if;
    return locked.status;
end $$;

create function shiponce.link_order(
    reference text, gateway text, gateway_ref text, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
    linked text;
begin
    insert into shiponce.links (tenant, gateway, gateway_ref, reference)
    values (tenant, shiponce.checked_name('gateway', gateway), shiponce.checked_key('gateway_ref', gateway_ref),
            reference)
    on conflict do nothing;
    if found then
        insert into shiponce.wakeups (lead) values (tenant || ':' || gateway || ':' || gateway_ref);
        return locked.status;
    end if;

    select l.reference into strict linked from shiponce.links l
    where l.gateway_ref = gateway_ref and l.gateway = gateway and l.tenant = tenant;
    if linked <> reference then
        perform shiponce.refuse(
            format('%s %L is already linked to order %L', gateway, gateway_ref, linked), 'unique_violation');
    end if;
    return locked.status;
end $$;

create function shiponce.cancel_order(reference text, tenant text default 'default')
returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    if locked.status not in ('payment_pending', 'authorized') then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'cancelled', cancelled_at = now()
    where o.reference = reference and o.tenant = tenant;
    return 'cancelled';
end $$;

create function shiponce.mark_paid(reference text, note text, tenant text default 'default')
returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    if octet_length(note) > 4096 then
        perform shiponce.refuse('note must be at most 4096 bytes');
    end if;
    if locked.is_shipped or locked.marked_paid_at is not null then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'paid', marked_paid_at = now(), paid_note = note, handled_by = 'shiponce'
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    return 'paid';
end $$;

create function shiponce.import_order(
    reference text, amount_minor bigint, currency text, gateway text, payment_id text, paid_at timestamptz,
    refunded_minor bigint default 0, metadata jsonb default null, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    label   text := shiponce.checked_name('gateway', gateway) || ':' || shiponce.checked_key('payment_id', payment_id);
    payment shiponce.payments;
    status  text;
    is_new  boolean;
begin
    currency := shiponce.checked_currency(currency);
    refunded_minor := shiponce.checked_amount('refunded_minor', coalesce(refunded_minor, 0));
    if paid_at is null or not isfinite(paid_at) then
        perform shiponce.refuse('paid_at must be a time');
    elsif refunded_minor > shiponce.checked_amount('amount_minor', amount_minor) then
        perform shiponce.refuse('refunded_minor must not exceed amount_minor');
    end if;
    status := case refunded_minor when 0 then 'paid' when amount_minor then 'refunded' else 'partially_refunded' end;

    -- The payment before the order, as the receiver locks them.
    insert into shiponce.payments (tenant, gateway, payment_id)
    values (shiponce.checked_name('tenant', tenant), gateway, payment_id) on conflict do nothing;
    select * into strict payment from shiponce.payments p
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant for no key update;
    if payment.reference <> reference then
        perform shiponce.refuse(
            format('payment %L belongs to order %L', label, payment.reference), 'unique_violation');
    end if;

    -- Inserted as already paid, so that a trigger that ships on a change of status stays quiet.
    insert into shiponce.orders (tenant, reference, amount_minor, currency, metadata, status, refunded_minor,
                                 paid_at, handled_by, is_shipped, shipped_by, covered_by)
    values (tenant, shiponce.checked_key('reference', reference), amount_minor, currency,
            coalesce(shiponce.checked_json('metadata', metadata), '{}'), status, refunded_minor,
            paid_at, 'shiponce', true, label, array[label])
    on conflict do nothing;
    is_new := found;
    if not is_new then
        if payment.imported_at is not null then
            return shiponce.register_order(reference, amount_minor, currency, null, tenant);
        end if;
        perform shiponce.lock_order(reference, tenant),
                shiponce.register_order(reference, amount_minor, currency, null, tenant);
        -- The status changes while the order is not yet shiponce's, for the sake of that same trigger.
        update shiponce.orders o set status = status, handled_by = 'legacy', paid_at = paid_at
        where o.reference = reference and o.tenant = tenant and not o.is_shipped;
        update shiponce.orders o
        set refunded_minor = greatest(o.refunded_minor, refunded_minor),
            handled_by = 'shiponce', is_shipped = true,
            shipped_by = case when o.is_shipped then o.shipped_by else label end,
            covered_by = array_remove(o.covered_by, label) || label
        where o.reference = reference and o.tenant = tenant
        returning o.status into status;
    end if;

    update shiponce.payments p
    set reference = reference, status = 'captured', handled_by = 'shiponce', updated_at = now(),
        captured_minor = coalesce(p.captured_minor, amount_minor), currency = coalesce(p.currency, currency),
        figures = jsonb_build_array(jsonb_build_object('currency', currency, 'minor', amount_minor)),
        -- Gateways give a refund's time in whole seconds.
        imported_at = date_trunc('second', now()), imported_refunded_minor = refunded_minor
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant;

    -- What was stored of the payment while it was the old handler's is history, and not news.
    if payment.updated_at is not null and payment.handled_by is distinct from 'shiponce' then
        with refunds as (
            update shiponce.refunds r set gateway_time = least(r.gateway_time, now() - interval '1 second')
            where r.payment_id = payment_id and r.gateway = gateway and r.tenant = tenant returning r.*
        ), told(event_type, key) as (
            select 'refund.' || r.status, r.refund_id from refunds r where r.status <> 'pending'
            union all select 'order.refunded', r.refund_id from refunds r where r.status = 'succeeded'
            union all select event_type, d.dispute_id || ':' || d.stage
            from jsonb_to_recordset(payment.disputes) d(dispute_id text, stage text, result text),
                 unnest(array['dispute.opened', case when d.result is not null then 'dispute.closed' end]) event_type
            where event_type is not null
        )
        update shiponce.orders o
        set announced = array(select unnest(o.announced)
                              union select tenant || ':' || event_type || ':' || gateway || ':' || key from told)
        where o.reference = reference and o.tenant = tenant;
    end if;

    insert into shiponce.wakeups (lead) values (tenant || '::' || reference), (tenant || ':' || label);
    if not is_new or payment.updated_at is not null then
        insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    end if;
    return status;
end $$;

create function shiponce.enqueue(
    event_type text, dedupe_key text, payload jsonb, ordering_key text default null, tenant text default 'default'
) returns boolean language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    message_id text := shiponce.checked_name('tenant', tenant) || ':' || event_type || ':'
        || shiponce.checked_key('dedupe_key', dedupe_key);
    traceparent text := nullif(current_setting('shiponce.traceparent', true), '');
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
            select c.last_sequence into sequence from shiponce.sequence_counters c
            where c.ordering_key = ordering_key and c.tenant = tenant order by c.last_sequence desc limit 1;
        end if;
        sequence := coalesce(sequence, 0) + 1;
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
    on conflict do nothing;
    if not found then
        return false;
    end if;

    if sequence = 1 then
        insert into shiponce.sequence_counters (tenant, ordering_key, last_sequence) values (tenant, ordering_key, 1);
    elsif sequence > 1 then
        update shiponce.sequence_counters c set last_sequence = sequence
        where c.ordering_key = ordering_key and c.tenant = tenant and c.last_sequence = sequence - 1;
    end if;
    return true;
end $$;
