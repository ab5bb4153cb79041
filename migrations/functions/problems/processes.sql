-- Problems with a process, an endpoint or the database. `define.sql` explains a definition.

call shiponce.define_problem(
    kind => 'process_down', severity => 'urgent', grace => '45 seconds', is_shared => true,
    title => 'A process is not running',
    advice => $$
        No process of this kind has had a heartbeat for 45 s, and the settings need one. If it runs, it cannot write to Postgres,
        and its log and `/readyz` say why. Nothing is lost while a relay or `deliver` is away. After a receiver's outage, see
        [what the gateways have given up on](#webhooks_refused).$$,
    finder => $$
        select null as tenant, needed.kind as subject,
               coalesce((select max(p.seen_at) from shiponce.processes p where p.kind = needed.kind),
                        (select max(installed_on) from shiponce.migrations)) as since,
               format('No %s is running, so %s.', needed.kind, needed.loss) as summary,
               shiponce.command(needed.kind) as remedy
        from (values
            ('receiver', 'webhooks are not being taken', exists (select from shiponce.present_endpoints())),
            ('relay', 'no message is being published', true),
            ('reconciler', 'lost webhooks are not being found', exists (select from shiponce.asked_endpoints())),
            ('deliver', 'messages are not being posted', exists (select from shiponce.posts)
                or exists (select from shiponce.listed_queues() where is_delivered))
        ) needed(kind, loss, is_needed)
        where needed.is_needed and not exists (
            select from shiponce.processes p
            where p.kind = needed.kind and p.seen_at between now() - interval '15 seconds' and now() + interval '1 minute')
        order by since$$);

call shiponce.define_problem(
    kind => 'settings_refused', severity => 'routine',
    title => 'The settings are refused',
    advice => $$
        The settings file or one of its secrets was changed, and the log says what is wrong. The process goes on with the last
        good settings, but would not start again. Mend the file.$$,
    finder => $$
        select tenant, subject, since, format('A %s cannot use the changed settings: %s.', process_kind, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('settings_refused')$$);

call shiponce.define_problem(
    kind => 'unusable_endpoint', severity => 'urgent',
    title => 'An endpoint is unusable',
    advice => $$
        A process cannot open a stored endpoint, as a rule because it has another `SHIPONCE_SECRETS_KEY`. Its webhooks get 503, so
        gateways retry. Restart the process with the right key. If the key is lost, or the row was edited by hand,
        [put the endpoint again](operating.md#adding-a-merchant) with its secrets.$$,
    finder => $$
        select tenant, subject, since, format('A %s cannot use the endpoint %s: %s.', process_kind, subject, detail) as summary,
               shiponce.command('endpoints show', null, subject) as remedy
        from shiponce.reported_troubles('unusable_endpoint')$$);

call shiponce.define_problem(
    kind => 'signatures_fail', severity => 'urgent',
    title => 'Signatures fail',
    advice => $$
        An endpoint's last two signed requests have failed verification, and it ends when one passes. For the cause `mismatch`,
        look at the secret, and at any proxy that changes the body. For `stale`, look at the clock; for `malformed`, at a proxy
        that changes headers; and for `token`, at PayU's `url_token`. Then [reconcile](reconciling.md) the time since.$$,
    finder => $$
        select e.tenant, r.full_name as subject, coalesce(e.last_webhook_at, r.first_seen_at) as since,
               r.last_signed_at as news_at,
               format('Signed webhooks to %s fail verification; the last cause was %s.', r.full_name, r.last_cause) as summary,
               shiponce.command('endpoints show', null, r.full_name) as remedy
        from (select key as full_name, sum(signed_count) as signed_count, max(last_signed_at) as last_signed_at,
                     (array_agg(last_cause order by last_at desc))[1] as last_cause, min(p.started_at) as first_seen_at
              from shiponce.processes p, jsonb_each(p.refusals), jsonb_to_record(value) r(
                  last_at timestamptz, last_cause text, signed_count bigint, last_signed_at timestamptz)
              where last_signed_at > now() - interval '1 day' group by key) r
        join shiponce.endpoints e on e.tenant = split_part(r.full_name, '/', 1) and e.name = split_part(r.full_name, '/', 2)
        where r.signed_count > 1 and r.last_signed_at > coalesce(e.last_webhook_at, '-infinity')
        order by since$$);

call shiponce.define_problem(
    kind => 'secrets_expiring', severity => 'urgent',
    title => 'All of an endpoint''s secrets expire',
    advice => $$
        Every secret of the endpoint expires within a week, or has expired, and then every webhook gets 401. Add a secret with no
        `expires_at`, or a later one, and give it to the gateway.$$,
    finder => $$
        select tenant, full_name as subject, last - interval '7 days' as since,
               case when last <= now() then last end as news_at,
               format('The last secret of %s %s at %s UTC.', full_name, case when last > now() then 'expires' else 'expired' end,
                      to_char(last at time zone 'UTC', 'YYYY-MM-DD HH24:MI')) as summary,
               shiponce.command('endpoints show', null, full_name) as remedy
        from (select tenant, tenant || '/' || name as full_name, max(coalesce(expires_at, 'infinity')) as last
              from shiponce.endpoint_secrets group by tenant, name) secrets
        where last < now() + interval '7 days' and full_name in (select * from shiponce.present_endpoints())
        order by since$$);

call shiponce.define_problem(
    kind => 'wrong_path', severity => 'routine',
    title => 'Webhooks go to a wrong path',
    advice => $$
        A signed request has come to a path that has no endpoint. Mend the URL at the gateway, or the proxy's prefix, and then
        [reconcile](reconciling.md) the time since. It ends six hours after the last such request.$$,
    finder => $$
        select tenant, subject, since, format('Signed webhooks go to %s, which has no endpoint.', detail) as summary,
               shiponce.command('endpoints list') as remedy
        from shiponce.reported_troubles('wrong_path')$$);

call shiponce.define_problem(
    kind => 'no_certificate', severity => 'urgent', grace => '1 minute',
    title => 'A gateway''s certificate cannot be fetched',
    advice => $$
        PayPal's webhooks get 503 until the receiver has the certificate that they name, and PayPal sends them again for
        three days. Let the receiver reach PayPal over HTTPS, through `HTTPS_PROXY` if need be, or pin the endpoint's
        `certificate`. It ends 15 minutes after the last failure.$$,
    finder => $$
        select tenant, subject, since, format('At %s, %s.', subject, detail) as summary, shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('no_certificate')$$);

call shiponce.define_problem(
    kind => 'webhooks_refused', severity => 'urgent', grace => '1 minute',
    title => 'Gateways get 503',
    advice => $$
        A receiver has kept answering 503 to an endpoint's verified webhooks for a minute. Its `/readyz` says why it cannot
        commit. If it is ready, the tenant is [overloaded](reference.md#limits), so add a replica. It ends 20 s after the last 503.
        PayU and Cashfree retry only three times, and Razorpay disables a webhook after a day. So after a long outage, turn
        the webhook on again. The reconciler finds what was lost; without it, resend from the gateway's dashboard.$$,
    finder => $$
        select tenant, subject, since, format('Verified webhooks to %s get 503: %s.', subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('webhooks_refused')$$);

call shiponce.define_problem(
    kind => 'repeated_event', severity => 'routine',
    title => 'An event keeps coming',
    advice => $$
        An event has come over five times, over more than ten minutes, so the gateway is not seeing the 200. Gateways turn off a
        webhook that keeps failing. Look at the proxy in front of the receiver, and at the old handler's answers in the order's
        timeline. It ends an hour after the last copy.$$,
    finder => $$
        select r.tenant, r.gateway || ':' || r.event_id as subject, r.received_at as since, r.id as receipt_id,
               format('The event %s has come over five times, and again in the last hour.', r.event_id) as summary,
               shiponce.show_receipt_command(r.tenant, r.gateway, r.event_id) as remedy
        from (select receipt_id, max(received_at) as last_at from (
                  select receipt_id, received_at from shiponce.webhook_deliveries
                  where outcome = 'duplicate' and received_at > now() - interval '1 hour'
                  order by received_at desc limit 5000) recent group by 1) again,
             lateral (select * from shiponce.webhook_receipts r where r.id = again.receipt_id limit 1) r
        where r.received_at < again.last_at - interval '10 minutes'
          and exists (select from shiponce.webhook_deliveries d where d.receipt_id = again.receipt_id offset 5)
        order by since$$);

call shiponce.define_problem(
    kind => 'refused_mode', severity => 'routine',
    title => 'A mode is refused',
    advice => $$
        An operator once set `dedupe`, and the endpoint no longer has `forward_to`. Nobody would ship its payments, so the file's
        mode holds. Run the remedy, or put `forward_to` back.$$,
    finder => $$
        select tenant, tenant || '/' || name as subject, max(m.set_at) as since,
               format('The endpoint %s/%s is set to dedupe and has no old handler, so its file''s mode holds.',
                      tenant, name) as summary,
               shiponce.command('mode unset', null, tenant || '/' || name) as remedy
        from shiponce.mode_overrides m join shiponce.endpoints e using (tenant, name)
        where m.mode = 'dedupe' and not e.has_old_handler group by tenant, name order by since$$);

call shiponce.define_problem(
    kind => 'long_transaction', severity => 'routine',
    title => 'A transaction stays open',
    advice => $$
        While any transaction is open, Postgres cannot clear away old row versions, so each poll of a relay gets slower. End it,
        and the relay recovers by itself. To see other roles' transactions, the schema's owner needs `pg_read_all_stats`.$$,
    finder => $$
        select null as tenant, pid::text as subject, xact_start as since,
               format('Postgres process %s has had a transaction open for over 15 minutes.', pid) as summary,
               shiponce.command('doctor') as remedy
        from pg_stat_activity
        where datname = current_database() and backend_type = 'client backend' and application_name <> 'pg_dump'
          and xact_start < now() - interval '15 minutes'
        order by since$$);

call shiponce.define_problem(
    kind => 'cannot_write', severity => 'urgent', grace => '1 minute', is_shared => true,
    title => 'Postgres refuses a process''s writes',
    advice => $$
        A relay or `deliver` cannot write down what it has sent, and is not ready. As a rule the disk is full, or a trigger
        refuses the write. Nothing is lost, and it carries on once the write succeeds.$$,
    finder => $$
        select null as tenant, process_kind as subject, min(since) as since,
               format('A %s cannot write down what it has sent; its log has the error.', process_kind) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('cannot_write') group by process_kind order by since$$);

call shiponce.define_problem(
    kind => 'notify_fails', severity => 'routine', grace => '5 minutes',
    title => 'Notifications are not getting through',
    advice => $$
        The address in `[alerts] notify` is down, or refuses them. Mend it, and it is told what it has missed.$$,
    finder => $$
        select tenant, subject, since, format('The address in [alerts] notify takes nothing: %s.', detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('notify_fails')$$);

call shiponce.define_problem(
    kind => 'restored', severity => 'urgent', is_shared => true,
    title => 'The database has been restored',
    advice => $$
        It is a copy, or has gone back to an earlier time, so it may have forgotten payments and shipments. Read
        [the steps](operating.md#backup-and-restore) first, because one of them stops a second parcel. The remedy does the rest, and ends
        this. If you moved the database on purpose and lost nothing, the remedy does no harm, and you may also dismiss this.$$,
    finder => $$
        select null as tenant, 'database' as subject, restored_to as since,
               format('The database is a copy, or has gone back, and knows what happened until about %s UTC.',
                      to_char(restored_to at time zone 'UTC', 'YYYY-MM-DD HH24:MI')) as summary,
               shiponce.command('recover --since ' || to_char(
                   (restored_to - interval '10 minutes') at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')) as remedy
        from shiponce.restored_to() restored_to where restored_to is not null$$);

call shiponce.define_problem(
    kind => 'prune_fails', severity => 'routine',
    title => 'The daily pruning fails',
    advice => $$
        As a rule the folder in `[prune] archive` cannot be written. Nothing is lost, but the database grows. It is tried
        again every ten minutes.$$,
    finder => $$
        select tenant, subject, since, format('Old rows cannot be pruned: %s.', detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('prune_fails')$$);

call shiponce.define_problem(
    kind => 'task_fails', severity => 'routine', grace => '5 minutes',
    title => 'A background task keeps failing',
    advice => $$
        A process has tried one of its duties for five minutes without success, and the summary has the error. Another problem
        often names the cause. It ends when the task succeeds.$$,
    finder => $$
        select tenant, subject, since, format('A %s cannot %s: %s.', process_kind, subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('task_fails')$$);
