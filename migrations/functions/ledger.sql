-- How shiponce itself loads and saves payments and orders, in one call each. No rule lives here:
-- between the two calls, the `domain` crate decides. The JSON is that of `ingest/src/ledger/json`.
--
-- Every look-up is a scalar or lateral subquery that the planner cannot turn into a join, so a plan
-- cached while a table was small stays good as it grows.

-- An order that the judge has not written yet, and that is refunded, is so for all its captures.
create or replace function shiponce.withheld(o shiponce.orders) returns text[] language sql immutable as $$
    select coalesce(o.withheld, case when o.status = 'refunded' then o.covered_by else '{}' end)
$$;

-- Locks, as far as it is told to, the wanted payments and subscriptions, and then every order that they may belong to.
-- Returns null if what it has loaded is over `max_bytes`.
create or replace function shiponce.load_payments(
    wanted jsonb, locks_payments boolean, locks_orders boolean, max_bytes integer
) returns json language plpgsql strict
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    links    json[];
    tenants  text[];
    refs     text[];
    payments shiponce.payments[];
    subscriptions shiponce.gateway_subscriptions[] := '{}';
    taken    json[] := '{}';
    purchase record;
    invoice  record;
    own_keys text[];
    has_many boolean;
    result   json;
begin
    own_keys := array(
        select concat_ws(':', tenant, gateway, id)
        from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text));
    if locks_payments then
        -- A payment that is not there yet has no row to lock, so its id is locked too. Whoever inserts
        -- it without that lock, such as an import, makes `save_payments` fail and this be done again.
        perform pg_advisory_xact_lock(hashtextextended('shiponce.payments:' || key, 0)) from unnest(own_keys) key;
        payments := array(
            select p.payment from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                select p as payment from shiponce.payments p
                where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant for no key update) p);
    else
        payments := array(
            select p.payment from jsonb_to_recordset(wanted -> 'payments') w(tenant text, gateway text, id text), lateral (
                select p as payment from shiponce.payments p
                where p.payment_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant limit 1) p);
    end if;

    -- The other parts of a purchase that is called paid may still be waiting to learn their order.
    for purchase in
        select * from jsonb_to_recordset(wanted -> 'purchases') w(tenant text, gateway text, id text)
        union
        select p.tenant, p.gateway, jsonb_array_elements_text(p.details -> 'purchases') from unnest(payments) p
        where p.reference is null and p.details ? 'closing'
    loop
        payments := payments || array(
            select p from shiponce.payments p
            where p.reference is null and p.details ? 'purchases' and p.details -> 'purchases' ? purchase.id
              and p.gateway || '' = purchase.gateway and p.tenant || '' = purchase.tenant
            for no key update);
    end loop;

    -- So may the other reports of an invoice.
    for invoice in
        select * from jsonb_to_recordset(wanted -> 'invoices') w(tenant text, gateway text, id text)
        union
        select p.tenant, p.gateway, p.invoice_id from unnest(payments) p where p.invoice_id is not null
    loop
        payments := payments || array(
            select p from shiponce.payments p
            where p.invoice_id = invoice.id and p.reference || '' is null
              and p.gateway || '' = invoice.gateway and p.tenant || '' = invoice.tenant
            for no key update);
    end loop;

    if wanted @? '$.refunds[0]' then
        -- Two payments can have a refund of one id, and only the first may use it in a message's.
        perform pg_advisory_xact_lock(hashtext('shiponce.refunds'), id_hash) from (
            select distinct hashtext(tenant || ':' || gateway || ':' || refund_id) as id_hash
            from jsonb_populate_recordset(null::shiponce.refunds, wanted -> 'refunds') order by 1) ids;
        taken := array(
            select to_json(r) from jsonb_populate_recordset(null::shiponce.refunds, wanted -> 'refunds') w, lateral (
                select r.tenant, r.gateway, r.refund_id as id from shiponce.refunds r
                where r.refund_id = w.refund_id and r.gateway = w.gateway and r.tenant = w.tenant limit 1) r);
    end if;

    if locks_payments and wanted @? '$.subscriptions[0]' then
        perform pg_advisory_xact_lock(hashtextextended(concat_ws(':', 'shiponce.subscriptions', tenant, gateway, id), 0))
        from jsonb_to_recordset(wanted -> 'subscriptions') w(tenant text, gateway text, id text);
    end if;
    if wanted @? '$.subscriptions[0]' then
        subscriptions := array(
            select s.found from jsonb_to_recordset(wanted -> 'subscriptions') w(tenant text, gateway text, id text), lateral (
                select s as found from shiponce.gateway_subscriptions s
                where s.id = w.id and s.gateway = w.gateway and s.tenant = w.tenant limit 1) s);
    end if;

    with linked as materialized (
        select w.*, l.reference from jsonb_to_recordset(wanted -> 'gateway_refs') w(tenant text, gateway text, id text), lateral (
            select l.reference from shiponce.links l
            where l.gateway_ref = w.id and l.gateway = w.gateway and l.tenant = w.tenant limit 1) l
    ), candidates as (
        select * from jsonb_to_recordset(wanted -> 'orders') w(tenant text, reference text)
        union select tenant, reference from linked
        union select tenant, reference from unnest(payments) where reference is not null
        union select tenant, claimed_reference from unnest(payments) where claimed_reference is not null
        union select tenant, coalesce(reference, claimed_reference) from unnest(subscriptions)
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

    -- Those of the orders' payments that bear on them, and any renewal of an event's invoice. These
    -- are not locked, so none of them may stand for an event's own. Renewals that no plan has noted yet are loaded too.
    payments := payments || array(
        select p.payment from unnest(tenants, refs) c(tenant, reference), lateral (
            select p as payment from shiponce.payments p
            where p.reference = c.reference and p.tenant = c.tenant
              and (not p.is_renewal or not exists (
                  select from shiponce.plans n where n.reference = c.reference and n.tenant = c.tenant offset 0))
              and (p.status = 'authorized' or p.captured_minor is not null)
              and concat_ws(':', p.tenant, p.gateway, p.payment_id) <> all(own_keys) offset 0) p
        union all
        select p.payment from (
            select * from jsonb_to_recordset(wanted -> 'invoices') w(tenant text, gateway text, id text)
            union all select tenant, gateway, invoice_id from unnest(payments) where invoice_id is not null) w, lateral (
            select p as payment from shiponce.payments p
            where p.invoice_id = w.id and p.gateway = w.gateway and p.tenant = w.tenant and p.is_renewal
              and concat_ws(':', p.tenant, p.gateway, p.payment_id) <> all(own_keys) offset 0) p);

    payments := array(select distinct on (p.payment_id, p.gateway, p.tenant) p from unnest(payments) p);
    -- For an order with many captures, one read of its announcements is cheaper than one for each.
    has_many := cardinality(payments) > 50;

    result := json_build_object(
        'links', links,
        'taken_refund_ids', taken,
        'subscriptions', subscriptions || array(
            select s.found from unnest(tenants, refs) c(tenant, reference), lateral (
                select s as found from shiponce.gateway_subscriptions s
                where s.reference = c.reference and s.tenant = c.tenant offset 0) s),
        'orders', array(
            select to_json(o) from unnest(tenants, refs) c(tenant, reference), lateral (
                select o.tenant, o.reference, o.status, o.amount_minor, o.currency, o.paid_minor, o.refunded_minor,
                       o.metadata, o.allows_parts, o.ship_at_minor,
                       shiponce.is_revoked(o) as is_revoked, o.is_revoked_by_hand, shiponce.withheld(o) as withheld,
                       o.unshipped_parts_since is not null as holds_unshipped_parts,
                       o.cancelled_at is not null as is_cancelled, o.marked_paid_at is not null as is_marked_paid,
                       o.handled_by, o.is_shipped, o.shipped_by, o.covered_by,
                       case when has_many then o.announced || array(
                           select a.dedupe_key collate "default" from shiponce.announcements a
                           where a.reference = o.reference and a.tenant = o.tenant) else o.announced end as announced,
                       greatest(o.last_sequence, (select sequence_floor from shiponce.installation)) as last_sequence,
                       array(select to_json(r) from shiponce.reviews r
                             where r.reference = o.reference and r.tenant = o.tenant) as reviews,
                       array(select to_jsonb(n) || jsonb_build_object('is_unclear', n.unclear_since is not null and n.entitlement is not null)
                             from shiponce.plans n where n.reference = o.reference and n.tenant = o.tenant) as plans
                from shiponce.orders o where o.reference = c.reference and o.tenant = c.tenant limit 1) o),
        'payments', array(
            select to_json(loaded) from (
                select p.*, r.refunds, array(
                    select a.dedupe_key from unnest(r.refund_ids || ''::text) topic(refund_id), lateral (
                        select a.dedupe_key from shiponce.announcements a
                        where a.payment_id = p.payment_id and a.gateway = p.gateway and a.tenant = p.tenant
                          and a.refund_id = topic.refund_id offset 0) a
                    where not has_many or p.reference is null or p.is_renewal or p.details ? 'has_moved') as announced
                from unnest(payments) p, lateral (
                    select coalesce(json_agg(r order by r.refund_id), '[]') as refunds, array_agg(r.refund_id) as refund_ids
                    from (
                        select * from shiponce.refunds r
                        where r.payment_id = p.payment_id and r.gateway = p.gateway and r.tenant = p.tenant
                          and not r.is_folded and p.may_have_refunds
                        union all
                        select r.* from jsonb_populate_recordset(null::shiponce.refunds, wanted -> 'refunds') w, lateral (
                            select * from shiponce.refunds r
                            where r.payment_id = w.payment_id and r.gateway = w.gateway and r.tenant = w.tenant
                              and r.refund_id = w.refund_id and r.is_folded limit 1) r
                        where p.details ? 'has_folded'
                          and (w.payment_id, w.gateway, w.tenant) = (p.payment_id, p.gateway, p.tenant)) r) r) loaded));
    return case when octet_length(result::text) <= max_bytes then result end;
end $$;

create or replace function shiponce.save_payments(changes jsonb) returns void language plpgsql strict
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    changed           record;
    new_payment_count bigint;
    written_at        timestamptz;
    -- Of any payment of this call.
    has_refunds       constant boolean := changes @? '$.payments[*].refunds[0]';
    suppressed_ids    constant jsonb := jsonb_path_query_array(changes, '$.messages[*] ? (@.state == "suppressed").dedupe_key');
begin
    with saved as (
        insert into shiponce.payments as known (
            tenant, gateway, payment_id, reference, status, captured_minor, currency, handled_by, figures, has_failed,
            disputes, match_rank, claimed_reference, claim_rank, invoice_id, is_stand_in, is_renewal, details,
            captured_at, updated_at, may_have_refunds)
        select tenant, gateway, payment_id, reference, status, captured_minor, currency, handled_by, figures, has_failed,
               disputes, match_rank, claimed_reference, claim_rank, invoice_id, is_stand_in, is_renewal, details,
               captured_at, now(), has_refunds
        from jsonb_populate_recordset(null::shiponce.payments, changes -> 'payments')
        on conflict (payment_id, gateway, tenant) do update
        set reference = excluded.reference, status = excluded.status, captured_minor = excluded.captured_minor,
            currency = excluded.currency, handled_by = excluded.handled_by, figures = excluded.figures,
            has_failed = excluded.has_failed, disputes = excluded.disputes,
            match_rank = excluded.match_rank, claimed_reference = excluded.claimed_reference,
            claim_rank = excluded.claim_rank, invoice_id = excluded.invoice_id, is_stand_in = excluded.is_stand_in,
            is_renewal = excluded.is_renewal, details = excluded.details, updated_at = excluded.updated_at,
            captured_at = case when excluded.captured_minor is not null then coalesce(known.captured_at, excluded.captured_at) end,
            may_have_refunds = known.may_have_refunds or excluded.may_have_refunds
        returning xmax = 0 as is_new
    )
    select count(*) into new_payment_count from saved where is_new;
    if new_payment_count < (changes ->> 'new_payment_count')::bigint then
        raise serialization_failure using message = 'another transaction has just stored this payment';
    end if;

    -- These were not locked before their order was, so this can lose to a lock's timeout and be tried again.
    for changed in select * from jsonb_to_recordset(changes -> 'renewals') c(tenant text, gateway text, id text) loop
        update shiponce.payments p set is_renewal = true
        where p.payment_id = changed.id and p.gateway = changed.gateway and p.tenant = changed.tenant;
    end loop;

    if has_refunds then
        insert into shiponce.refunds as known (
            tenant, gateway, payment_id, refund_id, status, amount_minor, merchant_ref, gateway_time,
            currency, attempt, releases, has_shared_id, is_folded, failed_at)
        select p.tenant, p.gateway, p.payment_id, r.refund_id, r.status, r.amount_minor, r.merchant_ref, r.gateway_time,
               r.currency, r.attempt, r.releases, r.has_shared_id, r.is_folded, r.failed_at
        from jsonb_to_recordset(changes -> 'payments') p(tenant text, gateway text, payment_id text, refunds jsonb),
             jsonb_populate_recordset(null::shiponce.refunds, p.refunds) r
        on conflict (payment_id, gateway, tenant, refund_id) do update
        set status = excluded.status, amount_minor = excluded.amount_minor, merchant_ref = excluded.merchant_ref,
            gateway_time = excluded.gateway_time, currency = excluded.currency, attempt = excluded.attempt,
            releases = excluded.releases, is_folded = excluded.is_folded, failed_at = excluded.failed_at
        where known is distinct from excluded;
    end if;

    if changes @? '$.payments[*].returns' then
        perform shiponce.save_returns(changes -> 'payments');
    end if;

    -- With no order to write, the table's lock and its statement triggers must stay out of it.
    if changes @? '$.orders[0]' then
        -- One statement, because each prepares the table's checks and triggers anew. The orders are locked, so
        -- they stay where they are found. One that is as it was is not written: the shop's trigger fires only for news.
        update shiponce.orders o
        set status = c.status, paid_minor = c.paid_minor, refunded_minor = c.refunded_minor, handled_by = c.handled_by,
            is_shipped = c.is_shipped, shipped_by = c.shipped_by, covered_by = c.covered_by,
            last_sequence = c.last_sequence, is_revoked = c.is_revoked, is_revoked_by_hand = c.is_revoked_by_hand,
            withheld = c.withheld,
            -- Left as it is where it can be, because a long list is stored out of line.
            announced = case when c.newly_announced = '{}' then o.announced else o.announced || c.newly_announced end,
            unshipped_parts_since = case when c.holds_unshipped_parts then coalesce(o.unshipped_parts_since, now()) end
        from jsonb_to_recordset(changes -> 'orders') c(tenant text, reference text, status text, paid_minor bigint,
            refunded_minor bigint, handled_by text, is_shipped boolean, shipped_by text, covered_by text[],
            newly_announced text[], last_sequence bigint, holds_unshipped_parts boolean, is_revoked boolean,
            is_revoked_by_hand boolean, withheld text[])
        where o.ctid = (select k.ctid from shiponce.orders k where k.reference = c.reference and k.tenant = c.tenant)
          and (o.status, o.paid_minor, o.refunded_minor, o.handled_by, o.is_shipped, o.covered_by, o.last_sequence,
               shiponce.is_revoked(o), shiponce.withheld(o)) is distinct from
              (c.status, c.paid_minor, c.refunded_minor, c.handled_by, c.is_shipped, c.covered_by, c.last_sequence,
               c.is_revoked, c.withheld);
    end if;

    if changes @? '$.orders[*].reviews[0]' then
        insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason, resolution)
        select o.tenant, o.reference, r.gateway, r.payment_id, r.reason, r.resolution
        from jsonb_to_recordset(changes -> 'orders') o(tenant text, reference text, reviews jsonb),
             -- Only those that are new or changed, which one read of the order's reviews tells.
             lateral (select gateway, payment_id, reason, resolution from jsonb_populate_recordset(null::shiponce.reviews, o.reviews)
                      except
                      select gateway, payment_id, reason, resolution from shiponce.reviews k
                      where k.reference = o.reference and k.tenant = o.tenant) r
        on conflict (reference, tenant, gateway, payment_id, reason) do update set resolution = excluded.resolution;
    end if;

    if changes @? '$.subscriptions[0]' or changes @? '$.orders[*].plans[0]' then
        perform shiponce.save_subscriptions(changes);
    end if;

    if changes @? '$.links[0]' or changes @? '$.aliases[0]' or changes @? '$.matched[0]' then
        with links as (
            insert into shiponce.links (tenant, gateway, gateway_ref, reference)
            select * from jsonb_to_recordset(changes -> 'links') c(tenant text, gateway text, id text, reference text)
            on conflict do nothing returning tenant, gateway, gateway_ref
        ), aliases as (
            insert into shiponce.payment_aliases (tenant, gateway, alias, payment_id)
            select * from jsonb_to_recordset(changes -> 'aliases') c(tenant text, gateway text, id text, payment_id text)
            on conflict do nothing returning tenant, gateway, alias
        )
        insert into shiponce.wakeups (lead)
        select shiponce.lead_of_gateway_ref(tenant, gateway, gateway_ref) from (
            table links union all table aliases union all
            select * from jsonb_to_recordset(changes -> 'matched') c(tenant text, gateway text, id text)) leads;
    end if;

    if changes @? '$.announcements[0]' then
        insert into shiponce.announcements
        select * from jsonb_populate_recordset(null::shiponce.announcements, changes -> 'announcements')
        on conflict do nothing;
    end if;

    if changes @? '$.reminders[0]' then
        insert into shiponce.orders_to_judge (tenant, reference, due_at)
        select tenant, reference, clock_timestamp() + wait_ms * interval '1 millisecond'
        from jsonb_to_recordset(changes -> 'reminders') c(tenant text, reference text, wait_ms bigint);
    end if;

    written_at := clock_timestamp();
    with stored as (
        insert into shiponce.messages (tenant, dedupe_key, event_type, ordering_key, sequence, traceparent, body, created_at)
        select *, written_at
        from jsonb_to_recordset(changes -> 'messages') c(tenant text, dedupe_key text, event_type text,
            ordering_key text, sequence bigint, traceparent text, body text)
        on conflict (dedupe_key) do nothing
        returning id, tenant, event_type, ordering_key, sequence, octet_length(body) as bytes,
                  shiponce.route_of(tenant, event_type) as route, suppressed_ids ? dedupe_key as is_suppressed
    ), suppressed as (
        insert into shiponce.settled_messages (id, queued_at, attempts, state, settled_type)
        select id, written_at, 0, 'suppressed', event_type from stored where is_suppressed
    )
    insert into shiponce.unsent_messages (id, route, place, queued_at, sequence, bytes, tenant, ordering_key)
    select id, route, route, written_at, sequence, bytes, tenant, ordering_key from stored where not is_suppressed;
end $$;
