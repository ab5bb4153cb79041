-- Recording an order that was paid and shipped before shiponce knew of it. It sends nothing.
--
-- One statement may import many orders, so every refusal names the order that it is about.

create or replace function shiponce.import_order(
    reference text, amount_minor bigint, currency text, gateway text, payment_id text, paid_at timestamptz,
    refunded_minor bigint default 0, metadata jsonb default null, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    refusal text := format('cannot import order %L: ', left(reference, 128));
    label   text;
    payment shiponce.payments;
    status  text;
    is_new  boolean;
begin
    -- Nothing is written inside this block. A block that catches errors is a subtransaction, and one
    -- that wrote would take a transaction id for each order, which slows every other session.
    begin
        label := shiponce.checked_name('gateway', gateway) || ':' || shiponce.checked_key('payment_id', payment_id);
        tenant := shiponce.checked_name('tenant', tenant);
        reference := shiponce.checked_key('reference', reference);
        currency := shiponce.checked_currency(currency);
        amount_minor := shiponce.checked_amount('amount_minor', amount_minor);
        refunded_minor := shiponce.checked_amount('refunded_minor', coalesce(refunded_minor, 0));
        metadata := coalesce(shiponce.checked_json('metadata', metadata), '{}');
        if paid_at is null or not isfinite(paid_at) then
            perform shiponce.refuse('paid_at must be a time');
        elsif refunded_minor > amount_minor then
            perform shiponce.refuse('refunded_minor must not exceed amount_minor');
        end if;
    exception when invalid_parameter_value then
        perform shiponce.refuse(refusal || regexp_replace(sqlerrm, '^shiponce: ', ''), sqlstate);
    end;
    -- The one status that SQL works out, because no shiponce process takes part in this transaction.
    -- A test holds it to the judge's.
    status := case refunded_minor when 0 then 'paid' when amount_minor then 'refunded' else 'partially_refunded' end;

    -- The payment before the order, as the receiver locks them.
    insert into shiponce.payments (tenant, gateway, payment_id)
    values (tenant, gateway, payment_id) on conflict do nothing;
    select * into strict payment from shiponce.payments p
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant for no key update;
    if payment.reference <> reference then
        perform shiponce.refuse(
            refusal || format('payment %L belongs to order %L', label, payment.reference), 'unique_violation');
    end if;

    -- Inserted as already paid, so that a trigger that ships on a change of status stays quiet.
    insert into shiponce.orders (tenant, reference, amount_minor, currency, metadata, status, paid_minor,
                                 refunded_minor, paid_at, handled_by, is_shipped, shipped_by, covered_by)
    values (tenant, reference, amount_minor, currency, metadata, status, amount_minor,
            refunded_minor, paid_at, 'shiponce', true, label, array[label])
    on conflict do nothing;
    is_new := found;
    if not is_new then
        -- `register_order` refuses another amount or currency, and names the order itself.
        if payment.imported_at is not null then
            return shiponce.register_order(reference, amount_minor, currency, null, tenant);
        end if;
        perform shiponce.lock_order(reference, tenant),
                shiponce.register_order(reference, amount_minor, currency, null, tenant);
        -- The status changes while the order is not yet shiponce's, for the sake of that same trigger.
        update shiponce.orders o set status = status, handled_by = 'legacy', paid_at = paid_at
        where o.reference = reference and o.tenant = tenant and not o.is_shipped;
        update shiponce.orders o
        set paid_minor = greatest(o.paid_minor, amount_minor),
            refunded_minor = greatest(o.refunded_minor, refunded_minor),
            handled_by = 'shiponce', is_shipped = true, unshipped_parts_since = null,
            is_revoked = case when o.is_shipped then o.is_revoked end,
            withheld = case when o.is_shipped then o.withheld end,
            shipped_by = case when o.is_shipped then o.shipped_by else label end,
            covered_by = array_remove(o.covered_by, label) || label
        where o.reference = reference and o.tenant = tenant
        returning o.status into status;
    end if;

    update shiponce.payments p
    set reference = reference, match_rank = null, status = 'captured', handled_by = 'shiponce', updated_at = now(),
        captured_minor = coalesce(p.captured_minor, amount_minor), currency = coalesce(p.currency, currency),
        figures = jsonb_build_array(jsonb_build_object('currency', currency, 'minor', amount_minor)),
        captured_at = coalesce(p.captured_at, paid_at),
        -- Gateways give a refund's time in whole seconds.
        imported_at = date_trunc('second', now()), imported_refunded_minor = refunded_minor
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant;

    -- The refunds that are known only as this total. `domain/src/returns.rs` keeps the row true from here on.
    if refunded_minor > 0 then
        insert into shiponce.returns (tenant, gateway, payment_id, kind, id, at, amount_minor, currency)
        select tenant, gateway, payment_id, 'refund', payment_id, paid_at,
               greatest(refunded_minor - coalesce(sum(r.amount_minor), 0), 0), coalesce(payment.currency, currency)
        from shiponce.returns r where (r.payment_id, r.gateway, r.tenant, r.kind) = (payment_id, gateway, tenant, 'refund')
        on conflict do nothing;
    end if;

    -- What was stored of the payment while it was the old handler's is history, and not news.
    -- The judge announces only what goes beyond it.
    if payment.updated_at is not null and payment.handled_by is distinct from 'shiponce' then
        with refunds as (
            update shiponce.refunds r set gateway_time = least(r.gateway_time, now() - interval '1 second')
            where r.payment_id = payment_id and r.gateway = gateway and r.tenant = tenant
            returning r.refund_id, r.status
        )
        update shiponce.payments p
        set import_history = jsonb_build_object(
            'refunds', array(select to_jsonb(r) from refunds r), 'disputes', p.disputes)
        where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant
          and (exists (select from refunds) or p.disputes <> '[]');
    end if;

    insert into shiponce.wakeups (lead)
    values (shiponce.lead_of_reference(tenant, reference)), (shiponce.lead_of_gateway_ref(tenant, gateway, payment_id));
    if not is_new or payment.updated_at is not null then
        insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    end if;
    return status;
end $$;
