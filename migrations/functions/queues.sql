-- When each queue was last seen, and the refill of one that was missing. A relay's role has no right
-- to `queues`, so the functions that touch it run with the owner's. The outbox is changed only with
-- the caller's own rights.

-- `wants_sighting` is false while nothing has been published since the last one, so an idle relay
-- writes nothing.
create or replace function shiponce.queue_records(names text[])
returns table (
    name text, version bigint, is_missing boolean, is_owed boolean, wants_sighting boolean,
    messages bigint, consumers bigint, dead_letters bigint, wants_count boolean
) language sql stable security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
    select q.name, q.version, q.refill_after is not null and q.refill_until is null, q.refill_after is not null,
           q.seen_at < now() - interval '5 seconds'
               and coalesce(q.seen_at <= (select max(o.published_at) from shiponce.fulfilment_outbox o), false),
           q.messages, q.consumers, q.dead_letters,
           q.messages + q.dead_letters > 0 and q.counted_at < now() - interval '1 minute'
    from shiponce.queues q where q.name = any($1)
$$;

create or replace function shiponce.note_queue_seen(queue text, seen_at timestamptz) returns void
language sql security definer set search_path = pg_catalog, pg_temp as $$
    insert into shiponce.queues as q (name, seen_at) values ($1, least($2, now()))
    on conflict (name) do update set seen_at = excluded.seen_at where q.seen_at < excluded.seen_at
$$;

create or replace function shiponce.note_queue_contents(queue text, messages bigint, consumers bigint, dead_letters bigint)
returns void language sql security definer set search_path = pg_catalog, pg_temp as $$
    update shiponce.queues q set messages = $2, consumers = $3, dead_letters = $4, counted_at = now()
    where q.name = (select l.name from shiponce.queues l where l.name = $1 for update skip locked)
$$;

-- False if the record has changed since the caller read it.
create or replace function shiponce.note_queue_missing(queue text, version bigint) returns boolean
language sql security definer set search_path = pg_catalog, pg_temp as $$
    with noted as (
        update shiponce.queues q
        set version = q.version + 1, refill_after = least(q.refill_after, q.seen_at), refill_after_id = 0,
            refill_until = null
        where q.name = $1 and q.version = $2 returning 1)
    select exists (select from noted)
$$;

-- Locks the queue's record and returns what is left of its refill, or nothing if the record has
-- changed. The caller has seen the queue, and bound it, since `seen_at`.
create or replace function shiponce.lock_refill(queue text, known_version bigint, seen_at timestamptz)
returns table (after_at timestamptz, after_id bigint, until_at timestamptz)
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

-- A null `after_at` ends the refill.
create or replace function shiponce.advance_refill(queue text, after_at timestamptz, after_id bigint) returns void
language sql security definer set search_path = pg_catalog, pg_temp as $$
    update shiponce.queues q set refill_after = $2, refill_after_id = coalesce($3, 0) where q.name = $1
$$;

-- One step of a refill: looks at `max_rows` published rows, and makes pending those whose routing key,
-- with a dot before it, matches one of `key_regexes`. Returns how many, or null if it is not the
-- caller's turn.
create or replace function shiponce.refill_queue(
    queue text, known_version bigint, seen_at timestamptz, key_regexes text[], max_rows bigint
) returns bigint language plpgsql set enable_seqscan = off set enable_bitmapscan = off as $$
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
      and '.' || o.tenant || '.' || o.event_type ~ any(key_regexes)
      and (o.event_type not in ('order.paid', 'order.restored') or not shiponce.ships_revoked_order(o.dedupe_key));
    get diagnostics moved = row_count;
    if cardinality(ids) = max_rows then
        perform shiponce.advance_refill(queue, last_at, ids[max_rows]);
    else
        perform shiponce.advance_refill(queue, null, null);
    end if;
    return moved;
end $$;
