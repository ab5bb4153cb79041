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
