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
CREATE TYPE shiponce.finding AS (
	tenant text,
	subject text,
	since timestamp with time zone,
	summary text,
	remedy text,
	news_at timestamp with time zone,
	reference text,
	payment_id text,
	message_id text,
	receipt_id bigint,
	queue text
);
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
    select queue, o.dedupe_key, actor from shiponce.messages o where o.dedupe_key = message_id collate "C"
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
SET default_tablespace = '';
SET default_table_access_method = heap;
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
    body bytea NOT NULL,
    is_new boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');
CREATE FUNCTION shiponce.add_posts(posts shiponce.posts[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    insert into shiponce.posts as known (queue, message_id, tenant, key, sequence, traceparent, body, is_new, due_at)
    select queue, message_id, tenant, tenant || ' ' || key, sequence, traceparent, body, key is not null,
           case when key is null then now() end
    from unnest(posts)
    on conflict (message_id, queue) do update
    set is_given_up = false, tries = 0, strikes = 0, failed_at = null, due_at = now(), taken_at = now()
    where known.is_given_up;
end $$;
CREATE FUNCTION shiponce.add_to_counter(tenant text, ordering_key text, amount bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    previous bigint;
    last     bigint;
begin
    select c.last_sequence into previous from shiponce.sequence_counters c
    where c.ordering_key = ordering_key and c.tenant = tenant order by c.last_sequence desc limit 1;
    if found then
        last := greatest(previous, (select sequence_floor from shiponce.installation)) + amount;
        update shiponce.sequence_counters c set last_sequence = last
        where c.ordering_key = ordering_key and c.tenant = tenant and c.last_sequence = previous;
        return last;
    end if;
    insert into shiponce.sequence_counters (tenant, ordering_key, last_sequence)
    select tenant, ordering_key, greatest(k.base_sequence + k.taken_count, (select sequence_floor from shiponce.installation), 0) + amount
    from shiponce.ordering_keys k where k.ordering_key = ordering_key and k.tenant = tenant
    returning last_sequence into last;
    update shiponce.ordering_keys k set base_sequence = null, taken_count = null
    where k.ordering_key = ordering_key and k.tenant = tenant;
    return last;
end $$;
CREATE FUNCTION shiponce.advance_refill(queue text, after_at timestamp with time zone, after_id bigint) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    update shiponce.queues q set refill_after = $2, refill_after_id = coalesce($3, 0) where q.name = $1
$_$;
CREATE FUNCTION shiponce.advance_watches(max_rows bigint) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    horizon    timestamptz;
    q          shiponce.queues;
    moved      shiponce.queues;
    first_at   timestamptz;
    first_ever timestamptz;
    has_more   boolean := false;
begin
    if not pg_try_advisory_xact_lock(hashtext('shiponce.watching')) then
        return false;
    end if;
    for q in select * from shiponce.listed_queues() l where shiponce.has_watched_types(l) order by name loop
        horizon := coalesce(horizon, shiponce.publishing_horizon());
        exit when horizon is null;
        first_ever := (select min(since) from shiponce.acknowledged_types where queue = q.name);
        -- A type's watch begins with the first message that was acknowledged, which the cursor may have passed.
        with noted as (
            update shiponce.acknowledged_types set is_new = false where queue = q.name and is_new returning since)
        select min(since) into first_at from noted;
        moved := q;
        if not q.watches_all_types and (first_at <= q.watched_until or first_at = first_ever) then
            select first_at, 0 into moved.watched_until, moved.watched_until_id;
        end if;
        moved := shiponce.watch_until(moved, least(horizon, now() - q.acknowledge_within), max_rows);
        if moved is distinct from q then
            update shiponce.queues set watched_until = moved.watched_until, watched_until_id = moved.watched_until_id
            where name = q.name and key_regex = q.key_regex;
            has_more := has_more or moved.watched_until < now() - q.acknowledge_within - interval '1 second';
        end if;
    end loop;
    -- A watch that began while its acknowledgement was being committed is left over.
    delete from shiponce.watches where ctid = any(array(
        select place from (select ctid as place, * from shiponce.watches order by due_at limit 500 for update skip locked) w
        where shiponce.is_finished(w.queue, w.message_id)));
    return has_more or found;
end $$;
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
    set allows_parts = true, ship_at_minor = ship_at_minor,
        -- A hold is no part.
        status = case o.status when 'authorized' then 'payment_pending' else o.status end,
        -- An order that ships unpaid has no payment to say whose it is.
        handled_by = case ship_at_minor when 0 then 'shiponce' else o.handled_by end
    where o.reference = reference and o.tenant = tenant
    returning o.status into status;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    perform shiponce.audit('orders.allow_parts', reference, null, tenant, jsonb_build_array(jsonb_build_object(
        'what', 'ships at', 'from', coalesce(locked.ship_at_minor, locked.amount_minor),
        'to', coalesce(ship_at_minor, locked.amount_minor), 'currency', locked.currency)));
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
        perform shiponce.audit('orders.amend', reference, null, tenant, jsonb_build_array(
            case when amount_minor <> locked.amount_minor then jsonb_build_object(
                'what', 'price', 'from', locked.amount_minor, 'to', amount_minor, 'currency', locked.currency) else '{}' end,
            case when metadata <> locked.metadata then jsonb_build_object('what', 'metadata', 'to', 'replaced') else '{}' end));
    end if;
    return locked.status;
end $$;
CREATE TABLE shiponce.endpoints (
    tenant text NOT NULL,
    name text NOT NULL,
    mode text NOT NULL,
    has_old_handler boolean NOT NULL,
    gateway text,
    is_shared_account boolean DEFAULT false NOT NULL,
    settings jsonb,
    enforced_since timestamp with time zone,
    last_webhook_at timestamp with time zone,
    asked_since timestamp with time zone DEFAULT now() NOT NULL
);
CREATE FUNCTION shiponce.asked_endpoints() RETURNS SETOF shiponce.endpoints
    LANGUAGE sql STABLE
    AS $$
    select * from shiponce.endpoints e
    where e.settings ? 'api' and e.tenant || '/' || e.name in (select * from shiponce.present_endpoints())
$$;
CREATE FUNCTION shiponce.audit(action text, reference text, note text, tenant text, changes jsonb DEFAULT '[]'::jsonb) RETURNS void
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
    or action not in ('orders.mark_paid', 'orders.allow_parts', 'orders.record_payment', 'orders.amend',
                      'orders.revoke') then
        perform shiponce.refuse(format('%L is not an action of the shop''s functions', action));
    end if;
    perform shiponce.read_order(reference, tenant);
    insert into shiponce.operator_actions (tenant, action, target, actor, login, changes, note)
    values (tenant, action, reference, actor, session_user, (
                select coalesce(jsonb_agg(c), '[]')
                from jsonb_to_recordset(changes) c(what text, "from" jsonb, "to" jsonb, currency text) where what is not null),
            nullif(coalesce(shiponce.checked_note(note), current_setting('shiponce.note', true)), ''));
    perform set_config('shiponce.audited', action || ' ' || reference, true);
end $$;
CREATE TABLE shiponce.open_captures (
    tenant text NOT NULL,
    gateway text NOT NULL,
    payment_id text NOT NULL,
    placement text NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL,
    check_at timestamp with time zone DEFAULT (now() + '00:15:00'::interval) NOT NULL,
    is_unaccounted boolean DEFAULT false NOT NULL,
    may_be_pruned boolean DEFAULT false NOT NULL
);
CREATE FUNCTION shiponce.audit_captures(captures shiponce.open_captures[]) RETURNS TABLE(tenant text, gateway text, payment_id text, standing text, reference text)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
declare
    audited   jsonb;
    uncovered jsonb;
    k         shiponce.problem_kinds;
begin
    select coalesce(jsonb_agg(to_jsonb(s) || jsonb_build_object(
               'place', place, 'tenant', captures[place].tenant, 'gateway', captures[place].gateway)), '[]')
    into audited from generate_subscripts(captures, 1) place, shiponce.standing_of_capture(captures[place]) s;
    -- A row for each open capture and each payment id that it goes by.
    select jsonb_agg(one || jsonb_build_object('payment_id', id)) into uncovered
    from jsonb_array_elements(audited) one, jsonb_array_elements(one -> 'payment_ids') id
    where one ->> 'standing' = 'open';
    for k in select * from shiponce.problem_kinds p where p.covers_by <> '{}' order by p.kind loop
        exit when uncovered is null;
        -- `= any` lets an index find the few findings that may match, which are then compared in full.
        execute (
            select format(
                'with wanted as (select one, w.* from jsonb_array_elements($1) one, jsonb_to_record(one) w(
                     place integer, tenant text, reference text, payment_id text, message_id text, subject text)
                 ), findings as materialized (select f.tenant, %s from shiponce.%I() f where %s)
                 select jsonb_agg(one) from wanted
                 where place not in (select place from wanted join findings using (tenant, %1$s))',
                string_agg(quote_ident(name), ', '), 'find_' || k.kind,
                string_agg(format('f.%I = any(%L::text[])', name,
                                  array(select one ->> name from jsonb_array_elements(uncovered) one)), ' and '))
            from unnest(k.covers_by) name)
        into uncovered using uncovered;
    end loop;
    return query
    select captures[a.place].tenant, captures[a.place].gateway, captures[a.place].payment_id,
           case when a.standing <> 'open' then a.standing
                when a.place in (select (one ->> 'place')::integer from jsonb_array_elements(uncovered) one) then 'unaccounted'
                else 'covered' end,
           a.reference
    from jsonb_to_recordset(audited) a(place integer, standing text, reference text);
end $_$;
CREATE FUNCTION shiponce.base_sequence(tenant text, ordering_key text) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $_$
    select greatest(0, (select sequence_floor from shiponce.installation), (
        select (r.sequences -> (shiponce.key_hash($1, $2) >> 16)::text)::bigint from shiponce.retired_keys r
        where r.bucket = shiponce.key_hash($1, $2) & 65535))
$_$;
CREATE FUNCTION shiponce.begin_recovery(since timestamp with time zone) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
begin
    perform shiponce.check_fingerprint(has_gone_back => false);
    perform shiponce.note_restore(coalesce(restored_to, since)) from shiponce.installation;
    -- A key that was already far ahead may have passed the floor.
    update shiponce.sequence_counters set last_sequence = last_sequence + 1000000
    where last_sequence > (select sequence_floor - 1000000 from shiponce.installation);
    return (select sequence_floor from shiponce.installation);
end $$;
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
CREATE FUNCTION shiponce.captures_without_order(of_placement text) RETURNS TABLE(tenant text, gateway text, payment_id text, since timestamp with time zone, news_at timestamp with time zone, claimed_reference text, event_id text, receipt_id bigint)
    LANGUAGE sql STABLE
    AS $_$
    select c.tenant, c.gateway, c.payment_id, c.since, p.updated_at, p.claimed_reference, r.event_id, r.id
    from (select * from shiponce.open_captures where placement = $1 and placement <> 'order' order by since) c,
    lateral (
        select * from shiponce.payments p
        where (p.payment_id, p.gateway, p.tenant) = (c.payment_id, c.gateway, c.tenant) limit 1) p,
    lateral (
        select r.id, r.event_id, r.endpoint from shiponce.webhook_receipts r
        where (r.payment_id, r.gateway, r.tenant) = (c.payment_id, c.gateway, c.tenant)
          and r.outcome || '' in ('waiting', 'unmatched') and not r.last_try_failed limit 1) r
    where (c.tenant, r.endpoint, c.gateway) not in (
              select tenant, name, gateway from shiponce.endpoints where is_shared_account and $1 = 'no_order')
      and (p.details ? 'is_mandate') is not true
      and case when p.disputes = '[]' and not exists (
                   select from shiponce.refunds f
                   where (f.payment_id, f.gateway, f.tenant) = (c.payment_id, c.gateway, c.tenant) offset 0) then true
               else not shiponce.is_taken_back(p, '{succeeded}') end
$_$;
CREATE FUNCTION shiponce.change_destination(old_version bigint, exchange text, vhost text, address text, marker text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
begin
    insert into shiponce.destination as d (exchange, vhost, addresses, marker) values ($2, $3, array[$4], $5)
    on conflict (is_only) do update
    set version = d.version + 1, exchange = $2, vhost = $3, addresses = array[$4], marker = $5, confirmed_at = now(),
        is_witnessed = false
    where d.version = old_version;
    if not found then
        return false;
    elsif old_version > 0 or exchange = '' then
        perform shiponce.note_queue_missing(q.name, q.version) from shiponce.queues q;
    end if;
    return true;
end $_$;
CREATE FUNCTION shiponce.change_message() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    unfinished constant text[] := '{pending, dead, held}';
    was_unsent constant boolean := old.state = any(unfinished);
    is_unsent  constant boolean := new.state = any(unfinished);
    not_before constant timestamptz := old.options ->> 'not_before';
    route      bigint;
begin
    if tg_op = 'UPDATE' and (new.id, new.tenant, new.dedupe_key, new.event_type, new.ordering_key, new.sequence)
            is distinct from (old.id, old.tenant, old.dedupe_key, old.event_type, old.ordering_key, old.sequence)
        or new.body <> old.body and new.erased_at is null
    then
        perform shiponce.refuse('a message cannot be changed, but for its state');
    end if;
    perform from shiponce.messages where id = old.id and erased_at is not distinct from old.erased_at for no key update;
    if found and was_unsent then
        perform from shiponce.unsent_messages where id = old.id and state = old.state for update;
    elsif found then
        perform from shiponce.settled_messages where id = old.id and state = old.state for update;
    end if;
    if not found then
        return null;
    end if;
    if was_unsent and is_unsent is not true then
        delete from shiponce.unsent_messages where id = old.id;
    elsif not was_unsent and is_unsent is not false then
        delete from shiponce.settled_messages where id = old.id;
    end if;
    if tg_op = 'DELETE' then
        delete from shiponce.messages where id = old.id;
        return old;
    end if;
    if is_unsent then
        route := shiponce.route_of(old.tenant, old.event_type);
        insert into shiponce.unsent_messages as u (
            id, route, place, queued_at, sequence, bytes, attempts, state, tenant, ordering_key, last_error, published_at)
        values (old.id, route, case when new.state = 'pending' and (not_before > now()) is not true then route end,
            greatest(new.queued_at, not_before), old.sequence, octet_length(old.body), new.attempts, new.state, old.tenant,
            old.ordering_key, new.last_error, new.published_at)
        on conflict (id) do update
        set place = case when excluded.state = u.state then u.place else excluded.place end, queued_at = excluded.queued_at,
            attempts = excluded.attempts, state = excluded.state, last_error = excluded.last_error,
            published_at = excluded.published_at;
    else
        insert into shiponce.settled_messages (id, queued_at, published_at, attempts, state, settled_type, last_error, accepted_at)
        values (old.id, new.queued_at, new.published_at, new.attempts, new.state,
            case when new.state <> 'published' then old.event_type end, new.last_error, new.accepted_at)
        on conflict (id) do update
        set queued_at = excluded.queued_at, published_at = excluded.published_at, attempts = excluded.attempts,
            state = excluded.state, settled_type = excluded.settled_type, last_error = excluded.last_error,
            accepted_at = excluded.accepted_at;
    end if;
    if new.erased_at is distinct from old.erased_at then
        update shiponce.messages
        set body = new.body, payload = null, raw_body = null, options = null, erased_at = new.erased_at where id = old.id;
    end if;
    if new.created_at <> old.created_at then
        update shiponce.messages set created_at = new.created_at where id = old.id;
    end if;
    return new;
end $$;
CREATE FUNCTION shiponce.changes_access(event_type text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $_$
    select $1 in ('order.paid', 'order.refunded', 'order.cancelled', 'order.restored', 'order.renewed', 'subscription.changed')
$_$;
CREATE FUNCTION shiponce.check_captures(max_rows bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    taken shiponce.open_captures[];
begin
    taken := array(
        select locked.capture from shiponce.due_captures(max_rows) d, lateral (
            select c as capture from shiponce.open_captures c
            where (c.payment_id, c.gateway, c.tenant) = (d.payment_id, d.gateway, d.tenant) and c.check_at = d.check_at
            for update skip locked) locked);
    with audited as materialized (
        select * from shiponce.audit_captures(taken)
    ), ended as (
        delete from shiponce.open_captures c using audited a
        where (c.payment_id, c.gateway, c.tenant) = (a.payment_id, a.gateway, a.tenant) and a.standing = 'ended'
    )
    update shiponce.open_captures c
    set is_unaccounted = a.standing = 'unaccounted',
        check_at = now() + least(greatest((now() - c.since) / 4, interval '1 minute'), interval '6 hours')
    from audited a
    where (c.payment_id, c.gateway, c.tenant) = (a.payment_id, a.gateway, a.tenant) and a.standing <> 'ended';
    return cardinality(taken);
end $$;
CREATE FUNCTION shiponce.check_fingerprint(has_gone_back boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    present  constant jsonb := shiponce.fingerprint();
    has_sync constant boolean := current_setting('synchronous_standby_names') <> '';
    known    shiponce.installation;
begin
    if not has_gone_back and exists (
        select from shiponce.installation where fingerprint = present and is_synchronous = has_sync
    ) then
        return;
    end if;
    insert into shiponce.installation (fingerprint, is_synchronous) values (present, has_sync) on conflict do nothing;
    select * into known from shiponce.installation for update;
    -- After one process has told of a restore, the others find their heartbeats gone too.
    if shiponce.is_copy(known) or has_gone_back and known.noticed_at < now() - interval '1 minute' then
        perform shiponce.note_restore(shiponce.last_heartbeat());
    end if;
    update shiponce.installation set fingerprint = present, is_synchronous = has_sync;
end $$;
CREATE FUNCTION shiponce.check_message(tenant text, event_type text, dedupe_key text, ordering_key text, payload jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $_$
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
end $_$;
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
CREATE FUNCTION shiponce.checked_element(element jsonb, place bigint, default_tenant text) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION shiponce.checked_headers(headers jsonb, ordering_key text) RETURNS jsonb
    LANGUAGE plpgsql
    AS $_$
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
end $_$;
CREATE FUNCTION shiponce.checked_json(argument text, value jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $_$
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
end $_$;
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
CREATE FUNCTION shiponce.checked_options(headers jsonb, not_before timestamp with time zone, ordering_key text) RETURNS jsonb
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION shiponce.checked_properties(properties jsonb) RETURNS jsonb
    LANGUAGE plpgsql
    AS $_$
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
end $_$;
CREATE FUNCTION shiponce.checked_short(argument text, value text) RETURNS text
    LANGUAGE plpgsql
    AS $$
begin
    if value is null or octet_length(convert_to(value, 'UTF8')) > 255 or value ~ '[\x01-\x1f\x7f]' then
        perform shiponce.refuse(argument || ' must be a text of at most 255 bytes, with no control character');
    end if;
    return value;
end $$;
CREATE FUNCTION shiponce.claim_destination(exchange text, addresses text[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    update shiponce.destination d set claims = claims + 1 where d.exchange = $1 and d.addresses && $2
$_$;
CREATE FUNCTION shiponce.claim_messages(destination bigint, ranges bigint[], max_rows integer, max_bytes integer, max_depth integer, is_probe boolean, confirmed bigint[]) RETURNS TABLE(met_at bigint, parked_with bigint, id bigint, route bigint, state text, is_blocked boolean, met_ids bigint[], dedupe_key text, route_name text, ordering_key text, attempts integer, queued_micros bigint, traceparent text, options text, body text, raw_body bytea, stopped_at bigint[])
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION shiponce.command(words text, tenant text DEFAULT NULL::text, VARIADIC arguments text[] DEFAULT '{}'::text[]) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
    select concat_ws(' ', 'shiponce', $1, '--tenant ' || shiponce.shell_word(nullif($2, 'default')),
        (select case when bool_or(starts_with(a, '-')) then '-- ' else '' end
                || string_agg(shiponce.shell_word(a), ' ' order by place)
         from unnest($3) with ordinality u(a, place)))
$_$;
CREATE TABLE shiponce.destination (
    is_only boolean DEFAULT true NOT NULL,
    version bigint DEFAULT 1 NOT NULL,
    exchange text NOT NULL,
    vhost text NOT NULL,
    addresses text[] NOT NULL,
    marker text,
    epoch bigint DEFAULT 0 NOT NULL,
    epoch_at timestamp with time zone DEFAULT now() NOT NULL,
    is_witnessed boolean DEFAULT false NOT NULL,
    claims bigint DEFAULT 0 NOT NULL,
    confirmations bigint DEFAULT 0 NOT NULL,
    confirmed_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT destination_is_only_check CHECK (is_only)
);
CREATE FUNCTION shiponce.confirm_destination(version bigint, address text, epoch bigint) RETURNS SETOF shiponce.destination
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    update shiponce.destination d set epoch = d.epoch + 1, epoch_at = now()
    where d.version = $1 and d.epoch = $3 and epoch_at not between now() - interval '2 seconds' and now() + interval '1 minute'
      and exists (select from shiponce.settled_messages o where o.published_at >= least(d.epoch_at, now()));
    update shiponce.destination d
    set confirmations = confirmations + 1, confirmed_at = now(), is_witnessed = is_witnessed or (d.epoch - $3 in (0, 1)) is true,
        addresses = case when $2 = any(addresses) then addresses else addresses || $2 end
    where d.version = $1 returning *;
$_$;
CREATE FUNCTION shiponce.count_backlog(only_tenant text, max_count bigint) RETURNS TABLE(pending bigint, oldest_pending_seconds double precision, held bigint, waiting bigint, oldest_waiting_seconds double precision, oldest_own_waiting_seconds double precision, unmatched bigint, recent_conflicts bigint, repeated_events bigint, unrouted_renewals bigint, payments_without_webhook bigint, reconciler_behind_seconds double precision)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    with outbox as not materialized (select * from shiponce.unsent_messages where $1 is null or tenant = $1),
         receipts as not materialized (select * from shiponce.webhook_receipts where $1 is null or tenant = $1),
         deliveries as not materialized (select * from shiponce.webhook_deliveries where $1 is null or tenant = $1)
    select
        (select count(*) from (select from outbox where place is not null order by place limit $2) s),
        greatest(0, extract(epoch from now() - (select min(queued_at) from shiponce.waiting_messages($1, 1000))))::float8,
        (select count(*) from (select from outbox where state = 'held' limit $2) s),
        (select count(*) from (select from receipts where outcome = 'waiting' order by received_at limit $2) s),
        greatest(0, extract(epoch from now() - (select min(received_at) from receipts where outcome = 'waiting')))::float8,
        greatest(0, extract(epoch from now() - (
            select r.received_at from receipts r
            where r.outcome = 'waiting' and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)
            order by r.received_at limit 1)))::float8,
        (select count(*) from (select from receipts where outcome = 'unmatched' order by received_at limit $2) s),
        (select count(*) from (
            select from deliveries where outcome = 'conflict' and received_at > now() - interval '1 day' limit $2) s),
        (select count(*) from (select distinct receipt_id from (
                select receipt_id from deliveries where outcome = 'duplicate' and received_at > now() - interval '1 hour'
                order by received_at desc limit 5000) s) again
         where exists (select from shiponce.webhook_deliveries d where d.receipt_id = again.receipt_id offset 5)),
        (select count(*) from (
            select from shiponce.fulfilment_outbox
            where state = 'unrouted' and settled_type = 'order.renewed' and ($1 is null or tenant = $1) limit $2) s),
        (select count(distinct (r.tenant, r.gateway, r.payment_id)) from (
            select r.tenant, r.gateway, r.payment_id from receipts r
            -- A thank-you page often asks just before the webhook comes.
            where r.source = 'api' and r.fact = 'captured'
              and r.received_at between now() - interval '1 day' and now() - interval '5 minutes' limit 10000) r
         where not exists (
            select from shiponce.webhook_receipts w
            where (w.payment_id, w.gateway, w.tenant) = (r.payment_id, r.gateway, r.tenant)
              and w.source = 'webhook' and w.fact = 'captured')),
        (select greatest(0, extract(epoch from now() - min(behind_since)))::float8 from (
             select tenant, coalesce(read_until, begun_at) + every as behind_since from shiponce.reconciliations
             union all select tenant, behind_since from shiponce.due_passes()) passes
         where $1 is null or tenant = $1)
$_$;
CREATE FUNCTION shiponce.count_problems(only_tenant text, max_count bigint) RETURNS TABLE(kind text, severity text, title text, found_count bigint, listed_count bigint)
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '250ms'
    AS $_$
declare
    k        shiponce.problem_kinds;
    failures bigint := 0;
begin
    for k in select * from shiponce.problem_kinds p order by p.kind = 'uncounted', p.kind loop
        select k.kind, k.severity, k.title, failures, failures into kind, severity, title, found_count, listed_count;
        if k.kind <> 'uncounted' then
            begin
                execute format('select count(*), count(*) filter (where is_listed) from (select %s as is_listed %s limit $2) s',
                    shiponce.is_listed_sql(k), shiponce.findings_sql(k))
                    into found_count, listed_count using only_tenant, max_count;
                if found_count = max_count and listed_count < max_count then
                    execute format('select count(*) from (select %s and %s limit $2) s',
                        shiponce.findings_sql(k), shiponce.is_listed_sql(k))
                        into listed_count using only_tenant, max_count;
                end if;
            exception when others then
                select null, null, failures + 1 into found_count, listed_count, failures;
            end;
        end if;
        return next;
    end loop;
end $_$;
CREATE FUNCTION shiponce.count_queues(only_tenant text, max_count bigint) RETURNS TABLE(name text, messages bigint, consumers bigint, counted_at timestamp with time zone, dead_letters bigint, unacknowledged bigint, undelivered bigint, oldest_undelivered_seconds double precision)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    select * from (
        select name, coalesce(q.messages, 0), coalesce(q.consumers, 0), q.counted_at,
               coalesce(q.dead_letters, 0) + (
                   select count(*) from (select from shiponce.dead_letters d
                                         where d.queue = name and ($1 is null or d.tenant = $1) limit $2) s) as dead_letters,
               (select count(*) from (
                    select from shiponce.watches w
                    where w.queue = name and w.due_at < now() and ($1 is null or w.tenant = $1) and not exists (
                        select from shiponce.acknowledgements a where a.message_id = w.message_id and a.queue = w.queue offset 0)
                    order by w.due_at limit $2) s) as unacknowledged,
               p.count as undelivered, greatest(0, extract(epoch from now() - p.oldest))::float8
        from (select name from shiponce.queues union select queue from shiponce.deliverers) names
        left join (select * from shiponce.listed_queues() where $1 is null and isfinite(counted_at)) q using (name)
        cross join lateral (
            select count(*), min(taken_at) as oldest from (
                select taken_at from shiponce.posts where queue = name and isfinite(taken_at) and ($1 is null or tenant = $1)
                order by taken_at limit $2) s) p) counted
    where name in (select name from shiponce.listed_queues()) or dead_letters + unacknowledged + undelivered > 0
    order by name
$_$;
CREATE FUNCTION shiponce.current_traceparent() RETURNS text
    LANGUAGE sql STABLE
    AS $_$
    select substring(nullif(current_setting('shiponce.traceparent', true), '') from '^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$')
$_$;
CREATE PROCEDURE shiponce.define_problem(IN kind text, IN severity text, IN title text, IN advice text, IN finder text, IN grace interval DEFAULT '00:00:00'::interval, IN covers_by text[] DEFAULT '{}'::text[], IN is_shared boolean DEFAULT false)
    LANGUAGE plpgsql
    AS $$
begin
    -- A function, and not text in the table, so that only the schema's owner decides what the lists run.
    -- A column that the finder lacks is taken from `defaults`.
    execute format(
        'create or replace function shiponce.%I() returns setof shiponce.finding language sql stable as %L',
        'find_' || kind,
        format('select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (%s) finder) finding', finder));
    insert into shiponce.problem_kinds (kind, severity, title, advice, grace, covers_by, is_shared)
    values (kind, severity, title, regexp_replace(btrim(advice, E' \n'), E'\n +', E'\n', 'g'), grace, covers_by, is_shared);
end $$;
CREATE FUNCTION shiponce.due_captures(max_rows bigint) RETURNS SETOF shiponce.open_captures
    LANGUAGE sql STABLE
    AS $_$
    (select * from shiponce.open_captures where check_at <= now() order by check_at limit $1)
    union all
    (select * from shiponce.open_captures where check_at > now() + interval '6 hours 1 minute' order by check_at limit $1)
$_$;
CREATE FUNCTION shiponce.due_passes() RETURNS TABLE(tenant text, name text, due_at timestamp with time zone, behind_since timestamp with time zone)
    LANGUAGE sql STABLE
    AS $$
    select e.tenant, e.name, coalesce(c.due_at, e.asked_since), coalesce(coalesce(c.read_until, c.begun_at) + c.every, e.asked_since)
    from shiponce.asked_endpoints() e left join shiponce.reconciliations c on (c.tenant, c.endpoint) = (e.tenant, e.name)
$$;
CREATE FUNCTION shiponce.enqueue(event_type text, dedupe_key text, payload jsonb, ordering_key text DEFAULT NULL::text, tenant text DEFAULT 'default'::text, headers jsonb DEFAULT NULL::jsonb, not_before timestamp with time zone DEFAULT NULL::timestamp with time zone) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
CREATE FUNCTION shiponce.enqueue_many(messages jsonb, tenant text DEFAULT 'default'::text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET work_mem TO '32MB'
    AS $$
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
CREATE FUNCTION shiponce.envelope(tenant text, event_type text, id text, created_at timestamp with time zone, ordering_key text, sequence bigint, payload text) RETURNS text
    LANGUAGE sql STABLE
    AS $_$
    select '{"specversion":"1.0","id":' || to_json($3) || ',"source":"/shiponce/' || $1 || '","type":"' || $2
        || '","subject":' || to_json(substr($3, octet_length($1) + octet_length($2) + 3))
        || to_char($4 at time zone 'UTC', '",\"time\":\""YYYY-MM-DD"T"HH24:MI:SS.MS"Z\","')
        || coalesce('"partitionkey":' || to_json($5) || ',"sequence":"' || lpad($6::text, greatest(10, length($6::text)), '0') || '",', '')
        || '"datacontenttype":"application/json","data":' || $7 || '}'
$_$;
CREATE FUNCTION shiponce.erase_notes(action_ids bigint[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    update shiponce.operator_actions set note = '[erased]' where id = any($1) and note is not null
$_$;
CREATE FUNCTION shiponce.fate_of_capture(tenant text, gateway text, payment_id text, OUT standing text, OUT fate text) RETURNS record
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
declare
    c shiponce.open_captures;
begin
    select * into c from shiponce.open_captures o where (o.payment_id, o.gateway, o.tenant) = ($3, $2, $1);
    if not found then
        c.tenant := $1;
        c.gateway := $2;
        c.payment_id := $3;
        c.may_be_pruned := true;
    end if;
    select s.standing, s.fate into standing, fate from shiponce.standing_of_capture(c) s;
end $_$;
CREATE FUNCTION shiponce.find_backstop_behind() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select null as tenant, 'backstop' as subject, check_at as since,
               'Over 100 captures are overdue for the check of how they ended.' as summary,
               shiponce.command('doctor') as remedy
        from shiponce.open_captures where check_at <= now() order by check_at offset 100 limit 1) finder) finding$$;
CREATE FUNCTION shiponce.find_broker_unreachable() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('A relay cannot publish: %s.', detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('broker_unreachable')) finder) finding$$;
CREATE FUNCTION shiponce.find_cannot_write() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select null as tenant, process_kind as subject, min(since) as since,
               format('A %s cannot write down what it has sent; its log has the error.', process_kind) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('cannot_write') group by process_kind order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_conflict() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select d.tenant, d.gateway || ':' || d.event_id as subject, d.received_at as since, d.receipt_id,
               (select max(l.received_at) from shiponce.webhook_deliveries l
                where l.receipt_id = d.receipt_id and l.outcome || '' = 'conflict' and l.acknowledged_at is null) as news_at,
               format('The event %s came again with another body, which was not applied.', d.event_id) as summary,
               shiponce.show_receipt_command(d.tenant, d.gateway, d.event_id) as remedy
        from shiponce.webhook_deliveries d
        where d.outcome = 'conflict' and d.acknowledged_at is null and not exists (
            select from shiponce.webhook_deliveries e
            where e.receipt_id = d.receipt_id and e.id < d.id and e.outcome || '' = 'conflict' and e.acknowledged_at is null
            offset 0)
        order by d.received_at) finder) finding$$;
CREATE FUNCTION shiponce.find_dead_letter() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, queue || '/' || coalesce(message_id collate "default", id::text) as subject, message_id, queue,
               died_at as since,
               format('The consumer of %s has given up on %s%s.', queue,
                      coalesce('the message ' || message_id, 'a message that is not shiponce''s'),
                      case when redrive_at is not null then ', and no relay has sent it back yet' end) as summary,
               case when message_id is null then shiponce.command('queues discard --unreadable', null, queue)
                    when shiponce.ships_revoked_order(message_id)
                    then shiponce.command('queues discard', null, queue, message_id collate "default")
                    else shiponce.command('queues redrive', null, queue, message_id collate "default") end as remedy
        from shiponce.dead_letters order by id) finder) finding$$;
CREATE FUNCTION shiponce.find_endpoint_gone() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, subject as queue, format('The endpoint of %s answers 410 Gone.', subject) as summary,
               shiponce.command('queues failing', null, subject) as remedy
        from shiponce.reported_troubles('endpoint_gone')) finder) finding$$;
CREATE FUNCTION shiponce.find_gateway_unreadable() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, tenant || '/' || endpoint as subject, coalesce(failing_since, read_until, begun_at) as since,
               format('The gateway of %s/%s cannot be read: %s.', tenant, endpoint, left(last_error, 200)) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reconciliations where last_error is not null and not is_key_refused order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_held_back() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select h.tenant, h.gateway || ':' || h.payment_id as subject, h.found_at as since, h.reference, h.payment_id,
               format('Order %s is unpaid, and the gateway has its payment %s from before shiponce was installed.',
                      h.reference, h.payment_id) as summary,
               shiponce.command('reconcile --include-history --order=' || shiponce.shell_word(h.reference), null,
                                h.tenant || '/' || h.endpoint) as remedy
        from shiponce.held_back_payments h
        where exists (select from shiponce.orders o
                      where o.reference = h.reference and o.tenant = h.tenant and not o.is_shipped
                        and o.status in ('payment_pending', 'authorized', 'partially_paid') offset 0)
          and not exists (select from shiponce.payments p
                          where (p.payment_id, p.gateway, p.tenant) = (h.payment_id, h.gateway, h.tenant)
                            and p.captured_minor is not null offset 0)
        order by h.found_at) finder) finding$$;
CREATE FUNCTION shiponce.find_key_refused() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, tenant || '/' || endpoint as subject, failing_since as since,
               format('The gateway of %s/%s cannot be read: %s.', tenant, endpoint, left(last_error, 200)) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reconciliations where is_key_refused order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_late_messages() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select r.tenant, r.tenant || '.' || r.event_type as subject, first.queued_at as since,
               format('Messages of the type %s wait to be published%s.', r.event_type,
                      ': ' || left(first.last_error, 200)) as summary,
               shiponce.command('outbox list --state pending --type=' || shiponce.shell_word(r.event_type), r.tenant) as remedy
        from (select distinct on (route) * from shiponce.waiting_messages(null, 10001) order by route, queued_at) first,
             lateral (select tenant, event_type from shiponce.messages m where m.id = first.id offset 0) r
        order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_long_transaction() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select null as tenant, pid::text as subject, xact_start as since,
               format('Postgres process %s has had a transaction open for over 15 minutes.', pid) as summary,
               shiponce.command('doctor') as remedy
        from pg_stat_activity
        where datname = current_database() and backend_type = 'client backend' and application_name <> 'pg_dump'
          and xact_start < now() - interval '15 minutes'
        order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_no_broker() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, subject as queue,
               format('The queue %s has no `deliver_to`, and there is no broker to hold it.', subject) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('no_broker')) finder) finding$$;
CREATE FUNCTION shiponce.find_no_certificate() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('At %s, %s.', subject, detail) as summary, shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('no_certificate')) finder) finding$$;
CREATE FUNCTION shiponce.find_no_consumer() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select null as tenant, name as subject, name as queue, unconsumed_since as since,
               format('The queue %s has no consumer; messages waiting: %s.', name, messages) as summary,
               shiponce.command('queues list') as remedy
        from shiponce.listed_queues() where unconsumed_since is not null order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_no_order() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, gateway || ':' || payment_id as subject, since, news_at, payment_id, receipt_id,
               format('Payment %s names no order, and none is linked to it.', payment_id) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.captures_without_order('no_order')) finder) finding$$;
CREATE FUNCTION shiponce.find_not_fetched() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, tenant || '/' || endpoint || ':' || id as subject, since,
               format('The gateway of %s/%s fails for the %s %s: %s.', tenant, endpoint, kind, id, left(error, 200)) as summary,
               shiponce.command('reconcile --since 1h', null, tenant || '/' || endpoint) as remedy
        from shiponce.set_aside_items order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_notify_fails() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('The address in [alerts] notify takes nothing: %s.', detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('notify_fails')) finder) finding$$;
CREATE FUNCTION shiponce.find_process_down() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select null as tenant, needed.kind as subject,
               coalesce((select max(p.seen_at) from shiponce.processes p where p.kind = needed.kind),
                        (select max(installed_on) from shiponce.migrations)) as since,
               format('No %s is running, so %s.', needed.kind, needed.loss) as summary,
               shiponce.command(needed.kind) as remedy
        from (values
            ('receiver', 'webhooks are not being taken', exists (select from shiponce.present_endpoints())),
            ('relay', 'no message is being published', true),
            ('reconciler', 'lost webhooks are not being found', exists (select from shiponce.asked_endpoints())),
            ('deliver', 'messages are not being posted', exists (select from shiponce.posts)
                or exists (select from shiponce.listed_queues() where is_delivered))
        ) needed(kind, loss, is_needed)
        where needed.is_needed and not exists (
            select from shiponce.processes p
            where p.kind = needed.kind and p.seen_at between now() - interval '15 seconds' and now() + interval '1 minute')
        order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_prune_fails() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('Old rows cannot be pruned: %s.', detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('prune_fails')) finder) finding$$;
CREATE FUNCTION shiponce.find_receipt_blocked() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, gateway || ':' || event_id as subject, received_at as since, reference, payment_id, id as receipt_id,
               format('The event %s is stored and not applied: %s.', event_id,
                      case when last_try_failed then left(reason, 200) else 'no receiver has tried it' end) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.webhook_receipts
        where outcome in ('waiting', 'unmatched') and retry_at is not null
          and (last_try_failed or retry_at < now() - interval '1 minute')
        order by received_at) finder) finding$$;
CREATE FUNCTION shiponce.find_receipt_error() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, gateway || ':' || event_id as subject, received_at as since, reference, payment_id, id as receipt_id,
               format('The event %s (%s) could not be applied: %s.', event_id, event_type, left(reason, 200)) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.webhook_receipts where outcome = 'error' order by received_at) finder) finding$$;
CREATE FUNCTION shiponce.find_reconciler_behind() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, tenant || '/' || name as subject, due_at as since,
               format('A pass over %s/%s is overdue, so its lost webhooks are not being found.', tenant, name) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.due_passes()
        where due_at < now() and exists (
            select from shiponce.processes where kind = 'reconciler' and seen_at > now() - interval '45 seconds')
        order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_refused_message() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, dedupe_key as subject, dedupe_key as message_id, queued_at as since,
               format('The broker refuses the message %s: %s.', dedupe_key, left(last_error, 200)) as summary,
               shiponce.command('outbox retry', null, dedupe_key) as remedy
        from shiponce.fulfilment_outbox where state = 'dead' order by queued_at) finder) finding$$;
CREATE FUNCTION shiponce.find_refused_mode() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, tenant || '/' || name as subject, max(m.set_at) as since,
               format('The endpoint %s/%s is set to dedupe and has no old handler, so its file''s mode holds.',
                      tenant, name) as summary,
               shiponce.command('mode unset', null, tenant || '/' || name) as remedy
        from shiponce.mode_overrides m join shiponce.endpoints e using (tenant, name)
        where m.mode = 'dedupe' and not e.has_old_handler group by tenant, name order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_repeated_event() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select r.tenant, r.gateway || ':' || r.event_id as subject, r.received_at as since, r.id as receipt_id,
               format('The event %s has come over five times, and again in the last hour.', r.event_id) as summary,
               shiponce.show_receipt_command(r.tenant, r.gateway, r.event_id) as remedy
        from (select receipt_id, max(received_at) as last_at from (
                  select receipt_id, received_at from shiponce.webhook_deliveries
                  where outcome = 'duplicate' and received_at > now() - interval '1 hour'
                  order by received_at desc limit 5000) recent group by 1) again,
             lateral (select * from shiponce.webhook_receipts r where r.id = again.receipt_id limit 1) r
        where r.received_at < again.last_at - interval '10 minutes'
          and exists (select from shiponce.webhook_deliveries d where d.receipt_id = again.receipt_id offset 5)
        order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_restored() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select null as tenant, 'database' as subject, restored_to as since,
               format('The database is a copy, or has gone back, and knows what happened until about %s UTC.',
                      to_char(restored_to at time zone 'UTC', 'YYYY-MM-DD HH24:MI')) as summary,
               shiponce.command('recover --since ' || to_char(
                   (restored_to - interval '10 minutes') at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')) as remedy
        from shiponce.restored_to() restored_to where restored_to is not null) finder) finding$$;
CREATE FUNCTION shiponce.find_review() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select v.tenant, concat_ws(':', v.reference, v.gateway, v.payment_id, v.reason) as subject, v.raised_at as since,
               (select p.updated_at from shiponce.payments p
                where (p.payment_id, p.gateway, p.tenant) = (v.payment_id, v.gateway, v.tenant)) as news_at,
               v.reference, v.payment_id,
               format('Payment %s of order %s is under review for %s, until `orders accept` or `orders dismiss`.',
                      v.payment_id, v.reference, v.reason) as summary,
               shiponce.command('orders show', v.tenant, v.reference) as remedy
        from shiponce.reviews v where v.resolution is null order by v.raised_at) finder) finding$$;
CREATE FUNCTION shiponce.find_secrets_expiring() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, full_name as subject, last - interval '7 days' as since,
               case when last <= now() then last end as news_at,
               format('The last secret of %s %s at %s UTC.', full_name, case when last > now() then 'expires' else 'expired' end,
                      to_char(last at time zone 'UTC', 'YYYY-MM-DD HH24:MI')) as summary,
               shiponce.command('endpoints show', null, full_name) as remedy
        from (select tenant, tenant || '/' || name as full_name, max(coalesce(expires_at, 'infinity')) as last
              from shiponce.endpoint_secrets group by tenant, name) secrets
        where last < now() + interval '7 days' and full_name in (select * from shiponce.present_endpoints())
        order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_settings_refused() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('A %s cannot use the changed settings: %s.', process_kind, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('settings_refused')) finder) finding$$;
CREATE FUNCTION shiponce.find_signatures_fail() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select e.tenant, r.full_name as subject, coalesce(e.last_webhook_at, r.first_seen_at) as since,
               r.last_signed_at as news_at,
               format('Signed webhooks to %s fail verification; the last cause was %s.', r.full_name, r.last_cause) as summary,
               shiponce.command('endpoints show', null, r.full_name) as remedy
        from (select key as full_name, sum(signed_count) as signed_count, max(last_signed_at) as last_signed_at,
                     (array_agg(last_cause order by last_at desc))[1] as last_cause, min(p.started_at) as first_seen_at
              from shiponce.processes p, jsonb_each(p.refusals), jsonb_to_record(value) r(
                  last_at timestamptz, last_cause text, signed_count bigint, last_signed_at timestamptz)
              where last_signed_at > now() - interval '1 day' group by key) r
        join shiponce.endpoints e on e.tenant = split_part(r.full_name, '/', 1) and e.name = split_part(r.full_name, '/', 2)
        where r.signed_count > 1 and r.last_signed_at > coalesce(e.last_webhook_at, '-infinity')
        order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_subscription_overdue() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, gateway || ':' || subscription_id as subject, news_due_at + interval '3 days' as since, reference,
               format('Subscription %s of order %s still gives access, and its period ended on %s.', subscription_id, reference,
                      to_char(news_due_at at time zone 'UTC', 'YYYY-MM-DD')) as summary,
               shiponce.command('orders show', tenant, reference) as remedy
        from shiponce.plans where news_due_at < now() - interval '3 days' order by news_due_at) finder) finding$$;
CREATE FUNCTION shiponce.find_subscription_unclear() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select p.tenant, p.gateway || ':' || p.subscription_id as subject, p.unclear_since as since, p.reference,
               format(case when p.entitlement is null then 'Subscription %s of order %s has invoices, and its state is not known.'
                           else 'Subscription %s of order %s changed twice in one second, and its state is in doubt.' end,
                      p.subscription_id, p.reference) as summary,
               shiponce.command('orders show', p.tenant, p.reference) as remedy
        from shiponce.plans p
        where p.unclear_since is not null and case
            when p.entitlement is null then p.unclear_since < now() - interval '1 day' and not exists (
                select from shiponce.gateway_subscriptions s
                where (s.id, s.gateway, s.tenant) = (p.subscription_id, p.gateway, p.tenant) offset 0)
            else p.unclear_since < now() - interval '5 minutes' or (p.tenant, p.gateway) not in (
                select tenant, gateway from shiponce.endpoints where settings ? 'api' and gateway is not null) end
        order by p.unclear_since) finder) finding$$;
CREATE FUNCTION shiponce.find_subscription_without_order() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select s.tenant, s.gateway || ':' || s.id as subject, s.first_heard_at as since,
               case when s.claimed_reference is null then format('Subscription %s names no order, and none is linked to it.', s.id)
                    else format('Subscription %s names the order %s, which is not registered.', s.id, s.claimed_reference)
               end as summary,
               shiponce.command('receipts list --payment=' || shiponce.shell_word(s.id), s.tenant) as remedy
        from shiponce.gateway_subscriptions s
        where s.reference is null and s.gives_access and (s.claimed_reference is not null or (s.tenant, s.gateway) not in (
            select tenant, gateway from shiponce.endpoints where is_shared_account and gateway is not null))
        order by s.first_heard_at) finder) finding$$;
CREATE FUNCTION shiponce.find_task_fails() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('A %s cannot %s: %s.', process_kind, subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('task_fails')) finder) finding$$;
CREATE FUNCTION shiponce.find_unaccepted_order() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, reference as subject, reference, dedupe_key as message_id, created_at as since,
               format('Order %s is paid, and waits for the old handler, `orders take-over` or `orders leave`.',
                      reference) as summary,
               shiponce.command('orders show', tenant, reference) as remedy
        from shiponce.fulfilment_outbox,
             lateral (select substr(ordering_key, length('order:') + 1) collate "default" as reference) key
        where state = 'suppressed' and settled_type = 'order.paid' and accepted_at is null
          and shiponce.is_unaccepted(state, event_type, accepted_at, ordering_key, tenant)
        order by id) finder) finding$$;
CREATE FUNCTION shiponce.find_unaccounted() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select c.tenant, c.gateway || ':' || c.payment_id as subject, c.since, c.payment_id, p.reference,
               p.updated_at as news_at,
               format('Payment %s was captured, and shiponce cannot show how it ended.', c.payment_id) as summary,
               case when p.reference is not null then shiponce.command('orders show', c.tenant, p.reference)
                    else shiponce.command('receipts list --payment=' || shiponce.shell_word(c.payment_id), c.tenant)
               end as remedy
        from shiponce.unaccounted_captures() c left join lateral (
            select * from shiponce.payments p
            where (p.payment_id, p.gateway, p.tenant) = (c.payment_id, c.gateway, c.tenant) limit 1) p on true) finder) finding$$;
CREATE FUNCTION shiponce.find_unacknowledged() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select w.tenant, w.queue || '/' || w.message_id as subject, w.message_id, w.queue, w.due_at as since,
               format('The queue %s has not acknowledged the message %s in time.', w.queue, w.message_id) as summary,
               case when shiponce.ships_revoked_order(w.message_id)
                    then shiponce.command('queues discard', null, w.queue, w.message_id collate "default")
                    else shiponce.command('outbox resend --unacknowledged', null, w.message_id) end as remedy
        from shiponce.watches w
        where w.due_at < now()
          and not exists (select from shiponce.acknowledgements a where a.message_id = w.message_id and a.queue = w.queue offset 0)
          and not exists (select from shiponce.dead_letters d where d.message_id = w.message_id and d.queue || '' = w.queue offset 0)
          and not exists (select from shiponce.posts p where p.message_id = w.message_id and p.queue = w.queue offset 0)
        order by w.due_at) finder) finding$$;
CREATE FUNCTION shiponce.find_uncounted() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (select null as tenant, null as subject, now() as since, null as summary, null as remedy where false) finder) finding$$;
CREATE FUNCTION shiponce.find_undelivered() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select p.tenant, p.queue || '/' || p.message_id as subject, p.message_id, p.queue, p.taken_at as since,
               format('The message %s has not been delivered from %s%s.', p.message_id, p.queue,
                      '; the last answer was ' || p.last_answer) as summary,
               shiponce.command('queues failing', null, p.queue) as remedy
        from shiponce.posts p
        where not p.is_given_up
           or not exists (select from shiponce.dead_letters d where d.message_id = p.message_id and d.queue || '' = p.queue offset 0)
        order by p.id) finder) finding$$;
CREATE FUNCTION shiponce.find_unjudged_order() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, reference as subject, reference, min(changed_at) as since,
               format('Order %s was changed, and its messages are not written: %s.', reference,
                      coalesce(left(max(last_error), 200), 'no receiver has tried')) as summary,
               shiponce.command('orders judge', tenant, reference) as remedy
        from (select * from shiponce.orders_to_judge where shiponce.is_overdue(failures, due_at) limit 20000) overdue
        group by tenant, reference order by since) finder) finding$$;
CREATE FUNCTION shiponce.find_unknown_order() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, gateway || ':' || payment_id as subject, since, news_at, payment_id, receipt_id,
               format('Payment %s names the order %s, which is not registered.', payment_id,
                      coalesce(claimed_reference, 'in its receipt')) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.captures_without_order('unknown_order')) finder) finding$$;
CREATE FUNCTION shiponce.find_unmatched_event() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select r.tenant, r.gateway || ':' || r.event_id as subject, r.received_at as since, r.payment_id, r.id as receipt_id,
               format('The event %s (%s) is about a payment that has no order.', r.event_id, r.event_type) as summary,
               shiponce.show_receipt_command(r.tenant, r.gateway, r.event_id) as remedy
        from shiponce.webhook_receipts r
        where r.outcome in ('waiting', 'unmatched') and r.fact not in ('pending', 'failed', 'cancelled')
          and (r.payment_id is null or r.fact <> 'captured') and not starts_with(r.fact, 'subscription ') and not r.last_try_failed
          and not exists (
              select from shiponce.payments p
              where (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant)
                and (p.captured_minor is not null or p.details ? 'is_mandate' or r.fact = 'authorized' and p.status = 'cancelled'
                     or shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)) offset 0)
        order by r.received_at) finder) finding$$;
CREATE FUNCTION shiponce.find_unrouted() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, dedupe_key as subject, dedupe_key as message_id, created_at as since,
               substr(ordering_key, length('order:') + 1) collate "default" as reference,
               format('No queue is bound for %s.%s, so nobody has heard of %s.', tenant, event_type, dedupe_key) as summary,
               shiponce.command('outbox resend', null, dedupe_key) as remedy
        from shiponce.fulfilment_outbox
        where state = 'unrouted' and shiponce.changes_access(settled_type) and erased_at is null order by id) finder) finding$$;
CREATE FUNCTION shiponce.find_unshipped_parts() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select o.tenant, o.reference as subject, o.reference, o.unshipped_parts_since as since,
               (select max(p.updated_at) from shiponce.payments p
                where p.reference = o.reference and p.tenant = o.tenant) as news_at,
               format('Order %s has had part of its money for over 30 days, and has not shipped.', o.reference) as summary,
               shiponce.command('orders show', o.tenant, o.reference) as remedy
        from shiponce.orders o where o.unshipped_parts_since < now() - interval '30 days'
        order by o.unshipped_parts_since) finder) finding$$;
CREATE FUNCTION shiponce.find_unusable_endpoint() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('A %s cannot use the endpoint %s: %s.', process_kind, subject, detail) as summary,
               shiponce.command('endpoints show', null, subject) as remedy
        from shiponce.reported_troubles('unusable_endpoint')) finder) finding$$;
CREATE FUNCTION shiponce.find_unusable_queue() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, subject as queue, format('The queue %s cannot be used: %s.', subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('unusable_queue')) finder) finding$$;
CREATE FUNCTION shiponce.find_webhooks_refused() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('Verified webhooks to %s get 503: %s.', subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('webhooks_refused')) finder) finding$$;
CREATE FUNCTION shiponce.find_wrong_destination() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('A relay for %s publishes nothing, because %s.', subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('wrong_destination')) finder) finding$$;
CREATE FUNCTION shiponce.find_wrong_path() RETURNS SETOF shiponce.finding
    LANGUAGE sql STABLE
    AS $$select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (
        select tenant, subject, since, format('Signed webhooks go to %s, which has no endpoint.', detail) as summary,
               shiponce.command('endpoints list') as remedy
        from shiponce.reported_troubles('wrong_path')) finder) finding$$;
CREATE TABLE shiponce.problem_kinds (
    kind text NOT NULL,
    severity text NOT NULL,
    title text NOT NULL,
    advice text NOT NULL,
    grace interval NOT NULL,
    covers_by text[] NOT NULL,
    is_shared boolean NOT NULL,
    CONSTRAINT problem_kinds_severity_check CHECK ((severity = ANY (ARRAY['urgent'::text, 'routine'::text])))
);
CREATE FUNCTION shiponce.findings_sql(k shiponce.problem_kinds) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
    select format('from shiponce.%I() f where %s', 'find_' || k.kind,
        case when k.is_shared then 'true' else '($1 is null or f.tenant = $1)' end)
$_$;
CREATE FUNCTION shiponce.fingerprint() RETURNS jsonb
    LANGUAGE plpgsql STABLE
    AS $$
declare
    ids jsonb := jsonb_build_object(
        'version', current_setting('server_version_num')::integer / 10000,
        'table', 'shiponce.installation'::regclass::oid,
        'database', (select oid from pg_database where datname = current_database()));
begin
    return ids || jsonb_build_object(
        'server', (select system_identifier from pg_control_system()),
        'timeline', left(pg_walfile_name(pg_current_wal_lsn()), 8));
exception when others then
    -- A standby, and some hosted servers, do not tell these two.
    return ids;
end $$;
CREATE FUNCTION shiponce.finish_recovery(since timestamp with time zone) RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
begin
    since := least(since, (select resend_from from shiponce.installation));
    update shiponce.queues
    set version = version + 1, refill_after = least(refill_after, since), refill_after_id = 0, refill_until = null
    where name in (select name from shiponce.listed_queues());
    update shiponce.installation set restored_to = null, resend_from = null;
    return since;
end $$;
CREATE FUNCTION shiponce.finish_redrives(sent bigint[], unsent bigint[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
    select pg_advisory_xact_lock_shared(hashtext('shiponce.batches'));
    select pg_advisory_xact_lock_shared(hashtext('shiponce.marks'));
    with gone as (
        delete from shiponce.dead_letters d where id = any($1) and not exists (
            select from shiponce.queues q
            where q.name = d.queue and q.refill_until between d.redrive_at - interval '1 minute' and clock_timestamp())
        returning message_id)
    update shiponce.settled_messages set published_at = clock_timestamp()
    where id = any(array(select id from shiponce.messages where dedupe_key = any(array(select message_id from gone))))
      and state = 'published';
    update shiponce.dead_letters set redrive_at = now() where id = any($1 || $2);
$_$;
CREATE TABLE shiponce.unsent_messages (
    id bigint NOT NULL,
    route bigint NOT NULL,
    place bigint,
    queued_at timestamp with time zone NOT NULL,
    sequence bigint,
    bytes integer NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    tenant text NOT NULL,
    ordering_key text COLLATE pg_catalog."C",
    last_error text,
    published_at timestamp with time zone
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='50000', vacuum_index_cleanup='on', vacuum_truncate='false');
CREATE FUNCTION shiponce.first_in_line(first_place bigint, last_place bigint) RETURNS SETOF shiponce.unsent_messages
    LANGUAGE sql STABLE
    AS $_$
    with recursive firsts as (
        (select * from shiponce.unsent_messages where place between $1 and $2 order by place, id limit 1)
        union all
        select later.* from firsts f, lateral (
            select * from shiponce.unsent_messages u where u.place > f.place and u.place <= $2 order by place, id limit 1) later)
    select * from firsts
$_$;
CREATE FUNCTION shiponce.functions_revision() RETURNS integer
    LANGUAGE plpgsql
    AS $$
begin
    raise exception 'the schema is newer than this program: upgrade shiponce';
end $$;
CREATE PROCEDURE shiponce.grant_consumer(IN role_name text)
    LANGUAGE plpgsql
    AS $$
begin
    call shiponce.grant_to(role_name,
        'execute on function shiponce.acknowledge, shiponce.refuse',
        'select (dedupe_key) on shiponce.messages',
        'select (queue, message_id, is_http_answer), insert (queue, message_id, actor) on shiponce.acknowledgements');
end $$;
CREATE PROCEDURE shiponce.grant_publisher(IN role_name text)
    LANGUAGE plpgsql
    AS $$
begin
    call shiponce.grant_to(role_name, 'execute on function shiponce.enqueue, shiponce.enqueue_many,
        shiponce.publish(text, text, text, text, jsonb, text, timestamptz, text),
        shiponce.publish(text, text, bytea, text, jsonb, text, timestamptz, text)');
end $$;
CREATE PROCEDURE shiponce.grant_relay(IN role_name text)
    LANGUAGE plpgsql
    AS $$
begin
    call shiponce.grant_to(role_name,
        'select on shiponce.migrations, shiponce.fulfilment_outbox',
        'execute on function shiponce.require_schema, shiponce.note_process, shiponce.mend_future_times,
            shiponce.peek_outbox, shiponce.claim_messages, shiponce.mark_published, shiponce.settle_messages,
            shiponce.set_messages_aside, shiponce.release_due_messages, shiponce.release_held_messages,
            shiponce.read_destination, shiponce.claim_destination,
            shiponce.confirm_destination, shiponce.change_destination, shiponce.note_epoch_missing,
            shiponce.note_queue_settings, shiponce.note_queue_contents, shiponce.note_queue_missing,
            shiponce.refill_queue, shiponce.requeue_missed_by_refill, shiponce.advance_watches,
            shiponce.post_messages, shiponce.keep_post,
            shiponce.keep_dead_letter, shiponce.lease_redrives, shiponce.finish_redrives',
        -- The rest is for the gauges on /metrics, and for telling of problems. No body is among them.
        'execute on function shiponce.count_backlog, shiponce.count_problems, shiponce.count_queues,
            shiponce.lease_notifier, shiponce.name_problems');
end $$;
CREATE PROCEDURE shiponce.grant_service(IN role_name text)
    LANGUAGE plpgsql
    AS $$
begin
    call shiponce.grant_to(role_name,
        'select, insert, update, delete on all tables in schema shiponce',
        'execute on all functions in schema shiponce');
    execute format('revoke insert, update, delete on shiponce.migrations from %I', role_name);
    execute format('revoke insert, update, delete on shiponce.problem_kinds from %I', role_name);
    execute format('revoke update, delete on shiponce.operator_actions from %I', role_name);
    -- These are what stop a replayed event from shipping again.
    execute format('revoke delete on shiponce.orders, shiponce.payments, shiponce.refunds, shiponce.announcements,
        shiponce.gateway_subscriptions, shiponce.plans, shiponce.returns,
                    shiponce.ordering_keys, shiponce.sequence_counters, shiponce.retired_keys from %I', role_name);
end $$;
CREATE PROCEDURE shiponce.grant_shop(IN role_name text)
    LANGUAGE plpgsql
    AS $$
begin
    call shiponce.grant_publisher(role_name);
    call shiponce.grant_to(role_name,
        'execute on function shiponce.register_order, shiponce.amend_order, shiponce.link_order, shiponce.cancel_order,
            shiponce.allow_parts, shiponce.record_payment, shiponce.mark_paid, shiponce.import_order,
            shiponce.revoke_order',
        -- What those call in turn.
        'execute on function shiponce.refuse, shiponce.refuse_unknown_order, shiponce.read_order, shiponce.lock_order,
            shiponce.checked_name, shiponce.checked_key, shiponce.checked_amount, shiponce.checked_currency,
            shiponce.checked_json, shiponce.checked_note, shiponce.check_payment_id, shiponce.check_payment_is_free,
            shiponce.lead_of_reference, shiponce.lead_of_gateway_ref, shiponce.is_revoked, shiponce.audit',
        'select on shiponce.orders, shiponce.payments, shiponce.refunds, shiponce.links, shiponce.payment_aliases,
            shiponce.fulfilment_outbox, shiponce.subscriptions, shiponce.ledger, shiponce.returns',
        'insert on shiponce.orders, shiponce.payments, shiponce.returns, shiponce.links, shiponce.wakeups, shiponce.orders_to_judge',
        'update on shiponce.orders, shiponce.payments, shiponce.refunds',
        -- For record_payment, which leaves a receipt and recognises a repeat.
        'select (tenant, gateway, event_id, body_sha256) on shiponce.webhook_receipts',
        'insert (tenant, gateway, event_id, event_type, reference, payment_id, fact, outcome, reason, source, endpoint,
            mode, body, body_sha256, retry_at) on shiponce.webhook_receipts');
end $$;
CREATE PROCEDURE shiponce.grant_to(IN role_name text, VARIADIC privileges text[])
    LANGUAGE plpgsql
    AS $$
declare
    privilege text;
begin
    execute format('grant usage on schema shiponce to %I', role_name);
    foreach privilege in array privileges loop
        execute format('grant %s to %I', privilege, role_name);
    end loop;
end $$;
CREATE FUNCTION shiponce.has_left(queue text, message_id text) RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return shiponce.is_finished($1, $2)
        or exists (select from shiponce.posts p where p.message_id = $2 collate "C" and p.queue = $1)
        or exists (select from shiponce.dead_letters d where d.message_id = $2 collate "C" and d.queue || '' = $1)
        or exists (select from shiponce.operator_actions a
                   where a.target = $2 collate "default" and a.action = 'queues.discard'
                     and starts_with(a.note || ':', $1 || ':'));
end $_$;
CREATE FUNCTION shiponce.has_open_work(reference text, tenant text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (select from shiponce.reviews v where v.reference = $1 and v.tenant = $2 and v.resolution is null)
        or exists (select from shiponce.payments p join shiponce.open_captures c using (payment_id, gateway, tenant)
                   where p.reference = $1 and p.tenant = $2 and c.is_unaccounted)
        or exists (select from shiponce.orders_to_judge j where j.reference = $1 and j.tenant = $2)
        or exists (select from shiponce.fulfilment_outbox m
                   where m.dedupe_key = ($2 || ':order.paid:' || $1) collate "C"
                     and shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant));
end $_$;
CREATE TABLE shiponce.queues (
    name text NOT NULL,
    listed_at timestamp with time zone DEFAULT now() NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    refill_after timestamp with time zone,
    refill_after_id bigint DEFAULT 0 NOT NULL,
    refill_until timestamp with time zone,
    messages bigint DEFAULT 0 NOT NULL,
    consumers bigint DEFAULT 0 NOT NULL,
    dead_letters bigint DEFAULT 0 NOT NULL,
    counted_at timestamp with time zone DEFAULT now() NOT NULL,
    key_regex text,
    acknowledge_within interval,
    watches_all_types boolean DEFAULT false NOT NULL,
    is_delivered boolean DEFAULT false NOT NULL,
    watched_until timestamp with time zone DEFAULT now() NOT NULL,
    watched_until_id bigint DEFAULT 0 NOT NULL,
    held_since timestamp with time zone,
    emptied_at timestamp with time zone,
    unconsumed_since timestamp with time zone,
    bound_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE FUNCTION shiponce.has_watched_types(q shiponce.queues) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    select q.acknowledge_within is not null
       and (q.watches_all_types or exists (select from shiponce.acknowledged_types t where t.queue = q.name))
$$;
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
            is_revoked = case when o.is_shipped then o.is_revoked end,
            withheld = case when o.is_shipped then o.withheld end,
            shipped_by = case when o.is_shipped then o.shipped_by else label end,
            covered_by = array_remove(o.covered_by, label) || label
        where o.reference = reference and o.tenant = tenant
        returning o.status into status;
    end if;
    update shiponce.payments p
    set reference = reference, match_rank = null, status = 'captured', handled_by = 'shiponce', updated_at = now(),
        captured_minor = coalesce(p.captured_minor, amount_minor), currency = coalesce(p.currency, currency),
        figures = jsonb_build_array(jsonb_build_object('currency', currency, 'minor', amount_minor)),
        captured_at = coalesce(p.captured_at, paid_at),
        -- Gateways give a refund's time in whole seconds.
        imported_at = date_trunc('second', now()), imported_refunded_minor = refunded_minor
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant;
    -- The refunds that are known only as this total. `domain/src/returns.rs` keeps the row true from here on.
    if refunded_minor > 0 then
        insert into shiponce.returns (tenant, gateway, payment_id, kind, id, at, amount_minor, currency)
        select tenant, gateway, payment_id, 'refund', payment_id, paid_at,
               greatest(refunded_minor - coalesce(sum(r.amount_minor), 0), 0), coalesce(payment.currency, currency)
        from shiponce.returns r where (r.payment_id, r.gateway, r.tenant, r.kind) = (payment_id, gateway, tenant, 'refund')
        on conflict do nothing;
    end if;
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
CREATE FUNCTION shiponce.installed_revision() RETURNS integer
    LANGUAGE sql STABLE
    AS $$select 3$$;
CREATE FUNCTION shiponce.is_awaited(message_id text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (select from shiponce.posts p where p.message_id = $1 collate "C")
        or exists (select from shiponce.dead_letters d where d.message_id = $1 collate "C")
        or exists (select from shiponce.watches w
                   where w.message_id = $1 collate "C" and not shiponce.is_finished(w.queue, w.message_id))
        or shiponce.is_within_deadline($1);
end $_$;
CREATE FUNCTION shiponce.is_blocked(route bigint, met_place bigint) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$
begin
    return shiponce.parked_place($1) <> $2 and (
        select u.last_error from shiponce.unsent_messages u
        where u.place = shiponce.parked_place($1) order by u.place, u.id limit 1) is not null;
end $_$;
CREATE TABLE shiponce.installation (
    is_only boolean DEFAULT true NOT NULL,
    fingerprint jsonb NOT NULL,
    is_synchronous boolean NOT NULL,
    restored_to timestamp with time zone,
    noticed_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    resend_from timestamp with time zone,
    sequence_floor bigint DEFAULT 0 NOT NULL,
    CONSTRAINT installation_is_only_check CHECK (is_only)
);
CREATE FUNCTION shiponce.is_copy(i shiponce.installation) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    select case
        when i.fingerprint @> present then false
        -- pg_upgrade keeps a table's id.
        when i.fingerprint -> 'version' <> present -> 'version' then i.fingerprint -> 'table' <> present -> 'table'
        -- A synchronous standby that has just taken over has every commit.
        when i.fingerprint @> (present - 'timeline')
            then not (i.is_synchronous and shiponce.last_heartbeat() > now() - interval '5 minutes')
        else true end
    from shiponce.fingerprint() present
$$;
CREATE FUNCTION shiponce.is_finished(queue text, message_id text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (select from shiponce.acknowledgements a where a.message_id = $2 collate "C" and a.queue = $1);
end $_$;
CREATE FUNCTION shiponce.is_listed_sql(k shiponce.problem_kinds) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    select format(
        '(f.since <= now() - %L::interval or f.since > now() + interval ''1 minute'')', k.grace)
        || case when exists (select from shiponce.problem_dismissals d where d.kind = k.kind) then format(
        ' and f.news_at is distinct from (select d.news_at from shiponce.problem_dismissals d
              where d.kind = %L and d.subject = f.subject and d.tenant = coalesce(f.tenant, ''''))', k.kind) else '' end
$$;
CREATE FUNCTION shiponce.is_open_order(reference text, tenant text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (
        select from shiponce.orders o where o.reference = $1 and o.tenant = $2
          and (o.status in ('payment_pending', 'authorized', 'partially_paid') or shiponce.has_open_work($1, $2)
               or exists (select from shiponce.subscriptions s where s.reference = $1 and s.tenant = $2 and s.state <> 'ended')));
end $_$;
CREATE FUNCTION shiponce.is_overdue(tries integer, due_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$ select $1 > 0 or $2 < now() - interval '1 minute' $_$;
CREATE FUNCTION shiponce.is_owed_as_refill(published_at timestamp with time zone) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET jit TO 'off'
    AS $_$
begin
    return exists (
        select from shiponce.queues q
        where $1 >= q.refill_after and $1 <= coalesce(q.refill_until, q.listed_at));
end $_$;
CREATE FUNCTION shiponce.is_plain_element(element jsonb, tenant text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select case when jsonb_typeof($1) = 'object' then
        $1 - '{event_type, dedupe_key, payload, ordering_key}'::text[] = '{}'
        and jsonb_typeof($1 -> 'event_type') = 'string' and jsonb_typeof($1 -> 'dedupe_key') = 'string'
        and (jsonb_typeof($1 -> 'ordering_key') in ('string', 'null')) is not false
        and octet_length(shiponce.plain_payload(
                $2, $1 ->> 'event_type', $1 ->> 'dedupe_key', $1 ->> 'ordering_key', nullif($1 -> 'payload', 'null'))) <= 262144 end
$_$;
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
    is_revoked boolean,
    is_revoked_by_hand boolean DEFAULT false NOT NULL,
    withheld text[],
    CONSTRAINT orders_amount_minor_check CHECK ((amount_minor >= 0)),
    CONSTRAINT orders_handled_by_check CHECK ((handled_by = ANY (ARRAY['legacy'::text, 'shiponce'::text])))
)
WITH (fillfactor='80');
CREATE FUNCTION shiponce.is_revoked(o shiponce.orders) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    select coalesce(o.is_revoked, o.is_shipped and (
        o.status in ('refunded', 'cancelled')
        or o.status in ('payment_pending', 'authorized') and not o.allows_parts
        or o.tenant || ':order.paid:' || o.reference = any(o.announced) and exists (
            select from unnest(o.announced) id where starts_with(id, o.tenant || ':order.refunded:'))))
$$;
CREATE FUNCTION shiponce.is_shops_own(event_type text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $_$
    select $1 !~ '^(order|payment|refund|dispute|gateway)\.'
$_$;
CREATE FUNCTION shiponce.is_someone_elses(tenant text, endpoint text, gateway text, payment_id text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select exists (select from shiponce.endpoints e
                   where e.tenant = $1 and e.name = $2 and e.gateway = $3 and e.is_shared_account)
       and (exists (select from shiponce.payments p
                    where p.payment_id = $4 and p.gateway = $3 and p.tenant = $1
                      and p.reference is null and p.claimed_reference is null and p.details is not null)
            or exists (select from shiponce.gateway_subscriptions s
                       where s.id = $4 and s.gateway = $3 and s.tenant = $1
                         and s.reference is null and s.claimed_reference is null))
$_$;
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
    import_history jsonb,
    match_rank text,
    claimed_reference text,
    claim_rank text,
    invoice_id text,
    is_stand_in boolean DEFAULT false NOT NULL,
    is_renewal boolean DEFAULT false NOT NULL,
    details jsonb,
    may_have_refunds boolean DEFAULT false NOT NULL,
    captured_at timestamp with time zone
);
CREATE FUNCTION shiponce.is_taken_back(p shiponce.payments, refund_states text[]) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return p.captured_minor <= (
            select coalesce(sum(r.amount_minor), 0) from shiponce.refunds r
            where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)
              and r.status = any(refund_states) and coalesce(r.currency, p.currency) = p.currency)
        or p.disputes @> '[{"result": "lost"}]' and not p.disputes @> '[{"result": "won"}]' and p.captured_minor <= (
            select sum(coalesce(d.amount_minor, p.captured_minor))
            from jsonb_to_recordset(p.disputes) d(result text, amount_minor bigint) where d.result = 'lost');
end $$;
CREATE FUNCTION shiponce.is_unaccepted(state text, event_type text, accepted_at timestamp with time zone, ordering_key text, tenant text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select case when $1 = 'suppressed' and $2 = 'order.paid' and $3 is null then exists (
        select from shiponce.orders o
        where o.reference = substr($4, length('order:') + 1) collate "default" and o.tenant = $5
          and o.handled_by = 'legacy' and not shiponce.is_revoked(o)
          and shiponce.old_handlers_word(o.reference, o.tenant) is null) else false end
$_$;
CREATE FUNCTION shiponce.is_watched(q shiponce.queues, tenant text, event_type text, published_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select q.acknowledge_within is not null and shiponce.takes(q, $2, $3) and (q.watches_all_types or exists (
        select from shiponce.acknowledged_types t where t.queue = q.name and t.event_type = $3 and t.since <= $4))
$_$;
CREATE FUNCTION shiponce.is_within_deadline(message_id text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return exists (
            select from shiponce.fulfilment_outbox m, shiponce.listed_queues() q
            where m.dedupe_key = $1 collate "C" and m.state = 'published' and m.published_at >= q.watched_until
              and (m.published_at, m.id) > (q.watched_until, q.watched_until_id)
              and shiponce.is_watched(q, m.tenant, m.event_type, m.published_at) and not shiponce.has_left(q.name, $1))
        or exists (select from shiponce.watches w
                   where w.message_id = $1 collate "C" and w.due_at + interval '0' >= now()
                     and not shiponce.is_finished(w.queue, $1));
end $_$;
CREATE FUNCTION shiponce.keep_dead_letter(queue text, message_id text, tenant text, reason text, properties text, body bytea) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    insert into shiponce.dead_letters (queue, message_id, tenant, reason, properties, body) values ($1, $2, $3, $4, $5, $6)
    on conflict do nothing
$_$;
CREATE FUNCTION shiponce.keep_post(queue text, message_id text, tenant text, ordering_key text, sequence bigint, traceparent text, body bytea) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
    select shiponce.add_posts(array[shiponce.new_post($1, $2, $3, $4, $5, $6, $7)])
    where not shiponce.has_left($1, $2) and not exists (
        select from shiponce.fulfilment_outbox where dedupe_key = $2 collate "C" and state = 'pending')
$_$;
CREATE FUNCTION shiponce.keep_watching(q shiponce.queues) RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
begin
    if shiponce.has_watched_types(q) then
        perform shiponce.watch_until(q, now(), 100000);
    end if;
    return now();
end $$;
CREATE FUNCTION shiponce.key_hash(tenant text, ordering_key text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $_$
    select hashtextextended($2, hashtext($1))
$_$;
CREATE FUNCTION shiponce.last_heartbeat() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
    select coalesce(max(seen_at), (select max(installed_on) from shiponce.migrations)) from shiponce.processes
$$;
CREATE FUNCTION shiponce.lead_of_gateway_ref(tenant text, gateway text, gateway_ref text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ select tenant || ':' || gateway || ':' || gateway_ref $$;
CREATE FUNCTION shiponce.lead_of_reference(tenant text, reference text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$ select tenant || '::' || reference $$;
CREATE FUNCTION shiponce.lease_notifier(channel text, process_id text, seconds double precision, told jsonb) RETURNS jsonb
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    insert into shiponce.notifiers as n (channel, process_id, expires_at) values ($1, $2, now() + make_interval(secs => $3))
    on conflict (channel) do update set process_id = $2, expires_at = excluded.expires_at, told = coalesce($4, n.told)
    where n.process_id = $2 or n.expires_at < now() and $4 is null
    returning told
$_$;
CREATE FUNCTION shiponce.lease_redrives(queue text, max_rows bigint) RETURNS TABLE(id bigint, properties text, body bytea)
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
    with taken as materialized (
        select d.id, coalesce(shiponce.ships_revoked_order(d.message_id), false) as is_revoked from shiponce.dead_letters d
        where d.queue = $1 and d.redrive_at <= now() order by d.id limit $2 for update skip locked
    ), dropped as (
        delete from shiponce.dead_letters d where d.id = any(array(select id from taken where is_revoked))
    ), leased as (
        update shiponce.dead_letters d set redrive_at = now() + interval '1 minute'
        where d.id = any(array(select id from taken where not is_revoked)) returning d.id, d.properties, d.body
    )
    select * from leased order by id
$_$;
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
CREATE FUNCTION shiponce.list_problems(only_tenant text, only_kind text, only_subject text, max_each bigint) RETURNS TABLE(kind text, severity text, tenant text, subject text, since timestamp with time zone, summary text, remedy text, news_at timestamp with time zone, reference text, payment_id text, message_id text, receipt_id bigint, queue text)
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '250ms'
    AS $_$
declare
    k shiponce.problem_kinds;
begin
    for k in select * from shiponce.problem_kinds p
             where only_kind is null or only_kind in (p.kind, 'uncounted') order by p.kind loop
        begin
            return query execute format('select %L::text, %L::text, f.* %s and ($2 is null or f.subject = $2) and %s limit $3',
                k.kind, k.severity, shiponce.findings_sql(k), shiponce.is_listed_sql(k))
                using only_tenant, only_subject, case when only_kind = 'uncounted' then 0 else max_each end;
        exception when others then
            return query select 'uncounted', 'urgent', null, k.kind, now(),
                format('Problems of the kind %s could not be looked for: %s.', k.kind, sqlerrm),
                shiponce.command('doctor'), now(), null, null, null, null::bigint, null;
        end;
    end loop;
end $_$;
CREATE FUNCTION shiponce.listed_queues() RETURNS SETOF shiponce.queues
    LANGUAGE sql STABLE
    AS $$
    select * from shiponce.queues
    where listed_at > (select max(listed_at) - interval '1 minute' from shiponce.queues)
      and listed_at > coalesce((select confirmed_at - interval '1 minute' from shiponce.destination), '-infinity')
$$;
CREATE FUNCTION shiponce.load_payments(wanted jsonb, locks_payments boolean, locks_orders boolean, max_bytes integer) RETURNS json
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
    subscriptions shiponce.gateway_subscriptions[] := '{}';
    taken    json[] := '{}';
    purchase record;
    invoice  record;
    own_keys text[];
    has_many boolean;
    result   json;
begin
    own_keys := array(
        select concat_ws(':', tenant, gateway, id)
        from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text));
    if locks_payments then
        -- A payment that is not there yet has no row to lock, so its id is locked too. Whoever inserts
        -- it without that lock, such as an import, makes `save_payments` fail and this be done again.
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
    -- So may the other reports of an invoice.
    for invoice in
        select * from jsonb_to_recordset(wanted -> 'invoices') w(tenant text, gateway text, id text)
        union
        select p.tenant, p.gateway, p.invoice_id from unnest(payments) p where p.invoice_id is not null
    loop
        payments := payments || array(
            select p from shiponce.payments p
            where p.invoice_id = invoice.id and p.reference || '' is null
              and p.gateway || '' = invoice.gateway and p.tenant || '' = invoice.tenant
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
    if locks_payments and wanted @? '$.subscriptions[0]' then
        perform pg_advisory_xact_lock(hashtextextended(concat_ws(':', 'shiponce.subscriptions', tenant, gateway, id), 0))
        from jsonb_to_recordset(wanted -> 'subscriptions') w(tenant text, gateway text, id text);
    end if;
    if wanted @? '$.subscriptions[0]' then
        subscriptions := array(
            select s.found from jsonb_to_recordset(wanted -> 'subscriptions') w(tenant text, gateway text, id text), lateral (
                select s as found from shiponce.gateway_subscriptions s
                where s.id = w.id and s.gateway = w.gateway and s.tenant = w.tenant limit 1) s);
    end if;
    with linked as materialized (
        select w.*, l.reference from jsonb_to_recordset(wanted -> 'gateway_refs') w(tenant text, gateway text, id text), lateral (
            select l.reference from shiponce.links l
            where l.gateway_ref = w.id and l.gateway = w.gateway and l.tenant = w.tenant limit 1) l
    ), candidates as (
        select * from jsonb_to_recordset(wanted -> 'orders') w(tenant text, reference text)
        union select tenant, reference from linked
        union select tenant, reference from unnest(payments) where reference is not null
        union select tenant, claimed_reference from unnest(payments) where claimed_reference is not null
        union select tenant, coalesce(reference, claimed_reference) from unnest(subscriptions)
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
    -- are not locked, so none of them may stand for an event's own. Renewals that no plan has noted yet are loaded too.
    payments := payments || array(
        select p.payment from unnest(tenants, refs) c(tenant, reference), lateral (
            select p as payment from shiponce.payments p
            where p.reference = c.reference and p.tenant = c.tenant
              and (not p.is_renewal or not exists (
                  select from shiponce.plans n where n.reference = c.reference and n.tenant = c.tenant offset 0))
              and (p.status = 'authorized' or p.captured_minor is not null)
              and concat_ws(':', p.tenant, p.gateway, p.payment_id) <> all(own_keys) offset 0) p
        union all
        select p.payment from (
            select * from jsonb_to_recordset(wanted -> 'invoices') w(tenant text, gateway text, id text)
            union all select tenant, gateway, invoice_id from unnest(payments) where invoice_id is not null) w, lateral (
            select p as payment from shiponce.payments p
            where p.invoice_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant and p.is_renewal
              and concat_ws(':', p.tenant, p.gateway, p.payment_id) <> all(own_keys) offset 0) p);
    payments := array(select distinct on (p.payment_id, p.gateway, p.tenant) p from unnest(payments) p);
    -- For an order with many captures, one read of its announcements is cheaper than one for each.
    has_many := cardinality(payments) > 50;
    result := json_build_object(
        'links', links,
        'taken_refund_ids', taken,
        'subscriptions', subscriptions || array(
            select s.found from unnest(tenants, refs) c(tenant, reference), lateral (
                select s as found from shiponce.gateway_subscriptions s
                where s.reference = c.reference and s.tenant = c.tenant offset 0) s),
        'orders', array(
            select to_json(o) from unnest(tenants, refs) c(tenant, reference), lateral (
                select o.tenant, o.reference, o.status, o.amount_minor, o.currency, o.paid_minor, o.refunded_minor,
                       o.metadata, o.allows_parts, o.ship_at_minor,
                       shiponce.is_revoked(o) as is_revoked, o.is_revoked_by_hand, shiponce.withheld(o) as withheld,
                       o.unshipped_parts_since is not null as holds_unshipped_parts,
                       o.cancelled_at is not null as is_cancelled, o.marked_paid_at is not null as is_marked_paid,
                       o.handled_by, o.is_shipped, o.shipped_by, o.covered_by,
                       case when has_many then o.announced || array(
                           select a.dedupe_key collate "default" from shiponce.announcements a
                           where a.reference = o.reference and a.tenant = o.tenant) else o.announced end as announced,
                       greatest(o.last_sequence, (select sequence_floor from shiponce.installation)) as last_sequence,
                       array(select to_json(r) from shiponce.reviews r
                             where r.reference = o.reference and r.tenant = o.tenant) as reviews,
                       array(select to_jsonb(n) || jsonb_build_object('is_unclear', n.unclear_since is not null and n.entitlement is not null)
                             from shiponce.plans n where n.reference = o.reference and n.tenant = o.tenant) as plans
                from shiponce.orders o where o.reference = c.reference and o.tenant = c.tenant limit 1) o),
        'payments', array(
            select to_json(loaded) from (
                select p.*, r.refunds, array(
                    select a.dedupe_key from unnest(r.refund_ids || ''::text) topic(refund_id), lateral (
                        select a.dedupe_key from shiponce.announcements a
                        where a.payment_id = p.payment_id and a.gateway = p.gateway and a.tenant = p.tenant
                          and a.refund_id = topic.refund_id offset 0) a
                    where not has_many or p.reference is null or p.is_renewal or p.details ? 'has_moved') as announced
                from unnest(payments) p, lateral (
                    select coalesce(json_agg(r order by r.refund_id), '[]') as refunds, array_agg(r.refund_id) as refund_ids
                    from (
                        select * from shiponce.refunds r
                        where r.payment_id = p.payment_id and r.gateway = p.gateway and r.tenant = p.tenant
                          and not r.is_folded and p.may_have_refunds
                        union all
                        select r.* from jsonb_populate_recordset(null::shiponce.refunds, wanted -> 'refunds') w, lateral (
                            select * from shiponce.refunds r
                            where r.payment_id = w.payment_id and r.gateway = w.gateway and r.tenant = w.tenant
                              and r.refund_id = w.refund_id and r.is_folded limit 1) r
                        where p.details ? 'has_folded'
                          and (w.payment_id, w.gateway, w.tenant) = (p.payment_id, p.gateway, p.tenant)) r) r) loaded));
    return case when octet_length(result::text) <= max_bytes then result end;
end $_$;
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
CREATE FUNCTION shiponce.lock_refill(queue text, known_version bigint) RETURNS TABLE(after_at timestamp with time zone, after_id bigint, until_at timestamp with time zone, key_regex text)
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
        -- the queue was missing has been marked, or is still pending. See `requeue_missed_by_refill`.
        perform pg_advisory_xact_lock(hashtext('shiponce.batches'));
        owed.refill_until := clock_timestamp();
        update shiponce.queues q set version = q.version + 1, refill_until = owed.refill_until where q.name = queue;
    end if;
    return query select owed.refill_after, owed.refill_after_id, owed.refill_until, owed.key_regex;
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
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION shiponce.mend_future_times() RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    soon constant timestamptz := now() + interval '5 minutes';
begin
    if not pg_try_advisory_xact_lock(hashtext('shiponce.clock')) then
        return;
    end if;
    -- Most rounds find nothing, and then must not wait for a lock on a table or fire its triggers.
    if exists (select from shiponce.webhook_receipts where retry_at > now() + interval '1 hour') then
        update shiponce.webhook_receipts set retry_at = now()
        where id = any(array(select id from shiponce.webhook_receipts where retry_at > now() + interval '1 hour' limit 5000));
    end if;
    if exists (select from shiponce.settled_messages where published_at > soon) then
        update shiponce.settled_messages set published_at = now()
        where id = any(array(select id from shiponce.settled_messages where published_at > soon limit 5000));
    end if;
    update shiponce.orders_to_judge set due_at = now() where due_at > now() + interval '2 hours';
    update shiponce.forward_leases set expires_at = now() where expires_at > soon;
    update shiponce.deliverers set expires_at = now() where expires_at > soon;
    update shiponce.posts set due_at = now(), failed_at = least(failed_at, now()) where id = any(array(
        select p.id from shiponce.deliverers d, unnest('{f,t}'::boolean[]) has_failed, lateral (
            select id from shiponce.posts
            where queue = d.queue and (tries > 0) = has_failed
              and due_at > soon + case when has_failed then interval '1 hour' else '0' end limit 5000) p));
    update shiponce.queues
    set watched_until = least(watched_until, now() - interval '1 hour'), held_since = least(held_since, now() - interval '1 hour'),
        emptied_at = null, listed_at = now(), counted_at = least(counted_at, now() - interval '1 hour')
    where greatest(watched_until, held_since, emptied_at, listed_at, counted_at) > soon;
    update shiponce.dead_letters set redrive_at = now() where redrive_at > soon;
    -- Nothing says where such a cursor had really come to, so the next pass is like a first one.
    update shiponce.reconciliations set read_until = null, due_at = now() where read_until > soon;
    update shiponce.reconciliations set due_at = now() where due_at > soon + greatest(every, interval '10 minutes');
    update shiponce.questions set due_at = now() where due_at > soon + interval '2 days';
    update shiponce.request_budgets set recent = '{}', paused_until = null
    where soon < any(recent) or paused_until > soon + interval '1 hour';
    update shiponce.processes set seen_at = now() - interval '1 minute' where seen_at > soon;
    update shiponce.notifiers set expires_at = now() where expires_at > soon;
end $$;
CREATE FUNCTION shiponce.micros(at timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    AS $_$
    select (date_part('epoch', $1) * 1e6)::bigint
$_$;
CREATE FUNCTION shiponce.name_problems(of_kind text, max_count bigint) RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    select concat_ws(' ', nullif(tenant, 'default'), subject) from shiponce.list_problems(null, $1, null, $2)
$_$;
CREATE FUNCTION shiponce.needs_asking(reference text, tenant text, gateway text, subscription_id text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    select not exists (
        select from shiponce.plans p
        where (p.reference, p.tenant, p.gateway, p.subscription_id) = ($1, $2, $3, $4)
          and p.unclear_since is null and (p.news_due_at < now() - interval '1 day') is not true)
$_$;
CREATE FUNCTION shiponce.new_post(queue text, message_id text, tenant text, ordering_key text, sequence bigint, traceparent text, body bytea) RETURNS shiponce.posts
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
declare
    p shiponce.posts;
begin
    select $1, $2, $3, $4, $5, $6, $7 into p.queue, p.message_id, p.tenant, p.key, p.sequence, p.traceparent, p.body;
    return p;
end $_$;
CREATE FUNCTION shiponce.newest_for_queue(q shiponce.queues, since timestamp with time zone) RETURNS TABLE(event_type text, published_at timestamp with time zone)
    LANGUAGE sql STABLE
    AS $_$
    select event_type, published_at from (
        select id, published_at from shiponce.settled_messages
        where published_at >= $2 order by published_at desc limit 200000) newest,
        lateral (select tenant, event_type from shiponce.messages m where m.id = newest.id offset 0) m
    where shiponce.takes($1, tenant, event_type)
$_$;
CREATE FUNCTION shiponce.note_acknowledgement() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    its_type constant text := split_part(new.message_id, ':', 2);
begin
    delete from shiponce.watches where ctid = (
        select ctid from shiponce.watches where message_id = new.message_id and queue || '' = new.queue for update skip locked);
    delete from shiponce.dead_letters where id = (
        select id from shiponce.dead_letters
        where message_id = new.message_id and queue || '' = new.queue and redrive_at is null for update skip locked);
    if not new.is_http_answer and not exists (
        select from shiponce.acknowledged_types where queue = new.queue and event_type = its_type collate "default"
    ) then
        insert into shiponce.acknowledged_types (queue, event_type, since)
        select distinct new.queue, watched_type, coalesce(o.published_at, now())
        from shiponce.fulfilment_outbox o, unnest(array[o.event_type, 'order.paid']) watched_type
        where o.dedupe_key = new.message_id;
    end if;
    return null;
end $$;
CREATE FUNCTION shiponce.note_asked_since() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    new.asked_since := now();
    return new;
end $$;
CREATE FUNCTION shiponce.note_epoch_missing(version bigint, epoch bigint) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    select shiponce.note_restore(d.epoch_at) from shiponce.destination d
    where d.version = $1 and d.epoch = $2 and d.is_witnessed
$_$;
CREATE FUNCTION shiponce.note_modes() RETURNS void
    LANGUAGE sql
    AS $$
    update shiponce.endpoints e set enforced_since = case when e.enforced_since is null then now() end
    where (e.enforced_since is not null) <> ('enforce' = coalesce((
        select m.mode from shiponce.mode_overrides m
        where m.tenant = e.tenant and m.name = e.name and m.class = 'payment'), e.mode))
$$;
CREATE FUNCTION shiponce.note_process(id text, kind text, file_endpoints text[], refusals jsonb, troubles jsonb, beats_noted bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
#variable_conflict use_variable
declare
    beats bigint := coalesce((select p.beat_count from shiponce.processes p where p.id = id), 0);
begin
    perform shiponce.check_fingerprint(has_gone_back => beats < beats_noted);
    delete from shiponce.processes p where p.seen_at < now() - interval '7 days' and p.kind = kind and p.id <> id;
    insert into shiponce.processes as p (id, kind, file_endpoints, refusals, troubles, beat_count)
    values (id, kind, coalesce(file_endpoints, '{}'), refusals, troubles, beats + 1)
    on conflict on constraint processes_pkey do update
    set seen_at = now(), file_endpoints = coalesce(file_endpoints, p.file_endpoints), refusals = excluded.refusals,
        troubles = excluded.troubles, beat_count = excluded.beat_count;
    return beats + 1;
end $$;
CREATE FUNCTION shiponce.note_queue_contents(queue text, known_version bigint, asked_at timestamp with time zone, messages bigint, consumers bigint, dead_letters bigint, is_proved_empty boolean) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    q shiponce.queues;
begin
    select * into q from shiponce.queues k where k.name = queue and k.version = known_version for update skip locked;
    if not found or (q.messages, q.consumers, q.dead_letters) = (messages, consumers, dead_letters)
                    and q.counted_at > asked_at - interval '10 seconds' and q.held_since is not null then
        return;
    end if;
    if q.refill_after is not null then
        -- It is empty because it was lost.
        null;
    elsif is_proved_empty then
        select asked_at, null into q.held_since, q.emptied_at;
    elsif q.held_since is null then
        q.held_since := coalesce(
            (select min(published_at) from (select * from shiponce.newest_for_queue(q, '-infinity') limit messages) held),
            asked_at) - interval '30 minutes' * least(consumers, 1);
    elsif messages = 0 and consumers > 0 and coalesce(q.emptied_at < asked_at - interval '30 minutes', true) then
        select coalesce(q.emptied_at, q.held_since), asked_at into q.held_since, q.emptied_at;
    end if;
    if messages = 0 or consumers > 0 then
        q.unconsumed_since := null;
    elsif q.unconsumed_since is null or messages < q.messages then
        -- If it has only grown since it was last looked at, the older messages need no second look.
        q.unconsumed_since := (
            select asked_at from (
                select * from shiponce.newest_for_queue(q, case
                    when q.consumers = 0 and messages >= q.messages and isfinite(q.counted_at) and q.emptied_at is null
                    then q.counted_at - interval '15 seconds' else q.held_since end) limit messages) held
            where shiponce.changes_access(event_type) or shiponce.is_shops_own(event_type) limit 1);
    end if;
    update shiponce.queues k
    set messages = messages, consumers = consumers, dead_letters = dead_letters, counted_at = asked_at,
        held_since = q.held_since, emptied_at = q.emptied_at, unconsumed_since = q.unconsumed_since
    where k.name = queue;
end $$;
CREATE FUNCTION shiponce.note_queue_missing(queue text, version bigint) RETURNS boolean
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
    with noted as (
        update shiponce.queues q
        set version = q.version + 1, refill_after_id = 0, refill_until = null, emptied_at = null,
            -- With no `held_since`, the last count says how far back its messages went.
            refill_after = least(q.refill_after, coalesce(q.held_since, least(now(), (
                select min(published_at) from (
                    select * from shiponce.newest_for_queue(q, '-infinity') limit q.messages) held)) - interval '30 minutes'))
        where q.name = $1 and q.version = $2 returning 1)
    select exists (select from noted)
$_$;
CREATE FUNCTION shiponce.note_queue_settings(settings jsonb) RETURNS TABLE(name text, version bigint, is_known boolean, is_missing boolean, is_owed boolean, has_redrives boolean, needs_proof boolean)
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_column
begin
    insert into shiponce.queues as q (name, key_regex, acknowledge_within, watches_all_types, is_delivered, counted_at)
    select name, key_regex, acknowledge_within, watches_all_types, is_delivered, '-infinity'
    from jsonb_populate_recordset(null::shiponce.queues, settings) s
    where not exists (
        select from shiponce.queues k where k.name = s.name and k.listed_at > now() - interval '10 seconds'
          and (k.key_regex, k.acknowledge_within, k.watches_all_types, k.is_delivered)
              is not distinct from (s.key_regex, s.acknowledge_within, s.watches_all_types, s.is_delivered))
    order by name
    on conflict (name) do update
    set key_regex = excluded.key_regex, acknowledge_within = excluded.acknowledge_within, listed_at = now(),
        watches_all_types = excluded.watches_all_types, is_delivered = excluded.is_delivered,
        bound_at = case when q.key_regex <> excluded.key_regex then now() else q.bound_at end,
        -- Messages from before a queue took their type, or was watched for it, are not watched.
        watched_until = case when q.key_regex is distinct from excluded.key_regex
                               or excluded.watches_all_types and not q.watches_all_types
                               or q.acknowledge_within is null and excluded.acknowledge_within is not null
                             then shiponce.keep_watching(q) else q.watched_until end,
        -- A queue that was out of the settings for weeks must not get those weeks.
        held_since = case when (select max(published_at) from shiponce.settled_messages) > q.listed_at + interval '1 day'
                          then null else q.held_since end;
    return query
    select q.name, q.version, isfinite(q.counted_at), q.refill_after is not null and q.refill_until is null,
           q.refill_after is not null,
           exists (select from shiponce.dead_letters d where d.queue = q.name and d.redrive_at <= now()),
           (q.messages > 0 or q.consumers > 0) is true or q.counted_at <= now() - interval '10 seconds' and exists (
               select from shiponce.settled_messages o where o.published_at >= coalesce(q.held_since, '-infinity'))
    from shiponce.queues q where q.name in (select jsonb_array_elements(settings) ->> 'name');
end $$;
CREATE FUNCTION shiponce.note_restore(restored_to timestamp with time zone) RETURNS void
    LANGUAGE sql
    AS $_$
    select shiponce.raise_sequence_floor();
    update shiponce.installation
    set restored_to = $1, noticed_at = now(), resend_from = least(resend_from, (select min(held_since) from shiponce.queues));
    -- The broker must not tell of the same restore again.
    update shiponce.destination set epoch = epoch + 1000000, is_witnessed = false;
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
CREATE FUNCTION shiponce.open_capture() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
    insert into shiponce.open_captures (tenant, gateway, payment_id, placement)
    values (new.tenant, new.gateway, new.payment_id, shiponce.placement_of(new))
    on conflict (payment_id, gateway, tenant) do update
    set placement = excluded.placement, since = excluded.since, check_at = excluded.check_at, is_unaccounted = false;
    return null;
end $$;
CREATE FUNCTION shiponce.parked_place(route bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $_$
    select $1 | (1::bigint << 63)
$_$;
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
CREATE FUNCTION shiponce.payments_naming(tenant text, reference text) RETURNS TABLE(gateway text, payment_id text)
    LANGUAGE sql STABLE
    AS $_$
    select p.gateway, p.payment_id from shiponce.payments p where p.reference = $2 and p.tenant = $1
    union all
    select p.gateway, p.payment_id from shiponce.payments p
    where p.reference is null and p.claimed_reference = $2 and p.tenant = $1
$_$;
CREATE FUNCTION shiponce.peek_outbox(OUT of_payments integer, OUT of_own integer, OUT has_due boolean) RETURNS record
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '1s'
    AS $$
begin
    select coalesce(bit_xor(hashint8(id)) filter (where not is_own), 0), coalesce(bit_xor(hashint8(id)) filter (where is_own), 0),
           exists (select from shiponce.unsent_messages where state = 'pending' and place is null and queued_at <= now())
    into of_payments, of_own, has_due
    from (select id, shiponce.route_of(tenant, event_type) >> 62 = 1 as is_own from shiponce.messages order by id desc limit 16) newest;
end $$;
CREATE TABLE shiponce.plans (
    tenant text NOT NULL,
    reference text NOT NULL,
    gateway text NOT NULL,
    subscription_id text NOT NULL,
    entitlement jsonb,
    periods jsonb NOT NULL,
    unclear_since timestamp with time zone,
    news_due_at timestamp with time zone,
    ends_at timestamp with time zone
);
CREATE FUNCTION shiponce.periods_of(p shiponce.plans) RETURNS jsonb
    LANGUAGE sql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    select coalesce(jsonb_agg(to_jsonb(invoice) - 'issued_at'), '[]') from (
        select y.invoice_id,
               min(y.details #>> '{invoice,issued_at}') as issued_at,
               min(y.details #>> '{invoice,period,start}') as period_start,
               min(y.details #>> '{invoice,period,end}') as period_end,
               coalesce(bool_or(y.details #> '{invoice,is_proration}' = 'true'), false) as is_proration,
               coalesce(sum(y.captured_minor) filter (where not y.is_stand_in), max(y.captured_minor)) as captured_minor,
               min(y.currency) as currency,
               jsonb_path_query_array(jsonb_agg(y.refunds), '$[*][*]') as refunds,
               jsonb_path_query_array(jsonb_agg(y.disputes), '$[*][*]') as disputes
        from (select y.*, array(
                  select jsonb_build_object('refund_id', r.refund_id, 'status', r.status, 'amount_minor', r.amount_minor,
                                            'currency', coalesce(r.currency, y.currency))
                  from shiponce.refunds r
                  where (r.payment_id, r.gateway, r.tenant) = (y.payment_id, y.gateway, y.tenant)) as refunds
              from shiponce.payments y
              where y.reference = p.reference and y.tenant = p.tenant and y.gateway = p.gateway
                and y.captured_minor is not null) y
        group by y.invoice_id having bool_or(y.details #>> '{invoice,subscription}' = p.subscription_id)
        order by issued_at desc nulls last, period_start desc, y.invoice_id desc limit 1000) invoice
$_$;
CREATE FUNCTION shiponce.placement_of(p shiponce.payments) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    select case when p.reference is not null then 'order'
                when p.claimed_reference is not null or p.details is null then 'unknown_order'
                else 'no_order' end
$$;
CREATE FUNCTION shiponce.plain_payload(tenant text, event_type text, dedupe_key text, ordering_key text, payload jsonb) RETURNS text
    LANGUAGE sql STABLE
    AS $_$
    select case when $1 collate "C" ~ '^[a-z0-9_-]+$' and octet_length($1) <= 40
                 and $2 collate "C" ~ '^[A-Za-z0-9_.-]+$' and octet_length($2) <= 80
                 and split_part($2, '.', 1) <> all('{order, payment, refund, dispute, gateway}')
                 and octet_length($3) between 1 and 128 and (octet_length($4) between 1 and 128) is not false
                 and pg_column_size($5) <= 8192 and pg_column_compression($5) is null
           then $5::text end
$_$;
CREATE FUNCTION shiponce.post_messages(queues text[], ids bigint[], queued_micros bigint[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
begin
    perform shiponce.add_posts(array(
        select shiponce.new_post(w.queue, m.dedupe_key, m.tenant, m.ordering_key, m.sequence, m.traceparent, convert_to(coalesce(
            m.body, shiponce.envelope(m.tenant, m.event_type, m.dedupe_key, m.created_at, m.ordering_key, m.sequence, m.payload)
        ) collate "default", 'UTF8'))
        from unnest(queues, ids, queued_micros) w(queue, id, queued), lateral (
            select from shiponce.unsent_messages u
            where u.id = w.id and shiponce.micros(u.queued_at) = w.queued for no key update) unsent, lateral (
            select * from shiponce.messages m where m.id = w.id offset 0) m));
end $$;
CREATE FUNCTION shiponce.present_endpoints() RETURNS TABLE(full_name text)
    LANGUAGE sql STABLE
    AS $$
    select unnest(file_endpoints) from shiponce.processes
    where seen_at + interval '30 seconds' > least(
        now(), coalesce((select max(seen_at) from shiponce.processes where kind = 'receiver'),
                        (select max(seen_at) from shiponce.processes)))
    union select tenant || '/' || name from shiponce.stored_endpoints where settings is not null
$$;
CREATE FUNCTION shiponce.publish(exchange text, routing_key text, body bytea, dedupe_key text, properties jsonb DEFAULT NULL::jsonb, ordering_key text DEFAULT NULL::text, not_before timestamp with time zone DEFAULT NULL::timestamp with time zone, tenant text DEFAULT 'default'::text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
    return shiponce.write_published(exchange, routing_key, null, body, dedupe_key, properties, ordering_key, not_before, tenant);
end $$;
CREATE FUNCTION shiponce.publish(exchange text, routing_key text, body text, dedupe_key text, properties jsonb DEFAULT NULL::jsonb, ordering_key text DEFAULT NULL::text, not_before timestamp with time zone DEFAULT NULL::timestamp with time zone, tenant text DEFAULT 'default'::text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
begin
    return shiponce.write_published(exchange, routing_key, body, null, dedupe_key, properties, ordering_key, not_before, tenant);
end $$;
CREATE FUNCTION shiponce.published_type(exchange text, routing_key text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
    select 'publish/' || replace(replace(replace($1, '%', '%25'), ':', '%3A'), '/', '%2F')
                || '/' || replace(replace($2, '%', '%25'), ':', '%3A')
$_$;
CREATE FUNCTION shiponce.publishing_horizon() RETURNS timestamp with time zone
    LANGUAGE plpgsql
    SET lock_timeout TO '50ms'
    AS $$
declare
    horizon timestamptz;
begin
    perform pg_advisory_xact_lock(hashtext('shiponce.marks'));
    horizon := clock_timestamp();
    -- Only a rollback lets go of the lock before the caller's transaction ends.
    raise lock_not_available;
exception when lock_not_available then
    return horizon;
end $$;
CREATE FUNCTION shiponce.raise_sequence_floor() RETURNS bigint
    LANGUAGE sql
    AS $$
    update shiponce.installation
    set sequence_floor = greatest(extract(epoch from now() - '2026-01-01Z')::bigint, sequence_floor + 1000000)
    returning sequence_floor
$$;
CREATE FUNCTION shiponce.read_destination() RETURNS SETOF shiponce.destination
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    select * from shiponce.destination
$$;
CREATE FUNCTION shiponce.read_line(ranges bigint[], max_rows integer, is_probe boolean) RETURNS shiponce.unsent_messages[]
    LANGUAGE plpgsql STABLE
    AS $$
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
            perform shiponce.audit('orders.record_payment', reference, note, tenant, jsonb_build_array(
                jsonb_build_object('what', 'payment ' || label, 'to', amount_minor, 'currency', amount -> 'currency')));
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
CREATE FUNCTION shiponce.refill_queue(queue text, known_version bigint, max_rows bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    refill  record;
    ids     bigint[];
    last_at timestamptz;
    moved   bigint;
begin
    select * into refill from shiponce.lock_refill(queue, known_version);
    if not found then
        return null;
    end if;
    select array_agg(step.id order by step.published_at, step.id), max(step.published_at) into ids, last_at from (
        select o.id, o.published_at from shiponce.settled_messages o
        where o.published_at between refill.after_at and refill.until_at
          and (o.published_at > refill.after_at or o.id > refill.after_id)
        order by o.published_at, o.id limit max_rows) step;
    update shiponce.fulfilment_outbox o set state = 'pending', queued_at = now()
    where o.id = any(ids) and o.state = 'published' and o.erased_at is null
      and '.' || o.tenant || '.' || o.event_type ~ refill.key_regex and not starts_with(o.event_type, 'publish/')
      and not shiponce.has_left(queue, o.dedupe_key)
      and (o.event_type not in ('order.paid', 'order.restored') or not shiponce.ships_revoked_order(o.dedupe_key));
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
CREATE FUNCTION shiponce.release_due_messages(max_rows bigint) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    update shiponce.unsent_messages set place = route where id = any(array(
        select id from shiponce.unsent_messages where state = 'pending' and place is null and queued_at <= now()
        order by queued_at limit $1 for no key update skip locked))
$_$;
CREATE FUNCTION shiponce.release_held_messages(max_rows bigint) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $_$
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
$_$;
CREATE FUNCTION shiponce.reported_troubles(of_kind text) RETURNS TABLE(tenant text, subject text, since timestamp with time zone, detail text, process_kind text)
    LANGUAGE sql STABLE
    AS $_$
    select t.tenant, t.subject, min(t.since), max(t.detail), min(p.kind)
    from shiponce.processes p,
         jsonb_to_recordset(p.troubles) t(kind text, tenant text, subject text, since timestamptz, detail text)
    where t.kind = $1 and p.seen_at between now() - interval '20 seconds' and now() + interval '1 minute'
    group by 1, 2 order by 3
$_$;
CREATE FUNCTION shiponce.requeue_missed_by_refill(ids bigint[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
    -- A refill that has not begun waits for the caller's marks.
    select pg_advisory_xact_lock_shared(hashtext('shiponce.batches'));
    update shiponce.unsent_messages set queued_at = clock_timestamp()
    where id = any($1) and queued_at <= (select max(refill_until) from shiponce.queues where refill_until <= clock_timestamp());
$_$;
CREATE FUNCTION shiponce.require_destination(version bigint) RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
begin
    if not exists (select from shiponce.destination d where d.version = $1) then
        raise exception 'another relay has changed the destination';
    end if;
    return true;
end $_$;
CREATE FUNCTION shiponce.require_schema(version bigint, revision integer) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
    installed bigint[] := array[(select max(m.version) from shiponce.migrations m), shiponce.installed_revision()];
begin
    -- postgres/src/error.rs knows these two codes.
    if installed[1] > version or installed[2] > revision then
        raise exception using errcode = 'SO001', message = 'the schema is newer than this program';
    elsif installed <> array[version, revision] then
        raise exception using errcode = 'SO002', message = 'the schema is older than this program';
    end if;
    return true;
end $$;
CREATE FUNCTION shiponce.restored_to() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
    select case when shiponce.is_copy(i) then shiponce.last_heartbeat() else i.restored_to end from shiponce.installation i
$$;
CREATE FUNCTION shiponce.retire_keys(only_tenant text, INOUT last_key text, INOUT last_tenant text) RETURNS record
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    idle shiponce.ordering_keys[];
begin
    with step as materialized (
        select ordering_key, tenant from shiponce.ordering_keys
        where (ordering_key, tenant) > (last_key, last_tenant) order by ordering_key, tenant limit 1000)
    select array(
               select locked.key from step s, lateral (
                   select k as key from shiponce.ordering_keys k
                   where (k.ordering_key, k.tenant) = (s.ordering_key, s.tenant) and (only_tenant is null or k.tenant = only_tenant)
                     and not exists (select from shiponce.messages m
                                     where m.ordering_key = k.ordering_key and m.tenant = k.tenant offset 0)
                   for update skip locked) locked),
           last.ordering_key, last.tenant
    into idle, last_key, last_tenant
    from (select * from step order by ordering_key desc, tenant desc limit 1) last;
    with keys as (
        delete from shiponce.ordering_keys k using unnest(idle) i where (k.ordering_key, k.tenant) = (i.ordering_key, i.tenant)
        returning k.tenant, k.ordering_key, k.base_sequence + k.taken_count as last_sequence
    ), counters as (
        delete from shiponce.sequence_counters c using unnest(idle) i where (c.ordering_key, c.tenant) = (i.ordering_key, i.tenant)
        returning c.tenant, c.ordering_key, c.last_sequence
    )
    insert into shiponce.retired_keys as r
    select hash & 65535, jsonb_object_agg(hash >> 16, last_sequence)
    from (table keys union all table counters) retired, shiponce.key_hash(tenant, ordering_key) hash
    where last_sequence > 0 group by 1 order by 1
    on conflict (bucket) do update set sequences = r.sequences || excluded.sequences;
end $$;
CREATE FUNCTION shiponce.return_sequences(tenant text, ordering_key text, amount bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    update shiponce.ordering_keys k set taken_count = taken_count - amount
    where k.ordering_key = $2 and k.tenant = $1 and k.taken_count is not null;
    if not found then
        perform shiponce.add_to_counter($1, $2, -amount);
    end if;
end $_$;
CREATE FUNCTION shiponce.revoke_order(reference text, note text, tenant text DEFAULT 'default'::text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    perform shiponce.checked_note(note);
    if not locked.is_shipped or locked.status in ('refunded', 'cancelled') or shiponce.is_revoked(locked) then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'refunded', is_revoked_by_hand = true, is_revoked = false, withheld = '{}'
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    perform shiponce.audit('orders.revoke', reference, note, tenant);
    return 'refunded';
end $$;
CREATE FUNCTION shiponce.route_of(tenant text, event_type text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $_$
    select case when split_part($2, '.', 1) in ('order', 'payment', 'refund', 'dispute') or $2 = 'subscription.changed'
                then 0 else 1::bigint << 62 end
         | ((hashtext($1)::bigint & 16383) << 48)
         | (hashtextextended($2, hashtext($1)) & ((1::bigint << 48) - 1))
$_$;
CREATE FUNCTION shiponce.save_payments(changes jsonb) RETURNS void
    LANGUAGE plpgsql STRICT
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
declare
    changed           record;
    new_payment_count bigint;
    written_at        timestamptz;
    -- Of any payment of this call.
    has_refunds       constant boolean := changes @? '$.payments[*].refunds[0]';
    suppressed_ids    constant jsonb := jsonb_path_query_array(changes, '$.messages[*] ? (@.state == "suppressed").dedupe_key');
begin
    with saved as (
        insert into shiponce.payments as known (
            tenant, gateway, payment_id, reference, status, captured_minor, currency, handled_by, figures, has_failed,
            disputes, match_rank, claimed_reference, claim_rank, invoice_id, is_stand_in, is_renewal, details,
            captured_at, updated_at, may_have_refunds)
        select tenant, gateway, payment_id, reference, status, captured_minor, currency, handled_by, figures, has_failed,
               disputes, match_rank, claimed_reference, claim_rank, invoice_id, is_stand_in, is_renewal, details,
               captured_at, now(), has_refunds
        from jsonb_populate_recordset(null::shiponce.payments, changes -> 'payments')
        on conflict (payment_id, gateway, tenant) do update
        set reference = excluded.reference, status = excluded.status, captured_minor = excluded.captured_minor,
            currency = excluded.currency, handled_by = excluded.handled_by, figures = excluded.figures,
            has_failed = excluded.has_failed, disputes = excluded.disputes,
            match_rank = excluded.match_rank, claimed_reference = excluded.claimed_reference,
            claim_rank = excluded.claim_rank, invoice_id = excluded.invoice_id, is_stand_in = excluded.is_stand_in,
            is_renewal = excluded.is_renewal, details = excluded.details, updated_at = excluded.updated_at,
            captured_at = case when excluded.captured_minor is not null then coalesce(known.captured_at, excluded.captured_at) end,
            may_have_refunds = known.may_have_refunds or excluded.may_have_refunds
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
    if has_refunds then
        insert into shiponce.refunds as known (
            tenant, gateway, payment_id, refund_id, status, amount_minor, merchant_ref, gateway_time,
            currency, attempt, releases, has_shared_id, is_folded, failed_at)
        select p.tenant, p.gateway, p.payment_id, r.refund_id, r.status, r.amount_minor, r.merchant_ref, r.gateway_time,
               r.currency, r.attempt, r.releases, r.has_shared_id, r.is_folded, r.failed_at
        from jsonb_to_recordset(changes -> 'payments') p(tenant text, gateway text, payment_id text, refunds jsonb),
             jsonb_populate_recordset(null::shiponce.refunds, p.refunds) r
        on conflict (payment_id, gateway, tenant, refund_id) do update
        set status = excluded.status, amount_minor = excluded.amount_minor, merchant_ref = excluded.merchant_ref,
            gateway_time = excluded.gateway_time, currency = excluded.currency, attempt = excluded.attempt,
            releases = excluded.releases, is_folded = excluded.is_folded, failed_at = excluded.failed_at
        where known is distinct from excluded;
    end if;
    if changes @? '$.payments[*].returns' then
        perform shiponce.save_returns(changes -> 'payments');
    end if;
    -- With no order to write, the table's lock and its statement triggers must stay out of it.
    if changes @? '$.orders[0]' then
        -- One statement, because each prepares the table's checks and triggers anew. The orders are locked, so
        -- they stay where they are found. One that is as it was is not written: the shop's trigger fires only for news.
        update shiponce.orders o
        set status = c.status, paid_minor = c.paid_minor, refunded_minor = c.refunded_minor, handled_by = c.handled_by,
            is_shipped = c.is_shipped, shipped_by = c.shipped_by, covered_by = c.covered_by,
            last_sequence = c.last_sequence, is_revoked = c.is_revoked, is_revoked_by_hand = c.is_revoked_by_hand,
            withheld = c.withheld,
            -- Left as it is where it can be, because a long list is stored out of line.
            announced = case when c.newly_announced = '{}' then o.announced else o.announced || c.newly_announced end,
            unshipped_parts_since = case when c.holds_unshipped_parts then coalesce(o.unshipped_parts_since, now()) end
        from jsonb_to_recordset(changes -> 'orders') c(tenant text, reference text, status text, paid_minor bigint,
            refunded_minor bigint, handled_by text, is_shipped boolean, shipped_by text, covered_by text[],
            newly_announced text[], last_sequence bigint, holds_unshipped_parts boolean, is_revoked boolean,
            is_revoked_by_hand boolean, withheld text[])
        where o.ctid = (select k.ctid from shiponce.orders k where k.reference = c.reference and k.tenant = c.tenant)
          and (o.status, o.paid_minor, o.refunded_minor, o.handled_by, o.is_shipped, o.covered_by, o.last_sequence,
               shiponce.is_revoked(o), shiponce.withheld(o)) is distinct from
              (c.status, c.paid_minor, c.refunded_minor, c.handled_by, c.is_shipped, c.covered_by, c.last_sequence,
               c.is_revoked, c.withheld);
    end if;
    if changes @? '$.orders[*].reviews[0]' then
        insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason, resolution)
        select o.tenant, o.reference, r.gateway, r.payment_id, r.reason, r.resolution
        from jsonb_to_recordset(changes -> 'orders') o(tenant text, reference text, reviews jsonb),
             -- Only those that are new or changed, which one read of the order's reviews tells.
             lateral (select gateway, payment_id, reason, resolution from jsonb_populate_recordset(null::shiponce.reviews, o.reviews)
                      except
                      select gateway, payment_id, reason, resolution from shiponce.reviews k
                      where k.reference = o.reference and k.tenant = o.tenant) r
        on conflict (reference, tenant, gateway, payment_id, reason) do update set resolution = excluded.resolution;
    end if;
    if changes @? '$.subscriptions[0]' or changes @? '$.orders[*].plans[0]' then
        perform shiponce.save_subscriptions(changes);
    end if;
    if changes @? '$.links[0]' or changes @? '$.aliases[0]' or changes @? '$.matched[0]' then
        with links as (
            insert into shiponce.links (tenant, gateway, gateway_ref, reference)
            select * from jsonb_to_recordset(changes -> 'links') c(tenant text, gateway text, id text, reference text)
            on conflict do nothing returning tenant, gateway, gateway_ref
        ), aliases as (
            insert into shiponce.payment_aliases (tenant, gateway, alias, payment_id)
            select * from jsonb_to_recordset(changes -> 'aliases') c(tenant text, gateway text, id text, payment_id text)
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
    with stored as (
        insert into shiponce.messages (tenant, dedupe_key, event_type, ordering_key, sequence, traceparent, body, created_at)
        select *, written_at
        from jsonb_to_recordset(changes -> 'messages') c(tenant text, dedupe_key text, event_type text,
            ordering_key text, sequence bigint, traceparent text, body text)
        on conflict (dedupe_key) do nothing
        returning id, tenant, event_type, ordering_key, sequence, octet_length(body) as bytes,
                  shiponce.route_of(tenant, event_type) as route, suppressed_ids ? dedupe_key as is_suppressed
    ), suppressed as (
        insert into shiponce.settled_messages (id, queued_at, attempts, state, settled_type)
        select id, written_at, 0, 'suppressed', event_type from stored where is_suppressed
    )
    insert into shiponce.unsent_messages (id, route, place, queued_at, sequence, bytes, tenant, ordering_key)
    select id, route, route, written_at, sequence, bytes, tenant, ordering_key from stored where not is_suppressed;
end $_$;
CREATE FUNCTION shiponce.save_returns(payments jsonb) RETURNS void
    LANGUAGE plpgsql STRICT
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    insert into shiponce.returns as known (tenant, gateway, payment_id, kind, id, at, amount_minor, currency)
    select distinct on (p.payment_id, p.gateway, p.tenant, r.kind, r.id) p.tenant, p.gateway, p.payment_id, r.kind, r.id,
           least(nullif(r.at, 'epoch'), (select s.updated_at from shiponce.payments s
                        where (s.payment_id, s.gateway, s.tenant) = (p.payment_id, p.gateway, p.tenant))),
           r.amount_minor, r.currency
    from jsonb_to_recordset(payments) p(tenant text, gateway text, payment_id text, returns jsonb),
         jsonb_to_recordset(p.returns) r(kind text, id text, at timestamptz, amount_minor bigint, currency text)
    on conflict (payment_id, gateway, tenant, kind, id) do update
    set amount_minor = excluded.amount_minor, currency = excluded.currency,
        at = case when known.amount_minor = 0 then excluded.at else known.at end
    where (known.amount_minor, known.currency) <> (excluded.amount_minor, excluded.currency);
end $$;
CREATE FUNCTION shiponce.save_subscriptions(changes jsonb) RETURNS void
    LANGUAGE plpgsql STRICT
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
begin
    insert into shiponce.gateway_subscriptions
        (tenant, gateway, id, reference, claimed_reference, changes, answer, heard_at, gives_access)
    select s.tenant, s.gateway, s.id, s.reference, s.claimed_reference, s.changes, s.answer, s.heard_at, s.gives_access
    from jsonb_populate_recordset(null::shiponce.gateway_subscriptions, $1 -> 'subscriptions') s
    on conflict on constraint gateway_subscriptions_pkey do update
    set reference = excluded.reference, claimed_reference = excluded.claimed_reference, changes = excluded.changes,
        answer = excluded.answer, heard_at = excluded.heard_at, gives_access = excluded.gives_access;
    with saved as (
        insert into shiponce.plans as known
            (tenant, reference, gateway, subscription_id, entitlement, periods, unclear_since, news_due_at, ends_at)
        select o.tenant, o.reference, p.gateway, p.subscription_id, p.entitlement, p.periods,
               case when p.is_unclear or p.entitlement is null then now() end, p.news_due_at, p.ends_at
        from jsonb_to_recordset($1 -> 'orders') o(tenant text, reference text, plans jsonb),
             jsonb_to_recordset(o.plans) p(gateway text, subscription_id text, entitlement jsonb, periods jsonb,
                                           is_unclear boolean, news_due_at timestamptz, ends_at timestamptz)
        on conflict (reference, tenant, gateway, subscription_id) do update
        set entitlement = excluded.entitlement, periods = excluded.periods,
            news_due_at = excluded.news_due_at, ends_at = excluded.ends_at,
            unclear_since = case when excluded.unclear_since is not null then least(known.unclear_since, now()) end
        returning tenant, reference, gateway, entitlement, unclear_since
    )
    -- The gateway is asked once the second is over, and its other events have had time to come.
    insert into shiponce.questions as q (tenant, endpoint, reference, due_at)
    select distinct s.tenant, e.name, s.reference, now() + interval '3 seconds'
    from saved s join shiponce.endpoints e using (tenant, gateway)
    where s.entitlement is not null and s.unclear_since is not null and e.settings ? 'api'
    on conflict (reference, tenant, endpoint) do update set due_at = least(q.due_at, excluded.due_at), ask_count = 0;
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
            last_try_failed = is_failure, tries = r.tries + 1,
            retry_at = now() + changed.retry_in_ms * interval '1 millisecond'
        where r.id = changed.id;
    end loop;
    with inserted as (
        insert into shiponce.webhook_deliveries (receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, body,
            acknowledged_at)
        select receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, decode(body_hex, 'hex'),
               -- A body that an operator has looked at is no news when it comes again.
               case when outcome = 'conflict' then (
                   select max(d.acknowledged_at) from shiponce.webhook_deliveries d
                   where d.receipt_id = c.receipt_id and d.body = decode(c.body_hex, 'hex')) end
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
CREATE FUNCTION shiponce.set_messages_aside(ids bigint[], routes bigint[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
begin
    for n in 1 .. cardinality(ids) loop
        update shiponce.unsent_messages u
        set place = shiponce.parked_place(routes[n]), state = case when routes[n] is null then 'held' else 'pending' end,
            last_error = null
        where u.id = (select k.id from shiponce.unsent_messages k
                      where k.id = ids[n] and k.state || '' = 'pending' for no key update skip locked);
    end loop;
end $$;
CREATE FUNCTION shiponce.settle_messages(ids bigint[], queued_micros bigint[], states text[], errors text[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION shiponce.shell_word(word text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
    select case when $1 collate "C" ~ '^[A-Za-z0-9_.,:/@%+-]+$' then $1
                else '''' || replace($1, '''', '''\''''') || '''' end
$_$;
CREATE FUNCTION shiponce.ships_revoked_order(message_id text) RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
declare
    -- The tenant, the type and the key.
    id              text[] := regexp_match(message_id collate "default", '^([^:]+):order\.(paid|restored):(.*)$');
    order_reference text := id[3];
begin
    if id is null then
        return false;
    elsif id[2] = 'restored' then
        select substr(m.ordering_key, length('order:') + 1) into order_reference
        from shiponce.messages m where m.dedupe_key = message_id collate "C";
    end if;
    return exists (
        -- The variables have the argument's collation, with which the index may be of no use.
        select from shiponce.orders o
        where o.reference = order_reference collate "default" and o.tenant = id[1] collate "default" and shiponce.is_revoked(o));
end $_$;
CREATE FUNCTION shiponce.show_receipt_command(tenant text, gateway text, event_id text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
    select shiponce.command('receipts show --gateway=' || shiponce.shell_word($2), $1, $3)
$_$;
CREATE FUNCTION shiponce.size_of(options jsonb) RETURNS integer
    LANGUAGE sql STABLE
    AS $_$
    select coalesce(octet_length($1::text), 0)
$_$;
CREATE FUNCTION shiponce.standing_of_capture(c shiponce.open_captures, OUT standing text, OUT reference text, OUT payment_ids text[], OUT message_id text, OUT subject text, OUT fate text) RETURNS record
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
#variable_conflict use_variable
declare
    p           shiponce.payments;
    o           shiponce.orders;
    m           shiponce.fulfilment_outbox;
    payment_keys text[];
    resolutions text[];
begin
    select * into p from shiponce.payments s where (s.payment_id, s.gateway, s.tenant) = (c.payment_id, c.gateway, c.tenant);
    reference := p.reference;
    payment_ids := array[c.payment_id];
    standing := 'ended';
    fate := case when shiponce.is_taken_back(p, '{succeeded}') then 'gone_back' else 'shipped' end;
    if p.imported_at is not null or fate = 'gone_back' then
        return;
    end if;
    if p.details ? 'is_mandate' and c.since > now() - interval '14 days' then
        standing := 'waiting';
        fate := 'unshipped';
        return;
    elsif p.reference is null then
        -- It has ended if its receipts were closed, by a person or as someone else's, and none is left open.
        select case when bool_or(shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)) then 'ended'
                    when bool_or(r.outcome in ('waiting', 'unmatched', 'error')) then 'open'
                    when bool_or(r.outcome = 'ignored' and r.fact is not null) or c.may_be_pruned then 'ended'
                    else 'open' end
        into standing from shiponce.webhook_receipts r
        where (r.payment_id, r.gateway, r.tenant) = (c.payment_id, c.gateway, c.tenant);
        fate := case standing when 'ended' then 'dismissed' else 'no_order' end;
        return;
    end if;
    -- An invoice and its payment, or the parts of one purchase, share a review and a message.
    if p.invoice_id is not null then
        payment_ids := payment_ids || array(
            select s.payment_id from shiponce.payments s
            where s.invoice_id = p.invoice_id and s.gateway = p.gateway and s.tenant = p.tenant);
        -- It stood in for a payment that has a row of its own, and is checked as that.
        if p.is_stand_in and exists (
            select from shiponce.payments s
            where s.invoice_id = p.invoice_id and s.gateway = p.gateway and s.tenant = p.tenant
              and not s.is_stand_in and s.captured_minor > 0 and s.reference || '' = p.reference
        ) then
            fate := 'unaccounted';
            return;
        end if;
    elsif p.details ? 'purchases' then
        payment_ids := payment_ids || array(
            select s.payment_id from shiponce.payments s
            where s.reference = p.reference and s.tenant = p.tenant and s.gateway = p.gateway
              and not s.is_renewal and s.captured_minor is not null
              and s.details -> 'purchases' ?| array(select jsonb_array_elements_text(p.details -> 'purchases')));
    end if;
    payment_keys := array(select p.gateway || ':' || id from unnest(payment_ids) id);
    resolutions := array(
        select coalesce(v.resolution, 'open') from shiponce.reviews v
        where v.reference = p.reference and v.tenant = p.tenant and v.gateway = p.gateway and v.payment_id = any(payment_ids));
    select * into o from shiponce.orders s where s.reference = p.reference and s.tenant = p.tenant;
    if 'open' = any(resolutions) then
        standing := 'open';
        fate := 'under_review';
        return;
    elsif p.is_renewal then
        select a.dedupe_key into message_id from shiponce.announcements a
        where a.payment_id = any(payment_ids) and a.gateway = p.gateway and a.tenant = p.tenant
          and starts_with(a.dedupe_key, p.tenant || ':order.renewed:');
        if message_id is null then
            -- It is a proration, which begins no period. Or it shares the review of its plan's price.
            if not o.is_shipped and exists (
                select from shiponce.reviews v where v.reference = p.reference and v.tenant = p.tenant and v.resolution is null
            ) then
                fate := 'under_review';
            end if;
            return;
        end if;
    elsif o.covered_by && payment_keys and (o.status = 'refunded' or o.refunded_minor >= o.paid_minor and o.paid_minor > 0) then
        fate := 'gone_back';
        return;
    elsif o.is_shipped and (o.shipped_by = any(payment_keys) or o.allows_parts and o.covered_by && payment_keys) then
        select id into message_id from unnest(o.announced) id where starts_with(id, o.tenant || ':order.paid:');
        if message_id is null then
            -- It was imported as shipped.
            return;
        end if;
    elsif resolutions && '{accepted, dismissed, refunded}' then
        fate := case when resolutions && '{refunded}' then 'gone_back' else 'dismissed' end;
        return;
    elsif o.unshipped_parts_since > now() - interval '30 days' and o.covered_by && payment_keys
       or p.updated_at > now() - interval '14 days' and shiponce.is_taken_back(p, '{succeeded, pending}') then
        standing := 'waiting';
        fate := 'unshipped';
        return;
    end if;
    select * into m from shiponce.fulfilment_outbox s where s.dedupe_key = message_id collate "C";
    if not found then
        -- A later part may come long after its order's message was finished and pruned.
        standing := case when message_id is not null and (c.may_be_pruned or not p.is_renewal
                                                          and (o.shipped_by = any(payment_keys)) is not true)
                         then 'ended' else 'open' end;
        fate := case when standing = 'open' then 'unaccounted' when o.handled_by = 'legacy' then 'old_handler' else 'shipped' end;
        return;
    end if;
    standing := shiponce.standing_of_message(m);
    fate := case m.state when 'discarded' then 'dismissed' when 'suppressed' then 'old_handler'
                 when 'published' then case standing when 'ended' then 'shipped' else 'not_consumed' end
                 else 'not_published' end;
    if m.state = 'pending' then
        subject := m.tenant || '.' || m.event_type;
    elsif m.state = 'held' then
        select s.dedupe_key into message_id from shiponce.messages s where s.id = (
            select u.id from shiponce.unsent_messages u
            where u.ordering_key = m.ordering_key and u.tenant = m.tenant and u.state || '' = 'dead' order by u.sequence limit 1);
    end if;
end $$;
CREATE TABLE shiponce.messages (
    id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    sequence bigint,
    tenant text NOT NULL,
    dedupe_key text NOT NULL COLLATE pg_catalog."C",
    event_type text NOT NULL,
    ordering_key text COLLATE pg_catalog."C",
    traceparent text,
    body text,
    erased_at timestamp with time zone,
    payload text,
    raw_body bytea,
    options jsonb
);
CREATE TABLE shiponce.settled_messages (
    id bigint NOT NULL,
    queued_at timestamp with time zone NOT NULL,
    published_at timestamp with time zone,
    attempts integer NOT NULL,
    state text NOT NULL,
    settled_type text,
    last_error text,
    accepted_at timestamp with time zone,
    CONSTRAINT settled_messages_state_check CHECK ((state <> ALL (ARRAY['pending'::text, 'dead'::text, 'held'::text])))
);
CREATE VIEW shiponce.fulfilment_outbox AS
 SELECT m.id,
    m.created_at,
    s.queued_at,
    s.queued_at AS due_at,
    s.published_at,
    m.sequence,
    s.attempts,
    s.state,
    m.tenant,
    m.dedupe_key,
    m.event_type,
    m.ordering_key,
    s.last_error,
    m.traceparent,
    (COALESCE(m.body, encode(m.raw_body, 'escape'::text), shiponce.envelope(m.tenant, m.event_type, m.dedupe_key, m.created_at, m.ordering_key, m.sequence, m.payload)) COLLATE "default") AS body,
    s.accepted_at,
    m.erased_at,
    m.raw_body,
    m.options,
    s.place,
    s.settled_type
   FROM (shiponce.messages m
     JOIN ( SELECT unsent_messages.id,
            unsent_messages.queued_at,
            unsent_messages.published_at,
            unsent_messages.attempts,
            unsent_messages.state,
            unsent_messages.last_error,
            unsent_messages.place,
            NULL::text AS settled_type,
            NULL::timestamp with time zone AS accepted_at
           FROM shiponce.unsent_messages
        UNION ALL
         SELECT settled_messages.id,
            settled_messages.queued_at,
            settled_messages.published_at,
            settled_messages.attempts,
            settled_messages.state,
            settled_messages.last_error,
            NULL::bigint AS int8,
            settled_messages.settled_type,
            settled_messages.accepted_at
           FROM shiponce.settled_messages) s USING (id));
CREATE FUNCTION shiponce.standing_of_message(m shiponce.fulfilment_outbox) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
    return case
        when m.state = 'discarded' then 'ended'
        when m.state = 'suppressed' then
            case when shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant)
                 then 'open' else 'ended' end
        when m.state = 'pending' and m.queued_at between now() - interval '1 minute' and now() then 'waiting'
        when m.state <> 'published' then 'open'
        when not shiponce.is_awaited(m.dedupe_key) then 'ended'
        when shiponce.is_within_deadline(m.dedupe_key) then 'waiting'
        else 'open' end;
end $$;
CREATE FUNCTION shiponce.subscriptions_of(reference text, tenant text, with_periods boolean) RETURNS jsonb
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
begin
    return to_jsonb(array(
        select coalesce(p.entitlement, '{}') || jsonb_build_object(
                   'gateway', p.gateway, 'subscription_id', p.subscription_id, 'is_unclear', p.unclear_since is not null,
                   'periods', case when with_periods then shiponce.periods_of(p) end)
        from shiponce.plans p where p.reference = $1 and p.tenant = $2 order by p.gateway, p.subscription_id));
end $_$;
CREATE FUNCTION shiponce.sum_captures(only_tenant text, since timestamp with time zone, until timestamp with time zone) RETURNS TABLE(tenant text, gateway text, currency text, fate text, capture_count bigint, captured_minor bigint)
    LANGUAGE sql STABLE
    SET jit TO 'off'
    SET work_mem TO '32MB'
    AS $_$
    with returned as (
        select tenant, gateway, payment_id, currency, sum(amount_minor) as minor from shiponce.returns
        where amount_minor > 0 group by 1, 2, 3, 4
    ), unusual_orders as (
        select tenant, reference from shiponce.reviews
        union select tenant, reference from shiponce.orders where unshipped_parts_since is not null
        union select tenant, substr(ordering_key, 7) collate "default" from shiponce.unsent_messages
              where starts_with(ordering_key, 'order:')
        union select tenant, substr(ordering_key, 7) collate "default" from shiponce.messages
              where id = any(array(select id from shiponce.settled_messages where state = 'discarded'))
    ), sorted as (
        select c.tenant, c.gateway, c.currency, c.attempt_count, c.captured_minor * c.attempt_count as minor, case
            when r.minor >= c.captured_minor * c.attempt_count then 'gone_back'
            when o.payment_id is null and u.reference is null and c.reference is not null
             and c.handled_by is distinct from 'legacy' then 'shipped'
            else (select case f.standing when 'open' then 'problem' when 'waiting' then 'under_way' else f.fate end
                  from shiponce.fate_of_capture(c.tenant, c.gateway, c.payment_id) f) end as fate
        from shiponce.captures c
        left join returned r using (payment_id, gateway, tenant, currency)
        left join shiponce.open_captures o using (payment_id, gateway, tenant)
        left join unusual_orders u using (reference, tenant)
        where c.captured_at >= $2 and c.captured_at < $3 and ($1 is null or c.tenant = $1)
    )
    select tenant, gateway, currency, fate, sum(attempt_count)::bigint, sum(minor)::bigint from sorted group by 1, 2, 3, 4
$_$;
CREATE FUNCTION shiponce.takes(q shiponce.queues, tenant text, event_type text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $_$ select '.' || $2 || '.' || $3 ~ q.key_regex and not starts_with($3, 'publish/') $_$;
CREATE FUNCTION shiponce.unaccounted_captures() RETURNS SETOF shiponce.open_captures
    LANGUAGE sql STABLE
    AS $$
    with fresh as materialized (
        select * from shiponce.due_captures(100)
        union
        (select * from shiponce.open_captures where is_unaccounted order by since limit 100)
    )
    (select c.* from shiponce.audit_captures(array(select row(fresh.*)::shiponce.open_captures from fresh)) a
     join fresh c using (payment_id, gateway, tenant) where a.standing = 'unaccounted' order by c.since)
    union all
    (select * from shiponce.open_captures c
     where is_unaccounted and (payment_id, gateway, tenant) not in (select payment_id, gateway, tenant from fresh)
     order by since)
$$;
CREATE FUNCTION shiponce.waiting_messages(only_tenant text, max_count bigint) RETURNS SETOF shiponce.unsent_messages
    LANGUAGE sql STABLE
    AS $_$
    (select first.* from (values (0, 0), (0, 1), (1, 0), (1, 1)) lanes(is_own, is_parked),
        lateral (select (is_own::bigint << 62) | (is_parked::bigint << 63) as first_place) lane,
        shiponce.first_in_line(first_place, first_place + ((1::bigint << 62) - 1)) first
     where $1 is null or first.tenant = $1 limit $2)
    union all
    (select * from shiponce.unsent_messages
     where state = 'pending' and place is null and queued_at <= now() and ($1 is null or tenant = $1)
     order by queued_at limit 1)
$_$;
CREATE FUNCTION shiponce.watch_until(q shiponce.queues, until timestamp with time zone, max_rows bigint) RETURNS shiponce.queues
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    last record;
begin
    with step as materialized (
        select o.id, m.tenant, m.event_type, m.dedupe_key, o.published_at from (
            select id, published_at from shiponce.settled_messages
            where published_at >= q.watched_until and published_at < until
              and (published_at > q.watched_until or id > q.watched_until_id)
            order by published_at, id limit max_rows) o, lateral (select * from shiponce.messages where id = o.id offset 0) m
    ), begun as (
        insert into shiponce.watches (queue, outbox_id, message_id, tenant, due_at)
        select q.name, s.id, s.dedupe_key, s.tenant, s.published_at + q.acknowledge_within from step s
        where case when not shiponce.takes(q, s.tenant, s.event_type) then false
                   when exists (select from shiponce.acknowledgements a
                                where a.message_id = s.dedupe_key and a.queue = q.name offset 0) then false
                   else q.watches_all_types or shiponce.is_watched(q, s.tenant, s.event_type, s.published_at) end
          and not exists (select from shiponce.operator_actions a
                          where a.target = s.dedupe_key collate "default" and a.action = 'queues.discard'
                            and starts_with(a.note || ':', q.name || ':') offset 0)
        on conflict do nothing
    )
    select published_at, id into last from step order by published_at desc, id desc limit 1;
    if last.id is not null then
        select last.published_at, last.id into q.watched_until, q.watched_until_id;
    end if;
    return q;
end $$;
CREATE FUNCTION shiponce.withheld(o shiponce.orders) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
    select coalesce(o.withheld, case when o.status = 'refunded' then o.covered_by else '{}' end)
$$;
CREATE FUNCTION shiponce.write_message(tenant text, event_type text, dedupe_key text, ordering_key text, payload text, body text, raw_body bytea, options jsonb, not_before timestamp with time zone, bytes integer) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION shiponce.write_published(exchange text, routing_key text, body text, raw_body bytea, dedupe_key text, properties jsonb, ordering_key text, not_before timestamp with time zone, tenant text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE TABLE shiponce.acknowledged_types (
    id bigint NOT NULL,
    queue text NOT NULL,
    event_type text NOT NULL,
    since timestamp with time zone NOT NULL,
    is_new boolean DEFAULT true NOT NULL
);
ALTER TABLE shiponce.acknowledged_types ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.acknowledged_types_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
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
CREATE TABLE shiponce.answers (
    tenant text NOT NULL,
    reference text NOT NULL,
    endpoint text NOT NULL,
    answered_at timestamp with time zone NOT NULL,
    found_count bigint NOT NULL,
    failure text
);
CREATE TABLE shiponce.backfills (
    name text NOT NULL,
    last_key text DEFAULT ''::text NOT NULL,
    last_tenant text DEFAULT ''::text NOT NULL,
    is_done boolean DEFAULT false NOT NULL,
    last_gateway text DEFAULT ''::text NOT NULL
);
CREATE VIEW shiponce.captures AS
 SELECT p.captured_at,
    p.tenant,
    p.gateway,
    p.payment_id,
    p.reference,
    p.captured_minor,
    p.currency,
    p.handled_by,
    (p.details -> 'captured_attempts'::text) AS attempts,
    GREATEST(jsonb_array_length((p.details -> 'captured_attempts'::text)), 1) AS attempt_count
   FROM shiponce.payments p
  WHERE ((p.captured_minor > 0) AND (p.status = 'captured'::text) AND
        CASE
            WHEN p.is_stand_in THEN (NOT (EXISTS ( SELECT
               FROM shiponce.payments s
              WHERE ((s.invoice_id = p.invoice_id) AND (s.gateway = p.gateway) AND (s.tenant = p.tenant) AND (s.captured_minor > 0) AND (ROW(s.is_stand_in, s.payment_id) < ROW(p.is_stand_in, p.payment_id)))
             OFFSET 0)))
            ELSE true
        END);
CREATE TABLE shiponce.chores (
    name text NOT NULL,
    due_at timestamp with time zone NOT NULL
);
CREATE TABLE shiponce.dead_letters (
    id bigint NOT NULL,
    queue text NOT NULL,
    message_id text COLLATE pg_catalog."C",
    tenant text,
    reason text,
    died_at timestamp with time zone DEFAULT now() NOT NULL,
    redrive_at timestamp with time zone,
    properties text NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE shiponce.dead_letters ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.dead_letters_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.deliverers (
    queue text NOT NULL,
    process_id text NOT NULL,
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
CREATE TABLE shiponce.forward_leases (
    receipt_id bigint NOT NULL,
    endpoint text NOT NULL,
    delivery_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE shiponce.gateway_subscriptions (
    tenant text NOT NULL,
    gateway text NOT NULL,
    id text NOT NULL,
    reference text,
    claimed_reference text,
    changes jsonb NOT NULL,
    answer jsonb,
    heard_at timestamp with time zone NOT NULL,
    gives_access boolean NOT NULL,
    first_heard_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shiponce.held_back_payments (
    tenant text NOT NULL,
    gateway text NOT NULL,
    payment_id text NOT NULL,
    endpoint text NOT NULL,
    reference text NOT NULL,
    found_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shiponce.returns (
    tenant text NOT NULL,
    gateway text NOT NULL,
    payment_id text NOT NULL,
    kind text NOT NULL,
    id text NOT NULL,
    at timestamp with time zone NOT NULL,
    amount_minor bigint NOT NULL,
    currency text NOT NULL
);
CREATE VIEW shiponce.ledger AS
 SELECT captures.captured_at AS at,
    captures.tenant,
    captures.gateway,
    'capture'::text AS kind,
        CASE
            WHEN (captures.attempt = 1) THEN captures.payment_id
            ELSE (captures.attempts ->> (captures.attempt - 1))
        END AS id,
    captures.payment_id,
    captures.reference,
    captures.captured_minor AS amount_minor,
    captures.currency
   FROM ( SELECT captures_1.captured_at,
            captures_1.tenant,
            captures_1.gateway,
            captures_1.payment_id,
            captures_1.reference,
            captures_1.captured_minor,
            captures_1.currency,
            captures_1.handled_by,
            captures_1.attempts,
            captures_1.attempt_count,
            generate_series(1, captures_1.attempt_count) AS attempt
           FROM shiponce.captures captures_1) captures
UNION ALL
 SELECT r.at,
    r.tenant,
    r.gateway,
    r.kind,
    r.id,
    r.payment_id,
    p.reference,
    (- r.amount_minor) AS amount_minor,
    r.currency
   FROM (shiponce.returns r
     LEFT JOIN shiponce.payments p USING (payment_id, gateway, tenant))
  WHERE (r.amount_minor > 0);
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
    is_folded boolean DEFAULT false NOT NULL,
    failed_at timestamp with time zone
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
ALTER TABLE shiponce.messages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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
    mode text NOT NULL,
    set_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shiponce.notifiers (
    channel text NOT NULL,
    process_id text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    told jsonb DEFAULT '{}'::jsonb NOT NULL
);
CREATE TABLE shiponce.operator_actions (
    id bigint NOT NULL,
    tenant text,
    action text NOT NULL,
    target text NOT NULL,
    actor text NOT NULL,
    note text,
    at timestamp with time zone DEFAULT now() NOT NULL,
    login text NOT NULL,
    changes jsonb DEFAULT '[]'::jsonb NOT NULL,
    token_id bigint DEFAULT (NULLIF(current_setting('shiponce.token_id'::text, true), ''::text))::bigint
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
    ordering_key text NOT NULL COLLATE pg_catalog."C",
    base_sequence bigint,
    taken_count integer
);
CREATE TABLE shiponce.orders_to_judge (
    id bigint NOT NULL,
    tenant text NOT NULL,
    reference text NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    last_error text,
    changed_at timestamp with time zone DEFAULT now() NOT NULL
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
ALTER TABLE shiponce.posts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shiponce.posts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shiponce.problem_dismissals (
    kind text NOT NULL,
    subject text NOT NULL,
    tenant text NOT NULL,
    news_at timestamp with time zone NOT NULL
);
CREATE TABLE shiponce.processes (
    id text NOT NULL,
    kind text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    file_endpoints text[] DEFAULT '{}'::text[] NOT NULL,
    refusals jsonb DEFAULT '{}'::jsonb NOT NULL,
    troubles jsonb DEFAULT '[]'::jsonb NOT NULL,
    beat_count bigint DEFAULT 0 NOT NULL
);
CREATE TABLE shiponce.questions (
    tenant text NOT NULL,
    endpoint text NOT NULL,
    reference text NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    ask_count integer DEFAULT 0 NOT NULL,
    is_urgent boolean DEFAULT false NOT NULL,
    times_checked integer DEFAULT 0 NOT NULL,
    checked_at timestamp with time zone,
    is_thorough boolean DEFAULT false NOT NULL
);
CREATE TABLE shiponce.reconciliations (
    tenant text NOT NULL,
    endpoint text NOT NULL,
    every interval NOT NULL,
    begun_at timestamp with time zone DEFAULT now() NOT NULL,
    read_until timestamp with time zone,
    pass_count bigint DEFAULT 0 NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    last_error text,
    failing_since timestamp with time zone,
    is_key_refused boolean DEFAULT false NOT NULL
);
CREATE TABLE shiponce.replaced_endpoints (
    tenant text NOT NULL,
    name text NOT NULL,
    gateway text NOT NULL,
    settings jsonb NOT NULL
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
CREATE TABLE shiponce.retired_keys (
    bucket bigint NOT NULL,
    sequences jsonb NOT NULL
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
    location text,
    is_trouble boolean DEFAULT false NOT NULL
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
CREATE TABLE shiponce.set_aside_items (
    tenant text NOT NULL,
    endpoint text NOT NULL,
    kind text NOT NULL,
    id text NOT NULL,
    has_refund boolean NOT NULL,
    error text NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL,
    try_count integer DEFAULT 1 NOT NULL,
    tried_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE shiponce.stored_endpoints (
    tenant text NOT NULL,
    name text NOT NULL,
    version bigint NOT NULL,
    settings text,
    sealed_secrets bytea,
    sealed_api bytea
);
CREATE VIEW shiponce.subscriptions AS
 SELECT p.tenant,
    p.gateway,
    p.reference,
    p.subscription_id,
    e.plan,
    e.quantity,
    e.state,
    e.has_access,
    e.paid_through,
    e.cancel_at_period_end
   FROM shiponce.plans p,
    LATERAL jsonb_to_record(p.entitlement) e(plan text, quantity bigint, state text, has_access boolean, paid_through timestamp with time zone, cancel_at_period_end boolean)
  WHERE (p.entitlement IS NOT NULL);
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
CREATE TABLE shiponce.transmissions (
    id_sha256 bytea NOT NULL,
    body_sha256 bytea NOT NULL,
    kept_until timestamp with time zone NOT NULL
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
CREATE TABLE shiponce.watches (
    queue text NOT NULL,
    message_id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    due_at timestamp with time zone NOT NULL,
    outbox_id bigint
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');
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
    last_try_failed boolean DEFAULT false NOT NULL,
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
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_back', '', 'default:payment.needs_review:razorpay:pi_back:refund_reversed', 'back');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_back', 'case_back', 'default:refund.failed:razorpay:case_back', 'back');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_gone', 'case_gone', 'default:refund.succeeded:razorpay:case_gone', 'gone');
INSERT INTO shiponce.announcements VALUES ('default', 'razorpay', 'pi_short', '', 'default:payment.needs_review:razorpay:pi_short:amount_mismatch', 'short');
INSERT INTO shiponce.backfills VALUES ('paid_minor', '', '', true, '');
INSERT INTO shiponce.backfills VALUES ('refund_reversed', '', '', true, '');
INSERT INTO shiponce.backfills VALUES ('open_captures', '', '', true, '');
INSERT INTO shiponce.backfills VALUES ('ledger', '', '', true, '');
INSERT INTO shiponce.destination VALUES (true, 1, 'shop_f5581f7053c1', '/', '{"127.0.0.1:21498 vhost /"}', 'shop_f5581f7053c1.id.013a5e0911746d52', 0, '2026-12-31 23:00:29.060707+00', true, 1, 3, '2026-12-31 23:00:29.123167+00');
INSERT INTO shiponce.endpoint_secrets VALUES ('default', 'stripe', '6a32', NULL, '2026-12-31 23:00:29.302774+00');
INSERT INTO shiponce.endpoint_secrets VALUES ('default', 'razorpay', '6a32', NULL, '2026-12-31 23:00:29.322559+00');
INSERT INTO shiponce.endpoint_secrets VALUES ('default', 'payu', '6a32', NULL, '2026-12-31 23:00:29.308464+00');
INSERT INTO shiponce.endpoints VALUES ('default', 'payu', 'enforce', false, 'payu', false, '{"tenant": "default", "gateway": "payu", "url_token": "hidden", "merchant_key": "shop", "relay_events": [], "reference_key": "udf1", "shared_account": false}', '2026-12-31 23:00:28.997439+00', '2026-12-31 23:00:29.308464+00', '2026-12-31 23:00:28.997439+00');
INSERT INTO shiponce.endpoints VALUES ('default', 'stripe', 'shadow', false, 'stripe', false, '{"mode": "shadow", "tenant": "default", "gateway": "stripe", "relay_events": [], "shared_account": false}', NULL, '2026-12-31 23:00:29.302774+00', '2026-12-31 23:00:28.997439+00');
INSERT INTO shiponce.endpoints VALUES ('default', 'razorpay', 'enforce', false, 'razorpay', false, '{"tenant": "default", "gateway": "razorpay", "relay_events": [], "shared_account": false}', '2026-12-31 23:00:28.997439+00', '2026-12-31 23:00:29.322559+00', '2026-12-31 23:00:28.997439+00');
INSERT INTO shiponce.installation VALUES (true, '{"table": "16852", "server": 7725606777991097862, "version": 15, "database": "17284", "timeline": "00000001"}', false, NULL, '-infinity', NULL, 0);
INSERT INTO shiponce.links VALUES ('default', 'razorpay', 'order_pi_paid', 'paid');
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-31 23:00:29.176212+00', 1, 'default', 'default:payment.failed:razorpay:pi_open', 'payment.failed', 'order:open', NULL, '{"specversion":"1.0","id":"default:payment.failed:razorpay:pi_open","source":"/shiponce/default","type":"payment.failed","subject":"open","time":"2026-12-31T23:00:29.170Z","partitionkey":"order:open","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"open","status":"payment_pending","amount_minor":50000,"currency":"INR","paid_minor":0,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_open","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-31 23:00:29.186616+00', 1, 'default', 'default:order.authorized:held', 'order.authorized', 'order:held', NULL, '{"specversion":"1.0","id":"default:order.authorized:held","source":"/shiponce/default","type":"order.authorized","subject":"held","time":"2026-12-31T23:00:29.185Z","partitionkey":"order:held","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"held","status":"authorized","amount_minor":50000,"currency":"INR","paid_minor":0,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_held","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-31 23:00:29.195802+00', 1, 'default', 'default:order.paid:paid', 'order.paid', 'order:paid', NULL, '{"specversion":"1.0","id":"default:order.paid:paid","source":"/shiponce/default","type":"order.paid","subject":"paid","time":"2026-12-31T23:00:29.193Z","partitionkey":"order:paid","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"paid","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_paid","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-31 23:00:29.21962+00', 2, 'default', 'default:dispute.opened:razorpay:case_paid:chargeback', 'dispute.opened', 'order:paid', NULL, '{"specversion":"1.0","id":"default:dispute.opened:razorpay:case_paid:chargeback","source":"/shiponce/default","type":"dispute.opened","subject":"paid","time":"2026-12-31T23:00:29.216Z","partitionkey":"order:paid","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"paid","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_paid","dispute_id":"case_paid","dispute_minor":50000,"stage":"chargeback","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-31 23:00:29.232434+00', 1, 'default', 'default:order.paid:back', 'order.paid', 'order:back', NULL, '{"specversion":"1.0","id":"default:order.paid:back","source":"/shiponce/default","type":"order.paid","subject":"back","time":"2026-12-31T23:00:29.230Z","partitionkey":"order:back","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"back","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_back","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-31 23:00:29.242291+00', 2, 'default', 'default:refund.succeeded:razorpay:case_back', 'refund.succeeded', 'order:back', NULL, '{"specversion":"1.0","id":"default:refund.succeeded:razorpay:case_back","source":"/shiponce/default","type":"refund.succeeded","subject":"back","time":"2026-12-31T23:00:29.240Z","partitionkey":"order:back","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"back","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-31 23:00:29.242291+00', 3, 'default', 'default:order.refunded:razorpay:case_back', 'order.refunded', 'order:back', NULL, '{"specversion":"1.0","id":"default:order.refunded:razorpay:case_back","source":"/shiponce/default","type":"order.refunded","subject":"back","time":"2026-12-31T23:00:29.240Z","partitionkey":"order:back","sequence":"0000000003","datacontenttype":"application/json","data":{"reference":"back","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-31 23:00:29.253849+00', 4, 'default', 'default:payment.needs_review:razorpay:pi_back:refund_reversed', 'payment.needs_review', 'order:back', NULL, '{"specversion":"1.0","id":"default:payment.needs_review:razorpay:pi_back:refund_reversed","source":"/shiponce/default","type":"payment.needs_review","subject":"back","time":"2026-12-31T23:00:29.251Z","partitionkey":"order:back","sequence":"0000000004","datacontenttype":"application/json","data":{"reference":"back","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_back","reason":"refund_reversed","captured_minor":50000,"captured_currency":"INR","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-31 23:00:29.253849+00', 5, 'default', 'default:refund.failed:razorpay:case_back', 'refund.failed', 'order:back', NULL, '{"specversion":"1.0","id":"default:refund.failed:razorpay:case_back","source":"/shiponce/default","type":"refund.failed","subject":"back","time":"2026-12-31T23:00:29.251Z","partitionkey":"order:back","sequence":"0000000005","datacontenttype":"application/json","data":{"reference":"back","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_back","refund_id":"case_back","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-31 23:00:29.265306+00', 1, 'default', 'default:order.paid:gone', 'order.paid', 'order:gone', NULL, '{"specversion":"1.0","id":"default:order.paid:gone","source":"/shiponce/default","type":"order.paid","subject":"gone","time":"2026-12-31T23:00:29.264Z","partitionkey":"order:gone","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"gone","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_gone","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (11, '2026-12-31 23:00:29.272487+00', 2, 'default', 'default:refund.succeeded:razorpay:case_gone', 'refund.succeeded', 'order:gone', NULL, '{"specversion":"1.0","id":"default:refund.succeeded:razorpay:case_gone","source":"/shiponce/default","type":"refund.succeeded","subject":"gone","time":"2026-12-31T23:00:29.270Z","partitionkey":"order:gone","sequence":"0000000002","datacontenttype":"application/json","data":{"reference":"gone","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_gone","refund_id":"case_gone","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (12, '2026-12-31 23:00:29.272487+00', 3, 'default', 'default:order.refunded:razorpay:case_gone', 'order.refunded', 'order:gone', NULL, '{"specversion":"1.0","id":"default:order.refunded:razorpay:case_gone","source":"/shiponce/default","type":"order.refunded","subject":"gone","time":"2026-12-31T23:00:29.270Z","partitionkey":"order:gone","sequence":"0000000003","datacontenttype":"application/json","data":{"reference":"gone","status":"refunded","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":50000,"gateway":"razorpay","payment_id":"pi_gone","refund_id":"case_gone","refund_minor":50000,"refund_currency":"INR","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (13, '2026-12-31 23:00:29.291726+00', 1, 'default', 'default:payment.needs_review:razorpay:pi_short:amount_mismatch', 'payment.needs_review', 'order:short', NULL, '{"specversion":"1.0","id":"default:payment.needs_review:razorpay:pi_short:amount_mismatch","source":"/shiponce/default","type":"payment.needs_review","subject":"short","time":"2026-12-31T23:00:29.290Z","partitionkey":"order:short","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"short","status":"payment_pending","amount_minor":50000,"currency":"INR","paid_minor":0,"refunded_minor":0,"gateway":"razorpay","payment_id":"pi_short","reason":"amount_mismatch","captured_minor":1,"captured_currency":"INR","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (14, '2026-12-31 23:00:29.306576+00', 1, 'default', 'default:order.paid:legacy', 'order.paid', 'order:legacy', NULL, '{"specversion":"1.0","id":"default:order.paid:legacy","source":"/shiponce/default","type":"order.paid","subject":"legacy","time":"2026-12-31T23:00:29.305Z","partitionkey":"order:legacy","sequence":"0000000001","datacontenttype":"application/json","data":{"reference":"legacy","status":"paid","amount_minor":50000,"currency":"INR","paid_minor":50000,"refunded_minor":0,"gateway":"stripe","payment_id":"pi_legacy","metadata":{}}}', NULL, NULL, NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (15, '2026-12-31 23:00:31.06623+00', 1, 'default', 'default:note:dead', 'note', 'app:k', NULL, NULL, NULL, '0', NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (16, '2026-12-31 23:00:31.074184+00', 2, 'default', 'default:note:1', 'note', 'app:k', NULL, NULL, NULL, '1', NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (17, '2026-12-31 23:00:31.14304+00', NULL, 'default', 'default:note:2', 'note', NULL, NULL, NULL, NULL, '2', NULL, NULL);
INSERT INTO shiponce.messages OVERRIDING SYSTEM VALUE VALUES (18, '2026-12-31 23:00:31.143535+00', NULL, 'default', 'default:note:3', 'note', NULL, NULL, NULL, NULL, '3', NULL, NULL);
INSERT INTO shiponce.migrations VALUES (1, 'tables', '2026-12-31 23:00:28.932333+00', true, '\x25f7a1a874abf54473d4776c326e7bdaf8e0e858234bb952da76210a9cf37df33f000ffde1d475317f595b5b442a7688', 22456057);
INSERT INTO shiponce.migrations VALUES (2, 'shop functions', '2026-12-31 23:00:28.932333+00', true, '\xb316c8478f0c2dd4b03924073a898dbcb7e5412390ffed71074f8b2feb45dcb7342dfa5dcfa63c129ad43df86b443c35', 3592077);
INSERT INTO shiponce.migrations VALUES (3, 'ledger functions', '2026-12-31 23:00:28.932333+00', true, '\x83e4016d2be80009105fea3f02c11771c6ad3165a26579b9fb5792f5b1f6450d78af4d6e248e51311cd95dba4868099c', 2851805);
INSERT INTO shiponce.migrations VALUES (4, 'relay functions', '2026-12-31 23:00:28.932333+00', true, '\xd6578003194d104fb8e0c2d7d7f32227f0ed90560605a0f818ee565d3863b3c8035f09a6b0913567f72dae6e4c3055ba', 960105);
INSERT INTO shiponce.migrations VALUES (5, 'money', '2026-12-31 23:00:28.932333+00', true, '\xb8fea1ed0c44b122ae0cbda254b763964d29307dbaaa953d7c9a5ec4751889e3599f4f6445777592a3e944d2334a3e1f', 23475247);
INSERT INTO shiponce.migrations VALUES (6, 'revocations and problems', '2026-12-31 23:00:28.932333+00', true, '\x1eb044c30aa962787307a8157fbd1fdf13d13f96ffd00de5d5535f7c6433f6fc74250f27b1495b5ad6f2758806b0ea59', 18750283);
INSERT INTO shiponce.migrations VALUES (7, 'settled messages', '2026-12-31 23:00:28.932333+00', true, '\x0841e515440dd021d947dd3d2cfe2f99e31c7e1e1924ae331b32e0977cd3ae9b82aa98464bb4f5cf201abc1b6150aa0c', 3780102);
INSERT INTO shiponce.migrations VALUES (8, 'outbox', '2026-12-31 23:00:28.932333+00', true, '\xee5c901d3f72f861c5abb963065cb0b9f274856b92397e9c53959b6cf5a3a29da8e81a15d79095d21e4a33b17a4f8d0c', 10964523);
INSERT INTO shiponce.migrations VALUES (9, 'subscriptions ledger and posts', '2026-12-31 23:00:28.932333+00', true, '\x69cd29825da221af6b5eb3c1233f919cdeaeba30830c49f7584ae7617a597f7ac441c65882f051d4f0d208ca8c4ab951', 12424150);
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'payment', 'shadow', '2026-12-31 23:00:31.197862+00');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'refund', 'shadow', '2026-12-31 23:00:31.197862+00');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'dispute', 'shadow', '2026-12-31 23:00:31.197862+00');
INSERT INTO shiponce.mode_overrides VALUES ('default', 'stripe', 'other', 'shadow', '2026-12-31 23:00:31.197862+00');
INSERT INTO shiponce.notifiers VALUES ('log', '6263ecefdba4e33c', '2026-12-31 23:00:53.951153+00', '{}');
INSERT INTO shiponce.open_captures VALUES ('default', 'razorpay', 'pi_paid', 'order', '2026-12-31 23:00:29.19041+00', '2026-12-31 23:15:29.19041+00', false, false);
INSERT INTO shiponce.open_captures VALUES ('default', 'razorpay', 'pi_back', 'order', '2026-12-31 23:00:29.226921+00', '2026-12-31 23:15:29.226921+00', false, false);
INSERT INTO shiponce.open_captures VALUES ('default', 'razorpay', 'pi_gone', 'order', '2026-12-31 23:00:29.260818+00', '2026-12-31 23:15:29.260818+00', false, false);
INSERT INTO shiponce.open_captures VALUES ('default', 'razorpay', 'pi_short', 'order', '2026-12-31 23:00:29.287128+00', '2026-12-31 23:15:29.287128+00', false, false);
INSERT INTO shiponce.open_captures VALUES ('default', 'stripe', 'pi_legacy', 'order', '2026-12-31 23:00:29.303291+00', '2026-12-31 23:15:29.303291+00', false, false);
INSERT INTO shiponce.open_captures VALUES ('default', 'payu', 'pi_waits', 'unknown_order', '2026-12-31 23:00:29.308871+00', '2026-12-31 23:15:29.308871+00', false, false);
INSERT INTO shiponce.open_captures VALUES ('default', 'razorpay', 'pi_unmatched', 'unknown_order', '2026-12-31 23:00:29.315274+00', '2026-12-31 23:15:29.315274+00', false, false);
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'outbox.discard', 'default:note:3', 'tester', NULL, '2026-12-31 23:00:31.16907+00', 'postgres', '[]', NULL);
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'mode.set', 'default/stripe', 'tester', 'shadow for all', '2026-12-31 23:00:31.197862+00', 'postgres', '[]', NULL);
INSERT INTO shiponce.operator_actions OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'orders.mark_paid', 'free', 'sql:postgres', 'voucher', '2026-12-31 23:00:31.212093+00', 'postgres', '[]', NULL);
INSERT INTO shiponce.ordering_keys VALUES ('default', 'app:k', 0, 2);
INSERT INTO shiponce.orders VALUES ('default', 'open', 'payment_pending', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-31 23:00:29.147289+00', NULL, NULL, NULL, false, NULL, '{}', '{}', 1, '[]', 0, false, NULL, NULL, false, false, '{}');
INSERT INTO shiponce.orders VALUES ('default', 'held', 'authorized', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-31 23:00:29.179581+00', NULL, NULL, NULL, false, NULL, '{}', '{default:order.authorized:held}', 1, '[{"at": "2026-12-31T23:00:29.18633+00:00", "to": "authorized", "from": "payment_pending"}]', 0, false, NULL, NULL, false, false, '{}');
INSERT INTO shiponce.orders VALUES ('default', 'paid', 'paid', 50000, 'INR', 0, '{}', '2026-12-31 23:00:29.19041+00', 'shiponce', '2026-12-31 23:00:29.188405+00', NULL, NULL, NULL, true, 'razorpay:pi_paid', '{razorpay:pi_paid}', '{default:order.paid:paid}', 2, '[{"at": "2026-12-31T23:00:29.195656+00:00", "to": "paid", "from": "payment_pending"}]', 50000, false, NULL, NULL, false, false, '{}');
INSERT INTO shiponce.orders VALUES ('default', 'back', 'paid', 50000, 'INR', 0, '{}', '2026-12-31 23:00:29.226921+00', 'shiponce', '2026-12-31 23:00:29.222937+00', NULL, NULL, NULL, true, 'razorpay:pi_back', '{razorpay:pi_back}', '{default:order.paid:back,default:order.refunded:razorpay:case_back}', 5, '[{"at": "2026-12-31T23:00:29.232313+00:00", "to": "paid", "from": "payment_pending"}, {"at": "2026-12-31T23:00:29.242167+00:00", "to": "refunded", "from": "paid"}, {"at": "2026-12-31T23:00:29.252901+00:00", "to": "paid", "from": "refunded"}]', 50000, false, NULL, NULL, true, false, '{razorpay:pi_back}');
INSERT INTO shiponce.orders VALUES ('default', 'gone', 'refunded', 50000, 'INR', 50000, '{}', '2026-12-31 23:00:29.260818+00', 'shiponce', '2026-12-31 23:00:29.2575+00', NULL, NULL, NULL, true, 'razorpay:pi_gone', '{razorpay:pi_gone}', '{default:order.paid:gone,default:order.refunded:razorpay:case_gone}', 3, '[{"at": "2026-12-31T23:00:29.265207+00:00", "to": "paid", "from": "payment_pending"}, {"at": "2026-12-31T23:00:29.272316+00:00", "to": "refunded", "from": "paid"}]', 50000, false, NULL, NULL, true, false, '{razorpay:pi_gone}');
INSERT INTO shiponce.orders VALUES ('default', 'cancelled', 'cancelled', 50000, 'INR', 0, '{}', NULL, NULL, '2026-12-31 23:00:29.274407+00', '2026-12-31 23:00:29.274407+00', NULL, NULL, false, NULL, '{}', '{}', 0, '[{"at": "2026-12-31T23:00:29.278569+00:00", "to": "cancelled", "from": "payment_pending"}]', 0, false, NULL, NULL, NULL, false, NULL);
INSERT INTO shiponce.orders VALUES ('default', 'old', 'partially_refunded', 50000, 'INR', 100, '{}', '2026-12-31 23:00:29.274407+00', 'shiponce', '2026-12-31 23:00:29.274407+00', NULL, NULL, NULL, true, 'razorpay:pi_old', '{razorpay:pi_old}', '{}', 0, '[]', 50000, false, NULL, NULL, NULL, false, NULL);
INSERT INTO shiponce.orders VALUES ('default', 'short', 'payment_pending', 50000, 'INR', 0, '{}', NULL, 'shiponce', '2026-12-31 23:00:29.274407+00', NULL, NULL, NULL, false, NULL, '{}', '{}', 1, '[]', 0, false, NULL, NULL, false, false, '{}');
INSERT INTO shiponce.orders VALUES ('default', 'legacy', 'paid', 50000, 'INR', 0, '{}', '2026-12-31 23:00:29.303291+00', 'legacy', '2026-12-31 23:00:29.274407+00', NULL, NULL, NULL, true, 'stripe:pi_legacy', '{stripe:pi_legacy}', '{default:order.paid:legacy}', 1, '[{"at": "2026-12-31T23:00:29.30616+00:00", "to": "paid", "from": "payment_pending"}]', 50000, false, NULL, NULL, false, false, '{}');
INSERT INTO shiponce.orders VALUES ('default', 'free', 'paid', 50000, 'INR', 0, '{}', '2026-12-31 23:00:31.212093+00', 'shiponce', '2026-12-31 23:00:29.274407+00', NULL, '2026-12-31 23:00:31.212093+00', 'voucher', false, NULL, '{}', '{}', 0, '[{"at": "2026-12-31T23:00:31.213144+00:00", "to": "paid", "from": "payment_pending"}]', 0, false, NULL, NULL, NULL, false, NULL);
INSERT INTO shiponce.orders_to_judge OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'free', 0, '2026-12-31 23:00:31.212093+00', NULL, '2026-12-31 23:00:31.212093+00');
INSERT INTO shiponce.payment_aliases VALUES ('default', 'stripe', 'ch_pi_legacy', 'pi_legacy');
INSERT INTO shiponce.payment_aliases VALUES ('default', 'payu', 'mpi_waits', 'pi_waits');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_open', 'open', 'failed', NULL, NULL, 'shiponce', '[]', true, '[]', NULL, NULL, '2026-12-31 23:00:29.156102+00', NULL, 'browser', 'open', 'browser', NULL, false, false, '{"heard_at": "2026-12-31T23:00:29.170150546Z"}', false, NULL);
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_held', 'held', 'authorized', NULL, NULL, 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-31 23:00:29.181924+00', NULL, 'browser', 'held', 'browser', NULL, false, false, '{"held": {"minor": 50000, "currency": "INR"}, "heard_at": "2026-12-31T23:00:29.185054918Z"}', false, NULL);
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_paid', 'paid', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[{"stage": "chargeback", "result": null, "currency": "INR", "decided_at": null, "dispute_id": "case_paid", "is_revised": false, "amount_minor": 50000}]', NULL, NULL, '2026-12-31 23:00:29.21316+00', NULL, 'field', 'paid', 'field', NULL, false, false, '{"closing": {"price": {"minor": 50000, "currency": "INR"}, "is_in_parts": false}, "heard_at": "2026-12-31T23:00:29.216801639Z", "purchases": ["order_pi_paid"]}', false, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_back', 'back', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-31 23:00:29.248013+00', NULL, 'browser', 'back', 'browser', NULL, false, false, '{"heard_at": "2026-12-31T23:00:29.251427137Z", "purchases": ["order_pi_back"]}', true, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_gone', 'gone', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-31 23:00:29.267812+00', NULL, 'browser', 'gone', 'browser', NULL, false, false, '{"heard_at": "2026-12-31T23:00:29.270823906Z", "purchases": ["order_pi_gone"]}', true, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_old', 'old', 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', '2026-12-31 23:00:29+00', 100, '2026-12-31 23:00:29.274407+00', NULL, NULL, NULL, NULL, NULL, false, false, NULL, false, '2026-12-31 23:00:29.274407+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_short', 'short', 'captured', 1, 'INR', 'shiponce', '[{"minor": 1, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-31 23:00:29.287128+00', NULL, 'browser', 'short', 'browser', NULL, false, false, '{"heard_at": "2026-12-31T23:00:29.290298658Z", "purchases": ["order_pi_short"]}', false, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.payments VALUES ('default', 'stripe', 'pi_legacy', 'legacy', 'captured', 50000, 'INR', 'legacy', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-31 23:00:29.303291+00', NULL, 'key', 'legacy', 'key', NULL, false, false, '{"heard_at": "2026-12-31T23:00:29.305302141Z"}', false, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.payments VALUES ('default', 'payu', 'pi_waits', NULL, 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-31 23:00:29.515772+00', NULL, NULL, 'waits', 'key', NULL, false, false, '{"heard_at": "2026-12-31T23:00:29.310993884Z", "captured_attempts": ["mpi_waits"]}', false, '2026-12-31 23:00:29.310994+00');
INSERT INTO shiponce.payments VALUES ('default', 'razorpay', 'pi_unmatched', NULL, 'captured', 50000, 'INR', 'shiponce', '[{"minor": 50000, "currency": "INR"}]', false, '[]', NULL, NULL, '2026-12-31 23:00:29.51716+00', NULL, NULL, 'unmatched', 'browser', NULL, false, false, '{"heard_at": "2026-12-31T23:00:29.317124256Z", "purchases": ["order_pi_unmatched"]}', false, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.problem_kinds VALUES ('uncounted', 'urgent', 'Some problems could not be looked for', 'The query for one kind of problem failed, so that kind may be there unseen. The summary has the error, which as a rule
is a lock on a whole table. It ends when the query works again, and cannot be dismissed.', '00:00:00', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('unknown_order', 'urgent', 'A payment names an unknown order', 'A buyer has paid, and the reference in the event is not registered. Register the order, and the payment is applied
within 5 s. After a day its receipts are `unmatched`, and also need `shiponce receipts replay --payment ID`.
If no order is due, refund the payment at the gateway, or run `shiponce receipts dismiss --payment ID`.', '00:01:00', '{payment_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('no_order', 'urgent', 'A payment names no order', 'It may renew a subscription that shiponce does not know, or your checkout may have left out the reference. Run
`shiponce orders link` with the id of the payment or of its subscription. After a day, also run
`shiponce receipts replay --payment ID`. If it is not yours, run `shiponce receipts dismiss --payment ID`.
If others take payments on the same account, set `shared_account = true` on the endpoint. Such payments are then no
problem, which also hides any of your own that lack a reference.', '00:01:00', '{payment_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unmatched_event', 'routine', 'An event about money has no order', 'A hold, a refund or a dispute has come for a payment whose order and capture are not known. The capture''s webhook may
be lost, or the payment may be from before shiponce. Register, link or import its order, and after a day run
`shiponce receipts replay EVENT_ID`. If it is of no order of yours, run `shiponce receipts dismiss EVENT_ID`.', '00:15:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('receipt_error', 'urgent', 'A receipt is in error', 'If your trigger refused it, mend the trigger; it is retried at least once a minute. If the body is unreadable, has a
status that shiponce does not know, or names your order from another account or mode, look at the gateway''s dashboard.
If the buyer did pay, run `shiponce orders record-payment`. Then run `shiponce receipts dismiss EVENT_ID`.', '00:00:00', '{payment_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('receipt_blocked', 'urgent', 'A receipt cannot be applied', 'Its order is locked by one of your transactions, a trigger is too slow, or no receiver has taken it up.
`shiponce doctor` names a long transaction. Clear the way, and the receipt is applied within 30 s.', '00:01:00', '{payment_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('conflict', 'urgent', 'Two bodies came under one event id', 'Only the first was applied, and the remedy prints how they differ. Compare both with the gateway''s dashboard. If the
gateway did not send both, change the secret. Then run `shiponce receipts acknowledge EVENT_ID`.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('review', 'routine', 'A payment is under review', '[Reviews](payments.md#reviews) explains each reason. `shiponce orders accept REFERENCE` lets the payment cover the order, and
ships it if it has not shipped. `shiponce orders dismiss REFERENCE` ships nothing. A full refund at the gateway closes
the review too.', '00:00:00', '{reference,payment_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unjudged_order', 'urgent', 'An order is unjudged', 'The shop has changed an order, as with `mark_paid`, and its messages have not been written. The cause is a lock, or a
trigger that refuses the change or takes over a minute, or that no receiver is running. Mend that, and it is retried
within a minute. The remedy tries at once, and gives your triggers ten minutes.', '00:00:00', '{reference}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unshipped_parts', 'routine', 'Parts have shipped nothing', 'An order in parts has had money for 30 days, and too little to ship. Collect the rest and, if no webhook reports it, run
`shiponce orders record-payment`. Or lower what it takes to ship with `shiponce orders allow-parts`, or refund the parts.', '00:00:00', '{reference}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unaccepted_order', 'urgent', 'The old handler has not accepted an order', 'The order is paid and is the old handler''s, which has never answered its capture with 2xx. See whether it has shipped.
If not, `shiponce orders take-over REFERENCE` has shiponce ship it. Otherwise run `shiponce orders leave REFERENCE`.', '00:01:00', '{message_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unaccounted', 'urgent', 'A payment is unaccounted for', 'After 15 minutes a capture has not shipped, gone back, been taken by the old handler or been dismissed, and no other
problem is about it. That should not happen, unless rows were changed by hand, so please report it. The order''s timeline
shows how far it came. Ship or refund it, and if the problem stays, dismiss it with a note.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('backstop_behind', 'routine', 'Captures are not being checked', 'Receivers and reconcilers check how each capture ended, and none has done so for 15 minutes. Start one, or read its log.
It catches up by itself.', '00:15:00', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('subscription_without_order', 'urgent', 'A subscription has no order', 'The gateway says that a subscriber should have access, and no consumer has been told. Register the order that it names, or
run `shiponce orders link` with the subscription''s id. After a day, also run `shiponce receipts replay --payment ID` with
that id. If it is not yours, dismiss the problem. With `shared_account = true`, one that names no order is no problem.', '00:01:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('subscription_unclear', 'routine', 'A subscription''s state is unclear', 'Either two events of one second disagree, and do not say which came last, or a day has passed with only invoices and no word
of the state. In the first case the subscriber has access if either event gives it. In the second, turn on the gateway''s
subscription events. With `api` on the endpoint the gateway is asked, which settles both. So does the subscription''s next change.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('subscription_overdue', 'routine', 'A subscription has outlived its period', 'It still gives access three days after its period ended, and the gateway has told of neither a renewal nor an end. A webhook
may be lost, so look at the gateway''s dashboard and send it again, or give the endpoint `api`. It ends with news of a later
period or of the plan''s end, or when you revoke the order.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('late_messages', 'urgent', 'Messages are not being published', 'There is one of these for each tenant and type. With no last error, the relays are down or
[behind](performance.md#sizing). "The broker declined it" means a full queue, and "did not confirm it in time" a queue
with no leader. If no queue is bound, add the routing key to a `[[queue]]`, or drop the messages with
`shiponce outbox discard --state pending --type TYPE`. A type that starts with `publish/` has the exchange and the routing
key of a [`publish`](outbox.md#publish). It ends when they are published.', '00:01:00', '{subject}', false);
INSERT INTO shiponce.problem_kinds VALUES ('refused_message', 'urgent', 'The broker refuses a message', 'Its outbox row has the state `dead`. This is not a dead letter, because the message never reached a queue. The usual
cause is the broker''s size limit. Mend that and run the remedy, or run `shiponce outbox discard ID`. Either frees the
messages that are held behind it.', '00:00:00', '{message_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unrouted', 'urgent', 'No queue takes a message that matters', 'It revokes, restores or renews what a buyer may have, and no consumer has heard of it. Add its type to a `[[queue]]`, as in
`*.order.refunded`, or bind a queue yourself. Then run the remedy, or for all of one type
`shiponce outbox resend --state unrouted --type TYPE`. To drop them, run `discard` with the same flags.', '00:00:00', '{message_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('broker_unreachable', 'urgent', 'The broker takes no messages', 'A relay cannot reach the broker, or a memory or disk alarm there blocks it. Webhooks are still accepted, and nothing is
lost. The relay keeps trying every URL in `AMQP_URL`, and needs no restart. To clear an alarm, drain a queue.', '00:00:30', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('wrong_destination', 'urgent', 'Relays disagree on where to publish', 'One database has one destination. A relay with another broker, vhost or exchange publishes nothing, because each would get
half of the messages. Stop whichever is wrong. To move, stop all of the old relays: a new one then takes over within 10 s,
and sends again what the queues may have held.', '00:00:00', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('unusable_queue', 'urgent', 'A queue cannot be looked after', 'A relay cannot declare, bind or count a queue of its settings, or take its dead letters. As a rule its user lacks
[a right](deploying.md#rabbitmq). With `declare = false`, the queue''s owner must declare it.', '00:00:30', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('no_broker', 'urgent', 'A queue needs a broker', 'The queue has no `deliver_to`, and no relay has an `AMQP_URL`. Nothing is lost: its messages wait, or are sent to it
once there is a broker. Give the queue [`deliver_to`](consuming.md#over-http), set `AMQP_URL`, or take the queue out
of the settings.', '00:00:00', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('endpoint_gone', 'urgent', 'The shop''s endpoint answers 410', 'In Standard Webhooks, 410 Gone asks the sender to stop. So the queue''s posts wait, and are tried every five minutes.
Mend the endpoint or `deliver_to`. If it is gone for good, run `shiponce queues abandon QUEUE`.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('no_consumer', 'urgent', 'A queue has no consumer', 'It holds a message that changes what a buyer may have, or one of your own. Start its consumer.
Nothing is lost meanwhile. If nobody reads the queue, take it out of the settings and delete it.', '00:01:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unacknowledged', 'urgent', 'A message is unacknowledged', 'It was published for a [watched queue](consuming.md#knowing-that-it-is-done), and no consumer has finished it in time.
It may still be in the queue, or it was lost, as by a purge or a task that crashed after its ack. The remedy sends it
again, which is safe for a consumer that calls `acknowledge`. For all of them, leave out the id. To stop waiting for one,
run `shiponce queues discard QUEUE ID`, and for all, `shiponce queues unwatch QUEUE`.', '00:00:00', '{message_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('dead_letter', 'urgent', 'A consumer has given up on a message', 'The cause is in the consumer''s log, or for `deliver` in `shiponce queues dead QUEUE`. Mend the consumer, and run the remedy;
for all of a queue''s, leave out the id. Each goes to the end of its own queue, and to no other. A message never changes, so
if its own data is wrong, fulfil it by hand and run `shiponce queues discard QUEUE ID`. That is also the remedy for the
shipment of an order that has since been revoked.', '00:00:00', '{message_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('undelivered', 'urgent', 'A message is undelivered', 'It is in a queue with `deliver_to`, and has had no 2xx. The remedy shows the endpoint''s last answers, and how many later messages
wait for each. Mend the endpoint, and each is posted within 30 s. If that list is empty, `deliver` is stopped or behind.
If the endpoint is gone for good, `shiponce queues abandon QUEUE` gives up on all that was taken for it.', '00:10:00', '{message_id}', false);
INSERT INTO shiponce.problem_kinds VALUES ('process_down', 'urgent', 'A process is not running', 'No process of this kind has had a heartbeat for 45 s, and the settings need one. If it runs, it cannot write to Postgres,
and its log and `/readyz` say why. Nothing is lost while a relay or `deliver` is away. After a receiver''s outage, see
[what the gateways have given up on](#webhooks_refused).', '00:00:45', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('settings_refused', 'routine', 'The settings are refused', 'The settings file or one of its secrets was changed, and the log says what is wrong. The process goes on with the last
good settings, but would not start again. Mend the file.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('unusable_endpoint', 'urgent', 'An endpoint is unusable', 'A process cannot open a stored endpoint, as a rule because it has another `SHIPONCE_SECRETS_KEY`. Its webhooks get 503, so
gateways retry. Restart the process with the right key. If the key is lost, or the row was edited by hand,
[put the endpoint again](operating.md#adding-a-merchant) with its secrets.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('signatures_fail', 'urgent', 'Signatures fail', 'An endpoint''s last two signed requests have failed verification, and it ends when one passes. For the cause `mismatch`,
look at the secret, and at any proxy that changes the body. For `stale`, look at the clock; for `malformed`, at a proxy
that changes headers; and for `token`, at PayU''s `url_token`. Then [reconcile](reconciling.md) the time since.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('secrets_expiring', 'urgent', 'All of an endpoint''s secrets expire', 'Every secret of the endpoint expires within a week, or has expired, and then every webhook gets 401. Add a secret with no
`expires_at`, or a later one, and give it to the gateway.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('wrong_path', 'routine', 'Webhooks go to a wrong path', 'A signed request has come to a path that has no endpoint. Mend the URL at the gateway, or the proxy''s prefix, and then
[reconcile](reconciling.md) the time since. It ends six hours after the last such request.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('no_certificate', 'urgent', 'A gateway''s certificate cannot be fetched', 'PayPal''s webhooks get 503 until the receiver has the certificate that they name, and PayPal sends them again for
three days. Let the receiver reach PayPal over HTTPS, through `HTTPS_PROXY` if need be, or pin the endpoint''s
`certificate`. It ends 15 minutes after the last failure.', '00:01:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('webhooks_refused', 'urgent', 'Gateways get 503', 'A receiver has kept answering 503 to an endpoint''s verified webhooks for a minute. Its `/readyz` says why it cannot
commit. If it is ready, the tenant is [overloaded](reference.md#limits), so add a replica. It ends 20 s after the last 503.
PayU and Cashfree retry only three times, and Razorpay disables a webhook after a day. So after a long outage, turn
the webhook on again. The reconciler finds what was lost; without it, resend from the gateway''s dashboard.', '00:01:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('repeated_event', 'routine', 'An event keeps coming', 'An event has come over five times, over more than ten minutes, so the gateway is not seeing the 200. Gateways turn off a
webhook that keeps failing. Look at the proxy in front of the receiver, and at the old handler''s answers in the order''s
timeline. It ends an hour after the last copy.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('refused_mode', 'routine', 'A mode is refused', 'An operator once set `dedupe`, and the endpoint no longer has `forward_to`. Nobody would ship its payments, so the file''s
mode holds. Run the remedy, or put `forward_to` back.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('long_transaction', 'routine', 'A transaction stays open', 'While any transaction is open, Postgres cannot clear away old row versions, so each poll of a relay gets slower. End it,
and the relay recovers by itself. To see other roles'' transactions, the schema''s owner needs `pg_read_all_stats`.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('cannot_write', 'urgent', 'Postgres refuses a process''s writes', 'A relay or `deliver` cannot write down what it has sent, and is not ready. As a rule the disk is full, or a trigger
refuses the write. Nothing is lost, and it carries on once the write succeeds.', '00:01:00', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('notify_fails', 'routine', 'Notifications are not getting through', 'The address in `[alerts] notify` is down, or refuses them. Mend it, and it is told what it has missed.', '00:05:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('restored', 'urgent', 'The database has been restored', 'It is a copy, or has gone back to an earlier time, so it may have forgotten payments and shipments. Read
[the steps](operating.md#backup-and-restore) first, because one of them stops a second parcel. The remedy does the rest, and ends
this. If you moved the database on purpose and lost nothing, the remedy does no harm, and you may also dismiss this.', '00:00:00', '{}', true);
INSERT INTO shiponce.problem_kinds VALUES ('prune_fails', 'routine', 'The daily pruning fails', 'As a rule the folder in `[prune] archive` cannot be written. Nothing is lost, but the database grows. It is tried
again every ten minutes.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('task_fails', 'routine', 'A background task keeps failing', 'A process has tried one of its duties for five minutes without success, and the summary has the error. Another problem
often names the cause. It ends when the task succeeds.', '00:05:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('key_refused', 'urgent', 'A gateway refuses the API key', 'Lost webhooks are not being found. Mend the endpoint''s `api`, or what the key may read, and the reconciler catches up by
itself. If the endpoint is no longer meant to be asked, run `shiponce reconcile ENDPOINT --forget`.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('gateway_unreadable', 'urgent', 'A gateway cannot be read', 'The reconciler''s passes keep failing, so lost webhooks are not being found. Once the cause is mended, it catches up by
itself. If the endpoint is no longer meant to be asked, run `shiponce reconcile ENDPOINT --forget`.', '00:01:30', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('reconciler_behind', 'urgent', 'An endpoint is not being reconciled', 'A reconciler is running, and has not begun this endpoint''s pass. As a rule its settings lack the endpoint, or it has more
endpoints than it can ask. Give it the receivers'' settings, or add a replica.', '00:10:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('held_back', 'urgent', 'An unpaid order was paid before shiponce was installed', 'The reconciler found a capture for an order that is registered and unpaid. It is from before the first `migrate`, so the
order may have shipped already, and nothing was recorded. If it has shipped, call [`import_order`](orders.md). If not, the
remedy records the payment and ships it.', '00:00:00', '{}', false);
INSERT INTO shiponce.problem_kinds VALUES ('not_fetched', 'urgent', 'A gateway lists something that cannot be fetched', 'The gateway lists a payment, a refund or a dispute that may be news, and fails when it is asked for the rest. The
passes go on without it. The reconciler tries it again, at waits that double up to six hours, and the problem ends
when that works. If it lasts, look at the payment in the gateway''s dashboard, [record](orders.md) or revoke by hand,
and dismiss the problem.', '00:00:00', '{}', false);
INSERT INTO shiponce.processes VALUES ('6ecc5be505863ce2', 'receiver', '2026-12-31 23:00:28.964346+00', '2026-12-31 23:00:28.964346+00', '{default/razorpay,default/stripe,default/payu}', '{}', '[]', 1);
INSERT INTO shiponce.processes VALUES ('a952513ef7c4249e', 'relay', '2026-12-31 23:00:29.039708+00', '2026-12-31 23:00:29.039708+00', '{default/razorpay,default/stripe,default/payu}', '{}', '[]', 1);
INSERT INTO shiponce.queues VALUES ('shop_f5581f7053c1', '2026-12-31 23:00:29.077769+00', 0, NULL, 0, NULL, 0, 0, 0, '2026-12-31 23:00:29.10767+00', '^(\.[^.]*\.order\.paid|\.[^.]*\.note)$', '00:15:00', false, false, '2026-12-31 23:00:29.077769+00', 0, '2026-12-31 23:00:29.10767+00', NULL, NULL, '2026-12-31 23:00:29.077769+00');
INSERT INTO shiponce.refunds VALUES ('default', 'razorpay', 'case_back', 'pi_back', 'failed', 50000, NULL, '2026-01-01 00:00:00+00', 'INR', NULL, 'never', false, false, '2026-01-01 00:00:00+00');
INSERT INTO shiponce.refunds VALUES ('default', 'razorpay', 'case_gone', 'pi_gone', 'succeeded', 50000, NULL, '2026-01-01 00:00:00+00', 'INR', NULL, 'never', false, false, NULL);
INSERT INTO shiponce.returns VALUES ('default', 'razorpay', 'pi_paid', 'chargeback', 'case_paid', '2026-12-31 23:00:29.21316+00', 0, 'INR');
INSERT INTO shiponce.returns VALUES ('default', 'razorpay', 'pi_back', 'refund', 'case_back', '2026-01-01 00:00:00+00', 0, 'INR');
INSERT INTO shiponce.returns VALUES ('default', 'razorpay', 'pi_gone', 'refund', 'case_gone', '2026-01-01 00:00:00+00', 50000, 'INR');
INSERT INTO shiponce.returns VALUES ('default', 'razorpay', 'pi_old', 'refund', 'pi_old', '2026-12-31 23:00:29.274407+00', 100, 'INR');
INSERT INTO shiponce.reviews VALUES ('default', 'back', 'razorpay', 'pi_back', 'refund_reversed', NULL, '2026-12-31 23:00:29.248013+00');
INSERT INTO shiponce.reviews VALUES ('default', 'short', 'razorpay', 'pi_short', 'amount_mismatch', NULL, '2026-12-31 23:00:29.287128+00');
INSERT INTO shiponce.settled_messages VALUES (1, '2026-12-31 23:00:29.176212+00', NULL, 1, 'unrouted', 'payment.failed', 'no queue is bound for default.payment.failed', NULL);
INSERT INTO shiponce.settled_messages VALUES (2, '2026-12-31 23:00:29.186616+00', NULL, 1, 'unrouted', 'order.authorized', 'no queue is bound for default.order.authorized', NULL);
INSERT INTO shiponce.settled_messages VALUES (3, '2026-12-31 23:00:29.195802+00', '2026-12-31 23:00:29.224927+00', 1, 'published', NULL, NULL, NULL);
INSERT INTO shiponce.settled_messages VALUES (4, '2026-12-31 23:00:29.21962+00', NULL, 1, 'unrouted', 'dispute.opened', 'no queue is bound for default.dispute.opened', NULL);
INSERT INTO shiponce.settled_messages VALUES (5, '2026-12-31 23:00:29.232434+00', '2026-12-31 23:00:29.239533+00', 1, 'published', NULL, NULL, NULL);
INSERT INTO shiponce.settled_messages VALUES (6, '2026-12-31 23:00:29.242291+00', NULL, 1, 'unrouted', 'refund.succeeded', 'no queue is bound for default.refund.succeeded', NULL);
INSERT INTO shiponce.settled_messages VALUES (7, '2026-12-31 23:00:29.242291+00', NULL, 1, 'unrouted', 'order.refunded', 'no queue is bound for default.order.refunded', NULL);
INSERT INTO shiponce.settled_messages VALUES (8, '2026-12-31 23:00:29.253849+00', NULL, 1, 'unrouted', 'payment.needs_review', 'no queue is bound for default.payment.needs_review', NULL);
INSERT INTO shiponce.settled_messages VALUES (9, '2026-12-31 23:00:29.253849+00', NULL, 1, 'unrouted', 'refund.failed', 'no queue is bound for default.refund.failed', NULL);
INSERT INTO shiponce.settled_messages VALUES (10, '2026-12-31 23:00:29.265306+00', '2026-12-31 23:00:29.274106+00', 1, 'published', NULL, NULL, NULL);
INSERT INTO shiponce.settled_messages VALUES (11, '2026-12-31 23:00:29.272487+00', NULL, 1, 'unrouted', 'refund.succeeded', 'no queue is bound for default.refund.succeeded', NULL);
INSERT INTO shiponce.settled_messages VALUES (12, '2026-12-31 23:00:29.272487+00', NULL, 1, 'unrouted', 'order.refunded', 'no queue is bound for default.order.refunded', NULL);
INSERT INTO shiponce.settled_messages VALUES (13, '2026-12-31 23:00:29.291726+00', NULL, 1, 'unrouted', 'payment.needs_review', 'no queue is bound for default.payment.needs_review', NULL);
INSERT INTO shiponce.settled_messages VALUES (14, '2026-12-31 23:00:29.306576+00', NULL, 0, 'suppressed', 'order.paid', NULL, NULL);
INSERT INTO shiponce.settled_messages VALUES (18, '2026-12-31 23:00:31.143605+00', NULL, 0, 'discarded', 'note', NULL, NULL);
INSERT INTO shiponce.unsent_messages VALUES (15, 5176637613570164235, NULL, '2026-12-31 23:00:31.066819+00', 1, 1, 0, 'dead', 'default', 'app:k', NULL, NULL);
INSERT INTO shiponce.unsent_messages VALUES (16, 5176637613570164235, NULL, '2026-12-31 23:00:31.074308+00', 2, 1, 0, 'held', 'default', 'app:k', NULL, NULL);
INSERT INTO shiponce.unsent_messages VALUES (17, 5176637613570164235, 5176637613570164235, '2026-12-31 23:00:31.143183+00', NULL, 1, 0, 'pending', 'default', NULL, NULL, NULL);
INSERT INTO shiponce.waits VALUES ('default::waits', 15);
INSERT INTO shiponce.waits VALUES ('default:payu:pi_waits', 15);
INSERT INTO shiponce.waits VALUES ('default:payu:mpi_waits', 15);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (1, 1, 'default', 'razorpay', 'open-Failed', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.156102+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (2, 2, 'default', 'razorpay', 'held-Authorized', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.181924+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (3, 3, 'default', 'razorpay', 'paid-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.19041+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (4, 4, 'default', 'razorpay', 'paid-Sibling', 'razorpay', 'enforce', 'no_change', NULL, '2026-12-31 23:00:29.199041+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (5, 5, 'default', 'razorpay', 'paid-DisputeOpened', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.21316+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (6, 6, 'default', 'razorpay', 'back-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.226921+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (7, 7, 'default', 'razorpay', 'back-Refund', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.235524+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (8, 8, 'default', 'razorpay', 'back-RefundFailed', 'razorpay', 'enforce', 'review', NULL, '2026-12-31 23:00:29.248013+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (9, 9, 'default', 'razorpay', 'gone-Captured', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.260818+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (10, 10, 'default', 'razorpay', 'gone-Refund', 'razorpay', 'enforce', 'applied', NULL, '2026-12-31 23:00:29.267812+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (11, 11, 'default', 'razorpay', 'evt_11', 'razorpay', 'enforce', 'review', NULL, '2026-12-31 23:00:29.287128+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (12, 11, 'default', 'razorpay', 'evt_11', 'razorpay', 'enforce', 'duplicate', NULL, '2026-12-31 23:00:29.294516+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (13, 11, 'default', 'razorpay', 'evt_11', 'razorpay', 'enforce', 'conflict', NULL, '2026-12-31 23:00:29.29897+00', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f73686f7274222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2273686f7274227d2c226f726465725f6964223a226f726465725f70695f73686f7274222c22767061223a224275796572227d7d7d7d', NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (14, 14, 'default', 'stripe', 'evt_12', 'stripe', 'shadow', 'applied', NULL, '2026-12-31 23:00:29.303291+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (15, 15, 'default', 'payu', 'pi_waits:mpi_waits:success:captured', 'payu', 'enforce', 'waiting', NULL, '2026-12-31 23:00:29.308871+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (16, 16, 'default', 'razorpay', 'evt_14', 'razorpay', 'enforce', 'waiting', NULL, '2026-12-31 23:00:29.315274+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (17, 17, 'default', 'razorpay', 'unknown', 'razorpay', 'enforce', 'ignored', NULL, '2026-12-31 23:00:29.31997+00', NULL, NULL);
INSERT INTO shiponce.webhook_deliveries OVERRIDING SYSTEM VALUE VALUES (18, 18, 'default', 'razorpay', 'broken', 'razorpay', 'enforce', 'error', NULL, '2026-12-31 23:00:29.32282+00', NULL, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'razorpay', 'open-Failed', 'payment.failed', 'open', 'pi_open', 'failed', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6661696c6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6f70656e222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226f70656e227d2c226f726465725f6964223a226f726465725f70695f6f70656e222c22767061223a224275796572227d7d7d7d', '9c60e74d5c19526d7070402ef932f67c033f72c62e9e4a07ade01e3eb3b4c63c', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.156102+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'razorpay', 'held-Authorized', 'payment.authorized', 'held', 'pi_held', 'authorized', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e617574686f72697a6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f68656c64222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2268656c64227d2c226f726465725f6964223a226f726465725f70695f68656c64222c22767061223a224275796572227d7d7d7d', '49aea4e89364c6791312f013655bd44f65d81dfb82bc58c584ef7074de3fe447', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.181924+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'razorpay', 'paid-Captured', 'payment.captured', 'paid', 'pi_paid', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', 'ed33b13c4beb6b00d7fd1de38e32d2a877356976da3e46e43dab13070e8cfbd5', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.19041+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (4, 'default', 'razorpay', 'paid-Sibling', 'order.paid', 'paid', 'pi_paid', 'captured', 'no_change', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a226f726465722e70616964222c227061796c6f6164223a7b226f72646572223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263757272656e6379223a22494e52222c226964223a226f726465725f70695f70616964222c226e6f746573223a5b5d2c2272656365697074223a2270616964222c22737461747573223a2270616964227d7d2c227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', '08bdfe6d3ed72b869e06de9c75002166c1e09e5401f4677e12bf89afb8b53bcd', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.199041+00', 1, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (5, 'default', 'razorpay', 'paid-DisputeOpened', 'payment.dispute.created', 'paid', 'pi_paid', 'dispute case_paid chargeback open', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e646973707574652e63726561746564222c227061796c6f6164223a7b2264697370757465223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f70616964222c227061796d656e745f6964223a2270695f70616964222c22737461747573223a226f70656e227d7d2c227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f70616964222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2270616964227d2c226f726465725f6964223a226f726465725f70695f70616964222c22767061223a224275796572227d7d7d7d', 'cb28bc94e469c1801b4678b8e7c46d8f3773d085a54665a37a6e6ccd4b955368', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.21316+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (6, 'default', 'razorpay', 'back-Captured', 'payment.captured', 'back', 'pi_back', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d7d7d', 'f31224623455ce731bd7b0f9dd2bbe96c341f4d311ddb3acc12a0644f22c6edf', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.226921+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (7, 'default', 'razorpay', 'back-Refund', 'refund.processed', 'back', 'pi_back', 'refund case_back succeeded', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e70726f636573736564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f6261636b222c227061796d656e745f6964223a2270695f6261636b222c22737461747573223a2270726f636573736564227d7d7d7d', '6968278e59ceccbb9c36d513a849eba6639ea068257ad9d2c09df0143a682887', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.235524+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (8, 'default', 'razorpay', 'back-RefundFailed', 'refund.failed', 'back', 'pi_back', 'refund case_back failed', 'review', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e6661696c6564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f6261636b222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a226261636b227d2c226f726465725f6964223a226f726465725f70695f6261636b222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f6261636b222c227061796d656e745f6964223a2270695f6261636b222c22737461747573223a226661696c6564227d7d7d7d', '84d094a67eefe426ae5ff75b0661641a2ef6983ed57546514d9d309da0695335', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.248013+00', 1, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (9, 'default', 'razorpay', 'gone-Captured', 'payment.captured', 'gone', 'pi_gone', 'captured', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f676f6e65222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22676f6e65227d2c226f726465725f6964223a226f726465725f70695f676f6e65222c22767061223a224275796572227d7d7d7d', '85f7eb7660c4959efe0f8ff762244ad160827b804474829d616ed7eb4f9e9d34', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.260818+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (10, 'default', 'razorpay', 'gone-Refund', 'refund.processed', 'gone', 'pi_gone', 'refund case_gone succeeded', 'applied', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a22726566756e642e70726f636573736564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f676f6e65222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22676f6e65227d2c226f726465725f6964223a226f726465725f70695f676f6e65222c22767061223a224275796572227d7d2c22726566756e64223a7b22656e74697479223a7b22616d6f756e74223a35303030302c22637265617465645f6174223a313736373232353630302c2263757272656e6379223a22494e52222c226964223a22636173655f676f6e65222c227061796d656e745f6964223a2270695f676f6e65222c22737461747573223a2270726f636573736564227d7d7d7d', '8b0ea0dbc8930e9d170a0eb8f37a4531129c71a57612e216c3da66dce8edcb0b', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.267812+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (11, 'default', 'razorpay', 'evt_11', 'payment.captured', 'short', 'pi_short', 'captured', 'review', NULL, 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a312c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f73686f7274222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a2273686f7274227d2c226f726465725f6964223a226f726465725f70695f73686f7274222c22767061223a224275796572227d7d7d7d', 'd95993928b0aa01116300f6d46f50c0ad2ac28b57d11fa8a16a1db2a86e62f04', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.287128+00', 1, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (14, 'default', 'stripe', 'evt_12', 'payment_intent.succeeded', 'legacy', 'pi_legacy', 'captured', 'applied', NULL, 'stripe', 'shadow', 'legacy', '\x7b2263726561746564223a313736373232353630302c2264617461223a7b226f626a656374223a7b22616d6f756e74223a35303030302c22636c69656e745f736563726574223a224275796572222c2263757272656e6379223a22696e72222c226964223a2270695f6c6567616379222c226c61746573745f636861726765223a2263685f70695f6c6567616379222c226d65746164617461223a7b2267696674223a224275796572222c226f726465725f726566223a226c6567616379227d2c226f626a656374223a227061796d656e745f696e74656e74222c22726563656970745f656d61696c223a224275796572222c227368697070696e67223a7b2261646472657373223a7b226c696e6531223a224275796572227d2c226e616d65223a224275796572227d7d7d2c226964223a226576745f3132222c226c6976656d6f6465223a747275652c2270656e64696e675f776562686f6f6b73223a312c2274797065223a227061796d656e745f696e74656e742e737563636565646564227d', '7ead7e1031179a0956811d1d088446c406f5230828ff71b6c24d6eafa5ac7773', '2026-01-01 00:00:00+00', '2026-12-31 23:00:29.303291+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (17, 'default', 'razorpay', 'unknown', 'settlement.processed', NULL, NULL, NULL, 'ignored', 'this type of event changes no order', 'razorpay', 'enforce', 'legacy', '\x7b226576656e74223a22736574746c656d656e742e70726f636573736564227d', '0837461823de39757bca22f40116ee06f8752ab1fa620540e3a22c9885be8ff8', NULL, '2026-12-31 23:00:29.31997+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (18, 'default', 'razorpay', 'broken', 'unknown', NULL, NULL, NULL, 'error', 'the body is not a JSON object', 'razorpay', 'enforce', 'shiponce', '\x7b', '021fb596db81e6d02bf3d2586ee3981fe519f275c0ac9ca76bbcf2ebb4097d96', NULL, '2026-12-31 23:00:29.32282+00', 0, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (15, 'default', 'payu', 'pi_waits:mpi_waits:success:captured', 'payment.success', NULL, 'pi_waits', 'captured', 'waiting', 'no order is known for it', 'payu', 'enforce', 'shiponce', '\x6b65793d73686f702674786e69643d70695f7761697473266d696870617969643d6d70695f776169747326756466313d7761697473267374617475733d7375636365737326756e6d61707065647374617475733d636170747572656426616d6f756e743d3530302e30302666697273746e616d653d427579657226656d61696c3d42757965722670726f64756374696e666f3d42757965722670686f6e653d42757965722661646472657373313d427579657226756466323d427579657226636172646e756d3d427579657226686173683d6432623236306136393632313333636531616364346231396365643631386566303763303635373137316535613037663662663462623232333736633630306233376166303363646630306532393432336465636238663436376138303332653932626332393838383531346364313434326361643436663431386633383833', '579a9c807ffeafb1372a4b04d8697e2952f6fbfcb0b5d4c3cbe822ce15e9c97d', NULL, '2026-12-31 23:00:29.308871+00', 2, NULL, 'webhook', false, NULL);
INSERT INTO shiponce.webhook_receipts OVERRIDING SYSTEM VALUE VALUES (16, 'default', 'razorpay', 'evt_14', 'payment.captured', NULL, 'pi_unmatched', 'captured', 'unmatched', 'no order is known for it', 'razorpay', 'enforce', 'shiponce', '\x7b22637265617465645f6174223a313736373232353630302c22656e74697479223a226576656e74222c226576656e74223a227061796d656e742e6361707475726564222c227061796c6f6164223a7b227061796d656e74223a7b22656e74697479223a7b22616d6f756e74223a35303030302c2263617264223a7b226964223a224275796572222c226e616d65223a224275796572227d2c22636f6e74616374223a224275796572222c2263757272656e6379223a22494e52222c226465736372697074696f6e223a224275796572222c22656d61696c223a224275796572222c226964223a2270695f756e6d617463686564222c226e6f746573223a7b2267696674223a224275796572222c226f726465725f726566223a22756e6d617463686564227d2c226f726465725f6964223a226f726465725f70695f756e6d617463686564222c22767061223a224275796572227d7d7d7d', '764cfda1f6c7c4aac724f6d6c74680e52c90d7a4f0836f2c96d5e00fabd5480c', '2026-01-01 00:00:00+00', '2026-12-29 23:00:29.32527+00', 2, NULL, 'webhook', false, NULL);
SELECT pg_catalog.setval('shiponce.acknowledged_types_id_seq', 1, false);
SELECT pg_catalog.setval('shiponce.dead_letters_id_seq', 1, false);
SELECT pg_catalog.setval('shiponce.messages_id_seq', 18, true);
SELECT pg_catalog.setval('shiponce.operator_actions_id_seq', 3, true);
SELECT pg_catalog.setval('shiponce.orders_to_judge_id_seq', 1, true);
SELECT pg_catalog.setval('shiponce.posts_id_seq', 1, false);
SELECT pg_catalog.setval('shiponce.tokens_id_seq', 1, false);
SELECT pg_catalog.setval('shiponce.wakeups_id_seq', 14, true);
SELECT pg_catalog.setval('shiponce.webhook_deliveries_id_seq', 18, true);
SELECT pg_catalog.setval('shiponce.webhook_receipts_id_seq', 18, true);
ALTER TABLE ONLY shiponce.acknowledged_types
    ADD CONSTRAINT acknowledged_types_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.acknowledgements
    ADD CONSTRAINT acknowledgements_pkey PRIMARY KEY (message_id, queue, is_http_answer);
ALTER TABLE ONLY shiponce.announcements
    ADD CONSTRAINT announcements_pkey PRIMARY KEY (payment_id, gateway, tenant, refund_id, dedupe_key);
ALTER TABLE ONLY shiponce.answers
    ADD CONSTRAINT answers_pkey PRIMARY KEY (reference, tenant, endpoint);
ALTER TABLE ONLY shiponce.backfills
    ADD CONSTRAINT backfills_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shiponce.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shiponce.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.deliverers
    ADD CONSTRAINT deliverers_pkey PRIMARY KEY (queue);
ALTER TABLE ONLY shiponce.destination
    ADD CONSTRAINT destination_pkey PRIMARY KEY (is_only);
ALTER TABLE ONLY shiponce.endpoint_secrets
    ADD CONSTRAINT endpoint_secrets_pkey PRIMARY KEY (tenant, name, fingerprint);
ALTER TABLE ONLY shiponce.endpoints
    ADD CONSTRAINT endpoints_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY shiponce.forward_leases
    ADD CONSTRAINT forward_leases_pkey PRIMARY KEY (receipt_id, endpoint);
ALTER TABLE ONLY shiponce.gateway_subscriptions
    ADD CONSTRAINT gateway_subscriptions_pkey PRIMARY KEY (id, gateway, tenant);
ALTER TABLE ONLY shiponce.held_back_payments
    ADD CONSTRAINT held_back_payments_pkey PRIMARY KEY (payment_id, gateway, tenant);
ALTER TABLE ONLY shiponce.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (is_only);
ALTER TABLE ONLY shiponce.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (gateway_ref, gateway, tenant);
ALTER TABLE ONLY shiponce.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY shiponce.mode_overrides
    ADD CONSTRAINT mode_overrides_pkey PRIMARY KEY (tenant, name, class);
ALTER TABLE ONLY shiponce.notifiers
    ADD CONSTRAINT notifiers_pkey PRIMARY KEY (channel);
ALTER TABLE ONLY shiponce.messages
    ADD CONSTRAINT one_message_per_id UNIQUE (dedupe_key);
ALTER TABLE ONLY shiponce.webhook_receipts
    ADD CONSTRAINT one_receipt_per_event UNIQUE (event_id, gateway, tenant);
ALTER TABLE ONLY shiponce.open_captures
    ADD CONSTRAINT open_captures_pkey PRIMARY KEY (payment_id, gateway, tenant);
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
ALTER TABLE ONLY shiponce.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (reference, tenant, gateway, subscription_id);
ALTER TABLE ONLY shiponce.posts
    ADD CONSTRAINT posts_message_id_queue_key UNIQUE (message_id, queue);
ALTER TABLE ONLY shiponce.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.problem_dismissals
    ADD CONSTRAINT problem_dismissals_pkey PRIMARY KEY (kind, subject, tenant);
ALTER TABLE ONLY shiponce.problem_kinds
    ADD CONSTRAINT problem_kinds_pkey PRIMARY KEY (kind);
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
ALTER TABLE ONLY shiponce.replaced_endpoints
    ADD CONSTRAINT replaced_endpoints_pkey PRIMARY KEY (tenant, name, gateway);
ALTER TABLE ONLY shiponce.request_budgets
    ADD CONSTRAINT request_budgets_pkey PRIMARY KEY (tenant, gateway, resource);
ALTER TABLE ONLY shiponce.retired_keys
    ADD CONSTRAINT retired_keys_pkey PRIMARY KEY (bucket);
ALTER TABLE ONLY shiponce.returns
    ADD CONSTRAINT returns_pkey PRIMARY KEY (payment_id, gateway, tenant, kind, id);
ALTER TABLE ONLY shiponce.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY (reference, tenant, gateway, payment_id, reason);
ALTER TABLE ONLY shiponce.sent_forms
    ADD CONSTRAINT sent_forms_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shiponce.sequence_counters
    ADD CONSTRAINT sequence_counters_pkey PRIMARY KEY (ordering_key, tenant, last_sequence);
ALTER TABLE ONLY shiponce.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY shiponce.set_aside_items
    ADD CONSTRAINT set_aside_items_pkey PRIMARY KEY (tenant, endpoint, kind, id);
ALTER TABLE ONLY shiponce.settled_messages
    ADD CONSTRAINT settled_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.stored_endpoints
    ADD CONSTRAINT stored_endpoints_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY shiponce.stored_endpoints
    ADD CONSTRAINT stored_endpoints_version_key UNIQUE (version);
ALTER TABLE ONLY shiponce.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY shiponce.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shiponce.transmissions
    ADD CONSTRAINT transmissions_pkey PRIMARY KEY (id_sha256);
ALTER TABLE ONLY shiponce.unsent_messages
    ADD CONSTRAINT unsent_messages_pkey PRIMARY KEY (id);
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
CREATE INDEX acknowledged_types_by_queue ON shiponce.acknowledged_types USING btree (queue, event_type);
CREATE INDEX acknowledgements_by_age ON shiponce.acknowledgements USING btree (at);
CREATE INDEX actions_by_tenant ON shiponce.operator_actions USING btree (tenant, id);
CREATE INDEX announcements_by_order ON shiponce.announcements USING btree (reference, tenant);
CREATE INDEX answers_by_age ON shiponce.answers USING btree (answered_at);
CREATE INDEX dead_letters_by_message ON shiponce.dead_letters USING btree (message_id);
CREATE INDEX dead_letters_by_queue ON shiponce.dead_letters USING btree (queue, id);
CREATE INDEX dead_letters_to_redrive ON shiponce.dead_letters USING btree (queue, id) WHERE (redrive_at IS NOT NULL);
CREATE INDEX deliveries_by_time ON shiponce.webhook_deliveries USING btree (received_at);
CREATE INDEX deliveries_in_conflict ON shiponce.webhook_deliveries USING btree (received_at) WHERE (outcome = 'conflict'::text);
CREATE INDEX deliveries_repeated ON shiponce.webhook_deliveries USING btree (received_at) WHERE (outcome = 'duplicate'::text);
CREATE INDEX held_back_payments_by_age ON shiponce.held_back_payments USING btree (found_at);
CREATE INDEX links_by_order ON shiponce.links USING btree (reference, tenant);
CREATE INDEX messages_by_key ON shiponce.messages USING btree (ordering_key) WHERE (ordering_key IS NOT NULL);
CREATE UNIQUE INDEX one_dead_letter ON shiponce.dead_letters USING btree (message_id, queue) WHERE (redrive_at IS NULL);
CREATE INDEX open_captures_due ON shiponce.open_captures USING btree (check_at);
CREATE INDEX open_captures_unaccounted ON shiponce.open_captures USING btree (since) WHERE is_unaccounted;
CREATE INDEX open_captures_without_order ON shiponce.open_captures USING btree (placement, since) WHERE (placement <> 'order'::text);
CREATE INDEX operator_actions_by_target ON shiponce.operator_actions USING btree (target);
CREATE INDEX orders_by_tenant ON shiponce.orders USING btree (((tenant || ''::text)), created_at);
CREATE INDEX orders_by_time ON shiponce.orders USING btree (created_at, reference, tenant);
CREATE INDEX orders_to_judge_by_lane ON shiponce.orders_to_judge USING btree (tenant, ((failures > 0)), due_at);
CREATE INDEX orders_to_judge_due ON shiponce.orders_to_judge USING btree (due_at);
CREATE INDEX orders_with_unshipped_parts ON shiponce.orders USING btree (unshipped_parts_since) WHERE (unshipped_parts_since IS NOT NULL);
CREATE INDEX payments_by_capture_time ON shiponce.payments USING btree (captured_at, payment_id) WHERE (captured_minor > 0);
CREATE INDEX payments_by_claim ON shiponce.payments USING btree (claimed_reference) WHERE ((reference IS NULL) AND (claimed_reference IS NOT NULL));
CREATE INDEX payments_by_dispute ON shiponce.payments USING gin (disputes jsonb_path_ops) WITH (fastupdate=off) WHERE (disputes <> '[]'::jsonb);
CREATE INDEX payments_by_invoice ON shiponce.payments USING btree (invoice_id) WHERE (invoice_id IS NOT NULL);
CREATE INDEX payments_by_order ON shiponce.payments USING btree (reference, tenant) WHERE (reference IS NOT NULL);
CREATE INDEX payments_by_unlinked_purchase ON shiponce.payments USING gin (((details -> 'purchases'::text))) WITH (fastupdate=off) WHERE (match_rank = 'browser'::text);
CREATE INDEX payments_with_money ON shiponce.payments USING btree (reference, tenant) WHERE ((reference IS NOT NULL) AND (NOT is_renewal) AND ((status = 'authorized'::text) OR (captured_minor IS NOT NULL)));
CREATE INDEX payments_without_order ON shiponce.payments USING gin (((details -> 'purchases'::text))) WITH (fastupdate=off) WHERE ((reference IS NULL) AND (details ? 'purchases'::text));
CREATE INDEX plans_by_end ON shiponce.plans USING btree (ends_at) WHERE (ends_at IS NOT NULL);
CREATE INDEX plans_by_news_due ON shiponce.plans USING btree (news_due_at) WHERE (news_due_at IS NOT NULL);
CREATE INDEX plans_by_subscription ON shiponce.plans USING btree (subscription_id);
CREATE INDEX plans_unclear ON shiponce.plans USING btree (unclear_since) WHERE (unclear_since IS NOT NULL);
CREATE INDEX posts_by_age ON shiponce.posts USING btree (queue, taken_at) WHERE isfinite(taken_at);
CREATE INDEX posts_by_key ON shiponce.posts USING btree (key, queue, sequence, id) WHERE (key IS NOT NULL);
CREATE INDEX posts_due ON shiponce.posts USING btree (queue, ((tries > 0)), due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX posts_first_of_key ON shiponce.posts USING btree (key, queue) WHERE ((due_at IS NOT NULL) OR is_given_up);
CREATE INDEX posts_new ON shiponce.posts USING btree (queue, id) WHERE is_new;
CREATE INDEX questions_by_time ON shiponce.questions USING btree (due_at);
CREATE INDEX questions_due ON shiponce.questions USING btree (tenant, endpoint, is_urgent, due_at);
CREATE INDEX receipts_blocked ON shiponce.webhook_receipts USING btree (received_at) WHERE ((outcome = ANY (ARRAY['waiting'::text, 'unmatched'::text])) AND (retry_at IS NOT NULL));
CREATE INDEX receipts_by_order ON shiponce.webhook_receipts USING btree (reference) WHERE (reference IS NOT NULL);
CREATE INDEX receipts_by_payment ON shiponce.webhook_receipts USING btree (payment_id) WHERE (payment_id IS NOT NULL);
CREATE INDEX receipts_by_tenant ON shiponce.webhook_receipts USING btree (((tenant || ''::text)), id);
CREATE INDEX receipts_due ON shiponce.webhook_receipts USING btree (retry_at) WHERE (retry_at IS NOT NULL);
CREATE INDEX receipts_due_by_lane ON shiponce.webhook_receipts USING btree (tenant, last_try_failed, retry_at) WHERE (retry_at IS NOT NULL);
CREATE INDEX receipts_found ON shiponce.webhook_receipts USING btree (received_at) WHERE (source = 'api'::text);
CREATE INDEX receipts_unfinished ON shiponce.webhook_receipts USING btree (outcome, received_at) WHERE (outcome = ANY (ARRAY['waiting'::text, 'unmatched'::text, 'error'::text]));
CREATE INDEX receipts_unmatched_events ON shiponce.webhook_receipts USING btree (received_at) WHERE ((outcome = ANY (ARRAY['waiting'::text, 'unmatched'::text])) AND (fact <> ALL (ARRAY['pending'::text, 'failed'::text, 'cancelled'::text])) AND ((payment_id IS NULL) OR (fact <> 'captured'::text)));
CREATE INDEX refunds_by_id ON shiponce.refunds USING btree (refund_id);
CREATE INDEX refunds_by_merchant_ref ON shiponce.refunds USING btree (merchant_ref) WHERE (merchant_ref IS NOT NULL);
CREATE INDEX refunds_pending ON shiponce.refunds USING btree (tenant, gateway) WHERE (status = 'pending'::text);
CREATE INDEX refunds_unfolded ON shiponce.refunds USING btree (payment_id, gateway, tenant) WHERE (NOT is_folded);
CREATE INDEX returns_by_time ON shiponce.returns USING btree (at);
CREATE INDEX reviews_open ON shiponce.reviews USING btree (raised_at) WHERE (resolution IS NULL);
CREATE INDEX sent_forms_by_age ON shiponce.sent_forms USING btree (at);
CREATE INDEX set_aside_items_by_age ON shiponce.set_aside_items USING btree (since);
CREATE INDEX settled_by_time ON shiponce.settled_messages USING btree (published_at) WHERE (published_at IS NOT NULL);
CREATE INDEX settled_unaccepted ON shiponce.settled_messages USING btree (id) WHERE ((state = 'suppressed'::text) AND (settled_type = 'order.paid'::text) AND (accepted_at IS NULL));
CREATE INDEX settled_unpublished ON shiponce.settled_messages USING btree (state, id) WHERE (state <> 'published'::text);
CREATE INDEX settled_unrouted_access ON shiponce.settled_messages USING btree (id) WHERE ((state = 'unrouted'::text) AND (settled_type = ANY (ARRAY['order.paid'::text, 'order.refunded'::text, 'order.cancelled'::text, 'order.restored'::text, 'order.renewed'::text, 'subscription.changed'::text])));
CREATE INDEX subscriptions_by_order ON shiponce.gateway_subscriptions USING btree (reference, tenant) WHERE (reference IS NOT NULL);
CREATE INDEX subscriptions_without_order ON shiponce.gateway_subscriptions USING btree (first_heard_at) WHERE ((reference IS NULL) AND gives_access);
CREATE UNIQUE INDEX tokens_by_name ON shiponce.tokens USING btree (name, COALESCE(tenant, ''::text));
CREATE INDEX transmissions_by_age ON shiponce.transmissions USING btree (kept_until);
CREATE INDEX unsent_by_key ON shiponce.unsent_messages USING btree (ordering_key, tenant, sequence) WHERE (ordering_key IS NOT NULL);
CREATE INDEX unsent_by_place ON shiponce.unsent_messages USING btree (place, id) WHERE (place IS NOT NULL);
CREATE INDEX unsent_held ON shiponce.unsent_messages USING btree (ordering_key, tenant, sequence) WHERE (state = 'held'::text);
CREATE INDEX unsent_out_of_line ON shiponce.unsent_messages USING btree (state, queued_at) WHERE ((state <> 'pending'::text) OR (place IS NULL));
CREATE INDEX waits_by_receipt ON shiponce.waits USING btree (receipt_id);
CREATE INDEX watches_by_deadline ON shiponce.watches USING btree (due_at);
CREATE INDEX watches_by_row ON shiponce.watches USING btree (outbox_id);
CREATE INDEX watches_due ON shiponce.watches USING btree (queue, due_at);
CREATE TRIGGER change_message INSTEAD OF DELETE OR UPDATE ON shiponce.fulfilment_outbox FOR EACH ROW EXECUTE FUNCTION shiponce.change_message();
CREATE TRIGGER note_acknowledgement AFTER INSERT ON shiponce.acknowledgements FOR EACH ROW EXECUTE FUNCTION shiponce.note_acknowledgement();
CREATE TRIGGER note_asked_since BEFORE UPDATE OF settings ON shiponce.endpoints FOR EACH ROW WHEN (((new.settings ? 'api'::text) AND (NOT COALESCE((old.settings ? 'api'::text), false)))) EXECUTE FUNCTION shiponce.note_asked_since();
CREATE TRIGGER open_changed_capture AFTER UPDATE ON shiponce.payments FOR EACH ROW WHEN (((new.captured_minor > 0) AND (new.imported_at IS NULL) AND ((COALESCE(old.captured_minor, (0)::bigint) = 0) OR (new.reference IS DISTINCT FROM old.reference) OR ((new.reference IS NULL) AND (new.claimed_reference IS DISTINCT FROM old.claimed_reference))))) EXECUTE FUNCTION shiponce.open_capture();
CREATE TRIGGER open_new_capture AFTER INSERT ON shiponce.payments FOR EACH ROW WHEN (((new.captured_minor > 0) AND (new.imported_at IS NULL))) EXECUTE FUNCTION shiponce.open_capture();
CREATE TRIGGER record_transition BEFORE UPDATE OF status ON shiponce.orders FOR EACH ROW WHEN ((old.status <> new.status)) EXECUTE FUNCTION shiponce.record_transition();
REVOKE ALL ON FUNCTION shiponce.acknowledge(queue text, message_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.add_posts(posts shiponce.posts[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.add_to_counter(tenant text, ordering_key text, amount bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.advance_refill(queue text, after_at timestamp with time zone, after_id bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.advance_watches(max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.allow_parts(reference text, ship_at_minor bigint, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.amend_order(reference text, amount_minor bigint, metadata jsonb, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.asked_endpoints() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.audit(action text, reference text, note text, tenant text, changes jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.audit_captures(captures shiponce.open_captures[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.base_sequence(tenant text, ordering_key text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.begin_recovery(since timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.cancel_order(reference text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.captures_without_order(of_placement text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.change_destination(old_version bigint, exchange text, vhost text, address text, marker text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.change_message() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.changes_access(event_type text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.check_captures(max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.check_fingerprint(has_gone_back boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.check_message(tenant text, event_type text, dedupe_key text, ordering_key text, payload jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.check_payment_id(reference text, gateway text, payment_id text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.check_payment_is_free(reference text, gateway text, payment_id text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_amount(argument text, value bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_currency(value text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_element(element jsonb, place bigint, default_tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_headers(headers jsonb, ordering_key text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_json(argument text, value jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_key(argument text, value text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_name(argument text, value text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_note(value text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_options(headers jsonb, not_before timestamp with time zone, ordering_key text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_properties(properties jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.checked_short(argument text, value text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.claim_destination(exchange text, addresses text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.claim_messages(destination bigint, ranges bigint[], max_rows integer, max_bytes integer, max_depth integer, is_probe boolean, confirmed bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.command(words text, tenant text, VARIADIC arguments text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.confirm_destination(version bigint, address text, epoch bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.count_backlog(only_tenant text, max_count bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.count_problems(only_tenant text, max_count bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.count_queues(only_tenant text, max_count bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.current_traceparent() FROM PUBLIC;
REVOKE ALL ON PROCEDURE shiponce.define_problem(IN kind text, IN severity text, IN title text, IN advice text, IN finder text, IN grace interval, IN covers_by text[], IN is_shared boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.due_captures(max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.due_passes() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.enqueue(event_type text, dedupe_key text, payload jsonb, ordering_key text, tenant text, headers jsonb, not_before timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.enqueue_many(messages jsonb, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.erase_notes(action_ids bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.fate_of_capture(tenant text, gateway text, payment_id text, OUT standing text, OUT fate text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_backstop_behind() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_broker_unreachable() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_cannot_write() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_conflict() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_dead_letter() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_endpoint_gone() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_gateway_unreadable() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_held_back() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_key_refused() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_late_messages() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_long_transaction() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_no_broker() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_no_certificate() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_no_consumer() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_no_order() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_not_fetched() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_notify_fails() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_process_down() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_prune_fails() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_receipt_blocked() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_receipt_error() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_reconciler_behind() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_refused_message() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_refused_mode() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_repeated_event() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_restored() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_review() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_secrets_expiring() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_settings_refused() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_signatures_fail() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_subscription_overdue() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_subscription_unclear() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_subscription_without_order() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_task_fails() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unaccepted_order() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unaccounted() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unacknowledged() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_uncounted() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_undelivered() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unjudged_order() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unknown_order() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unmatched_event() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unrouted() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unshipped_parts() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unusable_endpoint() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_unusable_queue() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_webhooks_refused() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_wrong_destination() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.find_wrong_path() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.findings_sql(k shiponce.problem_kinds) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.fingerprint() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.finish_recovery(since timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.finish_redrives(sent bigint[], unsent bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.first_in_line(first_place bigint, last_place bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.functions_revision() FROM PUBLIC;
REVOKE ALL ON PROCEDURE shiponce.grant_consumer(IN role_name text) FROM PUBLIC;
REVOKE ALL ON PROCEDURE shiponce.grant_publisher(IN role_name text) FROM PUBLIC;
REVOKE ALL ON PROCEDURE shiponce.grant_relay(IN role_name text) FROM PUBLIC;
REVOKE ALL ON PROCEDURE shiponce.grant_service(IN role_name text) FROM PUBLIC;
REVOKE ALL ON PROCEDURE shiponce.grant_shop(IN role_name text) FROM PUBLIC;
REVOKE ALL ON PROCEDURE shiponce.grant_to(IN role_name text, VARIADIC privileges text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.has_left(queue text, message_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.has_open_work(reference text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.has_watched_types(q shiponce.queues) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.import_order(reference text, amount_minor bigint, currency text, gateway text, payment_id text, paid_at timestamp with time zone, refunded_minor bigint, metadata jsonb, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.installed_revision() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_awaited(message_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_blocked(route bigint, met_place bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_copy(i shiponce.installation) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_finished(queue text, message_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_listed_sql(k shiponce.problem_kinds) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_open_order(reference text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_overdue(tries integer, due_at timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_owed_as_refill(published_at timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_plain_element(element jsonb, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_revoked(o shiponce.orders) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_shops_own(event_type text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_someone_elses(tenant text, endpoint text, gateway text, payment_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_taken_back(p shiponce.payments, refund_states text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_unaccepted(state text, event_type text, accepted_at timestamp with time zone, ordering_key text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_watched(q shiponce.queues, tenant text, event_type text, published_at timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.is_within_deadline(message_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.keep_dead_letter(queue text, message_id text, tenant text, reason text, properties text, body bytea) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.keep_post(queue text, message_id text, tenant text, ordering_key text, sequence bigint, traceparent text, body bytea) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.keep_watching(q shiponce.queues) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.key_hash(tenant text, ordering_key text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.last_heartbeat() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.lead_of_gateway_ref(tenant text, gateway text, gateway_ref text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.lead_of_reference(tenant text, reference text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.lease_notifier(channel text, process_id text, seconds double precision, told jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.lease_redrives(queue text, max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.link_order(reference text, gateway text, gateway_ref text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.list_problems(only_tenant text, only_kind text, only_subject text, max_each bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.listed_queues() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.load_payments(wanted jsonb, locks_payments boolean, locks_orders boolean, max_bytes integer) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.lock_order(reference text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.lock_refill(queue text, known_version bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.mark_paid(reference text, note text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.mark_published(ids bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.mend_future_times() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.micros(at timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.name_problems(of_kind text, max_count bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.needs_asking(reference text, tenant text, gateway text, subscription_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.new_post(queue text, message_id text, tenant text, ordering_key text, sequence bigint, traceparent text, body bytea) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.newest_for_queue(q shiponce.queues, since timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_acknowledgement() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_asked_since() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_epoch_missing(version bigint, epoch bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_modes() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_process(id text, kind text, file_endpoints text[], refusals jsonb, troubles jsonb, beats_noted bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_queue_contents(queue text, known_version bigint, asked_at timestamp with time zone, messages bigint, consumers bigint, dead_letters bigint, is_proved_empty boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_queue_missing(queue text, version bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_queue_settings(settings jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.note_restore(restored_to timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.old_handlers_word(reference text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.open_capture() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.parked_place(route bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.payments_named(id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.payments_naming(tenant text, reference text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.peek_outbox(OUT of_payments integer, OUT of_own integer, OUT has_due boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.periods_of(p shiponce.plans) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.placement_of(p shiponce.payments) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.plain_payload(tenant text, event_type text, dedupe_key text, ordering_key text, payload jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.post_messages(queues text[], ids bigint[], queued_micros bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.present_endpoints() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.publish(exchange text, routing_key text, body bytea, dedupe_key text, properties jsonb, ordering_key text, not_before timestamp with time zone, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.publish(exchange text, routing_key text, body text, dedupe_key text, properties jsonb, ordering_key text, not_before timestamp with time zone, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.published_type(exchange text, routing_key text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.publishing_horizon() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.raise_sequence_floor() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.read_destination() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.read_line(ranges bigint[], max_rows integer, is_probe boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.read_order(reference text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.record_payment(reference text, gateway text, payment_id text, amount_minor bigint, currency text, note text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.record_transition() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.refill_queue(queue text, known_version bigint, max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.refuse(problem text, code text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.refuse_unknown_order(reference text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.register_order(reference text, amount_minor bigint, currency text, metadata jsonb, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.release_due_messages(max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.release_held_messages(max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.reported_troubles(of_kind text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.requeue_missed_by_refill(ids bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.require_destination(version bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.require_schema(version bigint, revision integer) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.restored_to() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.retire_keys(only_tenant text, INOUT last_key text, INOUT last_tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.return_sequences(tenant text, ordering_key text, amount bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.revoke_order(reference text, note text, tenant text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.route_of(tenant text, event_type text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.save_payments(changes jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.save_returns(payments jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.save_subscriptions(changes jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.save_verdicts(receipts jsonb, deliveries jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.sequences_behind() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.set_messages_aside(ids bigint[], routes bigint[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.settle_messages(ids bigint[], queued_micros bigint[], states text[], errors text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.shell_word(word text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.ships_revoked_order(message_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.show_receipt_command(tenant text, gateway text, event_id text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.size_of(options jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.standing_of_capture(c shiponce.open_captures, OUT standing text, OUT reference text, OUT payment_ids text[], OUT message_id text, OUT subject text, OUT fate text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.standing_of_message(m shiponce.fulfilment_outbox) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.subscriptions_of(reference text, tenant text, with_periods boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.sum_captures(only_tenant text, since timestamp with time zone, until timestamp with time zone) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.takes(q shiponce.queues, tenant text, event_type text) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.unaccounted_captures() FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.waiting_messages(only_tenant text, max_count bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.watch_until(q shiponce.queues, until timestamp with time zone, max_rows bigint) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.withheld(o shiponce.orders) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.write_message(tenant text, event_type text, dedupe_key text, ordering_key text, payload text, body text, raw_body bytea, options jsonb, not_before timestamp with time zone, bytes integer) FROM PUBLIC;
REVOKE ALL ON FUNCTION shiponce.write_published(exchange text, routing_key text, body text, raw_body bytea, dedupe_key text, properties jsonb, ordering_key text, not_before timestamp with time zone, tenant text) FROM PUBLIC;
