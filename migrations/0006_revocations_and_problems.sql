-- The tables come in the order in which a payment locks them. No statement reads the whole of a large table.

-- A process of 0.1.0 or 0.2.0 does not ask whether the schema is newer than itself. So this migration
-- takes away what each would need in order to work: the functions that it calls, a column of each
-- table from which it leases work, and the form in which it records an operator's action.
drop function if exists
    shiponce.load_ledger, shiponce.save_ledger, shiponce.save_receipts, shiponce.has_due_rows, shiponce.claim_rows,
    shiponce.find_blockers, shiponce.refuse_old_process, shiponce.imported_ids_for_0_1, shiponce.paid_under_0_1,
    shiponce.load_rows, shiponce.save_rows, shiponce.lock_runs, shiponce.is_revoked_shipment;

-- 0.2.0 calls this to be ready. Were it missing, that release's `migrate` would put its own functions back.
create or replace function shiponce.functions_revision() returns integer language plpgsql as $$
begin
    raise exception 'the schema is newer than this program: upgrade shiponce';
end $$;

alter table shiponce.webhook_receipts rename column has_failed to last_try_failed;

alter table shiponce.payments
    drop column needs_rules,
    -- False only if it is known to have none, which saves looking for them.
    add column may_have_refunds boolean not null default true;
alter table shiponce.payments alter column may_have_refunds set default false;

alter table shiponce.orders
    drop column needs_rules,
    drop column is_judged_by_0_1,
    -- Its revocation has been written, and no `order.restored` since. Null until the judge has said,
    -- so read it through the function `is_revoked`.
    add column is_revoked         boolean,
    add column is_revoked_by_hand boolean not null default false,
    -- The captures whose money was gone, or going, while the order was unshipped or revoked. Null until
    -- the judge has said.
    add column withheld           text[];

alter table shiponce.refunds
    -- When the gateway said that it had failed.
    add column failed_at timestamptz;

alter table shiponce.orders_to_judge rename column tries to failures;
alter table shiponce.deliverers rename column holder to process_id;
alter table shiponce.reconciliations rename column passes to pass_count;
alter table shiponce.questions rename column times_asked to ask_count;

-- The role that logged in to Postgres. Unlike `actor`, it is not taken on trust. Empty where it is not known.
alter table shiponce.operator_actions add column login text not null default '';
alter table shiponce.operator_actions alter column login drop default;

-- The last settings of an endpoint whose name has gone to another gateway. Its receipts are read by them.
create table shiponce.replaced_endpoints (
    tenant   text  not null,
    name     text  not null,
    gateway  text  not null,
    settings jsonb not null,
    primary key (tenant, name, gateway)
);

insert into shiponce.backfills (name) values ('refund_reversed');

-- A chargeback that was lost before now revokes nothing by itself: the shop may have dealt with it.
insert into shiponce.reviews (tenant, reference, gateway, payment_id, reason)
select p.tenant, p.reference, p.gateway, p.payment_id, case when o.is_shipped then 'charged_back' else 'disputed' end
from shiponce.payments p, lateral (
    select * from shiponce.orders o where o.reference = p.reference and o.tenant = p.tenant limit 1) o
where p.disputes <> '[]' and p.disputes @> '[{"result": "lost"}]'
  and p.gateway || ':' || p.payment_id = any(o.covered_by) and o.status <> 'refunded'
  and exists (
      select from jsonb_to_recordset(p.disputes) lost(dispute_id text, result text)
      where lost.result = 'lost' and not p.disputes @> jsonb_build_array(
          jsonb_build_object('dispute_id', lost.dispute_id, 'stage', 'appeal', 'result', 'won')))
  and not exists (
      select from shiponce.reviews r
      where (r.reference, r.tenant, r.gateway, r.payment_id) = (p.reference, p.tenant, p.gateway, p.payment_id)
        and r.reason = 'disputed' and r.resolution = 'accepted')
on conflict do nothing;

-- Problems. `functions/problems/define.sql` explains these.
create type shiponce.finding as (
    tenant text, subject text, since timestamptz, summary text, remedy text, news_at timestamptz,
    reference text, payment_id text, message_id text, receipt_id bigint, queue text
);

create table shiponce.problem_kinds (
    kind      text primary key,
    severity  text     not null check (severity in ('urgent', 'routine')),
    title     text     not null,
    advice    text     not null,
    grace     interval not null,
    covers_by text[]   not null,
    is_shared boolean  not null
);

-- A dismissal holds while its problem's `news_at` is the same.
create table shiponce.problem_dismissals (
    kind    text        not null,
    subject text        not null,
    -- Empty for a problem of the whole installation.
    tenant  text        not null,
    news_at timestamptz not null,
    primary key (kind, subject, tenant)
);

-- What a process says is wrong with it, as a list.
alter table shiponce.processes
    add column troubles   jsonb  not null default '[]',
    add column beat_count bigint not null default 0;
drop function if exists
    shiponce.note_process, shiponce.count_resting_money, shiponce.count_stalled, shiponce.count_reconciling,
    shiponce.count_queues, shiponce.queue_records, shiponce.note_queue_seen, shiponce.note_queue_contents,
    shiponce.begin_watches, shiponce.review_watches, shiponce.refill_queue, shiponce.lock_refill,
    shiponce.unacknowledged;

alter table shiponce.orders_to_judge add column changed_at timestamptz not null default now();
alter table shiponce.mode_overrides add column set_at timestamptz not null default now();

-- The captures that are not yet known to have reached an end. `functions/backstop.sql` explains it.
create table shiponce.open_captures (
    tenant         text        not null,
    gateway        text        not null,
    payment_id     text        not null,
    -- `order` if it has one, and otherwise `unknown_order` or `no_order`, by whether it names one.
    placement      text        not null,
    since          timestamptz not null default now(),
    check_at       timestamptz not null default now() + interval '15 minutes',
    is_unaccounted boolean     not null default false,
    -- It is old enough that `prune` may have taken its finished receipts and messages.
    may_be_pruned  boolean     not null default false,
    primary key (payment_id, gateway, tenant)
);
create index open_captures_due on shiponce.open_captures (check_at);
create index open_captures_without_order on shiponce.open_captures (placement, since) where placement <> 'order';
create index open_captures_unaccounted on shiponce.open_captures (since) where is_unaccounted;

-- The stored captures that wait for an order. A backfill adds those that have one.
insert into shiponce.open_captures (tenant, gateway, payment_id, placement, since, may_be_pruned)
select p.tenant, p.gateway, p.payment_id,
       case when p.claimed_reference is not null or p.details is null then 'unknown_order' else 'no_order' end,
       r.received_at, true
from shiponce.webhook_receipts r, lateral (
    select * from shiponce.payments p
    where (p.payment_id, p.gateway, p.tenant) = (r.payment_id, r.gateway, r.tenant) limit 1) p
where r.outcome in ('waiting', 'unmatched', 'error') and p.reference is null and p.captured_minor > 0
order by r.received_at
on conflict do nothing;
insert into shiponce.backfills (name) values ('open_captures');

-- What has been told of the problems, to the log or to `[alerts] notify`, and by which process.
create table shiponce.notifiers (
    channel    text primary key,
    process_id text        not null,
    expires_at timestamptz not null,
    told       jsonb       not null default '{}'
);

-- Where the relays publish. It has one row, or none. `functions/destination.sql` explains it.
create table shiponce.destination (
    is_only       boolean     primary key default true check (is_only),
    version       bigint      not null default 1,
    exchange      text        not null,
    vhost         text        not null,
    addresses     text[]      not null,
    marker        text,
    epoch         bigint      not null default 0,
    epoch_at      timestamptz not null default now(),
    is_witnessed  boolean     not null default false,
    claims        bigint      not null default 0,
    confirmations bigint      not null default 0,
    confirmed_at  timestamptz not null default now()
);

-- What tells this database from a restored copy. It has one row, or none. `functions/restores.sql` explains it.
create table shiponce.installation (
    is_only        boolean primary key default true check (is_only),
    fingerprint    jsonb   not null,
    is_synchronous boolean not null,
    -- About the time that it went back to. Null unless it waits for `recover`.
    restored_to    timestamptz,
    noticed_at     timestamptz not null default '-infinity',
    -- From when the queues may have held messages at that time.
    resend_from    timestamptz,
    sequence_floor bigint  not null default 0
);

alter table shiponce.queues rename column seen_at to listed_at;
alter table shiponce.queues
    -- Its patterns as one regular expression, for a routing key with a dot before it. Null until a relay has said.
    add column key_regex          text,
    -- Null if it is not watched.
    add column acknowledge_within interval,
    -- Otherwise only the types in `acknowledged_types` are watched.
    add column watches_all_types  boolean     not null default false,
    add column is_delivered       boolean     not null default false,
    -- How far the search for unacknowledged messages has come, by `published_at` and id.
    add column watched_until      timestamptz not null default now(),
    add column watched_until_id   bigint      not null default 0,
    -- What was published before this has left the queue. Null until a relay has said.
    add column held_since         timestamptz,
    -- When a consumer had last taken all, and may still have had some in hand.
    add column emptied_at         timestamptz,
    -- Since when it has had no consumer and a message that needs one.
    add column unconsumed_since   timestamptz,
    -- When a relay last had it in its settings, whether or not the broker had it.
    alter column listed_at set default now();

-- The types that a queue's consumer acknowledges. Two first calls at once leave two rows, so that neither waits.
create table shiponce.acknowledged_types (
    id         bigint generated always as identity primary key,
    queue      text        not null,
    event_type text        not null,
    -- When the first message that it acknowledged was published.
    since      timestamptz not null,
    is_new     boolean     not null default true
);
create index acknowledged_types_by_queue on shiponce.acknowledged_types (queue, event_type);
insert into shiponce.acknowledged_types (queue, event_type, since, is_new)
select distinct queue, event_type, now(), false
from (select * from shiponce.acknowledgements order by at desc limit 10000) newest,
     unnest(array[split_part(message_id, ':', 2) collate "default", 'order.paid']) event_type
where not is_http_answer;

alter table shiponce.watches drop column begun_at, drop column review_at, add column outbox_id bigint;
update shiponce.watches w set outbox_id = (select id from shiponce.fulfilment_outbox where dedupe_key = w.message_id);
create index watches_by_row on shiponce.watches (outbox_id);
create index watches_by_deadline on shiponce.watches (due_at);
-- Every row is in it. The condition keeps it from a search by queue and id, or by queue and key.
create index posts_by_age on shiponce.posts (queue, taken_at) where isfinite(taken_at);

-- What a relay has moved here from a queue's dead-letter queue.
create table shiponce.dead_letters (
    id         bigint generated always as identity primary key,
    queue      text        not null,
    -- These two are null if it is not a message of shiponce's.
    message_id text        collate "C",
    tenant     text,
    reason     text,
    died_at    timestamptz not null default now(),
    -- Set once an operator has asked for it to go back: when a relay may next try.
    redrive_at timestamptz,
    -- Its AMQP properties, as JSON.
    properties text        not null,
    body       bytea       not null
);
create unique index one_dead_letter on shiponce.dead_letters (message_id, queue) where redrive_at is null;
create index dead_letters_by_message on shiponce.dead_letters (message_id);
create index dead_letters_by_queue on shiponce.dead_letters (queue, id);
create index dead_letters_to_redrive on shiponce.dead_letters (queue, id) where redrive_at is not null;

-- Since when it has had `api`.
alter table shiponce.endpoints add column asked_since timestamptz not null default now();
alter table shiponce.reconciliations
    add column failing_since  timestamptz,
    add column is_key_refused boolean not null default false;

-- A capture from before shiponce was installed, which the reconciler found for an order that is registered.
create table shiponce.held_back_payments (
    tenant     text        not null,
    gateway    text        not null,
    payment_id text        not null,
    endpoint   text        not null,
    reference  text        not null,
    found_at   timestamptz not null default now(),
    primary key (payment_id, gateway, tenant)
);
create index held_back_payments_by_age on shiponce.held_back_payments (found_at);

-- For the next two migrations, in the order in which `enqueue` takes them.
lock table shiponce.ordering_keys, shiponce.fulfilment_outbox;
