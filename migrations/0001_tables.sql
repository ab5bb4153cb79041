-- Keys lead with their most selective column, so a look-up that names no tenant still uses them.
-- There are no foreign keys: each would lock its parent row inside the payment's transaction.

create table shiponce.orders (
    tenant         text        not null,
    reference      text        not null,
    status         text        not null default 'payment_pending' check (status in
        ('payment_pending', 'authorized', 'cancelled', 'paid', 'partially_refunded', 'refunded')),
    amount_minor   bigint      not null check (amount_minor >= 0),
    currency       text        not null,
    refunded_minor bigint      not null default 0,
    metadata       jsonb       not null default '{}',
    paid_at        timestamptz,
    handled_by     text        check (handled_by in ('legacy', 'shiponce')),
    created_at     timestamptz not null default now(),
    cancelled_at   timestamptz,
    marked_paid_at timestamptz,
    paid_note      text,
    is_shipped     boolean     not null default false,
    shipped_by     text,
    covered_by     text[]      not null default '{}',
    -- Outbox rows are pruned. These two outlive them, so a replayed event never ships again.
    announced      text[]      not null default '{}',
    last_sequence  bigint      not null default 0,
    transitions    jsonb       not null default '[]',
    primary key (reference, tenant)
) with (fillfactor = 80);

create function shiponce.record_transition() returns trigger language plpgsql as $$
begin
    new.transitions := old.transitions
        || jsonb_build_object('at', clock_timestamp(), 'from', old.status, 'to', new.status);
    if new.status in ('paid', 'partially_refunded', 'refunded') then
        new.paid_at := coalesce(new.paid_at, now());
    end if;
    return new;
end $$;

create trigger record_transition before update of status on shiponce.orders
    for each row when (old.status <> new.status) execute function shiponce.record_transition();

create table shiponce.payments (
    tenant                  text    not null,
    gateway                 text    not null,
    payment_id              text    not null,
    reference               text,
    status                  text    not null default 'pending',
    captured_minor          bigint,
    currency                text,
    handled_by              text,
    figures                 jsonb   not null default '[]',
    has_failed              boolean not null default false,
    disputes                jsonb   not null default '[]',
    imported_at             timestamptz,
    imported_refunded_minor bigint,
    -- Null only inside the transaction that inserts the row in order to lock it.
    updated_at              timestamptz,
    primary key (payment_id, gateway, tenant)
);
create index payments_by_order on shiponce.payments (reference, tenant) where reference is not null;

create table shiponce.refunds (
    tenant       text   not null,
    gateway      text   not null,
    refund_id    text   not null,
    payment_id   text   not null,
    status       text   not null,
    amount_minor bigint not null,
    merchant_ref text,
    gateway_time timestamptz,
    primary key (payment_id, gateway, tenant, refund_id)
);
create index refunds_by_id on shiponce.refunds (refund_id);

create table shiponce.reviews (
    tenant     text        not null,
    reference  text        not null,
    gateway    text        not null,
    payment_id text        not null,
    reason     text        not null,
    resolution text,
    raised_at  timestamptz not null default now(),
    primary key (reference, tenant, gateway, payment_id, reason)
);
create index reviews_open on shiponce.reviews (raised_at) where resolution is null;

create table shiponce.links (
    tenant      text not null,
    gateway     text not null,
    gateway_ref text not null,
    reference   text not null,
    primary key (gateway_ref, gateway, tenant)
);

create table shiponce.payment_aliases (
    tenant     text not null,
    gateway    text not null,
    alias      text not null,
    payment_id text not null,
    primary key (alias, gateway, tenant)
);

create table shiponce.webhook_receipts (
    id           bigint      generated always as identity primary key,
    tenant       text        not null,
    gateway      text        not null,
    event_id     text        not null,
    event_type   text        not null,
    reference    text,
    payment_id   text,
    -- What it says of that payment. Two events with one fact are the same news.
    fact         text,
    outcome      text        not null,
    reason       text,
    -- Where and in which mode it first arrived. Every later try is made on the same terms.
    endpoint     text        not null,
    mode         text        not null,
    handled_by   text,
    body         bytea       not null,
    body_sha256  text        not null,
    gateway_time timestamptz,
    received_at  timestamptz not null default now(),
    tries        integer     not null default 0,
    retry_at     timestamptz,
    constraint one_receipt_per_event unique (event_id, gateway, tenant)
);
create index receipts_by_payment on shiponce.webhook_receipts (payment_id) where payment_id is not null;
create index receipts_due on shiponce.webhook_receipts (retry_at) where retry_at is not null;
create index receipts_unfinished on shiponce.webhook_receipts (outcome, received_at)
    where outcome in ('waiting', 'unmatched', 'error');

create table shiponce.webhook_deliveries (
    id             bigint      generated always as identity,
    receipt_id     bigint      not null,
    tenant         text        not null,
    gateway        text        not null,
    event_id       text        not null,
    endpoint       text        not null,
    mode           text        not null,
    outcome        text        not null,
    forward_status integer,
    received_at    timestamptz not null default now(),
    -- Kept only for a conflict.
    body           bytea,
    primary key (receipt_id, id)
);
create index deliveries_by_time on shiponce.webhook_deliveries (received_at);
create index deliveries_in_conflict on shiponce.webhook_deliveries (received_at) where outcome = 'conflict';
create index deliveries_repeated on shiponce.webhook_deliveries (received_at) where outcome = 'duplicate';

-- A lead is something that could match a receipt to its order: 'tenant::reference' or
-- 'tenant:gateway:id'. Waiting receipts list theirs, and whatever makes a lead good leaves a
-- wake-up. So the sweep's cost follows what changes, not how many receipts wait.
create table shiponce.waits (
    lead       text   not null,
    receipt_id bigint not null,
    primary key (lead, receipt_id)
);
create index waits_by_receipt on shiponce.waits (receipt_id);

create table shiponce.wakeups (
    id   bigint generated always as identity primary key,
    lead text   not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

create table shiponce.orders_to_judge (
    id        bigint      generated always as identity primary key,
    tenant    text        not null,
    reference text        not null,
    tries     integer     not null default 0,
    due_at    timestamptz not null default now()
);
create index orders_to_judge_due on shiponce.orders_to_judge (due_at);

create table shiponce.fulfilment_outbox (
    id           bigint      generated always as identity primary key,
    created_at   timestamptz not null,
    -- When it last became pending by being written or by an operator's hand.
    queued_at    timestamptz not null,
    due_at       timestamptz not null,
    published_at timestamptz,
    sequence     bigint,
    attempts     integer     not null default 0,
    state        text        not null default 'pending',
    tenant       text        not null,
    dedupe_key   text        collate "C" not null unique,
    event_type   text        not null,
    ordering_key text        collate "C",
    last_error   text,
    traceparent  text,
    -- Text and not jsonb, so that every attempt sends the same bytes.
    body         text        not null
) with (
    -- Vacuum by the number of dead rows, however many published ones are kept.
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 100000,
    vacuum_index_cleanup = on, vacuum_truncate = false
);
create index outbox_due on shiponce.fulfilment_outbox (due_at, id) where state = 'pending';
create index outbox_unfinished on shiponce.fulfilment_outbox (ordering_key, tenant, sequence)
    where state in ('pending', 'dead', 'held');
create index outbox_published on shiponce.fulfilment_outbox (published_at) where published_at is not null;
-- A healthy row never enters the next three.
create index outbox_postponed on shiponce.fulfilment_outbox (queued_at)
    where state = 'pending' and due_at > queued_at;
create index outbox_set_aside on shiponce.fulfilment_outbox (state, id)
    where state in ('dead', 'held', 'unrouted');
create index outbox_held on shiponce.fulfilment_outbox (ordering_key, tenant, sequence) where state = 'held';

-- The shop's ordering keys. The lock is apart from the counter, and the counter is part of its
-- index, because a row updated n times in one transaction otherwise costs n steps to find.
create table shiponce.ordering_keys (
    tenant       text not null,
    ordering_key text collate "C" not null,
    primary key (ordering_key, tenant)
);

create table shiponce.sequence_counters (
    tenant        text   not null,
    ordering_key  text   collate "C" not null,
    last_sequence bigint not null,
    primary key (ordering_key, tenant, last_sequence)
);

-- An event that is on its way to the old handler.
create table shiponce.forward_leases (
    receipt_id  bigint      not null,
    endpoint    text        not null,
    delivery_id bigint      not null,
    expires_at  timestamptz not null,
    primary key (receipt_id, endpoint)
);

-- Each receiver lists its endpoints here with the mode in its file, so that an operator's command
-- needs no gateway secret.
create table shiponce.endpoints (
    tenant          text    not null,
    name            text    not null,
    mode            text    not null,
    has_old_handler boolean not null,
    primary key (tenant, name)
);

create table shiponce.mode_overrides (
    tenant text not null,
    name   text not null,
    class  text not null,
    mode   text not null,
    primary key (tenant, name, class)
);

create table shiponce.operator_actions (
    id     bigint      generated always as identity primary key,
    tenant text,
    action text        not null,
    target text        not null,
    actor  text        not null,
    note   text,
    at     timestamptz not null default now()
);
create index operator_actions_by_target on shiponce.operator_actions (target);
