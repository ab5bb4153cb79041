-- How shiponce itself loads and saves payments and orders, in one call each. No rule lives here:
-- between the two calls, the `domain` crate decides. The JSON is that of `store/src/wire`.
--
-- Every look-up is a scalar or lateral subquery that the planner cannot turn into a join, so a plan
-- cached while a table was small stays good as it grows.

-- Locks the wanted payments and then, if `locks_orders`, every order that they may belong to.
create or replace function shiponce.load_rows(wanted jsonb, locks_orders boolean) returns json language plpgsql
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    links    json[];
    tenants  text[];
    refs     text[];
    payments shiponce.payments[];
begin
    -- A payment that is not there yet cannot be locked, so it is inserted.
    insert into shiponce.payments (tenant, gateway, payment_id)
    select * from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text)
    on conflict (payment_id, gateway, tenant) do update set updated_at = null where false;

    payments := array(
        select p.payment from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
            select p as payment from shiponce.payments p
            where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant and p.updated_at is not null
            limit 1) p);

    with linked as materialized (
        select l.* from jsonb_to_recordset(wanted -> 'gateway_refs') w(tenant text, gateway text, id text), lateral (
            select * from shiponce.links l
            where l.gateway_ref = w.id and l.gateway = w.gateway and l.tenant = w.tenant limit 1) l
    ), candidates as (
        select * from jsonb_to_recordset(wanted -> 'orders') w(tenant text, reference text)
        union select tenant, reference from linked
        union select tenant, reference from unnest(payments) where reference is not null
    )
    select array(select to_json(linked) from linked),
           array_agg(tenant order by tenant, reference), array_agg(reference order by tenant, reference)
    into links, tenants, refs
    from candidates;

    if locks_orders then
        -- Only what is locked may be loaded: an order that commits a moment later is left out.
        select array_agg(o.tenant), array_agg(o.reference) into tenants, refs
        from unnest(tenants, refs) c(tenant, reference), lateral (
            select o.tenant, o.reference from shiponce.orders o
            where o.reference = c.reference and o.tenant = c.tenant for no key update) o;
    end if;

    payments := payments || array(
        select p.payment from unnest(tenants, refs) c(tenant, reference), lateral (
            select p as payment from shiponce.payments p
            where p.reference = c.reference and p.tenant = c.tenant offset 0) p);

    return json_build_object(
        'links', links,
        'orders', array(
            select to_json(o) from unnest(tenants, refs) c(tenant, reference), lateral (
                select o.tenant, o.reference, o.status, o.amount_minor, o.currency, o.refunded_minor, o.metadata,
                       o.cancelled_at is not null as is_cancelled, o.marked_paid_at is not null as is_marked_paid,
                       o.handled_by, o.is_shipped, o.shipped_by, o.covered_by, o.announced, o.last_sequence,
                       array(select to_json(r) from shiponce.reviews r
                             where r.reference = o.reference and r.tenant = o.tenant) as reviews
                from shiponce.orders o where o.reference = c.reference and o.tenant = c.tenant limit 1) o),
        'payments', array(
            select to_json(loaded) from (
                select p.*, array(
                    select to_json(r) from shiponce.refunds r
                    where r.payment_id = p.payment_id and r.gateway = p.gateway and r.tenant = p.tenant
                    order by r.refund_id) as refunds
                from unnest(payments) p) loaded));
end $$;

create or replace function shiponce.save_rows(changes jsonb) returns void language plpgsql strict
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    changed    record;
    written_at timestamptz;
begin
    insert into shiponce.payments (tenant, gateway, payment_id, reference, status, captured_minor, currency,
                                   handled_by, figures, has_failed, disputes, updated_at)
    select tenant, gateway, payment_id, reference, status, captured_minor, currency,
           handled_by, figures, has_failed, disputes, now()
    from jsonb_populate_recordset(null::shiponce.payments, changes -> 'payments')
    on conflict (payment_id, gateway, tenant) do update
    set (reference, status, captured_minor, currency, handled_by, figures, has_failed, disputes, updated_at)
      = (excluded.reference, excluded.status, excluded.captured_minor, excluded.currency, excluded.handled_by,
         excluded.figures, excluded.has_failed, excluded.disputes, excluded.updated_at);

    if changes @? '$.payments[*].refunds[0]' then
        insert into shiponce.refunds
            (tenant, gateway, payment_id, refund_id, status, amount_minor, merchant_ref, gateway_time)
        select p.tenant, p.gateway, p.payment_id, r.refund_id, r.status, r.amount_minor, r.merchant_ref, r.gateway_time
        from jsonb_to_recordset(changes -> 'payments') p(tenant text, gateway text, payment_id text, refunds jsonb),
             jsonb_populate_recordset(null::shiponce.refunds, p.refunds) r
        on conflict (payment_id, gateway, tenant, refund_id) do update
        set (status, amount_minor, merchant_ref, gateway_time)
          = (excluded.status, excluded.amount_minor, excluded.merchant_ref, excluded.gateway_time);
    end if;

    for changed in
        select * from jsonb_to_recordset(changes -> 'orders') c(tenant text, reference text, status text,
            refunded_minor bigint, handled_by text, is_shipped boolean, shipped_by text, covered_by text[],
            announced text[], last_sequence bigint, reviews jsonb)
    loop
        -- An order that is as it was is not written, so the shop's trigger fires only for news.
        update shiponce.orders o
        set (status, refunded_minor, handled_by, is_shipped, shipped_by, covered_by, announced, last_sequence)
          = (changed.status, changed.refunded_minor, changed.handled_by, changed.is_shipped, changed.shipped_by,
             changed.covered_by, changed.announced, changed.last_sequence)
        where o.reference = changed.reference and o.tenant = changed.tenant
          and (o.status, o.refunded_minor, o.handled_by, cardinality(o.covered_by), o.last_sequence) is distinct from
              (changed.status, changed.refunded_minor, changed.handled_by, cardinality(changed.covered_by),
               changed.last_sequence);

        if changed.reviews <> '[]' then
            insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason, resolution)
            select changed.tenant, changed.reference, r.gateway, r.payment_id, r.reason, r.resolution
            from jsonb_populate_recordset(null::shiponce.reviews, changed.reviews) r
            on conflict (reference, tenant, gateway, payment_id, reason) do update set resolution = excluded.resolution;
        end if;
    end loop;

    if changes @? '$.links[0]' or changes @? '$.aliases[0]' or changes @? '$.matched[0]' then
        with links as (
            insert into shiponce.links (tenant, gateway, gateway_ref, reference)
            select tenant, gateway, gateway_ref, reference
            from jsonb_populate_recordset(null::shiponce.links, changes -> 'links')
            on conflict do nothing returning tenant, gateway, gateway_ref
        ), aliases as (
            insert into shiponce.payment_aliases (tenant, gateway, alias, payment_id)
            select tenant, gateway, alias, payment_id
            from jsonb_populate_recordset(null::shiponce.payment_aliases, changes -> 'aliases')
            on conflict do nothing returning tenant, gateway, alias
        )
        insert into shiponce.wakeups (lead)
        select shiponce.lead_of_gateway_ref(tenant, gateway, gateway_ref) from (
            table links union all table aliases union all
            select * from jsonb_to_recordset(changes -> 'matched') c(tenant text, gateway text, id text)) leads;
    end if;

    written_at := clock_timestamp();
    insert into shiponce.fulfilment_outbox
        (tenant, dedupe_key, event_type, ordering_key, sequence, state, traceparent, body, created_at, queued_at, due_at)
    select *, written_at, written_at, written_at
    from jsonb_to_recordset(changes -> 'messages') c(tenant text, dedupe_key text, event_type text,
        ordering_key text, sequence bigint, state text, traceparent text, body text)
    on conflict (dedupe_key) do nothing;
end $$;
