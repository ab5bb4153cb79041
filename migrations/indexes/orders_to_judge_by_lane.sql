create index concurrently if not exists orders_to_judge_by_lane on shiponce.orders_to_judge (tenant,
    (failures > 0), due_at);
