-- From here on a migration holds only tables. Functions live in functions/, and indexes on tables
-- that may be large in indexes/.
--
-- No statement here reads or rewrites a row, and the tables come in the order in which a payment
-- locks them. So traffic waits for a moment only.

alter table shiponce.webhook_receipts
    add column source     text    not null default 'webhook',
    -- Its last try met a lock, was too slow, or was refused.
    add column has_failed boolean not null default false,
    add column erased_at  timestamptz;

alter table shiponce.payments
    -- The oldest rules that judge this row rightly. Those of 0.1.0 are 1.
    add column needs_rules       smallint not null default 1,
    -- The refunds and disputes that were already stored when the payment was imported.
    add column import_history    jsonb,
    -- By which rank it has its order. Null for a match that is not to be questioned.
    add column match_rank        text,
    -- The best reference that any of its events has named, whether or not that order exists.
    add column claimed_reference text,
    add column claim_rank        text,
    add column invoice_id        text,
    -- Its id is a session's or an invoice's, and the payment itself may have a row of its own.
    add column is_stand_in       boolean not null default false,
    add column is_renewal        boolean not null default false,
    -- The rest of what is known. Null if only 0.1.0 or an import has written the row.
    add column details           jsonb;

alter table shiponce.orders
    add column paid_minor            bigint   not null default 0,
    add column allows_parts          boolean  not null default false,
    -- Null for the whole amount.
    add column ship_at_minor         bigint,
    add column unshipped_parts_since timestamptz,
    add column needs_rules           smallint not null default 1,
    -- `doctor` compares such an order with what today's rules make of its receipts.
    add column is_judged_by_0_1      boolean  not null default true,
    drop constraint orders_status_check,
    add constraint orders_status_check check (status in ('payment_pending', 'authorized', 'cancelled',
        'partially_paid', 'paid', 'partially_refunded', 'refunded')) not valid;
alter table shiponce.orders alter column is_judged_by_0_1 set default false;

alter table shiponce.refunds
    -- Null for the currency of the charge.
    add column currency      text,
    add column attempt       text,
    add column releases      text    not null default 'never',
    add column has_shared_id boolean not null default false,
    -- It is part of a total in its payment's details, and is loaded only when an event names it.
    add column is_folded     boolean not null default false;

alter table shiponce.webhook_deliveries
    -- For a conflict, when an operator said that they had looked at it.
    add column acknowledged_at timestamptz;

alter table shiponce.orders_to_judge
    add column last_error text;

alter table shiponce.endpoints
    -- Null until a receiver newer than 0.1.0 has listed it.
    add column gateway           text,
    add column is_shared_account boolean not null default false,
    -- Its settings, without any secret. Its receipts are read by them once it has been removed.
    add column settings          jsonb,
    -- Since when new payments have been shiponce's. Null while they are not.
    add column enforced_since    timestamptz,
    add column last_webhook_at   timestamptz;

alter table shiponce.fulfilment_outbox
    -- For a suppressed `order.paid`, when the old handler was found to have accepted the payment.
    add column accepted_at timestamptz,
    add column erased_at   timestamptz;

-- The messages that have been written about a payment or a refund. `orders.announced` has those about
-- the order itself. Outbox rows are pruned and these are not, so a replayed event says nothing again.
create table shiponce.announcements (
    tenant     text not null,
    gateway    text not null,
    payment_id text not null,
    -- Empty for a message about the payment itself.
    refund_id  text not null,
    dedupe_key text collate "C" not null,
    reference  text not null,
    primary key (payment_id, gateway, tenant, refund_id, dedupe_key)
);
create index announcements_by_order on shiponce.announcements (reference, tenant);

-- How far `migrate` has come in filling a new column of old rows.
create table shiponce.backfills (
    name           text    primary key,
    last_reference text    not null default '',
    last_tenant    text    not null default '',
    is_done        boolean not null default false
);
insert into shiponce.backfills (name) values ('paid_minor');

-- The configured queues that a relay has seen, and what each is owed after it was found missing.
create table shiponce.queues (
    name            text        primary key,
    seen_at         timestamptz not null,
    -- Rises when the queue is found missing and when it is found back. A relay reads it before it
    -- asks the broker, so an answer that another relay has overtaken changes nothing.
    version         bigint      not null default 0,
    -- How far the refill has come, by `published_at` and id. Null if nothing is owed.
    refill_after    timestamptz,
    refill_after_id bigint      not null default 0,
    -- Null until the queue is back.
    refill_until    timestamptz,
    -- What the broker last said of it.
    messages        bigint      not null default 0,
    consumers       bigint      not null default 0,
    dead_letters    bigint      not null default 0,
    counted_at      timestamptz not null default now()
);

-- A queue's consumer has finished a message.
create table shiponce.acknowledgements (
    queue          text        not null,
    message_id     text        collate "C" not null,
    -- A 2xx to `deliver`. It is kept apart, so that it never makes the shop's own `acknowledge` false.
    is_http_answer boolean     not null default false,
    actor          text        not null,
    at             timestamptz not null default now(),
    primary key (message_id, queue, is_http_answer)
);
create index acknowledgements_by_age on shiponce.acknowledgements (at);

-- A message that was published for a queue which must acknowledge it.
create table shiponce.watches (
    queue      text        not null,
    message_id text        collate "C" not null,
    tenant     text        not null,
    begun_at   timestamptz not null default now(),
    due_at     timestamptz not null,
    review_at  timestamptz not null,
    primary key (message_id, queue)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
create index watches_due on shiponce.watches (queue, due_at);
create index watches_to_review on shiponce.watches (review_at);

-- Which `deliver` process works on a queue.
create table shiponce.deliverers (
    queue      text        primary key,
    holder     text        not null,
    expires_at timestamptz not null
);

-- What `deliver` has taken from a queue, and has still to post. store/src/posts.rs explains it.
create table shiponce.posts (
    id          bigint      generated always as identity primary key,
    queue       text        not null,
    message_id  text        collate "C" not null,
    tenant      text        not null,
    -- The tenant and the ordering key.
    key         text        collate "C",
    sequence    bigint,
    taken_at    timestamptz not null default now(),
    due_at      timestamptz,
    tries       integer     not null default 0,
    -- The tries that failed while other messages passed.
    strikes     integer     not null default 0,
    failed_at   timestamptz,
    is_given_up boolean     not null default false,
    last_answer text,
    traceparent text,
    body        bytea       not null,
    unique (message_id, queue)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
create index posts_due on shiponce.posts (queue, (tries > 0), due_at) where due_at is not null;
create index posts_by_key on shiponce.posts (key, queue, sequence, id) where key is not null;
create index posts_first_of_key on shiponce.posts (key, queue) where due_at is not null or is_given_up;

-- An endpoint whose gateway is asked.
create table shiponce.reconciliations (
    tenant     text        not null,
    endpoint   text        not null,
    every      interval    not null,
    begun_at   timestamptz not null default now(),
    -- The end of the last window that was read whole.
    read_until timestamptz,
    passes     bigint      not null default 0,
    -- While a pass is under way, when its lease ends.
    due_at     timestamptz not null default now(),
    -- Why the last pass failed, if it did.
    last_error text,
    primary key (tenant, endpoint)
);

-- An order to ask an endpoint's gateway about.
create table shiponce.questions (
    tenant        text        not null,
    endpoint      text        not null,
    reference     text        not null,
    due_at        timestamptz not null default now(),
    times_asked   integer     not null default 0,
    -- A buyer is waiting for the answer.
    is_urgent     boolean     not null default false,
    times_checked integer     not null default 0,
    checked_at    timestamptz,
    primary key (reference, tenant, endpoint)
);
create index questions_due on shiponce.questions (tenant, endpoint, is_urgent, due_at);
create index questions_by_time on shiponce.questions (due_at);

-- What has been asked of one of a gateway's rate limits, by all processes together.
create table shiponce.request_budgets (
    tenant       text          not null,
    gateway      text          not null,
    resource     text          not null,
    -- The requests within the limit's period.
    recent       timestamptz[] not null default '{}',
    paused_until timestamptz,
    month        date          not null default 'epoch',
    month_count  bigint        not null default 0,
    primary key (tenant, gateway, resource)
);

-- An endpoint that was put through the API or the command line.
create table shiponce.stored_endpoints (
    tenant         text   not null,
    name           text   not null,
    -- Rises with each change to any row, in the order of the commits.
    version        bigint not null unique,
    -- JSON with no secret, as text because the ciphertexts are bound to its bytes. Null once it is removed.
    settings       text,
    sealed_secrets bytea,
    sealed_api     bytea,
    primary key (tenant, name)
);

-- What may be shown of each endpoint's secrets.
create table shiponce.endpoint_secrets (
    tenant          text not null,
    name            text not null,
    fingerprint     text not null,
    expires_at      timestamptz,
    last_matched_at timestamptz,
    primary key (tenant, name, fingerprint)
) with (fillfactor = 70);

-- Each long-running process, as it last described itself.
create table shiponce.processes (
    id             text        primary key,
    kind           text        not null,
    started_at     timestamptz not null default now(),
    seen_at        timestamptz not null default now(),
    -- Each `tenant/name` in its settings file.
    file_endpoints text[]      not null default '{}',
    -- A receiver's counts of requests that failed verification, by `tenant/name`.
    refusals       jsonb       not null default '{}'
);

create table shiponce.tokens (
    id           bigint      generated always as identity primary key,
    name         text        not null,
    -- SHA-256. A token is 256 random bits, so a slow hash would add nothing.
    hash         bytea       not null unique,
    role         text        not null,
    -- Null for every tenant, and for every queue.
    tenant       text,
    queue        text,
    created_by   text        not null,
    created_at   timestamptz not null default now(),
    expires_at   timestamptz,
    last_used_at timestamptz
);
create unique index tokens_by_name on shiponce.tokens (name, coalesce(tenant, ''));

create table shiponce.sessions (
    -- Of the cookie. For the admin token, of the cookie and that token together.
    hash       bytea       primary key,
    -- Null for the admin token.
    token_id   bigint,
    name       text        not null,
    expires_at timestamptz not null
);

-- A form that was sent to the console, so that a second click does nothing more.
create table shiponce.sent_forms (
    key         text        primary key,
    actor       text        not null,
    at          timestamptz not null default now(),
    is_repeated boolean     not null default false,
    -- What came of it, and the page that shows it. Null while it is being done.
    outcome     text,
    location    text
);
create index sent_forms_by_age on shiponce.sent_forms (at);
