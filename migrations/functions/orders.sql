-- What a shop calls inside its own transaction to describe an order.
--
-- These run with the caller's rights and search path, because the shop's triggers on `orders` run
-- inside them. Sequential scans are off: a plan made while a table was empty would otherwise serve
-- a transaction that goes on to write a million rows.
--
-- None of them judges. One that can change what an order's payments come to leaves a wake-up or a
-- row in `orders_to_judge`, and a receiver does the rest.

create or replace function shiponce.record_transition() returns trigger language plpgsql as $$
begin
    new.transitions := old.transitions
        || jsonb_build_object('at', clock_timestamp(), 'from', old.status, 'to', new.status);
    if new.status in ('paid', 'partially_refunded', 'refunded') then
        new.paid_at := coalesce(new.paid_at, now());
    end if;
    return new;
end $$;

create or replace function shiponce.lock_order(reference text, tenant text) returns shiponce.orders
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders;
begin
    select * into locked from shiponce.orders o
    where o.reference = reference and o.tenant = tenant for no key update;
    if not found then
        perform shiponce.refuse(
            format('tenant %L has no order %L; call register_order first', tenant, reference), 'no_data_found');
    end if;
    return locked;
end $$;

create or replace function shiponce.register_order(
    reference text, amount_minor bigint, currency text, metadata jsonb default null, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    known record;
begin
    currency := shiponce.checked_currency(currency);
    insert into shiponce.orders (tenant, reference, amount_minor, currency, metadata)
    values (shiponce.checked_name('tenant', tenant), shiponce.checked_key('reference', reference),
            shiponce.checked_amount('amount_minor', amount_minor), currency,
            coalesce(shiponce.checked_json('metadata', metadata), '{}'))
    on conflict do nothing;
    if found then
        -- Always, because the webhook that waits for this order may not have committed yet.
        insert into shiponce.wakeups (lead) values (shiponce.lead_of_reference(tenant, reference));
        return 'payment_pending';
    end if;

    select o.amount_minor, o.currency, o.status into strict known
    from shiponce.orders o where o.reference = reference and o.tenant = tenant;
    if (known.amount_minor, known.currency) <> (amount_minor, currency) then
        perform shiponce.refuse(format(
            'order %L is registered for %s %s, not %s %s; use amend_order to change its amount',
            reference, known.amount_minor, known.currency, amount_minor, currency), 'unique_violation');
    end if;
    return known.status;
end $$;

create or replace function shiponce.amend_order(
    reference text, amount_minor bigint, metadata jsonb default null, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    perform shiponce.checked_amount('amount_minor', amount_minor), shiponce.checked_json('metadata', metadata);
    if locked.status in ('payment_pending', 'authorized') then
        update shiponce.orders o set amount_minor = amount_minor, metadata = coalesce(metadata, o.metadata)
        where o.reference = reference and o.tenant = tenant;
        insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    end if;
    return locked.status;
end $$;

create or replace function shiponce.link_order(
    reference text, gateway text, gateway_ref text, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
    linked text;
begin
    insert into shiponce.links (tenant, gateway, gateway_ref, reference)
    values (tenant, shiponce.checked_name('gateway', gateway), shiponce.checked_key('gateway_ref', gateway_ref),
            reference)
    on conflict do nothing;
    if found then
        insert into shiponce.wakeups (lead) values (shiponce.lead_of_gateway_ref(tenant, gateway, gateway_ref));
        return locked.status;
    end if;

    select l.reference into strict linked from shiponce.links l
    where l.gateway_ref = gateway_ref and l.gateway = gateway and l.tenant = tenant;
    if linked <> reference then
        perform shiponce.refuse(
            format('%s %L is already linked to order %L', gateway, gateway_ref, linked), 'unique_violation');
    end if;
    return locked.status;
end $$;

create or replace function shiponce.cancel_order(reference text, tenant text default 'default')
returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    if locked.status not in ('payment_pending', 'authorized') then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'cancelled', cancelled_at = now()
    where o.reference = reference and o.tenant = tenant;
    return 'cancelled';
end $$;

create or replace function shiponce.mark_paid(reference text, note text, tenant text default 'default')
returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    if octet_length(note) > 4096 then
        perform shiponce.refuse('note must be at most 4096 bytes');
    end if;
    if locked.is_shipped or locked.marked_paid_at is not null then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'paid', marked_paid_at = now(), paid_note = note, handled_by = 'shiponce'
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    return 'paid';
end $$;
