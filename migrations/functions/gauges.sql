-- What `status`, the gauges and `doctor` need and their roles may not read. These run with the
-- owner's rights, and return only counts and names.

-- The lists of money that waits for a person. Each starts from a partial index, and stops at `max_count`.
create or replace function shiponce.count_resting_money(only_tenant text, max_count bigint) returns table (
    unknown_order_payments bigint, no_order_payments bigint, unshipped_parts bigint, unrouted_renewals bigint,
    oldest_own_waiting_seconds float8
) language sql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
    with unfinished as (
        select r.tenant, r.gateway, r.payment_id, r.endpoint from shiponce.webhook_receipts r
        where r.outcome in ('waiting', 'unmatched', 'error') and ($1 is null or r.tenant = $1) limit $2
    ), without_order as (
        -- A payment with no `details` was stored without what it names, and counts as naming an order.
        select distinct r.tenant, r.gateway, r.payment_id,
               p.claimed_reference is not null or p.details is null as names_an_order
        from unfinished r, lateral (
            select * from shiponce.payments p
            where p.payment_id = r.payment_id and p.gateway = r.gateway and p.tenant = r.tenant limit 1) p
        where p.status = 'captured' and p.reference is null
          and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)
    )
    select
        (select count(*) from without_order where names_an_order),
        (select count(*) from without_order where not names_an_order),
        (select count(*) from (
            select from shiponce.orders o
            where o.unshipped_parts_since < now() - interval '30 days' and ($1 is null or o.tenant = $1) limit $2) s),
        (select count(*) from (
            select from shiponce.fulfilment_outbox m
            where m.state = 'unrouted' and m.event_type = 'order.renewed' and ($1 is null or m.tenant = $1) limit $2) s),
        greatest(0, extract(epoch from now() - (
            select r.received_at from shiponce.webhook_receipts r
            where r.outcome = 'waiting' and ($1 is null or r.tenant = $1)
              and not shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)
            order by r.received_at limit 1)))::float8
$$;

-- Whether a row of `orders_to_judge` has failed, or has been left for a minute.
create or replace function shiponce.is_overdue(tries integer, due_at timestamptz) returns boolean
language sql stable as $$ select $1 > 0 or $2 < now() - interval '1 minute' $$;

create or replace function shiponce.count_stalled(only_tenant text, max_count bigint)
returns table (unjudged_orders bigint, open_conflicts bigint, refused_modes bigint)
language sql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
    select
        (select count(distinct (tenant, reference)) from (
            select j.tenant, j.reference from shiponce.orders_to_judge j
            where shiponce.is_overdue(j.failures, j.due_at) and ($1 is null or j.tenant = $1) limit $2) s),
        (select count(distinct receipt_id) from (
            select d.receipt_id from shiponce.webhook_deliveries d
            where d.outcome = 'conflict' and d.acknowledged_at is null and ($1 is null or d.tenant = $1) limit $2) s),
        (select count(distinct (tenant, name))
         from shiponce.mode_overrides m join shiponce.endpoints e using (tenant, name)
         where m.mode = 'dedupe' and not e.has_old_handler and ($1 is null or tenant = $1))
$$;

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
