-- Which processes are running. A relay's role has no right to the table, so this runs with the owner's.

-- With null `file_endpoints`, they stay as they are. Returns false if the row had to be made anew. The last
-- row of each kind stays, to tell since when none has run.
create or replace function shiponce.note_process(id text, kind text, file_endpoints text[], refusals jsonb, troubles jsonb)
returns boolean language sql security definer set search_path = pg_catalog, pg_temp as $$
    delete from shiponce.processes p where p.seen_at < now() - interval '7 days' and p.kind = $2 and p.id <> $1;
    insert into shiponce.processes as p (id, kind, file_endpoints, refusals, troubles)
    values ($1, $2, coalesce($3, '{}'), $4, $5)
    on conflict (id) do update
    set seen_at = now(), file_endpoints = coalesce($3, p.file_endpoints), refusals = $4, troubles = $5
    returning xmax <> 0
$$;
