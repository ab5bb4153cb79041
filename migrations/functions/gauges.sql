-- What `status`, the gauges and `doctor` need and their roles may not read. These run with the
-- owner's rights, and return only counts and names.

-- The counts of `status` that are no kind of problem. Each starts from a partial index, and stops at `max_count`.
create or replace function shiponce.count_backlog(only_tenant text, max_count bigint) returns table (
    pending bigint, oldest_pending_seconds float8, held bigint, waiting bigint, oldest_waiting_seconds float8,
    oldest_own_waiting_seconds float8, unmatched bigint, recent_conflicts bigint, repeated_events bigint,
    unrouted_renewals bigint, payments_without_webhook bigint, reconciler_behind_seconds float8
) language sql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
    with outbox as not materialized (select * from shiponce.unsent_messages where $1 is null or tenant = $1),
         receipts as not materialized (select * from shiponce.webhook_receipts where $1 is null or tenant = $1),
         deliveries as not materialized (select * from shiponce.webhook_deliveries where $1 is null or tenant = $1)
    select
        (select count(*) from (select from outbox where place is not null order by place limit $2) s),
        greatest(0, extract(epoch from now() - (select min(queued_at) from shiponce.waiting_messages($1, 1000))))::float8,
        (select count(*) from (select from outbox where state = 'held' limit $2) s),
        (select count(*) from (select from receipts where outcome = 'waiting' order by received_at limit $2) s),
        greatest(0, extract(epoch from now() - (select min(received_at) from receipts where outcome = 'waiting')))::float8,
        greatest(0, extract(epoch from now() - (
            select r.received_at from receipts r
            where r.outcome = 'waiting' and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)
            order by r.received_at limit 1)))::float8,
        (select count(*) from (select from receipts where outcome = 'unmatched' order by received_at limit $2) s),
        (select count(*) from (
            select from deliveries where outcome = 'conflict' and received_at > now() - interval '1 day' limit $2) s),
        (select count(*) from (select distinct receipt_id from (
                select receipt_id from deliveries where outcome = 'duplicate' and received_at > now() - interval '1 hour'
                order by received_at desc limit 5000) s) again
         where exists (select from shiponce.webhook_deliveries d where d.receipt_id = again.receipt_id offset 5)),
        (select count(*) from (
            select from shiponce.fulfilment_outbox
            where state = 'unrouted' and settled_type = 'order.renewed' and ($1 is null or tenant = $1) limit $2) s),
        (select count(distinct (r.tenant, r.gateway, r.payment_id)) from (
            select r.tenant, r.gateway, r.payment_id from receipts r
            -- A thank-you page often asks just before the webhook comes.
            where r.source = 'api' and r.fact = 'captured'
              and r.received_at between now() - interval '1 day' and now() - interval '5 minutes' limit 10000) r
         where not exists (
            select from shiponce.webhook_receipts w
            where (w.payment_id, w.gateway, w.tenant) = (r.payment_id, r.gateway, r.tenant)
              and w.source = 'webhook' and w.fact = 'captured')),
        (select greatest(0, extract(epoch from now() - min(behind_since)))::float8 from (
             select tenant, coalesce(read_until, begun_at) + every as behind_since from shiponce.reconciliations
             union all select tenant, behind_since from shiponce.due_passes()) passes
         where $1 is null or tenant = $1)
$$;

-- Whether a row of `orders_to_judge` has failed, or has been left for a minute.
create or replace function shiponce.is_overdue(tries integer, due_at timestamptz) returns boolean
language sql stable as $$ select $1 > 0 or $2 < now() - interval '1 minute' $$;

-- The identity sequences whose next value is not above every id in their tables.
create or replace function shiponce.sequences_behind()
returns table (sequence_name text, table_name text, column_name text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    searched  text;
    highest   bigint;
    is_behind boolean;
begin
    for sequence_name, table_name, column_name in
        select pg_get_serial_sequence(c.oid::regclass::text, a.attname), c.oid::regclass::text, quote_ident(a.attname)
        from pg_class c join pg_attribute a on a.attrelid = c.oid
        where c.relnamespace = 'shiponce'::regnamespace and c.relkind = 'r' and a.attidentity <> '' order by 1
    loop
        searched := table_name;
        if table_name = 'shiponce.webhook_deliveries' then
            -- No index leads with its id, and the newest rows have the highest.
            searched := '(select id from shiponce.webhook_deliveries order by received_at desc limit 10000) newest';
        end if;
        -- The table before the sequence, so that a row written in between does not look ahead of it.
        execute format('select max(%s) from %s', column_name, searched) into highest;
        execute format('select last_value + is_called::integer <= $1 from %s', sequence_name)
            into is_behind using highest;
        if is_behind then
            return next;
        end if;
    end loop;
end $$;
