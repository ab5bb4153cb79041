-- What a gateway has said of a subscription, whether or not its order is known. `domain/src/subscription.rs` explains it.
create table shiponce.gateway_subscriptions (
    tenant            text        not null,
    gateway           text        not null,
    id                text        not null,
    reference         text,
    claimed_reference text,
    changes           jsonb       not null,
    answer            jsonb,
    heard_at          timestamptz not null,
    gives_access      boolean     not null,
    first_heard_at    timestamptz not null default now(),
    primary key (id, gateway, tenant)
);
create index subscriptions_by_order on shiponce.gateway_subscriptions (reference, tenant) where reference is not null;
create index subscriptions_without_order on shiponce.gateway_subscriptions (first_heard_at)
    where reference is null and gives_access;

-- A subscription as its order has it. It is written under the order's lock. `domain/src/plan.rs` explains it.
create table shiponce.plans (
    tenant          text  not null,
    reference       text  not null,
    gateway         text  not null,
    subscription_id text  not null,
    entitlement     jsonb,
    periods         jsonb not null,
    -- Since when its state has been in doubt, or only its invoices have told of it.
    unclear_since   timestamptz,
    news_due_at     timestamptz,
    ends_at         timestamptz,
    primary key (reference, tenant, gateway, subscription_id)
);
create index plans_by_subscription on shiponce.plans (subscription_id);
create index plans_unclear on shiponce.plans (unclear_since) where unclear_since is not null;
create index plans_by_news_due on shiponce.plans (news_due_at) where news_due_at is not null;
create index plans_by_end on shiponce.plans (ends_at) where ends_at is not null;

create view shiponce.subscriptions as
select p.tenant, p.gateway, p.reference, p.subscription_id, e.*
from shiponce.plans p, jsonb_to_record(p.entitlement) e(
    plan text, quantity bigint, state text, has_access boolean, paid_through timestamptz, cancel_at_period_end boolean)
where p.entitlement is not null;

-- When the first report of the capture says that it was made. `migrate` fills it in for older rows.
alter table shiponce.payments add column captured_at timestamptz;

-- Money that has gone back. `domain/src/returns.rs` explains it.
create table shiponce.returns (
    tenant       text        not null,
    gateway      text        not null,
    payment_id   text        not null,
    kind         text        not null,
    id           text        not null,
    at           timestamptz not null,
    amount_minor bigint      not null,
    currency     text        not null,
    primary key (payment_id, gateway, tenant, kind, id)
);
create index returns_by_time on shiponce.returns (at);

-- A stand-in counts only until the payment itself is known. An invoice that credit has paid moves no money.
create view shiponce.captures as
select p.captured_at, p.tenant, p.gateway, p.payment_id, p.reference, p.captured_minor, p.currency, p.handled_by,
       -- At PayU, several tries under one payment id can each take the money.
       p.details -> 'captured_attempts' as attempts,
       greatest(jsonb_array_length(p.details -> 'captured_attempts'), 1) as attempt_count
from shiponce.payments p
where p.captured_minor > 0 and p.status = 'captured' and case when p.is_stand_in then not exists (
    select from shiponce.payments s
    where s.invoice_id = p.invoice_id and s.gateway = p.gateway and s.tenant = p.tenant and s.captured_minor > 0
      and (s.is_stand_in, s.payment_id) < (p.is_stand_in, p.payment_id) offset 0) else true end;

create view shiponce.ledger as
select captured_at as at, tenant, gateway, 'capture' as kind,
       case when attempt = 1 then payment_id else attempts ->> (attempt - 1) end as id,
       payment_id, reference, captured_minor as amount_minor, currency
from (select *, generate_series(1, attempt_count) as attempt from shiponce.captures) captures
union all
select r.at, r.tenant, r.gateway, r.kind, r.id, r.payment_id, p.reference, -r.amount_minor, r.currency
from shiponce.returns r left join shiponce.payments p using (payment_id, gateway, tenant)
where r.amount_minor > 0;

-- This backfill goes through the payments, and keeps the last one's id in `last_key`.
alter table shiponce.backfills rename column last_reference to last_key;
alter table shiponce.backfills add column last_gateway text not null default '';
insert into shiponce.backfills (name) values ('ledger');

-- What a gateway has listed, and then could not be fetched. The reconciler tries each again.
create table shiponce.set_aside_items (
    tenant     text        not null,
    endpoint   text        not null,
    kind       text        not null,
    id         text        not null,
    -- A list has shown a refund of it, so it must not be recorded without one.
    has_refund boolean     not null,
    error      text        not null,
    since      timestamptz not null default now(),
    try_count  integer     not null default 1,
    tried_at   timestamptz not null default now(),
    primary key (tenant, endpoint, kind, id)
);
create index set_aside_items_by_age on shiponce.set_aside_items (since);

-- An operator wants to know, so all that has happened since the last pass is read too.
alter table shiponce.questions add column is_thorough boolean not null default false;

-- What each gateway said when it was last asked about an order for someone who was waiting. Kept for an hour.
create table shiponce.answers (
    tenant      text        not null,
    reference   text        not null,
    endpoint    text        not null,
    answered_at timestamptz not null,
    found_count bigint      not null,
    failure     text,
    primary key (reference, tenant, endpoint)
);
create index answers_by_age on shiponce.answers (answered_at);

-- The outcome is one that the console must not show as a success.
alter table shiponce.sent_forms add column is_trouble boolean not null default false;

-- A relay has written it, and `deliver` has yet to put it in its key's line.
alter table shiponce.posts add column is_new boolean not null default false;
create index posts_new on shiponce.posts (queue, id) where is_new;

-- Work that one process does once a day. While it is under way, `due_at` is when its lease ends.
create table shiponce.chores (
    name   text        primary key,
    due_at timestamptz not null
);

-- `postgres/src/audit.rs` has the shape of a change. `admin` names the request's token at the start of each transaction.
alter table shiponce.operator_actions add column changes jsonb not null default '[]', add column token_id bigint;
alter table shiponce.operator_actions
    alter column token_id set default nullif(current_setting('shiponce.token_id', true), '')::bigint;

-- Since when it has had its present patterns.
alter table shiponce.queues add column bound_at timestamptz not null default '-infinity';
alter table shiponce.queues alter column bound_at set default now();

-- `receiver/src/transmissions.rs` explains it.
create table shiponce.transmissions (
    id_sha256   bytea       primary key,
    body_sha256 bytea       not null,
    kept_until  timestamptz not null
);
create index transmissions_by_age on shiponce.transmissions (kept_until);
