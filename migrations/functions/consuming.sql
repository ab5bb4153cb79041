-- From published to done.
--
-- The commit that marks a message published also begins a watch for each watched queue. A consumer
-- only adds its acknowledgement, and so never holds a lock that a relay needs. A watch with none is
-- what is still open, and relays remove the others. So the cost follows what is open, not the history.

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

create or replace function shiponce.is_finished(queue text, message_id text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (select from shiponce.acknowledgements a where a.message_id = $2 collate "C" and a.queue = $1);
end $$;

create or replace function shiponce.unacknowledged() returns setof shiponce.watches language sql stable as $$
    select * from shiponce.watches w where w.due_at < now() and not shiponce.is_finished(w.queue, w.message_id)
$$;

-- Whether a consumer may yet need the message's row.
create or replace function shiponce.is_awaited(message_id text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (select from shiponce.posts p where p.message_id = $1 collate "C")
        or exists (select from shiponce.watches w
                   where w.message_id = $1 collate "C" and not shiponce.is_finished(w.queue, w.message_id));
end $$;

-- The rest runs with the owner's rights, for a relay and for the gauges.

-- A message that is sent again keeps its first deadline.
create or replace function shiponce.begin_watches(outbox_ids bigint[], queues text[], seconds float8[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
    insert into shiponce.watches (queue, message_id, tenant, due_at, review_at)
    select w.queue, o.dedupe_key, o.tenant, statement_timestamp() + make_interval(secs => w.seconds),
           statement_timestamp() + interval '2 seconds'
    from unnest($1, $2, $3) w(id, queue, seconds),
         lateral (select * from shiponce.fulfilment_outbox o where o.id = w.id limit 1) o
    on conflict do nothing
$$;

-- Removes the watches that are finished. Each of the others is next looked at when it is twice as old.
create or replace function shiponce.review_watches(max_rows bigint) returns bigint
language sql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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
$$;

-- A queue holds every tenant's messages, so for one tenant its contents are left out. So are those of a
-- queue that no relay has counted of late, as when it has left the settings.
create or replace function shiponce.count_queues(only_tenant text, max_count bigint) returns table (
    name text, messages bigint, consumers bigint, dead_letters bigint, unacknowledged bigint, undelivered bigint,
    oldest_undelivered_seconds float8
) language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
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
$$;
