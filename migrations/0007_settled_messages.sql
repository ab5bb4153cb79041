-- What became of each message that is no longer to be sent.
--
-- For a large outbox, `migrate` runs this file by itself first, on schema 4 or 5, while payments go on.
-- `ahead/track_outbox.sql` then notes the rows that change, and the next migration copies those again.

do $$
begin
    if to_regclass('shiponce.settled_messages') is not null then
        return;
    end if;

    create table shiponce.settled_messages (
        id           bigint      not null,
        queued_at    timestamptz not null,
        published_at timestamptz,
        attempts     integer     not null,
        -- `published`, `unrouted`, `discarded` or `suppressed`. With the check, a query for any other state skips this table.
        state        text        not null check (state not in ('pending', 'dead', 'held')),
        -- The message's type, for the indexes below. Null if its state is `published`.
        settled_type text,
        last_error   text,
        -- For a suppressed `order.paid`, when the old handler was found to have accepted the payment.
        accepted_at  timestamptz
    );

    -- Schema 4 has no `accepted_at`, and then takes it from `defaults`.
    insert into shiponce.settled_messages
    select copied.* from (select null::timestamptz as accepted_at) defaults, lateral (
        select id, queued_at, published_at, attempts, state, case when state <> 'published' then event_type end,
               last_error, accepted_at
        from shiponce.fulfilment_outbox where state not in ('pending', 'dead', 'held')) copied;

    alter table shiponce.settled_messages add primary key (id);
    create index settled_by_time on shiponce.settled_messages (published_at) where published_at is not null;
    create index settled_unpublished on shiponce.settled_messages (state, id) where state <> 'published';
    create index settled_unaccepted on shiponce.settled_messages (id)
        where state = 'suppressed' and settled_type = 'order.paid' and accepted_at is null;
    -- The types are those of the function `changes_access`.
    create index settled_unrouted_access on shiponce.settled_messages (id)
        where state = 'unrouted' and settled_type in
            ('order.paid', 'order.refunded', 'order.cancelled', 'order.restored', 'order.renewed', 'subscription.changed');
    analyze shiponce.settled_messages;
end $$;
