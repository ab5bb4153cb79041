SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA shiponce;
CREATE FUNCTION shiponce.amend_order(reference text, amount_minor bigint, metadata jsonb DEFAULT NULL::jsonb, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION shiponce.cancel_order(reference text, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION shiponce.checked_amount(argument text, value bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
begin
    if value is null or value not between 0 and 999999999999999 then
        perform shiponce.refuse(argument || ' must be from 0 to 999999999999999');
    end if;
    return value;
end $$;
CREATE FUNCTION shiponce.checked_currency(value text) RETURNS text
    LANGUAGE plpgsql
    AS $_$
begin
    if value is null or value collate "C" !~ '^[A-Za-z]{3}$' then
        perform shiponce.refuse('currency must be a three-letter ISO 4217 code');
    end if;
    return upper(value collate "C");
end $_$;
CREATE FUNCTION shiponce.checked_json(argument text, value jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
begin
    if octet_length(value::text) > 262144 then
        perform shiponce.refuse(argument || ' must be at most 256 KiB');
    end if;
    return value;
end $$;
CREATE FUNCTION shiponce.checked_key(argument text, value text) RETURNS text
    LANGUAGE plpgsql
    AS $$
begin
    if value is null or octet_length(value) not between 1 and 128 then
        perform shiponce.refuse(argument || ' must be 1 to 128 bytes');
    end if;
    return value;
end $$;
CREATE FUNCTION shiponce.checked_name(argument text, value text) RETURNS text
    LANGUAGE plpgsql
    AS $_$
begin
    if value is null or value collate "C" !~ '^[a-z0-9_-]+$' or octet_length(value) > 40 then
        perform shiponce.refuse(argument || ' must be 1 to 40 characters of a-z, 0-9, _ and -');
    end if;
    return value;
end $_$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE shiponce.fulfilment_outbox (
    id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    queued_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    published_at timestamp with time zone,
    sequence bigint,
    attempts integer DEFAULT 0 NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    tenant text NOT NULL,
    dedupe_key text NOT NULL COLLATE pg_catalog."C",
    event_type text NOT NULL,
    ordering_key text COLLATE pg_catalog."C",
    last_error text,
    traceparent text,
    body text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='100000', vacuum_index_cleanup='on', vacuum_truncate='false');
CREATE FUNCTION shiponce.claim_rows(max_rows bigint, max_bytes bigint, after_due_at timestamp with time zone, after_id bigint, busy_keys text[]) RETURNS SETOF shiponce.fulfilment_outbox
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION shiponce.enqueue(event_type text, dedupe_key text, payload jsonb, ordering_key text DEFAULT NULL::text, tenant text DEFAULT 'default'::text) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;
CREATE FUNCTION shiponce.find_blockers(ids bigint[], tenants text[], ordering_keys text[], sequences bigint[], confirmed bigint[]) RETURNS TABLE(id bigint, state text, due_at timestamp with time zone)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
begin
    return query
    select head.id, earliest.state, earliest.due_at
    from unnest(ids, tenants, ordering_keys, sequences) head(id, tenant, ordering_key, sequence), lateral (
        select o.state, o.due_at from shiponce.fulfilment_outbox o
        where o.ordering_key = head.ordering_key and o.tenant = head.tenant and o.sequence < head.sequence
          and o.state in ('pending', 'dead', 'held') and (o.state <> 'pending' or o.id <> all(confirmed))
        order by o.sequence limit 1) earliest;
end $$;
CREATE FUNCTION shiponce.has_due_rows(untouched boolean DEFAULT false) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
begin
    return (select true from shiponce.fulfilment_outbox
            where state = 'pending' and due_at <= now() and (not untouched or xmax = '0')
            order by due_at limit 1) is not null;
end $$;
CREATE FUNCTION shiponce.import_order(reference text, amount_minor bigint, currency text, gateway text, payment_id text, paid_at timestamp with time zone, refunded_minor bigint DEFAULT 0, metadata jsonb DEFAULT NULL::jsonb, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION shiponce.link_order(reference text, gateway text, gateway_ref text, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION shiponce.load_ledger(wanted jsonb, locks_orders boolean) RETURNS json
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    links      json[];
    tenants    text[];
    refs       text[];
begin
    -- A payment that is not there yet cannot be locked, so it is inserted.
    insert into shiponce.payments (tenant, gateway, payment_id)
    select * from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text)
    on conflict (payment_id, gateway, tenant) do update set updated_at = null where false;
    with linked as materialized (
        select w.tenant, w.gateway, w.id as gateway_ref, (
            select l.reference from shiponce.links l
            where l.gateway_ref = w.id and l.gateway = w.gateway and l.tenant = w.tenant) as target
        from jsonb_to_recordset(wanted -> 'gateway_refs') w(tenant text, gateway text, id text)
    ), candidates as (
        select * from jsonb_to_recordset(wanted -> 'orders') w(tenant text, reference text)
        union select tenant, target from linked
        union select w.tenant, (
            select p.reference from shiponce.payments p
            where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant)
        from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text)
    )
    select array(select to_json(linked) from linked where target is not null),
           array_agg(tenant order by tenant, reference), array_agg(reference order by tenant, reference)
    into links, tenants, refs
    from candidates where reference is not null;
    if locks_orders then
        -- Only what is locked may be loaded: an order that commits a moment later is left out.
        select array_agg(o.tenant), array_agg(o.reference) into tenants, refs
        from unnest(tenants, refs) c(tenant, reference), lateral (
            select o.tenant, o.reference from shiponce.orders o
            where o.reference = c.reference and o.tenant = c.tenant for no key update) o;
    end if;
    return json_build_object(
        'links', links,
        'orders', array(
            select json_build_object(
                'tenant', o.tenant, 'reference', o.reference, 'metadata', o.metadata, 'status', o.status,
                'amount', json_build_object('currency', o.currency, 'minor', o.amount_minor),
                'is_cancelled', o.cancelled_at is not null, 'is_marked_paid', o.marked_paid_at is not null,
                'refunded_minor', o.refunded_minor, 'handled_by', o.handled_by, 'is_shipped', o.is_shipped,
                'shipped_by', o.shipped_by, 'covered_by', o.covered_by, 'announced', o.announced,
                'last_sequence', o.last_sequence,
                'reviews', array(
                    select to_json(r) from shiponce.reviews r where r.reference = o.reference and r.tenant = o.tenant))
            from unnest(tenants, refs) c(tenant, reference), lateral (
                select * from shiponce.orders o where o.reference = c.reference and o.tenant = c.tenant limit 1) o),
        'payments', array(
            select p.document
            from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                select p.document from shiponce.ledger_payments p
                where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant limit 1) p
            union all
            select p.document
            from unnest(tenants, refs) c(tenant, reference), lateral (
                select p.document from shiponce.ledger_payments p
                where p.reference = c.reference and p.tenant = c.tenant offset 0) p));
end $$;
CREATE TABLE shiponce.orders (
    tenant text NOT NULL,
    reference text NOT NULL,
    status text DEFAULT 'payment_pending'::text NOT NULL,
    amount_minor bigint NOT NULL,
    currency text NOT NULL,
    refunded_minor bigint DEFAULT 0 NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    paid_at timestamp with time zone,
    handled_by text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    cancelled_at timestamp with time zone,
    marked_paid_at timestamp with time zone,
    paid_note text,
    is_shipped boolean DEFAULT false NOT NULL,
    shipped_by text,
    covered_by text[] DEFAULT '{}'::text[] NOT NULL,
    announced text[] DEFAULT '{}'::text[] NOT NULL,
    last_sequence bigint DEFAULT 0 NOT NULL,
    transitions jsonb DEFAULT '[]'::jsonb NOT NULL,
    CONSTRAINT orders_amount_minor_check CHECK ((amount_minor >= 0)),
    CONSTRAINT orders_handled_by_check CHECK ((handled_by = ANY (ARRAY['legacy'::text, 'shiponce'::text]))),
    CONSTRAINT orders_status_check CHECK ((status = ANY (ARRAY['payment_pending'::text, 'authorized'::text, 'cancelled'::text, 'paid'::text, 'partially_refunded'::text, 'refunded'::text])))
)
WITH (fillfactor='80');
CREATE FUNCTION shiponce.lock_order(reference text, tenant text) RETURNS shiponce.orders
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION shiponce.mark_paid(reference text, note text, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION shiponce.record_transition() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    new.transitions := old.transitions
        || jsonb_build_object('at', clock_timestamp(), 'from', old.status, 'to', new.status);
    if new.status in ('paid', 'partially_refunded', 'refunded') then
        new.paid_at := coalesce(new.paid_at, now());
    end if;
    return new;
end $$;
CREATE FUNCTION shiponce.refuse(problem text, code text DEFAULT 'invalid_parameter_value'::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    raise exception using message = 'shiponce: ' || problem, errcode = code;
end $$;
CREATE FUNCTION shiponce.register_order(reference text, amount_minor bigint, currency text, metadata jsonb DEFAULT NULL::jsonb, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION shiponce.save_ledger(changes jsonb) RETURNS void
    LANGUAGE plpgsql STRICT
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
declare
    changed    record;
    written_at timestamptz;
begin
    insert into shiponce.payments as p (tenant, gateway, payment_id, reference, status, captured_minor, currency,
                                        handled_by, figures, has_failed, disputes, updated_at)
    select tenant, gateway, payment_id, reference, status, (charged ->> 'minor')::bigint, charged ->> 'currency',
           handled_by, figures, has_failed, disputes, now()
    from jsonb_to_recordset(changes -> 'payments') c(tenant text, gateway text, payment_id text, reference text,
        status text, charged jsonb, handled_by text, figures jsonb, has_failed boolean, disputes jsonb)
    on conflict (payment_id, gateway, tenant) do update
    set (reference, status, captured_minor, currency, handled_by, figures, has_failed, disputes, updated_at)
      = (excluded.reference, excluded.status, excluded.captured_minor, excluded.currency, excluded.handled_by,
         excluded.figures, excluded.has_failed, excluded.disputes, excluded.updated_at);
    if changes @? '$.payments[*].refunds[0]' then
        insert into shiponce.refunds
            (tenant, gateway, payment_id, refund_id, status, amount_minor, merchant_ref, gateway_time)
        select p.tenant, p.gateway, p.payment_id, r.*
        from jsonb_to_recordset(changes -> 'payments') p(tenant text, gateway text, payment_id text, refunds jsonb),
             jsonb_to_recordset(p.refunds)
                 r(refund_id text, status text, amount_minor bigint, merchant_ref text, gateway_time timestamptz)
        on conflict (payment_id, gateway, tenant, refund_id) do update
        set (status, amount_minor, merchant_ref, gateway_time)
          = (excluded.status, excluded.amount_minor, excluded.merchant_ref, excluded.gateway_time);
    end if;
    for changed in
        select * from jsonb_to_recordset(changes -> 'orders') c(tenant text, reference text, status text,
            refunded_minor bigint, handled_by text, is_shipped boolean, shipped_by text, covered_by text[],
            announced text[], last_sequence bigint, reviews jsonb)
    loop
        -- An order that is as it was is not written, so the shop's trigger fires only for news.
        update shiponce.orders o
        set (status, refunded_minor, handled_by, is_shipped, shipped_by, covered_by, announced, last_sequence)
          = (changed.status, changed.refunded_minor, changed.handled_by, changed.is_shipped, changed.shipped_by,
             changed.covered_by, changed.announced, changed.last_sequence)
        where o.reference = changed.reference and o.tenant = changed.tenant
          and (o.status, o.refunded_minor, o.handled_by, cardinality(o.covered_by), o.last_sequence) is distinct from
              (changed.status, changed.refunded_minor, changed.handled_by, cardinality(changed.covered_by),
               changed.last_sequence);
        if changed.reviews <> '[]' then
            insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason, resolution)
            select changed.tenant, changed.reference, r.*
            from jsonb_to_recordset(changed.reviews) r(gateway text, payment_id text, reason text, resolution text)
            on conflict (reference, tenant, gateway, payment_id, reason) do update set resolution = excluded.resolution;
        end if;
    end loop;
    if changes @? '$.links[0]' or changes @? '$.aliases[0]' or changes @? '$.found[0]' then
        with links as (
            insert into shiponce.links (tenant, gateway, gateway_ref, reference)
            select * from jsonb_to_recordset(changes -> 'links')
                c(tenant text, gateway text, gateway_ref text, target text)
            on conflict do nothing returning tenant, gateway, gateway_ref
        ), aliases as (
            insert into shiponce.payment_aliases (tenant, gateway, alias, payment_id)
            select * from jsonb_to_recordset(changes -> 'aliases')
                c(tenant text, gateway text, gateway_ref text, target text)
            on conflict do nothing returning tenant, gateway, alias
        )
        insert into shiponce.wakeups (lead)
        select tenant || ':' || gateway || ':' || gateway_ref from (
            table links union all table aliases union all
            select * from jsonb_to_recordset(changes -> 'found') c(tenant text, gateway text, gateway_ref text)) leads;
    end if;
    written_at := clock_timestamp();
    insert into shiponce.fulfilment_outbox
        (tenant, dedupe_key, event_type, ordering_key, sequence, state, traceparent, body, created_at, queued_at, due_at)
    select *, written_at, written_at, written_at
    from jsonb_to_recordset(changes -> 'messages') c(tenant text, dedupe_key text, event_type text,
        ordering_key text, sequence bigint, state text, traceparent text, body text)
    on conflict (dedupe_key) do nothing;
end $_$;
CREATE FUNCTION shiponce.save_receipts(receipts jsonb, deliveries jsonb) RETURNS bigint[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    changed record;
    ids     bigint[];
begin
    for changed in
        select * from jsonb_to_recordset(receipts) c(id bigint, event_type text, fact text, outcome text, reason text,
            reference text, payment_id text, handled_by text, retry_in_ms integer, leads text[])
    loop
        if changed.outcome not in ('waiting', 'error') then
            delete from shiponce.waits w where w.receipt_id = changed.id;
        else
            insert into shiponce.waits (lead, receipt_id) select unnest(changed.leads), changed.id
            on conflict do nothing;
            -- The wake-up for a new lead may have come and gone before this commits, so look once more.
            changed.retry_in_ms := coalesce(changed.retry_in_ms, case when found then 0 end);
        end if;
        update shiponce.webhook_receipts r
        set event_type = changed.event_type, fact = changed.fact, outcome = changed.outcome, reason = changed.reason,
            reference = changed.reference, payment_id = changed.payment_id, handled_by = changed.handled_by,
            tries = r.tries + 1, retry_at = now() + changed.retry_in_ms * interval '1 millisecond'
        where r.id = changed.id;
    end loop;
    with inserted as (
        insert into shiponce.webhook_deliveries (receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, body)
        select receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, decode(body_hex, 'hex')
        from jsonb_to_recordset(deliveries) c(receipt_id bigint, tenant text, gateway text, event_id text,
            endpoint text, mode text, outcome text, body_hex text)
        returning id
    )
    select coalesce(array_agg(id order by id), '{}') into ids from inserted;
    return ids;
end $$;
CREATE TABLE shiponce.endpoints (
    tenant text NOT NULL,
    name text NOT NULL,
    mode text NOT NULL,
    has_old_handler boolean NOT NULL
);
CREATE TABLE shiponce.forward_leases (
    receipt_id bigint NOT NULL,
    endpoint text NOT NULL,
    delivery_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE shiponce.fulfilment_outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.fulfilment_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.payments (
    tenant text NOT NULL,
    gateway text NOT NULL,
    payment_id text NOT NULL,
    reference text,
    status text DEFAULT 'pending'::text NOT NULL,
    captured_minor bigint,
    currency text,
    handled_by text,
    figures jsonb DEFAULT '[]'::jsonb NOT NULL,
    has_failed boolean DEFAULT false NOT NULL,
    disputes jsonb DEFAULT '[]'::jsonb NOT NULL,
    imported_at timestamp with time zone,
    imported_refunded_minor bigint,
    updated_at timestamp with time zone
);
CREATE TABLE shiponce.refunds (
    tenant text NOT NULL,
    gateway text NOT NULL,
    refund_id text NOT NULL,
    payment_id text NOT NULL,
    status text NOT NULL,
    amount_minor bigint NOT NULL,
    merchant_ref text,
    gateway_time timestamp with time zone
);
CREATE VIEW shiponce.ledger_payments AS
 SELECT p.tenant,
    p.gateway,
    p.payment_id,
    p.reference,
    json_build_object('tenant', p.tenant, 'gateway', p.gateway, 'payment_id', p.payment_id, 'reference', p.reference, 'handled_by', p.handled_by, 'status', p.status, 'figures', p.figures, 'has_failed', p.has_failed, 'disputes', p.disputes, 'charged',
        CASE
            WHEN (p.captured_minor IS NOT NULL) THEN json_build_object('currency', p.currency, 'minor', p.captured_minor)
            ELSE NULL::json
        END, 'import',
        CASE
            WHEN (p.imported_at IS NOT NULL) THEN json_build_object('at', p.imported_at, 'refunded_minor', p.imported_refunded_minor)
            ELSE NULL::json
        END, 'refunds', ARRAY( SELECT json_build_object('refund_id', r.refund_id, 'status', r.status, 'amount_minor', r.amount_minor, 'merchant_ref', r.merchant_ref, 'gateway_time', r.gateway_time) AS json_build_object
           FROM shiponce.refunds r
          WHERE ((r.payment_id = p.payment_id) AND (r.gateway = p.gateway) AND (r.tenant = p.tenant))
          ORDER BY r.refund_id)) AS document
   FROM shiponce.payments p
  WHERE (p.updated_at IS NOT NULL);
CREATE TABLE shiponce.links (
    tenant text NOT NULL,
    gateway text NOT NULL,
    gateway_ref text NOT NULL,
    reference text NOT NULL
);
CREATE TABLE shiponce.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE shiponce.mode_overrides (
    tenant text NOT NULL,
    name text NOT NULL,
    class text NOT NULL,
    mode text NOT NULL
);
CREATE TABLE shiponce.operator_actions (
    id bigint NOT NULL,
    tenant text,
    action text NOT NULL,
    target text NOT NULL,
    actor text NOT NULL,
    note text,
    at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE shiponce.operator_actions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.operator_actions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.ordering_keys (
    tenant text NOT NULL,
    ordering_key text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE shiponce.orders_to_judge (
    id bigint NOT NULL,
    tenant text NOT NULL,
    reference text NOT NULL,
    tries integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE shiponce.orders_to_judge ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.orders_to_judge_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.payment_aliases (
    tenant text NOT NULL,
    gateway text NOT NULL,
    alias text NOT NULL,
    payment_id text NOT NULL
);
CREATE TABLE shiponce.reviews (
    tenant text NOT NULL,
    reference text NOT NULL,
    gateway text NOT NULL,
    payment_id text NOT NULL,
    reason text NOT NULL,
    resolution text,
    raised_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shiponce.sequence_counters (
    tenant text NOT NULL,
    ordering_key text NOT NULL COLLATE pg_catalog."C",
    last_sequence bigint NOT NULL
);
CREATE TABLE shiponce.waits (
    lead text NOT NULL,
    receipt_id bigint NOT NULL
);
CREATE TABLE shiponce.wakeups (
    id bigint NOT NULL,
    lead text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');
ALTER TABLE shiponce.wakeups ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.wakeups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.webhook_deliveries (
    id bigint NOT NULL,
    receipt_id bigint NOT NULL,
    tenant text NOT NULL,
    gateway text NOT NULL,
    event_id text NOT NULL,
    endpoint text NOT NULL,
    mode text NOT NULL,
    outcome text NOT NULL,
    forward_status integer,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    body bytea
);
ALTER TABLE shiponce.webhook_deliveries ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.webhook_deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.webhook_receipts (
    id bigint NOT NULL,
    tenant text NOT NULL,
    gateway text NOT NULL,
    event_id text NOT NULL,
    event_type text NOT NULL,
    reference text,
    payment_id text,
    fact text,
    outcome text NOT NULL,
    reason text,
    endpoint text NOT NULL,
    mode text NOT NULL,
    handled_by text,
    body bytea NOT NULL,
    body_sha256 text NOT NULL,
    gateway_time timestamp with time zone,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    tries integer DEFAULT 0 NOT NULL,
    retry_at timestamp with time zone
);
ALTER TABLE shiponce.webhook_receipts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.webhook_receipts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO shiponce.endpoints VALUES ('default', 'payu', 'enforce', false);
INSERT INTO shiponce.endpoints VALUES ('default', 'razorpay', 'enforce', false);
INSERT INTO shiponce.endpoints VALUES ('default', 'stripe', 'shadow', false);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-25 08:53:51.55034+00', '2026-12-25 08:53:51.55034+00', '2026-12-25 08:53:52.139729+00', NULL, 1, 1, 'unrouted', 'default', 'default:payment.failed:razorpay:pi_open', 'payment.failed', 'order:open', 'no queue is bound for default.payment.failed', NULL, '{"specversion":"1.0","id":"default:payment.failed:razorpay:pi_open","source":"/shiponce/default","type":"payment.failed","subject":"open","time":"2026-12-25T08:53:51.538Z","partitionkey":"order:open","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"open","status":"payment_pending","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_open","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-25 08:53:51.64777+00', '2026-12-25 08:53:51.64777+00', '2026-12-25 08:53:52.237407+00', NULL, 1, 1, 'unrouted', 'default', 'default:order.authorized:held', 'order.authorized', 'order:held', 'no queue is bound for default.order.authorized', NULL, '{"specversion":"1.0","id":"default:order.authorized:held","source":"/shiponce/default","type":"order.authorized","subject":"held","time":"2026-12-25T08:53:51.628Z","partitionkey":"order:held","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"held","status":"authorized","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_held","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-25 08:53:51.766451+00', '2026-12-25 08:53:51.766451+00', '2026-12-25 08:53:51.766451+00', '2026-12-25 08:53:51.855088+00', 1, 1, 'published', 'default', 'default:order.paid:paid', 'order.paid', 'order:paid', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:paid","source":"/shiponce/default","type":"order.paid","subject":"paid","time":"2026-12-25T08:53:51.748Z","partitionkey":"order:paid","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"paid","status":"paid","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_paid","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-25 08:53:51.870652+00', '2026-12-25 08:53:51.870652+00', '2026-12-25 08:53:52.429084+00', NULL, 2, 1, 'unrouted', 'default', 'default:dispute.opened:razorpay:case_paid:chargeback', 'dispute.opened', 'order:paid', 'no queue is bound for default.dispute.opened', NULL, '{"specversion":"1.0","id":"default:dispute.opened:razorpay:case_paid:chargeback","source":"/shiponce/default","type":"dispute.opened","subject":"paid","time":"2026-12-25T08:53:51.866Z","partitionkey":"order:paid","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"paid","status":"paid","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_paid","dispute_id":"case_paid","dispute_minor":50000,"stage":"chargeback","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-25 08:53:51.931724+00', '2026-12-25 08:53:51.931724+00', '2026-12-25 08:53:51.931724+00', '2026-12-25 08:53:51.953817+00', 1, 1, 'published', 'default', 'default:order.paid:back', 'order.paid', 'order:back', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:back","source":"/shiponce/default","type":"order.paid","subject":"back","time":"2026-12-25T08:53:51.925Z","partitionkey":"order:back","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"back","status":"paid","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_back","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-25 08:53:51.958712+00', '2026-12-25 08:53:51.958712+00', '2026-12-25 08:53:52.624186+00', NULL, 2, 1, 'unrouted', 'default', 'default:refund.succeeded:razorpay:case_back', 'refund.succeeded', 'order:back', 'no queue is bound for default.refund.succeeded', NULL, '{"specversion":"1.0","id":"default:refund.succeeded:razorpay:case_back","source":"/shiponce/default","type":"refund.succeeded","subject":"back","time":"2026-12-25T08:53:51.952Z","partitionkey":"order:back","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"back","status":"refunded","amount_minor":50000,"currency":"INR","refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-25 08:53:51.958712+00', '2026-12-25 08:53:51.958712+00', '2026-12-25 08:53:52.58584+00', NULL, 3, 1, 'unrouted', 'default', 'default:order.refunded:razorpay:case_back', 'order.refunded', 'order:back', 'no queue is bound for default.order.refunded', NULL, '{"specversion":"1.0","id":"default:order.refunded:razorpay:case_back","source":"/shiponce/default","type":"order.refunded","subject":"back","time":"2026-12-25T08:53:51.952Z","partitionkey":"order:back","sequence":"0000000003","datacontenttype":"application/json","data":{"reference":"back","status":"refunded","amount_minor":50000,"currency":"INR","refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-25 08:53:51.988065+00', '2026-12-25 08:53:51.988065+00', '2026-12-25 08:53:52.639038+00', NULL, 4, 1, 'unrouted', 'default', 'default:refund.failed:razorpay:case_back', 'refund.failed', 'order:back', 'no queue is bound for default.refund.failed', NULL, '{"specversion":"1.0","id":"default:refund.failed:razorpay:case_back","source":"/shiponce/default","type":"refund.failed","subject":"back","time":"2026-12-25T08:53:51.986Z","partitionkey":"order:back","sequence":"0000000004","datacontenttype":"application/json","data":{"reference":"back","status":"paid","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-25 08:53:52.060267+00', '2026-12-25 08:53:52.060267+00', '2026-12-25 08:53:52.060267+00', '2026-12-25 08:53:52.106198+00', 1, 1, 'published', 'default', 'default:order.paid:gone', 'order.paid', 'order:gone', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:gone","source":"/shiponce/default","type":"order.paid","subject":"gone","time":"2026-12-25T08:53:52.053Z","partitionkey":"order:gone","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"gone","status":"paid","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_gone","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-25 08:53:52.094094+00', '2026-12-25 08:53:52.094094+00', '2026-12-25 08:53:52.56054+00', NULL, 2, 1, 'unrouted', 'default', 'default:refund.succeeded:razorpay:case_gone', 'refund.succeeded', 'order:gone', 'no queue is bound for default.refund.succeeded', NULL, '{"specversion":"1.0","id":"default:refund.succeeded:razorpay:case_gone","source":"/shiponce/default","type":"refund.succeeded","subject":"gone","time":"2026-12-25T08:53:52.091Z","partitionkey":"order:gone","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"gone","status":"refunded","amount_minor":50000,"currency":"INR","refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_gone","refund_id":"case_gone","refund_minor":50000,"metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (11, '2026-12-25 08:53:52.094094+00', '2026-12-25 08:53:52.094094+00', '2026-12-25 08:53:52.574232+00', NULL, 3, 1, 'unrouted', 'default', 'default:order.refunded:razorpay:case_gone', 'order.refunded', 'order:gone', 'no queue is bound for default.order.refunded', NULL, '{"specversion":"1.0","id":"default:order.refunded:razorpay:case_gone","source":"/shiponce/default","type":"order.refunded","subject":"gone","time":"2026-12-25T08:53:52.091Z","partitionkey":"order:gone","sequence":"0000000003","datacontenttype":"application/json","data":{"reference":"gone","status":"refunded","amount_minor":50000,"currency":"INR","refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_gone","refund_id":"case_gone","refund_minor":50000,"metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (12, '2026-12-25 08:53:52.179182+00', '2026-12-25 08:53:52.179182+00', '2026-12-25 08:53:52.730273+00', NULL, 1, 1, 'unrouted', 'default', 'default:payment.needs_review:razorpay:pi_short:amount_mismatch', 'payment.needs_review', 'order:short', 'no queue is bound for default.payment.needs_review', NULL, '{"specversion":"1.0","id":"default:payment.needs_review:razorpay:pi_short:amount_mismatch","source":"/shiponce/default","type":"payment.needs_review","subject":"short","time":"2026-12-25T08:53:52.173Z","partitionkey":"order:short","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"short","status":"payment_pending","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"razorpay","payment_id":"pi_short","reason":"amount_mismatch","captured_minor":1,"captured_currency":"INR","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (13, '2026-12-25 08:53:52.282571+00', '2026-12-25 08:53:52.282571+00', '2026-12-25 08:53:52.282571+00', NULL, 1, 0, 'suppressed', 'default', 'default:order.paid:legacy', 'order.paid', 'order:legacy', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:legacy","source":"/shiponce/default","type":"order.paid","subject":"legacy","time":"2026-12-25T08:53:52.275Z","partitionkey":"order:legacy","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"legacy","status":"paid","amount_minor":50000,"currency":"INR","refunded_minor":0,"gateway":"stripe","payment_id":"pi_legacy","metadata":{}}}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (14, '2026-12-25 08:53:53.33977+00', '2026-12-25 08:53:53.33977+00', '2026-12-25 08:53:53.33977+00', NULL, 1, 0, 'dead', 'default', 'default:note:dead', 'note', 'app:k', NULL, NULL, '{"specversion":"1.0","id":"default:note:dead","source":"/shiponce/default","type":"note","subject":"dead","time":"2026-12-25T08:53:53.339Z","partitionkey":"app:k","sequence":"0000000001","datacontenttype":"application/json","data":0}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (15, '2026-12-25 08:53:53.401692+00', '2026-12-25 08:53:53.401692+00', '2026-12-25 08:53:53.480573+00', NULL, 2, 0, 'held', 'default', 'default:note:1', 'note', 'app:k', NULL, NULL, '{"specversion":"1.0","id":"default:note:1","source":"/shiponce/default","type":"note","subject":"1","time":"2026-12-25T08:53:53.401Z","partitionkey":"app:k","sequence":"0000000002","datacontenttype":"application/json","data":1}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (16, '2026-12-25 08:53:53.566046+00', '2026-12-25 08:53:53.566046+00', '2026-12-25 08:53:53.566046+00', NULL, NULL, 0, 'pending', 'default', 'default:note:2', 'note', NULL, NULL, NULL, '{"specversion":"1.0","id":"default:note:2","source":"/shiponce/default","type":"note","subject":"2","time":"2026-12-25T08:53:53.566Z","datacontenttype":"application/json","data":2}');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (17, '2026-12-25 08:53:53.571618+00', '2026-12-25 08:53:53.571618+00', '2026-12-25 08:53:53.712488+00', NULL, NULL, 0, 'discarded', 'default', 'default:note:3', 'note', NULL, NULL, NULL, '{"specversion":"1.0","id":"default:note:3","source":"/shiponce/default","type":"note","subject":"3","time":"2026-12-25T08:53:53.571Z","datacontenttype":"application/json","data":3}');
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_open', 'open');
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_held', 'held');
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_paid', 'paid');
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_back', 'back');
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_gone', 'gone');
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_short', 'short');
INSERT INTO shiponce.migrations VALUES (1, 'tables', '2026-12-25 08:53:50.784127+00', true, '\x25f7a1a874abf54473d4776c326e7bdaf8e0e858234bb952da76210a9cf37df33f000ffde1d475317f595b5b442a7688', 143789290);
INSERT INTO shiponce.migrations VALUES (2, 'shop functions', '2026-12-25 08:53:50.784127+00', true, '\xb316c8478f0c2dd4b03924073a898dbcb7e5412390ffed71074f8b2feb45dcb7342dfa5dcfa63c129ad43df86b443c35', 11391140);
INSERT INTO shiponce.migrations VALUES (3, 'ledger functions', '2026-12-25 08:53:50.784127+00', true, '\x83e4016d2be80009105fea3f02c11771c6ad3165a26579b9fb5792f5b1f6450d78af4d6e248e51311cd95dba4868099c', 25418702);
INSERT INTO shiponce.migrations VALUES (4, 'relay functions', '2026-12-25 08:53:50.784127+00', true, '\xd6578003194d104fb8e0c2d7d7f32227f0ed90560605a0f818ee565d3863b3c8035f09a6b0913567f72dae6e4c3055ba', 2349835);
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'payment', 'shadow');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'refund', 'shadow');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'dispute', 'shadow');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'other', 'shadow');
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'outbox.discard', 'default:note:3', 'tester', NULL, '2026-12-25 08:53:53.712488+00');
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'mode.set', 'default/stripe', 'tester', 'shadow for all', '2026-12-25 08:53:53.780485+00');
INSERT INTO shiponce.ordering_keys VALUES ('default', 'app:k');
INSERT INTO shiponce.orders VALUES ('default', 'open', 'payment_pending', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-25 08:53:51.485212+00', NULL, NULL, NULL, false, NULL, '{}', '{default:payment.failed:razorpay:pi_open}', 1, '[]');
INSERT INTO shiponce.orders VALUES ('default', 'held', 'authorized', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-25 08:53:51.582324+00', NULL, NULL, NULL, false, NULL, '{}', '{default:order.authorized:held}', 1, '[{"at": "2026-12-25T08:53:51.64741+00:00", "to": "authorized", "from": "payment_pending"}]');
INSERT INTO shiponce.orders VALUES ('default', 'paid', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 08:53:51.711248+00', 'shiponce', '2026-12-25 08:53:51.680905+00', NULL, NULL, NULL, true, 'razorpay:pi_paid', '{razorpay:pi_paid}', '{default:dispute.opened:razorpay:case_paid:chargeback,default:order.paid:paid}', 2, '[{"at": "2026-12-25T08:53:51.765688+00:00", "to": "paid", "from": "payment_pending"}]');
INSERT INTO shiponce.orders VALUES ('default', 'back', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 08:53:51.915997+00', 'shiponce', '2026-12-25 08:53:51.893377+00', NULL, NULL, NULL, true, 'razorpay:pi_back', '{razorpay:pi_back}', '{default:order.paid:back,default:order.refunded:razorpay:case_back,default:refund.failed:razorpay:case_back,default:refund.succeeded:razorpay:case_back}', 4, '[{"at": "2026-12-25T08:53:51.931534+00:00", "to": "paid", "from": "payment_pending"}, {"at": "2026-12-25T08:53:51.958628+00:00", "to": "refunded", "from": "paid"}, {"at": "2026-12-25T08:53:51.987793+00:00", "to": "paid", "from": "refunded"}]');
INSERT INTO shiponce.orders VALUES ('default', 'gone', 'refunded', 50000, 'INR', 50000, '{}', '2026-12-25 08:53:52.038214+00', 'shiponce', '2026-12-25 08:53:52.006005+00', NULL, NULL, NULL, true, 'razorpay:pi_gone', '{razorpay:pi_gone}', '{default:order.paid:gone,default:order.refunded:razorpay:case_gone,default:refund.succeeded:razorpay:case_gone}', 3, '[{"at": "2026-12-25T08:53:52.060079+00:00", "to": "paid", "from": "payment_pending"}, {"at": "2026-12-25T08:53:52.093994+00:00", "to": "refunded", "from": "paid"}]');
INSERT INTO shiponce.orders VALUES ('default', 'cancelled', 'cancelled', 50000, 'INR', 0, '{}', NULL, NULL, '2026-12-25 08:53:52.121367+00', '2026-12-25 08:53:52.121367+00', NULL, NULL, false, NULL, '{}', '{}', 0, '[{"at": "2026-12-25T08:53:52.137322+00:00", "to": "cancelled", "from": "payment_pending"}]');
INSERT INTO shiponce.orders VALUES ('default', 'old', 'partially_refunded', 50000, 'INR', 100, '{}', '2026-12-25 08:53:52.121367+00', 'shiponce', '2026-12-25 08:53:52.121367+00', NULL, NULL, NULL, true, 'razorpay:pi_old', '{razorpay:pi_old}', '{}', 0, '[]');
INSERT INTO shiponce.orders VALUES ('default', 'short', 'payment_pending', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-25 08:53:52.121367+00', NULL, NULL, NULL, false, NULL, '{}', '{default:payment.needs_review:razorpay:pi_short:amount_mismatch}', 1, '[]');
INSERT INTO shiponce.orders VALUES ('default', 'legacy', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 08:53:52.257321+00', 'legacy', '2026-12-25 08:53:52.121367+00', NULL, NULL, NULL, true, 'stripe:pi_legacy', '{stripe:pi_legacy}', '{default:order.paid:legacy}', 1, '[{"at": "2026-12-25T08:53:52.282198+00:00", "to": "paid", "from": "payment_pending"}]');
INSERT INTO shiponce.orders VALUES ('default', 'free', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 08:53:53.835533+00', 'shiponce', '2026-12-25 08:53:52.121367+00', NULL, '2026-12-25 08:53:53.835533+00', 'voucher', false, NULL, '{}', '{}', 0, '[{"at": "2026-12-25T08:53:53.84459+00:00", "to": "paid", "from": "payment_pending"}]');
INSERT INTO shiponce.orders_to_judge OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'free', 0, '2026-12-25 08:53:53.835533+00');
INSERT INTO shiponce.payment_aliases VALUES ('default', 'payu', 'mpi_waits', 'pi_waits');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_open', 'open', 'failed', NULL, NULL, 'shiponce', '[]', true, '[]', NULL, NULL, '2026-12-25 08:53:51.51817+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_held', 'held', 'authorized', NULL, NULL, 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 08:53:51.616862+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_paid', 'paid', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[{"stage": "chargeback", "result": null, "dispute_id": "case_paid", "amount_minor": 50000}]', NULL, NULL, '2026-12-25 08:53:51.84706+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_back', 'back', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 08:53:51.978479+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_gone', 'gone', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 08:53:52.08584+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_old', 'old', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', '2026-12-25 08:53:52+00', 100, '2026-12-25 08:53:52.121367+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_short', 'short', 'captured', 1, 'INR', 'shiponce', '[{"minor": 1, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 08:53:52.162895+00');
INSERT INTO shiponce.payments VALUES ('default', 'stripe', 'pi_legacy', 'legacy', 'captured', 50000, 'INR', 'legacy', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 08:53:52.257321+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_unmatched', NULL, 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 08:53:52.72042+00');
INSERT INTO shiponce.payments VALUES ('default', 'payu', 'pi_waits', NULL, 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 08:53:52.714653+00');
INSERT INTO shiponce.refunds VALUES ('default', 'razorpay', 'case_back', 'pi_back', 'failed', 50000, NULL, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.refunds VALUES ('default', 'razorpay', 'case_gone', 'pi_gone', 'succeeded', 50000, NULL, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.reviews VALUES ('default', 'short', 'razorpay', 'pi_short', 'amount_mismatch', NULL, '2026-12-25 08:53:52.162895+00');
INSERT INTO shiponce.sequence_counters VALUES ('default', 'app:k', 2);
INSERT INTO shiponce.waits VALUES ('default::waits', 15);
INSERT INTO shiponce.waits VALUES ('default:payu:pi_waits', 15);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (1, 1, 'default', 'razorpay', 'open-Failed', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:51.51817+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (2, 2, 'default', 'razorpay', 'held-Authorized', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:51.616862+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (3, 3, 'default', 'razorpay', 'paid-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:51.711248+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (4, 4, 'default', 'razorpay', 'paid-Sibling', 'razorpay', 'enforce', 'no_change', NULL, '2026-12-25 08:53:51.805826+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (5, 5, 'default', 'razorpay', 'paid-DisputeOpened', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:51.84706+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (6, 6, 'default', 'razorpay', 'back-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:51.915997+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (7, 7, 'default', 'razorpay', 'back-Refund', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:51.945102+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (8, 8, 'default', 'razorpay', 'back-RefundFailed', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:51.978479+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (9, 9, 'default', 'razorpay', 'gone-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:52.038214+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (10, 10, 'default', 'razorpay', 'gone-Refund', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 08:53:52.08584+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (11, 11, 'default', 'razorpay', 'evt_3348', 'razorpay', 'enforce', 'review', NULL, '2026-12-25 08:53:52.162895+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (12, 11, 'default', 'razorpay', 'evt_3348', 'razorpay', 'enforce', 'duplicate', NULL, '2026-12-25 08:53:52.188386+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (13, 11, 'default', 'razorpay', 'evt_3348', 'razorpay', 'enforce', 'conflict', NULL, '2026-12-25 08:53:52.227058+00', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f73686f7274222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2273686f7274227d2c226f726465725f6964223a226f726465725f70695f73686f7274222c22767061223a224275796572227d7d7d7d');
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (14, 14, 'default', 'stripe', 'evt_3349', 'stripe', 'shadow', 'applied', NULL, '2026-12-25 08:53:52.257321+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (15, 15, 'default', 'payu', 'pi_waits:mpi_waits:success:captured', 'payu', 'enforce', 'waiting', NULL, '2026-12-25 08:53:52.314628+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (16, 16, 'default', 'razorpay', 'evt_3351', 'razorpay', 'enforce', 'waiting', NULL, '2026-12-25 08:53:52.363733+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (17, 17, 'default', 'razorpay', 'unknown', 'razorpay', 'enforce', 'ignored', NULL, '2026-12-25 08:53:52.387396+00', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (18, 18, 'default', 'razorpay', 'broken', 'razorpay', 'enforce', 'error', NULL, '2026-12-25 08:53:52.402603+00', NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'razorpay', 'open-Failed', 'payment.failed', 'open', 'pi_open', 'failed', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6661696c6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6f70656e222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226f70656e227d2c226f726465725f6964223a226f726465725f70695f6f70656e222c22767061223a224275796572227d7d7d7d', '9c60e74d5c19526d7070402ef932f67c033f72c62e9e4a07ade01e3eb3b4c63c', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.51817+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'razorpay', 'held-Authorized', 'payment.authorized', 'held', 'pi_held', 'authorized', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e617574686f72697a6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f68656c64222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2268656c64227d2c226f726465725f6964223a226f726465725f70695f68656c64222c22767061223a224275796572227d7d7d7d', '49aea4e89364c6791312f013655bd44f65d81dfb82bc58c584ef7074de3fe447', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.616862+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'razorpay', 'paid-Captured', 'payment.captured', 'paid', 'pi_paid', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', 'ed33b13c4beb6b00d7fd1de38e32d2a877356976da3e46e43dab13070e8cfbd5', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.711248+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (4, 'default', 'razorpay', 'paid-Sibling', 'order.paid', 'paid', 'pi_paid', 'captured', 'no_change', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a226f726465722e70616964222c227061796c6f6164223a7b226f72646572223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263757272656e6379223a22494e52222c226964223a226f726465725f70695f70616964222c226e6f746573223a5b5d2c2272656365697074223a2270616964222c22737461747573223a2270616964227d7d2c227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', '08bdfe6d3ed72b869e06de9c75002166c1e09e5401f4677e12bf89afb8b53bcd', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.805826+00', 1, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (5, 'default', 'razorpay', 'paid-DisputeOpened', 'payment.dispute.created', 'paid', 'pi_paid', 'dispute case_paid chargeback open', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e646973707574652e63726561746564222c227061796c6f6164223a7b2264697370757465223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f70616964222c227061796d656e745f6964223a2270695f70616964222c22737461747573223a226f70656e227d7d2c227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', 'cb28bc94e469c1801b4678b8e7c46d8f3773d085a54665a37a6e6ccd4b955368', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.84706+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (6, 'default', 'razorpay', 'back-Captured', 'payment.captured', 'back', 'pi_back', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d7d7d', 'f31224623455ce731bd7b0f9dd2bbe96c341f4d311ddb3acc12a0644f22c6edf', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.915997+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (7, 'default', 'razorpay', 'back-Refund', 'refund.processed', 'back', 'pi_back', 'refund case_back succeeded', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e70726f636573736564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f6261636b222c227061796d656e745f6964223a2270695f6261636b222c22737461747573223a2270726f636573736564227d7d7d7d', '6968278e59ceccbb9c36d513a849eba6639ea068257ad9d2c09df0143a682887', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.945102+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (8, 'default', 'razorpay', 'back-RefundFailed', 'refund.failed', 'back', 'pi_back', 'refund case_back failed', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e6661696c6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f6261636b222c227061796d656e745f6964223a2270695f6261636b222c22737461747573223a226661696c6564227d7d7d7d', '84d094a67eefe426ae5ff75b0661641a2ef6983ed57546514d9d309da0695335', '2026-01-01 00:00:00+00', '2026-12-25 08:53:51.978479+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (9, 'default', 'razorpay', 'gone-Captured', 'payment.captured', 'gone', 'pi_gone', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f676f6e65222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22676f6e65227d2c226f726465725f6964223a226f726465725f70695f676f6e65222c22767061223a224275796572227d7d7d7d', '85f7eb7660c4959efe0f8ff762244ad160827b804474829d616ed7eb4f9e9d34', '2026-01-01 00:00:00+00', '2026-12-25 08:53:52.038214+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (10, 'default', 'razorpay', 'gone-Refund', 'refund.processed', 'gone', 'pi_gone', 'refund case_gone succeeded', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e70726f636573736564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f676f6e65222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22676f6e65227d2c226f726465725f6964223a226f726465725f70695f676f6e65222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f676f6e65222c227061796d656e745f6964223a2270695f676f6e65222c22737461747573223a2270726f636573736564227d7d7d7d', '8b0ea0dbc8930e9d170a0eb8f37a4531129c71a57612e216c3da66dce8edcb0b', '2026-01-01 00:00:00+00', '2026-12-25 08:53:52.08584+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (11, 'default', 'razorpay', 'evt_3348', 'payment.captured', 'short', 'pi_short', 'captured', 'review', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a312c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f73686f7274222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2273686f7274227d2c226f726465725f6964223a226f726465725f70695f73686f7274222c22767061223a224275796572227d7d7d7d', 'd95993928b0aa01116300f6d46f50c0ad2ac28b57d11fa8a16a1db2a86e62f04', '2026-01-01 00:00:00+00', '2026-12-25 08:53:52.162895+00', 1, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (14, 'default', 'stripe', 'evt_3349', 'payment_intent.succeeded', 'legacy', 'pi_legacy', 'captured', 'applied', NULL, 'stripe', 'shadow', 'legacy', '\x7b2263726561746564223a313736373232353630302c2264617461223a7b226f626a656374223a7b22616d6f756e74223a35303030302c22636c69656e745f736563726574223a224275796572222c2263757272656e6379223a22696e72222c226964223a2270695f6c6567616379222c226d65746164617461223a7b2267696674223a224275796572222c226f726465725f726566223a226c6567616379227d2c226f626a656374223a227061796d656e745f696e74656e74222c22726563656970745f656d61696c223a224275796572222c227368697070696e67223a7b2261646472657373223a7b226c696e6531223a224275796572227d2c226e616d65223a224275796572227d7d7d2c226964223a226576745f33333439222c226c6976656d6f6465223a747275652c2270656e64696e675f776562686f6f6b73223a312c2274797065223a227061796d656e745f696e74656e742e737563636565646564227d', '3824b8da1e05a333ee133e06187c463d4bb3d3138145f85b18ebd147f9d911d0', '2026-01-01 00:00:00+00', '2026-12-25 08:53:52.257321+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (17, 'default', 'razorpay', 'unknown', 'settlement.processed', NULL, NULL, NULL, 'ignored', 'this type of event changes no order', 'razorpay', 'enforce', 'legacy', '\x7b226576656e74223a22736574746c656d656e742e70726f636573736564227d', '0837461823de39757bca22f40116ee06f8752ab1fa620540e3a22c9885be8ff8', NULL, '2026-12-25 08:53:52.387396+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (18, 'default', 'razorpay', 'broken', 'unknown', NULL, NULL, NULL, 'error', 'the body is not a JSON object', 'razorpay', 'enforce', 'shiponce', '\x7b', '021fb596db81e6d02bf3d2586ee3981fe519f275c0ac9ca76bbcf2ebb4097d96', NULL, '2026-12-25 08:53:52.402603+00', 0, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (15, 'default', 'payu', 'pi_waits:mpi_waits:success:captured', 'payment.success', NULL, 'pi_waits', 'captured', 'waiting', 'no order is known for it', 'payu', 'enforce', 'shiponce', '\x6b65793d73686f702674786e69643d70695f7761697473266d696870617969643d6d70695f776169747326756466313d7761697473267374617475733d7375636365737326756e6d61707065647374617475733d636170747572656426616d6f756e743d3530302e30302666697273746e616d653d427579657226656d61696c3d42757965722670726f64756374696e666f3d42757965722670686f6e653d42757965722661646472657373313d427579657226756466323d427579657226636172646e756d3d427579657226686173683d6432623236306136393632313333636531616364346231396365643631386566303763303635373137316535613037663662663462623232333736633630306233376166303363646630306532393432336465636238663436376138303332653932626332393838383531346364313434326361643436663431386633383833', '579a9c807ffeafb1372a4b04d8697e2952f6fbfcb0b5d4c3cbe822ce15e9c97d', NULL, '2026-12-25 08:53:52.314628+00', 2, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (16, 'default', 'razorpay', 'evt_3351', 'payment.captured', NULL, 'pi_unmatched', 'captured', 'unmatched', 'no order is known for it', 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f756e6d617463686564222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22756e6d617463686564227d2c226f726465725f6964223a226f726465725f70695f756e6d617463686564222c22767061223a224275796572227d7d7d7d', '764cfda1f6c7c4aac724f6d6c74680e52c90d7a4f0836f2c96d5e00fabd5480c', '2026-01-01 00:00:00+00', '2026-12-23 08:53:52.426895+00', 2, NULL);
SELECT pg_catalog.setval('shiponce.fulfilment_outbox_id_seq', 17, true);
SELECT pg_catalog.setval('shiponce.operator_actions_id_seq', 2, true);
SELECT pg_catalog.setval('shiponce.orders_to_judge_id_seq', 1, true);
SELECT pg_catalog.setval('shiponce.wakeups_id_seq', 18, true);
SELECT pg_catalog.setval('shiponce.webhook_deliveries_id_seq', 18, true);
SELECT pg_catalog.setval('shiponce.webhook_receipts_id_seq', 18, true);
ALTER TABLE ONLY shiponce.endpoints
    ADD CONSTRAINT endpoints_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY shiponce.forward_leases
    ADD CONSTRAINT forward_leases_pkey PRIMARY KEY (receipt_id, endpoint);
ALTER TABLE ONLY shiponce.fulfilment_outbox
    ADD CONSTRAINT fulfilment_outbox_dedupe_key_key UNIQUE (dedupe_key);
ALTER TABLE ONLY shiponce.fulfilment_outbox
    ADD CONSTRAINT fulfilment_outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (gateway_ref, gateway, tenant);
ALTER TABLE ONLY shiponce.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY shiponce.mode_overrides
    ADD CONSTRAINT mode_overrides_pkey PRIMARY KEY (tenant, name, class);
ALTER TABLE ONLY shiponce.webhook_receipts
    ADD CONSTRAINT one_receipt_per_event UNIQUE (event_id, gateway, tenant);
ALTER TABLE ONLY shiponce.operator_actions
    ADD CONSTRAINT operator_actions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.ordering_keys
    ADD CONSTRAINT ordering_keys_pkey PRIMARY KEY (ordering_key, tenant);
ALTER TABLE ONLY shiponce.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (reference, tenant);
ALTER TABLE ONLY shiponce.orders_to_judge
    ADD CONSTRAINT orders_to_judge_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.payment_aliases
    ADD CONSTRAINT payment_aliases_pkey PRIMARY KEY (alias, gateway, tenant);
ALTER TABLE ONLY shiponce.payments
    ADD CONSTRAINT payments_pkey PRIMARY KEY (payment_id, gateway, tenant);
ALTER TABLE ONLY shiponce.refunds
    ADD CONSTRAINT refunds_pkey PRIMARY KEY (payment_id, gateway, tenant, refund_id);
ALTER TABLE ONLY shiponce.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY (reference, tenant, gateway, payment_id, reason);
ALTER TABLE ONLY shiponce.sequence_counters
    ADD CONSTRAINT sequence_counters_pkey PRIMARY KEY (ordering_key, tenant, last_sequence);
ALTER TABLE ONLY shiponce.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (lead, receipt_id);
ALTER TABLE ONLY shiponce.wakeups
    ADD CONSTRAINT wakeups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.webhook_deliveries
    ADD CONSTRAINT webhook_deliveries_pkey PRIMARY KEY (receipt_id, id);
ALTER TABLE ONLY shiponce.webhook_receipts
    ADD CONSTRAINT webhook_receipts_pkey PRIMARY KEY (id);
CREATE INDEX deliveries_by_time ON shiponce.webhook_deliveries USING btree (received_at);
CREATE INDEX deliveries_in_conflict ON shiponce.webhook_deliveries USING btree (received_at) WHERE (outcome = 'conflict'::text);
CREATE INDEX deliveries_repeated ON shiponce.webhook_deliveries USING btree (received_at) WHERE (outcome = 'duplicate'::text);
CREATE INDEX operator_actions_by_target ON shiponce.operator_actions USING btree (target);
CREATE INDEX orders_to_judge_due ON shiponce.orders_to_judge USING btree (due_at);
CREATE INDEX outbox_due ON shiponce.fulfilment_outbox USING btree (due_at, id) WHERE (state = 'pending'::text);
CREATE INDEX outbox_held ON shiponce.fulfilment_outbox USING btree (ordering_key, tenant, sequence) WHERE (state = 'held'::text);
CREATE INDEX outbox_postponed ON shiponce.fulfilment_outbox USING btree (queued_at) WHERE ((state = 'pending'::text) AND (due_at > queued_at));
CREATE INDEX outbox_published ON shiponce.fulfilment_outbox USING btree (published_at) WHERE (published_at IS NOT NULL);
CREATE INDEX outbox_set_aside ON shiponce.fulfilment_outbox USING btree (state, id) WHERE (state = ANY (ARRAY['dead'::text, 'held'::text, 'unrouted'::text]));
CREATE INDEX outbox_unfinished ON shiponce.fulfilment_outbox USING btree (ordering_key, tenant, sequence) WHERE (state = ANY (ARRAY['pending'::text, 'dead'::text, 'held'::text]));
CREATE INDEX payments_by_order ON shiponce.payments USING btree (reference, tenant) WHERE (reference IS NOT NULL);
CREATE INDEX receipts_by_payment ON shiponce.webhook_receipts USING btree (payment_id) WHERE (payment_id IS NOT NULL);
CREATE INDEX receipts_due ON shiponce.webhook_receipts USING btree (retry_at) WHERE (retry_at IS NOT NULL);
CREATE INDEX receipts_unfinished ON shiponce.webhook_receipts USING btree (outcome, received_at) WHERE (outcome = ANY (ARRAY['waiting'::text, 'unmatched'::text, 'error'::text]));
CREATE INDEX refunds_by_id ON shiponce.refunds USING btree (refund_id);
CREATE INDEX reviews_open ON shiponce.reviews USING btree (raised_at) WHERE (resolution IS NULL);
CREATE INDEX waits_by_receipt ON shiponce.waits USING btree (receipt_id);
CREATE TRIGGER record_transition BEFORE UPDATE OF status ON shiponce.orders FOR EACH ROW WHEN ((old.status <> new.status)) EXECUTE FUNCTION shiponce.record_transition();
