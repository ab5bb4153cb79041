-- Which processes are running. A relay's role has no right to the tables, so the writes run with the owner's.

-- A process's heartbeat. With null `file_endpoints`, they stay as they are. `beats_noted` is the count that its
-- last heartbeat returned, so a lower one in the table means that the database has gone back.
-- The last row of each kind stays, to tell since when none has run.
create or replace function shiponce.note_process(
    id text, kind text, file_endpoints text[], refusals jsonb, troubles jsonb, beats_noted bigint
) returns bigint language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
declare
    beats bigint := coalesce((select p.beat_count from shiponce.processes p where p.id = id), 0);
begin
    perform shiponce.check_fingerprint(has_gone_back => beats < beats_noted);
    delete from shiponce.processes p where p.seen_at < now() - interval '7 days' and p.kind = kind and p.id <> id;
    insert into shiponce.processes as p (id, kind, file_endpoints, refusals, troubles, beat_count)
    values (id, kind, coalesce(file_endpoints, '{}'), refusals, troubles, beats + 1)
    on conflict on constraint processes_pkey do update
    set seen_at = now(), file_endpoints = coalesce(file_endpoints, p.file_endpoints), refusals = excluded.refusals,
        troubles = excluded.troubles, beat_count = excluded.beat_count;
    return beats + 1;
end $$;

-- The endpoints in the database, and those in the file of a running process. With every receiver stopped, the
-- file of the last one still counts.
create or replace function shiponce.present_endpoints() returns table (full_name text) language sql stable as $$
    select unnest(file_endpoints) from shiponce.processes
    where seen_at + interval '30 seconds' > least(
        now(), coalesce((select max(seen_at) from shiponce.processes where kind = 'receiver'),
                        (select max(seen_at) from shiponce.processes)))
    union select tenant || '/' || name from shiponce.stored_endpoints where settings is not null
$$;

create or replace function shiponce.asked_endpoints() returns setof shiponce.endpoints language sql stable as $$
    select * from shiponce.endpoints e
    where e.settings ? 'api' and e.tenant || '/' || e.name in (select * from shiponce.present_endpoints())
$$;

-- One process at a time tells a channel of the problems. Returns what has been told, or null to any other process.
create or replace function shiponce.lease_notifier(channel text, process_id text, seconds float8, told jsonb) returns jsonb
language sql security definer set search_path = pg_catalog, pg_temp as $$
    insert into shiponce.notifiers as n (channel, process_id, expires_at) values ($1, $2, now() + make_interval(secs => $3))
    on conflict (channel) do update set process_id = $2, expires_at = excluded.expires_at, told = coalesce($4, n.told)
    where n.process_id = $2 or n.expires_at < now() and $4 is null
    returning told
$$;
