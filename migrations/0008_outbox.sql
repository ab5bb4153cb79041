-- The outbox becomes three tables, so that publishing a message never rewrites it:
--
--   messages           Each message, written once.
--   unsent_messages    A narrow row while it is `pending`, `dead` or `held`.
--   settled_messages   A narrow row afterwards.
--
-- `fulfilment_outbox` is a view of all three. No statement here reads the whole outbox.

-- The shop's views would follow the table to its new name, so they are defined again at the end.
create temporary table shops_views on commit drop as
select distinct v.oid::regclass::text as name, pg_get_viewdef(v.oid) as definition, v.reloptions
from pg_depend d join pg_rewrite r on r.oid = d.objid join pg_class v on v.oid = r.ev_class
where d.classid = 'pg_rewrite'::regclass and d.refobjid = 'shiponce.fulfilment_outbox'::regclass and v.relkind = 'v';

drop function if exists shiponce.note_outbox_change cascade;
drop function if exists
    shiponce.enqueue, shiponce.pending_routes, shiponce.key_fronts, shiponce.lock_messages, shiponce.mark_published;

create table if not exists shiponce.changed_outbox_rows (id bigint not null);
delete from shiponce.settled_messages where id = any(array(table shiponce.changed_outbox_rows));
insert into shiponce.settled_messages
select id, queued_at, published_at, attempts, state, case when state <> 'published' then event_type end,
       last_error, accepted_at
from shiponce.fulfilment_outbox
where id = any(array(table shiponce.changed_outbox_rows)) and state not in ('pending', 'dead', 'held');
drop table shiponce.changed_outbox_rows;

-- A route is a tenant and a type, as a number. `relay/src/scheduler/route.rs` explains its bits.
create function shiponce.route_of(tenant text, event_type text) returns bigint language sql immutable as $$
    select case when split_part($2, '.', 1) in ('order', 'payment', 'refund', 'dispute') or $2 = 'subscription.changed'
                then 0 else 1::bigint << 62 end
         | ((hashtext($1)::bigint & 16383) << 48)
         | (hashtextextended($2, hashtext($1)) & ((1::bigint << 48) - 1))
$$;

create table shiponce.unsent_messages (
    id           bigint      not null,
    route        bigint      not null,
    -- Where it stands in line: its route, or a negative number while it is parked. Null unless it is pending and due.
    place        bigint,
    -- When it last became pending, or will fall due.
    queued_at    timestamptz not null,
    sequence     bigint,
    -- The size of its body and options, without any envelope.
    bytes        integer     not null,
    attempts     integer     not null default 0,
    state        text        not null default 'pending',
    tenant       text        not null,
    ordering_key text        collate "C",
    last_error   text,
    -- Set if it is being sent again.
    published_at timestamptz
) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000,
    vacuum_index_cleanup = on, vacuum_truncate = false
);

insert into shiponce.unsent_messages
select id, route, case when state = 'pending' then route end, queued_at, sequence, octet_length(body), attempts, state,
       tenant, ordering_key, last_error, published_at
from shiponce.fulfilment_outbox, lateral (select shiponce.route_of(tenant, event_type) as route) routed
where state in ('pending', 'dead', 'held');

alter table shiponce.unsent_messages add primary key (id);
-- Partial, so that a search by id cannot choose it. After a vacuum of the empty table, it would look as cheap as the key.
create index unsent_by_place on shiponce.unsent_messages (place, id) where place is not null;
create index unsent_by_key on shiponce.unsent_messages (ordering_key, tenant, sequence) where ordering_key is not null;
-- A healthy row never enters these two.
create index unsent_out_of_line on shiponce.unsent_messages (state, queued_at) where state <> 'pending' or place is null;
create index unsent_held on shiponce.unsent_messages (ordering_key, tenant, sequence) where state = 'held';

alter table shiponce.fulfilment_outbox rename to messages;
alter table shiponce.messages rename constraint fulfilment_outbox_pkey to messages_pkey;
alter table shiponce.messages rename constraint fulfilment_outbox_dedupe_key_key to one_message_per_id;
alter sequence shiponce.fulfilment_outbox_id_seq rename to messages_id_seq;
alter table shiponce.messages
    reset (autovacuum_vacuum_scale_factor, autovacuum_vacuum_threshold, vacuum_index_cleanup, vacuum_truncate),
    -- A message has one of `body`, `payload` and `raw_body`.
    alter column body drop not null,
    -- What `envelope` wraps.
    add column payload  text,
    add column raw_body bytea,
    -- Its `headers` and `not_before`. From `publish`, also its `exchange`, `routing_key`, `message_id` and properties.
    add column options  jsonb;

-- The body of a message from `enqueue`. Every repeat must have the same bytes, so this can never change.
create function shiponce.envelope(
    tenant text, event_type text, id text, created_at timestamptz, ordering_key text, sequence bigint, payload text
) returns text language sql stable as $$
    select '{"specversion":"1.0","id":' || to_json($3) || ',"source":"/shiponce/' || $1 || '","type":"' || $2
        || '","subject":' || to_json(substr($3, octet_length($1) + octet_length($2) + 3))
        || to_char($4 at time zone 'UTC', '",\"time\":\""YYYY-MM-DD"T"HH24:MI:SS.MS"Z\","')
        || coalesce('"partitionkey":' || to_json($5) || ',"sequence":"' || lpad($6::text, greatest(10, length($6::text)), '0') || '",', '')
        || '"datacontenttype":"application/json","data":' || $7 || '}'
$$;

-- Neither half of the union has a condition, which lets Postgres use their indexes as a table's.
create view shiponce.fulfilment_outbox as
select m.id, m.created_at, s.queued_at, s.queued_at as due_at, s.published_at, m.sequence, s.attempts, s.state, m.tenant,
       m.dedupe_key, m.event_type, m.ordering_key, s.last_error, m.traceparent,
       coalesce(m.body, encode(m.raw_body, 'escape'), shiponce.envelope(
           m.tenant, m.event_type, m.dedupe_key, m.created_at, m.ordering_key, m.sequence, m.payload)) collate "default" as body,
       s.accepted_at, m.erased_at, m.raw_body, m.options, s.place, s.settled_type
from shiponce.messages m join (
    select id, queued_at, published_at, attempts, state, last_error, place,
           null::text as settled_type, null::timestamptz as accepted_at
    from shiponce.unsent_messages
    union all
    select id, queued_at, published_at, attempts, state, last_error, null::bigint, settled_type, accepted_at
    from shiponce.settled_messages) s using (id);

do $$
declare
    shops   record;
    granted record;
begin
    for shops in select * from pg_temp.shops_views loop
        execute format('create or replace view %s %s as %s',
            shops.name, 'with (' || array_to_string(shops.reloptions, ', ') || ')', shops.definition);
    end loop;

    -- Whoever could read the table can read the view.
    for granted in
        select case when a.grantee = 0 then 'public' else a.grantee::regrole::text end as role_name, acls.columns
        from (select relacl, '' from pg_class where oid = 'shiponce.messages'::regclass
              union all
              select attacl, format('(%I)', attname) from pg_attribute
              where attrelid = 'shiponce.messages'::regclass and attnum > 0) acls(acl, columns), aclexplode(acl) a
        where a.privilege_type = 'SELECT' and a.grantee <> (select relowner from pg_class where oid = 'shiponce.messages'::regclass)
    loop
        execute format('grant select %s on shiponce.fulfilment_outbox to %s', granted.columns, granted.role_name);
        execute format('revoke all on shiponce.messages, shiponce.ordering_keys, shiponce.sequence_counters from %s', granted.role_name);
    end loop;
end $$;

-- Their indexes go with them.
alter table shiponce.messages
    drop column queued_at, drop column due_at, drop column published_at, drop column attempts, drop column state,
    drop column last_error, drop column accepted_at;

-- `functions/sequences.sql` explains these.
alter table shiponce.ordering_keys
    add column base_sequence bigint,
    add column taken_count   integer;

create table shiponce.retired_keys (
    bucket    bigint primary key,
    sequences jsonb  not null
);
