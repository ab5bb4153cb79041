-- A lead is something that could match a waiting receipt to its order. The receipt lists its leads
-- in `waits`, and whatever makes one good puts it in `wakeups`.

create or replace function shiponce.lead_of_reference(tenant text, reference text) returns text
language sql immutable as $$ select tenant || '::' || reference $$;

create or replace function shiponce.lead_of_gateway_ref(tenant text, gateway text, gateway_ref text) returns text
language sql immutable as $$ select tenant || ':' || gateway || ':' || gateway_ref $$;
