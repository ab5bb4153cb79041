-- Noticing that the database has been restored. Any of three witnesses can tell:
--
--   The fingerprint   A restored dump has other object ids, and a recovery to a point in time has another timeline.
--   A process         It finds that its last heartbeat is gone.
--   The broker        It has a later epoch than the database. `destination.sql` explains that.
--
-- Consumers may have seen a `sequence` that the database has forgotten. So every key then goes on from above a floor.

create or replace function shiponce.fingerprint() returns jsonb language plpgsql stable as $$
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

create or replace function shiponce.last_heartbeat() returns timestamptz language sql stable as $$
    select coalesce(max(seen_at), (select max(installed_on) from shiponce.migrations)) from shiponce.processes
$$;

-- Whether the fingerprint has changed in a way that may have lost something.
create or replace function shiponce.is_copy(i shiponce.installation) returns boolean language sql stable as $$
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

-- About the time that the database has gone back to, or null. It does not wait for a process to notice.
create or replace function shiponce.restored_to() returns timestamptz language sql stable as $$
    select case when shiponce.is_copy(i) then shiponce.last_heartbeat() else i.restored_to end from shiponce.installation i
$$;

-- The floor follows the clock, so that two restores of one backup get different floors. It counts the seconds
-- since 2026, which fits a consumer's `integer` column, and leaves room for a million forgotten messages of a key.
create or replace function shiponce.raise_sequence_floor() returns bigint language sql as $$
    update shiponce.installation
    set sequence_floor = greatest(extract(epoch from now() - '2026-01-01Z')::bigint, sequence_floor + 1000000)
    returning sequence_floor
$$;

create or replace function shiponce.note_restore(restored_to timestamptz) returns void language sql as $$
    select shiponce.raise_sequence_floor();
    update shiponce.installation
    set restored_to = $1, noticed_at = now(), resend_from = least(resend_from, (select min(held_since) from shiponce.queues));
    -- The broker must not tell of the same restore again.
    update shiponce.destination set epoch = epoch + 1000000, is_witnessed = false;
$$;

-- The first heartbeat takes the fingerprint, and not `migrate`. So a copy of a template that was never used is no restore.
create or replace function shiponce.check_fingerprint(has_gone_back boolean) returns void language plpgsql as $$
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

-- What `recover` does before it asks the gateways. Returns the floor.
create or replace function shiponce.begin_recovery(since timestamptz) returns bigint language plpgsql as $$
begin
    perform shiponce.check_fingerprint(has_gone_back => false);
    perform shiponce.note_restore(coalesce(restored_to, since)) from shiponce.installation;
    -- A key that was already far ahead may have passed the floor.
    update shiponce.sequence_counters set last_sequence = last_sequence + 1000000
    where last_sequence > (select sequence_floor - 1000000 from shiponce.installation);
    return (select sequence_floor from shiponce.installation);
end $$;

-- And afterwards: each queue is owed all that it may have held at the time. Returns since when.
create or replace function shiponce.finish_recovery(since timestamptz) returns timestamptz language plpgsql as $$
begin
    since := least(since, (select resend_from from shiponce.installation));
    update shiponce.queues
    set version = version + 1, refill_after = least(refill_after, since), refill_after_id = 0, refill_until = null
    where name in (select name from shiponce.listed_queues());
    update shiponce.installation set restored_to = null, resend_from = null;
    return since;
end $$;
