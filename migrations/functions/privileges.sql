-- What each role may do. PUBLIC may call nothing that touches data.
--
-- deploy/roles.sql calls these for the roles that it makes. `migrate` calls them again for those of the
-- five that are in use, so a checkout goes on working between the two.

create or replace procedure shiponce.grant_to(role_name text, variadic privileges text[]) language plpgsql as $$
declare
    privilege text;
begin
    execute format('grant usage on schema shiponce to %I', role_name);
    foreach privilege in array privileges loop
        execute format('grant %s to %I', privilege, role_name);
    end loop;
end $$;

create or replace procedure shiponce.grant_service(role_name text) language plpgsql as $$
begin
    call shiponce.grant_to(role_name,
        'select, insert, update, delete on all tables in schema shiponce',
        'execute on all functions in schema shiponce');
    execute format('revoke insert, update, delete on shiponce.migrations from %I', role_name);
    execute format('revoke insert, update, delete on shiponce.problem_kinds from %I', role_name);
    execute format('revoke update, delete on shiponce.operator_actions from %I', role_name);
    -- These are what stop a replayed event from shipping again.
    execute format('revoke delete on shiponce.orders, shiponce.payments, shiponce.refunds, shiponce.announcements,
        shiponce.gateway_subscriptions, shiponce.plans, shiponce.returns,
                    shiponce.ordering_keys, shiponce.sequence_counters, shiponce.retired_keys from %I', role_name);
end $$;

create or replace procedure shiponce.grant_relay(role_name text) language plpgsql as $$
begin
    call shiponce.grant_to(role_name,
        'select on shiponce.migrations, shiponce.fulfilment_outbox',
        'execute on function shiponce.require_schema, shiponce.note_process, shiponce.mend_future_times,
            shiponce.peek_outbox, shiponce.claim_messages, shiponce.mark_published, shiponce.settle_messages,
            shiponce.set_messages_aside, shiponce.release_due_messages, shiponce.release_held_messages,
            shiponce.read_destination, shiponce.claim_destination,
            shiponce.confirm_destination, shiponce.change_destination, shiponce.note_epoch_missing,
            shiponce.note_queue_settings, shiponce.note_queue_contents, shiponce.note_queue_missing,
            shiponce.refill_queue, shiponce.requeue_missed_by_refill, shiponce.advance_watches,
            shiponce.post_messages, shiponce.keep_post,
            shiponce.keep_dead_letter, shiponce.lease_redrives, shiponce.finish_redrives',
        -- The rest is for the gauges on /metrics, and for telling of problems. No body is among them.
        'execute on function shiponce.count_backlog, shiponce.count_problems, shiponce.count_queues,
            shiponce.lease_notifier, shiponce.name_problems');
end $$;

create or replace procedure shiponce.grant_publisher(role_name text) language plpgsql as $$
begin
    call shiponce.grant_to(role_name, 'execute on function shiponce.enqueue, shiponce.enqueue_many,
        shiponce.publish(text, text, text, text, jsonb, text, timestamptz, text),
        shiponce.publish(text, text, bytea, text, jsonb, text, timestamptz, text)');
end $$;

-- The shop's functions run with the caller's rights, so that the shop's triggers do too. Receipts,
-- deliveries and operators' actions are left out, because they hold raw bodies and other people's notes.
create or replace procedure shiponce.grant_shop(role_name text) language plpgsql as $$
begin
    call shiponce.grant_publisher(role_name);
    call shiponce.grant_to(role_name,
        'execute on function shiponce.register_order, shiponce.amend_order, shiponce.link_order, shiponce.cancel_order,
            shiponce.allow_parts, shiponce.record_payment, shiponce.mark_paid, shiponce.import_order,
            shiponce.revoke_order',
        -- What those call in turn.
        'execute on function shiponce.refuse, shiponce.refuse_unknown_order, shiponce.read_order, shiponce.lock_order,
            shiponce.checked_name, shiponce.checked_key, shiponce.checked_amount, shiponce.checked_currency,
            shiponce.checked_json, shiponce.checked_note, shiponce.check_payment_id, shiponce.check_payment_is_free,
            shiponce.lead_of_reference, shiponce.lead_of_gateway_ref, shiponce.is_revoked, shiponce.audit',
        'select on shiponce.orders, shiponce.payments, shiponce.refunds, shiponce.links, shiponce.payment_aliases,
            shiponce.fulfilment_outbox, shiponce.subscriptions, shiponce.ledger, shiponce.returns',
        'insert on shiponce.orders, shiponce.payments, shiponce.returns, shiponce.links, shiponce.wakeups, shiponce.orders_to_judge',
        'update on shiponce.orders, shiponce.payments, shiponce.refunds',
        -- For record_payment, which leaves a receipt and recognises a repeat.
        'select (tenant, gateway, event_id, body_sha256) on shiponce.webhook_receipts',
        'insert (tenant, gateway, event_id, event_type, reference, payment_id, fact, outcome, reason, source, endpoint,
            mode, body, body_sha256, retry_at) on shiponce.webhook_receipts');
end $$;

create or replace procedure shiponce.grant_consumer(role_name text) language plpgsql as $$
begin
    call shiponce.grant_to(role_name,
        'execute on function shiponce.acknowledge, shiponce.refuse',
        'select (dedupe_key) on shiponce.messages',
        'select (queue, message_id, is_http_answer), insert (queue, message_id, actor) on shiponce.acknowledgements');
end $$;

-- Postgres lets PUBLIC execute each new function, so this file is the last to be installed.
revoke execute on all routines in schema shiponce from public;
-- Whoever may read `fulfilment_outbox` needs this for its `body`. It reads and changes nothing.
grant execute on function shiponce.envelope to public;

-- Roles belong to the whole server. One that has been granted nothing here is another database's.
do $$
declare
    kind text;
begin
    foreach kind in array array['service', 'relay', 'shop', 'publisher', 'consumer'] loop
        if exists (select from pg_namespace n, aclexplode(n.nspacl) granted
                   where n.nspname = 'shiponce' and granted.grantee = to_regrole('shiponce_' || kind)) then
            execute format('call shiponce.grant_%s(%L)', kind, 'shiponce_' || kind);
        end if;
    end loop;
end $$;
