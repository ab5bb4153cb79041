-- Problems between the broker and a consumer. `define.sql` explains a definition.

call shiponce.define_problem(
    kind => 'unacknowledged', severity => 'urgent', covers_by => '{message_id}',
    title => 'A message is unacknowledged',
    advice => $$
        It was published for a [watched queue](consuming.md#knowing-that-it-is-done), and no consumer has finished it in time.
        It may still be in the queue, or it was lost, as by a purge or a task that crashed after its ack. The remedy sends it
        again, which is safe for a consumer that calls `acknowledge`. To stop waiting for one, run
        `shiponce queues discard QUEUE ID`, and for all, `shiponce queues unwatch QUEUE`.$$,
    finder => $$
        select w.tenant, w.queue || '/' || w.message_id as subject, w.message_id, w.due_at as since,
               format('The queue %s has not acknowledged the message %s in time.', w.queue, w.message_id) as summary,
               shiponce.command('outbox resend --unacknowledged', null, w.message_id) as remedy
        from shiponce.watches w
        where w.due_at < now() and not exists (
            select from shiponce.acknowledgements a where a.message_id = w.message_id and a.queue = w.queue offset 0)
        order by w.due_at$$);
