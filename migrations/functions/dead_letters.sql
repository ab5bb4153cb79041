-- How a relay moves dead letters into Postgres, and back to their queue. These run with the owner's rights.

-- A copy of a letter that is here already adds nothing.
create or replace function shiponce.keep_dead_letter(
    queue text, message_id text, tenant text, reason text, properties text, body bytea
) returns void language sql security definer set search_path = pg_catalog, pg_temp as $$
    insert into shiponce.dead_letters (queue, message_id, tenant, reason, properties, body) values ($1, $2, $3, $4, $5, $6)
    on conflict do nothing
$$;

-- Takes, for a minute, the next letters that an operator has asked to send back. One whose order has been revoked
-- since is not sent.
create or replace function shiponce.lease_redrives(queue text, max_rows bigint)
returns table (id bigint, properties text, body bytea)
language sql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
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
$$;

-- The queue has confirmed these letters. Each message counts as published now, so that `prune` leaves it for
-- `acknowledge`, and a refill or a watch takes it in. If a refill has begun since the lease, the queue that confirmed
-- may be the lost one, so the letter is sent again.
create or replace function shiponce.finish_redrives(sent bigint[], unsent bigint[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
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
$$;
