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
CREATE FUNCTION shiponce.acknowledge(queue text, message_id text) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    actor text := coalesce(nullif(current_setting('shiponce.actor', true), ''),
        concat_ws(' ', 'sql:' || session_user, nullif(current_setting('application_name'), '')));
begin
    if queue is null or octet_length(queue) not between 1 and 255 then
        perform shiponce.refuse('queue must be 1 to 255 bytes');
    end if;
    -- A second call waits here until the first has committed or rolled back.
    insert into shiponce.acknowledgements (queue, message_id, actor)
    select queue, o.dedupe_key, actor from shiponce.fulfilment_outbox o where o.dedupe_key = message_id collate "C"
    on conflict do nothing;
    if found then
        return true;
    end if;
    if not exists (select from shiponce.acknowledgements a
                   where a.message_id = message_id collate "C" and a.queue = queue and not a.is_http_answer) then
        perform shiponce.refuse(
            format('no message has the id %L: it was never written, or has been pruned', left(message_id, 255)),
            'no_data_found');
    end if;
    return false;
end $$;
CREATE FUNCTION shiponce.advance_refill(queue text, after_at timestamp with time zone, after_id bigint) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    update shiponce.queues q set refill_after = $2, refill_after_id = coalesce($3, 0) where q.name = $1
$_$;
CREATE FUNCTION shiponce.allow_parts(reference text, ship_at_minor bigint DEFAULT NULL::bigint, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
    status text;
begin
    if ship_at_minor not between 0 and locked.amount_minor then
        perform shiponce.refuse(
            format('ship_at_minor must be from 0 to the order''s amount, %s', locked.amount_minor));
    end if;
    if locked.is_shipped or locked.cancelled_at is not null or locked.marked_paid_at is not null then
        return locked.status;
    elsif not locked.allows_parts and locked.covered_by <> '{}' then
        return locked.status;
    elsif locked.allows_parts and locked.ship_at_minor is not distinct from ship_at_minor then
        return locked.status;
    end if;
    update shiponce.orders o
    set allows_parts = true, ship_at_minor = ship_at_minor, needs_rules = greatest(o.needs_rules, 2),
        -- A hold is no part.
        status = case o.status when 'authorized' then 'payment_pending' else o.status end,
        -- An order that ships unpaid has no payment to say whose it is.
        handled_by = case ship_at_minor when 0 then 'shiponce' else o.handled_by end
    where o.reference = reference and o.tenant = tenant
    returning o.status into status;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    perform shiponce.audit('orders.allow_parts', reference, null, tenant);
    return status;
end $$;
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
    if locked.is_shipped or locked.status not in ('payment_pending', 'authorized', 'partially_paid') then
        return locked.status;
    end if;
    metadata := coalesce(metadata, locked.metadata);
    update shiponce.orders o set amount_minor = amount_minor, metadata = metadata
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    if (amount_minor, metadata) <> (locked.amount_minor, locked.metadata) then
        perform shiponce.audit('orders.amend', reference, null, tenant);
    end if;
    return locked.status;
end $$;
CREATE FUNCTION shiponce.audit(action text, reference text, note text, tenant text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    actor text := coalesce(nullif(current_setting('shiponce.actor', true), ''), 'sql:' || session_user);
begin
    if action is null
    or action not in ('orders.mark_paid', 'orders.allow_parts', 'orders.record_payment', 'orders.amend') then
        perform shiponce.refuse(format('%L is not an action of the shop''s functions', action));
    end if;
    perform shiponce.read_order(reference, tenant);
    insert into shiponce.operator_actions (tenant, action, target, actor, note)
    values (tenant, action, reference, actor,
            nullif(coalesce(shiponce.checked_note(note), current_setting('shiponce.note', true)), ''));
    perform set_config('shiponce.audited', action || ' ' || reference, true);
end $$;
CREATE FUNCTION shiponce.begin_watches(outbox_ids bigint[], queues text[], seconds double precision[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    insert into shiponce.watches (queue, message_id, tenant, due_at, review_at)
    select w.queue, o.dedupe_key, o.tenant, statement_timestamp() + make_interval(secs => w.seconds),
           statement_timestamp() + interval '2 seconds'
    from unnest($1, $2, $3) w(id, queue, seconds),
         lateral (select * from shiponce.fulfilment_outbox o where o.id = w.id limit 1) o
    on conflict do nothing
$_$;
CREATE FUNCTION shiponce.cancel_order(reference text, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
    are_parts_refunded boolean :=
        locked.status = 'partially_paid' and not locked.is_shipped and locked.unshipped_parts_since is null;
begin
    if locked.status not in ('payment_pending', 'authorized') and not are_parts_refunded then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'cancelled', cancelled_at = now()
    where o.reference = reference and o.tenant = tenant;
    if locked.is_shipped then
        -- It went out as cash on delivery, so the judge sends `order.cancelled`.
        insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    end if;
    return 'cancelled';
end $$;
CREATE FUNCTION shiponce.check_payment_id(reference text, gateway text, payment_id text, tenant text) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
#variable_conflict use_variable
declare
    is_stored boolean := exists (
        select from shiponce.payments p where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant);
    wanted text;
begin
    if payment_id ~ '^\s|\s$' then
        perform shiponce.refuse('payment_id must not begin or end with white space');
    end if;
    if gateway = 'stripe' and payment_id ~ '^pi_.+_secret_' then
        perform shiponce.refuse('payment_id is a client secret; use the PaymentIntent''s id, pi_…, before "_secret_"');
    elsif gateway = 'stripe' and payment_id !~ '^pi_.' and not is_stored then
        wanted := 'the PaymentIntent''s id, pi_…';
    elsif gateway = 'razorpay' and payment_id !~ '^pay_.' then
        wanted := 'razorpay_payment_id, pay_…';
    elsif gateway = 'cashfree' and (payment_id = reference or payment_id ~ '^(order|CFPay)_') then
        wanted := 'cf_payment_id, and not an order''s id';
    elsif gateway = 'payu' and not is_stored then
        select format('its txnid, %L, and not mihpayid', a.payment_id) into wanted from shiponce.payment_aliases a
        where a.alias = payment_id and a.gateway = gateway and a.tenant = tenant;
    end if;
    if wanted is not null then
        perform shiponce.refuse(format('%L is not the id of a %s payment; use %s', payment_id, gateway, wanted));
    end if;
end $_$;
CREATE FUNCTION shiponce.check_payment_is_free(reference text, gateway text, payment_id text, tenant text) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    label text := gateway || ':' || payment_id;
    other text;
begin
    -- What only a browser has matched gives way to the shop's word.
    select p.reference into other from shiponce.payments p
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant
      and p.match_rank is distinct from 'browser';
    if other <> reference then
        perform shiponce.refuse(format('payment %L belongs to order %L', label, other), 'unique_violation');
    end if;
    select l.reference into other from shiponce.links l
    where l.gateway_ref = payment_id and l.gateway = gateway and l.tenant = tenant;
    if other <> reference then
        perform shiponce.refuse(format('payment %L is linked to order %L', label, other), 'unique_violation');
    end if;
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
CREATE FUNCTION shiponce.checked_note(value text) RETURNS text
    LANGUAGE plpgsql
    AS $$
begin
    if octet_length(value) > 4096 then
        perform shiponce.refuse('note must be at most 4096 bytes');
    end if;
    return value;
end $$;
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
    body text NOT NULL,
    accepted_at timestamp with time zone,
    erased_at timestamp with time zone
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
CREATE FUNCTION shiponce.count_queues(only_tenant text, max_count bigint) RETURNS TABLE(name text, messages bigint, consumers bigint, dead_letters bigint, unacknowledged bigint, undelivered bigint, oldest_undelivered_seconds double precision)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $_$
    select name, coalesce(q.messages, 0), coalesce(q.consumers, 0), coalesce(q.dead_letters, 0),
           (select count(*) from (select from shiponce.unacknowledged() w
                                  where w.queue = name and ($1 is null or w.tenant = $1) limit $2) s),
           p.count, greatest(0, extract(epoch from now() - p.oldest))::float8
    from (select name from shiponce.queues union select queue from shiponce.deliverers) names
    left join (select * from shiponce.queues
               where $1 is null and (messages + dead_letters = 0 or counted_at > now() - interval '10 minutes')) q
        using (name)
    cross join lateral (
        select count(*), min(taken_at) as oldest from (
            select taken_at from shiponce.posts where queue = name and ($1 is null or tenant = $1) limit $2) s) p
    order by name
$_$;
CREATE FUNCTION shiponce.count_reconciling(only_tenant text, max_count bigint) RETURNS TABLE(unaccepted_orders bigint, payments_without_webhook bigint, failing_reconciliations bigint, reconciler_behind_seconds double precision)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    select
        (select count(*) from (
            select from shiponce.fulfilment_outbox m
            where m.state = 'suppressed' and m.event_type = 'order.paid' and m.accepted_at is null
              and ($1 is null or m.tenant = $1)
              and shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant) limit $2) s),
        (select count(distinct (r.tenant, r.gateway, r.payment_id)) from (
            select r.tenant, r.gateway, r.payment_id from shiponce.webhook_receipts r
            where r.source = 'api' and r.fact = 'captured' and ($1 is null or r.tenant = $1)
              -- A thank-you page often asks just before the webhook comes.
              and r.received_at between now() - interval '1 day' and now() - interval '5 minutes' limit $2) r
         where not exists (
            select from shiponce.webhook_receipts w
            where (w.payment_id, w.gateway, w.tenant) = (r.payment_id, r.gateway, r.tenant)
              and w.source = 'webhook' and w.fact = 'captured')),
        count(last_error),
        greatest(0, extract(epoch from max(now() - coalesce(read_until, begun_at) - every)))::float8
    from shiponce.reconciliations c where $1 is null or c.tenant = $1
$_$;
CREATE FUNCTION shiponce.count_resting_money(only_tenant text, max_count bigint) RETURNS TABLE(unknown_order_payments bigint, no_order_payments bigint, unshipped_parts bigint, unrouted_renewals bigint, oldest_own_waiting_seconds double precision)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    with unfinished as (
        select r.tenant, r.gateway, r.payment_id, r.endpoint from shiponce.webhook_receipts r
        where r.outcome in ('waiting', 'unmatched', 'error') and ($1 is null or r.tenant = $1) limit $2
    ), without_order as (
        -- 0.1.0 did not keep what a payment names, so its payments count as naming an order.
        select distinct r.tenant, r.gateway, r.payment_id,
               p.claimed_reference is not null or p.details is null as names_an_order
        from unfinished r, lateral (
            select * from shiponce.payments p
            where p.payment_id = r.payment_id and p.gateway = r.gateway and p.tenant = r.tenant limit 1) p
        where p.status = 'captured' and p.reference is null
          and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)
    )
    select
        (select count(*) from without_order where names_an_order),
        (select count(*) from without_order where not names_an_order),
        (select count(*) from (
            select from shiponce.orders o
            where o.unshipped_parts_since < now() - interval '30 days' and ($1 is null or o.tenant = $1) limit $2) s),
        (select count(*) from (
            select from shiponce.fulfilment_outbox m
            where m.state = 'unrouted' and m.event_type = 'order.renewed' and ($1 is null or m.tenant = $1) limit $2) s),
        greatest(0, extract(epoch from now() - (
            select r.received_at from shiponce.webhook_receipts r
            where r.outcome = 'waiting' and ($1 is null or r.tenant = $1)
              and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)
            order by r.received_at limit 1)))::float8
$_$;
CREATE FUNCTION shiponce.count_stalled(only_tenant text, max_count bigint) RETURNS TABLE(unjudged_orders bigint, open_conflicts bigint, refused_modes bigint)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $_$
    select
        (select count(distinct (tenant, reference)) from (
            select j.tenant, j.reference from shiponce.orders_to_judge j
            where shiponce.is_overdue(j.tries, j.due_at) and ($1 is null or j.tenant = $1) limit $2) s),
        (select count(distinct receipt_id) from (
            select d.receipt_id from shiponce.webhook_deliveries d
            where d.outcome = 'conflict' and d.acknowledged_at is null and ($1 is null or d.tenant = $1) limit $2) s),
        (select count(distinct (tenant, name))
         from shiponce.mode_overrides m join shiponce.endpoints e using (tenant, name)
         where m.mode = 'dedupe' and not e.has_old_handler and ($1 is null or tenant = $1))
$_$;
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
    -- Only a repeat. A clash of ids, from an identity sequence that has fallen behind, is an error.
    on conflict on constraint fulfilment_outbox_dedupe_key_key do nothing;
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
CREATE FUNCTION shiponce.functions_revision() RETURNS integer
    LANGUAGE sql STABLE
    AS $$select 1$$;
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
    refusal text := format('cannot import order %L: ', left(reference, 128));
    label   text;
    payment shiponce.payments;
    status  text;
    is_new  boolean;
begin
    -- Nothing is written inside this block. A block that catches errors is a subtransaction, and one
    -- that wrote would take a transaction id for each order, which slows every other session.
    begin
        label := shiponce.checked_name('gateway', gateway) || ':' || shiponce.checked_key('payment_id', payment_id);
        tenant := shiponce.checked_name('tenant', tenant);
        reference := shiponce.checked_key('reference', reference);
        currency := shiponce.checked_currency(currency);
        amount_minor := shiponce.checked_amount('amount_minor', amount_minor);
        refunded_minor := shiponce.checked_amount('refunded_minor', coalesce(refunded_minor, 0));
        metadata := coalesce(shiponce.checked_json('metadata', metadata), '{}');
        if paid_at is null or not isfinite(paid_at) then
            perform shiponce.refuse('paid_at must be a time');
        elsif refunded_minor > amount_minor then
            perform shiponce.refuse('refunded_minor must not exceed amount_minor');
        end if;
    exception when invalid_parameter_value then
        perform shiponce.refuse(refusal || regexp_replace(sqlerrm, '^shiponce: ', ''), sqlstate);
    end;
    -- The one status that SQL works out, because no shiponce process takes part in this transaction.
    -- A test holds it to the judge's.
    status := case refunded_minor when 0 then 'paid' when amount_minor then 'refunded' else 'partially_refunded' end;
    -- The payment before the order, as the receiver locks them.
    insert into shiponce.payments (tenant, gateway, payment_id)
    values (tenant, gateway, payment_id) on conflict do nothing;
    select * into strict payment from shiponce.payments p
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant for no key update;
    if payment.reference <> reference then
        perform shiponce.refuse(
            refusal || format('payment %L belongs to order %L', label, payment.reference), 'unique_violation');
    end if;
    -- Inserted as already paid, so that a trigger that ships on a change of status stays quiet.
    insert into shiponce.orders (tenant, reference, amount_minor, currency, metadata, status, paid_minor,
                                 refunded_minor, paid_at, handled_by, is_shipped, shipped_by, covered_by)
    values (tenant, reference, amount_minor, currency, metadata, status, amount_minor,
            refunded_minor, paid_at, 'shiponce', true, label, array[label])
    on conflict do nothing;
    is_new := found;
    if not is_new then
        -- `register_order` refuses another amount or currency, and names the order itself.
        if payment.imported_at is not null then
            return shiponce.register_order(reference, amount_minor, currency, null, tenant);
        end if;
        perform shiponce.lock_order(reference, tenant),
                shiponce.register_order(reference, amount_minor, currency, null, tenant);
        -- The status changes while the order is not yet shiponce's, for the sake of that same trigger.
        update shiponce.orders o set status = status, handled_by = 'legacy', paid_at = paid_at
        where o.reference = reference and o.tenant = tenant and not o.is_shipped;
        update shiponce.orders o
        set paid_minor = greatest(o.paid_minor, amount_minor),
            refunded_minor = greatest(o.refunded_minor, refunded_minor),
            handled_by = 'shiponce', is_shipped = true, unshipped_parts_since = null,
            shipped_by = case when o.is_shipped then o.shipped_by else label end,
            covered_by = array_remove(o.covered_by, label) || label
        where o.reference = reference and o.tenant = tenant
        returning o.status into status;
    end if;
    update shiponce.payments p
    set reference = reference, match_rank = null, status = 'captured', handled_by = 'shiponce', updated_at = now(),
        captured_minor = coalesce(p.captured_minor, amount_minor), currency = coalesce(p.currency, currency),
        figures = jsonb_build_array(jsonb_build_object('currency', currency, 'minor', amount_minor)),
        -- Gateways give a refund's time in whole seconds.
        imported_at = date_trunc('second', now()), imported_refunded_minor = refunded_minor
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant;
    -- What was stored of the payment while it was the old handler's is history, and not news.
    -- The judge announces only what goes beyond it.
    if payment.updated_at is not null and payment.handled_by is distinct from 'shiponce' then
        with refunds as (
            update shiponce.refunds r set gateway_time = least(r.gateway_time, now() - interval '1 second')
            where r.payment_id = payment_id and r.gateway = gateway and r.tenant = tenant
            returning r.refund_id, r.status
        )
        update shiponce.payments p
        set import_history = jsonb_build_object(
            'refunds', array(select to_jsonb(r) from refunds r), 'disputes', p.disputes)
        where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant
          and (exists (select from refunds) or p.disputes <> '[]');
    end if;
    insert into shiponce.wakeups (lead)
    values (shiponce.lead_of_reference(tenant, reference)), (shiponce.lead_of_gateway_ref(tenant, gateway, payment_id));
    if not is_new or payment.updated_at is not null then
        insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    end if;
    return status;
end $$;
CREATE FUNCTION shiponce.imported_ids_for_0_1(reference text, tenant text) RETURNS text[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
begin
    return array(
        select tenant || ':' || told.event_type || ':' || case
            when octet_length(whole_key) <= 128 then whole_key
            else encode(sha256(convert_to(whole_key, 'UTF8')), 'hex') end
        from shiponce.payments p, lateral (
            select event_type, r.refund_id
            from jsonb_to_recordset(p.import_history -> 'refunds') r(refund_id text, status text), unnest(array[
                'refund.' || nullif(r.status, 'pending'),
                case when r.status = 'succeeded' then 'order.refunded' end]) event_type
            union all
            select event_type, d.dispute_id || ':' || d.stage
            from jsonb_to_recordset(p.import_history -> 'disputes') d(dispute_id text, stage text, result text),
                 unnest(array['dispute.opened', case when d.result is not null then 'dispute.closed' end]) event_type
        ) told(event_type, key), concat(p.gateway, ':', told.key) whole_key
        where p.reference = reference and p.tenant = tenant and p.import_history is not null
          and told.event_type is not null);
end $$;
CREATE FUNCTION shiponce.is_awaited(message_id text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (select from shiponce.posts p where p.message_id = $1 collate "C")
        or exists (select from shiponce.watches w
                   where w.message_id = $1 collate "C" and not shiponce.is_finished(w.queue, w.message_id));
end $_$;
CREATE FUNCTION shiponce.is_finished(queue text, message_id text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (select from shiponce.acknowledgements a where a.message_id = $2 collate "C" and a.queue = $1);
end $_$;
CREATE FUNCTION shiponce.is_open_order(reference text, tenant text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (
        select from shiponce.orders o where o.reference = $1 and o.tenant = $2 and (
            o.status in ('payment_pending', 'authorized', 'partially_paid')
            or exists (select from shiponce.reviews v where v.reference = $1 and v.tenant = $2 and v.resolution is null)
            or exists (select from shiponce.orders_to_judge j where j.reference = $1 and j.tenant = $2)
            or exists (select from shiponce.fulfilment_outbox m
                       where m.dedupe_key = ($2 || ':order.paid:' || $1) collate "C"
                         and shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant))));
end $_$;
CREATE FUNCTION shiponce.is_overdue(tries integer, due_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$ select $1 > 0 or $2 < now() - interval '1 minute' $_$;
CREATE FUNCTION shiponce.is_revoked_shipment(message_id text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select exists (
        select from regexp_match($1 collate "default", '^([^:]+):order\.paid:(.*)$') id, shiponce.orders o
        where o.tenant = id[1] and o.reference = id[2] and (
            o.status in ('refunded', 'cancelled')
            or o.status in ('payment_pending', 'authorized') and not o.allows_parts and o.is_shipped))
$_$;
CREATE FUNCTION shiponce.is_someone_elses(tenant text, endpoint text, gateway text, payment_id text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select exists (select from shiponce.endpoints e where e.tenant = $1 and e.name = $2 and e.is_shared_account)
       and exists (select from shiponce.payments p
                   where p.payment_id = $4 and p.gateway = $3 and p.tenant = $1
                     and p.reference is null and p.claimed_reference is null and p.details is not null)
$_$;
CREATE FUNCTION shiponce.is_unaccepted(state text, event_type text, accepted_at timestamp with time zone, ordering_key text, tenant text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select case when $1 = 'suppressed' and $2 = 'order.paid' and $3 is null then exists (
        select from shiponce.orders o
        where o.reference = substr($4, length('order:') + 1) collate "default" and o.tenant = $5
          and o.handled_by = 'legacy' and o.status <> 'refunded'
          and shiponce.old_handlers_word(o.reference, o.tenant) is null) else false end
$_$;
CREATE FUNCTION shiponce.key_fronts(sample_id bigint, first_id bigint, last_id bigint, max_rows integer, max_depth integer) RETURNS TABLE(met_at bigint, id bigint, other_type text, other_state text, bytes integer, read_to bigint)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '1s'
    AS $$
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
CREATE FUNCTION shiponce.lead_of_gateway_ref(tenant text, gateway text, gateway_ref text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ select tenant || ':' || gateway || ':' || gateway_ref $$;
CREATE FUNCTION shiponce.lead_of_reference(tenant text, reference text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ select tenant || '::' || reference $$;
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
        insert into shiponce.wakeups (lead) values (shiponce.lead_of_gateway_ref(tenant, gateway, gateway_ref));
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
    if exists (select from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                   select from shiponce.payments p
                   where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant and p.needs_rules > 1
                   limit 1) p)
    or exists (select from unnest(tenants, refs) c(tenant, reference), lateral (
                   select from shiponce.payments p
                   where p.reference = c.reference and p.tenant = c.tenant and p.needs_rules > 1 limit 1) p)
    or exists (select from unnest(tenants, refs) c(tenant, reference), lateral (
                   select from shiponce.orders o
                   where o.reference = c.reference and o.tenant = c.tenant and o.needs_rules > 1 limit 1) o) then
        perform shiponce.refuse_old_process();
    end if;
    return json_build_object(
        'links', links,
        'orders', array(
            select json_build_object(
                'tenant', o.tenant, 'reference', o.reference, 'metadata', o.metadata, 'status', o.status,
                'amount', json_build_object('currency', o.currency, 'minor', o.amount_minor),
                'is_cancelled', o.cancelled_at is not null, 'is_marked_paid', o.marked_paid_at is not null,
                'refunded_minor', o.refunded_minor, 'handled_by', o.handled_by, 'is_shipped', o.is_shipped,
                'shipped_by', o.shipped_by, 'covered_by', o.covered_by,
                'announced', o.announced || shiponce.imported_ids_for_0_1(o.reference, o.tenant) || array(
                    select a.dedupe_key collate "default" from shiponce.announcements a
                    where a.reference = o.reference and a.tenant = o.tenant),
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
CREATE FUNCTION shiponce.load_rows(wanted jsonb, locks_payments boolean, locks_orders boolean, max_bytes integer) RETURNS json
    LANGUAGE plpgsql STRICT
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
declare
    links    json[];
    tenants  text[];
    refs     text[];
    payments shiponce.payments[];
    taken    json[] := '{}';
    purchase record;
    own_keys text[];
    result   json;
begin
    own_keys := array(
        select concat_ws(':', tenant, gateway, id)
        from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text));
    if locks_payments then
        -- A payment that is not there yet has no row to lock, so its id is locked too. Whoever inserts
        -- it without that lock, such as an import, makes `save_rows` fail and this be done again.
        perform pg_advisory_xact_lock(hashtextextended('shiponce.payments:' || key, 0)) from unnest(own_keys) key;
        payments := array(
            select p.payment from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                select p as payment from shiponce.payments p
                where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant for no key update) p);
    else
        payments := array(
            select p.payment from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                select p as payment from shiponce.payments p
                where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant limit 1) p);
    end if;
    -- The other parts of a purchase that is called paid may still be waiting to learn their order.
    for purchase in
        select * from jsonb_to_recordset(wanted -> 'purchases') w(tenant text, gateway text, id text)
        union
        select p.tenant, p.gateway, jsonb_array_elements_text(p.details -> 'purchases') from unnest(payments) p
        where p.reference is null and p.details ? 'closing'
    loop
        payments := payments || array(
            select p from shiponce.payments p
            where p.reference is null and p.details ? 'purchases' and p.details -> 'purchases' ? purchase.id
              and p.gateway || '' = purchase.gateway and p.tenant || '' = purchase.tenant
            for no key update);
    end loop;
    if wanted @? '$.refunds[0]' then
        -- Two payments can have a refund of one id, and only the first may use it in a message's.
        perform pg_advisory_xact_lock(hashtext('shiponce.refunds'), id_hash) from (
            select distinct hashtext(tenant || ':' || gateway || ':' || refund_id) as id_hash
            from jsonb_populate_recordset(null::shiponce.refunds, wanted -> 'refunds') order by 1) ids;
        taken := array(
            select to_json(r) from jsonb_populate_recordset(null::shiponce.refunds, wanted -> 'refunds') w, lateral (
                select r.tenant, r.gateway, r.refund_id as id from shiponce.refunds r
                where r.refund_id = w.refund_id and r.gateway = w.gateway and r.tenant = w.tenant limit 1) r);
    end if;
    with linked as materialized (
        select l.* from jsonb_to_recordset(wanted -> 'gateway_refs') w(tenant text, gateway text, id text), lateral (
            select * from shiponce.links l
            where l.gateway_ref = w.id and l.gateway = w.gateway and l.tenant = w.tenant limit 1) l
    ), candidates as (
        select * from jsonb_to_recordset(wanted -> 'orders') w(tenant text, reference text)
        union select tenant, reference from linked
        union select tenant, reference from unnest(payments) where reference is not null
        union select tenant, claimed_reference from unnest(payments) where claimed_reference is not null
    )
    select array(select to_json(linked) from linked),
           array_agg(tenant order by tenant, reference), array_agg(reference order by tenant, reference)
    into links, tenants, refs
    from candidates;
    if locks_orders then
        -- Only what is locked may be loaded: an order that commits a moment later is left out.
        select array_agg(o.tenant), array_agg(o.reference) into tenants, refs
        from unnest(tenants, refs) c(tenant, reference), lateral (
            select o.tenant, o.reference from shiponce.orders o
            where o.reference = c.reference and o.tenant = c.tenant for no key update) o;
    end if;
    -- Those of the orders' payments that bear on them, and any renewal of an event's invoice. These
    -- are not locked, so none of them may stand for an event's own.
    payments := payments || array(
        select p.payment from unnest(tenants, refs) c(tenant, reference), lateral (
            select p as payment from shiponce.payments p
            where p.reference = c.reference and p.tenant = c.tenant
              and not p.is_renewal and (p.status = 'authorized' or p.captured_minor is not null)
              and concat_ws(':', p.tenant, p.gateway, p.payment_id) <> all(own_keys) offset 0) p
        union all
        select p.payment from (
            select * from jsonb_to_recordset(wanted -> 'invoices') w(tenant text, gateway text, id text)
            union all select tenant, gateway, invoice_id from unnest(payments) where invoice_id is not null) w, lateral (
            select p as payment from shiponce.payments p
            where p.invoice_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant and p.is_renewal
              and concat_ws(':', p.tenant, p.gateway, p.payment_id) <> all(own_keys) offset 0) p);
    payments := array(select distinct on (p.payment_id, p.gateway, p.tenant) p from unnest(payments) p);
    result := json_build_object(
        'links', links,
        'taken_refund_ids', taken,
        'orders', array(
            select to_json(o) from unnest(tenants, refs) c(tenant, reference), lateral (
                select o.tenant, o.reference, o.status, o.amount_minor, o.currency, o.paid_minor, o.refunded_minor,
                       o.metadata, o.allows_parts, o.ship_at_minor, o.needs_rules,
                       o.unshipped_parts_since is not null as holds_unshipped_parts,
                       o.cancelled_at is not null as is_cancelled, o.marked_paid_at is not null as is_marked_paid,
                       o.handled_by, o.is_shipped, o.shipped_by, o.covered_by, o.announced, o.last_sequence,
                       array(select to_json(r) from shiponce.reviews r
                             where r.reference = o.reference and r.tenant = o.tenant) as reviews
                from shiponce.orders o where o.reference = c.reference and o.tenant = c.tenant limit 1) o),
        'payments', array(
            select to_json(loaded) from (
                select p.*, r.refunds, array(
                    select a.dedupe_key from unnest(r.refund_ids || ''::text) topic(refund_id), lateral (
                        select a.dedupe_key from shiponce.announcements a
                        where a.payment_id = p.payment_id and a.gateway = p.gateway and a.tenant = p.tenant
                          and a.refund_id = topic.refund_id offset 0) a) as announced
                from unnest(payments) p, lateral (
                    select coalesce(json_agg(r order by r.refund_id), '[]') as refunds, array_agg(r.refund_id) as refund_ids
                    from (
                        select * from shiponce.refunds r
                        where r.payment_id = p.payment_id and r.gateway = p.gateway and r.tenant = p.tenant
                          and not r.is_folded
                        union all
                        select r.* from jsonb_populate_recordset(null::shiponce.refunds, wanted -> 'refunds') w, lateral (
                            select * from shiponce.refunds r
                            where r.payment_id = w.payment_id and r.gateway = w.gateway and r.tenant = w.tenant
                              and r.refund_id = w.refund_id and r.is_folded limit 1) r
                        where p.details ? 'has_folded'
                          and (w.payment_id, w.gateway, w.tenant) = (p.payment_id, p.gateway, p.tenant)) r) r) loaded));
    return case when octet_length(result::text) <= max_bytes then result end;
end $_$;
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
    paid_minor bigint DEFAULT 0 NOT NULL,
    allows_parts boolean DEFAULT false NOT NULL,
    ship_at_minor bigint,
    unshipped_parts_since timestamp with time zone,
    needs_rules smallint DEFAULT 1 NOT NULL,
    is_judged_by_0_1 boolean DEFAULT false NOT NULL,
    CONSTRAINT orders_amount_minor_check CHECK ((amount_minor >= 0)),
    CONSTRAINT orders_handled_by_check CHECK ((handled_by = ANY (ARRAY['legacy'::text, 'shiponce'::text])))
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
        perform shiponce.refuse_unknown_order(reference, tenant);
    end if;
    return locked;
end $$;
CREATE FUNCTION shiponce.lock_refill(queue text, known_version bigint, seen_at timestamp with time zone) RETURNS TABLE(after_at timestamp with time zone, after_id bigint, until_at timestamp with time zone)
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
declare
    owed shiponce.queues;
begin
    select * into owed from shiponce.queues q
    where q.name = queue and q.version = known_version and q.refill_after is not null for update skip locked;
    if not found then
        return;
    end if;
    if owed.refill_until is null then
        -- Each batch shares this lock from claim to commit. Once it is ours, whatever was sent while
        -- the queue was missing has been marked.
        perform pg_advisory_xact_lock(hashtext('shiponce.batches'));
        -- A queue that was out of the settings for weeks must not get those weeks.
        select least(clock_timestamp(), min(o.published_at) + interval '10 minutes') into owed.refill_until
        from shiponce.fulfilment_outbox o where o.published_at >= owed.refill_after;
        update shiponce.queues q
        set version = q.version + 1, refill_until = owed.refill_until, seen_at = least(lock_refill.seen_at, now())
        where q.name = queue;
    end if;
    return query select owed.refill_after, owed.refill_after_id, owed.refill_until;
end $$;
CREATE FUNCTION shiponce.lock_runs(heads bigint[], followers bigint[], their_heads bigint[]) RETURNS TABLE(id bigint, tenant text, event_type text, dedupe_key text, queued_at timestamp with time zone, traceparent text, body text)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION shiponce.mark_paid(reference text, note text, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    perform shiponce.checked_note(note);
    if locked.is_shipped or locked.marked_paid_at is not null then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'paid', marked_paid_at = now(), paid_note = note, handled_by = 'shiponce'
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    perform shiponce.audit('orders.mark_paid', reference, note, tenant);
    return 'paid';
end $$;
CREATE FUNCTION shiponce.mark_published(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
begin
    update shiponce.fulfilment_outbox
    set state = 'published', published_at = statement_timestamp(), attempts = attempts + 1, last_error = null
    where id = any(ids);
end $$;
CREATE FUNCTION shiponce.note_modes() RETURNS void
    LANGUAGE sql
    AS $$
    update shiponce.endpoints e set enforced_since = case when e.enforced_since is null then now() end
    where (e.enforced_since is not null) <> ('enforce' = coalesce((
        select m.mode from shiponce.mode_overrides m
        where m.tenant = e.tenant and m.name = e.name and m.class = 'payment'), e.mode))
$$;
CREATE FUNCTION shiponce.note_process(id text, kind text, file_endpoints text[], refusals jsonb) RETURNS boolean
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    delete from shiponce.processes p where p.seen_at < now() - interval '7 days' and p.id <> $1;
    insert into shiponce.processes as p (id, kind, file_endpoints, refusals) values ($1, $2, coalesce($3, '{}'), $4)
    on conflict (id) do update set seen_at = now(), file_endpoints = coalesce($3, p.file_endpoints), refusals = $4
    returning xmax <> 0
$_$;
CREATE FUNCTION shiponce.note_queue_contents(queue text, messages bigint, consumers bigint, dead_letters bigint) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    update shiponce.queues q set messages = $2, consumers = $3, dead_letters = $4, counted_at = now()
    where q.name = (select l.name from shiponce.queues l where l.name = $1 for update skip locked)
$_$;
CREATE FUNCTION shiponce.note_queue_missing(queue text, version bigint) RETURNS boolean
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    with noted as (
        update shiponce.queues q
        set version = q.version + 1, refill_after = least(q.refill_after, q.seen_at), refill_after_id = 0,
            refill_until = null
        where q.name = $1 and q.version = $2 returning 1)
    select exists (select from noted)
$_$;
CREATE FUNCTION shiponce.note_queue_seen(queue text, seen_at timestamp with time zone) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    insert into shiponce.queues as q (name, seen_at) values ($1, least($2, now()))
    on conflict (name) do update set seen_at = excluded.seen_at where q.seen_at < excluded.seen_at
$_$;
CREATE FUNCTION shiponce.old_handlers_word(reference text, tenant text) RETURNS text
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    select min(case when d.forward_status between 200 and 299 then 'accepted'
                    when d.forward_status is null and r.source = 'webhook' and d.outcome <> 'conflict'
                         and d.received_at > now() - interval '30 seconds' and e.has_old_handler then 'forwarding' end)
    from shiponce.payments p
    join shiponce.webhook_receipts r on (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)
    join shiponce.webhook_deliveries d on d.receipt_id = r.id
    left join shiponce.endpoints e on (e.tenant, e.name) = (d.tenant, d.endpoint)
    where p.reference = $1 and p.tenant = $2 and p.captured_minor is not null and r.fact = 'captured'
$_$;
CREATE FUNCTION shiponce.paid_under_0_1(paid shiponce.orders, covered_by text[]) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return (
        select least(coalesce(sum(
            case when p.currency = paid.currency then p.captured_minor else paid.amount_minor end), 0), 999999999999999)
        from unnest(covered_by) payment, split_part(payment, ':', 1) gateway_name, lateral (
            select p.currency, p.captured_minor from shiponce.payments p
            where p.payment_id = substr(payment, length(gateway_name) + 2) and p.gateway = gateway_name
              and p.tenant = paid.tenant limit 1) p);
end $$;
CREATE FUNCTION shiponce.payments_named(id text) RETURNS TABLE(tenant text, gateway text, payment_id text)
    LANGUAGE sql STABLE
    AS $_$
    select tenant, gateway, payment_id from shiponce.payments where payment_id = $1
    union select tenant, gateway, payment_id from shiponce.payments where invoice_id = $1
    union select tenant, gateway, payment_id from shiponce.payments
          where disputes <> '[]' and disputes @> jsonb_build_array(jsonb_build_object('dispute_id', $1))
    union select tenant, gateway, payment_id from shiponce.payments where match_rank = 'browser' and details -> 'purchases' ? $1
    union select tenant, gateway, payment_id from shiponce.refunds where refund_id = $1 or merchant_ref = $1
    union select tenant, gateway, payment_id from shiponce.payment_aliases where alias = $1
    union select tenant, gateway, payment_id from shiponce.webhook_receipts where event_id = $1
$_$;
CREATE FUNCTION shiponce.pending_routes(below_id bigint, max_routes integer) RETURNS TABLE(tenant text, event_type text, last_id bigint)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET lock_timeout TO '1s'
    AS $$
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
CREATE FUNCTION shiponce.queue_records(names text[]) RETURNS TABLE(name text, version bigint, is_missing boolean, is_owed boolean, wants_sighting boolean, messages bigint, consumers bigint, dead_letters bigint, wants_count boolean)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
    select q.name, q.version, q.refill_after is not null and q.refill_until is null, q.refill_after is not null,
           q.seen_at < now() - interval '5 seconds'
               and coalesce(q.seen_at <= (select max(o.published_at) from shiponce.fulfilment_outbox o), false),
           q.messages, q.consumers, q.dead_letters,
           q.messages + q.dead_letters > 0 and q.counted_at < now() - interval '1 minute'
    from shiponce.queues q where q.name = any($1)
$_$;
CREATE FUNCTION shiponce.read_order(reference text, tenant text) RETURNS shiponce.orders
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    known shiponce.orders;
begin
    select * into known from shiponce.orders o where o.reference = reference and o.tenant = tenant;
    if not found then
        perform shiponce.refuse_unknown_order(reference, tenant);
    end if;
    return known;
end $$;
CREATE FUNCTION shiponce.record_payment(reference text, gateway text, payment_id text, amount_minor bigint, currency text, note text DEFAULT NULL::text, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    label    text := shiponce.checked_name('gateway', gateway) || ':' || shiponce.checked_key('payment_id', payment_id);
    amount   jsonb := jsonb_build_object(
        'minor', shiponce.checked_amount('amount_minor', amount_minor), 'currency', shiponce.checked_currency(currency));
    status   text := (shiponce.read_order(reference, tenant)).status;
    event_id text := 'shop:' || payment_id;
    body     bytea := convert_to(jsonb_build_object('reference', reference, 'payment_id', payment_id,
        'amount_minor', amount_minor, 'currency', amount -> 'currency')::text, 'UTF8');
    digest   text := encode(sha256(body), 'hex');
    vouched  jsonb;
    is_same  boolean;
begin
    perform shiponce.checked_note(note);
    if octet_length(event_id) > 128 then
        event_id := encode(sha256(convert_to(event_id, 'UTF8')), 'hex');
    end if;
    -- Looked for first: an insert would wait for a receiver that is judging this receipt, and that
    -- receiver may be waiting for the caller's lock on the order.
    select r.body_sha256 = digest into is_same from shiponce.webhook_receipts r
    where r.event_id = event_id and r.gateway = gateway and r.tenant = tenant;
    if is_same is null then
        perform shiponce.check_payment_id(reference, gateway, payment_id, tenant),
                shiponce.check_payment_is_free(reference, gateway, payment_id, tenant);
        -- The payment remembers what was vouched for after the receipt has been pruned.
        select p.details #> '{vouch,amount}' into vouched from shiponce.payments p
        where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant;
        is_same := vouched = amount;
    end if;
    if is_same is null then
        insert into shiponce.webhook_receipts (
            tenant, gateway, event_id, event_type, reference, payment_id, fact, outcome, reason,
            source, endpoint, mode, body, body_sha256, retry_at)
        values (tenant, gateway, event_id, 'record_payment', reference, payment_id, 'vouched', 'waiting',
                'the shop has recorded it, and a receiver has yet to judge it', 'shop', '-', 'enforce', body, digest, now())
        on conflict on constraint one_receipt_per_event do nothing;
        if found then
            perform shiponce.audit('orders.record_payment', reference, note, tenant);
            return status;
        end if;
        select r.body_sha256 = digest into strict is_same from shiponce.webhook_receipts r
        where r.event_id = event_id and r.gateway = gateway and r.tenant = tenant;
    end if;
    if not is_same then
        perform shiponce.refuse(
            format('payment %L is already recorded, for another order or amount', label), 'unique_violation');
    end if;
    return status;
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
CREATE FUNCTION shiponce.refill_queue(queue text, known_version bigint, seen_at timestamp with time zone, key_regexes text[], max_rows bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
declare
    refill  record;
    ids     bigint[];
    last_at timestamptz;
    moved   bigint;
begin
    select * into refill from shiponce.lock_refill(queue, known_version, seen_at);
    if not found then
        return null;
    end if;
    select array_agg(step.id order by step.published_at, step.id), max(step.published_at) into ids, last_at from (
        select o.id, o.published_at from shiponce.fulfilment_outbox o
        where o.published_at between refill.after_at and refill.until_at
          and (o.published_at > refill.after_at or o.id > refill.after_id)
        order by o.published_at, o.id limit max_rows) step;
    update shiponce.fulfilment_outbox o set state = 'pending', queued_at = now(), due_at = now()
    where o.id = any(ids) and o.state = 'published' and o.erased_at is null
      and '.' || o.tenant || '.' || o.event_type ~ any(key_regexes);
    get diagnostics moved = row_count;
    if cardinality(ids) = max_rows then
        perform shiponce.advance_refill(queue, last_at, ids[max_rows]);
    else
        perform shiponce.advance_refill(queue, null, null);
    end if;
    return moved;
end $$;
CREATE FUNCTION shiponce.refuse(problem text, code text DEFAULT 'invalid_parameter_value'::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    raise exception using message = 'shiponce: ' || problem, errcode = code;
end $$;
CREATE FUNCTION shiponce.refuse_old_process() RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    perform shiponce.refuse('this needs a newer version of shiponce, which will finish it', 'lock_not_available');
end $$;
CREATE FUNCTION shiponce.refuse_unknown_order(reference text, tenant text) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    perform shiponce.refuse(
        format('tenant %L has no order %L; call register_order first', tenant, reference), 'no_data_found');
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
        insert into shiponce.wakeups (lead) values (shiponce.lead_of_reference(tenant, reference));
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
CREATE FUNCTION shiponce.review_watches(max_rows bigint) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    with taken as materialized (
        select w.ctid as place, shiponce.is_finished(w.queue, w.message_id) as is_finished from shiponce.watches w
        where w.review_at < now() order by w.review_at limit $1 for update skip locked
    ), ended as (
        delete from shiponce.watches where ctid = any(array(select place from taken where is_finished))
    ), kept as (
        update shiponce.watches set review_at = now() + least(now() - begun_at, interval '1 hour')
        where ctid = any(array(select place from taken where not is_finished))
    )
    select count(*) from taken
$_$;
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
             changed.covered_by, changed.announced, changed.last_sequence),
            paid_minor = shiponce.paid_under_0_1(o, changed.covered_by), is_judged_by_0_1 = true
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
        select shiponce.lead_of_gateway_ref(tenant, gateway, gateway_ref) from (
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
        -- A newer process has read something in this receipt that 0.1.0 does not see.
        if exists (select from shiponce.webhook_receipts r
                   where r.id = changed.id and r.fact <> coalesce(changed.fact, '')
                     and r.outcome in ('waiting', 'unmatched', 'error')) then
            perform shiponce.refuse_old_process();
        end if;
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
CREATE FUNCTION shiponce.save_rows(changes jsonb) RETURNS void
    LANGUAGE plpgsql STRICT
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
declare
    changed           record;
    new_payment_count bigint;
    written_at        timestamptz;
begin
    with saved as (
        insert into shiponce.payments (
            tenant, gateway, payment_id, reference, status, captured_minor, currency, handled_by, figures, has_failed,
            disputes, needs_rules, match_rank, claimed_reference, claim_rank, invoice_id, is_stand_in, is_renewal, details,
            updated_at)
        select tenant, gateway, payment_id, reference, status, captured_minor, currency, handled_by, figures, has_failed,
               disputes, needs_rules, match_rank, claimed_reference, claim_rank, invoice_id, is_stand_in, is_renewal, details,
               now()
        from jsonb_populate_recordset(null::shiponce.payments, changes -> 'payments')
        on conflict (payment_id, gateway, tenant) do update
        set reference = excluded.reference, status = excluded.status, captured_minor = excluded.captured_minor,
            currency = excluded.currency, handled_by = excluded.handled_by, figures = excluded.figures,
            has_failed = excluded.has_failed, disputes = excluded.disputes, needs_rules = excluded.needs_rules,
            match_rank = excluded.match_rank, claimed_reference = excluded.claimed_reference,
            claim_rank = excluded.claim_rank, invoice_id = excluded.invoice_id, is_stand_in = excluded.is_stand_in,
            is_renewal = excluded.is_renewal, details = excluded.details, updated_at = excluded.updated_at
        returning xmax = 0 as is_new
    )
    select count(*) into new_payment_count from saved where is_new;
    if new_payment_count < (changes ->> 'new_payment_count')::bigint then
        raise serialization_failure using message = 'another transaction has just stored this payment';
    end if;
    -- These were not locked before their order was, so this can lose to a lock's timeout and be tried again.
    for changed in select * from jsonb_to_recordset(changes -> 'renewals') c(tenant text, gateway text, id text) loop
        update shiponce.payments p set is_renewal = true
        where p.payment_id = changed.id and p.gateway = changed.gateway and p.tenant = changed.tenant;
    end loop;
    if changes @? '$.payments[*].refunds[0]' then
        insert into shiponce.refunds as known (
            tenant, gateway, payment_id, refund_id, status, amount_minor, merchant_ref, gateway_time,
            currency, attempt, releases, has_shared_id, is_folded)
        select p.tenant, p.gateway, p.payment_id, r.refund_id, r.status, r.amount_minor, r.merchant_ref, r.gateway_time,
               r.currency, r.attempt, r.releases, r.has_shared_id, r.is_folded
        from jsonb_to_recordset(changes -> 'payments') p(tenant text, gateway text, payment_id text, refunds jsonb),
             jsonb_populate_recordset(null::shiponce.refunds, p.refunds) r
        on conflict (payment_id, gateway, tenant, refund_id) do update
        set status = excluded.status, amount_minor = excluded.amount_minor, merchant_ref = excluded.merchant_ref,
            gateway_time = excluded.gateway_time, currency = excluded.currency, attempt = excluded.attempt,
            releases = excluded.releases, is_folded = excluded.is_folded
        where known is distinct from excluded;
    end if;
    -- With no order to write, the table's lock and its statement triggers must stay out of it.
    if changes @? '$.orders[0]' then
        -- One statement, because each prepares the table's checks and triggers anew. The orders are locked, so
        -- they stay where they are found. One that is as it was is not written: the shop's trigger fires only for news.
        update shiponce.orders o
        set status = c.status, paid_minor = c.paid_minor, refunded_minor = c.refunded_minor, handled_by = c.handled_by,
            is_shipped = c.is_shipped, shipped_by = c.shipped_by, covered_by = c.covered_by,
            last_sequence = c.last_sequence, needs_rules = c.needs_rules,
            -- Left as it is where it can be, because 0.1.0 kept every message's id here.
            announced = case when c.newly_announced = '{}' then o.announced else o.announced || c.newly_announced end,
            unshipped_parts_since = case when c.holds_unshipped_parts then coalesce(o.unshipped_parts_since, now()) end
        from jsonb_to_recordset(changes -> 'orders') c(tenant text, reference text, status text, paid_minor bigint,
            refunded_minor bigint, handled_by text, is_shipped boolean, shipped_by text, covered_by text[],
            newly_announced text[], last_sequence bigint, holds_unshipped_parts boolean, needs_rules smallint)
        where o.ctid = (select k.ctid from shiponce.orders k where k.reference = c.reference and k.tenant = c.tenant)
          and (o.status, o.paid_minor, o.refunded_minor, o.handled_by, o.is_shipped, o.covered_by, o.last_sequence,
               o.needs_rules) is distinct from
              (c.status, c.paid_minor, c.refunded_minor, c.handled_by, c.is_shipped, c.covered_by, c.last_sequence,
               c.needs_rules);
    end if;
    if changes @? '$.orders[*].reviews[0]' then
        insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason, resolution)
        select o.tenant, o.reference, r.gateway, r.payment_id, r.reason, r.resolution
        from jsonb_to_recordset(changes -> 'orders') o(tenant text, reference text, reviews jsonb),
             jsonb_populate_recordset(null::shiponce.reviews, o.reviews) r
        on conflict (reference, tenant, gateway, payment_id, reason) do update set resolution = excluded.resolution;
    end if;
    if changes @? '$.links[0]' or changes @? '$.aliases[0]' or changes @? '$.matched[0]' then
        with links as (
            insert into shiponce.links (tenant, gateway, gateway_ref, reference)
            select tenant, gateway, gateway_ref, reference
            from jsonb_populate_recordset(null::shiponce.links, changes -> 'links')
            on conflict do nothing returning tenant, gateway, gateway_ref
        ), aliases as (
            insert into shiponce.payment_aliases (tenant, gateway, alias, payment_id)
            select tenant, gateway, alias, payment_id
            from jsonb_populate_recordset(null::shiponce.payment_aliases, changes -> 'aliases')
            on conflict do nothing returning tenant, gateway, alias
        )
        insert into shiponce.wakeups (lead)
        select shiponce.lead_of_gateway_ref(tenant, gateway, gateway_ref) from (
            table links union all table aliases union all
            select * from jsonb_to_recordset(changes -> 'matched') c(tenant text, gateway text, id text)) leads;
    end if;
    if changes @? '$.announcements[0]' then
        insert into shiponce.announcements
        select * from jsonb_populate_recordset(null::shiponce.announcements, changes -> 'announcements')
        on conflict do nothing;
    end if;
    if changes @? '$.reminders[0]' then
        insert into shiponce.orders_to_judge (tenant, reference, due_at)
        select tenant, reference, clock_timestamp() + wait_ms * interval '1 millisecond'
        from jsonb_to_recordset(changes -> 'reminders') c(tenant text, reference text, wait_ms bigint);
    end if;
    written_at := clock_timestamp();
    insert into shiponce.fulfilment_outbox
        (tenant, dedupe_key, event_type, ordering_key, sequence, state, traceparent, body, created_at, queued_at, due_at)
    select *, written_at, written_at, written_at
    from jsonb_to_recordset(changes -> 'messages') c(tenant text, dedupe_key text, event_type text,
        ordering_key text, sequence bigint, state text, traceparent text, body text)
    on conflict (dedupe_key) do nothing;
end $_$;
CREATE FUNCTION shiponce.save_verdicts(receipts jsonb, deliveries jsonb) RETURNS bigint[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    changed    record;
    ids        bigint[];
    is_failure boolean;
begin
    for changed in
        select * from jsonb_to_recordset(receipts) c(id bigint, tenant text, gateway text, event_type text, fact text,
            outcome text, reason text, reference text, payment_id text, handled_by text, retry_in_ms integer,
            can_be_woken boolean, awaited_references text[], awaited_gateway_refs text[])
    loop
        is_failure := changed.retry_in_ms is not null;
        if changed.can_be_woken then
            insert into shiponce.waits (lead, receipt_id)
            select shiponce.lead_of_reference(changed.tenant, reference), changed.id
            from unnest(changed.awaited_references) reference
            union all
            select shiponce.lead_of_gateway_ref(changed.tenant, changed.gateway, gateway_ref), changed.id
            from unnest(changed.awaited_gateway_refs) gateway_ref
            on conflict do nothing;
            -- The wake-up for a new lead may have come and gone before this commits, so look once more.
            changed.retry_in_ms := coalesce(changed.retry_in_ms, case when found then 0 end);
        else
            delete from shiponce.waits w where w.receipt_id = changed.id;
        end if;
        update shiponce.webhook_receipts r
        set event_type = changed.event_type, fact = changed.fact, outcome = changed.outcome, reason = changed.reason,
            reference = changed.reference, payment_id = changed.payment_id, handled_by = changed.handled_by,
            has_failed = is_failure, tries = r.tries + 1,
            retry_at = now() + changed.retry_in_ms * interval '1 millisecond'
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
CREATE FUNCTION shiponce.sequences_behind() RETURNS TABLE(sequence_name text, table_name text, column_name text)
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
declare
    searched  text;
    highest   bigint;
    is_behind boolean;
begin
    for sequence_name, table_name, column_name in
        select pg_get_serial_sequence(c.oid::regclass::text, a.attname), c.oid::regclass::text, quote_ident(a.attname)
        from pg_class c join pg_attribute a on a.attrelid = c.oid
        where c.relnamespace = 'shiponce'::regnamespace and c.relkind = 'r' and a.attidentity <> '' order by 1
    loop
        searched := table_name;
        if table_name = 'shiponce.webhook_deliveries' then
            -- No index leads with its id, and the newest rows have the highest.
            searched := '(select id from shiponce.webhook_deliveries order by received_at desc limit 10000) newest';
        end if;
        -- The table before the sequence, so that a row written in between does not look ahead of it.
        execute format('select max(%s) from %s', column_name, searched) into highest;
        execute format('select last_value + is_called::integer <= $1 from %s', sequence_name)
            into is_behind using highest;
        if is_behind then
            return next;
        end if;
    end loop;
end $_$;
CREATE TABLE shiponce.watches (
    queue text NOT NULL,
    message_id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    begun_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone NOT NULL,
    review_at timestamp with time zone NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');
CREATE FUNCTION shiponce.unacknowledged() RETURNS SETOF shiponce.watches
    LANGUAGE sql STABLE
    AS $$
    select * from shiponce.watches w where w.due_at < now() and not shiponce.is_finished(w.queue, w.message_id)
$$;
CREATE TABLE shiponce.acknowledgements (
    queue text NOT NULL,
    message_id text NOT NULL COLLATE pg_catalog."C",
    is_http_answer boolean DEFAULT false NOT NULL,
    actor text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shiponce.announcements (
    tenant text NOT NULL,
    gateway text NOT NULL,
    payment_id text NOT NULL,
    refund_id text NOT NULL,
    dedupe_key text NOT NULL COLLATE pg_catalog."C",
    reference text NOT NULL
);
CREATE TABLE shiponce.backfills (
    name text NOT NULL,
    last_reference text DEFAULT ''::text NOT NULL,
    last_tenant text DEFAULT ''::text NOT NULL,
    is_done boolean DEFAULT false NOT NULL
);
CREATE TABLE shiponce.deliverers (
    queue text NOT NULL,
    holder text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE shiponce.endpoint_secrets (
    tenant text NOT NULL,
    name text NOT NULL,
    fingerprint text NOT NULL,
    expires_at timestamp with time zone,
    last_matched_at timestamp with time zone
)
WITH (fillfactor='70');
CREATE TABLE shiponce.endpoints (
    tenant text NOT NULL,
    name text NOT NULL,
    mode text NOT NULL,
    has_old_handler boolean NOT NULL,
    gateway text,
    is_shared_account boolean DEFAULT false NOT NULL,
    settings jsonb,
    enforced_since timestamp with time zone,
    last_webhook_at timestamp with time zone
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
    updated_at timestamp with time zone,
    needs_rules smallint DEFAULT 1 NOT NULL,
    import_history jsonb,
    match_rank text,
    claimed_reference text,
    claim_rank text,
    invoice_id text,
    is_stand_in boolean DEFAULT false NOT NULL,
    is_renewal boolean DEFAULT false NOT NULL,
    details jsonb
);
CREATE TABLE shiponce.refunds (
    tenant text NOT NULL,
    gateway text NOT NULL,
    refund_id text NOT NULL,
    payment_id text NOT NULL,
    status text NOT NULL,
    amount_minor bigint NOT NULL,
    merchant_ref text,
    gateway_time timestamp with time zone,
    currency text,
    attempt text,
    releases text DEFAULT 'never'::text NOT NULL,
    has_shared_id boolean DEFAULT false NOT NULL,
    is_folded boolean DEFAULT false NOT NULL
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
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    last_error text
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
CREATE TABLE shiponce.posts (
    id bigint NOT NULL,
    queue text NOT NULL,
    message_id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    key text COLLATE pg_catalog."C",
    sequence bigint,
    taken_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone,
    tries integer DEFAULT 0 NOT NULL,
    strikes integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone,
    is_given_up boolean DEFAULT false NOT NULL,
    last_answer text,
    traceparent text,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');
ALTER TABLE shiponce.posts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.posts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.processes (
    id text NOT NULL,
    kind text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    file_endpoints text[] DEFAULT '{}'::text[] NOT NULL,
    refusals jsonb DEFAULT '{}'::jsonb NOT NULL
);
CREATE TABLE shiponce.questions (
    tenant text NOT NULL,
    endpoint text NOT NULL,
    reference text NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    times_asked integer DEFAULT 0 NOT NULL,
    is_urgent boolean DEFAULT false NOT NULL,
    times_checked integer DEFAULT 0 NOT NULL,
    checked_at timestamp with time zone
);
CREATE TABLE shiponce.queues (
    name text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    refill_after timestamp with time zone,
    refill_after_id bigint DEFAULT 0 NOT NULL,
    refill_until timestamp with time zone,
    messages bigint DEFAULT 0 NOT NULL,
    consumers bigint DEFAULT 0 NOT NULL,
    dead_letters bigint DEFAULT 0 NOT NULL,
    counted_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shiponce.reconciliations (
    tenant text NOT NULL,
    endpoint text NOT NULL,
    every interval NOT NULL,
    begun_at timestamp with time zone DEFAULT now() NOT NULL,
    read_until timestamp with time zone,
    passes bigint DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    last_error text
);
CREATE TABLE shiponce.request_budgets (
    tenant text NOT NULL,
    gateway text NOT NULL,
    resource text NOT NULL,
    recent timestamp with time zone[] DEFAULT '{}'::timestamp with time zone[] NOT NULL,
    paused_until timestamp with time zone,
    month date DEFAULT '1970-01-01'::date NOT NULL,
    month_count bigint DEFAULT 0 NOT NULL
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
CREATE TABLE shiponce.sent_forms (
    key text NOT NULL,
    actor text NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    is_repeated boolean DEFAULT false NOT NULL,
    outcome text,
    location text
);
CREATE TABLE shiponce.sequence_counters (
    tenant text NOT NULL,
    ordering_key text NOT NULL COLLATE pg_catalog."C",
    last_sequence bigint NOT NULL
);
CREATE TABLE shiponce.sessions (
    hash bytea NOT NULL,
    token_id bigint,
    name text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE shiponce.stored_endpoints (
    tenant text NOT NULL,
    name text NOT NULL,
    version bigint NOT NULL,
    settings text,
    sealed_secrets bytea,
    sealed_api bytea
);
CREATE TABLE shiponce.tokens (
    id bigint NOT NULL,
    name text NOT NULL,
    hash bytea NOT NULL,
    role text NOT NULL,
    tenant text,
    queue text,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    last_used_at timestamp with time zone
);
ALTER TABLE shiponce.tokens ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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
    body bytea,
    acknowledged_at timestamp with time zone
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
    retry_at timestamp with time zone,
    source text DEFAULT 'webhook'::text NOT NULL,
    has_failed boolean DEFAULT false NOT NULL,
    erased_at timestamp with time zone
);
ALTER TABLE shiponce.webhook_receipts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.webhook_receipts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_open', '', 'default:payment.failed:razorpay:pi_open', 'open');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_paid', '', 'default:dispute.opened:razorpay:case_paid:chargeback', 'paid');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_back', 'case_back', 'default:refund.succeeded:razorpay:case_back', 'back');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_back', 'case_back', 'default:refund.failed:razorpay:case_back', 'back');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_gone', 'case_gone', 'default:refund.succeeded:razorpay:case_gone', 'gone');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_short', '', 'default:payment.needs_review:razorpay:pi_short:amount_mismatch', 'short');
INSERT INTO shiponce.backfills VALUES ('paid_minor', '', '', true);
INSERT INTO shiponce.endpoint_secrets VALUES ('default', 'razorpay', '6a32', NULL, '2026-12-25 22:28:43.530885+00');
INSERT INTO shiponce.endpoint_secrets VALUES ('default', 'stripe', '6a32', NULL, '2026-12-25 22:28:43.308671+00');
INSERT INTO shiponce.endpoint_secrets VALUES ('default', 'payu', '6a32', NULL, '2026-12-25 22:28:43.372797+00');
INSERT INTO shiponce.endpoints VALUES ('default', 'payu', 'enforce', false, 'payu', false, '{"tenant": "default", "gateway": "payu", "url_token": "hidden", "merchant_key": "shop", "relay_events": [], "reference_key": "udf1", "shared_account": false}', '2026-12-25 22:28:41.255874+00', '2026-12-25 22:28:43.372797+00');
INSERT INTO shiponce.endpoints VALUES ('default', 'stripe', 'shadow', false, 'stripe', false, '{"mode": "shadow", "tenant": "default", "gateway": "stripe", "relay_events": [], "shared_account": false}', NULL, '2026-12-25 22:28:43.308671+00');
INSERT INTO shiponce.endpoints VALUES ('default', 'razorpay', 'enforce', false, 'razorpay', false, '{"tenant": "default", "gateway": "razorpay", "relay_events": [], "shared_account": false}', '2026-12-25 22:28:41.255874+00', '2026-12-25 22:28:43.530885+00');
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-25 22:28:42.151359+00', '2026-12-25 22:28:42.151359+00', '2026-12-25 22:28:42.26936+00', NULL, 1, 1, 'unrouted', 'default', 'default:payment.failed:razorpay:pi_open', 'payment.failed', 'order:open', 'no queue is bound for default.payment.failed', NULL, '{"specversion":"1.0","id":"default:payment.failed:razorpay:pi_open","source":"/shiponce/default","type":"payment.failed","subject":"open","time":"2026-12-25T22:28:42.122Z","partitionkey":"order:open","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"open","status":"payment_pending","amount_minor":50000,"currency":"INR","paid_minor":0,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_open","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-25 22:28:42.333136+00', '2026-12-25 22:28:42.333136+00', '2026-12-25 22:28:42.519096+00', NULL, 1, 1, 'unrouted', 'default', 'default:order.authorized:held', 'order.authorized', 'order:held', 'no queue is bound for default.order.authorized', NULL, '{"specversion":"1.0","id":"default:order.authorized:held","source":"/shiponce/default","type":"order.authorized","subject":"held","time":"2026-12-25T22:28:42.323Z","partitionkey":"order:held","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"held","status":"authorized","amount_minor":50000,"currency":"INR","paid_minor":0,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_held","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-25 22:28:42.41647+00', '2026-12-25 22:28:42.41647+00', '2026-12-25 22:28:42.41647+00', '2026-12-25 22:28:42.618713+00', 1, 1, 'published', 'default', 'default:order.paid:paid', 'order.paid', 'order:paid', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:paid","source":"/shiponce/default","type":"order.paid","subject":"paid","time":"2026-12-25T22:28:42.406Z","partitionkey":"order:paid","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"paid","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_paid","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-25 22:28:42.572251+00', '2026-12-25 22:28:42.572251+00', '2026-12-25 22:28:42.752474+00', NULL, 2, 1, 'unrouted', 'default', 'default:dispute.opened:razorpay:case_paid:chargeback', 'dispute.opened', 'order:paid', 'no queue is bound for default.dispute.opened', NULL, '{"specversion":"1.0","id":"default:dispute.opened:razorpay:case_paid:chargeback","source":"/shiponce/default","type":"dispute.opened","subject":"paid","time":"2026-12-25T22:28:42.569Z","partitionkey":"order:paid","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"paid","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_paid","dispute_id":"case_paid","dispute_minor":50000,"stage":"chargeback","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-25 22:28:42.648502+00', '2026-12-25 22:28:42.648502+00', '2026-12-25 22:28:42.648502+00', '2026-12-25 22:28:42.767742+00', 1, 1, 'published', 'default', 'default:order.paid:back', 'order.paid', 'order:back', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:back","source":"/shiponce/default","type":"order.paid","subject":"back","time":"2026-12-25T22:28:42.644Z","partitionkey":"order:back","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"back","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_back","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-25 22:28:42.696141+00', '2026-12-25 22:28:42.696141+00', '2026-12-25 22:28:42.935497+00', NULL, 2, 1, 'unrouted', 'default', 'default:refund.succeeded:razorpay:case_back', 'refund.succeeded', 'order:back', 'no queue is bound for default.refund.succeeded', NULL, '{"specversion":"1.0","id":"default:refund.succeeded:razorpay:case_back","source":"/shiponce/default","type":"refund.succeeded","subject":"back","time":"2026-12-25T22:28:42.689Z","partitionkey":"order:back","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"back","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-25 22:28:42.923848+00', '2026-12-25 22:28:42.923848+00', '2026-12-25 22:28:42.923848+00', '2026-12-25 22:28:43.042639+00', 1, 1, 'published', 'default', 'default:order.paid:gone', 'order.paid', 'order:gone', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:gone","source":"/shiponce/default","type":"order.paid","subject":"gone","time":"2026-12-25T22:28:42.905Z","partitionkey":"order:gone","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"gone","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_gone","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-25 22:28:42.748867+00', '2026-12-25 22:28:42.748867+00', '2026-12-25 22:28:43.094259+00', NULL, 4, 1, 'unrouted', 'default', 'default:refund.failed:razorpay:case_back', 'refund.failed', 'order:back', 'no queue is bound for default.refund.failed', NULL, '{"specversion":"1.0","id":"default:refund.failed:razorpay:case_back","source":"/shiponce/default","type":"refund.failed","subject":"back","time":"2026-12-25T22:28:42.738Z","partitionkey":"order:back","sequence":"0000000004","datacontenttype":"application/json","data":{"reference":"back","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-25 22:28:42.696141+00', '2026-12-25 22:28:42.696141+00', '2026-12-25 22:28:42.935497+00', NULL, 3, 1, 'unrouted', 'default', 'default:order.refunded:razorpay:case_back', 'order.refunded', 'order:back', 'no queue is bound for default.order.refunded', NULL, '{"specversion":"1.0","id":"default:order.refunded:razorpay:case_back","source":"/shiponce/default","type":"order.refunded","subject":"back","time":"2026-12-25T22:28:42.689Z","partitionkey":"order:back","sequence":"0000000003","datacontenttype":"application/json","data":{"reference":"back","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-25 22:28:43.019341+00', '2026-12-25 22:28:43.019341+00', '2026-12-25 22:28:43.147278+00', NULL, 2, 1, 'unrouted', 'default', 'default:refund.succeeded:razorpay:case_gone', 'refund.succeeded', 'order:gone', 'no queue is bound for default.refund.succeeded', NULL, '{"specversion":"1.0","id":"default:refund.succeeded:razorpay:case_gone","source":"/shiponce/default","type":"refund.succeeded","subject":"gone","time":"2026-12-25T22:28:42.994Z","partitionkey":"order:gone","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"gone","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_gone","refund_id":"case_gone","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (11, '2026-12-25 22:28:43.019341+00', '2026-12-25 22:28:43.019341+00', '2026-12-25 22:28:43.147278+00', NULL, 3, 1, 'unrouted', 'default', 'default:order.refunded:razorpay:case_gone', 'order.refunded', 'order:gone', 'no queue is bound for default.order.refunded', NULL, '{"specversion":"1.0","id":"default:order.refunded:razorpay:case_gone","source":"/shiponce/default","type":"order.refunded","subject":"gone","time":"2026-12-25T22:28:42.994Z","partitionkey":"order:gone","sequence":"0000000003","datacontenttype":"application/json","data":{"reference":"gone","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_gone","refund_id":"case_gone","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (12, '2026-12-25 22:28:43.14306+00', '2026-12-25 22:28:43.14306+00', '2026-12-25 22:28:43.246237+00', NULL, 1, 1, 'unrouted', 'default', 'default:payment.needs_review:razorpay:pi_short:amount_mismatch', 'payment.needs_review', 'order:short', 'no queue is bound for default.payment.needs_review', NULL, '{"specversion":"1.0","id":"default:payment.needs_review:razorpay:pi_short:amount_mismatch","source":"/shiponce/default","type":"payment.needs_review","subject":"short","time":"2026-12-25T22:28:43.140Z","partitionkey":"order:short","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"short","status":"payment_pending","amount_minor":50000,"currency":"INR","paid_minor":0,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_short","reason":"amount_mismatch","captured_minor":1,"captured_currency":"INR","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (13, '2026-12-25 22:28:43.339274+00', '2026-12-25 22:28:43.339274+00', '2026-12-25 22:28:43.339274+00', NULL, 1, 0, 'suppressed', 'default', 'default:order.paid:legacy', 'order.paid', 'order:legacy', NULL, NULL, '{"specversion":"1.0","id":"default:order.paid:legacy","source":"/shiponce/default","type":"order.paid","subject":"legacy","time":"2026-12-25T22:28:43.335Z","partitionkey":"order:legacy","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"legacy","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"stripe","payment_id":"pi_legacy","metadata":{}}}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (14, '2026-12-25 22:28:45.327855+00', '2026-12-25 22:28:45.327855+00', '2026-12-25 22:28:45.327855+00', NULL, 1, 0, 'dead', 'default', 'default:note:dead', 'note', 'app:k', NULL, NULL, '{"specversion":"1.0","id":"default:note:dead","source":"/shiponce/default","type":"note","subject":"dead","time":"2026-12-25T22:28:45.327Z","partitionkey":"app:k","sequence":"0000000001","datacontenttype":"application/json","data":0}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (15, '2026-12-25 22:28:45.36508+00', '2026-12-25 22:28:45.36508+00', '2026-12-25 22:28:45.36508+00', NULL, 2, 0, 'held', 'default', 'default:note:1', 'note', 'app:k', NULL, NULL, '{"specversion":"1.0","id":"default:note:1","source":"/shiponce/default","type":"note","subject":"1","time":"2026-12-25T22:28:45.365Z","partitionkey":"app:k","sequence":"0000000002","datacontenttype":"application/json","data":1}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (16, '2026-12-25 22:28:45.512364+00', '2026-12-25 22:28:45.512364+00', '2026-12-25 22:28:45.512364+00', NULL, NULL, 0, 'pending', 'default', 'default:note:2', 'note', NULL, NULL, NULL, '{"specversion":"1.0","id":"default:note:2","source":"/shiponce/default","type":"note","subject":"2","time":"2026-12-25T22:28:45.512Z","datacontenttype":"application/json","data":2}', NULL, NULL);
INSERT INTO shiponce.fulfilment_outbox OVERRIDING SYSTEM VALUE VALUES (17, '2026-12-25 22:28:45.515445+00', '2026-12-25 22:28:45.515445+00', '2026-12-25 22:28:45.632579+00', NULL, NULL, 0, 'discarded', 'default', 'default:note:3', 'note', NULL, NULL, NULL, '{"specversion":"1.0","id":"default:note:3","source":"/shiponce/default","type":"note","subject":"3","time":"2026-12-25T22:28:45.515Z","datacontenttype":"application/json","data":3}', NULL, NULL);
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_paid', 'paid');
INSERT INTO shiponce.migrations VALUES (1, 'tables', '2026-12-25 22:28:40.074919+00', true, '\x25f7a1a874abf54473d4776c326e7bdaf8e0e858234bb952da76210a9cf37df33f000ffde1d475317f595b5b442a7688', 328303915);
INSERT INTO shiponce.migrations VALUES (2, 'shop functions', '2026-12-25 22:28:40.074919+00', true, '\xb316c8478f0c2dd4b03924073a898dbcb7e5412390ffed71074f8b2feb45dcb7342dfa5dcfa63c129ad43df86b443c35', 16065521);
INSERT INTO shiponce.migrations VALUES (3, 'ledger functions', '2026-12-25 22:28:40.074919+00', true, '\x83e4016d2be80009105fea3f02c11771c6ad3165a26579b9fb5792f5b1f6450d78af4d6e248e51311cd95dba4868099c', 11471332);
INSERT INTO shiponce.migrations VALUES (4, 'relay functions', '2026-12-25 22:28:40.074919+00', true, '\xd6578003194d104fb8e0c2d7d7f32227f0ed90560605a0f818ee565d3863b3c8035f09a6b0913567f72dae6e4c3055ba', 13300717);
INSERT INTO shiponce.migrations VALUES (5, 'money', '2026-12-25 22:28:40.074919+00', true, '\xb8fea1ed0c44b122ae0cbda254b763964d29307dbaaa953d7c9a5ec4751889e3599f4f6445777592a3e944d2334a3e1f', 217713864);
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'payment', 'shadow');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'refund', 'shadow');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'dispute', 'shadow');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'other', 'shadow');
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'outbox.discard', 'default:note:3', 'tester', NULL, '2026-12-25 22:28:45.632579+00');
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'mode.set', 'default/stripe', 'tester', 'shadow for all', '2026-12-25 22:28:45.71423+00');
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'orders.mark_paid', 'free', 'sql:postgres', 'voucher', '2026-12-25 22:28:45.76943+00');
INSERT INTO shiponce.ordering_keys VALUES ('default', 'app:k');
INSERT INTO shiponce.orders VALUES ('default', 'open', 'payment_pending', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-25 22:28:42.010245+00', NULL, NULL, NULL, false, NULL, '{}', '{}', 1, '[]', 0, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'held', 'authorized', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-25 22:28:42.225421+00', NULL, NULL, NULL, false, NULL, '{}', '{default:order.authorized:held}', 1, '[{"at": "2026-12-25T22:28:42.332882+00:00", "to": "authorized", "from": "payment_pending"}]', 0, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'paid', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 22:28:42.401295+00', 'shiponce', '2026-12-25 22:28:42.376298+00', NULL, NULL, NULL, true, 'razorpay:pi_paid', '{razorpay:pi_paid}', '{default:order.paid:paid}', 2, '[{"at": "2026-12-25T22:28:42.415905+00:00", "to": "paid", "from": "payment_pending"}]', 50000, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'back', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 22:28:42.637021+00', 'shiponce', '2026-12-25 22:28:42.591984+00', NULL, NULL, NULL, true, 'razorpay:pi_back', '{razorpay:pi_back}', '{default:order.paid:back,default:order.refunded:razorpay:case_back}', 4, '[{"at": "2026-12-25T22:28:42.648299+00:00", "to": "paid", "from": "payment_pending"}, {"at": "2026-12-25T22:28:42.695941+00:00", "to": "refunded", "from": "paid"}, {"at": "2026-12-25T22:28:42.748742+00:00", "to": "paid", "from": "refunded"}]', 50000, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'gone', 'refunded', 50000, 'INR', 50000, '{}', '2026-12-25 22:28:42.871722+00', 'shiponce', '2026-12-25 22:28:42.821996+00', NULL, NULL, NULL, true, 'razorpay:pi_gone', '{razorpay:pi_gone}', '{default:order.paid:gone,default:order.refunded:razorpay:case_gone}', 3, '[{"at": "2026-12-25T22:28:42.923771+00:00", "to": "paid", "from": "payment_pending"}, {"at": "2026-12-25T22:28:43.018865+00:00", "to": "refunded", "from": "paid"}]', 50000, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'cancelled', 'cancelled', 50000, 'INR', 0, '{}', NULL, NULL, '2026-12-25 22:28:43.073932+00', '2026-12-25 22:28:43.073932+00', NULL, NULL, false, NULL, '{}', '{}', 0, '[{"at": "2026-12-25T22:28:43.091391+00:00", "to": "cancelled", "from": "payment_pending"}]', 0, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'old', 'partially_refunded', 50000, 'INR', 100, '{}', '2026-12-25 22:28:43.073932+00', 'shiponce', '2026-12-25 22:28:43.073932+00', NULL, NULL, NULL, true, 'razorpay:pi_old', '{razorpay:pi_old}', '{}', 0, '[]', 50000, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'short', 'payment_pending', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-25 22:28:43.073932+00', NULL, NULL, NULL, false, NULL, '{}', '{}', 1, '[]', 0, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'legacy', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 22:28:43.312188+00', 'legacy', '2026-12-25 22:28:43.073932+00', NULL, NULL, NULL, true, 'stripe:pi_legacy', '{stripe:pi_legacy}', '{default:order.paid:legacy}', 1, '[{"at": "2026-12-25T22:28:43.339153+00:00", "to": "paid", "from": "payment_pending"}]', 50000, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders VALUES ('default', 'free', 'paid', 50000, 'INR', 0, '{}', '2026-12-25 22:28:45.76943+00', 'shiponce', '2026-12-25 22:28:43.073932+00', NULL, '2026-12-25 22:28:45.76943+00', 'voucher', false, NULL, '{}', '{}', 0, '[{"at": "2026-12-25T22:28:45.773439+00:00", "to": "paid", "from": "payment_pending"}]', 0, false, NULL, NULL, 1, false);
INSERT INTO shiponce.orders_to_judge OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'free', 0, '2026-12-25 22:28:45.76943+00', NULL);
INSERT INTO shiponce.payment_aliases VALUES ('default', 'payu', 'mpi_waits', 'pi_waits');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_open', 'open', 'failed', NULL, NULL, 'shiponce', '[]', true, '[]', NULL, NULL, '2026-12-25 22:28:42.053481+00', 1, NULL, 'browser', 'open', 'browser', NULL, false, false, '{"heard_at": "2026-12-25T22:28:42.122069932Z"}');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_held', 'held', 'authorized', NULL, NULL, 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 22:28:42.270798+00', 1, NULL, 'browser', 'held', 'browser', NULL, false, false, '{"held": {"minor": 50000, "currency": "INR"}, "heard_at": "2026-12-25T22:28:42.323887241Z"}');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_paid', 'paid', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[{"stage": "chargeback", "result": null, "dispute_id": "case_paid", "amount_minor": 50000}]', NULL, NULL, '2026-12-25 22:28:42.562379+00', 1, NULL, 'field', 'paid', 'field', NULL, false, false, '{"closing": {"price": {"minor": 50000, "currency": "INR"}, "is_in_parts": false}, "heard_at": "2026-12-25T22:28:42.569861031Z", "purchases": ["order_pi_paid"]}');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_back', 'back', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 22:28:42.731681+00', 1, NULL, 'browser', 'back', 'browser', NULL, false, false, '{"heard_at": "2026-12-25T22:28:42.738926656Z", "purchases": ["order_pi_back"]}');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_gone', 'gone', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 22:28:42.955714+00', 1, NULL, 'browser', 'gone', 'browser', NULL, false, false, '{"heard_at": "2026-12-25T22:28:42.994427920Z", "purchases": ["order_pi_gone"]}');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_old', 'old', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', '2026-12-25 22:28:43+00', 100, '2026-12-25 22:28:43.073932+00', 1, NULL, NULL, NULL, NULL, NULL, false, false, NULL);
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_short', 'short', 'captured', 1, 'INR', 'shiponce', '[{"minor": 1, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 22:28:43.117071+00', 1, NULL, 'browser', 'short', 'browser', NULL, false, false, '{"heard_at": "2026-12-25T22:28:43.140118371Z", "purchases": ["order_pi_short"]}');
INSERT INTO shiponce.payments VALUES ('default', 'stripe', 'pi_legacy', 'legacy', 'captured', 50000, 'INR', 'legacy', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 22:28:43.312188+00', 1, NULL, 'key', 'legacy', 'key', NULL, false, false, '{"heard_at": "2026-12-25T22:28:43.335521704Z"}');
INSERT INTO shiponce.payments VALUES ('default', 'payu', 'pi_waits', NULL, 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 22:28:43.504633+00', 1, NULL, NULL, 'waits', 'key', NULL, false, false, '{"heard_at": "2026-12-25T22:28:43.400213594Z", "captured_attempts": ["mpi_waits"]}');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_unmatched', NULL, 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-25 22:28:43.504633+00', 1, NULL, NULL, 'unmatched', 'browser', NULL, false, false, '{"heard_at": "2026-12-25T22:28:43.459119563Z", "purchases": ["order_pi_unmatched"]}');
INSERT INTO shiponce.processes VALUES ('219207e4d82e6a1d', 'receiver', '2026-12-25 22:28:41.161959+00', '2026-12-25 22:28:41.161959+00', '{default/razorpay,default/stripe,default/payu}', '{}');
INSERT INTO shiponce.processes VALUES ('b1307fc4620341b1', 'relay', '2026-12-25 22:28:41.414666+00', '2026-12-25 22:28:41.414666+00', '{default/razorpay,default/stripe,default/payu}', '{}');
INSERT INTO shiponce.queues VALUES ('shop_697879728882', '2026-12-25 22:28:41.899538+00', 0, NULL, 0, NULL, 3, 0, 0, '2026-12-25 22:28:44.149936+00');
INSERT INTO shiponce.refunds VALUES ('default', 'razorpay', 'case_back', 'pi_back', 'failed', 50000, NULL, '2026-01-01 00:00:00+00', 'INR', NULL, 'never', false, false);
INSERT INTO shiponce.refunds VALUES ('default', 'razorpay', 'case_gone', 'pi_gone', 'succeeded', 50000, NULL, '2026-01-01 00:00:00+00', 'INR', NULL, 'never', false, false);
INSERT INTO shiponce.reviews VALUES ('default', 'short', 'razorpay', 'pi_short', 'amount_mismatch', NULL, '2026-12-25 22:28:43.117071+00');
INSERT INTO shiponce.sequence_counters VALUES ('default', 'app:k', 2);
INSERT INTO shiponce.waits VALUES ('default::waits', 15);
INSERT INTO shiponce.waits VALUES ('default:payu:pi_waits', 15);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (1, 1, 'default', 'razorpay', 'open-Failed', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.053481+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (2, 2, 'default', 'razorpay', 'held-Authorized', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.270798+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (3, 3, 'default', 'razorpay', 'paid-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.401295+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (4, 4, 'default', 'razorpay', 'paid-Sibling', 'razorpay', 'enforce', 'no_change', NULL, '2026-12-25 22:28:42.459116+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (5, 5, 'default', 'razorpay', 'paid-DisputeOpened', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.562379+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (6, 6, 'default', 'razorpay', 'back-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.637021+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (7, 7, 'default', 'razorpay', 'back-Refund', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.673545+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (8, 8, 'default', 'razorpay', 'back-RefundFailed', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.731681+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (9, 9, 'default', 'razorpay', 'gone-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.871722+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (10, 10, 'default', 'razorpay', 'gone-Refund', 'razorpay', 'enforce', 'applied', NULL, '2026-12-25 22:28:42.955714+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (11, 11, 'default', 'razorpay', 'evt_327', 'razorpay', 'enforce', 'review', NULL, '2026-12-25 22:28:43.117071+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (12, 11, 'default', 'razorpay', 'evt_327', 'razorpay', 'enforce', 'duplicate', NULL, '2026-12-25 22:28:43.193351+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (13, 11, 'default', 'razorpay', 'evt_327', 'razorpay', 'enforce', 'conflict', NULL, '2026-12-25 22:28:43.226361+00', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f73686f7274222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2273686f7274227d2c226f726465725f6964223a226f726465725f70695f73686f7274222c22767061223a224275796572227d7d7d7d', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (14, 14, 'default', 'stripe', 'evt_328', 'stripe', 'shadow', 'applied', NULL, '2026-12-25 22:28:43.312188+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (15, 15, 'default', 'payu', 'pi_waits:mpi_waits:success:captured', 'payu', 'enforce', 'waiting', NULL, '2026-12-25 22:28:43.375487+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (16, 16, 'default', 'razorpay', 'evt_330', 'razorpay', 'enforce', 'waiting', NULL, '2026-12-25 22:28:43.437367+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (17, 17, 'default', 'razorpay', 'unknown', 'razorpay', 'enforce', 'ignored', NULL, '2026-12-25 22:28:43.491235+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (18, 18, 'default', 'razorpay', 'broken', 'razorpay', 'enforce', 'error', NULL, '2026-12-25 22:28:43.544416+00', NULL, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'razorpay', 'open-Failed', 'payment.failed', 'open', 'pi_open', 'failed', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6661696c6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6f70656e222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226f70656e227d2c226f726465725f6964223a226f726465725f70695f6f70656e222c22767061223a224275796572227d7d7d7d', '9c60e74d5c19526d7070402ef932f67c033f72c62e9e4a07ade01e3eb3b4c63c', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.053481+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'razorpay', 'held-Authorized', 'payment.authorized', 'held', 'pi_held', 'authorized', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e617574686f72697a6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f68656c64222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2268656c64227d2c226f726465725f6964223a226f726465725f70695f68656c64222c22767061223a224275796572227d7d7d7d', '49aea4e89364c6791312f013655bd44f65d81dfb82bc58c584ef7074de3fe447', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.270798+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'razorpay', 'paid-Captured', 'payment.captured', 'paid', 'pi_paid', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', 'ed33b13c4beb6b00d7fd1de38e32d2a877356976da3e46e43dab13070e8cfbd5', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.401295+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (4, 'default', 'razorpay', 'paid-Sibling', 'order.paid', 'paid', 'pi_paid', 'captured', 'no_change', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a226f726465722e70616964222c227061796c6f6164223a7b226f72646572223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263757272656e6379223a22494e52222c226964223a226f726465725f70695f70616964222c226e6f746573223a5b5d2c2272656365697074223a2270616964222c22737461747573223a2270616964227d7d2c227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', '08bdfe6d3ed72b869e06de9c75002166c1e09e5401f4677e12bf89afb8b53bcd', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.459116+00', 1, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (5, 'default', 'razorpay', 'paid-DisputeOpened', 'payment.dispute.created', 'paid', 'pi_paid', 'dispute case_paid chargeback open', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e646973707574652e63726561746564222c227061796c6f6164223a7b2264697370757465223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f70616964222c227061796d656e745f6964223a2270695f70616964222c22737461747573223a226f70656e227d7d2c227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', 'cb28bc94e469c1801b4678b8e7c46d8f3773d085a54665a37a6e6ccd4b955368', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.562379+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (6, 'default', 'razorpay', 'back-Captured', 'payment.captured', 'back', 'pi_back', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d7d7d', 'f31224623455ce731bd7b0f9dd2bbe96c341f4d311ddb3acc12a0644f22c6edf', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.637021+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (7, 'default', 'razorpay', 'back-Refund', 'refund.processed', 'back', 'pi_back', 'refund case_back succeeded', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e70726f636573736564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f6261636b222c227061796d656e745f6964223a2270695f6261636b222c22737461747573223a2270726f636573736564227d7d7d7d', '6968278e59ceccbb9c36d513a849eba6639ea068257ad9d2c09df0143a682887', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.673545+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (8, 'default', 'razorpay', 'back-RefundFailed', 'refund.failed', 'back', 'pi_back', 'refund case_back failed', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e6661696c6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f6261636b222c227061796d656e745f6964223a2270695f6261636b222c22737461747573223a226661696c6564227d7d7d7d', '84d094a67eefe426ae5ff75b0661641a2ef6983ed57546514d9d309da0695335', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.731681+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (9, 'default', 'razorpay', 'gone-Captured', 'payment.captured', 'gone', 'pi_gone', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f676f6e65222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22676f6e65227d2c226f726465725f6964223a226f726465725f70695f676f6e65222c22767061223a224275796572227d7d7d7d', '85f7eb7660c4959efe0f8ff762244ad160827b804474829d616ed7eb4f9e9d34', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.871722+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (10, 'default', 'razorpay', 'gone-Refund', 'refund.processed', 'gone', 'pi_gone', 'refund case_gone succeeded', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e70726f636573736564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f676f6e65222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22676f6e65227d2c226f726465725f6964223a226f726465725f70695f676f6e65222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f676f6e65222c227061796d656e745f6964223a2270695f676f6e65222c22737461747573223a2270726f636573736564227d7d7d7d', '8b0ea0dbc8930e9d170a0eb8f37a4531129c71a57612e216c3da66dce8edcb0b', '2026-01-01 00:00:00+00', '2026-12-25 22:28:42.955714+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (11, 'default', 'razorpay', 'evt_327', 'payment.captured', 'short', 'pi_short', 'captured', 'review', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a312c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f73686f7274222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2273686f7274227d2c226f726465725f6964223a226f726465725f70695f73686f7274222c22767061223a224275796572227d7d7d7d', 'd95993928b0aa01116300f6d46f50c0ad2ac28b57d11fa8a16a1db2a86e62f04', '2026-01-01 00:00:00+00', '2026-12-25 22:28:43.117071+00', 1, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (14, 'default', 'stripe', 'evt_328', 'payment_intent.succeeded', 'legacy', 'pi_legacy', 'captured', 'applied', NULL, 'stripe', 'shadow', 'legacy', '\x7b2263726561746564223a313736373232353630302c2264617461223a7b226f626a656374223a7b22616d6f756e74223a35303030302c22636c69656e745f736563726574223a224275796572222c2263757272656e6379223a22696e72222c226964223a2270695f6c6567616379222c226d65746164617461223a7b2267696674223a224275796572222c226f726465725f726566223a226c6567616379227d2c226f626a656374223a227061796d656e745f696e74656e74222c22726563656970745f656d61696c223a224275796572222c227368697070696e67223a7b2261646472657373223a7b226c696e6531223a224275796572227d2c226e616d65223a224275796572227d7d7d2c226964223a226576745f333238222c226c6976656d6f6465223a747275652c2270656e64696e675f776562686f6f6b73223a312c2274797065223a227061796d656e745f696e74656e742e737563636565646564227d', '389f0f59b6312ee7b16c0f31fd03fca718d88004e7e74f27179c5d2a0d1b36df', '2026-01-01 00:00:00+00', '2026-12-25 22:28:43.312188+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (15, 'default', 'payu', 'pi_waits:mpi_waits:success:captured', 'payment.success', NULL, 'pi_waits', 'captured', 'waiting', 'no order is known for it', 'payu', 'enforce', 'shiponce', '\x6b65793d73686f702674786e69643d70695f7761697473266d696870617969643d6d70695f776169747326756466313d7761697473267374617475733d7375636365737326756e6d61707065647374617475733d636170747572656426616d6f756e743d3530302e30302666697273746e616d653d427579657226656d61696c3d42757965722670726f64756374696e666f3d42757965722670686f6e653d42757965722661646472657373313d427579657226756466323d427579657226636172646e756d3d427579657226686173683d6432623236306136393632313333636531616364346231396365643631386566303763303635373137316535613037663662663462623232333736633630306233376166303363646630306532393432336465636238663436376138303332653932626332393838383531346364313434326361643436663431386633383833', '579a9c807ffeafb1372a4b04d8697e2952f6fbfcb0b5d4c3cbe822ce15e9c97d', NULL, '2026-12-25 22:28:43.375487+00', 2, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (18, 'default', 'razorpay', 'broken', 'unknown', NULL, NULL, NULL, 'error', 'the body is not a JSON object', 'razorpay', 'enforce', 'shiponce', '\x7b', '021fb596db81e6d02bf3d2586ee3981fe519f275c0ac9ca76bbcf2ebb4097d96', NULL, '2026-12-25 22:28:43.544416+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (17, 'default', 'razorpay', 'unknown', 'settlement.processed', NULL, NULL, NULL, 'ignored', 'this type of event changes no order', 'razorpay', 'enforce', 'legacy', '\x7b226576656e74223a22736574746c656d656e742e70726f636573736564227d', '0837461823de39757bca22f40116ee06f8752ab1fa620540e3a22c9885be8ff8', NULL, '2026-12-25 22:28:43.491235+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (16, 'default', 'razorpay', 'evt_330', 'payment.captured', NULL, 'pi_unmatched', 'captured', 'unmatched', 'no order is known for it', 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f756e6d617463686564222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22756e6d617463686564227d2c226f726465725f6964223a226f726465725f70695f756e6d617463686564222c22767061223a224275796572227d7d7d7d', '764cfda1f6c7c4aac724f6d6c74680e52c90d7a4f0836f2c96d5e00fabd5480c', '2026-01-01 00:00:00+00', '2026-12-23 22:28:43.581467+00', 2, NULL, 'webhook', false, NULL);
SELECT pg_catalog.setval('shiponce.fulfilment_outbox_id_seq', 17, true);
SELECT pg_catalog.setval('shiponce.operator_actions_id_seq', 3, true);
SELECT pg_catalog.setval('shiponce.orders_to_judge_id_seq', 1, true);
SELECT pg_catalog.setval('shiponce.posts_id_seq', 1, false);
SELECT pg_catalog.setval('shiponce.tokens_id_seq', 1, false);
SELECT pg_catalog.setval('shiponce.wakeups_id_seq', 13, true);
SELECT pg_catalog.setval('shiponce.webhook_deliveries_id_seq', 18, true);
SELECT pg_catalog.setval('shiponce.webhook_receipts_id_seq', 18, true);
ALTER TABLE ONLY shiponce.acknowledgements
    ADD CONSTRAINT acknowledgements_pkey PRIMARY KEY (message_id, queue, is_http_answer);
ALTER TABLE ONLY shiponce.announcements
    ADD CONSTRAINT announcements_pkey PRIMARY KEY (payment_id, gateway, tenant, refund_id, dedupe_key);
ALTER TABLE ONLY shiponce.backfills
    ADD CONSTRAINT backfills_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shiponce.deliverers
    ADD CONSTRAINT deliverers_pkey PRIMARY KEY (queue);
ALTER TABLE ONLY shiponce.endpoint_secrets
    ADD CONSTRAINT endpoint_secrets_pkey PRIMARY KEY (tenant, name, fingerprint);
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
ALTER TABLE shiponce.orders
    ADD CONSTRAINT orders_status_check CHECK ((status = ANY (ARRAY['payment_pending'::text, 'authorized'::text, 'cancelled'::text, 'partially_paid'::text, 'paid'::text, 'partially_refunded'::text, 'refunded'::text]))) NOT VALID;
ALTER TABLE ONLY shiponce.orders_to_judge
    ADD CONSTRAINT orders_to_judge_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.payment_aliases
    ADD CONSTRAINT payment_aliases_pkey PRIMARY KEY (alias, gateway, tenant);
ALTER TABLE ONLY shiponce.payments
    ADD CONSTRAINT payments_pkey PRIMARY KEY (payment_id, gateway, tenant);
ALTER TABLE ONLY shiponce.posts
    ADD CONSTRAINT posts_message_id_queue_key UNIQUE (message_id, queue);
ALTER TABLE ONLY shiponce.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (reference, tenant, endpoint);
ALTER TABLE ONLY shiponce.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shiponce.reconciliations
    ADD CONSTRAINT reconciliations_pkey PRIMARY KEY (tenant, endpoint);
ALTER TABLE ONLY shiponce.refunds
    ADD CONSTRAINT refunds_pkey PRIMARY KEY (payment_id, gateway, tenant, refund_id);
ALTER TABLE ONLY shiponce.request_budgets
    ADD CONSTRAINT request_budgets_pkey PRIMARY KEY (tenant, gateway, resource);
ALTER TABLE ONLY shiponce.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY (reference, tenant, gateway, payment_id, reason);
ALTER TABLE ONLY shiponce.sent_forms
    ADD CONSTRAINT sent_forms_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shiponce.sequence_counters
    ADD CONSTRAINT sequence_counters_pkey PRIMARY KEY (ordering_key, tenant, last_sequence);
ALTER TABLE ONLY shiponce.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY shiponce.stored_endpoints
    ADD CONSTRAINT stored_endpoints_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY shiponce.stored_endpoints
    ADD CONSTRAINT stored_endpoints_version_key UNIQUE (version);
ALTER TABLE ONLY shiponce.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY shiponce.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (lead, receipt_id);
ALTER TABLE ONLY shiponce.wakeups
    ADD CONSTRAINT wakeups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.watches
    ADD CONSTRAINT watches_pkey PRIMARY KEY (message_id, queue);
ALTER TABLE ONLY shiponce.webhook_deliveries
    ADD CONSTRAINT webhook_deliveries_pkey PRIMARY KEY (receipt_id, id);
ALTER TABLE ONLY shiponce.webhook_receipts
    ADD CONSTRAINT webhook_receipts_pkey PRIMARY KEY (id);
CREATE INDEX acknowledgements_by_age ON shiponce.acknowledgements USING btree (at);
CREATE INDEX actions_by_tenant ON shiponce.operator_actions USING btree (tenant, id);
CREATE INDEX announcements_by_order ON shiponce.announcements USING btree (reference, tenant);
CREATE INDEX deliveries_by_time ON shiponce.webhook_deliveries USING btree (received_at);
CREATE INDEX deliveries_in_conflict ON shiponce.webhook_deliveries USING btree (received_at) WHERE (outcome = 'conflict'::text);
CREATE INDEX deliveries_repeated ON shiponce.webhook_deliveries USING btree (received_at) WHERE (outcome = 'duplicate'::text);
CREATE INDEX links_by_order ON shiponce.links USING btree (reference, tenant);
CREATE INDEX operator_actions_by_target ON shiponce.operator_actions USING btree (target);
CREATE INDEX orders_by_tenant ON shiponce.orders USING btree (((tenant || ''::text)), created_at);
CREATE INDEX orders_by_time ON shiponce.orders USING btree (created_at, reference, tenant);
CREATE INDEX orders_judged_by_0_1 ON shiponce.orders USING btree (created_at, reference, tenant) WHERE is_judged_by_0_1;
CREATE INDEX orders_to_judge_by_lane ON shiponce.orders_to_judge USING btree (tenant, ((tries > 0)), due_at);
CREATE INDEX orders_to_judge_due ON shiponce.orders_to_judge USING btree (due_at);
CREATE INDEX orders_with_unshipped_parts ON shiponce.orders USING btree (unshipped_parts_since) WHERE (unshipped_parts_since IS NOT NULL);
CREATE INDEX outbox_due ON shiponce.fulfilment_outbox USING btree (due_at, id) WHERE (state = 'pending'::text);
CREATE INDEX outbox_held ON shiponce.fulfilment_outbox USING btree (ordering_key, tenant, sequence) WHERE (state = 'held'::text);
CREATE INDEX outbox_postponed ON shiponce.fulfilment_outbox USING btree (queued_at) WHERE ((state = 'pending'::text) AND (due_at > queued_at));
CREATE INDEX outbox_published ON shiponce.fulfilment_outbox USING btree (published_at) WHERE (published_at IS NOT NULL);
CREATE INDEX outbox_routes ON shiponce.fulfilment_outbox USING btree (tenant COLLATE "C", event_type COLLATE "C", ((id + 0))) WHERE (state = 'pending'::text);
CREATE INDEX outbox_set_aside ON shiponce.fulfilment_outbox USING btree (state, id) WHERE (state = ANY (ARRAY['dead'::text, 'held'::text, 'unrouted'::text]));
CREATE INDEX outbox_unaccepted ON shiponce.fulfilment_outbox USING btree (id) WHERE ((state = 'suppressed'::text) AND (event_type = 'order.paid'::text) AND (accepted_at IS NULL));
CREATE INDEX outbox_unfinished ON shiponce.fulfilment_outbox USING btree (ordering_key, tenant, sequence) WHERE (state = ANY (ARRAY['pending'::text, 'dead'::text, 'held'::text]));
CREATE INDEX outbox_unrouted_renewals ON shiponce.fulfilment_outbox USING btree (id) WHERE ((state = 'unrouted'::text) AND (event_type = 'order.renewed'::text));
CREATE INDEX payments_by_claim ON shiponce.payments USING btree (claimed_reference) WHERE ((reference IS NULL) AND (claimed_reference IS NOT NULL));
CREATE INDEX payments_by_dispute ON shiponce.payments USING gin (disputes jsonb_path_ops) WITH (fastupdate=off) WHERE (disputes <> '[]'::jsonb);
CREATE INDEX payments_by_invoice ON shiponce.payments USING btree (invoice_id) WHERE (invoice_id IS NOT NULL);
CREATE INDEX payments_by_order ON shiponce.payments USING btree (reference, tenant) WHERE (reference IS NOT NULL);
CREATE INDEX payments_by_unlinked_purchase ON shiponce.payments USING gin (((details -> 'purchases'::text))) WITH (fastupdate=off) WHERE (match_rank = 'browser'::text);
CREATE INDEX payments_with_money ON shiponce.payments USING btree (reference, tenant) WHERE ((reference IS NOT NULL) AND (NOT is_renewal) AND ((status = 'authorized'::text) OR (captured_minor IS NOT NULL)));
CREATE INDEX payments_without_order ON shiponce.payments USING gin (((details -> 'purchases'::text))) WITH (fastupdate=off) WHERE ((reference IS NULL) AND (details ? 'purchases'::text));
CREATE INDEX posts_by_key ON shiponce.posts USING btree (key, queue, sequence, id) WHERE (key IS NOT NULL);
CREATE INDEX posts_due ON shiponce.posts USING btree (queue, ((tries > 0)), due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX posts_first_of_key ON shiponce.posts USING btree (key, queue) WHERE ((due_at IS NOT NULL) OR is_given_up);
CREATE INDEX questions_by_time ON shiponce.questions USING btree (due_at);
CREATE INDEX questions_due ON shiponce.questions USING btree (tenant, endpoint, is_urgent, due_at);
CREATE INDEX receipts_by_payment ON shiponce.webhook_receipts USING btree (payment_id) WHERE (payment_id IS NOT NULL);
CREATE INDEX receipts_by_tenant ON shiponce.webhook_receipts USING btree (((tenant || ''::text)), id);
CREATE INDEX receipts_due ON shiponce.webhook_receipts USING btree (retry_at) WHERE (retry_at IS NOT NULL);
CREATE INDEX receipts_due_by_lane ON shiponce.webhook_receipts USING btree (tenant, has_failed, retry_at) WHERE (retry_at IS NOT NULL);
CREATE INDEX receipts_found ON shiponce.webhook_receipts USING btree (received_at) WHERE (source = 'api'::text);
CREATE INDEX receipts_unfinished ON shiponce.webhook_receipts USING btree (outcome, received_at) WHERE (outcome = ANY (ARRAY['waiting'::text, 'unmatched'::text, 'error'::text]));
CREATE INDEX refunds_by_id ON shiponce.refunds USING btree (refund_id);
CREATE INDEX refunds_by_merchant_ref ON shiponce.refunds USING btree (merchant_ref) WHERE (merchant_ref IS NOT NULL);
CREATE INDEX refunds_pending ON shiponce.refunds USING btree (tenant, gateway) WHERE (status = 'pending'::text);
CREATE INDEX refunds_unfolded ON shiponce.refunds USING btree (payment_id, gateway, tenant) WHERE (NOT is_folded);
CREATE INDEX reviews_open ON shiponce.reviews USING btree (raised_at) WHERE (resolution IS NULL);
CREATE INDEX sent_forms_by_age ON shiponce.sent_forms USING btree (at);
CREATE UNIQUE INDEX tokens_by_name ON shiponce.tokens USING btree (name, COALESCE(tenant, ''::text));
CREATE INDEX waits_by_receipt ON shiponce.waits USING btree (receipt_id);
CREATE INDEX watches_due ON shiponce.watches USING btree (queue, due_at);
CREATE INDEX watches_to_review ON shiponce.watches USING btree (review_at);
CREATE TRIGGER record_transition BEFORE UPDATE OF status ON shiponce.orders FOR EACH ROW WHEN ((old.status <> new.status)) EXECUTE FUNCTION shiponce.record_transition();
