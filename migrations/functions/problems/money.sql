-- Problems with a payment, its receipts or its order. `define.sql` explains a definition.

-- The captures that have no order and still have their money, each with its first receipt that waits for one.
create or replace function shiponce.captures_without_order(of_placement text) returns table (
    tenant text, gateway text, payment_id text, since timestamptz, news_at timestamptz, claimed_reference text,
    event_id text, receipt_id bigint
) language sql stable as $$
    select c.tenant, c.gateway, c.payment_id, c.since, p.updated_at, p.claimed_reference, r.event_id, r.id
    from (select * from shiponce.open_captures where placement = $1 and placement <> 'order' order by since) c,
    lateral (
        select * from shiponce.payments p
        where (p.payment_id, p.gateway, p.tenant) = (c.payment_id, c.gateway, c.tenant) limit 1) p,
    lateral (
        select r.id, r.event_id, r.endpoint from shiponce.webhook_receipts r
        where (r.payment_id, r.gateway, r.tenant) = (c.payment_id, c.gateway, c.tenant)
          and r.outcome || '' in ('waiting', 'unmatched') and not r.last_try_failed limit 1) r
    where (c.tenant, r.endpoint, c.gateway) not in (
              select tenant, name, gateway from shiponce.endpoints where is_shared_account and $1 = 'no_order')
      and (p.details ? 'is_mandate') is not true
      and case when p.disputes = '[]' and not exists (
                   select from shiponce.refunds f
                   where (f.payment_id, f.gateway, f.tenant) = (c.payment_id, c.gateway, c.tenant) offset 0) then true
               else not shiponce.is_taken_back(p, '{succeeded}') end
$$;

create or replace function shiponce.show_receipt_command(tenant text, gateway text, event_id text) returns text
language sql immutable as $$
    select shiponce.command('receipts show --gateway=' || shiponce.shell_word($2), $1, $3)
$$;

call shiponce.define_problem(
    kind => 'unknown_order', severity => 'urgent', grace => '1 minute', covers_by => '{payment_id}',
    title => 'A payment names an unknown order',
    advice => $$
        A buyer has paid, and the reference in the event is not registered. Register the order, and the payment is applied
        within 5 s. After a day its receipts are `unmatched`, and also need `shiponce receipts replay --payment ID`.
        If no order is due, refund the payment at the gateway, or run `shiponce receipts dismiss --payment ID`.$$,
    finder => $$
        select tenant, gateway || ':' || payment_id as subject, since, news_at, payment_id, receipt_id,
               format('Payment %s names the order %s, which is not registered.', payment_id,
                      coalesce(claimed_reference, 'in its receipt')) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.captures_without_order('unknown_order')$$);

call shiponce.define_problem(
    kind => 'no_order', severity => 'urgent', grace => '1 minute', covers_by => '{payment_id}',
    title => 'A payment names no order',
    advice => $$
        It may renew a subscription that shiponce does not know, or your checkout may have left out the reference. Run
        `shiponce orders link` with the id of the payment or of its subscription. After a day, also run
        `shiponce receipts replay --payment ID`. If it is not yours, run `shiponce receipts dismiss --payment ID`.
        If others take payments on the same account, set `shared_account = true` on the endpoint. Such payments are then no
        problem, which also hides any of your own that lack a reference.$$,
    finder => $$
        select tenant, gateway || ':' || payment_id as subject, since, news_at, payment_id, receipt_id,
               format('Payment %s names no order, and none is linked to it.', payment_id) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.captures_without_order('no_order')$$);

call shiponce.define_problem(
    kind => 'unmatched_event', severity => 'routine', grace => '15 minutes',
    title => 'An event about money has no order',
    advice => $$
        A hold, a refund or a dispute has come for a payment whose order and capture are not known. The capture's webhook may
        be lost, or the payment may be from before shiponce. Register, link or import its order, and after a day run
        `shiponce receipts replay EVENT_ID`. If it is of no order of yours, run `shiponce receipts dismiss EVENT_ID`.$$,
    finder => $$
        select r.tenant, r.gateway || ':' || r.event_id as subject, r.received_at as since, r.payment_id, r.id as receipt_id,
               format('The event %s (%s) is about a payment that has no order.', r.event_id, r.event_type) as summary,
               shiponce.show_receipt_command(r.tenant, r.gateway, r.event_id) as remedy
        from shiponce.webhook_receipts r
        where r.outcome in ('waiting', 'unmatched') and r.fact not in ('pending', 'failed', 'cancelled')
          and (r.payment_id is null or r.fact <> 'captured') and not starts_with(r.fact, 'subscription ') and not r.last_try_failed
          and not exists (
              select from shiponce.payments p
              where (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant)
                and (p.captured_minor is not null or p.details ? 'is_mandate' or r.fact = 'authorized' and p.status = 'cancelled'
                     or shiponce.is_someone_elses(r.tenant, r.endpoint, r.gateway, r.payment_id)) offset 0)
        order by r.received_at$$);

call shiponce.define_problem(
    kind => 'receipt_error', severity => 'urgent', covers_by => '{payment_id}',
    title => 'A receipt is in error',
    advice => $$
        If your trigger refused it, mend the trigger; it is retried at least once a minute. If the body is unreadable, has a
        status that shiponce does not know, or names your order from another account or mode, look at the gateway's dashboard.
        If the buyer did pay, run `shiponce orders record-payment`. Then run `shiponce receipts dismiss EVENT_ID`.$$,
    finder => $$
        select tenant, gateway || ':' || event_id as subject, received_at as since, reference, payment_id, id as receipt_id,
               format('The event %s (%s) could not be applied: %s.', event_id, event_type, left(reason, 200)) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.webhook_receipts where outcome = 'error' order by received_at$$);

call shiponce.define_problem(
    kind => 'receipt_blocked', severity => 'urgent', grace => '1 minute', covers_by => '{payment_id}',
    title => 'A receipt cannot be applied',
    advice => $$
        Its order is locked by one of your transactions, a trigger is too slow, or no receiver has taken it up.
        `shiponce doctor` names a long transaction. Clear the way, and the receipt is applied within 30 s.$$,
    finder => $$
        select tenant, gateway || ':' || event_id as subject, received_at as since, reference, payment_id, id as receipt_id,
               format('The event %s is stored and not applied: %s.', event_id,
                      case when last_try_failed then left(reason, 200) else 'no receiver has tried it' end) as summary,
               shiponce.show_receipt_command(tenant, gateway, event_id) as remedy
        from shiponce.webhook_receipts
        where outcome in ('waiting', 'unmatched') and retry_at is not null
          and (last_try_failed or retry_at < now() - interval '1 minute')
        order by received_at$$);

call shiponce.define_problem(
    kind => 'conflict', severity => 'urgent',
    title => 'Two bodies came under one event id',
    advice => $$
        Only the first was applied, and the remedy prints how they differ. Compare both with the gateway's dashboard. If the
        gateway did not send both, change the secret. Then run `shiponce receipts acknowledge EVENT_ID`.$$,
    finder => $$
        select d.tenant, d.gateway || ':' || d.event_id as subject, d.received_at as since, d.receipt_id,
               (select max(l.received_at) from shiponce.webhook_deliveries l
                where l.receipt_id = d.receipt_id and l.outcome || '' = 'conflict' and l.acknowledged_at is null) as news_at,
               format('The event %s came again with another body, which was not applied.', d.event_id) as summary,
               shiponce.show_receipt_command(d.tenant, d.gateway, d.event_id) as remedy
        from shiponce.webhook_deliveries d
        where d.outcome = 'conflict' and d.acknowledged_at is null and not exists (
            select from shiponce.webhook_deliveries e
            where e.receipt_id = d.receipt_id and e.id < d.id and e.outcome || '' = 'conflict' and e.acknowledged_at is null
            offset 0)
        order by d.received_at$$);

call shiponce.define_problem(
    kind => 'review', severity => 'routine', covers_by => '{reference, payment_id}',
    title => 'A payment is under review',
    advice => $$
        [Reviews](payments.md#reviews) explains each reason. `shiponce orders accept REFERENCE` lets the payment cover the order, and
        ships it if it has not shipped. `shiponce orders dismiss REFERENCE` ships nothing. A full refund at the gateway closes
        the review too.$$,
    finder => $$
        select v.tenant, concat_ws(':', v.reference, v.gateway, v.payment_id, v.reason) as subject, v.raised_at as since,
               (select p.updated_at from shiponce.payments p
                where (p.payment_id, p.gateway, p.tenant) = (v.payment_id, v.gateway, v.tenant)) as news_at,
               v.reference, v.payment_id,
               format('Payment %s of order %s is under review for %s, until `orders accept` or `orders dismiss`.',
                      v.payment_id, v.reference, v.reason) as summary,
               shiponce.command('orders show', v.tenant, v.reference) as remedy
        from shiponce.reviews v where v.resolution is null order by v.raised_at$$);

call shiponce.define_problem(
    kind => 'unjudged_order', severity => 'urgent', covers_by => '{reference}',
    title => 'An order is unjudged',
    advice => $$
        The shop has changed an order, as with `mark_paid`, and its messages have not been written. The cause is a lock, or a
        trigger that refuses the change or takes over a minute, or that no receiver is running. Mend that, and it is retried
        within a minute. The remedy tries at once, and gives your triggers ten minutes.$$,
    finder => $$
        select tenant, reference as subject, reference, min(changed_at) as since,
               format('Order %s was changed, and its messages are not written: %s.', reference,
                      coalesce(left(max(last_error), 200), 'no receiver has tried')) as summary,
               shiponce.command('orders judge', tenant, reference) as remedy
        from (select * from shiponce.orders_to_judge where shiponce.is_overdue(failures, due_at) limit 20000) overdue
        group by tenant, reference order by since$$);

call shiponce.define_problem(
    kind => 'unshipped_parts', severity => 'routine', covers_by => '{reference}',
    title => 'Parts have shipped nothing',
    advice => $$
        An order in parts has had money for 30 days, and too little to ship. Collect the rest and, if no webhook reports it, run
        `shiponce orders record-payment`. Or lower what it takes to ship with `shiponce orders allow-parts`, or refund the parts.$$,
    finder => $$
        select o.tenant, o.reference as subject, o.reference, o.unshipped_parts_since as since,
               (select max(p.updated_at) from shiponce.payments p
                where p.reference = o.reference and p.tenant = o.tenant) as news_at,
               format('Order %s has had part of its money for over 30 days, and has not shipped.', o.reference) as summary,
               shiponce.command('orders show', o.tenant, o.reference) as remedy
        from shiponce.orders o where o.unshipped_parts_since < now() - interval '30 days'
        order by o.unshipped_parts_since$$);

call shiponce.define_problem(
    kind => 'unaccepted_order', severity => 'urgent', grace => '1 minute', covers_by => '{message_id}',
    title => 'The old handler has not accepted an order',
    advice => $$
        The order is paid and is the old handler's, which has never answered its capture with 2xx. See whether it has shipped.
        If not, `shiponce orders take-over REFERENCE` has shiponce ship it. Otherwise run `shiponce orders leave REFERENCE`.$$,
    finder => $$
        select tenant, reference as subject, reference, dedupe_key as message_id, created_at as since,
               format('Order %s is paid, and waits for the old handler, `orders take-over` or `orders leave`.',
                      reference) as summary,
               shiponce.command('orders show', tenant, reference) as remedy
        from shiponce.fulfilment_outbox,
             lateral (select substr(ordering_key, length('order:') + 1) collate "default" as reference) key
        where state = 'suppressed' and settled_type = 'order.paid' and accepted_at is null
          and shiponce.is_unaccepted(state, event_type, accepted_at, ordering_key, tenant)
        order by id$$);

call shiponce.define_problem(
    kind => 'unaccounted', severity => 'urgent',
    title => 'A payment is unaccounted for',
    advice => $$
        After 15 minutes a capture has not shipped, gone back, been taken by the old handler or been dismissed, and no other
        problem is about it. That should not happen, unless rows were changed by hand, so please report it. The order's timeline
        shows how far it came. Ship or refund it, and if the problem stays, dismiss it with a note.$$,
    finder => $$
        select c.tenant, c.gateway || ':' || c.payment_id as subject, c.since, c.payment_id, p.reference,
               p.updated_at as news_at,
               format('Payment %s was captured, and shiponce cannot show how it ended.', c.payment_id) as summary,
               case when p.reference is not null then shiponce.command('orders show', c.tenant, p.reference)
                    else shiponce.command('receipts list --payment=' || shiponce.shell_word(c.payment_id), c.tenant)
               end as remedy
        from shiponce.unaccounted_captures() c left join lateral (
            select * from shiponce.payments p
            where (p.payment_id, p.gateway, p.tenant) = (c.payment_id, c.gateway, c.tenant) limit 1) p on true$$);

call shiponce.define_problem(
    kind => 'backstop_behind', severity => 'routine', grace => '15 minutes', is_shared => true,
    title => 'Captures are not being checked',
    advice => $$
        Receivers and reconcilers check how each capture ended, and none has done so for 15 minutes. Start one, or read its log.
        It catches up by itself.$$,
    finder => $$
        select null as tenant, 'backstop' as subject, check_at as since,
               'Over 100 captures are overdue for the check of how they ended.' as summary,
               shiponce.command('doctor') as remedy
        from shiponce.open_captures where check_at <= now() order by check_at offset 100 limit 1$$);
