-- How shiponce itself writes what became of its receipts. The JSON is that of `ingest/src/receipts/json.rs`.

-- Returns the ids of the deliveries, in the order given.
create or replace function shiponce.save_verdicts(receipts jsonb, deliveries jsonb) returns bigint[] language plpgsql
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    changed    record;
    ids        bigint[];
    is_failure boolean;
begin
    for changed in
        select * from jsonb_to_recordset(receipts) c(id bigint, tenant text, gateway text, event_type text, fact text,
            outcome text, reason text, reference text, payment_id text, handled_by text, retry_in_ms integer,
            can_be_woken boolean, awaited_references text[], awaited_gateway_refs text[])
    loop
        is_failure := changed.retry_in_ms is not null;
        if changed.can_be_woken then
            insert into shiponce.waits (lead, receipt_id)
            select shiponce.lead_of_reference(changed.tenant, reference), changed.id
            from unnest(changed.awaited_references) reference
            union all
            select shiponce.lead_of_gateway_ref(changed.tenant, changed.gateway, gateway_ref), changed.id
            from unnest(changed.awaited_gateway_refs) gateway_ref
            on conflict do nothing;
            -- The wake-up for a new lead may have come and gone before this commits, so look once more.
            changed.retry_in_ms := coalesce(changed.retry_in_ms, case when found then 0 end);
        else
            delete from shiponce.waits w where w.receipt_id = changed.id;
        end if;
        update shiponce.webhook_receipts r
        set event_type = changed.event_type, fact = changed.fact, outcome = changed.outcome, reason = changed.reason,
            reference = changed.reference, payment_id = changed.payment_id, handled_by = changed.handled_by,
            last_try_failed = is_failure, tries = r.tries + 1,
            retry_at = now() + changed.retry_in_ms * interval '1 millisecond'
        where r.id = changed.id;
    end loop;

    with inserted as (
        insert into shiponce.webhook_deliveries (receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, body,
            acknowledged_at)
        select receipt_id, tenant, gateway, event_id, endpoint, mode, outcome, decode(body_hex, 'hex'),
               -- A body that an operator has looked at is no news when it comes again.
               case when outcome = 'conflict' then (
                   select max(d.acknowledged_at) from shiponce.webhook_deliveries d
                   where d.receipt_id = c.receipt_id and d.body = decode(c.body_hex, 'hex')) end
        from jsonb_to_recordset(deliveries) c(receipt_id bigint, tenant text, gateway text, event_id text,
            endpoint text, mode text, outcome text, body_hex text)
        returning id
    )
    select coalesce(array_agg(id order by id), '{}') into ids from inserted;
    return ids;
end $$;

-- Whether a receipt is of a payment or a subscription that names no order, on an account that the shop shares with others.
create or replace function shiponce.is_someone_elses(tenant text, endpoint text, gateway text, payment_id text)
returns boolean language sql stable as $$
    select exists (select from shiponce.endpoints e
                   where e.tenant = $1 and e.name = $2 and e.gateway = $3 and e.is_shared_account)
       and (exists (select from shiponce.payments p
                    where p.payment_id = $4 and p.gateway = $3 and p.tenant = $1
                      and p.reference is null and p.claimed_reference is null and p.details is not null)
            or exists (select from shiponce.gateway_subscriptions s
                       where s.id = $4 and s.gateway = $3 and s.tenant = $1
                         and s.reference is null and s.claimed_reference is null))
$$;
