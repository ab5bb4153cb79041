-- Problems with asking the gateways. `define.sql` explains a definition.

call shiponce.define_problem(
    kind => 'gateway_unreadable', severity => 'urgent',
    title => 'A gateway cannot be read',
    advice => $$
        The reconciler's last pass failed, so lost webhooks are not being found. `shiponce doctor` tries each key. Once the cause
        is mended, the reconciler catches up by itself. If the endpoint is no longer meant to be asked, run
        `shiponce reconcile ENDPOINT --forget`.$$,
    finder => $$
        select tenant, tenant || '/' || endpoint as subject, coalesce(read_until, begun_at) as since,
               format('The gateway of %s/%s cannot be read: %s.', tenant, endpoint, left(last_error, 200)) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reconciliations where last_error is not null order by since$$);
