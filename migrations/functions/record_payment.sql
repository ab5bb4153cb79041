-- The shop vouches for a capture.
--
-- This only leaves a receipt, which a receiver judges like a webhook's. It locks neither the payment
-- nor the order, so it is safe in a transaction that already holds the order's lock. Its checks are
-- there to tell the caller of a mistake at once; the judge decides under the locks.

-- A capture under any id but the one that the gateway's webhooks use would be counted twice.
create or replace function shiponce.check_payment_id(reference text, gateway text, payment_id text, tenant text)
returns void language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    is_stored boolean := exists (
        select from shiponce.payments p where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant);
    wanted text;
begin
    if payment_id ~ '^\s|\s$' then
        perform shiponce.refuse('payment_id must not begin or end with white space');
    end if;

    if gateway = 'stripe' and payment_id ~ '^pi_.+_secret_' then
        perform shiponce.refuse('payment_id is a client secret; use the PaymentIntent''s id, pi_…, before "_secret_"');
    elsif gateway = 'stripe' and payment_id !~ '^pi_.' and not is_stored then
        wanted := 'the PaymentIntent''s id, pi_…';
    elsif gateway = 'razorpay' and payment_id !~ '^pay_.' then
        wanted := 'razorpay_payment_id, pay_…';
    elsif gateway = 'cashfree' and (payment_id = reference or payment_id ~ '^(order|CFPay)_') then
        wanted := 'cf_payment_id, and not an order''s id';
    elsif gateway = 'payu' and not is_stored then
        select format('its txnid, %L, and not mihpayid', a.payment_id) into wanted from shiponce.payment_aliases a
        where a.alias = payment_id and a.gateway = gateway and a.tenant = tenant;
    end if;
    if wanted is not null then
        perform shiponce.refuse(format('%L is not the id of a %s payment; use %s', payment_id, gateway, wanted));
    end if;
end $$;

create or replace function shiponce.check_payment_is_free(reference text, gateway text, payment_id text, tenant text)
returns void language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    label text := gateway || ':' || payment_id;
    other text;
begin
    -- What only a browser has matched gives way to the shop's word.
    select p.reference into other from shiponce.payments p
    where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant
      and p.match_rank is distinct from 'browser';
    if other <> reference then
        perform shiponce.refuse(format('payment %L belongs to order %L', label, other), 'unique_violation');
    end if;

    select l.reference into other from shiponce.links l
    where l.gateway_ref = payment_id and l.gateway = gateway and l.tenant = tenant;
    if other <> reference then
        perform shiponce.refuse(format('payment %L is linked to order %L', label, other), 'unique_violation');
    end if;
end $$;

create or replace function shiponce.record_payment(
    reference text, gateway text, payment_id text, amount_minor bigint, currency text, note text default null,
    tenant text default 'default'
) returns text language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    label    text := shiponce.checked_name('gateway', gateway) || ':' || shiponce.checked_key('payment_id', payment_id);
    amount   jsonb := jsonb_build_object(
        'minor', shiponce.checked_amount('amount_minor', amount_minor), 'currency', shiponce.checked_currency(currency));
    status   text := (shiponce.read_order(reference, tenant)).status;
    event_id text := 'shop:' || payment_id;
    body     bytea := convert_to(jsonb_build_object('reference', reference, 'payment_id', payment_id,
        'amount_minor', amount_minor, 'currency', amount -> 'currency')::text, 'UTF8');
    digest   text := encode(sha256(body), 'hex');
    vouched  jsonb;
    is_same  boolean;
begin
    perform shiponce.checked_note(note);
    if octet_length(event_id) > 128 then
        event_id := encode(sha256(convert_to(event_id, 'UTF8')), 'hex');
    end if;

    -- Looked for first: an insert would wait for a receiver that is judging this receipt, and that
    -- receiver may be waiting for the caller's lock on the order.
    select r.body_sha256 = digest into is_same from shiponce.webhook_receipts r
    where r.event_id = event_id and r.gateway = gateway and r.tenant = tenant;

    if is_same is null then
        perform shiponce.check_payment_id(reference, gateway, payment_id, tenant),
                shiponce.check_payment_is_free(reference, gateway, payment_id, tenant);
        -- The payment remembers what was vouched for after the receipt has been pruned.
        select p.details #> '{vouch,amount}' into vouched from shiponce.payments p
        where p.payment_id = payment_id and p.gateway = gateway and p.tenant = tenant;
        is_same := vouched = amount;
    end if;

    if is_same is null then
        insert into shiponce.webhook_receipts (
            tenant, gateway, event_id, event_type, reference, payment_id, fact, outcome, reason,
            source, endpoint, mode, body, body_sha256, retry_at)
        values (tenant, gateway, event_id, 'record_payment', reference, payment_id, 'vouched', 'waiting',
                'the shop has recorded it, and a receiver has yet to judge it', 'shop', '-', 'enforce', body, digest, now())
        on conflict on constraint one_receipt_per_event do nothing;
        if found then
            perform shiponce.audit('orders.record_payment', reference, note, tenant, jsonb_build_array(
                jsonb_build_object('what', 'payment ' || label, 'to', amount_minor, 'currency', amount -> 'currency')));
            return status;
        end if;
        select r.body_sha256 = digest into strict is_same from shiponce.webhook_receipts r
        where r.event_id = event_id and r.gateway = gateway and r.tenant = tenant;
    end if;

    if not is_same then
        perform shiponce.refuse(
            format('payment %L is already recorded, for another order or amount', label), 'unique_violation');
    end if;
    return status;
end $$;
