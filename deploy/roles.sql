-- Least-privilege roles. Run this as the schema's owner after `shiponce migrate`, and grant
-- the roles to your login users. Creating them needs CREATEROLE, the first time only.
--
--   shiponce_service   receivers, reconcilers, deliver, admin and operators' commands: data, but no change to the schema
--   shiponce_relay     relays: they can settle an outbox row, but not write or alter a message
--   shiponce_shop      the shop: its functions, and reading the stable tables
--   shiponce_publisher a service with no orders: `enqueue`, `enqueue_many` and `publish`, and nothing else
--   shiponce_consumer  consumers: `acknowledge`, and nothing else

do $$
declare
    name text;
begin
    foreach name in array array['shiponce_service', 'shiponce_relay', 'shiponce_shop', 'shiponce_publisher', 'shiponce_consumer'] loop
        if to_regrole(name) is null then
            execute format('create role %I nologin', name);
        end if;
    end loop;
end $$;

-- migrations/functions/privileges.sql lists what each of these grants.
call shiponce.grant_service('shiponce_service');
call shiponce.grant_relay('shiponce_relay');
call shiponce.grant_shop('shiponce_shop');
call shiponce.grant_publisher('shiponce_publisher');
call shiponce.grant_consumer('shiponce_consumer');
