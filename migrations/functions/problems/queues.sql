-- Problems with the broker, and between it and a consumer. `define.sql` explains a definition.

call shiponce.define_problem(
    kind => 'broker_unreachable', severity => 'urgent', grace => '30 seconds', is_shared => true,
    title => 'The broker takes no messages',
    advice => $$
        A relay cannot reach the broker, or a memory or disk alarm there blocks it. Webhooks are still accepted, and nothing is
        lost. The relay keeps trying every URL in `AMQP_URL`, and needs no restart. To clear an alarm, drain a queue.$$,
    finder => $$
        select tenant, subject, since, format('A relay cannot publish: %s.', detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('broker_unreachable')$$);

call shiponce.define_problem(
    kind => 'wrong_destination', severity => 'urgent', is_shared => true,
    title => 'Relays disagree on where to publish',
    advice => $$
        One database has one destination. A relay with another broker, vhost or exchange publishes nothing, because each would get
        half of the messages. Stop whichever is wrong. To move, stop all of the old relays: a new one then takes over within 10 s,
        and sends again what the queues may have held.$$,
    finder => $$
        select tenant, subject, since, format('A relay for %s publishes nothing, because %s.', subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('wrong_destination')$$);

call shiponce.define_problem(
    kind => 'unusable_queue', severity => 'urgent', grace => '30 seconds',
    title => 'A queue cannot be looked after',
    advice => $$
        A relay cannot declare, bind or count a queue of its settings, or take its dead letters. As a rule its user lacks
        [a right](deploying.md#rabbitmq). With `declare = false`, the queue's owner must declare it.$$,
    finder => $$
        select tenant, subject, since, subject as queue, format('The queue %s cannot be used: %s.', subject, detail) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('unusable_queue')$$);

call shiponce.define_problem(
    kind => 'no_broker', severity => 'urgent', is_shared => true,
    title => 'A queue needs a broker',
    advice => $$
        The queue has no `deliver_to`, and no relay has an `AMQP_URL`. Nothing is lost: its messages wait, or are sent to it
        once there is a broker. Give the queue [`deliver_to`](consuming.md#over-http), set `AMQP_URL`, or take the queue out
        of the settings.$$,
    finder => $$
        select tenant, subject, since, subject as queue,
               format('The queue %s has no `deliver_to`, and there is no broker to hold it.', subject) as summary,
               shiponce.command('doctor') as remedy
        from shiponce.reported_troubles('no_broker')$$);

call shiponce.define_problem(
    kind => 'endpoint_gone', severity => 'urgent',
    title => 'The shop''s endpoint answers 410',
    advice => $$
        In Standard Webhooks, 410 Gone asks the sender to stop. So the queue's posts wait, and are tried every five minutes.
        Mend the endpoint or `deliver_to`. If it is gone for good, run `shiponce queues abandon QUEUE`.$$,
    finder => $$
        select tenant, subject, since, subject as queue, format('The endpoint of %s answers 410 Gone.', subject) as summary,
               shiponce.command('queues failing', null, subject) as remedy
        from shiponce.reported_troubles('endpoint_gone')$$);

call shiponce.define_problem(
    kind => 'no_consumer', severity => 'urgent', grace => '1 minute',
    title => 'A queue has no consumer',
    advice => $$
        It holds a message that changes what a buyer may have, or one of your own. Start its consumer.
        Nothing is lost meanwhile. If nobody reads the queue, take it out of the settings and delete it.$$,
    finder => $$
        select null as tenant, name as subject, name as queue, unconsumed_since as since,
               format('The queue %s has no consumer; messages waiting: %s.', name, messages) as summary,
               shiponce.command('queues list') as remedy
        from shiponce.listed_queues() where unconsumed_since is not null order by since$$);

call shiponce.define_problem(
    kind => 'unacknowledged', severity => 'urgent', covers_by => '{message_id}',
    title => 'A message is unacknowledged',
    advice => $$
        It was published for a [watched queue](consuming.md#knowing-that-it-is-done), and no consumer has finished it in time.
        It may still be in the queue, or it was lost, as by a purge or a task that crashed after its ack. The remedy sends it
        again, which is safe for a consumer that calls `acknowledge`. For all of them, leave out the id. To stop waiting for one,
        run `shiponce queues discard QUEUE ID`, and for all, `shiponce queues unwatch QUEUE`.$$,
    finder => $$
        select w.tenant, w.queue || '/' || w.message_id as subject, w.message_id, w.queue, w.due_at as since,
               format('The queue %s has not acknowledged the message %s in time.', w.queue, w.message_id) as summary,
               case when shiponce.ships_revoked_order(w.message_id)
                    then shiponce.command('queues discard', null, w.queue, w.message_id collate "default")
                    else shiponce.command('outbox resend --unacknowledged', null, w.message_id) end as remedy
        from shiponce.watches w
        where w.due_at < now()
          and not exists (select from shiponce.acknowledgements a where a.message_id = w.message_id and a.queue = w.queue offset 0)
          and not exists (select from shiponce.dead_letters d where d.message_id = w.message_id and d.queue || '' = w.queue offset 0)
          and not exists (select from shiponce.posts p where p.message_id = w.message_id and p.queue = w.queue offset 0)
        order by w.due_at$$);

call shiponce.define_problem(
    kind => 'dead_letter', severity => 'urgent', covers_by => '{message_id}',
    title => 'A consumer has given up on a message',
    advice => $$
        The cause is in the consumer's log, or for `deliver` in `shiponce queues dead QUEUE`. Mend the consumer, and run the remedy;
        for all of a queue's, leave out the id. Each goes to the end of its own queue, and to no other. A message never changes, so
        if its own data is wrong, fulfil it by hand and run `shiponce queues discard QUEUE ID`. That is also the remedy for the
        shipment of an order that has since been revoked.$$,
    finder => $$
        select tenant, queue || '/' || coalesce(message_id collate "default", id::text) as subject, message_id, queue,
               died_at as since,
               format('The consumer of %s has given up on %s%s.', queue,
                      coalesce('the message ' || message_id, 'a message that is not shiponce''s'),
                      case when redrive_at is not null then ', and no relay has sent it back yet' end) as summary,
               case when message_id is null then shiponce.command('queues discard --unreadable', null, queue)
                    when shiponce.ships_revoked_order(message_id)
                    then shiponce.command('queues discard', null, queue, message_id collate "default")
                    else shiponce.command('queues redrive', null, queue, message_id collate "default") end as remedy
        from shiponce.dead_letters order by id$$);

call shiponce.define_problem(
    kind => 'undelivered', severity => 'urgent', grace => '10 minutes', covers_by => '{message_id}',
    title => 'A message is undelivered',
    advice => $$
        It is in a queue with `deliver_to`, and has had no 2xx. The remedy shows the endpoint's last answers, and how many later messages
        wait for each. Mend the endpoint, and each is posted within 30 s. If that list is empty, `deliver` is stopped or behind.
        If the endpoint is gone for good, `shiponce queues abandon QUEUE` gives up on all that was taken for it.$$,
    finder => $$
        select p.tenant, p.queue || '/' || p.message_id as subject, p.message_id, p.queue, p.taken_at as since,
               format('The message %s has not been delivered from %s%s.', p.message_id, p.queue,
                      '; the last answer was ' || p.last_answer) as summary,
               shiponce.command('queues failing', null, p.queue) as remedy
        from shiponce.posts p
        where not p.is_given_up
           or not exists (select from shiponce.dead_letters d where d.message_id = p.message_id and d.queue || '' = p.queue offset 0)
        order by p.id$$);
