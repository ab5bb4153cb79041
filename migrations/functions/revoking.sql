-- Revoked orders, and the messages that must not be sent again for one.

-- Whether the order's consumers have been told to take it back, and not told otherwise since. The judge
-- keeps that in a column. For an order that it has not written yet, the status and the messages tell.
create or replace function shiponce.is_revoked(o shiponce.orders) returns boolean language sql stable as $$
    select coalesce(o.is_revoked, o.is_shipped and (
        o.status in ('refunded', 'cancelled')
        or o.status in ('payment_pending', 'authorized') and not o.allows_parts
        or o.tenant || ':order.paid:' || o.reference = any(o.announced) and exists (
            select from unnest(o.announced) id where starts_with(id, o.tenant || ':order.refunded:'))))
$$;

-- Whether this message would ship or restore an order that is revoked. Whatever sends a message again
-- asks this first. It runs with the owner's rights, because a relay may not read `orders`.
create or replace function shiponce.ships_revoked_order(message_id text) returns boolean
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    -- The tenant, the type and the key.
    id              text[] := regexp_match(message_id collate "default", '^([^:]+):order\.(paid|restored):(.*)$');
    order_reference text := id[3];
begin
    if id is null then
        return false;
    elsif id[2] = 'restored' then
        select substr(m.ordering_key, length('order:') + 1) into order_reference
        from shiponce.messages m where m.dedupe_key = message_id collate "C";
    end if;
    return exists (
        -- The variables have the argument's collation, with which the index may be of no use.
        select from shiponce.orders o
        where o.reference = order_reference collate "default" and o.tenant = id[1] collate "default" and shiponce.is_revoked(o));
end $$;

-- As with the shop's other functions, a receiver writes the message.
create or replace function shiponce.revoke_order(reference text, note text, tenant text default 'default')
returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    locked shiponce.orders := shiponce.lock_order(reference, tenant);
begin
    perform shiponce.checked_note(note);
    if not locked.is_shipped or locked.status in ('refunded', 'cancelled') or shiponce.is_revoked(locked) then
        return locked.status;
    end if;
    update shiponce.orders o set status = 'refunded', is_revoked_by_hand = true, is_revoked = false, withheld = '{}'
    where o.reference = reference and o.tenant = tenant;
    insert into shiponce.orders_to_judge (tenant, reference) values (tenant, reference);
    perform shiponce.audit('orders.revoke', reference, note, tenant);
    return 'refunded';
end $$;
