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

create or replace function shiponce.refuse_unknown_order(reference text, tenant text) returns void
language plpgsql as $$
begin
    perform shiponce.refuse(
        format('tenant %L has no order %L; call register_order first', tenant, reference), 'no_data_found');
end $$;

create or replace function shiponce.read_order(reference text, tenant text) returns shiponce.orders
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    known shiponce.orders;
begin
    select * into known from shiponce.orders o where o.reference = reference and o.tenant = tenant;
    if not found then
        perform shiponce.refuse_unknown_order(reference, tenant);
    end if;
    return known;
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
        perform shiponce.refuse_unknown_order(reference, tenant);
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
    if locked.is_shipped or locked.status not in ('payment_pending', 'authorized', 'partially_paid') then
        return locked.status;
    end if;
    metadata := coalesce(metadata, locked.metadata);
    update shiponce.orders o set amount_minor = amount_minor, metadata = metadata
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    if (amount_minor, metadata) <> (locked.amount_minor, locked.metadata) then
        perform shiponce.audit('orders.amend', reference, null, tenant, jsonb_build_array(
            case when amount_minor <> locked.amount_minor then jsonb_build_object(
                'what', 'price', 'from', locked.amount_minor, 'to', amount_minor, 'currency', locked.currency) else '{}' end,
            case when metadata <> locked.metadata then jsonb_build_object('what', 'metadata', 'to', 'replaced') else '{}' end));
    end if;
    return locked.status;
end $$;

create or replace function shiponce.allow_parts(
    reference text, ship_at_minor bigint default null, tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
    status text;
begin
    if ship_at_minor not between 0 and locked.amount_minor then
        perform shiponce.refuse(
            format('ship_at_minor must be from 0 to the order''s amount, %s', locked.amount_minor));
    end if;
    if locked.is_shipped or locked.cancelled_at is not null or locked.marked_paid_at is not null then
        return locked.status;
    elsif not locked.allows_parts and locked.covered_by <> '{}' then
        return locked.status;
    elsif locked.allows_parts and locked.ship_at_minor is not distinct from ship_at_minor then
        return locked.status;
    end if;

    update shiponce.orders o
    set allows_parts = true, ship_at_minor = ship_at_minor,
        -- A hold is no part.
        status = case o.status when 'authorized' then 'payment_pending' else o.status end,
        -- An order that ships unpaid has no payment to say whose it is.
        handled_by = case ship_at_minor when 0 then 'shiponce' else o.handled_by end
    where o.reference = reference and o.tenant = tenant
    returning o.status into status;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    perform shiponce.audit('orders.allow_parts', reference, null, tenant, jsonb_build_array(jsonb_build_object(
        'what', 'ships at', 'from', coalesce(locked.ship_at_minor, locked.amount_minor),
        'to', coalesce(ship_at_minor, locked.amount_minor), 'currency', locked.currency)));
    return status;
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
    are_parts_refunded boolean :=
        locked.status = 'partially_paid' and not locked.is_shipped and locked.unshipped_parts_since is null;
begin
    if locked.status not in ('payment_pending', 'authorized') and not are_parts_refunded then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'cancelled', cancelled_at = now()
    where o.reference = reference and o.tenant = tenant;
    if locked.is_shipped then
        -- It went out as cash on delivery, so the judge sends `order.cancelled`.
        insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    end if;
    return 'cancelled';
end $$;

create or replace function shiponce.mark_paid(reference text, note text, tenant text default 'default')
returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    perform shiponce.checked_note(note);
    if locked.is_shipped or locked.marked_paid_at is not null then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'paid', marked_paid_at = now(), paid_note = note, handled_by = 'shiponce'
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    perform shiponce.audit('orders.mark_paid', reference, note, tenant);
    return 'paid';
end $$;
