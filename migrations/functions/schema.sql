-- A process works only on the schema that it was built for. Each of its transactions begins with this.

create or replace function shiponce.require_schema(version bigint, revision integer) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    installed bigint[] := array[(select max(m.version) from shiponce.migrations m), shiponce.installed_revision()];
begin
    -- postgres/src/error.rs knows these two codes.
    if installed[1] > version or installed[2] > revision then
        raise exception using errcode = 'SO001', message = 'the schema is newer than this program';
    elsif installed <> array[version, revision] then
        raise exception using errcode = 'SO002', message = 'the schema is older than this program';
    end if;
    return true;
end $$;
