-- The tables come in the order in which a payment locks them. Only the inserts read rows, and only by partial indexes.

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

alter table shiponce.payments drop column needs_rules;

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
    reference text, payment_id text, message_id text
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
alter table shiponce.processes add column troubles jsonb not null default '[]';
drop function if exists shiponce.note_process, shiponce.count_resting_money, shiponce.count_stalled, shiponce.count_reconciling;

alter table shiponce.orders_to_judge add column changed_at timestamptz not null default now();
alter table shiponce.mode_overrides add column set_at timestamptz not null default now();
create index watches_by_deadline on shiponce.watches (due_at);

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
