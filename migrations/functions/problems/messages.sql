-- Problems with a message that has not been published. `define.sql` explains a definition.

call shiponce.define_problem(
    kind => 'late_messages', severity => 'urgent', grace => '1 minute', covers_by => '{subject}',
    title => 'Messages are not being published',
    advice => $$
        There is one of these for each tenant and type. With no last error, the relays are down or
        [behind](performance.md#sizing). "The broker declined it" means a full queue, and "did not confirm it in time" a queue
        with no leader. If no queue is bound, add the routing key to a `[[queue]]`, or drop the messages with
        `shiponce outbox discard --state pending --type TYPE`. A type that starts with `publish/` has the exchange and the routing
        key of a [`publish`](outbox.md#publish). It ends when they are published.$$,
    finder => $$
        select r.tenant, r.tenant || '.' || r.event_type as subject, first.queued_at as since,
               format('Messages of the type %s wait to be published%s.', r.event_type,
                      ': ' || left(first.last_error, 200)) as summary,
               shiponce.command('outbox list --state pending --type=' || shiponce.shell_word(r.event_type), r.tenant) as remedy
        from (select distinct on (route) * from shiponce.waiting_messages(null, 10001) order by route, queued_at) first,
             lateral (select tenant, event_type from shiponce.messages m where m.id = first.id offset 0) r
        order by since$$);

call shiponce.define_problem(
    kind => 'refused_message', severity => 'urgent', covers_by => '{message_id}',
    title => 'The broker refuses a message',
    advice => $$
        Its outbox row has the state `dead`. This is not a dead letter, because the message never reached a queue. The usual
        cause is the broker's size limit. Mend that and run the remedy, or run `shiponce outbox discard ID`. Either frees the
        messages that are held behind it.$$,
    finder => $$
        select tenant, dedupe_key as subject, dedupe_key as message_id, queued_at as since,
               format('The broker refuses the message %s: %s.', dedupe_key, left(last_error, 200)) as summary,
               shiponce.command('outbox retry', null, dedupe_key) as remedy
        from shiponce.fulfilment_outbox where state = 'dead' order by queued_at$$);

call shiponce.define_problem(
    kind => 'unrouted', severity => 'urgent', covers_by => '{message_id}',
    title => 'No queue takes a message that matters',
    advice => $$
        It revokes, restores or renews what a buyer may have, and no consumer has heard of it. Add its type to a `[[queue]]`, as in
        `*.order.refunded`, or bind a queue yourself. Then run the remedy, or for all of one type
        `shiponce outbox resend --state unrouted --type TYPE`. To drop them, run `discard` with the same flags.$$,
    finder => $$
        select tenant, dedupe_key as subject, dedupe_key as message_id, created_at as since,
               substr(ordering_key, length('order:') + 1) collate "default" as reference,
               format('No queue is bound for %s.%s, so nobody has heard of %s.', tenant, event_type, dedupe_key) as summary,
               shiponce.command('outbox resend', null, dedupe_key) as remedy
        from shiponce.fulfilment_outbox
        where state = 'unrouted' and shiponce.changes_access(settled_type) and erased_at is null order by id$$);
