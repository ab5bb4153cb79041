-- Problems with asking the gateways. `define.sql` explains a definition.

call shiponce.define_problem(
    kind => 'key_refused', severity => 'urgent',
    title => 'A gateway refuses the API key',
    advice => $$
        Lost webhooks are not being found. Mend the endpoint's `api`, or what the key may read, and the reconciler catches up by
        itself. If the endpoint is no longer meant to be asked, run `shiponce reconcile ENDPOINT --forget`.$$,
    finder => $$
        select tenant, tenant || '/' || endpoint as subject, failing_since as since,
               format('The gateway of %s/%s cannot be read: %s.', tenant, endpoint, left(last_error, 200)) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reconciliations where is_key_refused order by since$$);

call shiponce.define_problem(
    kind => 'gateway_unreadable', severity => 'urgent', grace => '90 seconds',
    title => 'A gateway cannot be read',
    advice => $$
        The reconciler's passes keep failing, so lost webhooks are not being found. Once the cause is mended, it catches up by
        itself. If the endpoint is no longer meant to be asked, run `shiponce reconcile ENDPOINT --forget`.$$,
    finder => $$
        select tenant, tenant || '/' || endpoint as subject, coalesce(failing_since, read_until, begun_at) as since,
               format('The gateway of %s/%s cannot be read: %s.', tenant, endpoint, left(last_error, 200)) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reconciliations where last_error is not null and not is_key_refused order by since$$);

call shiponce.define_problem(
    kind => 'reconciler_behind', severity => 'urgent', grace => '10 minutes',
    title => 'An endpoint is not being reconciled',
    advice => $$
        A reconciler is running, and has not begun this endpoint's pass. As a rule its settings lack the endpoint, or it has more
        endpoints than it can ask. Give it the receivers' settings, or add a replica.$$,
    finder => $$
        select tenant, tenant || '/' || name as subject, due_at as since,
               format('A pass over %s/%s is overdue, so its lost webhooks are not being found.', tenant, name) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.due_passes()
        where due_at < now() and exists (
            select from shiponce.processes where kind = 'reconciler' and seen_at > now() - interval '45 seconds')
        order by since$$);

call shiponce.define_problem(
    kind => 'held_back', severity => 'urgent',
    title => 'An unpaid order was paid before shiponce was installed',
    advice => $$
        The reconciler found a capture for an order that is registered and unpaid. It is from before the first `migrate`, so the
        order may have shipped already, and nothing was recorded. If it has shipped, call [`import_order`](orders.md). If not, the
        remedy records the payment and ships it.$$,
    finder => $$
        select h.tenant, h.gateway || ':' || h.payment_id as subject, h.found_at as since, h.reference, h.payment_id,
               format('Order %s is unpaid, and the gateway has its payment %s from before shiponce was installed.',
                      h.reference, h.payment_id) as summary,
               shiponce.command('reconcile --include-history --order=' || shiponce.shell_word(h.reference), null,
                                h.tenant || '/' || h.endpoint) as remedy
        from shiponce.held_back_payments h
        where exists (select from shiponce.orders o
                      where o.reference = h.reference and o.tenant = h.tenant and not o.is_shipped
                        and o.status in ('payment_pending', 'authorized', 'partially_paid') offset 0)
          and not exists (select from shiponce.payments p
                          where (p.payment_id, p.gateway, p.tenant) = (h.payment_id, h.gateway, h.tenant)
                            and p.captured_minor is not null offset 0)
        order by h.found_at$$);

call shiponce.define_problem(
    kind => 'not_fetched', severity => 'urgent',
    title => 'A gateway lists something that cannot be fetched',
    advice => $$
        The gateway lists a payment, a refund or a dispute that may be news, and fails when it is asked for the rest. The
        passes go on without it. The reconciler tries it again, at waits that double up to six hours, and the problem ends
        when that works. If it lasts, look at the payment in the gateway's dashboard, [record](orders.md) or revoke by hand,
        and dismiss the problem.$$,
    finder => $$
        select tenant, tenant || '/' || endpoint || ':' || id as subject, since,
               format('The gateway of %s/%s fails for the %s %s: %s.', tenant, endpoint, kind, id, left(error, 200)) as summary,
               shiponce.command('reconcile --since 1h', null, tenant || '/' || endpoint) as remedy
        from shiponce.set_aside_items order by since$$);
