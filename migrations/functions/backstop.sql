-- The backstop. It starts from the money, and asks of each capture how it ended.
--
-- A trigger puts each new capture in `open_captures`, where it stays until it has reached an end: shipped, gone
-- back, taken by the old handler, or dismissed by a person. One that has not, and that no problem is about, is
-- itself a problem, of the kind `unaccounted`. So trouble that no kind describes is still listed.
--
-- A capture is first checked after 15 minutes, and then at waits that grow with its age. So the cost follows
-- what is open, and not the history.

-- It runs with the owner's rights, because the shop's role writes payments too.
create or replace function shiponce.open_capture() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    insert into shiponce.open_captures (tenant, gateway, payment_id, placement)
    values (new.tenant, new.gateway, new.payment_id, shiponce.placement_of(new))
    on conflict (payment_id, gateway, tenant) do update
    set placement = excluded.placement, since = excluded.since, check_at = excluded.check_at, is_unaccounted = false;
    return null;
end $$;

-- A payment with no `details` was stored without what it names, and counts as naming an order.
create or replace function shiponce.placement_of(p shiponce.payments) returns text language sql immutable as $$
    select case when p.reference is not null then 'order'
                when p.claimed_reference is not null or p.details is null then 'unknown_order'
                else 'no_order' end
$$;

create or replace trigger open_new_capture after insert on shiponce.payments for each row
when (new.captured_minor > 0 and new.imported_at is null) execute function shiponce.open_capture();

create or replace trigger open_changed_capture after update on shiponce.payments for each row
when (new.captured_minor > 0 and new.imported_at is null and (
    coalesce(old.captured_minor, 0) = 0 or new.reference is distinct from old.reference
    or new.reference is null and new.claimed_reference is distinct from old.claimed_reference))
execute function shiponce.open_capture();

-- Whether refunds in these states, the gateway's running total or a lost chargeback take all of a capture.
-- The judge has the exact rule. This one errs towards no, for a capture that the judge has not dealt with.
create or replace function shiponce.is_taken_back(p shiponce.payments, refund_states text[]) returns boolean
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return p.captured_minor <= (
            select coalesce(sum(r.amount_minor), 0) from shiponce.refunds r
            where (r.payment_id, r.gateway, r.tenant) = (p.payment_id, p.gateway, p.tenant)
              and r.status = any(refund_states) and coalesce(r.currency, p.currency) = p.currency)
        or p.disputes @> '[{"result": "lost"}]' and not p.disputes @> '[{"result": "won"}]' and p.captured_minor <= (
            select sum(coalesce(d.amount_minor, p.captured_minor))
            from jsonb_to_recordset(p.disputes) d(result text, amount_minor bigint) where d.result = 'lost');
end $$;

-- How a message about a capture stands: `ended`, `waiting` for a deadline that has not come, or `open`.
create or replace function shiponce.standing_of_message(m shiponce.fulfilment_outbox) returns text
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return case
        when m.state = 'discarded' then 'ended'
        when m.state = 'suppressed' then
            case when shiponce.is_unaccepted(m.state, m.event_type, m.accepted_at, m.ordering_key, m.tenant)
                 then 'open' else 'ended' end
        when m.state = 'pending' and m.queued_at between now() - interval '1 minute' and now() then 'waiting'
        when m.state <> 'published' then 'open'
        when not shiponce.is_awaited(m.dedupe_key) then 'ended'
        when shiponce.is_within_deadline(m.dedupe_key) then 'waiting'
        else 'open' end;
end $$;

-- How a capture stands, as above. For an open one, the next columns say what a problem about it would name.
--
-- `fate` says more. One that has ended is `shipped`, `gone_back`, `old_handler` or `dismissed`. Any other is `no_order`,
-- `under_review`, `unshipped`, `not_published`, `not_consumed`, `old_handler` or `unaccounted`.
create or replace function shiponce.standing_of_capture(
    c shiponce.open_captures, out standing text, out reference text, out payment_ids text[], out message_id text,
    out subject text, out fate text
) language plpgsql stable set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    p           shiponce.payments;
    o           shiponce.orders;
    m           shiponce.fulfilment_outbox;
    payment_keys text[];
    resolutions text[];
begin
    select * into p from shiponce.payments s where (s.payment_id, s.gateway, s.tenant) = (c.payment_id, c.gateway, c.tenant);
    reference := p.reference;
    payment_ids := array[c.payment_id];
    standing := 'ended';
    fate := case when shiponce.is_taken_back(p, '{succeeded}') then 'gone_back' else 'shipped' end;
    if p.imported_at is not null or fate = 'gone_back' then
        return;
    end if;

    if p.details ? 'is_mandate' and c.since > now() - interval '14 days' then
        standing := 'waiting';
        fate := 'unshipped';
        return;
    elsif p.reference is null then
        -- It has ended if its receipts were closed, by a person or as someone else's, and none is left open.
        select case when bool_or(shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)) then 'ended'
                    when bool_or(r.outcome in ('waiting', 'unmatched', 'error')) then 'open'
                    when bool_or(r.outcome = 'ignored' and r.fact is not null) or c.may_be_pruned then 'ended'
                    else 'open' end
        into standing from shiponce.webhook_receipts r
        where (r.payment_id, r.gateway, r.tenant) = (c.payment_id, c.gateway, c.tenant);
        fate := case standing when 'ended' then 'dismissed' else 'no_order' end;
        return;
    end if;

    -- An invoice and its payment, or the parts of one purchase, share a review and a message.
    if p.invoice_id is not null then
        payment_ids := payment_ids || array(
            select s.payment_id from shiponce.payments s
            where s.invoice_id = p.invoice_id and s.gateway = p.gateway and s.tenant = p.tenant);
        -- It stood in for a payment that has a row of its own, and is checked as that.
        if p.is_stand_in and exists (
            select from shiponce.payments s
            where s.invoice_id = p.invoice_id and s.gateway = p.gateway and s.tenant = p.tenant
              and not s.is_stand_in and s.captured_minor > 0 and s.reference || '' = p.reference
        ) then
            fate := 'unaccounted';
            return;
        end if;
    elsif p.details ? 'purchases' then
        payment_ids := payment_ids || array(
            select s.payment_id from shiponce.payments s
            where s.reference = p.reference and s.tenant = p.tenant and s.gateway = p.gateway
              and not s.is_renewal and s.captured_minor is not null
              and s.details -> 'purchases' ?| array(select jsonb_array_elements_text(p.details -> 'purchases')));
    end if;
    payment_keys := array(select p.gateway || ':' || id from unnest(payment_ids) id);
    resolutions := array(
        select coalesce(v.resolution, 'open') from shiponce.reviews v
        where v.reference = p.reference and v.tenant = p.tenant and v.gateway = p.gateway and v.payment_id = any(payment_ids));
    select * into o from shiponce.orders s where s.reference = p.reference and s.tenant = p.tenant;

    if 'open' = any(resolutions) then
        standing := 'open';
        fate := 'under_review';
        return;
    elsif p.is_renewal then
        select a.dedupe_key into message_id from shiponce.announcements a
        where a.payment_id = any(payment_ids) and a.gateway = p.gateway and a.tenant = p.tenant
          and starts_with(a.dedupe_key, p.tenant || ':order.renewed:');
        if message_id is null then
            -- It is a proration, which begins no period. Or it shares the review of its plan's price.
            if not o.is_shipped and exists (
                select from shiponce.reviews v where v.reference = p.reference and v.tenant = p.tenant and v.resolution is null
            ) then
                fate := 'under_review';
            end if;
            return;
        end if;
    elsif o.covered_by && payment_keys and (o.status = 'refunded' or o.refunded_minor >= o.paid_minor and o.paid_minor > 0) then
        fate := 'gone_back';
        return;
    elsif o.is_shipped and (o.shipped_by = any(payment_keys) or o.allows_parts and o.covered_by && payment_keys) then
        select id into message_id from unnest(o.announced) id where starts_with(id, o.tenant || ':order.paid:');
        if message_id is null then
            -- It was imported as shipped.
            return;
        end if;
    elsif resolutions && '{accepted, dismissed, refunded}' then
        fate := case when resolutions && '{refunded}' then 'gone_back' else 'dismissed' end;
        return;
    elsif o.unshipped_parts_since > now() - interval '30 days' and o.covered_by && payment_keys
       or p.updated_at > now() - interval '14 days' and shiponce.is_taken_back(p, '{succeeded, pending}') then
        standing := 'waiting';
        fate := 'unshipped';
        return;
    end if;

    select * into m from shiponce.fulfilment_outbox s where s.dedupe_key = message_id collate "C";
    if not found then
        -- A later part may come long after its order's message was finished and pruned.
        standing := case when message_id is not null and (c.may_be_pruned or not p.is_renewal
                                                          and (o.shipped_by = any(payment_keys)) is not true)
                         then 'ended' else 'open' end;
        fate := case when standing = 'open' then 'unaccounted' when o.handled_by = 'legacy' then 'old_handler' else 'shipped' end;
        return;
    end if;
    standing := shiponce.standing_of_message(m);
    fate := case m.state when 'discarded' then 'dismissed' when 'suppressed' then 'old_handler'
                 when 'published' then case standing when 'ended' then 'shipped' else 'not_consumed' end
                 else 'not_published' end;
    if m.state = 'pending' then
        subject := m.tenant || '.' || m.event_type;
    elsif m.state = 'held' then
        select s.dedupe_key into message_id from shiponce.messages s where s.id = (
            select u.id from shiponce.unsent_messages u
            where u.ordering_key = m.ordering_key and u.tenant = m.tenant and u.state || '' = 'dead' order by u.sequence limit 1);
    end if;
end $$;

-- For each of these captures: `ended`, `waiting`, `covered` by a problem, or `unaccounted`. A problem covers
-- a capture even in its grace, or when a person has dismissed it.
create or replace function shiponce.audit_captures(captures shiponce.open_captures[])
returns table (tenant text, gateway text, payment_id text, standing text, reference text)
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
    audited   jsonb;
    uncovered jsonb;
    k         shiponce.problem_kinds;
begin
    select coalesce(jsonb_agg(to_jsonb(s) || jsonb_build_object(
               'place', place, 'tenant', captures[place].tenant, 'gateway', captures[place].gateway)), '[]')
    into audited from generate_subscripts(captures, 1) place, shiponce.standing_of_capture(captures[place]) s;
    -- A row for each open capture and each payment id that it goes by.
    select jsonb_agg(one || jsonb_build_object('payment_id', id)) into uncovered
    from jsonb_array_elements(audited) one, jsonb_array_elements(one -> 'payment_ids') id
    where one ->> 'standing' = 'open';

    for k in select * from shiponce.problem_kinds p where p.covers_by <> '{}' order by p.kind loop
        exit when uncovered is null;
        -- `= any` lets an index find the few findings that may match, which are then compared in full.
        execute (
            select format(
                'with wanted as (select one, w.* from jsonb_array_elements($1) one, jsonb_to_record(one) w(
                     place integer, tenant text, reference text, payment_id text, message_id text, subject text)
                 ), findings as materialized (select f.tenant, %s from shiponce.%I() f where %s)
                 select jsonb_agg(one) from wanted
                 where place not in (select place from wanted join findings using (tenant, %1$s))',
                string_agg(quote_ident(name), ', '), 'find_' || k.kind,
                string_agg(format('f.%I = any(%L::text[])', name,
                                  array(select one ->> name from jsonb_array_elements(uncovered) one)), ' and '))
            from unnest(k.covers_by) name)
        into uncovered using uncovered;
    end loop;

    return query
    select captures[a.place].tenant, captures[a.place].gateway, captures[a.place].payment_id,
           case when a.standing <> 'open' then a.standing
                when a.place in (select (one ->> 'place')::integer from jsonb_array_elements(uncovered) one) then 'unaccounted'
                else 'covered' end,
           a.reference
    from jsonb_to_recordset(audited) a(place integer, standing text, reference text);
end $$;

-- Whether a capture's check is due. A time beyond the longest wait was written by a wrong clock.
create or replace function shiponce.due_captures(max_rows bigint) returns setof shiponce.open_captures
language sql stable as $$
    (select * from shiponce.open_captures where check_at <= now() order by check_at limit $1)
    union all
    (select * from shiponce.open_captures where check_at > now() + interval '6 hours 1 minute' order by check_at limit $1)
$$;

-- One step of the receivers' duty. Returns how many captures it checked.
create or replace function shiponce.check_captures(max_rows bigint) returns bigint
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    taken shiponce.open_captures[];
begin
    taken := array(
        select locked.capture from shiponce.due_captures(max_rows) d, lateral (
            select c as capture from shiponce.open_captures c
            where (c.payment_id, c.gateway, c.tenant) = (d.payment_id, d.gateway, d.tenant) and c.check_at = d.check_at
            for update skip locked) locked);
    with audited as materialized (
        select * from shiponce.audit_captures(taken)
    ), ended as (
        delete from shiponce.open_captures c using audited a
        where (c.payment_id, c.gateway, c.tenant) = (a.payment_id, a.gateway, a.tenant) and a.standing = 'ended'
    )
    update shiponce.open_captures c
    set is_unaccounted = a.standing = 'unaccounted',
        check_at = now() + least(greatest((now() - c.since) / 4, interval '1 minute'), interval '6 hours')
    from audited a
    where (c.payment_id, c.gateway, c.tenant) = (a.payment_id, a.gateway, a.tenant) and a.standing <> 'ended';
    return cardinality(taken);
end $$;

-- The captures that are unaccounted for. The oldest, and the first that are due a check, are checked afresh,
-- so that the list is right with no receiver running, and at once after a remedy.
create or replace function shiponce.unaccounted_captures() returns setof shiponce.open_captures language sql stable as $$
    with fresh as materialized (
        select * from shiponce.due_captures(100)
        union
        (select * from shiponce.open_captures where is_unaccounted order by since limit 100)
    )
    (select c.* from shiponce.audit_captures(array(select row(fresh.*)::shiponce.open_captures from fresh)) a
     join fresh c using (payment_id, gateway, tenant) where a.standing = 'unaccounted' order by c.since)
    union all
    (select * from shiponce.open_captures c
     where is_unaccounted and (payment_id, gateway, tenant) not in (select payment_id, gateway, tenant from fresh)
     order by since)
$$;
