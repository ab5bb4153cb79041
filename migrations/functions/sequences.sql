-- The `sequence` of the shop's own messages. A key's counter is in one of three tables:
--
--   ordering_keys       The row that a writer locks until its commit. It counts the first 100 messages.
--   sequence_counters   A busy key's. A row that was updated n times can cost n steps to find, until a vacuum. Here the
--                       counter is part of the index, so the newest version is found first.
--   retired_keys        Once `prune` has taken all of the key's messages. About 35 bytes, and not the key itself.

-- A hash that partitioning relies on, and so stays the same in every version of Postgres. Its low 16 bits are its bucket.
create or replace function shiponce.key_hash(tenant text, ordering_key text) returns bigint language sql immutable as $$
    select hashtextextended($2, hashtext($1))
$$;

-- Adds `amount`, which may be negative, to a key that the caller has locked. Returns its last sequence.
create or replace function shiponce.add_to_counter(tenant text, ordering_key text, amount bigint) returns bigint
language plpgsql set enable_seqscan = off set jit = off as $$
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

-- Takes back the sequences of messages that turned out to be repeats.
create or replace function shiponce.return_sequences(tenant text, ordering_key text, amount bigint) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
    update shiponce.ordering_keys k set taken_count = taken_count - amount
    where k.ordering_key = $2 and k.tenant = $1 and k.taken_count is not null;
    if not found then
        perform shiponce.add_to_counter($1, $2, -amount);
    end if;
end $$;

-- Where a key that has just been given a row goes on from: above a restore's floor, and where it had retired.
create or replace function shiponce.base_sequence(tenant text, ordering_key text) returns setof bigint
language sql stable as $$
    select greatest(0, (select sequence_floor from shiponce.installation), (
        select (r.sequences -> (shiponce.key_hash($1, $2) >> 16)::text)::bigint from shiponce.retired_keys r
        where r.bucket = shiponce.key_hash($1, $2) & 65535))
$$;

-- One step of `prune`. Looks at the next keys, retires those that have no message, and returns the last that it saw.
create or replace function shiponce.retire_keys(only_tenant text, inout last_key text, inout last_tenant text)
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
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
