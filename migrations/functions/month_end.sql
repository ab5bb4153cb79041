-- The rows behind the view `ledger`, and a month's totals.

-- A return keeps its time while it stands. One with no time of the gateway's dates from its payment's last news.
create or replace function shiponce.save_returns(payments jsonb) returns void
language plpgsql strict set enable_seqscan = off set jit = off as $$
begin
    insert into shiponce.returns as known (tenant, gateway, payment_id, kind, id, at, amount_minor, currency)
    select distinct on (p.payment_id, p.gateway, p.tenant, r.kind, r.id) p.tenant, p.gateway, p.payment_id, r.kind, r.id,
           least(nullif(r.at, 'epoch'), (select s.updated_at from shiponce.payments s
                        where (s.payment_id, s.gateway, s.tenant) = (p.payment_id, p.gateway, p.tenant))),
           r.amount_minor, r.currency
    from jsonb_to_recordset(payments) p(tenant text, gateway text, payment_id text, returns jsonb),
         jsonb_to_recordset(p.returns) r(kind text, id text, at timestamptz, amount_minor bigint, currency text)
    on conflict (payment_id, gateway, tenant, kind, id) do update
    set amount_minor = excluded.amount_minor, currency = excluded.currency,
        at = case when known.amount_minor = 0 then excluded.at else known.at end
    where (known.amount_minor, known.currency) <> (excluded.amount_minor, excluded.currency);
end $$;

-- How a capture stands, for one that the backstop may no longer be checking. `backstop.sql` lists the words.
create or replace function shiponce.fate_of_capture(
    tenant text, gateway text, payment_id text, out standing text, out fate text
) language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
    c shiponce.open_captures;
begin
    select * into c from shiponce.open_captures o where (o.payment_id, o.gateway, o.tenant) = ($3, $2, $1);
    if not found then
        c.tenant := $1;
        c.gateway := $2;
        c.payment_id := $3;
        c.may_be_pruned := true;
    end if;
    select s.standing, s.fate into standing, fate from shiponce.standing_of_capture(c) s;
end $$;

-- The captures of a period, summed by how they stand now.
--
-- The backstop has seen most of them end, and with an order of shiponce's, no review and no message left, the only
-- end is to have shipped. Each of the rest is looked at by itself.
create or replace function shiponce.sum_captures(only_tenant text, since timestamptz, until timestamptz)
returns table (tenant text, gateway text, currency text, fate text, capture_count bigint, captured_minor bigint)
language sql stable set jit = off set work_mem = '32MB' as $$
    with returned as (
        select tenant, gateway, payment_id, currency, sum(amount_minor) as minor from shiponce.returns
        where amount_minor > 0 group by 1, 2, 3, 4
    ), unusual_orders as (
        select tenant, reference from shiponce.reviews
        union select tenant, reference from shiponce.orders where unshipped_parts_since is not null
        union select tenant, substr(ordering_key, 7) collate "default" from shiponce.unsent_messages
              where starts_with(ordering_key, 'order:')
        union select tenant, substr(ordering_key, 7) collate "default" from shiponce.messages
              where id = any(array(select id from shiponce.settled_messages where state = 'discarded'))
    ), sorted as (
        select c.tenant, c.gateway, c.currency, c.attempt_count, c.captured_minor * c.attempt_count as minor, case
            when r.minor >= c.captured_minor * c.attempt_count then 'gone_back'
            when o.payment_id is null and u.reference is null and c.reference is not null
             and c.handled_by is distinct from 'legacy' then 'shipped'
            else (select case f.standing when 'open' then 'problem' when 'waiting' then 'under_way' else f.fate end
                  from shiponce.fate_of_capture(c.tenant, c.gateway, c.payment_id) f) end as fate
        from shiponce.captures c
        left join returned r using (payment_id, gateway, tenant, currency)
        left join shiponce.open_captures o using (payment_id, gateway, tenant)
        left join unusual_orders u using (reference, tenant)
        where c.captured_at >= $2 and c.captured_at < $3 and ($1 is null or c.tenant = $1)
    )
    select tenant, gateway, currency, fate, sum(attempt_count)::bigint, sum(minor)::bigint from sorted group by 1, 2, 3, 4
$$;
