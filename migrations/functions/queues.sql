-- What each queue holds, and the refill of one that was lost. A relay's role has no right to `queues`, so the
-- functions that touch it run with the owner's.

-- The types that change what a buyer may have. Such a message needs a queue, and a consumer.
create or replace function shiponce.changes_access(event_type text) returns boolean language sql immutable as $$
    select $1 in ('order.paid', 'order.refunded', 'order.cancelled', 'order.restored', 'order.renewed', 'subscription.changed')
$$;

create or replace function shiponce.is_shops_own(event_type text) returns boolean language sql immutable as $$
    select $1 !~ '^(order|payment|refund|dispute|gateway)\.'
$$;

create or replace function shiponce.takes(q shiponce.queues, tenant text, event_type text) returns boolean
language sql immutable as $$ select '.' || $2 || '.' || $3 ~ q.key_regex and not starts_with($3, 'publish/') $$;

-- The queues in the relays' settings. While no relay is connected, those that were.
create or replace function shiponce.listed_queues() returns setof shiponce.queues language sql stable as $$
    select * from shiponce.queues
    where listed_at > (select max(listed_at) - interval '1 minute' from shiponce.queues)
      and listed_at > coalesce((select confirmed_at - interval '1 minute' from shiponce.destination), '-infinity')
$$;

-- Notes the settings of a relay's queues, and returns their records. `is_known` is false for one that no broker has had yet.
create or replace function shiponce.note_queue_settings(settings jsonb)
returns table (
    name text, version bigint, is_known boolean, is_missing boolean, is_owed boolean, has_redrives boolean, needs_proof boolean)
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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

-- The newest messages that were published for a queue, as far back as `since` and at most 200,000 rows.
create or replace function shiponce.newest_for_queue(q shiponce.queues, since timestamptz)
returns table (event_type text, published_at timestamptz) language sql stable as $$
    select event_type, published_at from (
        select id, published_at from shiponce.settled_messages
        where published_at >= $2 order by published_at desc limit 200000) newest,
        lateral (select tenant, event_type from shiponce.messages m where m.id = newest.id offset 0) m
    where shiponce.takes($1, tenant, event_type)
$$;

-- Notes what the broker said of a queue when it was asked at `asked_at`, unless the record has changed since.
--
-- The broker does not count what a consumer has in hand, and by default takes that back after 30 minutes. So a
-- message is known to have left once the queue was empty with no consumer, or twice with 30 minutes between.
-- A queue with no leader is counted as empty with no consumer too, so that count needs proof.
create or replace function shiponce.note_queue_contents(
    queue text, known_version bigint, asked_at timestamptz, messages bigint, consumers bigint, dead_letters bigint,
    is_proved_empty boolean
) returns void language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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

-- False if the record has changed since the caller read it.
create or replace function shiponce.note_queue_missing(queue text, version bigint) returns boolean
language sql security definer set search_path = pg_catalog, pg_temp as $$
    with noted as (
        update shiponce.queues q
        set version = q.version + 1, refill_after_id = 0, refill_until = null, emptied_at = null,
            -- With no `held_since`, the last count says how far back its messages went.
            refill_after = least(q.refill_after, coalesce(q.held_since, least(now(), (
                select min(published_at) from (
                    select * from shiponce.newest_for_queue(q, '-infinity') limit q.messages) held)) - interval '30 minutes'))
        where q.name = $1 and q.version = $2 returning 1)
    select exists (select from noted)
$$;

-- Locks the queue's record and returns what is left of its refill, or nothing if the record has
-- changed. The caller has seen the queue, and bound it, since it read the record.
create or replace function shiponce.lock_refill(queue text, known_version bigint)
returns table (after_at timestamptz, after_id bigint, until_at timestamptz, key_regex text)
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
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

-- For rows that were confirmed in a batch whose transaction was lost. One that is older than a refill may have been
-- in the lost queue, and a mark would now come too late for that refill. So it is queued anew, and sent again.
create or replace function shiponce.requeue_missed_by_refill(ids bigint[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
    -- A refill that has not begun waits for the caller's marks.
    select pg_advisory_xact_lock_shared(hashtext('shiponce.batches'));
    update shiponce.unsent_messages set queued_at = clock_timestamp()
    where id = any($1) and queued_at <= (select max(refill_until) from shiponce.queues where refill_until <= clock_timestamp());
$$;

-- A null `after_at` ends the refill.
create or replace function shiponce.advance_refill(queue text, after_at timestamptz, after_id bigint) returns void
language sql security definer set search_path = pg_catalog, pg_temp as $$
    update shiponce.queues q set refill_after = $2, refill_after_id = coalesce($3, 0) where q.name = $1
$$;

-- One step of a refill: looks at `max_rows` published rows, and makes pending those that the queue takes and
-- has not finished. Returns how many, or null if it is not the caller's turn.
create or replace function shiponce.refill_queue(queue text, known_version bigint, max_rows bigint) returns bigint
language plpgsql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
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
