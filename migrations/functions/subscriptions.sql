-- Saving subscriptions and plans, and showing them. The rules are the `domain` crate's.

-- A part of `save_payments`, with its argument.
create or replace function shiponce.save_subscriptions(changes jsonb) returns void language plpgsql strict
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    insert into shiponce.gateway_subscriptions
        (tenant, gateway, id, reference, claimed_reference, changes, answer, heard_at, gives_access)
    select s.tenant, s.gateway, s.id, s.reference, s.claimed_reference, s.changes, s.answer, s.heard_at, s.gives_access
    from jsonb_populate_recordset(null::shiponce.gateway_subscriptions, $1 -> 'subscriptions') s
    on conflict on constraint gateway_subscriptions_pkey do update
    set reference = excluded.reference, claimed_reference = excluded.claimed_reference, changes = excluded.changes,
        answer = excluded.answer, heard_at = excluded.heard_at, gives_access = excluded.gives_access;

    with saved as (
        insert into shiponce.plans as known
            (tenant, reference, gateway, subscription_id, entitlement, periods, unclear_since, news_due_at, ends_at)
        select o.tenant, o.reference, p.gateway, p.subscription_id, p.entitlement, p.periods,
               case when p.is_unclear or p.entitlement is null then now() end, p.news_due_at, p.ends_at
        from jsonb_to_recordset($1 -> 'orders') o(tenant text, reference text, plans jsonb),
             jsonb_to_recordset(o.plans) p(gateway text, subscription_id text, entitlement jsonb, periods jsonb,
                                           is_unclear boolean, news_due_at timestamptz, ends_at timestamptz)
        on conflict (reference, tenant, gateway, subscription_id) do update
        set entitlement = excluded.entitlement, periods = excluded.periods,
            news_due_at = excluded.news_due_at, ends_at = excluded.ends_at,
            unclear_since = case when excluded.unclear_since is not null then least(known.unclear_since, now()) end
        returning tenant, reference, gateway, entitlement, unclear_since
    )
    -- The gateway is asked once the second is over, and its other events have had time to come.
    insert into shiponce.questions as q (tenant, endpoint, reference, due_at)
    select distinct s.tenant, e.name, s.reference, now() + interval '3 seconds'
    from saved s join shiponce.endpoints e using (tenant, gateway)
    where s.entitlement is not null and s.unclear_since is not null and e.settings ? 'api'
    on conflict (reference, tenant, endpoint) do update set due_at = least(q.due_at, excluded.due_at), ask_count = 0;
end $$;

-- Whether the gateway should be asked how a subscription of this order stands: its state is unknown or in doubt,
-- or it has outlived its period.
create or replace function shiponce.needs_asking(reference text, tenant text, gateway text, subscription_id text)
returns boolean language sql stable as $$
    select not exists (
        select from shiponce.plans p
        where (p.reference, p.tenant, p.gateway, p.subscription_id) = ($1, $2, $3, $4)
          and p.unclear_since is null and (p.news_due_at < now() - interval '1 day') is not true)
$$;

-- A subscription's invoices that were paid, newest first, each with its refunds and chargebacks.
create or replace function shiponce.periods_of(p shiponce.plans) returns jsonb
language sql stable set enable_seqscan = off set jit = off as $$
    select coalesce(jsonb_agg(to_jsonb(invoice) - 'issued_at'), '[]') from (
        select y.invoice_id,
               min(y.details #>> '{invoice,issued_at}') as issued_at,
               min(y.details #>> '{invoice,period,start}') as period_start,
               min(y.details #>> '{invoice,period,end}') as period_end,
               coalesce(bool_or(y.details #> '{invoice,is_proration}' = 'true'), false) as is_proration,
               coalesce(sum(y.captured_minor) filter (where not y.is_stand_in), max(y.captured_minor)) as captured_minor,
               min(y.currency) as currency,
               jsonb_path_query_array(jsonb_agg(y.refunds), '$[*][*]') as refunds,
               jsonb_path_query_array(jsonb_agg(y.disputes), '$[*][*]') as disputes
        from (select y.*, array(
                  select jsonb_build_object('refund_id', r.refund_id, 'status', r.status, 'amount_minor', r.amount_minor,
                                            'currency', coalesce(r.currency, y.currency))
                  from shiponce.refunds r
                  where (r.payment_id, r.gateway, r.tenant) = (y.payment_id, y.gateway, y.tenant)) as refunds
              from shiponce.payments y
              where y.reference = p.reference and y.tenant = p.tenant and y.gateway = p.gateway
                and y.captured_minor is not null) y
        group by y.invoice_id having bool_or(y.details #>> '{invoice,subscription}' = p.subscription_id)
        order by issued_at desc nulls last, period_start desc, y.invoice_id desc limit 1000) invoice
$$;

-- An order's subscriptions, as the API shows them.
create or replace function shiponce.subscriptions_of(reference text, tenant text, with_periods boolean) returns jsonb
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return to_jsonb(array(
        select coalesce(p.entitlement, '{}') || jsonb_build_object(
                   'gateway', p.gateway, 'subscription_id', p.subscription_id, 'is_unclear', p.unclear_since is not null,
                   'periods', case when with_periods then shiponce.periods_of(p) end)
        from shiponce.plans p where p.reference = $1 and p.tenant = $2 order by p.gateway, p.subscription_id));
end $$;
