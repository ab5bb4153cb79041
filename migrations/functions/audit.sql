-- The record of actions, as the shop's functions write it.
--
-- The shop's role has no right on `operator_actions`, so this one function runs with its owner's.
-- It can only add a row, for one of five actions, about an order that exists, and the row names the login role.
--
-- Three settings, each local to the transaction, tie it to the API and the command line. They set
-- `shiponce.actor` and `shiponce.note` before a call. Afterwards `shiponce.audited` tells them
-- whether the call has its row already.

drop function if exists shiponce.audit(text, text, text, text);
create or replace function shiponce.audit(action text, reference text, note text, tenant text, changes jsonb default '[]')
returns void language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
    actor text := coalesce(nullif(current_setting('shiponce.actor', true), ''), 'sql:' || session_user);
begin
    if action is null
    or action not in ('orders.mark_paid', 'orders.allow_parts', 'orders.record_payment', 'orders.amend',
                      'orders.revoke') then
        perform shiponce.refuse(format('%L is not an action of the shop''s functions', action));
    end if;
    perform shiponce.read_order(reference, tenant);
    insert into shiponce.operator_actions (tenant, action, target, actor, login, changes, note)
    values (tenant, action, reference, actor, session_user, (
                select coalesce(jsonb_agg(c), '[]')
                from jsonb_to_recordset(changes) c(what text, "from" jsonb, "to" jsonb, currency text) where what is not null),
            nullif(coalesce(shiponce.checked_note(note), current_setting('shiponce.note', true)), ''));
    perform set_config('shiponce.audited', action || ' ' || reference, true);
end $$;
