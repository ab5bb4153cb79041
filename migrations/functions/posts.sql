-- How a message reaches a queue that has `deliver_to`. Such a queue is the table `posts`, and `deliver/src/posts.rs`
-- explains it. A relay's role has no right to the table, so these run with the owner's.

-- A copy of a post that is waiting adds nothing, and a copy of one that was given up starts it afresh.
create or replace function shiponce.add_posts(posts shiponce.posts[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
    insert into shiponce.posts as known (queue, message_id, tenant, key, sequence, traceparent, body, is_new, due_at)
    select queue, message_id, tenant, tenant || ' ' || key, sequence, traceparent, body, key is not null,
           case when key is null then now() end
    from unnest(posts)
    on conflict (message_id, queue) do update
    set is_given_up = false, tries = 0, strikes = 0, failed_at = null, due_at = now(), taken_at = now()
    where known.is_given_up;
end $$;

create or replace function shiponce.new_post(
    queue text, message_id text, tenant text, ordering_key text, sequence bigint, traceparent text, body bytea
) returns shiponce.posts language plpgsql immutable as $$
declare
    p shiponce.posts;
begin
    select $1, $2, $3, $4, $5, $6, $7 into p.queue, p.message_id, p.tenant, p.key, p.sequence, p.traceparent, p.body;
    return p;
end $$;

-- For the transaction that marks these messages as published. One that someone else has settled is left out.
create or replace function shiponce.post_messages(queues text[], ids bigint[], queued_micros bigint[]) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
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

-- For a message that a broker's queue of that name still held. One that has come, or will come, from the outbox is left out.
create or replace function shiponce.keep_post(
    queue text, message_id text, tenant text, ordering_key text, sequence bigint, traceparent text, body bytea
) returns void language sql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
    select shiponce.add_posts(array[shiponce.new_post($1, $2, $3, $4, $5, $6, $7)])
    where not shiponce.has_left($1, $2) and not exists (
        select from shiponce.fulfilment_outbox where dedupe_key = $2 collate "C" and state = 'pending')
$$;
