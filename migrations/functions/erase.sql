-- What `erase` and `prune` must leave, and the one change that `erase` makes to the audit.

-- Whether an order waits for a person, for the judge, or for the old handler to accept its shipment.
create or replace function shiponce.has_open_work(reference text, tenant text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (select from shiponce.reviews v where v.reference = $1 and v.tenant = $2 and v.resolution is null)
        or exists (select from shiponce.payments p join shiponce.open_captures c using (payment_id, gateway, tenant)
                   where p.reference = $1 and p.tenant = $2 and c.is_unaccounted)
        or exists (select from shiponce.orders_to_judge j where j.reference = $1 and j.tenant = $2)
        or exists (select from shiponce.fulfilment_outbox m
                   where m.dedupe_key = ($2 || ':order.paid:' || $1) collate "C"
                     and shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant));
end $$;

-- Whether an order may yet send a message, which would need its metadata.
create or replace function shiponce.is_open_order(reference text, tenant text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from shiponce.orders o where o.reference = $1 and o.tenant = $2
          and (o.status in ('payment_pending', 'authorized', 'partially_paid') or shiponce.has_open_work($1, $2)
               or exists (select from shiponce.subscriptions s where s.reference = $1 and s.tenant = $2 and s.state <> 'ended')));
end $$;

-- Whether a queue that went missing may yet be refilled with a message that was published at this time.
create or replace function shiponce.is_owed_as_refill(published_at timestamptz) returns boolean
language plpgsql stable set jit = off as $$
begin
    return exists (
        select from shiponce.queues q
        where $1 >= q.refill_after and $1 <= coalesce(q.refill_until, q.listed_at));
end $$;

-- No role may update `operator_actions`, so this runs with its owner's rights. It can only replace a
-- note with a mark: who did what, and when, stays.
create or replace function shiponce.erase_notes(action_ids bigint[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp as $$
    update shiponce.operator_actions set note = '[erased]' where id = any($1) and note is not null
$$;
