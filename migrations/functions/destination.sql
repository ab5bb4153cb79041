-- One database has one destination: a broker, a vhost and an exchange. `relay/src/destination.rs` has the protocol.
-- Relays with no broker have one too, whose exchange is ''.
-- A relay's role has no right to the table, so these run with the owner's.
--
--   version        Rises when the destination changes. Each batch checks it.
--   addresses      Where relays have reached it.
--   marker, epoch  The broker has an exchange named for each. The first tells the broker from any other. The second
--                  rises after messages are published, so a database that has gone back finds its own missing.
--   is_witnessed   The broker has had an epoch's exchange since the last change or restore.
--   claims         Rises while a relay with one of those addresses is running, connected or not.
--   confirmations  Rises while a relay is connected to it.

create or replace function shiponce.read_destination() returns setof shiponce.destination
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select * from shiponce.destination
$$;

create or replace function shiponce.require_destination(version bigint) returns boolean
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
begin
    if not exists (select from shiponce.destination d where d.version = $1) then
        raise exception 'another relay has changed the destination';
    end if;
    return true;
end $$;

create or replace function shiponce.claim_destination(exchange text, addresses text[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp as $$
    update shiponce.destination d set claims = claims + 1 where d.exchange = $1 and d.addresses && $2
$$;

-- The broker has the exchange of `epoch`, which is null with no broker. Returns no row if the destination has changed.
-- The epoch rises at most every two seconds.
create or replace function shiponce.confirm_destination(version bigint, address text, epoch bigint)
returns setof shiponce.destination language sql security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set jit = off as $$
    update shiponce.destination d set epoch = d.epoch + 1, epoch_at = now()
    where d.version = $1 and d.epoch = $3 and epoch_at not between now() - interval '2 seconds' and now() + interval '1 minute'
      and exists (select from shiponce.settled_messages o where o.published_at >= least(d.epoch_at, now()));
    update shiponce.destination d
    set confirmations = confirmations + 1, confirmed_at = now(), is_witnessed = is_witnessed or (d.epoch - $3 in (0, 1)) is true,
        addresses = case when $2 = any(addresses) then addresses else addresses || $2 end
    where d.version = $1 returning *;
$$;

-- Does nothing unless the destination is still `old_version`, where 0 stands for none. What the queues held
-- is at the old destination, so each is owed a refill.
create or replace function shiponce.change_destination(
    old_version bigint, exchange text, vhost text, address text, marker text
) returns boolean language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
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
end $$;

-- The broker lacks this epoch's exchange. If the epoch still stands, the database has gone back to it.
create or replace function shiponce.note_epoch_missing(version bigint, epoch bigint) returns void
language sql security definer set search_path = pg_catalog, pg_temp as $$
    select shiponce.note_restore(d.epoch_at) from shiponce.destination d
    where d.version = $1 and d.epoch = $2 and d.is_witnessed
$$;
