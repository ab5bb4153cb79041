-- From published to done.
--
-- Publishing writes nothing for a watched queue. A cursor follows the published messages at the distance of the
-- queue's deadline, and puts in `watches` each that has no acknowledgement by then. So watching costs one
-- look-up for each message, however far the consumer lags.

create or replace function shiponce.acknowledge(queue text, message_id text) returns boolean
language plpgsql set enable_seqscan = off set jit = off as $$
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

create or replace function shiponce.is_finished(queue text, message_id text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (select from shiponce.acknowledgements a where a.message_id = $2 collate "C" and a.queue = $1);
end $$;

-- Whether the message is known to have left the queue: its consumer has finished it, or Postgres has it now.
-- It runs with the owner's rights, for a relay's refill.
create or replace function shiponce.has_left(queue text, message_id text) returns boolean
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
begin
    return shiponce.is_finished($1, $2)
        or exists (select from shiponce.posts p where p.message_id = $2 collate "C" and p.queue = $1)
        or exists (select from shiponce.dead_letters d where d.message_id = $2 collate "C" and d.queue || '' = $1)
        or exists (select from shiponce.operator_actions a
                   where a.target = $2 collate "default" and a.action = 'queues.discard'
                     and starts_with(a.note || ':', $1 || ':'));
end $$;

-- Whether the queue must acknowledge a message of this tenant and type that was published at this time.
create or replace function shiponce.is_watched(q shiponce.queues, tenant text, event_type text, published_at timestamptz)
returns boolean language sql stable as $$
    select q.acknowledge_within is not null and shiponce.takes(q, $2, $3) and (q.watches_all_types or exists (
        select from shiponce.acknowledged_types t where t.queue = q.name and t.event_type = $3 and t.since <= $4))
$$;

-- Whether a watched queue has not acknowledged the message, and still has time to.
create or replace function shiponce.is_within_deadline(message_id text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
            select from shiponce.fulfilment_outbox m, shiponce.listed_queues() q
            where m.dedupe_key = $1 collate "C" and m.state = 'published' and m.published_at >= q.watched_until
              and (m.published_at, m.id) > (q.watched_until, q.watched_until_id)
              and shiponce.is_watched(q, m.tenant, m.event_type, m.published_at) and not shiponce.has_left(q.name, $1))
        or exists (select from shiponce.watches w
                   where w.message_id = $1 collate "C" and w.due_at + interval '0' >= now()
                     and not shiponce.is_finished(w.queue, $1));
end $$;

-- Whether a consumer may yet need the message's row.
create or replace function shiponce.is_awaited(message_id text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (select from shiponce.posts p where p.message_id = $1 collate "C")
        or exists (select from shiponce.dead_letters d where d.message_id = $1 collate "C")
        or exists (select from shiponce.watches w
                   where w.message_id = $1 collate "C" and not shiponce.is_finished(w.queue, w.message_id))
        or shiponce.is_within_deadline($1);
end $$;

-- The rest runs with the owner's rights: for a consumer, for a relay and for the gauges.

-- An acknowledgement ends what was open for its message, and the first of a type begins the watch on that type.
-- It waits for no lock, and holds none that a relay needs.
create or replace function shiponce.note_acknowledgement() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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

create or replace trigger note_acknowledgement after insert on shiponce.acknowledgements
for each row execute function shiponce.note_acknowledgement();

-- A time before which every `published_at` has been committed, or null if that cannot be told just now.
-- A relay shares this lock from marking a batch until its commit.
create or replace function shiponce.publishing_horizon() returns timestamptz language plpgsql set lock_timeout = '50ms' as $$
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

-- Moves a queue's cursor over at most `max_rows` messages that were published before `until`, and begins a watch
-- for each that is not finished. Returns the queue with its new cursor.
create or replace function shiponce.watch_until(q shiponce.queues, until timestamptz, max_rows bigint) returns shiponce.queues
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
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

-- For a queue whose settings change: begins the watches that the old settings call for, and returns the time
-- from which the new ones hold.
create or replace function shiponce.keep_watching(q shiponce.queues) returns timestamptz language plpgsql as $$
begin
    if shiponce.has_watched_types(q) then
        perform shiponce.watch_until(q, now(), 100000);
    end if;
    return now();
end $$;

create or replace function shiponce.has_watched_types(q shiponce.queues) returns boolean language sql stable as $$
    select q.acknowledge_within is not null
       and (q.watches_all_types or exists (select from shiponce.acknowledged_types t where t.queue = q.name))
$$;

-- One step of a relay's duty. Returns whether there may be more to do.
create or replace function shiponce.advance_watches(max_rows bigint) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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

-- A queue holds every tenant's messages, so for one tenant the broker's counts are left out.
create or replace function shiponce.count_queues(only_tenant text, max_count bigint) returns table (
    name text, messages bigint, consumers bigint, counted_at timestamptz, dead_letters bigint, unacknowledged bigint,
    undelivered bigint, oldest_undelivered_seconds float8
) language sql stable security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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
$$;
