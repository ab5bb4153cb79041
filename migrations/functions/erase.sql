-- Whether an order may yet send a message, which would need its metadata.
create or replace function shiponce.is_open_order(reference text, tenant text) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from shiponce.orders o where o.reference = $1 and o.tenant = $2 and (
            o.status in ('payment_pending', 'authorized', 'partially_paid')
            or exists (select from shiponce.reviews v where v.reference = $1 and v.tenant = $2 and v.resolution is null)
            or exists (select from shiponce.orders_to_judge j where j.reference = $1 and j.tenant = $2)
            or exists (select from shiponce.fulfilment_outbox m
                       where m.dedupe_key = ($2 || ':order.paid:' || $1) collate "C"
                         and shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant))));
end $$;
