-- Problems: what needs a person. Each kind is one call of `define_problem`, in a file of this folder. The
-- command, `status`, the API, the metric, the notification, the console and the runbook are made from those.
--
-- A kind's `finder` is a query for its problems, oldest first, in an order that an index gives. Its columns:
--
--   tenant      Null for a problem of the whole installation.
--   subject     What the problem is about. With the kind and the tenant, it identifies the problem.
--   since       When it began.
--   summary     One sentence.
--   remedy      A command to paste. Make it with `shiponce.command`.
--
-- It may also have these:
--
--   news_at     When something last happened to the subject, if not at `since`. That ends a dismissal.
--   reference, payment_id, message_id, receipt_id, queue
--               The order, payment, message, receipt and queue that it is about.

create or replace procedure shiponce.define_problem(
    kind      text,
    severity  text,
    -- The runbook's heading. It holds nobody's data.
    title     text,
    -- The runbook's entry, in Markdown: what it means, what to do, and how it ends.
    advice    text,
    finder    text,
    -- How long it may last before anybody is told.
    grace     interval default '0',
    -- The columns by which the backstop knows that one of these problems accounts for a capture.
    covers_by text[] default '{}',
    -- It has no tenant, and names none, and every tenant suffers from it. So each is shown it.
    is_shared boolean default false
) language plpgsql as $$
begin
    -- A function, and not text in the table, so that only the schema's owner decides what the lists run.
    -- A column that the finder lacks is taken from `defaults`.
    execute format(
        'create or replace function shiponce.%I() returns setof shiponce.finding language sql stable as %L',
        'find_' || kind,
        format('select finding.*
                from (select null::timestamptz as news_at, null::text as reference, null::text as payment_id,
                             null::text as message_id, null::bigint as receipt_id, null::text as queue) defaults,
                lateral (select tenant::text, subject::text, since, summary::text, remedy::text,
                                coalesce(news_at, since), reference, payment_id, message_id, receipt_id, queue
                         from (%s) finder) finding', finder));
    insert into shiponce.problem_kinds (kind, severity, title, advice, grace, covers_by, is_shared)
    values (kind, severity, title, regexp_replace(btrim(advice, E' \n'), E'\n +', E'\n', 'g'), grace, covers_by, is_shared);
end $$;

delete from shiponce.problem_kinds;

create or replace function shiponce.shell_word(word text) returns text language sql immutable as $$
    select case when $1 collate "C" ~ '^[A-Za-z0-9_.,:/@%+-]+$' then $1
                else '''' || replace($1, '''', '''\''''') || '''' end
$$;

-- A command line that is safe to paste whatever its arguments hold. `words` is taken as it is.
create or replace function shiponce.command(words text, tenant text default null, variadic arguments text[] default '{}')
returns text language sql immutable as $$
    select concat_ws(' ', 'shiponce', $1, '--tenant ' || shiponce.shell_word(nullif($2, 'default')),
        (select case when bool_or(starts_with(a, '-')) then '-- ' else '' end
                || string_agg(shiponce.shell_word(a), ' ' order by place)
         from unnest($3) with ordinality u(a, place)))
$$;

-- The condition that a finding `f` of this kind is on the list. A time that is well ahead was written by a
-- wrong clock, and must not hide a problem.
create or replace function shiponce.is_listed_sql(k shiponce.problem_kinds) returns text language sql stable as $$
    select format(
        '(f.since <= now() - %L::interval or f.since > now() + interval ''1 minute'')', k.grace)
        || case when exists (select from shiponce.problem_dismissals d where d.kind = k.kind) then format(
        ' and f.news_at is distinct from (select d.news_at from shiponce.problem_dismissals d
              where d.kind = %L and d.subject = f.subject and d.tenant = coalesce(f.tenant, ''''))', k.kind) else '' end
$$;

-- The `from` and `where` of a query for this kind's findings `f`, as far as the tenant in `$1` may see them.
create or replace function shiponce.findings_sql(k shiponce.problem_kinds) returns text language sql immutable as $$
    select format('from shiponce.%I() f where %s', 'find_' || k.kind,
        case when k.is_shared then 'true' else '($1 is null or f.tenant = $1)' end)
$$;

-- Each kind's counts, which stop at `max_count`. `found` includes what is dismissed or still in its grace.
-- A kind that cannot be counted has nulls, and is itself a problem of the kind `uncounted`.
-- It runs with the owner's rights, for the gauges of a relay.
create or replace function shiponce.count_problems(only_tenant text, max_count bigint)
returns table (kind text, severity text, title text, found_count bigint, listed_count bigint)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off set lock_timeout = '250ms' as $$
declare
    k        shiponce.problem_kinds;
    failures bigint := 0;
begin
    for k in select * from shiponce.problem_kinds p order by p.kind = 'uncounted', p.kind loop
        select k.kind, k.severity, k.title, failures, failures into kind, severity, title, found_count, listed_count;
        if k.kind <> 'uncounted' then
            begin
                execute format('select count(*), count(*) filter (where is_listed) from (select %s as is_listed %s limit $2) s',
                    shiponce.is_listed_sql(k), shiponce.findings_sql(k))
                    into found_count, listed_count using only_tenant, max_count;
                if found_count = max_count and listed_count < max_count then
                    execute format('select count(*) from (select %s and %s limit $2) s',
                        shiponce.findings_sql(k), shiponce.is_listed_sql(k))
                        into listed_count using only_tenant, max_count;
                end if;
            exception when others then
                select null, null, failures + 1 into found_count, listed_count, failures;
            end;
        end if;
        return next;
    end loop;
end $$;

-- The first `max_each` problems of each kind.
create or replace function shiponce.list_problems(only_tenant text, only_kind text, only_subject text, max_each bigint)
returns table (
    kind text, severity text, tenant text, subject text, since timestamptz, summary text, remedy text,
    news_at timestamptz, reference text, payment_id text, message_id text, receipt_id bigint, queue text
) language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off set lock_timeout = '250ms' as $$
declare
    k shiponce.problem_kinds;
begin
    for k in select * from shiponce.problem_kinds p
             where only_kind is null or only_kind in (p.kind, 'uncounted') order by p.kind loop
        begin
            return query execute format('select %L::text, %L::text, f.* %s and ($2 is null or f.subject = $2) and %s limit $3',
                k.kind, k.severity, shiponce.findings_sql(k), shiponce.is_listed_sql(k))
                using only_tenant, only_subject, case when only_kind = 'uncounted' then 0 else max_each end;
        exception when others then
            return query select 'uncounted', 'urgent', null, k.kind, now(),
                format('Problems of the kind %s could not be looked for: %s.', k.kind, sqlerrm),
                shiponce.command('doctor'), now(), null, null, null, null::bigint, null;
        end;
    end loop;
end $$;

call shiponce.define_problem(
    kind => 'uncounted', severity => 'urgent', is_shared => true,
    title => 'Some problems could not be looked for',
    advice => $$
        The query for one kind of problem failed, so that kind may be there unseen. The summary has the error, which as a rule
        is a lock on a whole table. It ends when the query works again, and cannot be dismissed.$$,
    -- The two functions above make these problems themselves.
    finder => $$select null as tenant, null as subject, now() as since, null as summary, null as remedy where false$$);

-- A finder for what the running processes say is wrong with them, in their heartbeats.
create or replace function shiponce.reported_troubles(of_kind text)
returns table (tenant text, subject text, since timestamptz, detail text, process_kind text) language sql stable as $$
    select t.tenant, t.subject, min(t.since), max(t.detail), min(p.kind)
    from shiponce.processes p,
         jsonb_to_recordset(p.troubles) t(kind text, tenant text, subject text, since timestamptz, detail text)
    where t.kind = $1 and p.seen_at between now() - interval '20 seconds' and now() + interval '1 minute'
    group by 1, 2 order by 3
$$;

-- What a notification may hold: no summary, because that can quote a buyer's data.
create or replace function shiponce.name_problems(of_kind text, max_count bigint) returns setof text
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select concat_ws(' ', nullif(tenant, 'default'), subject) from shiponce.list_problems(null, $1, null, $2)
$$;
