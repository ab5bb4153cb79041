-- Notes each outbox row that changes while `0007_settled_messages.sql` copies a large outbox.
-- `0008_outbox.sql` drops all of this.

create table if not exists shiponce.changed_outbox_rows (id bigint not null);

create or replace function shiponce.note_outbox_change() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    insert into shiponce.changed_outbox_rows values (coalesce(new.id, old.id));
    return null;
end $$;

create or replace trigger note_outbox_change after insert or update or delete on shiponce.fulfilment_outbox
for each row execute function shiponce.note_outbox_change();
