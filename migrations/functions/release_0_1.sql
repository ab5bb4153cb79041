-- What a process of 0.1.0 calls to load and save. Their arguments and JSON can never change.
--
-- They write only the columns that 0.1.0 knows, so whatever a newer process stored beside those
-- stays. Where 0.1.0's rules would misjudge a row, they refuse, and a newer process takes it up.

-- The code is that of a lock that is not to be had, which 0.1.0 answers by trying again later.
create or replace function shiponce.refuse_old_process() returns void language plpgsql as $$
begin
    perform shiponce.refuse('this needs a newer version of shiponce, which will finish it', 'lock_not_available');
end $$;

-- 0.1.0 knows no `import_history`. It keeps quiet about that history only if it finds these ids announced.
create or replace function shiponce.imported_ids_for_0_1(reference text, tenant text) returns text[]
language plpgsql stable set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
begin
    return array(
        select tenant || ':' || told.event_type || ':' || case
            when octet_length(whole_key) <= 128 then whole_key
            else encode(sha256(convert_to(whole_key, 'UTF8')), 'hex') end
        from shiponce.payments p, lateral (
            select event_type, r.refund_id
            from jsonb_to_recordset(p.import_history -> 'refunds') r(refund_id text, status text), unnest(array[
                'refund.' || nullif(r.status, 'pending'),
                case when r.status = 'succeeded' then 'order.refunded' end]) event_type
            union all
            select event_type, d.dispute_id || ':' || d.stage
            from jsonb_to_recordset(p.import_history -> 'disputes') d(dispute_id text, stage text, result text),
                 unnest(array['dispute.opened', case when d.result is not null then 'dispute.closed' end]) event_type
        ) told(event_type, key), concat(p.gateway, ':', told.key) whole_key
        where p.reference = reference and p.tenant = tenant and p.import_history is not null
          and told.event_type is not null);
end $$;

-- `paid_minor` for an order that 0.1.0 has judged, which knew no parts and no stand-ins.
create or replace function shiponce.paid_under_0_1(paid shiponce.orders, covered_by text[]) returns bigint
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return (
        select least(coalesce(sum(
            case when p.currency = paid.currency then p.captured_minor else paid.amount_minor end), 0), 999999999999999)
        from unnest(covered_by) payment, split_part(payment, ':', 1) gateway_name, lateral (
            select p.currency, p.captured_minor from shiponce.payments p
            where p.payment_id = substr(payment, length(gateway_name) + 2) and p.gateway = gateway_name
              and p.tenant = paid.tenant limit 1) p);
end $$;

create or replace function shiponce.load_ledger(wanted jsonb, locks_orders boolean) returns json language plpgsql
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    links      json[];
    tenants    text[];
    refs       text[];
begin
    -- A payment that is not there yet cannot be locked, so it is inserted.
    insert into shiponce.payments (tenant, gateway, payment_id)
    select * from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text)
    on conflict (payment_id, gateway, tenant) do update set updated_at = null where false;

    with linked as materialized (
        select w.tenant, w.gateway, w.id as gateway_ref, (
            select l.reference from shiponce.links l
            where l.gateway_ref = w.id and l.gateway = w.gateway and l.tenant = w.tenant) as target
        from jsonb_to_recordset(wanted -> 'gateway_refs') w(tenant text, gateway text, id text)
    ), candidates as (
        select * from jsonb_to_recordset(wanted -> 'orders') w(tenant text, reference text)
        union select tenant, target from linked
        union select w.tenant, (
            select p.reference from shiponce.payments p
            where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant)
        from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text)
    )
    select array(select to_json(linked) from linked where target is not null),
           array_agg(tenant order by tenant, reference), array_agg(reference order by tenant, reference)
    into links, tenants, refs
    from candidates where reference is not null;

    if locks_orders then
        -- Only what is locked may be loaded: an order that commits a moment later is left out.
        select array_agg(o.tenant), array_agg(o.reference) into tenants, refs
        from unnest(tenants, refs) c(tenant, reference), lateral (
            select o.tenant, o.reference from shiponce.orders o
            where o.reference = c.reference and o.tenant = c.tenant for no key update) o;
    end if;

    if exists (select from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                   select from shiponce.payments p
                   where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant and p.needs_rules > 1
                   limit 1) p)
    or exists (select from unnest(tenants, refs) c(tenant, reference), lateral (
                   select from shiponce.payments p
                   where p.reference = c.reference and p.tenant = c.tenant and p.needs_rules > 1 limit 1) p)
    or exists (select from unnest(tenants, refs) c(tenant, reference), lateral (
                   select from shiponce.orders o
                   where o.reference = c.reference and o.tenant = c.tenant and o.needs_rules > 1 limit 1) o) then
        perform shiponce.refuse_old_process();
    end if;

    return json_build_object(
        'links', links,
        'orders', array(
            select json_build_object(
                'tenant', o.tenant, 'reference', o.reference, 'metadata', o.metadata, 'status', o.status,
                'amount', json_build_object('currency', o.currency, 'minor', o.amount_minor),
                'is_cancelled', o.cancelled_at is not null, 'is_marked_paid', o.marked_paid_at is not null,
                'refunded_minor', o.refunded_minor, 'handled_by', o.handled_by, 'is_shipped', o.is_shipped,
                'shipped_by', o.shipped_by, 'covered_by', o.covered_by,
                'announced', o.announced || shiponce.imported_ids_for_0_1(o.reference, o.tenant) || array(
                    select a.dedupe_key collate "default" from shiponce.announcements a
                    where a.reference = o.reference and a.tenant = o.tenant),
                'last_sequence', o.last_sequence,
                'reviews', array(
                    select to_json(r) from shiponce.reviews r where r.reference = o.reference and r.tenant = o.tenant))
            from unnest(tenants, refs) c(tenant, reference), lateral (
                select * from shiponce.orders o where o.reference = c.reference and o.tenant = c.tenant limit 1) o),
        'payments', array(
            select p.document
            from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                select p.document from shiponce.ledger_payments p
                where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant limit 1) p
            union all
            select p.document
            from unnest(tenants, refs) c(tenant, reference), lateral (
                select p.document from shiponce.ledger_payments p
                where p.reference = c.reference and p.tenant = c.tenant offset 0) p));
end $$;

create or replace function shiponce.save_ledger(changes jsonb) returns void language plpgsql strict
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    changed    record;
    written_at timestamptz;
begin
    insert into shiponce.payments as p (tenant, gateway, payment_id, reference, status, captured_minor, currency,
                                        handled_by, figures, has_failed, disputes, updated_at)
    select tenant, gateway, payment_id, reference, status, (charged ->> 'minor')::bigint, charged ->> 'currency',
           handled_by, figures, has_failed, disputes, now()
    from jsonb_to_recordset(changes -> 'payments') c(tenant text, gateway text, payment_id text, reference text,
        status text, charged jsonb, handled_by text, figures jsonb, has_failed boolean, disputes jsonb)
    on conflict (payment_id, gateway, tenant) do update
    set (reference, status, captured_minor, currency, handled_by, figures, has_failed, disputes, updated_at)
      = (excluded.reference, excluded.status, excluded.captured_minor, excluded.currency, excluded.handled_by,
         excluded.figures, excluded.has_failed, excluded.disputes, excluded.updated_at);

    if changes @? '$.payments[*].refunds[0]' then
        insert into shiponce.refunds
            (tenant, gateway, payment_id, refund_id, status, amount_minor, merchant_ref, gateway_time)
        select p.tenant, p.gateway, p.payment_id, r.*
        from jsonb_to_recordset(changes -> 'payments') p(tenant text, gateway text, payment_id text, refunds jsonb),
             jsonb_to_recordset(p.refunds)
                 r(refund_id text, status text, amount_minor bigint, merchant_ref text, gateway_time timestamptz)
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
             changed.covered_by, changed.announced, changed.last_sequence),
            paid_minor = shiponce.paid_under_0_1(o, changed.covered_by), is_judged_by_0_1 = true
        where o.reference = changed.reference and o.tenant = changed.tenant
          and (o.status, o.refunded_minor, o.handled_by, cardinality(o.covered_by), o.last_sequence) is distinct from
              (changed.status, changed.refunded_minor, changed.handled_by, cardinality(changed.covered_by),
               changed.last_sequence);

        if changed.reviews <> '[]' then
            insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason, resolution)
            select changed.tenant, changed.reference, r.*
            from jsonb_to_recordset(changed.reviews) r(gateway text, payment_id text, reason text, resolution text)
            on conflict (reference, tenant, gateway, payment_id, reason) do update set resolution = excluded.resolution;
        end if;
    end loop;

    if changes @? '$.links[0]' or changes @? '$.aliases[0]' or changes @? '$.found[0]' then
        with links as (
            insert into shiponce.links (tenant, gateway, gateway_ref, reference)
            select * from jsonb_to_recordset(changes -> 'links')
                c(tenant text, gateway text, gateway_ref text, target text)
            on conflict do nothing returning tenant, gateway, gateway_ref
        ), aliases as (
            insert into shiponce.payment_aliases (tenant, gateway, alias, payment_id)
            select * from jsonb_to_recordset(changes -> 'aliases')
                c(tenant text, gateway text, gateway_ref text, target text)
            on conflict do nothing returning tenant, gateway, alias
        )
        insert into shiponce.wakeups (lead)
        select shiponce.lead_of_gateway_ref(tenant, gateway, gateway_ref) from (
            table links union all table aliases union all
            select * from jsonb_to_recordset(changes -> 'found') c(tenant text, gateway text, gateway_ref text)) leads;
    end if;

    written_at := clock_timestamp();
    insert into shiponce.fulfilment_outbox
        (tenant, dedupe_key, event_type, ordering_key, sequence, state, traceparent, body, created_at, queued_at, due_at)
    select *, written_at, written_at, written_at
    from jsonb_to_recordset(changes -> 'messages') c(tenant text, dedupe_key text, event_type text,
        ordering_key text, sequence bigint, state text, traceparent text, body text)
    on conflict (dedupe_key) do nothing;
end $$;

-- Returns the ids of the deliveries, in the order given.
create or replace function shiponce.save_receipts(receipts jsonb, deliveries jsonb) returns bigint[] language plpgsql
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    changed record;
    ids     bigint[];
begin
    for changed in
        select * from jsonb_to_recordset(receipts) c(id bigint, event_type text, fact text, outcome text, reason text,
            reference text, payment_id text, handled_by text, retry_in_ms integer, leads text[])
    loop
        -- A newer process has read something in this receipt that 0.1.0 does not see.
        if exists (select from shiponce.webhook_receipts r
                   where r.id = changed.id and r.fact <> coalesce(changed.fact, '')
                     and r.outcome in ('waiting', 'unmatched', 'error')) then
            perform shiponce.refuse_old_process();
        end if;
        if changed.outcome not in ('waiting', 'error') then
            delete from shiponce.waits w where w.receipt_id = changed.id;
        else
            insert into shiponce.waits (lead, receipt_id) select unnest(changed.leads), changed.id
            on conflict do nothing;
            -- The wake-up for a new lead may have come and gone before this commits, so look once more.
            changed.retry_in_ms := coalesce(changed.retry_in_ms, case when found then 0 end);
        end if;
        update shiponce.webhook_receipts r
        set event_type = changed.event_type, fact = changed.fact, outcome = changed.outcome, reason = changed.reason,
            reference = changed.reference, payment_id = changed.payment_id, handled_by = changed.handled_by,
            tries = r.tries + 1, retry_at = now() + changed.retry_in_ms * interval '1 millisecond'
        where r.id = changed.id;
    end loop;

    with inserted as (
        insert into shiponce.webhook_deliveries (receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, body)
        select receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, decode(body_hex, 'hex')
        from jsonb_to_recordset(deliveries) c(receipt_id bigint, tenant text, gateway text, event_id text,
            endpoint text, mode text, outcome text, body_hex text)
        returning id
    )
    select coalesce(array_agg(id order by id), '{}') into ids from inserted;
    return ids;
end $$;
