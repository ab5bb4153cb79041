-- Problems with a subscription. `define.sql` explains a definition.

call shiponce.define_problem(
    kind => 'subscription_without_order', severity => 'urgent', grace => '1 minute',
    title => 'A subscription has no order',
    advice => $$
        The gateway says that a subscriber should have access, and no consumer has been told. Register the order that it names, or
        run `shiponce orders link` with the subscription's id. After a day, also run `shiponce receipts replay --payment ID` with
        that id. If it is not yours, dismiss the problem. With `shared_account = true`, one that names no order is no problem.$$,
    finder => $$
        select s.tenant, s.gateway || ':' || s.id as subject, s.first_heard_at as since,
               case when s.claimed_reference is null then format('Subscription %s names no order, and none is linked to it.', s.id)
                    else format('Subscription %s names the order %s, which is not registered.', s.id, s.claimed_reference)
               end as summary,
               shiponce.command('receipts list --payment=' || shiponce.shell_word(s.id), s.tenant) as remedy
        from shiponce.gateway_subscriptions s
        where s.reference is null and s.gives_access and (s.claimed_reference is not null or (s.tenant, s.gateway) not in (
            select tenant, gateway from shiponce.endpoints where is_shared_account and gateway is not null))
        order by s.first_heard_at$$);

call shiponce.define_problem(
    kind => 'subscription_unclear', severity => 'routine',
    title => 'A subscription''s state is unclear',
    advice => $$
        Either two events of one second disagree, and do not say which came last, or a day has passed with only invoices and no word
        of the state. In the first case the subscriber has access if either event gives it. In the second, turn on the gateway's
        subscription events. With `api` on the endpoint the gateway is asked, which settles both. So does the subscription's next change.$$,
    finder => $$
        select p.tenant, p.gateway || ':' || p.subscription_id as subject, p.unclear_since as since, p.reference,
               format(case when p.entitlement is null then 'Subscription %s of order %s has invoices, and its state is not known.'
                           else 'Subscription %s of order %s changed twice in one second, and its state is in doubt.' end,
                      p.subscription_id, p.reference) as summary,
               shiponce.command('orders show', p.tenant, p.reference) as remedy
        from shiponce.plans p
        where p.unclear_since is not null and case
            when p.entitlement is null then p.unclear_since < now() - interval '1 day' and not exists (
                select from shiponce.gateway_subscriptions s
                where (s.id, s.gateway, s.tenant) = (p.subscription_id, p.gateway, p.tenant) offset 0)
            else p.unclear_since < now() - interval '5 minutes' or (p.tenant, p.gateway) not in (
                select tenant, gateway from shiponce.endpoints where settings ? 'api' and gateway is not null) end
        order by p.unclear_since$$);

call shiponce.define_problem(
    kind => 'subscription_overdue', severity => 'routine',
    title => 'A subscription has outlived its period',
    advice => $$
        It still gives access three days after its period ended, and the gateway has told of neither a renewal nor an end. A webhook
        may be lost, so look at the gateway's dashboard and send it again, or give the endpoint `api`. It ends with news of a later
        period or of the plan's end, or when you revoke the order.$$,
    finder => $$
        select tenant, gateway || ':' || subscription_id as subject, news_due_at + interval '3 days' as since, reference,
               format('Subscription %s of order %s still gives access, and its period ended on %s.', subscription_id, reference,
                      to_char(news_due_at at time zone 'UTC', 'YYYY-MM-DD')) as summary,
               shiponce.command('orders show', tenant, reference) as remedy
        from shiponce.plans where news_due_at < now() - interval '3 days' order by news_due_at$$);
