-- A time that is further ahead than the longest wait was written by a wrong clock, and is due now.
-- Every process calls this, so it runs with the owner's rights. Each statement reads an index's end, or a small table.

create or replace function shiponce.mend_future_times() returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    soon constant timestamptz := now() + interval '5 minutes';
begin
    if not pg_try_advisory_xact_lock(hashtext('shiponce.clock')) then
        return;
    end if;
    -- Most rounds find nothing, and then must not wait for a lock on a table or fire its triggers.
    if exists (select from shiponce.webhook_receipts where retry_at > now() + interval '1 hour') then
        update shiponce.webhook_receipts set retry_at = now()
        where id = any(array(select id from shiponce.webhook_receipts where retry_at > now() + interval '1 hour' limit 5000));
    end if;
    if exists (select from shiponce.settled_messages where published_at > soon) then
        update shiponce.settled_messages set published_at = now()
        where id = any(array(select id from shiponce.settled_messages where published_at > soon limit 5000));
    end if;
    update shiponce.orders_to_judge set due_at = now() where due_at > now() + interval '2 hours';
    update shiponce.forward_leases set expires_at = now() where expires_at > soon;

    update shiponce.deliverers set expires_at = now() where expires_at > soon;
    update shiponce.posts set due_at = now(), failed_at = least(failed_at, now()) where id = any(array(
        select p.id from shiponce.deliverers d, unnest('{f,t}'::boolean[]) has_failed, lateral (
            select id from shiponce.posts
            where queue = d.queue and (tries > 0) = has_failed
              and due_at > soon + case when has_failed then interval '1 hour' else '0' end limit 5000) p));
    update shiponce.queues
    set watched_until = least(watched_until, now() - interval '1 hour'), held_since = least(held_since, now() - interval '1 hour'),
        emptied_at = null, listed_at = now(), counted_at = least(counted_at, now() - interval '1 hour')
    where greatest(watched_until, held_since, emptied_at, listed_at, counted_at) > soon;
    update shiponce.dead_letters set redrive_at = now() where redrive_at > soon;

    -- Nothing says where such a cursor had really come to, so the next pass is like a first one.
    update shiponce.reconciliations set read_until = null, due_at = now() where read_until > soon;
    update shiponce.reconciliations set due_at = now() where due_at > soon + greatest(every, interval '10 minutes');
    update shiponce.questions set due_at = now() where due_at > soon + interval '2 days';
    update shiponce.request_budgets set recent = '{}', paused_until = null
    where soon < any(recent) or paused_until > soon + interval '1 hour';

    update shiponce.processes set seen_at = now() - interval '1 minute' where seen_at > soon;
    update shiponce.notifiers set expires_at = now() where expires_at > soon;
end $$;
