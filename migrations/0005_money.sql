-- From here on the functions live in functions/, and a migration holds only tables and indexes.

alter table shiponce.payments
    -- The oldest rules that judge this row rightly. Those of 0.1.0 are 1.
    add column needs_rules smallint not null default 1,
    -- The refunds and disputes that were already stored when the payment was imported.
    add column import_history jsonb;
