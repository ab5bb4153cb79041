-- Changing a message through the view `fulfilment_outbox`, as an operator's commands do. Writing and
-- publishing go straight to its tables, which `0008_outbox.sql` describes.

-- A row whose state has changed since the statement read it, or that has been erased since, is left alone.
create or replace function shiponce.change_message() returns trigger
language plpgsql set enable_seqscan = off set jit = off as $$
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

create or replace trigger change_message instead of update or delete on shiponce.fulfilment_outbox
for each row execute function shiponce.change_message();

-- Where the rows of a route stand while it is parked.
create or replace function shiponce.parked_place(route bigint) returns bigint language sql immutable as $$
    select $1 | (1::bigint << 63)
$$;

-- The first row of each place between these two. It steps from place to place, and reads no backlog.
create or replace function shiponce.first_in_line(first_place bigint, last_place bigint)
returns setof shiponce.unsent_messages language sql stable as $$
    with recursive firsts as (
        (select * from shiponce.unsent_messages where place between $1 and $2 order by place, id limit 1)
        union all
        select later.* from firsts f, lateral (
            select * from shiponce.unsent_messages u where u.place > f.place and u.place <= $2 order by place, id limit 1) later)
    select * from firsts
$$;

-- The first row of each route that waits, payments first, and the first that is overdue to join its line.
create or replace function shiponce.waiting_messages(only_tenant text, max_count bigint)
returns setof shiponce.unsent_messages language sql stable as $$
    (select first.* from (values (0, 0), (0, 1), (1, 0), (1, 1)) lanes(is_own, is_parked),
        lateral (select (is_own::bigint << 62) | (is_parked::bigint << 63) as first_place) lane,
        shiponce.first_in_line(first_place, first_place + ((1::bigint << 62) - 1)) first
     where $1 is null or first.tenant = $1 limit $2)
    union all
    (select * from shiponce.unsent_messages
     where state = 'pending' and place is null and queued_at <= now() and ($1 is null or tenant = $1)
     order by queued_at limit 1)
$$;
