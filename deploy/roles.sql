-- Least-privilege roles. Run this as the schema's owner after `shiponce migrate`, and grant
-- the roles to your login users. Creating them needs CREATEROLE, the first time only.
--
--   shiponce_service   receivers, reconcilers, deliver, admin and operators' commands: data, but no change to the schema
--   shiponce_relay     relays: they can settle an outbox row, but not write or alter a message
--   shiponce_shop      the shop: its functions, and reading the stable tables
--   shiponce_consumer  consumers: `acknowledge`, and nothing else

do $$
declare
    name text;
begin
    foreach name in array array['shiponce_service', 'shiponce_relay', 'shiponce_shop', 'shiponce_consumer'] loop
        if to_regrole(name) is null then
            execute format('create role %I nologin', name);
        end if;
    end loop;
end $$;

grant usage on schema shiponce to shiponce_service, shiponce_relay, shiponce_shop, shiponce_consumer;

grant select, insert, update, delete on all tables in schema shiponce to shiponce_service;
-- So that a release which adds a table works before this is run again.
alter default privileges in schema shiponce grant select, insert, update, delete on tables to shiponce_service;
revoke insert, update, delete on shiponce.migrations from shiponce_service;
revoke update, delete on shiponce.operator_actions from shiponce_service;
-- These are what stop a replayed event from shipping again.
revoke delete on shiponce.orders, shiponce.payments, shiponce.refunds, shiponce.announcements,
    shiponce.sequence_counters from shiponce_service;

grant select on shiponce.migrations, shiponce.fulfilment_outbox to shiponce_relay;
grant update (state, attempts, last_error, queued_at, due_at, published_at)
    on shiponce.fulfilment_outbox to shiponce_relay;
-- For the gauges on /metrics. No body is among them.
grant select (tenant, outcome, received_at) on shiponce.webhook_receipts to shiponce_relay;
grant select (tenant, outcome, received_at, receipt_id) on shiponce.webhook_deliveries to shiponce_relay;
grant select (tenant, resolution) on shiponce.reviews to shiponce_relay;

-- The functions run with the caller's rights, so that the shop's triggers do too.
grant select on shiponce.orders, shiponce.payments, shiponce.refunds, shiponce.links, shiponce.fulfilment_outbox,
    shiponce.ordering_keys, shiponce.sequence_counters to shiponce_shop;
grant insert on shiponce.orders, shiponce.payments, shiponce.links, shiponce.fulfilment_outbox, shiponce.wakeups,
    shiponce.orders_to_judge, shiponce.ordering_keys, shiponce.sequence_counters to shiponce_shop;
grant update on shiponce.orders, shiponce.payments, shiponce.refunds, shiponce.ordering_keys,
    shiponce.sequence_counters to shiponce_shop;
-- Receipts, deliveries and operators' actions are left out, because they hold raw bodies and other people's notes.
-- For record_payment, which leaves a receipt and recognises a repeat. No body can be read.
grant select on shiponce.payment_aliases to shiponce_shop;
grant select (tenant, gateway, event_id, body_sha256) on shiponce.webhook_receipts to shiponce_shop;
grant insert (tenant, gateway, event_id, event_type, reference, payment_id, fact, outcome, reason, source, endpoint,
    mode, body, body_sha256, retry_at) on shiponce.webhook_receipts to shiponce_shop;

grant select (dedupe_key) on shiponce.fulfilment_outbox to shiponce_consumer;
grant select (queue, message_id, is_http_answer), insert (queue, message_id, actor)
    on shiponce.acknowledgements to shiponce_consumer;
