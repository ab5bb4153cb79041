create index concurrently if not exists actions_by_tenant on shiponce.operator_actions (tenant, id);
