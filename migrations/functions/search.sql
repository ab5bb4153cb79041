-- The payments that a text names: by their own id, or by that of an event, a refund, a dispute, an invoice or a purchase.
create or replace function shiponce.payments_named(id text)
returns table (tenant text, gateway text, payment_id text) language sql stable as $$
    select tenant, gateway, payment_id from shiponce.payments where payment_id = $1
    union select tenant, gateway, payment_id from shiponce.payments where invoice_id = $1
    union select tenant, gateway, payment_id from shiponce.payments
          where disputes <> '[]' and disputes @> jsonb_build_array(jsonb_build_object('dispute_id', $1))
    union select tenant, gateway, payment_id from shiponce.payments where match_rank = 'browser' and details -> 'purchases' ? $1
    union select tenant, gateway, payment_id from shiponce.refunds where refund_id = $1 or merchant_ref = $1
    union select tenant, gateway, payment_id from shiponce.payment_aliases where alias = $1
    union select tenant, gateway, payment_id from shiponce.webhook_receipts where event_id = $1
$$;

-- An order's payments, and those that name it and have not reached it.
create or replace function shiponce.payments_naming(tenant text, reference text)
returns table (gateway text, payment_id text) language sql stable as $$
    select p.gateway, p.payment_id from shiponce.payments p where p.reference = $2 and p.tenant = $1
    union all
    select p.gateway, p.payment_id from shiponce.payments p
    where p.reference is null and p.claimed_reference = $2 and p.tenant = $1
$$;
