-- What is left to an old handler, and what asking the gateways has shown.

-- Keeps `enforced_since` true. Call it after any change to a mode.
create or replace function shiponce.note_modes() returns void language sql as $$
    update shiponce.endpoints e set enforced_since = case when e.enforced_since is null then now() end
    where (e.enforced_since is not null) <> ('enforce' = coalesce((
        select m.mode from shiponce.mode_overrides m
        where m.tenant = e.tenant and m.name = e.name and m.class = 'payment'), e.mode))
$$;

-- `accepted` if the old handler has answered 2xx to a capture of the order, `forwarding` if it may
-- have one in hand just now, and otherwise null.
create or replace function shiponce.old_handlers_word(reference text, tenant text) returns text
language sql stable set enable_seqscan = off set jit = off as $$
    select min(case when d.forward_status between 200 and 299 then 'accepted'
                    when d.forward_status is null and r.source = 'webhook' and d.outcome <> 'conflict'
                         and d.received_at > now() - interval '30 seconds' and e.has_old_handler then 'forwarding' end)
    from shiponce.payments p
    join shiponce.webhook_receipts r on (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)
    join shiponce.webhook_deliveries d on d.receipt_id = r.id
    left join shiponce.endpoints e on (e.tenant, e.name) = (d.tenant, d.endpoint)
    where p.reference = $1 and p.tenant = $2 and p.captured_minor is not null and r.fact = 'captured'
$$;

-- Whether this message is a shipment that was left to the old handler, which is not known to have
-- accepted the payment. Callers repeat the first three conditions, so that the index on them applies.
create or replace function shiponce.is_unaccepted(
    state text, event_type text, accepted_at timestamptz, ordering_key text, tenant text
) returns boolean language sql stable as $$
    select case when $1 = 'suppressed' and $2 = 'order.paid' and $3 is null then exists (
        select from shiponce.orders o
        where o.reference = substr($4, length('order:') + 1) collate "default" and o.tenant = $5
          and o.handled_by = 'legacy' and not shiponce.is_revoked(o)
          and shiponce.old_handlers_word(o.reference, o.tenant) is null) else false end
$$;

-- When each endpoint's next pass is due, and how far it has been read. One that no reconciler has taken up is
-- overdue since it was listed.
create or replace function shiponce.due_passes()
returns table (tenant text, name text, due_at timestamptz, behind_since timestamptz) language sql stable as $$
    select e.tenant, e.name, coalesce(c.due_at, e.asked_since), coalesce(coalesce(c.read_until, c.begun_at) + c.every, e.asked_since)
    from shiponce.asked_endpoints() e left join shiponce.reconciliations c on (c.tenant, c.endpoint) = (e.tenant, e.name)
$$;

create or replace function shiponce.note_asked_since() returns trigger language plpgsql as $$
begin
    new.asked_since := now();
    return new;
end $$;

create or replace trigger note_asked_since before update of settings on shiponce.endpoints for each row
when (new.settings ? 'api' and not coalesce(old.settings ? 'api', false)) execute function shiponce.note_asked_since();
